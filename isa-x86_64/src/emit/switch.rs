//! Lowers a `switch`: dense runs of cases become jump tables or bit tests, and a search tree finds the run.

use super::{Emitter, register};
use crate::encode::{Alu, Condition, Label, Mem, Reg, Size, opcode};
use crate::inst::{Form, Inst};
use luffer_codegen::Site;
use luffer_ir::{Function, Opcode};

/// The fewest cases that are worth a jump table.
const TABLE_CASES: usize = 5;
/// The most entries that a table may have for each case.
const ENTRIES_PER_CASE: u64 = 10;
/// The most runs that are tried one after another.
const LINEAR_RUNS: usize = 3;

#[derive(Clone, Copy)]
struct Case {
    low: u64,
    high: u64,
    target: Label,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Method {
    Compare,
    Bits,
    Table,
}

/// Consecutive cases that are told apart by one method.
#[derive(Clone, Copy)]
struct Run {
    start: usize,
    end: usize,
    method: Method,
}

#[derive(Default)]
pub(super) struct Buffers {
    cases: Vec<Case>,
    runs: Vec<Run>,
}

/// How many of the first cases lie within 64 values and go to few enough places for bit tests to beat comparisons.
fn bit_run(cases: &[Case]) -> usize {
    let (mut targets, mut count, mut comparisons, mut best) = ([cases[0].target; 3], 1, 0, 0);
    for (index, case) in cases.iter().enumerate().take_while(|(_, case)| case.high - cases[0].low < 64) {
        if !targets.contains(&case.target) {
            let Some(free) = targets.get_mut(count) else { break };
            (*free, count) = (case.target, count + 1);
        }
        comparisons += 1;
        if comparisons >= [3, 5, 6][count - 1] {
            best = index + 1;
        }
    }
    best
}

/// How many of the first cases are dense enough for a table. It looks a bounded way past the last that is.
fn table_run(cases: &[Case]) -> usize {
    const LOOK_AHEAD: usize = 64;
    let mut best = 0;
    for (index, case) in cases.iter().enumerate() {
        if case.high - cases[0].low < ENTRIES_PER_CASE * (index as u64 + 1) {
            best = index + 1;
        } else if index > best + LOOK_AHEAD {
            break;
        }
    }
    if best >= TABLE_CASES { best } else { 0 }
}

/// The single value that the weights say a `switch` takes more often than all others together, if there is one.
fn likely_case(function: &Function, switch: luffer_ir::Inst) -> Option<&luffer_ir::Case> {
    let edges = function.edges(function.block_of(switch));
    let total: u64 = edges.iter().map(|edge| u64::from(edge.weight)).sum();
    let likely = edges.iter().position(|edge| 2 * u64::from(edge.weight) > total).filter(|&edge| edge > 0)?;
    let mut cases = function.cases(switch).iter().filter(|case| case.edge as usize == likely);
    cases.next().filter(|case| case.low == case.high && cases.next().is_none())
}

/// The parts of one `switch` that every node of its tree shares.
struct Switch<'a> {
    cases: &'a [Case],
    size: Size,
    value: Reg,
    /// The value can serve as an index as it is.
    is_extended: bool,
    scratch: [Reg; 2],
    default: Label,
    /// Some case always matches.
    is_exhaustive: bool,
}

impl Emitter<'_> {
    pub(super) fn switch(&mut self, inst: &Inst, site: &Site<'_>) {
        let (function, handle) = (self.environment.function, luffer_ir::Inst(inst.immediate as u32));
        let Buffers { mut cases, mut runs } = std::mem::take(self.switch);
        let default = self.label(site.targets[0]);
        let first = function.first_inst(function.edges(function.block_of(handle))[0].target);
        let is_exhaustive = first.is_some_and(|first| function.opcode(first) == Opcode::Unreachable);

        cases.clear();
        for case in function.cases(handle) {
            let target = self.label(site.targets[case.edge as usize]);
            match cases.last_mut() {
                _ if target == default => {}
                Some(last) if last.target == target && last.high + 1 == case.low => last.high = case.high,
                _ => cases.push(Case { low: case.low, high: case.high, target }),
            }
        }
        runs.clear();
        let mut start = 0;
        while start < cases.len() {
            let (length, method) = match (bit_run(&cases[start..]), table_run(&cases[start..])) {
                (0, 0) => (1, Method::Compare),
                (bits, table) if bits >= table => (bits, Method::Bits),
                (_, table) => (table, Method::Table),
            };
            runs.push(Run { start, end: start + length, method });
            start += length;
        }

        let [value, first, second] = [0, 1, 2].map(|index| register(site.locations[index]));
        let size = inst.opcode.size();
        let switch = Switch {
            cases: &cases,
            size,
            value,
            is_extended: inst.form == Form::Switch(true),
            scratch: [first, second],
            default,
            is_exhaustive,
        };
        let next = site.next.map(|next| self.label(next));
        if let Some(likely) = likely_case(function, handle).filter(|_| cases.len() > 1) {
            let target = self.label(site.targets[likely.edge as usize]);
            self.compare_with(&switch, value, likely.low);
            self.asm.jump_if(Condition::Equal, target);
        }
        self.search(&switch, &runs, next);
        *self.switch = Buffers { cases, runs };
    }

    /// Recurses only as deep as the logarithm of the number of runs.
    fn search(&mut self, switch: &Switch<'_>, runs: &[Run], next: Option<Label>) {
        if runs.len() > LINEAR_RUNS {
            let ((lower, upper), above) = (runs.split_at(runs.len() / 2), self.asm.new_label());
            self.compare_with(switch, switch.value, switch.cases[upper[0].start].low);
            self.asm.jump_if(Condition::AboveEqual, above);
            self.search(switch, lower, None);
            self.asm.bind(above);
            return self.search(switch, upper, next);
        }
        let Some((last, others)) = runs.split_last() else { return self.leave_for(switch.default, next) };
        for run in others {
            let missed = self.asm.new_label();
            self.dispatch(switch, run, Some(missed), Some(missed));
            self.asm.bind(missed);
        }
        self.dispatch(switch, last, (!switch.is_exhaustive).then_some(switch.default), next);
    }

    /// Goes to the case of `run` that holds the value, or to `missed` if the value can be outside the run.
    fn dispatch(&mut self, switch: &Switch<'_>, run: &Run, missed: Option<Label>, next: Option<Label>) {
        let cases = &switch.cases[run.start..run.end];
        let (mut low, high, target) = (cases[0].low, cases[cases.len() - 1].high, cases[0].target);
        if run.method == Method::Compare {
            let Some(missed) = missed else { return self.leave_for(target, next) };
            let (compared, bound, condition) = match low == high {
                true => (switch.value, low, Condition::Equal),
                false => (self.offset_from(switch, low), high - low, Condition::BelowEqual),
            };
            self.compare_with(switch, compared, bound);
            return self.branch(condition, target, missed, next);
        }
        // A few more entries save a subtraction. Values below the run may belong to an earlier one, tried already.
        if low < 4 && run.method == Method::Table || high < 64 && run.method == Method::Bits {
            low = 0;
        }
        let index = self.offset_from(switch, low);
        if let Some(missed) = missed {
            self.compare_with(switch, index, high - low);
            self.asm.jump_if(Condition::Above, missed);
        }
        match run.method {
            Method::Bits => self.test_bits(switch, cases, index, low, next),
            _ => self.jump_through_table(switch, cases, index, low),
        }
    }

    /// A register that holds the value less `low`.
    fn offset_from(&mut self, switch: &Switch<'_>, low: u64) -> Reg {
        let (to, addend) = (switch.scratch[0], switch.size.sign_extend(low.wrapping_neg() as i64));
        let sum = match i32::try_from(addend) {
            Ok(0) => return switch.value,
            Ok(addend) => Mem::at(switch.value, addend),
            Err(_) => {
                self.asm.move_immediate(to, addend);
                Mem::indexed(to, switch.value, 0)
            }
        };
        self.asm.binary(opcode::LEA.sized(switch.size), to, sum);
        to
    }

    fn compare_with(&mut self, switch: &Switch<'_>, register: Reg, bound: u64) {
        match i32::try_from(switch.size.sign_extend(bound as i64)) {
            Ok(0) => self.asm.binary(opcode::TEST.sized(switch.size), register, register),
            Ok(bound) => self.asm.alu_immediate(Alu::Compare, switch.size, register, bound),
            Err(_) => {
                self.asm.move_immediate(switch.scratch[1], bound as i64);
                self.asm.binary(Alu::Compare.load(switch.size), register, switch.scratch[1]);
            }
        }
    }

    fn test_bits(&mut self, switch: &Switch<'_>, cases: &[Case], index: Reg, low: u64, next: Option<Label>) {
        let bits = |case: &Case| (u64::MAX >> (63 - (case.high - case.low))) << (case.low - low);
        let mut untested = cases.iter().fold(0, |all, case| all | bits(case));
        while let Some(first) = cases.iter().find(|case| bits(case) & untested != 0) {
            let mask = cases.iter().filter(|case| case.target == first.target).fold(0, |mask, case| mask | bits(case));
            untested &= !mask;
            self.asm.move_immediate(switch.scratch[1], mask as i64);
            self.asm.binary(opcode::BT.wide(), index, switch.scratch[1]);
            if untested == 0 {
                self.branch(Condition::Below, first.target, switch.default, next);
            } else {
                self.asm.jump_if(Condition::Below, first.target);
            }
        }
    }

    fn jump_through_table(&mut self, switch: &Switch<'_>, cases: &[Case], mut index: Reg, low: u64) {
        let [target, base] = switch.scratch;
        if index == switch.value && !switch.is_extended {
            self.asm.copy(Size::Long, target, index);
            index = target;
        }
        let mut unfilled = low;
        let entries = cases.iter().flat_map(|case| {
            let holes = case.low - std::mem::replace(&mut unfilled, case.high.wrapping_add(1));
            (0..holes).map(|_| switch.default).chain((case.low..=case.high).map(|_| case.target))
        });
        let table = self.asm.jump_table(entries);
        self.asm.lea(base, Mem::label(table));
        self.asm.binary(opcode::sign_extend(Size::Long, Size::Quad), target, Mem::indexed(base, index, 2));
        self.asm.binary(Alu::Add.load(Size::Quad), target, base);
        self.asm.unary(opcode::JUMP, target);
    }
}
