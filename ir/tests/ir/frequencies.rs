//! Frequencies, cold blocks and odds, against figures that follow from the weights.

use luffer_ir::{Block, Cfg, ColdBlocks, FlowGraph, Frequencies, Loops, Odds};
use std::ops::Range;

/// Each edge's source, target and weight, by source, and the block that stops.
struct Graph(&'static [(u32, u32, u32)], Option<u32>);

impl FlowGraph for Graph {
    fn edge_count(&self) -> usize {
        self.0.len()
    }

    fn edge_numbers(&self, block: Block) -> Range<usize> {
        self.0.partition_point(|edge| edge.0 < block.0)..self.0.partition_point(|edge| edge.0 <= block.0)
    }

    fn target(&self, edge: usize) -> Block {
        Block(self.0[edge].1)
    }

    fn weight(&self, edge: usize) -> u32 {
        self.0[edge].2
    }

    fn stops(&self, block: Block) -> bool {
        self.1 == Some(block.0)
    }

    fn calls(&self, _: Block) -> bool {
        false
    }
}

fn check(graph: &Graph, expected: &[f32], expected_cold: &[u32]) {
    let (mut cfg, mut loops) = (Cfg::default(), Loops::default());
    cfg.compute_graph(expected.len(), |block| &graph.0[graph.edge_numbers(block)], |edge| Block(edge.1));
    loops.compute_cycles(&cfg);
    let (mut frequencies, mut cold) = (Frequencies::default(), ColdBlocks::default());
    frequencies.estimate(graph, &cfg, &loops);
    cold.find(graph, &cfg);
    for (block, expected) in (0..).map(Block).zip(expected) {
        assert!((frequencies.of(block) - expected).abs() < 0.01, "{block:?} runs {} times", frequencies.of(block));
        assert_eq!(cold.contains(block), expected_cold.contains(&block.0), "{block:?}");
    }
}

#[test]
fn weights_give_the_rounds_of_nested_loops() {
    let edges = &[(0, 1, 0), (1, 2, 0), (2, 2, 3), (2, 3, 1), (3, 1, 9), (3, 4, 1)];
    check(&Graph(edges, None), &[1.0, 10.0, 40.0, 10.0, 1.0], &[]);
}

#[test]
fn a_loop_without_weights_is_rarely_left() {
    check(&Graph(&[(0, 1, 0), (1, 1, 0), (1, 2, 0)], None), &[1.0, 13.0, 1.0], &[]);
}

#[test]
fn what_is_unlikely_or_stops_is_cold() {
    check(&Graph(&[(0, 1, 1), (0, 2, 99), (1, 2, 0)], None), &[1.0, 0.01, 1.0], &[1]);
    check(&Graph(&[(0, 1, 0), (0, 3, 0), (1, 2, 0)], Some(2)), &[1.0, 0.0, 0.0, 1.0], &[1, 2]);
    // Unless there is no other way.
    check(&Graph(&[(0, 1, 0)], Some(1)), &[1.0, 1.0], &[]);
}

#[test]
fn a_branch_that_is_split_and_merged_keeps_its_odds() {
    let [first, second] = Odds::new(30, 10).split();
    let merged = first.in_series(second);
    assert_eq!(merged.taken, 3 * merged.other);
}
