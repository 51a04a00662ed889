//! The weights of branches that are merged or split. A pair is that of the edge that goes on, then of the exit.

use luffer_ir::{Block, Edge, Function};

/// What the weights of a merged branch add up to.
const WHOLE: u128 = 1 << 24;

/// The weights of a branch, with that of edge `onward` first.
pub(super) fn weights_from(function: &Function, block: Block, onward: usize) -> [u32; 2] {
    [onward, 1 - onward].map(|index| function.edges(block)[index].weight)
}

/// The weights of one branch that goes on where two in a row both do.
pub(super) fn in_series(first: [u32; 2], second: [u32; 2]) -> [u32; 2] {
    match (first, second) {
        // Whatever the other test does, the exit is at least as likely as this one says.
        ([0, 0], [onward, exit]) | ([onward, exit], [0, 0]) if onward <= exit => [onward, exit],
        ([0, 0], _) | (_, [0, 0]) => [0, 0],
        _ => {
            let total = |[onward, exit]: [u32; 2]| u128::from(onward) + u128::from(exit);
            let onward = u128::from(first[0]) * u128::from(second[0]) * WHOLE / (total(first) * total(second));
            [onward as u32, (WHOLE - onward) as u32]
        }
    }
}

/// The weights of two branches in a row that stand for one. Each is taken to cause half of the exits.
pub(super) fn split([onward, exit]: [u32; 2]) -> [[u32; 2]; 2] {
    let half = exit.div_ceil(2);
    [[onward.saturating_add(half), half], [onward, half]]
}

/// The weight of one edge that stands for several.
pub(in crate::scalar) fn total<'a>(edges: impl IntoIterator<Item = &'a Edge>) -> u32 {
    edges.into_iter().fold(0, |sum, edge| sum.saturating_add(edge.weight))
}
