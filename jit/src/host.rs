//! Symbols that no module defines: the embedder's, the process's and those of libraries.

use crate::lock::Lock;
use crate::{JitError, exceptions, frames, thread_local, unwinder};
use hashbrown::HashMap;
use libloading::os::unix::Library;
use luffer_ir::{Constant, I32, I64, Linkage, Module, PTR, Signature, Symbol, SymbolKind};
use luffer_object_emit::Roots;
use luffer_object_emit::unwind::CLEANUP_PERSONALITY;
use std::ffi::{OsStr, c_void};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

/// The global whose address stands for a module in `__cxa_atexit` and `__cxa_finalize`.
pub(crate) const MODULE_HANDLE: &str = "__dso_handle";

/// What C compilers link without being asked, or glibc keeps only as an empty archive or a linker script.
const STANDARD_LIBRARIES: [&str; 8] = ["c", "m", "dl", "rt", "util", "pthread", "gcc", "gcc_s"];

/// The functions that glibc has only in `libc_nonshared.a`, because they pass on their caller's [`MODULE_HANDLE`]:
/// the name, its number of parameters, the function behind it, and how many nulls that takes before the handle.
const NONSHARED: [(&str, usize, &str, usize); 3] = [
    ("atexit", 1, "__cxa_atexit", 1),
    ("at_quick_exit", 1, "__cxa_at_quick_exit", 0),
    ("pthread_atfork", 3, "__register_atfork", 0),
];

#[derive(Default)]
pub(crate) struct Host {
    pub symbols: Lock<HashMap<Box<str>, usize>>,
    libraries: Lock<Vec<Arc<Library>>>,
}

impl Host {
    pub fn is_added(&self, name: &str) -> bool {
        self.symbols.lock().contains_key(name)
    }

    /// Looks among the embedder's symbols, then in the process, and then in the libraries as they were added.
    pub fn find(&self, name: &str) -> Option<usize> {
        let added = self.symbols.lock().get(name).copied();
        added.or_else(|| find_standard(name)).or_else(|| {
            let libraries = self.libraries.lock().clone();
            libraries.iter().find_map(|library| find_in(library, name))
        })
    }

    /// # Safety
    /// The library's initialisers and finalisers run.
    pub unsafe fn add_library(&self, path: &OsStr) -> Result<(), JitError> {
        // SAFETY: as the caller promises.
        let opened = unsafe { Library::open(Some(path), libc::RTLD_NOW | libc::RTLD_LOCAL) };
        let failed =
            |error: libloading::Error| JitError::Library { name: path.display().to_string(), cause: error.to_string() };
        let library = Arc::new(opened.map_err(failed)?);
        self.libraries.lock().push(library);
        Ok(())
    }
}

/// What to open for a linker's `-l name`, or nothing for a library that is always there.
pub(crate) fn library_path(name: &str, directories: &[impl AsRef<Path>]) -> Option<PathBuf> {
    let file = name.strip_prefix(':').map_or_else(|| format!("lib{name}.so"), String::from);
    let found = directories.iter().map(|directory| directory.as_ref().join(&file)).find(|path| path.exists());
    found.or_else(|| (!STANDARD_LIBRARIES.contains(&name)).then(|| file.into()))
}

pub(crate) fn process() -> &'static Library {
    static PROCESS: LazyLock<Library> = LazyLock::new(Library::this);
    &PROCESS
}

fn open_standard(name: &str) -> Option<Library> {
    // SAFETY: it is the system's own, and is never closed.
    unsafe { Library::new(name) }.ok()
}

pub(crate) fn libgcc() -> Option<&'static Library> {
    static LIBGCC: LazyLock<Option<Library>> = LazyLock::new(|| open_standard("libgcc_s.so.1"));
    LIBGCC.as_ref()
}

/// A symbol of the JIT's own runtime, of the process, of libm or of libgcc.
pub(crate) fn find_standard(name: &str) -> Option<usize> {
    static LIBM: LazyLock<Option<Library>> = LazyLock::new(|| open_standard("libm.so.6"));
    match name {
        "_Unwind_RaiseException" => Some(exceptions::raise as *const () as usize),
        "pthread_create" => Some(crate::thread::create as *const () as usize),
        CLEANUP_PERSONALITY => Some(exceptions::Handling::cleanups().0),
        Roots::NEXT => Some(frames::roots::next as *const () as usize),
        _ => unwinder::find_linked(name)
            .or_else(|| find_in(process(), name))
            .or_else(|| LIBM.iter().chain(libgcc()).find_map(|library| find_in(library, name))),
    }
}

/// A function that the back end calls by itself.
pub(crate) fn find_helper(name: &'static str) -> Option<usize> {
    match luffer_codegen::Referent::Helper(name) {
        luffer_codegen::Referent::THREAD_ADDRESS => Some(thread_local::address as *const () as usize),
        _ => find_standard(name),
    }
}

fn find_in(library: &Library, name: &str) -> Option<usize> {
    // SAFETY: only the address is taken.
    let symbol = unsafe { library.get::<*mut c_void>(name.as_bytes()) };
    symbol.ok().map(|symbol| symbol.into_raw() as usize)
}

/// Gives a module what a static linker would: its handle, and the functions of `libc_nonshared.a` that it declares
/// and that `is_provided` does not know.
pub(crate) fn add_nonshared(module: &mut Module, is_provided: impl Fn(&str) -> bool) -> Result<(), JitError> {
    if module.destructors.is_empty() && module.bodies().count() == module.symbol_count() {
        return Ok(());
    }
    if !module.destructors.is_empty() || module.lookup(MODULE_HANDLE).is_some() {
        module_handle(module)?;
    }
    for (name, parameters, behind, nulls) in NONSHARED {
        let is_wanted = |&symbol: &Symbol| module.symbol(symbol).signature().is_some() && module.body(symbol).is_none();
        let Some(declared) = module.lookup(name).filter(is_wanted).filter(|_| !is_provided(name)) else { continue };
        let (handle, inner) = (module_handle(module)?, Signature::new(vec![PTR; parameters + nulls + 1], [I32]));
        let behind = module.lookup(behind).map_or_else(|| module.declare(behind, inner.clone()), Ok);
        let behind = behind.map_err(JitError::compile)?;
        let defined = module.define(&module.unique_name(name), Signature::new(vec![PTR; parameters], [I32]), |b| {
            let arguments = (0..parameters).map(|index| b.param(index)).chain((0..nulls).map(|_| b.null()));
            let arguments: Vec<_> = arguments.chain([b.address(handle)]).collect();
            b.ret([b.call_indirect(b.address(behind), inner, arguments)]);
        });
        let defined = defined.map_err(JitError::compile)?;
        module.symbol_mut(defined).linkage = Linkage::Internal;
        let declared = module.symbol_mut(declared);
        (declared.kind, declared.linkage) = (SymbolKind::Alias(defined), Linkage::Internal);
    }
    Ok(())
}

fn module_handle(module: &mut Module) -> Result<Symbol, JitError> {
    let known = module.lookup(MODULE_HANDLE);
    let symbol =
        known.map_or_else(|| module.global(MODULE_HANDLE, I64, Constant::Zero), Ok).map_err(JitError::compile)?;
    let data = module.symbol_mut(symbol);
    if let Some(global) = data.global_mut() {
        global.data.get_or_insert_default();
        (data.linkage, data.keep) = (Linkage::Internal, true);
    }
    Ok(symbol)
}

/// Does work that generated code did not ask for, and so must not see in `errno`.
pub(crate) fn keeping_errno<R>(work: impl FnOnce() -> R) -> R {
    // SAFETY: the address is this thread's `errno`.
    let before = unsafe { *libc::__errno_location() };
    let result = work();
    // SAFETY: likewise.
    unsafe { *libc::__errno_location() = before };
    result
}
