//! Rules for addresses. Constant offsets move outwards, and from there into an access or an address constant.

use super::{Folded, Folder, Shape, binary};
use luffer_ir::Opcode::*;
use luffer_ir::{Definition, I64, InstData, PTR, Type, Value};

impl Folder<'_> {
    pub(super) fn pointer_add(&mut self, p: Value, i: Value) -> Option<Folded> {
        let base = self.shape(p);
        match (self.constant(i), self.function.definition(p)) {
            // p + 0 = p
            (Some(0), _) => rule!(p),
            // A symbol's constant holds an offset of its own.
            (Some(k), Definition::Symbol(symbol, c)) => rule!(self.function.symbol_address(symbol, c.wrapping_add(k))),
            // So does a slot's.
            (Some(k), Definition::Slot(slot, c)) => rule!(self.function.slot_address(slot, c.wrapping_add(k))),
            // (a + c) + k = a + (c + k)
            (Some(_), _) if base.op == Some(PtrAdd) && base.k.is_some() => {
                rule!(binary(PtrAdd, base.a, self.apply(Add, base.b, i)))
            }
            (Some(_), _) => None,
            // (a + c) + i = (a + i) + c
            _ if base.op == Some(PtrAdd) && base.k.is_some() => {
                rule!(binary(PtrAdd, self.apply(PtrAdd, base.a, i), base.b))
            }
            // p + (j + c) = (p + j) + c
            _ if let Some((rest, c)) = self.split_constant(i, 2) => {
                rule!(binary(PtrAdd, self.apply(PtrAdd, p, rest), self.int(I64, c)))
            }
            // p + j * (c << n) = p + (j * c << n), where an address can do the shift
            _ if let (true, Shape { op: Some(Mul), a: j, k: Some(k), .. }) = (self.lowers, self.shape(i))
                && let n @ 1..63 = k.trailing_zeros()
                && self.is_cheap_index(k >> n, n.into()) =>
            {
                let product = self.apply_constant(Mul, j, k >> n);
                rule!(binary(PtrAdd, p, self.apply_constant(ShiftLeft, product, n.into())))
            }
            _ => None,
        }
    }

    /// Whether `j * factor << shift` takes one simple instruction, when an address does the shift.
    pub(super) fn is_cheap_index(&self, factor: i64, shift: i64) -> bool {
        let costs = self.context.costs();
        costs.is_cheap_factor(factor) && costs.is_index_scale(1 << shift)
    }

    /// The offsets of two pointers from one base, if they have one.
    pub(super) fn offsets_from_one_base(&mut self, p: Value, q: Value) -> Option<(Value, Value)> {
        let (left, right) = (self.shape(p), self.shape(q));
        let (i, j) = match (self.function.definition(p), self.function.definition(q)) {
            (Definition::Symbol(first, i), Definition::Symbol(second, j)) if first == second => (i, j),
            (Definition::Slot(first, i), Definition::Slot(second, j)) if first == second => (i, j),
            _ if left.op == Some(PtrAdd) && left.a == q => return Some((left.b, self.int(I64, 0))),
            _ if right.op == Some(PtrAdd) && right.a == p => return Some((self.int(I64, 0), right.b)),
            _ => {
                return (left.op == Some(PtrAdd) && right.op == Some(PtrAdd) && left.a == right.a)
                    .then_some((left.b, right.b));
            }
        };
        Some((self.int(I64, i), self.int(I64, j)))
    }

    /// A load or store with the constant that its address adds moved into its offset.
    #[inline]
    pub(in crate::scalar) fn absorb_offset(&self, access: &InstData) -> Option<InstData> {
        let sum = self.function.data(self.function.defining_inst(access.operand(0))?);
        let step = if sum.opcode == PtrAdd { self.constant(sum.operand(1))? } else { return None };
        let mut moved = access.with_immediate(access.offset().checked_add(step.try_into().ok()?)? as u32);
        moved.set_operand(0, sum.operand(0));
        Some(moved)
    }

    /// What a load from a read-only global gives.
    pub(in crate::scalar) fn read_constant(&mut self, load: &InstData, ty: Type) -> Option<Value> {
        let Definition::Symbol(symbol, start) = self.function.definition(load.operand(0)) else { return None };
        let module = self.context.module;
        let global = module.symbol(symbol).global().filter(|global| global.read_only)?;
        let data = global.data.as_ref().filter(|_| !self.context.is_replaceable(symbol))?;
        let start = u64::try_from(start.checked_add(load.offset().into())?).ok()?;
        let end = Some(start + u64::from(ty.bytes())).filter(|&end| end <= module.types.size(global.ty))?;
        let nearest = data.addresses.partition_point(|address| address.offset + u64::from(address.size) <= start);
        if let Some(address) = data.addresses.get(nearest).filter(|address| address.offset < end) {
            let is_whole = ty == PTR && address.offset == start && address.minus.is_none();
            return is_whole.then(|| self.function.symbol_address(address.symbol, address.addend));
        }
        let given = |offset: u64| data.bytes.len().min(offset as usize);
        Some(self.function.vector_constant(ty, &luffer_ir::Bits::from_bytes(&data.bytes[given(start)..given(end)])))
    }
}
