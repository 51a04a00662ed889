//! What debuggers are told of the user's program: its types, functions, scopes and variables.
//!
//! All are rows of one table in the module, and a row refers only to earlier ones. A struct comes before its
//! members, so a member can point back to it. Nothing here is a use of a value or a symbol, so no code depends on it.

use crate::condition::named_enum;
use crate::{BuildError, FileId, HandleMap, Location, Module, Slot, Symbol};
use hashbrown::HashMap;

crate::handle!(
    /// A [`DebugItem`] of one module.
    pub DebugId, "#");

named_enum! {
    /// What a [`DebugItem`] describes.
    DebugKind {
        /// A truth value.
        Bool = "bool",
        /// A signed integer. One of a single byte is shown as a character too.
        Signed = "signed",
        /// An unsigned integer. One of a single byte is shown as a character too.
        Unsigned = "unsigned",
        /// A floating-point number.
        Float = "float",
        /// Two floating-point numbers.
        Complex = "complex",
        /// A pointer to `ty`.
        Pointer = "pointer",
        /// `size` elements of `ty`, or an unknown number.
        Array = "array",
        /// `size` lanes of `ty`.
        Vector = "vector",
        /// A struct, whose children are members. Without a size it is incomplete.
        Struct = "struct",
        /// A union, likewise.
        Union = "union",
        /// The integer type `ty`, whose children are enumerators.
        Enum = "enum",
        /// Another name for `ty`.
        Typedef = "typedef",
        /// `ty`, not to be written.
        Const = "const",
        /// `ty`, volatile.
        Volatile = "volatile",
        /// The type of a function that gives `ty`, whose children are parameters.
        Signature = "signature",
        /// A member at `value` bits from the start. A bit-field has a `size`, in bits.
        Member = "member",
        /// A name for `value`.
        Enumerator = "enumerator",
        /// A function that gives `ty`, whose children are parameters, variables and scopes.
        Function = "function",
        /// A part of a function with variables of its own.
        Scope = "scope",
        /// A parameter.
        Parameter = "parameter",
        /// Any further arguments.
        Variadic = "variadic",
        /// A local or global variable.
        Variable = "variable",
    }
}

impl DebugKind {
    /// Whether it is a type.
    pub fn is_type(self) -> bool {
        self <= Self::Signature
    }

    fn fits_in(self, parent: Option<Self>) -> bool {
        use DebugKind::*;
        match self {
            Member => matches!(parent, Some(Struct | Union)),
            Enumerator => parent == Some(Enum),
            Scope => matches!(parent, Some(Function | Scope)),
            Parameter | Variadic => matches!(parent, Some(Function | Signature)),
            Variable => matches!(parent, None | Some(Function | Scope)),
            _ => parent.is_none(),
        }
    }
}

/// A type, function, scope or variable as the user's source has it. Its kind says which fields count.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DebugItem {
    /// What it describes.
    pub kind: DebugKind,
    /// Its name, or an empty string.
    pub name: Box<str>,
    /// What it is a child of.
    pub parent: Option<DebugId>,
    /// Its type, or the one that it is made from. `None` is `void`.
    pub ty: Option<DebugId>,
    /// Its size in bytes, unless its kind says otherwise.
    pub size: Option<u64>,
    /// A member's offset in bits, or an enumerator's value.
    pub value: i64,
    /// The file and line that declare it.
    pub source: Option<(FileId, u32)>,
}

impl DebugItem {
    /// An item of any kind.
    pub fn new(kind: DebugKind, name: &str, ty: impl Into<Option<DebugId>>) -> Self {
        Self { kind, name: name.into(), parent: None, ty: ty.into(), size: None, value: 0, source: None }
    }

    /// A number, struct or union of this many bytes.
    pub fn sized(kind: DebugKind, name: &str, bytes: u64) -> Self {
        Self { size: Some(bytes), ..Self::new(kind, name, None) }
    }

    /// A pointer type.
    pub fn pointer(to: impl Into<Option<DebugId>>) -> Self {
        Self::new(DebugKind::Pointer, "", to)
    }

    /// An array type.
    pub fn array(element: DebugId, length: u64) -> Self {
        Self { size: Some(length), ..Self::new(DebugKind::Array, "", element) }
    }

    /// A member of a struct or union, this many bytes from its start.
    pub fn member(of: DebugId, name: &str, ty: DebugId, offset: u64) -> Self {
        Self { parent: Some(of), value: offset.wrapping_mul(8) as i64, ..Self::new(DebugKind::Member, name, ty) }
    }

    /// A function with this type of result.
    pub fn function(name: &str, result: impl Into<Option<DebugId>>) -> Self {
        Self::new(DebugKind::Function, name, result)
    }

    /// A parameter.
    pub fn parameter(name: &str, ty: DebugId) -> Self {
        Self::new(DebugKind::Parameter, name, ty)
    }

    /// A local or global variable.
    pub fn variable(name: &str, ty: DebugId) -> Self {
        Self::new(DebugKind::Variable, name, ty)
    }

    /// The same, declared at this line.
    pub fn at(self, file: FileId, line: u32) -> Self {
        Self { source: Some((file, line)), ..self }
    }
}

named_enum! {
    /// What the memory of a [`Home`] holds, or the value of a [`Subject`](crate::Subject) is.
    Holding {
        /// The variable itself.
        Object = "object",
        /// A copy that the code writes and never reads.
        Mirror = "mirror",
        /// The variable's address.
        Address = "address",
        /// How many elements the variable has, in 64 bits, if it is an array of unknown length.
        Length = "length",
    }
}

/// The memory of a [`Home`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HomeMemory {
    /// A slot. If the code never mentions it, the variable is nowhere.
    Slot(Slot),
    /// The aggregate that the entry block's parameter with this index points to.
    Parameter(u32),
}

/// Where a variable is for as long as it is in scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Home {
    /// A location whose `scope` is the variable. It tells apart the copies that inlining makes.
    pub variable: Location,
    /// What the memory holds.
    pub holding: Holding,
    /// The memory.
    pub memory: HomeMemory,
}

/// A module's items, each with its children. Every item in it has been checked.
#[derive(Clone, Default)]
pub(crate) struct DebugTable {
    items: HandleMap<DebugId, DebugItem>,
    children: HandleMap<DebugId, Vec<DebugId>>,
}

/// Debugging information.
impl Module {
    /// Adds a type, a member or any other item for debuggers.
    #[track_caller]
    pub fn describe(&mut self, item: DebugItem) -> Result<DebugId, BuildError> {
        if let Err(message) = self.check_debug_item(&item) {
            return Err(BuildError::new("describe", format!("{} `{}`: {message}", item.kind.name(), item.name)));
        }
        let (parent, table) = (item.parent, &mut self.debug);
        let id = table.items.push(item);
        table.children.push(Vec::new());
        parent.into_iter().for_each(|parent| table.children[parent].push(id));
        Ok(id)
    }

    /// Says that a global is this variable of the source, or that a function is this function.
    #[track_caller]
    pub fn describe_symbol(&mut self, symbol: Symbol, item: DebugItem) -> Result<DebugId, BuildError> {
        if !self.contains(symbol) || self.symbol(symbol).debug_kind() != Some(item.kind) {
            return Err(BuildError::new("describe", format!("{symbol} cannot be a {}", item.kind.name())));
        }
        self.describe(item).inspect(|&id| self.symbol_mut(symbol).debug = Some(id))
    }

    /// Every item.
    #[inline]
    pub fn debug_items(&self) -> &HandleMap<DebugId, DebugItem> {
        &self.debug.items
    }

    /// The items that have this parent, in order.
    pub fn debug_children(&self, parent: DebugId) -> &[DebugId] {
        &self.debug.children[parent]
    }

    fn check_debug_item(&self, item: &DebugItem) -> Result<(), &'static str> {
        use DebugKind::*;
        let kind_of = |id| self.debug.items.get(id).map(|it| it.kind).ok_or("it refers to no earlier item");
        let (parent, ty) = (item.parent.map(kind_of).transpose()?, item.ty.map(kind_of).transpose()?);
        let needs_type = matches!(item.kind, Array | Vector | Member | Parameter | Variable);
        let faults = [
            (!item.kind.fits_in(parent), "its parent is missing, or of the wrong kind"),
            (ty.map_or(needs_type, |ty| !ty.is_type()), "its type is missing, or is no type"),
            (item.kind <= Complex && item.size.is_none(), "it needs a size"),
            (item.name.contains('\0'), "its name holds a NUL"),
            (item.source.is_some_and(|at| self.files().get(at.0).is_none()), "its file is not in this module"),
        ];
        faults.into_iter().find(|fault| fault.0).map_or(Ok(()), |fault| Err(fault.1))
    }

    /// Copies an item of `input`, with all that it refers to and their children. `copies` has those copied so far.
    pub(crate) fn import_debug(
        &mut self,
        input: &Module,
        id: DebugId,
        copies: &mut HashMap<DebugId, DebugId>,
    ) -> DebugId {
        let (mut pending, mut found) = (vec![id], Vec::new());
        while let Some(id) = pending.pop() {
            if copies.try_insert(id, id).is_ok() {
                found.push(id);
                let item = &input.debug.items[id];
                pending.extend(item.parent.iter().chain(&item.ty).chain(input.debug_children(id)));
            }
        }
        found.sort_unstable();
        for id in found {
            let copy = self.import_debug_item(input, id, |id| copies[&id]);
            copies.insert(id, copy);
        }
        copies[&id]
    }

    /// Copies one item of `input`, given the copies of earlier ones.
    pub(crate) fn import_debug_item(
        &mut self,
        input: &Module,
        id: DebugId,
        copy_of: impl Fn(DebugId) -> DebugId,
    ) -> DebugId {
        let item = input.debug.items[id].clone();
        let source = item.source.map(|(file, line)| (self.intern_file(&input.files()[file]), line));
        let copy = DebugItem { parent: item.parent.map(&copy_of), ty: item.ty.map(&copy_of), source, ..item };
        self.describe(copy).expect("the item was valid in its own module")
    }
}
