//! Modules, and their types, declarations and globals. Each function also works while the module is being built.

use crate::arguments::flag_set;
use crate::builder::innermost;
use crate::error::{Outcome, attempt, produce};
use crate::handles::{hand_over, object};
use crate::*;
use luffer::ir::{Data, DataAddress, Field, SymbolKind};
use luffer::{Constant, Inlining, Linkage, Module, Symbol, Type, Visibility};
use std::mem::MaybeUninit;
use std::sync::Mutex;

/// Types, functions and globals.
pub struct LufferModule(Mutex<Module>);

impl LufferModule {
    pub(crate) fn handle(module: Module) -> *mut Self {
        hand_over(Self(Mutex::new(module)))
    }
}

/// Lends a module, through its builder if this thread is inside `luffer_define`.
pub(crate) fn with_module<R>(handle: *const LufferModule, work: impl FnOnce(&mut Module) -> Outcome<R>) -> Outcome<R> {
    let module = object(handle, "module")?;
    match innermost(handle) {
        Some(session) => session.builder().with_module(work),
        None => work(&mut *module.0.lock().map_err(|_| "an earlier fault in Luffer has spoilt the module")?),
    }
}

/// Lends a module that has no function half built.
pub(crate) fn with_whole<R>(handle: *const LufferModule, work: impl FnOnce(&mut Module) -> Outcome<R>) -> Outcome<R> {
    match innermost(handle) {
        Some(_) => Err("the module is inside `luffer_define`".into()),
        None => with_module(handle, work),
    }
}

pub(crate) fn known_type(module: &Module, ty: LufferType) -> Outcome<Type> {
    Ok(module
        .types
        .contains(Type::from_bits(ty))
        .then_some(Type::from_bits(ty))
        .ok_or_else(|| format!("this module has no type {}", Type::from_bits(ty).number()))?)
}

fn known_types(module: &Module, types: &LufferTypes) -> Outcome<Vec<Type>> {
    types.get()?.iter().map(|&ty| known_type(module, ty)).collect()
}

pub(crate) fn known_symbol(module: &Module, symbol: LufferSymbol) -> Outcome<Symbol> {
    let found = module.contains(symbol.get()).then_some(symbol.get());
    Ok(found.ok_or_else(|| format!("this module has no symbol {}", symbol.get().index()))?)
}

/// Makes an empty module.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_module_new(
    name: LufferText,
    result: Option<&mut MaybeUninit<*mut LufferModule>>,
) -> *mut LufferError {
    produce(result, || Ok(LufferModule::handle(Module::new(name.get("name")?))))
}

/// Adds assembly that stands outside functions, and starts in `.text`. Call it once the symbols that it names are
/// defined. Only an object can hold such a module.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_module_add_assembly(module: *mut LufferModule, text: LufferText) -> *mut LufferError {
    attempt(|| with_module(module, |module| text.get("text").map(|text| module.add_assembly(text))))
}

/// Makes even the module's functions that call nothing leave the pinned register alone, as a signal handler may need.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_module_pin_register(module: *mut LufferModule) -> *mut LufferError {
    attempt(|| {
        with_module(module, |module| {
            module.pins_register = true;
            Ok(())
        })
    })
}

/// Gives each function of the module the defences of a list such as `"protect_strong,marks_targets,guards_returns"`.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_module_harden(module: *mut LufferModule, list: LufferText) -> *mut LufferError {
    attempt(|| {
        with_module(module, |module| {
            module.hardening = list.get("the list")?.parse::<luffer::ir::Hardening>()?;
            Ok(())
        })
    })
}

fn new_type(
    module: *mut LufferModule,
    result: Option<&mut MaybeUninit<LufferType>>,
    make: impl FnOnce(&mut Module) -> Outcome<Type>,
) -> *mut LufferError {
    produce(result, || Ok(with_module(module, make)?.to_bits()))
}

/// A struct, laid out as C would.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_struct_of(
    module: *mut LufferModule,
    members: LufferTypes,
    result: Option<&mut MaybeUninit<LufferType>>,
) -> *mut LufferError {
    new_type(module, result, |module| {
        let members = known_types(module, &members)?;
        module.types.struct_of(members).map_err(LufferError::misuse)
    })
}

/// A union, laid out as C would.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_union_of(
    module: *mut LufferModule,
    members: LufferTypes,
    result: Option<&mut MaybeUninit<LufferType>>,
) -> *mut LufferError {
    new_type(module, result, |module| {
        let members = known_types(module, &members)?;
        module.types.union_of(members).map_err(LufferError::misuse)
    })
}

/// A member of a struct whose layout is given.
#[repr(C)]
pub struct LufferField {
    ty: LufferType,
    offset: u64,
}

/// A list of fields.
pub type LufferFields = LufferList<LufferField>;

/// A struct with a layout of your own, such as a packed one.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_explicit_struct(
    module: *mut LufferModule,
    fields: LufferFields,
    size: u64,
    alignment: u32,
    result: Option<&mut MaybeUninit<LufferType>>,
) -> *mut LufferError {
    new_type(module, result, |module| {
        let field = |field: &LufferField| Ok(Field { ty: known_type(module, field.ty)?, offset: field.offset });
        let fields: Vec<_> = fields.get()?.iter().map(field).collect::<Outcome<_>>()?;
        module.types.explicit_struct(fields, size, alignment).map_err(LufferError::misuse)
    })
}

/// An array.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_array_of(
    module: *mut LufferModule,
    element: LufferType,
    length: u64,
    result: Option<&mut MaybeUninit<LufferType>>,
) -> *mut LufferError {
    new_type(module, result, |module| {
        let element = known_type(module, element)?;
        module.types.array_of(element, length).map_err(LufferError::misuse)
    })
}

/// The type of C's `va_list`.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_va_list(
    module: *mut LufferModule,
    result: Option<&mut MaybeUninit<LufferType>>,
) -> *mut LufferError {
    new_type(module, result, |module| Ok(module.types.va_list()))
}

fn symbol(
    module: *mut LufferModule,
    name: LufferText,
    result: Option<&mut MaybeUninit<LufferSymbol>>,
    find: impl FnOnce(&mut Module, &str) -> Outcome<Symbol>,
) -> *mut LufferError {
    produce(result, || Ok(with_module(module, |module| find(module, name.get("name")?))?.into()))
}

/// Declares a function, or finds the same declaration. `luffer_define` gives it a body.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_declare(
    module: *mut LufferModule,
    name: LufferText,
    signature: LufferSignature,
    result: Option<&mut MaybeUninit<LufferSymbol>>,
) -> *mut LufferError {
    symbol(module, name, result, |module, name| module.declare(name, signature.get()?).map_err(LufferError::misuse))
}

/// Declares a global that is defined elsewhere, or later.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_declare_global(
    module: *mut LufferModule,
    name: LufferText,
    ty: LufferType,
    result: Option<&mut MaybeUninit<LufferSymbol>>,
) -> *mut LufferError {
    symbol(module, name, result, |module, name| {
        module.declare_global(name, known_type(module, ty)?).map_err(LufferError::misuse)
    })
}

/// Finds a function or global by name.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_lookup(
    module: *mut LufferModule,
    name: LufferText,
    result: Option<&mut MaybeUninit<LufferSymbol>>,
) -> *mut LufferError {
    symbol(module, name, result, |module, name| {
        Ok(module.lookup(name).ok_or(format!("this module has no `{name}`"))?)
    })
}

/// A pointer in a global's first contents: at `offset`, the address of `symbol` plus `addend`.
#[repr(C)]
pub struct LufferPointer {
    offset: u64,
    symbol: LufferSymbol,
    addend: i64,
}

/// A list of pointers, in the order of their offsets.
pub type LufferPointers = LufferList<LufferPointer>;

/// A global's type and first contents.
#[repr(C)]
pub struct LufferGlobal {
    ty: LufferType,
    /// Its first bytes. The rest are zero.
    bytes: LufferBytes,
    /// These take the place of the bytes at their offsets.
    pointers: LufferPointers,
    /// `LUFFER_CONSTANT`, `LUFFER_THREAD_LOCAL`, or zero.
    flags: u32,
}

impl LufferGlobal {
    fn data(&self, module: &Module) -> Outcome<Data> {
        let size = module.types.size(known_type(module, self.ty)?);
        let (mut data, mut end) = (Data { bytes: self.bytes.get()?.into(), addresses: Vec::new() }, 0);
        if data.bytes.len() as u64 > size {
            return Err(format!("expected at most {size} bytes, found {}", data.bytes.len()).into());
        }
        for &LufferPointer { offset, symbol, addend } in self.pointers.get()? {
            if offset < end || offset.saturating_add(8) > size {
                return Err(format!("the pointer at {offset} is out of order, or past the global's end").into());
            }
            end = offset + 8;
            data.bytes.iter_mut().skip(offset as usize).take(8).for_each(|byte| *byte = 0);
            data.addresses.push(DataAddress::pointer(offset, known_symbol(module, symbol)?, addend));
        }
        Ok(data)
    }
}

/// Defines a global.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_global(
    module: *mut LufferModule,
    name: LufferText,
    global: LufferGlobal,
    result: Option<&mut MaybeUninit<LufferSymbol>>,
) -> *mut LufferError {
    symbol(module, name, result, |module, name| {
        let (has, data) = (flag_set(global.flags, LUFFER_CONSTANT | LUFFER_THREAD_LOCAL)?, global.data(module)?);
        let symbol = module.global(name, Type::from_bits(global.ty), Constant::Zero).map_err(LufferError::misuse)?;
        if let SymbolKind::Global(made) = &mut module.symbol_mut(symbol).kind {
            (made.read_only, made.thread_local, made.data) =
                (has(LUFFER_CONSTANT), has(LUFFER_THREAD_LOCAL), Some(data));
        }
        Ok(symbol)
    })
}

/// Gives a symbol one property, such as `LUFFER_INTERNAL` or `LUFFER_NEVER_INLINE`.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_mark(module: *mut LufferModule, symbol: LufferSymbol, property: u32) -> *mut LufferError {
    attempt(|| with_module(module, |module| mark(module, symbol, property)))
}

/// Changes the features of one function's processor, by a list such as "+avx2,-bmi2" or "x86-64-v3".
#[unsafe(no_mangle)]
pub extern "C" fn luffer_set_features(
    module: *mut LufferModule,
    function: LufferSymbol,
    list: LufferText,
) -> *mut LufferError {
    attempt(|| {
        with_module(module, |module| {
            module.set_features(known_symbol(module, function)?, list.get("list")?).map_err(LufferError::misuse)
        })
    })
}

fn mark(module: &mut Module, symbol: LufferSymbol, property: u32) -> Outcome {
    let data = module.symbol_mut(known_symbol(module, symbol)?);
    match (property, data.attributes_mut()) {
        (LUFFER_INTERNAL, _) => data.linkage = Linkage::Internal,
        (LUFFER_WEAK, _) => data.linkage = Linkage::Weak,
        (LUFFER_HIDDEN, _) => data.visibility = Visibility::Hidden,
        (LUFFER_KEEP, _) => data.keep = true,
        (LUFFER_ALWAYS_INLINE, Some(function)) => function.inlining = Inlining::Always,
        (LUFFER_NEVER_INLINE, Some(function)) => function.inlining = Inlining::Never,
        (LUFFER_NO_RETURN, Some(function)) => function.no_return = true,
        (LUFFER_RETURNS_TWICE, Some(function)) => function.returns_twice = true,
        (LUFFER_COLD, Some(function)) => function.cold = true,
        _ => return Err(format!("`{}` cannot have the property {property}", data.name()).into()),
    }
    Ok(())
}
