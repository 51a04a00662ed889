//! Rules for atomics. Sequential consistency takes no more than acquiring and releasing, since a load that acquires
//! waits for an earlier store that releases.

use super::Selector;
use super::build::{Draft, Test};
use crate::encode::opcode::*;
use crate::encode::{Condition, D, M};
use crate::inst::{Care, Exclusive, Form};
use luffer_codegen::select::*;
use luffer_codegen::{Operand, Size, VReg, size_of};
use luffer_ir::family::{Atomic, IntegerUnary};
use luffer_ir::{AtomicOperation, Feature, Flags, Inst, InstData, Ordering, Type, Value};

fn manner(data: &InstData, ty: Type) -> Exclusive {
    Exclusive {
        scale: size_of(ty) as u8,
        acquires: !matches!(data.ordering(), Ordering::Relaxed | Ordering::Release),
        releases: !matches!(data.ordering(), Ordering::Relaxed | Ordering::Acquire),
        may_fault: data.flags().has(Flags::MAY_TRAP),
    }
}

/// One atomic instruction, with these bits if it acquires and if it releases.
fn ordered(opcode: u32, how: Exclusive, acquiring: u32, releasing: u32) -> Draft {
    let order = if how.acquires { acquiring } else { 0 } | if how.releases { releasing } else { 0 };
    let form = if how.may_fault { Form::MayFault } else { Form::Plain };
    Draft::of(form, of_size(opcode | order, Size::within(1 << how.scale)))
}

impl Selector<'_, '_> {
    pub(super) fn atomic_rule(&mut self, operation: Atomic, inst: Inst) {
        let (function, data) = (self.function, self.function.data(inst));
        match operation {
            Atomic::AtomicLoad => {
                let result = function.result(inst);
                let to = self.result(result);
                let to = self.loaded_register(to, function.type_of(result));
                self.atomic_access(data, function.type_of(result), Operand::def(to));
            }
            Atomic::AtomicStore => {
                let value = self.reg_or_zero(data.operand(1));
                self.atomic_access(data, function.type_of(data.operand(1)), Operand::read(value));
            }
            Atomic::AtomicUpdate => self.atomic_update(data, function.result(inst)),
            Atomic::CompareExchange => self.compare_exchange(data, function.results(inst).next().expect("it has two")),
            Atomic::Fence => match data.ordering() {
                Ordering::Relaxed => {}
                Ordering::Acquire => self.emit(Draft::new(DMB_ISHLD)),
                _ => self.emit(Draft::new(DMB_ISH)),
            },
        }
    }

    fn atomic_access(&mut self, data: &InstData, ty: Type, moved: Operand) {
        let how = manner(data, ty);
        if data.ordering() != Ordering::Relaxed {
            let address = self.reg(data.operand(0));
            return self.emit(ordered(if moved.is_def() { LDAR } else { STLR }, how, 0, 0).field(D, moved).n(address));
        }
        let mut memory = self.address_mode(data.operand(0), 0, Some(how.scale.into()));
        memory.care = if how.may_fault { Care::MayFault } else { Care::Exact };
        self.transfer(if moved.is_def() { Transfer::load } else { Transfer::store }(false, ty.bytes()), moved, memory);
    }

    fn atomic_update(&mut self, data: &InstData, result: Value) {
        let (ty, operation) = (self.function.type_of(result), data.atomic_operation());
        let (how, address, mut operand) = (manner(data, ty), self.reg(data.operand(0)), self.reg(data.operand(1)));
        let single = match operation {
            AtomicOperation::Exchange => Some((SWP, None)),
            AtomicOperation::Add => Some((LDADD, None)),
            AtomicOperation::Sub => Some((LDADD, Some(IntegerUnary::Neg))),
            AtomicOperation::And => Some((LDCLR, Some(IntegerUnary::Not))),
            AtomicOperation::Or => Some((LDSET, None)),
            AtomicOperation::Xor => Some((LDEOR, None)),
            AtomicOperation::Nand => None,
        };
        let old = self.loaded_register(FRESH, ty);
        let draft = match single.filter(|_| self.features.has(Feature::Lse)) {
            // The old value keeps a register even if it is unused: a load into `xzr` does not acquire.
            Some((opcode, change)) => {
                operand = change.map_or(operand, |change| self.unary(change, size_of(ty), operand));
                ordered(opcode, how, UPDATE_ACQUIRES, UPDATE_RELEASES).d(old).m(self.or_zero(operand)).n(address)
            }
            None => in_loop(Form::AtomicLoop(operation, how), old, &[operand, address]),
        };
        self.emit(draft);
        self.bind(result, old);
    }

    fn compare_exchange(&mut self, data: &InstData, result: Value) {
        let (ty, flag) = (self.function.type_of(result), Value(result.0 + 1));
        let (how, size) = (manner(data, ty), size_of(ty));
        let [address, expected, new] = [0, 1, 2].map(|index| self.reg(data.operand(index)));
        let old = self.loaded_register(FRESH, ty);
        let test = if self.features.has(Feature::Lse) {
            let draft = ordered(CAS, how, CAS_ACQUIRES, ORDERED).field(M, Operand::def(old).reuse(1));
            self.emit(draft.with(Operand::read(expected)).field(D, Operand::read(new)).n(address));
            Test::new(Draft::flags(compare_low(size)).n(old).m(expected), Condition::EQ)
        } else {
            self.emit(in_loop(Form::CompareExchange(how), old, &[expected, new, address]));
            Test::kept(Condition::EQ)
        };
        if self.values[flag].uses != 0 {
            let wrote = self.set(FRESH, test);
            self.bind(flag, wrote);
        }
        self.bind(result, old);
    }
}

/// A loop that loads `old` while it still needs its inputs.
fn in_loop(form: Form, old: VReg, inputs: &[VReg]) -> Draft {
    inputs.iter().fold(Draft::of(form, 0).with(Operand::def_early(old)), |draft, &it| draft.with(Operand::read(it)))
}
