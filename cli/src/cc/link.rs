//! Builds a program or a shared library, through the system's compiler.
//!
//! Under `-flto` an object is an ordinary one with its IR appended, which linkers and `ar` pass over. So it works in
//! any archive and with any linker, and a link by `luffer cc -flto` takes the IR instead, joins it with that of the
//! other objects on the command line, and optimises them as one module.

use std::ffi::OsString;
use std::path::Path;

use luffer::{Module, RelocationModel};

use super::arguments::{Invocation, Item, Language};
use super::words::shell_quoted;
use super::{Unit, announce, delegate, named_after};
use crate::failure::{Result, try_all};
use crate::pipeline::{Product, Settings};
use crate::temporary::Temporary;
use crate::{input, output};

/// Ends an object that has IR, after the IR's length in eight bytes.
const IR_MARK: &[u8; 8] = b"LUFFERIR";

/// An object for `module` with its IR appended.
pub fn object_with_ir(settings: &Settings, module: &mut Module) -> Result<Vec<u8>> {
    let ir = luffer::ir::to_binary(module);
    let object = settings.produce(module, Product::Object)?;
    Ok([&object, &ir, &(ir.len() as u64).to_le_bytes()[..], IR_MARK].concat())
}

/// The IR that [`object_with_ir`] appended to `object`.
fn appended_ir(object: &[u8]) -> Option<&[u8]> {
    let (rest, length) = object.strip_suffix(IR_MARK).filter(|_| object.starts_with(b"\x7fELF"))?.split_last_chunk()?;
    rest.get(rest.len().checked_sub(usize::try_from(u64::from_le_bytes(*length)).ok()?)?..)
}

/// A path that another program will not take for an option or a response file.
pub fn as_operand(path: &Path) -> OsString {
    let looks_special = matches!(path.as_os_str().as_encoded_bytes(), [b'-' | b'@', _, ..]);
    if looks_special { Path::new(".").join(path).into() } else { path.into() }
}

/// The linker's command line as it grows.
struct Link<'a> {
    invocation: &'a Invocation,
    /// Made on demand: most links have no source to compile.
    scratch: Option<Temporary>,
    arguments: Vec<OsString>,
    /// Under `-flto`, the modules so far, and where among the arguments their one object goes.
    modules: Vec<Module>,
    first_module: usize,
}

/// Compiles the sources and links everything.
pub fn build_program(invocation: &Invocation) -> Result<()> {
    let target = invocation.output.as_deref().unwrap_or(Path::new("a.out"));
    output::check_distinct(target, invocation.files().map(|(path, _)| path))?;
    let mut link = Link { invocation, scratch: None, arguments: Vec::new(), modules: Vec::new(), first_module: 0 };
    try_all(invocation.items.iter(), |item| link.add(item))?;
    link.compile_modules()?;
    // The linker writes the output's name into these.
    let in_place = invocation.has_linker_flag(|flag| flag.contains("-dependency-file") || flag.contains("-Map"));
    // CMake learns the library directories from the linker's command line.
    link.arguments.extend(invocation.verbose.then(|| "-v".into()));
    delegate(invocation, link.arguments, target, in_place)
}

impl Link<'_> {
    fn add(&mut self, item: &Item) -> Result<()> {
        let (source, language) = match item {
            Item::File(source, language) => (source.as_path(), *language),
            Item::Linker(flag) => {
                self.arguments.push(flag.clone());
                return Ok(());
            }
        };
        let unit = Unit { invocation: self.invocation, source, language };
        if language == Language::Header {
            return unit.translate(self.scratch_object(source)?.as_ref());
        }
        if self.invocation.link_time_optimization && !unit.is_assembly() && self.add_module(&unit)? {
            return Ok(());
        }
        let operand = if language == Language::Linkable {
            as_operand(source)
        } else {
            let object = self.scratch_object(source)?;
            unit.translate(object.as_ref())?;
            object
        };
        self.arguments.push(operand);
        Ok(())
    }

    /// Takes the IR of a source, or of an object that has some.
    fn add_module(&mut self, unit: &Unit) -> Result<bool> {
        let is_source = unit.language != Language::Linkable;
        let is_object = unit.source.extension().is_some_and(|it| it == "o" || it == "obj" || it == "lo");
        let object =
            if !is_source && is_object && unit.source.exists() { input::read(unit.source)? } else { Vec::new() };
        let ir = appended_ir(&object);
        if !is_source && ir.is_none() {
            return Ok(false);
        }
        if self.modules.is_empty() {
            self.first_module = self.arguments.len();
        }
        let module = match ir {
            _ if !announce(self.invocation, || format!("# {}: take its IR", shell_quoted(unit.source))) => {
                Module::new("")
            }
            Some(ir) => input::decode_ir(unit.source, ir)?,
            None => unit.module(&unit.settings())?,
        };
        self.modules.push(module);
        Ok(true)
    }

    fn compile_modules(&mut self) -> Result<()> {
        if self.modules.is_empty() {
            return Ok(());
        }
        let mut settings = self.invocation.settings.clone();
        if !self.invocation.level_given {
            settings.set_level("2")?;
        }
        // The objects' own flags are not recorded, so the code must suit whatever is being linked.
        if self.invocation.has_linker_flag(|flag| flag == "-r" || flag.contains("-shared")) {
            settings.code.relocation_model = RelocationModel::Shared;
        }
        let object = self.scratch_object(Path::new("lto"))?;
        let level = settings.code.level;
        if announce(self.invocation, || {
            format!("# link IR, optimise -{level:?}, generate code -> {}", shell_quoted(&object))
        }) {
            let mut module = input::link(std::mem::take(&mut self.modules))?;
            output::write(object.as_ref(), &settings.produce(&mut module, Product::Object)?)?;
        }
        self.arguments.insert(self.first_module, object);
        Ok(())
    }

    /// A fresh name for a temporary object, which tells the reader of a linker's message its source.
    fn scratch_object(&mut self, source: &Path) -> Result<OsString> {
        let scratch = match &self.scratch {
            Some(scratch) => scratch,
            None => self.scratch.insert(Temporary::directory()?),
        };
        Ok(scratch.path().join(named_after(source, &format!("{}.o", self.arguments.len()))).into())
    }
}
