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
    /// The symbol's number, below [`Spellings::count`].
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
    FLOAT32 = "_Float32",
    FLOAT32X = "_Float32x",
    FLOAT64 = "_Float64",
    FLOAT64X = "_Float64x",
    FLOAT128 = "_Float128",
}

/// A spelling's first eight bytes and its hash, built eight bytes at a time so that the lexer can do it as it scans.
#[derive(Clone, Copy)]
pub(crate) struct Digest {
    head: u64,
    hash: u64,
}

impl Digest {
    const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

    /// Starts with the first eight bytes, little-endian and padded with zeros.
    #[inline]
    pub(crate) fn new(head: u64) -> Self {
        Self { head, hash: head.wrapping_mul(Self::MULTIPLIER) }
    }

    /// Adds the next eight bytes. The last chunk is always short, and may be empty.
    #[inline]
    pub(crate) fn push(self, chunk: u64) -> Self {
        Self { hash: (self.hash.rotate_left(29) ^ chunk).wrapping_mul(Self::MULTIPLIER), ..self }
    }

    fn of(spelling: &[u8]) -> Self {
        let (whole, rest) = spelling.as_chunks();
        let last = rest.iter().rev().fold(0, |chunk, &byte| chunk << 8 | u64::from(byte));
        let mut chunks = whole.iter().map(|&chunk| u64::from_le_bytes(chunk)).chain([last]);
        let first = Self::new(chunks.next().unwrap_or(0));
        chunks.fold(first, Self::push)
    }

    /// The best-mixed bits of the hash, with the length in place of the lowest four if it is short.
    #[inline]
    fn tag(self, length: usize) -> u32 {
        (self.hash >> 32) as u32 & !15 | length.min(15) as u32
    }
}

/// A place in the open-addressed table. It holds all of a spelling of up to eight bytes, as most are.
#[derive(Clone, Copy)]
struct Slot {
    head: u64,
    tag: u32,
    symbol: u32,
}

impl Slot {
    const FREE: Slot = Slot { head: 0, tag: u32::MAX, symbol: u32::MAX };
}

/// The spelling of each symbol. They are bytes, since a string literal need not be UTF-8.
pub struct Spellings {
    bytes: Vec<u8>,
    /// Symbol `n` is `bytes[bounds[n]..bounds[n + 1]]`.
    bounds: Vec<usize>,
}

impl Default for Spellings {
    fn default() -> Self {
        Self { bytes: Vec::new(), bounds: vec![0] }
    }
}

/// The table that interns spellings. It reads as its [`Spellings`].
pub struct Symbols {
    spellings: Spellings,
    /// A power of two in length, and at most five eighths full.
    slots: Vec<Slot>,
    shift: u32,
}

impl std::ops::Deref for Symbols {
    type Target = Spellings;

    #[inline]
    fn deref(&self) -> &Spellings {
        &self.spellings
    }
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
        let mut symbols = Self { spellings: Spellings::default(), slots, shift: 32 - BITS };
        for index in 0..SPELLINGS.len() + NAMES.len() {
            let symbol = symbols.intern(predefined(index));
            debug_assert_eq!(symbol.index(), index, "{:?} is predefined twice", predefined(index));
        }
        symbols
    }

    /// The symbol for a spelling.
    pub fn intern(&mut self, spelling: impl AsRef<[u8]>) -> Symbol {
        let spelling = spelling.as_ref();
        self.intern_digested(spelling, Digest::of(spelling))
    }

    #[inline(always)]
    pub(crate) fn intern_digested(&mut self, spelling: &[u8], digest: Digest) -> Symbol {
        let (head, tag) = (digest.head, digest.tag(spelling.len()));
        let mut at = (tag >> self.shift) as usize;
        loop {
            let slot = self.slots[at];
            if slot.symbol == Slot::FREE.symbol {
                return self.insert(spelling, head, tag, at);
            }
            if slot.tag == tag
                && slot.head == head
                && (spelling.len() <= 8 || self.bytes(Symbol(slot.symbol)) == spelling)
            {
                return Symbol(slot.symbol);
            }
            at = (at + 1) & (self.slots.len() - 1);
        }
    }

    #[inline(never)]
    fn insert(&mut self, spelling: &[u8], head: u64, tag: u32, at: usize) -> Symbol {
        let symbol = Symbol::from_index(self.count());
        self.spellings.bytes.extend_from_slice(spelling);
        self.spellings.bounds.push(self.spellings.bytes.len());
        self.slots[at] = Slot { head, tag, symbol: symbol.0 };
        if self.count() * 8 > self.slots.len() * 5 {
            self.grow();
        }
        symbol
    }

    fn grow(&mut self) {
        let mut slots = vec![Slot::FREE; self.slots.len() * 4];
        self.shift -= 2;
        for slot in self.slots.iter().filter(|slot| slot.symbol != Slot::FREE.symbol) {
            let mut at = (slot.tag >> self.shift) as usize;
            while slots[at].symbol != Slot::FREE.symbol {
                at = (at + 1) & (slots.len() - 1);
            }
            slots[at] = *slot;
        }
        self.slots = slots;
    }
}

impl Spellings {
    /// How many symbols there are.
    #[inline]
    pub fn count(&self) -> usize {
        self.bounds.len() - 1
    }

    /// Adds the spellings of `other` past its first `skipped`, if it has any.
    pub(crate) fn append(&mut self, other: &Spellings, skipped: usize) {
        let Some([start, ends @ ..]) = other.bounds.get(skipped..) else { return };
        self.bounds.extend(ends.iter().map(|end| end - start + self.bytes.len()));
        self.bytes.extend_from_slice(&other.bytes[*start..]);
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
