//! Which symbols' addresses a module may leave where the JIT cannot see them.

use luffer_ir::{Cfg, Definition, Function, HandleMap, Module, Opcode, Symbol, Value};

/// For each symbol, whether its address is used for more than to call it, to compare it or to reach its contents.
pub(super) fn escaping(module: &Module) -> HandleMap<Symbol, bool> {
    let mut escapes = HandleMap::filled(module.symbol_count(), false);
    let contents = module.symbols().filter_map(|(_, data)| data.global()?.data.as_ref());
    contents.flat_map(|data| &data.addresses).for_each(|address| escapes[address.symbol] = true);
    for body in module.bodies().filter(|body| body.symbols().next().is_some()) {
        follow_addresses(body, |symbol| escapes[symbol] = true);
    }
    escapes
}

fn follow_addresses(body: &Function, mut escape: impl FnMut(Symbol)) {
    let mut derived: HandleMap<Value, Option<Symbol>> = HandleMap::filled(body.value_count(), None);
    for inst in Cfg::new(body).order().iter().flat_map(|&block| body.insts(block)) {
        let origin = |value| match body.definition(body.resolve(value)) {
            Definition::Symbol(symbol, _) => Some(symbol),
            _ => derived[body.resolve(value)],
        };
        let (opcode, mut index) = (body.opcode(inst), 0);
        body.for_each_use(inst, |value| {
            origin(value).filter(|_| index >= harmless_operands(opcode)).into_iter().for_each(&mut escape);
            index += 1;
        });
        if matches!(opcode, Opcode::PtrAdd | Opcode::ThreadLocal) {
            derived[body.result(inst)] = origin(body.operands(inst)[0]);
        }
    }
}

/// How many of an operation's first operands it does not pass on, other than to a result that is followed.
fn harmless_operands(opcode: Opcode) -> usize {
    use Opcode::*;
    match opcode {
        Copy | Compare => 2,
        PtrAdd | ThreadLocal | Call | TryCall | TailCall | Load | Store | Fill | Prefetch => 1,
        AtomicLoad | AtomicStore | AtomicUpdate | CompareExchange => 1,
        _ => 0,
    }
}
