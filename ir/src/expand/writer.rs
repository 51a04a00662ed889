//! What expansions are written with. Each tool takes its types from its operands, and folds constants.

use super::Rules;
use crate::evaluate::float_bits;
use crate::{BOOL, Bits, Condition, Cursor, Family, FloatCondition, InstData, Opcode, Slot, SlotData, Type, Value};
use smallvec::SmallVec;

/// The room for passing lanes through memory: one vector of any width.
const SCRATCH: SlotData = SlotData { size: Bits::BYTES as u64, alignment: 16 };

/// Writes before the instruction that is being replaced.
pub(super) struct Writer<'a> {
    pub cursor: Cursor<'a>,
    pub rules: &'a dyn Rules,
    /// The function's one slot of [`SCRATCH`]. It holds nothing from one expansion to the next.
    scratch: &'a mut Option<Slot>,
}

/// The narrowest vector of at least 128 bits that has this many lanes.
pub(super) fn holding(lane: Type, lanes: u32) -> Type {
    Type::vector(lane, lanes.max(128 / lane.bits())).expect("no expansion needs more than the widest vector")
}

pub(super) fn sign_bit(ty: Type) -> u128 {
    1 << (ty.lane().bits() - 1)
}

impl<'a> Writer<'a> {
    pub fn new(cursor: Cursor<'a>, rules: &'a dyn Rules, scratch: &'a mut Option<Slot>) -> Self {
        Self { cursor, rules, scratch }
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.cursor.function.type_of(value)
    }

    /// The width of a value's lanes.
    pub fn width(&self, value: Value) -> u32 {
        self.type_of(value).lane().bits()
    }

    /// Whether the target has an operation on any operands of the type `from`.
    pub fn has_from(&mut self, opcode: Opcode, from: Type, to: Type) -> bool {
        let operands = [self.cursor.function.placeholder(from); 3];
        let data = InstData::new(opcode, &operands[..opcode.operand_count().into()]);
        self.rules.has_rule(self.cursor.function, &data, to)
    }

    pub fn has(&mut self, opcode: Opcode, ty: Type) -> bool {
        self.has_from(opcode, ty, ty)
    }

    /// Whether any order of bytes is as cheap as any other.
    pub fn shuffles_bytes(&mut self) -> bool {
        self.has(Opcode::Swizzle, crate::I8X16)
    }

    pub fn scratch(&mut self) -> Value {
        let slot = *self.scratch.get_or_insert_with(|| self.cursor.function.slots.push(SCRATCH));
        self.cursor.function.slot_address(slot, 0)
    }
}

/// Arithmetic.
impl Writer<'_> {
    /// A constant with these bits in each lane.
    pub fn constant(&mut self, ty: Type, lane: u128) -> Value {
        self.cursor.function.splat_constant(ty, lane)
    }

    pub fn constant_like(&mut self, like: Value, lane: u128) -> Value {
        self.constant(self.type_of(like), lane)
    }

    pub fn float_like(&mut self, like: Value, number: f64) -> Value {
        self.constant_like(like, float_bits(self.type_of(like).lane(), number))
    }

    pub fn lanes_constant(&mut self, ty: Type, lane: &dyn Fn(u32) -> u128) -> Value {
        self.cursor.function.vector_constant(ty, &Bits::from_lanes(ty, (0..ty.lanes()).map(lane)))
    }

    pub fn emit(&mut self, opcode: Opcode, operands: &[Value], ty: Type) -> Value {
        self.cursor.value(InstData::new(opcode, operands), ty)
    }

    pub fn apply(&mut self, opcode: Opcode, a: Value, b: Value) -> Value {
        self.emit(opcode, &[a, b], self.type_of(a))
    }

    pub fn apply_one(&mut self, opcode: Opcode, a: Value) -> Value {
        self.emit(opcode, &[a], self.type_of(a))
    }

    pub fn apply_constant(&mut self, opcode: Opcode, a: Value, lane: impl Into<u128>) -> Value {
        let b = self.constant_like(a, lane.into());
        self.apply(opcode, a, b)
    }

    pub fn cast(&mut self, value: Value, to: Type) -> Value {
        let function = &*self.cursor.function;
        let cast =
            function.defining_inst(value).map(|inst| function.data(inst)).filter(|it| it.opcode == Opcode::Bitcast);
        let source = cast.map(|cast| function.resolve(cast.operand(0))).filter(|&it| function.type_of(it) == to);
        source.unwrap_or_else(|| self.cursor.reinterpret(value, to))
    }

    /// A vector's bits in lanes of another type.
    pub fn view(&mut self, vector: Value, lane: Type) -> Value {
        self.cast(vector, self.type_of(vector).with_lanes_of(lane))
    }

    /// A vector's bits in integer lanes of the same width.
    pub fn integers(&mut self, vector: Value) -> Value {
        self.cast(vector, self.type_of(vector).comparison())
    }

    /// `and`, `or` or `xor` on two vectors of one size, as the type of the first.
    pub fn bitwise(&mut self, opcode: Opcode, a: Value, b: Value) -> Value {
        let left = self.integers(a);
        let right = self.cast(b, self.type_of(left));
        let bits = self.apply(opcode, left, right);
        self.cast(bits, self.type_of(a))
    }

    pub fn compare_constant(&mut self, condition: Condition, a: Value, lane: u128) -> Value {
        let b = self.constant_like(a, lane);
        self.cursor.compare(condition, a, b)
    }

    pub fn compare_floats(&mut self, condition: FloatCondition, a: Value, b: Value) -> Value {
        self.cursor.value(InstData::float_compare(condition, a, b), self.type_of(a).comparison())
    }

    /// `a` where a `bool` is true or a mask is on, and `b` elsewhere.
    pub fn choose(&mut self, test: Value, a: Value, b: Value) -> Value {
        match self.cursor.function.unsigned_constant(test) {
            Some(known) => [b, a][known as usize],
            None if self.type_of(test) == BOOL => self.emit(Opcode::Select, &[test, a, b], self.type_of(a)),
            None => self.cursor.blend(test, a, b),
        }
    }

    /// All ones in each lane that has its top bit set, and zero in the others.
    pub fn signs(&mut self, a: Value) -> Value {
        match self.width(a) {
            _ if self.type_of(a).is_vector() && self.cursor.function.is_mask(a) => a,
            8 if self.type_of(a).is_vector() => self.compare_constant(Condition::SignedLess, a, 0),
            width => self.apply_constant(Opcode::SignedShiftRight, a, width - 1),
        }
    }
}

/// Lanes.
impl Writer<'_> {
    /// A vector of `count` lanes, each chosen from those of `a` followed by those of `b`.
    pub fn shuffle(&mut self, [a, b]: [Value; 2], count: u32, index: &dyn Fn(u32) -> u32) -> Value {
        let lanes: SmallVec<[u8; Bits::BYTES]> = (0..count).map(|lane| index(lane) as u8).collect();
        if count == self.type_of(a).lanes() && (0..).zip(&lanes).all(|(own, &lane)| own == lane) {
            return a;
        }
        self.cursor.shuffle(a, b, &lanes)
    }

    pub fn permute(&mut self, a: Value, index: &dyn Fn(u32) -> u32) -> Value {
        self.shuffle([a, a], self.type_of(a).lanes(), index)
    }

    /// Moves the lanes towards the first, or for a negative distance away from it. Zeros come in.
    pub fn slide(&mut self, a: Value, distance: i32) -> Value {
        let (zero, count) = (self.constant_like(a, 0), self.type_of(a).lanes());
        self.shuffle([a, zero], count, &|lane| lane.wrapping_add_signed(distance).min(count))
    }

    pub fn halves(&mut self, a: Value) -> [Value; 2] {
        let count = self.type_of(a).lanes() / 2;
        [0, count].map(|first| self.shuffle([a, a], count, &|lane| first + lane))
    }

    pub fn join(&mut self, halves: [Value; 2]) -> Value {
        self.shuffle(halves, 2 * self.type_of(halves[0]).lanes(), &|lane| lane)
    }

    /// A vector with fewer lanes, or with zeros after its own.
    pub fn fit(&mut self, mut a: Value, to: Type) -> Value {
        while self.type_of(a).lanes() < to.lanes() {
            let zero = self.constant_like(a, 0);
            a = self.join([a, zero]);
        }
        self.shuffle([a, a], to.lanes(), &|lane| lane)
    }

    pub fn extract(&mut self, vector: Value, lane: u32) -> Value {
        let data = InstData::new(Opcode::ExtractLane, &[vector]).with_detail(lane as u16);
        self.cursor.value(data, self.type_of(vector).lane())
    }

    pub fn insert(&mut self, vector: Value, lane: u32, value: Value) -> Value {
        let data = InstData::new(Opcode::InsertLane, &[vector, value]).with_detail(lane as u16);
        self.cursor.value(data, self.type_of(vector))
    }

    /// A vector of these lanes, and then zeros. Single lanes move cheaply only within 128 bits.
    pub fn assemble(&mut self, ty: Type, lanes: &[Value]) -> Value {
        if ty.bits() > 128 && !lanes.is_empty() {
            let half = holding(ty.lane(), ty.lanes() / 2);
            let (low, high) = lanes.split_at(lanes.len().min(half.lanes() as usize));
            let halves = [self.assemble(half, low), self.assemble(half, high)];
            return self.join(halves);
        }
        let zero = self.constant(ty, 0);
        (0..).zip(lanes).fold(zero, |vector, (lane, &value)| self.insert(vector, lane, value))
    }

    /// The first `count` lanes of a vector.
    pub fn take_apart(&mut self, vector: Value, count: u32) -> Vec<Value> {
        let ty = self.type_of(vector);
        if ty.bits() <= 128 {
            return (0..count).map(|lane| self.extract(vector, lane)).collect();
        }
        let ([low, high], low_count) = (self.halves(vector), count.min(ty.lanes() / 2));
        [self.take_apart(low, low_count), self.take_apart(high, count - low_count)].concat()
    }

    /// Applies the scalar operation to as many lanes as the operands and the result have.
    pub fn lane_by_lane(&mut self, data: &InstData, to: Type) -> Value {
        let count = self.type_of(data.operand(0)).lanes().min(to.lanes());
        let operands = 0..usize::from(data.opcode.operand_count());
        let operands: Vec<_> = operands.map(|index| self.take_apart(data.operand(index), count)).collect();
        let one = |lane: usize| {
            let mut scalar = *data;
            operands.iter().enumerate().for_each(|(index, lanes)| scalar.set_operand(index, lanes[lane]));
            let Family::Comparison(_) = data.opcode.family() else { return self.cursor.value(scalar, to.lane()) };
            let holds = self.cursor.value(scalar, BOOL);
            self.cursor.unary(Opcode::SignExtend, holds, to.lane())
        };
        let lanes: Vec<Value> = (0..count as usize).map(one).collect();
        self.assemble(to, &lanes)
    }
}
