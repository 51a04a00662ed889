//! What a failed check does: it traps, or hands UBSan's library a record of its place and types, and its operands.

use crate::editor::{RARELY, Record, call_library, library_function};
use crate::{Checker, Sanitizers};
use luffer_ir::builder::{Callee, Value};
use luffer_ir::{F32, F64, I8, I32, I64, Module, PTR, Signature, Symbol, TrapCode};

/// A place in the user's source.
#[derive(Clone, Copy, Debug)]
pub struct Site<'a> {
    /// The file, or whatever else tells the user where to look.
    pub file: &'a str,
    /// The line, from 1, or 0 if unknown.
    pub line: u32,
    /// The column, likewise.
    pub column: u32,
}

/// What follows the place in a record.
#[derive(Clone, Copy)]
pub(crate) enum Field<'a> {
    /// The description of an integer type: its name, bits and whether it has a sign.
    Integer(&'a str, u32, bool),
    /// That of a float type, with the value's type.
    Float(&'a str, luffer_ir::Type),
    /// That of any other type.
    Other(&'a str),
    Byte(u8),
    Number(u32),
    /// The place of an attribute, which reports leave out.
    Nowhere,
}

/// The library prints no float wider than the C library's, so all but `f32` are shown as `f64`.
fn shown_float(ty: luffer_ir::Type) -> luffer_ir::Type {
    if ty == F32 { F32 } else { F64 }
}

fn describe_type(module: &mut Module, kind: u16, details: u32, name: &str) -> Symbol {
    let symbol =
        module.string([&kind.to_le_bytes()[..], &(details as u16).to_le_bytes(), b"'", name.as_bytes(), b"'"].concat());
    let data = module.symbol_mut(symbol);
    (data.alignment, data.no_sanitize) = (Some(2), Sanitizers::ADDRESS);
    symbol
}

impl Field<'_> {
    fn add_to(self, record: &mut Record, module: &mut Module) {
        match self {
            Self::Integer(name, bits, is_signed) => {
                record.address(describe_type(module, 0, bits.max(8).ilog2() << 1 | u32::from(is_signed), name))
            }
            Self::Float(name, ty) => record.address(describe_type(module, 1, shown_float(ty).bits(), name)),
            Self::Other(name) => record.address(describe_type(module, u16::MAX, 0, name)),
            Self::Byte(byte) => record.bytes(&[byte]),
            Self::Number(number) => record.bytes(&number.to_le_bytes()),
            Self::Nowhere => record.word(0).word(0),
        };
    }
}

impl Checker<'_> {
    /// If `failed`, obeys the options: traps, or runs `report` and then goes on or not. `report` is told which.
    fn on_failure(&self, check: Sanitizers, failed: Value, report: impl FnOnce(bool)) {
        let b = self.b;
        if b.constant_bits(failed) == Some(0) {
            return;
        }
        let (wrong, right) = (b.block(), b.block());
        b.branch(failed, wrong.weight(RARELY.taken), right.weight(RARELY.other));
        b.switch_to(wrong);
        let traps = self.trapping.has(check);
        let goes_on = !traps && self.options.recovering.has(check) && check != Sanitizers::UNREACHABLE;
        if !traps {
            report(goes_on);
        }
        if goes_on {
            b.jump(right)
        } else {
            b.trap(TrapCode::FAILED_CHECK)
        }
        b.switch_to(right);
    }

    /// If `failed`, calls the library's handler with a record of the site and the fields, and then the operands.
    pub(crate) fn report(
        &self,
        check: Sanitizers,
        failed: Value,
        handler: &str,
        fields: &[Field<'_>],
        operands: &[Value],
    ) {
        self.report_with(check, failed, handler, || {
            let operands = operands.iter().map(|&operand| self.handle(operand));
            [self.record(true, fields)].into_iter().chain(operands).collect()
        });
    }

    pub(crate) fn report_with(
        &self,
        check: Sanitizers,
        failed: Value,
        handler: &str,
        arguments: impl FnOnce() -> Vec<Value>,
    ) {
        self.on_failure(check, failed, |goes_on| {
            let ending = if goes_on || check == Sanitizers::UNREACHABLE { "" } else { "_abort" };
            call_library(self.b, &format!("__ubsan_handle_{handler}{ending}"), &arguments());
        });
    }

    /// The address of a new record.
    pub(crate) fn record(&self, has_site: bool, fields: &[Field<'_>]) -> Value {
        let defined = self.b.with_module(|module| {
            let mut record = Record::default();
            if has_site {
                record.place(module.string(self.site.file), self.site.line, self.site.column);
            }
            fields.iter().for_each(|field| field.add_to(&mut record, module));
            record.define(module)
        });
        defined.map(|symbol| self.b.address(symbol)).unwrap_or_else(|error| {
            self.b.reject(error.message);
            self.b.null()
        })
    }

    /// An operand as the library takes it: in a word if it fits, and otherwise by its address.
    fn handle(&self, value: Value) -> Value {
        let (b, ty) = (self.b, self.b.type_of(value));
        if ty.is_float() {
            let shown = shown_float(ty);
            return b.convert_unsigned(b.bitcast(b.convert(value, shown), if shown == F32 { I32 } else { I64 }), I64);
        }
        if ty.bits() <= 64 {
            return b.convert_unsigned(value, I64);
        }
        let slot = b.slot(ty);
        b.store(slot, value);
        b.convert(slot, I64)
    }

    /// Reports, once and in UBSan's form, a fault that its library has no handler for.
    pub(crate) fn report_in_words(&self, check: Sanitizers, failed: Value, words: &str) {
        let (b, Site { file, line, column }) = (self.b, self.site);
        self.on_failure(check, failed, |goes_on| {
            let place: String = [line, column].iter().take_while(|&&it| it > 0).map(|it| format!(":{it}")).collect();
            let (text, was_said) =
                (format!("{file}{place}: runtime error: {words}\n"), self.record(false, &[Field::Byte(0)]));
            let order = luffer_ir::Ordering::Relaxed;
            let earlier = b.atomic_update(luffer_ir::AtomicOperation::Or, was_said, b.int(I8, 1), order);
            b.if_then(b.eq(earlier, b.int(I8, 0)), || {
                let signature = Signature::new([I32, PTR, I64], [I64]);
                match b.with_module(|module| library_function(module, "write", &signature)) {
                    Ok(write) => {
                        let arguments = [b.int(I32, 2), b.string(&text), b.int(I64, text.len() as i64)];
                        b.call_all(Callee::Address(b.address(write), b.signature(signature)), arguments);
                    }
                    Err(error) => b.reject(error.message),
                }
            });
            if !goes_on {
                call_library(b, "_exit", &[b.int(I32, 1)]);
            }
        });
    }
}
