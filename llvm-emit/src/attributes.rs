//! A function's attributes, and the module's flags.

use crate::types::Quoted;
use crate::{Context, put};
use luffer_ir::{ClearedRegisters, Function, Inlining, Inst, Opcode, StackProtector, Symbol};

/// Whether it stops any exception.
pub(crate) fn has_pads(function: &Function) -> bool {
    (0..function.inst_count() as u32)
        .map(Inst)
        .any(|inst| function.opcode(inst) == Opcode::TryCall && function.is_placed(inst))
}

impl Context<'_> {
    pub fn register_bits(&self, function: Symbol) -> u32 {
        self.module.symbol(function).attributes().features.apply(self.features).register_bits()
    }

    /// What follows a function's parameters, with a space before each word.
    pub fn attributes(&self, symbol: Symbol) -> String {
        let (data, body) = (self.module.symbol(symbol), self.module.body(symbol));
        let own = data.attributes();
        // A cleanup ends in a plain call, which LLVM's inliner would not join to its caller's handlers.
        let stays_apart =
            own.inlining == Inlining::Never || own.unoptimized || own.opaque || body.is_some_and(has_pads);
        // LLVM takes the maths functions that it knows to ignore the rounding mode, and moves their calls.
        let mut parameters = data.signature().into_iter().flat_map(|id| &self.module.signature(id).parameters);
        let is_kept = self.has_trapping_math && parameters.any(|it| it.ty.is_float() || it.ty.is_aggregate());
        let mut text = words([
            (stays_apart, "noinline"),
            (!stays_apart && own.inlining == Inlining::Always, "alwaysinline"),
            (!stays_apart && own.inlining == Inlining::Hint, "inlinehint"),
            (own.no_return, "noreturn"),
            (own.returns_twice, "returns_twice"),
            (own.cold, "cold"),
            (own.no_unwind, "nounwind"),
            ((own.no_builtins || is_kept) && body.is_none(), "nobuiltin"),
        ]);
        data.call_error.iter().for_each(|message| put!(text, " \"dontcall-error\"={}", Quoted(message.as_bytes())));
        if body.is_some() { text + &self.code_attributes(symbol) } else { text }
    }

    fn code_attributes(&self, symbol: Symbol) -> String {
        let (own, hardening) = (self.module.symbol(symbol).attributes(), self.module.hardening_of(symbol));
        let features: Vec<String> =
            own.features.apply(self.features).iter().map(|feature| format!("+{}", feature.name())).collect();
        words([
            (true, "uwtable \"probe-stack\"=\"inline-asm\""),
            (own.unoptimized, "optnone"),
            (own.no_red_zone, "noredzone"),
            (own.null_is_valid, "null_pointer_is_valid"),
            (own.no_builtins, "\"no-builtins\""),
            (own.frame_pointer, "\"frame-pointer\"=\"all\""),
            (own.realign_stack, "\"stackrealign\""),
            (!own.sibling_calls, "\"disable-tail-calls\"=\"true\""),
            (!features.is_empty(), &format!("\"target-features\"=\"{}\"", features.join(","))),
            (hardening.stack_protector == StackProtector::Buffers, "ssp"),
            (hardening.stack_protector == StackProtector::Strong, "sspstrong"),
            (hardening.stack_protector == StackProtector::Always, "sspreq"),
            (hardening.cleared_registers == ClearedRegisters::General, "\"zero-call-used-regs\"=\"all-gpr\""),
            (hardening.cleared_registers == ClearedRegisters::All, "\"zero-call-used-regs\"=\"all\""),
            (hardening.marks_targets && !self.is_x86, "\"branch-target-enforcement\""),
            (
                hardening.guards_returns && !self.is_x86,
                "\"sign-return-address\"=\"non-leaf\" \"sign-return-address-key\"=\"a_key\"",
            ),
        ])
    }

    /// On x86 LLVM marks all of a module's functions or none.
    pub fn module_flags(&self) -> Vec<(u32, &'static str, u32)> {
        const LEAST: u32 = 8;
        let (module, hardening) = (self.module, self.module.hardening);
        let any_is_marked = self.is_x86 && module.bodies().any(|body| module.hardening_of(body.symbol).marks_targets);
        let names = if self.is_x86 {
            ["cf-protection-branch", "cf-protection-return"]
        } else {
            ["branch-target-enforcement", "sign-return-address"]
        };
        let defences = names.into_iter().zip([hardening.marks_targets || any_is_marked, hardening.guards_returns]);
        [(LEAST, "PIC Level", 2)]
            .into_iter()
            .chain(defences.filter(|defence| defence.1).map(|(name, _)| (LEAST, name, 1)))
            .collect()
    }
}

fn words<const N: usize>(choices: [(bool, &str); N]) -> String {
    choices.into_iter().filter(|choice| choice.0).flat_map(|(_, word)| [" ", word]).collect()
}
