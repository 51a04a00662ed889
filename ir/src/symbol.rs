//! What a module knows of each named thing: functions, globals, aliases and labels.

use crate::condition::named_enum;
use crate::{Data, DebugId, DebugKind, SignatureId, Symbol, Type};

named_enum! {
    /// How a symbol meets those of other modules.
    #[derive(Default)]
    Linkage {
        /// Other modules see a definition; a declaration must be defined somewhere.
        #[default]
        External = "external",
        /// Only this module sees it. It must be defined here.
        Internal = "internal",
        /// Another module's definition replaces this one; a declaration that nothing defines is null.
        Weak = "weak",
        /// A zeroed global that merges with others of its name.
        Common = "common",
        /// A copy of a function that is defined elsewhere. It may be inlined, and is never emitted.
        InlineOnly = "inline_only",
    }
}

named_enum! {
    /// How far outside its executable or shared library a symbol is seen.
    #[derive(Default)]
    Visibility {
        /// Everywhere.
        #[default]
        Default = "default",
        /// Not outside.
        Hidden = "hidden",
        /// Everywhere, but nothing outside replaces it.
        Protected = "protected",
    }
}

named_enum! {
    /// Whether calls of a function are inlined.
    #[derive(Default)]
    Inlining {
        /// The cost model decides.
        #[default]
        Auto = "auto",
        /// The cost model decides, and leans towards it.
        Hint = "inline",
        /// Wherever it is possible, at every level.
        Always = "always_inline",
        /// Never.
        Never = "never_inline",
    }
}

named_enum! {
    /// What a function promises about memory that its caller can see. With either promise it also always returns.
    #[derive(Default)]
    MemoryUse {
        /// No promise.
        #[default]
        Any = "any",
        /// It only reads.
        Read = "reads_only",
        /// It neither reads nor writes.
        None = "no_memory",
    }
}

/// Hints and promises about a function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attributes {
    /// Whether its calls are inlined.
    pub inlining: Inlining,
    /// What it does to memory.
    pub memory: MemoryUse,
    /// It never returns.
    pub no_return: bool,
    /// It may return again later, as `setjmp` does. The builder marks its calls so.
    pub returns_twice: bool,
    /// It is rarely called.
    pub cold: bool,
    /// Bit `i` promises C's `restrict` of the entry block's parameter `i`.
    pub no_alias_parameters: u64,
}

/// A global variable or constant.
#[derive(Clone, Debug, PartialEq)]
pub struct Global {
    /// What it holds, which gives its size.
    pub ty: Type,
    /// Nothing writes to it once the program runs.
    pub read_only: bool,
    /// Each thread has its own.
    pub thread_local: bool,
    /// Its first contents; `None` where another module defines it.
    pub data: Option<Data>,
}

/// What a symbol names.
#[derive(Clone, Debug, PartialEq)]
pub enum SymbolKind {
    /// Code.
    Function {
        /// What it takes and gives.
        signature: SignatureId,
        /// Its hints and promises.
        attributes: Attributes,
        /// Whether the module has its body. This stays true while a pass has taken the body out.
        defined: bool,
    },
    /// Data.
    Global(Global),
    /// Another name for a function or global that this module defines.
    Alias(Symbol),
    /// A place in this function that its `indirect_jump` can reach. Its address is not null, but need not be unique.
    Label(Symbol),
    /// Nothing any more. Handles stay valid when a symbol is removed.
    Removed,
}

/// A symbol's name and properties.
#[derive(Clone, Debug, PartialEq)]
pub struct SymbolData {
    pub(crate) name: Box<str>,
    /// Whether the name leads to it. That of a removed symbol is free for another.
    pub(crate) holds_name: bool,
    /// What it names.
    pub kind: SymbolKind,
    /// How it meets other modules' symbols.
    pub linkage: Linkage,
    /// How far it is seen.
    pub visibility: Visibility,
    /// Its alignment in bytes, in place of its type's.
    pub alignment: Option<u32>,
    /// The object file section to put it in.
    pub section: Option<Box<str>>,
    /// It stays even if nothing refers to it.
    pub keep: bool,
    /// The function or variable of the source that it is.
    pub debug: Option<DebugId>,
}

impl SymbolData {
    /// Its name, unique in the module. One that starts with `.L` stays out of an object's symbol table.
    #[inline]
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether this module's output defines it.
    #[inline]
    pub fn is_defined(&self) -> bool {
        match &self.kind {
            SymbolKind::Function { defined, .. } => *defined && self.linkage != Linkage::InlineOnly,
            SymbolKind::Global(global) => global.data.is_some(),
            SymbolKind::Alias(_) | SymbolKind::Label(_) => true,
            SymbolKind::Removed => false,
        }
    }

    /// Whether the linker may pick another definition, so that nothing follows from this one.
    #[inline]
    pub fn is_replaceable(&self) -> bool {
        matches!(self.linkage, Linkage::Weak | Linkage::Common)
    }

    /// The kind of item that can describe it.
    pub(crate) fn debug_kind(&self) -> Option<DebugKind> {
        self.signature().map(|_| DebugKind::Function).or(self.global().map(|_| DebugKind::Variable))
    }

    /// A function's signature.
    #[inline]
    pub fn signature(&self) -> Option<SignatureId> {
        match self.kind {
            SymbolKind::Function { signature, .. } => Some(signature),
            _ => None,
        }
    }

    /// A function's attributes. Any other symbol has the default ones.
    #[inline]
    pub fn attributes(&self) -> Attributes {
        match self.kind {
            SymbolKind::Function { attributes, .. } => attributes,
            _ => Attributes::default(),
        }
    }

    /// A function's attributes, to be changed.
    pub fn attributes_mut(&mut self) -> Option<&mut Attributes> {
        match &mut self.kind {
            SymbolKind::Function { attributes, .. } => Some(attributes),
            _ => None,
        }
    }

    /// A global's description.
    #[inline]
    pub fn global(&self) -> Option<&Global> {
        match &self.kind {
            SymbolKind::Global(global) => Some(global),
            _ => None,
        }
    }

    /// A global's description, to be changed.
    pub fn global_mut(&mut self) -> Option<&mut Global> {
        match &mut self.kind {
            SymbolKind::Global(global) => Some(global),
            _ => None,
        }
    }
}
