//! Atomic operations on objects of any type.
//!
//! One of 1, 2, 4 or 8 bytes is handled as an integer. Any other goes to `libatomic`, as it does with GCC, so that all
//! the code in a program takes the same locks.

use luffer_ir::builder::Value;
use luffer_ir::{self as ir, AtomicOperation, Ordering};

use super::Lowering;
use super::condition::Fork;
use super::expression::Operand;
use super::place::Memory;
use crate::ast::{AtomicOp, BinaryOp, UnaryOp};
use crate::types::{Kind, Type};

const STRONGEST: Ordering = Ordering::SequentiallyConsistent;
/// `memory_order_seq_cst`.
const STRONGEST_ORDER: i64 = 5;

impl AtomicOp {
    const ALL: [Self; 5] = [Self::Add, Self::Subtract, Self::And, Self::Or, Self::Xor];

    /// The same as an operation of the IR, and as an operator of C, whose result `Nand` inverts.
    fn forms(self) -> (AtomicOperation, BinaryOp) {
        match self {
            Self::Add => (AtomicOperation::Add, BinaryOp::Add),
            Self::Subtract => (AtomicOperation::Sub, BinaryOp::Subtract),
            Self::And => (AtomicOperation::And, BinaryOp::BitAnd),
            Self::Or => (AtomicOperation::Or, BinaryOp::BitOr),
            Self::Xor => (AtomicOperation::Xor, BinaryOp::BitXor),
            Self::Nand => (AtomicOperation::Nand, BinaryOp::BitAnd),
            Self::Least | Self::Greatest => unreachable!("it is a comparison and an exchange"),
        }
    }
}

impl Lowering<'_, '_> {
    /// The type that carries the bytes of an object in one register.
    pub(super) fn bits_type(&self, ty: Type) -> Option<ir::Type> {
        match self.types.size(ty)? {
            _ if self.types.is_pointer(ty) => Some(ir::PTR),
            size @ ..=8 => ir::Type::int_with_bits(size as u32 * 8),
            _ => None,
        }
    }

    pub(super) fn to_bits(&self, (value, ty): Operand, bits: ir::Type) -> Value {
        match self.types.value_type(ty) {
            Some(own) if own.is_float() || own.is_vector() => self.b.bitcast(value, bits),
            Some(_) => self.b.convert_unsigned(value, bits),
            None => self.b.load(bits, value),
        }
    }

    pub(super) fn of_bits(&self, bits: Value, ty: Type) -> Value {
        match self.types.value_type(ty) {
            Some(own) if own.is_float() || own.is_vector() => self.b.bitcast(bits, own),
            Some(own) => self.wrap(self.b.convert_unsigned(bits, own), ty),
            None => {
                let slot = self.temporary(ty);
                self.b.store(slot, bits);
                slot
            }
        }
    }

    /// Calls `libatomic` with an object's size, some addresses and a number of memory orders.
    fn locked(&mut self, name: &str, ty: Type, addresses: &[Value], orders: usize, result: Type) -> Value {
        let mut arguments = vec![(self.size(self.types.bytes(ty)), Type::SIZE)];
        arguments.extend(addresses.iter().map(|&address| (address, Type::VOID_POINTER)));
        arguments.extend(std::iter::repeat_n((self.b.int(ir::I32, STRONGEST_ORDER), Type::INT), orders));
        self.call_runtime(name, &arguments, result)
    }

    /// The address of a copy of a value, in which any padding is zero.
    fn padded(&self, value: Value, ty: Type) -> Value {
        let slot = self.temporary(ty);
        self.b.fill(slot, self.size(0), self.size(self.types.bytes(ty)));
        self.write(Memory::at(slot, 0, ty), value);
        slot
    }

    pub(super) fn atomic_load(&mut self, address: Value, ty: Type, order: Ordering) -> Value {
        if let Some(bits) = self.bits_type(ty) {
            return self.of_bits(self.b.atomic_load(bits, address, order), ty);
        }
        let result = self.temporary(ty);
        self.locked("__atomic_load", ty, &[address, result], 1, Type::VOID);
        self.read(Memory::at(result, 0, ty))
    }

    pub(super) fn atomic_store(&mut self, address: Value, ty: Type, value: Value, order: Ordering) {
        match self.bits_type(ty) {
            Some(bits) => self.b.atomic_store(address, self.to_bits((value, ty), bits), order),
            None => _ = self.locked("__atomic_store", ty, &[address, self.padded(value, ty)], 1, Type::VOID),
        }
    }

    pub(super) fn atomic_exchange(&mut self, address: Value, ty: Type, value: Value, order: Ordering) -> Value {
        if let Some(bits) = self.bits_type(ty) {
            return self.of_bits(
                self.b.atomic_update(AtomicOperation::Exchange, address, self.to_bits((value, ty), bits), order),
                ty,
            );
        }
        let result = self.temporary(ty);
        self.locked("__atomic_exchange", ty, &[address, self.padded(value, ty), result], 1, Type::VOID);
        self.read(Memory::at(result, 0, ty))
    }

    /// Writes `desired` if the object equals what is at `expected`, and otherwise copies the object there.
    pub(super) fn compare_exchange(
        &mut self,
        address: Value,
        ty: Type,
        [expected, desired]: [Value; 2],
        order: Ordering,
    ) -> Value {
        let Some(bits) = self.bits_type(ty) else {
            return self.locked(
                "__atomic_compare_exchange",
                ty,
                &[address, expected, self.padded(desired, ty)],
                2,
                Type::BOOL,
            );
        };
        let b = self.b;
        let (found, succeeded) =
            b.compare_exchange(address, b.load(bits, expected), self.to_bits((desired, ty), bits), order);
        // After a success, `expected` may already belong to another thread.
        let (done, failed) = (b.block(), b.block());
        b.branch(succeeded, done, failed);
        b.switch_to(failed);
        b.store(expected, found);
        self.enter(Some(done));
        succeeded
    }

    /// Replaces an object by what `combine` makes of it, and returns its old or new value.
    fn retry(
        &mut self,
        address: Value,
        ty: Type,
        yields_old: bool,
        combine: impl FnOnce(&mut Self, Value) -> Value,
    ) -> Value {
        let first = self.atomic_load(address, ty, Ordering::Relaxed);
        let (expected, again, done) = (self.padded(first, ty), self.b.block(), self.b.block());
        self.enter(Some(again));
        let old = self.read(Memory::at(expected, 0, ty));
        let new = combine(self, old);
        let succeeded = self.compare_exchange(address, ty, [expected, new], STRONGEST);
        self.branch_on(succeeded, Fork::new(done, again).expecting(true));
        self.b.switch_to(done);
        if yields_old { old } else { new }
    }

    /// A compound assignment, `++` or `--`.
    pub(super) fn atomic_assignment(
        &mut self,
        address: Value,
        ty: Type,
        (op, operand): (BinaryOp, Operand),
        yields_old: bool,
        combine: impl FnOnce(&mut Self, Value) -> Value,
    ) -> Value {
        match AtomicOp::ALL.into_iter().find(|atomic| atomic.forms().1 == op) {
            Some(op) if matches!(self.types.kind(ty), Kind::Integer(_)) && self.types.is_integer(operand.1) => {
                self.atomic_fetch(address, ty, (op, (self.convert(operand, ty), ty)), yields_old, STRONGEST)
            }
            _ => self.retry(address, ty, yields_old, combine),
        }
    }

    /// A read-modify-write that wraps. The operand has the object's type, or is a number of bytes for a pointer.
    pub(super) fn atomic_fetch(
        &mut self,
        address: Value,
        ty: Type,
        (op, operand): (AtomicOp, Operand),
        yields_old: bool,
        order: Ordering,
    ) -> Value {
        if let AtomicOp::Least | AtomicOp::Greatest = op {
            let order = if op == AtomicOp::Least { BinaryOp::Less } else { BinaryOp::Greater };
            return self.retry(address, ty, yields_old, |this, old| {
                let replaces = this.compare(order, operand, old);
                let is_nan = this.compare(BinaryOp::NotEqual, (old, ty), old);
                this.b.select(this.b.or(replaces, is_nan), operand.0, old)
            });
        }
        let (operation, operator) = op.forms();
        let combine = |this: &Self, old, operand| {
            let combined = this.arithmetic(operator, (old, ty), operand);
            if op == AtomicOp::Nand { this.unary(UnaryOp::Complement, (combined, ty)) } else { combined }
        };
        let is_plain = !self.types.is_float(ty) && !self.types.is_vector(ty) && !self.types.is_emulated(ty);
        let Some(bits) = self.bits_type(operand.1).filter(|_| is_plain) else {
            return self.retry(address, ty, yields_old, |this, old| combine(this, old, operand.0));
        };
        let operand = self.to_bits(operand, bits);
        let old = self.b.atomic_update(operation, address, operand, order);
        self.of_bits(if yields_old { old } else { combine(self, old, operand) }, ty)
    }
}
