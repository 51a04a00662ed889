//! Casts.

use super::{Made, Translator, Typed};
use crate::types::{MAX_INTEGER_BITS, Shape, TypeId, container};
use luffer_ir::{Condition, F64, F80, I32, I64, I128, Opcode, PTR};

/// What tells the casts apart, besides their types.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cast {
    Truncate,
    /// Its integer is signed.
    Signed,
    Bits,
    Other,
}

impl Translator<'_, '_> {
    /// A truncation that `is_lossless` drops only zeros.
    pub(super) fn cast(&mut self, cast: Cast, is_lossless: bool, value: &Typed, to: TypeId) -> Made<Typed> {
        let (lane, is_signed) = (self.context.types.lanes(to).1, cast == Cast::Signed);
        let result = match cast {
            Cast::Bits if self.context.types.bits(value.ty)? != self.context.types.bits(to)? => {
                return Err("a `bitcast` needs types of one width".into());
            }
            Cast::Bits => self.reinterpret(value, to)?,
            Cast::Truncate if is_lossless && *self.context.types.shape(to) == Shape::Integer(1) => {
                self.compare_number(Condition::NotEqual, value, 0)?
            }
            _ if let Some(vector) = self.cast_vector(is_signed, value, to) => vector,
            _ => {
                self.each_lane(std::slice::from_ref(value), |this, lanes| this.cast_scalar(is_signed, &lanes[0], lane))?
            }
        };
        if result.ty == to { Ok(result) } else { Err("this cast cannot give this type".into()) }
    }

    fn cast_scalar(&mut self, is_signed: bool, value: &Typed, to: TypeId) -> Made<Typed> {
        let b = self.b;
        let convert = |value, ty| if is_signed { b.convert(value, ty) } else { b.convert_unsigned(value, ty) };
        let part = match (self.shape(value.ty), self.shape(to)) {
            (Shape::Integer(_), Shape::Integer(bits)) => return self.resize(value, bits, is_signed),
            (Shape::Pointer, Shape::Integer(bits)) => {
                let address = Typed::new(self.integer_type(64), b.convert(value.single()?, I64));
                return self.resize(&address, bits, false);
            }
            (Shape::Integer(_), Shape::Pointer) => b.convert(self.resize(value, 64, false)?.single()?, PTR),
            (Shape::Float(_), Shape::Float(float)) => b.convert(value.single()?, float),
            (Shape::Integer(bits @ ..=128), Shape::Float(float)) => {
                convert(self.open(value.single()?, bits, is_signed), float)
            }
            // A float that does not fit gives poison, so any result will do, and the machine's own is quickest.
            (Shape::Float(_), Shape::Integer(bits)) if bits + u32::from(!is_signed) <= 64 => {
                let wide = if bits + u32::from(!is_signed) <= 32 { I32 } else { I64 };
                self.close(b.convert(b.convert_or_minimum(value.single()?, wide), container(bits)), bits)
            }
            (Shape::Float(_), Shape::Integer(bits @ ..=128)) => {
                self.close(convert(value.single()?, container(bits)), bits)
            }
            _ => return Err("this cast is not supported between these types".into()),
        };
        Ok(Typed::new(to, part))
    }

    /// The same bits as another type. If that is wider the rest are zero, and if narrower they are dropped.
    pub(super) fn reinterpret(&mut self, value: &Typed, to: TypeId) -> Made<Typed> {
        let is_plain = |this: &mut Self, ty: TypeId| -> Made<Option<luffer_ir::Type>> {
            let bits = this.context.types.bits(ty).ok();
            Ok(match *this.context.types.parts(ty)? {
                [part] if part != PTR && Some(part.bits()) == bits => Some(part),
                _ => None,
            })
        };
        if value.ty == to {
            return Ok(value.clone());
        }
        let (b, packing) = (self.b, |ty| self.context.types.packing(ty).filter(|packing| !packing.is_mask));
        let is_double = |ty| self.context.types.plain(ty) == Some(F64);
        // A vector's bits stay in a vector register on their way to another vector, or to or from a `double`.
        match (packing(value.ty), packing(to)) {
            (Some(_), Some(packing)) => {
                return Ok(Typed { ty: to, parts: self.recut(&value.parts, packing.part, packing.count) });
            }
            (Some(_), _) if is_double(to) => return Ok(Typed::new(to, b.bitcast(value.single()?, F64))),
            (_, Some(packing)) if is_double(value.ty) => {
                return Ok(Typed::new(to, b.bitcast(value.single()?, packing.part)));
            }
            _ => {}
        }
        match (is_plain(self, value.ty)?, is_plain(self, to)?) {
            (Some(from), Some(part)) if from.bits() == part.bits() => {
                Ok(Typed::new(to, self.b.bitcast(value.single()?, part)))
            }
            _ => self.flatten(value).and_then(|integer| self.unflatten(&integer, to)),
        }
    }

    /// The width of a scalar or vector, or of an array of them with nothing between.
    fn flat_width(&mut self, ty: TypeId) -> Made<u32> {
        let bits = match self.shape(ty) {
            Shape::Array(length, element) => length as u32 * self.context.types.bits(element)?,
            _ => self.context.types.bits(ty)?,
        };
        if bits > MAX_INTEGER_BITS {
            return Err(format!("a vector that is cast or passed is wider than the limit of {MAX_INTEGER_BITS} bits"));
        }
        Ok(bits)
    }

    /// A value's bits as one integer, its first lane lowest.
    pub(super) fn flatten(&mut self, value: &Typed) -> Made<Typed> {
        let (b, bits) = (self.b, self.flat_width(value.ty)?);
        let ty = self.integer_type(bits);
        self.context.types.parts(ty)?;
        let members: Vec<Typed> = match self.shape(value.ty) {
            Shape::Integer(_) => return Ok(value.clone()),
            Shape::Pointer => return Ok(Typed::new(ty, b.convert(value.single()?, I64))),
            Shape::Float(F80) => {
                let slot = b.slot(I128);
                b.store(slot, b.int(I128, 0));
                b.store(slot, value.single()?);
                return Ok(Typed::new(ty, b.load(I128, slot)));
            }
            Shape::Array(_, element) => value.parts.iter().map(|&part| Typed::new(element, part)).collect(),
            Shape::Vector(..) => match self.context.types.packing(value.ty) {
                Some(packing) => self.vector_as_integers(value, packing),
                None => self.lanes(value),
            },
            _ => return Ok(Typed::new(ty, b.bitcast(value.single()?, container(bits)))),
        };
        let step = self.context.types.bits(members[0].ty)?;
        let mut whole = self.flatten(&members[0]).and_then(|integer| self.resize(&integer, bits, false))?;
        for (index, member) in (0..).zip(&members).skip(1) {
            let widened = self.flatten(member).and_then(|integer| self.resize(&integer, bits, false))?;
            let placed = self.with_number(Opcode::ShiftLeft, &widened, (index * step).into())?;
            whole = self.binary(Opcode::Or, &whole, &placed)?;
        }
        Ok(whole)
    }

    /// The opposite of [`Self::flatten`].
    pub(super) fn unflatten(&mut self, integer: &Typed, ty: TypeId) -> Made<Typed> {
        let (b, bits) = (self.b, self.flat_width(ty)?);
        let (integer, part) =
            (self.resize(integer, bits, false)?, self.context.types.parts(ty)?.first().copied().unwrap_or(F64));
        match self.shape(ty) {
            Shape::Integer(_) => Ok(integer),
            Shape::Pointer => Ok(Typed::new(ty, b.convert(integer.single()?, PTR))),
            Shape::Float(F80) => {
                let slot = b.slot(I128);
                b.store(slot, integer.single()?);
                Ok(Typed::new(ty, b.load(F80, slot)))
            }
            Shape::Vector(..) if let Some(packing) = self.context.types.packing(ty) => {
                self.integer_as_vector(&integer, packing).map(|parts| Typed { ty, parts })
            }
            Shape::Array(length, member) | Shape::Vector(length, member) => {
                let step = bits / length as u32;
                let take = |index: u32| {
                    let moved = self.with_number(Opcode::UnsignedShiftRight, &integer, (index * step).into())?;
                    self.unflatten(&moved, member)
                };
                (0..length as u32).map(take).collect::<Made<_>>().map(|members| self.assemble(ty, members))
            }
            _ => Ok(Typed::new(ty, b.bitcast(integer.single()?, part))),
        }
    }
}
