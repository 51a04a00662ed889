//! Shrinks a module while it keeps some property, such as showing a fault.
//!
//! Each kind of edit lists the places where it applies, and is tried on all of them at once, then on halves, and so on
//! down to single places. The rounds end when no edit is left that keeps the property. Every edit makes the module
//! smaller or plainer, so they do end.

use luffer_ir::{
    Block, Cfg, Data, Definition, Flags, Function, HandleMap, Inst, InstData, Location, Module, Opcode, Symbol,
    SymbolKind, Value,
};

/// A smaller module for which `is_interesting` still holds. It must hold for `module`, and sees only valid modules.
///
/// The edits do not keep the module's meaning, and can give it undefined behaviour. A test for wrong code should
/// therefore also ask that the interpreter runs it without an error.
pub fn reduce(mut module: Module, mut is_interesting: impl FnMut(&Module) -> bool) -> Module {
    let mut accepts = |candidate: &Module| luffer_ir::verify(candidate).is_ok() && is_interesting(candidate);
    loop {
        let mut has_shrunk = false;
        for find in FINDERS {
            has_shrunk |= try_edits(&mut module, find, &mut accepts);
        }
        if !has_shrunk {
            return module;
        }
    }
}

/// One small change. All but the last three are to the body of the symbol that they are listed with.
#[derive(Clone, Copy)]
enum Edit {
    /// The block returns zeros, in place of all that it does.
    Return(Block),
    /// The block jumps along this one of its edges.
    Jump(Block, usize),
    /// The block takes in the one that it jumps to.
    Merge(Block),
    /// The instruction goes, and its results become zero.
    Delete(Inst),
    /// The instruction goes, and this operand stands for its first result.
    Forward(Inst, usize),
    /// The block parameter goes, and becomes zero.
    DropParameter(Block, Value),
    /// The instruction loses its promises and its source location.
    Strip(Inst),
    ClearData,
    DropInitializer,
    Remove,
}

type Edits = Vec<(Symbol, Edit)>;

/// The kinds of edit, those that remove most first.
const FINDERS: [fn(&Module) -> Edits; 12] = [
    |module| {
        in_blocks(module, |function, _, block| {
            (block == Block::ENTRY && does_something(function, block)).then_some(Edit::Return(block))
        })
    },
    unused_symbols,
    |module| in_blocks(module, |function, _, block| (function.edges(block).len() > 1).then_some(Edit::Jump(block, 0))),
    |module| {
        in_blocks(module, |function, _, block| {
            function.edges(block).len().checked_sub(1).filter(|&last| last > 0).map(|last| Edit::Jump(block, last))
        })
    },
    |module| in_blocks(module, |function, _, block| (!function.edges(block).is_empty()).then_some(Edit::Return(block))),
    |module| {
        in_instructions(module, |function, inst| (!function.opcode(inst).is_terminator()).then_some(Edit::Delete(inst)))
    },
    |module| in_instructions(module, |function, inst| forwardable(function, inst).next()),
    |module| in_instructions(module, |function, inst| forwardable(function, inst).nth(1)),
    |module| {
        in_blocks(module, |function, _, block| {
            let parameters = if block == Block::ENTRY { &[] } else { function.parameters(block) };
            parameters.iter().map(|&parameter| Edit::DropParameter(block, parameter)).collect::<Vec<_>>()
        })
    },
    |module| in_blocks(module, |function, cfg, block| only_successor(function, cfg, block).map(|_| Edit::Merge(block))),
    |module| {
        in_instructions(module, |function, inst| {
            (function.data(inst).flags().has(Flags::PROMISES) || function.location(inst) != Location::NONE)
                .then_some(Edit::Strip(inst))
        })
    },
    |module| {
        let has_data = |data: &luffer_ir::SymbolData| {
            data.global().and_then(|global| global.data.as_ref()).is_some_and(|data| !data.is_zero())
        };
        let globals = module.symbols().filter(|(_, data)| has_data(data)).map(|(symbol, _)| (symbol, Edit::ClearData));
        let initializers = module.constructors.iter().chain(&module.destructors);
        globals.chain(initializers.map(|each| (each.function, Edit::DropInitializer))).collect()
    },
];

fn try_edits(module: &mut Module, find: fn(&Module) -> Edits, accepts: &mut impl FnMut(&Module) -> bool) -> bool {
    let (mut edits, mut has_shrunk) = (find(module), false);
    let mut size = edits.len();
    while size > 0 {
        // From the end, so that uses go before their definitions.
        let mut end = edits.len();
        while end > 0 {
            let (start, mut candidate) = (end.saturating_sub(size), module.clone());
            edits[start..end].iter().rev().for_each(|&(symbol, edit)| apply(&mut candidate, symbol, edit));
            for symbol in module.bodies().map(|function| function.symbol) {
                candidate.body_mut(symbol).map(Function::resolve_aliases);
            }
            if accepts(&candidate) {
                (edits, has_shrunk) = (find(&candidate), true);
                *module = candidate;
            }
            end = start.min(edits.len());
        }
        size = (size / 2).min(edits.len());
    }
    has_shrunk
}

fn in_blocks<I: IntoIterator<Item = Edit>>(module: &Module, find: impl Fn(&Function, &Cfg, Block) -> I) -> Edits {
    let mut edits = Edits::new();
    for function in module.bodies() {
        let cfg = Cfg::new(function);
        edits.extend(
            cfg.order().iter().flat_map(|&block| find(function, &cfg, block)).map(|edit| (function.symbol, edit)),
        );
    }
    edits
}

fn in_instructions(module: &Module, find: impl Fn(&Function, Inst) -> Option<Edit>) -> Edits {
    in_blocks(module, |function, _, block| {
        function.insts(block).filter_map(|inst| find(function, inst)).collect::<Vec<_>>()
    })
}

fn does_something(function: &Function, block: Block) -> bool {
    function.first_inst(block).is_some_and(|inst| function.opcode(inst) != Opcode::Return)
}

fn forwardable(function: &Function, inst: Inst) -> impl Iterator<Item = Edit> {
    let ty = function.results(inst).next().map(|result| function.type_of(result));
    let operands = function.operands(inst).iter().enumerate();
    operands
        .filter(move |(_, operand)| Some(function.type_of(**operand)) == ty)
        .map(move |(index, _)| Edit::Forward(inst, index))
}

/// The block that `block` jumps to, if nothing else leads there.
fn only_successor(function: &Function, cfg: &Cfg, block: Block) -> Option<Block> {
    let is_jump = function.opcode(function.terminator(block)) == Opcode::Jump;
    function.edges(block).first().map(|edge| edge.target).filter(|&next| is_jump && cfg.predecessors(next).len() == 1)
}

/// The symbols that no other mentions.
fn unused_symbols(module: &Module) -> Edits {
    let mut is_used = HandleMap::filled(module.symbol_count(), false);
    for (symbol, data) in module.symbols() {
        let mut mention = |other: Symbol| is_used[other] |= other != symbol;
        if let SymbolKind::Alias(target) = data.kind {
            mention(target);
        }
        for address in data.global().and_then(|global| global.data.as_ref()).iter().flat_map(|data| &data.addresses) {
            [address.symbol].into_iter().chain(address.minus).for_each(&mut mention);
        }
        let Some(function) = module.body(symbol) else { continue };
        let mut has_indirect_jump = false;
        for inst in Cfg::new(function).order().iter().flat_map(|&block| function.insts(block)) {
            has_indirect_jump |= function.opcode(inst) == Opcode::IndirectJump;
            function.for_each_use(inst, |value| {
                if let Definition::Symbol(other, _) = function.definition(value) {
                    mention(other);
                }
            });
        }
        function.labels.iter().copied().filter(|_| has_indirect_jump).for_each(mention);
    }
    module.symbols().filter(|&(symbol, _)| !is_used[symbol]).map(|(symbol, _)| (symbol, Edit::Remove)).collect()
}

fn apply(module: &mut Module, symbol: Symbol, edit: Edit) {
    match edit {
        Edit::ClearData => {
            module.symbol_mut(symbol).global_mut().into_iter().for_each(|global| global.data = Some(Data::default()))
        }
        Edit::DropInitializer => {
            module.constructors.retain(|each| each.function != symbol);
            module.destructors.retain(|each| each.function != symbol);
        }
        Edit::Remove => {
            if let SymbolKind::Label(owner) = module.symbol(symbol).kind {
                module
                    .body_mut(owner)
                    .into_iter()
                    .for_each(|function| function.labels.retain(|&label| label != symbol));
            }
            module.remove(symbol);
        }
        _ => {
            let Some(mut function) = module.take_body(symbol) else { return };
            edit_body(module, &mut function, edit);
            module.set_body(function);
        }
    }
}

fn edit_body(module: &Module, function: &mut Function, edit: Edit) {
    let make_zero = |function: &mut Function, value: Value| {
        let zero = function.constant(function.type_of(value), 0);
        function.replace(value, zero);
    };
    match edit {
        Edit::Return(block) => {
            let types = module.signature(function.signature).value_results();
            let zeros: Vec<Value> = types.map(|ty| function.constant(ty, 0)).collect();
            let data = function.make(Opcode::Return, &zeros);
            function.set_terminator(block, data, &[]);
            while block == Block::ENTRY && does_something(function, block) {
                function.first_inst(block).into_iter().for_each(|inst| function.remove(inst));
            }
        }
        Edit::Jump(block, edge) => drop(function.set_jump(block, function.edges(block)[edge])),
        Edit::Merge(block) => merge(function, block),
        Edit::Delete(inst) | Edit::Forward(inst, _) => {
            let mut results = function.results(inst);
            if let Edit::Forward(_, operand) = edit {
                function.replace(results.next().unwrap_or(Value(0)), function.operands(inst)[operand]);
            }
            results.for_each(|result| make_zero(function, result));
            function.remove(inst);
        }
        Edit::DropParameter(block, parameter) => {
            let position = function.parameters(block).iter().position(|&each| each == parameter);
            for from in function.all_blocks() {
                for edge in 0..function.edges(from).len() {
                    if function.edges(from)[edge].target == block {
                        function.retain_edge_arguments(from, edge, |index| Some(index) != position);
                    }
                }
            }
            function.retain_parameters(block, |index| Some(index) != position);
            make_zero(function, parameter);
        }
        Edit::Strip(inst) => {
            let data: &mut InstData = function.data_mut(inst);
            data.drop_flags(Flags::PROMISES);
            function.set_location(inst, Location::NONE);
        }
        Edit::ClearData | Edit::DropInitializer | Edit::Remove => {}
    }
}

/// Edits are applied last first, so the block that is taken in has not moved yet.
fn merge(function: &mut Function, block: Block) {
    let edge = function.edges(block)[0];
    let (parameters, arguments) = (function.parameters(edge.target).to_vec(), function.list(edge.arguments).to_vec());
    function.retain_parameters(edge.target, |_| false);
    parameters.into_iter().zip(arguments).for_each(|(parameter, argument)| function.replace(parameter, argument));
    function.remove(function.terminator(block));
    function.first_inst(edge.target).into_iter().for_each(|first| function.move_tail(first, block));
}
