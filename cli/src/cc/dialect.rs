//! The gcc flags that choose the dialect of C and the manner of the code.

use luffer::c::flags::tls_model_named;
use luffer::c::{MacroOption, Standard};
use luffer::{RelocationModel, Visibility};

use super::flags;
use crate::failure::{Result, failure};
use crate::pipeline::Settings;

/// The forms of `-g` that ask for debugging information.
const DEBUGGING: &str = "-g -g1 -g2 -g3 -ggdb -ggdb1 -ggdb2 -ggdb3 -gdwarf* -gline-tables-only -gline-directives-only -gmlt -glldb -gfull -gused";

/// Applies `flag` to `settings`. False if it is none of this module's.
pub fn obey(flag: &str, settings: &mut Settings) -> Result<bool> {
    let Settings { c, code, .. } = settings;
    match flag {
        "-ansi" => (c.standard, c.strict) = (Standard::C89, true),
        "-w" => c.no_warnings = true,
        "-pedantic-errors" => c.warnings.push("error=pedantic".into()),
        "-fvisibility=default" => c.visibility = Visibility::Default,
        "-fvisibility=hidden" | "-fvisibility=internal" => c.visibility = Visibility::Hidden,
        "-fvisibility=protected" => c.visibility = Visibility::Protected,
        "-g0" | "-ggdb0" => c.locations = false,
        _ if flags::is_in(DEBUGGING, flag) => c.locations = true,
        _ if let Some(model) = flag.strip_prefix("-ftls-model=").and_then(tls_model_named) => c.tls_model = model,
        _ if let Some(shown) = flag.strip_prefix("-fdebug-compilation-dir=") => {
            code.debug_prefix_map.push((std::env::current_dir()?.to_string_lossy().into(), shown.into()));
        }
        _ => {
            if let Some(level) = flag.strip_prefix("-O") {
                settings.set_level(level)?;
                // A later level takes back what `-Ofast` gave.
                if (level == "fast") != settings.has_fast_level && settings.c.fast_math == settings.has_fast_level {
                    settings.has_fast_level = level == "fast";
                    settings.c.obey(if level == "fast" { "-ffast-math" } else { "-fno-fast-math" });
                }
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

/// Obeys `-ffile-prefix-map=` and its kin. False for any other flag.
pub fn map_prefix(flag: &str, settings: &mut Settings) -> Result<bool> {
    let Some((kind @ ("-ffile" | "-fmacro" | "-fdebug"), map)) = flag.split_once("-prefix-map=") else {
        return Ok(false);
    };
    let (old, new) = map.split_once('=').ok_or_else(|| failure!("'{flag}' needs the form OLD=NEW"))?;
    let pair = (old.to_owned(), new.to_owned());
    settings.c.macro_prefix_map.extend((kind != "-fdebug").then(|| pair.clone()));
    settings.code.debug_prefix_map.extend((kind != "-fmacro").then_some(pair));
    Ok(true)
}

/// Obeys `-fNAME` or `-fno-NAME`, for those that hold for a whole unit.
fn switch(name: &str, on: bool, Settings { c, code, .. }: &mut Settings) -> bool {
    match name {
        "asm" | "gnu-keywords" => c.no_gnu_keywords = !on,
        "common" => c.common = on,
        "data-sections" => code.data_sections = on,
        "exceptions" => c.exceptions = on,
        "extend-variable-liveness" | "extend-variable-liveness=all" => c.keeps_variables = on,
        "extend-variable-liveness=none" => c.keeps_variables = false,
        "freestanding" => c.freestanding = on,
        "function-sections" => code.function_sections = on,
        "gnu89-inline" => c.gnu89_inline = on,
        "hosted" => c.freestanding = !on,
        "ms-extensions" => c.unnamed_tagged_members = on,
        "pack-struct" => c.pack = on.then_some(1),
        "pack-struct=1" | "pack-struct=2" | "pack-struct=4" | "pack-struct=8" | "pack-struct=16" if on => {
            c.pack = name["pack-struct=".len()..].parse().ok();
        }
        "preprocessed" => c.preprocessed = on,
        "trigraphs" => c.trigraphs = on,
        "semantic-interposition" => code.interposition = on,
        "short-wchar" => c.short_wchar = on,
        "signed-char" => (c.signed_char, c.unsigned_char) = (on, !on),
        "unsigned-char" => (c.signed_char, c.unsigned_char) = (!on, on),
        "zero-initialized-in-bss" => c.stores_zeros = !on,
        _ => return false,
    }
    true
}

/// Obeys the last `-fPIC`, `-fPIE` or `-fno-` form of them. Code is position independent whatever that says, and
/// the choice is only whether it may go in a shared library.
pub fn set_position_independence(flag: Option<&str>, links_shared: bool, settings: &mut Settings) {
    let is_shared = links_shared || matches!(flag, Some("-fPIC" | "-fpic"));
    settings.code.relocation_model = if is_shared { RelocationModel::Shared } else { RelocationModel::Executable };
    let names = match flag {
        _ if settings.c.only_standard_macros => [].as_slice(),
        _ if is_shared => &["__PIC__", "__pic__"],
        Some(flag) if flag.starts_with("-fno-") => &[],
        _ => &["__PIC__", "__pic__", "__PIE__", "__pie__"],
    };
    settings.c.macros.splice(..0, names.iter().map(|name| MacroOption::Define(format!("{name}=2"))));
}
