//! The built-in functions that the checker does not rewrite.

use luffer_ir::builder::Value;
use luffer_ir::{self as ir, Flags, Opcode, Ordering, TrapCode};
use smallvec::SmallVec;

use super::Lowering;
use super::expression::Operand;
use super::place::Memory;
use crate::ast::{BinaryOp, Builtin, Expr};
use crate::source::Position;
use crate::types::Type;

impl Lowering<'_, '_> {
    pub(super) fn builtin(&mut self, builtin: Builtin, arguments: &[Expr], ty: Type, position: Position) -> Value {
        let b = self.b;
        let values: SmallVec<[Value; 4]> = arguments.iter().map(|&argument| self.value(argument)).collect();
        let operand = |index: usize| (values[index], self.unit[arguments[index]].ty);
        let number = |index: usize| self.unit.constant(arguments[index]).unwrap_or(0) as u32;
        let object = |index: usize| self.types.pointee(operand(index).1).unwrap_or(Type::VOID);
        let order = || ordering(arguments.last().and_then(|&order| self.unit.constant(order)));
        self.check_builtin(builtin, &values, position);
        match builtin {
            Builtin::VaStart => b.va_start(values[0]),
            Builtin::VaArg => {
                let passed = b.with_module(|module| self.shared.passed_type(module, ty));
                return self.of_argument(b.va_arg(passed, values[0]), ty);
            }
            Builtin::WindowsVaArg => {
                let word = b.load(luffer_ir::PTR, values[0]);
                b.store(values[0], b.offset(word, 8));
                let is_there = luffer_ir::Convention::is_windows_word(self.types.bytes(ty));
                return self.read(Memory::at(if is_there { word } else { b.load(luffer_ir::PTR, word) }, 0, ty));
            }
            Builtin::VaCopy => b.copy_bytes(
                values[0],
                values[1],
                self.size(self.shared.options.target.info.va_list_size()),
                Flags::NO_ALIAS,
            ),
            Builtin::Alloca => return self.filled(b.alloca(values[0], number(1)), values[0]),
            Builtin::Expect => return values[0],
            Builtin::Unreachable => b.unreachable(),
            Builtin::Trap => b.trap(TrapCode(0)),
            Builtin::Prefetch => b.prefetch(values[0]),
            Builtin::Machine(what) => return self.machine(what),
            Builtin::FrameAddress => return b.frame_address(),
            Builtin::StackPointer => return b.stack_save(),
            Builtin::ReturnAddress => return b.return_address(),
            Builtin::Overflow(op) => {
                return self.overflow(op, operand(0), operand(1), Memory::at(values[2], 0, object(2)));
            }
            Builtin::Unordered => {
                return b.convert(b.compare_float(ir::FloatCondition::Unordered, values[0], values[1]), ir::I32);
            }
            Builtin::IsConstant => return b.convert(b.is_constant(values[0]), ir::I32),
            Builtin::ObjectSize => return b.object_size(values[0], number(1) != 0),
            Builtin::SignBit => return self.sign_bit(operand(0)),
            Builtin::Shuffle => {
                return self.shuffle(operand(0), values[1], &(2..values.len()).map(number).collect::<Vec<_>>(), ty);
            }
            Builtin::Permute => return self.permute(&values[..values.len() - 1], operand(values.len() - 1), ty),
            Builtin::ConvertVector => return self.convert_lanes(operand(0), ty),
            Builtin::Target(number) => return self.intrinsic(number, &values, ty, position),
            Builtin::AskProcessor => return self.unit.questions[number(0) as usize].emit(b),
            Builtin::AtomicLoad => return self.atomic_load(values[0], ty, order()),
            Builtin::AtomicStore => self.atomic_store(values[0], object(0).unqualified(), values[1], order()),
            Builtin::AtomicExchange => return self.atomic_exchange(values[0], ty, values[1], order()),
            Builtin::AtomicCompareExchange => {
                let order = ordering(self.unit.constant(arguments[3])).joined(order());
                return self.compare_exchange(values[0], object(0).unqualified(), [values[1], values[2]], order);
            }
            Builtin::AtomicUpdate { op, yields_old } => {
                return self.atomic_fetch(values[0], ty, (op, operand(1)), yields_old, order());
            }
            Builtin::Fence { between_threads } => b.fence(if between_threads { order() } else { Ordering::Relaxed }),
            Builtin::FloatAbsolute if self.types.is_half(ty) => {
                return b.and(values[0], b.bits(ir::I16, (super::half::SIGN - 1).into()));
            }
            _ if self.types.is_wide(operand(0).1) => return self.count_wide(builtin, operand(0)),
            _ => {
                let opcode = builtin.opcode().unwrap_or(Opcode::FloatAbs);
                let result = b.apply(opcode, &values);
                return if matches!(opcode, Opcode::LeadingZeros | Opcode::TrailingZeros) {
                    b.promise(result, Flags::IN_RANGE)
                } else {
                    result
                };
            }
        }
        self.nothing
    }

    fn intrinsic(&mut self, number: u16, values: &[Value], ty: Type, position: Position) -> Value {
        let (b, intrinsic) = (self.b, &self.unit.intrinsics[usize::from(number)]);
        let pins_floats = self.shared.pins_floats;
        let pinned = |this: &Self, value| {
            if pins_floats && b.type_of(value).lane().is_float() { this.pin(value) } else { value }
        };
        let values: SmallVec<[Value; 4]> = values.iter().map(|&value| pinned(self, value)).collect();
        self.locate(position);
        match intrinsic.emit(b, self.options.processor.assured(), &values) {
            Ok(Some(value)) => b.bitcast(pinned(self, value), self.value_type(ty)),
            Ok(None) => self.nothing,
            Err(message) => {
                self.shared.fail(position, message);
                b.bits(self.value_type(ty), 0)
            }
        }
    }

    fn sign_bit(&self, (value, ty): Operand) -> Value {
        let b = self.b;
        let top = match self.bits_type(ty) {
            Some(bits) => b.bitcast(value, bits),
            None if b.type_of(value) == ir::F128 => b.bitcast(value, ir::I128),
            None => self.read(Memory::at(self.spill(value, ty), 8, Type::SHORT)),
        };
        b.convert_unsigned(b.lt(top, b.int(b.type_of(top), 0)), ir::I32)
    }

    /// Stores the wrapped result of an operation on any two integers, and tells whether it differs from the true one.
    fn overflow(&self, op: BinaryOp, left: Operand, right: Operand, result: Memory) -> Value {
        let is_uniform = [left.1, right.1].iter().all(|&ty| ty == result.ty.unqualified());
        let (value, overflowed) = match is_uniform {
            true => self.checked(op, left.0, right.0, self.types.is_signed(result.ty)),
            false => self.mixed_overflow(op, left, right, result.ty),
        };
        self.write(result, value);
        overflowed
    }

    fn checked(&self, op: BinaryOp, left: Value, right: Value, is_signed: bool) -> (Value, Value) {
        match (op, is_signed) {
            (BinaryOp::Add, true) => self.b.add_overflow(left, right),
            (BinaryOp::Add, false) => self.b.add_overflow_unsigned(left, right),
            (BinaryOp::Subtract, true) => self.b.sub_overflow(left, right),
            (BinaryOp::Subtract, false) => self.b.sub_overflow_unsigned(left, right),
            (_, true) => self.b.mul_overflow(left, right),
            (_, false) => self.b.mul_overflow_unsigned(left, right),
        }
    }

    /// Works on numbers of two words, whose high word is only ever a small signed number.
    fn mixed_overflow(&self, op: BinaryOp, left: Operand, right: Operand, result: Type) -> (Value, Value) {
        let b = self.b;
        let is_wide = [left.1, right.1, result].iter().any(|&ty| self.types.bytes(ty) > 8);
        let word = if is_wide { ir::I128 } else { ir::I64 };
        let (zero, top) = (b.int(word, 0), b.int(word, i64::from(word.bits()) - 1));
        let widen = |(value, ty): Operand| match self.types.is_signed(ty) {
            true => (b.convert(value, word), b.shift_right(b.convert(value, word), top)),
            false => (b.convert_unsigned(value, word), zero),
        };
        let ((a, a_high), (c, c_high)) = (widen(left), widen(right));
        let negate_if = |value, sign| b.sub(b.xor(value, sign), sign);
        let (low, high, lost) = if op == BinaryOp::Multiply {
            let (magnitude, lost) = self.checked(op, negate_if(a, a_high), negate_if(c, c_high), false);
            let sign = b.select(b.eq(magnitude, zero), zero, b.xor(a_high, c_high));
            (negate_if(magnitude, sign), sign, lost)
        } else {
            let (low, carry) = self.checked(op, a, c, false);
            let opcode = if op == BinaryOp::Add { Opcode::Add } else { Opcode::Sub };
            (
                low,
                b.apply(opcode, &[b.apply(opcode, &[a_high, c_high]), b.convert_unsigned(carry, word)]),
                b.bool(false),
            )
        };
        let value = b.convert(low, self.value_type(result));
        let (kept_low, kept_high) = widen((value, result));
        (value, b.or(lost, b.or(b.ne(kept_low, low), b.ne(kept_high, high))))
    }
}

/// The ordering for a `memory_order`. One that is not constant is taken as the strongest.
fn ordering(order: Option<u128>) -> Ordering {
    match order {
        Some(0) => Ordering::Relaxed,
        Some(1 | 2) => Ordering::Acquire,
        Some(3) => Ordering::Release,
        Some(4) => Ordering::AcquireRelease,
        _ => Ordering::SequentiallyConsistent,
    }
}
