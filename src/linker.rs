//! Executables and shared libraries, made with no other program. `docs/executables.md` is the manual.
//!
//! [`Compiler::executable`] and [`Compiler::link`] start from modules, and [`link`] from objects.

use crate::{Compiler, Error, Module};
use std::path::Path;

pub use luffer_linker::{
    Input, LinkError, LinkOptions, Linked, Mode, Product, Reference, Strip, Symbolic, link, write_program,
};

impl Compiler {
    /// Optimises modules, one of which defines `main`, and writes them to `path` as an executable.
    pub fn executable<'m>(
        &mut self,
        modules: impl IntoIterator<Item = &'m mut Module>,
        path: impl AsRef<Path>,
    ) -> Result<(), Error> {
        self.link(modules, path, &LinkOptions::default())
    }

    /// Optimises modules, and writes them to `path` as an executable or a shared library.
    ///
    /// They may use the C library, its mathematics, and [`LinkOptions::libraries`]. The file is written whole or not
    /// at all.
    pub fn link<'m>(
        &mut self,
        modules: impl IntoIterator<Item = &'m mut Module>,
        path: impl AsRef<Path>,
        options: &LinkOptions,
    ) -> Result<(), Error> {
        let is_shared = options.product == Product::SharedLibrary;
        let model = if is_shared { crate::RelocationModel::Shared } else { crate::RelocationModel::Executable };
        let object = |module: &mut Module| {
            Ok(Input::Object { name: module.name.clone(), bytes: self.object_for(model, module)? })
        };
        let inputs = modules.into_iter().map(object).collect::<Result<Vec<_>, Error>>()?;
        let dependency_directories = [&*options.dependency_directories, &options.library_directories].concat();
        let options = LinkOptions { dependency_directories, ..options.clone() };
        let linked = link(&self.options().triple, &inputs, &options)?;
        Ok(write_program(path.as_ref(), &linked.bytes)?)
    }
}

#[cfg(doctest)]
#[doc = include_str!("../docs/executables.md")]
struct Manual;
