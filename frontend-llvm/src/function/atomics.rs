//! Atomic accesses and fences. Those of 128 bits, which the IR lacks, rest on one comparison and exchange in assembly.

use super::memory::alignment;
use super::{Made, Translator, Typed};
use crate::target::Target;
use crate::tokens::{Cursor, Parsed};
use crate::types::{Place, Shape, TypeId, container};
use luffer_ir::builder::Value;
use luffer_ir::{AssemblyRole, AtomicOperation, I64, I128, Opcode, Ordering, PTR};

/// AArch64's load of a pair is atomic only if the store after it succeeds, so a mismatch stores what it has found.
const EXCLUSIVE_PAIR: &str = "1: ldaxp %0, %1, [%7]; cmp %0, %3; ccmp %1, %4, #0, eq; b.ne 2f
    stlxp %w2, %5, %6, [%7]; cbnz %w2, 1b; b 3f
    2: stlxp %w2, %0, %1, [%7]; cbnz %w2, 1b; 3:";

/// Reads `[syncscope("...")] ordering`, and also says whether the scope is one thread.
pub(super) fn ordering(cursor: &mut Cursor<'_>) -> Parsed<(Ordering, bool)> {
    let is_one_thread = cursor.eat("syncscope") && cursor.ahead().text() == b"singlethread";
    if cursor.is("(") {
        cursor.skip_item()?;
    }
    let name = if matches!(cursor.word(), "unordered" | "monotonic") { "relaxed" } else { cursor.word() };
    let Some(ordering) = Ordering::from_name(name) else { return cursor.expected("an ordering") };
    cursor.advance();
    Ok((ordering, is_one_thread))
}

impl<'a> Translator<'a, '_> {
    /// The integer or pointer type that carries a value of this type atomically.
    fn atomic_type(&mut self, ty: TypeId) -> Made<(TypeId, luffer_ir::Type)> {
        match self.context.types.bits(ty)? {
            _ if self.shape(ty) == Shape::Pointer => Ok((ty, PTR)),
            bits @ (8 | 16 | 32 | 64 | 128) => Ok((self.integer_type(bits), container(bits))),
            bits => Err(format!("an atomic access of {bits} bits is not supported")),
        }
    }

    fn atomic_part(&mut self, value: &Typed) -> Made<Value> {
        self.atomic_type(value.ty).and_then(|(carrier, _)| self.reinterpret(value, carrier))?.single()
    }

    pub(super) fn atomic_load(&mut self, ty: TypeId, address: Value, ordering: Ordering) -> Made<Typed> {
        let (carrier, part) = self.atomic_type(ty)?;
        let loaded = match part {
            I128 => self.exchange_pair(address, self.b.int(I128, 0), self.b.int(I128, 0)),
            _ => self.b.atomic_load(part, address, ordering),
        };
        self.reinterpret(&Typed::new(carrier, loaded), ty)
    }

    pub(super) fn atomic_store(&mut self, value: &Typed, address: Value, ordering: Ordering) -> Made<()> {
        match self.atomic_type(value.ty)?.1 {
            I128 => _ = self.update_in_loop("xchg", address, value, ordering)?,
            _ => self.b.atomic_store(address, self.atomic_part(value)?, ordering),
        }
        Ok(())
    }

    pub(super) fn atomic_update(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Typed> {
        cursor.eat("volatile");
        let (start, name) = (*cursor, cursor.word());
        cursor.advance();
        let (address, operand) = (self.typed(cursor)?.single().at(&start)?, self.next_typed(cursor)?);
        let (ordering, (carrier, part)) = (ordering(cursor)?.0, self.atomic_type(operand.ty).at(&start)?);
        alignment(cursor)?;
        let b = self.b;
        let old = match AtomicOperation::from_name(if name == "xchg" { "exchange" } else { name }) {
            Some(operation) if part != I128 => {
                b.atomic_update(operation, address, self.atomic_part(&operand).at(&start)?, ordering)
            }
            _ => self.update_in_loop(name, address, &operand, ordering).at(&start)?,
        };
        self.reinterpret(&Typed::new(carrier, old), operand.ty).at(&start)
    }

    /// Does an update that the IR lacks, and gives the old bits.
    fn update_in_loop(&mut self, name: &str, address: Value, operand: &Typed, ordering: Ordering) -> Made<Value> {
        let (b, (carrier, part)) = (self.b, self.atomic_type(operand.ty)?);
        let ((again, [expected]), done) = (b.block_with([part]), b.block());
        let guess = if part == I128 { b.int(I128, 0) } else { b.atomic_load(part, address, Ordering::Relaxed) };
        b.jump(again.with([guess]));
        b.switch_to(again);
        let new = self.updated(name, &Typed::new(carrier, expected), operand)?;
        let (found, wrote) = self.exchange_if(address, expected, new, ordering);
        b.branch(wrote, done, again.with([found]));
        b.switch_to(done);
        Ok(found)
    }

    fn exchange_if(&self, address: Value, expected: Value, new: Value, ordering: Ordering) -> (Value, Value) {
        if self.b.type_of(expected) != I128 {
            return self.b.compare_exchange(address, expected, new, ordering);
        }
        let found = self.exchange_pair(address, expected, new);
        (found, self.b.eq(found, expected))
    }

    /// Compares and exchanges 16 bytes in the strongest order, and gives what was there. It takes no lock, so it agrees
    /// with the code that LLVM makes.
    fn exchange_pair(&self, address: Value, expected: Value, new: Value) -> Value {
        use AssemblyRole::{EarlyOutput, Input, Output};
        let (b, half) = (self.b, self.b.int(I128, 64));
        let halves = |whole| [whole, b.shift_right_unsigned(whole, half)].map(|part| b.convert(part, I64));
        let inputs = [&halves(expected)[..], &halves(new), &[address]].concat();
        let found = match self.context.types.target {
            Target::X86 => {
                let inputs_go = ["0", "1", "b", "c", "r"].map(|letter| (Input, letter));
                let operands = [&[(Output, "a"), (Output, "d")][..], &inputs_go].concat();
                self.machine_code("lock cmpxchg16b (%6)", &operands, &inputs, &[I64; 2])
            }
            Target::Aarch64 => {
                let operands = [&[(EarlyOutput, "r"); 3][..], &[(Input, "r"); 5]].concat();
                self.machine_code(EXCLUSIVE_PAIR, &operands, &inputs, &[I64; 3])
            }
        };
        let [low, high] = [0, 1].map(|index| b.convert_unsigned(found.value(index), I128));
        b.or(low, b.shift_left(high, half))
    }

    /// What an update that the IR lacks would store.
    fn updated(&mut self, name: &str, old: &Typed, operand: &Typed) -> Made<Value> {
        let old = self.reinterpret(old, operand.ty)?;
        let new = match name {
            "xchg" => operand.clone(),
            "add" => self.binary(Opcode::Add, &old, operand)?,
            "sub" => self.binary(Opcode::Sub, &old, operand)?,
            "and" => self.binary(Opcode::And, &old, operand)?,
            "or" => self.binary(Opcode::Or, &old, operand)?,
            "xor" => self.binary(Opcode::Xor, &old, operand)?,
            "nand" => self.binary(Opcode::And, &old, operand).and_then(|it| self.with_number(Opcode::Xor, &it, -1))?,
            "max" | "min" | "umax" | "umin" => self.extreme(name, &old, operand)?,
            "fadd" => self.binary(Opcode::FloatAdd, &old, operand)?,
            "fsub" => self.binary(Opcode::FloatSub, &old, operand)?,
            "fmax" | "fmin" => {
                let opcode = if name == "fmin" { Opcode::FloatMinNumber } else { Opcode::FloatMaxNumber };
                Typed::new(old.ty, self.float_extreme(opcode, old.single()?, operand.single()?))
            }
            _ => return Err(format!("`atomicrmw {name}` is not supported")),
        };
        self.atomic_part(&new)
    }

    pub(super) fn compare_exchange(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Typed> {
        let (start, _, _) = (*cursor, cursor.eat("weak"), cursor.eat("volatile"));
        let [address, expected, new] = [self.typed(cursor)?, self.next_typed(cursor)?, self.next_typed(cursor)?];
        let ordering = ordering(cursor)?.0.joined(ordering(cursor)?.0);
        alignment(cursor)?;
        let (expected_part, new) = (self.atomic_part(&expected).at(&start)?, self.atomic_part(&new).at(&start)?);
        let (old, wrote) = self.exchange_if(address.single().at(&start)?, expected_part, new, ordering);
        let wrote = self.boolean(wrote);
        Ok(self.pair(Typed::new(expected.ty, old), wrote))
    }

    pub(super) fn fence(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Typed> {
        let (ordering, is_one_thread) = ordering(cursor)?;
        self.b.fence(if is_one_thread { Ordering::Relaxed } else { ordering });
        Ok(self.void())
    }
}
