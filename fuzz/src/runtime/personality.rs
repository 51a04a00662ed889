//! A personality routine for typed clauses, which reads the tables of the Itanium C++ ABI.
//!
//! A type is the address of a number, and an exception has it if that is its payload's low bit. Only cleanups stop a
//! panic.

use luffer::Exceptions;
use std::ffi::c_void;

pub(super) static TYPES: [i64; 3] = [0, 1, ANY];
/// The type of every exception that is not a panic.
pub(super) const ANY: i64 = 2;

const SEARCH_PHASE: i32 = 1;
const HANDLER_FRAME: i32 = 4;
const HANDLER_FOUND: i32 = 6;
const INSTALL_CONTEXT: i32 = 7;
const CONTINUE_UNWIND: i32 = 8;
/// The encoding of a field that is left out.
const OMITTED: u8 = 0xff;
/// Where [`Exceptions`] keeps the payload, in words.
const PAYLOAD: usize = 4;

type Context = *mut c_void;

unsafe extern "C" {
    fn _Unwind_GetLanguageSpecificData(context: Context) -> *const u8;
    fn _Unwind_GetRegionStart(context: Context) -> usize;
    fn _Unwind_GetIP(context: Context) -> usize;
    fn _Unwind_SetIP(context: Context, address: usize);
    fn _Unwind_SetGR(context: Context, register: i32, value: usize);
}

/// A place in a function's table. Luffer's making that table whole is what is being tested.
struct Reader(*const u8);

impl Reader {
    fn take<T>(&mut self) -> T {
        // SAFETY: the table says that such a field comes next.
        let value = unsafe { self.0.cast::<T>().read_unaligned() };
        self.0 = self.0.wrapping_add(size_of::<T>());
        value
    }

    fn leb128(&mut self, is_signed: bool) -> isize {
        let (mut value, mut shift) = (0, 0);
        loop {
            let byte: u8 = self.take();
            (value, shift) = (value | isize::from(byte & 0x7f) << shift, shift + 7);
            if byte < 0x80 {
                return if is_signed && byte & 0x40 != 0 { value | -1 << shift } else { value };
            }
        }
    }

    fn encoded(&mut self, encoding: u8) -> usize {
        let place = self.0 as usize;
        let value = match encoding & 0x0f {
            0x00 | 0x04 | 0x0c => self.take(),
            0x01 => self.leb128(false) as usize,
            0x03 => self.take::<u32>() as usize,
            0x0b => self.take::<i32>() as usize,
            other => panic!("the table has the encoding {other:#x}"),
        };
        let value = if encoding & 0x70 == 0x10 && value != 0 { place.wrapping_add(value) } else { value };
        if encoding & 0x80 != 0 && value != 0 { Reader(value as *const u8).take() } else { value }
    }
}

/// The pad of the call at `address` and its selector, if a clause stops an exception of this type.
fn landing(mut table: Reader, start: usize, address: usize, thrown: Option<i64>) -> Option<(usize, isize)> {
    let base_encoding = table.take();
    let base = if base_encoding == OMITTED { start } else { table.encoded(base_encoding) };
    let type_encoding: u8 = table.take();
    let to_types = if type_encoding == OMITTED { 0 } else { table.leb128(false) };
    let (types, encoding, length) = (table.0.wrapping_offset(to_types), table.take(), table.leb128(false));
    let actions = table.0.wrapping_offset(length);
    let (pad, action) = loop {
        assert!(table.0 < actions, "C++ would terminate at a call that the table does not list");
        let ([first, size, pad], action) = ([(); 3].map(|()| table.encoded(encoding)), table.leb128(false));
        if (start + first..start + first + size).contains(&address) {
            break ((pad != 0).then(|| base + pad)?, action);
        }
    };
    let type_size = if matches!(type_encoding & 0x0f, 0x03 | 0x0b) { 4 } else { 8 };
    let catches = |selector: isize| {
        let ty = Reader(types.wrapping_offset(-selector * type_size)).encoded(type_encoding);
        thrown.is_some_and(|thrown| [thrown, ANY].contains(&Reader(ty as *const u8).take()))
    };
    let (mut record, mut cleans_up) = ((action != 0).then(|| actions.wrapping_offset(action - 1)), action == 0);
    while let Some(mut reader) = record.map(Reader) {
        let (selector, link) = (reader.leb128(true), reader.0);
        if selector > 0 && catches(selector) {
            return Some((pad, selector));
        }
        cleans_up |= selector == 0;
        record =
            Some(reader.leb128(true)).filter(|&distance| distance != 0).map(|distance| link.wrapping_offset(distance));
    }
    cleans_up.then_some((pad, 0))
}

pub(super) extern "C" fn personality(_: i32, phase: i32, class: u64, exception: *const i64, context: Context) -> i32 {
    let thrown = (class == Exceptions::CLASS).then(|| Reader(exception.wrapping_add(PAYLOAD).cast()).take::<i64>() & 1);
    // SAFETY: the unwinder gave the context.
    let (table, start, after_call) =
        unsafe { (_Unwind_GetLanguageSpecificData(context), _Unwind_GetRegionStart(context), _Unwind_GetIP(context)) };
    let found = (!table.is_null()).then(|| landing(Reader(table), start, after_call - 1, thrown)).flatten();
    let Some((pad, selector)) = found else { return CONTINUE_UNWIND };
    if phase & SEARCH_PHASE != 0 {
        return if selector == 0 { CONTINUE_UNWIND } else { HANDLER_FOUND };
    }
    assert_eq!(selector != 0, phase & HANDLER_FRAME != 0, "the search chose another frame");
    // SAFETY: likewise. A pad takes the exception in the first register, and the selector in the second.
    unsafe {
        _Unwind_SetGR(context, 0, exception as usize);
        _Unwind_SetGR(context, 1, selector as usize);
        _Unwind_SetIP(context, pad);
    }
    INSTALL_CONTEXT
}
