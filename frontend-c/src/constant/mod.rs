//! Constant expressions.
//!
//! The parser folds operators on numbers as it builds them, by the rules in `fold`. What is left for this walk is what
//! only a static initialiser needs: addresses, complex numbers, and the contents of other constant objects.
//! It recurses only where the parser has bounded the depth, so a run of operators may be of any length.

mod fold;
mod wide;

pub(crate) use fold::{FloatFormat, comparison, opcode};
use num_bigint::{BigInt, Sign};

use crate::ast::{
    Address, Base, BinaryOp, Builtin, Definition, Expr, ExprKind, Flags, Image, Initializer, Item, UnaryOp, Unit,
};
use crate::types::{Bits, Kind, Type};

#[derive(Clone)]
enum Value {
    Number(u128),
    /// A `_BitInt` of more than 128 bits.
    Wide(BigInt),
    Complex(u128, u128),
    Address(Address),
}

impl Address {
    fn of(base: Base) -> Self {
        Self { base, offset: 0, minus: None }
    }

    fn moved(self, bytes: i64) -> Self {
        Self { offset: self.offset.wrapping_add(bytes), ..self }
    }
}

impl Image {
    /// Forgets the addresses that overlap a range.
    fn clear_addresses(&mut self, start: u64, end: u64) {
        while let Some((&offset, &(_, size))) = self.addresses.range(..end).next_back()
            && offset + u64::from(size) > start
        {
            self.addresses.remove(&offset);
        }
    }

    fn clear(&mut self, start: u64, size: u64) {
        self.clear_addresses(start, start + size);
        let length = self.bytes.len();
        self.bytes[length.min(start as usize)..length.min((start + size) as usize)].fill(0);
    }

    /// Gives each bit of a bit-field the value that `bit` has for its place in the field.
    fn set_bits(&mut self, offset: u64, bits: Bits, bit: impl Fn(u64) -> bool) {
        for index in 0..u64::from(bits.width) {
            let place = offset * 8 + u64::from(bits.start) + index;
            if let Some(byte) = self.bytes.get_mut((place / 8) as usize) {
                *byte &= !(1 << (place % 8));
            }
            self.merge(place / 8, &[u8::from(bit(index)) << (place % 8)]);
        }
    }

    /// Sets bits in a range that has been cleared.
    fn merge(&mut self, offset: u64, bytes: &[u8]) {
        // Zeros at the end need no room.
        let Some(last) = bytes.iter().rposition(|&byte| byte != 0) else { return };
        let offset = offset as usize;
        self.bytes.resize(self.bytes.len().max(offset + last + 1), 0);
        self.bytes[offset..].iter_mut().zip(bytes).for_each(|(old, new)| *old |= new);
    }
}

/// The part of `bytes` that a range covers; what is missing from it is zero.
fn window(bytes: &[u8], offset: u64, size: u64) -> &[u8] {
    let rest = bytes.get(offset as usize..).unwrap_or_default();
    &rest[..rest.len().min(size as usize)]
}

impl Unit {
    /// The value of an expression of integer type, if it is constant.
    pub fn evaluate_integer(&self, expr: Expr) -> Option<i128> {
        match self.evaluate(expr)? {
            Value::Number(bits) if self.types.is_integer(self[expr].ty) => {
                Some(self.types.integer_value(self[expr].ty, bits))
            }
            Value::Wide(number) => number.try_into().ok(),
            _ => None,
        }
    }

    /// Whether converting a constant to the type of an object that `constexpr` declares leaves its value as it is.
    pub fn is_exact_as(&self, expr: Expr, to: Type) -> bool {
        let (types, from) = (&self.types, self[expr].ty);
        let Some(value) = self.evaluate(expr) else { return true };
        let exact = |value: &Value, ty| match value {
            Value::Number(bits) => types.whole_part(ty, *bits),
            Value::Wide(number) => Some(number.clone()),
            _ => None,
        };
        if !types.is_arithmetic(from) || !types.is_arithmetic(to) {
            return matches!(value, Value::Number(0));
        }
        let Some(converted) = self.convert(value.clone(), from, to) else { return false };
        if types.is_integer(from) {
            return types.is_complex(to) || exact(&value, from) == exact(&converted, to);
        }
        let is_same = match (self.convert(converted, to, from), value) {
            (Some(Value::Number(back)), Value::Number(bits)) => back == bits,
            (Some(Value::Complex(a, b)), Value::Complex(c, d)) => (a, b) == (c, d),
            _ => false,
        };
        is_same && !types.is_integer(to)
    }

    /// The bits of a real number or a pointer, if they are constant.
    pub fn number(&self, expr: Expr) -> Option<u128> {
        if let Value::Number(bits) = self.evaluate(expr)? { Some(bits) } else { None }
    }

    /// Whether an expression is a constant that needs no linker.
    pub fn is_number(&self, expr: Expr) -> bool {
        matches!(self.evaluate(expr), Some(Value::Number(_) | Value::Wide(_) | Value::Complex(..)))
    }

    /// The number that a constant object holds.
    pub fn read_scalar(&self, object: Expr) -> Option<u128> {
        if let Value::Number(bits) = self.read(object)? { Some(bits) } else { None }
    }

    /// The address of a member of a structure that lies at a constant number, as in the classic `offsetof`.
    #[inline]
    pub fn fixed_address(&self, mut object: Expr) -> Option<u64> {
        let mut offset = 0u64;
        while let ExprKind::Member(base, field) = self[object].kind {
            (object, offset) = (base, offset.wrapping_add(self.types.field(field).offset));
        }
        let ExprKind::Dereference(pointer) = self[object].kind else { return None };
        Some(offset.wrapping_add(self.constant(pointer)? as u64))
    }

    /// The characters, up to the first NUL, of the narrow string literal that a pointer points to.
    pub fn string_behind(&self, mut pointer: Expr) -> Option<&[u8]> {
        while let ExprKind::Convert { operand, .. } = self[pointer].kind {
            pointer = Some(operand).filter(|&operand| self.types.is_pointer(self[operand].ty))?;
        }
        let ExprKind::Decay(array) = self[pointer].kind else { return None };
        let ExprKind::String(string) = self[array].kind else { return None };
        self[string]
            .split(|&byte| byte == 0)
            .next()
            .filter(|_| self.types.bytes(self.types.innermost(self[array].ty)) == 1)
    }

    /// Writes one item of an initialiser, and tells whether its value is constant.
    pub fn write_item(&self, image: &mut Image, item: Item) -> bool {
        self.write(image, item).is_some()
    }

    fn write(&self, image: &mut Image, item: Item) -> Option<()> {
        let (offset, size) = (item.offset, item.size(&self.types));
        if item.is_reversed && self.types.is_arithmetic(item.ty) && item.value.is_some() {
            return self.write_reversed(image, item);
        }
        // The next number of a table is by far the most common item.
        if let (Some(number), None) = (item.value.and_then(|value| self.constant(value)), item.bits)
            && offset == image.bytes.len() as u64
            && image.addresses.is_empty()
            && self.types.is_real(item.ty)
        {
            image.bytes.extend_from_slice(&number.to_le_bytes()[..size as usize]);
            return Some(());
        }
        if item.bits.is_none() {
            image.clear(offset, size);
        }
        let Some(value) = item.value else { return Some(()) };
        if !self.types.is_scalar(item.ty) {
            return self.write_aggregate(image, offset, size, value);
        }
        match (self.evaluate(value)?, item.bits) {
            (Value::Number(number), None) => image.merge(offset, &number.to_le_bytes()[..size as usize]),
            (Value::Number(number), Some(bits)) => image.set_bits(offset, bits, |index| number >> index & 1 != 0),
            (Value::Wide(number), None) => image.merge(offset, &wide::bytes_of(&number, size)),
            (Value::Wide(number), Some(bits)) => image.set_bits(offset, bits, |index| number.bit(index)),
            (Value::Complex(real, imaginary), _) => {
                image.merge(offset, &real.to_le_bytes());
                image.merge(offset + size / 2, &imaginary.to_le_bytes());
            }
            (Value::Address(address), None) => _ = image.addresses.insert(offset, (address, size as u8)),
            (Value::Address(_), Some(_)) => return None,
        }
        Some(())
    }

    /// Writes a number into a mirror image of its bytes.
    #[cold]
    fn write_reversed(&self, image: &mut Image, item: Item) -> Option<()> {
        let size = item.size(&self.types);
        let unit = if self.types.is_complex(item.ty) { size / 2 } else { size };
        let reverse = |bytes: &mut Vec<u8>| {
            bytes.resize(size as usize, 0);
            bytes.chunks_mut(unit as usize).for_each(<[u8]>::reverse);
        };
        let mut mirror = Image { bytes: window(&image.bytes, item.offset, size).to_vec(), ..Image::default() };
        reverse(&mut mirror.bytes);
        self.write(&mut mirror, Item { offset: 0, bits: item.bits.map(Bits::mirrored), is_reversed: false, ..item })?;
        reverse(&mut mirror.bytes);
        image.clear(item.offset, size);
        image.merge(item.offset, &mirror.bytes);
        mirror.addresses.is_empty().then_some(())
    }

    fn write_aggregate(&self, image: &mut Image, offset: u64, size: u64, value: Expr) -> Option<()> {
        let object = match self[value].kind {
            ExprKind::Convert { operand, .. } => {
                return self.write(image, Item { value: Some(operand), ..Item::at(offset, self[operand].ty) });
            }
            ExprKind::Load(object) => object,
            _ => value,
        };
        if let ExprKind::Literal(_, initializer) = self[object].kind
            && let Initializer::Items(items) = &self[initializer]
        {
            return items.iter().try_for_each(|&item| self.write(image, Item { offset: offset + item.offset, ..item }));
        }
        let (bytes, source, start) = self.contents(object, self.types.size(self[object].ty)?)?;
        image.merge(offset, window(bytes, start, size));
        let addresses = source.into_iter().flat_map(|source| source.addresses.range(start..start + size));
        image.addresses.extend(addresses.map(|(&at, &address)| (at - start + offset, address)));
        Some(())
    }

    /// The bytes of the unchanging object that holds `object`, its image unless it is a string, and the offset in it.
    fn contents(&self, object: Expr, length: u64) -> Option<(&[u8], Option<&Image>, u64)> {
        let Address { base, offset, .. } = self.locate(object)?;
        let (bytes, image, size) = match base {
            Base::String(string) => (&self[string][..], None, self[string].len() as u64),
            Base::Global(global) => {
                let global = &self[global];
                let Definition::Data(image) = &global.definition else { return None };
                let is_fixed = global.name.is_none() && !global.flags.has(Flags::MAY_CHANGE)
                    || self.types.innermost(global.ty).is_const();
                if !is_fixed || global.flags.has(Flags::WEAK) || self.types.contains_volatile(global.ty) {
                    return None;
                }
                (&image.bytes[..], Some(&**image), self.types.bytes(global.ty))
            }
            Base::Label(_) => return None,
        };
        let offset = u64::try_from(offset).ok()?;
        (offset + length <= size).then_some((bytes, image, offset))
    }

    fn bits_of(&self, object: Expr) -> Option<Bits> {
        if let ExprKind::Member(_, field) = self[object].kind { self.types.field(field).bits } else { None }
    }

    fn read(&self, object: Expr) -> Option<Value> {
        let ty = self[object].ty;
        let bits = self.bits_of(object);
        if !self.types.is_scalar(ty) || ty.is_volatile() || self.is_reversed(object) {
            return None;
        }
        let size = bits.map_or(self.types.size(ty), |bits| Some(bits.span.into()))?;
        let (bytes, image, offset) = self.contents(object, size)?;
        if let Some((&at, &(address, length))) =
            image.and_then(|image| image.addresses.range(..offset + size).next_back())
            && at + u64::from(length) > offset
        {
            return (at == offset
                && bits.is_none()
                && u64::from(length) == size
                && !self.types.is_complex(ty)
                && !self.types.is_float(ty))
            .then_some(Value::Address(address));
        }
        if bits.is_some() || self.types.is_wide(ty) {
            let (start, width) = bits.map_or((0, self.types.bits(ty)), |bits| (bits.start, bits.width.into()));
            let number = BigInt::from_bytes_le(Sign::Plus, window(bytes, offset, size)) >> start;
            return Some(self.types.integer_of(ty, wide::wrapped(number, width, self.types.is_signed(ty))));
        }
        let number =
            |offset, size| window(bytes, offset, size).iter().rfold(0, |number, &byte| number << 8 | u128::from(byte));
        Some(match self.types.kind(ty) {
            Kind::Complex(_) => Value::Complex(number(offset, size / 2), number(offset + size / 2, size / 2)),
            _ => Value::Number(self.types.truncate(ty, number(offset, size))),
        })
    }

    fn locate(&self, object: Expr) -> Option<Address> {
        match self[object].kind {
            ExprKind::Global(global) if !self[global].flags.has(Flags::THREAD_LOCAL) => {
                Some(Address::of(Base::Global(global)))
            }
            ExprKind::String(string) => Some(Address::of(Base::String(string))),
            ExprKind::Local(local) => self[local].twin.map(|twin| Address::of(Base::Global(twin))),
            ExprKind::Member(base, field) => Some(self.locate(base)?.moved(self.types.field(field).offset as i64)),
            ExprKind::Part { operand, imaginary } => {
                Some(self.locate(operand)?.moved(i64::from(imaginary) * self.types.bytes(self[object].ty) as i64))
            }
            ExprKind::Dereference(pointer) => match self.evaluate(pointer)? {
                Value::Address(address) if address.minus.is_none() => Some(address),
                _ => None,
            },
            _ => None,
        }
    }

    /// Whether a scalar is not zero, if that is constant.
    pub fn evaluate_truth(&self, expr: Expr) -> Option<bool> {
        self.truth(&self.evaluate(expr)?, self[expr].ty)
    }

    fn truth(&self, value: &Value, ty: Type) -> Option<bool> {
        let ty = self.types.component(ty);
        match *value {
            Value::Number(bits) => Some(self.types.is_true(ty, bits)),
            Value::Complex(real, imaginary) => Some(self.types.is_true(ty, real) || self.types.is_true(ty, imaginary)),
            Value::Wide(ref number) => Some(number.sign() != Sign::NoSign),
            Value::Address(address) => self.is_never_null(address).then_some(true),
        }
    }

    fn is_never_null(&self, address: Address) -> bool {
        address.minus.is_none()
            && !matches!(address.base, Base::Global(global) if self[global].flags.has(Flags::WEAK | Flags::WEAK_REFERENCE))
    }

    fn evaluate(&self, mut expr: Expr) -> Option<Value> {
        use ExprKind::*;
        let mut run = smallvec::SmallVec::<[Expr; 8]>::new();
        while let Binary(_, left, _) | And(left, _) | Or(left, _) | Comma(left, _) | Convert { operand: left, .. } =
            self[expr].kind
        {
            run.push(std::mem::replace(&mut expr, left));
        }
        let mut left = (self[expr].ty, self.evaluate_operand(expr)?);
        for link in run.into_iter().rev() {
            left = (self[link].ty, self.evaluate_link(link, left)?);
        }
        Some(left.1)
    }

    /// One operator of a run, given the type and value of its left operand.
    fn evaluate_link(&self, link: Expr, (from, left): (Type, Value)) -> Option<Value> {
        use ExprKind::*;
        let (ty, boolean) = (self[link].ty, |truth: bool| Some(Value::Number(truth.into())));
        match self[link].kind {
            _ if !self.types.is_scalar(ty) => None,
            Binary(op, _, right) => self.combine(op, (from, left), (self[right].ty, self.evaluate(right)?)),
            And(_, right) => boolean(self.truth(&left, from)? && self.evaluate_truth(right)?),
            Or(_, right) => boolean(self.truth(&left, from)? || self.evaluate_truth(right)?),
            Comma(_, right) => self.evaluate(right),
            _ if self.types.kind(ty) == Kind::Bool => boolean(self.truth(&left, from)?),
            _ => self.convert(left, from, ty),
        }
    }

    fn evaluate_operand(&self, expr: Expr) -> Option<Value> {
        use ExprKind::*;
        let (ty, boolean) = (self[expr].ty, |truth: bool| Some(Value::Number(truth.into())));
        match self[expr].kind {
            Constant(_) | WideConstant(_) => self.constant(expr).map(Value::Number),
            _ if !self.types.is_scalar(ty) => None,
            Decay(object) | AddressOf(object) => self.locate(object).map(Value::Address),
            LabelAddress(label) => Some(Value::Address(Address::of(Base::Label(label)))),
            Load(object) if matches!(self[object].kind, Part { .. }) => self.evaluate(object),
            Load(object) => self.read(object),
            Part { operand, imaginary } => {
                let whole = if self.is_lvalue(operand) { self.read(operand) } else { self.evaluate(operand) };
                let Value::Complex(first, second) = whole? else { return None };
                Some(Value::Number(if imaginary { second } else { first }))
            }
            MakeComplex(real, imaginary) => match (self.evaluate(real)?, self.evaluate(imaginary)?) {
                (Value::Number(real), Value::Number(imaginary)) => Some(Value::Complex(real, imaginary)),
                _ => None,
            },
            Unary(UnaryOp::Not, operand) => boolean(!self.evaluate_truth(operand)?),
            Unary(op, operand) => {
                let negate = |bits| self.types.fold_unary(UnaryOp::Negate, self.types.component(ty), bits);
                match self.evaluate(operand)? {
                    Value::Number(bits) => Some(Value::Number(self.types.fold_unary(op, ty, bits))),
                    Value::Wide(number) => Some(self.types.fold_wide_unary(op, ty, number)),
                    Value::Complex(real, imaginary) => {
                        Some(Value::Complex(if op == UnaryOp::Negate { negate(real) } else { real }, negate(imaginary)))
                    }
                    Value::Address(_) => None,
                }
            }
            Conditional(condition, then, otherwise) => {
                self.evaluate(if self.evaluate_truth(condition)? { then } else { otherwise })
            }
            OrElse(first, otherwise) => {
                let (from, value) = (self[first].ty, self.evaluate(first)?);
                if self.truth(&value, from)? { self.convert(value, from, ty) } else { self.evaluate(otherwise) }
            }
            // Where a constant is needed, the answer cannot wait for the optimiser.
            Builtin(self::Builtin::IsConstant, _) => boolean(false),
            Builtin(self::Builtin::ObjectSize, _) => Some(Value::Number(u64::MAX.into())),
            Builtin(self::Builtin::Expect, arguments) => self.evaluate(self.arguments(arguments)[0]),
            Builtin(builtin, arguments) if builtin.opcode().is_some() => {
                let operands: Option<Vec<u128>> = self.arguments(arguments).iter().map(|&it| self.number(it)).collect();
                self.types.fold_builtin(builtin, ty, &operands?).map(Value::Number)
            }
            Call(callee, arguments) => {
                let (Global(function), &[text]) = (self[callee].kind, self.arguments(arguments)) else { return None };
                self.string_behind(text)
                    .filter(|_| self[function].flags.has(Flags::STRING_LENGTH))
                    .map(|text| Value::Number(text.len() as u128))
            }
            _ => None,
        }
    }

    fn convert(&self, value: Value, from: Type, to: Type) -> Option<Value> {
        let types = &self.types;
        let part = |bits| types.fold_conversion(types.component(from), types.component(to), bits);
        match value {
            Value::Address(address) => {
                let holds_it = types.bits(to) == 64 || address.minus.is_some() && types.bytes(to) < 8;
                (holds_it && (types.is_integer(to) || types.is_pointer(to))).then_some(value)
            }
            Value::Wide(number) => {
                let part = types.component(to);
                let real = match types.kind(part) {
                    Kind::Bool => Value::Number((number.sign() != Sign::NoSign).into()),
                    Kind::Float(_) => Value::Number(types.float_of(part, &number)?),
                    _ => types.integer_of(part, number),
                };
                if types.is_complex(to) { self.convert(real, part, to) } else { Some(real) }
            }
            Value::Number(real) | Value::Complex(real, _) if types.is_wide(to) => {
                Some(types.integer_of(to, types.whole_part(types.component(from), real)?))
            }
            Value::Number(real) if types.is_complex(to) => Some(Value::Complex(part(real)?, 0)),
            Value::Complex(real, imaginary) if types.is_complex(to) => {
                Some(Value::Complex(part(real)?, part(imaginary)?))
            }
            Value::Number(real) | Value::Complex(real, _) => part(real).map(Value::Number),
        }
    }

    fn combine(
        &self,
        op: BinaryOp,
        (left_type, left): (Type, Value),
        (right_type, right): (Type, Value),
    ) -> Option<Value> {
        use BinaryOp::*;
        let types = &self.types;
        let stride = |ty| types.pointee(ty).map_or(Some(1), |pointee| types.stride(pointee));
        let scaled =
            |bits, from, pointer| Some((types.integer_value(from, bits) as i64).wrapping_mul(stride(pointer)? as i64));
        match (left, op, right) {
            (Value::Wide(a), _, Value::Wide(b)) => types.fold_wide(op, left_type, a, b),
            (Value::Number(a), _, Value::Number(b)) => {
                types.fold_binary(op, (left_type, a), (right_type, b)).map(Value::Number)
            }
            (Value::Address(a), Add, Value::Number(b)) => {
                Some(Value::Address(a.moved(scaled(b, right_type, left_type)?)))
            }
            (Value::Number(a), Add, Value::Address(b)) => {
                Some(Value::Address(b.moved(scaled(a, left_type, right_type)?)))
            }
            (Value::Address(a), Subtract, Value::Number(b)) if !types.is_pointer(right_type) => {
                Some(Value::Address(a.moved(scaled(b, right_type, left_type)?.wrapping_neg())))
            }
            (Value::Address(a), _, Value::Address(b))
                if (a.base, a.minus) == (b.base, b.minus) && (op == Subtract || op.is_comparison()) =>
            {
                let [a, b] = [a.offset, b.offset].map(|offset| types.truncate(left_type, offset as u128));
                types.fold_binary(op, (left_type, a), (right_type, b)).map(Value::Number)
            }
            (
                Value::Address(a @ Address { base: Base::Label(_), minus: None, .. }),
                Subtract,
                Value::Address(Address { base: Base::Label(label), offset, minus: None }),
            ) => (stride(left_type)? == 1)
                .then_some(Value::Address(Address { minus: Some(label), ..a.moved(offset.wrapping_neg()) })),
            (Value::Address(address), Equal | NotEqual, Value::Number(0))
            | (Value::Number(0), Equal | NotEqual, Value::Address(address)) => {
                self.is_never_null(address).then_some(Value::Number((op == NotEqual).into()))
            }
            (Value::Address(_), ..) | (.., Value::Address(_)) => None,
            (left, _, right) => self.combine_complex(op, types.component(left_type), left, right),
        }
    }

    fn combine_complex(&self, op: BinaryOp, ty: Type, left: Value, right: Value) -> Option<Value> {
        use BinaryOp::*;
        let types = &self.types;
        let apply = |op, a, b| types.fold_binary(op, (ty, a), (ty, b));
        let (real, imaginary) = match (left, op, right) {
            (Value::Complex(a, b), Equal | NotEqual, Value::Complex(c, d)) => {
                return Some(Value::Number(apply(Equal, a, c)? & apply(Equal, b, d)? ^ u128::from(op == NotEqual)));
            }
            (Value::Complex(a, b), Add | Subtract, Value::Complex(c, d)) => (apply(op, a, c)?, apply(op, b, d)?),
            (Value::Complex(a, b), Add | Subtract, Value::Number(c)) => (apply(op, a, c)?, b),
            (Value::Number(a), Add, Value::Complex(c, d)) => (apply(op, a, c)?, d),
            (Value::Number(a), Subtract, Value::Complex(c, d)) => {
                (apply(op, a, c)?, types.fold_unary(UnaryOp::Negate, ty, d))
            }
            (Value::Complex(a, b), _, Value::Number(c)) | (Value::Number(c), Multiply, Value::Complex(a, b)) => {
                (apply(op, a, c)?, apply(op, b, c)?)
            }
            (Value::Number(a), _, right @ Value::Complex(..)) => {
                return self.combine_complex(op, ty, Value::Complex(a, 0), right);
            }
            (Value::Complex(a, b), _, Value::Complex(c, d)) => {
                // Floats are combined in the widest type, where a product of two doubles cannot overflow.
                let wide = if types.is_float(ty) { types.common_real(ty, Type::LONG_DOUBLE) } else { ty };
                let [a, b, c, d] = [a, b, c, d].map(|bits| types.fold_conversion(ty, wide, bits));
                let apply = |op, a: Option<u128>, b: Option<u128>| types.fold_binary(op, (wide, a?), (wide, b?));
                let [ac, bd, bc, ad] = [(a, c), (b, d), (b, c), (a, d)].map(|(x, y)| apply(Multiply, x, y));
                let norm = apply(Add, apply(Multiply, c, c), apply(Multiply, d, d));
                let (real, imaginary) = match op {
                    Multiply => (apply(Subtract, ac, bd), apply(Add, bc, ad)),
                    _ => (apply(Divide, apply(Add, ac, bd), norm), apply(Divide, apply(Subtract, bc, ad), norm)),
                };
                (types.fold_conversion(wide, ty, real?)?, types.fold_conversion(wide, ty, imaginary?)?)
            }
            _ => return None,
        };
        Some(Value::Complex(real, imaginary))
    }
}
