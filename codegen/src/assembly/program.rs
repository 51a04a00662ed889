//! Assembles text that stands outside functions into sections and symbols.

use super::frames::{self, Step};
use super::lines::{arguments, split_word, string, unquoted};
use super::sections::{SectionHeader, Sections, is_section_directive};
use super::source::{self, Line};
use super::text::{self, Labels};
use super::{Assembled, Field, Syntax, data, evaluate, is_expression, require_module_assembly};
use crate::code::Label;
use crate::{FrameRecord, FrameRule};
use hashbrown::HashMap;
use luffer_ir::{Linkage, Visibility};
use std::ops::Range;

/// What assembly outside functions amounts to.
#[derive(Debug, Default)]
pub struct Program {
    /// Its pieces of sections.
    pub sections: Vec<Section>,
    /// Each name that it defines or describes.
    pub symbols: Vec<Named>,
    /// Its `.symver` directives.
    pub versions: Vec<Version>,
}

/// A piece of a section.
#[derive(Debug, Default)]
pub struct Section {
    /// Which section it is part of.
    pub header: SectionHeader,
    /// What its address must be a multiple of.
    pub alignment: u32,
    /// Its contents, unless it holds only zeros.
    pub bytes: Vec<u8>,
    /// Its size, if it does.
    pub zeros: u64,
    /// The bytes that are yet to be filled.
    pub fields: Vec<Field>,
    /// The code that it describes to unwinders.
    pub procedures: Vec<Procedure>,
}

/// The code between `.cfi_startproc` and `.cfi_endproc`.
#[derive(Debug)]
pub struct Procedure {
    /// Where it is in its piece.
    pub code: Range<u32>,
    /// How its frame changes, by offsets from its start.
    pub frame: Vec<FrameRecord>,
}

/// What a name is defined as.
#[derive(Debug)]
pub enum Definition {
    /// This offset in the piece with this index.
    Label(usize, u64),
    /// The value of this expression.
    Equal(String),
    /// Zeros of this size and alignment, which the linker allocates.
    Common(u64, u32),
}

/// What the text says of one name.
#[derive(Debug, Default)]
pub struct Named {
    /// The name.
    pub name: String,
    /// What it is.
    pub definition: Option<Definition>,
    /// Whether it is external, weak or internal.
    pub linkage: Option<Linkage>,
    /// How far it is seen.
    pub visibility: Option<Visibility>,
    /// The number of its type in ELF.
    pub kind: Option<u8>,
    /// The expression of its size.
    pub size: Option<String>,
}

/// Another name for a symbol, which has a version.
#[derive(Debug)]
pub struct Version {
    /// The symbol.
    pub name: String,
    /// The other name, with its `@`s.
    pub versioned: String,
    /// Whether the symbol's own name is to go.
    pub replaces: bool,
}

pub(super) fn is_about_symbols(name: &str) -> bool {
    matches!(name, ".globl" | ".global" | ".weak" | ".local" | ".extern" | ".hidden" | ".internal" | ".protected")
        || matches!(name, ".type" | ".size" | ".comm" | ".lcomm" | ".symver")
}

/// Whether no constant or label stands in a directive's operands.
pub(super) fn takes_only_names(name: &str) -> bool {
    is_about_symbols(name) || matches!(name, ".section" | ".pushsection" | ".file" | ".loc")
}

/// Changes of a frame, with their offsets.
type Steps = Vec<(u32, Step)>;

/// A piece that is being written. Offsets are those of its draft.
struct Piece<'a, S: Syntax> {
    section: Section,
    code: S::Assembler,
    labels: Labels<'a>,
    /// Each symbol that is defined here, by its index.
    defined: Vec<(usize, Label)>,
    procedures: Vec<(Range<u32>, Steps)>,
    is_in_procedure: bool,
}

struct Writer<'a, S: Syntax> {
    program: Program,
    pieces: Vec<Piece<'a, S>>,
    by_header: HashMap<(String, Option<String>, i64), usize>,
    by_name: HashMap<String, usize>,
}

/// Assembles a module's text. `entry` are the rules in force at the start of a function.
pub fn assemble_program<S: Syntax>(text: &str, entry: &[FrameRule]) -> Assembled<Program> {
    require_module_assembly()?;
    let lines = source::read::<S>(text, "", None)?;
    let (program, pieces, by_header, by_name) = Default::default();
    let mut writer = Writer::<S> { program, pieces, by_header, by_name };
    // A branch must know whether a label further on is in its own section, and whether it is weak.
    let placed = writer.survey(&lines)?;
    for named in writer.program.symbols.iter().filter(|named| named.linkage == Some(Linkage::Weak)) {
        if let Some(Definition::Label(piece, _)) = named.definition {
            writer.pieces[piece].labels.near.remove(named.name.as_str());
        }
    }
    for (piece, content) in placed {
        let piece = &mut writer.pieces[piece];
        match content {
            Content::Label(symbol, label) => piece.bind(&mut writer.program.symbols[symbol], label),
            Content::Statement(text) => piece.statement(text).map_err(|cause| source::at(text, &cause))?,
            Content::Zeros(size, alignment) => piece.reserve(size, alignment)?,
        }
    }
    let Writer { mut program, pieces, .. } = writer;
    program.sections = pieces.into_iter().map(|it| it.finish(&mut program.symbols, entry)).collect::<Assembled<_>>()?;
    Ok(program)
}

enum Content<'a> {
    Label(usize, Label),
    Statement(&'a str),
    /// An alignment, and then so many zeros.
    Zeros(u64, u32),
}

type Placed<'a> = Vec<(usize, Content<'a>)>;

impl<'a, S: Syntax> Writer<'a, S> {
    /// Obeys the directives about sections and symbols, and gives the other lines with their pieces.
    fn survey(&mut self, lines: &'a [Line]) -> Assembled<Placed<'a>> {
        let (mut placed, mut sections) = (Vec::new(), Sections::default());
        let mut piece = self.piece(None);
        for line in lines {
            match line {
                Line::Label(name) => placed.push((piece, self.label(name, piece)?)),
                Line::Assignment(name, value) => self.define(name, Definition::Equal(expression(value)?))?,
                Line::Statement(text) => {
                    let (word, rest) = split_word(text);
                    let (name, at) = (word.to_ascii_lowercase(), |cause: String| source::at(text, &cause));
                    if is_section_directive(&name) {
                        sections.switch(&name, rest).map_err(at)?;
                        piece = self.piece(sections.current.clone());
                    } else if is_about_symbols(&name) {
                        self.describe(&name, &arguments(rest), &mut placed).map_err(at)?;
                    } else {
                        placed.push((piece, Content::Statement(text)));
                    }
                }
                Line::Guard(_) => unreachable!("only a statement has guards"),
            }
        }
        Ok(placed)
    }

    fn piece(&mut self, header: Option<SectionHeader>) -> usize {
        let mut header = header.unwrap_or_else(|| SectionHeader::named(".text"));
        let key = (header.name.clone(), header.group.clone(), header.piece);
        if let Some(&first) = self.by_header.get(&(key.0.clone(), key.1.clone(), 0)) {
            header = SectionHeader { piece: header.piece, ..self.pieces[first].section.header.clone() };
        }
        *self.by_header.entry(key).or_insert_with(|| {
            let (code, labels, defined, procedures) = Default::default();
            let alignment = S::INSTRUCTION_BYTES.filter(|_| header.flags.contains('x')).unwrap_or(1);
            let section = Section { header, alignment, ..Section::default() };
            self.pieces.push(Piece { section, code, labels, defined, procedures, is_in_procedure: false });
            self.pieces.len() - 1
        })
    }

    fn symbol(&mut self, name: &str) -> &mut Named {
        let (name, symbols) = (unquoted(name), &mut self.program.symbols);
        let index = *self.by_name.entry_ref(name).or_insert(symbols.len());
        symbols.extend((index == symbols.len()).then(|| Named { name: name.into(), ..Named::default() }));
        &mut symbols[index]
    }

    fn define(&mut self, name: &str, definition: Definition) -> Assembled {
        match self.symbol(name).definition.replace(definition) {
            None | Some(Definition::Equal(_)) => Ok(()),
            Some(_) => Err(format!("`{name}` is defined twice")),
        }
    }

    fn label(&mut self, name: &'a str, piece: usize) -> Assembled<Content<'a>> {
        self.define(name, Definition::Label(piece, 0))?;
        let (symbol, piece) = (self.by_name[unquoted(name)], &mut self.pieces[piece]);
        let label = piece.code.new_label();
        piece.labels.near.insert(name, label);
        piece.defined.push((symbol, label));
        Ok(Content::Label(symbol, label))
    }

    fn describe(&mut self, directive: &str, arguments: &[&'a str], placed: &mut Placed<'a>) -> Assembled {
        let mut each = |change: fn(&mut Named)| match arguments.iter().find(|name| !is_symbol(name)) {
            Some(other) => Err(format!("`{other}` is not a symbol's name")),
            None => {
                arguments.iter().for_each(|name| change(self.symbol(name)));
                Ok(())
            }
        };
        match (directive, arguments) {
            (".globl" | ".global", _) => {
                each(|it| it.linkage = it.linkage.filter(|&old| old == Linkage::Weak).or(Some(Linkage::External)))
            }
            (".weak", _) => each(|it| it.linkage = Some(Linkage::Weak)),
            (".local", _) => each(|it| it.linkage = Some(Linkage::Internal)),
            (".hidden" | ".internal", _) => each(|it| it.visibility = Some(Visibility::Hidden)),
            (".protected", _) => each(|it| it.visibility = Some(Visibility::Protected)),
            (".extern", _) => Ok(()),
            (".type", &[both]) => self.set_type(split_word(both)),
            (".type", &[name, kind]) => self.set_type((name, kind)),
            (".size", &[name, size]) if is_symbol(name) => expression(size).map(|it| self.symbol(name).size = Some(it)),
            (".symver", &[name, versioned, ref option @ ..]) if is_symbol(name) && versioned.contains('@') => {
                let (name, versioned) = (unquoted(name).to_owned(), unquoted(versioned).to_owned());
                match option {
                    ["local"] => self.symbol(&name).linkage = Some(Linkage::Internal),
                    ["hidden"] => self.symbol(&name).visibility = Some(Visibility::Hidden),
                    [] | ["remove"] => {}
                    _ => return Err("expected `local`, `hidden` or `remove`".into()),
                }
                let replaces = option == ["remove"] || versioned.contains("@@@");
                self.program.versions.push(Version { name, versioned, replaces });
                Ok(())
            }
            (".comm" | ".lcomm", &[name, size, ref alignment @ ..]) if is_symbol(name) => {
                let size = u64::try_from(evaluate(size)?).map_err(|_| "expected a size")?;
                let asked = (!alignment.is_empty()).then(|| data::alignment::<S>(".balign", alignment)).transpose()?;
                let alignment = asked.flatten().unwrap_or(size.clamp(1, 16).next_power_of_two() as u32);
                if directive == ".comm" && self.symbol(name).linkage != Some(Linkage::Internal) {
                    return self.define(name, Definition::Common(size, alignment));
                }
                let piece = self.piece(Some(SectionHeader { piece: 1, ..SectionHeader::named(".bss") }));
                let contents = [Content::Zeros(0, alignment), self.label(name, piece)?, Content::Zeros(size, 1)];
                placed.extend(contents.map(|content| (piece, content)));
                Ok(())
            }
            _ => Err("these operands do not fit the directive".into()),
        }
    }

    fn set_type(&mut self, (name, kind): (&str, &str)) -> Assembled {
        let kind = match unquoted(kind).trim_start_matches(['@', '%']) {
            _ if !is_symbol(name) => return Err("expected a symbol's name".into()),
            "notype" | "STT_NOTYPE" => 0,
            "object" | "STT_OBJECT" => 1,
            "function" | "STT_FUNC" => 2,
            "tls_object" | "STT_TLS" => 6,
            "gnu_indirect_function" | "STT_GNU_IFUNC" => 10,
            other => return Err(format!("the symbol type `{other}` is not supported")),
        };
        self.symbol(name).kind = Some(kind);
        Ok(())
    }
}

fn is_symbol(text: &str) -> bool {
    !unquoted(text).is_empty() && split_word(text).0 == text && !text.contains('\0')
}

fn expression(text: &str) -> Assembled<String> {
    if is_expression(text) { Ok(text.into()) } else { Err(format!("`{text}` is not an expression")) }
}

impl<S: Syntax> Piece<'_, S> {
    fn holds_zeros(&self) -> bool {
        self.section.header.kind == "nobits"
    }

    fn bind(&mut self, named: &mut Named, label: Label) {
        self.code.bind(label);
        if let Some(Definition::Label(_, offset)) = &mut named.definition {
            *offset = self.section.zeros;
        }
    }

    fn reserve(&mut self, size: u64, alignment: u32) -> Assembled {
        let section = &mut self.section;
        section.alignment = section.alignment.max(alignment);
        section.zeros = section.zeros.next_multiple_of(alignment.into()).saturating_add(size);
        if section.zeros > luffer_ir::MAX_TYPE_SIZE { Err("the section would be too large".into()) } else { Ok(()) }
    }

    fn statement(&mut self, text: &str) -> Assembled {
        let (name, rest) = split_word(text);
        match name {
            _ if self.holds_zeros() => self.zeros(text, name, &arguments(rest)),
            ".incbin" => self.include(&arguments(rest)),
            _ if name.starts_with(".cfi_") && name != ".cfi_sections" => self.frame_directive(name, rest),
            _ => text::line::<S>(text, self.section.header.flags.contains('x'), &mut self.labels, &mut self.code),
        }
    }

    /// Such a section takes no memory here, however large it is.
    fn zeros(&mut self, text: &str, name: &str, arguments: &[&str]) -> Assembled {
        if let Some(alignment) = data::alignment::<S>(name, arguments)? {
            return self.reserve(0, alignment);
        }
        let (mut scratch, mut labels) = (S::Assembler::default(), Labels::default());
        let (pattern, count) = match data::repetition(name, arguments)? {
            Some(repetition) => repetition,
            None => {
                text::line::<S>(text, false, &mut labels, &mut scratch).map(|()| (scratch.written().to_vec(), 1))?
            }
        };
        if pattern.iter().any(|&byte| byte != 0) || !labels.fields.is_empty() {
            return Err(format!("the section `{}` holds only zeros", self.section.header.name));
        }
        self.reserve(count.saturating_mul(pattern.len() as u64), 1)
    }

    /// The arguments are a path, how many bytes to skip, and how many to take.
    fn include(&mut self, arguments: &[&str]) -> Assembled {
        let path = String::from_utf8_lossy(&string(arguments.first().unwrap_or(&""))?).into_owned();
        let unreadable = |error: std::io::Error| format!("cannot read `{path}`: {error}");
        let facts = std::fs::metadata(&path).map_err(unreadable)?;
        if !facts.is_file() || facts.len() + u64::from(self.code.offset()) > data::MAX_BYTES {
            return Err(format!("expected a file that keeps the section within {} bytes", data::MAX_BYTES));
        }
        let bytes = std::fs::read(&path).map_err(unreadable)?;
        let number = |index: usize| arguments.get(index).map(|it| evaluate(it).map(|it| it as usize)).transpose();
        let (rest, count) = (bytes.get(number(1)?.unwrap_or(0)..), number(2)?);
        let part = rest.and_then(|rest| rest.get(..count.unwrap_or(rest.len()))).ok_or("the file is shorter")?;
        self.code.bytes(part);
        self.labels.data_bytes += part.len() as u64;
        Ok(())
    }

    fn frame_directive(&mut self, name: &str, rest: &str) -> Assembled {
        let here = self.code.offset();
        match (name, self.procedures.last_mut().filter(|_| self.is_in_procedure)) {
            (".cfi_startproc", None) if rest.is_empty() => self.procedures.push((here..here, Vec::new())),
            (".cfi_endproc", Some((code, _))) => code.end = here,
            (".cfi_startproc", None) => return Err("it takes no operand here".into()),
            (_, Some((_, all))) => all.extend(frames::steps::<S>(name, rest)?.into_iter().map(|step| (here, step))),
            (_, None) => return Err("expected `.cfi_startproc` first".into()),
        }
        self.is_in_procedure = name != ".cfi_endproc";
        Ok(())
    }

    fn finish(self, symbols: &mut [Named], entry: &[FrameRule]) -> Assembled<Section> {
        let Piece { mut section, mut code, labels, defined, procedures, is_in_procedure } = self;
        if is_in_procedure {
            return Err("expected `.cfi_endproc`".into());
        }
        section.alignment = section.alignment.max(code.alignment());
        let mut layout = code.finish(&mut section.bytes);
        for (symbol, label) in defined {
            if let Some(Definition::Label(_, offset)) = &mut symbols[symbol].definition {
                *offset += u64::from(layout.label(label));
            }
        }
        section.fields.extend(labels.fields.into_iter().map(|it| Field { offset: layout.offset(it.offset), ..it }));
        for (code, steps) in procedures {
            let code = layout.offset(code.start)..layout.offset(code.end);
            let steps = steps.into_iter().map(|(offset, step)| (layout.offset(offset) - code.start, step));
            section.procedures.push(Procedure { frame: frames::records(entry, steps), code });
        }
        Ok(section)
    }
}
