//! Interned spellings.
//!
//! Every token's spelling is a [`Symbol`], a dense number, so that macros and scopes are vectors indexed by it.
//! Punctuators and keywords are interned first, in the order of their table, and then the names of
//! [`Symbol`]'s constants, which is how those get their numbers at compile time.

use std::borrow::Cow;

use crate::token::SPELLINGS;

/// An interned spelling. Two symbols of one [`Symbols`] are equal exactly when their bytes are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Symbol(u32);

impl Symbol {
    /// The symbol's number, below [`Symbols::count`].
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    /// The symbol with the given number.
    #[inline]
    pub const fn from_index(index: usize) -> Self {
        Self(index as u32)
    }

    /// The symbol of a punctuator, keyword or constant's name. Use it in a `const`, where a wrong name fails the build.
    pub(crate) const fn known(text: &str) -> Self {
        let mut index = 0;
        while !same_text(predefined(index), text) {
            index += 1;
        }
        Self::from_index(index)
    }
}

const fn predefined(index: usize) -> &'static str {
    if index < SPELLINGS.len() { SPELLINGS[index].text } else { NAMES[index - SPELLINGS.len()] }
}

const fn same_text(left: &str, right: &str) -> bool {
    let (left, right) = (left.as_bytes(), right.as_bytes());
    let mut at = 0;
    while at < left.len() && at < right.len() && left[at] == right[at] {
        at += 1;
    }
    at == left.len() && at == right.len()
}

macro_rules! names {
    ($($constant:ident = $text:literal,)*) => {
        const NAMES: &[&str] = &[$($text),*];
        impl Symbol {
            $(#[doc = concat!("The spelling \"", $text, "\".")] pub const $constant: Symbol = Symbol::known($text);)*
        }
    };
}

names! {
    EMPTY = "",
    ZERO = "0",
    ONE = "1",
    DEFINE = "define",
    DEFINED = "defined",
    ELIF = "elif",
    ELIFDEF = "elifdef",
    ELIFNDEF = "elifndef",
    EMBED = "embed",
    ENDIF = "endif",
    ERROR = "error",
    IDENT = "ident",
    IFDEF = "ifdef",
    IFNDEF = "ifndef",
    IMPORT = "import",
    INCLUDE = "include",
    INCLUDE_NEXT = "include_next",
    LINE = "line",
    PRAGMA = "pragma",
    SCCS = "sccs",
    UNDEF = "undef",
    WARNING = "warning",
    VA_ARGS = "__VA_ARGS__",
    VA_OPT = "__VA_OPT__",
    MAIN = "main",
}

/// The hash of a spelling, built a byte at a time so that the lexer can compute it while it scans.
#[derive(Clone, Copy, Default)]
pub(crate) struct SpellingHash(u32);

impl SpellingHash {
    #[inline]
    pub(crate) fn push(self, byte: u8) -> Self {
        Self(self.0.wrapping_mul(65599).wrapping_add(byte.into()))
    }

    /// Spreads the bits upwards; the table indexes by the high ones.
    #[inline]
    fn finish(self) -> u32 {
        self.0.wrapping_mul(0x9e37_79b1)
    }
}

/// A place in the open-addressed table. It is free when `symbol` is [`Slot::FREE`]'s.
#[derive(Clone, Copy)]
struct Slot {
    hash: u32,
    symbol: u32,
}

impl Slot {
    const FREE: Slot = Slot { hash: 0, symbol: u32::MAX };
}

/// The table of spellings. They are bytes, since a string literal need not be UTF-8.
pub struct Symbols {
    bytes: Vec<u8>,
    /// Symbol `n` is `bytes[bounds[n]..bounds[n + 1]]`.
    bounds: Vec<usize>,
    /// A power of two in length, and at most half full.
    slots: Vec<Slot>,
    shift: u32,
}

impl Default for Symbols {
    fn default() -> Self {
        Self::new()
    }
}

impl Symbols {
    /// A table that holds the punctuators, the keywords and [`Symbol`]'s constants.
    pub fn new() -> Self {
        const BITS: u32 = 12;
        let slots = vec![Slot::FREE; 1 << BITS];
        let mut symbols = Self { bytes: Vec::with_capacity(1 << 15), bounds: vec![0], slots, shift: 32 - BITS };
        for index in 0..SPELLINGS.len() + NAMES.len() {
            let symbol = symbols.intern(predefined(index));
            debug_assert_eq!(symbol.index(), index, "{:?} is predefined twice", predefined(index));
        }
        symbols
    }

    /// How many symbols there are.
    #[inline]
    pub fn count(&self) -> usize {
        self.bounds.len() - 1
    }

    /// The symbol for a spelling.
    pub fn intern(&mut self, spelling: impl AsRef<[u8]>) -> Symbol {
        let spelling = spelling.as_ref();
        self.intern_hashed(spelling, spelling.iter().fold(SpellingHash::default(), |hash, &byte| hash.push(byte)))
    }

    #[inline]
    pub(crate) fn intern_hashed(&mut self, spelling: &[u8], hash: SpellingHash) -> Symbol {
        let hash = hash.finish();
        let mut at = (hash >> self.shift) as usize;
        loop {
            let slot = self.slots[at];
            if slot.symbol == Slot::FREE.symbol {
                return self.insert(spelling, hash, at);
            }
            if slot.hash == hash && self.bytes(Symbol(slot.symbol)) == spelling {
                return Symbol(slot.symbol);
            }
            at = (at + 1) & (self.slots.len() - 1);
        }
    }

    #[inline(never)]
    fn insert(&mut self, spelling: &[u8], hash: u32, at: usize) -> Symbol {
        let symbol = Symbol::from_index(self.count());
        self.bytes.extend_from_slice(spelling);
        self.bounds.push(self.bytes.len());
        self.slots[at] = Slot { hash, symbol: symbol.0 };
        if self.count() * 2 > self.slots.len() {
            self.grow();
        }
        symbol
    }

    fn grow(&mut self) {
        let mut slots = vec![Slot::FREE; self.slots.len() * 2];
        self.shift -= 1;
        for slot in self.slots.iter().filter(|slot| slot.symbol != Slot::FREE.symbol) {
            let mut at = (slot.hash >> self.shift) as usize;
            while slots[at].symbol != Slot::FREE.symbol {
                at = (at + 1) & (slots.len() - 1);
            }
            slots[at] = *slot;
        }
        self.slots = slots;
    }

    /// The spelling as it stands in the source, less line splices.
    #[inline]
    pub fn bytes(&self, symbol: Symbol) -> &[u8] {
        &self.bytes[self.bounds[symbol.index()]..self.bounds[symbol.index() + 1]]
    }

    /// The spelling as text. Nothing is lost from an identifier, which is always UTF-8.
    #[inline]
    pub fn text(&self, symbol: Symbol) -> Cow<'_, str> {
        String::from_utf8_lossy(self.bytes(symbol))
    }
}
