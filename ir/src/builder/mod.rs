//! The checked builder, through which front ends make functions.
//!
//! ```
//! # use luffer_ir as luffer;
//! use luffer::{I64, Module, Signature};
//!
//! let mut module = Module::new("demo");
//! module.define("factorial", Signature::new([I64], [I64]), |b| {
//!     let product = b.variable(b.int(I64, 1));
//!     b.for_range(b.int(I64, 0), b.param(0), |i| {
//!         b.set(product, b.mul(b.get(product), b.add(i, b.int(I64, 1))));
//!     });
//!     b.ret([b.get(product)]);
//! })?;
//! # Ok::<(), luffer_ir::BuildError>(())
//! ```
//!
//! Every method takes `&self`, so calls nest. None fails on the spot: the first misuse sticks, later calls do nothing,
//! and [`Module::define`] returns it. Code after a terminator goes to an unreachable block and is dropped.

mod arithmetic;
mod assembly;
mod calls;
mod catching;
mod control;
mod debug;
mod declarations;
mod editing;
mod guards;
mod memory;
mod references;
mod state;
mod structured;
mod vectors;

pub use calls::{Callee, Returned};
pub use catching::Clause;
pub use control::{Cases, Target};
pub use debug::Local;
pub use memory::Access;
pub(crate) use state::Workspace;

use crate::data::int_bits;
use crate::evaluate::float_bits;
use crate::{self as ir, BOOL, BuildError, FileId, Flags, Module, PTR, Symbol, Type};
use state::State;
use std::cell::{Cell, OnceCell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// An SSA value of the function being built.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    raw: ir::Value,
    tag: u32,
}

/// A basic block of the function being built.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    raw: ir::Block,
    tag: u32,
}

/// A mutable local of one value type. It has no address, and costs nothing at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variable {
    number: u32,
    tag: u32,
}

impl Value {
    /// The handle in the finished function, which may have become an alias there.
    pub fn raw(self) -> ir::Value {
        self.raw
    }
}

impl Block {
    /// The handle in the finished function.
    pub fn raw(self) -> ir::Block {
        self.raw
    }
}

/// What a method returns once an error has stuck.
trait Fallback {
    fn fallback() -> Self;
}

macro_rules! fallbacks {
    ($($ty:ty = $value:expr;)*) => {$(
        impl Fallback for $ty {
            fn fallback() -> Self {
                $value
            }
        }
    )*};
}

fallbacks! {
    () = {};
    bool = false;
    Type = BOOL;
    Symbol = Symbol(u32::MAX);
    FileId = FileId(u32::MAX);
    Value = Value { raw: ir::Value(0), tag: 0 };
    Block = Block { raw: ir::Block(0), tag: 0 };
    Variable = Variable { number: 0, tag: 0 };
    (Value, Value) = (Value::fallback(), Value::fallback());
}

impl<T> Fallback for Option<T> {
    fn fallback() -> Self {
        None
    }
}

/// Writes the body of one function. [`Module::define`] lends one.
pub struct Builder {
    state: RefCell<State>,
    symbol: Symbol,
    /// The first misuse, less the function's name.
    error: OnceCell<BuildError>,
    /// Mirrors `error`, for the one test that every call makes.
    has_failed: Cell<bool>,
}

impl Builder {
    /// Lends `build` a builder for a declared function, or to edit its `old` body.
    /// The module comes back even if `build` panics.
    #[track_caller]
    pub(crate) fn build(
        module: &mut Module,
        symbol: Symbol,
        old: Option<&ir::Function>,
        build: impl FnOnce(&Builder),
    ) -> Result<(), BuildError> {
        let mut build = Some(build);
        Self::lend(module, symbol, old, &mut |builder| build.take().into_iter().for_each(|build| build(builder)))
    }

    /// The part of [`Builder::build`] that is not compiled again for each closure.
    #[track_caller]
    fn lend(
        module: &mut Module,
        symbol: Symbol,
        old: Option<&ir::Function>,
        build: &mut dyn FnMut(&Builder),
    ) -> Result<(), BuildError> {
        let state = RefCell::new(State::new(module, symbol, old)?);
        let builder = Self { state, symbol, error: OnceCell::new(), has_failed: Cell::new(false) };
        let built = catch_unwind(AssertUnwindSafe(|| build(&builder)));
        let mut state = builder.state.into_inner();
        let outcome = built.map(|()| state.finish(builder.error.into_inner()));
        *module = state.into_module();
        outcome.unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// Runs one call's work unless an error has stuck, and makes its error stick.
    #[track_caller]
    #[inline]
    fn run<R: Fallback>(&self, operation: &'static str, work: impl FnOnce(&mut State) -> Result<R, String>) -> R {
        if self.has_failed.get() {
            return R::fallback();
        }
        let outcome = match self.state.try_borrow_mut() {
            Ok(mut state) => {
                state.caller = std::panic::Location::caller();
                work(&mut state)
            }
            Err(_) => Err("the builder cannot be used inside `with_module`".into()),
        };
        match outcome {
            Ok(result) => result,
            Err(message) => {
                self.fail(operation, message);
                R::fallback()
            }
        }
    }

    #[track_caller]
    #[cold]
    fn fail(&self, operation: &'static str, message: String) {
        let error = BuildError::new(operation, message);
        self.error.get_or_init(|| error);
        self.has_failed.set(true);
    }

    /// Gives up on the function, for an error of the front end's own. It sticks as a misuse does, and is what
    /// [`Module::define`] returns.
    #[track_caller]
    pub fn reject(&self, message: impl Into<String>) {
        self.fail("reject", message.into());
    }

    /// The misuse that has stuck, if any, for a front end that wants to place it in its own source.
    pub fn error(&self) -> Option<&BuildError> {
        self.error.get()
    }

    /// The function being built, for calling itself.
    pub fn function(&self) -> Symbol {
        self.symbol
    }

    /// The parameter with this index. For an aggregate, the address of this call's own copy.
    #[track_caller]
    pub fn param(&self, index: usize) -> Value {
        self.run("param", |state| {
            let hidden = usize::from(state.signature().aggregate_result().is_some());
            let parameters = &state.function().parameters(ir::Block::ENTRY)[hidden..];
            let found = parameters.get(index).map(|&value| state.wrap(value));
            found.ok_or_else(|| format!("expected an index below {}, found {index}", parameters.len()))
        })
    }

    /// A value's type.
    #[track_caller]
    pub fn type_of(&self, value: Value) -> Type {
        self.run("type_of", |state| state.type_of(value))
    }

    /// The bits of a value that is known to be a numeric constant of at most 128 bits, extended with zeros.
    #[track_caller]
    pub fn constant_bits(&self, value: Value) -> Option<u128> {
        self.run("constant_bits", |state| Ok(state.function().constant_bits(state.value(value)?)))
    }

    /// An integer constant, or a vector with it in every lane. It must fit the type as signed or as unsigned.
    #[track_caller]
    pub fn int(&self, ty: Type, value: i64) -> Value {
        self.run("int", |state| {
            if !ty.is_value() || !ty.lane().is_int() {
                return Err(format!("expected an integer type, found {ty}"));
            }
            Ok(state.in_every_lane(ty, int_bits(ty.lane(), value.into())?))
        })
    }

    /// A float constant, rounded to its type, or a vector with it in every lane.
    #[track_caller]
    pub fn float(&self, ty: Type, value: f64) -> Value {
        self.run("float", |state| {
            if !ty.is_value() || !ty.lane().is_float() {
                return Err(format!("expected a float type, found {ty}"));
            }
            Ok(state.in_every_lane(ty, float_bits(ty.lane(), value)))
        })
    }

    /// A `bool` constant.
    #[track_caller]
    pub fn bool(&self, value: bool) -> Value {
        self.bits(BOOL, value.into())
    }

    /// The null pointer.
    #[track_caller]
    pub fn null(&self) -> Value {
        self.bits(PTR, 0)
    }

    /// The constant of any value type with these bits. Bits past its width are dropped, and those past 128 are zero.
    #[track_caller]
    pub fn bits(&self, ty: Type, bits: u128) -> Value {
        self.run("bits", |state| state.constant(ty, bits))
    }

    /// A variable with this first value. A path that bypasses this call reads zero.
    #[track_caller]
    pub fn variable(&self, first: Value) -> Variable {
        let variable = self.declare_variable(self.type_of(first));
        self.set(variable, first);
        variable
    }

    /// A variable that is zero until it is set.
    #[track_caller]
    pub fn declare_variable(&self, ty: Type) -> Variable {
        self.run("variable", |state| state.add_variable(ty))
    }

    /// A variable's value here.
    #[track_caller]
    pub fn get(&self, variable: Variable) -> Value {
        self.run("get", |state| state.read(variable))
    }

    /// Gives a variable a new value.
    #[track_caller]
    pub fn set(&self, variable: Variable, value: Value) {
        self.run("set", |state| state.write(variable, value));
    }

    /// Gives the operations that follow this place in the user's source. Lines and columns count from 1.
    #[track_caller]
    pub fn at(&self, file: FileId, line: u32, column: u32) {
        self.run("at", |state| state.set_location(file, line, column));
    }

    /// Gives the operations that follow a number of your own, such as an offset in bytecode. The JIT's traps and
    /// backtraces have it. It is independent of [`Builder::at`].
    #[track_caller]
    pub fn at_position(&self, position: u32) {
        self.run("at_position", |state| {
            state.set_position(position);
            Ok(())
        });
    }

    /// Lets the float arithmetic that follows be rearranged in these ways, as `-ffast-math` does.
    #[track_caller]
    pub fn set_float_freedom(&self, freedom: crate::FloatFreedom) {
        self.run("set_float_freedom", |state| {
            state.freedom = freedom;
            Ok(())
        });
    }

    /// Adds promises to the operation that gave `value`, and returns `value`.
    /// If one is false when the operation runs, the behaviour is undefined.
    #[track_caller]
    pub fn promise(&self, value: Value, promises: Flags) -> Value {
        self.run("promise", |state| state.add_flags(value, promises).map(|()| value))
    }
}
