//! Finds the pointer parameters that a function keeps no copy of, and those that it writes nothing through.

use crate::Context;
use crate::analysis::pointer_arguments;
use luffer_ir::{Attributes, Block, Cfg, Function, HandleMap, Inst, Opcode, PTR, Value};

/// How often the function is walked before its loops count as too tangled.
const MOST_WALKS: usize = 3;

/// Scratch memory. In each set, bit `i` stands for the entry block's parameter `i`.
#[derive(Default)]
pub(super) struct Parameters {
    /// The parameters that each pointer may come from.
    origins: HandleMap<Value, u64>,
    escaped: u64,
    written: u64,
    /// What the function passes to itself: the parameter's index, and the argument's origins.
    passed_round: Vec<(usize, u64)>,
}

impl Parameters {
    pub(super) fn infer(&mut self, function: &Function, context: &Context<'_>, cfg: &Cfg, attributes: &mut Attributes) {
        let pointers =
            || (0..64).zip(function.parameters(Block::ENTRY)).filter(|&(_, &it)| function.type_of(it) == PTR);
        let all: u64 = pointers().map(|(index, _)| 1 << index).sum();
        if all == 0 {
            return;
        }
        self.origins.reset(function.value_count(), 0);
        pointers().for_each(|(index, &parameter)| self.origins[parameter] = 1 << index);
        (self.escaped, self.written) = (0, 0);
        let returned = attributes.result_parameter_set();
        if (0..MOST_WALKS).any(|_| self.walk(function, context, cfg, (all, returned))) {
            self.follow_recursion();
            attributes.no_escape_parameters |= all & !self.escaped;
            attributes.read_only_parameters |= all & !self.escaped & !self.written;
        }
    }

    /// False if a back edge brought something new, so that another walk is needed.
    fn walk(&mut self, function: &Function, context: &Context<'_>, cfg: &Cfg, (all, returned): (u64, u64)) -> bool {
        let mut is_settled = true;
        self.passed_round.clear();
        for &block in cfg.order() {
            function.insts(block).for_each(|inst| self.visit(function, context, inst, returned));
            if self.escaped == all {
                return true;
            }
            for edge in function.edges(block) {
                for (&parameter, &argument) in
                    function.parameters(edge.target).iter().zip(function.list(edge.arguments))
                {
                    let new = self.origins[argument] & !self.origins[parameter];
                    is_settled &= new == 0 || cfg.position(edge.target) > cfg.position(block);
                    self.origins[parameter] |= new;
                }
            }
        }
        is_settled
    }

    #[inline]
    fn visit(&mut self, function: &Function, context: &Context<'_>, inst: Inst, returned: u64) {
        let operands = function.operands(inst);
        let origins = operands.iter().fold(0, |origins, &operand| origins | self.origins[operand]);
        match function.opcode(inst) {
            _ if origins == 0 => {}
            Opcode::Load | Opcode::Compare | Opcode::Prefetch => {}
            Opcode::PtrAdd | Opcode::Select => self.origins[function.result(inst)] = origins,
            Opcode::Copy | Opcode::Fill => self.written |= self.origins[operands[0]],
            Opcode::Store => {
                self.written |= self.origins[operands[0]];
                self.escaped |= self.origins[operands[1]];
            }
            Opcode::Call | Opcode::TryCall => self.visit_call(function, context, inst),
            Opcode::Return => self.escaped |= origins & !returned,
            _ => self.escaped |= origins,
        }
    }

    fn visit_call(&mut self, function: &Function, context: &Context<'_>, call: Inst) {
        let is_recursive = function.direct_callee(call) == Some(function.symbol)
            && function.data(call).signature() == function.signature;
        for argument in pointer_arguments(function, context, call) {
            let origins = self.origins[argument.value];
            if is_recursive && argument.index < 64 {
                self.passed_round.push((argument.index, origins));
            } else {
                self.escaped |= if argument.escapes { origins } else { 0 };
                self.written |= if argument.is_written { origins } else { 0 };
            }
            if argument.is_returned {
                self.origins[function.result(call)] = origins;
            }
        }
    }

    fn follow_recursion(&mut self) {
        for set in [&mut self.escaped, &mut self.written] {
            let mut before = 0;
            while std::mem::replace(&mut before, *set) != *set {
                *set |= self
                    .passed_round
                    .iter()
                    .filter(|&&(index, _)| before >> index & 1 != 0)
                    .fold(0, |all, it| all | it.1);
            }
        }
    }
}
