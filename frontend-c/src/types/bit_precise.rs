//! `_BitInt(N)`.
//!
//! One of up to 128 bits is carried by the smallest of the IR's integers that holds it. A wider one is handled by
//! address, as 64-bit limbs with the lowest first. In a value, the bits past the width always extend it by its sign or by
//! zeros. In an object or an argument they may be anything, as both psABIs say.

use super::{Kind, Type, Types, ir};

/// `BITINT_MAXWIDTH`.
pub(crate) const MOST_PRECISE_BITS: u32 = u16::MAX as u32;

impl Types {
    pub fn bit_precise(&mut self, width: u32, is_signed: bool) -> Type {
        debug_assert!((1..=MOST_PRECISE_BITS).contains(&width));
        let signed = self.bit_precise.get(&width).copied().unwrap_or_else(|| {
            let [signed, _] = [true, false].map(|is_signed| self.add_bit_precise(width, is_signed));
            self.bit_precise.insert(width, signed);
            signed
        });
        if is_signed { signed } else { signed.to_unsigned() }
    }

    fn add_bit_precise(&mut self, width: u32, is_signed: bool) -> Type {
        let align = width.div_ceil(8).next_power_of_two().min(self.most_precise_alignment);
        let size = width.div_ceil(8).next_multiple_of(align);
        let ty = self.add(Kind::Integer(Type::at(self.entries.len())), Some(size.into()), align);
        let entry = &mut self.entries[ty.index()];
        (entry.precise_width, entry.signed, entry.is_emulated) = (width as u16, is_signed, true);
        entry.value_type = ir::Type::int_with_bits(8 * size);
        ty
    }

    #[inline]
    pub fn precise_width(&self, ty: Type) -> Option<u32> {
        Some(self.entry(ty).precise_width.into()).filter(|&width| width > 0)
    }

    /// Whether a type is a `_BitInt` that no integer of the IR holds.
    #[inline]
    pub fn is_wide(&self, ty: Type) -> bool {
        self.entry(ty).precise_width > 128
    }

    /// Whether the unit has named any such type.
    pub fn has_wide(&self) -> bool {
        self.bit_precise.values().any(|&ty| self.is_wide(ty))
    }

    /// The standard type that carries a `_BitInt` of at most 128 bits. Any other type is its own.
    pub fn carrier(&self, ty: Type) -> Type {
        self.precise_width(ty).and_then(|_| Self::integer_of_size(self.bytes(ty), self.is_signed(ty))).unwrap_or(ty)
    }

    /// Whether the usual arithmetic conversions prefer a real type to a `_BitInt` that comes after it in the table.
    pub(super) fn outranks_precise(&self, other: Type, precise: Type) -> bool {
        self.is_float(other) || self.bits(other) + u32::from(self.precise_width(other).is_none()) > self.bits(precise)
    }
}
