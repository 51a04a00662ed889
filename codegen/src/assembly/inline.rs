//! Assembles the text of one statement into its function, and sets aside the lines that belong elsewhere.

use super::annex::{Annex, Draft};
use super::lines::{spelled, split_word};
use super::sections::{SectionHeader, Sections, is_section_directive};
use super::source::{self, Line, Prelude};
use super::text::{self, Labels};
use super::{Assembled, Syntax, evaluate, frames, program};

/// Assembles text that names no operand.
pub fn assemble<S: Syntax>(text: &str, code: &mut S::Assembler) -> Assembled {
    assemble_statement::<S>(text, "0", None, code)
}

/// `stem` is unique to this copy of the statement.
pub(super) fn assemble_statement<S: Syntax>(
    text: &str,
    stem: &str,
    prelude: Option<&Prelude>,
    code: &mut S::Assembler,
) -> Assembled {
    let (mut lines, outside) = separate(source::read::<S>(text, stem, prelude)?)?;
    // Build systems leave strings in code for scripts to find in the output of `-S`, whatever their lengths.
    if let Some(unit) = S::INSTRUCTION_BYTES
        && matches!(lines.last(), Some(Line::Statement(text)) if text.starts_with(".asci"))
    {
        lines.push(Line::Statement(format!(".balign {unit}")));
    }
    let (mut labels, mut defined, mut frame) = (Labels::default(), Vec::new(), Vec::new());
    for line in &lines {
        if let Line::Label(name) = line {
            let label = code.new_label();
            if labels.near.insert(name, label).is_some() {
                return Err(format!("the label `{name}` is defined twice"));
            }
            defined.push((name, label));
        }
    }
    let start = code.offset();
    // After an error the labels are still bound, since the function is laid out before that is reported.
    let mut outcome = Ok(());
    for line in &lines {
        match line {
            Line::Label(name) => code.bind(labels.near[name.as_str()]),
            Line::Statement(_) if outcome.is_err() => {}
            Line::Statement(text) if text.starts_with(".cfi_") => {
                let (name, rest) = split_word(text);
                let steps = frames::steps::<S>(name, rest).map_err(|cause| source::at(text, &cause));
                outcome = steps.map(|steps| frame.extend(steps.into_iter().map(|step| (code.offset(), step))));
            }
            Line::Statement(text) => {
                outcome = text::line::<S>(text, true, &mut labels, code).map_err(|cause| source::at(text, &cause));
            }
            Line::Assignment(..) | Line::Guard(_) => unreachable!("it belongs outside"),
        }
    }
    outcome.and_then(|()| labels.expect_whole_instructions::<S>())?;
    let has_names = defined.iter().any(|(name, _)| !name.starts_with(".Lasm"));
    // A disassembler might take data for instructions that reach into the next ones.
    if has_names || labels.data_bytes > 0 || !(outside.is_empty() && labels.fields.is_empty() && frame.is_empty()) {
        let (text, fields) = (lines.iter().map(written).collect(), labels.fields);
        let annex = Annex { code: start..code.offset(), text, outside, labels: Vec::new(), fields, frame, fault: None };
        code.add_annex(Draft { annex, labels: defined.into_iter().map(|(name, at)| (name.clone(), at)).collect() });
    }
    Ok(())
}

fn written(line: &Line) -> String {
    match line {
        Line::Label(name) => format!("{}:\n", spelled(name)),
        Line::Assignment(name, value) => format!("\t.set {}, {value}\n", spelled(name)),
        Line::Statement(text) => format!("\t{text}\n"),
        Line::Guard(Some(name)) => format!("\t.ifndef {name}\n"),
        Line::Guard(None) => "\t.endif\n".into(),
    }
}

/// The lines that go in the function, and the text of the rest, which ends in the section that it starts in.
fn separate(lines: Vec<Line>) -> Assembled<(Vec<Line>, String)> {
    let (mut inside, mut outside, mut sections) = (Vec::with_capacity(lines.len()), String::new(), Sections::default());
    let (mut entered, mut has_content) = (None::<SectionHeader>, false);
    let mut enter = |wanted: Option<&SectionHeader>, outside: &mut String| {
        if entered.as_ref() != wanted {
            outside.extend(entered.as_ref().map(|_| "\t.popsection\n"));
            outside.extend(wanted.map(|header| format!("\t{}\n", header.directive())));
            entered = wanted.cloned();
        }
    };
    for line in lines {
        let directive = match &line {
            Line::Statement(text) if text.starts_with('.') => split_word(text).0.to_ascii_lowercase(),
            _ => String::new(),
        };
        match &line {
            Line::Statement(text) if is_section_directive(&directive) => {
                sections.switch(&directive, split_word(text).1).map_err(|cause| source::at(text, &cause))?;
            }
            // It has been pasted wherever the statement uses it, and matters only if another line exports it.
            Line::Assignment(_, value) if evaluate(value).is_ok() => outside += &written(&line),
            Line::Guard(_) => {
                enter(None, &mut outside);
                outside += &written(&line);
            }
            Line::Label(_) | Line::Statement(_)
                if sections.current.is_none() && !program::is_about_symbols(&directive) =>
            {
                inside.push(line);
            }
            _ => {
                enter(sections.current.as_ref(), &mut outside);
                outside += &written(&line);
                has_content = true;
            }
        }
    }
    enter(None, &mut outside);
    Ok((inside, if has_content { outside } else { String::new() }))
}
