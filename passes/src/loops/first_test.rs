//! `first-tests`: moves a test that can fail only in a loop's first round to before the loop.
//!
//! Such are a check of invariants, a check that the latch's own test implies, and a test for null of a pointer that
//! steps on from one that was used. **Needs** rotated loops. **Guarantees** that the loop is left where it was: the test
//! is the header's, and nothing before it has an effect. **Costs** a walk over the blocks if some header ends in a test
//! that an edge could decide, and for each of a few tests in a row, a copy of the header and a clean-up.

use super::counting::Counted;
use super::linear::Linear;
use super::tidy::CleanUp;
use super::{Nest, copyable_size};
use crate::Copier;
use crate::analysis::{Arrivals, NEAR, comparison_on_edge, open_test};
use crate::{Context, FunctionPass, Preserved};
use luffer_ir::{Block, Condition, Flags, Function, HandleMap, Inst, Loop, Opcode, Predecessor};

/// The largest header that is copied, and how many tests of one loop are moved.
const LARGEST_HEADER: u32 = 14;
const MOST_TESTS: usize = 3;
/// Among how many of a loop's instructions the use of a pointer is looked for.
const MOST_SEARCHED: usize = 128;

/// The pass, with its scratch memory.
#[derive(Default)]
pub(crate) struct FirstTests {
    /// For a header whose test may move, its edge that stays in the loop.
    staying: HandleMap<Block, Option<u32>>,
    /// The headers that some way back may leave.
    refused: Vec<Block>,
    arrivals: Arrivals,
    copier: Copier,
    clean_up: CleanUp,
}

impl FunctionPass for FirstTests {
    fn run(&mut self, function: &mut Function, context: &Context<'_>) -> Preserved {
        let mut preserved = Preserved::Everything;
        for _ in 0..MOST_TESTS {
            let Some(nest) = Nest::prepare(function, context) else { break };
            preserved = preserved.and(nest.preserved);
            if self.find_tests(function, context, &nest).is_some() {
                nest.loops.inner_to_outer().for_each(|this| self.move_test(function, &nest, this));
            }
            drop(nest);
            if self.copier.repair(function, context) == Preserved::Everything {
                break;
            }
            self.clean_up.run(function, context);
            preserved = Preserved::Graph;
        }
        preserved
    }
}

/// The header's edge that stays in the loop, if the other leaves it and the header may run twice.
fn staying_edge(function: &Function, context: &Context<'_>, nest: &Nest, this: Loop) -> Option<u32> {
    let header = nest.loops.header(this);
    let (terminator, edges) = (function.terminator(header), function.edges(header));
    let stays = edges.iter().position(|edge| nest.loops.contains(this, edge.target) && edge.target != header)?;
    let is_check = function.opcode(terminator) == Opcode::Branch && nest.is_exiting(function, this, header);
    is_check.then(|| copyable_size(function, context, function.insts(header), LARGEST_HEADER))??;
    function.insts(header).all(|inst| inst == terminator || function.data(inst).is_removable()).then_some(stays as u32)
}

/// `Some` if the header's edge is taken for any pointer but null, and that pointer is used in every round and moves by
/// little. It is then never null again.
fn tests_walking_pointer(function: &Function, nest: &Nest, this: Loop, edge: u32) -> Option<()> {
    let (condition, pointer, null) =
        comparison_on_edge(function, Predecessor { block: nest.loops.header(this), edge })?;
    if condition != Condition::NotEqual || function.unsigned_constant(null) != Some(0) {
        return None;
    }
    let is_near = |bytes: i64| bytes.unsigned_abs() < NEAR;
    let uses_it = |&inst: &Inst| {
        let data = function.data(inst);
        matches!(data.opcode, Opcode::Load | Opcode::Store)
            && !data.flags().has(Flags::VOLATILE | Flags::MAY_TRAP)
            && data.operand(0) == pointer
            && is_near(data.offset().into())
            && nest.runs_every_round(this, function.block_of(inst))
    };
    let (access, counted) =
        (nest.insts(function, this).take(MOST_SEARCHED).find(uses_it)?, Counted::find(function, nest, this)?);
    is_near(Linear::of_access(function, nest, &counted, access)?.constant_stride(&counted)?).then_some(())
}

impl FirstTests {
    fn find_tests(&mut self, function: &Function, context: &Context<'_>, nest: &Nest) -> Option<()> {
        self.staying.reset(function.block_count(), None);
        let mut may_be_of_null = None;
        for this in nest.loops.inner_to_outer() {
            let header = nest.loops.header(this);
            if let Some(is_of_null) = open_test(function, header)
                && let Some(stays) = staying_edge(function, context, nest, this)
            {
                self.staying[header] = Some(stays);
                may_be_of_null = Some(is_of_null || may_be_of_null == Some(true));
            }
        }
        let Self { staying, refused, arrivals, .. } = self;
        arrivals.walk(
            function,
            context,
            may_be_of_null?,
            |block| staying[block].is_some(),
            |edge, arrival| {
                if nest.dominators.dominates(arrival.block, edge.block) && arrival.way() != staying[arrival.block] {
                    refused.push(arrival.block);
                }
            },
        );
        for header in refused.drain(..) {
            let this = nest.loops.innermost(header).expect("a header is in its loop");
            staying[header] = staying[header].filter(|&edge| {
                !context.options.keep_null_checks && tests_walking_pointer(function, nest, this, edge).is_some()
            });
        }
        Some(())
    }

    /// A copy of the header makes the test, and then enters the loop as the preheader did.
    fn move_test(&mut self, function: &mut Function, nest: &Nest, this: Loop) {
        let header = nest.loops.header(this);
        let Some(stays) = self.staying[header].map(|index| index as usize) else { return };
        self.copier.start_region(function, &[header]);
        self.copier.copy(function, &[header]);
        let guard = self.copier.block(header);
        function.edges_mut(nest.preheader(this))[0].target = guard;
        let starts = function.parameters(guard).to_vec();
        function.redirect_edge(guard, stays, header, &starts);
        function.set_jump(header, function.edges(header)[stays]);
    }
}
