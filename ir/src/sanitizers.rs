//! The names of the checks that sanitisers make, and of the ways to record coverage. `luffer-sanitizers` adds both.

use std::fmt;

/// A set of checks, and of ways to record coverage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sanitizers(u64);

macro_rules! sanitizers {
    ($($(#[$doc:meta])* $member:ident $name:literal,)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Bit { $($member,)* }

        impl Sanitizers {
            $($(#[$doc])* pub const $member: Self = Self(1 << Bit::$member as u32);)*
            /// Each member with its name, in the text form and on the command line.
            pub const NAMES: &[(Self, &str)] = &[$((Self::$member, $name),)*];
        }
    };
}

// The members of a group below are consecutive.
sanitizers! {
    /// Signed arithmetic that overflows.
    SIGNED_OVERFLOW "signed-integer-overflow",
    /// A division of integers by zero.
    DIVISION_BY_ZERO "integer-divide-by-zero",
    /// A shift to the left that loses a signed number's bits.
    SHIFT_BASE "shift-base",
    /// A conversion of a float to an integer that cannot hold it.
    FLOAT_CAST "float-cast-overflow",
    /// A count of leading or trailing zeros in zero.
    BUILTIN "builtin",
    /// Control that reaches what it must not.
    UNREACHABLE "unreachable",
    /// An access through a null pointer.
    NULL "null",
    /// An access through a misaligned pointer.
    ALIGNMENT "alignment",
    /// A load of a `bool` that is neither 0 nor 1.
    BOOL "bool",
    /// A copy between ranges that must not overlap, and do.
    OVERLAP "overlap",
    /// A shift by a negative count, or by the width or more.
    SHIFT_EXPONENT "shift-exponent",
    /// An index outside an array's type.
    BOUNDS "array-bounds",
    /// An array whose length is not positive.
    VLA_BOUND "vla-bound",
    /// Arithmetic on a pointer that wraps, or goes from or to null.
    POINTER_OVERFLOW "pointer-overflow",
    /// An access past the end of an object whose size the optimiser knows.
    OBJECT_SIZE "object-size",
    /// A null argument for a parameter that takes none.
    NONNULL_ARGUMENT "nonnull-attribute",
    /// A null result of a function that gives none.
    NONNULL_RESULT "returns-nonnull-attribute",
    /// A division of floats by zero, which IEEE 754 defines.
    FLOAT_DIVISION_BY_ZERO "float-divide-by-zero",
    /// An access outside every living object.
    ADDRESS "address",
    /// On a symbol, that its code may go on after [`ADDRESS`](Self::ADDRESS) has found a fault.
    ADDRESS_RECOVERY "address-recovery",
    /// Memory that is lost by the time of exit. It needs only the run-time library.
    LEAK "leak",
    /// Coverage has a point for each function, and no other.
    FUNCTIONS "func",
    /// Coverage has points in blocks, and none on the edges between them.
    BLOCKS "bb",
    /// Coverage also has the points that others imply.
    NO_PRUNE "no-prune",
    /// Each point has a counter of eight bits.
    COUNTERS "inline-8bit-counters",
    /// Each point has a flag.
    FLAGS "inline-bool-flag",
    /// Each point calls `__sanitizer_cov_trace_pc_guard`.
    GUARDS "trace-pc-guard",
    /// Each point calls `__sanitizer_cov_trace_pc`.
    TRACE_PC "trace-pc",
    /// A table gives each point's function.
    PC_TABLE "pc-table",
    /// Comparisons and switches tell their operands.
    TRACE_COMPARISONS "trace-cmp",
    /// Divisions tell their divisors.
    TRACE_DIVISIONS "trace-div",
    /// Indirect calls tell their targets.
    INDIRECT_CALLS "indirect-calls",
}

impl Sanitizers {
    /// The empty set.
    pub const NONE: Self = Self(0);
    /// Every member.
    pub const ALL: Self = Self((1 << Self::NAMES.len()) - 1);
    /// The checks that the IR alone says enough for. The rest of [`UNDEFINED`](Self::UNDEFINED) need a front end.
    pub const PROMISES: Self = Self::SIGNED_OVERFLOW.through(Self::OVERLAP);
    /// `-fsanitize=undefined`.
    pub const UNDEFINED: Self = Self::SIGNED_OVERFLOW.through(Self::NONNULL_RESULT);
    /// Every check that reports through UBSan's library.
    pub const CHECKS: Self = Self::UNDEFINED.union(Self::FLOAT_DIVISION_BY_ZERO);
    /// All that concerns coverage.
    pub const COVERAGE: Self = Self::FUNCTIONS.through(Self::INDIRECT_CALLS);
    /// The coverage that libFuzzer goes by.
    pub const FUZZER: Self =
        Self::COUNTERS.union(Self::PC_TABLE).union(Self::TRACE_COMPARISONS).union(Self::INDIRECT_CALLS);

    const fn through(self, last: Self) -> Self {
        Self(2 * last.0 - self.0)
    }

    /// Whether any of `other` is a member.
    #[inline]
    pub const fn has(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// Whether it has no member.
    #[inline]
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The members of either.
    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// These members, less those of `other`.
    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// The member with this name.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|row| row.1 == name).map(|row| row.0)
    }
}

impl std::ops::BitOr for Sanitizers {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        self.union(other)
    }
}

impl std::ops::BitOrAssign for Sanitizers {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl std::ops::BitAnd for Sanitizers {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

/// The names, apart by commas. All of [`Sanitizers::UNDEFINED`] is `undefined`.
impl fmt::Display for Sanitizers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_whole = *self & Self::UNDEFINED == Self::UNDEFINED;
        let rest = if is_whole { self.without(Self::UNDEFINED) } else { *self };
        let names = Self::NAMES.iter().filter(|row| rest.has(row.0)).map(|row| row.1);
        f.write_str(&is_whole.then_some("undefined").into_iter().chain(names).collect::<Vec<_>>().join(","))
    }
}

/// Reads what [`fmt::Display`] writes.
impl std::str::FromStr for Sanitizers {
    type Err = String;
    fn from_str(list: &str) -> Result<Self, String> {
        list.split_terminator(',').try_fold(Self::NONE, |set, name| {
            let named = if name == "undefined" { Some(Self::UNDEFINED) } else { Self::from_name(name) };
            named.map(|named| set | named).ok_or_else(|| format!("there is no sanitiser `{name}`"))
        })
    }
}
