//! The instructions with an immediate or a displacement that a linker, or the end of layout, must fill.
//!
//! Neither encoder says where it has put a field. So the line is encoded with two numbers that differ in every byte,
//! and the field is where the results differ.

use super::encode;
use super::syntax::{Argument, Line, SHORT_ADDRESS, Unknown};
use crate::encode::{Assembler, Base, Mem, Size};
use crate::relocation::{DTPOFF32, GOTPCREL, GOTTPOFF, PC32, PLT32, TLSGD, TLSLD, TPOFF32};
use luffer_codegen::Access;
use luffer_codegen::assembly::{Assembled, Labels, Shape, evaluate};
use std::ops::Range;

/// They are negative at every width and fit no narrower one, and they are odd so that EVEX cannot scale them.
const TRIALS: [u64; 2] = [0x8181_8181_8181_8181, 0x9393_9393_9393_9393];

/// An expression without its mark, such as `@PLT`, and that mark's word in lower case.
pub(super) fn split_mark(text: &str) -> (String, String) {
    let Some((before, rest)) = text.rsplit_once('@').filter(|(_, rest)| !rest.contains('"')) else {
        return (text.into(), String::new());
    };
    let (mark, after) = rest.split_at(rest.find(|it: char| !it.is_ascii_alphanumeric()).unwrap_or(rest.len()));
    (format!("{before}{after}"), mark.to_ascii_lowercase())
}

fn bytes_of(line: &Line<'_>) -> Assembled<Vec<u8>> {
    let mut asm = Assembler::default();
    encode(line, &mut asm).map(|()| asm.written().to_vec())
}

/// Gives an unknown one of the trial numbers, of so many bytes.
fn set(line: &mut Line<'_>, unknown: Unknown<'_>, trial: usize, bytes: u32) {
    let value = TRIALS[trial] as i64 >> (64 - 8 * bytes);
    match &mut line.arguments[unknown.argument] {
        Argument::Immediate(number) => *number = value,
        Argument::Memory(address) | Argument::Scattered(address, ..) => address.displacement = TRIALS[trial] as i32,
        bare => *bare = Argument::Memory(Mem::new(Base::None, TRIALS[trial] as i32)),
    }
}

pub(super) fn write(mut line: Line<'_>, labels: &mut Labels<'_>, asm: &mut Assembler) -> Assembled {
    let unknowns = std::mem::take(&mut line.unknowns);
    // An immediate is as wide as the instruction allows.
    let widths: &[u32] = if line.mnemonic.starts_with("movabs") { &[8] } else { &[4, 2, 1] };
    let mut attempts = widths.iter().map(|&width| {
        unknowns.iter().for_each(|&unknown| set(&mut line, unknown, 0, width));
        bytes_of(&line).map(|bytes| (bytes, width))
    });
    let first = attempts.next().expect("there is a width");
    let (mut bytes, width) = first.or_else(|error| attempts.find_map(Result::ok).ok_or(error))?;
    let mut places = Vec::new();
    for &unknown in &unknowns {
        set(&mut line, unknown, 1, width);
        let other = bytes_of(&line)?;
        set(&mut line, unknown, 0, width);
        let differs = |at: &usize| bytes.get(*at) != other.get(*at);
        let start = (0..bytes.len()).find(differs).ok_or("a symbol cannot stand here")?;
        places.push(start..start + (start..bytes.len()).take_while(differs).count());
    }
    for (unknown, place) in unknowns.into_iter().zip(places) {
        let (expression, mark) = split_mark(unknown.expression);
        bytes[place.clone()].fill(0);
        if unknown.is_relative {
            // From `%rbp` and 32 bits to `%rip`.
            bytes[place.start - 1] &= 0x3f;
        }
        if let Ok(value) = evaluate(&expression) {
            let value = i32::try_from(value).ok().filter(|_| place.len() == 4).ok_or("the number does not fit")?;
            bytes[place].copy_from_slice(&value.to_le_bytes());
            continue;
        }
        let to_end = if unknown.is_relative { bytes.len() - place.start } else { 0 };
        let shape = shape(&line, unknown, &mark, &place).ok_or_else(|| format!("`@{mark}` cannot stand here"))?;
        labels.refer(asm.offset() + place.start as u32, shape, &expression, -(to_end as i64));
    }
    asm.bytes(&bytes);
    Ok(())
}

fn shape(line: &Line<'_>, unknown: Unknown<'_>, mark: &str, place: &Range<usize>) -> Option<Shape> {
    let is_extended = match line.arguments[unknown.argument] {
        Argument::Immediate(_) => {
            let is_quad = |argument: &Argument<'_>| argument.size() == Some(Size::Quad);
            line.mnemonic.ends_with('q') || line.mnemonic == "push" || line.arguments.iter().any(is_quad)
        }
        _ => !line.prefixes.contains(&SHORT_ADDRESS),
    };
    Some(match (mark, unknown.is_relative, place.len()) {
        ("", false, bytes) => Shape::Number { bytes: bytes as u8, is_signed: is_extended && bytes == 4 },
        ("", true, _) => Shape::Code(PC32, Access::Direct),
        ("plt", true, _) => Shape::Code(PLT32, Access::Call),
        ("gotpcrel", true, _) => Shape::Code(GOTPCREL, Access::Got),
        ("gottpoff", true, _) => Shape::ThreadLocal(GOTTPOFF),
        ("tlsgd", true, _) => Shape::ThreadLocal(TLSGD),
        ("tlsld", true, _) => Shape::ThreadLocal(TLSLD),
        ("tpoff", false, 4) => Shape::ThreadLocal(TPOFF32),
        ("dtpoff", false, 4) => Shape::ThreadLocal(DTPOFF32),
        _ => return None,
    })
}
