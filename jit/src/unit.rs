//! A unit: memory that is made and freed as one. It is a module, one function of a lazy module, or an entry.

use crate::code_map::{CodeMap, Name};
use crate::entry::Entry;
use crate::interface::Kind;
use crate::memory::Block;
use crate::os::Announcement;
use crate::thread_local::{Descriptor, Variable};
use luffer_ir::{HandleMap, Symbol};
use std::sync::Arc;

/// An index into the engine's units. It is reused after its unit is freed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct UnitId(pub u32);

/// Where a symbol is.
#[derive(Clone, Copy)]
pub(crate) enum Place {
    Address(usize),
    ThreadLocal(Descriptor),
}

impl Place {
    /// The address, which for a thread-local is this thread's.
    ///
    /// # Safety
    /// The symbol is loaded.
    pub unsafe fn here(self) -> usize {
        match self {
            Place::Address(address) => address,
            // SAFETY: as the caller promises.
            Place::ThreadLocal(descriptor) => unsafe { crate::thread_local::address(&descriptor) },
        }
    }

    /// The address of anything but a thread-local.
    pub fn address(self) -> Option<usize> {
        if let Place::Address(address) = self { Some(address) } else { None }
    }
}

pub(crate) type Places = HandleMap<Symbol, Option<Place>>;

/// A symbol that can be asked for.
pub(crate) struct Definition {
    pub symbol: Symbol,
    pub name: Name,
    pub place: Place,
    pub kind: Kind,
}

#[derive(Default)]
pub(crate) struct Unit {
    /// How many handles, units and tables of the engine refer to it.
    pub references: usize,
    /// Greater than that of every earlier unit.
    pub serial: u64,
    /// Code, followed by whatever else is never written.
    pub text: Block,
    pub data: Block,
    /// In the order of their symbols.
    pub definitions: Box<[Definition]>,
    /// The units that it holds a reference to.
    pub uses: Box<[UnitId]>,
    /// Only a free unit has none.
    pub map: Option<Arc<CodeMap>>,
    /// [`Engine::define`](crate::Engine::define) made it, so it stays if one of its addresses may have escaped.
    pub is_replaceable: bool,
    pub extra: Option<Box<Extra>>,
}

/// What few units have.
#[derive(Default)]
pub(crate) struct Extra {
    pub entry: Option<Entry>,
    pub variables: Vec<Variable>,
    /// What its exit handlers are registered under, until they have run.
    pub module_handle: Option<usize>,
    pub debugger: Option<Announcement>,
}

impl Unit {
    pub fn map(&self) -> &CodeMap {
        self.map.as_ref().expect("the unit is not free")
    }

    pub fn extra(&mut self) -> &mut Extra {
        self.extra.get_or_insert_default()
    }

    pub fn entry(&self) -> Option<&Entry> {
        self.extra.as_ref()?.entry.as_ref()
    }
}
