//! The tables that an unwinder reads: `.eh_frame`, and each function's table of call sites (its LSDA).

mod actions;
pub(crate) mod call_sites;
mod entries;
mod memory;
mod object;
pub mod profiler;

pub use call_sites::{CallSiteTable, Pointers};
pub use gimli::constants;
pub use memory::{LoadedCode, SlotRules, SlotTable, entry_offsets, entry_start, read_stack_map, table_in_memory};
pub(crate) use object::UnwindTable;

/// libgcc's personality routine for C, which enters every landing pad as a cleanup.
pub const CLEANUP_PERSONALITY: &str = "__gcc_personality_v0";

/// How far before a table of call sites its function's stack map starts.
pub const STACK_MAP_SIZE: usize = 24;
/// Tells a stack map from whatever lies before another table.
pub const STACK_MAP_MARK: i64 = i64::from_le_bytes(*b"\x89LufRoot");

/// The bytes before a table of call sites: none, or the mark, the register and the offset of a stack map, and a word
/// that the JIT uses.
pub fn stack_map_bytes(map: Option<luffer_codegen::StackMap>) -> Vec<u8> {
    let words =
        |map: luffer_codegen::StackMap| [STACK_MAP_MARK, i64::from(map.offset) << 32 | i64::from(map.register), 0];
    map.into_iter().flat_map(words).flat_map(i64::to_le_bytes).collect()
}
