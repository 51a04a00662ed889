//! A place in a function where a pass or an expansion writes new instructions.

use crate::evaluate::evaluate_wide;
use crate::{Bits, Block, Condition, Definition, Function, I64, Inst, InstData, Opcode, PTR, Type, Value};
use smallvec::SmallVec;

/// Inserts before one instruction, at that one's source location. It checks nothing; the verifier does.
pub struct Cursor<'a> {
    /// The function that it writes in.
    pub function: &'a mut Function,
    before: Inst,
}

impl<'a> Cursor<'a> {
    /// Inserts before an instruction.
    pub fn before(function: &'a mut Function, before: Inst) -> Self {
        Self { function, before }
    }

    /// Inserts before a block's terminator.
    pub fn at_end(function: &'a mut Function, block: Block) -> Self {
        Self { before: function.terminator(block), function }
    }

    /// An instruction with one result, or the constant that it gives.
    pub fn value(&mut self, data: InstData, ty: Type) -> Value {
        self.constant_result(&data, ty).unwrap_or_else(|| self.function.emit_before(self.before, data, ty))
    }

    fn constant_result(&mut self, data: &InstData, ty: Type) -> Option<Value> {
        let (function, operands) = (&*self.function, self.function.operands_of(data));
        let from = function.type_of(*operands.first().filter(|&&first| function.is_constant(first))?);
        if !data.is_removable() || data.opcode == Opcode::Load {
            return None;
        }
        let bits: SmallVec<[Bits; 3]> =
            operands.iter().map(|&each| function.vector_bits(each)).collect::<Option<_>>()?;
        evaluate_wide(data, from, ty, &bits).ok().map(|bits| self.function.vector_constant(ty, &bits))
    }

    /// An instruction with any number of results.
    pub fn inst(&mut self, data: InstData, results: &[Type]) -> Inst {
        let inst = self.function.create(data, results, self.function.location(self.before));
        self.function.insert_before(self.before, inst);
        inst
    }

    /// An instruction with no result and no payload.
    pub fn effect(&mut self, opcode: Opcode, operands: &[Value]) {
        self.inst(InstData::new(opcode, operands), &[]);
    }

    /// An operation of one operand that gives a `ty`.
    pub fn unary(&mut self, opcode: Opcode, operand: Value, ty: Type) -> Value {
        self.value(InstData::new(opcode, &[operand]), ty)
    }

    /// An operation whose result has the type of its first operand. A neutral `b` gives `a` itself.
    pub fn binary(&mut self, opcode: Opcode, a: Value, b: Value) -> Value {
        use Opcode::*;
        match (opcode, self.function.signed_constant(b)) {
            (Add | Sub | PtrAdd | ShiftLeft | UnsignedShiftRight, Some(0)) | (And, Some(-1)) | (Mul, Some(1)) => a,
            _ => self.value(InstData::new(opcode, &[a, b]), self.function.type_of(a)),
        }
    }

    /// An integer plus another, or a pointer plus a number of bytes.
    pub fn offset(&mut self, a: Value, b: Value) -> Value {
        self.binary(if self.function.type_of(a) == PTR { Opcode::PtrAdd } else { Opcode::Add }, a, b)
    }

    /// An integer times a constant.
    pub fn scale(&mut self, value: Value, factor: i64) -> Value {
        match factor.count_ones() {
            1 => self.binary_with(Opcode::ShiftLeft, value, factor.trailing_zeros().into()),
            _ => self.binary_with(Opcode::Mul, value, factor),
        }
    }

    /// As [`Cursor::binary`], with a constant on the right.
    pub fn binary_with(&mut self, opcode: Opcode, a: Value, b: i64) -> Value {
        let b = self.function.int(if opcode == Opcode::PtrAdd { I64 } else { self.function.type_of(a) }, b);
        self.binary(opcode, a, b)
    }

    /// A comparison of integers, pointers or booleans.
    pub fn compare(&mut self, condition: Condition, a: Value, b: Value) -> Value {
        self.value(InstData::compare(condition, a, b), self.function.type_of(a).comparison())
    }

    /// The vector of these lanes of `a` followed by `b`. There must be a type for that many.
    pub fn shuffle(&mut self, a: Value, b: Value, lanes: &[u8]) -> Value {
        let (data, ty) = self.function.shuffle(a, b, lanes).expect("a vector has that many lanes");
        self.value(data, ty)
    }

    /// Each lane of `a` where `mask` is on, and of `b` elsewhere.
    pub fn blend(&mut self, mask: Value, a: Value, b: Value) -> Value {
        self.value(InstData::new(Opcode::Blend, &[mask, a, b]), self.function.type_of(a))
    }

    /// An integer as one of another width, extended with zeros.
    pub fn resize(&mut self, value: Value, ty: Type) -> Value {
        match self.function.type_of(value) {
            from if from == ty => value,
            from => self.unary(if from.bits() < ty.bits() { Opcode::ZeroExtend } else { Opcode::Truncate }, value, ty),
        }
    }

    /// The same bytes as another type of their size.
    pub fn reinterpret(&mut self, value: Value, to: Type) -> Value {
        use crate::{BOOL, I8};
        match (self.function.type_of(value), to) {
            (from, to) if from == to => value,
            (BOOL, _) => self.unary(Opcode::ZeroExtend, value, I8),
            (_, BOOL) => {
                let zero = self.function.int(I8, 0);
                self.compare(Condition::NotEqual, value, zero)
            }
            (PTR, _) => {
                let address = self.unary(Opcode::PtrToInt, value, I64);
                self.reinterpret(address, to)
            }
            (_, PTR) => {
                let address = self.reinterpret(value, I64);
                self.unary(Opcode::IntToPtr, address, PTR)
            }
            _ => self.unary(Opcode::Bitcast, value, to),
        }
    }

    /// Reads a `ty` at `offset` bytes past `address`.
    pub fn load(&mut self, ty: Type, address: Value, offset: u32) -> Value {
        let (address, offset) = self.locate(address, offset);
        self.value(InstData::load(address, offset), ty)
    }

    /// Writes `value` at `offset` bytes past `address`.
    pub fn store(&mut self, address: Value, offset: u32, value: Value) {
        let (address, offset) = self.locate(address, offset);
        self.inst(InstData::store(address, offset, value), &[]);
    }

    /// A constant address carries its own offset.
    fn locate(&mut self, address: Value, offset: u32) -> (Value, i32) {
        match self.function.definition(address) {
            Definition::Slot(slot, start) => (self.function.slot_address(slot, start.wrapping_add(offset.into())), 0),
            Definition::Symbol(symbol, start) => {
                (self.function.symbol_address(symbol, start.wrapping_add(offset.into())), 0)
            }
            _ => (address, offset as i32),
        }
    }

    /// Copies `size` bytes between places that do not overlap.
    pub fn copy(&mut self, to: Value, from: Value, size: u64) {
        let size = self.function.constant(I64, size.into());
        self.inst(InstData::new(Opcode::Copy, &[to, from, size]).with_flags(crate::Flags::NO_ALIAS), &[]);
    }
}
