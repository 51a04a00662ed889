//! The gcc flags that choose the dialect of C and the manner of the code.

use luffer::c::{MacroOption, Standard};
use luffer::{Cpu, RelocationModel, Visibility};

use super::flags;
use crate::failure::Result;
use crate::pipeline::Settings;

/// The forms of `-g` that ask for debugging information, and those that only adjust its form.
const DEBUGGING: &str = "-g -g1 -g2 -g3 -ggdb* -gdwarf* -gline-tables-only -gmlt -glldb";
const DEBUGGING_DETAILS: &str =
    "-gz* -gno-* -gcolumn-info -gstrict-dwarf -grecord-* -gpubnames -ggnu-pubnames -gsplit-dwarf";

/// The flags that forbid an extension which `-march` might allow, before or after it.
const FORBIDDING: &str =
    "-mno-avx -mno-avx2 -mno-xsave -mno-sse3 -mno-ssse3 -mno-sse4* -mno-bmi* -mno-popcnt -mno-lzcnt -mno-abm";
const LEVEL_2: &str =
    "x86-64-v2 nehalem corei7* westmere sandybridge ivybridge core-avx-i silvermont goldmont* tremont bdver* btver2";
const LEVEL_3: &str =
    "x86-64-v3 x86-64-v4 haswell core-avx2 broadwell skylake* cascadelake cooperlake cannonlake icelake*
    tigerlake rocketlake alderlake raptorlake meteorlake sapphirerapids emeraldrapids graniterapids* znver*";

/// A processor that is not known here gets code that runs on any.
fn cpu_named(name: &str) -> Cpu {
    match name {
        "native" => Cpu::Host,
        _ if flags::is_in(LEVEL_3, name) => Cpu::Level3,
        _ if flags::is_in(LEVEL_2, name) => Cpu::Level2,
        _ => Cpu::Baseline,
    }
}

/// Applies `flag` to `settings`. False if it is none of this module's.
pub fn obey(flag: &str, settings: &mut Settings) -> Result<bool> {
    let Settings { c, code, is_baseline_forced, .. } = settings;
    match flag {
        "-ansi" => (c.standard, c.strict) = (Standard::C89, true),
        "-w" => c.no_warnings = true,
        "-pedantic-errors" => c.warnings.push("error=pedantic".into()),
        "-trigraphs" => c.trigraphs = true,
        "-fhosted" => c.freestanding = false,
        "-fvisibility=default" => c.visibility = Visibility::Default,
        "-fvisibility=hidden" | "-fvisibility=internal" => c.visibility = Visibility::Hidden,
        "-fvisibility=protected" => c.visibility = Visibility::Protected,
        "-ffast-math" => c.no_math_errno = true,
        "-g0" => c.locations = false,
        _ if flags::is_in(DEBUGGING, flag) => c.locations = true,
        _ if flags::is_in(DEBUGGING_DETAILS, flag) => {}
        _ if flags::is_in(FORBIDDING, flag) => (code.cpu, *is_baseline_forced) = (Cpu::Baseline, true),
        _ if let Some(name) = flag.strip_prefix("-march=") => {
            code.cpu = if *is_baseline_forced { Cpu::Baseline } else { cpu_named(name) };
        }
        _ if flag.starts_with("-fno-builtin-") => (c.no_builtins, code.keep_memory_loops) = (true, true),
        _ => {
            if let Some(level) = flag.strip_prefix("-O") {
                settings.set_level(level)?;
            } else if let Some(name) = flag.strip_prefix("-std=").or(flag.strip_prefix("--std=")) {
                settings.set_standard(name)?;
            } else if let Some(name) = flag.strip_prefix("-fno-") {
                return Ok(switch(name, false, settings));
            } else {
                return Ok(flag.strip_prefix("-f").is_some_and(|name| switch(name, true, settings)));
            }
        }
    }
    Ok(true)
}

/// Obeys `-fNAME` or `-fno-NAME`.
fn switch(name: &str, on: bool, Settings { c, code, .. }: &mut Settings) -> bool {
    match name {
        "builtin" => c.no_builtins = !on,
        "common" => c.common = on,
        "data-sections" => code.data_sections = on,
        "delete-null-pointer-checks" => code.keep_null_checks = !on,
        "exceptions" => c.exceptions = on,
        "freestanding" => c.freestanding = on,
        "function-sections" => code.function_sections = on,
        "gnu89-inline" => c.gnu89_inline = on,
        "math-errno" => c.no_math_errno = !on,
        "omit-frame-pointer" => code.frame_pointers = !on,
        "preprocessed" => c.preprocessed = on,
        "semantic-interposition" => code.interposition = on,
        "rounding-math" => c.float_environment = on,
        "signed-char" => c.unsigned_char = !on,
        "strict-aliasing" => c.strict_aliasing = on,
        "strict-overflow" => c.wrapping |= !on,
        "tree-loop-distribute-patterns" => code.keep_memory_loops = !on,
        "unsigned-char" => c.unsigned_char = on,
        "wrapv" => c.wrapping = on,
        _ => return false,
    }
    code.keep_memory_loops |= c.freestanding || c.no_builtins;
    true
}

/// Obeys the last `-fPIC`, `-fPIE` or `-fno-` form of them. Code is position independent whatever that says, and
/// the choice is only whether it may go in a shared library.
pub fn set_position_independence(flag: Option<&str>, links_shared: bool, settings: &mut Settings) {
    let is_shared = links_shared || matches!(flag, Some("-fPIC" | "-fpic"));
    settings.code.relocation_model = if is_shared { RelocationModel::Shared } else { RelocationModel::Executable };
    let names = match flag {
        _ if is_shared => ["__PIC__", "__pic__"].as_slice(),
        Some(flag) if flag.starts_with("-fno-") => &[],
        _ => &["__PIC__", "__pic__", "__PIE__", "__pie__"],
    };
    settings.c.macros.splice(..0, names.iter().map(|name| MacroOption::Define(format!("{name}=2"))));
}
