//! Finds the parameters of a loop that only gather values: sums, bitwise combinations, minima and maxima of integers,
//! and flags.

use crate::analysis::comparison_of_arms;
use crate::loops::counting::Counted;
use luffer_ir::{Condition, Function, InstData, Opcode, Value};
use smallvec::SmallVec;

/// The most parameters that a vectorised loop may have.
const MOST_PARAMETERS: usize = 16;

/// How a reduction combines two values.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Combination {
    /// `add`, `and`, `or` or `xor`.
    Operation(Opcode),
    /// `if a condition b { a } else { b }`: a minimum or maximum.
    Extreme(Condition),
    /// The start, unless some round has put this invariant in its place.
    Flag(Value),
}

/// A parameter that only gathers values, in an order that does not matter.
#[derive(Clone, Copy)]
pub(super) struct Reduction {
    pub(super) parameter: Value,
    pub(super) start: Value,
    pub(super) next: Value,
    pub(super) combination: Combination,
}

/// `None` if some parameter is neither a counter nor a reduction.
pub(super) fn find_reductions(function: &Function, counted: &Counted) -> Option<Vec<Reduction>> {
    let parameters = Some(function.parameters(counted.header)).filter(|all| all.len() <= MOST_PARAMETERS)?;
    let nexts = function.edge_arguments(counted.header, counted.latch.edge as usize);
    let carried = parameters.iter().zip(function.edge_arguments(counted.preheader, 0)).zip(nexts);
    let reduction = |((&parameter, &start), &next): ((&Value, &Value), &Value)| {
        let ty = function.type_of(parameter);
        if !ty.is_int() || ty.bits() > 64 {
            return None;
        }
        let (combination, chain) = find_chain(function, counted, parameter, next)?;
        let is_shared = nexts.iter().filter(|next| chain.contains(next)).count() > 1;
        (!is_shared).then_some(Reduction { parameter, start, next, combination })
    };
    carried.filter(|((parameter, _), _)| counted.counter(**parameter).is_none()).map(reduction).collect()
}

/// Follows a parameter to all the values that depend on it. Each must be the parameter combined with values that do
/// not, or a choice between two such, so that the lanes can gather apart and be combined at the end.
fn find_chain(
    function: &Function,
    counted: &Counted,
    parameter: Value,
    next: Value,
) -> Option<(Combination, SmallVec<[Value; 8]>)> {
    let mut chain = SmallVec::<[Value; 8]>::from_slice(&[parameter]);
    let (mut comparisons, mut found) = (SmallVec::<[Value; 8]>::new(), None);
    for inst in function.insts(counted.header) {
        let (data, operands) = (function.data(inst), function.operands(inst));
        let is_chained = |index: usize| chain.contains(&operands[index]);
        if !operands.iter().any(|operand| chain.contains(operand) || comparisons.contains(operand)) {
            continue;
        }
        let combination = match data.opcode {
            Opcode::Add | Opcode::And | Opcode::Or | Opcode::Xor if is_chained(0) != is_chained(1) => {
                Some(Combination::Operation(data.opcode))
            }
            Opcode::Sub if !is_chained(1) => Some(Combination::Operation(Opcode::Add)),
            Opcode::Compare => {
                comparisons.push(function.result(inst));
                continue;
            }
            Opcode::Select if comparisons.contains(&operands[0]) && is_chained(1) != is_chained(2) => {
                Some(extreme(function, data)?)
            }
            Opcode::Select if !comparisons.contains(&operands[0]) && is_chained(1) && is_chained(2) => None,
            Opcode::Select if !comparisons.contains(&operands[0]) => {
                let other = operands[if is_chained(1) { 2 } else { 1 }];
                Some((function.defining_block(other) != Some(counted.header)).then_some(Combination::Flag(other))?)
            }
            _ => return None,
        };
        if combination.is_some_and(|combination| *found.get_or_insert(combination) != combination) {
            return None;
        }
        chain.push(function.result(inst));
    }
    chain.contains(&next).then_some((found?, chain))
}

/// The minimum or maximum that a `select` is, in the one form that all its spellings share.
fn extreme(function: &Function, select: &InstData) -> Option<Combination> {
    let condition = comparison_of_arms(function, select)?;
    let is_strict = matches!(condition.unsigned(), Condition::UnsignedLess | Condition::UnsignedGreater);
    (!condition.is_equality())
        .then(|| Combination::Extreme(if is_strict { condition } else { condition.inverse().swapped() }))
}
