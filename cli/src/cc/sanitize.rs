//! The run-time libraries that sanitisers need in a link.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use luffer::c::target::Target;
use luffer::sanitizers::{Options, Sanitizers};

use crate::failure::{Result, failure};

/// Where clang keeps its libraries, for its major version `N`: under `ROOT/clang/N/lib`, or `ROOT/llvm-N/lib/clang/N/lib`.
const LIBRARY_ROOTS: [&str; 3] = ["/usr/local/lib", "/usr/lib64", "/usr/lib"];
/// Names libFuzzer's archive, where it is anywhere else.
const FUZZER_VARIABLE: &str = "LUFFER_LIBFUZZER";

/// The flags with which the system's compiler links those libraries.
pub fn linker_flags(options: &Options, target: &Target, is_shared: bool) -> Result<Vec<OsString>> {
    let (late, mut flags) = (options.after_passes(), Vec::new());
    let has_addresses = late.has(Sanitizers::ADDRESS);
    // A library with coverage takes its hooks from the program. UBSan's has some that do nothing, and names addresses
    // for libFuzzer. That of `trace-pc` is always the program's own.
    let needs_hooks = !is_shared && !has_addresses && late.without(Sanitizers::TRACE_PC).has(Sanitizers::COVERAGE);
    let libraries = [
        (has_addresses, "-fsanitize=address"),
        (options.enabled.has(Sanitizers::LEAK), "-fsanitize=leak"),
        (needs_hooks || !options.reporting().is_empty(), "-fsanitize=undefined"),
    ];
    flags.extend(libraries.into_iter().filter(|row| row.0).map(|row| row.1.into()));
    if options.links_fuzzer && !is_shared {
        // The sanitisers' libraries come first, and would answer for the hooks.
        flags.extend(["-Wl,--whole-archive".into(), find_fuzzer(target)?.into(), "-Wl,--no-whole-archive".into()]);
        flags.extend(["-l:libstdc++.so.6", "-lm", "-pthread"].map(OsString::from));
    }
    Ok(flags)
}

fn entries(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The newest clang's libFuzzer. gcc has none.
fn find_fuzzer(target: &Target) -> Result<PathBuf> {
    if let Some(given) = std::env::var_os(FUZZER_VARIABLE).filter(|path| !path.is_empty()) {
        return Ok(std::path::absolute(given)?);
    }
    let architecture = target.triple.split('-').next().unwrap_or_default();
    let names = [
        format!("lib/linux/libclang_rt.fuzzer-{architecture}.a"),
        format!("lib/{architecture}-unknown-linux-gnu/libclang_rt.fuzzer.a"),
        format!("lib/{architecture}-redhat-linux-gnu/libclang_rt.fuzzer.a"),
    ];
    let is_llvm = |path: &PathBuf| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"llvm"));
    let roots = LIBRARY_ROOTS.into_iter().map(PathBuf::from);
    let roots = roots.flat_map(|root| entries(&root).filter(is_llvm).map(|llvm| llvm.join("lib")).chain([root]));
    let major = |folder: &Path| folder.file_name()?.to_str()?.split('.').next()?.parse::<u32>().ok();
    let archives = roots.flat_map(|root| entries(&root.join("clang"))).filter_map(|version| {
        Some((major(&version)?, names.iter().map(|name| version.join(name)).find(|path| path.is_file())?))
    });
    archives.max().map(|(_, path)| path).ok_or_else(|| {
        failure!("'-fsanitize=fuzzer' needs clang's libclang_rt.fuzzer for {architecture}: install it, or name it in {FUZZER_VARIABLE}")
    })
}
