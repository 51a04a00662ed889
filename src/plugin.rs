//! Passes in shared libraries.
//!
//! Rust has no stable ABI, so a plug-in exports one C function, which [`export_passes!`](crate::export_passes) writes.
//! Luffer calls it first for the list of passes, and then for each run, with the module as binary IR. A plug-in works
//! with any build of Luffer that has the same [`VERSION`].
#![allow(unsafe_code)]

use crate::passes::{ExtensionPoint, ModulePass, Options, Pass, PassFailure, PassManager, Pipeline};
use crate::{Error, Level, Module, ir};
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

/// That of the entry's signature, and in the low half that of binary IR.
pub const VERSION: u32 = 1 << 16 | ir::BINARY_VERSION;

const SUCCESS: u32 = 0;
const FAILURE: u32 = 1;
const OTHER_VERSION: u32 = 2;
const LEVELS: [Level; 3] = [Level::O0, Level::O1, Level::O2];

/// What Luffer asks of a plug-in. Only a plug-in of the same [`VERSION`] reads it.
#[repr(C)]
pub struct Request {
    /// The index of the pass to run, or `u32::MAX` for the list.
    pass: u32,
    level: u32,
    module: *const u8,
    length: usize,
    /// Takes the answer: the list, the new module, or an error's message.
    reply: unsafe extern "C" fn(context: *mut c_void, bytes: *const u8, length: usize),
    context: *mut c_void,
}

type Entry = unsafe extern "C" fn(version: u32, request: *const Request) -> u32;

/// Makes a `cdylib` a plug-in with these passes, each with the place where the standard pipelines run it.
///
/// ```
/// use luffer::passes::{ExtensionPoint, Pass};
///
/// luffer::export_passes![(ExtensionPoint::Start, Pass::editing("nothing", "changes nothing", |_, _| {}))];
/// ```
#[macro_export]
macro_rules! export_passes {
    ($($extension:expr),* $(,)?) => {
        /// The entry that Luffer looks for.
        ///
        /// # Safety
        ///
        /// Only Luffer may call it.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn luffer_plugin(version: u32, request: *const $crate::plugin::Request) -> u32 {
            let passes = || ::std::vec![$($extension),*];
            // SAFETY: the caller is Luffer.
            unsafe { $crate::plugin::serve(version, request, passes) }
        }
    };
}

/// The plug-in's side of a call.
///
/// # Safety
///
/// If `version` is [`VERSION`], `request` must be one that [`load`] made.
#[doc(hidden)]
pub unsafe fn serve(version: u32, request: *const Request, passes: fn() -> Vec<(ExtensionPoint, Pass)>) -> u32 {
    if version != VERSION {
        return OTHER_VERSION;
    }
    // SAFETY: the versions agree, so this is a request, and its bytes last for the call.
    let (request, module) = unsafe { (&*request, std::slice::from_raw_parts((*request).module, (*request).length)) };
    let answer = catch_unwind(AssertUnwindSafe(|| match passes().get(request.pass as usize) {
        Some((_, pass)) => {
            run_one(pass.clone(), LEVELS[request.level as usize], module).map_err(|error| error.to_string())
        }
        None => Ok(passes().iter().flat_map(describe).collect()),
    }));
    let (status, bytes) = match answer.unwrap_or_else(|_| Err("it panicked".into())) {
        Ok(bytes) => (SUCCESS, bytes),
        Err(message) => (FAILURE, message.into_bytes()),
    };
    // SAFETY: the function and its context belong together, and it copies the bytes.
    unsafe { (request.reply)(request.context, bytes.as_ptr(), bytes.len()) };
    status
}

/// A pass is four fields, each ended by a NUL: its point, name, predecessors and summary.
fn describe((point, pass): &(ExtensionPoint, Pass)) -> Vec<u8> {
    let point = ExtensionPoint::NAMES.iter().find(|(other, _)| other == point).map_or("", |(_, name)| name);
    format!("{point}\0{}\0{}\0{}\0", pass.name, pass.predecessors.join(","), pass.summary).into_bytes()
}

fn run_one(mut pass: Pass, level: Level, bytes: &[u8]) -> Result<Vec<u8>, PassFailure> {
    // The host has run them.
    pass.predecessors.clear();
    let (mut module, name) = (ir::from_binary("the host's module", bytes)?, pass.name.clone());
    PassManager::new(&Pipeline::from_names(&name, &[pass])?)
        .run(&mut module, &Options { level, ..Options::default() })?;
    ir::verify(&module)?;
    Ok(ir::to_binary(&module))
}

struct Library {
    entry: Entry,
    _loaded: libloading::Library,
}

impl Library {
    fn ask(&self, pass: u32, level: Level, module: &[u8]) -> Result<Vec<u8>, String> {
        unsafe extern "C" fn reply(context: *mut c_void, bytes: *const u8, length: usize) {
            // SAFETY: the context is the vector below, and the plug-in gives that many bytes.
            unsafe { (*context.cast::<Vec<u8>>()).extend_from_slice(std::slice::from_raw_parts(bytes, length)) }
        }
        let mut answer = Vec::new();
        let request = Request {
            pass,
            level: level as u32,
            module: module.as_ptr(),
            length: module.len(),
            reply,
            context: (&raw mut answer).cast(),
        };
        // SAFETY: whoever loaded the library answers for it, and it is still loaded.
        match unsafe { (self.entry)(VERSION, &request) } {
            SUCCESS => Ok(answer),
            FAILURE => Err(String::from_utf8_lossy(&answer).into_owned()),
            _ => Err("it was built with a release of Luffer that has another plug-in interface; build it again".into()),
        }
    }
}

struct LoadedPass {
    library: Arc<Library>,
    index: u32,
}

impl ModulePass for LoadedPass {
    fn run(&mut self, module: &mut Module, options: &Options<'_>) -> Result<(), PassFailure> {
        let answer = self.library.ask(self.index, options.level, &ir::to_binary(module))?;
        *module = ir::from_binary("the plug-in's module", &answer)?;
        Ok(())
    }
}

/// The passes of a plug-in, for [`Pipeline::extended`] or [`Pipeline::from_names`].
///
/// # Safety
///
/// The library's code runs in this process, so it must be sound.
pub unsafe fn load(path: impl AsRef<Path>) -> Result<Vec<(ExtensionPoint, Pass)>, Error> {
    let path = path.as_ref();
    let error = |message: String| Error::Plugin { path: path.into(), message };
    // SAFETY: the caller answers for the library. The dot keeps the loader from searching for a bare name.
    let loaded =
        unsafe { libloading::Library::new(Path::new(".").join(path)) }.map_err(|cause| error(cause.to_string()))?;
    // SAFETY: every version of the entry has this signature.
    let entry = *unsafe { loaded.get::<Entry>(b"luffer_plugin") }
        .map_err(|_| error("it does not use `luffer::export_passes!`".into()))?;
    let library = Arc::new(Library { entry, _loaded: loaded });
    let list = library.ask(u32::MAX, Level::O0, &[]).map_err(error)?;
    let list = String::from_utf8_lossy(&list);
    let pass = |(index, [point, name, predecessors, summary]): (u32, &[&str; 4])| {
        let point = ExtensionPoint::NAMES
            .iter()
            .find(|(_, other)| other == point)
            .ok_or_else(|| error("its list of passes is not valid".into()))?;
        let library = library.clone();
        let pass =
            Pass::module(name.to_string(), summary.to_string(), move || LoadedPass { library: library.clone(), index });
        Ok((point.0, predecessors.split_terminator(',').fold(pass, |pass, name| pass.after(name.to_owned()))))
    };
    (0..).zip(list.split('\0').collect::<Vec<_>>().as_chunks().0).map(pass).collect()
}
