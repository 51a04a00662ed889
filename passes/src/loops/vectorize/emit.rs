//! Writes the vector loop of a plan.
//!
//! A scalar value becomes as many vectors as hold one lane for each round of a group. A `bool` becomes a mask, whose
//! lanes are all ones or all zeros. Lanes change width by shuffles, when a user works at another width.

use super::lanes::{Filling, Vectors, blend, every_other, integers, reversed, shuffle, vector_for, widen};
use super::plan::{Plan, VECTOR_BITS};
use super::reduction::{Combination, Reduction};
use super::widths::{Step, short_reciprocal};
use crate::Copier;
use crate::Cursor;
use crate::loops::bypass::Bypass;
use crate::loops::counting::Counter;
use luffer_ir::{BOOL, Block, Condition, Extension, Flags, Function, I16, I32X4, I64, InstData, Opcode, Type, Value};
use smallvec::SmallVec;

pub(super) fn vectorize(function: &mut Function, plan: &Plan, copier: &mut Copier) {
    let counted = &plan.counted;
    copier.start_region(function, &[counted.header]);
    let mut bypass = Bypass::start(function, counted, plan.lanes, plan.may_finish);
    let mut cursor = Cursor::at_end(function, counted.preheader);
    let starts: Vec<Value> =
        plan.accesses.iter().map(|access| access.address.emit_start(&mut cursor, counted)).collect();
    let are_apart = plan.dependences.emit(&mut cursor, &plan.accesses, &starts, plan.lanes, bypass.taken);
    bypass.require(function, are_apart);

    let zero = function.int(I64, 0);
    let block = bypass.open_loop(function, &[zero]);
    let round = function.parameters(block)[0];
    let next_round =
        Cursor::at_end(function, block).binary_with(Opcode::Add, round, plan.direction * i64::from(plan.lanes));
    let mut emitter = Emitter {
        function,
        plan,
        setup: bypass.setup,
        block,
        round,
        starts,
        known: Vec::new(),
        nexts: vec![next_round],
    };
    let first_gathered = emitter.nexts.len();
    plan.reductions.iter().for_each(|reduction| emitter.start_reduction(reduction));
    plan.steps.iter().for_each(|&step| emitter.step(step));

    let (mut results, mut position) = (SmallVec::<[_; 2]>::new(), first_gathered);
    for reduction in &plan.reductions {
        let gathered = emitter.get(reduction.next, emitter.function.type_of(reduction.next).bits());
        emitter.nexts[position..][..gathered.len()].copy_from_slice(&gathered);
        position += gathered.len();
        let mut cursor = Cursor::at_end(emitter.function, bypass.middle);
        results.push((reduction.next, finish_reduction(&mut cursor, reduction, &gathered)));
    }
    let nexts = emitter.nexts;
    // The index moves on last, so that the accesses do not keep its old value alive.
    if let Some(increment) = function.defining_inst(next_round) {
        function.remove(increment);
        function.insert_before(function.terminator(block), increment);
    }
    let end = Cursor::at_end(function, bypass.setup).binary_with(Opcode::Mul, bypass.taken, plan.direction);
    bypass.close_loop(function, block, &nexts, next_round, end);
    let mut last = bypass.last_counters(function);
    last.extend(results);
    bypass.finish(function, copier, &last);
}

struct Emitter<'a> {
    function: &'a mut Function,
    plan: &'a Plan,
    setup: Block,
    block: Block,
    /// The number of the group's first round, negated where the accesses descend.
    round: Value,
    /// Where each access starts.
    starts: Vec<Value>,
    /// Each scalar's vectors at some width. The first entry of a result is the width that it was computed at.
    known: Vec<(Value, u32, Vectors)>,
    /// The next values of the new loop's parameters.
    nexts: Vec<Value>,
}

impl Emitter<'_> {
    fn cursor(&mut self) -> Cursor<'_> {
        Cursor::at_end(self.function, self.block)
    }

    fn count(&self, width: u32) -> usize {
        (self.plan.lanes * width / VECTOR_BITS) as usize
    }

    /// Adds a parameter to the new loop. It stays as it is until its entry of `nexts` is changed.
    fn carry(&mut self, start: Value) -> Value {
        let parameter = self.function.add_parameter(self.block, self.function.type_of(start));
        self.function.append_edge_arguments(self.setup, 0, &[start]);
        self.nexts.push(parameter);
        parameter
    }

    fn start_reduction(&mut self, reduction: &Reduction) {
        let ty = self.function.type_of(reduction.start);
        let neutral = match reduction.combination {
            Combination::Operation(opcode) => self.function.int(ty, -i64::from(opcode == Opcode::And)),
            Combination::Extreme(_) | Combination::Flag(_) => reduction.start,
        };
        let start = self.splat(neutral, ty.bits());
        let vectors = (0..self.count(ty.bits())).map(|_| self.carry(start)).collect();
        self.known.push((reduction.parameter, ty.bits(), vectors));
    }

    /// An invariant in every lane, made before the loop.
    fn splat(&mut self, value: Value, width: u32) -> Value {
        let ty = self.function.type_of(value);
        let vector = vector_for(ty, width);
        let mut cursor = Cursor::at_end(self.function, self.setup);
        let lane = if ty == BOOL {
            cursor.unary(Opcode::SignExtend, value, vector.lane())
        } else {
            cursor.resize(value, vector.lane())
        };
        cursor.unary(Opcode::Splat, lane, vector)
    }

    /// A counter's values in the group's rounds, which a parameter of their own carries.
    fn count_up(&mut self, counter: Counter, width: u32) -> Vectors {
        let (vector, start) = (integers(width), self.splat(counter.start, width));
        let steps = |function: &mut Function, of_lane: &dyn Fn(i64) -> i64| {
            let lane = |index: u32| (counter.step * of_lane(index.into())) as u128 & vector.lane().mask();
            function.constant(vector, (0..vector.lanes()).map(|index| lane(index) << (index * width)).sum())
        };
        let (lanes, direction) = (i64::from(self.plan.lanes), self.plan.direction);
        let ramp = steps(self.function, &|index| if direction > 0 { index } else { lanes - 1 - index });
        let start = Cursor::at_end(self.function, self.setup).binary(Opcode::Add, start, ramp);
        let (first, position) = (self.carry(start), self.nexts.len() - 1);
        let mut vectors: Vectors = smallvec::smallvec![first];
        for part in 1..self.count(width) as i64 {
            let distance = steps(self.function, &|_| direction * part * i64::from(vector.lanes()));
            vectors.push(self.cursor().binary(Opcode::Add, first, distance));
        }
        let group = steps(self.function, &|_| lanes);
        self.nexts[position] = self.cursor().binary(Opcode::Add, first, group);
        vectors
    }

    /// A value in lanes of `width` bits. Bits that the plan found not to matter are unspecified.
    fn get(&mut self, value: Value, width: u32) -> Vectors {
        if let Some((.., vectors)) = self.known.iter().find(|known| (known.0, known.1) == (value, width)) {
            return vectors.clone();
        }
        let vectors =
            match (self.known.iter().find(|known| known.0 == value).cloned(), self.plan.counted.counter(value)) {
                (_, Some(&counter)) => self.count_up(counter, width),
                (Some((_, from, vectors)), _)
                    if self.function.defining_block(value) == Some(self.plan.counted.header) =>
                {
                    let step =
                        self.plan.steps.iter().find(|step| Some(step.inst) == self.function.defining_inst(value));
                    let filling = match step.map(|step| step.extension) {
                        _ if self.function.type_of(value) == BOOL => Filling::Itself,
                        Some(Extension::Sign) => Filling::Sign,
                        _ => Filling::Zeros,
                    };
                    self.resize(vectors, from, width, filling)
                }
                _ => smallvec::smallvec![self.splat(value, width); self.count(width)],
            };
        self.known.push((value, width, vectors.clone()));
        vectors
    }

    fn resize(&mut self, mut vectors: Vectors, mut width: u32, to: u32, filling: Filling) -> Vectors {
        let mut cursor = self.cursor();
        while width < to {
            vectors = vectors.iter().flat_map(|&vector| widen(&mut cursor, vector, filling)).collect();
            width *= 2;
        }
        while width > to {
            width /= 2;
            vectors = every_other(&mut cursor, &vectors, width / 8, integers(width));
        }
        vectors
    }

    fn step(&mut self, Step { inst, width, extension }: Step) {
        use Opcode::*;
        let mut data = *self.function.data(inst);
        // The top bit of a narrower lane is no sign.
        if data.opcode == SignedShiftRight && extension == Extension::Zero {
            data.opcode = UnsignedShiftRight;
        }
        let vectors = match data.opcode {
            Load | Store => return self.access(inst, width),
            Truncate => self.get(data.operand(0), width),
            ZeroExtend | SignExtend => self.extend(data.operand(0), width, data.opcode == SignExtend),
            FloatConvert
            | SignedToFloat
            | UnsignedToFloat
            | FloatToSigned
            | FloatToUnsigned
            | FloatToSignedOrMinimum => {
                self.convert(data, vector_for(self.function.type_of(self.function.result(inst)), width))
            }
            UnsignedDiv => self.divide(data),
            RotateLeft | RotateRight => self.rotate(data, width),
            Select => {
                let [masks, chosen, others] = [0, 1, 2].map(|index| self.get(data.operand(index), width));
                (0..masks.len())
                    .map(|part| blend(&mut self.cursor(), masks[part], chosen[part], others[part]))
                    .collect()
            }
            _ => {
                let ty = vector_for(self.function.type_of(self.function.result(inst)), width);
                let mut operands = SmallVec::<[Vectors; 2]>::new();
                for index in 0..data.opcode.operand_count().into() {
                    operands.push(self.get(data.operand(index), width));
                }
                let part = |part: usize| {
                    let mut data = data.with_flags(Flags::NONE);
                    operands.iter().enumerate().for_each(|(index, vectors)| data.set_operand(index, vectors[part]));
                    Cursor::at_end(self.function, self.block).value(data, ty)
                };
                (0..operands[0].len()).map(part).collect()
            }
        };
        self.known.push((self.function.result(inst), width, vectors));
    }

    /// Converts to vectors of type `ty`. Integers go through `i32` lanes.
    fn convert(&mut self, data: InstData, ty: Type) -> Vectors {
        let (operand, source) = (data.operand(0), self.function.type_of(data.operand(0)));
        let (opcode, sources) = match data.opcode {
            Opcode::SignedToFloat | Opcode::UnsignedToFloat => {
                (Opcode::SignedToFloat, self.extend(operand, 32, data.opcode == Opcode::SignedToFloat))
            }
            Opcode::FloatConvert | Opcode::FloatToSignedOrMinimum => (data.opcode, self.get(operand, source.bits())),
            // The plan takes an unsigned result only if it is narrower than the lanes.
            Opcode::FloatToSigned | Opcode::FloatToUnsigned => {
                (Opcode::FloatToSigned, self.get(operand, source.bits()))
            }
            other => unreachable!("{} is no conversion", other.name()),
        };
        let (count, cursor) = (self.count(ty.lane().bits()), &mut self.cursor());
        let mut converted = Vectors::new();
        for &vector in &sources {
            let upper = (count > sources.len())
                .then(|| shuffle(cursor, [vector; 2], cursor.function.type_of(vector), |byte| byte | 8));
            for half in [vector].into_iter().chain(upper) {
                converted.push(cursor.value(InstData::new(opcode, &[half]).with_flags(data.flags()), ty));
            }
        }
        if converted.len() > count { every_other(cursor, &converted, 8, ty) } else { converted }
    }

    fn divide(&mut self, data: InstData) -> Vectors {
        let (multiplier, count) = short_reciprocal(self.function, &data).expect("a plan has only such divisions");
        let [multiplier, count] = [multiplier as i64, count.into()].map(|number| {
            let number = self.function.int(I16, number);
            self.splat(number, 16)
        });
        let (vectors, mut cursor) = (self.get(data.operand(0), 16), self.cursor());
        let divide = |&vector: &Value| {
            let high = cursor.binary(Opcode::UnsignedMulHigh, vector, multiplier);
            cursor.binary(Opcode::UnsignedShiftRight, high, count)
        };
        vectors.iter().map(divide).collect()
    }

    fn rotate(&mut self, data: InstData, width: u32) -> Vectors {
        let count = self.function.unsigned_constant(data.operand(1)).expect("a plan rotates by constants") as i64;
        let left = if data.opcode == Opcode::RotateLeft { count } else { count.wrapping_neg() };
        let [left, right] = [left, left.wrapping_neg()].map(|count| {
            let count = self.function.int(integers(width).lane(), count.rem_euclid(width.into()));
            self.splat(count, width)
        });
        let (vectors, mut cursor) = (self.get(data.operand(0), width), self.cursor());
        let rotate = |&vector: &Value| {
            let raised = cursor.binary(Opcode::ShiftLeft, vector, left);
            let lowered = cursor.binary(Opcode::UnsignedShiftRight, vector, right);
            cursor.binary(Opcode::Or, raised, lowered)
        };
        vectors.iter().map(rotate).collect()
    }

    fn extend(&mut self, value: Value, width: u32, is_signed: bool) -> Vectors {
        let ty = self.function.type_of(value);
        if ty == BOOL {
            let masks = self.get(value, width);
            let as_number =
                |&mask: &Value| if is_signed { mask } else { self.cursor().unary(Opcode::Neg, mask, integers(width)) };
            return masks.iter().map(as_number).collect();
        }
        let narrowest = VECTOR_BITS / self.plan.lanes;
        if ty.bits() >= narrowest || width <= ty.bits() {
            let from = ty.bits().min(width);
            let vectors = self.get(value, from);
            return self.resize(vectors, from, width, if is_signed { Filling::Sign } else { Filling::Zeros });
        }
        // The value is narrower than any lane, so it is extended within its lanes.
        let (unused, lane) = (i64::from(width - ty.bits()), integers(width).lane());
        let count = self.function.int(lane, unused);
        let (vectors, count) = (self.get(value, width), self.splat(count, width));
        let mut cursor = self.cursor();
        let extend = |&vector: &Value| {
            let raised = cursor.binary(Opcode::ShiftLeft, vector, count);
            cursor.binary(if is_signed { Opcode::SignedShiftRight } else { Opcode::UnsignedShiftRight }, raised, count)
        };
        vectors.iter().map(extend).collect()
    }

    fn access(&mut self, inst: luffer_ir::Inst, width: u32) {
        let index = self.plan.accesses.iter().position(|access| access.inst == inst).expect("each access is planned");
        let (access, start, data) = (&self.plan.accesses[index], self.starts[index], *self.function.data(inst));
        let class = data.alias_class();
        if access.pace == 0 {
            let result = self.function.result(inst);
            let ty = self.function.type_of(result);
            let value =
                Cursor::at_end(self.function, self.setup).value(InstData::load(start, 0).with_detail(class), ty);
            let vectors = smallvec::smallvec![self.splat(value, width); self.count(width)];
            return self.known.push((result, width, vectors));
        }
        let lowest = if access.pace > 0 { 0 } else { -(((self.plan.lanes - 1) * access.size) as i32) };
        let offsets = (0..self.count(width) as i32 * access.pace.abs() as i32).map(|part| lowest + 16 * part);
        let (round, direction) = (self.round, self.plan.direction);
        let stored = (data.opcode == Opcode::Store).then(|| self.get(data.operand(1), width));
        let cursor = &mut Cursor::at_end(self.function, self.block);
        let bytes = cursor.scale(round, access.stride() * direction);
        let address = cursor.binary(Opcode::PtrAdd, start, bytes);
        let turned = |cursor: &mut Cursor<'_>, vectors: Vectors| {
            if access.pace.signum() == direction { vectors } else { reversed(cursor, &vectors, access.size) }
        };
        if let Some(vectors) = stored {
            for (offset, vector) in offsets.zip(turned(cursor, vectors)) {
                cursor.inst(InstData::store(address, offset, vector).with_detail(class), &[]);
            }
            return;
        }
        // The elements that are skipped may be of any class.
        let (result, class) = (cursor.function.result(inst), if access.pace > 1 { 0 } else { class });
        let ty = vector_for(cursor.function.type_of(result), width);
        let mut vectors: Vectors =
            offsets.map(|offset| cursor.value(InstData::load(address, offset).with_detail(class), ty)).collect();
        for _ in 0..access.pace.abs().ilog2() {
            vectors = every_other(cursor, &vectors, access.size, ty);
        }
        self.known.push((result, width, turned(cursor, vectors)));
    }
}

/// Combines all the lanes, and the value that the loop started with.
fn finish_reduction(cursor: &mut Cursor<'_>, reduction: &Reduction, gathered: &[Value]) -> Value {
    let combine = |cursor: &mut Cursor<'_>, a: Value, b: Value| match reduction.combination {
        Combination::Operation(opcode) => cursor.binary(opcode, a, b),
        Combination::Extreme(condition) => {
            let mask = cursor.compare(condition, a, b);
            blend(cursor, mask, a, b)
        }
        Combination::Flag(flag) => {
            let flags = cursor.unary(Opcode::Splat, flag, cursor.function.type_of(a));
            let mask = cursor.compare(Condition::Equal, a, flags);
            blend(cursor, mask, a, b)
        }
    };
    let mut vector = gathered[1..].iter().fold(gathered[0], |sum, &part| combine(cursor, sum, part));
    let ty = cursor.function.type_of(vector);
    for distance in [8, 4, 2, 1].into_iter().filter(|&distance| distance >= ty.lane().bytes()) {
        let upper = if distance >= 4 {
            shuffle(cursor, [vector, vector], ty, |byte| byte ^ distance)
        } else {
            let words = cursor.reinterpret(vector, I32X4);
            let count = cursor.function.constant(I32X4, u128::MAX / u128::from(u32::MAX) * u128::from(8 * distance));
            let shifted = cursor.binary(Opcode::UnsignedShiftRight, words, count);
            cursor.reinterpret(shifted, ty)
        };
        vector = combine(cursor, vector, upper);
    }
    let lane = cursor.unary(Opcode::ExtractLane, vector, ty.lane());
    match reduction.combination {
        Combination::Operation(opcode) => cursor.binary(opcode, lane, reduction.start),
        Combination::Extreme(_) | Combination::Flag(_) => lane,
    }
}
