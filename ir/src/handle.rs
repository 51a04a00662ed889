//! The 32-bit handles that index the IR's arenas, and a side table indexed by them.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

/// A dense index into an arena.
pub trait Handle: Copy {
    /// The handle with this index.
    fn from_index(index: usize) -> Self;
    /// The position in the arena.
    fn to_index(self) -> usize;
}

/// Defines a handle type that prints as a prefix and its number.
#[macro_export]
macro_rules! handle {
    ($(#[$doc:meta])* $visibility:vis $name:ident, $prefix:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $visibility struct $name(pub u32);

        impl $name {
            /// The position in the arena.
            #[inline]
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }

        $crate::handle!(@traits $name, $prefix);
    };
    (@traits $name:ident, $prefix:literal) => {
        impl $crate::Handle for $name {
            #[inline]
            fn from_index(index: usize) -> Self {
                Self(index as u32)
            }
            #[inline]
            fn to_index(self) -> usize {
                self.index()
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, concat!($prefix, "{}"), self.index())
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }
    };
}

/// Defines a handle whose bits may also say [which module it is of](crate::stamps). Only the index is compared.
macro_rules! stamped_handle {
    ($(#[$doc:meta])* $name:ident, $prefix:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Eq)]
        pub struct $name(pub u32);

        impl $name {
            /// The position in the module's table.
            #[inline]
            pub const fn index(self) -> usize {
                crate::stamps::index(self.0)
            }

            /// The handle as function bodies hold it: only its index, so that no output can depend on the rest.
            #[inline]
            pub(crate) const fn bare(self) -> Self {
                Self(self.index() as u32)
            }

            /// Whether this may be used for `own`, a handle that a module gave: it is that, or only its index.
            #[inline]
            pub fn stands_for(self, own: Self) -> bool {
                self.0 == own.0 || self.0 as usize == own.index()
            }
        }

        impl PartialEq for $name {
            #[inline]
            fn eq(&self, other: &Self) -> bool {
                self.index() == other.index()
            }
        }

        impl Ord for $name {
            #[inline]
            fn cmp(&self, other: &Self) -> std::cmp::Ordering {
                self.index().cmp(&other.index())
            }
        }

        impl PartialOrd for $name {
            #[inline]
            fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
                Some(self.cmp(other))
            }
        }

        impl std::hash::Hash for $name {
            #[inline]
            fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
                hasher.write_u32(self.index() as u32);
            }
        }

        handle!(@traits $name, $prefix);
    };
}

handle!(
    /// An SSA value of one function: a result, a block parameter or a constant.
    pub Value, "v");
handle!(
    /// An instruction of one function.
    pub Inst, "inst");
handle!(
    /// A basic block of one function.
    pub Block, "block");
handle!(
    /// A fixed-size piece of one function's stack frame.
    pub Slot, "slot");
handle!(
    /// An entry in one function's table of source locations.
    pub Location, "location");
handle!(
    /// A natural loop found by [`Loops`](crate::Loops).
    pub Loop, "loop");
stamped_handle!(
    /// A function, global, alias or label of one module, and of the clones made since. Any other module refuses it.
    Symbol, "symbol");
stamped_handle!(
    /// A [`Signature`](crate::Signature) interned in one module.
    SignatureId, "signature");
handle!(
    /// A source file named in one module.
    pub FileId, "file");

impl Block {
    /// Where every function starts. No edge leads to it.
    pub const ENTRY: Block = Block(0);
}

impl Location {
    /// The location of an instruction that has none.
    pub const NONE: Location = Location(u32::MAX);
}

/// A vector indexed by one kind of handle.
#[derive(Clone, Debug, PartialEq)]
pub struct HandleMap<K, V> {
    items: Vec<V>,
    key: PhantomData<K>,
}

impl<K, V> Default for HandleMap<K, V> {
    fn default() -> Self {
        Self { items: Vec::new(), key: PhantomData }
    }
}

impl<K: Handle, V> HandleMap<K, V> {
    /// Appends an entry and returns its handle.
    #[inline]
    pub fn push(&mut self, value: V) -> K {
        self.items.push(value);
        K::from_index(self.items.len() - 1)
    }

    /// The number of entries.
    #[inline]
    pub fn len(&self) -> usize {
        self.items.len()
    }

    /// Whether there are no entries.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// The entry of a handle that may be out of range.
    #[inline]
    pub fn get(&self, key: K) -> Option<&V> {
        self.items.get(key.to_index())
    }

    /// Removes every entry and keeps the memory.
    pub fn clear(&mut self) {
        self.items.clear();
    }

    /// Every handle, in order. The iterator does not borrow the map.
    pub fn keys(&self) -> impl DoubleEndedIterator<Item = K> + ExactSizeIterator + use<K, V> {
        (0..self.items.len()).map(K::from_index)
    }

    /// Every handle with its entry.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (K, &V)> + ExactSizeIterator {
        self.items.iter().enumerate().map(|(index, value)| (K::from_index(index), value))
    }

    /// The entries, in order.
    pub fn values(&self) -> &[V] {
        &self.items
    }

    /// The entries, to be changed in place.
    pub fn values_mut(&mut self) -> &mut [V] {
        &mut self.items
    }
}

impl<K: Handle, V: Clone> HandleMap<K, V> {
    /// A map of `length` copies of `value`.
    #[inline(never)]
    pub fn filled(length: usize, value: V) -> Self {
        Self { items: vec![value; length], key: PhantomData }
    }

    /// Becomes `length` copies of `value`, reusing the memory.
    #[inline(never)]
    pub fn reset(&mut self, length: usize, value: V) {
        self.items.clear();
        self.items.resize(length, value);
    }

    /// Extends to at least `length` entries with copies of `value`.
    #[inline]
    pub fn grow(&mut self, length: usize, value: V) {
        if length > self.items.len() {
            self.lengthen(length, value);
        }
    }

    #[inline(never)]
    fn lengthen(&mut self, length: usize, value: V) {
        self.items.resize(length, value);
    }
}

impl<K, V> FromIterator<V> for HandleMap<K, V> {
    fn from_iter<I: IntoIterator<Item = V>>(items: I) -> Self {
        Self { items: items.into_iter().collect(), key: PhantomData }
    }
}

impl<K: Handle, V> Index<K> for HandleMap<K, V> {
    type Output = V;
    #[inline]
    fn index(&self, key: K) -> &V {
        self.items.get(key.to_index()).unwrap_or_else(|| foreign_handle())
    }
}

impl<K: Handle, V> IndexMut<K> for HandleMap<K, V> {
    #[inline]
    fn index_mut(&mut self, key: K) -> &mut V {
        self.items.get_mut(key.to_index()).unwrap_or_else(|| foreign_handle())
    }
}

/// Says what an index out of range means here. Thousands of lookups share it, where each would have a failure of its own.
#[cold]
pub(crate) fn foreign_handle() -> ! {
    panic!("a handle is out of range: it is of another function, or newer than the table")
}
