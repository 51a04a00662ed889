//! Whole modules in and out: the stored forms, the optimiser, objects and executables.

use crate::arguments::choice;
use crate::error::{Outcome, attempt, produce};
use crate::handles::{hand_over, object};
use crate::module::with_whole;
use crate::*;
use bstr::ByteSlice;
use luffer::linker::{LinkOptions, Product};
use luffer::{Compiler, Level, Module, ir};
use std::mem::MaybeUninit;

/// Bytes that the library has made.
pub struct LufferBuffer(Vec<u8>);

/// A module in a list.
pub type LufferListedModule = *const LufferModule;
/// A list of modules: `LUFFER_MODULES(a, b)`.
pub type LufferModules = LufferList<LufferListedModule>;
/// A list of strings: `LUFFER_TEXTS("a", "b")`.
pub type LufferTexts = LufferList<LufferText>;

pub(crate) fn level_of(level: u32) -> Outcome<Level> {
    choice(&[Level::O0, Level::O1, Level::O2], level, "optimisation level")
}

fn write(
    module: *const LufferModule,
    result: Option<&mut MaybeUninit<*mut LufferBuffer>>,
    bytes: impl FnOnce(&Module) -> Outcome<Vec<u8>>,
) -> *mut LufferError {
    produce(result, || {
        let mut bytes = with_whole(module, |module| bytes(module))?;
        bytes.push(0);
        Ok(hand_over(LufferBuffer(bytes)))
    })
}

/// The bytes, followed by a NUL, for as long as the buffer lasts. Null if it is not a live buffer.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_buffer_data(buffer: *const LufferBuffer) -> *const u8 {
    object(buffer, "buffer").map_or(std::ptr::null(), |buffer| buffer.0.as_ptr())
}

/// The number of bytes, less that NUL. Zero if it is not a live buffer.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_buffer_size(buffer: *const LufferBuffer) -> usize {
    object(buffer, "buffer").map_or(0, |buffer| buffer.0.len() - 1)
}

/// Reads a module from IR text. `file` names it in errors.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_from_text(
    file: LufferText,
    text: LufferText,
    result: Option<&mut MaybeUninit<*mut LufferModule>>,
) -> *mut LufferError {
    produce(result, || Ok(LufferModule::handle(ir::parse(file.get("file")?, text.bytes("text")?)?)))
}

/// Reads a module from the binary form. `file` names it in errors.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_from_binary(
    file: LufferText,
    bytes: LufferBytes,
    result: Option<&mut MaybeUninit<*mut LufferModule>>,
) -> *mut LufferError {
    produce(result, || Ok(LufferModule::handle(ir::from_binary(file.get("file")?, bytes.get()?)?)))
}

/// Writes a module as IR text.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_to_text(
    module: *const LufferModule,
    result: Option<&mut MaybeUninit<*mut LufferBuffer>>,
) -> *mut LufferError {
    write(module, result, |module| Ok(module.to_string().into()))
}

/// Writes a module in the binary form.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_to_binary(
    module: *const LufferModule,
    result: Option<&mut MaybeUninit<*mut LufferBuffer>>,
) -> *mut LufferError {
    write(module, result, |module| Ok(ir::to_binary(module)))
}

/// Compiles a copy of a module, at level 0, 1 or 2, to a position-independent ELF object.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_to_object(
    module: *const LufferModule,
    level: u32,
    result: Option<&mut MaybeUninit<*mut LufferBuffer>>,
) -> *mut LufferError {
    write(module, result, |module| Ok(Compiler::new(level_of(level)?)?.object(&mut module.clone())?))
}

fn link(product: Product, modules: LufferModules, level: u32, libraries: LufferTexts, path: LufferText) -> Outcome<()> {
    let copies = modules.get()?.iter().map(|&module| with_whole(module, |module| Ok(module.clone())));
    let mut copies = copies.collect::<Outcome<Vec<_>>>()?;
    let libraries = libraries.get()?.iter().map(|name| Ok(name.get("library")?.into())).collect::<Outcome<_>>()?;
    let (path, options) = (path.bytes("path")?.to_path_lossy(), LinkOptions { libraries, ..product.into() });
    Ok(Compiler::new(level_of(level)?)?.link(&mut copies, path, &options)?)
}

/// Compiles copies of modules, one of which defines `main`, and writes an executable to `path`. It runs no other
/// program. Besides the C library and its mathematics they may use `libraries`: each is a name such as `z`, a file's
/// name such as `libz.so.1`, or a path with a slash.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_to_executable(
    modules: LufferModules,
    level: u32,
    libraries: LufferTexts,
    path: LufferText,
) -> *mut LufferError {
    attempt(|| link(Product::Executable, modules, level, libraries, path))
}

/// As `luffer_to_executable`, for a shared library.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_to_shared_library(
    modules: LufferModules,
    level: u32,
    libraries: LufferTexts,
    path: LufferText,
) -> *mut LufferError {
    attempt(|| link(Product::SharedLibrary, modules, level, libraries, path))
}

/// Runs a level's passes over a module, in place. Compiling does this by itself.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_optimize(module: *mut LufferModule, level: u32) -> *mut LufferError {
    attempt(|| with_whole(module, |module| Ok(Compiler::new(level_of(level)?)?.optimize(module)?)))
}

/// Makes a module check itself as it runs. `flags` are the C compiler's, apart by spaces, as in
/// `"-fsanitize=address,undefined"`. Call it once the module is whole, and before it is optimised or compiled.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_sanitize(module: *mut LufferModule, flags: LufferText) -> *mut LufferError {
    attempt(|| {
        let options = flags.get("flags")?.parse().map_err(luffer::Error::from)?;
        with_whole(module, |module| Ok(luffer::sanitizers::prepare(module, &options).map_err(luffer::Error::from)?))
    })
}
