//! `"target-cpu"` and `"target-features"`, as the level of processor that a function may assume.

/// The extensions that Luffer uses: those of x86-64-v2, then those of v3.
const EXTENSIONS: [&str; 9] = ["ssse3", "sse4.1", "sse4.2", "popcnt", "avx", "avx2", "lzcnt", "bmi", "bmi2"];
const LEVEL_2: u16 = 0xf;
const LEVEL_3: u16 = 0x1ff;
const AVX: u16 = 1 << 4;

/// The starts of the features that take away what all code here uses, or that ask for hardening or for a register.
const REFUSED: [&str; 7] = ["+soft-float", "+retpoline", "+lvi-", "+seses", "+harden-sls", "+reserve-", "+tagged-"];
const NEEDED: [&str; 5] = ["sse", "sse2", "x87", "cmov", "64bit"];

/// What is said of a function's processor. Each set has a bit for each of [`EXTENSIONS`].
#[derive(Clone, Copy, Default)]
pub(crate) struct Processor {
    named: Option<u16>,
    /// It has the name of a product, and so perhaps more than `named` says.
    is_product: bool,
    added: u16,
    removed: u16,
}

impl Processor {
    pub(super) fn name(&mut self, name: &str) {
        self.is_product = !(name.starts_with("x86-64") || matches!(name, "" | "generic"));
        self.named = Some(match name {
            "x86-64-v2" => LEVEL_2,
            "x86-64-v3" | "x86-64-v4" => LEVEL_3,
            _ => 0,
        });
    }

    /// Takes a list such as `+avx,-bmi2`, or gives the feature that cannot be obeyed.
    pub(super) fn change<'a>(&mut self, features: &'a str) -> Result<(), &'a str> {
        let bit = |name: &str| EXTENSIONS.iter().position(|&known| known == name).map_or(0, |index| 1 << index);
        for feature in features.split(',') {
            match feature.split_at_checked(1) {
                Some(("-", name)) if NEEDED.contains(&name) => return Err(feature),
                // Every later level builds on this.
                Some(("-", "sse3")) => self.removed |= LEVEL_3,
                Some(("-", name)) => self.removed |= bit(name),
                _ if REFUSED.iter().any(|start| feature.starts_with(start)) => return Err(feature),
                Some((_, name)) => {
                    let implied = if name.starts_with("avx") { AVX } else { 0 };
                    (self.added, self.removed) = (self.added | bit(name) | implied, self.removed & !bit(name));
                }
                None => {}
            }
        }
        // A front end that lists features lists those of the product too.
        self.is_product &= self.added == 0 && !features.contains("+sse2");
        Ok(())
    }

    pub(super) fn or(self, other: Self) -> Self {
        Self {
            named: self.named.or(other.named),
            is_product: self.is_product || other.is_product,
            added: self.added | other.added,
            removed: self.removed | other.removed,
        }
    }

    /// The highest level that it is sure to reach, unless nothing limits it.
    pub(crate) fn limit(self) -> Option<u8> {
        let allowed = (self.named.unwrap_or(LEVEL_3) | self.added) & !self.removed;
        let level = 1 + u8::from(allowed & LEVEL_2 == LEVEL_2) + u8::from(allowed == LEVEL_3);
        (self.named.is_some() || self.removed != 0).then_some(level)
    }

    /// Whether LLVM may pass its vectors in registers of more than 128 bits.
    pub(crate) fn has_wide_vectors(self) -> bool {
        self.is_product || (self.named.unwrap_or(0) | self.added) & !self.removed & AVX != 0
    }
}
