//! Lets a pass add code to a finished function through the builder: as a small function that is inlined at once.

use super::cost::Estimator;
use super::splice::{Callee, Splicer};
use crate::Cursor;
use luffer_ir::builder::Builder;
use luffer_ir::{BuildError, Cfg, Inst, Module, Opcode, Signature, Symbol, Type, Value};

/// Inserts what `build` writes before an instruction of a function, and gives the values that it passes to `ret`.
///
/// `build` gets `inputs`, which must be defined by then, as its parameters. It may branch, loop, and declare symbols.
/// On an error the function stays as it was. The results may be aliases, which the manager resolves after the pass.
///
/// ```
/// use luffer_ir::{Block, I64, Module, Signature};
///
/// let mut module = Module::new("demo");
/// let twice = module.define("twice", Signature::new([I64], [I64]), |b| b.ret([b.add(b.param(0), b.param(0))]))?;
/// let total = module.global("total", I64, 0)?;
/// let body = module.body(twice).unwrap();
/// let (first, argument) = (body.first_inst(Block::ENTRY).unwrap(), body.parameters(Block::ENTRY)[0]);
/// luffer_passes::insert_before(&mut module, twice, first, &[argument], &[], |b| {
///     b.store(b.address(total), b.add(b.load(I64, b.address(total)), b.param(0)));
///     b.ret([]);
/// })?;
/// assert!(luffer_ir::verify(&module).is_ok() && module.to_string().contains("store @total"));
/// # Ok::<(), luffer_ir::BuildError>(())
/// ```
#[track_caller]
pub fn insert_before(
    module: &mut Module,
    function: Symbol,
    before: Inst,
    inputs: &[Value],
    results: &[Type],
    build: impl FnOnce(&Builder),
) -> Result<Vec<Value>, BuildError> {
    let (caller, name) =
        (std::panic::Location::caller(), module.contains(function).then(|| module.symbol(function).name().to_owned()));
    let error = |message: &str| BuildError {
        function: name.clone(),
        operation: "insert_before",
        message: message.into(),
        caller,
    };
    let body =
        name.as_ref().and_then(|_| module.body(function)).ok_or_else(|| error("expected a function with a body"))?;
    if before.index() >= body.inst_count()
        || !body.is_placed(before)
        || inputs.iter().any(|input| input.index() >= body.value_count())
    {
        return Err(error("expected an instruction and values of this function"));
    }
    if !results.iter().all(|ty| ty.is_value()) {
        return Err(error("expected results of value types"));
    }
    let signature = Signature::new(inputs.iter().map(|&input| body.type_of(input)), results.iter().copied());
    let symbol = module.declare(&module.unique_name(".Linserted"), signature)?;
    let built = module.define_declared(symbol, build).map(|()| module.take_body(symbol).expect("it was just defined"));
    module.remove(symbol);
    let piece = built.map_err(|cause| BuildError { function: name.clone(), ..cause })?;
    let cfg = Cfg::new(&piece);
    let summary = Estimator::default().summarize(&piece, &cfg);
    if summary.is_impossible {
        piece.labels.iter().for_each(|&label| module.remove(label));
        return Err(error(
            "expected code that can be inlined: no labels, exception clauses or calls that return twice",
        ));
    }

    let mut body = module.take_body(function).expect("it was there above");
    let operands = [&[body.symbol_address(symbol, 0)], inputs].concat();
    let data = body.make(Opcode::Call, &operands).with_immediate(piece.signature.0);
    let call = Cursor::before(&mut body, before).inst(data, results);
    let callee = Callee { body: &piece, order: cfg.order(), has_alloca: summary.has_alloca, keeps_locations: false };
    Splicer::default().splice(&mut body, module, call, callee, &mut Vec::new());
    let values = body.results(call).map(|result| body.resolve(result)).collect();
    module.set_body(body);
    Ok(values)
}
