//! Blocks of code and data.
//!
//! A small block is a slot in a *chunk* of equal slots, so that making and freeing one maps nothing. A chunk of code is
//! one granule that is mapped twice, since changing a page's protection would fault the threads that run in it, and is
//! listed once, with entries for each slot. After a `fork`, whichever process wants to write to a chunk copies it
//! first. A large block has private pages, which are written and then protected for good.

mod pages;

use crate::JitError;
use crate::code_map::CodeMap;
use crate::frames::index::{GRANULE, Listed};
use crate::os::{self, Alias};
use luffer_codegen::InstructionSet;
use luffer_object_emit::unwind::{SlotRules, SlotTable};
use pages::Pages;
use region::Protection;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

/// The size of the largest slot that has one entry, and of the largest that has one for each cell.
pub(crate) const MAX_SLOT: u64 = 8192;
pub(crate) const MAX_DIVIDED_SLOT: u64 = GRANULE as u64 / 2;
const MIN_SLOT: u64 = 32;
/// The size of the cells that a slot is divided into if one entry cannot describe it.
pub(crate) const CELL: usize = 128;
/// A heap's first chunks have few entries, so that a JIT with one function starts quickly.
const FIRST_CHUNKS: usize = 16;
const FIRST_ENTRIES: usize = 256;

/// What the slots of one chunk have in common.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Class {
    /// A multiple of 16, and one of four sizes from each power of two to the next.
    size: u16,
    /// For code, how many bytes each entry covers, and the bytes of unwinding rules that it has room for.
    covered: u16,
    rules: u16,
}

impl Class {
    /// The smallest slot for this many bytes and this many bytes of unwinding rules.
    pub fn fitting(size: u64, alignment: u32, rules: usize) -> Option<Self> {
        Self::new(size, MAX_SLOT, alignment, rules)
    }

    /// The same, for a slot that has that many bytes of rules for each [`CELL`].
    pub fn divided(size: u64, alignment: u32, rules: usize) -> Option<Self> {
        let class = Self::new(size.max(CELL as u64), MAX_DIVIDED_SLOT, alignment.max(CELL as u32), rules)?;
        Some(Self { covered: CELL as u16, ..class })
    }

    fn new(size: u64, limit: u64, alignment: u32, rules: usize) -> Option<Self> {
        let is_small = size <= limit && rules.max(alignment as usize) <= MAX_SLOT as usize;
        (is_small && alignment as usize <= region::page::size()).then(|| {
            let step = (size.next_power_of_two() / 8).max(16).max(alignment.into());
            let size = size.max(MIN_SLOT).next_multiple_of(step) as u16;
            Self { size, covered: size, rules: (rules + 1).next_power_of_two().max(16) as u16 - 1 }
        })
    }

    fn size(self) -> usize {
        self.size.into()
    }

    /// How many entries describe a slot.
    fn entries(self) -> usize {
        (self.size / self.covered).into()
    }
}

/// A chunk that has a free slot. Those that can take the same blocks are neighbours in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct OpenChunk {
    is_code: bool,
    class: Class,
    start: usize,
}

/// Memory that a unit owns. One of no bytes is no memory.
#[derive(Default)]
pub(crate) struct Block {
    pub start: usize,
    pub size: usize,
}

impl Block {
    pub fn contains(&self, address: usize) -> bool {
        address.wrapping_sub(self.start) < self.size
    }
}

struct Chunk {
    pages: Range<usize>,
    contents: Contents,
}

enum Contents {
    Slots {
        class: Class,
        count: usize,
        free: Vec<u16>,
        code: Option<CodeSlots>,
    },
    /// For code, the table of each granule.
    Whole(Vec<Listed<Vec<u8>>>),
}

struct CodeSlots {
    alias: Alias,
    listed: Listed<SlotTable>,
    /// The slots from this one on have never held code.
    untouched: usize,
}

pub(crate) struct Heap {
    instruction_set: &'static dyn InstructionSet,
    /// By their starts.
    chunks: BTreeMap<usize, Chunk>,
    open: BTreeSet<OpenChunk>,
    /// Whether the system can make other cores see new code in a slot that held some before, once that is known.
    can_serialize: Option<bool>,
    /// Last, so that the unwinder forgets the chunks before another mapping can take their addresses.
    pages: Pages,
}

impl Heap {
    pub fn new(instruction_set: &'static dyn InstructionSet, capacity: usize) -> Result<Self, JitError> {
        if os::FETCHES_AHEAD && !os::serialize_cores() {
            return Err(JitError::last_system_call(|| "make every core see new code, with `membarrier`".into()));
        }
        let (chunks, open) = Default::default();
        Ok(Self { instruction_set, chunks, open, can_serialize: None, pages: Pages::reserve(capacity)? })
    }

    /// The addresses that every block lies within.
    pub fn range(&self) -> Range<usize> {
        self.pages.reservation.range()
    }

    /// Writable zeros.
    pub fn data(&mut self, size: u64, alignment: u32) -> Result<Block, JitError> {
        let Some(class) = Class::fitting(size, alignment, 0) else { return self.whole_pages(size, alignment) };
        let block = self.slot(false, class)?;
        // SAFETY: the slot is writable, and was free.
        unsafe { std::ptr::write_bytes(block.start as *mut u8, 0, block.size) };
        Ok(block)
    }

    fn whole_pages(&mut self, size: u64, alignment: u32) -> Result<Block, JitError> {
        // SAFETY: the pages are new.
        let writable = |pages: &Range<usize>| unsafe { pages::protect(pages.clone(), Protection::READ_WRITE) };
        let pages = self.add_chunk(size, alignment, |pages| writable(pages).map(|()| Contents::Whole(Vec::new())))?;
        Ok(Block { start: pages.start, size: pages.len() })
    }

    /// Pages of writable zeros, which [`Heap::seal`] can turn into code. They have their granules to themselves.
    pub fn code_pages(&mut self, size: u64, alignment: u32) -> Result<Block, JitError> {
        // An error names the size that was asked for.
        let granules = if size > self.range().len() as u64 { size } else { size.next_multiple_of(GRANULE as u64) };
        let Block { start, .. } = self.whole_pages(granules, alignment.max(GRANULE as u32))?;
        Ok(Block { start, size: (size as usize).next_multiple_of(region::page::size()) })
    }

    /// Makes the first `code_size` bytes of such pages executable and the rest read-only, and lists the table of each
    /// granule that has code.
    pub fn seal(&mut self, block: &Block, code_size: usize, tables: Vec<Vec<u8>>) -> Result<(), JitError> {
        let Chunk { pages, contents } = self.chunk_of(block.start);
        let code = block.start..block.start + code_size;
        // SAFETY: the pages are the block's, and its writer has finished.
        unsafe {
            pages::protect(code.end..pages.end, Protection::READ)?;
            // Where memory cannot become executable, a copy that always was takes its place.
            pages::protect(code.clone(), Protection::READ_EXECUTE).or_else(|_| Alias::new(&code, true).map(drop))?;
            os::flush_instructions(code.clone());
        }
        if os::FETCHES_AHEAD {
            os::serialize_cores();
        }
        let list = |(start, table)| Listed::new(start, table, block.start, block.size, 1);
        *contents = Contents::Whole(code.step_by(GRANULE).zip(tables).map(list).collect());
        Ok(())
    }

    /// A slot for code, which [`Heap::write_slot`] fills.
    pub fn code_slot(&mut self, class: Class) -> Result<Block, JitError> {
        self.slot(true, class)
    }

    /// Describes a new slot of code, with the rules and call sites of each of its entries in turn. Gives its bytes, all
    /// zero, through the writable view.
    pub fn write_slot<'a>(
        &mut self,
        block: &Block,
        entries: impl IntoIterator<Item = (&'a SlotRules, Option<u64>)>,
    ) -> Result<&mut [u8], JitError> {
        let is_reused = self.code_slots(block).is_some_and(|(code, _, index)| index < code.untouched);
        // Other cores see fresh memory for what it is, without being told.
        let can_serialize = || os::serialize_cores() && os::runs_rewritten_code();
        let needs_fresh = is_reused && !*self.can_serialize.get_or_insert_with(can_serialize);
        let Chunk { pages, contents: Contents::Slots { class, code: Some(code), .. } } = self.chunk_of(block.start)
        else {
            unreachable!("the block came from `code_slot`")
        };
        if needs_fresh || code.alias.is_shared() {
            // SAFETY: the pages are this chunk's.
            code.alias = unsafe { Alias::new(pages, true) }?;
        }
        let offset = block.start - pages.start;
        let own = (offset / block.size * class.entries()..).take(class.entries());
        own.zip(entries).for_each(|(entry, (rules, call_sites))| code.listed.table.describe(entry, rules, call_sites));
        // SAFETY: the slot lies within the alias, and nothing runs it yet.
        let bytes = unsafe { std::slice::from_raw_parts_mut((code.alias.start() + offset) as *mut u8, block.size) };
        bytes.fill(0);
        Ok(bytes)
    }

    /// Says that a slot of code is written. Once its chunk is full, the writable view stops counting as resident.
    pub fn finish_slot(&mut self, block: &Block) {
        // SAFETY: a slot of code is readable.
        unsafe { os::flush_instructions(block.start..block.start + block.size) };
        let can_serialize = self.can_serialize == Some(true);
        let (code, is_full, index) = self.code_slots(block).expect("the block came from `code_slot`");
        if os::FETCHES_AHEAD || (index < code.untouched && can_serialize) {
            // Another core may still have the old instructions.
            os::serialize_cores();
        }
        code.untouched = code.untouched.max(index + 1);
        if is_full {
            code.alias.rest();
        }
    }

    /// For a slot of code: its chunk's, whether that is full, and the slot's number.
    fn code_slots(&mut self, block: &Block) -> Option<(&mut CodeSlots, bool, usize)> {
        let Chunk { pages, contents: Contents::Slots { free, code, .. } } = self.chunk_of(block.start) else {
            return None;
        };
        Some((code.as_mut()?, free.is_empty(), (block.start - pages.start) / block.size))
    }

    /// Takes a block back. The last chunk of a class stays, so that loading and freeing in turn map nothing.
    ///
    /// # Safety
    /// The block came from this heap, and nothing uses it.
    pub unsafe fn free(&mut self, block: Block) {
        if block.size == 0 {
            return;
        }
        self.set_map(&block, None);
        let chunk = self.chunk_of(block.start);
        let pages = chunk.pages.clone();
        if let Contents::Slots { class, count, free, code } = &mut chunk.contents {
            free.push(((block.start - pages.start) / block.size) as u16);
            let (is_code, class, is_empty) = (code.is_some(), *class, free.len() == *count);
            self.open.insert(OpenChunk { is_code, class, start: pages.start });
            if !is_empty || self.open_chunks(is_code, class).nth(1).is_none() {
                return;
            }
            self.open.remove(&OpenChunk { is_code, class, start: pages.start });
        }
        self.chunks.remove(&pages.start);
        // SAFETY: the chunk's last block is unused.
        unsafe { self.pages.give_back(pages) };
    }

    /// Lets walks find the map of a block of code. The map must stay until the block is freed.
    pub fn set_map(&mut self, block: &Block, map: Option<&Arc<CodeMap>>) {
        match &self.chunk_of(block.start).contents {
            Contents::Slots { code, .. } => code.iter().for_each(|code| code.listed.set_map(block.start, map)),
            Contents::Whole(granules) => granules.iter().for_each(|listed| listed.set_map(block.start, map)),
        }
    }

    fn chunk_of(&mut self, address: usize) -> &mut Chunk {
        let (_, chunk) = self.chunks.range_mut(..=address).next_back().expect("a block lies in a chunk");
        debug_assert!(chunk.pages.contains(&address));
        chunk
    }

    fn open_chunks(&self, is_code: bool, class: Class) -> impl Iterator<Item = usize> {
        let at = |start| OpenChunk { is_code, class, start };
        self.open.range(at(0)..=at(usize::MAX)).map(|open| open.start)
    }

    fn slot(&mut self, is_code: bool, class: Class) -> Result<Block, JitError> {
        let open = self.open_chunks(is_code, class).next();
        let start = open.map_or_else(|| self.add_slots(is_code, class), Ok)?;
        let Contents::Slots { free, .. } = &mut self.chunk_of(start).contents else {
            unreachable!("only chunks of slots are open")
        };
        let index = free.pop().expect("an open chunk has a free slot");
        if free.is_empty() {
            self.open.remove(&OpenChunk { is_code, class, start });
        }
        Ok(Block { start: start + usize::from(index) * class.size(), size: class.size() })
    }

    fn add_slots(&mut self, is_code: bool, class: Class) -> Result<usize, JitError> {
        let most = if self.chunks.len() < FIRST_CHUNKS { FIRST_ENTRIES / class.entries() } else { usize::MAX };
        let (instruction_set, count) = (self.instruction_set, (GRANULE / class.size()).min(most));
        let (size, alignment) = if is_code { (GRANULE, GRANULE as u32) } else { (count * class.size(), 1) };
        let pages = self.add_chunk(size as u64, alignment, |pages| {
            let mut code = None;
            if is_code {
                // SAFETY: the pages are new.
                let (alias, start) = (unsafe { Alias::new(pages, false) }?, pages.start);
                let (covered, entries, rules) = (class.covered.into(), count * class.entries(), class.rules.into());
                let table = SlotTable::new(instruction_set, os::personality(), start as u64, covered, entries, rules);
                let listed = Listed::new(start, table, start, class.size(), count);
                code = Some(CodeSlots { alias, listed, untouched: 0 });
            } else {
                // SAFETY: the pages are new.
                unsafe { pages::protect(pages.clone(), Protection::READ_WRITE) }?;
            }
            Ok(Contents::Slots { class, count, free: (0..count as u16).rev().collect(), code })
        })?;
        self.open.insert(OpenChunk { is_code, class, start: pages.start });
        Ok(pages.start)
    }

    fn add_chunk(
        &mut self,
        size: u64,
        alignment: u32,
        fill: impl FnOnce(&Range<usize>) -> Result<Contents, JitError>,
    ) -> Result<Range<usize>, JitError> {
        let pages = self.pages.take(size.max(1), alignment as usize)?;
        // SAFETY: nothing has seen the pages.
        let contents = fill(&pages).inspect_err(|_| unsafe { self.pages.give_back(pages.clone()) })?;
        self.chunks.insert(pages.start, Chunk { pages: pages.clone(), contents });
        Ok(pages)
    }
}
