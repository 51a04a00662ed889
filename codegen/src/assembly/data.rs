//! The directives for data and alignment.

use super::lines::{arguments, string};
use super::{Assembled, Labels, Shape, Syntax, evaluate, fits, is_expression};
use crate::code::{Buffer, Encoding};

/// The most bytes that a section may have.
pub(super) const MAX_BYTES: u64 = 1 << 30;
/// The logarithm of the largest alignment.
const MAX_ALIGNMENT: i64 = 16;

/// What describes the source or the tools, and changes neither code nor data.
const IDLE: [&str; 9] =
    [".file", ".loc", ".ident", ".print", ".warning", ".addrsig", ".addrsig_sym", ".noaltmacro", ".cfi_sections"];

/// The size of each item, for the directives that have one on every target.
fn item_size(name: &str) -> Option<u32> {
    Some(match name {
        ".byte" | ".dc.b" => 1,
        ".short" | ".hword" | ".value" | ".2byte" | ".dc.w" => 2,
        ".long" | ".int" | ".4byte" | ".dc.l" => 4,
        ".quad" | ".8byte" | ".xword" | ".dword" | ".dc.a" => 8,
        _ => return None,
    })
}

pub(super) fn is_list_of_numbers(name: &str) -> bool {
    name == ".word" || item_size(name).is_some()
}

fn number(arguments: &[&str], index: usize) -> Assembled<Option<i64>> {
    arguments.get(index).filter(|text| !text.is_empty()).map(|text| evaluate(text)).transpose()
}

pub(super) fn directive<S: Syntax>(
    name: &str,
    rest: &str,
    is_code: bool,
    labels: &mut Labels<'_>,
    code: &mut S::Assembler,
) -> Assembled {
    let (arguments, start) = (arguments(rest), code.offset());
    let size = match name {
        ".word" => Some(S::WORD_BYTES),
        ".inst" => S::INSTRUCTION_BYTES,
        _ => item_size(name),
    };
    if let Some(size) = size {
        arguments.iter().try_for_each(|item| integer::<S>(item, size as u8, labels, code))?;
    } else if let Some(bytes) = alignment::<S>(name, &arguments)? {
        return align::<S>(bytes, &arguments, is_code, labels, code);
    } else if let Some((pattern, count)) = repetition(name, &arguments)? {
        if u64::from(start).saturating_add(count.saturating_mul(pattern.len() as u64)) > MAX_BYTES {
            return Err(format!("the section would pass its limit of {MAX_BYTES} bytes"));
        }
        code.bytes(&pattern.repeat(count as usize));
    } else if name == ".nops" {
        let (mut bytes, count) = (Vec::new(), number(&arguments, 0)?.filter(|count| (0..1 << 16).contains(count)));
        S::Assembler::pad(&mut bytes, count.ok_or("expected a number below 65536")? as usize);
        code.bytes(&bytes);
    } else if !IDLE.contains(&name) && !S::IDLE_DIRECTIVES.contains(&name) {
        other_items(name, &arguments, code)?;
    }
    labels.data_bytes += u64::from(code.offset() - start);
    Ok(())
}

fn integer<S: Syntax>(text: &str, size: u8, labels: &mut Labels<'_>, code: &mut S::Assembler) -> Assembled {
    let value = match evaluate(text) {
        Ok(value) if fits(value, 8 * u32::from(size)) => value,
        Ok(_) => return Err("expected a number that fits".into()),
        Err(cause) => {
            let shape = Shape::Number { bytes: size, is_signed: false };
            is_expression(text).then(|| labels.refer(code.offset(), shape, text, 0)).ok_or(cause)?;
            0
        }
    };
    code.put(value as u64, size.into());
    Ok(())
}

/// The bytes that a directive repeats, and how often, if it is one that does.
pub(super) fn repetition(name: &str, arguments: &[&str]) -> Assembled<Option<(Vec<u8>, u64)>> {
    let pattern = match name {
        ".zero" | ".skip" | ".space" => vec![number(arguments, 1)?.unwrap_or(0) as u8],
        ".fill" => {
            // Only the low four bytes of the value count.
            let (size, value) = (number(arguments, 1)?.unwrap_or(1), number(arguments, 2)?.unwrap_or(0) as u32);
            u64::from(value).to_le_bytes()[..size.clamp(0, 8) as usize].to_vec()
        }
        _ => return Ok(None),
    };
    Ok(Some((pattern, number(arguments, 0)?.ok_or("expected a number")?.max(0) as u64)))
}

/// The alignment that a directive asks for, if it is one that does.
pub(super) fn alignment<S: Syntax>(name: &str, arguments: &[&str]) -> Assembled<Option<u32>> {
    let is_power = match name {
        ".p2align" => true,
        ".balign" => false,
        ".align" => S::ALIGNS_BY_POWER,
        _ => return Ok(None),
    };
    let first = number(arguments, 0)?.ok_or("expected a number")?;
    let bytes = if is_power { 1 << first.clamp(0, 32) } else { first.max(1) };
    if bytes > 1 << MAX_ALIGNMENT || bytes.count_ones() != 1 {
        return Err(format!("expected a power of two up to the limit of {} bytes", 1 << MAX_ALIGNMENT));
    }
    Ok(Some(bytes as u32))
}

/// The arguments are the alignment, a filler, and the most bytes to skip.
fn align<S: Syntax>(
    bytes: u32,
    arguments: &[&str],
    is_code: bool,
    labels: &mut Labels<'_>,
    code: &mut S::Assembler,
) -> Assembled {
    let filler = number(arguments, 1)?.map(|value| value as u8).or((!is_code).then_some(0));
    let at_most = number(arguments, 2)?.filter(|&most| most > 0).unwrap_or(i64::MAX).min(i64::from(bytes) - 1);
    if let Some(unit) = S::INSTRUCTION_BYTES.filter(|_| is_code) {
        // No-ops come only in whole instructions.
        let zeros = labels.data_bytes.next_multiple_of(unit.min(bytes).into()) - labels.data_bytes;
        code.put(0, zeros as usize);
        labels.data_bytes += zeros;
    }
    code.align_with(bytes, at_most as u32, filler);
    Ok(())
}

/// Strings, floats, and integers that are wide or of no fixed size.
fn other_items<E: Encoding>(name: &str, items: &[&str], code: &mut Buffer<E>) -> Assembled {
    fn parsed<T: std::str::FromStr>(text: &str) -> Assembled<T> {
        text.strip_prefix("0f").unwrap_or(text).parse().map_err(|_| format!("`{text}` is not a number"))
    }
    let encode: fn(&str) -> Assembled<Vec<u8>> = match name {
        ".ascii" => string,
        ".asciz" | ".string" => |text| Ok([string(text)?, vec![0]].concat()),
        ".float" | ".single" => |text| Ok(parsed::<f32>(text)?.to_le_bytes().into()),
        ".double" => |text| Ok(parsed::<f64>(text)?.to_le_bytes().into()),
        ".octa" => |text| {
            let wide = text.strip_prefix("0x").and_then(|digits| u128::from_str_radix(digits, 16).ok());
            Ok(wide.map_or_else(|| evaluate(text).map(|it| it as u128), Ok)?.to_le_bytes().into())
        },
        ".uleb128" => |text| Ok(leb128((evaluate(text)? as u64).into(), false)),
        ".sleb128" => |text| Ok(leb128(evaluate(text)?.into(), true)),
        _ => return Err(format!("the directive `{name}` is not supported")),
    };
    items.iter().try_for_each(|item| encode(item).map(|bytes| code.bytes(&bytes)))
}

pub(super) fn leb128(mut value: i128, is_signed: bool) -> Vec<u8> {
    let mut bytes = Vec::new();
    loop {
        let is_last = if is_signed { (-64..64).contains(&value) } else { value < 128 };
        bytes.push(value as u8 & 0x7f | u8::from(!is_last) << 7);
        if is_last {
            return bytes;
        }
        value >>= 7;
    }
}
