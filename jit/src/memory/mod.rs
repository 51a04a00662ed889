//! Blocks of code and data.
//!
//! A small block is a slot in a *chunk* of equal slots, so that making and freeing one needs no system call. A chunk
//! of code is a memfd mapped twice, since changing a page's protection would fault the threads that run in it, and is
//! registered with the unwinder once, with an entry for each slot. After a `fork`, whichever process wants to write to
//! a chunk copies it first. A large block has private pages, which are written and then protected for good.

mod pages;

use crate::JitError;
use crate::unit::UnitId;
use crate::unwinder::{self, Registered};
use luffer_codegen::Platform;
use luffer_ir::{OrderedKey, OrderedMap};
use luffer_object_emit::unwind::{SlotRules, SlotTable};
use pages::{Alias, Pages};
use region::Protection;
use std::ops::Range;

/// The size of the largest slot.
pub(crate) const MAX_SLOT: u64 = 8192;
const MIN_SLOT: u64 = 32;

/// What the slots of one chunk have in common.
#[derive(Clone, Copy)]
pub(crate) struct Class {
    /// A multiple of 16, and one of four sizes from each power of two to the next.
    size: u16,
    /// For code, the bytes of unwinding rules that each has room for.
    rules: u16,
}

impl Class {
    /// The smallest slot for this many bytes and this many bytes of unwinding rules.
    pub fn fitting(size: u64, alignment: u32, rules: usize) -> Option<Self> {
        let is_small =
            size.max(rules as u64) <= MAX_SLOT && alignment as usize <= region::page::size().min(MAX_SLOT as usize);
        is_small.then(|| {
            let step = (size.next_power_of_two() / 8).max(16).max(alignment.into());
            Self {
                size: size.max(MIN_SLOT).next_multiple_of(step) as u16,
                rules: (rules + 1).next_power_of_two().max(16) as u16 - 1,
            }
        })
    }

    fn size(self) -> usize {
        self.size.into()
    }

    /// Orders chunks by whether they hold code, then by class, then by start.
    fn key(self, is_code: bool, start: usize) -> OrderedKey {
        (u64::from(is_code) << 32 | u64::from(self.size) << 16 | u64::from(self.rules), start as u64)
    }

    /// Small enough that a JIT with one function starts quickly.
    fn chunk_size(self) -> usize {
        (self.size() * 256).min(48 << 10)
    }
}

/// Memory that a unit owns. One of no bytes is no memory.
#[derive(Default)]
pub(crate) struct Block {
    pub start: usize,
    pub size: usize,
}

struct Chunk {
    pages: Range<usize>,
    contents: Contents,
    /// The unit whose code each block is, as far as any has been. Whole pages are one block.
    owners: Vec<Option<UnitId>>,
}

impl Chunk {
    /// The number of the block that holds an address.
    fn block_at(&self, address: usize) -> usize {
        let size = if let Contents::Slots { class, .. } = self.contents { class.size() } else { self.pages.len() };
        (address - self.pages.start) / size
    }
}

enum Contents {
    Slots { class: Class, free: Vec<u16>, code: Option<(Alias, Registered<SlotTable>)> },
    Whole { unwinding: Option<Registered<Vec<u8>>> },
}

pub(crate) struct Heap {
    platform: &'static dyn Platform,
    chunks: Vec<Chunk>,
    /// The chunk that was last looked up, which is likely to be the next.
    recent: usize,
    /// Each chunk's index, by its start.
    by_start: OrderedMap,
    /// The chunks that have a free slot, by [`Class::key`].
    open: OrderedMap,
    /// Last, so that the unwinder forgets the chunks before another mapping can take their addresses.
    pages: Pages,
}

impl Heap {
    pub fn new(platform: &'static dyn Platform, capacity: usize) -> Result<Self, JitError> {
        let (chunks, by_start, open) = Default::default();
        Ok(Self { platform, chunks, recent: 0, by_start, open, pages: Pages::reserve(capacity)? })
    }

    /// The addresses that every block lies within.
    pub fn range(&self) -> Range<usize> {
        self.pages.range.clone()
    }

    /// Writable zeros.
    pub fn data(&mut self, size: u64, alignment: u32) -> Result<Block, JitError> {
        let Some(class) = Class::fitting(size, alignment, 0) else { return self.whole_pages(size, alignment) };
        let block = self.slot(false, class)?;
        // SAFETY: the slot is writable, and was free.
        unsafe { std::ptr::write_bytes(block.start as *mut u8, 0, block.size) };
        Ok(block)
    }

    /// Pages of writable zeros, which [`Heap::seal`] can turn into code.
    pub fn whole_pages(&mut self, size: u64, alignment: u32) -> Result<Block, JitError> {
        // SAFETY: the pages are new.
        let writable = |pages: &Range<usize>| unsafe { pages::protect(pages.clone(), Protection::READ_WRITE) };
        let pages =
            self.add_chunk(size, alignment, |pages| writable(pages).map(|()| Contents::Whole { unwinding: None }))?;
        Ok(Block { start: pages.start, size: pages.len() })
    }

    /// Makes the first `code_size` bytes of whole pages executable and the rest read-only, and tells the unwinder.
    pub fn seal(&mut self, block: &Block, code_size: usize, table: Option<Vec<u8>>) -> Result<(), JitError> {
        let split = block.start + code_size;
        // SAFETY: the pages are the block's, and its writer has finished.
        unsafe {
            pages::protect(block.start..split, Protection::READ_EXECUTE)?;
            pages::protect(split..block.start + block.size, Protection::READ)?;
        }
        if let Contents::Whole { unwinding } = &mut self.chunk_of(block.start).contents {
            *unwinding = table.map(Registered::new);
        }
        Ok(())
    }

    /// A slot for code, which [`Heap::write_slot`] fills.
    pub fn code_slot(&mut self, class: Class) -> Result<Block, JitError> {
        self.slot(true, class)
    }

    /// Tells the unwinder about a new slot of code, and gives its bytes, all zero, through the writable view.
    pub fn write_slot(
        &mut self,
        block: &Block,
        rules: &SlotRules,
        call_sites: Option<u64>,
    ) -> Result<&mut [u8], JitError> {
        let Chunk { pages, contents: Contents::Slots { code: Some((alias, unwinding)), .. }, .. } =
            self.chunk_of(block.start)
        else {
            unreachable!("the block came from `code_slot`")
        };
        if alias.is_shared() {
            // SAFETY: the pages are this chunk's, and the alias is theirs.
            *alias = unsafe { Alias::new(pages, Some(alias)) }?;
        }
        let offset = block.start - pages.start;
        unwinding.table.describe(offset / block.size, rules, call_sites);
        // SAFETY: the slot lies within the alias, and nothing runs it yet.
        let bytes = unsafe { std::slice::from_raw_parts_mut((alias.start + offset) as *mut u8, block.size) };
        bytes.fill(0);
        Ok(bytes)
    }

    /// Says that a slot of code is written. Once its chunk is full, the writable view stops counting as resident.
    pub fn finish_slot(&mut self, block: &Block) {
        if let Contents::Slots { free, code: Some((alias, _)), .. } = &self.chunk_of(block.start).contents
            && free.is_empty()
        {
            alias.rest();
        }
    }

    /// Takes a block back. The last chunk of a class stays, so that loading and freeing in turn map nothing.
    ///
    /// # Safety
    /// The block came from this heap, and nothing uses it.
    pub unsafe fn free(&mut self, block: Block) {
        if block.size == 0 {
            return;
        }
        let chunk = self.chunk_of(block.start);
        let index = chunk.block_at(block.start);
        chunk.owners.get_mut(index).map(Option::take);
        let pages = chunk.pages.clone();
        if let Contents::Slots { class, free, code } = &mut chunk.contents {
            free.push(index as u16);
            let (is_code, class, is_empty) = (code.is_some(), *class, free.len() == pages.len() / block.size);
            self.open.insert(class.key(is_code, pages.start), 0);
            if !is_empty || self.open_chunks(is_code, class).nth(1).is_none() {
                return;
            }
            self.open.remove(class.key(is_code, pages.start));
        }
        self.remove_chunk(pages.start);
        // SAFETY: the chunk's last block is unused.
        unsafe { self.pages.give_back(pages) };
    }

    /// Records whose code a block is, until it is freed.
    pub fn set_owner(&mut self, block: &Block, owner: UnitId) {
        let chunk = self.chunk_of(block.start);
        let index = chunk.block_at(block.start);
        chunk.owners.resize(chunk.owners.len().max(index + 1), None);
        chunk.owners[index] = Some(owner);
    }

    /// The unit whose code holds an address.
    pub fn owner_at(&self, address: usize) -> Option<UnitId> {
        let chunk = &self.chunks[self.index_at(address)?];
        *chunk.owners.get(chunk.block_at(address))?
    }

    /// The index of the last chunk that starts at or before an address.
    fn index_at(&self, address: usize) -> Option<usize> {
        self.by_start.at_most((address as u64, 0)).map(|(_, index)| index as usize)
    }

    fn chunk_of(&mut self, address: usize) -> &mut Chunk {
        if !self.chunks.get(self.recent).is_some_and(|chunk| chunk.pages.contains(&address)) {
            self.recent = self.index_at(address).expect("a block lies in a chunk");
        }
        &mut self.chunks[self.recent]
    }

    fn remove_chunk(&mut self, start: usize) {
        let index = self.by_start.remove((start as u64, 0)).expect("a chunk starts there");
        self.chunks.swap_remove(index as usize);
        if let Some(moved) = self.chunks.get(index as usize) {
            self.by_start.insert((moved.pages.start as u64, 0), index);
        }
    }

    fn open_chunks(&self, is_code: bool, class: Class) -> impl Iterator<Item = usize> {
        self.open.within(class.key(is_code, 0)..=class.key(is_code, usize::MAX)).map(|((_, start), _)| start as usize)
    }

    fn slot(&mut self, is_code: bool, class: Class) -> Result<Block, JitError> {
        let open = self.open_chunks(is_code, class).next();
        let start = open.map_or_else(|| self.add_slots(is_code, class), Ok)?;
        let Contents::Slots { free, .. } = &mut self.chunk_of(start).contents else {
            unreachable!("only chunks of slots are open")
        };
        let index = free.pop().expect("an open chunk has a free slot");
        if free.is_empty() {
            self.open.remove(class.key(is_code, start));
        }
        Ok(Block { start: start + usize::from(index) * class.size(), size: class.size() })
    }

    fn add_slots(&mut self, is_code: bool, class: Class) -> Result<usize, JitError> {
        let platform = self.platform;
        let pages = self.add_chunk(class.chunk_size() as u64, 1, |pages| {
            let count = pages.len() / class.size();
            let mut code = None;
            if is_code {
                let (start, size) = (pages.start as u64, class.size() as u32);
                let table = SlotTable::new(platform, unwinder::personality(), start, size, count, class.rules.into());
                // SAFETY: the pages are new.
                code = Some((unsafe { Alias::new(pages, None) }?, Registered::new(table)));
            } else {
                // SAFETY: the pages are new.
                unsafe { pages::protect(pages.clone(), Protection::READ_WRITE) }?;
            }
            Ok(Contents::Slots { class, free: (0..count as u16).rev().collect(), code })
        })?;
        self.open.insert(class.key(is_code, pages.start), 0);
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
        self.by_start.insert((pages.start as u64, 0), self.chunks.len() as u32);
        self.chunks.push(Chunk { pages: pages.clone(), contents, owners: Vec::new() });
        Ok(pages)
    }
}
