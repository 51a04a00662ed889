//! Finds files, and keeps their contents for as long as the link lasts.

use crate::LinkOptions;
use crate::error::{LinkError, Result};
use crate::machine::Machine;
use memmap2::Mmap;
use object::elf;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// A smaller file is quicker to read than to map.
const SMALLEST_MAPPED: u64 = 32 << 10;

/// The libraries that come with C, by the names that they run under. Their `.so` links need not be installed.
const RUNTIME: [(&str, &str); 11] = [
    ("c", "libc.so.6"),
    ("m", "libm.so.6"),
    ("mvec", "libmvec.so.1"),
    ("pthread", "libpthread.so.0"),
    ("dl", "libdl.so.2"),
    ("rt", "librt.so.1"),
    ("util", "libutil.so.1"),
    ("anl", "libanl.so.1"),
    ("resolv", "libresolv.so.2"),
    ("gcc_s", "libgcc_s.so.1"),
    ("atomic", "libatomic.so.1"),
];

pub(crate) enum Content {
    Read(Vec<u8>),
    Mapped(Mmap),
}

pub(crate) type Store = typed_arena::Arena<Content>;

pub(crate) struct Found<'a> {
    pub path: PathBuf,
    pub bytes: &'a [u8],
    /// It was found in a list of directories, as the loader will find it.
    pub was_sought: bool,
}

pub(crate) struct Search<'a> {
    machine: &'static Machine,
    options: &'a LinkOptions,
    store: &'a Store,
    system: Vec<PathBuf>,
}

impl<'a> Search<'a> {
    pub fn new(machine: &'static Machine, options: &'a LinkOptions, store: &'a Store) -> Self {
        let root = options.sysroot.as_deref().unwrap_or(Path::new("/"));
        let is_native = options.sysroot.is_some() || machine.triple.starts_with(std::env::consts::ARCH);
        let places = match is_native {
            true => {
                "lib/* usr/lib/* lib64 usr/lib64 lib usr/lib usr/local/lib/* usr/local/lib64 usr/local/lib usr/*/lib"
            }
            false => "usr/*/lib lib/* usr/lib/* usr/local/lib/* usr/*/lib64",
        };
        let system = places.split(' ').map(|place| root.join(place.replace('*', machine.triple))).collect();
        Self { machine, options, store, system }
    }

    pub fn open(&self, path: &Path) -> Result<Found<'a>> {
        let bytes = self.read(path).map_err(|error| LinkError::input(path.display(), error.kind()))?;
        Ok(Found { path: path.into(), bytes, was_sought: false })
    }

    #[expect(unsafe_code, reason = "of a large library, only the pages of its tables are to be read")]
    fn read(&self, path: &Path) -> io::Result<&'a [u8]> {
        let mut file = File::open(path)?;
        let metadata = file.metadata()?;
        let content = if metadata.is_file() && metadata.len() >= SMALLEST_MAPPED {
            // SAFETY: the mapping is only read. As with any linker, the inputs must not be changed during the link.
            Content::Mapped(unsafe { Mmap::map(&file) }?)
        } else {
            let mut bytes = Vec::with_capacity(metadata.len() as usize);
            (&mut file).take(metadata.len()).read_to_end(&mut bytes)?;
            Content::Read(bytes)
        };
        Ok(match self.store.alloc(content) {
            Content::Read(bytes) => bytes,
            Content::Mapped(bytes) => bytes,
        })
    }

    /// The first of `names` in the first directory that has one for this machine.
    fn first<'d>(&self, places: impl Iterator<Item = &'d PathBuf>, names: &[&OsStr]) -> Result<Option<Found<'a>>> {
        let paths = places.flat_map(|directory| names.iter().map(|name| directory.join(name)));
        for path in paths.filter(|path| path.is_file()) {
            let found = self.open(&path)?;
            if !found.bytes.starts_with(&elf::ELFMAG) || super::header(found.bytes, self.machine).is_ok() {
                return Ok(Some(Found { was_sought: true, ..found }));
            }
        }
        Ok(None)
    }

    fn everywhere(&self) -> impl Iterator<Item = &PathBuf> {
        self.options.library_directories.iter().chain(&self.system)
    }

    /// What `-l` followed by `name` means.
    pub fn library(&self, name: &OsStr, only_archives: bool) -> Result<Found<'a>> {
        let [shared, archive] = [".so", ".a"].map(|end| OsString::from_iter(["lib".as_ref(), name, end.as_ref()]));
        let found = if let Some(file) = name.to_str().and_then(|name| name.strip_prefix(':')) {
            self.first(self.everywhere(), &[file.as_ref()])?
        } else if only_archives {
            self.first(self.everywhere(), &[&archive])?
        } else if let Some((_, file)) = RUNTIME.iter().find(|(short, _)| name == *short) {
            match self.first(self.options.library_directories.iter(), &[&shared, &archive])? {
                Some(found) => Some(found),
                None => self.runtime(file)?,
            }
        } else {
            self.first(self.everywhere(), &[&shared, &archive])?
        };
        found.ok_or_else(|| LinkError::input(format_args!("-l{}", name.display()), "there is no such library"))
    }

    /// A shared library by the name that it runs under.
    pub fn dependency(&self, name: &Path, directories: &[PathBuf]) -> Result<Option<Found<'a>>> {
        if name.components().count() > 1 {
            return name.is_file().then(|| self.open(name)).transpose();
        }
        self.first(directories.iter().chain(&self.system), &[name.as_os_str()])
    }

    /// The same for one that comes with C. The link's own directories serve a system that has it in no usual one.
    pub fn runtime(&self, name: &str) -> Result<Option<Found<'a>>> {
        self.first(self.system.iter().chain(&self.options.library_directories), &[name.as_ref()])
    }

    /// A file that a script names.
    pub fn listed(&self, name: &str, script: &Path, only_archives: bool) -> Result<Found<'a>> {
        if let Some(library) = name.strip_prefix("-l") {
            return self.library(library.as_ref(), only_archives);
        }
        if let Some(relative) = name.strip_prefix('/') {
            let root = self.options.sysroot.as_deref().filter(|root| script.starts_with(root));
            return self.open(&root.unwrap_or(Path::new("/")).join(relative));
        }
        let near = [script.with_file_name(""), PathBuf::new()];
        let found = self.first(near.iter().chain(self.everywhere()), &[name.as_ref()])?;
        found.ok_or_else(|| LinkError::input(script.display(), format!("it names '{name}', which cannot be found")))
    }
}
