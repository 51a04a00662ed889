//! What of a nest is needed: by its stores, and by the code after it.

use super::tree::{Node, Operand, Scalar, Step, for_each_step};
use crate::Context;
use crate::analysis::Uses;
use crate::loops::Nest;
use hashbrown::{HashMap, HashSet};
use luffer_ir::{Edge, Function, Loop, Value};

/// The values of a nest that are used after it.
pub(super) fn used_after(
    function: &Function,
    context: &Context<'_>,
    nest: &Nest,
    root: Loop,
    exit: Edge,
) -> Vec<Value> {
    let uses = context.analysis::<Uses>(function);
    let is_used = |value: &Value| {
        let mut blocks = uses.of(*value).iter().map(|&user| function.block_of(user));
        function.list(exit.arguments).contains(value) || blocks.any(|block| !nest.loops.contains(root, block))
    };
    let parameters = nest.loops.blocks(root).iter().flat_map(|&block| function.parameters(block)).copied();
    parameters.chain(nest.insts(function, root).flat_map(|inst| function.results(inst))).filter(is_used).collect()
}

/// The scalars that reach a store or a result. `None` if something unknown does.
pub(super) fn needed_scalars(tree: &[Node], results: &[(Value, Scalar)]) -> Option<HashSet<Scalar>> {
    let (mut sources, mut pending) = (HashMap::<Scalar, Vec<Operand>>::new(), Vec::new());
    pending.extend(results.iter().map(|result| Operand::Scalar(result.1)));
    for_each_step(tree, 0, &mut |step, _| {
        let (condition, step) =
            if let Step::If(condition, _, inner) = step { (Some(*condition), &**inner) } else { (None, step) };
        match step {
            Step::Compute(_, _, result, operands) => sources.entry(*result).or_default().extend_from_slice(operands),
            Step::Assign(pairs) => pairs.iter().for_each(|pair| sources.entry(pair.0).or_default().push(pair.1)),
            Step::Store(_, value) => pending.extend(condition.into_iter().chain([*value])),
            Step::Load(_, result) => sources.entry(*result).or_default().extend(condition),
            Step::If(..) => unreachable!("conditions do not nest"),
        }
    });
    let mut needed = HashSet::new();
    while let Some(operand) = pending.pop() {
        match operand {
            Operand::Unknown => return None,
            Operand::Scalar(scalar) if needed.insert(scalar) => {
                pending.extend(sources.get(&scalar).into_iter().flatten())
            }
            _ => {}
        }
    }
    Some(needed)
}

/// Drops the steps that only made addresses and tests. `None` if that leaves a loop empty.
pub(super) fn prune(nodes: &mut Vec<Node>, needed: &HashSet<Scalar>) -> Option<()> {
    for node in nodes.iter_mut() {
        match node {
            Node::Steps(steps) => steps.retain_mut(|step| match step {
                Step::Compute(_, _, result, _) | Step::Load(_, result) => needed.contains(result),
                Step::Store(..) => true,
                Step::If(_, _, inner) => !matches!(**inner, Step::Load(_, result) if !needed.contains(&result)),
                Step::Assign(pairs) => {
                    pairs.retain(|pair| needed.contains(&pair.0));
                    !pairs.is_empty()
                }
            }),
            Node::Loop(inner) => {
                inner.carried.retain(|scalar| needed.contains(scalar));
                prune(&mut inner.body, needed)?;
            }
        }
    }
    nodes.retain(|node| !matches!(node, Node::Steps(steps) if steps.is_empty()));
    (!nodes.is_empty()).then_some(())
}
