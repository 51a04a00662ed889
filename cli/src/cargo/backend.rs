//! Turns rustc's bitcode into objects.

use std::path::Path;

use crate::failure::Result;
use crate::pipeline::Settings;
use crate::{bitcode, input};

/// Less bitcode than this is not worth another thread.
const BYTES_PER_THREAD: usize = 256 << 10;
/// Cargo runs other crates' jobs meanwhile.
const MOST_THREADS: usize = 8;

/// An object or archive with its bitcode compiled at rustc's `opt-level`, if it has any.
pub fn compiled(path: &Path, level: &str) -> Result<Option<Vec<u8>>> {
    bitcode::compiled(path, |name, bytes| {
        let mut settings = Settings::default();
        settings.set_level(level)?;
        let mut module = input::decode_ir(name, bytes, &settings)?;
        settings.follow(&module)?;
        // The object's bytes must not depend on where it is built.
        module.name = name.file_name().unwrap_or_default().to_string_lossy().into();
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads = (bytes.len() / BYTES_PER_THREAD).clamp(1, cores.min(MOST_THREADS));
        // rustc counts on the linker to drop what nothing uses.
        let options = luffer::Options { threads, function_sections: true, data_sections: true, ..settings.code };
        Ok(luffer::Compiler::new(options)?.object(&mut module)?)
    })
}
