//! The directives that choose a section.

use super::lines::{arguments, unquoted};
use super::{Assembled, evaluate};

/// What a directive says of a section.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SectionHeader {
    /// Its name.
    pub name: String,
    /// The letters of its flags, such as `ax`.
    pub flags: String,
    /// The name of its type, such as `nobits`, or nothing if its own name is to decide.
    pub kind: String,
    /// The group that a linker keeps or drops it with.
    pub group: Option<String>,
    /// The pieces of a section are joined in the order of this number.
    pub piece: i64,
}

/// The flags of the sections that have them by name.
#[rustfmt::skip]
const USUAL_FLAGS: [(&str, &str); 11] = [
    (".text", "ax"), (".init", "ax"), (".fini", "ax"), (".rodata", "a"), (".data", "aw"), (".bss", "aw"),
    (".tdata", "awT"), (".tbss", "awT"), (".init_array", "aw"), (".fini_array", "aw"), (".preinit_array", "aw"),
];

impl SectionHeader {
    pub(super) fn named(name: &str) -> Self {
        let is_under = |prefix| name.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        let flags = USUAL_FLAGS.iter().find(|row| is_under(row.0)).map_or("", |row| row.1);
        let kind = if is_under(".bss") || is_under(".tbss") { "nobits" } else { "" };
        SectionHeader { name: name.into(), flags: flags.into(), kind: kind.into(), ..Self::default() }
    }

    /// Reads the operands of `.section` or `.pushsection`.
    fn read(text: &str, current: &SectionHeader) -> Assembled<Self> {
        let mut arguments = arguments(text).into_iter().peekable();
        let mut header = Self::named(unquoted(arguments.next().ok_or("expected a section's name")?));
        header.piece = arguments.next_if(|it| !it.starts_with('"')).map_or(Ok(0), evaluate)?;
        let flags = arguments.next().map_or("", unquoted);
        if let Some(letter) = flags.chars().find(|&letter| !"awxMSGTRe?".contains(letter)) {
            return Err(format!("the section flag `{letter}` is not supported"));
        }
        // Nothing is lost if constants are not merged.
        let added: String = flags.chars().filter(|&it| "awxTRe".contains(it) && !header.flags.contains(it)).collect();
        header.flags += &added;
        if let Some(kind) = arguments.next().map(|kind| unquoted(kind).trim_start_matches(['@', '%'])) {
            if !["progbits", "nobits", "note", "init_array", "fini_array", "preinit_array", "unwind"].contains(&kind) {
                return Err(format!("the section type `{kind}` is not supported"));
            }
            header.kind = kind.into();
        }
        if flags.contains('G') {
            let group = arguments.nth(flags.contains('M').into()).ok_or("expected a group's name")?;
            header.group = Some(unquoted(group).into());
        } else if flags.contains('?') {
            header.group.clone_from(&current.group);
        }
        Ok(header)
    }

    /// The directive that pushes it.
    pub(super) fn directive(&self) -> String {
        let SectionHeader { name, flags, kind, group, piece } = self;
        let piece = if *piece == 0 { String::new() } else { format!(", {piece}") };
        let rest = match group {
            Some(group) => format!("G\", @{}, \"{group}\", comdat", if kind.is_empty() { "progbits" } else { kind }),
            None if kind.is_empty() => "\"".into(),
            None => format!("\", @{kind}"),
        };
        let rest = if flags.is_empty() && rest == "\"" { String::new() } else { format!(", \"{flags}{rest}") };
        format!(".pushsection \"{name}\"{piece}{rest}")
    }
}

/// Follows the directives. `None` is the section that the text started in.
#[derive(Default)]
pub(super) struct Sections {
    pub current: Option<SectionHeader>,
    previous: Option<SectionHeader>,
    pushed: Vec<[Option<SectionHeader>; 2]>,
}

pub(super) fn is_section_directive(name: &str) -> bool {
    matches!(
        name,
        ".text" | ".data" | ".bss" | ".section" | ".pushsection" | ".popsection" | ".previous" | ".subsection"
    )
}

impl Sections {
    /// Obeys a directive that [`is_section_directive`].
    pub fn switch(&mut self, name: &str, rest: &str) -> Assembled {
        let current = self.current.clone().unwrap_or_else(|| SectionHeader::named(".text"));
        let piece = || if rest.is_empty() { Ok(0) } else { evaluate(rest) };
        let next = match name {
            ".popsection" => {
                [self.current, self.previous] = self.pushed.pop().ok_or("no section has been pushed")?;
                return Ok(());
            }
            ".pushsection" => {
                self.pushed.push([self.current.clone(), self.previous.clone()]);
                Some(SectionHeader::read(rest, &current)?)
            }
            ".previous" => self.previous.take(),
            ".section" => Some(SectionHeader::read(rest, &current)?),
            ".subsection" => Some(SectionHeader { piece: piece()?, ..current }),
            _ => Some(SectionHeader { piece: piece()?, ..SectionHeader::named(name) }),
        };
        let is_start = |next: &SectionHeader| next.name == ".text" && next.piece == 0 && next.group.is_none();
        let next = next.filter(|next| name == ".pushsection" || !is_start(next));
        self.previous = std::mem::replace(&mut self.current, next);
        Ok(())
    }
}
