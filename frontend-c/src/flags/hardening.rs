//! The flags that ask for defences against wrong programs. One that is not here is refused, never passed over.

use luffer_ir::{ClearedRegisters, StackFill, StackProtector};

use crate::options::Options;
use crate::target::Architecture::{Aarch64, X86};

impl Options {
    /// Obeys such a flag, if it is one. Several choices get more than they ask for, and none gets less.
    pub(super) fn obey_hardening(&mut self, flag: &str) -> Option<()> {
        let (name, value) = flag.split_once('=').unwrap_or((flag, ""));
        let hardening = &mut self.hardening;
        match (name, value, self.target.architecture) {
            ("-fstack-protector", "", _) => hardening.stack_protector = StackProtector::Buffers,
            ("-fstack-protector-strong", "", _) => hardening.stack_protector = StackProtector::Strong,
            ("-fstack-protector-all", "", _) => hardening.stack_protector = StackProtector::Always,
            ("-fstack-protector-explicit", "", _) => hardening.stack_protector = StackProtector::None,
            ("-fno-stack-protector", "", _) => hardening.stack_protector = StackProtector::Never,
            ("--param", _, _) => {
                self.protects_small_buffers = value.strip_prefix("ssp-buffer-size=")?.parse::<u32>().ok()? < 8
            }
            ("-ftrivial-auto-var-init", "uninitialized", _) => hardening.stack_fill = StackFill::None,
            ("-ftrivial-auto-var-init", "zero", _) => hardening.stack_fill = StackFill::Zeros,
            ("-ftrivial-auto-var-init", "pattern", _) => hardening.stack_fill = StackFill::Pattern,
            ("-fzero-call-used-regs", _, _) => hardening.cleared_registers = cleared_registers(value)?,
            ("-fstrict-flex-arrays", "", _) => self.strict_flexible_arrays = 3,
            ("-fstrict-flex-arrays", "0" | "1" | "2" | "3", _) => self.strict_flexible_arrays = value.parse().ok()?,
            ("-fno-strict-flex-arrays", "", _) => self.strict_flexible_arrays = 0,
            ("-fcf-protection", "none", Aarch64) => {}
            ("-fcf-protection", "" | "full" | "branch" | "return" | "none", X86) => {
                hardening.marks_targets = matches!(value, "" | "full" | "branch");
                hardening.guards_returns = matches!(value, "" | "full" | "return");
            }
            (
                "-mbranch-protection",
                "none" | "standard" | "bti" | "pac-ret" | "bti+pac-ret" | "pac-ret+bti",
                Aarch64,
            ) => {
                hardening.marks_targets = !matches!(value, "none" | "pac-ret");
                hardening.guards_returns = !matches!(value, "none" | "bti");
            }
            _ => return None,
        }
        Some(())
    }

    /// The defences that the flags add up to.
    pub(crate) fn asked_hardening(&self) -> luffer_ir::Hardening {
        match self.hardening.stack_protector {
            StackProtector::Buffers if self.protects_small_buffers => {
                luffer_ir::Hardening { stack_protector: StackProtector::Strong, ..self.hardening }
            }
            _ => self.hardening,
        }
    }

    /// The macros that tell a program, and its assembly, of the defences.
    pub(crate) fn hardening_macros(&self) -> [(&'static str, Option<&'static str>); 6] {
        let luffer_ir::Hardening { stack_protector, marks_targets, guards_returns, .. } = self.hardening;
        let is_x86 = self.target.architecture == X86;
        let both =
            [None, Some("1"), Some("2"), Some("3")][usize::from(marks_targets) + 2 * usize::from(guards_returns)];
        [
            ("__SSP__", (stack_protector == StackProtector::Buffers).then_some("1")),
            ("__SSP_ALL__", (stack_protector == StackProtector::Always).then_some("2")),
            ("__SSP_STRONG__", (stack_protector == StackProtector::Strong).then_some("3")),
            ("__CET__", both.filter(|_| is_x86)),
            ("__ARM_FEATURE_BTI_DEFAULT", (marks_targets && !is_x86).then_some("1")),
            ("__ARM_FEATURE_PAC_DEFAULT", (guards_returns && !is_x86).then_some("1")),
        ]
    }
}

fn cleared_registers(choice: &str) -> Option<ClearedRegisters> {
    let kind = ["used", "all", "leafy"].into_iter().find_map(|extent| choice.strip_prefix(extent));
    match kind {
        Some("-gpr" | "-gpr-arg") => Some(ClearedRegisters::General),
        Some("" | "-arg") => Some(ClearedRegisters::All),
        _ => (choice == "skip").then_some(ClearedRegisters::None),
    }
}
