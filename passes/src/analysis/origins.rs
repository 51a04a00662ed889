//! Follows some pointers through a function: what is made from them, and whether they escape, are written through
//! or are compared.

use super::pointer_arguments;
use crate::Context;
use luffer_ir::{Cfg, Function, HandleMap, Inst, Opcode, Value};

/// How often the function is walked before its loops count as too tangled.
const MOST_WALKS: usize = 3;

/// The followed pointers that a value is made from.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Origin {
    /// On some path.
    pub possible: u64,
    /// On every path.
    pub certain: u64,
}

impl Origin {
    const UNKNOWN: Self = Self { possible: u64::MAX, certain: 0 };
    /// That of a parameter that no edge has reached yet.
    const UNREACHED: Self = Self { possible: 0, certain: u64::MAX };

    fn or(self, other: Self) -> Self {
        Self { possible: self.possible | other.possible, certain: self.certain & other.certain }
    }
}

/// In each set, bit `i` stands for the pointer that was given that index.
#[derive(Default)]
pub(crate) struct Origins {
    origins: HandleMap<Value, Origin>,
    pub escaped: u64,
    pub written: u64,
    /// With an address that may be another object's.
    pub compared: u64,
    pub returned: u64,
    /// What the function passes to itself, if its parameters are followed: the index, and the argument's origins.
    passed_round: Option<Vec<(usize, u64)>>,
}

impl Origins {
    /// Follows up to 64 pointers, each with its index. `are_parameters` if those are the entry block's indices.
    pub fn find(
        &mut self,
        function: &Function,
        context: &Context<'_>,
        pointers: impl Iterator<Item = (usize, Value)>,
        are_parameters: bool,
    ) {
        let (cfg, mut all) = (context.analysis::<Cfg>(function), 0);
        self.origins.reset(function.value_count(), Origin::default());
        for &block in &cfg.order()[1..] {
            function.parameters(block).iter().for_each(|&parameter| self.origins[parameter] = Origin::UNREACHED);
        }
        for (index, pointer) in pointers {
            self.origins[pointer] = Origin { possible: 1 << index, certain: 1 << index };
            all |= 1 << index;
        }
        (self.escaped, self.written, self.compared, self.returned) = (0, 0, 0, 0);
        self.passed_round = are_parameters.then(Vec::new);
        if !(0..MOST_WALKS).any(|_| self.walk(function, context, &cfg, all)) {
            self.escaped = all;
        }
        self.follow_recursion(context.attributes(function.symbol).result_parameter_set());
    }

    /// Nothing is known of a value that is newer than the walk.
    pub fn of(&self, value: Value) -> Origin {
        self.origins.get(value).copied().unwrap_or(Origin::UNKNOWN)
    }

    /// False if a back edge brought something new, so that another walk is needed.
    fn walk(&mut self, function: &Function, context: &Context<'_>, cfg: &Cfg, all: u64) -> bool {
        let mut is_settled = true;
        for &block in cfg.order() {
            function.insts(block).for_each(|inst| self.visit(function, context, inst));
            if self.escaped == all {
                return true;
            }
            for edge in function.edges(block) {
                for (&parameter, &argument) in
                    function.parameters(edge.target).iter().zip(function.list(edge.arguments))
                {
                    let joined = self.origins[parameter].or(self.origins[argument]);
                    let old = std::mem::replace(&mut self.origins[parameter], joined);
                    is_settled &= old == joined || cfg.position(edge.target) > cfg.position(block);
                }
            }
        }
        is_settled
    }

    #[inline]
    fn visit(&mut self, function: &Function, context: &Context<'_>, inst: Inst) {
        let operands = function.operands(inst);
        let all = operands.iter().fold(0, |all, &operand| all | self.origins[operand].possible);
        let operand = |index: usize| self.origins[operands[index]];
        match function.opcode(inst) {
            _ if all == 0 => {}
            Opcode::Load | Opcode::Prefetch => {}
            Opcode::Compare if operands.iter().any(|&side| function.constant_bits(side) == Some(0)) => {}
            Opcode::Compare => self.compared |= all & !(operand(0).certain & operand(1).certain),
            Opcode::PtrAdd => self.origins[function.result(inst)] = operand(0),
            Opcode::Restrict => self.origins[function.result(inst)].possible |= all,
            Opcode::Select => self.origins[function.result(inst)] = operand(1).or(operand(2)),
            Opcode::Copy | Opcode::Fill => self.written |= operand(0).possible,
            Opcode::Store => {
                (self.written, self.escaped) = (self.written | operand(0).possible, self.escaped | operand(1).possible)
            }
            Opcode::Call | Opcode::TryCall => self.visit_call(function, context, inst),
            Opcode::Return => self.returned |= all,
            _ => self.escaped |= all,
        }
    }

    fn visit_call(&mut self, function: &Function, context: &Context<'_>, call: Inst) {
        let is_recursive = function.direct_callee(call) == Some(function.symbol)
            && function.data(call).signature() == function.signature;
        for argument in pointer_arguments(function, context, call) {
            let origin = self.origins[argument.value];
            if let Some(passed_round) = self.passed_round.as_mut().filter(|_| is_recursive && argument.index < 64) {
                passed_round.push((argument.index, origin.possible));
            } else {
                self.escaped |= if argument.escapes { origin.possible } else { 0 };
                self.written |= if argument.is_written { origin.possible } else { 0 };
                self.compared |= if argument.is_compared { origin.possible } else { 0 };
            }
            if argument.is_returned {
                self.origins[function.result(call)] = origin;
            }
        }
    }

    fn follow_recursion(&mut self, followed_result: u64) {
        let Some(passed_round) = self.passed_round.take().filter(|it| !it.is_empty()) else { return };
        // Of what comes back from the function's calls of itself, the walk followed only the result's address.
        self.escaped |= self.returned & !followed_result;
        for set in [&mut self.escaped, &mut self.written, &mut self.compared] {
            let mut before = 0;
            while std::mem::replace(&mut before, *set) != *set {
                *set |=
                    passed_round.iter().filter(|&&(index, _)| before >> index & 1 != 0).fold(0, |all, it| all | it.1);
            }
        }
    }
}
