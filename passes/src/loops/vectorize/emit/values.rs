//! Writes the vectors of nodes.
//!
//! In a step, a node has a lane for each of the step's rounds. If those do not fit one vector, they take several
//! *parts*. Each part is written when it is first needed, which keeps few of them alive at once.

use super::super::graph::{Id, Kind};
use super::super::memory::price;
use super::super::plan::Plan;
use super::super::stages::Stage;
use super::state::Gathered;
use super::{Site, Values};
use crate::Cursor;
use hashbrown::HashMap;
use luffer_ir::Opcode::{self, *};
use luffer_ir::{BOOL, Bits, Block, Condition, Costs, Family, Flags, Function, I16, I32, I64, InstData, Type, Value};

pub(super) struct Emitter<'a> {
    pub(super) function: &'a mut Function,
    pub(super) costs: &'a dyn Costs,
    pub(super) plan: &'a Plan,
    pub(super) starts: &'a [Value],
    pub(super) stage: Stage,
    /// Where what is the same in every round goes, and where the rest does.
    pub(super) setup: Block,
    pub(super) block: Block,
    /// How many rounds of the original ran before this round, and how many more before this step.
    pub(super) round: Value,
    pub(super) first: u32,
    /// How many rounds are left, if some lanes are off.
    pub(super) left: Option<Value>,
    /// False once something was needed that has no vector form.
    pub(super) is_possible: bool,
    /// The parts that this step has written.
    pub(super) parts: HashMap<(Id, u32), Value>,
    pub(super) loaded: HashMap<(usize, u32), Value>,
    /// The loads since the last store.
    pub(super) loads: HashMap<(InstData, Type), Value>,
    pub(super) gathered: Gathered,
    scalars: HashMap<Id, Value>,
    numbers: HashMap<(InstData, Type), Value>,
}

pub(super) fn vector(lane: Type, count: u32) -> Type {
    Type::vector(lane, count).expect("a stage has enough lanes for every value")
}

impl<'a> Emitter<'a> {
    pub(super) fn new(
        function: &'a mut Function,
        site: Site<'a>,
        stage: Stage,
        [setup, block]: [Block; 2],
        round: Value,
        left: Option<Value>,
    ) -> Self {
        let Site { costs, plan, starts } = site;
        Self {
            function,
            costs,
            plan,
            starts,
            stage,
            setup,
            block,
            round,
            first: 0,
            left,
            is_possible: true,
            parts: HashMap::new(),
            loaded: HashMap::new(),
            loads: HashMap::new(),
            gathered: Gathered::default(),
            scalars: HashMap::new(),
            numbers: HashMap::new(),
        }
    }

    pub(super) fn type_of(&self, value: Value) -> Type {
        self.function.type_of(value)
    }

    /// The type of each part of a value with such lanes.
    pub(super) fn part_type(&self, lane: Type) -> Type {
        vector(lane, self.stage.lanes.min(self.costs.vector_bits() / lane.bits()))
    }

    pub(super) fn part_count(&self, lane: Type) -> u32 {
        self.stage.lanes / self.part_type(lane).lanes()
    }

    /// The round of a lane of this step, counted from `self.round`.
    pub(super) fn round_of(&self, lane: u32) -> u32 {
        self.first + if self.plan.is_descending { self.stage.lanes - 1 - lane } else { lane }
    }

    /// A pure operation, written once, and before the loop if it can be.
    pub(super) fn make(&mut self, data: InstData, ty: Type) -> Value {
        if let Some(&known) = self.numbers.get(&(data, ty)) {
            return known;
        }
        let varies = |&operand: &Value| self.function.defining_block(operand) == Some(self.block);
        let block = if self.function.operands_of(&data).iter().any(varies) { self.block } else { self.setup };
        let value = Cursor::at_end(self.function, block).value(data, ty);
        self.numbers.insert((data, ty), value);
        value
    }

    pub(super) fn unary(&mut self, opcode: Opcode, operand: Value, ty: Type) -> Value {
        self.make(InstData::new(opcode, &[operand]), ty)
    }

    pub(super) fn binary(&mut self, opcode: Opcode, a: Value, b: Value) -> Value {
        self.make(InstData::new(opcode, &[a, b]), self.type_of(a))
    }

    pub(super) fn binary_with(&mut self, opcode: Opcode, a: Value, b: i64) -> Value {
        if b == 0 && matches!(opcode, Add | PtrAdd | ShiftLeft) {
            return a;
        }
        let b = self.function.int(if opcode == PtrAdd { I64 } else { self.type_of(a) }, b);
        self.binary(opcode, a, b)
    }

    pub(super) fn scale(&mut self, value: Value, factor: i64) -> Value {
        match factor.count_ones() {
            1 => self.binary_with(ShiftLeft, value, factor.trailing_zeros().into()),
            _ => self.binary_with(Mul, value, factor),
        }
    }

    pub(super) fn compare(&mut self, condition: Condition, a: Value, b: Value) -> Value {
        self.make(InstData::compare(condition, a, b), self.type_of(a).comparison())
    }

    /// `a` where a `bool` or a mask is set, and `b` elsewhere.
    pub(super) fn choose(&mut self, test: Value, a: Value, b: Value) -> Value {
        self.make(
            InstData::new(if self.type_of(test) == BOOL { Select } else { Blend }, &[test, a, b]),
            self.type_of(a),
        )
    }

    pub(super) fn cast(&mut self, value: Value, ty: Type) -> Value {
        if self.type_of(value) == ty { value } else { self.unary(Bitcast, value, ty) }
    }

    /// A scalar integer or `bool` as an integer of any width.
    pub(super) fn resize(&mut self, value: Value, ty: Type, is_signed: bool) -> Value {
        match self.type_of(value) {
            from if from == ty => value,
            from if from.bits() > ty.bits() => self.unary(Truncate, value, ty),
            _ => self.unary(if is_signed { SignExtend } else { ZeroExtend }, value, ty),
        }
    }

    pub(super) fn constant(&mut self, ty: Type, lane: &dyn Fn(u32) -> i64) -> Value {
        let lanes = (0..ty.lanes()).map(|index| lane(index) as u128 & ty.lane().mask());
        self.function.vector_constant(ty, &Bits::from_lanes(ty, lanes))
    }

    /// A node that is the same in every round.
    pub(super) fn scalar(&mut self, id: Id) -> Value {
        if let Some(&known) = self.scalars.get(&id) {
            return known;
        }
        let node = self.plan.graph[id];
        let value = match node.kind {
            Kind::Constant(bits) => self.function.constant(node.ty, bits.into()),
            Kind::Invariant(value) => Cursor::at_end(self.function, self.setup).reinterpret(value, node.ty),
            Kind::Load(number) => self.load_fixed(number),
            Kind::Operation(mut data) => {
                for index in 0..data.opcode.operand_count().into() {
                    data.set_operand(index, self.scalar(data.operand(index)));
                }
                self.make(data.with_flags(Flags::NONE), node.ty)
            }
            Kind::Counter(_) | Kind::Carried(_) | Kind::Splat(_) | Kind::Pair(_) => {
                unreachable!("it differs from round to round")
            }
        };
        self.scalars.insert(id, value);
        value
    }

    pub(super) fn all_parts(&mut self, id: Id) -> Values {
        (0..self.part_count(self.plan.graph[id].ty)).map(|index| self.part(id, index)).collect()
    }

    pub(super) fn part(&mut self, id: Id, index: u32) -> Value {
        if let Some(&known) = self.parts.get(&(id, index)) {
            return known;
        }
        let node = self.plan.graph[id];
        let ty = self.part_type(node.ty);
        let value = match node.kind {
            Kind::Constant(bits) => self.function.splat_constant(ty, bits.into()),
            Kind::Splat(uniform) => {
                let value = self.scalar(uniform);
                let lane = self.resize(value, node.ty, true);
                self.unary(Splat, lane, ty)
            }
            Kind::Pair(halves) => self.pair(halves, ty, index),
            Kind::Counter(number) => self.counter(number, ty, index),
            Kind::Carried(number) => self.carried(number, index),
            Kind::Load(number) => self.load(number, index),
            Kind::Operation(data) => self.operation(id, data, ty, index),
            Kind::Invariant(_) => unreachable!("it has become a splat"),
        };
        self.parts.insert((id, index), value);
        value
    }

    /// Some lanes of a node, as one vector.
    pub(super) fn slice(&mut self, id: Id, first: u32, count: u32) -> Value {
        let node = self.plan.graph[id];
        let each = self.part_type(node.ty).lanes();
        if count > each {
            let [low, high] = [first, first + count / 2].map(|first| self.slice(id, first, count / 2));
            return self.join(low, high);
        }
        if count < each
            && let Kind::Load(number) = node.kind
            && let Some(loaded) = self.load_directly(number, first, count)
        {
            return loaded;
        }
        let whole = self.part(id, first / each);
        self.take(whole, first % each, count)
    }

    /// A counter's value in some round, and its step. The one after the shape's own counts the rounds from one.
    pub(super) fn counter_value(&mut self, number: usize, round: Value, ty: Type) -> (Value, Value) {
        let (counters, steppings) = (self.plan.shape.counted.counters(), &self.plan.shape.steppings);
        let (start, step) = match counters.get(number) {
            Some(counter) => (counter.start, self.function.int(ty, counter.step)),
            None => steppings
                .get(number - counters.len())
                .map_or((self.function.int(ty, 1), self.function.int(ty, 1)), |each| (each.start, each.step)),
        };
        let [start, step, round] = [start, step, round].map(|value| self.resize(value, ty, false));
        let moved = match self.function.signed_constant(step) {
            Some(step) => self.scale(round, step),
            None => self.binary(Mul, round, step),
        };
        (if self.function.unsigned_constant(start) == Some(0) { moved } else { self.binary(Add, moved, start) }, step)
    }

    fn counter(&mut self, number: usize, ty: Type, index: u32) -> Value {
        let (now, step) = self.counter_value(number, self.round, ty.lane());
        let rounds: Vec<u32> = (0..ty.lanes()).map(|lane| self.round_of(index * ty.lanes() + lane)).collect();
        let rounds = self.constant(ty, &|lane| rounds[lane as usize].into());
        let [all, steps] = [now, step].map(|value| self.unary(Splat, value, ty));
        let ramp = self.binary(Mul, rounds, steps);
        self.binary(Add, all, ramp)
    }

    fn operation(&mut self, id: Id, mut data: InstData, ty: Type, index: u32) -> Value {
        let (graph, count) = (&self.plan.graph, ty.lanes());
        let source = graph[data.operand(0)].ty;
        let is_in_register = graph[data.operand(0)].is_mask && self.costs.has_mask_registers();
        match data.opcode.family() {
            _ if data.opcode == Truncate && is_in_register => return self.convert_parts(&data, ty, index),
            _ if matches!(data.opcode, Truncate | SignedNarrow | UnsignedNarrow) => {
                return self.halve(&data, ty, index);
            }
            Family::Resize(_) => return self.extend(&data, ty, index),
            Family::ToFloat(_) | Family::ToInteger(_) if source.bits() <= ty.lane().bits() => {
                let operand = self.slice(data.operand(0), index * count, count);
                return self.unary(data.opcode, operand, ty);
            }
            Family::ToFloat(_) | Family::ToInteger(_) => return self.convert_parts(&data, ty, index),
            _ if data.opcode == SignedDot => {
                let [a, b] = [0, 1].map(|side| self.part(data.operand(side), index));
                let halves = [a, b].map(|pairs| self.cast(pairs, ty.with_lanes_of(I16)));
                return self.make(InstData::new(SignedDot, &halves), ty);
            }
            _ => {}
        }
        let operands = graph.operands(id);
        operands
            .iter()
            .enumerate()
            .for_each(|(position, &operand)| data.set_operand(position, self.part(operand, index)));
        let short = (data.opcode == Mul).then(|| self.short_product(operands, &data, ty)).flatten();
        short.unwrap_or_else(|| self.make(data, ty))
    }

    /// Converts to narrower lanes, a part of the operand at a time.
    fn convert_parts(&mut self, data: &InstData, ty: Type, index: u32) -> Value {
        let each = self.part_type(self.plan.graph[data.operand(0)].ty).lanes();
        let convert = |piece: u32| {
            let operand = self.part(data.operand(0), index * ty.lanes() / each + piece);
            self.unary(data.opcode, operand, vector(ty.lane(), each))
        };
        let mut pieces: Values = (0..ty.lanes() / each).map(convert).collect();
        while pieces.len() > 1 {
            pieces = pieces.chunks(2).map(|pair| self.join(pair[0], pair[1])).collect();
        }
        pieces[0]
    }

    fn pair(&mut self, halves: [Id; 2], ty: Type, index: u32) -> Value {
        let (each, first) = (self.part_type(I16).lanes(), index * ty.lanes());
        let [low, high] = halves.map(|id| self.part(id, first / each));
        let lanes: Vec<u8> =
            (0..2 * ty.lanes()).map(|lane| (first % each + lane / 2 + lane % 2 * each) as u8).collect();
        let paired = self.shuffle(low, high, &lanes);
        self.cast(paired, ty)
    }

    /// A product of numbers that fill only half of their lanes.
    fn short_product(&mut self, factors: &[Id], data: &InstData, ty: Type) -> Option<Value> {
        let (graph, halves, [a, mut b]) = (&self.plan.graph, ty.narrowed()?, [data.operand(0), data.operand(1)]);
        let fit = |is_signed: bool| factors.iter().all(|&id| graph.fits(id, halves.lane().bits(), is_signed));
        let opcode = match ty.lane() {
            I64 if fit(false) => UnsignedMulEven,
            I64 if fit(true) => SignedMulEven,
            I32 if fit(true) => SignedDot,
            _ => return None,
        };
        // A dot product also multiplies the upper halves, so one of those must be zero.
        let needs_mask = opcode == SignedDot && !factors.iter().any(|&id| graph.fits(id, 16, false));
        let cost = price(self.costs, opcode, halves, ty)? + u32::from(needs_mask);
        if price(self.costs, Mul, ty, ty).is_some_and(|whole| whole < cost) {
            return None;
        }
        if needs_mask {
            b = self.binary_with(And, b, I16.mask() as i64);
        }
        let [a, b] = [a, b].map(|value| self.cast(value, halves));
        Some(self.make(InstData::new(opcode, &[a, b]), ty))
    }

    fn extend(&mut self, data: &InstData, ty: Type, index: u32) -> Value {
        let (operand, count) = (data.operand(0), ty.lanes());
        let node = self.plan.graph[operand];
        if let Kind::Load(number) = node.kind
            && let Some(extended) = self.load_extended(number, data.opcode, ty, index)
        {
            return extended;
        }
        let whole = self.part_type(node.ty);
        // The narrowest vectors have their halves paired with something sooner than extracted.
        let is_half = (whole.bits(), ty.bits(), whole.lanes()) == (128, 128, 2 * count);
        let is_paired = node.is_mask || (data.opcode == ZeroExtend && index % 2 == 1);
        if is_half && is_paired && !matches!(node.kind, Kind::Load(_)) && !self.costs.has_mask_registers() {
            let low = self.part(operand, index / 2);
            let high = if data.opcode == ZeroExtend { self.function.int(whole, 0) } else { low };
            let paired = self.zip(low, high, index % 2);
            return self.cast(paired, ty);
        }
        let narrow = self.slice(operand, index * count, count);
        self.unary(data.opcode, narrow, ty)
    }

    /// Narrows lanes to half their width, by the cheapest way that gives their values.
    fn halve(&mut self, data: &InstData, ty: Type, index: u32) -> Value {
        let (graph, operand) = (&self.plan.graph, data.operand(0));
        let wide = self.part_type(graph[operand].ty);
        let packed = wide.with_lanes_of(ty.lane());
        let is_pair = wide.lanes() < ty.lanes();
        let [a, b] = [0, 1].map(|half| self.part(operand, if is_pair { 2 * index + half } else { index }));
        let evens: Vec<u8> = (0..ty.lanes() as u8).map(|lane| 2 * lane).collect();
        let plain =
            if is_pair { Some(self.costs.shuffle_cost(packed, &evens)) } else { price(self.costs, Truncate, wide, ty) };
        let is_cheap = |opcode: Opcode| {
            price(self.costs, opcode, wide, packed).is_some_and(|cost| plain.is_none_or(|plain| cost <= plain))
        };
        let opcode = match data.opcode {
            Truncate if graph.fits(operand, ty.lane().bits(), true) && is_cheap(SignedNarrow) => SignedNarrow,
            Truncate if graph.fits(operand, ty.lane().bits(), false) && is_cheap(UnsignedNarrow) => UnsignedNarrow,
            opcode => opcode,
        };
        if opcode != Truncate {
            let both = self.make(InstData::new(opcode, &[a, b]), packed);
            self.take(both, 0, ty.lanes())
        } else if is_pair {
            let [a, b] = [a, b].map(|value| self.cast(value, packed));
            self.shuffle(a, b, &evens)
        } else {
            self.unary(Truncate, a, ty)
        }
    }

    /// The mask of the lanes whose round is to run, given each lane's round. Nothing if all are.
    pub(super) fn active(&mut self, ty: Type, rounds: &[u32]) -> Option<Value> {
        let (left, ty) = (self.left?, ty.comparison());
        let left = self.resize(left, ty.lane(), false);
        let (all, rounds) = (self.unary(Splat, left, ty), self.constant(ty, &|lane| rounds[lane as usize].into()));
        Some(self.compare(Condition::SignedGreater, all, rounds))
    }

    /// The same, for a part.
    pub(super) fn active_part(&mut self, ty: Type, index: u32) -> Option<Value> {
        self.left?;
        let rounds: Vec<u32> = (0..ty.lanes()).map(|lane| self.round_of(index * ty.lanes() + lane)).collect();
        self.active(ty, &rounds)
    }

    /// Both masks, where nothing stands for all lanes.
    pub(super) fn both(&mut self, a: Option<Value>, b: Option<Value>) -> Option<Value> {
        a.zip(b).map(|(a, b)| self.binary(And, a, b)).or(a).or(b)
    }
}
