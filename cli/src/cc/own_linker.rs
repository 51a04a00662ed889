//! Links with Luffer's own linker, where that means just what the system's would.
//!
//! A flag that is not obeyed, or an input that the linker does not take, leaves the whole link to the system.

use std::ffi::OsString;
use std::path::Path;

use luffer::linker::{self, LinkError};

use super::arguments::Invocation;
use super::link_plan::{Compiled, Plan, variable};
use super::words::shell_quoted;
use super::{announce, system};
use crate::failure::{Result, failure, say};
use crate::output;

/// The flag that allows no other linker.
const ONLY_OWN: &str = "-fuse-ld=luffer";

fn is_forced(invocation: &Invocation) -> bool {
    invocation.has_linker_flag(|flag| flag == ONLY_OWN)
}

/// Whether the system has a linker that may be used.
pub fn has_other(invocation: &Invocation) -> bool {
    !is_forced(invocation) && system::find(invocation.settings.c.target).is_ok()
}

/// Writes `target` and says so, or says that the system must.
pub fn try_link(invocation: &Invocation, arguments: &[OsString], compiled: &[Compiled], target: &Path) -> Result<bool> {
    let is_alone = || !has_other(invocation);
    // CMake learns the library directories from the system's command line, and gcc has rules of its own for these.
    let prefers_system = invocation.verbose || invocation.dry_run || variable("LIBRARY_PATH").is_some();
    if prefers_system && !is_alone() {
        return Ok(false);
    }
    let mut plan = match Plan::read(arguments, compiled) {
        Ok(plan) => plan,
        Err(_) if !is_alone() => return Ok(false),
        Err(flag) => {
            let other =
                if is_forced(invocation) { "" } else { ", and no cc, gcc or clang for the target is on the PATH" };
            return Err(failure!("Luffer's linker does not take '{}'{other}", flag.display()));
        }
    };
    if !announce(invocation, || format!("# link -> {}", shell_quoted(target))) {
        return Ok(true);
    }
    let triple = &invocation.settings.code.triple;
    let mut outcome = linker::link(triple, &plan.inputs, &plan.options);
    if let Err(error) = &outcome
        && !is_final(error)
    {
        if !is_alone() {
            return Ok(false);
        }
        plan.options.own_objects_only = false;
        outcome = linker::link(triple, &plan.inputs, &plan.options);
    }
    let linked = outcome.map_err(|error| failure!("{}", error.to_string().replace('\n', "\nluffer: error: ")))?;
    // The system would have taken some of these from its static library of helpers.
    if linked.undefined.iter().any(|name| name.starts_with("__")) && !is_alone() {
        return Ok(false);
    }
    linked.warnings.iter().for_each(|warning| say(format_args!("luffer: warning: {warning}\n")));
    if plan.has_fatal_warnings && !linked.warnings.is_empty() {
        return Err(failure!("the linker's warnings are errors under '--fatal-warnings'"));
    }
    output::write_program(target, &linked.bytes).map(|()| true)
}

/// Whether the system's link would fail too. Its start files and its static libraries define more reserved names, and
/// on some systems a library serves the objects that follow it.
fn is_final(error: &LinkError) -> bool {
    match error {
        LinkError::Undefined(all) => all.iter().any(|it| !it.symbol.starts_with('_') && it.library.is_none()),
        LinkError::Duplicate { symbol, .. } => !symbol.starts_with('_'),
        _ => false,
    }
}
