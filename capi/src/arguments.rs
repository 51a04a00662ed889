//! What C passes in: strings, lists, types and signatures, each checked as far as it can be.

use crate::error::Outcome;
use crate::{
    LUFFER_RESULT_FIRST, LUFFER_SIGNED, LUFFER_TAIL, LUFFER_UNSIGNED, LUFFER_VARIADIC, LUFFER_WIDE_RESULTS,
    LUFFER_WINDOWS,
};
use luffer::{Convention, Flags, Parameter, Signature, Type};
use std::ffi::{CStr, c_char};

/// A value type such as `LUFFER_I64`, or a struct, union or array of one module.
pub type LufferType = u32;

/// A function or global of one module.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct LufferSymbol {
    pub(crate) id: u32,
}

impl Default for LufferSymbol {
    fn default() -> Self {
        Self { id: u32::MAX }
    }
}

impl From<luffer::Symbol> for LufferSymbol {
    fn from(symbol: luffer::Symbol) -> Self {
        Self { id: symbol.0 }
    }
}

impl LufferSymbol {
    pub(crate) fn get(self) -> luffer::Symbol {
        luffer::ir::Symbol(self.id)
    }
}

/// A string that ends in a NUL. Names are UTF-8.
#[repr(transparent)]
pub struct LufferText(*const c_char);

impl LufferText {
    pub(crate) fn bytes(&self, what: &str) -> Outcome<&[u8]> {
        if self.0.is_null() {
            return Err(format!("`{what}` is null").into());
        }
        // SAFETY: the caller in C promises a string.
        Ok(unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }

    pub(crate) fn optional(&self, what: &str) -> Outcome<Option<&str>> {
        (!self.0.is_null()).then(|| self.get(what)).transpose()
    }

    pub(crate) fn get(&self, what: &str) -> Outcome<&str> {
        Ok(str::from_utf8(self.bytes(what)?).map_err(|_| format!("`{what}` is not UTF-8"))?)
    }
}

/// An array that is read during the call. With a count of zero, the pointer may be null.
#[repr(C)]
pub struct LufferList<T> {
    items: *const T,
    count: usize,
}

impl<T> LufferList<T> {
    pub(crate) fn get(&self) -> Outcome<&[T]> {
        if self.count == 0 {
            return Ok(&[]);
        }
        if self.items.is_null() || !self.items.is_aligned() || self.count > isize::MAX as usize / size_of::<T>() {
            return Err(format!("there is no list of {} items at {:p}", self.count, self.items).into());
        }
        // SAFETY: the caller in C promises that many items.
        Ok(unsafe { std::slice::from_raw_parts(self.items, self.count) })
    }
}

/// A list of types: `LUFFER_TYPES(a, b)`.
pub type LufferTypes = LufferList<LufferType>;
/// A list of bytes.
pub type LufferBytes = LufferList<u8>;
/// The bits of a vector's lanes.
pub type LufferLanes = LufferList<u64>;

/// What a function takes and gives.
#[repr(C)]
pub struct LufferSignature {
    /// An `i8` or `i16` that C passes is joined with `LUFFER_SIGNED` or `LUFFER_UNSIGNED`.
    parameters: LufferTypes,
    results: LufferTypes,
    /// Zero, or `LUFFER_VARIADIC` and at most one of `LUFFER_TAIL`, `LUFFER_WIDE_RESULTS`, `LUFFER_RESULT_FIRST` and
    /// `LUFFER_WINDOWS`.
    flags: u32,
}

impl LufferSignature {
    pub(crate) fn get(&self) -> Outcome<Signature> {
        // An aggregate's number may have these bits too.
        let parameter = |&ty: &LufferType| match [LUFFER_SIGNED, LUFFER_UNSIGNED].map(|flag| Type::from_bits(ty ^ flag))
        {
            [signed, _] if signed.is_value() => Parameter::signed(signed),
            [_, unsigned] if unsigned.is_value() => Parameter::unsigned(unsigned),
            _ => Type::from_bits(ty).into(),
        };
        let has = flag_set(
            self.flags,
            LUFFER_VARIADIC | LUFFER_TAIL | LUFFER_WIDE_RESULTS | LUFFER_RESULT_FIRST | LUFFER_WINDOWS,
        )?;
        let convention = match self.flags & !LUFFER_VARIADIC {
            0 => Convention::C,
            LUFFER_TAIL => Convention::Tail,
            LUFFER_WIDE_RESULTS => Convention::WideResults,
            LUFFER_RESULT_FIRST => Convention::ResultFirst,
            LUFFER_WINDOWS => Convention::Windows,
            _ => return Err("a signature has more than one convention".into()),
        };
        let (parameters, results) = (self.parameters.get()?, self.results.get()?);
        let signature = Signature::with_extensions(parameters.iter().map(parameter), results.iter().map(parameter))
            .with_convention(convention);
        Ok(if has(LUFFER_VARIADIC) { signature.variadic() } else { signature })
    }
}

/// A test for each flag, if there are none but those allowed.
pub(crate) fn flag_set(flags: u32, allowed: u32) -> Outcome<impl Fn(u32) -> bool> {
    match flags & !allowed {
        0 => Ok(move |flag| flags & flag != 0),
        others => Err(format!("the flags {others:#x} mean nothing here").into()),
    }
}

/// The flags of an operation. The builder checks that they suit it.
pub(crate) fn operation_flags(flags: u32) -> Outcome<Flags> {
    Ok(Flags::from_bits(flags).ok_or_else(|| format!("{flags:#x} is not a set of an operation's flags"))?)
}

/// One of an enumeration, by its number.
pub(crate) fn choice<T: Copy>(all: &[T], number: u32, what: &str) -> Outcome<T> {
    Ok(*all.get(number as usize).ok_or_else(|| format!("there is no {what} {number}"))?)
}
