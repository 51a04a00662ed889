//! Functions and calls: many arguments, several results, aggregates, variadic lists, recursion and tail calls.

use super::{COST_LIMIT, Generator, POINTEE_SIZE, Plan, Region};
use crate::choices::Choices;
use luffer::ir::{Field, Shape, Types};
use luffer::{Convention, I8, I32, I64, Inlining, Linkage, Module, PTR, Parameter, Signature, Symbol, Type, Value};

/// A generated function.
#[derive(Clone)]
pub(super) struct Callee {
    pub symbol: Symbol,
    /// How it is called, so with the arguments after any `...`.
    pub signature: Signature,
    pub cost: usize,
    pub is_entry: bool,
    /// Its first parameter says how deep it may call itself.
    recurses: bool,
    /// Its last parameter points to memory that nothing else touches during the call.
    has_own_memory: bool,
}

impl Callee {
    pub fn entry(module: &mut Module) -> Self {
        let signature = Signature::new([], [I64]);
        let symbol = module.declare("entry", signature.clone()).expect("the name is new");
        Self { symbol, signature, cost: 0, is_entry: true, recurses: false, has_own_memory: false }
    }
}

pub(super) fn declare(module: &mut Module, choices: &mut Choices<'_>, plan: &Plan, name: &str) -> Callee {
    let is_tail = choices.one_in(5);
    let mut parameter = |choices: &mut Choices<'_>, may_be_aggregate: bool| {
        let ty = match choices.below(8) {
            6 => PTR,
            7 if may_be_aggregate => aggregate(&mut module.types, choices, plan, 0),
            _ => choices.pick(&plan.types),
        };
        choices.pick(&[ty.into(), Parameter::signed(ty), Parameter::unsigned(ty)])
    };
    let (recurses, is_variadic) = (choices.one_in(6), !is_tail && choices.one_in(8));
    let has_own_memory = !is_tail && !is_variadic && choices.one_in(6);
    let mut parameters: Vec<Parameter> = recurses.then_some(I32.into()).into_iter().collect();
    if !recurses && choices.one_in(6) {
        parameters.push(PTR.into());
    }
    let (least, count) = (parameters.len(), choices.pick(&[0, 1, 2, 3, 4, 7, 12, 20]));
    parameters.extend((0..count).map(|_| parameter(choices, !is_tail)));
    parameters.extend(has_own_memory.then_some(Parameter::from(PTR)));
    let count = choices.pick(&[1, 1, 1, 1, 0, 2, 3, 6]);
    let mut results: Vec<Parameter> = (0..count).map(|_| parameter(choices, false)).collect();
    if is_tail && let Some(other) = plan.callees.iter().find(|other| other.signature.convention == Convention::Tail) {
        results = other.signature.results.to_vec();
    } else if !is_tail && choices.one_in(4) {
        results = vec![aggregate(&mut module.types, choices, plan, 0).into()];
    }
    let mut signature = Signature::with_extensions(parameters, results);
    signature.convention = match choices.one_in(2) {
        _ if is_tail => Convention::Tail,
        true if signature.results.len() > 2 => Convention::WideResults,
        true if signature.parameters.first().is_some_and(|first| first.ty == PTR) => Convention::ResultFirst,
        _ => Convention::C,
    };
    let windows = signature.clone().with_convention(Convention::Windows);
    if crate::IS_X86 && !is_tail && !is_variadic && windows.check(&module.types).is_ok() && choices.one_in(5) {
        signature = windows;
    }
    let mut own = signature.clone();
    if is_variadic {
        own.parameters.truncate(least + choices.below(own.parameters.len() - least + 1));
        own = own.variadic();
        signature.fixed_parameters = own.fixed_parameters;
    }
    let symbol = module.declare(name, own).expect("the signature is valid");
    let must_inline = plan.callees.iter().any(|it| module.symbol(it.symbol).attributes().inlining == Inlining::Always);
    let data = module.symbol_mut(symbol);
    data.linkage = choices.pick(&[Linkage::Internal, Linkage::Internal, Linkage::External, Linkage::OneDefinition]);
    if let Some(attributes) = data.attributes_mut() {
        attributes.inlining = choices.pick(&[Inlining::Auto, Inlining::Auto, Inlining::Never, Inlining::Always]);
        *attributes = crate::options::vary(*attributes, plan.types.iter().any(|ty| ty.cells() > 1), choices);
        // It is an error to call a function that must be inlined, and has assembly, with fewer features than it has.
        if must_inline {
            attributes.features = Default::default();
        }
        attributes.no_unwind = choices.one_in(8);
        attributes.no_alias_parameters = if has_own_memory { 1 << (signature.argument_types().count() - 1) } else { 0 };
    }
    Callee { symbol, signature, cost: 0, is_entry: false, recurses, has_own_memory }
}

fn aggregate(types: &mut Types, choices: &mut Choices<'_>, plan: &Plan, depth: u32) -> Type {
    let member = |_| match depth < 2 && choices.one_in(6) {
        true => aggregate(types, choices, plan, depth + 1),
        false => choices.pick(&plan.types),
    };
    let mut members: Vec<Type> = (0..4).map(member).collect();
    members.truncate(choices.pick(&[1, 2, 2, 2, 3, 4]));
    let made = match choices.below(8) {
        6 => types.array_of(members[0], choices.between(1, 5) as u64),
        7 => {
            let (mut fields, mut size) = (Vec::new(), 0);
            for ty in members {
                fields.push(Field { ty, offset: size });
                size += types.size(ty);
            }
            types.explicit_struct(fields, size, 1)
        }
        _ => types.struct_of(members),
    };
    made.expect("the aggregate is small")
}

/// The values that make up an aggregate, and where each is.
fn leaves(types: &Types, ty: Type, offset: u64) -> Vec<(Type, i64)> {
    let count = match types.aggregate(ty).map(|aggregate| &aggregate.shape) {
        Some(Shape::Struct(fields)) => fields.len(),
        Some(&Shape::Array { length, .. }) => length as usize,
        None => return vec![(ty, offset as i64)],
    };
    let fields = (0..count).filter_map(|index| types.field(ty, index));
    fields.flat_map(|field| leaves(types, field.ty, offset + field.offset)).collect()
}

impl Generator<'_, '_> {
    fn leaves(&self, ty: Type) -> Vec<(Type, i64)> {
        self.b.with_module(|module| leaves(&module.types, ty, 0))
    }

    /// Makes an argument or result available. An aggregate is taken apart, and then changed, since it is a copy.
    fn receive(&mut self, ty: Type, value: Value) {
        if !ty.is_aggregate() {
            return self.values.push(value);
        }
        for (leaf, offset) in self.leaves(ty) {
            let address = self.b.offset(value, offset);
            self.values.push(self.b.load(leaf, address));
            if self.choices.one_in(4) {
                self.b.store(address, self.constant(leaf));
            }
        }
    }

    /// An argument or result. One that `outlives` the frame does not point into it.
    fn send(&mut self, ty: Type, outlives: bool) -> Value {
        if !ty.is_aggregate() {
            return if ty == PTR && outlives { self.global_pointer() } else { self.operand(ty) };
        }
        let slot = self.b.slot(ty);
        for (leaf, offset) in self.leaves(ty) {
            self.b.store(self.b.offset(slot, offset), self.operand(leaf));
        }
        slot
    }

    pub fn receive_arguments(&mut self) {
        let (b, signature) = (self.b, &self.own.signature);
        let fixed = signature.fixed_parameters.map_or(signature.parameters.len(), |fixed| fixed as usize);
        for (index, parameter) in signature.parameters[..fixed].iter().enumerate() {
            if self.own.has_own_memory && index + 1 == fixed {
                self.regions.push(Region { start: b.param(index), size: POINTEE_SIZE, may_escape: false });
            } else {
                self.receive(parameter.ty, b.param(index));
            }
        }
        if signature.is_variadic() {
            let list = b.slot(b.va_list());
            b.va_start(list);
            signature.parameters[fixed..].iter().for_each(|each| self.receive(each.ty, b.va_arg(each.ty, list)));
        }
    }

    pub fn call(&mut self) {
        if !self.plan.callees.is_empty() {
            let callee = &self.plan.callees[self.choices.below(self.plan.callees.len())];
            if self.cost + self.repeats * callee.cost <= COST_LIMIT {
                self.call_with_depth(callee, self.b.int(I32, 2));
            }
        }
    }

    /// Makes sure that every function runs.
    pub fn call_each(&mut self) {
        self.plan.callees.iter().for_each(|callee| self.call_with_depth(callee, self.b.int(I32, 2)));
    }

    pub fn recurse(&mut self) {
        if self.own.recurses {
            let (b, deeper, rest) = (self.b, self.b.block(), self.b.block());
            b.branch(b.gt(b.param(0), b.int(I32, 0)), deeper, rest);
            b.switch_to(deeper);
            self.scope(|this| {
                let mark = this.values.len();
                this.call_with_depth(this.own, b.sub(b.param(0), b.int(I32, 1)));
                this.observe_since(mark);
            });
            b.jump(rest);
            b.switch_to(rest);
            self.repeats = 3;
        }
    }

    fn arguments(&mut self, callee: &Callee, depth: Value, outlives: bool) -> Vec<Value> {
        let mut arguments: Vec<Value> =
            callee.signature.parameters.iter().map(|each| self.send(each.ty, outlives)).collect();
        if callee.recurses {
            arguments[0] = depth;
        }
        if let Some(last) = arguments.last_mut().filter(|_| callee.has_own_memory) {
            *last = self.b.slot_bytes(POINTEE_SIZE as u64, 8);
            self.b.fill(*last, self.operand(I8), self.b.int(I64, POINTEE_SIZE));
        }
        arguments
    }

    fn address_of(&mut self, callee: &Callee) -> luffer::Callee {
        let (b, mut address) = (self.b, self.b.address(callee.symbol));
        if self.choices.one_in(5) {
            let (cell, flags) = (b.slot(PTR), self.choices.pick(&[luffer::Flags::VOLATILE, luffer::Flags::NONE]));
            b.store(cell, address);
            address = b.load_with(PTR, cell, luffer::Access::with(flags));
        }
        luffer::Callee::Address(address, b.signature(callee.signature.clone()))
    }

    fn call_with_depth(&mut self, callee: &Callee, depth: Value) {
        self.cost += self.repeats * callee.cost;
        let (b, arguments, address) = (self.b, self.arguments(callee, depth, false), self.address_of(callee));
        let results = if self.choices.one_in(3) {
            let (unwind, rest) = (b.block_with([PTR, I32]).0, b.block());
            let results = b.try_call(address, &arguments, unwind);
            b.jump(rest);
            b.switch_to(unwind);
            self.publish_hash();
            b.trap(luffer::TrapCode(9));
            b.switch_to(rest);
            results
        } else {
            b.call_all(address, &arguments)
        };
        callee.signature.results.iter().zip(results.iter()).for_each(|(result, &value)| self.receive(result.ty, value));
        for (parameter, &argument) in callee.signature.parameters.iter().zip(&arguments) {
            if parameter.ty.is_aggregate() && self.choices.one_in(2) {
                self.receive(parameter.ty, argument);
            }
        }
        if let Some(&own_memory) = arguments.last().filter(|_| callee.has_own_memory) {
            self.observe(own_memory);
        }
    }

    /// Ends the block with a return or a tail call.
    pub fn leave(&mut self) {
        let (b, own) = (self.b, &self.own.signature);
        for (variable, _) in self.variables.clone() {
            self.observe(b.get(variable));
        }
        for index in 0..self.regions.len() {
            if self.choices.one_in(2) {
                self.observe(self.regions[index].start);
            }
        }
        if self.own.is_entry {
            return b.ret([b.get(self.hash)]);
        }
        if self.choices.one_in(4) && own.results.first().is_some_and(|result| result.ty.is_int()) {
            // A function that writes nothing lets its callers keep what they know of memory.
            let rest = own.results[1..].iter().map(|each| self.send(each.ty, true)).collect::<Vec<_>>();
            return b.ret([&[b.convert(b.get(self.hash), own.results[0].ty)], &rest[..]].concat());
        }
        self.publish_hash();
        let fits =
            |other: &&Callee| other.signature.convention == Convention::Tail && other.signature.results == own.results;
        match self.plan.callees.iter().rfind(fits).filter(|_| own.convention == Convention::Tail) {
            Some(callee) => {
                self.cost += callee.cost;
                b.tail_call(self.address_of(callee), self.arguments(callee, b.int(I32, 1), true));
            }
            None => b.ret(own.results.iter().map(|each| self.send(each.ty, true)).collect::<Vec<_>>()),
        }
    }
}
