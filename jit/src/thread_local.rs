//! Thread-local globals. Code passes a [`Descriptor`] to [`address`], which makes a thread's instance at its first use.
//!
//! An instance is freed when its thread exits or its module is freed, whichever comes first.

use crate::lock::Lock;
use crate::thread;
use hashbrown::HashMap;
use std::alloc::Layout;
use std::cell::RefCell;
use std::sync::Arc;

/// Names a variable. Indices are reused, and serial numbers are not.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub(crate) struct Descriptor {
    pub index: u32,
    pub serial: u64,
}

/// Where a thread's instance comes from.
pub(crate) enum Template {
    /// New memory that starts with these bytes, and goes on with zeros.
    Own(Vec<u8>, Layout),
    /// A library's variable, whose address for the calling thread this gives.
    Host(Box<dyn Fn() -> usize + Send + Sync>),
}

struct Allocation(usize, Layout);

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout, and its thread or its module is gone.
        unsafe { std::alloc::dealloc(self.0 as *mut u8, self.1) };
    }
}

struct Record {
    template: Arc<Template>,
    /// The instances, by the address of their thread's [`Instances`].
    allocations: HashMap<usize, Allocation>,
}

struct Registry {
    records: Vec<Option<Record>>,
    free: Vec<usize>,
    serial: u64,
}

static REGISTRY: Lock<Registry> = Lock::new(Registry { records: Vec::new(), free: Vec::new(), serial: 0 });

/// A variable, which exists until this is dropped.
pub(crate) struct Variable(pub Descriptor);

impl Variable {
    pub fn new(template: Template) -> Self {
        let registry = &mut *REGISTRY.lock();
        let index = registry.free.pop().unwrap_or(registry.records.len());
        registry.records.resize_with(registry.records.len().max(index + 1), || None);
        registry.records[index] = Some(Record { template: Arc::new(template), allocations: HashMap::new() });
        registry.serial += 1;
        Self(Descriptor { index: index as u32, serial: registry.serial })
    }
}

impl Drop for Variable {
    fn drop(&mut self) {
        let mut registry = REGISTRY.lock();
        registry.records[self.0.index as usize] = None;
        registry.free.push(self.0.index as usize);
    }
}

/// For each index, the serial number of the variable that a thread last used, and the address of its instance.
#[derive(Default)]
pub(crate) struct Instances(RefCell<Vec<(u64, usize)>>);

impl Instances {
    fn key(&self) -> usize {
        std::ptr::from_ref(self) as usize
    }

    #[cold]
    fn add(&self, Descriptor { index, serial }: Descriptor) -> usize {
        const LIVE: &str = "code keeps the variables that it uses alive";
        let index = index as usize;
        let template = REGISTRY.lock().records[index].as_ref().expect(LIVE).template.clone();
        let address = match &*template {
            Template::Host(find) => find(),
            Template::Own(bytes, layout) => {
                let allocation = allocate(bytes, *layout);
                let address = allocation.0;
                REGISTRY.lock().records[index].as_mut().expect(LIVE).allocations.insert(self.key(), allocation);
                address
            }
        };
        let mut table = self.0.borrow_mut();
        let length = table.len().max(index + 1);
        table.resize(length, (0, 0));
        table[index] = (serial, address);
        address
    }
}

impl Drop for Instances {
    fn drop(&mut self) {
        for record in REGISTRY.lock().records.iter_mut().take(self.0.borrow().len()).flatten() {
            record.allocations.remove(&self.key());
        }
    }
}

fn allocate(bytes: &[u8], layout: Layout) -> Allocation {
    // SAFETY: the linker makes layouts that are not empty, and no smaller than their first bytes.
    unsafe {
        let memory = std::alloc::alloc_zeroed(layout);
        if memory.is_null() {
            std::alloc::handle_alloc_error(layout);
        }
        memory.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        Allocation(memory as usize, layout)
    }
}

/// This thread's address of a variable. Generated code calls it in place of `__tls_get_addr`.
pub(crate) extern "C" fn address(descriptor: &Descriptor) -> usize {
    thread::with(|thread| {
        let known = thread.instances.0.borrow().get(descriptor.index as usize).copied();
        match known {
            Some((serial, address)) if serial == descriptor.serial => address,
            _ => crate::host::keeping_errno(|| thread.instances.add(*descriptor)),
        }
    })
}
