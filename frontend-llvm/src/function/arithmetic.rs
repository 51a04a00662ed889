//! The instructions that can also be constant expressions, and arithmetic and comparisons on any type.

use super::conversions::Cast;
use super::{Allowed, Made, Translator, Typed, read_flags};
use crate::tokens::{Cursor, Kind, Parsed};
use crate::types::{Place, Shape};
use luffer_ir::builder::Value;
use luffer_ir::{Condition, FloatCondition, I64, Opcode};

/// An instruction that can also be a constant expression.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Operation {
    Address,
    Cast(Cast),
    Binary(Opcode),
    FloatRemainder,
    FloatNeg,
    Compare,
    FloatCompare,
    Select,
    ExtractElement,
    InsertElement,
    Shuffle,
}

impl Operation {
    pub(super) fn named(word: &[u8]) -> Option<Self> {
        Some(match word {
            b"getelementptr" => Self::Address,
            b"trunc" => Self::Cast(Cast::Truncate),
            b"sext" | b"fptosi" | b"sitofp" => Self::Cast(Cast::Signed),
            b"zext" | b"fptoui" | b"uitofp" | b"fptrunc" | b"fpext" | b"ptrtoint" | b"ptrtoaddr" | b"inttoptr" => {
                Self::Cast(Cast::Other)
            }
            b"bitcast" => Self::Cast(Cast::Bits),
            b"add" => Self::Binary(Opcode::Add),
            b"sub" => Self::Binary(Opcode::Sub),
            b"mul" => Self::Binary(Opcode::Mul),
            b"sdiv" => Self::Binary(Opcode::SignedDiv),
            b"udiv" => Self::Binary(Opcode::UnsignedDiv),
            b"srem" => Self::Binary(Opcode::SignedRem),
            b"urem" => Self::Binary(Opcode::UnsignedRem),
            b"shl" => Self::Binary(Opcode::ShiftLeft),
            b"lshr" => Self::Binary(Opcode::UnsignedShiftRight),
            b"ashr" => Self::Binary(Opcode::SignedShiftRight),
            b"and" => Self::Binary(Opcode::And),
            b"or" => Self::Binary(Opcode::Or),
            b"xor" => Self::Binary(Opcode::Xor),
            b"fadd" => Self::Binary(Opcode::FloatAdd),
            b"fsub" => Self::Binary(Opcode::FloatSub),
            b"fmul" => Self::Binary(Opcode::FloatMul),
            b"fdiv" => Self::Binary(Opcode::FloatDiv),
            b"frem" => Self::FloatRemainder,
            b"fneg" => Self::FloatNeg,
            b"icmp" => Self::Compare,
            b"fcmp" => Self::FloatCompare,
            b"select" => Self::Select,
            b"extractelement" => Self::ExtractElement,
            b"insertelement" => Self::InsertElement,
            b"shufflevector" => Self::Shuffle,
            _ => return None,
        })
    }
}

impl<'a> Translator<'a, '_> {
    /// A constant expression has its operands in brackets, each with its type.
    pub(super) fn operation(&mut self, cursor: &mut Cursor<'a>, is_constant: bool) -> Parsed<Typed> {
        let start = *cursor;
        let Some(operation) = Operation::named(cursor.word_bytes()) else { return start.expected("an instruction") };
        cursor.step();
        let (Allowed { is_lossless, freedom }, predicate) = (read_flags(cursor)?, *cursor);
        if matches!(operation, Operation::Compare | Operation::FloatCompare) {
            cursor.take(Kind::Word, "a predicate")?;
        }
        if is_constant {
            cursor.expect("(")?;
        }
        let value = match operation {
            Operation::Address => self.address_instruction(cursor)?,
            Operation::Cast(cast) => {
                let (value, to) = (self.typed(cursor)?, cursor.expect("to").and_then(|()| self.read_type(cursor))?);
                self.cast(cast, is_lossless, &value, to).at(&start)?
            }
            Operation::FloatNeg => {
                self.typed(cursor).and_then(|value| self.unary(Opcode::FloatNeg, &value).at(&start))?
            }
            Operation::ExtractElement => {
                let [vector, index] = [self.typed(cursor)?, self.next_typed(cursor)?];
                self.extract_element(&vector, &index).at(&start)?
            }
            Operation::Select | Operation::InsertElement | Operation::Shuffle => {
                let [first, second, third] = [self.typed(cursor)?, self.next_typed(cursor)?, self.next_typed(cursor)?];
                match operation {
                    Operation::Select => self.select(&first, &second, &third),
                    Operation::InsertElement => self.insert_element(&first, &second, &third),
                    _ => self.shuffle(&first, &second, &third),
                }
                .at(&start)?
            }
            Operation::Binary(_) | Operation::FloatRemainder | Operation::Compare | Operation::FloatCompare => {
                let first = self.typed(cursor)?;
                cursor.expect(",")?;
                let ty = if is_constant { self.read_type(cursor)? } else { first.ty };
                let operands = [first, self.operand(cursor, ty)?];
                self.set_freedom(freedom);
                self.two_operands(operation, is_lossless, &predicate, &operands).at(&start)?
            }
        };
        if is_constant { cursor.expect(")").map(|()| value) } else { Ok(value) }
    }

    fn two_operands(
        &mut self,
        operation: Operation,
        is_lossless: bool,
        predicate: &Cursor<'a>,
        operands @ [a, b]: &[Typed; 2],
    ) -> Made<Typed> {
        let unknown = || format!("`{}` is not a predicate of this comparison", predicate.word());
        match operation {
            _ if a.ty != b.ty => Err("the operands have different types".into()),
            Operation::Binary(opcode @ (Opcode::SignedDiv | Opcode::UnsignedDiv))
                if is_lossless && let Some(quotient) = self.exact_quotient(opcode == Opcode::SignedDiv, a, b) =>
            {
                Ok(quotient)
            }
            Operation::Binary(opcode) => self.binary(opcode, a, b),
            Operation::Compare => self.compare(Condition::from_name(predicate.word()).ok_or_else(unknown)?, a, b),
            Operation::FloatCompare => {
                let holds = |this: &Self, a, b| this.compare_floats(predicate.word(), a, b).ok_or_else(unknown);
                if self.context.types.packing(a.ty).is_some() {
                    return self.compare_vectors(a, b, holds);
                }
                self.each_lane(operands, |this, lanes| {
                    holds(this, lanes[0].single()?, lanes[1].single()?).map(|value| this.boolean(value))
                })
            }
            _ => self.each_lane(operands, |this, lanes| this.maths_library("fmod", lanes, lanes[0].ty)),
        }
    }

    /// An operation that keeps its operand's type, and that no odd width needs to be corrected after.
    pub(super) fn unary(&mut self, opcode: Opcode, value: &Typed) -> Made<Typed> {
        Ok(Typed { ty: value.ty, parts: value.parts.iter().map(|&part| self.b.apply(opcode, &[part])).collect() })
    }

    pub(super) fn binary(&mut self, opcode: Opcode, a: &Typed, b: &Typed) -> Made<Typed> {
        let is_division = matches!(opcode.family(), luffer_ir::Family::Division(_));
        let is_bitwise = matches!(opcode, Opcode::And | Opcode::Or | Opcode::Xor);
        match self.shape(a.ty) {
            _ if a.ty != b.ty => Err("the operands have different types".into()),
            Shape::Integer(bits @ ..=128) => {
                self.narrow_binary(opcode, bits, a.single()?, b.single()?).map(|value| Typed::new(a.ty, value))
            }
            Shape::Integer(bits) => self.wide_binary(opcode, bits, a, b),
            Shape::Vector(..)
                if let Some(packing) = self.context.types.packing(a.ty)
                    && (if packing.is_mask { is_bitwise } else { !is_division }) =>
            {
                Ok(self.each_part([a, b], |parts| self.b.apply(opcode, &parts)))
            }
            Shape::Vector(..) => {
                self.each_lane(&[a.clone(), b.clone()], |this, lanes| this.binary(opcode, &lanes[0], &lanes[1]))
            }
            _ => Ok(Typed::new(a.ty, self.b.apply(opcode, &[a.single()?, b.single()?]))),
        }
    }

    /// Compares two integers or pointers of one type, or vectors of them.
    pub(super) fn compare(&mut self, condition: Condition, a: &Typed, b: &Typed) -> Made<Typed> {
        let holds = match self.shape(a.ty) {
            _ if a.ty != b.ty => return Err("the operands have different types".into()),
            Shape::Vector(..) if self.context.types.packing(a.ty).is_some() => {
                return self.compare_vectors(a, b, |this, a, b| Ok(this.b.compare(condition, a, b)));
            }
            Shape::Vector(..) => {
                return self
                    .each_lane(&[a.clone(), b.clone()], |this, lanes| this.compare(condition, &lanes[0], &lanes[1]));
            }
            Shape::Integer(129..) => self.wide_compare(condition, a, b)?,
            Shape::Integer(bits) if !condition.is_equality() => {
                let [a, b] = [a.single()?, b.single()?].map(|value| self.open(value, bits, condition.is_signed()));
                self.b.compare(condition, a, b)
            }
            Shape::Pointer if condition.is_signed() => {
                self.b.compare(condition, self.b.convert(a.single()?, I64), self.b.convert(b.single()?, I64))
            }
            _ => self.b.compare(condition, a.single()?, b.single()?),
        };
        if let Some(likely) = self.expected(a.parts[0]).filter(|_| condition.is_equality())
            && let Some(other) = self.b.constant_bits(b.parts[0])
        {
            self.expectation = Some((holds, ((likely == other) == (condition == Condition::Equal)).into()));
        }
        Ok(self.boolean(holds))
    }

    /// `None` if there is no such predicate.
    fn compare_floats(&self, predicate: &str, a: Value, b: Value) -> Option<Value> {
        use FloatCondition::*;
        let holds = |condition: FloatCondition| self.b.compare_float(condition, a, b);
        let ty = self.b.type_of(a).comparison();
        Some(match predicate {
            "true" => self.b.not(self.b.bits(ty, 0)),
            "false" => self.b.bits(ty, 0),
            "oeq" => holds(Equal),
            "une" => holds(NotEqual),
            "olt" => holds(Less),
            "ole" => holds(LessOrEqual),
            "ogt" => holds(Greater),
            "oge" => holds(GreaterOrEqual),
            "ult" => holds(NotGreaterOrEqual),
            "ule" => holds(NotGreater),
            "ugt" => holds(NotLessOrEqual),
            "uge" => holds(NotLess),
            "ord" => holds(Ordered),
            "uno" => holds(Unordered),
            "one" => self.b.or(holds(Less), holds(Greater)),
            "ueq" => self.b.and(holds(NotLess), holds(NotGreater)),
            _ => return None,
        })
    }
}
