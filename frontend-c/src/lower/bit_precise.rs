//! `_BitInt`. One of more than 128 bits is the address of its limbs, and its operations are calls.
//!
//! The routines are in `bit_precise.c`. Those that a unit calls are compiled with it, and are internal to it.

use luffer_ir::builder::{Callee, Value};
use luffer_ir::{self as ir, I32, I128, Module, Opcode, SymbolKind};

use super::Lowering;
use super::expression::Operand;
use super::place::Memory;
use crate::ast::{BinaryOp, Builtin};
use crate::options::Options;
use crate::types::{Bits, Type};

const ROUTINES: &str = include_str!("bit_precise.c");
const PREFIX: &str = "__luffer_bitint_";

/// Gives a module the routines that it calls.
pub(super) fn with_routines(module: Module, options: &Options) -> Result<Module, String> {
    let called = module.symbols().filter(|(_, symbol)| symbol.name().starts_with(PREFIX) && !symbol.is_defined());
    let called: Vec<String> = called.map(|(_, symbol)| symbol.name().to_owned()).collect();
    if called.is_empty() {
        return Ok(module);
    }
    // Each is only `inline` until it is declared so.
    let source = called.iter().fold(ROUTINES.to_owned(), |text, name| format!("{text}extern typeof({name}) {name};\n"));
    // They wrap on purpose, but their accesses are the program's.
    let mut sanitizers = options.sanitizers.clone();
    sanitizers.enabled = sanitizers.enabled & luffer_sanitizers::Sanitizers::ADDRESS;
    let &Options { target, optimize, processor, hardening, no_red_zone, frame_pointers, .. } = options;
    let options = Options {
        target,
        optimize,
        processor,
        hardening,
        sanitizers,
        no_red_zone,
        frame_pointers,
        ..Options::default()
    };
    let output = crate::translate(&options, "bit_precise.c".as_ref(), source.into(), crate::Goal::Module);
    let (name, routines) = (module.name.clone(), output.module.ok_or(output.diagnostics)?);
    let mut module = ir::link(&name, vec![module, routines]).map_err(|error| error.to_string())?;
    for symbol in called.iter().filter_map(|name| module.lookup(name)).collect::<Vec<_>>() {
        let symbol = module.symbol_mut(symbol);
        (symbol.linkage, symbol.visibility) = (ir::Linkage::Internal, ir::Visibility::Default);
    }
    Ok(module)
}

impl Lowering<'_, '_> {
    /// The value of a number whose bits past its width may be anything. Only a `_BitInt` has such bits.
    #[inline]
    pub(super) fn wrap(&self, value: Value, ty: Type) -> Value {
        match self.types.precise_width(ty) {
            Some(width) if u64::from(width) < 8 * self.types.bytes(ty) => self.extend_precise(value, ty, width),
            _ => value,
        }
    }

    #[cold]
    fn extend_precise(&self, value: Value, ty: Type, width: u32) -> Value {
        let b = self.b;
        let Some(carrier) = self.types.value_type(ty) else { return self.resize((value, ty), ty) };
        let spare = carrier.bits() - width;
        if !self.types.is_signed(ty) {
            return b.and(value, b.bits(carrier, carrier.mask() >> spare));
        }
        let spare = b.bits(carrier, spare.into());
        b.apply(Opcode::SignedShiftRight, &[b.shift_left(value, spare), spare])
    }

    /// Calls a routine with the shape of a type, and then other arguments.
    fn routine(&self, name: &str, ty: Type, others: &[Value], result: Option<ir::Type>) -> Value {
        let b = self.b;
        let shape = [self.types.bytes(ty) / 8, self.types.bits(ty).into(), self.types.is_signed(ty).into()];
        let arguments = [&shape.map(|number| b.bits(I32, number.into()))[..], others].concat();
        let signature = b.signature(ir::Signature {
            parameters: arguments.iter().map(|&argument| b.type_of(argument).into()).collect(),
            results: result.into_iter().map(Into::into).collect(),
            ..Default::default()
        });
        let (name, kind) = (
            format!("{PREFIX}{name}"),
            SymbolKind::Function { signature, attributes: Default::default(), defined: false },
        );
        let symbol = b.with_module(|module| {
            module.lookup(&name).unwrap_or_else(|| module.add_symbol(&name, kind).expect("the name is valid and free"))
        });
        b.call_all(Callee::Address(b.address(symbol), signature), &arguments).first().copied().unwrap_or(self.nothing)
    }

    /// Calls a routine that writes a new number of a type.
    fn make_wide(&self, name: &str, ty: Type, operands: &[Value]) -> Value {
        let result = self.temporary(ty);
        self.routine(name, ty, &[&[result], operands].concat(), None);
        result
    }

    fn resize(&self, (limbs, from): Operand, to: Type) -> Value {
        let shape = [self.types.bytes(from) / 8, self.types.is_signed(from).into()];
        let [count, is_signed] = shape.map(|number| self.b.bits(I32, number.into()));
        self.make_wide("resize", to, &[limbs, count, is_signed])
    }

    pub(super) fn convert_wide(&self, (value, from): Operand, to: Type) -> Value {
        let (b, types) = (self.b, self.types);
        match (types.value_type(from), types.value_type(to)) {
            (None, None) => self.resize((value, from), to),
            (Some(float), _) if float.is_float() => self.make_wide(&format!("from_{float}"), to, &[value]),
            (Some(_), _) => {
                let pair = if types.is_signed(from) { Type::INT128 } else { Type::UNSIGNED_INT128 };
                self.resize((self.spill(self.convert((value, from), pair), pair), pair), to)
            }
            (_, Some(float)) if float.is_float() => self.routine(&format!("to_{float}"), from, &[value], Some(float)),
            (_, Some(ir::BOOL)) => b.ne(self.count_wide(Builtin::PopulationCount, (value, from)), b.int(I32, 0)),
            (_, Some(_)) => self.convert((b.load(I128, value), Type::UNSIGNED_INT128), to),
        }
    }

    pub(super) fn wide_arithmetic(&self, op: BinaryOp, (left, ty): Operand, right: Value) -> Value {
        let name = match op {
            BinaryOp::Add => "add",
            BinaryOp::Subtract => "subtract",
            BinaryOp::Multiply => "multiply",
            BinaryOp::Divide => "divide",
            BinaryOp::Remainder => "remainder",
            BinaryOp::ShiftLeft => "shift_left",
            BinaryOp::ShiftRight => "shift_right",
            BinaryOp::BitAnd => "and",
            BinaryOp::BitOr => "or",
            BinaryOp::BitXor => "xor",
            _ => unreachable!("a comparison is not arithmetic"),
        };
        self.make_wide(name, ty, &[left, right])
    }

    /// An `int` that compares with zero as the left does with the right.
    pub(super) fn wide_order(&self, (left, ty): Operand, right: Value) -> Value {
        self.routine("order", ty, &[left, right], Some(I32))
    }

    pub(super) fn count_wide(&self, what: Builtin, (value, ty): Operand) -> Value {
        let name = match what {
            Builtin::LeadingZeros => "leading_zeros",
            Builtin::TrailingZeros => "trailing_zeros",
            _ => "ones",
        };
        self.routine(name, ty, &[value], Some(I32))
    }

    fn field_of(&self, memory: Memory, bits: Bits) -> [Value; 3] {
        [self.address(memory), self.b.bits(I32, bits.start.into()), self.b.bits(I32, bits.width.into())]
    }

    pub(super) fn read_wide_bits(&self, memory: Memory, bits: Bits) -> Value {
        self.make_wide("read_field", memory.ty, &self.field_of(memory, bits))
    }

    pub(super) fn write_wide_bits(&self, memory: Memory, bits: Bits, value: Value) {
        self.routine("write_field", memory.ty, &[&[value][..], &self.field_of(memory, bits)].concat(), None);
    }
}
