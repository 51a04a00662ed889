//! Writes LLVM's instructions, one after another.

use crate::types::{Lane, Operand, Ty, listed};
use crate::{Appendix, put};
use std::fmt::Display;

pub(crate) struct Code<'a> {
    pub appendix: &'a mut Appendix,
    pub text: String,
    /// What goes in the entry block, where LLVM takes an `alloca` for a fixed part of the frame.
    pub frame: String,
    /// What ends each line, which gives its place in the source.
    pub location: String,
    /// The block that is being written.
    pub block: String,
    names: u32,
}

/// Lines and blocks.
impl<'a> Code<'a> {
    pub fn new(appendix: &'a mut Appendix) -> Self {
        let (text, frame, location, block, names) = Default::default();
        Self { appendix, text, frame, location, block, names }
    }

    pub fn fresh(&mut self) -> String {
        self.names += 1;
        format!("%t{}", self.names)
    }

    pub fn effect(&mut self, line: impl Display) {
        put!(self.text, "  {line}{}\n", self.location);
    }

    /// An instruction whose result is an aggregate, or has no type of ours.
    pub fn named(&mut self, line: impl Display) -> String {
        let name = self.fresh();
        self.effect(format_args!("{name} = {line}"));
        name
    }

    pub fn value(&mut self, ty: Ty, line: impl Display) -> Operand {
        Operand { ty, text: self.named(line) }
    }

    pub fn start(&mut self, block: &str) {
        put!(self.text, "{}:\n", &block[1..]);
        self.block = block.into();
    }

    pub fn trap(&mut self) {
        self.intrinsic_effect("trap", &[]);
        self.effect("unreachable");
    }

    pub fn trap_if(&mut self, condition: &Operand) {
        let (trap, rest) = (self.fresh(), self.fresh());
        self.effect(format_args!("br {condition}, label {trap}, label {rest}"));
        self.start(&trap);
        self.trap();
        self.start(&rest);
    }
}

/// Values.
impl Code<'_> {
    pub fn binary(&mut self, name: impl Display, a: &Operand, b: &Operand) -> Operand {
        self.value(a.ty, format_args!("{name} {a}, {}", b.text))
    }

    pub fn binary_with(&mut self, name: &str, a: &Operand, b: i128) -> Operand {
        self.binary(name, a, &a.ty.constant(b))
    }

    /// Its name has the operation and the predicate.
    pub fn compare(&mut self, name: impl Display, a: &Operand, b: &Operand) -> Operand {
        self.value(a.ty.with_bits(1), format_args!("{name} {a}, {}", b.text))
    }

    pub fn compare_with(&mut self, predicate: &str, a: &Operand, b: i128) -> Operand {
        self.compare(format_args!("icmp {predicate}"), a, &a.ty.constant(b))
    }

    pub fn select(&mut self, condition: &Operand, a: &Operand, b: &Operand) -> Operand {
        self.value(a.ty, format_args!("select {condition}, {a}, {b}"))
    }

    pub fn cast(&mut self, name: &str, a: &Operand, ty: Ty) -> Operand {
        if a.ty == ty { a.clone() } else { self.value(ty, format_args!("{name} {a} to {ty}")) }
    }

    /// Each lane as an integer of another width.
    pub fn resize(&mut self, a: &Operand, bits: u32, is_signed: bool) -> Operand {
        let name = if bits < a.ty.lane_bits() { "trunc" } else { ["zext", "sext"][usize::from(is_signed)] };
        self.cast(name, a, a.ty.with_bits(bits))
    }

    /// Whether the top bit of each lane is set.
    pub fn is_on(&mut self, mask: &Operand) -> Operand {
        let bits = self.cast("bitcast", mask, mask.ty.with_bits(mask.ty.lane_bits()));
        self.compare_with("slt", &bits, 0)
    }

    /// These lanes of `a` followed by `b`.
    pub fn shuffle(&mut self, a: &Operand, b: &Operand, lanes: impl ExactSizeIterator<Item = u32>) -> Operand {
        let count = Some(lanes.len() as u32);
        let lanes = Ty { count, ..Ty::I32 }.of_lanes(lanes.map(u128::from));
        self.value(Ty { count, ..a.ty }, format_args!("shufflevector {a}, {b}, {lanes}"))
    }

    /// The first `count` lanes, with zeros for those that there are not.
    pub fn low_lanes(&mut self, a: &Operand, count: u32) -> Operand {
        let lanes = a.ty.lanes();
        if count == lanes {
            a.clone()
        } else {
            self.shuffle(a, &a.ty.constant(0), (0..count).map(|lane| lane.min(lanes)))
        }
    }

    pub fn lane(&mut self, a: &Operand, index: &Operand) -> Operand {
        self.value(a.ty.scalar(), format_args!("extractelement {a}, {index}"))
    }

    pub fn with_lane(&mut self, a: &Operand, index: u32, lane: &Operand) -> Operand {
        self.value(a.ty, format_args!("insertelement {a}, {lane}, i32 {index}"))
    }

    fn intrinsic_call(&mut self, result: impl Display, name: &str, operands: &[&Operand]) -> String {
        let types = listed(operands.iter().map(|operand| operand.ty));
        self.appendix.intrinsics.insert(format!("{result} @llvm.{name}({types})"));
        format!("call {result} @llvm.{name}({})", listed(operands))
    }

    /// An intrinsic by its whole name, whose result is an aggregate or anything else.
    pub fn intrinsic_named(&mut self, result: impl Display, name: &str, operands: &[&Operand]) -> String {
        let call = self.intrinsic_call(result, name, operands);
        self.named(call)
    }

    pub fn intrinsic_value(&mut self, ty: Ty, name: &str, operands: &[&Operand]) -> Operand {
        Operand { ty, text: self.intrinsic_named(ty, name, operands) }
    }

    /// One whose result has the type of its first operand, which ends its name.
    pub fn intrinsic(&mut self, name: &str, operands: &[&Operand]) -> Operand {
        self.intrinsic_value(operands[0].ty, &format!("{name}.{}", operands[0].ty.suffix()), operands)
    }

    pub fn intrinsic_effect(&mut self, name: &str, operands: &[&Operand]) {
        let call = self.intrinsic_call("void", name, operands);
        self.effect(call);
    }
}

/// Memory.
impl Code<'_> {
    pub fn temporary(&mut self, size: u64, alignment: u32) -> Operand {
        let text = self.fresh();
        put!(self.frame, "  {text} = alloca [{size} x i8], align {alignment}\n");
        Operand { ty: Ty::POINTER, text }
    }

    pub fn moved(&mut self, address: &Operand, bytes: &Operand) -> Operand {
        if bytes.text == "0" {
            return address.clone();
        }
        self.value(Ty { lane: Lane::Pointer, ..bytes.ty }, format_args!("getelementptr i8, {address}, {bytes}"))
    }

    pub fn offset(&mut self, address: &Operand, bytes: i64) -> Operand {
        self.moved(address, &Ty::I64.constant(bytes.into()))
    }

    /// LLVM takes memory that was never written for `undef`, which each use may see as another value.
    pub fn frozen(&mut self, value: &Operand) -> Operand {
        self.value(value.ty, format_args!("freeze {value}"))
    }

    /// `volatile` is that word after a space, or nothing.
    pub fn load(&mut self, volatile: &str, ty: Ty, address: &Operand) -> Operand {
        let stored = if ty == Ty::BOOL { Ty::I8 } else { ty };
        let loaded = self.value(stored, format_args!("load{volatile} {stored}, {address}, align 1"));
        let frozen = self.frozen(&loaded);
        self.cast("trunc", &frozen, ty)
    }

    pub fn store(&mut self, volatile: &str, address: &Operand, value: &Operand) {
        let stored = if value.ty == Ty::BOOL { self.resize(value, 8, false) } else { value.clone() };
        self.effect(format_args!("store{volatile} {stored}, {address}, align 1"));
    }

    pub fn copy(&mut self, to: &Operand, from: &Operand, size: u64) {
        self.intrinsic_effect("memcpy.p0.p0.i64", &[to, from, &Ty::I64.constant(size.into()), &Ty::BOOL.constant(0)]);
    }
}
