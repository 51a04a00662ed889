//! A block of constants.

use super::Read;
use super::instructions::{ADDRESS_FLAGS, cast_name, comparison, write_binary};
use super::stream::{Block, Record, Stream, signed};
use super::text::{Quoted, flags, put, wide_integer};
use super::types::{Shape, Type};
use super::values::{HOLE, Values};

struct Reader<'a> {
    values: &'a mut Values,
    /// That of the constants that follow.
    ty: Type,
    text: String,
    operands: Vec<u64>,
}

pub(super) fn read(stream: &mut Stream<'_>, block: Block, values: &mut Values) -> Read<()> {
    let ty = values.types.make(Shape::Integer(32), &values.budget)?;
    let mut reader = Reader { values, ty, text: String::new(), operands: Vec::new() };
    stream.each_record(block, |record| {
        if record.code == 1 {
            return record.next().map(|ty| reader.ty = ty);
        }
        reader.text.clear();
        reader.operands.clear();
        reader.constant(record)?;
        reader.values.add_constant(reader.ty, &reader.text, &reader.operands);
        Ok(())
    })
}

/// A float is written as its bits. Those of a `float` are those of the `double` with its value.
fn write_float(out: &mut String, name: &str, [first, second]: [u64; 2]) {
    match name {
        "half" => put!(*out, "0xH{:04X}", first as u16),
        "bfloat" => put!(*out, "0xR{:04X}", first as u16),
        "x86_fp80" => put!(*out, "0xK{first:016X}{:04X}", second as u16),
        "fp128" => put!(*out, "0xL{first:016X}{second:016X}"),
        "ppc_fp128" => put!(*out, "0xM{first:016X}{second:016X}"),
        // A conversion would make a signalling NaN quiet.
        "float" if f32::from_bits(first as u32).is_nan() => {
            put!(*out, "0x{:016X}", (first >> 31 & 1) << 63 | 0x7ff << 52 | (first & 0x7f_ffff) << 29)
        }
        "float" => put!(*out, "0x{:016X}", f64::from(f32::from_bits(first as u32)).to_bits()),
        _ => put!(*out, "0x{first:016X}"),
    }
}

impl Reader<'_> {
    fn constant(&mut self, record: &mut Record<'_>) -> Read<()> {
        match (record.code, self.values.types.shape(self.ty)?.clone()) {
            (2, Shape::Integer(_) | Shape::Float(_)) => self.number(self.ty, [0; 2])?,
            (2, Shape::Pointer(_)) => self.text += "null",
            (2, Shape::Token) => self.text += "none",
            (2, _) => self.text += "zeroinitializer",
            (3, _) => self.text += "undef",
            (26, _) => self.text += "poison",
            (4..=6, Shape::Vector(_, lane)) => {
                self.text += "splat (";
                self.typed(lane, |this| this.scalar(lane, record))?;
                self.text += ")";
            }
            (4..=6, _) => self.scalar(self.ty, record)?,
            (7, shape) => self.aggregate(&shape, record.rest(), |this, value| {
                this.operand(value);
                Ok(())
            })?,
            (22, shape) => {
                let part = self.values.types.part(self.ty, 0)?;
                self.aggregate(&shape, record.rest(), |this, bits| {
                    this.typed(part, |this| this.number(part, [bits, 0]))
                })?;
            }
            (code @ (8 | 9), _) => {
                let mut bytes = record.bytes()?;
                bytes.extend((code == 9).then_some(0));
                put!(self.text, "c{}", Quoted(&bytes));
            }
            (12 | 20 | 24 | 31 | 32, _) => self.address(record)?,
            (23 | 28 | 30, _) => self.assembly(record)?,
            (code @ (21 | 27 | 29), _) => {
                let [_, symbol, block] = record.padded();
                let symbol = self.values.plain_text(symbol).ok_or("a constant names no symbol")?;
                self.text +=
                    ["blockaddress(", "dso_local_equivalent ", "no_cfi "][(code as usize).saturating_sub(25) / 2];
                self.values.budget.append(&mut self.text, symbol)?;
                if code == 21 {
                    put!(self.text, ", %b{block})");
                }
            }
            _ => self.expression(record)?,
        }
        Ok(())
    }

    fn typed(&mut self, ty: Type, write: impl FnOnce(&mut Self) -> Read<()>) -> Read<()> {
        self.values.write_type(&mut self.text, ty)?;
        self.text.push(' ');
        write(self)
    }

    fn operand(&mut self, value: u64) {
        self.text.push(HOLE);
        self.operands.push(value);
    }

    fn scalar(&mut self, ty: Type, record: &mut Record<'_>) -> Read<()> {
        match (record.code, self.values.types.shape(ty)?) {
            (4, _) => self.number(ty, [signed(record.next()?) as u64, 0]),
            (5, &Shape::Integer(bits)) => {
                self.text += &wide_integer(record.rest().iter().map(|&word| signed(word) as u64).collect(), bits)?;
                Ok(())
            }
            _ => self.number(ty, record.padded()),
        }
    }

    fn number(&mut self, ty: Type, bits: [u64; 2]) -> Read<()> {
        match *self.values.types.shape(ty)? {
            Shape::Integer(1) => self.text += if bits[0] & 1 == 0 { "false" } else { "true" },
            Shape::Integer(width) => {
                let spare = 64u64.saturating_sub(width) % 64;
                put!(self.text, "{}", (bits[0] << spare) as i64 >> spare);
            }
            Shape::Float(name) => write_float(&mut self.text, name, bits),
            _ => return Err("a number has another type".into()),
        }
        Ok(())
    }

    fn aggregate(&mut self, shape: &Shape, parts: &[u64], write: impl Fn(&mut Self, u64) -> Read<()>) -> Read<()> {
        let (open, close) = match shape {
            Shape::Array(_) => ("[", "]"),
            Shape::Vector(..) => ("<", ">"),
            Shape::Struct { is_packed: false, .. } => ("{ ", " }"),
            Shape::Struct { is_packed: true, .. } => ("<{ ", " }>"),
            _ => return Err("an aggregate has another type".into()),
        };
        self.text += open;
        for (index, &part) in parts.iter().enumerate() {
            self.text += if index == 0 { "" } else { ", " };
            write(self, part)?;
        }
        self.text += close;
        Ok(())
    }

    /// `getelementptr`. Where it may be used, which `inrange` says, is only a promise.
    fn address(&mut self, record: &mut Record<'_>) -> Read<()> {
        let (code, ty) = (record.code, record.next()?);
        let promises = if code < 24 { u64::from(code == 20) } else { record.next()? };
        if code == 31 {
            super::attributes::skip_range(record)?;
        }
        self.text += "getelementptr";
        flags(
            &mut self.text,
            &ADDRESS_FLAGS,
            if code == 24 { promises & 1 } else { super::instructions::distinct(promises) },
        );
        self.text += " (";
        self.values.write_type(&mut self.text, ty)?;
        for [_, value] in record.rest().as_chunks().0 {
            self.text += ", ";
            self.operand(*value);
        }
        self.text += ")";
        Ok(())
    }

    fn assembly(&mut self, record: &mut Record<'_>) -> Read<()> {
        if record.code == 30 {
            record.next()?;
        }
        self.text += "asm";
        flags(&mut self.text, &[" sideeffect", " alignstack", " inteldialect", " unwind"], record.next()?);
        let mut string = || record.next().and_then(|length| record.some_bytes(length));
        put!(self.text, " {}, {}", Quoted(&string()?), Quoted(&string()?));
        Ok(())
    }

    fn expression(&mut self, record: &mut Record<'_>) -> Read<()> {
        let [a, b, c, d] = record.padded();
        let (name, operands) = match record.code {
            10 => {
                write_binary(&mut self.text, &self.values.types, self.ty, a, d)?;
                ("", vec![b, c])
            }
            11 => (cast_name(a)?, vec![c]),
            13 => ("select", vec![a, b, c]),
            14 => ("extractelement", vec![b, d]),
            15 => ("insertelement", vec![a, b, d]),
            16 => ("shufflevector", vec![a, b, c]),
            17 => (comparison(d)?, vec![b, c]),
            19 => ("shufflevector", vec![b, c, d]),
            25 => ("fneg", vec![b]),
            33 | 34 => ("ptrauth", vec![a]),
            code => return Err(format!("there is no kind of constant {code}")),
        };
        self.text += name;
        for (index, operand) in operands.into_iter().enumerate() {
            self.text += if index == 0 { " (" } else { ", " };
            self.operand(operand);
        }
        if record.code == 11 {
            self.text += " to ";
            self.values.write_type(&mut self.text, self.ty)?;
        }
        self.text += ")";
        Ok(())
    }
}
