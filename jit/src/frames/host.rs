//! Finds the entry for code that no engine made.

use super::reader::Reader;
use super::{Cursor, Entry};
use luffer_object_emit::unwind::constants::{DW_EH_PE_datarel, DW_EH_PE_sdata4};
use std::ffi::c_int;
use std::sync::LazyLock;

/// glibc's `struct dl_find_object`.
#[repr(C)]
#[derive(Default)]
struct Object {
    flags_and_extent: [usize; 4],
    /// Its `.eh_frame_hdr`, or zero.
    header: usize,
    reserved: [usize; 7],
}

type FindObject = unsafe extern "C" fn(usize, &mut Object) -> c_int;

/// glibc has this since 2.35. It takes no lock.
static FIND_OBJECT: LazyLock<Option<FindObject>> = LazyLock::new(|| {
    // SAFETY: that is the function's type, and a null is `None`.
    unsafe { std::mem::transmute(libc::dlsym(libc::RTLD_DEFAULT, c"_dl_find_object".as_ptr())) }
});

/// Where the function of a `makecontext` returns to. No table says that its stack ends there.
static END_OF_CONTEXT: LazyLock<usize> = LazyLock::new(|| {
    extern "C" fn never_run() {}
    let mut stack = [0usize; 32];
    // SAFETY: the context is never resumed. It is ready to enter the function, with a return address on its stack.
    unsafe {
        let mut context: libc::ucontext_t = std::mem::zeroed();
        libc::getcontext(&mut context);
        (context.uc_stack.ss_sp, context.uc_stack.ss_size) = (stack.as_mut_ptr().cast(), size_of_val(&stack));
        libc::makecontext(&mut context, never_run, 0);
        (Cursor::interrupted((&raw const context).cast()).stack_pointer() as *const usize).read()
    }
});

pub(super) fn end_of_context() -> usize {
    *END_OF_CONTEXT
}

pub(super) fn prepare() {
    LazyLock::force(&END_OF_CONTEXT);
    LazyLock::force(&FIND_OBJECT);
}

/// # Safety
/// The code at the address stays loaded as long as the result is used.
pub(super) unsafe fn entry_at(address: usize) -> Option<Entry> {
    let mut object = Object::default();
    // SAFETY: the loader gives a header that is loaded with the code, and either search gives an FDE.
    unsafe {
        let is_in_file = FIND_OBJECT.is_some_and(|find| find(address, &mut object) == 0) && object.header != 0;
        let listed = if is_in_file { search(object.header, address) } else { None };
        // Only the system's unwinder knows other JITs' code. It may take a lock, which a child must not inherit.
        let record = listed.or_else(|| crate::lock::without_fork(|| crate::unwinder::find_entry(address)))?;
        Entry::covering(record, address)
    }
}

/// The last FDE that starts at or before an address, from the sorted table of an `.eh_frame_hdr`.
unsafe fn search(header: usize, address: usize) -> Option<usize> {
    // SAFETY: the caller gives a header.
    let mut reader = unsafe { Reader::new(header) };
    let (version, [section, count, rows]) = (reader.get::<u8>(), [(); 3].map(|()| reader.encoding()));
    (version == 1 && rows == DW_EH_PE_datarel | DW_EH_PE_sdata4).then_some(())?;
    let (_, count) = (reader.number(section)?, reader.number(count)?);
    let table = Some(reader.address() as *const [i32; 2]).filter(|table| table.is_aligned())?;
    // SAFETY: that many rows follow, each with the distances from the header to some code and to its FDE.
    let rows = unsafe { std::slice::from_raw_parts(table, count) };
    let at = |distance: i32| header.wrapping_add_signed(distance as isize);
    rows[..rows.partition_point(|row| at(row[0]) <= address)].last().map(|row| at(row[1]))
}
