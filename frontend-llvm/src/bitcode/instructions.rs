//! Each instruction but calls: its text, and the type of its result.

use super::Read;
use super::function::Function;
use super::stream::{Record, signed};
use super::text::{alignment, flags, pick, put};
use super::types::{Shape, Type, Types};

pub(super) const FAST_MATH: [&str; 8] = [" fast", " nnan", " ninf", " nsz", " arcp", " contract", " afn", " reassoc"];
pub(super) const ADDRESS_FLAGS: [&str; 3] = [" inbounds", " nusw", " nuw"];
const NO_WRAP: [&str; 2] = [" nuw", " nsw"];

/// The flags of a `getelementptr`, less the one that `inbounds` implies.
pub(super) fn distinct(promises: u64) -> u64 {
    promises & !((promises & 1) << 1)
}

pub(super) fn cast_name(number: u64) -> Read<&'static str> {
    const NAMES: [&str; 14] = [
        "trunc",
        "zext",
        "sext",
        "fptoui",
        "fptosi",
        "uitofp",
        "sitofp",
        "fptrunc",
        "fpext",
        "ptrtoint",
        "inttoptr",
        "bitcast",
        "addrspacecast",
        "ptrtoaddr",
    ];
    pick(&NAMES, number, "conversion")
}

/// The operation and its predicate.
pub(super) fn comparison(number: u64) -> Read<&'static str> {
    const FLOATS: [&str; 16] = [
        "fcmp false",
        "fcmp oeq",
        "fcmp ogt",
        "fcmp oge",
        "fcmp olt",
        "fcmp ole",
        "fcmp one",
        "fcmp ord",
        "fcmp uno",
        "fcmp ueq",
        "fcmp ugt",
        "fcmp uge",
        "fcmp ult",
        "fcmp ule",
        "fcmp une",
        "fcmp true",
    ];
    const INTEGERS: [&str; 10] = [
        "icmp eq", "icmp ne", "icmp ugt", "icmp uge", "icmp ult", "icmp ule", "icmp sgt", "icmp sge", "icmp slt",
        "icmp sle",
    ];
    number
        .checked_sub(32)
        .map_or_else(|| pick(&FLOATS, number, "predicate"), |number| pick(&INTEGERS, number, "predicate"))
}

/// Appends the name and the flags of an operation on two values of the type `ty`.
pub(super) fn write_binary(out: &mut String, types: &Types, ty: Type, number: u64, bits: u64) -> Read<()> {
    const INTEGERS: [&str; 13] =
        ["add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr", "and", "or", "xor"];
    let is_float = matches!(types.shape(types.part(ty, 0).unwrap_or(ty))?, Shape::Float(_));
    let name = pick(
        if is_float { &["fadd", "fsub", "fmul", "fdiv", "fdiv", "frem", "frem"] } else { &INTEGERS },
        number,
        "operation",
    )?;
    let words: &[&str] = match name {
        _ if is_float => &FAST_MATH,
        "add" | "sub" | "mul" | "shl" => &NO_WRAP,
        "or" => &[" disjoint"],
        _ => &[" exact"],
    };
    *out += name;
    flags(out, words, bits);
    Ok(())
}

fn ordering(number: u64) -> Read<&'static str> {
    pick(&["", " unordered", " monotonic", " acquire", " release", " acq_rel", " seq_cst"], number, "ordering")
}

/// Any scope but that of one thread is taken for the whole system.
fn scope(number: u64) -> &'static str {
    if number == 0 { " syncscope(\"singlethread\")" } else { "" }
}

impl Function<'_, '_> {
    /// Appends `before`, and an operand with its type.
    #[inline]
    pub(super) fn typed(&mut self, before: &str, operand: (Type, u64)) -> Read<()> {
        self.line += before;
        self.module.values.write_typed(&mut self.line, operand)
    }

    #[inline]
    fn bare(&mut self, before: &str, value: u64) -> Read<()> {
        self.line += before;
        self.module.values.write(&mut self.line, value)
    }

    #[inline]
    pub(super) fn ty(&mut self, before: &str, ty: Type) -> Read<Type> {
        self.line += before;
        self.module.values.write_type(&mut self.line, ty).map(|()| ty)
    }

    /// Takes an operand, appends it after `before`, and gives its type.
    #[inline]
    pub(super) fn next_typed(&mut self, before: &str, record: &mut Record<'_>) -> Read<Type> {
        let operand = self.typed_operand(record)?;
        self.typed(before, operand).map(|()| operand.0)
    }

    fn make(&mut self, shape: Shape) -> Read<Type> {
        self.module.values.types.make(shape, &self.module.values.budget)
    }

    fn with_lanes_of(&mut self, like: Type, lane: Shape) -> Read<Type> {
        self.module.values.types.with_lanes_of(like, lane, &self.module.values.budget)
    }

    /// Writes an instruction, and gives the type of any result.
    pub(super) fn instruction(&mut self, record: &mut Record<'_>) -> Read<Option<Type>> {
        Ok(Some(match record.code {
            2 | 3 | 28 | 29 | 56 | 58 => self.arithmetic(record)?,
            6..=8 | 26 | 27 => self.parts(record)?,
            43 => self.address(record)?,
            16 => self.phi(record)?,
            19 => self.alloca(record)?,
            20 | 41 | 44 | 45 => return self.access(record),
            46 => self.compare_exchange(record)?,
            38 | 59 => self.atomic_update(record)?,
            13 | 34 | 57 => self.call(record)?,
            47 => self.landing_pad(record)?,
            23 => {
                let list = (record.next()?, self.operand(record)?);
                self.typed("va_arg ", list)?;
                self.ty(", ", record.next()?)?
            }
            36 => {
                let order = ordering(record.next()?)?;
                put!(self.line, "fence{}{order}", scope(record.next()?));
                return Ok(None);
            }
            _ => return self.terminator(record).map(|()| None),
        }))
    }

    fn arithmetic(&mut self, record: &mut Record<'_>) -> Read<Type> {
        let first @ (ty, _) = self.typed_operand(record)?;
        let second = if let 2 | 28 | 29 = record.code { self.operand(record)? } else { 0 };
        match record.code {
            2 => {
                let [operation, bits] = record.padded();
                write_binary(&mut self.line, &self.module.values.types, ty, operation, bits)?;
                self.typed(" ", first).and_then(|()| self.bare(", ", second))?;
            }
            3 => {
                let [to, operation, bits] = record.padded();
                self.line += cast_name(operation)?;
                flags(
                    &mut self.line,
                    match operation {
                        0 => &NO_WRAP,
                        1 | 5 => &[" nneg"],
                        _ => &FAST_MATH,
                    },
                    bits,
                );
                return self.typed(" ", first).and_then(|()| self.ty(" to ", to));
            }
            28 => {
                let [number, bits] = record.padded();
                let (name, predicate) = comparison(number)?.split_at("icmp".len());
                self.line += name;
                flags(&mut self.line, if name == "icmp" { &[" samesign"] } else { &FAST_MATH }, bits);
                self.line += predicate;
                self.typed(" ", first).and_then(|()| self.bare(", ", second))?;
                return self.with_lanes_of(ty, Shape::Integer(1));
            }
            29 => {
                let condition = self.typed_operand(record)?;
                self.line += "select";
                flags(&mut self.line, &FAST_MATH, record.optional().unwrap_or(0));
                for (before, operand) in [(" ", condition), (", ", first), (", ", (ty, second))] {
                    self.typed(before, operand)?;
                }
            }
            code => {
                self.line += if code == 56 { "fneg" } else { "freeze" };
                flags(&mut self.line, &FAST_MATH, record.padded::<2>()[1]);
                self.typed(" ", first)?;
            }
        }
        Ok(ty)
    }

    /// The operations on the parts of vectors and aggregates.
    fn parts(&mut self, record: &mut Record<'_>) -> Read<Type> {
        let code = record.code;
        let name = ["extractelement ", "insertelement ", "shufflevector ", "extractvalue ", "insertvalue "];
        let ty = self.next_typed(name[code as usize - if code < 26 { 6 } else { 23 }], record)?;
        if code >= 26 {
            if code == 27 {
                self.next_typed(", ", record)?;
            }
            record.rest().iter().for_each(|index| put!(self.line, ", {index}"));
            let part = record.rest().iter().try_fold(ty, |ty, &index| self.module.values.types.part(ty, index))?;
            return Ok(if code == 26 { part } else { ty });
        }
        let lane = self.module.values.types.part(ty, 0)?;
        if code != 6 {
            self.typed(", ", (if code == 7 { lane } else { ty }, self.operand(record)?))?;
        }
        let last = self.next_typed(", ", record)?;
        match (code, self.module.values.types.shape(last)?) {
            (8, &Shape::Vector(count, _)) => self.make(Shape::Vector(count, lane)),
            _ => Ok(if code == 6 { lane } else { ty }),
        }
    }

    /// The result is a vector if any operand is.
    fn address(&mut self, record: &mut Record<'_>) -> Read<Type> {
        self.line += "getelementptr";
        flags(&mut self.line, &ADDRESS_FLAGS, distinct(record.next()?));
        self.ty(" ", record.next()?)?;
        let mut result = self.next_typed(", ", record)?;
        while !record.rest().is_empty() {
            let index = self.next_typed(", ", record)?;
            if let Shape::Vector(..) = self.module.values.types.shape(index)? {
                result = self.with_lanes_of(index, Shape::Pointer(None))?;
            }
        }
        // What a pointer of an older LLVM points to has changed.
        if let Shape::Pointer(Some(_)) = self.module.values.types.shape(result)? {
            self.make(Shape::Pointer(None))
        } else {
            Ok(result)
        }
    }

    fn phi(&mut self, record: &mut Record<'_>) -> Read<Type> {
        let (ty, (edges, more)) = (record.next()?, record.rest().as_chunks());
        self.line += "phi";
        flags(&mut self.line, &FAST_MATH, more.first().copied().unwrap_or(0));
        self.ty(" ", ty)?;
        for (index, &[distance, block]) in edges.iter().enumerate() {
            let value = self.module.values.count().wrapping_sub(signed(distance) as u64);
            self.bare(if index == 0 { " [ " } else { ", [ " }, value)?;
            put!(self.line, ", %b{block} ]");
        }
        Ok(ty)
    }

    /// The last field has flags between the low five bits of the alignment and its high three.
    fn alloca(&mut self, record: &mut Record<'_>) -> Read<Type> {
        let [ty, count_type, count, bits] = record.padded();
        self.line += "alloca";
        flags(&mut self.line, &[" inalloca", "", " swifterror"], bits >> 5);
        self.ty(" ", ty)?;
        let values = &self.module.values;
        if values.plain_text(count) != Some("1") || *values.types.shape(count_type)? != Shape::Integer(32) {
            self.typed(", ", (count_type, count))?;
        }
        alignment(&mut self.line, bits & 31 | (bits >> 8 & 7) << 5)?;
        self.make(Shape::Pointer(None))
    }

    fn access(&mut self, record: &mut Record<'_>) -> Read<Option<Type>> {
        let (is_load, is_atomic) = (matches!(record.code, 20 | 41), matches!(record.code, 41 | 45));
        let address = self.typed_operand(record)?;
        let value = if is_load { (record.next()?, 0) } else { self.typed_operand(record)? };
        let [align, is_volatile, order, threads] = record.padded();
        self.line += if is_load { "load" } else { "store" };
        flags(&mut self.line, &[" atomic", " volatile"], u64::from(is_atomic) | is_volatile << 1);
        if is_load {
            _ = self.ty(" ", value.0)?
        } else {
            self.typed(" ", value)?
        }
        self.typed(", ", address)?;
        if is_atomic {
            put!(self.line, "{}{}", scope(threads), ordering(order)?);
        }
        alignment(&mut self.line, align).map(|()| is_load.then_some(value.0))
    }

    fn compare_exchange(&mut self, record: &mut Record<'_>) -> Read<Type> {
        let (address, expected @ (ty, _)) = (self.typed_operand(record)?, self.typed_operand(record)?);
        let (new, [is_volatile, success, threads, failure, is_weak, align]) = (self.operand(record)?, record.padded());
        self.line += "cmpxchg";
        flags(&mut self.line, &[" weak", " volatile"], is_weak & 1 | is_volatile << 1);
        for (before, operand) in [(" ", address), (", ", expected), (", ", (ty, new))] {
            self.typed(before, operand)?;
        }
        put!(self.line, "{}{}{}", scope(threads), ordering(success)?, ordering(failure)?);
        alignment(&mut self.line, align)?;
        let members = [ty, self.make(Shape::Integer(1))?].into();
        self.make(Shape::Struct { members, is_packed: false })
    }

    fn atomic_update(&mut self, record: &mut Record<'_>) -> Read<Type> {
        const NAMES: [&str; 21] = [
            "xchg",
            "add",
            "sub",
            "and",
            "nand",
            "or",
            "xor",
            "max",
            "min",
            "umax",
            "umin",
            "fadd",
            "fsub",
            "fmax",
            "fmin",
            "uinc_wrap",
            "udec_wrap",
            "usub_cond",
            "usub_sat",
            "fmaximum",
            "fminimum",
        ];
        let address = self.typed_operand(record)?;
        let operand = if record.code == 59 {
            self.typed_operand(record)?
        } else {
            // Before LLVM 13 only the pointer says what a later value is.
            let (value, values) = (self.operand(record)?, &self.module.values);
            let pointee = if let &Shape::Pointer(pointee) = values.types.shape(address.0)? { pointee } else { None };
            (pointee.map_or_else(|| values.type_of(value), Ok)?, value)
        };
        let [operation, is_volatile, order, threads, align] = record.padded();
        put!(
            self.line,
            "atomicrmw{} {}",
            if is_volatile != 0 { " volatile" } else { "" },
            pick(&NAMES, operation, "atomic operation")?
        );
        self.typed(" ", address).and_then(|()| self.typed(", ", operand))?;
        put!(self.line, "{}{}", scope(threads), ordering(order)?);
        alignment(&mut self.line, align).map(|()| operand.0)
    }

    fn landing_pad(&mut self, record: &mut Record<'_>) -> Read<Type> {
        let ty = self.ty("landingpad ", record.next()?)?;
        flags(&mut self.line, &["\ncleanup"], record.next()?);
        for _ in 0..record.next()? {
            let clause = if record.next()? == 0 { "\ncatch " } else { "\nfilter " };
            self.next_typed(clause, record)?;
        }
        Ok(ty)
    }

    fn terminator(&mut self, record: &mut Record<'_>) -> Read<()> {
        self.has_ended = true;
        match (record.code, record.fields.len()) {
            (10, 0) => self.line += "ret void",
            (code @ (10 | 39), _) => _ = self.next_typed(if code == 10 { "ret " } else { "resume " }, record)?,
            (11, 1) => put!(self.line, "br label %b{}", record.next()?),
            (11, _) => {
                let [taken, other] = record.padded();
                self.bare("br i1 ", self.operand(record)?)?;
                put!(self.line, ", label %b{taken}, label %b{other}");
            }
            (12, _) => {
                let operand @ (ty, _) = (record.next()?, self.operand(record)?);
                self.typed("switch ", operand)?;
                put!(self.line, ", label %b{} [", record.next()?);
                for &[value, block] in record.rest().as_chunks().0 {
                    self.typed("\n", (ty, value))?;
                    put!(self.line, ", label %b{block}");
                }
                self.line += "\n]";
            }
            (31, _) => {
                let address = (record.next()?, self.operand(record)?);
                self.typed("indirectbr ", address)?;
                self.line += ", ";
                self.labels(record.rest());
            }
            (15, _) => self.line += "unreachable",
            (48..=52, _) => return Err("the exception instructions of Windows are not supported".into()),
            (code, _) => return Err(format!("there is no instruction with the code {code}")),
        }
        Ok(())
    }

    pub(super) fn labels(&mut self, blocks: &[u64]) {
        put!(self.line, "[{}]", blocks.iter().map(|block| format!("label %b{block}")).collect::<Vec<_>>().join(", "));
    }
}
