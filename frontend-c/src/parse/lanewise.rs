//! clang's `__builtin_elementwise_` and `__builtin_reduce_` functions, and the names of the lanes of its vectors.
//! Each is rewritten into what it does to one lane at a time.

use super::{Parsed, Parser};
use crate::ast::BinaryOp::{self, *};
use crate::ast::{Builtin, Expr, ExprKind, Initializer, Item};
use crate::flags::is_in;
use crate::source::Position;
use crate::token::{Token, TokenKind as T};
use crate::types::{Kind, Type, Types};

/// The library's functions that have an element-wise form of the same name.
const MATHEMATICS: &str = "acos asin atan atan2 ceil copysign cos cosh exp exp10 exp2 floor fma fmod log log10 log2
    nearbyint pow rint round roundeven sin sinh sqrt tan tanh trunc";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Operation {
    Operator(BinaryOp),
    /// The first operand if it compares so with the second, and else that.
    Extreme(BinaryOp),
    Saturating(BinaryOp),
    Absolute,
    CountOnes,
    /// One of [`MATHEMATICS`], by its place.
    Library(u8),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lanewise {
    Map(Operation),
    Reduce(Operation),
    /// One of the library's functions for `_Float16`, which is computed in `float`.
    Half(Operation),
}

/// The function with a name, which is given without `__builtin_`.
pub(super) fn named(name: &[u8]) -> Option<Lanewise> {
    let name = str::from_utf8(name).ok()?;
    let library = |stem| Some(Operation::Library(MATHEMATICS.split_whitespace().position(|it| it == stem)? as u8));
    if let Some(stem) = name.strip_suffix("f16") {
        let extreme =
            is_in("fmin fmax", stem).then_some(Operation::Extreme(if stem == "fmin" { Less } else { Greater }));
        return library(stem).or(extreme).map(Lanewise::Half);
    }
    let (family, stem) = name.split_once('_')?;
    let operation = match (family, stem) {
        (_, "min") | ("elementwise", "minnum") => Operation::Extreme(Less),
        (_, "max") | ("elementwise", "maxnum") => Operation::Extreme(Greater),
        ("reduce", "add") => Operation::Operator(Add),
        ("reduce", "mul") => Operation::Operator(Multiply),
        ("reduce", "and") => Operation::Operator(BitAnd),
        ("reduce", "or") => Operation::Operator(BitOr),
        ("reduce", "xor") => Operation::Operator(BitXor),
        ("elementwise", "add_sat") => Operation::Saturating(Add),
        ("elementwise", "sub_sat") => Operation::Saturating(Subtract),
        ("elementwise", "abs") => Operation::Absolute,
        ("elementwise", "popcount") => Operation::CountOnes,
        ("elementwise", _) => library(stem)?,
        _ => return None,
    };
    is_in("reduce elementwise", family).then_some(if family == "reduce" {
        Lanewise::Reduce(operation)
    } else {
        Lanewise::Map(operation)
    })
}

impl Parser<'_> {
    /// `None` if the arguments do not suit the function.
    pub(super) fn lanewise(&mut self, which: Lanewise, arguments: &[Expr], at: Position) -> Parsed<Option<Expr>> {
        let (mut operands, mut setup) = (Vec::new(), Vec::new());
        for &argument in arguments {
            let value = if let Lanewise::Half(_) = which { self.argument(argument, Type::FLOAT16)? } else { argument };
            operands.push(self.shared(value, &mut setup));
        }
        let Some(ty) = operands.first().map(|&first| self.types().standard(self.ty(first))) else { return Ok(None) };
        let (types, lane) = (self.types(), self.types().component(ty));
        let is_plain =
            types.is_real(lane) && lane != Type::BOOL && !types.is_complex(ty) && types.precise_width(lane).is_none();
        if !is_plain || operands.iter().any(|&operand| types.standard(self.ty(operand)) != ty) {
            return Ok(None);
        }
        let result = match (which, types.kind(ty)) {
            (Lanewise::Reduce(operation), Kind::Vector(_, count)) if operands.len() == 1 => {
                self.reduce(operation, operands[0], count, &mut setup, at)?
            }
            (Lanewise::Reduce(_), _) => None,
            (Lanewise::Map(Operation::Extreme(op)), Kind::Vector(..))
                if types.is_integer(lane) && operands.len() == 2 =>
            {
                Some(self.blend(op, operands[0], operands[1], at)?)
            }
            (Lanewise::Map(operation), Kind::Vector(_, count)) => {
                self.map(operation, &operands, count, &mut setup, at)?
            }
            (Lanewise::Map(operation) | Lanewise::Half(operation), _) => {
                self.on_lane(operation, &operands, &mut setup, at)?
            }
        };
        Ok(result.map(|result| self.sequence(&setup, result)))
    }

    fn lane_of(&mut self, vector: Expr, index: u32, at: Position) -> Parsed<Expr> {
        let index = self.int(index as i32, at);
        // A value that was read from a variable is indexed there, and not in a copy for each lane.
        let vector = if let ExprKind::Load(object) = self.unit[vector].kind { object } else { vector };
        self.subscript(vector, index, at).and_then(|lane| self.rvalue(lane))
    }

    fn map(
        &mut self,
        operation: Operation,
        vectors: &[Expr],
        count: u32,
        setup: &mut Vec<Expr>,
        at: Position,
    ) -> Parsed<Option<Expr>> {
        let mut items = Vec::new();
        for index in 0..count {
            let lanes: Vec<Expr> = vectors.iter().map(|&it| self.lane_of(it, index, at)).collect::<Parsed<_>>()?;
            let Some(value) = self.on_lane(operation, &lanes, setup, at)? else { return Ok(None) };
            let ty = self.ty(value);
            items.push(Item { value: Some(value), ..Item::at(u64::from(index) * self.types().bytes(ty), ty) });
        }
        let object = self.unnamed_object(self.ty(vectors[0]), Initializer::Items(items), at);
        self.rvalue(object).map(Some)
    }

    fn reduce(
        &mut self,
        operation: Operation,
        vector: Expr,
        count: u32,
        setup: &mut Vec<Expr>,
        at: Position,
    ) -> Parsed<Option<Expr>> {
        let mut total = self.lane_of(vector, 0, at)?;
        for index in 1..count {
            let operands = [self.shared(total, setup), self.lane_of(vector, index, at)?];
            let Some(next) = self.on_lane(operation, &operands, setup, at)? else { return Ok(None) };
            total = next;
        }
        Ok(Some(total))
    }

    /// `b ^ ((a ^ b) & (a op b))`, on whole vectors.
    fn blend(&mut self, op: BinaryOp, a: Expr, b: Expr, at: Position) -> Parsed<Expr> {
        let (mask, difference) = (self.binary(op, a, b, at)?, self.binary(BitXor, a, b, at)?);
        let change = self.binary(BitAnd, difference, mask, at)?;
        self.binary(BitXor, b, change, at)
    }

    /// Applies an operation to numbers of one type, which can be used many times, and gives one of that type.
    fn on_lane(
        &mut self,
        operation: Operation,
        operands: &[Expr],
        setup: &mut Vec<Expr>,
        at: Position,
    ) -> Parsed<Option<Expr>> {
        let ty = self.types().standard(self.ty(operands[0]));
        let wrapping = Types::integer_of_size(self.types().bytes(ty).max(4), false).unwrap_or(ty);
        let value = match (operation, operands, self.types().is_float(ty)) {
            (Operation::Operator(op), &[a, b], false) => {
                let a = self.convert(a, wrapping);
                self.binary(op, a, b, at)?
            }
            (Operation::Extreme(op), &[a, b], is_float) => {
                let mut keeps_first = self.binary(op, a, b, at)?;
                if is_float {
                    let is_nan = self.binary(NotEqual, b, b, at)?;
                    keeps_first = self.logical(false, keeps_first, is_nan, at)?;
                }
                self.choose(keeps_first, Some(a), b, at)?
            }
            (Operation::Saturating(op), &[a, b], false) => self.saturating(op, a, b, setup, at)?,
            (Operation::Absolute, &[value], true) => self.absolute(value, at),
            (Operation::Absolute, &[value], false) => {
                let (is_negative, bits) = (self.with_int(Less, value, 0, at)?, self.convert(value, wrapping));
                let negated = self.prefix(T::Minus, bits, at)?;
                self.choose(is_negative, Some(negated), bits, at)?
            }
            (Operation::CountOnes, &[value], false) => self.count_bits(Builtin::PopulationCount, value, at)?,
            (Operation::Library(number), _, true) => {
                let stem = MATHEMATICS.split_whitespace().nth(number.into()).unwrap_or_default();
                // A fused sum of halves is exact in `double`, or too lopsided to be rounded twice.
                let suffix = match ty {
                    Type::FLOAT16 if stem == "fma" => "",
                    Type::FLOAT16 | Type::FLOAT => "f",
                    Type::DOUBLE => "",
                    Type::LONG_DOUBLE => "l",
                    _ => "f128",
                };
                let Some(function) = self.library_function(&format!("{stem}{suffix}"), at) else { return Ok(None) };
                let result = self.call(function, &mut operands.to_vec(), at)?;
                self.cast(result, ty, at)?
            }
            _ => return Ok(None),
        };
        Ok(Some(self.convert(value, ty)))
    }

    fn saturating(&mut self, op: BinaryOp, a: Expr, b: Expr, setup: &mut Vec<Expr>, at: Position) -> Parsed<Expr> {
        let (types, ty) = (self.types(), self.ty(a));
        let greatest = types.truncate(ty, u128::MAX) >> u32::from(types.is_signed(ty));
        let [least, greatest] = [types.truncate(ty, !greatest), greatest].map(|bits| self.constant(bits, ty, at));
        let goes_down = self.with_int(if op == Add { Less } else { Greater }, b, 0, at)?;
        let limit = self.choose(goes_down, Some(least), greatest, at)?;
        let (local, assignment) = self.temporary(a);
        setup.push(assignment);
        let result = self.node(ExprKind::Local(local), ty, at);
        let operands = [a, b, self.address_of(result, at)?];
        let (overflows, result) =
            (self.builtin(Builtin::Overflow(op), &operands, Type::BOOL, at), self.read_local(local));
        self.choose(overflows, Some(limit), result, at)
    }

    /// `v.x`, `v.wzyx`, `v.s01` or `v.lo`. One lane is an object, and several are a value.
    #[cold]
    pub(super) fn named_lanes(&mut self, vector: Expr, name: Token, count: u32) -> Parsed<Expr> {
        let (at, half) = (name.position, count.next_power_of_two() / 2);
        let within = |letters: &[u8], names: &[u8]| -> Option<Vec<u32>> {
            letters.iter().map(|letter| names.iter().position(|it| it == letter).map(|it| it as u32)).collect()
        };
        let lanes = match self.spelling(name.symbol) {
            b"lo" => Some((0..half).collect()),
            b"hi" => Some((half..2 * half).map(|lane| lane.min(count - 1)).collect()),
            b"even" => Some((0..half).map(|lane| 2 * lane).collect()),
            b"odd" => Some((0..half).map(|lane| (2 * lane + 1).min(count - 1)).collect()),
            [b's' | b'S', digits @ ..] => within(&digits.to_ascii_lowercase(), b"0123456789abcdef"),
            letters => within(letters, b"xyzw").or_else(|| within(letters, b"rgba")),
        };
        let Some(lanes) = lanes.filter(|lanes| !lanes.is_empty() && lanes.iter().all(|&lane| lane < count)) else {
            return Err(
                self.error(at, format!("{} has no lanes '{}'", self.show(self.ty(vector)), self.text(name.symbol)))
            );
        };
        let indices: Vec<Expr> = lanes.into_iter().map(|lane| self.int(lane as i32, at)).collect();
        if let [index] = indices[..] {
            return self.subscript(vector, index, at);
        }
        let (value, mut setup) = (self.rvalue(vector)?, Vec::new());
        let value = self.shared(value, &mut setup);
        let shuffled = self.shuffle(&[&[value, value], &indices[..]].concat(), at)?.expect("each lane is in range");
        Ok(self.sequence(&setup, shuffled))
    }
}
