//! The builder that `luffer_define` lends, its handles and its first error; constants, variables and locations.

use crate::arguments::operation_flags;
use crate::control::Open;
use crate::error::{Outcome, attempt, catching};
use crate::handles::{fresh_number, hand_over};
use crate::module::{known_type, with_module};
use crate::*;
use luffer::{Block, Builder, Type, Value, Variable};
use std::cell::{OnceCell, RefCell};
use std::ffi::c_void;
use std::rc::Rc;

thread_local! {
    /// The calls of `luffer_define` that this thread is in, innermost last.
    static ACTIVE: RefCell<Vec<Rc<LufferBuilder>>> = const { RefCell::new(Vec::new()) };
}

/// Writes one function, on the thread that is in `luffer_define`. Its first misuse sticks, and later calls give zeros.
pub struct LufferBuilder {
    number: usize,
    module: *const LufferModule,
    builder: *const Builder,
    /// What each of the function's handles stands for.
    items: RefCell<Vec<Item>>,
    pub(crate) open: RefCell<Vec<Open>>,
    /// Those of the latest call.
    pub(crate) results: RefCell<Vec<Value>>,
    error: OnceCell<LufferError>,
}

#[derive(Clone, Copy)]
pub(crate) enum Item {
    Value(Value),
    Block(Block),
    Variable(Variable),
}

/// An SSA value of the function being built.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct LufferValue {
    id: u64,
}

/// A basic block of the function being built.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct LufferBlock {
    pub(crate) id: u64,
}

/// A mutable local of the function being built.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct LufferVariable {
    id: u64,
}

/// A value, and a `bool` that tells more about it.
#[repr(C)]
#[derive(Default)]
pub struct LufferPair {
    value: LufferValue,
    flag: LufferValue,
}

/// A list of values: `LUFFER_VALUES(a, b)` or `LUFFER_NO_VALUES`.
pub type LufferValues = LufferList<LufferValue>;

impl LufferBuilder {
    pub(crate) fn builder(&self) -> &Builder {
        // SAFETY: this is reached only through `ACTIVE`, which holds it only while the builder is lent.
        unsafe { &*self.builder }
    }

    /// The high half of each of this function's handles.
    fn tag(&self) -> u64 {
        (self.number as u64) << 28
    }

    pub(crate) fn add(&self, item: Item) -> u64 {
        let mut items = self.items.borrow_mut();
        items.push(item);
        self.tag() | items.len() as u64
    }

    fn item(&self, id: u64) -> Option<Item> {
        self.items.borrow().get((id ^ self.tag()).checked_sub(1)? as usize).copied()
    }

    pub(crate) fn give(&self, value: Value) -> Outcome<LufferValue> {
        Ok(LufferValue { id: self.add(Item::Value(value)) })
    }

    pub(crate) fn give_pair(&self, (value, flag): (Value, Value)) -> Outcome<LufferPair> {
        Ok(LufferPair { value: self.give(value)?, flag: self.give(flag)? })
    }

    pub(crate) fn value(&self, value: LufferValue) -> Outcome<Value> {
        let Some(Item::Value(value)) = self.item(value.id) else {
            return Err("expected a value of this function".into());
        };
        Ok(value)
    }

    pub(crate) fn values(&self, values: &LufferValues) -> Outcome<Vec<Value>> {
        values.get()?.iter().map(|&value| self.value(value)).collect()
    }

    pub(crate) fn block(&self, block: LufferBlock) -> Outcome<Block> {
        let Some(Item::Block(block)) = self.item(block.id) else {
            return Err("expected a block of this function".into());
        };
        Ok(block)
    }

    pub(crate) fn variable(&self, variable: LufferVariable) -> Outcome<Variable> {
        let Some(Item::Variable(variable)) = self.item(variable.id) else {
            return Err("expected a variable of this function".into());
        };
        Ok(variable)
    }

    pub(crate) fn ty(&self, ty: LufferType) -> Outcome<Type> {
        self.builder().with_module(|module| known_type(module, ty))
    }
}

fn find(is_wanted: impl Fn(&LufferBuilder) -> bool) -> Option<Rc<LufferBuilder>> {
    ACTIVE.try_with(|active| active.borrow().iter().rfind(|each| is_wanted(each)).cloned()).ok()?
}

/// The builder that has a module now, if it is this thread's.
pub(crate) fn innermost(module: *const LufferModule) -> Option<Rc<LufferBuilder>> {
    find(|each| each.module == module)
}

/// The body of a function that takes a builder: runs `work` unless an error has stuck, and makes its error stick.
pub(crate) fn build<R: Default>(
    handle: *mut LufferBuilder,
    operation: &str,
    work: impl FnOnce(&LufferBuilder, &Builder) -> Outcome<R>,
) -> R {
    let Some(this) = find(|each| each.number == handle.addr() && each.error.get().is_none()) else {
        return R::default();
    };
    let outcome = catching(|| {
        if innermost(this.module).is_some_and(|inner| inner.number != this.number) {
            return Err("an inner `luffer_define` has the module".into());
        }
        let result = work(&this, this.builder())?;
        this.builder().error().map_or(Ok(result), |error| Err(LufferError::misuse(error.clone())))
    });
    outcome.unwrap_or_else(|error| {
        this.error.get_or_init(|| error.within(&format!("`{operation}`")));
        R::default()
    })
}

/// Lends `body` a builder for a declared function. After an error the function is still a declaration.
///
/// # Safety
/// `body` must return, and not leave by `longjmp` or an exception.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn luffer_define(
    module: *mut LufferModule,
    function: LufferSymbol,
    body: Option<unsafe extern "C" fn(b: *mut LufferBuilder, context: *mut c_void)>,
    context: *mut c_void,
) -> *mut LufferError {
    attempt(|| {
        let (body, handle, mut first) = (body.ok_or("`body` is null")?, module, None);
        with_module(module, |module| {
            // SAFETY: as the caller promises.
            let body = |b| unsafe { body(b, context) };
            let outcome = module.define_declared(function.get(), |b| first = lend(handle, b, body));
            outcome.map_err(|error| match error.function.clone() {
                Some(name) => first.unwrap_or(LufferError::misuse(error)).within(&format!("in function `{name}`")),
                None => LufferError::misuse(error),
            })
        })
    })
}

/// Runs `body` with a handle to a builder, and gives its first misuse.
fn lend(module: *const LufferModule, builder: &Builder, body: impl FnOnce(*mut LufferBuilder)) -> Option<LufferError> {
    let (number, (items, open, results, error)) = (fresh_number(), Default::default());
    let this = Rc::new(LufferBuilder { number, module, builder, items, open, results, error });
    ACTIVE.with_borrow_mut(|active| active.push(this.clone()));
    body(std::ptr::without_provenance_mut(number));
    ACTIVE.with_borrow_mut(Vec::pop);
    let unended = (!this.open.borrow().is_empty()).then(|| "a `luffer_end` is missing".into());
    let error = this.error.get().cloned().or(unended);
    if error.is_some() {
        // The Rust builder must fail too for the body to be dropped.
        builder.reject("the C API was misused");
    }
    error
}

/// A copy of the misuse that has stuck, or null if there is none. A builder that is not lent to this thread now, which
/// every other function ignores, is an error too.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_builder_error(b: *mut LufferBuilder) -> *mut LufferError {
    let stale = || Some("`b` is not a builder that this thread has now".into());
    let error = find(|each| each.number == b.addr()).map_or_else(stale, |this| this.error.get().cloned());
    error.map_or(std::ptr::null_mut(), hand_over)
}

/// The parameter with this index. For an aggregate, the address of this call's own copy.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_param(b: *mut LufferBuilder, index: usize) -> LufferValue {
    build(b, "luffer_param", |this, b| this.give(b.param(index)))
}

/// A value's type.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_type_of(b: *mut LufferBuilder, value: LufferValue) -> LufferType {
    build(b, "luffer_type_of", |this, b| Ok(b.type_of(this.value(value)?).to_bits()))
}

/// An integer constant, or a vector with it in every lane. It must fit the type as signed or as unsigned.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_int(b: *mut LufferBuilder, ty: LufferType, value: i64) -> LufferValue {
    build(b, "luffer_int", |this, b| this.give(b.int(this.ty(ty)?, value)))
}

/// A float constant, rounded to its type, or a vector with it in every lane.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_float(b: *mut LufferBuilder, ty: LufferType, value: f64) -> LufferValue {
    build(b, "luffer_float", |this, b| this.give(b.float(this.ty(ty)?, value)))
}

/// A `bool` constant.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_bool(b: *mut LufferBuilder, value: bool) -> LufferValue {
    build(b, "luffer_bool", |this, b| this.give(b.bool(value)))
}

/// The null pointer.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_null(b: *mut LufferBuilder) -> LufferValue {
    build(b, "luffer_null", |this, b| this.give(b.null()))
}

/// The constant of any value type with these 128 bits. Bits past its width are dropped.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_bits(b: *mut LufferBuilder, ty: LufferType, low: u64, high: u64) -> LufferValue {
    build(b, "luffer_bits", |this, b| this.give(b.bits(this.ty(ty)?, u128::from(high) << 64 | u128::from(low))))
}

/// The address of a constant copy of a string.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_string(b: *mut LufferBuilder, text: LufferText) -> LufferValue {
    build(b, "luffer_string", |this, b| this.give(b.string(text.bytes("text")?)))
}

/// A type's size in bytes, as an `i64` constant.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_size_of(b: *mut LufferBuilder, ty: LufferType) -> LufferValue {
    build(b, "luffer_size_of", |this, b| this.give(b.size_of(this.ty(ty)?)))
}

/// A variable with this first value. A path that bypasses this call reads zero.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_variable(b: *mut LufferBuilder, first: LufferValue) -> LufferVariable {
    build(b, "luffer_variable", |this, b| {
        Ok(LufferVariable { id: this.add(Item::Variable(b.variable(this.value(first)?))) })
    })
}

/// A variable that is zero until it is set.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_declare_variable(b: *mut LufferBuilder, ty: LufferType) -> LufferVariable {
    build(b, "luffer_declare_variable", |this, b| {
        Ok(LufferVariable { id: this.add(Item::Variable(b.declare_variable(this.ty(ty)?))) })
    })
}

/// A variable's value here.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_get(b: *mut LufferBuilder, variable: LufferVariable) -> LufferValue {
    build(b, "luffer_get", |this, b| this.give(b.get(this.variable(variable)?)))
}

/// Gives a variable a new value.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_set(b: *mut LufferBuilder, variable: LufferVariable, value: LufferValue) {
    build(b, "luffer_set", |this, b| {
        b.set(this.variable(variable)?, this.value(value)?);
        Ok(())
    })
}

/// Gives the operations that follow this place in the user's source. Lines and columns count from 1.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_at(b: *mut LufferBuilder, file: LufferText, line: u32, column: u32) {
    build(b, "luffer_at", |_, b| {
        b.at(b.file(file.get("file")?), line, column);
        Ok(())
    })
}

/// Gives the operations that follow a number of your own, such as an offset in bytecode, which their traps report.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_at_position(b: *mut LufferBuilder, position: u32) {
    build(b, "luffer_at_position", |_, b| {
        b.at_position(position);
        Ok(())
    })
}

/// Adds promises to the operation that gave `value`, and returns `value`. If one is false when the operation runs, the
/// behaviour is undefined.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_promise(b: *mut LufferBuilder, value: LufferValue, promises: u32) -> LufferValue {
    build(b, "luffer_promise", |this, b| this.give(b.promise(this.value(value)?, operation_flags(promises)?)))
}
