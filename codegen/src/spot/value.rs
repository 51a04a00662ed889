//! What the `-O0` allocator knows of one value.

use crate::table::NONE;
use crate::{Block, Kind, PReg};

#[derive(Clone, Copy)]
pub(super) struct Value {
    pub kind: Kind,
    /// For a constant, its place among the constants.
    pub constant: u32,
    /// The outline knows of it.
    pub shared: bool,
    pub pinned: Option<PReg>,
    /// The register of a fixed use in the current block.
    pub hint: Option<PReg>,
    /// Its slot, once it has one.
    pub slot: u32,
    pub first_block: u32,
    /// Twice its last block, plus one if a loop keeps it alive to that block's end.
    pub end: u32,
    /// The last instruction so far that names it.
    pub last_inst: u32,
    pub weight: u32,
}

impl Value {
    #[inline]
    pub fn is_constant(&self) -> bool {
        self.constant != NONE
    }

    #[inline]
    pub fn last_block(&self) -> u32 {
        self.end / 2
    }

    #[inline]
    pub fn outlives(&self, block: Block) -> bool {
        self.end > 2 * block.0
    }

    #[inline]
    pub fn is_live_into(&self, block: Block) -> bool {
        self.first_block < block.0 && block.0 <= self.last_block()
    }
}
