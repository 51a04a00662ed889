//! The tables that an unwinder reads: `.eh_frame`, and each function's table of call sites (its LSDA).

mod entries;
mod memory;
mod object;

pub use gimli::constants;
pub use memory::{LoadedCode, SlotRules, SlotTable, entry_offsets, entry_start, read_stack_map, table_in_memory};
pub(crate) use object::UnwindTable;

use crate::actions::Actions;
use gimli::LittleEndian;
use gimli::write::{EndianVec, Result, Writer};
use gimli::{DW_EH_PE_absptr, DW_EH_PE_indirect, DW_EH_PE_omit, DW_EH_PE_pcrel, DW_EH_PE_sdata4, DW_EH_PE_uleb128};
use luffer_codegen::LandingPad;
use luffer_ir::ExceptionTable;

/// libgcc's personality routine for C, which enters every landing pad as a cleanup.
pub const CLEANUP_PERSONALITY: &str = "__gcc_personality_v0";

/// How far before a table of call sites its function's stack map starts.
pub const STACK_MAP_SIZE: usize = 24;
/// Tells a stack map from whatever lies before another table.
pub(crate) const STACK_MAP_MARK: i64 = i64::from_le_bytes(*b"\x89LufRoot");

/// The bytes before a table of call sites: none, or the mark, the register and the offset of a stack map, and a word
/// that the JIT uses.
pub fn stack_map_bytes(map: Option<luffer_codegen::StackMap>) -> Vec<u8> {
    let words =
        |map: luffer_codegen::StackMap| [STACK_MAP_MARK, i64::from(map.offset) << 32 | i64::from(map.register), 0];
    map.into_iter().flat_map(words).flat_map(i64::to_le_bytes).collect()
}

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
    fn encoding(self) -> gimli::DwEhPe {
        if self == Self::Relative { DW_EH_PE_indirect | DW_EH_PE_pcrel | DW_EH_PE_sdata4 } else { DW_EH_PE_absptr }
    }
}

/// The language-specific data that takes a personality routine from each call to its landing pad.
pub struct CallSiteTable {
    /// The table, with zeros for the types.
    pub bytes: Vec<u8>,
    /// Where each type goes, as the [`Pointers`] say.
    pub types: Vec<(usize, luffer_ir::Symbol)>,
}

impl CallSiteTable {
    /// The table of these pads. Without `exceptions`, it is for [`CLEANUP_PERSONALITY`].
    pub fn new(pads: &[LandingPad], exceptions: Option<&ExceptionTable>, pointers: Pointers) -> Self {
        Self::write(pads, exceptions, pointers).expect("a vector takes any number")
    }

    fn write(pads: &[LandingPad], exceptions: Option<&ExceptionTable>, pointers: Pointers) -> Result<Self> {
        let [mut table, mut body] = [(); 2].map(|()| EndianVec::new(LittleEndian));
        let actions = Actions::new(exceptions);
        let sites = Self::sites(pads, &actions, exceptions.is_some())?;
        body.write_u8(DW_EH_PE_uleb128.0)?;
        body.write_uleb128(sites.len() as u64)?;
        body.write(&sites)?;
        // Pads count from the start of the code.
        table.write_u8(DW_EH_PE_omit.0)?;
        let Some(exceptions) = exceptions else {
            return Ok(Self { bytes: [table.slice(), &[DW_EH_PE_omit.0], body.slice()].concat(), types: Vec::new() });
        };
        let size = if pointers == Pointers::Relative { 4 } else { 8 };
        body.write(&actions.records)?;
        body.write(&vec![0; size * exceptions.types.len()])?;
        table.write_u8(pointers.encoding().0)?;
        table.write_uleb128(body.len() as u64)?;
        // Types count backwards from where the filters start.
        let places = (1..).map(|number| table.len() + body.len() - number * size);
        let types = exceptions.types.iter().zip(places).filter_map(|(&ty, place)| Some((place, ty?))).collect();
        Ok(Self { bytes: [table.slice(), body.slice(), &actions.filters].concat(), types })
    }

    /// A site is a call's last byte. C++'s routine ends the program at a call that no site covers.
    fn sites(pads: &[LandingPad], actions: &Actions, covers_gaps: bool) -> Result<Vec<u8>> {
        let (mut sites, mut end) = (EndianVec::new(LittleEndian), 0);
        let mut write = |fields: [u32; 4]| fields.into_iter().try_for_each(|field| sites.write_uleb128(field.into()));
        for pad in pads {
            if covers_gaps {
                write([end, pad.return_offset - 1 - end, 0, 0])?;
            }
            write([pad.return_offset - 1, 1, pad.pad_offset, actions.field(pad.action)])?;
            end = pad.return_offset;
        }
        if covers_gaps {
            write([end, i32::MAX as u32 - end, 0, 0])?;
        }
        Ok(sites.into_vec())
    }
}
