//! What a module knows of each named thing: functions, globals, aliases and labels.

use crate::condition::named_enum;
use crate::{Data, DebugId, DebugKind, Sanitizers, SignatureId, Symbol, Type};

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
        /// Any number of modules define it, all to the same effect, as with C++'s templates. It may be inlined, the
        /// linker keeps one copy, and a module that does not use it drops it unless it is marked `keep`.
        OneDefinition = "one_definition",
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

named_enum! {
    /// How an object's code finds a thread-local. A later model is quicker, and asks more of the link.
    #[derive(Default)]
    TlsModel {
        /// The quickest that the relocation model and the symbol's visibility allow.
        #[default]
        Automatic = "automatic",
        /// It is defined in the same executable or shared library.
        LocalDynamic = "local_dynamic",
        /// Its library has a place in every thread's static block, so a use never calls or allocates.
        InitialExec = "initial_exec",
        /// It is defined in the executable that uses it.
        LocalExec = "local_exec",
    }
}

/// The promise that a parameter points to memory for the result, whose bytes matter only once the function has
/// returned, and only if it wrote them. It is the hidden parameter of an aggregate result, or the one result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ResultParameter {
    /// Its index among the entry block's parameters.
    pub index: u8,
    /// The alignment of the memory, in bytes.
    pub alignment: u32,
}

/// Defines [`Attributes`]. The order of the switches is that of the binary form.
macro_rules! attributes {
    ($($(#[$doc:meta])* $switch:ident,)*) => {
        /// A function's hints, promises and options.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct Attributes {
            /// Whether its calls are inlined.
            pub inlining: Inlining,
            /// What it does to memory.
            pub memory: MemoryUse,
            $($(#[$doc])* pub $switch: bool,)*
            /// How its processor differs from the one that the module is compiled for.
            pub features: crate::FeatureChoice,
            /// Its defences, besides those of its module.
            pub hardening: crate::Hardening,
            /// Bit `i` promises C's `restrict` of the entry block's parameter `i`.
            pub no_alias_parameters: u64,
            /// Bit `i` promises that the function writes nothing through the entry block's parameter `i`.
            pub read_only_parameters: u64,
            /// Bit `i` promises that no copy of the entry block's parameter `i` outlasts the call, but as
            /// [`result_parameter`](Self::result_parameter) says.
            pub no_escape_parameters: u64,
            /// Bit `i` promises that the entry block's parameter `i` is compared with no address but null and those
            /// made from it, so that an equal object would serve as well.
            pub no_compare_parameters: u64,
            /// The memory for its result is its own to use, so the result may be built there.
            pub result_parameter: Option<ResultParameter>,
        }

        impl Attributes {
            /// Each attribute that is on or off, with its spelling in the text form.
            pub(crate) fn switches(&mut self) -> impl Iterator<Item = (&'static str, &mut bool)> {
                [$((stringify!($switch), &mut self.$switch)),*].into_iter()
            }

            /// Whether a function with this body suits any processor that its caller is for: it is always inlined,
            /// names no features, and has no assembly.
            pub fn follows_caller(&self, body: &crate::Function) -> bool {
                self.inlining == Inlining::Always && self.features == Default::default() && body.assembly.is_empty()
            }

            /// The set of parameters that holds the [`ResultParameter`], or the empty one.
            pub fn result_parameter_set(&self) -> u64 {
                self.result_parameter.map_or(0, |result| 1u64.unbounded_shl(result.index.into()))
            }

            /// Each set of parameters, with its spelling in the text form.
            pub fn parameter_sets(&mut self) -> [(&'static str, &mut u64); 4] {
                [
                    ("no_alias", &mut self.no_alias_parameters),
                    ("read_only", &mut self.read_only_parameters),
                    ("no_escape", &mut self.no_escape_parameters),
                    ("no_compare", &mut self.no_compare_parameters),
                ]
            }
        }
    };
}

attributes! {
    /// It never returns.
    no_return,
    /// It may return again later, as `setjmp` does. The builder marks its calls so.
    returns_twice,
    /// It is rarely called.
    cold,
    /// No exception or panic leaves it.
    no_unwind,
    /// Its calls may become jumps, and its recursion a loop, so that they take no stack and leave no frame.
    sibling_calls,
    /// Its frame is linked to its caller's through the frame pointer.
    frame_pointer,
    /// Its caller may have left the stack misaligned.
    realign_stack,
    /// It keeps nothing below the stack pointer.
    no_red_zone,
    /// The names of the C library mean nothing in it: no pass makes such a call, or assumes what one does.
    no_builtins,
    /// Its float operations raise exception flags only where they stand.
    trapping_math,
    /// An access through a pointer is no proof that it is not null.
    null_is_valid,
    /// Its callers learn nothing from its body, nor it from them.
    opaque,
    /// No pass optimises it, and it is inlined only on demand.
    unoptimized,
    /// Objects of different types share memory in it, so its callees' alias classes do not hold once they are inlined.
    merged_objects,
    /// It gets no counters when its module is made to write a profile.
    no_counters,
    /// The loader calls it once, and its name then stands for the function that it returned: ELF's `ifunc`.
    resolver,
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
    /// It also stays when a linker drops unused sections.
    pub retain: bool,
    /// How code in an object finds it, if it is a thread-local.
    pub tls_model: TlsModel,
    /// The group that its definition belongs to. A linker takes all of a group from one object, and none from the rest.
    pub group: Option<Box<str>>,
    /// A call of it that is left after the passes is an error, with this message.
    pub call_error: Option<Box<str>>,
    /// The checks of addresses and the coverage that it is still to get, after the passes.
    pub sanitize: Sanitizers,
    /// The sanitisers that leave it alone.
    pub no_sanitize: Sanitizers,
    /// The function or variable of the source that it is.
    pub debug: Option<DebugId>,
}

impl SymbolData {
    pub(crate) fn new(name: Box<str>, holds_name: bool, kind: SymbolKind, linkage: Linkage) -> Self {
        Self {
            name,
            holds_name,
            kind,
            linkage,
            visibility: Visibility::Default,
            alignment: None,
            section: None,
            keep: false,
            retain: false,
            tls_model: TlsModel::Automatic,
            group: None,
            call_error: None,
            sanitize: Sanitizers::NONE,
            no_sanitize: Sanitizers::NONE,
            debug: None,
        }
    }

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

    /// Whether the linker may pick another definition.
    #[inline]
    pub fn is_replaceable(&self) -> bool {
        matches!(self.linkage, Linkage::Weak | Linkage::Common | Linkage::OneDefinition)
    }

    /// Whether the linker may pick a definition that does something else, so that nothing follows from this one.
    #[inline]
    pub fn may_differ(&self) -> bool {
        matches!(self.linkage, Linkage::Weak | Linkage::Common) || self.is_resolver()
    }

    /// Whether its name stands for another function, which the loader [asks it for](Attributes::resolver).
    #[inline]
    pub fn is_resolver(&self) -> bool {
        matches!(self.kind, SymbolKind::Function { attributes: Attributes { resolver: true, .. }, defined: true, .. })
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
