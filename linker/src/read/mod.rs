//! Takes the inputs in order: objects whole, and of archives and shared libraries what is undefined by then.

mod archive;
mod library;
mod relocatable;
mod script;
mod search;

pub(crate) use library::{Export, Library};
pub(crate) use search::Store;

use crate::error::{Fault, LinkError, Result, fault};
use crate::machine::Machine;
use crate::program::{Home, Key, Program, Symbol};
use crate::{Input, Mode, startup};
use archive::Archive;
use bstr::ByteSlice;
use hashbrown::HashSet;
use object::read::elf::FileHeader;
use object::{LittleEndian as LE, elf};
use search::{Found, Search};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

type Elf = elf::FileHeader64<LE>;

/// Scripts may name scripts, and so themselves.
const DEEPEST_SCRIPT: usize = 16;

/// The header of an ELF file for this machine.
fn header<'a>(bytes: &'a [u8], machine: &Machine) -> Result<&'a Elf, Fault> {
    let header = Elf::parse(bytes).ok().filter(|it| it.is_little_endian() && it.e_machine(LE) == machine.number);
    header.ok_or_else(|| fault!("it is not an ELF file for {}", machine.triple))
}

/// What a group searches again.
enum Source<'a> {
    Archive(Archive<'a>),
    Library(usize),
}

struct Reader<'a, 'p> {
    program: &'p mut Program<'a>,
    search: Search<'a>,
    mode: Mode,
    /// What the needed libraries use and do not define.
    wanted_by_libraries: HashSet<Key<'a>>,
    /// The archives and libraries of the groups that are open.
    sources: Vec<Source<'a>>,
    open_groups: usize,
}

/// Reads the start code, the inputs, the C library, and the libraries that those need.
pub(crate) fn everything<'a>(program: &mut Program<'a>, store: &'a Store, inputs: &'a [Input]) -> Result<()> {
    let options = program.options;
    for name in &options.wanted {
        program.add_global(Symbol::reference(name.as_bytes()))?;
    }
    startup::add_first(program)?;
    let search = Search::new(program.machine, options, store);
    let (mode, wanted_by_libraries, sources) = Default::default();
    let mut reader = Reader { program, search, mode, wanted_by_libraries, sources, open_groups: 0 };
    inputs.iter().try_for_each(|input| reader.add(input))?;
    reader.mode = Mode::default();
    options.libraries.iter().try_for_each(|name| reader.add_by_any_name(name))?;
    reader.add_runtime()?;
    if !reader.program.is_shared() {
        reader.add_dependencies()?;
    }
    Ok(())
}

impl<'a> Reader<'a, '_> {
    fn add(&mut self, input: &'a Input) -> Result<()> {
        match input {
            Input::Object { name, bytes } => relocatable::add(self.program, name.clone(), bytes).map(drop),
            Input::File(path) => self.add_file(self.search.open(path)?, 0),
            Input::Library(name) => self.add_file(self.search.library(name, self.mode.only_archives)?, 0),
            Input::Group(inputs) => self.group(|reader| inputs.iter().try_for_each(|input| reader.add(input))),
            Input::Mode(mode) => {
                self.mode = *mode;
                Ok(())
            }
        }
    }

    fn add_by_any_name(&mut self, name: &OsStr) -> Result<()> {
        let bytes = name.as_encoded_bytes();
        let found = if bytes.contains(&b'/') {
            self.search.open(name.as_ref())?
        } else if bytes.contains_str(".so.") || bytes.ends_with(b".so") || bytes.ends_with(b".a") {
            self.search.library(&OsString::from_iter([":".as_ref(), name]), false)?
        } else {
            self.search.library(name, false)?
        };
        self.add_file(found, 0)
    }

    fn group(&mut self, add: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let first = self.sources.len();
        self.open_groups += 1;
        add(self)?;
        self.open_groups -= 1;
        let mut sources = self.sources.split_off(first);
        while sources.iter_mut().try_fold(false, |gave, source| self.draw_on(source).map(|now| gave | now))? {}
        if self.open_groups > 0 {
            self.sources.append(&mut sources);
        }
        Ok(())
    }

    fn add_file(&mut self, found: Found<'a>, depth: usize) -> Result<()> {
        let name = found.path.display().to_string();
        let mut source = if found.bytes.starts_with(b"!<") {
            let mut archive = Archive::parse(found).map_err(|fault| fault.of(&name))?;
            if self.mode.whole_archives {
                return archive.take_all(self.program, &self.search).map_err(|fault| fault.of(&name));
            }
            Source::Archive(archive)
        } else if !found.bytes.starts_with(&elf::ELFMAG) {
            return self.add_script(&found, depth);
        } else if header(found.bytes, self.program.machine).map_err(|it| it.of(&name))?.e_type(LE) != elf::ET_DYN {
            return relocatable::add(self.program, name, found.bytes).map(drop);
        } else if self.mode.only_archives {
            return Err(LinkError::input(name, "it is a shared library, where only archives are allowed"));
        } else {
            let library = self.open_library(found)?;
            if self.mode.keeps_unused_libraries {
                self.need(library);
            }
            Source::Library(library)
        };
        self.draw_on(&mut source)?;
        self.sources.extend((self.open_groups > 0).then_some(source));
        Ok(())
    }

    fn add_script(&mut self, script: &Found<'a>, depth: usize) -> Result<()> {
        let entries = script::parse(script.bytes).filter(|_| depth < DEEPEST_SCRIPT).ok_or_else(|| {
            LinkError::input(script.path.display(), "it is not an object, a library, or a script that lists them")
        })?;
        let outer = self.mode;
        self.group(|reader| {
            // The start code stands in for this part of the C library.
            for entry in entries.iter().filter(|entry| !entry.name.ends_with("/libc_nonshared.a")) {
                reader.mode.keeps_unused_libraries = outer.keeps_unused_libraries && !entry.is_optional;
                reader.add_file(reader.search.listed(entry.name, &script.path, outer.only_archives)?, depth + 1)?;
            }
            Ok(())
        })?;
        self.mode = outer;
        Ok(())
    }

    fn open_library(&mut self, found: Found<'a>) -> Result<usize> {
        let name = found.path.display().to_string();
        let library = Library::parse(found, self.program.machine).map_err(|fault| fault.of(&name))?;
        Ok(self.library_named(&library.name).unwrap_or_else(|| {
            self.program.libraries.push(library);
            self.program.libraries.len() - 1
        }))
    }

    fn library_named(&self, name: &[u8]) -> Option<usize> {
        self.program.libraries.iter().position(|library| library.name == name)
    }

    /// Takes what is undefined and `source` has, and says whether there was any.
    fn draw_on(&mut self, source: &mut Source<'a>) -> Result<bool> {
        match source {
            Source::Archive(archive) => {
                let taken = archive.take_wanted(self.program, &self.search, &self.wanted_by_libraries);
                taken.map_err(|fault| fault.of(&archive.name()))
            }
            &mut Source::Library(library) => {
                let is_new = !self.program.needed.contains(&library) && self.is_useful(library);
                if is_new {
                    self.need(library);
                }
                Ok(is_new)
            }
        }
    }

    /// Whether a library has something that an object lacks, or that a library lacks which does not load it anyway.
    fn is_useful(&self, library: usize) -> bool {
        let (program, library) = (&*self.program, &self.program.libraries[library]);
        let mut missing = program.undefined.iter().map(|&id| &program.symbols[id]).filter(|it| it.is_missing());
        let is_loaded =
            || program.needed.iter().any(|&it| program.libraries[it].dependencies.contains(&&*library.name));
        let serves = |&key: &Key<'a>| library.find(key).is_some() && is_unmet(program, key);
        let mut common = program.symbols.iter().filter(|it| it.home == Home::Common);
        let gives_value = |symbol: &Symbol<'a>| {
            let key = (symbol.name, None);
            library.find(key).is_some_and(|it| symbol.yields_to(&it)) && program.find_export(key).is_none()
        };
        missing.any(|symbol| symbol.can_be_imported() && library.find((symbol.name, symbol.version)).is_some())
            || common.any(gives_value)
            || !is_loaded() && self.wanted_by_libraries.iter().any(serves)
    }

    /// Has the output name a library, and binds to it all that it defines.
    fn need(&mut self, library: usize) {
        let program = &mut *self.program;
        if program.needed.contains(&library) {
            return;
        }
        program.needed.push(library);
        program.libraries[library].is_loaded = true;
        let imports = program.libraries[library].imports.iter().filter(|import| !import.is_weak);
        self.wanted_by_libraries.extend(imports.map(|import| import.key));
        for id in std::mem::take(&mut program.undefined) {
            let symbol = &program.symbols[id];
            if symbol.home == Home::Undefined {
                match program.libraries[library]
                    .find((symbol.name, symbol.version))
                    .filter(|_| symbol.can_be_imported())
                {
                    Some(export) => program.import(id, (library, export)),
                    None => program.undefined.push(id),
                }
            }
        }
    }

    /// The C library, and for what is still missing the loader and the library of arithmetic and unwinding.
    fn add_runtime(&mut self) -> Result<()> {
        self.mode.keeps_unused_libraries = true;
        self.add_file(self.search.library("c".as_ref(), false)?, 0)?;
        self.mode.keeps_unused_libraries = false;
        // An older one leaves constructors to start files, and has `stat` only in an archive.
        if self.program.find_export((b"__libc_start_main", Some(b"GLIBC_2.34"))).is_none() {
            return Err(LinkError::Unsupported("the C library is not glibc 2.34 or later".into()));
        }
        startup::add_missing(self.program)?;
        let implied = ["libm.so.6", "libatomic.so.1"].into_iter().filter(|_| self.program.options.implies_mathematics);
        for name in [self.program.machine.loader_name(), "libgcc_s.so.1"].into_iter().chain(implied.collect::<Vec<_>>())
        {
            let program = &*self.program;
            let lacks_any = program.undefined.iter().any(|&id| program.symbols[id].is_missing())
                || self.wanted_by_libraries.iter().any(|&key| key.1.is_none() && is_unmet(program, key));
            if lacks_any && let Some(found) = self.search.runtime(name)? {
                self.add_file(found, 0)?;
            }
        }
        Ok(())
    }

    /// Opens the libraries that the needed ones load, and checks that all have what they use.
    fn add_dependencies(&mut self) -> Result<()> {
        let is_strict = !self.program.options.allows_undefined_in_libraries;
        let mut loaded = self.program.needed.clone();
        let mut next = 0;
        while let Some(&user) = loaded.get(next) {
            next += 1;
            for name in self.program.libraries[user].dependencies.clone() {
                match self.open_dependency(user, name)? {
                    Some(library) if loaded.contains(&library) => {}
                    Some(library) => loaded.push(library),
                    None if is_strict => {
                        let message = format!("it needs '{}', which cannot be found", name.as_bstr());
                        return Err(LinkError::input(self.program.libraries[user].path.display(), message));
                    }
                    None => {}
                }
            }
        }
        loaded.iter().for_each(|&library| self.program.libraries[library].is_loaded = true);
        loaded.iter().filter(|_| is_strict).try_for_each(|&library| self.check_imports(library, &loaded))
    }

    fn open_dependency(&mut self, user: usize, name: &[u8]) -> Result<Option<usize>> {
        if let Some(known) = self.library_named(name) {
            return Ok(Some(known));
        }
        let (user, options) = (&self.program.libraries[user], self.program.options);
        let origin = user.path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let origin = origin.as_os_str().as_encoded_bytes();
        let lists = options.run_paths.iter().map(|list| list.as_encoded_bytes()).chain([user.run_path]);
        let paths = lists.flat_map(|list| list.split_str(":")).filter(|path| !path.is_empty());
        let paths = paths.map(|path| path.replace("${ORIGIN}", origin).replace("$ORIGIN", origin));
        let mut directories: Vec<PathBuf> = options.dependency_directories.clone();
        directories.extend(paths.map(|path| path.to_path_lossy().into_owned()));
        let found = self.search.dependency(&name.to_path_lossy(), &directories)?;
        found.map(|found| self.open_library(found)).transpose()
    }

    fn check_imports(&self, library: usize, loaded: &[usize]) -> Result<()> {
        let (program, library) = (&*self.program, &self.program.libraries[library]);
        for import in library.imports.iter().filter(|import| !import.is_weak) {
            let own = program.globals.get(&(import.key.0, None)).map(|&id| &program.symbols[id]);
            let is_own = own.is_some_and(|symbol| symbol.is_defined() && symbol.is_visible());
            if !is_own && !loaded.iter().any(|&other| program.libraries[other].find(import.key).is_some()) {
                let message = format!("it has an undefined reference to `{}`", import.key.0.as_bstr());
                return Err(LinkError::input(library.path.display(), message));
            }
        }
        Ok(())
    }
}

/// Whether neither an object nor a needed library defines a name.
fn is_unmet<'a>(program: &Program<'a>, key: Key<'a>) -> bool {
    let own = program.globals.get(&(key.0, None));
    !own.is_some_and(|&id| program.symbols[id].is_defined()) && program.find_export(key).is_none()
}
