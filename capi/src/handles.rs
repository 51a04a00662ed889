//! The table of everything that C holds. A call shares its objects, so freeing one meanwhile is harmless.

use crate::error::{Outcome, catching};
use std::any::Any;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, PoisonError, RwLock};

static OBJECTS: RwLock<BTreeMap<usize, Arc<dyn Any + Send + Sync>>> = RwLock::new(BTreeMap::new());

/// A number that no handle has had. It is aligned, as C may assume of a pointer to a struct.
pub(crate) fn fresh_number() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(16);
    NEXT.fetch_add(16, Ordering::Relaxed)
}

pub(crate) fn hand_over<T: Any + Send + Sync>(object: T) -> *mut T {
    let number = fresh_number();
    OBJECTS.write().unwrap_or_else(PoisonError::into_inner).insert(number, Arc::new(object));
    std::ptr::without_provenance_mut(number)
}

/// The object of a handle. `what` is the parameter's name.
pub(crate) fn object<T: Any + Send + Sync>(handle: *const T, what: &str) -> Outcome<Arc<T>> {
    let found = OBJECTS.read().unwrap_or_else(PoisonError::into_inner).get(&handle.addr()).cloned();
    let problem = match found.map(Arc::downcast) {
        Some(Ok(object)) => return Ok(object),
        Some(Err(_)) => "a handle of another kind",
        None if handle.is_null() => "null",
        None => "not a live handle",
    };
    Err(format!("`{what}` is {problem}").into())
}

/// Frees a module, JIT, code, function, buffer or error, in any order. For null or a handle that is already freed, it
/// does nothing and gives false.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_free(handle: *const c_void) -> bool {
    let object = OBJECTS.write().unwrap_or_else(PoisonError::into_inner).remove(&handle.addr());
    // Freeing code runs its exit handlers, which may call back, so the table is no longer locked.
    catching(|| Ok(object.map(drop).is_some())).unwrap_or(false)
}
