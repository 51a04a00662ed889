//! Widens narrow counters that index memory, and makes addresses cheap to compute in each round.
//!
//! **Needs** `hoist`, and a clean-up afterwards. **Guarantees** that a linear address becomes an invariant base plus
//! a 64-bit counter scaled by 1, 2, 4 or 8, which an address mode computes for free, or else a pointer that steps.
//! Each base and pointer takes a register, so loops with calls get only the widening. **Costs** a walk over each loop.

use super::Nest;
use super::counting::{Counted, Counter};
use super::linear::{Leaf, Linear, Term};
use crate::Cursor;
use crate::analysis::ColdBlocks;
use crate::{Context, FunctionPass, Preserved};
use luffer_ir::{Costs, Extension, Flags, Function, I32, I64, Inst, InstData, Opcode, Value};

/// The most bases and pointers that one loop gets.
const MOST_ADDRESSES: usize = 6;

/// A 64-bit counter that stands for a narrow one.
#[derive(Clone, Copy)]
struct Widened {
    narrow: Counter,
    extension: Extension,
    parameter: Value,
    next: Value,
}

impl Widened {
    /// Whether it equals the narrow counter extended so.
    fn matches(&self, extension: Extension) -> bool {
        let is_natural = self.narrow.survives(Extension::Sign) && self.narrow.survives(Extension::Zero);
        self.extension == extension || is_natural
    }

    fn stand_in(&self, value: Value) -> Option<Value> {
        [(self.narrow.parameter, self.parameter), (self.narrow.next, self.next)]
            .into_iter()
            .find_map(|(narrow, wide)| (narrow == value).then_some(wide))
    }
}

/// The `strength` pass.
#[derive(Default)]
pub(crate) struct Strength {
    insts: Vec<Inst>,
    widened: Vec<Widened>,
    /// The addresses that are computed at the top of the header.
    addresses: Vec<(Linear, Value)>,
}

impl FunctionPass for Strength {
    fn run(&mut self, function: &mut Function, context: &Context<'_>) -> Preserved {
        let Some(nest) = Nest::prepare(function, context) else { return Preserved::Everything };
        let inst_count = function.inst_count();
        for this in nest.affordable() {
            let Some(counted) = Counted::find(function, &nest, this) else { continue };
            let mut insts = std::mem::take(&mut self.insts);
            insts.clear();
            insts.extend(nest.insts(function, this));
            let is_warm_call = |&inst: &Inst| {
                function.opcode(inst).is_call()
                    && !context.analysis::<ColdBlocks>(function).contains(function.block_of(inst))
            };
            if nest.is_innermost(this) && !insts.iter().any(is_warm_call) {
                insts.iter().for_each(|&inst| _ = self.reduce(function, context.costs(), &nest, &counted, inst));
            }
            insts.iter().for_each(|&inst| _ = self.remove_extension(function, &counted, inst));
            if !self.widened.is_empty() {
                insts.iter().for_each(|&inst| _ = self.widen_comparison(function, &nest, &counted, inst));
            }
            self.widened.drain(..).for_each(|widened| retire(function, &counted, widened));
            self.addresses.clear();
            self.insts = insts;
        }
        nest.preserved.and(Preserved::Graph.when(function.inst_count() != inst_count))
    }
}

/// Adds a parameter to the header, with its first value and, once it exists, its next.
fn add_counter(
    function: &mut Function,
    counted: &Counted,
    start: Value,
    next: impl FnOnce(&mut Function, Value) -> Value,
) -> (Value, Value) {
    let parameter = function.add_parameter(counted.header, function.type_of(start));
    let next = next(function, parameter);
    function.append_edge_arguments(counted.preheader, 0, &[start]);
    function.append_edge_arguments(counted.latch.block, counted.latch.edge as usize, &[next]);
    (parameter, next)
}

fn top_of_header<'a>(function: &'a mut Function, counted: &Counted) -> Cursor<'a> {
    let first = function.first_inst(counted.header).expect("a block has a terminator");
    Cursor::before(function, first)
}

impl Strength {
    /// The 64-bit form of a counter. Each is widened in one way only.
    fn widen(
        &mut self,
        function: &mut Function,
        counted: &Counted,
        Leaf { value, extension }: Leaf,
    ) -> Option<Widened> {
        let narrow = *counted.counters.iter().find(|each| value == each.parameter || value == each.next)?;
        if let Some(known) = self.widened.iter().find(|each| each.narrow.parameter == narrow.parameter) {
            return known.matches(extension).then_some(*known);
        }
        let increment = function.defining_inst(narrow.next)?;
        if !narrow.survives(extension) || function.type_of(value) != I32 {
            return None;
        }
        let start = Leaf { value: narrow.start, extension }.emit(&mut Cursor::at_end(function, counted.preheader));
        let (parameter, next) = add_counter(function, counted, start, |function, parameter| {
            let operands = [parameter, function.int(I64, narrow.step)];
            function.emit_before(
                increment,
                InstData::new(Opcode::Add, &operands).with_flags(Flags::NO_SIGNED_WRAP),
                I64,
            )
        });
        self.widened.push(Widened { narrow, extension, parameter, next });
        self.widened.last().copied()
    }

    /// Rewrites the address of a load or store, if that saves work in the loop.
    fn reduce(
        &mut self,
        function: &mut Function,
        costs: &dyn Costs,
        nest: &Nest,
        counted: &Counted,
        access: Inst,
    ) -> Option<()> {
        if !matches!(function.opcode(access), Opcode::Load | Opcode::Store) {
            return None;
        }
        let linear = Linear::of_access(function, nest, counted, access)?;
        linear.moving(counted).next()?;
        let known = self
            .addresses
            .iter()
            .find_map(|(other, address)| Some((*address, i32::try_from(other.distance_to(function, &linear)?).ok()?)));
        let (address, offset) = match known {
            Some(known) => known,
            None => {
                let offset = i32::try_from(linear.offset).ok()?;
                let is_frequent = nest.runs_every_round(counted.this, function.block_of(access));
                let linear = Linear { offset: 0, ..linear };
                let address = self.materialize(function, costs, counted, &linear, is_frequent)?;
                self.addresses.push((linear, address));
                (address, offset)
            }
        };
        let data = function.data_mut(access);
        data.set_operand(0, address);
        *data = data.with_immediate(offset as u32);
        Some(())
    }

    fn materialize(
        &mut self,
        function: &mut Function,
        costs: &dyn Costs,
        counted: &Counted,
        linear: &Linear,
        is_frequent: bool,
    ) -> Option<Value> {
        if self.addresses.len() >= MOST_ADDRESSES {
            return None;
        }
        let moving: smallvec::SmallVec<[Term; 2]> = linear.moving(counted).map(|(term, _)| term).collect();
        if let [term @ Term { leaf, factor: None, scale }] = *moving
            && costs.is_index_scale(scale)
            && counted.counter(linear.base).is_none()
        {
            let index = match leaf.extension {
                Extension::None if linear.terms.len() == 1 => return None,
                Extension::None => leaf.value,
                Extension::Sign | Extension::Zero => self.widen(function, counted, leaf)?.parameter,
            };
            let mut fixed = linear.clone();
            fixed.terms.retain(|other| *other != term);
            let base = fixed.emit_start(&mut Cursor::at_end(function, counted.preheader), counted);
            let mut cursor = top_of_header(function, counted);
            let bytes = cursor.scale(index, term.scale);
            return Some(cursor.binary(Opcode::PtrAdd, base, bytes));
        }
        if !is_frequent {
            return None;
        }
        let mut cursor = Cursor::at_end(function, counted.preheader);
        let (start, stride) = (linear.emit_start(&mut cursor, counted), linear.emit_stride(&mut cursor, counted));
        let (pointer, _) = add_counter(function, counted, start, |function, pointer| {
            Cursor::at_end(function, counted.latch.block).binary(Opcode::PtrAdd, pointer, stride)
        });
        Some(pointer)
    }

    fn remove_extension(&mut self, function: &mut Function, counted: &Counted, inst: Inst) -> Option<()> {
        let extension = match function.opcode(inst) {
            Opcode::SignExtend => Extension::Sign,
            Opcode::ZeroExtend => Extension::Zero,
            _ => return None,
        };
        let (value, result) = (function.resolve(function.operands(inst)[0]), function.result(inst));
        if function.type_of(result) != I64 {
            return None;
        }
        let wide = self.widen(function, counted, Leaf { value, extension })?.stand_in(value)?;
        function.replace(result, wide);
        function.remove(inst);
        Some(())
    }

    fn widen_comparison(&self, function: &mut Function, nest: &Nest, counted: &Counted, inst: Inst) -> Option<()> {
        let data = *Some(function.data(inst)).filter(|data| data.opcode == Opcode::Compare)?;
        let side = usize::from(nest.is_invariant(function, counted.this, data.operand(0)));
        let (narrow, bound) = (function.resolve(data.operand(side)), function.resolve(data.operand(1 - side)));
        let (widened, wide) = self.widened.iter().find_map(|each| Some((each, each.stand_in(narrow)?)))?;
        let extension = match data.condition() {
            condition if condition.is_equality() => widened.extension,
            condition if condition.is_signed() => Extension::Sign,
            _ => Extension::Zero,
        };
        if !widened.matches(extension) || !nest.is_invariant(function, counted.this, bound) {
            return None;
        }
        let bound = Leaf { value: bound, extension }.emit(&mut Cursor::at_end(function, counted.preheader));
        function.data_mut(inst).set_operand(side, wide);
        function.data_mut(inst).set_operand(1 - side, bound);
        Some(())
    }
}

/// Replaces a narrow counter by the low half of the wide one.
fn retire(function: &mut Function, counted: &Counted, Widened { narrow, parameter, next, .. }: Widened) {
    let position = function.parameters(counted.header).iter().position(|&each| each == narrow.parameter);
    let keep = |index: usize| Some(index) != position;
    function.retain_parameters(counted.header, keep);
    function.retain_edge_arguments(counted.preheader, 0, keep);
    function.retain_edge_arguments(counted.latch.block, counted.latch.edge as usize, keep);
    let low = top_of_header(function, counted).resize(parameter, I32);
    function.replace(narrow.parameter, low);
    if let Some(increment) = function.defining_inst(narrow.next) {
        let low = Cursor::before(function, increment).resize(next, I32);
        function.replace(narrow.next, low);
        function.remove(increment);
    }
}
