//! What the GNU assembler reads alike on every target: comments, lines, labels, and directives for data and alignment.

use super::Assembled;
use super::numbers::{evaluate, fits};
use crate::code::{Assembler, Buffer, Encoding, Label};

/// The largest alignment that a directive may ask for.
const MAX_ALIGNMENT: i64 = 128;

/// A target's assembly language.
pub trait Syntax {
    /// What it is assembled into.
    type Assembler: Assembler;

    /// What starts a comment that runs to the end of the line.
    const LINE_COMMENTS: &[&str];
    /// The size of a `.word`.
    const WORD_BYTES: u32;
    /// Whether `.align` means `.p2align`, and not `.balign`.
    const ALIGNS_BY_POWER: bool;
    /// The size of every instruction, and so of an `.inst`, if they all have one.
    const INSTRUCTION_BYTES: Option<u32> = None;
    /// The directives that change nothing here.
    const IDLE_DIRECTIVES: &[&str] = &[];

    /// Assembles one instruction, which comes without labels, comments or surrounding space.
    fn instruction(text: &str, labels: &Labels<'_>, code: &mut Self::Assembler) -> Assembled;
}

struct Defined<'a> {
    line: usize,
    name: &'a str,
    label: Label,
}

/// The labels of a statement, as one of its lines sees them.
pub struct Labels<'a> {
    before: &'a [Defined<'a>],
    after: &'a [Defined<'a>],
}

impl Labels<'_> {
    /// The label with this name. `1b` and `1f` are the nearest label `1` before and after.
    pub fn find(&self, name: &str) -> Assembled<Label> {
        let numbered = |direction: char| name.strip_suffix(direction).filter(|number| number.parse::<u32>().is_ok());
        let found = match (numbered('b'), numbered('f')) {
            (Some(number), _) => self.before.iter().rfind(|label| label.name == number),
            (_, Some(number)) => self.after.iter().find(|label| label.name == number),
            (None, None) => self.before.iter().chain(self.after).find(|label| label.name == name),
        };
        found
            .map(|found| found.label)
            .ok_or_else(|| format!("`{name}` is not a label of this statement; pass a symbol as an operand"))
    }
}

/// Assembles text that names no operand.
pub fn assemble<S: Syntax>(text: &str, code: &mut S::Assembler) -> Assembled {
    let text = without_comments::<S>(text);
    let (mut lines, mut defined) = (Vec::new(), Vec::new());
    for (line, whole) in text.split(['\n', ';']).map(str::trim).enumerate() {
        let mut rest = whole;
        while let Some((name, after)) = rest.split_once(':').filter(|(name, _)| is_name(name.trim_end())) {
            defined.push(Defined { line, name: name.trim_end(), label: code.new_label() });
            rest = after.trim_start();
        }
        lines.push((whole, rest));
    }
    let mut bound = 0;
    for (line, (whole, rest)) in lines.into_iter().enumerate() {
        while let Some(next) = defined.get(bound).filter(|next| next.line == line) {
            code.bind(next.label);
            bound += 1;
        }
        let (before, after) = defined.split_at(bound);
        let written = match rest.chars().next() {
            None => Ok(()),
            Some('.') => directive::<S>(rest, code),
            Some(_) => S::instruction(rest, &Labels { before, after }, code),
        };
        written.map_err(|cause| format!("`{whole:.80}`: {cause}"))?;
    }
    Ok(())
}

/// Whether the text could name a label.
pub fn is_name(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$'))
}

pub(super) fn without_comments<S: Syntax>(mut text: &str) -> String {
    let mut kept = String::new();
    while let Some(first) = text.chars().next() {
        text = if let Some(comment) = text.strip_prefix("/*") {
            comment.split_once("*/").map_or("", |(_, after)| after)
        } else if S::LINE_COMMENTS.iter().any(|start| text.starts_with(start)) {
            &text[text.find('\n').unwrap_or(text.len())..]
        } else {
            kept.push(first);
            &text[first.len_utf8()..]
        };
    }
    kept
}

fn directive<S: Syntax>(text: &str, code: &mut S::Assembler) -> Assembled {
    let (name, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    let arguments: Vec<_> = rest.split(',').map(str::trim).filter(|_| !rest.is_empty()).collect();
    let size = match name.to_ascii_lowercase().as_str() {
        ".byte" => 1,
        ".short" | ".hword" | ".value" | ".2byte" => 2,
        ".word" => S::WORD_BYTES,
        ".long" | ".int" | ".4byte" => 4,
        ".quad" | ".8byte" => 8,
        ".inst" if let Some(bytes) = S::INSTRUCTION_BYTES => bytes,
        idle if S::IDLE_DIRECTIVES.contains(&idle) => return Ok(()),
        ".p2align" => return align(true, &arguments, code),
        ".balign" => return align(false, &arguments, code),
        ".align" => return align(S::ALIGNS_BY_POWER, &arguments, code),
        _ => return Err(format!("the directive `{name}` is not supported")),
    };
    if let Some(unit) = S::INSTRUCTION_BYTES.filter(|&unit| !(size * arguments.len() as u32).is_multiple_of(unit)) {
        return Err(format!("expected data that fills whole instructions of {unit} bytes"));
    }
    for argument in arguments {
        let value = Some(evaluate(argument)?).filter(|&value| fits(value, 8 * size));
        code.put(value.ok_or("expected a number that fits")? as u64, size as usize);
    }
    Ok(())
}

/// The arguments are the alignment, a filler, and the most bytes to skip. Code is always filled with no-ops.
fn align<E: Encoding>(is_power: bool, arguments: &[&str], code: &mut Buffer<E>) -> Assembled {
    let number = |index: usize| arguments.get(index).filter(|text| !text.is_empty()).map(|text| evaluate(text));
    let first = number(0).ok_or("expected a number")??;
    let bytes = if is_power { 1 << first.clamp(0, 32) } else { first.max(1) };
    if bytes > MAX_ALIGNMENT || bytes.count_ones() != 1 {
        return Err(format!("expected a power of two up to the limit of {MAX_ALIGNMENT} bytes"));
    }
    let at_most = number(2).unwrap_or(Ok(bytes))?.clamp(0, bytes - 1);
    code.align(bytes as u8, at_most as u8);
    Ok(())
}
