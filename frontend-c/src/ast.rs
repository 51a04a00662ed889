//! The typed syntax tree of a translation unit.
//!
//! Nodes live in flat vectors and name each other by 32-bit handles. Every expression has its type, every implicit
//! conversion is a node, and operators on constants are already folded. `break`, `continue`, `case` and `default` are
//! all labels, and a label is a statement by itself, so that a run of them is not a nest.
//!
//! Invariant: a walk may recurse into any child except the left operand of [`ExprKind::Binary`], `And`, `Or` and
//! `Comma`, through any [`ExprKind::Convert`] between them. The parser bounds the depth of all the rest.

use std::collections::BTreeMap;

use luffer_ir::Visibility;

use crate::source::Position;
use crate::symbol::Symbol;
use crate::types::{Bits, FieldId, Type, Types};

/// Defines an index into a vector, which `Option` does not make any bigger.
macro_rules! handle {
    ($name:ident) => {
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
        pub(crate) struct $name(std::num::NonZeroU32);

        impl $name {
            #[inline]
            pub fn new(index: usize) -> Self {
                Self(std::num::NonZeroU32::MIN.saturating_add(index as u32))
            }

            #[inline]
            pub fn index(self) -> usize {
                self.0.get() as usize - 1
            }
        }
    };
}
pub(crate) use handle;

/// Defines the handle of a vector of [`Unit`], and indexes the unit by it.
macro_rules! arenas {
    ($($name:ident => $field:ident: $node:ty,)*) => {$(
        handle!($name);

        impl std::ops::Index<$name> for Unit {
            type Output = $node;
            #[inline]
            fn index(&self, id: $name) -> &$node {
                &self.$field[id.index()]
            }
        }

        impl std::ops::IndexMut<$name> for Unit {
            #[inline]
            fn index_mut(&mut self, id: $name) -> &mut $node {
                &mut self.$field[id.index()]
            }
        }

        impl Node for $node {
            type Id = $name;
            #[inline]
            fn add_to(self, unit: &mut Unit) -> $name {
                unit.$field.push(self);
                $name::new(unit.$field.len() - 1)
            }
        }
    )*};
}

/// Something that a [`Unit`] keeps a vector of.
pub(crate) trait Node {
    type Id;
    fn add_to(self, unit: &mut Unit) -> Self::Id;
}

arenas! {
    Expr => expressions: Expression,
    Stmt => statements: Statement,
    LocalId => locals: Local,
    GlobalId => globals: Global,
    LabelId => labels: Label,
    GuardId => guards: Guard,
    StringId => strings: Box<[u8]>,
    WideId => wide_constants: u128,
    InitializerId => initializers: Initializer,
    SwitchId => switches: Switch,
    AssemblyId => assemblies: Assembly,
}

/// A checked translation unit.
pub(crate) struct Unit {
    pub types: Types,
    pub expressions: Vec<Expression>,
    pub statements: Vec<Statement>,
    pub locals: Vec<Local>,
    pub globals: Vec<Global>,
    pub labels: Vec<Label>,
    pub guards: Vec<Guard>,
    /// The bytes of each string literal, with its terminator.
    pub strings: Vec<Box<[u8]>>,
    pub wide_constants: Vec<u128>,
    pub initializers: Vec<Initializer>,
    pub switches: Vec<Switch>,
    pub assemblies: Vec<Assembly>,
    /// The assembly that stands outside functions.
    pub outside_assembly: String,
    pub argument_lists: Vec<Expr>,
    pub statement_lists: Vec<Stmt>,
    /// Under `-fexceptions`, the innermost cleanup in force at each call that has one, by the call's callee.
    pub cleanups_at: hashbrown::HashMap<Expr, GuardId>,
    /// Whether `#pragma STDC FENV_ACCESS ON` has been seen.
    pub accesses_float_environment: bool,
    /// The runs of expressions that `isless` and its kin became, in order. Their comparisons raise nothing for a NaN.
    pub quiet_comparisons: Vec<std::ops::Range<usize>>,
    /// The callees that were spelled with `__builtin_`, and so mean the library's function whatever else is said.
    pub built_in_callees: hashbrown::HashSet<Expr>,
    /// The x86 intrinsics that have been named, and what is asked of the processor.
    pub intrinsics: Vec<luffer_intrinsics::Intrinsic>,
    pub questions: Vec<luffer_intrinsics::Question>,
    /// What pragmas leave of the freedom that flags give to float arithmetic.
    pub float_freedom: luffer_ir::FloatFreedom,
    pub names: Names,
}

/// The names that only a debugger needs once parsing is over. They are kept only under `-g`.
#[derive(Default)]
pub(crate) struct Names {
    /// Those at file scope, in order.
    pub typedefs: Vec<(Symbol, Type)>,
    pub enumerators: hashbrown::HashMap<Type, Vec<(Symbol, i64)>>,
    /// The static locals of each block that has some.
    pub statics: hashbrown::HashMap<Stmt, Vec<GlobalId>>,
}

/// A stretch of [`Unit::argument_lists`] or [`Unit::statement_lists`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct List {
    pub start: u32,
    pub count: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct Expression {
    pub kind: ExprKind,
    pub ty: Type,
    pub position: Position,
}

const _: () = assert!(size_of::<Expression>() == 24);

#[derive(Clone, Copy, Debug)]
pub(crate) enum ExprKind {
    /// The bits of an integer, floating or pointer constant, zero-extended from the width of its type.
    Constant(u64),
    WideConstant(WideId),

    // These name objects. `Member` and `Part` are lvalues only if their operand is.
    Local(LocalId),
    Global(GlobalId),
    String(StringId),
    /// A compound literal in a function, or the temporary that holds a vector being indexed.
    Literal(LocalId, InitializerId),
    Dereference(Expr),
    Member(Expr, FieldId),
    /// `__real__` or `__imag__`.
    Part {
        operand: Expr,
        imaginary: bool,
    },

    /// The value of an lvalue.
    Load(Expr),
    /// The address of an array's first element, or of a function.
    Decay(Expr),
    AddressOf(Expr),
    LabelAddress(LabelId),
    /// A conversion from the operand's type to this node's.
    Convert {
        operand: Expr,
        explicit: bool,
    },
    /// A vector with the operand in every lane.
    Splat(Expr),
    MakeComplex(Expr, Expr),
    Unary(UnaryOp, Expr),
    /// Both operands have one type, except that a pointer goes with a `long`, and a complex number may go with a real.
    Binary(BinaryOp, Expr, Expr),
    And(Expr, Expr),
    Or(Expr, Expr),
    Comma(Expr, Expr),
    Conditional(Expr, Expr, Expr),
    /// `a ?: b`.
    OrElse(Expr, Expr),
    Assign(Expr, Expr),
    /// A compound assignment, `++` or `--`: the target's value is converted to `via`, combined, and converted back.
    Update {
        op: BinaryOp,
        yields_old: bool,
        target: Expr,
        operand: Expr,
        via: Type,
    },
    /// The callee is a pointer to a function, or a `Global` that is one.
    Call(Expr, List),
    Builtin(Builtin, List),
    /// `({ ... })`: a block whose last statement may be a [`StmtKind::Yield`].
    Statements(Stmt),
    /// The size of an array type of variable length.
    VariableSize(Type),
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum UnaryOp {
    Negate,
    /// `~`, which conjugates a complex number.
    Complement,
    Not,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum BinaryOp {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    BitAnd,
    BitOr,
    BitXor,
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
}

impl BinaryOp {
    pub fn is_comparison(self) -> bool {
        self as u8 >= Self::Equal as u8
    }

    pub fn is_shift(self) -> bool {
        matches!(self, Self::ShiftLeft | Self::ShiftRight)
    }

    pub fn spelling(self) -> &'static str {
        ["+", "-", "*", "/", "%", "<<", ">>", "&", "|", "^", "==", "!=", "<", "<=", ">", ">="][self as usize]
    }
}

/// The built-in functions that are not rewritten into other expressions. Their arguments are already converted.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Builtin {
    VaStart,
    VaArg,
    /// The same from the plain pointer that is the list of `ms_abi`.
    WindowsVaArg,
    VaCopy,
    /// Takes the size and a constant alignment in bytes.
    Alloca,
    /// Takes the value, and the constant that it is expected to equal.
    Expect,
    Unreachable,
    Trap,
    Prefetch,
    FrameAddress,
    StackPointer,
    Machine(Machine),
    ReturnAddress,
    LeadingZeros,
    TrailingZeros,
    PopulationCount,
    ByteSwap,
    RotateLeft,
    RotateRight,
    /// Takes two integers of any types, and a pointer to the result.
    Overflow(BinaryOp),
    FloatAbsolute,
    SignBit,
    Unordered,
    /// `__builtin_constant_p` of an integer that has no effects, for the optimiser to answer.
    IsConstant,
    /// Takes such a pointer, and whether the answer may be one that is computed at run time.
    ObjectSize,
    /// Takes two vectors and then a constant index for each lane of the result.
    Shuffle,
    /// Takes one or two vectors, and then a vector of indices.
    Permute,
    ConvertVector,
    /// One of [`Unit::intrinsics`].
    Target(u16),
    /// Takes the number of one of [`Unit::questions`].
    AskProcessor,
    /// The atomic operations take a pointer first and the memory order last.
    AtomicLoad,
    AtomicStore,
    AtomicExchange,
    /// Takes a pointer, a pointer to the expected value, the desired value, and the orders of success and failure.
    AtomicCompareExchange,
    AtomicUpdate {
        op: AtomicOp,
        yields_old: bool,
    },
    Fence {
        between_threads: bool,
    },
}

/// What a built-in function asks of the processor itself.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Machine {
    Breakpoint,
    ThreadPointer,
    CycleCounter,
    /// Puts the registers that a callee saves in the frame, for a collector to find.
    SaveRegisters,
    RoundingMode,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum AtomicOp {
    Add,
    Subtract,
    And,
    Or,
    Xor,
    Nand,
    Least,
    Greatest,
}

#[derive(Clone, Copy)]
pub(crate) struct Statement {
    pub kind: StmtKind,
    pub position: Position,
    /// Whether it holds a label that can be jumped to from outside it.
    pub has_entry: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum StmtKind {
    Expression(Expr),
    /// The last expression of a statement expression.
    Yield(Expr),
    Declare(LocalId, Option<InitializerId>),
    /// The guards from `innermost` up to `outer` were made in this block, and run at its end.
    Block {
        statements: List,
        innermost: Option<GuardId>,
        outer: Option<GuardId>,
    },
    /// The list holds the `Arm` of the `if` and of each `else if`.
    If {
        arms: List,
        otherwise: Option<Stmt>,
    },
    Arm(Expr, Stmt),
    /// `exit` is the label of `break`, and the label after it that of `continue`.
    Loop {
        condition: Option<Expr>,
        step: Option<Expr>,
        body: Stmt,
        exit: LabelId,
        tests_first: bool,
    },
    Switch(Expr, Stmt, SwitchId),
    Label(LabelId),
    /// Jumps carry the innermost guard in force where they stand.
    Goto(LabelId, Option<GuardId>),
    GotoAddress(Expr),
    Return(Option<Expr>, Option<GuardId>),
    /// `return` of a `Call` under `musttail`.
    TailCall(Expr),
    Assembly(AssemblyId),
}

pub(crate) struct Label {
    pub name: Option<Symbol>,
    /// Where it is defined, or else first used.
    pub position: Position,
    pub guard: Option<GuardId>,
    pub defined: bool,
    pub used: bool,
    /// Its function, if its address is taken.
    pub address_taken_in: Option<GlobalId>,
}

impl LabelId {
    /// The label of `continue` in the loop whose `break` goes to this one.
    pub fn next(self) -> Self {
        Self::new(self.index() + 1)
    }
}

/// A stretch of code that no jump may enter, with something to do on every way out. Guards nest as scopes do.
pub(crate) struct Guard {
    pub parent: Option<GuardId>,
    pub exit: Exit,
    /// The nearest guard around it that makes a call.
    pub outer_cleanup: Option<GuardId>,
    /// Once its function is parsed, the newest guard within it. Those within it are all that lie between.
    pub last_within: Option<GuardId>,
    /// Whether an `alloca` within it has kept it, and those around it, from giving back stack.
    pub holds_alloca: bool,
    pub position: Position,
}

#[derive(Clone, Copy)]
pub(crate) enum Exit {
    /// Leaves a statement expression, or the scope of a variably modified type.
    Nothing,
    /// Makes the call that `cleanup` asks for.
    Call(Expr),
    /// Gives back the stack of a variable-length array.
    Release(LocalId),
}

pub(crate) struct Switch {
    pub cases: Vec<Case>,
    pub default: Option<LabelId>,
    pub exit: LabelId,
}

/// The values from `low` to `high`, as bits of the switch's type.
#[derive(Clone, Copy)]
pub(crate) struct Case {
    pub low: u128,
    pub high: u128,
    pub label: LabelId,
    pub position: Position,
}

pub(crate) struct Assembly {
    pub template: String,
    pub outputs: Vec<AssemblyOperand>,
    pub inputs: Vec<AssemblyOperand>,
    pub clobbers: Vec<String>,
    /// A `goto` for each label of an `asm goto`.
    pub jumps: Vec<Stmt>,
}

pub(crate) struct AssemblyOperand {
    pub constraint: String,
    /// An lvalue, if the operand is an output or in memory.
    pub value: Expr,
    pub in_memory: bool,
}

/// An object with automatic storage.
pub(crate) struct Local {
    pub name: Option<Symbol>,
    pub ty: Type,
    pub position: Position,
    /// What `_Alignas` or `aligned` asks for, or 0.
    pub align: u32,
    /// The constant that a `const` scalar was initialised with.
    pub constant: Option<Expr>,
    /// The static object with the same value, for a `constexpr` one that is not a number.
    pub twin: Option<GlobalId>,
    pub is_constexpr: bool,
    pub is_register: bool,
    /// `-ftrivial-auto-var-init` passes it over.
    pub is_unfilled: bool,
    pub address_taken: bool,
    pub used: bool,
}

/// How an automatic object gets its first value.
pub(crate) enum Initializer {
    Value(Expr),
    /// What no item covers is zero. Later items override earlier ones.
    Items(Vec<Item>),
}

/// One part of an initialiser in braces.
#[derive(Clone, Copy)]
pub(crate) struct Item {
    pub offset: u64,
    pub ty: Type,
    pub bits: Option<Bits>,
    /// `None` clears a part that is initialised anew. For an array, the value is a `String`.
    pub value: Option<Expr>,
    /// Whether it is in a record whose numbers are big-endian.
    pub is_reversed: bool,
}

impl Item {
    /// One that clears a part.
    pub fn at(offset: u64, ty: Type) -> Self {
        Self { offset, ty, bits: None, value: None, is_reversed: false }
    }

    /// How many bytes it touches.
    pub fn size(&self, types: &Types) -> u64 {
        self.bits.map_or(types.bytes(self.ty), |bits| bits.span.into())
    }
}

/// The first contents of an object with static storage. What `bytes` does not reach is zero.
#[derive(Default, Clone)]
pub(crate) struct Image {
    pub bytes: Vec<u8>,
    /// Each address by its offset, with its size in bytes.
    pub addresses: BTreeMap<u64, (Address, u8)>,
    /// The end of the last item, which a flexible array member puts past the size of the type.
    pub extent: u64,
}

/// An address that is known when the program is linked.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Address {
    pub base: Base,
    pub offset: i64,
    /// A label whose address is subtracted from that of the base, which is a label too.
    pub minus: Option<LabelId>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Base {
    Global(GlobalId),
    String(StringId),
    Label(LabelId),
}

/// A function, or an object with static or thread storage.
pub(crate) struct Global {
    /// A compound literal has no name.
    pub name: Option<Symbol>,
    pub ty: Type,
    pub position: Position,
    pub linkage: Linkage,
    pub definition: Definition,
    pub flags: Flags,
    pub align: u32,
    pub extras: Option<Box<Extras>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Linkage {
    External,
    Internal,
    /// A static local or a compound literal.
    None,
}

pub(crate) enum Definition {
    Absent,
    Tentative,
    Data(Box<Image>),
    Function(Box<Function>),
}

pub(crate) struct Function {
    /// Each parameter, and the type that it is passed as, which differs in an old-style definition.
    pub parameters: Vec<(LocalId, Type)>,
    pub body: Stmt,
    pub labels: std::ops::Range<usize>,
    /// The indices of its expressions, and of its statements.
    pub nodes: [std::ops::Range<usize>; 2],
    pub calls_returns_twice: bool,
    /// The closing brace.
    pub end: Position,
}

/// The properties that few globals have.
#[derive(Default, Clone)]
pub(crate) struct Extras {
    pub assembly_name: Option<String>,
    pub alias: Option<String>,
    pub section: Option<String>,
    pub visibility: Option<Visibility>,
    pub constructor: Option<u16>,
    pub destructor: Option<u16>,
    /// Which parameter is a `printf` format, and which is its first argument, counting from 1.
    pub printf_format: Option<(u32, u32)>,
    pub tls_model: Option<luffer_ir::TlsModel>,
    /// The message of `__attribute__((error))`.
    pub call_error: Option<String>,
    /// The versioned names that `symver` gives it.
    pub versions: Vec<String>,
    pub sanitizing: crate::parse::Annotations,
    /// The flags that pragmas give a function, and those that its attributes give, which count for more.
    pub pragma_flags: Vec<String>,
    pub flags: Vec<String>,
}

/// The yes-or-no properties of a declaration.
#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub(crate) struct Flags(u64);

macro_rules! flags {
    ($($(#[$doc:meta])* $name:ident = $bit:literal,)*) => {
        impl Flags {
            $($(#[$doc])* pub const $name: Self = Self(1 << $bit);)*
        }
    };
}

flags! {
    THREAD_LOCAL = 0,
    WEAK = 1,
    WEAK_REFERENCE = 2,
    /// `__attribute__((used))`.
    KEEP = 3,
    MAYBE_UNUSED = 4,
    NO_RETURN = 5,
    ALWAYS_INLINE = 6,
    NO_INLINE = 7,
    COLD = 8,
    RETURNS_TWICE = 9,
    GNU_INLINE = 10,
    INLINE = 11,
    /// Some declaration makes the function's definition an external one under the rules of C99.
    EXTERNAL_IN_C99 = 12,
    /// The same under the rules of GNU C89.
    EXTERNAL_IN_GNU89 = 13,
    /// The definition serves only for inlining: the symbol is defined elsewhere.
    INLINE_ONLY = 14,
    COMMON = 15,
    NO_COMMON = 16,
    /// Declared by a call, or as the library function behind a built-in.
    IMPLICIT = 18,
    REFERENCED = 19,
    PACKED = 20,
    MAY_ALIAS = 21,
    TRANSPARENT_UNION = 22,
    /// `__attribute__((const))`.
    NO_MEMORY = 23,
    /// `__attribute__((pure))`.
    ONLY_READS = 17,
    /// It is the library's `strlen`, which is constant for a literal.
    STRING_LENGTH = 24,
    ALLOCA = 25,
    CONSTEXPR = 26,
    /// `musttail`, which only a statement can have.
    MUST_TAIL = 27,
    NO_THROW = 28,
    RETAIN = 29,
    /// `__attribute__((noipa))`.
    OPAQUE = 30,
    ARTIFICIAL = 31,
    /// `__attribute__((analyzer_noreturn))`, which only warnings heed.
    SAID_NOT_TO_RETURN = 50,
    /// A `static` compound literal, which the program may have written to by the time that it is read.
    MAY_CHANGE = 51,
    OVERLOADABLE = 52,
    /// It shares its name with a function that is `overloadable`, or is one.
    OVERLOADED = 53,
    /// `scalar_storage_order("big-endian")`, on its way to a record.
    BIG_ENDIAN = 54,
    NAKED = 55,
    /// `__attribute__((ms_abi))`, on its way to a function's type.
    WINDOWS_CONVENTION = 61,
    /// `__attribute__((ifunc))`. The alias names the function that chooses.
    CHOSEN_BY_LOADER = 62,
    /// `__attribute__((uninitialized))`.
    UNFILLED = 63,
    /// `__attribute__((no_profile_instrument_function))`.
    NO_COUNTERS = 32,
}

impl Flags {
    /// Whether any of `other` is set.
    pub fn has(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn remove(&mut self, other: Self) {
        self.0 &= !other.0;
    }
}

impl std::ops::BitOr for Flags {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl std::ops::BitOrAssign for Flags {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl Local {
    pub fn new(name: Option<Symbol>, ty: Type, position: Position) -> Self {
        Self {
            name,
            ty,
            position,
            align: 0,
            constant: None,
            twin: None,
            is_constexpr: false,
            is_register: false,
            is_unfilled: false,
            address_taken: false,
            used: false,
        }
    }
}

impl Global {
    pub fn new(name: Option<Symbol>, ty: Type, position: Position, linkage: Linkage) -> Self {
        Self {
            name,
            ty,
            position,
            linkage,
            definition: Definition::Absent,
            flags: Flags::default(),
            align: 0,
            extras: None,
        }
    }

    pub fn alias(&self) -> Option<&str> {
        self.extras.as_ref()?.alias.as_deref()
    }
}

impl Unit {
    /// An empty unit, with room for what a main file of `source_bytes` usually holds. Room that is not used is never
    /// touched, whereas a vector that grows leaves its old copies behind.
    pub fn new(types: Types, source_bytes: usize) -> Self {
        let room = |bytes_each| source_bytes.min(1 << 24) / bytes_each;
        Self {
            types,
            expressions: Vec::with_capacity(room(12)),
            statements: Vec::with_capacity(room(64)),
            locals: Vec::with_capacity(room(256)),
            globals: Vec::new(),
            labels: Vec::with_capacity(room(512)),
            guards: Vec::new(),
            strings: Vec::new(),
            wide_constants: Vec::new(),
            initializers: Vec::with_capacity(room(512)),
            switches: Vec::new(),
            outside_assembly: String::new(),
            assemblies: Vec::new(),
            argument_lists: Vec::with_capacity(room(128)),
            statement_lists: Vec::with_capacity(room(64)),
            cleanups_at: Default::default(),
            accesses_float_environment: false,
            quiet_comparisons: Vec::new(),
            built_in_callees: Default::default(),
            intrinsics: Vec::new(),
            questions: Vec::new(),
            float_freedom: luffer_ir::FloatFreedom::ALL,
            names: Names::default(),
        }
    }

    #[inline]
    pub fn add<N: Node>(&mut self, node: N) -> N::Id {
        node.add_to(self)
    }

    /// Brings a function's nodes into the cache in one sweep. A walk from the root would wait for each in turn.
    pub fn prefetch(&self, function: &Function) {
        let [expressions, statements] = function.nodes.clone();
        let expressions = self.expressions[expressions].iter().step_by(2).map(|node| node.position.0);
        let statements = self.statements[statements].iter().step_by(2).map(|node| node.position.0);
        std::hint::black_box(expressions.chain(statements).fold(0, |sum, position| sum ^ position));
    }

    pub fn arguments(&self, list: List) -> &[Expr] {
        &self.argument_lists[list.start as usize..][..list.count as usize]
    }

    pub fn children(&self, list: List) -> &[Stmt] {
        &self.statement_lists[list.start as usize..][..list.count as usize]
    }

    /// The bits of an expression that has been folded to a constant.
    #[inline]
    pub fn constant(&self, expr: Expr) -> Option<u128> {
        match self[expr].kind {
            ExprKind::Constant(bits) => Some(bits.into()),
            ExprKind::WideConstant(id) => Some(self[id]),
            _ => None,
        }
    }

    /// Whether an expression names an object or a function.
    #[inline]
    pub fn is_lvalue(&self, mut expr: Expr) -> bool {
        use ExprKind::*;
        loop {
            match self[expr].kind {
                Local(_) | Global(_) | String(_) | Literal(..) | Dereference(_) => return true,
                Member(operand, _) | Part { operand, .. } => expr = operand,
                _ => return false,
            }
        }
    }

    /// Whether an object is a number, or an array of them, that is a member of a big-endian record.
    pub fn is_reversed(&self, mut object: Expr) -> bool {
        use ExprKind::*;
        if !self.types.has_big_endian || !self.types.is_arithmetic(self.types.innermost(self[object].ty)) {
            return false;
        }
        loop {
            object = match self[object].kind {
                Member(record, _) => return self.types.record(self[record].ty).is_some_and(|it| it.is_big_endian),
                Binary(_, _, pointer) if self.types.is_pointer(self[pointer].ty) => pointer,
                Part { operand: outer, .. } | Dereference(outer) | Decay(outer) | Binary(_, outer, _) => outer,
                _ => return false,
            };
        }
    }

    /// The nearest guard that makes a call, from this one outwards.
    pub fn cleanup(&self, guard: Option<GuardId>) -> Option<GuardId> {
        if matches!(self[guard?].exit, Exit::Call(_)) { guard } else { self[guard?].outer_cleanup }
    }

    /// The guards that a jump from under `from` to under `to` leaves, innermost first.
    pub fn guards_left(&self, from: Option<GuardId>, to: Option<GuardId>) -> impl Iterator<Item = GuardId> {
        // A guard is made after all those around it, so the ones left are those newer than `to`.
        std::iter::successors(from, |&guard| self[guard].parent).take_while(move |&guard| Some(guard) > to)
    }
}
