//! What a link takes, and what may be chosen about it.

use std::ffi::OsString;
use std::path::PathBuf;

/// One item of a link. Order matters: an archive or a shared library serves what is undefined when it is reached.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Input {
    /// A relocatable ELF object in memory.
    Object {
        /// What errors call it.
        name: String,
        /// Its content.
        bytes: Vec<u8>,
    },
    /// An object, an archive, a shared library, or a script that only lists such files.
    File(PathBuf),
    /// As for `-l`: `z` finds `libz.so` or `libz.a`, and `:libz.so.1` finds that very file.
    Library(OsString),
    /// Inputs that are searched again until they give nothing more.
    Group(Vec<Input>),
    /// How to treat the inputs that follow.
    Mode(Mode),
}

/// How libraries are treated.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mode {
    /// A shared library is loaded with the program even if nothing of it is used.
    pub keeps_unused_libraries: bool,
    /// Every member of an archive is taken.
    pub whole_archives: bool,
    /// [`Input::Library`] finds only archives.
    pub only_archives: bool,
}

/// What a link makes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Product {
    /// A position-independent executable, which starts at `main`.
    #[default]
    Executable,
    /// An executable at a fixed address.
    FixedExecutable,
    /// A shared library.
    SharedLibrary,
}

/// Which of a shared library's own definitions it uses even if the program has another of that name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Symbolic {
    /// Only hidden and protected ones.
    #[default]
    Nothing,
    /// Also all functions.
    Functions,
    /// All.
    Everything,
}

/// What to leave out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strip {
    /// Nothing.
    #[default]
    Nothing,
    /// DWARF.
    Debugging,
    /// DWARF and the symbol table.
    Symbols,
}

/// How to link. The default is a position-independent executable.
#[derive(Clone, Debug)]
pub struct LinkOptions {
    /// What to make.
    pub product: Product,
    /// Libraries besides C's: a name such as `z`, a file's name such as `libz.so.1`, or a path with a slash.
    pub libraries: Vec<OsString>,
    /// What is still undefined is sought in the libraries of mathematics and atomics, which generated code may call.
    pub implies_mathematics: bool,
    /// Where to look for libraries, before the system's directories.
    pub library_directories: Vec<PathBuf>,
    /// Where to look for the libraries that those libraries need, besides the run paths and the system's directories.
    pub dependency_directories: Vec<PathBuf>,
    /// The directory that holds the target's `/lib` and `/usr`.
    pub sysroot: Option<PathBuf>,
    /// Where the loader is to look for libraries. `$ORIGIN` is the output's own directory.
    pub run_paths: Vec<OsString>,
    /// The run paths also serve the libraries' own needs, and come before `LD_LIBRARY_PATH`.
    pub inherits_run_paths: bool,
    /// The name by which programs will ask for this shared library.
    pub soname: Option<OsString>,
    /// The path of the loader, in place of glibc's usual one.
    pub interpreter: Option<OsString>,
    /// Names to take from archives as if something used them.
    pub wanted: Vec<String>,
    /// An executable exports all its visible symbols, and not only those that its libraries name.
    pub exports_everything: bool,
    /// Which definitions of a shared library cannot be replaced.
    pub symbolic: Symbolic,
    /// A shared library may leave symbols for the program to define.
    pub allows_undefined: bool,
    /// An executable's libraries may use symbols that nothing in the link defines.
    pub allows_undefined_in_libraries: bool,
    /// A definition named `name@VERSION` or `name@@VERSION` makes that version. Otherwise it is an error.
    pub makes_versions: bool,
    /// All functions are bound at the start, and their table is then read-only.
    pub binds_now: bool,
    /// `dlclose` never unloads this library.
    pub stays_loaded: bool,
    /// Sections that nothing reaches are left out.
    pub drops_unused_sections: bool,
    /// What else to leave out.
    pub strip: Strip,
    /// An object that Luffer did not make is an error.
    pub own_objects_only: bool,
}

impl Default for LinkOptions {
    fn default() -> Self {
        Self {
            product: Product::default(),
            libraries: Vec::new(),
            implies_mathematics: true,
            library_directories: Vec::new(),
            dependency_directories: Vec::new(),
            sysroot: None,
            run_paths: Vec::new(),
            inherits_run_paths: false,
            soname: None,
            interpreter: None,
            wanted: Vec::new(),
            exports_everything: false,
            symbolic: Symbolic::default(),
            allows_undefined: false,
            allows_undefined_in_libraries: false,
            makes_versions: true,
            binds_now: false,
            stays_loaded: false,
            drops_unused_sections: false,
            strip: Strip::default(),
            own_objects_only: false,
        }
    }
}

impl From<Product> for LinkOptions {
    fn from(product: Product) -> Self {
        Self { product, ..Self::default() }
    }
}
