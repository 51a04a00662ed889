//! What a target makes of a function: bytes, and the records that linkers, unwinders and debuggers need.
//!
//! Nothing here names an instruction or a file format. Every offset counts from the function's first byte, and every
//! list of records is sorted by offset.

use luffer_ir::{ExceptionTable, FileId, HandleMap, Holding, Location, SourceLocation, Symbol, TrapCode};

/// How a field in the code reaches what it names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    /// By its own address.
    Direct,
    /// As the target of a call or jump, through a stub if need be.
    Call,
    /// Through a table entry that holds its address.
    Got,
    /// Through a table entry that holds a thread-local's offset from the thread pointer.
    ThreadOffsetInGot,
    /// Through a thread-local's descriptor, which is the argument of [`Referent::ThreadAddress`].
    ThreadDescriptor,
    /// By a thread-local's offset from the thread pointer.
    ThreadOffset,
}

/// What a relocation names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Referent {
    /// One of the module's symbols, of any kind.
    Symbol(Symbol),
    /// A function of the C library or of libgcc, such as `memcpy` or `__divti3`.
    Helper(&'static str),
    /// The function that turns a thread-local's descriptor into this thread's address of it.
    ThreadAddress,
}

impl From<Symbol> for Referent {
    fn from(symbol: Symbol) -> Self {
        Self::Symbol(symbol)
    }
}

/// The shape of a field: which bits of an instruction take which bits of a value. Each target numbers its own kinds,
/// and only its [`InstructionSet`](crate::InstructionSet) and [`ObjectFormat`](crate::ObjectFormat) read them. An
/// address that takes several instructions has a relocation for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RelocationKind(pub u16);

/// A field in the code that a linker fills.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// Where the field is.
    pub offset: u32,
    /// Its shape.
    pub kind: RelocationKind,
    /// How it reaches the referent.
    pub access: Access,
    /// What it names.
    pub referent: Referent,
    /// What to add, as in ELF: it allows for any distance from the field to the end of its instruction.
    pub addend: i64,
}

/// A change in how to find the caller's frame. Registers have their DWARF numbers.
///
/// The *frame address* is DWARF's CFA: the stack pointer just before the call that entered the function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FrameRule {
    /// The frame address is now this register plus this many bytes.
    Address(u16, i32),
    /// The frame address is now the same register plus this many bytes.
    AddressOffset(i32),
    /// The caller's value of this register is now in memory, this many bytes from the frame address.
    Saved(u16, i32),
    /// This register is again as it was on entry.
    Restored(u16),
    /// Pushes all the rules in force, the frame address's too.
    Remember,
    /// Pops the rules that were pushed last.
    Recall,
    /// The return address has been signed, or is plain again.
    FlipSigning,
    /// One byte of DWARF's own instructions. Only assembly has these, and only in objects.
    Escape(u8),
}

/// A rule and the first instruction for which it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameRecord {
    /// Where that instruction starts.
    pub offset: u32,
    /// The rule.
    pub rule: FrameRule,
}

/// An instruction whose fault is a trap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TrapRecord {
    /// Where it starts.
    pub offset: u32,
    /// What its fault means.
    pub code: TrapCode,
}

/// The start of a run of code that has one source location.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LineRecord {
    /// Where the run starts.
    pub offset: u32,
    /// An index into [`CompiledFunction::locations`], or [`Location::NONE`].
    pub location: Location,
}

/// Where a variable is, once the prologue has run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VariableRecord {
    /// An index into [`CompiledFunction::locations`], whose scope is the variable.
    pub variable: Location,
    /// What the memory holds.
    pub holding: Holding,
    /// The DWARF number of the register that the memory's address starts from.
    pub register: u16,
    /// What to add to that.
    pub offset: i32,
}

/// A call that stops an unwinding exception.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LandingPad {
    /// Where the call returns to.
    pub return_offset: u32,
    /// Where it unwinds to. The exception and the selector arrive in the registers that the target's C++ ABI names,
    /// the callee-saved registers are restored, and the stack pointer is as it was just before the call.
    pub pad_offset: u32,
    /// Its action in the function's [`ExceptionTable`], or 0.
    pub action: u16,
}

/// Where a frame keeps its collector's references during a call: an `i64` count, and then that many words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackMap {
    /// The DWARF number of a callee-saved register.
    pub register: u16,
    /// How far the count is from where that register points.
    pub offset: i32,
}

/// The machine code of one function.
#[derive(Clone, Debug)]
pub struct CompiledFunction {
    /// The symbol that it defines.
    pub symbol: Symbol,
    /// The instructions, then the constants and jump tables that they read. Those need no relocation.
    pub bytes: Vec<u8>,
    /// How many of the bytes are instructions.
    pub code_length: u32,
    /// The power of two that the code needs its address to be a multiple of. Linkers add the symbol's own alignment.
    pub alignment: u32,
    /// Where the jump tables are among the bytes. An entry is its target's distance from the table, in 32 bits.
    pub jump_tables: Vec<std::ops::Range<u32>>,
    /// The fields that a linker fills.
    pub relocations: Vec<Relocation>,
    /// Each of the function's label symbols, with its offset. One that is missing has offset 0.
    pub labels: Vec<(Symbol, u32)>,
    /// How the frame changes, starting from the [`entry_rules`](crate::InstructionSet::entry_rules).
    pub frame: Vec<FrameRecord>,
    /// The instructions that may trap.
    pub traps: Vec<TrapRecord>,
    /// Where the code came from.
    pub lines: Vec<LineRecord>,
    /// A copy of the function's locations. It may be empty if `lines` is.
    pub locations: HandleMap<Location, SourceLocation>,
    /// The variables that a debugger finds in memory.
    pub variables: Vec<VariableRecord>,
    /// Where it finds the others, if any are described.
    pub places: Option<Box<crate::VariablePlaces>>,
    /// The calls that stop exceptions.
    pub landing_pads: Vec<LandingPad>,
    /// Where its references are, if it has any.
    pub stack_map: Option<StackMap>,
    /// A copy of the function's table of which exceptions they stop.
    pub exceptions: Option<Box<ExceptionTable>>,
    /// What its inline assembly has besides instructions.
    pub annexes: Vec<crate::assembly::Annex>,
}

impl CompiledFunction {
    /// A function with no code yet.
    pub fn new(symbol: Symbol) -> Self {
        Self {
            symbol,
            bytes: Vec::new(),
            code_length: 0,
            alignment: 16,
            jump_tables: Vec::new(),
            relocations: Vec::new(),
            labels: Vec::new(),
            frame: Vec::new(),
            traps: Vec::new(),
            lines: Vec::new(),
            locations: HandleMap::default(),
            variables: Vec::new(),
            places: None,
            landing_pads: Vec::new(),
            stack_map: None,
            exceptions: None,
            annexes: Vec::new(),
        }
    }

    /// Whether an unwinder needs a table of call sites for it.
    pub fn has_call_sites(&self) -> bool {
        !self.landing_pads.is_empty() || self.stack_map.is_some()
    }

    /// The file, line and column of each run of code that has them.
    pub fn source_lines(&self) -> impl Iterator<Item = (u32, Option<(FileId, u32, u32)>)> {
        let place = |location| self.locations.get(location).map(|at| (at.file, at.line, at.column));
        self.lines.iter().map(move |record| (record.offset, place(record.location)))
    }
}

/// The machine code of a module. Names, linkage and data stay in the [`Module`](luffer_ir::Module), whose bodies
/// are no longer needed.
#[derive(Clone, Debug, Default)]
pub struct CompiledModule {
    /// Each function that the module [defines](luffer_ir::SymbolData::is_defined), in the order of the output.
    pub functions: Vec<CompiledFunction>,
}
