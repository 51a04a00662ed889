//! Telling debuggers of types, functions, scopes and variables.

use crate::arguments::choice;
use crate::builder::build;
use crate::error::{Outcome, attempt, produce};
use crate::module::{known_symbol, with_module};
use crate::*;
use luffer::{DebugId, DebugItem, DebugKind, Module};
use std::mem::MaybeUninit;

/// A description of one module. Zero is none, which as a type is `void`.
pub type LufferDebugId = u32;

/// A truth value.
pub const LUFFER_DEBUG_BOOL: u32 = 0;
/// A signed integer.
pub const LUFFER_DEBUG_SIGNED: u32 = 1;
/// An unsigned integer.
pub const LUFFER_DEBUG_UNSIGNED: u32 = 2;
/// A floating-point number.
pub const LUFFER_DEBUG_FLOAT: u32 = 3;
/// Two floating-point numbers.
pub const LUFFER_DEBUG_COMPLEX: u32 = 4;
/// A pointer to `type`.
pub const LUFFER_DEBUG_POINTER: u32 = 5;
/// `size` elements of `type`, or an unknown number.
pub const LUFFER_DEBUG_ARRAY: u32 = 6;
/// `size` lanes of `type`.
pub const LUFFER_DEBUG_VECTOR: u32 = 7;
/// A struct, whose children are members. Without a size it is incomplete.
pub const LUFFER_DEBUG_STRUCT: u32 = 8;
/// A union, likewise.
pub const LUFFER_DEBUG_UNION: u32 = 9;
/// The integer `type`, whose children are enumerators.
pub const LUFFER_DEBUG_ENUM: u32 = 10;
/// Another name for `type`.
pub const LUFFER_DEBUG_TYPEDEF: u32 = 11;
/// `type`, not to be written.
pub const LUFFER_DEBUG_CONST: u32 = 12;
/// `type`, volatile.
pub const LUFFER_DEBUG_VOLATILE: u32 = 13;
/// The type of a function that gives `type`, whose children are parameters.
pub const LUFFER_DEBUG_SIGNATURE: u32 = 14;
/// A member at `value` bits from the start. A bit-field has a `size`, in bits.
pub const LUFFER_DEBUG_MEMBER: u32 = 15;
/// A name for `value`.
pub const LUFFER_DEBUG_ENUMERATOR: u32 = 16;
/// A function that gives `type`.
pub const LUFFER_DEBUG_FUNCTION: u32 = 17;
/// A parameter.
pub const LUFFER_DEBUG_PARAMETER: u32 = 19;
/// Any further arguments.
pub const LUFFER_DEBUG_VARIADIC: u32 = 20;
/// A local or global variable.
pub const LUFFER_DEBUG_VARIABLE: u32 = 21;

const _: () = assert!(
    DebugKind::Function as u32 == LUFFER_DEBUG_FUNCTION && DebugKind::Variable as u32 == LUFFER_DEBUG_VARIABLE,
    "the constants follow the order of the kinds"
);

/// A type, function or variable as the user's source has it. Its kind says which fields count; the rest may be zero.
#[repr(C)]
pub struct LufferDebugItem {
    /// One of the `LUFFER_DEBUG_` constants.
    kind: u32,
    /// Or null.
    name: LufferText,
    /// What it is a child of.
    parent: LufferDebugId,
    /// Its type, or the one that it is made from.
    r#type: LufferDebugId,
    /// Its size in bytes, unless its kind says otherwise. Zero is none.
    size: u64,
    /// A member's offset in bits, or an enumerator's value.
    value: i64,
    /// The file that declares it, or null.
    file: LufferText,
    line: u32,
}

impl LufferDebugItem {
    fn get(&self, module: &mut Module) -> Outcome<DebugItem> {
        let [parent, ty] = [self.parent, self.r#type].map(|id| id.checked_sub(1).map(DebugId));
        Ok(DebugItem {
            kind: choice(DebugKind::ALL, self.kind, "kind of description")?,
            name: self.name.optional("name")?.unwrap_or_default().into(),
            parent,
            ty,
            size: Some(self.size).filter(|&size| size != 0),
            value: self.value,
            source: self.file.optional("file")?.map(|file| (module.intern_file(file), self.line)),
        })
    }
}

/// Says which language debuggers are to take the module for, as one of DWARF's `DW_LANG` codes. At first it is C.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_set_debug_language(module: *mut LufferModule, language: u16) -> *mut LufferError {
    attempt(|| {
        with_module(module, |module| {
            module.debug_language = Some(language);
            Ok(())
        })
    })
}

/// Adds a type, a member or an enumerator. A struct comes before its members, so they can point back to it.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_describe(
    module: *mut LufferModule,
    item: LufferDebugItem,
    result: Option<&mut MaybeUninit<LufferDebugId>>,
) -> *mut LufferError {
    produce(result, || with_module(module, |module| item.get(module).and_then(|item| Ok(module.describe(item)?.0 + 1))))
}

/// Says which variable of the source a global is.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_describe_global(
    module: *mut LufferModule,
    global: LufferSymbol,
    item: LufferDebugItem,
) -> *mut LufferError {
    attempt(|| {
        with_module(module, |module| {
            let (symbol, item) = (known_symbol(module, global)?, item.get(module)?);
            Ok(module.describe_symbol(symbol, item).map(drop)?)
        })
    })
}

/// Says which function of the source is being built, and opens its scope. Call it before the first operation.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_describe_function(b: *mut LufferBuilder, item: LufferDebugItem) {
    build(b, "luffer_describe_function", |_, b| {
        b.with_module(|it| item.get(it)).map(|item| _ = b.describe_function(item))
    })
}

/// Opens a scope within the open one, for the locals and the places in the source that follow.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_enter_scope(b: *mut LufferBuilder) {
    build(b, "luffer_enter_scope", |_, b| {
        b.enter_scope();
        Ok(())
    })
}

/// Closes the scope that was entered last.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_leave_scope(b: *mut LufferBuilder) {
    build(b, "luffer_leave_scope", |_, b| {
        b.leave_scope();
        Ok(())
    })
}

/// Adds a variable or parameter to the open scope, whose value is that of `variable`.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_describe_variable(b: *mut LufferBuilder, item: LufferDebugItem, variable: LufferVariable) {
    build(b, "luffer_describe_variable", |this, b| {
        b.describe_local(b.with_module(|module| item.get(module))?, this.variable(variable)?);
        Ok(())
    })
}

/// The same, for one that is in a slot or in an aggregate parameter.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_describe_memory(b: *mut LufferBuilder, item: LufferDebugItem, address: LufferValue) {
    build(b, "luffer_describe_memory", |this, b| {
        b.describe_local(b.with_module(|module| item.get(module))?, this.value(address)?);
        Ok(())
    })
}
