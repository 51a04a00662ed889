//! A function's table of call sites: the language-specific data of the Itanium C++ ABI.
//!
//! [`layout`] says once what the table holds. [`CallSiteTable`] makes bytes of that, and assembly text makes
//! directives, in which every distance is left to the assembler.

use super::actions::Actions;
use gimli::leb128::write::Leb128;
use gimli::{DW_EH_PE_absptr, DW_EH_PE_indirect, DW_EH_PE_omit, DW_EH_PE_pcrel, DW_EH_PE_sdata4, DW_EH_PE_uleb128};
use luffer_codegen::{CompiledFunction, LandingPad, Referent};
use luffer_ir::{ExceptionTable, Module, Symbol};

/// How a table names code and symbols.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pointers {
    /// By distances, and other symbols through a pointer, so that the loader has nothing to write.
    Relative,
    /// By addresses.
    Absolute,
}

impl Pointers {
    /// How a personality routine or a type is named.
    pub(crate) fn encoding(self) -> gimli::DwEhPe {
        if self == Self::Relative { DW_EH_PE_indirect | DW_EH_PE_pcrel | DW_EH_PE_sdata4 } else { DW_EH_PE_absptr }
    }
}

/// A place in a function's code.
#[derive(Clone, Copy)]
pub(crate) enum Point {
    /// An instruction's start.
    At(u32),
    /// The byte before one.
    Before(u32),
    /// Anywhere past the last call.
    End,
}

/// A part of a table.
pub(crate) enum Part {
    Bytes(Vec<u8>),
    /// Calls whose last byte lies from `start` up to `end` unwind to `pad`, or else pass the frame by.
    Site {
        start: Point,
        end: Point,
        pad: Option<u32>,
        action: u32,
    },
    /// A type, as the [`Pointers`] say, or null for any.
    Type(Option<Symbol>),
    /// These parts, after their length.
    Counted(Vec<Part>),
}

/// The personality routine that reads a function's table.
pub(crate) fn personality(module: &Module, function: &CompiledFunction) -> Referent {
    let own = function.exceptions.as_ref().map(|table| table.personality);
    let routine = own.or_else(|| module.lookup(crate::Exceptions::PERSONALITY));
    routine.map_or(Referent::Helper(super::CLEANUP_PERSONALITY), Referent::Symbol)
}

/// The table of these pads. Without `exceptions`, it has no types and no actions.
pub(crate) fn layout(pads: &[LandingPad], exceptions: Option<&ExceptionTable>, pointers: Pointers) -> Vec<Part> {
    let actions = Actions::new(exceptions);
    let sites = sites(pads, &actions, exceptions.is_some());
    let mut body = vec![Part::Bytes(vec![DW_EH_PE_uleb128.0]), Part::Counted(sites)];
    // The first byte says that pads count from the start of the code.
    let header = |types: gimli::DwEhPe| Part::Bytes(vec![DW_EH_PE_omit.0, types.0]);
    let Some(exceptions) = exceptions else {
        body.insert(0, header(DW_EH_PE_omit));
        return body;
    };
    body.push(Part::Bytes(actions.records));
    // Types count backwards from where the filters start.
    body.extend(exceptions.types.iter().rev().map(|&ty| Part::Type(ty)));
    vec![header(pointers.encoding()), Part::Counted(body), Part::Bytes(actions.filters)]
}

/// A site is a call's last byte. C++'s routine ends the program at a call that no site covers, so it `covers_gaps`.
fn sites(pads: &[LandingPad], actions: &Actions, covers_gaps: bool) -> Vec<Part> {
    let (mut sites, mut covered) = (Vec::new(), Point::At(0));
    let gap = |start, end| covers_gaps.then_some(Part::Site { start, end, pad: None, action: 0 });
    for pad in pads {
        let (start, end) = (Point::Before(pad.return_offset), Point::At(pad.return_offset));
        sites.extend(gap(covered, start));
        sites.push(Part::Site { start, end, pad: Some(pad.pad_offset), action: actions.field(pad.action) });
        covered = end;
    }
    sites.extend(gap(covered, Point::End));
    sites
}

/// The language-specific data that takes a personality routine from each call to its landing pad.
#[derive(Default)]
pub struct CallSiteTable {
    /// The table, with zeros for the types.
    pub bytes: Vec<u8>,
    /// Where each type goes, as the [`Pointers`] say.
    pub types: Vec<(usize, Symbol)>,
}

impl CallSiteTable {
    /// The table of these pads. Without `exceptions`, it is for a routine that takes every pad for a cleanup.
    pub fn new(pads: &[LandingPad], exceptions: Option<&ExceptionTable>, pointers: Pointers) -> Self {
        let mut table = Self::encode(&layout(pads, exceptions, pointers), pointers);
        // They are written from the last to the first.
        table.types.reverse();
        table
    }

    fn encode(parts: &[Part], pointers: Pointers) -> Self {
        let offset = |point| match point {
            Point::At(offset) => offset,
            Point::Before(offset) => offset - 1,
            Point::End => i32::MAX as u32,
        };
        let Self { mut bytes, mut types } = Self::default();
        for part in parts {
            match *part {
                Part::Bytes(ref plain) => bytes.extend(plain),
                Part::Site { start, end, pad, action } => {
                    for field in [offset(start), offset(end) - offset(start), pad.unwrap_or(0), action] {
                        bytes.extend(Leb128::unsigned(field.into()).bytes());
                    }
                }
                Part::Type(ty) => {
                    types.extend(ty.map(|ty| (bytes.len(), ty)));
                    bytes.resize(bytes.len() + if pointers == Pointers::Relative { 4 } else { 8 }, 0);
                }
                Part::Counted(ref inner) => {
                    let inner = Self::encode(inner, pointers);
                    bytes.extend(Leb128::unsigned(inner.bytes.len() as u64).bytes());
                    types.extend(inner.types.into_iter().map(|(place, ty)| (bytes.len() + place, ty)));
                    bytes.extend(inner.bytes);
                }
            }
        }
        Self { bytes, types }
    }
}
