//! The instructions that can also be constant expressions, and arithmetic and comparisons on any type.

use super::{Made, Translator, Typed, conversions, read_flags};
use crate::tokens::{Cursor, Kind, Parsed};
use crate::types::{Place, Shape};
use luffer_ir::{Condition, FloatCondition, I64, Opcode};

/// `frem` has no opcode.
fn binary_opcode(word: &str) -> Option<Opcode> {
    Some(match word {
        "lshr" => Opcode::UnsignedShiftRight,
        "ashr" => Opcode::SignedShiftRight,
        "add" | "sub" | "mul" | "sdiv" | "udiv" | "srem" | "urem" | "shl" | "and" | "or" | "xor" | "fadd" | "fsub"
        | "fmul" | "fdiv" => Opcode::from_name(word)?,
        _ => return None,
    })
}

pub(super) fn is_binary(word: &str) -> bool {
    word == "frem" || binary_opcode(word).is_some()
}

impl<'a> Translator<'a, '_> {
    /// A constant expression has its operands in brackets, each with its type.
    pub(super) fn operation(&mut self, cursor: &mut Cursor<'a>, is_constant: bool) -> Parsed<Typed> {
        let (start, word) = (*cursor, cursor.word());
        cursor.advance();
        let is_lossless = read_flags(cursor)?;
        let predicate = if matches!(word, "icmp" | "fcmp") { cursor.take(Kind::Word, "a predicate")? } else { b"" };
        if is_constant {
            cursor.expect("(")?;
        }
        let value = if word == "getelementptr" {
            self.address_instruction(cursor)?
        } else {
            let first = self.typed(cursor)?;
            let made = if conversions::is_cast(word) {
                let to = cursor.expect("to").and_then(|()| self.read_type(cursor))?;
                match (self.shape(first.ty), self.shape(to)) {
                    (Shape::Integer(_), Shape::Integer(1)) if is_lossless && word == "trunc" => {
                        self.compare_number(Condition::NotEqual, &first, 0)
                    }
                    _ => self.cast(word, &first, to),
                }
            } else if word == "fneg" {
                self.unary(Opcode::FloatNeg, &first)
            } else {
                let is_untyped = !is_constant && (is_binary(word) || !predicate.is_empty());
                let second = if is_untyped {
                    cursor.expect(",").and_then(|()| self.operand(cursor, first.ty))?
                } else {
                    self.next_typed(cursor)?
                };
                match word {
                    "select" => self.next_typed(cursor).map(|third| self.select(&first, &second, &third))?,
                    "insertelement" => {
                        self.next_typed(cursor).map(|index| self.insert_element(&first, &second, &index))?
                    }
                    "shufflevector" => self.next_typed(cursor).map(|mask| self.shuffle(&first, &second, &mask))?,
                    "sdiv" | "udiv"
                        if is_lossless && let Some(quotient) = self.exact_quotient(word == "sdiv", &first, &second) =>
                    {
                        Ok(quotient)
                    }
                    "extractelement" => self.extract_element(&first, &second),
                    _ => self.two_operands(word, str::from_utf8(predicate).unwrap_or_default(), [first, second]),
                }
            };
            made.at(&start)?
        };
        if is_constant { cursor.expect(")").map(|()| value) } else { Ok(value) }
    }

    fn two_operands(&mut self, word: &str, predicate: &str, operands: [Typed; 2]) -> Made<Typed> {
        let unknown = || format!("`{predicate}` is not a predicate of `{word}`");
        match binary_opcode(word) {
            _ if operands[0].ty != operands[1].ty => Err("the operands have different types".into()),
            Some(opcode) => self.binary(opcode, &operands[0], &operands[1]),
            None => self.each_lane(&operands, |this, lanes| match word {
                "icmp" => this.compare(Condition::from_name(predicate).ok_or_else(unknown)?, &lanes[0], &lanes[1]),
                "fcmp" => this.compare_floats(predicate, &lanes[0], &lanes[1])?.ok_or_else(unknown),
                _ => this.maths_library("fmod", lanes, lanes[0].ty),
            }),
        }
    }

    /// An operation that keeps its operand's type, and that no odd width needs to be corrected after.
    pub(super) fn unary(&mut self, opcode: Opcode, value: &Typed) -> Made<Typed> {
        Ok(Typed { ty: value.ty, parts: value.parts.iter().map(|&part| self.b.apply(opcode, &[part])).collect() })
    }

    pub(super) fn binary(&mut self, opcode: Opcode, a: &Typed, b: &Typed) -> Made<Typed> {
        let is_division = (Opcode::SignedDiv..=Opcode::UnsignedRem).contains(&opcode);
        match self.shape(a.ty) {
            _ if a.ty != b.ty => Err("the operands have different types".into()),
            Shape::Integer(bits @ ..=128) => {
                self.narrow_binary(opcode, bits, a.single()?, b.single()?).map(|value| Typed::new(a.ty, value))
            }
            Shape::Integer(bits) => self.wide_binary(opcode, bits, a, b),
            Shape::Vector(..) if is_division || self.context.types.native_vector(a.ty).is_none() => {
                self.each_lane(&[a.clone(), b.clone()], |this, lanes| this.binary(opcode, &lanes[0], &lanes[1]))
            }
            _ => Ok(Typed::new(a.ty, self.b.apply(opcode, &[a.single()?, b.single()?]))),
        }
    }

    /// Compares two scalars of one type.
    pub(super) fn compare(&mut self, condition: Condition, a: &Typed, b: &Typed) -> Made<Typed> {
        let holds = match self.shape(a.ty) {
            _ if a.ty != b.ty => return Err("the operands have different types".into()),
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
    fn compare_floats(&mut self, predicate: &str, a: &Typed, b: &Typed) -> Made<Option<Typed>> {
        use FloatCondition::*;
        let (a, b) = (a.single()?, b.single()?);
        let holds = |condition: FloatCondition| self.b.compare_float(condition, a, b);
        let result = match predicate {
            "true" | "false" => self.b.bool(predicate == "true"),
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
            _ => return Ok(None),
        };
        Ok(Some(self.boolean(result)))
    }
}
