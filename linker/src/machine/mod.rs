//! What the linker must know of a processor: its relocations as rules, and the little code that a linker writes.

mod aarch64;
mod field;
mod x86_64;

pub(crate) use field::{Field, Range};

use crate::error::{LinkError, Result};
use crate::program::{Relocation, Section, SymbolId};
use crate::startup::Forwarding;
use object::elf::{self, RelocationType};
use target_lexicon::{Aarch64Architecture, Architecture, Environment, OperatingSystem, Triple};

pub(crate) fn choose(triple: &Triple) -> Result<&'static Machine> {
    let has_glibc = triple.operating_system == OperatingSystem::Linux
        && matches!(triple.environment, Environment::Gnu | Environment::Unknown);
    match triple.architecture {
        Architecture::X86_64 if has_glibc => Ok(&x86_64::MACHINE),
        Architecture::Aarch64(Aarch64Architecture::Aarch64) if has_glibc => Ok(&aarch64::MACHINE),
        _ => Err(LinkError::Unsupported(format!("`{triple}` is not x86-64 or AArch64 Linux with glibc"))),
    }
}

pub(crate) struct Machine {
    pub number: elf::Machine,
    /// As it appears in the names of directories.
    pub triple: &'static str,
    pub interpreter: &'static str,
    /// The largest that a kernel may use.
    pub page: u64,
    /// Code shares no page of the file with data. Large pages make that too dear.
    pub separates_code: bool,
    /// The byte between pieces of code.
    pub padding: u8,
    /// The name of the symbols that say where code starts.
    pub code_marker: Option<&'static str>,
    /// The section that `_GLOBAL_OFFSET_TABLE_` marks.
    pub table_base: &'static str,
    pub protections_property: elf::GnuPropertyType,
    /// The relocation for a distance of 32 bits.
    pub distance: RelocationType,
    pub loader: LoaderKinds,
    pub rule: fn(RelocationType) -> Option<Rule>,
    /// Rewrites code and its relocations to shorter paths.
    pub relax: fn(&mut Section<'_>, &Relaxation<'_>),
    /// How far past the thread pointer an executable's thread-locals start, given their size and alignment.
    pub thread_block: fn(u64, u64) -> i64,
    /// Calls the second symbol with the first and the process's arguments.
    pub start: fn() -> Routine,
    /// Adds the address of the first symbol to its arguments, and jumps to the second.
    pub forward: fn(Forwarding) -> Routine,
    /// A common unwind entry, from after its augmentation `zR`.
    pub common_frame: &'static [u8],
    /// The stubs for calls through the table, with or without marks for indirect branches.
    pub stubs: fn(bool) -> &'static Stubs,
}

impl Machine {
    pub fn loader_name(&self) -> &'static str {
        self.interpreter.rsplit('/').next().unwrap_or_default()
    }
}

/// The relocations that the loader applies.
pub(crate) struct LoaderKinds {
    pub pointer: RelocationType,
    pub relative: RelocationType,
    pub indirect: RelocationType,
    pub slot: RelocationType,
    pub call: RelocationType,
    pub copy: RelocationType,
    pub module: RelocationType,
    pub module_offset: RelocationType,
    pub thread_offset: RelocationType,
    pub descriptor: RelocationType,
}

/// What may be assumed in shortening code.
pub(crate) struct Relaxation<'a> {
    /// Every thread-local that it names is at a fixed distance from the thread pointer.
    pub is_executable: bool,
    /// Whether a symbol is at a fixed distance of less than 2 GiB from all code.
    pub is_near: &'a dyn Fn(SymbolId) -> bool,
}

/// What the global offset table can hold for a symbol.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Slot {
    Address,
    /// The distance from the thread pointer.
    ThreadOffset,
    /// The arguments of `__tls_get_addr` for the symbol, and for the start of the output's thread-locals.
    ModuleAndOffset,
    Module,
    /// A function that gives the distance from the thread pointer, and its argument.
    Descriptor,
}

/// What a relocation's addend is added to.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Target {
    Symbol,
    /// The symbol, or a stub that leads to it.
    Call,
    Slot(Slot),
    ThreadOffset,
    /// The distance from the start of the output's thread-locals.
    ModuleOffset,
    Size,
    Table,
}

/// What is taken from that sum.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Base {
    Zero,
    Place,
    /// The place's page of 4 KiB, from the sum's.
    Page,
    Table,
    TablePage,
}

/// What a kind of relocation means.
#[derive(Clone, Copy)]
pub(crate) struct Rule(pub Target, pub Base, pub Field);

impl Rule {
    /// For a relocation that only marks a place.
    const NOTHING: Self = Self(Target::Size, Base::Zero, Field::Nothing);

    /// Whether it is one that the loader can apply too.
    pub fn is_pointer(self) -> bool {
        matches!(self, Self(Target::Symbol, Base::Zero, Field::Bytes(8, _)))
    }
}

/// A function of the linker's own.
pub(crate) struct Routine {
    pub code: Vec<u8>,
    /// Their symbols are 0 and 1.
    pub relocations: Vec<Relocation>,
    /// The instructions of its unwind entry.
    pub frame: &'static [u8],
}

/// What a field of a stub is filled with.
#[derive(Clone, Copy)]
pub(crate) enum Operand {
    /// The stub's slot in `.got.plt`. For the header it is the table's start.
    Slot,
    Number,
    Header,
}

/// Code with fields, each with its offset, kind, operand and addend.
pub(crate) struct Template(pub &'static [u8], pub &'static [(usize, RelocationType, Operand, i64)]);

/// The procedure linkage table.
pub(crate) struct Stubs {
    /// Calls the loader to bind a function.
    pub header: Template,
    /// One of these follows for each function.
    pub entry: Template,
    /// If there is one, calls go to this, in a section of its own.
    pub second: Option<Template>,
    /// How far into its entry an unbound slot leads. Otherwise it leads to the header.
    pub unbound: Option<u64>,
    /// The instructions of the unwind entry for the header and the entries.
    pub frame: &'static [u8],
    /// Tells tools which stubs these are.
    pub tag: Option<elf::DynamicTag>,
}
