//! Assembly files. Luffer preprocesses them, so that they see the macros that C does, and the system assembles them.

use std::ffi::OsString;
use std::path::Path;

use super::arguments::{Language, Stage};
use super::{Unit, announce, delegate, link, shell_quoted};
use crate::failure::{Result, failure};
use crate::output;
use crate::temporary::Temporary;

impl Unit<'_> {
    pub(super) fn assemble(&self, target: &Path) -> Result<()> {
        let (stage, has_macros) = (self.invocation.stage, self.language == Language::AssemblyWithMacros);
        match stage {
            Stage::Preprocess | Stage::Assembly if has_macros && !self.invocation.emit_ir => {
                self.preprocess_assembly(target)
            }
            // As with gcc, there is nothing to do.
            Stage::Preprocess => Ok(()),
            Stage::Object | Stage::Program if !self.invocation.emit_ir && has_macros => {
                let folder =
                    Temporary::directory().map_err(|error| failure!("cannot make a temporary folder: {error}"))?;
                let text = folder.path().join(super::named_after(self.source, "s"));
                self.preprocess_assembly(&text).and_then(|()| self.run_assembler(&text, target))
            }
            Stage::Object | Stage::Program if !self.invocation.emit_ir => self.run_assembler(self.source, target),
            _ => Err(failure!("'{}' is assembly, which takes only '-E' and '-c'", self.source.display())),
        }
    }

    fn preprocess_assembly(&self, target: &Path) -> Result<()> {
        if !announce(self.invocation, || {
            format!("# {}: preprocess -> {}", shell_quoted(self.source), shell_quoted(target))
        }) {
            return Ok(());
        }
        let mut settings = self.settings();
        settings.c.assembly = true;
        self.preprocess(&settings)?.map_or(Ok(()), |text| output::write(target, &text))
    }

    fn run_assembler(&self, source: &Path, target: &Path) -> Result<()> {
        let mut arguments = self.invocation.assembler_flags.clone();
        // `.include` and `.incbin` look there too.
        for directory in &self.invocation.settings.c.include_directories {
            arguments.extend(["-I".into(), directory.into()]);
        }
        arguments.extend(["-c", "-x", "assembler"].map(OsString::from));
        arguments.push(link::as_operand(source));
        delegate(self.invocation, arguments, target, false)
    }
}
