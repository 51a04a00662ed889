//! The README's program, on Cranelift.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{AbiParam, InstBuilder, types::I64};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Linkage, Module, default_libcall_names};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut flags = settings::builder();
    flags.set("opt_level", "speed")?;
    let isa = cranelift_native::builder()?.finish(settings::Flags::new(flags))?;
    let mut module = JITModule::new(JITBuilder::with_isa(isa, default_libcall_names()));
    let mut context = module.make_context();
    context.func.signature.params.push(AbiParam::new(I64));
    context.func.signature.returns.push(AbiParam::new(I64));
    let factorial = module.declare_function("factorial", Linkage::Export, &context.func.signature)?;

    let mut scratch = FunctionBuilderContext::new();
    let mut b = FunctionBuilder::new(&mut context.func, &mut scratch);
    let [entry, header, body, exit] = [(); 4].map(|()| b.create_block());
    let [product, counter] = [(); 2].map(|()| b.declare_var(I64));
    b.append_block_params_for_function_params(entry);
    b.switch_to_block(entry);
    let limit = b.block_params(entry)[0];
    let (zero, one) = (b.ins().iconst(I64, 0), b.ins().iconst(I64, 1));
    b.def_var(product, one);
    b.def_var(counter, zero);
    b.ins().jump(header, &[]);
    b.switch_to_block(header);
    let (so_far, count) = (b.use_var(product), b.use_var(counter));
    let more = b.ins().icmp(IntCC::SignedLessThan, count, limit);
    b.ins().brif(more, body, &[], exit, &[]);
    b.switch_to_block(body);
    let count = b.ins().iadd(count, one);
    let next = b.ins().imul(so_far, count);
    b.def_var(product, next);
    b.def_var(counter, count);
    b.ins().jump(header, &[]);
    b.switch_to_block(exit);
    b.ins().return_(&[so_far]);
    b.seal_all_blocks();
    b.finalize(module.target_config());

    module.define_function(factorial, &mut context)?;
    module.finalize_definitions()?;
    let factorial: extern "C" fn(i64) -> i64 = unsafe { std::mem::transmute(module.get_finalized_function(factorial)) };
    println!("{}", factorial(10));
    Ok(())
}
