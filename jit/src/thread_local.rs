//! Thread-local globals. Code passes a [`Descriptor`] to [`address`], which makes a thread's instance at its first use.
//!
//! That may be in a signal handler, so it takes no lock and maps its own memory. A thread keeps that until it exits,
//! and gives an instance's room to the next variable that has the same index.

use crate::JitError;
use crate::lock::Lock;
use crate::os::{self, ExitKey, HostVariable, Mapping};
use std::alloc::Layout;
use std::cell::Cell;
use std::ffi::c_void;
use std::sync::Arc;

/// The least memory that a thread maps at a time.
const MIN_MAPPING: usize = 16 << 10;

/// Names a variable, by the address of its [`Record`].
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Descriptor(pub usize);

/// Where a thread's instance comes from.
pub(crate) enum Template {
    /// New memory that starts with these bytes, and goes on with zeros.
    Own(Vec<u8>, Layout),
    Host(HostVariable),
    /// A weak declaration that nothing defines.
    Null,
}

/// Indices are reused, and serial numbers are not.
struct Record {
    index: usize,
    serial: u64,
    template: Template,
    key: ExitKey,
}

struct Registry {
    free: Vec<usize>,
    count: usize,
    serial: u64,
    /// Holds each thread's [`Instances`]. In a library that was opened late, a `thread_local!` would allocate.
    key: Option<ExitKey>,
}

static REGISTRY: Lock<Registry> = Lock::new(Registry { free: Vec::new(), count: 0, serial: 0, key: None });

/// Takes the key early, since the system may allocate when a thread first sets a late one.
pub(crate) fn prepare() {
    let mut registry = REGISTRY.lock();
    registry.key = registry.key.or_else(|| ExitKey::new(finish));
}

/// A variable, which exists until this is dropped.
pub(crate) struct Variable(Arc<Record>);

impl Variable {
    pub fn new(template: Template) -> Result<Self, JitError> {
        if let Template::Own(bytes, layout) = &template {
            assert!(bytes.len() <= layout.size(), "a thread-local's data fits its type");
        }
        let registry = &mut *REGISTRY.lock();
        let cause = || std::io::Error::other("the process has none left");
        let key =
            registry.key.ok_or_else(|| JitError::System { action: "make a thread key".into(), cause: cause() })?;
        let index = registry.free.pop().unwrap_or(registry.count);
        (registry.count, registry.serial) = (registry.count.max(index + 1), registry.serial + 1);
        Ok(Self(Arc::new(Record { index, serial: registry.serial, template, key })))
    }

    pub fn descriptor(&self) -> Descriptor {
        Descriptor(Arc::as_ptr(&self.0) as usize)
    }
}

impl Drop for Variable {
    fn drop(&mut self) {
        if let Some(instance) = self.0.known() {
            instance.clear();
        }
        REGISTRY.lock().free.push(self.0.index);
    }
}

/// A thread's room for the variable with some index. Zeros are none.
#[derive(Clone, Default)]
struct Instance {
    serial: Cell<u64>,
    address: Cell<usize>,
    /// The start and size of memory that it has for itself.
    room: Cell<(usize, usize)>,
}

impl Instance {
    /// Fills the room with zeros, and gives whole pages of it back to the system.
    fn clear(&self) {
        let ((start, size), page) = (self.room.get(), region::page::size());
        if size == 0 {
            return;
        }
        // SAFETY: the room is private memory that no variable is using.
        unsafe {
            let is_whole = (start | size).is_multiple_of(page);
            if !is_whole || !os::zero_pages(start..start + size) {
                std::ptr::write_bytes(start as *mut u8, 0, size);
            }
        }
    }
}

/// What a thread has. It lies in the first of the thread's mappings, and changes only while signals are blocked.
struct Instances {
    key: ExitKey,
    /// A table that was outgrown stays, as an interrupted lookup may be reading it.
    table: Cell<&'static &'static [Instance]>,
    arena: Arena,
    rounds: Cell<u8>,
}

/// Hands out zeros from a chain of mappings, each of which starts with the one before it.
#[derive(Default)]
struct Arena {
    last: Cell<Option<Mapping>>,
    free: Cell<(usize, usize)>,
}

impl Arena {
    fn take(&self, size: usize, alignment: usize) -> usize {
        let (start, end) = self.free.get();
        let start = start.next_multiple_of(alignment);
        if start + size <= end && start != 0 {
            self.free.set((start + size, end));
            return start;
        }
        let Some(mapping) = Mapping::zeros(MIN_MAPPING.max(size_of::<Option<Mapping>>() + alignment + size)) else {
            std::alloc::handle_alloc_error(Layout::from_size_align(size, 1).expect("the size is within reach"))
        };
        let link = mapping.start as *mut Option<Mapping>;
        self.free.set((mapping.start + size_of::<Option<Mapping>>(), mapping.start + mapping.size));
        // SAFETY: the mapping is new, and has room for the link.
        unsafe { link.write(self.last.replace(Some(mapping))) };
        self.take(size, alignment)
    }

    /// Moves a value here, for as long as the arena lasts.
    fn keep<T>(&self, value: T) -> &'static T {
        let place = self.take(size_of::<T>(), align_of::<T>()) as *mut T;
        // SAFETY: the place is new, and fits the value. Only the thread's own `Instances` keep the result.
        unsafe {
            place.write(value);
            &*place
        }
    }
}

impl Instances {
    fn start(key: ExitKey) -> &'static Self {
        let arena = Arena::default();
        let this =
            arena.keep(Self { key, table: Cell::new(&const { &[] }), arena: Arena::default(), rounds: 0.into() });
        this.arena.last.set(arena.last.take());
        this.arena.free.set(arena.free.get());
        key.set(std::ptr::from_ref(this).cast());
        this
    }

    fn at(&self, index: usize) -> &Instance {
        let old = *self.table.get();
        if index >= old.len() {
            let length = (index + 1).next_power_of_two().max(16);
            let start = self.arena.take(length * size_of::<Instance>(), align_of::<Instance>());
            // SAFETY: the memory is new zeros, which are instances.
            let new = unsafe { std::slice::from_raw_parts_mut(start as *mut Instance, length) };
            new[..old.len()].clone_from_slice(old);
            self.table.set(self.arena.keep(&*new));
        }
        &self.table.get()[index]
    }

    /// Gives an instance room for this layout, all zeros.
    fn make_room(&self, instance: &Instance, layout: Layout) -> usize {
        instance.clear();
        let (start, size) = instance.room.get();
        if size < layout.size() || !start.is_multiple_of(layout.align()) {
            // Rooms only double, so those that are left behind add up to less than the last.
            let size = size.max(layout.size()).max(layout.align()).next_power_of_two();
            instance.room.set((self.arena.take(size, size.min(region::page::size()).max(layout.align())), size));
        }
        instance.room.get().0
    }
}

extern "C" fn finish(instances: *mut c_void) {
    // SAFETY: the key held what `Instances::start` made.
    let this = unsafe { &*instances.cast::<Instances>() };
    if crate::thread::postpones(this.key, instances, &this.rounds) {
        return;
    }
    let mut next = this.arena.last.take();
    while let Some(mapping) = next {
        // SAFETY: each mapping starts with the one before it.
        next = unsafe { (mapping.start as *const Option<Mapping>).read() };
    }
}

impl Record {
    fn instances(&self) -> Option<&'static Instances> {
        // SAFETY: the key holds what `Instances::start` made, until the thread's last destructor.
        unsafe { self.key.get().cast::<Instances>().as_ref() }
    }

    /// This thread's instance, if it has one.
    #[inline]
    fn known(&self) -> Option<&Instance> {
        self.instances()?.table.get().get(self.index).filter(|instance| instance.serial.get() == self.serial)
    }

    #[cold]
    fn add(&self) -> usize {
        let instances = self.instances().unwrap_or_else(|| Instances::start(self.key));
        let instance = instances.at(self.index);
        // A signal handler may have come first.
        if instance.serial.replace(self.serial) != self.serial {
            instance.address.set(match &self.template {
                Template::Null => 0,
                // SAFETY: the library is loaded for as long as the module is.
                Template::Host(variable) => unsafe { variable.here() },
                Template::Own(bytes, layout) => {
                    let start = instances.make_room(instance, *layout);
                    // SAFETY: the room is no smaller than the layout, nor the layout than the bytes.
                    unsafe { (start as *mut u8).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
                    start
                }
            });
        }
        instance.address.get()
    }
}

/// This thread's address of a variable. Generated code calls it in place of the dynamic loader's function.
///
/// # Safety
/// The variable exists.
pub(crate) unsafe extern "C" fn address(descriptor: &Descriptor) -> usize {
    // SAFETY: as the caller promises.
    let record = unsafe { &*(descriptor.0 as *const Record) };
    match record.known() {
        Some(instance) => instance.address.get(),
        None => os::keeping_errno(|| os::blocked(|| record.add())),
    }
}
