//! Each library's builder and JIT, used as its documents advise: contexts are made once and reused.

use super::functions::{Build, Operation, Sample};
use crate::cranelift::Effort;
use anyhow::Result;
use cranelift_codegen::ir::{self, AbiParam, InstBuilder, condcodes::IntCC, types};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Switch};
use cranelift_jit::{ArenaMemoryProvider, JITBuilder, JITModule};
use cranelift_module::Module as _;
use luffer::{Cpu, I64, Level, RelocationModel};
use std::cell::RefCell;

/// A JIT that keeps all its functions until it is dropped.
pub trait Jit {
    /// Builds and compiles a new `extern "C" fn(i64) -> i64`, and gives its address.
    fn compile(&mut self, sample: Sample) -> Result<*const u8>;
}

pub struct LufferJit(luffer::Jit);

impl LufferJit {
    pub fn new(level: Level) -> Result<Self> {
        Ok(Self(luffer::Jit::new(level)?))
    }
}

impl Jit for LufferJit {
    fn compile(&mut self, sample: Sample) -> Result<*const u8> {
        let mut module = luffer::Module::new("sample");
        let function = module.define("sample", luffer::Signature::new([I64], [I64]), |b| b.ret([sample.build(&b)]))?;
        let code = self.0.load(module)?;
        let address = code.address(function)?;
        code.keep();
        Ok(address)
    }
}

impl Build for &luffer::Builder {
    type Value = luffer::Value;
    type Variable = luffer::Variable;

    fn parameter(&self) -> Self::Value {
        self.param(0)
    }

    fn int(&self, value: i64) -> Self::Value {
        (*self).int(I64, value)
    }

    fn apply(&self, operation: Operation, left: Self::Value, right: Self::Value) -> Self::Value {
        match operation {
            Operation::Add => self.add(left, right),
            Operation::Subtract => self.sub(left, right),
            Operation::Multiply => self.mul(left, right),
            Operation::And => self.and(left, right),
            Operation::Xor => self.xor(left, right),
            Operation::ShiftRight => self.shift_right(left, right),
        }
    }

    fn variable(&self, first: Self::Value) -> Self::Variable {
        (*self).variable(first)
    }

    fn get(&self, variable: Self::Variable) -> Self::Value {
        (*self).get(variable)
    }

    fn set(&self, variable: Self::Variable, value: Self::Value) {
        (*self).set(variable, value);
    }

    fn if_less(&self, left: Self::Value, right: Self::Value, then: impl FnOnce()) {
        self.if_then(self.lt(left, right), then);
    }

    fn count_to(&self, end: Self::Value, body: impl FnOnce(Self::Value)) {
        self.for_range((*self).int(I64, 0), end, body);
    }

    fn choose(&self, value: Self::Value, count: i64, mut arm: impl FnMut(i64)) {
        self.match_int(value, 0..count, |key| key.into_iter().for_each(&mut arm));
    }
}

pub struct CraneliftJit {
    module: JITModule,
    context: cranelift_codegen::Context,
    builder_context: FunctionBuilderContext,
}

impl CraneliftJit {
    pub fn new(effort: Effort) -> Result<Self> {
        let isa = effort.isa(Cpu::Host, RelocationModel::Jit)?;
        let mut builder = JITBuilder::with_isa(isa, cranelift_module::default_libcall_names());
        // A little quicker than the default provider.
        builder.memory_provider(Box::new(ArenaMemoryProvider::new_with_size(64 << 20)?));
        let module = JITModule::new(builder);
        Ok(Self { context: module.make_context(), module, builder_context: FunctionBuilderContext::new() })
    }
}

impl Jit for CraneliftJit {
    fn compile(&mut self, sample: Sample) -> Result<*const u8> {
        let Self { module, context, builder_context } = self;
        context.func.signature.params.push(AbiParam::new(types::I64));
        context.func.signature.returns.push(AbiParam::new(types::I64));
        let function = module.declare_anonymous_function(&context.func.signature)?;

        let mut b = FunctionBuilder::new(&mut context.func, builder_context);
        let entry = b.create_block();
        b.append_block_params_for_function_params(entry);
        enter(&mut b, entry);
        let builder = CraneliftBuilder { parameter: b.block_params(entry)[0], b: RefCell::new(b) };
        let result = sample.build(&builder);
        let mut b = builder.b.into_inner();
        b.ins().return_(&[result]);
        b.finalize(module.target_config());

        module.define_function(function, context)?;
        module.clear_context(context);
        module.finalize_definitions()?;
        Ok(module.get_finalized_function(function))
    }
}

struct CraneliftBuilder<'a> {
    b: RefCell<FunctionBuilder<'a>>,
    parameter: ir::Value,
}

/// Starts a block whose predecessors are all known. Sealing it this early is the quickest way to SSA.
fn enter(b: &mut FunctionBuilder, block: ir::Block) {
    b.switch_to_block(block);
    b.seal_block(block);
}

impl CraneliftBuilder<'_> {
    /// Goes on in a block that runs if `left < right`, and gives the block that runs if not.
    fn branch_on_less(&self, left: ir::Value, right: ir::Value) -> ir::Block {
        let b = &mut *self.b.borrow_mut();
        let (then, otherwise) = (b.create_block(), b.create_block());
        let less = b.ins().icmp(IntCC::SignedLessThan, left, right);
        b.ins().brif(less, then, &[], otherwise, &[]);
        enter(b, then);
        otherwise
    }

    fn jump(&self, target: ir::Block) {
        self.b.borrow_mut().ins().jump(target, &[]);
    }
}

impl Build for CraneliftBuilder<'_> {
    type Value = ir::Value;
    type Variable = cranelift_frontend::Variable;

    fn parameter(&self) -> ir::Value {
        self.parameter
    }

    fn int(&self, value: i64) -> ir::Value {
        self.b.borrow_mut().ins().iconst(types::I64, value)
    }

    fn apply(&self, operation: Operation, left: ir::Value, right: ir::Value) -> ir::Value {
        let b = &mut *self.b.borrow_mut();
        match operation {
            Operation::Add => b.ins().iadd(left, right),
            Operation::Subtract => b.ins().isub(left, right),
            Operation::Multiply => b.ins().imul(left, right),
            Operation::And => b.ins().band(left, right),
            Operation::Xor => b.ins().bxor(left, right),
            Operation::ShiftRight => b.ins().sshr(left, right),
        }
    }

    fn variable(&self, first: ir::Value) -> Self::Variable {
        let variable = self.b.borrow_mut().declare_var(types::I64);
        self.set(variable, first);
        variable
    }

    fn get(&self, variable: Self::Variable) -> ir::Value {
        self.b.borrow_mut().use_var(variable)
    }

    fn set(&self, variable: Self::Variable, value: ir::Value) {
        self.b.borrow_mut().def_var(variable, value);
    }

    fn if_less(&self, left: ir::Value, right: ir::Value, then: impl FnOnce()) {
        let after = self.branch_on_less(left, right);
        then();
        self.jump(after);
        enter(&mut self.b.borrow_mut(), after);
    }

    fn count_to(&self, end: ir::Value, body: impl FnOnce(ir::Value)) {
        let counter = self.variable(self.int(0));
        let header = self.b.borrow_mut().create_block();
        self.jump(header);
        self.b.borrow_mut().switch_to_block(header);
        let index = self.get(counter);
        let after = self.branch_on_less(index, end);
        body(index);
        self.set(counter, self.apply(Operation::Add, index, self.int(1)));
        self.jump(header);
        self.b.borrow_mut().seal_block(header);
        enter(&mut self.b.borrow_mut(), after);
    }

    fn choose(&self, value: ir::Value, count: i64, mut arm: impl FnMut(i64)) {
        let new_block = || self.b.borrow_mut().create_block();
        let (arms, after): (Vec<_>, _) = ((0..count).map(|key| (key, new_block())).collect(), new_block());
        let mut switch = Switch::new();
        arms.iter().for_each(|&(key, block)| switch.set_entry(key as u128, block));
        switch.emit(&mut self.b.borrow_mut(), value, after);
        for (key, block) in arms {
            enter(&mut self.b.borrow_mut(), block);
            arm(key);
            self.jump(after);
        }
        enter(&mut self.b.borrow_mut(), after);
    }
}
