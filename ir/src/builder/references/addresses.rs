//! Makes each address inside an object afresh where it is used, so that only references live across calls.
//!
//! The offsets of a chain are added up where they arise, so a use costs one addition however long the chain is.

use super::kinds::{Kind, Kinds};
use crate::ssa::insert_before;
use crate::{Cfg, Flags, Function, HandleMap, I64, Inst, InstData, Module, Opcode, PTR, SlotData, Value};

/// The most operations that one use may repeat.
const LONGEST_RECIPE: u32 = 32;

/// How to compute a value again.
#[derive(Clone, Copy)]
enum Recipe {
    /// A value whose own recipe, if any, is of the other sort, plus a number. The sum is converted if need be.
    Offset(Value, Value),
    /// Its operation once more, with operands that are made afresh.
    Repeat(InstData),
}

struct Rewriter<'a> {
    function: &'a mut Function,
    kinds: &'a mut Kinds,
    /// Each has the number of operations that it takes.
    recipes: HandleMap<Value, Option<(Recipe, u32)>>,
    /// The latest copy of each value, and the stretch that it was made in.
    copies: HandleMap<Value, Option<(Value, u32)>>,
    /// Counts the stretches of code with no call or label in them.
    stretch: u32,
}

pub(super) fn derive_at_uses(function: &mut Function, module: &Module, cfg: &Cfg, kinds: &mut Kinds) {
    let (recipes, copies) = (HandleMap::filled(kinds.len(), None), HandleMap::filled(kinds.len(), None));
    let mut rewriter = Rewriter { function, kinds, recipes, copies, stretch: 0 };
    for &block in cfg.order() {
        let mut next = rewriter.function.first_inst(block);
        while let Some(inst) = next {
            rewriter.move_result_later(module, inst);
            next = rewriter.function.next(inst);
            rewriter.rewrite(inst);
            rewriter.stretch += u32::from(next.is_none() || rewriter.function.opcode(inst).is_call());
        }
    }
}

impl Rewriter<'_> {
    fn kind(&self, value: Value) -> Kind {
        self.kinds.get(value).copied().unwrap_or(Kind::Plain)
    }

    fn recipe(&self, value: Value) -> Option<(Recipe, u32)> {
        self.recipes.get(value).copied().flatten()
    }

    fn length(&self, value: Value) -> u32 {
        self.recipe(value).map_or(0, |(_, length)| length)
    }

    /// A callee cannot know that its result's place has moved. So it fills a slot, which is copied afterwards.
    fn move_result_later(&mut self, module: &Module, call: Inst) {
        if self.function.opcode(call) == Opcode::Call
            && let Some(ty) = module.signature(self.function.data(call).signature()).aggregate_result()
            && self.kind(self.function.operands(call)[1]) != Kind::Plain
        {
            let (function, size) = (&mut *self.function, module.types.size(ty));
            let slot = function.slots.push(SlotData { size, alignment: module.types.alignment(ty) });
            let (source, size) = (function.slot_address(slot, 0), function.int(I64, size as i64));
            let destination = std::mem::replace(&mut function.operands_mut(call)[1], source);
            let after = function.next(call).expect("a call is not a terminator");
            insert_before(function, after, InstData::new(Opcode::Copy, &[destination, source, size]));
        }
    }

    fn rewrite(&mut self, inst: Inst) {
        let result = self.function.results(inst).next();
        let kind = result.map_or(Kind::Plain, |result| self.kind(result));
        if let (Some(result), Kind::Derived | Kind::Scaled) = (result, kind) {
            self.recipes[result] = self.write_recipe(inst);
            if self.recipes[result].is_none() {
                self.kinds[result] = if kind == Kind::Derived { Kind::Interior } else { Kind::Plain };
            } else if self.function.type_of(result) == PTR {
                return self.function.remove(inst);
            }
        }
        let makes_address = self.function.opcode(inst) == Opcode::IntToPtr
            || result.is_some_and(|result| self.kind(result) == Kind::Interior);
        for index in 0..self.function.operands(inst).len() {
            let operand = self.function.operands(inst)[index];
            self.function.operands_mut(inst)[index] = self.for_use(operand, makes_address, inst);
        }
        if self.function.opcode(inst).is_terminator() {
            self.rewrite_edges(inst);
        }
    }

    fn rewrite_edges(&mut self, terminator: Inst) {
        for edge in self.function.edges(self.function.block_of(terminator)).to_vec() {
            for index in 0..edge.arguments.len() {
                let is_address = self.kind(self.function.parameters(edge.target)[index]) == Kind::Interior;
                let argument = self.function.list(edge.arguments)[index];
                self.function.list_mut(edge.arguments)[index] = self.for_use(argument, is_address, terminator);
            }
        }
    }

    /// An integer stays as it was, unless it is going to be an address.
    fn for_use(&mut self, value: Value, is_address: bool, user: Inst) -> Value {
        if is_address || self.function.type_of(value) == PTR { self.remake(value, user) } else { value }
    }

    fn write_recipe(&mut self, inst: Inst) -> Option<(Recipe, u32)> {
        let (data, zero) = (*self.function.data(inst), self.function.int(I64, 0));
        let is_word = self.function.type_of(self.function.result(inst)) == I64;
        let is_plain = |index: usize| self.kind(data.operand(index)) == Kind::Plain;
        let (base, opcode, step) = match data.opcode {
            Opcode::PtrAdd if !is_plain(0) => (data.operand(0), Opcode::Add, data.operand(1)),
            Opcode::PtrToInt | Opcode::IntToPtr => (data.operand(0), Opcode::Add, zero),
            Opcode::Add | Opcode::Sub if is_word && is_plain(1) => (data.operand(0), data.opcode, data.operand(1)),
            Opcode::Add if is_word && is_plain(0) => (data.operand(1), Opcode::Add, data.operand(0)),
            _ => {
                let length = 1 + self.function.operands(inst).iter().map(|&operand| self.length(operand)).sum::<u32>();
                let without_promises = InstData { flags: Flags::NONE, ..data };
                return (length <= LONGEST_RECIPE).then_some((Recipe::Repeat(without_promises), length));
            }
        };
        let (base, offset) = match self.recipe(base) {
            Some((Recipe::Offset(base, offset), _)) => (base, offset),
            _ => (base, zero),
        };
        let offset = match (opcode, self.function.signed_constant(offset), self.function.signed_constant(step)) {
            (_, _, Some(0)) => offset,
            (Opcode::Add, Some(0), _) => step,
            (Opcode::Add, Some(offset), Some(step)) => self.function.int(I64, offset.wrapping_add(step)),
            (_, Some(offset), Some(step)) => self.function.int(I64, offset.wrapping_sub(step)),
            _ => self.function.emit_before(inst, InstData::new(opcode, &[offset, step]), I64),
        };
        Some((Recipe::Offset(base, offset), 1 + self.length(base)))
    }

    /// Recurses no deeper than a recipe is long.
    fn remake(&mut self, value: Value, user: Inst) -> Value {
        let Some((recipe, _)) = self.recipe(value) else { return value };
        if let Some((copy, _)) = self.copies[value].filter(|&(_, stretch)| stretch == self.stretch) {
            return copy;
        }
        let ty = self.function.type_of(value);
        let copy = match recipe {
            Recipe::Repeat(mut data) => {
                for index in 0..data.opcode.operand_count().into() {
                    data.set_operand(index, self.remake(data.operand(index), user));
                }
                self.function.emit_before(user, data, ty)
            }
            Recipe::Offset(base, offset) => {
                let (mut sum, function) = (self.remake(base, user), &mut *self.function);
                // The offset is added to a pointer if there is one, since that is what folds into an access.
                if ty == PTR && function.type_of(sum) != PTR {
                    sum = function.emit_before(user, InstData::new(Opcode::IntToPtr, &[sum]), PTR);
                }
                let own_type = function.type_of(sum);
                if function.signed_constant(offset) != Some(0) {
                    let add = if own_type == PTR { Opcode::PtrAdd } else { Opcode::Add };
                    sum = function.emit_before(user, InstData::new(add, &[sum, offset]), own_type);
                }
                if ty == own_type {
                    sum
                } else {
                    function.emit_before(user, InstData::new(Opcode::PtrToInt, &[sum]), ty)
                }
            }
        };
        self.copies[value] = Some((copy, self.stretch));
        copy
    }
}
