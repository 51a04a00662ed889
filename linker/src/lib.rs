//! Links ELF objects into a dynamically linked executable or a shared library, for x86-64 or AArch64 Linux.
//!
//! It needs no other program, and no file but the shared libraries that the result will run with. Where linkers
//! differ, it means what GNU ld means. [`link`] is the way in, and lists the steps.
#![deny(unsafe_code)]

mod error;
mod file;
mod frames;
mod layout;
mod machine;
mod marks;
mod needs;
mod options;
mod program;
mod read;
mod startup;
mod strings;
mod unused;
mod write;

pub use error::{LinkError, Reference};
pub use file::write_program;
pub use options::{Input, LinkOptions, Mode, Product, Strip, Symbolic};

use program::Program;

/// The outcome of a link.
#[non_exhaustive]
pub struct Linked {
    /// The whole file.
    pub bytes: Vec<u8>,
    /// What libraries say of the functions that were used, such as `gets`.
    pub warnings: Vec<String>,
    /// What a shared library leaves for the program to define.
    pub undefined: Vec<String>,
}

/// Links `inputs`, then [`LinkOptions::libraries`], then the C library. The same inputs give the same bytes.
pub fn link(triple: &target_lexicon::Triple, inputs: &[Input], options: &LinkOptions) -> Result<Linked, LinkError> {
    let store = read::Store::new();
    let mut program = Program::new(machine::choose(triple)?, options);
    read::everything(&mut program, &store, inputs)?;
    marks::define(&mut program)?;
    program.settle_symbols()?;
    if options.drops_unused_sections {
        unused::drop_sections(&mut program)?;
    }
    let frames = frames::gather(&mut program)?;
    strings::merge(&mut program);
    let needs = needs::find(&mut program)?;
    let warnings = program.warnings();
    let undefined = program.symbols.iter().filter(|it| it.is_used && it.is_missing()).map(|it| it.shown()).collect();
    Ok(Linked { bytes: write::image(program, &needs, frames)?, warnings, undefined })
}
