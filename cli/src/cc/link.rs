//! Builds a program or a shared library, with Luffer's linker or through the system's compiler.

use std::ffi::OsString;
use std::path::Path;

use luffer::{Module, RelocationModel};

use super::arguments::{Invocation, Item, Language};
use super::link_plan::Compiled;
use super::lto::{self, Rebound};
use super::survey::{self, Member, Survey};
use super::words::shell_quoted;
use super::{Unit, announce, delegate, flags, named_after, own_linker, system};
use crate::failure::{Result, failure, try_all};
use crate::pipeline::{Product, Settings};
use crate::temporary::Temporary;
use crate::{bitcode, input, output};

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
    /// The objects whose arguments are still empty. They need files only if the system links them.
    compiled: Vec<Compiled>,
    /// Under `-flto`, the modules so far, and where among the arguments their one object goes.
    modules: Vec<Module>,
    first_module: usize,
    /// How that object is made, which the objects that it replaces have a say in.
    settings: Settings,
    rebound: Rebound,
}

/// Compiles the sources and links everything.
pub fn build_program(invocation: &Invocation) -> Result<()> {
    let target = invocation.output.as_deref().unwrap_or(Path::new("a.out"));
    output::check_distinct(target, invocation.files().map(|(path, _)| path))?;
    let mut link = Link {
        invocation,
        scratch: None,
        arguments: Vec::new(),
        compiled: Vec::new(),
        modules: Vec::new(),
        first_module: 0,
        settings: invocation.settings.clone(),
        rebound: Rebound::by(&invocation.items),
    };
    try_all(invocation.items.iter(), |item| link.add(item))?;
    link.compile_modules()?;
    if own_linker::try_link(invocation, &link.arguments, &link.compiled, target)? {
        return Ok(());
    }
    link.write_objects()?;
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
        let may_join = self.invocation.link_time_optimization && !unit.is_assembly() && !self.rebound.is_unknown();
        if may_join && self.add_module(&unit)? {
            return Ok(());
        }
        let operand = if language == Language::Linkable {
            self.linkable(source)?
        } else if !unit.is_assembly() && !self.needs_files() {
            let (position, bytes) = (self.arguments.len(), unit.compile(&unit.settings())?);
            self.compiled.push(Compiled { position, source: source.into(), bytes });
            OsString::new()
        } else {
            let object = self.scratch_object(source)?;
            unit.translate(object.as_ref())?;
            object
        };
        self.arguments.push(operand);
        Ok(())
    }

    /// The operand for an object or a library, whose bitcode is compiled first.
    fn linkable(&mut self, source: &Path) -> Result<OsString> {
        let settings = &self.invocation.settings;
        let compile = |name: &Path, bytes: &[u8]| {
            let mut module = input::decode_ir(name, bytes, settings)?;
            settings.restrict(&mut module);
            settings.sanitize(&mut module)?;
            settings.produce(&mut module, Product::Object)
        };
        let Some(compiled) = bitcode::compiled(source, compile)? else { return Ok(as_operand(source)) };
        let file = Path::new(&self.scratch_object(source)?).with_extension(source.extension().unwrap_or_default());
        output::write(&file, &compiled).map(|()| file.into())
    }

    /// Whether objects are named before the link: in a trial, or in what is shown.
    fn needs_files(&self) -> bool {
        self.invocation.link_time_optimization || self.invocation.verbose || self.invocation.dry_run
    }

    fn write_objects(&mut self) -> Result<()> {
        for Compiled { position, source, bytes } in std::mem::take(&mut self.compiled) {
            self.arguments[position] = self.numbered_object(&source, position)?;
            output::write(self.arguments[position].as_ref(), &bytes)?;
        }
        Ok(())
    }

    /// Takes the IR of a source, or of an object that has some.
    fn add_module(&mut self, unit: &Unit) -> Result<bool> {
        let is_source = unit.language != Language::Linkable;
        let is_object = unit.source.extension().is_some_and(|it| it == "o" || it == "obj" || it == "lo");
        let object =
            if !is_source && is_object && unit.source.exists() { input::read(unit.source)? } else { Vec::new() };
        let appendix = lto::appendix(&object);
        if !is_source && appendix.is_none() {
            return Ok(false);
        }
        let mut module = match &appendix {
            _ if !announce(self.invocation, || format!("# {}: take its IR", shell_quoted(unit.source))) => {
                Module::new("")
            }
            Some(appendix) => input::decode_ir(unit.source, appendix.ir, &unit.settings())?,
            None => unit.module(&unit.settings())?,
        };
        if self.rebound.touches(&module) {
            if is_source {
                let object = self.scratch_object(unit.source)?;
                output::write(object.as_ref(), &self.invocation.settings.produce(&mut module, Product::Object)?)?;
                self.arguments.push(object);
            }
            return Ok(is_source);
        }
        if let Some(appendix) = appendix {
            appendix.obey(&mut self.settings)?;
            self.invocation.settings.restrict(&mut module);
        }
        if self.modules.is_empty() {
            self.first_module = self.arguments.len();
        }
        self.modules.push(module);
        Ok(true)
    }

    fn compile_modules(&mut self) -> Result<()> {
        let unsurveyed = (self.modules.clone(), self.first_module, self.settings.clone(), self.arguments.clone());
        if let Some(survey) = self.survey()?.filter(|_| !self.modules.is_empty()) {
            self.join(Some(&survey))?;
            if self.trace(self.arguments.clone())?.and_then(|(trace, _)| survey.foresees(&trace)) == Some(true) {
                return Ok(());
            }
            (self.modules, self.first_module, self.settings, self.arguments) = unsurveyed;
        }
        self.join(None)
    }

    /// Puts one object in the place of the modules.
    fn join(&mut self, survey: Option<&Survey>) -> Result<()> {
        if self.modules.is_empty() {
            return Ok(());
        }
        let mut settings = self.settings.clone();
        if !self.invocation.level_given {
            settings.set_level("2")?;
        }
        if self.invocation.has_linker_flag(|flag| flag == "-r" || flag.contains("-shared")) {
            settings.code.relocation_model = RelocationModel::Shared;
        }
        let object = self.scratch_object(Path::new("lto"))?;
        let level = settings.code.level;
        if announce(self.invocation, || {
            format!("# link IR, optimise -{level:?}, generate code -> {}", shell_quoted(&object))
        }) {
            let mut module = input::link(std::mem::take(&mut self.modules))?;
            survey.inspect(|survey| survey.internalize(&mut module));
            output::write(object.as_ref(), &settings.produce(&mut module, Product::Object)?)?;
        }
        self.arguments.insert(self.first_module, object);
        Ok(())
    }

    /// Links on trial, and takes the IR of the members that archives give.
    fn survey(&mut self) -> Result<Option<Survey>> {
        let invocation = self.invocation;
        let is_final =
            !invocation.has_linker_flag(|flag| flag.split(',').any(|it| flags::is_in("-r -i --relocatable", it)));
        if !invocation.link_time_optimization || invocation.dry_run || self.rebound.is_unknown() || !is_final {
            return Ok(None);
        }
        // Only the system's linker can be traced.
        if !own_linker::has_other(invocation) {
            return Ok(None);
        }
        let stand_in = self.scratch_object(Path::new("stand-in"))?;
        let mut arguments = self.arguments.clone();
        if !self.modules.is_empty() {
            self.modules = vec![input::link(std::mem::take(&mut self.modules))?];
        }
        let architecture = invocation.settings.code.triple.architecture.to_string();
        let Some(object) = survey::stand_in(self.modules.first().unwrap_or(&Module::new("")), &architecture) else {
            return Ok(None);
        };
        output::write(stand_in.as_ref(), &object)?;
        arguments.insert(self.first_module, stand_in.clone());
        // These flags treat a member otherwise than the object that would replace it.
        let takes_members =
            !invocation.has_linker_flag(|it| it.contains("whole-archive") || it.contains("exclude-libs"));
        let read = |(trace, program): (Vec<u8>, OsString)| {
            Survey::of(&trace, program.as_ref(), stand_in.as_ref(), takes_members)
        };
        let Some(mut survey) = self.trace(arguments)?.and_then(read) else { return Ok(None) };
        let is_flag = |item: &Item| if let Item::Linker(flag) = item { Some(flag.clone()) } else { None };
        survey.add_flags(&invocation.items.iter().filter_map(is_flag).collect::<Vec<_>>());
        for member in std::mem::take(&mut survey.members) {
            if !self.add_member(&member)? {
                survey.leave(&member).ok_or_else(|| failure!("'{}' is damaged", member.name.display()))?;
            }
        }
        Ok(Some(survey))
    }

    /// The trace and the output of a trial, if it succeeds.
    fn trace(&mut self, mut arguments: Vec<OsString>) -> Result<Option<(Vec<u8>, OsString)>> {
        let program = self.scratch_object(Path::new("trial"))?;
        arguments.extend([survey::TRACE.into(), "-o".into(), program.clone()]);
        Ok(system::try_quietly(self.invocation.settings.c.target, &arguments)?.map(|trace| (trace, program)))
    }

    fn add_member(&mut self, Member { name, object }: &Member) -> Result<bool> {
        let appendix = lto::appendix(object).expect("the survey lists only members with IR");
        let mut module = input::decode_ir(name, appendix.ir, &self.settings)?;
        if self.rebound.touches(&module) {
            return Ok(false);
        }
        announce(self.invocation, || format!("# {}: take its IR", shell_quoted(name)));
        appendix.obey(&mut self.settings)?;
        self.invocation.settings.restrict(&mut module);
        // The joined object must come before the archive, or the linker would take the member as well.
        let objects =
            self.arguments.iter().take_while(|it| Path::new(it).extension().is_some_and(|it| it == "o")).count();
        self.first_module = if self.modules.is_empty() { objects } else { self.first_module.min(objects) };
        self.modules.push(module);
        Ok(true)
    }

    /// A fresh name for a temporary object, which tells the reader of a linker's message its source.
    fn scratch_object(&mut self, source: &Path) -> Result<OsString> {
        self.numbered_object(source, self.arguments.len())
    }

    fn numbered_object(&mut self, source: &Path, number: usize) -> Result<OsString> {
        let scratch = match &self.scratch {
            Some(scratch) => scratch,
            None => self.scratch.insert(Temporary::directory()?),
        };
        Ok(scratch.path().join(named_after(source, &format!("{number}.o"))).into())
    }
}
