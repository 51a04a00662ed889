//! Which sanitisers are on, what a failed check does, and the flags that say so.

use crate::{SanitizerError, Sanitizers};

/// The checks that concern only C++. Other compilers take their names for C too.
const FOR_OTHER_LANGUAGES: [&str; 3] = ["return", "vptr", "enum"];
/// What records that a point of coverage was reached.
pub(crate) const RECORDERS: Sanitizers =
    Sanitizers::COUNTERS.union(Sanitizers::FLAGS).union(Sanitizers::GUARDS).union(Sanitizers::TRACE_PC);
const LEVELS: Sanitizers = Sanitizers::FUNCTIONS.union(Sanitizers::BLOCKS);

/// What to check. The default is nothing.
///
/// ```
/// use luffer_sanitizers::{Options, Sanitizers};
///
/// let options: Options = "-fsanitize=address,undefined -fno-sanitize=null".parse()?;
/// assert!(options.enabled.has(Sanitizers::ADDRESS) && !options.enabled.has(Sanitizers::NULL));
/// assert!("-fsanitize=thread".parse::<Options>().is_err());
/// # Ok::<(), luffer_sanitizers::SanitizerError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// The checks to make, and the coverage to record.
    pub enabled: Sanitizers,
    /// The checks after whose report the program goes on. By default, all but those of addresses.
    pub recovering: Sanitizers,
    /// The checks that trap, with no report, and so need no library. Those of addresses cannot.
    pub trapping: Sanitizers,
    /// The program is to be linked with libFuzzer.
    pub links_fuzzer: bool,
    /// A front end should give its locals no lifetimes (`-fno-sanitize-address-use-after-scope`).
    pub ignores_scopes: bool,
    /// A flag has said where the points of coverage are.
    has_level: bool,
    /// What flags have asked for and Luffer lacks, unless a later one took it back: the flag's stem and the name.
    refused: Vec<(&'static str, String)>,
}

impl Default for Options {
    fn default() -> Self {
        Sanitizers::NONE.into()
    }
}

impl From<Sanitizers> for Options {
    fn from(enabled: Sanitizers) -> Self {
        Self {
            enabled,
            recovering: Sanitizers::CHECKS,
            trapping: Sanitizers::NONE,
            links_fuzzer: false,
            ignores_scopes: false,
            has_level: false,
            refused: Vec::new(),
        }
    }
}

/// Reads flags that are apart by white space.
impl std::str::FromStr for Options {
    type Err = SanitizerError;
    fn from_str(flags: &str) -> Result<Self, SanitizerError> {
        let mut options = Self::default();
        match flags.split_whitespace().find(|flag| !options.obey(flag)) {
            Some(flag) => Err(unsupported(flag)),
            None => options.check().map(|()| options),
        }
    }
}

fn unsupported(flag: &str) -> SanitizerError {
    SanitizerError { message: format!("the option '{flag}' is not supported") }
}

fn switch(set: &mut Sanitizers, members: Sanitizers, on: bool) {
    *set = if on { *set | members } else { set.without(members) };
}

impl Options {
    /// What a name means in `-fsanitize=` and its kin, and in the attribute `no_sanitize`.
    pub fn named(name: &str) -> Option<Sanitizers> {
        match name {
            "all" => Some(Sanitizers::ALL),
            "undefined" | "undefined-trap" => Some(Sanitizers::UNDEFINED),
            "shift" => Some(Sanitizers::SHIFT_BASE | Sanitizers::SHIFT_EXPONENT),
            "bounds" => Some(Sanitizers::BOUNDS),
            "fuzzer" | "fuzzer-no-link" => Some(Sanitizers::FUZZER),
            _ if FOR_OTHER_LANGUAGES.contains(&name) => Some(Sanitizers::NONE),
            _ => Sanitizers::from_name(name).filter(|it| !it.has(Sanitizers::COVERAGE | Sanitizers::ADDRESS_RECOVERY)),
        }
    }

    /// Obeys one of gcc's and clang's flags. False if it is not one that concerns sanitisers, or is unknown. A name in
    /// its list that Luffer lacks is an error of [`Options::check`], unless a later flag takes it back.
    pub fn obey(&mut self, flag: &str) -> bool {
        let (on, rest) = match (flag.strip_prefix("-fsanitize"), flag.strip_prefix("-fno-sanitize")) {
            (Some(rest), _) => (true, rest),
            (_, Some(rest)) => (false, rest),
            _ => return false,
        };
        let (kind, list) = rest.split_once('=').map_or((rest, None), |(kind, list)| (kind, Some(list)));
        let names = list.unwrap_or("undefined,float-divide-by-zero").split(',');
        let all = names.clone().filter_map(Self::named).fold(Sanitizers::NONE, Sanitizers::union);
        match (kind, list) {
            ("", Some(_)) => names.for_each(|name| self.switch_sanitizer(name, on)),
            ("-coverage", Some(_)) => names.for_each(|name| self.switch_coverage(name, on)),
            ("-recover", _) => switch(&mut self.recovering, all, on),
            ("-trap", _) | ("-undefined-trap-on-error", None) => {
                switch(&mut self.trapping, all & Sanitizers::CHECKS, on);
                for name in names.filter(|&name| name == "address" || name == "all" && !on) {
                    self.refuse("-fsanitize-trap", name, on);
                }
            }
            ("-address-use-after-scope", None) => self.ignores_scopes = !on,
            ("-address-use-after-return", Some("runtime")) if on => {}
            _ => return false,
        }
        true
    }

    fn switch_sanitizer(&mut self, name: &str, on: bool) {
        match Self::named(name) {
            Some(members) if name != "all" => switch(&mut self.enabled, members, on),
            Some(all) if !on => {
                self.enabled = self.enabled.without(all);
                self.refuse("-fsanitize", name, on);
            }
            _ => self.refuse("-fsanitize", name, on),
        }
        if name == "fuzzer" || name == "all" {
            self.links_fuzzer = on;
        }
    }

    fn switch_coverage(&mut self, name: &str, on: bool) {
        let named = Sanitizers::from_name(name).filter(|it| it.has(Sanitizers::COVERAGE));
        let Some(members) = named.or((name == "edge").then_some(Sanitizers::NONE)) else {
            return self.refuse("-fsanitize-coverage", name, on);
        };
        if members.without(LEVELS).is_empty() {
            (self.enabled, self.has_level) = (self.enabled.without(LEVELS), on);
        }
        switch(&mut self.enabled, members, on);
    }

    fn refuse(&mut self, stem: &'static str, name: &str, on: bool) {
        if on {
            self.refused.push((stem, name.into()));
        } else {
            self.refused.retain(|earlier| earlier.0 != stem || (earlier.1 != name && name != "all"));
        }
    }

    /// Refuses, by name, what the flags ask for and Luffer lacks.
    pub fn check(&self) -> Result<(), SanitizerError> {
        self.refused.first().map_or(Ok(()), |(stem, name)| Err(unsupported(&format!("{stem}={name}"))))
    }

    /// The checks that report through UBSan's library.
    pub fn reporting(&self) -> Sanitizers {
        (self.enabled & Sanitizers::CHECKS).without(self.trapping)
    }

    /// What is added after the passes: the checks of addresses, and coverage.
    pub fn after_passes(&self) -> Sanitizers {
        let mut late = self.enabled & (Sanitizers::ADDRESS | Sanitizers::COVERAGE);
        if (late & self.recovering).has(Sanitizers::ADDRESS) {
            late |= Sanitizers::ADDRESS_RECOVERY;
        }
        // As with clang, points that nothing else would record get guards.
        if self.has_level && !late.has(RECORDERS) { late | Sanitizers::GUARDS } else { late }
    }

    /// The answer of clang's `__has_feature` for a name such as `address_sanitizer`.
    pub fn has_feature(&self, name: &str) -> bool {
        (self.enabled | self.after_passes()).has(match name {
            "address_sanitizer" => Sanitizers::ADDRESS,
            "leak_sanitizer" => Sanitizers::LEAK,
            "undefined_behavior_sanitizer" => Sanitizers::UNDEFINED,
            "coverage_sanitizer" => Sanitizers::COVERAGE,
            _ => Sanitizers::NONE,
        })
    }

    /// Whether it asks for nothing.
    pub fn is_empty(&self) -> bool {
        self.enabled.is_empty() && !self.has_level
    }
}
