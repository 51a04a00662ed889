//! Finds the translation of an intrinsic by the words of its name, and has those that are not arithmetic.

use super::{Made, Translator, Typed};
use crate::target::Target;
use crate::tokens::{Cursor, Parsed};
use crate::types::{Place, TypeId};
use luffer_ir::builder::Value;
use luffer_ir::{I32, I64, PTR, TrapCode};
use smallvec::SmallVec;

/// The hints that may take metadata or bundles, and that give nothing.
const SKIPPED: [&str; 8] = [
    "assume",
    "dbg.",
    "experimental.noalias.scope.decl",
    "donothing",
    "sideeffect",
    "var.annotation",
    "fake.use",
    "invariant.end",
];

impl<'a> Translator<'a, '_> {
    /// Reads from the arguments on. `name` lacks the `llvm.`, and `ty` is the result's type.
    pub(super) fn intrinsic_call(
        &mut self,
        cursor: &mut Cursor<'a>,
        start: Cursor<'a>,
        name: &[u8],
        ty: TypeId,
    ) -> Parsed<Typed> {
        if let Some(rest) = name.strip_prefix(b"lifetime.") {
            return self.lifetime(cursor, rest.starts_with(b"start"));
        }
        if let Some(kind) = name.strip_prefix(b"dbg.") {
            self.read_record(kind, *cursor);
        }
        let name = &*String::from_utf8_lossy(name);
        if SKIPPED.iter().any(|skipped| name.starts_with(skipped)) {
            cursor.skip_item().and_then(|()| self.call_attributes(cursor))?;
            return if cursor.is("[") { cursor.skip_item() } else { Ok(()) }.map(|()| self.void());
        }
        if name.starts_with("eh.typeid.for") {
            return self.type_selector(cursor);
        }
        if name.starts_with("experimental.constrained") {
            return start.unsupported(format_args!("the intrinsic `llvm.{name}`"));
        }
        let (operands, words) =
            (self.read_arguments(cursor, &mut Default::default())?.0, name.split('.').collect::<SmallVec<[_; 8]>>());
        match self.intrinsic(&words, &operands, ty).at(&start)? {
            Some(value) if value.ty == ty && value.parts.len() == self.context.types.parts(ty).at(&start)?.len() => {
                Ok(value)
            }
            Some(_) => start.error(format!("`llvm.{name}` does not give this type")),
            None => start.unsupported(format_args!("the intrinsic `llvm.{name}`")),
        }
    }

    /// `llvm.lifetime.start` or `end`, whose last argument is the memory.
    fn lifetime(&mut self, cursor: &mut Cursor<'a>, starts: bool) -> Parsed<Typed> {
        let operands = self.read_arguments(cursor, &mut Default::default())?.0;
        let address = operands.last().and_then(|operand| operand.parts.first());
        if let Some(&slot) = address.filter(|address| self.slots.binary_search(&address.raw()).is_ok()) {
            if starts { self.b.lifetime_start(slot) } else { self.b.lifetime_end(slot) }
        }
        Ok(self.void())
    }

    fn intrinsic(&mut self, words: &[&str], operands: &[Typed], ty: TypeId) -> Made<Option<Typed>> {
        match (words, operands) {
            ([name @ ("sadd" | "uadd" | "ssub" | "usub" | "smul" | "umul"), "with", "overflow", ..], [a, b])
                if a.ty == b.ty =>
            {
                let mut results = Vec::new();
                let overflow = self.each_lane(&[a.clone(), b.clone()], |this, lanes| {
                    this.with_overflow(name, &lanes[0], &lanes[1]).map(|(result, overflow)| {
                        results.push(result);
                        overflow
                    })
                })?;
                let result = self.assemble(a.ty, results);
                return Ok(Some(self.pair(result, overflow)));
            }
            (["expect", "with", ..], [value, ..]) => return Ok(Some(value.clone())),
            (["expect", ..], [value, likely]) => {
                let likely = likely.parts.first().and_then(|&likely| self.b.constant_bits(likely));
                self.expectation = value.parts.first().copied().zip(likely);
                return Ok(Some(value.clone()));
            }
            (
                ["annotation", ..]
                | ["ssa", "copy", ..]
                | ["ptr", "annotation", ..]
                | ["launder" | "strip", "invariant", ..]
                | ["threadlocal", "address", ..]
                | ["arithmetic", "fence", ..],
                [value, ..],
            ) => return Ok(Some(value.clone())),
            (["vector", "reduce", name, ..] | ["experimental", "vector", "reduce", name, ..], _) => {
                return self.reduce(name, operands);
            }
            (["aarch64", "neon", name, ..], _) if self.context.types.target == Target::Aarch64 => {
                return self.neon_intrinsic(name, operands, ty);
            }
            (["masked", name, ..], _) => return self.masked_intrinsic(name, operands, ty),
            (["experimental", "vector", "compress", ..], [vector, mask, others]) if vector.ty == others.ty => {
                return self.compress(vector, mask, others).map(Some);
            }
            ([name @ ("frexp" | "modf" | "sincos"), ..], [value]) => return self.two_results(name, value).map(Some),
            _ => {}
        }
        let parts: SmallVec<[Value; 4]> = operands.iter().flat_map(|operand| operand.parts.iter().copied()).collect();
        if let Some(result) = self.machine_intrinsic(words, &parts, ty)? {
            return Ok(Some(Typed { ty, parts: result.into_iter().collect() }));
        }
        if let ["x86", words @ ..] = words
            && self.context.types.target == Target::X86
        {
            return self.shared_intrinsic(words, &parts, ty);
        }
        if let Some(result) = self.vector_intrinsic(words, operands, ty)? {
            return Ok(Some(result));
        }
        let (lane, mut is_known) = (self.context.types.lanes(ty).1, true);
        let result = self.each_lane(operands, |this, lanes| {
            let found = match this.integer_intrinsic(words, lanes, this.context.types.bits(lane).unwrap_or(0))? {
                None => this.float_intrinsic(words, lanes, lane)?,
                found => found,
            };
            is_known = found.is_some();
            found.ok_or_else(String::new)
        });
        if is_known { result.map(Some) } else { Ok(None) }
    }

    /// Memory, the stack and hints. The outer `None` means that there is no such intrinsic, and the inner no result.
    fn machine_intrinsic(&mut self, words: &[&str], operands: &[Value], ty: TypeId) -> Made<Option<Option<Value>>> {
        let (b, part) = (self.b, self.context.types.parts(ty)?.first().copied().unwrap_or(I64));
        let (is_zero, mut result) = (|value: Value| b.constant_bits(value) == Some(0), None);
        match (words, operands) {
            ([name @ ("memcpy" | "memmove" | "memset"), ..], &[to, from, size, is_volatile]) => {
                self.block_intrinsic(name, [to, from, size, is_volatile])
            }
            (["va_end", ..], _) => {}
            (["va_start", ..], &[list]) => b.va_start(list),
            (["va_copy", ..], &[to, from]) => b.copy(b.va_list(), to, from),
            (["stacksave", ..], []) => result = Some(b.stack_save()),
            (["stackrestore", ..], &[mark]) => b.stack_restore(mark),
            (["frameaddress", ..], &[level]) if is_zero(level) => result = Some(b.frame_address()),
            (["returnaddress", ..], &[level]) if is_zero(level) => result = Some(b.return_address()),
            (["prefetch", ..], &[address, ..]) => b.prefetch(address),
            (["trap" | "ubsantrap"], _) => b.trap(TrapCode(0)),
            (["is", "constant", ..], _) => {
                result = Some(b.bool(operands.iter().all(|&operand| b.constant_bits(operand).is_some())))
            }
            // The answer for an unknown object, which is always allowed.
            (["objectsize", ..], &[_, wants_minimum, ..]) => {
                result = Some(b.bits(part, if is_zero(wants_minimum) { u128::MAX } else { 0 }))
            }
            (["invariant", "start", ..], _) => result = Some(b.null()),
            (["ptrmask", ..], &[pointer, mask]) => {
                result = Some(b.add_bytes(pointer, b.neg(b.and(b.convert(pointer, I64), b.not(mask)))))
            }
            (["load", "relative", ..], &[table, offset]) => {
                // The result is in another object than the table.
                let distance = b.convert(b.load(I32, b.add_bytes(table, offset)), I64);
                result = Some(b.convert(b.add(b.convert(table, I64), distance), PTR));
            }
            _ if self.context.types.target == Target::Aarch64 => return self.aarch64_intrinsic(words, operands),
            _ => return Ok(self.x86_intrinsic(words, operands)),
        }
        Ok(Some(result))
    }
}
