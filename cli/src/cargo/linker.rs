//! Stands in for rustc's linker: compiles the crate's own bitcode, and hands on to the real one.

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, ExitStatus};

use super::backend;
use crate::cc::words::{expand_response_files, response_file};
use crate::failure::{Result, failure};
use crate::output;
use crate::temporary::Temporary;

/// The crate's `opt-level`.
pub(super) const LEVEL_VARIABLE: &str = "LUFFER_LEVEL";
/// The linker that rustc would have run.
pub(super) const LINKER_VARIABLE: &str = "LUFFER_LINKER";

/// Links with rustc's arguments, and gives how the real linker ended.
pub fn main(arguments: Vec<OsString>) -> Result<ExitStatus> {
    let (Ok(level), Some(linker)) = (env::var(LEVEL_VARIABLE), env::var_os(LINKER_VARIABLE)) else {
        return Err(failure!("'{}' is for `luffer cargo` to run", super::LINKER));
    };
    let has_response_file = arguments.iter().any(|word| word.as_encoded_bytes().starts_with(b"@"));
    let mut arguments = expand_response_files(arguments)?;
    arguments.retain(|word| !word.as_encoded_bytes().starts_with(b"-Wl,-plugin-opt="));
    // rustc's objects may be its incremental cache's too, so ours go elsewhere. Libraries are compiled already.
    let scratch = Temporary::directory()?;
    for word in arguments.iter_mut().filter(|word| word.as_encoded_bytes().ends_with(b".rcgu.o")) {
        let bitcode = Path::new(word);
        if let (Some(object), Some(name)) = (backend::compiled(bitcode, &level)?, bitcode.file_name()) {
            *word = scratch.path().join(name).into();
            output::write(word.as_ref(), &object)?;
        }
    }
    if has_response_file {
        let file = scratch.path().join("arguments");
        output::write(&file, &response_file(&arguments))?;
        arguments = vec![OsString::from_iter(["@".as_ref(), file.as_os_str()])];
    }
    super::run(Command::new(linker).args(arguments))
}
