//! Operands: locals and constants, and taking aggregates and vectors apart and putting them together.

use super::locals::Local;
use super::{Made, Parts, Translator, Typed, is_operation};
use crate::constants::{is_zero, literal, open_aggregate};
use crate::tokens::{Cursor, Kind, Parsed, decimal, unescape};
use crate::types::{Place, Shape, TypeId};
use luffer_ir::I8;

impl<'a> Translator<'a, '_> {
    /// Reads a type and a value.
    pub(super) fn typed(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Typed> {
        self.read_type(cursor).and_then(|ty| self.operand(cursor, ty))
    }

    /// Reads a comma, a type and a value.
    pub(super) fn next_typed(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Typed> {
        cursor.expect(",").and_then(|()| self.typed(cursor))
    }

    /// Reads a value, which must have this type.
    pub(super) fn operand(&mut self, cursor: &mut Cursor<'a>, ty: TypeId) -> Parsed<Typed> {
        let start = *cursor;
        let value = match cursor.kind() {
            Kind::Local => match self.locals.get(cursor.advance().into()) {
                Some(Local::Direct(value)) => value.clone(),
                Some(Local::InVariables(ty, variables)) => {
                    Typed { ty: *ty, parts: variables.iter().map(|&variable| self.b.get(variable)).collect() }
                }
                None => {
                    return start.error(format!("`%{}` is not defined before this use", start.text().escape_ascii()));
                }
            },
            Kind::Global => self.context.symbol(cursor).map(|symbol| self.pointer(self.b.address(symbol)))?,
            Kind::Word
                if let Some(number) = decimal(cursor.text())
                    && let Some(part) = self.context.types.plain(ty).filter(|part| part.is_int()) =>
            {
                cursor.step();
                Typed::new(ty, self.b.bits(part, u128::from(number) & part.mask()))
            }
            _ => cursor.nested(|cursor| self.constant(cursor, ty))?,
        };
        if value.ty == ty { Ok(value) } else { start.error("this value does not have the type that is given for it") }
    }

    fn constant(&mut self, cursor: &mut Cursor<'a>, ty: TypeId) -> Parsed<Typed> {
        let (start, word, parts) = (*cursor, cursor.word(), self.context.types.parts(ty).at(cursor)?);
        match self.shape(ty) {
            _ if is_zero(word) && cursor.eat(word) => self.zero(ty).at(&start),
            _ if is_operation(word.as_bytes()) => self.operation(cursor, true),
            _ if word == "blockaddress" => {
                self.context.block_address(cursor).map(|label| self.pointer(self.b.address(label)))
            }
            _ if cursor.eat("dso_local_equivalent") || cursor.eat("no_cfi") => self.operand(cursor, ty),
            Shape::Array(..) if cursor.eat("c") => {
                let bytes = unescape(cursor.take(Kind::String, "a string")?);
                if !parts.iter().copied().eq(bytes.iter().map(|_| I8)) {
                    return start.error("the string does not fit its type");
                }
                Ok(Typed { ty, parts: bytes.iter().map(|&byte| self.b.bits(I8, byte.into())).collect() })
            }
            Shape::Vector(length, lane) if cursor.eat("splat") => {
                let value = cursor
                    .expect("(")
                    .and_then(|()| self.context.member_type(cursor, ty, 0))
                    .and_then(|_| self.operand(cursor, lane))?;
                cursor.expect(")").map(|()| self.assemble(ty, vec![value; length as usize]))
            }
            shape @ (Shape::Array(..) | Shape::Struct { .. } | Shape::Vector(..)) => {
                let (close, mut members) = (open_aggregate(cursor, &shape)?, Vec::new());
                for index in 0..self.context.types.member_count(ty) {
                    members.push(
                        self.context
                            .member_type(cursor, ty, index)
                            .and_then(|(member, _)| self.operand(cursor, member))?,
                    );
                }
                close.iter().try_for_each(|bracket| cursor.expect(bracket)).map(|()| self.assemble(ty, members))
            }
            shape => {
                let limbs = literal(cursor, &shape)?;
                Ok(match *parts {
                    [part] => Typed::new(ty, self.b.bits(part, u128::from(limbs[0]) | u128::from(limbs[1]) << 64)),
                    _ => Typed {
                        ty,
                        parts: parts.iter().zip(limbs).map(|(&part, limb)| self.b.bits(part, limb.into())).collect(),
                    },
                })
            }
        }
    }

    pub(super) fn zero(&mut self, ty: TypeId) -> Made<Typed> {
        Ok(Typed { ty, parts: self.context.types.parts(ty)?.iter().map(|&part| self.b.bits(part, 0)).collect() })
    }

    /// The struct, array or vector of these members.
    pub(super) fn assemble(&mut self, ty: TypeId, members: Vec<Typed>) -> Typed {
        let parts: Parts = members.into_iter().flat_map(|member| member.parts).collect();
        match self.context.types.packing(ty) {
            Some(packing) => Typed { ty, parts: self.pack(packing, &parts) },
            None => Typed { ty, parts },
        }
    }

    /// A vector's lanes. Any other value is its own one lane.
    pub(super) fn lanes(&mut self, value: &Typed) -> Vec<Typed> {
        let (Some(length), ty) = self.context.types.lanes(value.ty) else { return vec![value.clone()] };
        if let Some(packing) = self.context.types.packing(value.ty) {
            return (0..packing.length).map(|index| self.lane(value, packing, index)).collect();
        }
        value.parts.chunks(value.parts.len() / length as usize).map(|parts| Typed { ty, parts: parts.into() }).collect()
    }

    /// Applies a scalar operation to each lane of the vector operands, or once if there are none.
    pub(super) fn each_lane(
        &mut self,
        operands: &[Typed],
        mut apply: impl FnMut(&mut Self, &[Typed]) -> Made<Typed>,
    ) -> Made<Typed> {
        let Some(length) = operands.iter().find_map(|operand| self.context.types.lanes(operand.ty).0) else {
            return apply(self, operands);
        };
        if operands.iter().any(|operand| self.context.types.lanes(operand.ty).0.is_some_and(|other| other != length)) {
            return Err("the vectors have different lengths".into());
        }
        let (split, mut results): (Vec<_>, Vec<Typed>) =
            (operands.iter().map(|operand| self.lanes(operand)).collect(), Vec::new());
        for index in 0..length as usize {
            let lanes: Vec<Typed> = split.iter().map(|lanes| lanes[index % lanes.len()].clone()).collect();
            results.push(apply(self, &lanes)?);
        }
        if !self.context.types.is_scalar(results[0].ty) {
            return Err("this is not supported for vectors".into());
        }
        let ty = self.context.types.with_lanes(Some(length), results[0].ty);
        self.context.types.parts(ty).map(|_| self.assemble(ty, results))
    }

    /// `extractvalue` or `insertvalue`.
    pub(super) fn member_instruction(&mut self, cursor: &mut Cursor<'a>, inserts: bool) -> Parsed<Typed> {
        let (start, mut whole) = (*cursor, self.typed(cursor)?);
        let new = if inserts { Some(self.next_typed(cursor)?) } else { None };
        let (mut ty, mut range) = (whole.ty, 0..whole.parts.len());
        while cursor.is(",") && cursor.ahead().kind() == Kind::Word {
            let index = cursor.expect(",").and_then(|()| cursor.number())?;
            let (member, inner) = self.context.types.member_parts(ty, index).at(&start)?;
            (ty, range) = (member, range.start + inner.start..range.start + inner.end);
        }
        match new {
            None => Ok(Typed { ty, parts: whole.parts[range].into() }),
            Some(new) if new.ty != ty => start.error("the new member has the wrong type"),
            Some(new) => {
                whole.parts[range].copy_from_slice(&new.parts);
                Ok(whole)
            }
        }
    }

    pub(super) fn select(&mut self, condition: &Typed, a: &Typed, b: &Typed) -> Made<Typed> {
        if a.ty != b.ty {
            return Err("the two choices have different types".into());
        }
        if let Some(chosen) = self.select_vector(condition, a, b) {
            return Ok(chosen);
        }
        if self.context.types.lanes(condition.ty).0.is_some() {
            return self.each_lane(&[condition.clone(), a.clone(), b.clone()], |this, lanes| {
                this.select(&lanes[0], &lanes[1], &lanes[2])
            });
        }
        let condition = condition.single()?;
        Ok(Typed {
            ty: a.ty,
            parts: a.parts.iter().zip(&b.parts).map(|(&a, &b)| self.b.select(condition, a, b)).collect(),
        })
    }

    /// Whether an integer equals a number. An index that is a constant needs no instruction.
    fn equals(&mut self, index: &Typed, number: usize) -> Made<Result<bool, Typed>> {
        let index = self.resize(index, 64, false)?.single()?;
        let known = self.b.constant_bits(index).map(|bits| bits == number as u128);
        Ok(known.ok_or_else(|| self.boolean(self.b.eq(index, self.b.int(luffer_ir::I64, number as i64)))))
    }

    /// `new` if the index is this number, else `old`.
    fn choose(&mut self, index: &Typed, number: usize, new: &Typed, old: &Typed) -> Made<Typed> {
        match self.equals(index, number)? {
            Ok(_) if new.ty != old.ty => Err("the new lane has the wrong type".into()),
            Ok(is_chosen) => Ok(if is_chosen { new } else { old }.clone()),
            Err(condition) => self.select(&condition, new, old),
        }
    }

    pub(super) fn extract_element(&mut self, vector: &Typed, index: &Typed) -> Made<Typed> {
        if let Some((packing, index)) = self.known_lane(vector, index) {
            return Ok(self.lane(vector, packing, index));
        }
        let lanes = self.lanes(vector);
        lanes
            .iter()
            .enumerate()
            .skip(1)
            .try_fold(lanes[0].clone(), |found, (number, lane)| self.choose(index, number, lane, &found))
    }

    pub(super) fn insert_element(&mut self, vector: &Typed, new: &Typed, index: &Typed) -> Made<Typed> {
        if let Some((packing, index)) =
            self.known_lane(vector, index).filter(|_| self.context.types.lanes(vector.ty).1 == new.ty)
        {
            return Ok(self.with_lane(vector, packing, index, new.single()?));
        }
        let lanes = self
            .lanes(vector)
            .iter()
            .enumerate()
            .map(|(number, old)| self.choose(index, number, new, old))
            .collect::<Made<_>>()?;
        Ok(self.assemble(vector.ty, lanes))
    }

    pub(super) fn shuffle(&mut self, a: &Typed, b: &Typed, mask: &Typed) -> Made<Typed> {
        let count =
            2 * self.context.types.lanes(a.ty).0.filter(|_| a.ty == b.ty).ok_or("expected two vectors of one type")?;
        let mask = self.lanes(mask);
        let index = |lane: &Typed| self.b.constant_bits(lane.single().ok()?).filter(|&index| index < count.into());
        let indices: Option<Vec<usize>> = mask.iter().map(|lane| index(lane).map(|index| index as usize)).collect();
        let indices = indices.ok_or("expected a constant mask of lanes that the vectors have")?;
        let ty = self.context.types.with_lanes(Some(indices.len() as u64), self.context.types.lanes(a.ty).1);
        self.context.types.parts(ty)?;
        if let Some(shuffled) = self.shuffle_vectors([a, b], &indices, ty) {
            return Ok(shuffled);
        }
        let lanes = [self.lanes(a), self.lanes(b)].concat();
        Ok(self.assemble(ty, indices.iter().map(|&index| lanes[index].clone()).collect()))
    }
}
