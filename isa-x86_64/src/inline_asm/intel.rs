//! Intel's syntax, which is turned into AT&T's a line at a time.

use super::instructions::condition;
use super::syntax::{Argument, Line, prefix, register_named};
use crate::encode::{Assembler, Reg};
use luffer_codegen::assembly::{Assembled, evaluate};

/// The word before `ptr`, with its suffix for most instructions, for the x87's floats and for its integers.
#[rustfmt::skip]
const SIZES: [(&str, [&str; 3]); 10] = [
    ("byte", ["b", "", ""]), ("word", ["w", "", "s"]), ("dword", ["l", "s", "l"]), ("qword", ["q", "l", "ll"]),
    ("mmword", ["q", "", ""]), ("tbyte", ["", "t", ""]), ("oword", ["x", "", ""]),
    ("xmmword", ["x", "", ""]), ("ymmword", ["y", "", ""]), ("zmmword", ["z", "", ""]),
];

/// The instructions whose memory is as wide as their other operands, so that a size which does not fit is an error.
const SIZED: &str =
    "mov add adc sub sbb and or xor cmp test xchg xadd cmpxchg inc dec neg not mul imul div idiv push pop
    shl shr sal sar rol ror rcl rcr shld shrd bt bts btr btc bsf bsr";

/// The same instruction in AT&T's syntax.
pub(super) fn translated(text: &str) -> Assembled<String> {
    let text = without_characters(text);
    let (mut prefixes, mut rest) = (String::new(), text.as_str());
    let mnemonic = loop {
        let word;
        (word, rest) = first_word(rest);
        if rest.is_empty() || prefix(&word).is_none() && !word.starts_with('{') {
            break word;
        }
        prefixes.extend([&word, " "]);
    };
    let is_branch = ["jmp", "call", "xbegin", "jrcxz", "jecxz"].contains(&mnemonic.as_str())
        || mnemonic.starts_with("loop")
        || mnemonic.strip_prefix('j').and_then(condition).is_some();
    let (mut size, mut depth) = (None, 0);
    let separates = |character: char| {
        depth += i32::from(character == '(') - i32::from(character == ')');
        character == ',' && depth == 0
    };
    let operands =
        rest.split(separates).filter(|_| !rest.is_empty()).map(|it| operand(it.trim(), is_branch, &mut size));
    let mut operands = operands.collect::<Assembled<Vec<String>>>()?;
    let name = renamed(&mnemonic, &operands);
    if mnemonic != "enter" {
        operands.reverse();
    }
    // The size of memory is a suffix, where the instruction takes one.
    let column = usize::from(name.starts_with('f')) + usize::from(name.starts_with("fi"));
    let line = |suffix: &str| format!("{prefixes}{name}{suffix} {}", operands.join(", "));
    let is_kept = |line: &String| SIZED.split_whitespace().any(|it| it == name) || encodes(line);
    Ok(size.map(|suffixes: [&str; 3]| line(suffixes[column])).filter(is_kept).unwrap_or_else(|| line("")))
}

/// The text with a number for each character constant, which might be taken for punctuation.
fn without_characters(mut rest: &str) -> String {
    let mut text = String::new();
    while let Some(start) = rest.find('\'') {
        let end = start + if rest[start + 1..].starts_with('\\') { 4 } else { 3 };
        let constant = rest.get(start..end).filter(|it| it.ends_with('\''));
        let Some(number) = constant.and_then(|it| evaluate(it).ok()) else { break };
        text += &format!("{}{number}", &rest[..start]);
        rest = &rest[end..];
    }
    text + rest
}

fn encodes(text: &str) -> bool {
    Line::parse(text).is_ok_and(|mut line| {
        for argument in line.arguments.iter_mut().filter(|it| matches!(it, Argument::Name(_))) {
            *argument = Argument::Number(0);
        }
        super::encode(&line, &mut Assembler::default()).is_ok()
    })
}

/// The first word in lower case, and the rest.
fn first_word(text: &str) -> (String, &str) {
    let (word, rest) = text.split_at(text.find(|it: char| it.is_whitespace() || it == '[').unwrap_or(text.len()));
    (word.to_ascii_lowercase(), rest.trim_start())
}

/// `operands` are in Intel's order.
fn renamed(name: &str, operands: &[String]) -> String {
    let (stem, pops) = name.strip_suffix('p').map_or((name, ""), |stem| (stem, "p"));
    // Where the result goes below the top of the x87's stack, AT&T's names for these are each other's.
    let is_top = |operand: &str| matches!(operand, "%st" | "%st(0)");
    let goes_down = !pops.is_empty() || operands.is_empty() || operands.len() == 2 && !is_top(&operands[0]);
    match (name, stem) {
        ("stosd" | "lodsd" | "scasd" | "insd" | "outsd", _) => format!("{}l", &name[..name.len() - 1]),
        (_, "fsub" | "fdiv") if goes_down => format!("{stem}r{pops}"),
        (_, "fsubr" | "fdivr") if goes_down => format!("{}{pops}", &stem[..4]),
        _ => name.into(),
    }
}

/// A register with its percent sign, which it may have had already.
fn register(text: &str) -> Option<String> {
    let name = text.trim().trim_start_matches('%').to_ascii_lowercase();
    (name == "rip" || register_named(&name).is_some()).then(|| format!("%{name}"))
}

fn operand(text: &str, is_branch: bool, size: &mut Option<[&'static str; 3]>) -> Assembled<String> {
    let (mut text, decorations) = text.split_at(text.find('{').unwrap_or(text.len()));
    let (decorations, (word, rest)) = (decorations.replace("{k", "{%k"), first_word(text));
    let stated = SIZES.iter().find(|row| row.0 == word).filter(|_| first_word(rest).0 == "ptr");
    if let Some(&(_, suffixes)) = stated {
        // With a broadcast, it is the size of one lane.
        (*size, text) = (Some(suffixes).filter(|_| !decorations.contains("1to")), first_word(rest).1);
    }
    let (text, star) = (text.trim(), if is_branch { "*" } else { "" });
    let segment = text.split_once(':').and_then(|(name, rest)| Some((register(name)? + ":", rest.trim())));
    // A number stays an immediate, whatever size it is given.
    let is_memory = stated.is_some() && evaluate(text).is_err() || segment.is_some() || text.contains('[');
    let (segment, text) = segment.unwrap_or((String::new(), text));
    let plain = match register(text) {
        Some(register) => format!("{star}{register}"),
        _ if word == "offset" => format!("${}", rest.trim_start_matches("flat:").trim_start_matches("FLAT:")),
        // A statement's operands come in AT&T's syntax.
        _ if text.contains("(%") => format!("{star}{segment}{text}"),
        _ if is_memory => format!("{star}{segment}{}", address(text)?),
        _ if is_branch || text.is_empty() || text.starts_with('$') => text.into(),
        _ if evaluate(text).is_ok() => format!("${text}"),
        _ => text.into(),
    };
    Ok(plain + &decorations)
}

/// Sorts the terms of a sum into the base, the index and the displacement. Brackets only add.
fn address(text: &str) -> Assembled<String> {
    let (text, mut depth) = (text.replace('[', "+").replace([']', '$'], ""), 0);
    let mut starts: Vec<usize> = vec![0];
    for (at, character) in text.char_indices() {
        depth += i32::from(character == '(') - i32::from(character == ')');
        let is_sign = matches!(character, '+' | '-') && !text[..at].trim_end().ends_with(['*', '/', '<', '>']);
        starts.extend((is_sign && depth == 0).then_some(at));
    }
    starts.push(text.len());
    let (mut base, mut index, mut displacement) = (None, None, String::new());
    for term in starts.windows(2).map(|ends| text[ends[0]..ends[1]].trim_start_matches('+').trim()) {
        let scaled = term.split_once('*').and_then(|(a, b)| register(a).zip(Some(b)).or(register(b).zip(Some(a))));
        match (register(term), scaled) {
            (Some(register), _) if base.is_none() && !register.contains("mm") => base = Some(register),
            (Some(register), _) if index.is_none() => index = Some((register, "1")),
            (None, Some(scaled)) if index.is_none() => index = Some(scaled),
            (None, None) if term.is_empty() => {}
            (None, None) => displacement.extend([if displacement.is_empty() { "" } else { "+" }, term]),
            _ => return Err("the address has too many registers".into()),
        }
    }
    let is_stack = |name: &str| matches!(register_named(&name[1..]), Some(Argument::Register(Reg::RSP, _)));
    Ok(match (base, index) {
        (None, None) => displacement,
        (Some(base), None) => format!("{displacement}({base})"),
        (Some(base), Some((index, "1"))) if is_stack(&index) => format!("{displacement}({index},{base})"),
        (base, Some((index, scale))) => format!("{displacement}({},{index},{scale})", base.unwrap_or_default()),
    })
}
