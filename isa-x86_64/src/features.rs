//! What must hold of a call between functions whose processors differ.

use luffer_codegen::select::Plan;
use luffer_codegen::{CodegenError, Environment};
use luffer_ir::{Features, Inlining};

/// Refuses the direct calls that cannot do what they ask. `shared` has the features of a function that names none.
pub(crate) fn check_calls(environment: &Environment<'_>, plan: &Plan, shared: Features) -> Result<(), CodegenError> {
    let Environment { module, function, .. } = *environment;
    let own = module.symbol(function.symbol).attributes().features.apply(shared);
    for &call in plan.notable.iter().filter(|&&inst| function.opcode(inst).is_call()) {
        let Some(callee) = function.direct_callee(call) else { continue };
        let callee = module.symbol(module.resolve_alias(callee));
        let (name, attributes) = (callee.name(), callee.attributes());
        let theirs = attributes.features.apply(shared);
        if attributes.inlining == Inlining::Always && !own.contains(theirs) {
            let cause = format!("`{name}` must be inlined, but has features that this lacks: {}", own.missing(theirs));
            return Err(environment.error_at(call, cause));
        }
    }
    Ok(())
}
