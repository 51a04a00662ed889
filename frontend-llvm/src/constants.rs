//! Literals, and the initialisers of globals, whose constant expressions must fold to what a linker can write.

use crate::module::Context;
use crate::tokens::{Cursor, Kind, Parsed, unescape};
use crate::types::{Place, Shape, TypeId};
use luffer_ir::evaluate::float_bits;
use luffer_ir::{Data, DataAddress, Symbol};
use smallvec::{SmallVec, smallvec};

/// The bits of a scalar, lowest limb first.
pub(crate) type Limbs = SmallVec<[u64; 2]>;

/// How much of a global may be given by anything but zeros at its end.
const MAX_INITIALIZER_BYTES: u64 = 1 << 30;

/// Whether the word is a constant of any type that becomes zero. That is the fixed value of `undef` and `poison`.
pub(crate) fn is_zero(word: &str) -> bool {
    matches!(word, "zeroinitializer" | "null" | "undef" | "poison" | "false")
}

/// Reads a number of a scalar type, or `true`.
pub(crate) fn literal(cursor: &mut Cursor<'_>, shape: &Shape<'_>) -> Parsed<Limbs> {
    let (word, limbs) = (cursor.word(), |bits: u128| smallvec![bits as u64, (bits >> 64) as u64]);
    let hexadecimal = |prefix: &str| word.strip_prefix(prefix).and_then(|digits| u128::from_str_radix(digits, 16).ok());
    let bits = match *shape {
        Shape::Integer(1) if word == "true" => Some(limbs(1)),
        Shape::Integer(bits) => integer(word, bits),
        // Its low half comes first.
        Shape::Float(luffer_ir::F128) if let Some(bits) = hexadecimal("0xL") => Some(limbs(bits.rotate_left(64))),
        // A `float` is written as the `double` of the same value.
        Shape::Float(float) => match (hexadecimal("0xK"), hexadecimal("0x")) {
            (Some(bits), _) => Some(limbs(bits)),
            (_, Some(bits)) if float == luffer_ir::F32 && f64::from_bits(bits as u64).is_nan() => {
                Some(limbs(bits >> 63 << 31 | 0x7f80_0000 | bits >> 29 & 0x7f_ffff))
            }
            (_, Some(bits)) => Some(limbs(float_bits(float, f64::from_bits(bits as u64)))),
            _ => word.parse().ok().map(|value| limbs(float_bits(float, value))),
        },
        Shape::Unsupported("half" | "bfloat", _) => hexadecimal("0xH").or(hexadecimal("0xR")).map(limbs),
        _ => None,
    };
    bits.inspect(|_| _ = cursor.advance()).map_or_else(|| cursor.expected("a value of the given type"), Ok)
}

/// A decimal number modulo two to the `bits`, in at least two limbs.
fn integer(word: &str, bits: u32) -> Option<Limbs> {
    let digits = word.strip_prefix('-').unwrap_or(word);
    let mut limbs: Limbs = smallvec![0; bits.div_ceil(64).max(2) as usize];
    let mut multiply_and_add = |factor: u64, mut carry: u128, flip: u64| {
        for limb in &mut limbs {
            carry += u128::from(*limb ^ flip) * u128::from(factor);
            (*limb, carry) = (carry as u64, carry >> 64);
        }
    };
    for digit in digits.chars() {
        multiply_and_add(10, digit.to_digit(10)?.into(), 0);
    }
    if digits.len() < word.len() {
        multiply_and_add(1, 1, u64::MAX);
    }
    for (limb, start) in limbs.iter_mut().zip((0..).step_by(64)) {
        *limb &= u64::MAX.checked_shr(64 - bits.saturating_sub(start).min(64)).unwrap_or(0);
    }
    (!digits.is_empty()).then_some(limbs)
}

/// The closing brackets of an aggregate constant, after taking its opening ones.
pub(crate) fn open_aggregate(cursor: &mut Cursor<'_>, shape: &Shape<'_>) -> Parsed<&'static [&'static str]> {
    let (open, close): (&[&str], &[&str]) = match shape {
        Shape::Array(..) => (&["["], &["]"]),
        Shape::Struct { packed: false, .. } => (&["{"], &["}"]),
        Shape::Struct { packed: true, .. } => (&["<", "{"], &["}", ">"]),
        _ => (&["<"], &[">"]),
    };
    open.iter().try_for_each(|bracket| cursor.expect(bracket)).map(|()| close)
}

/// A number, plus one symbol's address, minus another's.
#[derive(Clone, Copy, Default)]
pub(crate) struct Linear {
    pub(crate) number: i128,
    pub(crate) plus: Option<Symbol>,
    minus: Option<Symbol>,
}

impl<'a> Context<'a> {
    /// Reads the type before a member of an aggregate constant.
    pub(crate) fn member_type(&mut self, cursor: &mut Cursor<'a>, ty: TypeId, index: u64) -> Parsed<(TypeId, u64)> {
        if index > 0 {
            cursor.expect(",")?;
        }
        let (start, (member, offset)) = (*cursor, self.types.member(ty, index).at(cursor)?);
        if self.types.read(cursor)? == member {
            Ok((member, offset))
        } else {
            start.error("this member has the wrong type")
        }
    }

    /// Reads a constant of this type into `data`.
    pub(crate) fn initialize(
        &mut self,
        cursor: &mut Cursor<'a>,
        ty: TypeId,
        offset: u64,
        data: &mut Data,
    ) -> Parsed<()> {
        let (start, shape) = (*cursor, self.types.shape(ty).clone());
        let size = self
            .types
            .bits(ty)
            .map(|bits| bits.div_ceil(8).into())
            .or_else(|_| self.types.layout(ty).map(|layout| layout.size))
            .at(cursor)?;
        if is_zero(cursor.word()) {
            cursor.advance();
            return Ok(());
        }
        let bytes = match shape {
            Shape::Array(..) if cursor.eat("c") => unescape(cursor.take(Kind::String, "a string")?).into_owned(),
            Shape::Vector(_, lane)
                if !self.types.bits(lane).at(cursor)?.is_power_of_two() || self.types.bits(lane) < Ok(8) =>
            {
                return cursor.unsupported("data of a vector whose lanes are not whole words");
            }
            Shape::Vector(length, lane) if cursor.eat("splat") => {
                return self.initialize_splat(cursor, ty, (length, lane), offset, data);
            }
            Shape::Array(..) | Shape::Struct { .. } | Shape::Vector(..) => {
                return cursor.nested(|cursor| self.initialize_members(cursor, ty, offset, data));
            }
            _ if cursor.kind() == Kind::Global
                || cursor.word().starts_with(char::is_lowercase) && !cursor.is("true") =>
            {
                let Linear { number, plus, minus } = self.fold(cursor, ty)?;
                match plus {
                    Some(symbol) => data.addresses.push(DataAddress {
                        offset,
                        symbol,
                        addend: number as i64,
                        minus,
                        size: size as u8,
                    }),
                    None if minus.is_some() => return start.unsupported("the negative of an address"),
                    None => return write(data, offset, &number.to_le_bytes()[..size.min(16) as usize]).at(&start),
                }
                return Ok(());
            }
            _ => literal(cursor, &shape)?.iter().flat_map(|limb| limb.to_le_bytes()).take(size as usize).collect(),
        };
        if bytes.len() as u64 == size {
            write(data, offset, &bytes).at(&start)
        } else {
            start.error("the string does not fit its type")
        }
    }

    fn initialize_members(&mut self, cursor: &mut Cursor<'a>, ty: TypeId, offset: u64, data: &mut Data) -> Parsed<()> {
        let close = open_aggregate(cursor, self.types.shape(ty))?;
        for index in 0..self.types.member_count(ty) {
            let (member, start) = self.member_type(cursor, ty, index)?;
            self.initialize(cursor, member, offset + start, data)?;
        }
        close.iter().try_for_each(|bracket| cursor.expect(bracket))
    }

    fn initialize_splat(
        &mut self,
        cursor: &mut Cursor<'a>,
        ty: TypeId,
        (length, lane): (u64, TypeId),
        offset: u64,
        data: &mut Data,
    ) -> Parsed<()> {
        cursor.expect("(").and_then(|()| self.member_type(cursor, ty, 0))?;
        let value = *cursor;
        for index in 0..length {
            *cursor = value;
            let start = self.types.member(ty, index).at(cursor)?.1;
            self.initialize(cursor, lane, offset + start, data)?;
        }
        cursor.expect(")")
    }

    pub(crate) fn fold_typed(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Linear> {
        self.types.read(cursor).and_then(|ty| self.fold(cursor, ty))
    }

    /// Reads a scalar constant. Its number is extended with its sign.
    pub(crate) fn fold(&mut self, cursor: &mut Cursor<'a>, ty: TypeId) -> Parsed<Linear> {
        let (start, bits) = (*cursor, self.types.bits(ty).at(cursor)?);
        let value = match cursor.word() {
            _ if bits > 128 => return cursor.unsupported("a constant expression of more than 128 bits"),
            _ if cursor.kind() == Kind::Global => Linear { plus: Some(self.symbol(cursor)?), ..Linear::default() },
            "blockaddress" => Linear { plus: Some(self.block_address(cursor)?), ..Linear::default() },
            "dso_local_equivalent" | "no_cfi" => Linear {
                plus: Some(cursor.eat(start.word()).then(|| self.symbol(cursor)).expect("it is there")?),
                ..Linear::default()
            },
            word if is_zero(word) => cursor.eat(word).then(Linear::default).unwrap_or_default(),
            word if crate::function::is_operation(word.as_bytes()) => {
                cursor.nested(|cursor| self.fold_operation(cursor))?
            }
            _ => {
                let limbs = literal(cursor, self.types.shape(ty))?;
                Linear { number: i128::from(limbs[0]) | i128::from(limbs[1]) << 64, ..Linear::default() }
            }
        };
        if value.plus.is_some() && value.minus.is_none() && bits != 64 {
            return start.unsupported("an address of another width than 64 bits");
        }
        Ok(Linear { number: value.number << (128 - bits) >> (128 - bits), ..value })
    }

    fn fold_operation(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Linear> {
        let (start, operation) = (*cursor, cursor.word());
        cursor.advance();
        crate::function::skip_flags(cursor)?;
        cursor.expect("(")?;
        let value = match operation {
            "getelementptr" => self.fold_address(cursor)?,
            "bitcast" | "ptrtoint" | "ptrtoaddr" | "trunc" | "sext" | "inttoptr" | "zext" => {
                let from = self.types.read(cursor)?;
                let (mut value, bits) = (self.fold(cursor, from)?, self.types.bits(from).at(cursor)?);
                if !matches!(operation, "trunc" | "sext") && value.plus.is_none() {
                    value.number &= (u128::MAX >> (128 - bits)) as i128;
                }
                cursor.expect("to").and_then(|()| self.types.read(cursor)).map(|_| value)?
            }
            "add" | "sub" | "mul" => {
                let (a, b) = (self.fold_typed(cursor)?, cursor.expect(",").and_then(|()| self.fold_typed(cursor))?);
                combine(operation, a, b)
                    .map_or_else(|| start.unsupported("this arithmetic on addresses in data"), Ok)?
            }
            _ => return start.unsupported(format_args!("`{operation}` in the initialiser of a global")),
        };
        cursor.expect(")").map(|()| value)
    }

    fn fold_address(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Linear> {
        let element = self.types.read(cursor)?;
        let (mut ty, mut address) =
            (self.types.intern(Shape::Array(0, element)), cursor.expect(",").and_then(|()| self.fold_typed(cursor))?);
        while cursor.eat(",") {
            crate::function::skip_flags(cursor)?;
            let (start, index) = (*cursor, self.fold_typed(cursor)?);
            if index.plus.is_some() || index.minus.is_some() {
                return start.unsupported("an address as an index in data");
            }
            let (member, offset) = self.types.member(ty, index.number as u64).at(&start)?;
            (ty, address.number) = (member, address.number.wrapping_add(offset.into()));
        }
        Ok(address)
    }
}

fn combine(operation: &str, a: Linear, mut b: Linear) -> Option<Linear> {
    let either = |first: Option<Symbol>, second: Option<Symbol>| first.and(second).is_none().then(|| first.or(second));
    if operation == "sub" {
        b = Linear { number: b.number.wrapping_neg(), plus: b.minus, minus: b.plus };
    }
    let (plus, minus) = (either(a.plus, b.plus)?, either(a.minus, b.minus)?);
    if operation == "mul" {
        return plus.or(minus).is_none().then(|| Linear { number: a.number.wrapping_mul(b.number), plus, minus });
    }
    let number = a.number.wrapping_add(b.number);
    Some(if plus == minus { Linear { number, ..Linear::default() } } else { Linear { number, plus, minus } })
}

fn write(data: &mut Data, offset: u64, bytes: &[u8]) -> Result<(), String> {
    let end = offset + bytes.len() as u64;
    if bytes.iter().all(|&byte| byte == 0) {
        return Ok(());
    }
    if end > MAX_INITIALIZER_BYTES {
        return Err(format!("the initialiser is larger than the limit of {MAX_INITIALIZER_BYTES} bytes"));
    }
    data.bytes.resize(data.bytes.len().max(end as usize), 0);
    data.bytes[offset as usize..end as usize].copy_from_slice(bytes);
    Ok(())
}
