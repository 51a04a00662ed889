//! Symbols that no module defines: the embedder's, the process's and those of libraries.

use crate::lock::Lock;
use crate::os::{self, Library};
use crate::{JitError, frames, thread_local};
use hashbrown::HashMap;
use luffer_codegen::Referent;
use luffer_object_emit::root_walk;
use std::ffi::OsStr;
use std::sync::Arc;

#[derive(Default)]
pub(crate) struct Host {
    pub symbols: Lock<HashMap<Box<str>, usize>>,
    libraries: Lock<Vec<Arc<Library>>>,
}

impl Host {
    pub fn is_added(&self, name: &str) -> bool {
        self.symbols.lock().contains_key(name)
    }

    /// Looks among the embedder's symbols, then in the process, and then in the libraries as they were added.
    pub fn find(&self, name: &str) -> Option<usize> {
        let added = self.symbols.lock().get(name).copied();
        added.or_else(|| find_standard(name)).or_else(|| {
            let libraries = self.libraries.lock().clone();
            libraries.iter().find_map(|library| library.find(name))
        })
    }

    /// # Safety
    /// The library's initialisers and finalisers run.
    pub unsafe fn add_library(&self, path: &OsStr) -> Result<(), JitError> {
        // SAFETY: as the caller promises.
        let opened = unsafe { Library::open(path) };
        let failed = |cause| JitError::Library { name: path.display().to_string(), cause };
        let library = Arc::new(opened.map_err(failed)?);
        self.libraries.lock().push(library);
        Ok(())
    }
}

/// A symbol of the JIT's own runtime, or of the process and its standard libraries.
fn find_standard(name: &str) -> Option<usize> {
    if name == root_walk::NEXT { Some(frames::roots::next as *const () as usize) } else { os::find_standard(name) }
}

/// A function that the back end calls by itself.
pub(crate) fn find_helper(helper: Referent) -> Option<usize> {
    match helper {
        Referent::ThreadAddress => Some(thread_local::address as *const () as usize),
        Referent::Helper(name) => find_standard(name),
        Referent::Symbol(_) => None,
    }
}
