//! A function's body.
//!
//! One of Luffer's blocks may become several of LLVM's. So an edge with arguments has a block of its own, which the
//! target's phis can name before the text has got that far.

use crate::code::Code;
use crate::convention::Lowered;
use crate::types::{Operand, Ty, listed};
use crate::{Appendix, Context, Written, put};
use luffer_ir::family::{Addressing, Calling, Cast, Choice, FloatUnary, Fused, Query, Resize, Terminator, Variadic};
use luffer_ir::{Block, Cfg, Definition, Family, Function, HandleMap, Inst, InstData, Opcode, Value};

/// A range of cases with fewer values than this is listed, and a longer one is tested by itself.
const LONGEST_LISTED: u64 = 64;

pub(crate) struct Writer<'a, 'out> {
    pub context: Context<'a>,
    pub function: &'a Function,
    pub code: Code<'out>,
    pub register_bits: u32,
    /// Where its own results go, if they are in memory or are an aggregate.
    pub result_address: Option<Operand>,
    pins_floats: bool,
    /// What stands for each parameter and result that has been written.
    values: HandleMap<Value, Option<Operand>>,
    /// For each block, where it is reached from and with what.
    incoming: HandleMap<Block, Vec<(String, Vec<Operand>)>>,
}

/// The name of the block of an edge.
pub(crate) fn edge_name(block: Block, edge: usize) -> String {
    format!("%e{}.{edge}", block.0)
}

/// Appends a body, in its braces.
pub(crate) fn write<'a>(
    out: &mut String,
    appendix: &mut Appendix,
    context: Context<'a>,
    function: &'a Function,
    lowered: &Lowered<'a>,
) -> Written<()> {
    let (attributes, cfg) = (context.module.symbol(function.symbol).attributes(), Cfg::new(function));
    let mut writer = Writer {
        context,
        function,
        code: Code::new(appendix),
        register_bits: context.register_bits(function.symbol),
        result_address: None,
        pins_floats: attributes.trapping_math,
        values: HandleMap::filled(function.value_count(), None),
        incoming: HandleMap::filled(function.block_count(), Vec::new()),
    };
    for (slot, data) in function.slots.iter() {
        put!(writer.code.frame, "  %s{} = alloca [{} x i8], align {}\n", slot.0, data.size, data.alignment);
    }
    let bodies = cfg.order().iter().map(|&block| writer.block(block, lowered)).collect::<Written<Vec<String>>>()?;
    put!(*out, " {{\n{}  br label %b0\n", writer.code.frame);
    for (&block, body) in cfg.order().iter().zip(bodies) {
        put!(*out, "b{}:\n", block.0);
        for (index, parameter) in function.parameters(block).iter().enumerate().filter(|_| block != Block::ENTRY) {
            let incoming =
                writer.incoming[block].iter().map(|(from, values)| format!("[ {}, {from} ]", values[index].text));
            put!(*out, "  %v{} = phi {} {}\n", parameter.0, Ty::from(function.type_of(*parameter)), listed(incoming));
        }
        *out += &body;
    }
    *out += "}\n\n";
    Ok(())
}

impl Writer<'_, '_> {
    fn block(&mut self, block: Block, lowered: &Lowered<'_>) -> Written<String> {
        let function = self.function;
        self.code.block = format!("%b{}", block.0);
        let named = |value: &Value| Operand { ty: function.type_of(*value).into(), text: format!("%v{}", value.0) };
        let parameters = function.parameters(block);
        let values = if block == Block::ENTRY { self.receive(lowered) } else { parameters.iter().map(named).collect() };
        parameters.iter().zip(values).for_each(|(&parameter, value)| self.values[parameter] = Some(value));
        for inst in function.insts(block) {
            self.code.location = self.code.appendix.lines.location(function.location(inst));
            let operands = self.operands(function.operands(inst));
            if let Family::Terminator(terminator) = function.opcode(inst).family() {
                self.terminator(terminator, inst, &operands, lowered)?;
            } else {
                let results = self.instruction(inst, operands)?;
                debug_assert_eq!(results.len(), function.results(inst).len());
                function.results(inst).zip(results).for_each(|(result, value)| self.values[result] = Some(value));
            }
        }
        for (index, edge) in function
            .edges(block)
            .iter()
            .enumerate()
            .filter(|(index, _)| self.has_block(block, *index))
            .collect::<Vec<_>>()
        {
            self.code.start(&edge_name(block, index));
            let arguments = self.operands(function.list(edge.arguments));
            self.incoming[edge.target].push((edge_name(block, index), arguments));
            self.code.effect(format_args!("br label %b{}", edge.target.0));
        }
        Ok(std::mem::take(&mut self.code.text))
    }

    fn operands(&mut self, values: &[Value]) -> Vec<Operand> {
        let function = self.function;
        let operand = |&value: &Value| match (function.definition(value), function.vector_bits(value)) {
            (_, Some(bits)) => Ty::of_bits(function.type_of(value), &bits),
            (Definition::Symbol(symbol, offset), _) => self.context.address(symbol, offset),
            (Definition::Slot(slot, offset), _) => {
                self.code.offset(&Operand { ty: Ty::POINTER, text: format!("%s{}", slot.0) }, offset)
            }
            _ => self.values[value].clone().expect("a definition comes before its uses"),
        };
        values.iter().map(operand).collect()
    }

    /// A label's address is that of its edge.
    fn has_block(&self, block: Block, edge: usize) -> bool {
        let function = self.function;
        !function.edges(block)[edge].arguments.is_empty()
            || function.opcode(function.terminator(block)) == Opcode::IndirectJump
    }

    fn terminator(
        &mut self,
        terminator: Terminator,
        inst: Inst,
        operands: &[Operand],
        lowered: &Lowered<'_>,
    ) -> Written<()> {
        let (block, edges) = (self.function.block_of(inst), self.function.edges(self.function.block_of(inst)));
        let name = |edge: usize| {
            if self.has_block(block, edge) { edge_name(block, edge) } else { format!("%b{}", edges[edge].target.0) }
        };
        let labels: Vec<String> = (0..edges.len()).map(|edge| format!("label {}", name(edge))).collect();
        match terminator {
            Terminator::Jump => self.code.effect(format_args!("br {}", labels[0])),
            Terminator::Branch => {
                let weights = match [edges[0].weight, edges[1].weight] {
                    [0, 0] => String::new(),
                    [taken, other] => format!(", !prof {}", self.code.appendix.lines.weights(taken, other)),
                };
                self.code.effect(format_args!("br {}, {}{weights}", operands[0], listed(&labels)))
            }
            Terminator::Switch => self.switch(inst, &operands[0], &labels),
            Terminator::IndirectJump => {
                self.code.effect(format_args!("indirectbr {}, [{}]", operands[0], listed(&labels)))
            }
            Terminator::Return => self.return_values(lowered, operands),
            Terminator::TailCall => _ = self.call(inst, operands)?,
            Terminator::Trap => self.code.trap(),
            Terminator::Unreachable => self.code.effect("unreachable"),
        }
        Ok(())
    }

    fn switch(&mut self, inst: Inst, value: &Operand, labels: &[String]) {
        let mut listed = String::new();
        for case in self.function.cases(inst) {
            let label = &labels[case.edge as usize];
            if case.high - case.low < LONGEST_LISTED {
                (case.low..=case.high)
                    .for_each(|number| put!(listed, "\n    {}, {label}", value.ty.constant(number.into())));
                continue;
            }
            let (above, next) = (self.code.binary_with("sub", value, case.low.into()), self.code.fresh());
            let is_within = self.code.compare_with("ule", &above, (case.high - case.low).into());
            self.code.effect(format_args!("br {is_within}, {label}, label {next}"));
            self.code.start(&next);
        }
        self.code.effect(format_args!("switch {value}, {} [{listed}\n  ]", labels[0]));
    }

    fn instruction(&mut self, inst: Inst, mut operands: Vec<Operand>) -> Written<Vec<Operand>> {
        let (function, data) = (self.function, self.function.data(inst));
        let to = function.results(inst).next().map_or(Ty::I8, |result| function.type_of(result).into());
        if self.pins_floats && self.may_raise_flags(data) {
            operands[0] = self.pinned(&operands[0]);
        }
        Ok(match data.opcode.family() {
            Family::Checked(operation) => self.code.checked(operation, &operands[0], &operands[1]),
            Family::MaskedAccess(operation) => self.code.masked_access(operation, data, &operands, to),
            Family::MemoryOperation(operation) => self.code.memory_operation(operation, data, &operands, to),
            Family::Atomic(operation) => self.code.atomic(operation, data, &operands, to),
            Family::FrameOperation(operation) => self.code.frame_operation(operation, data, &operands)?,
            Family::Variadic(operation) => self.variadic(operation, inst, &operands),
            Family::Calling(Calling::Call | Calling::TryCall) => self.call(inst, &operands)?,
            Family::Calling(Calling::InlineAssembly | Calling::PureAssembly) => self.assembly(inst, &operands)?,
            _ => vec![self.computation(inst, &operands, to)],
        })
    }

    fn may_raise_flags(&self, data: &InstData) -> bool {
        use Family::*;
        data.opcode == Opcode::FloatCompare
            || matches!(
                data.opcode.family(),
                FloatBinary(_) | FloatUnary(_) | Rounding(_) | FloatExtreme(_) | Fused(_) | ToFloat(_) | ToInteger(_)
            )
    }

    fn variadic(&mut self, operation: Variadic, inst: Inst, operands: &[Operand]) -> Vec<Operand> {
        match operation {
            Variadic::VaStart => self.code.intrinsic_effect("va_start.p0", &[&operands[0]]),
            Variadic::VaArg => {
                let ty = self.function.type_of(self.function.result(inst));
                let address = self.next_argument(&operands[0], ty);
                return vec![self.code.load("", ty.into(), &address)];
            }
            Variadic::VaArgAggregate => {
                let ty = self.function.data(inst).aggregate_type();
                let address = self.next_argument(&operands[0], ty);
                self.code.copy(&operands[1], &address, self.context.module.types.size(ty));
            }
        }
        Vec::new()
    }

    /// An operation with one result and at least one operand.
    fn computation(&mut self, inst: Inst, operands: &[Operand], to: Ty) -> Operand {
        let (function, data, code) = (self.function, self.function.data(inst), &mut self.code);
        let (a, b, flags) = (&operands[0], &operands[operands.len().min(2) - 1], data.flags());
        match data.opcode.family() {
            Family::IntegerBinary(operation) => code.integer_binary(operation, flags, a, b),
            Family::IntegerUnary(operation) => code.integer_unary(operation, flags, a),
            Family::Division(operation) => code.division(operation, flags, a, b),
            Family::HighProduct(operation) => code.high_product(operation, a, b),
            Family::Shift(operation) => code.shift(operation, flags, a, b),
            Family::BitOperation(operation) => code.bit_operation(operation, flags, a),
            Family::IntegerCompound(operation) => code.compound(operation, a, b),
            Family::FloatBinary(_) => code.float_binary(data, a, b),
            Family::FloatUnary(FloatUnary::Sqrt) => code.intrinsic("sqrt", &[a]),
            Family::Rounding(operation) => code.rounding(operation, a),
            Family::FloatExtreme(operation) => code.float_extreme(operation, a, b),
            Family::Fused(Fused::FusedMulAdd) => code.intrinsic("fma", &[a, b, &operands[2]]),
            Family::FloatSign(operation) => code.float_sign(operation, a, b),
            Family::Comparison(operation) => code.comparison(operation, data, a, b),
            Family::Choice(Choice::Select) => code.select(a, b, &operands[2]),
            Family::Choice(Choice::Blend) => {
                let on = code.is_on(a);
                code.select(&on, b, &operands[2])
            }
            Family::Query(Query::IsConstant) => code.intrinsic_value(to, "is.constant.i64", &[a]),
            Family::Query(Query::ObjectSize) => {
                let [no, yes] = [0, 1].map(|truth| Ty::BOOL.constant(truth));
                code.intrinsic_value(
                    to,
                    "objectsize.i64.p0",
                    &[a, &no, &yes, if b.text == "true" { &yes } else { &no }],
                )
            }
            Family::Resize(operation) => {
                code.convert(a, to, |code, a, to| code.resize(a, to.lane_bits(), operation == Resize::SignExtend))
            }
            Family::ToFloat(operation) => code.convert(a, to, |code, a, to| code.round_to_float(operation, a, to)),
            Family::ToInteger(operation) => {
                let lane = function.type_of(data.operand(0)).lane();
                code.convert(a, to, |code, a, to| code.drop_fraction((operation, flags), (a, lane), to))
            }
            Family::Cast(Cast::Bitcast | Cast::PtrToInt | Cast::IntToPtr) => code.cast(data.opcode.name(), a, to),
            Family::Addressing(Addressing::PtrAdd) => code.moved(a, b),
            Family::Addressing(Addressing::Restrict) => a.clone(),
            Family::Addressing(Addressing::ThreadLocal) => {
                let Definition::Symbol(symbol, offset) = function.definition(data.operand(0)) else {
                    unreachable!("it is verified to be a symbol")
                };
                let start = code.intrinsic("threadlocal.address", &[&self.context.address(symbol, 0)]);
                code.offset(&start, offset)
            }
            Family::LaneOperation(operation) => {
                code.lane_operation(operation, (function, data), operands, function.type_of(function.result(inst)))
            }
            Family::LaneTest(operation) => code.lane_test(operation, a),
            Family::Narrowing(operation) => code.narrowing(operation, a, b),
            Family::Pairwise(operation) => code.pairwise(operation, a, b, to),
            Family::Reduction(operation) => code.reduction(operation, a.clone()),
            Family::Checked(_)
            | Family::MaskedAccess(_)
            | Family::MemoryOperation(_)
            | Family::Atomic(_)
            | Family::FrameOperation(_)
            | Family::Variadic(_)
            | Family::Calling(_)
            | Family::Substitute(_)
            | Family::Terminator(_) => {
                unreachable!("`{}` is written elsewhere, or is in no module", data.opcode.name())
            }
        }
    }
}
