//! `retype`: gives floats and pointers that travel as integers their own type.
//!
//! Copying an aggregate by words leaves `load i64`, block parameters and `store`s between two casts. Loads and
//! parameters that edges connect make a *web*, which changes type if all that it gets and gives are such casts, constants
//! and memory. **Needs** `dce` afterwards. **Guarantees** the same bits everywhere, and no new instruction.
//! **Costs** a look at each opcode and, if there is such a cast, two walks.

use crate::{Context, FunctionPass, Preserved};
use luffer_ir::{
    Block, Cfg, Definition, F32, F64, Flags, Function, HandleMap, I32, I64, Inst, Opcode, PTR, Type, Value,
};

/// What a web could be.
#[derive(Clone, Copy, PartialEq)]
enum Wish {
    Any,
    Only(Type),
    Integer,
}

/// The pass, with its scratch memory.
#[derive(Default)]
pub(crate) struct Retype {
    /// For each value, another of its web, and for the one that leads it, the web's wish.
    webs: HandleMap<Value, (Value, Wish)>,
}

/// The operand and result of a cast between an integer and a float or pointer.
fn cast(function: &Function, inst: Inst) -> Option<(Value, Value)> {
    let data = Some(function.data(inst))
        .filter(|data| matches!(data.opcode, Opcode::Bitcast | Opcode::PtrToInt | Opcode::IntToPtr))?;
    let (operand, result) = (data.operand(0), function.result(inst));
    matches!(function.type_of(operand), I32 | I64 | F32 | F64 | PTR).then_some((operand, result))
}

/// The float or pointer that an integer was cast from.
fn disguised(function: &Function, value: Value) -> Option<Value> {
    cast(function, function.defining_inst(value)?)
        .map(|(operand, _)| operand)
        .filter(|_| function.type_of(value).is_int())
}

fn is_plain(function: &Function, access: Inst) -> bool {
    !function.data(access).flags().has(Flags::VOLATILE)
}

fn may_change(function: &Function, value: Value) -> bool {
    matches!(function.type_of(value), I32 | I64)
        && match function.definition(value) {
            Definition::Parameter(block) => block != Block::ENTRY,
            Definition::Result(inst) => function.opcode(inst) == Opcode::Load && is_plain(function, inst),
            _ => false,
        }
}

impl FunctionPass for Retype {
    fn run(&mut self, function: &mut Function, context: &Context<'_>) -> Preserved {
        if !(0..function.inst_count() as u32)
            .any(|index| function.is_placed(Inst(index)) && cast(function, Inst(index)).is_some())
        {
            return Preserved::Everything;
        }
        let cfg = context.analysis::<Cfg>(function);
        self.webs.clear();
        (0..function.value_count() as u32).for_each(|index| _ = self.webs.push((Value(index), Wish::Any)));
        cfg.order().iter().for_each(|&block| self.survey(function, block));
        let mut changed = false;
        for &block in cfg.order() {
            changed |= self.remove_casts(function, block);
        }
        for value in self.webs.keys() {
            if let Some(ty) = self.new_type(value) {
                function.set_type(value, ty);
            }
        }
        // What was cast from a web is now the same as it.
        for &block in cfg.order() {
            let mut next = function.first_inst(block);
            while let Some(inst) = next {
                next = function.next(inst);
                if matches!(function.opcode(inst), Opcode::Bitcast | Opcode::IntToPtr)
                    && self.new_type(function.operands(inst)[0]).is_some()
                {
                    function.replace(function.result(inst), function.operands(inst)[0]);
                    function.remove(inst);
                    changed = true;
                }
            }
        }
        Preserved::Graph.when(changed)
    }
}

impl Retype {
    fn leader(&mut self, mut value: Value) -> Value {
        while self.webs[value].0 != value {
            self.webs[value].0 = self.webs[self.webs[value].0].0;
            value = self.webs[value].0;
        }
        value
    }

    fn wish(&mut self, value: Value, wish: Wish) {
        let leader = self.leader(value);
        let old = &mut self.webs[leader].1;
        *old = match (*old, wish) {
            (Wish::Any, other) | (other, Wish::Any) => other,
            _ if *old == wish => wish,
            _ => Wish::Integer,
        };
    }

    fn new_type(&mut self, value: Value) -> Option<Type> {
        let leader = (value.index() < self.webs.len()).then(|| self.leader(value))?;
        if let Wish::Only(ty) = self.webs[leader].1 { Some(ty) } else { None }
    }

    fn survey(&mut self, function: &Function, block: Block) {
        for inst in function.insts(block) {
            match cast(function, inst) {
                Some((operand, result)) if may_change(function, operand) => {
                    self.wish(operand, Wish::Only(function.type_of(result)))
                }
                _ if function.opcode(inst) == Opcode::Store && is_plain(function, inst) => {}
                _ => function.operands(inst).iter().for_each(|&operand| self.wish(operand, Wish::Integer)),
            }
        }
        for edge in function.edges(block) {
            for (&parameter, &argument) in function.parameters(edge.target).iter().zip(function.list(edge.arguments)) {
                if may_change(function, argument) {
                    let (theirs, ours) = (self.leader(argument), self.leader(parameter));
                    self.webs[theirs].0 = ours;
                    self.wish(ours, self.webs[theirs].1);
                } else if function.constant_bits(argument).is_none() {
                    let source = disguised(function, argument);
                    self.wish(parameter, source.map_or(Wish::Integer, |source| Wish::Only(function.type_of(source))));
                }
            }
        }
    }

    /// Makes stores, and the edges into webs that change, take what was cast.
    fn remove_casts(&mut self, function: &mut Function, block: Block) -> bool {
        let (mut changed, mut next) = (false, function.first_inst(block));
        while let Some(inst) = next {
            next = function.next(inst);
            if function.opcode(inst) == Opcode::Store
                && is_plain(function, inst)
                && let Some(source) = disguised(function, function.operands(inst)[1])
            {
                function.data_mut(inst).set_operand(1, source);
                changed = true;
            }
        }
        for index in 0..function.edges(block).len() {
            let edge = function.edges(block)[index];
            for position in 0..edge.arguments.len() {
                let Some(ty) = self.new_type(function.parameters(edge.target)[position]) else { continue };
                let argument = function.list(edge.arguments)[position];
                let constant = function.constant_bits(argument).map(|bits| function.constant(ty, bits));
                function.list_mut(edge.arguments)[position] =
                    constant.or(disguised(function, argument)).unwrap_or(argument);
                changed = true;
            }
        }
        changed
    }
}
