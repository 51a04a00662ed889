//! The program's objects, and the check of every access to them.
//!
//! Each global, slot and heap block is a block of the host's `malloc`, with a guard zone after it. A pointer in a
//! register is its address, with a tag in the upper 64 bits that names its object, so an access is checked against
//! the object that the pointer came from, however far it has moved. Memory and the host hold plain addresses, and a
//! pointer that comes back from them gets the tag of the object that it points into. That works for dead objects too,
//! because they wait in a quarantine before their addresses are used again. Memory that libc owns has no object: an
//! access to it is checked only against the process's mappings.

use crate::error::{ErrorKind, Outcome, stop};
use crate::system::{self, keeping_errno};
use hashbrown::HashSet;
use luffer_ir::{Inst, Symbol};
use region::Protection;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

/// The bytes after an object that belong to nothing else.
const GUARD: u64 = 32;
/// The bytes of dead objects that are kept from reuse.
const QUARANTINE: u64 = 32 << 20;

/// An address in the low 64 bits, and in the high ones its object's number and generation, or zero.
pub(crate) type Pointer = u128;

/// `pointer` moved by a number of bytes, with the same tag.
#[inline]
pub(crate) fn moved(pointer: Pointer, bytes: u64) -> Pointer {
    pointer >> 64 << 64 | u128::from((pointer as u64).wrapping_add(bytes))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Global(Symbol),
    Constant(Symbol),
    /// Stack memory of this function.
    Stack(Symbol),
    Heap,
    /// The arguments of `main`.
    Arguments,
    /// What gives an address to functions and labels that have no machine code.
    Code,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Life {
    Live,
    /// A slot outside its lifetime.
    Dormant,
    /// Freed, where a call did that, or returned from.
    Dead(Option<(Symbol, Inst)>),
    /// A heap block that libc has taken over.
    Disowned,
}

#[derive(Clone, Copy)]
pub(crate) struct Object {
    pub start: u64,
    pub size: u64,
    pub kind: Kind,
    pub life: Life,
    generation: u32,
}

/// Why an access is wrong.
#[derive(Clone, Copy)]
pub(crate) enum Violation {
    /// It is outside this object, or the object does not allow it.
    Object(Object),
    /// Its object died so long ago that nothing is known of it.
    LongDead,
    /// No memory allows it.
    Unmapped,
}

pub(crate) struct Memory {
    /// Indexed by the number in a tag, less one.
    objects: Vec<Object>,
    by_start: BTreeMap<u64, u32>,
    unused: Vec<u32>,
    quarantine: VecDeque<u32>,
    quarantined_bytes: u64,
    /// Addresses that lost their tag while outside their object. They must not get the tag of a neighbour.
    strays: HashSet<u64>,
    /// The host's mappings that have been seen, with whether they are writable. `None` puts them all out of bounds.
    mappings: Option<Vec<(Range<u64>, bool)>>,
}

impl Memory {
    pub fn new(reaches_host: bool) -> Self {
        Self {
            objects: Vec::new(),
            by_start: BTreeMap::new(),
            unused: Vec::new(),
            quarantine: VecDeque::new(),
            quarantined_bytes: 0,
            strays: HashSet::new(),
            mappings: reaches_host.then(Vec::new),
        }
    }

    /// A new object, filled with one byte. Its address is one that libc may free.
    pub fn allocate(&mut self, kind: Kind, size: u64, alignment: u64, fill: u8) -> Outcome<Pointer> {
        let padded = size.saturating_add(GUARD) as usize;
        let block = keeping_errno(|| system::allocate(padded, alignment as usize, fill));
        if block.is_null() {
            return Err(stop(ErrorKind::Link, format!("there is no memory for an object of {size} bytes")));
        }
        let start = block as u64;
        self.disown_overlapping(start..start + padded as u64);
        let mut object = Object { start, size, kind, life: Life::Live, generation: 0 };
        let index = self.unused.pop().unwrap_or_else(|| {
            self.objects.push(object);
            self.objects.len() as u32 - 1
        });
        object.generation = self.objects[index as usize].generation;
        self.objects[index as usize] = object;
        self.by_start.insert(start, index);
        Ok(self.tagged(index, start))
    }

    /// Ends the life of the object that starts at this address, for good.
    pub fn release(&mut self, start: u64, freed_at: Option<(Symbol, Inst)>) {
        let Some(index) = self.by_start.get(&start).map(|&index| index as usize) else { return };
        self.objects[index].life = Life::Dead(freed_at);
        self.quarantine.push_back(index as u32);
        self.quarantined_bytes += self.objects[index].size + 4 * GUARD;
        while self.quarantined_bytes > QUARANTINE
            && let Some(oldest) = self.quarantine.pop_front()
        {
            let object = &mut self.objects[oldest as usize];
            object.generation = object.generation.wrapping_add(1);
            self.quarantined_bytes -= object.size + 4 * GUARD;
            self.by_start.remove(&object.start);
            self.unused.push(oldest);
            // SAFETY: `allocate` made the block, and no check lets anything reach it any more.
            unsafe { system::free(object.start as *mut _) };
        }
    }

    /// Starts or ends a slot's lifetime.
    pub fn set_alive(&mut self, slot: Pointer, is_alive: bool) {
        if let Some(index) = self.index_of(slot) {
            self.objects[index].life = if is_alive { Life::Live } else { Life::Dormant };
        }
    }

    /// Leaves the heap block at this address, if there is one, to libc, which may resize or free it.
    pub fn disown(&mut self, start: u64) {
        if let Some(&index) = self.by_start.get(&start)
            && let object @ Object { kind: Kind::Heap, life: Life::Live, .. } = &mut self.objects[index as usize]
        {
            object.life = Life::Disowned;
            self.by_start.remove(&start);
        }
    }

    /// If `malloc` gives out the bytes of a block that seems live, then libc freed that block.
    fn disown_overlapping(&mut self, range: Range<u64>) {
        while let Some((&start, &index)) = self.by_start.range(..range.end).next_back()
            && start + self.objects[index as usize].size + GUARD > range.start
        {
            self.objects[index as usize].life = Life::Disowned;
            self.by_start.remove(&start);
        }
    }

    #[inline]
    fn tagged(&self, index: u32, address: u64) -> Pointer {
        u128::from(self.objects[index as usize].generation) << 96 | u128::from(index + 1) << 64 | u128::from(address)
    }

    #[inline]
    fn index_of(&self, pointer: Pointer) -> Option<usize> {
        let index = ((pointer >> 64) as u32).checked_sub(1)? as usize;
        (self.objects[index].generation == (pointer >> 96) as u32).then_some(index)
    }

    /// The object that a pointer came from, or else the one whose bytes or guard zone it points into.
    #[inline]
    pub fn object(&self, pointer: Pointer) -> Result<Option<Object>, Violation> {
        if pointer >> 64 != 0 {
            let object = self.objects[self.index_of(pointer).ok_or(Violation::LongDead)?];
            if object.life != Life::Disowned {
                return Ok(Some(object));
            }
        }
        Ok(self.index_at(pointer as u64, GUARD - 1).map(|index| self.objects[index as usize]))
    }

    fn index_at(&self, address: u64, slack: u64) -> Option<u32> {
        let (&start, &index) = self.by_start.range(..=address).next_back()?;
        (address - start <= self.objects[index as usize].size + slack).then_some(index)
    }

    /// The pointer for an address that comes from memory or from the host.
    pub fn recover(&self, address: u64) -> Pointer {
        match self.index_at(address, 0) {
            Some(index) if !self.strays.contains(&address) => self.tagged(index, address),
            _ => address.into(),
        }
    }

    /// The address of a pointer that goes to memory or to the host.
    #[inline]
    pub fn expose(&mut self, pointer: Pointer) -> u64 {
        let address = pointer as u64;
        let object = self.index_of(pointer).map(|index| &self.objects[index]);
        if object.is_some_and(|object| address.wrapping_sub(object.start) > object.size) {
            self.strays.insert(address);
        }
        address
    }

    /// Checks an access of at least one byte.
    #[inline]
    pub fn check(&mut self, pointer: Pointer, size: u64, is_write: bool) -> Result<(), Violation> {
        let Some(object) = self.object(pointer)? else { return self.check_host(pointer as u64, size, is_write) };
        let offset = (pointer as u64).wrapping_sub(object.start);
        let is_allowed = match object.kind {
            Kind::Constant(_) => !is_write,
            kind => kind != Kind::Code,
        };
        let is_inside = offset <= object.size && size <= object.size - offset;
        if is_inside && is_allowed && object.life == Life::Live { Ok(()) } else { Err(Violation::Object(object)) }
    }

    /// Forgets the host's mappings, which may have changed.
    pub fn forget_mappings(&mut self) {
        self.mappings.iter_mut().for_each(Vec::clear);
    }

    fn check_host(&mut self, mut address: u64, size: u64, is_write: bool) -> Result<(), Violation> {
        let mappings = self.mappings.as_mut().ok_or(Violation::Unmapped)?;
        let end = address.checked_add(size).ok_or(Violation::Unmapped)?;
        while address < end {
            let known =
                mappings.iter().rfind(|(range, is_writable)| range.contains(&address) && *is_writable >= is_write);
            if let Some((range, _)) = known {
                address = range.end;
                continue;
            }
            let needed = if is_write { Protection::READ_WRITE } else { Protection::READ };
            let mapping = keeping_errno(|| region::query(address as *const u8)).ok();
            let mapping = mapping.filter(|mapping| mapping.protection().contains(needed)).ok_or(Violation::Unmapped)?;
            let range = mapping.as_range();
            mappings.push((range.start as u64..range.end as u64, mapping.is_writable()));
        }
        Ok(())
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        for &start in self.by_start.keys() {
            // SAFETY: `allocate` made each block that is still listed, and nothing has freed it.
            unsafe { system::free(start as *mut _) };
        }
    }
}
