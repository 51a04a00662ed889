//! Statements on memory: overlapping accesses of every width, pointers that may alias, and stack space.

use super::{GLOBAL_SIZE, Generator, POINTEE_SIZE, Region};
use luffer::{Access, AtomicOperation, BOOL, F80, Flags, I8, I64, Ordering, PTR, Type, Value};

/// Whether any bytes are a value of the type.
pub(super) fn is_plain(ty: Type) -> bool {
    ![BOOL, PTR, F80].contains(&ty)
}

/// Addresses.
impl Generator<'_, '_> {
    pub fn make_regions(&mut self) {
        for &global in &self.plan.globals {
            self.regions.push(Region { start: self.b.address(global), size: GLOBAL_SIZE, may_escape: true });
        }
        if self.choices.one_in(12) {
            let start = self.b.address(self.plan.thread_local);
            self.regions.push(Region { start, size: GLOBAL_SIZE, may_escape: true });
        }
        for _ in 0..self.choices.below(4) {
            let size = self.choices.pick(&[16, 17, 24, 32, 48, 200, 5000]);
            let start = self.b.slot_bytes(size as u64, self.choices.pick(&[8, 8, 8, 16, 16, 1, 64]));
            let may_escape = size >= POINTEE_SIZE && self.choices.one_in(2);
            self.add_region(Region { start, size, may_escape });
        }
        for _ in 0..self.choices.below(3) {
            let ty = self.any_type();
            let (cell, first) = (self.b.slot(ty), self.operand(ty));
            self.b.store(cell, first);
            self.cells.push((cell, ty));
        }
    }

    /// Writes all of some new memory, and then lets statements use it.
    fn add_region(&mut self, region: Region) {
        let (b, Region { start, size, .. }) = (self.b, region);
        match self.choices.below(3) {
            0 if size <= 48 && size % 8 == 0 => {
                (0..size / 8).for_each(|index| b.store(b.offset(start, 8 * index), self.operand(I64)));
            }
            1 if size <= GLOBAL_SIZE => {
                b.copy_bytes(start, self.plain_address(size, 1), b.int(I64, size), Flags::NO_ALIAS)
            }
            _ => b.fill(start, self.operand(I8), b.int(I64, size)),
        }
        self.regions.push(region);
    }

    /// An address in a region, with `size` bytes behind it. Offsets cluster, so that accesses meet.
    fn address_in(&mut self, region: Region, size: i64, step: i64) -> Value {
        let last = (region.size - size).min(self.choices.pick(&[16, 16, 40, GLOBAL_SIZE])) / step;
        if last == 0 || !self.choices.one_in(if region.may_escape { 3 } else { 12 }) {
            return self.b.offset(region.start, step * self.choices.between(0, last));
        }
        let (b, ty, fixed) = (self.b, self.word_type(), self.choices.between(0, last / 2));
        let index = b.convert(self.bounded(ty, (last - fixed).min(127)), I64);
        b.offset(b.add_bytes(region.start, b.mul(index, b.int(I64, step))), step * fixed)
    }

    /// An address with `size` plain bytes behind it, a multiple of `step` from the start of its region or pointer.
    pub fn plain_address(&mut self, size: i64, step: i64) -> Value {
        let regions: Vec<Region> = self.regions.iter().copied().filter(|region| region.size >= size).collect();
        let pointers: Vec<Value> = self.values.iter().copied().filter(|&value| self.b.type_of(value) == PTR).collect();
        let region = match size <= POINTEE_SIZE && !pointers.is_empty() && self.choices.one_in(3) {
            true => Region { start: self.choices.pick(&pointers), size: POINTEE_SIZE, may_escape: true },
            false if regions.is_empty() => self.global_region(),
            false => self.choices.pick(&regions),
        };
        self.address_in(region, size, step)
    }

    fn global_region(&mut self) -> Region {
        Region { start: self.b.address(self.choices.pick(&self.plan.globals)), size: GLOBAL_SIZE, may_escape: true }
    }

    /// A pointer value that outlives the call.
    pub fn global_pointer(&mut self) -> Value {
        self.b.offset(self.global_region().start, 4 * self.choices.between(0, 8))
    }

    pub fn new_pointer(&mut self) -> Value {
        let regions: Vec<Region> = self.regions.iter().copied().filter(|region| region.may_escape).collect();
        let region = if regions.is_empty() { self.global_region() } else { self.choices.pick(&regions) };
        self.address_in(region, POINTEE_SIZE, 4)
    }

    pub fn load_plain(&mut self, ty: Type) -> Value {
        let (address, access) = self.access(ty);
        self.b.load_with(ty, address, access)
    }

    pub fn trap_mark(&mut self) -> Flags {
        if self.choices.one_in(4) { Flags::MAY_TRAP } else { Flags::NONE }
    }

    fn access(&mut self, ty: Type) -> (Value, Access) {
        let (size, offset) = (i64::from(ty.bytes()), self.choices.pick(&[0, 0, 0, 8, -4]));
        let step = if self.choices.one_in(6) { 1 } else { size };
        let address = self.plain_address(size, step);
        let flags =
            if self.choices.one_in(16) { self.choices.pick(&[Flags::VOLATILE, Flags::MAY_TRAP]) } else { Flags::NONE };
        (self.b.offset(address, -i64::from(offset)), Access { offset, flags, alias_class: 0 })
    }
}

/// Statements.
impl Generator<'_, '_> {
    pub fn load_and_store(&mut self) {
        let (b, ty) = (self.b, self.type_where(is_plain));
        let (mut address, mut access) = self.access(ty);
        let mut kind = self.choices.below(4);
        if self.choices.one_in(6) {
            let class = self.choices.below(3);
            let start = b.address(*self.plan.classed.get(class).unwrap_or(&self.plan.constant));
            address = self.address_in(Region { start, size: GLOBAL_SIZE, may_escape: true }, ty.bytes().into(), 2);
            access = Access { alias_class: class as u16 + 1, ..Access::default() };
            if class == 2 {
                (kind, access) = (0, Access::with(self.choices.pick(&[Flags::NONE, Flags::READ_ONLY])));
            }
        }
        let stored = match kind {
            0 => return self.values.push(b.load_with(ty, address, access)),
            1 => {
                let (old, operand) = (b.load_with(ty, address, access), self.operand(ty));
                if self.choices.one_in(4) {
                    self.load_and_store();
                }
                self.combine(old, operand)
            }
            _ => self.operand(ty),
        };
        b.store_with(address, self.without_nan(stored), access);
    }

    /// Stores side by side, of constants or of what is side by side elsewhere, perhaps with an access between them.
    pub fn adjacent_stores(&mut self) {
        let (b, ty, count) = (self.b, self.word_type(), self.choices.pick(&[2, 4, 3]));
        let size = i64::from(ty.bytes());
        let [to, from] = [(); 2].map(|()| self.plain_address(size * count, 1));
        let (is_copy, is_reversed) = (self.choices.one_in(2), self.choices.one_in(3));
        for offset in (0..count).map(|index| size * if is_reversed { count - 1 - index } else { index }) {
            b.store(b.offset(to, offset), if is_copy { b.load(ty, b.offset(from, offset)) } else { self.constant(ty) });
            match self.choices.below(16) {
                14 => self.load_and_store(),
                15 => self.values.push(b.load(I8, to)),
                _ => {}
            }
        }
        self.values.push(b.load(ty, b.offset(to, self.choices.between(0, size))));
    }

    pub fn pointer(&mut self) {
        let (b, pointer) = (self.b, self.value(PTR));
        let result = match self.choices.below(5) {
            0 => b.convert(b.convert(pointer, I64), PTR),
            1 => {
                let distance = self.value(I64);
                b.add_bytes(b.add_bytes(pointer, distance), b.neg(distance))
            }
            2 => {
                let [first, second] = [(); 2].map(|()| b.add_bytes(pointer, self.bounded(I64, POINTEE_SIZE)));
                self.values.push(b.sub(b.convert(first, I64), b.convert(second, I64)));
                b.lt(first, second)
            }
            3 => {
                b.prefetch(pointer);
                b.ne(self.choices.pick(&[pointer, b.frame_address(), b.return_address()]), b.null())
            }
            // Rarely, since the whole module then has one register less.
            _ if self.choices.one_in(24) => {
                b.set_pinned(pointer);
                let kept = b.reference(b.pinned());
                self.call();
                b.and(b.eq(kept, pointer), b.eq(b.pinned(), pointer))
            }
            _ => self.new_pointer(),
        };
        self.values.push(result);
    }

    pub fn cell(&mut self) {
        if self.cells.is_empty() {
            return;
        }
        let (b, (mut cell, ty)) = (self.b, self.choices.pick(&self.cells));
        if let Some(&(other, _)) = self.cells.iter().find(|each| each.1 == ty && self.choices.one_in(4)) {
            cell = b.select(self.condition(), cell, other);
        }
        if self.choices.one_in(2) { b.store(cell, self.operand(ty)) } else { self.values.push(b.load(ty, cell)) }
    }

    pub fn block_operation(&mut self) {
        let most = self.choices.pick(&[4, 8, 16, 16, 32, 70, 300]);
        let size = if self.choices.one_in(2) { self.b.int(I64, most) } else { self.bounded(I64, most) };
        let step = self.choices.pick(&[8, 1]);
        let (to, flags) = (
            self.plain_address(most, step),
            self.choices.pick(&[Flags::NONE, Flags::NONE, Flags::VOLATILE, Flags::MAY_TRAP]),
        );
        match self.choices.below(4) {
            0 => self.b.fill_with(to, self.operand(I8), size, flags),
            1 => self.b.copy_bytes(to, self.b.address(self.plan.constant), size, Flags::NO_ALIAS),
            _ => self.b.copy_bytes(to, self.plain_address(most, step), size, flags),
        }
    }

    pub fn atomic(&mut self) {
        let (b, ty, region) = (self.b, self.word_type(), self.global_region());
        let address = self.address_in(region, ty.bytes().into(), ty.bytes().into());
        let (operand, ordering) = (self.operand(ty), self.choices.pick(Ordering::ALL));
        let flags = self.trap_mark();
        match self.choices.below(6) {
            0 => self.values.push(b.atomic_load_with(ty, address, ordering, flags)),
            1 => b.atomic_store_with(address, operand, ordering, flags),
            2 => b.fence(ordering),
            3 => {
                let expected = if self.choices.one_in(2) { b.load(ty, address) } else { self.operand(ty) };
                self.values
                    .extend(<[Value; 2]>::from(b.compare_exchange_with(address, expected, operand, ordering, flags)));
            }
            _ => {
                let operation = self.choices.pick(AtomicOperation::ALL);
                self.values.push(b.atomic_update_with(operation, address, operand, ordering, flags));
            }
        }
    }

    /// Statements with a region that lasts only as long as they do.
    pub fn stack_scope(&mut self) {
        let (b, size) = (self.b, self.choices.pick(&[16, 24, 40, 64]));
        let alignment = self.choices.pick(&[8, 16, 16, 128]);
        let mark = self.choices.one_in(3).then(|| b.stack_save());
        let start = match mark {
            Some(_) => b.alloca(b.add(self.bounded(I64, 9000), b.int(I64, size)), alignment),
            None => b.slot_bytes(size as u64, alignment),
        };
        if mark.is_none() {
            b.lifetime_start(start);
        }
        if self.choices.one_in(4) {
            self.observe(b.and(b.convert(start, I64), b.int(I64, i64::from(alignment) - 1)));
        }
        self.add_region(Region { start, size, may_escape: false });
        self.statements();
        self.observe(b.load(I64, b.offset(start, 8)));
        self.regions.pop();
        match mark {
            Some(mark) => b.stack_restore(mark),
            None => b.lifetime_end(start),
        }
    }
}
