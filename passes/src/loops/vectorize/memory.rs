//! The loads and stores of a loop: how each moves through memory, and which are made together.

use super::graph::{Id, Kind};
use super::reader::{Reader, lane_for};
use super::shape::{ALWAYS, Outcomes, Shape, Stepping};
use crate::loops::Nest;
use crate::loops::counting::Counted;
use crate::loops::linear::{Leaf, Linear, Term};
use luffer_ir::{
    Costs, Definition, Extension, Function, I32, Inst, InstData, Opcode, PTR, Type, Value, sort_by_number,
};
use smallvec::SmallVec;

/// The most elements that a group moves on by in a round.
const MOST_INTERLEAVED: i64 = 8;
/// The farthest that a stream moves in a round, and that its accesses lie from its address. Offsets then fit an `i32`.
const FARTHEST: i64 = 1 << 20;

/// An address that moves by a constant. All accesses at a constant distance from it share it.
pub(super) struct Stream {
    pub(super) address: Linear,
    pub(super) stride: i64,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    /// A load from one place.
    Fixed,
    /// A member of the group with this number.
    Grouped(usize),
    /// It moves in steps that suit no group, so each lane is reached by itself.
    Spread,
    /// A load at `index * scale` bytes past its stream.
    Indexed { index: Id, scale: u32 },
    /// A store to the next free element, which this carried parameter counts or points to.
    Packed(usize),
}

pub(super) struct Access {
    pub(super) inst: Inst,
    pub(super) ty: Type,
    pub(super) stream: usize,
    pub(super) offset: i64,
    pub(super) form: Form,
    /// The rounds in which it matters.
    pub(super) outcomes: Outcomes,
    /// Whether it is made, unless it may be made in every round.
    pub(super) guard: Option<Id>,
    /// What it writes.
    pub(super) value: Option<Id>,
    /// When the vector loop makes it. That is its number plus one, unless it has moved.
    pub(super) time: usize,
}

impl Access {
    pub(super) fn size(&self) -> i64 {
        self.ty.bytes().into()
    }

    pub(super) fn index(&self) -> Option<Id> {
        if let Form::Indexed { index, .. } = self.form { Some(index) } else { None }
    }
}

/// One element of each round of a group.
#[derive(Clone, Copy)]
pub(super) struct Member {
    pub(super) guard: Option<Id>,
    pub(super) value: Option<Id>,
    outcomes: Outcomes,
}

/// Loads or stores of neighbouring elements, which whole vectors cover. A contiguous access is a group of one.
pub(super) struct Group {
    /// The access that says its type and stream, and whether it writes.
    pub(super) first: usize,
    /// Where its lowest element lies, from the stream's address.
    pub(super) offset: i64,
    /// The elements that a round moves past, the lowest first. Some may be gaps.
    pub(super) members: SmallVec<[Option<Member>; 4]>,
}

#[derive(Default)]
pub(super) struct Memory {
    pub(super) streams: Vec<Stream>,
    pub(super) accesses: Vec<Access>,
    pub(super) groups: Vec<Group>,
    /// Invariants that are taken to be these numbers, so that some stride is a constant. They are tested at run time.
    pub(super) assumptions: SmallVec<[(Value, i64); 2]>,
}

impl Memory {
    /// Makes counters of the parameters that move addresses by an invariant, which is assumed to be one element.
    pub(super) fn assume_unit_steps(&mut self, function: &Function, nest: &Nest, shape: &mut Shape) {
        for Stepping { parameter, start, next, step: stride } in shape.steppings.clone() {
            let direct = shape.accesses.iter().filter(|&&inst| function.operands(inst)[0] == parameter);
            let size = direct.map(|&inst| function.type_of(function.accessed_value(inst)).bytes()).max().unwrap_or(1);
            let step = unit_value(function, stride, 3).max(size.into());
            let mut counted = shape.counted.clone();
            counted.assume_counter(function, parameter, start, next, step);
            let is_linear = |counted: &Counted, inst: Inst| Linear::of_access(function, nest, counted, inst).is_some();
            if shape.accesses.iter().any(|&inst| is_linear(&counted, inst) && !is_linear(&shape.counted, inst)) {
                shape.counted = counted;
                shape.steppings.retain(|other| other.parameter != parameter);
                self.assumptions.push((stride, step));
            }
        }
    }

    /// Reads every access, and defines the loads' nodes. `None` if one has no vector form.
    pub(super) fn read(&mut self, reader: &mut Reader<'_>) -> Option<()> {
        let (function, shape) = (reader.function, reader.shape);
        let address = |&inst: &Inst| Linear::of_access(function, reader.nest, &shape.counted, inst);
        let addresses: Vec<Option<Linear>> = shape.accesses.iter().map(address).collect();
        for (number, &inst) in shape.accesses.iter().enumerate() {
            let (data, is_store) = (function.accessed_value(inst), function.opcode(inst) == Opcode::Store);
            // In a vector, a pointer would forget its object.
            let ty = lane_for(function.type_of(data)).filter(|_| !is_store || function.type_of(data) != PTR)?;
            let (address, form) = match &addresses[number] {
                Some(address) => (address.clone(), Form::Spread),
                None => indexed(reader, inst, ty)?,
            };
            let outcomes = shape.outcomes(function.block_of(inst));
            let is_safe = !is_store && form == Form::Spread && reached(reader, &addresses, number) == ALWAYS;
            let guard = if is_safe { None } else { reader.guard(function.block_of(inst))? };
            let (stream, offset) = self.stream_of(function, &shape.counted, address)?;
            let is_fixed = form == Form::Spread && self.streams[stream].stride == 0;
            let (form, mut value) = (if is_fixed { Form::Fixed } else { form }, None);
            match form {
                Form::Fixed if is_store || guard.is_some() => return None,
                Form::Spread if is_store && self.streams[stream].stride.abs() < ty.bytes().into() => return None,
                Form::Indexed { index, .. } => reader.define_load(number, &[guard, Some(index)], false)?,
                _ if is_store => value = Some(reader.node(data).map(|id| reader.graph.resize(id, ty, false))?),
                _ => reader.define_load(number, &[guard], is_fixed)?,
            }
            self.accesses.push(Access { inst, ty, stream, offset, form, outcomes, guard, value, time: number + 1 });
        }
        let mut order: Vec<usize> = (0..self.accesses.len()).collect();
        sort_by_number(&mut order, |&number| self.accesses[number].offset * self.stride_of(number).signum());
        order.into_iter().for_each(|number| _ = self.start_group(reader, number));
        (!self.stores_blocks()).then_some(())
    }

    /// Whether a round stores a row of neighbours that is too long for a group. `pack` does that in whole vectors,
    /// where this pass would go lane by lane.
    fn stores_blocks(&self) -> bool {
        let stores = || self.accesses.iter().filter(|access| access.form == Form::Spread && access.value.is_some());
        let is_at = |first: &Access, lane: i64| {
            stores().any(|other| (other.stream, other.offset) == (first.stream, first.offset + lane * first.size()))
        };
        stores().any(|first| (1..MOST_INTERLEAVED).all(|lane| is_at(first, lane)))
    }

    pub(super) fn stride_of(&self, access: usize) -> i64 {
        self.streams[self.accesses[access].stream].stride
    }

    /// The stream of an address, and its distance from that.
    fn stream_of(&mut self, function: &Function, counted: &Counted, address: Linear) -> Option<(usize, i64)> {
        let near = |stream: &Stream| {
            stream.address.distance_to(function, &address).filter(|far| far.unsigned_abs() < FARTHEST as u64)
        };
        if let Some(known) = self.streams.iter().enumerate().find_map(|(number, stream)| Some((number, near(stream)?)))
        {
            return Some(known);
        }
        let mut stride = counted.counter(address.base).map_or(0, |counter| counter.step);
        for (term, step) in address.moving(counted) {
            stride = stride.checked_add(term.scale.checked_mul(step)?)?;
            if let Some(factor) = term.factor.filter(|factor| !self.assumptions.contains(&(factor.value, 1))) {
                self.assumptions.push((factor.value, 1));
            }
        }
        self.streams
            .push(Stream { address, stride: Some(stride).filter(|stride| stride.unsigned_abs() < FARTHEST as u64)? });
        Some((self.streams.len() - 1, 0))
    }

    /// Makes a group of an access and those that lie ahead of it by less than a round.
    fn start_group(&mut self, reader: &mut Reader<'_>, first: usize) -> Option<()> {
        let (leader, stride) = (&self.accesses[first], self.stride_of(first));
        let (size, is_store) = (leader.size(), leader.value.is_some());
        let factor = stride.abs() / size;
        if leader.form != Form::Spread || stride % size != 0 || factor > MOST_INTERLEAVED {
            return None;
        }
        let offset = if stride > 0 { leader.offset } else { leader.offset - (factor - 1) * size };
        let mut group = Group { first, offset, members: smallvec::smallvec![None; factor as usize] };
        let mut numbers = SmallVec::<[usize; 8]>::new();
        for (number, other) in self.accesses.iter().enumerate() {
            let distance = other.offset - offset;
            let is_like = (other.form, other.stream, other.ty, other.value.is_some())
                == (Form::Spread, leader.stream, leader.ty, is_store);
            if !is_like || !(0..stride.abs()).contains(&distance) || distance % size != 0 {
                continue;
            }
            let member = &mut group.members[(distance / size) as usize];
            let own = Member { guard: other.guard, value: other.value, outcomes: other.outcomes };
            *member = Some(match *member {
                // A second load of a contiguous element is as cheap where it stands.
                _ if !is_store && (other.guard != leader.guard || (factor == 1 && number != first)) => continue,
                Some(earlier) if is_store && earlier.outcomes & own.outcomes != 0 => continue,
                Some(earlier) if is_store => either(reader, earlier, own)?,
                _ => own,
            });
            numbers.push(number);
        }
        let has_masks = || can_mask(reader.costs, Opcode::MaskedStore, leader.ty);
        if is_store && group.members.iter().any(Option::is_none) && !has_masks() {
            return None;
        }
        let time = 1 + *if is_store { numbers.last() } else { numbers.first() }?;
        for number in numbers {
            (self.accesses[number].form, self.accesses[number].time) = (Form::Grouped(self.groups.len()), time);
        }
        self.groups.push(group);
        Some(())
    }

    /// Whether some group reads elements that the loop does not.
    pub(super) fn reads_gaps(&self) -> bool {
        self.groups
            .iter()
            .any(|group| self.accesses[group.first].value.is_none() && group.members.iter().any(Option::is_none))
    }

    /// Whether some group reads the gap that lies before the next round's elements, so that there must be one.
    pub(super) fn needs_spare_round(&self) -> bool {
        self.groups.iter().any(|group| {
            let leader = &self.accesses[group.first];
            let last = if self.stride_of(group.first) > 0 { group.members.len() - 1 } else { 0 };
            leader.value.is_none() && leader.guard.is_none() && group.members[last].is_none()
        })
    }

    /// The least that the accesses cost for as many rounds as a vector has bits.
    pub(super) fn least_cost(&self, costs: &dyn Costs) -> u64 {
        // Each vector of a group is moved, and all but one are merged with another.
        let of_group = |group: &Group| (2 * group.members.len() as u32 - 1) * self.accesses[group.first].ty.bits();
        let by_lanes =
            self.accesses.iter().filter(|each| matches!(each.form, Form::Spread | Form::Indexed { .. })).count() as u32;
        (self.groups.iter().map(of_group).sum::<u32>() + 2 * by_lanes * costs.vector_bits()).into()
    }

    /// The most rounds that fit the stack slots which every round walks through.
    pub(super) fn most_rounds(&self, function: &Function) -> Option<u64> {
        let within = |access: &Access| {
            let stream = Some(&self.streams[access.stream]).filter(|_| access.outcomes == ALWAYS)?;
            let Definition::Slot(slot, _) = function.definition(stream.address.base) else { return None };
            function.slots[slot].size.checked_div(stream.stride.unsigned_abs()).map(|rounds| rounds + 1)
        };
        self.accesses.iter().filter_map(within).min()
    }

    /// Has a load, and the rest of its group, made before any store.
    pub(super) fn hoist(&mut self, load: usize) {
        let form = self.accesses[load].form;
        self.accesses[load].time = 0;
        let group = self.accesses.iter_mut().filter(|other| matches!(form, Form::Grouped(_)) && other.form == form);
        group.for_each(|other| other.time = 0);
    }
}

/// Whether the target has this masked access for such lanes.
pub(super) fn can_mask(costs: &dyn Costs, opcode: Opcode, lane: Type) -> bool {
    Type::vector(lane, costs.vector_bits() / lane.bits()).is_some_and(|ty| price(costs, opcode, ty, ty).is_some())
}

/// What an operation with no payload costs.
pub(super) fn price(costs: &dyn Costs, opcode: Opcode, from: Type, to: Type) -> Option<u32> {
    costs.vector_cost(&InstData::new(opcode, &[Value(0); 3][..opcode.operand_count().into()]), from, to)
}

/// Two stores to one element, of which a round makes at most one, as one store.
fn either(reader: &mut Reader<'_>, first: Member, second: Member) -> Option<Member> {
    let outcomes = first.outcomes | second.outcomes;
    let value = reader.graph.select(second.guard?, second.value?, first.value?);
    let guard =
        if outcomes == ALWAYS { None } else { Some(reader.graph.binary(Opcode::Or, first.guard?, second.guard?)) };
    Some(Member { guard, value: Some(value), outcomes })
}

/// The rounds in which some access touches all the bytes of this one. It cannot fault in those.
fn reached(reader: &Reader<'_>, addresses: &[Option<Linear>], number: usize) -> Outcomes {
    let (function, shape) = (reader.function, reader.shape);
    let outcomes = |number: usize| shape.outcomes(function.block_of(shape.accesses[number]));
    let size = |number: usize| function.type_of(function.accessed_value(shape.accesses[number])).bytes();
    let is_same = |&other: &usize| {
        let pair = addresses[number].as_ref().zip(addresses[other].as_ref());
        pair.is_some_and(|(own, other)| own.distance_to(function, other) == Some(0)) && size(other) >= size(number)
    };
    if outcomes(number) == ALWAYS {
        ALWAYS
    } else {
        (0..addresses.len()).filter(is_same).fold(0, |all, other| all | outcomes(other))
    }
}

/// What a stride is if the number in it that is not known is one.
fn unit_value(function: &Function, stride: Value, depth: u32) -> i64 {
    let data = function.defining_inst(function.resolve(stride)).filter(|_| depth > 0).map(|inst| function.data(inst));
    let scaled = data.filter(|data| matches!(data.opcode, Opcode::ShiftLeft | Opcode::Mul)).and_then(|data| {
        let number = function.signed_constant(data.operand(1)).filter(|number| (1..=64).contains(number))?;
        let factor = if data.opcode == Opcode::Mul { number } else { 1 << number.min(6) };
        Some(unit_value(function, data.operand(0), depth - 1) * factor)
    });
    scaled.filter(|&scaled| scaled <= 64).unwrap_or(1)
}

/// An address that is not linear, as an invariant one plus an index.
fn indexed(reader: &mut Reader<'_>, access: Inst, ty: Type) -> Option<(Linear, Form)> {
    let (function, data) = (reader.function, reader.function.data(access));
    let mut address =
        Linear { base: function.resolve(data.operand(0)), terms: SmallVec::new(), offset: data.offset().into() };
    let mut moving = None;
    while !reader.is_invariant(address.base) && !reader.carried.contains(&address.base) {
        let sum =
            Some(function.data(function.defining_inst(address.base)?)).filter(|sum| sum.opcode == Opcode::PtrAdd)?;
        let leaf = Leaf { value: function.resolve(sum.operand(1)), extension: Extension::None };
        match reader.is_invariant(leaf.value) {
            true => address.terms.push(Term { leaf, factor: None, scale: 1 }),
            false => moving.replace(leaf.value).is_none().then_some(())?,
        }
        address.base = function.resolve(sum.operand(0));
    }
    let is_store = data.opcode == Opcode::Store;
    if let Some(place) = reader.carried.iter().position(|&parameter| parameter == address.base) {
        address.base = reader.start_of(place);
        return (is_store && moving.is_none()).then_some((address, Form::Packed(place)));
    }
    let (mut index, mut scale) = (reader.node(moving?)?, 1);
    let graph = &mut reader.graph;
    if let Some([shifted, count]) = graph.parts(index, Opcode::ShiftLeft)
        && let Some(count @ 1..=3) = graph.constant(count)
    {
        (index, scale) = (shifted, 1 << count);
    }
    if is_store {
        let extended = graph.parts(index, Opcode::SignExtend).or_else(|| graph.parts(index, Opcode::ZeroExtend));
        let Kind::Carried(place) = graph[extended.map_or(index, |[count]| count)].kind else { return None };
        // A narrow count is checked at run time to stay where both extensions agree.
        let extension = if extended.is_some() { Extension::Zero } else { Extension::None };
        let leaf = Leaf { value: reader.start_of(place), extension };
        address.terms.push(Term { leaf, factor: None, scale: scale.into() });
        return (scale == ty.bytes() && function.type_of(leaf.value) != PTR).then_some((address, Form::Packed(place)));
    }
    if graph.is_narrow(index, 32, true) {
        index = graph.resize(index, I32, true);
    }
    Some((address, Form::Indexed { index, scale }))
}
