//! The gcc flags that say how a function is compiled. The command line, the `optimize` and `target` attributes and
//! their pragmas all come here, so a flag means the same in each. One that is in no table is refused.

mod hardening;
mod hints;

pub use crate::target::processor::Processor;

use luffer_ir::{Attributes, Inlining, TlsModel};

use crate::options::Options;

/// The largest alignment that can be asked for, in bytes.
pub(crate) const MAX_ALIGNMENT: u64 = 1 << 28;

/// What [`Options::obey`] made of a flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It is obeyed, or is only a hint.
    Accepted,
    /// It is in no table here.
    Unknown,
}

/// Whether `flag` matches an entry of `table`. Entries are apart by white space, and a final `*` matches any ending.
pub fn is_in(table: &str, flag: &str) -> bool {
    table
        .split_ascii_whitespace()
        .any(|entry| entry.strip_suffix('*').map_or(entry == flag, |stem| flag.starts_with(stem)))
}

/// `-fNAME` for `-fno-NAME`, and likewise for `-m`, with whether the flag was in that form already.
pub fn positive_form(flag: &str) -> (String, bool) {
    match flag.split_once("no-") {
        Some((kind @ ("-f" | "-m"), name)) => (format!("{kind}{name}"), false),
        _ => (flag.to_owned(), true),
    }
}

/// The model that `-ftls-model=` and the attribute call so.
pub fn tls_model_named(name: &str) -> Option<TlsModel> {
    match name {
        // As with gcc, a quicker model is still used where it is known to work.
        "global-dynamic" => Some(TlsModel::Automatic),
        "local-dynamic" => Some(TlsModel::LocalDynamic),
        "initial-exec" => Some(TlsModel::InitialExec),
        "local-exec" => Some(TlsModel::LocalExec),
        _ => None,
    }
}

impl Options {
    /// Obeys a `-f` or `-m` flag that may differ from one function to the next. A later one overrules an earlier.
    pub fn obey(&mut self, flag: &str) -> Verdict {
        let (positive, on) = positive_form(flag);
        if self.switch(&positive, on)
            || self.obey_hardening(flag).is_some()
            || self.processor.obey(self.target.architecture, &positive, on)
            || hints::is_hint(self.target, flag, &positive)
        {
            Verdict::Accepted
        } else {
            Verdict::Unknown
        }
    }

    fn switch(&mut self, flag: &str, on: bool) -> bool {
        match flag {
            "-falign-functions" => self.function_alignment = None,
            "-fassociative-math" => self.associative_math = on,
            "-fbuiltin" => self.no_builtins = !on,
            "-fdelete-null-pointer-checks" => self.keep_null_checks = !on,
            "-ffast-math" => {
                (self.fast_math, self.no_math_errno) = (on, on);
                return self.switch("-funsafe-math-optimizations", on);
            }
            "-ffp-contract=fast" | "-ffp-contract=fast-honor-pragmas" if on => self.contraction = Some(true),
            // With `on`, a compiler may fuse within one expression, and need not.
            "-ffp-contract=off" | "-ffp-contract=on" if on => self.contraction = Some(false),
            "-ffp-exception-behavior=ignore" if on => self.trapping_math = false,
            "-ffp-exception-behavior=maytrap" | "-ffp-exception-behavior=strict" if on => self.trapping_math = true,
            "-ffp-model=fast" | "-ffp-model=aggressive" | "-ffp-model=precise" | "-ffp-model=strict" if on => {
                let is_strict = flag.ends_with("strict");
                (self.float_environment, self.trapping_math, self.contraction) = (is_strict, is_strict, None);
                return self.switch("-ffast-math", !is_strict && !flag.ends_with("precise"));
            }
            "-fmath-errno" => self.no_math_errno = !on,
            "-fsigned-zeros" => self.associative_math &= !on,
            "-funsafe-math-optimizations" => {
                (self.associative_math, self.trapping_math) = (on, self.trapping_math && !on)
            }
            "-finline" => self.no_inlining = !on,
            "-finline-functions" => self.inlines_only_marked = !on,
            "-fomit-frame-pointer" => self.frame_pointers = !on,
            "-foptimize-sibling-calls" => self.no_sibling_calls = !on,
            "-frounding-math" => self.float_environment = on,
            "-fstrict-aliasing" => self.strict_aliasing = on,
            "-fstrict-overflow" => self.wrapping = !on && !self.traps_overflow,
            "-ftrapping-math" => self.trapping_math = on,
            "-ftree-loop-distribute-patterns" => self.keep_memory_loops = !on,
            "-ftrapv" => (self.traps_overflow, self.wrapping) = (on, self.wrapping && !on),
            "-fwrapv" => (self.wrapping, self.traps_overflow) = (on, self.traps_overflow && !on),
            "-mred-zone" => self.no_red_zone = !on,
            "-mstackrealign" => self.realign_stack = on,
            "-mincoming-stack-boundary=3" if on => self.realign_stack = true,
            _ if !on && let Some(name) = flag.strip_prefix("-fbuiltin-") => self.not_built_in.push(name.into()),
            _ => return on && self.set_function_alignment(flag).is_some(),
        }
        true
    }

    /// What follows a colon only allows less alignment where that saves space.
    fn set_function_alignment(&mut self, flag: &str) -> Option<()> {
        let value = flag.strip_prefix("-falign-functions=").or(flag.strip_prefix("-fmin-function-alignment="))?;
        let bytes = value.split(':').next()?.parse::<u32>().ok().filter(|&bytes| u64::from(bytes) <= MAX_ALIGNMENT)?;
        self.function_alignment = Some(bytes.next_power_of_two()).filter(|&bytes| bytes > 1);
        Some(())
    }

    /// Gives a defined function what these options ask of its code, so that it holds wherever that code is made.
    pub fn restrict(&self, attributes: &mut Attributes) {
        attributes.sibling_calls &= !self.no_sibling_calls;
        attributes.frame_pointer |= self.frame_pointers;
        attributes.realign_stack |= self.realign_stack;
        attributes.hardening = attributes.hardening.with(self.asked_hardening());
        attributes.no_red_zone |= self.no_red_zone;
        attributes.no_builtins |= self.no_builtins || self.freestanding || self.keep_memory_loops;
        // A pass may make a call of these where the source has none.
        attributes.no_builtins |= self.not_built_in.iter().any(|name| is_in("memcpy memmove memset", name));
        attributes.trapping_math |= self.trapping_math || self.float_environment;
        attributes.null_is_valid |= self.keep_null_checks;
        attributes.unoptimized |= self.unoptimized;
        attributes.features = self.processor.features().then(attributes.features);
        attributes.inlining = match attributes.inlining {
            Inlining::Auto if self.inlines_only_marked => Inlining::Never,
            Inlining::Auto | Inlining::Hint if self.no_inlining => Inlining::Never,
            other => other,
        };
    }
}
