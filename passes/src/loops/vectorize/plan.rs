//! Decides whether a loop is vectorised, in how many lanes, and at what width each value is computed.
//!
//! A walk back from the stores and reductions finds the values that are data and not addresses, and how many of
//! their low bits matter. C computes bytes as `int`s, and only this gets them back into narrow lanes.

use super::memory::{Access, Dependences};
use crate::Context;
use crate::analysis::{Aliases, ColdBlocks, UseCounts};
use crate::loops::bypass::{body, live_out};
use crate::loops::counting::Counted;
use crate::loops::{Nest, copyable_size};
use luffer_ir::{BOOL, Condition, F32, Function, I32, Inst, InstData, Opcode, PTR, Type, Value};
use smallvec::SmallVec;

/// The largest loop that is looked at.
const LARGEST_LOOP: u32 = 120;
/// The most parameters that it may have.
const MOST_PARAMETERS: usize = 16;
/// A group of rounds that costs no more than this is doubled, up to [`MOST_DOUBLED_LANES`].
const DOUBLING_COST: u32 = 16;
const MOST_DOUBLED_LANES: u32 = 8;
/// The bits of a vector.
pub(super) const VECTOR_BITS: u32 = 128;

/// How a reduction combines two values.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Combination {
    /// `add`, `and`, `or` or `xor`.
    Operation(Opcode),
    /// `if a condition b { a } else { b }`: a minimum or maximum.
    Extreme(Condition),
}

/// A parameter that only gathers values, in an order that does not matter.
#[derive(Clone, Copy)]
pub(super) struct Reduction {
    pub(super) parameter: Value,
    pub(super) start: Value,
    pub(super) next: Value,
    pub(super) combination: Combination,
}

/// An instruction that gets a vector form.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub(super) inst: Inst,
    /// The bits of each lane that it works in.
    pub(super) width: u32,
}

/// All that is needed to vectorise one loop.
pub(super) struct Plan {
    pub(super) counted: Counted,
    pub(super) reductions: Vec<Reduction>,
    /// Both in the loop's order.
    pub(super) steps: Vec<Step>,
    pub(super) accesses: Vec<Access>,
    pub(super) dependences: Dependences,
    /// The rounds that run at once.
    pub(super) lanes: u32,
    /// 1 if the accesses move up, and -1 if they move down.
    pub(super) direction: i64,
    /// Whether all that is used after the loop is a counter or the result of a reduction.
    pub(super) may_finish: bool,
}

impl Plan {
    pub(super) fn make(counted: Counted, function: &mut Function, context: &Context<'_>, nest: &Nest) -> Option<Self> {
        copyable_size(function, function.insts(counted.header), LARGEST_LOOP)?;
        let reductions = find_reductions(function, &counted)?;
        let mut walk = Walk {
            function,
            nest,
            counted: &counted,
            demands: SmallVec::new(),
            accesses: Vec::new(),
            narrowest_exact: VECTOR_BITS,
        };
        let mut steps = walk.find_steps(&reductions)?;
        let Walk { mut accesses, narrowest_exact, .. } = walk;
        accesses.reverse();

        let moving = accesses.iter().filter(|access| access.direction != 0);
        let direction = moving.clone().next().map_or(1, |access| access.direction);
        if moving.clone().any(|access| access.direction != direction) {
            return None;
        }
        let moving = moving.map(|access| 8 * access.size);
        let narrowest = moving.chain(reductions.iter().map(|each| function.type_of(each.start).bits())).min()?;
        let narrowest = narrowest.min(narrowest_exact);
        steps.iter_mut().for_each(|step| step.width = step.width.max(narrowest));
        let mut lanes = VECTOR_BITS / narrowest;
        let cost = total_cost(function, &steps, lanes)?;
        // The scalar loop also pays for its counter and test in each round.
        if 4 * (cost + 2) > 3 * lanes * (steps.len() as u32 + 1)
            || context.analysis::<ColdBlocks>(function).contains(counted.header)
        {
            return None;
        }

        let dependences = Dependences::find(function, &context.analysis::<Aliases>(function), &accesses)?;
        let is_known = |&value: &Value| {
            counted.counters.iter().any(|each| value == each.parameter || value == each.next)
                || reductions.iter().any(|each| value == each.next)
        };
        let may_finish = live_out(function, &counted, &context.analysis::<UseCounts>(function)).iter().all(is_known);
        let rounds = counted.constant_rounds(function).map_or(u64::MAX, |rounds| rounds - u64::from(!may_finish));
        let most_lanes = dependences.most_lanes.min(rounds);
        if cost <= DOUBLING_COST && 2 * lanes <= MOST_DOUBLED_LANES && u64::from(2 * lanes) <= most_lanes {
            lanes *= 2;
        }
        (u64::from(lanes) <= most_lanes).then_some(Self {
            counted,
            reductions,
            steps,
            accesses,
            dependences,
            lanes,
            direction,
            may_finish,
        })
    }
}

/// `None` if some parameter is neither a counter nor a reduction.
fn find_reductions(function: &Function, counted: &Counted) -> Option<Vec<Reduction>> {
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
    let (mut comparisons, mut found) = (SmallVec::<[Value; 2]>::new(), None);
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
    let compare = function.data(function.defining_inst(select.operand(0))?);
    let condition = match (compare.operand(0), compare.operand(1)) {
        compared if compared == (select.operand(1), select.operand(2)) => compare.condition(),
        compared if compared == (select.operand(2), select.operand(1)) => compare.condition().swapped(),
        _ => return None,
    };
    let is_strict = matches!(condition.unsigned(), Condition::UnsignedLess | Condition::UnsignedGreater);
    (!condition.is_equality())
        .then(|| Combination::Extreme(if is_strict { condition } else { condition.inverse().swapped() }))
}

/// The walk back from the stores and reductions.
struct Walk<'a> {
    function: &'a Function,
    nest: &'a Nest,
    counted: &'a Counted,
    /// The values that are wanted as vectors, each with how many of its low bits matter.
    demands: SmallVec<[(Value, u32); 16]>,
    accesses: Vec<Access>,
    /// The least width of the floats, comparisons and shifts, none of which works in lanes wider than its type.
    narrowest_exact: u32,
}

fn is_lane(ty: Type) -> bool {
    ty == BOOL || Type::vector_of(ty).is_some()
}

impl Walk<'_> {
    fn demand(&mut self, value: Value, bits: u32) -> Option<()> {
        let ty = Some(self.function.type_of(value)).filter(|&ty| is_lane(ty))?;
        if ty.is_float() {
            self.narrowest_exact = self.narrowest_exact.min(ty.bits());
        }
        self.demands.push((value, bits.min(ty.bits())));
        Some(())
    }

    fn find_steps(&mut self, reductions: &[Reduction]) -> Option<Vec<Step>> {
        reductions.iter().try_for_each(|reduction| self.demand(reduction.next, u32::MAX))?;
        let insts: SmallVec<[Inst; 32]> = body(self.function, self.counted).collect();
        let mut steps = Vec::new();
        for &inst in insts.iter().rev() {
            let (data, results) = (self.function.data(inst), self.function.results(inst));
            let is_result = |value: &Value| results.clone().any(|result| result == *value);
            let demanded = self.demands.iter().filter(|(value, _)| is_result(value)).map(|&(_, bits)| bits).max();
            self.demands.retain(|(value, _)| !is_result(value));
            if demanded.is_some() || !data.is_removable() {
                steps.push(Step { inst, width: self.visit(inst, demanded.unwrap_or(0))?.next_power_of_two() });
            }
        }
        steps.reverse();
        Some(steps)
    }

    /// Passes a demand for `bits` of the result on to the operands, and gives the bits that the work takes.
    fn visit(&mut self, inst: Inst, bits: u32) -> Option<u32> {
        use Opcode::*;
        let (data, function) = (self.function.data(inst), self.function);
        let operands = function.operands(inst);
        let source = operands.first().map_or(PTR, |&operand| function.type_of(operand));
        let (needed, operands) = match data.opcode {
            Load | Store => {
                let ty = function.type_of(if data.opcode == Load { function.result(inst) } else { operands[1] });
                self.accesses.push(Access::read(function, self.nest, self.counted, inst).filter(|_| ty != BOOL)?);
                (ty.bits(), &operands[1..])
            }
            Add | Sub | Neg | And | Or | Xor | Not | Select | ZeroExtend | SignExtend | Truncate | Mul => {
                (bits, operands)
            }
            ShiftLeft | SignedShiftRight | UnsignedShiftRight => {
                let count = function.unsigned_constant(operands[1]).map(|count| count as u32 % source.bits());
                let needed = match count {
                    Some(count) if data.opcode == ShiftLeft => bits.max(count + 1),
                    Some(count) => (bits + count).min(source.bits()),
                    None => {
                        self.nest.is_invariant(function, self.counted.this, operands[1]).then_some(source.bits())?
                    }
                };
                (needed, &operands[..1])
            }
            Compare if source == BOOL => return None,
            SignedToFloat if source == I32 && function.type_of(function.result(inst)) == F32 => (32, operands),
            Compare | FloatCompare | Bitcast | FloatAdd | FloatSub | FloatMul | FloatDiv | FloatNeg | FloatAbs
            | Sqrt => (source.bits(), operands),
            _ => return None,
        };
        // A float is never cut short, even where it is only chosen.
        let needed = if data.opcode == Select && function.type_of(operands[1]).is_float() {
            function.type_of(operands[1]).bits()
        } else {
            needed
        };
        operands.iter().try_for_each(|&operand| self.demand(operand, needed))?;
        if matches!(data.opcode, Compare | ShiftLeft | SignedShiftRight | UnsignedShiftRight) {
            self.narrowest_exact = self.narrowest_exact.min(source.bits());
        }
        // No machine multiplies or shifts bytes well.
        let has_no_byte_form = matches!(data.opcode, Mul | ShiftLeft | SignedShiftRight | UnsignedShiftRight);
        (!has_no_byte_form || source.bits() > 8).then_some(if has_no_byte_form { needed.max(16) } else { needed })
    }
}

/// What a group of rounds costs, in simple vector instructions. `None` if something has no good vector form.
fn total_cost(function: &Function, steps: &[Step], lanes: u32) -> Option<u32> {
    use Opcode::*;
    let vectors = |width: u32| lanes * width / VECTOR_BITS;
    let mut cost = 0;
    for step in steps {
        let data = function.data(step.inst);
        let each = match (data.opcode, step.width) {
            (Mul | SignedShiftRight | Compare, 64) => return None,
            (Mul, 32) => 5,
            (Select, _) => 3,
            (Compare, _) if !data.condition().is_signed() && !data.condition().is_equality() => 3,
            (ZeroExtend | SignExtend | Truncate, _) => 0,
            _ => 1,
        };
        cost += each * vectors(step.width);
        for operand in function.operands(step.inst).iter().filter_map(|&operand| function.defining_inst(operand)) {
            if let Some(source) = steps.iter().find(|source| source.inst == operand) {
                // Each halving or doubling takes an instruction for each vector on its wider side.
                cost += 2 * vectors(source.width).abs_diff(vectors(step.width));
            }
        }
    }
    Some(cost)
}
