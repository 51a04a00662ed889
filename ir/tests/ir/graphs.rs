//! Dominators, loops and SSA construction on random graphs, each against its definition.

use luffer_ir::{Block, Cfg, Dominators, Function, I32, Loops, Module, Opcode, Signature, verify};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const VARIABLES: usize = 3;

/// For each block, the targets of its edges, and its accesses: copy one variable to another, or set it anew.
type Program = Vec<(Vec<usize>, Vec<(usize, Option<usize>)>)>;

fn programs() -> impl Strategy<Value = Program> {
    (2..14usize).prop_flat_map(|count| {
        let accesses = prop::collection::vec((0..VARIABLES, prop::option::of(0..VARIABLES)), 0..3);
        prop::collection::vec((prop::collection::vec(1..count, 1..4), accesses), count)
    })
}

/// Each access passes the value that it writes to a call, so that a walk can see it.
fn build(program: &Program) -> Function {
    let mut module = Module::new("graph");
    let symbol = module.define("f", Signature::new([I32], []), |b| {
        let observe = b.declare("observe", Signature::new([I32], []));
        let variables = [(); VARIABLES].map(|()| b.declare_variable(I32));
        let blocks: Vec<_> = [b.current_block()].into_iter().chain(program[1..].iter().map(|_| b.block())).collect();
        for (number, (targets, accesses)) in program.iter().enumerate() {
            b.switch_to(blocks[number]);
            for &(to, from) in accesses {
                let value = from.map_or(b.int(I32, number as i64 + 1), |from| b.get(variables[from]));
                b.set(variables[to], value);
                b.call(observe, [value]);
            }
            b.switch(b.param(0), (0..).zip(targets[1..].iter().map(|&target| blocks[target])), blocks[targets[0]]);
        }
    });
    verify(&module).unwrap();
    *module.take_body(symbol.unwrap()).unwrap()
}

fn reaches(function: &Function, from: Block, to: Block, avoiding: Block) -> bool {
    let (mut seen, mut work) = (vec![], vec![from]);
    while let Some(block) = work.pop() {
        if block != avoiding && !seen.contains(&block) {
            seen.push(block);
            work.extend(function.edges(block).iter().map(|edge| edge.target));
        }
    }
    seen.contains(&to)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(400) })]

    #[test]
    fn dominators_and_loops_match_their_definitions(program in programs()) {
        let function = build(&program);
        let cfg = Cfg::new(&function);
        let dominators = Dominators::new(&cfg);
        let loops = Loops::new(&cfg, &dominators);
        for &upper in cfg.order() {
            let sources = cfg.predecessors(upper).iter().map(|predecessor| predecessor.block);
            let latches: Vec<_> = sources.filter(|&source| dominators.dominates(upper, source)).collect();
            let found = loops.innermost(upper).filter(|&found| loops.header(found) == upper);
            prop_assert_eq!(found.is_some(), !latches.is_empty());
            for &lower in cfg.order() {
                prop_assert_eq!(dominators.dominates(upper, lower), !reaches(&function, Block::ENTRY, lower, upper));
                prop_assert_eq!(dominators.children(upper).any(|child| child == lower), dominators.parent(lower) == Some(upper));
                if let Some(found) = found {
                    let is_inside = lower == upper || latches.iter().any(|&latch| reaches(&function, lower, latch, upper));
                    prop_assert_eq!(loops.contains(found, lower), is_inside);
                    prop_assert_eq!(loops.blocks(found).contains(&lower), is_inside);
                }
            }
        }
    }

    #[test]
    fn ssa_gives_what_the_variables_held(program in programs(), choices in prop::collection::vec(0..12usize, 40)) {
        let function = build(&program);
        let (mut block, mut variables, mut values) = (Block::ENTRY, [0; VARIABLES], vec![0; function.value_count()]);
        for choice in choices {
            let read = |value| function.unsigned_constant(value).unwrap_or(values[luffer_ir::Value::index(value)]);
            let calls = function.insts(block).filter(|&inst| function.opcode(inst) == Opcode::Call);
            for (call, &(to, from)) in calls.zip(&program[block.index()].1) {
                variables[to] = from.map_or(block.index() as u64 + 1, |from| variables[from]);
                prop_assert_eq!(read(function.operands(call)[1]), variables[to]);
            }
            let edge = function.edges(block)[choice % function.edges(block).len()];
            let arguments: Vec<u64> = function.list(edge.arguments).iter().map(|&argument| read(argument)).collect();
            block = edge.target;
            function.parameters(block).iter().zip(arguments).for_each(|(parameter, bits)| values[parameter.index()] = bits);
        }
    }
}
