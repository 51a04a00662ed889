//! Generates modules whose result is defined: any CFG, every type and operation, and high register pressure.
//!
//! A module has a function `entry`, which returns a hash of what was computed or else traps, and a global `memory`.
//! It always ends, its promises are true, it reads only bytes that it wrote, and nothing depends on an address or on
//! the bits of a NaN.

mod assembly;
mod calls;
mod checks;
mod control;
mod idioms;
mod layers;
mod loops;
mod memory;
mod try_calls;
mod values;
mod vectors;

use crate::IS_X86;
use crate::choices::Choices;
use luffer::ir::Data;
use luffer::{BOOL, Builder, I8, I32, I64, Linkage, Module, PTR, Symbol, Type, Value, Variable};

/// The size of each global of plain bytes.
pub(crate) const GLOBAL_SIZE: i64 = 512;
/// The plain bytes that can be read and written behind every pointer value.
const POINTEE_SIZE: i64 = 32;
/// The statements that one call of a function may run, which keeps the interpreter quick.
const COST_LIMIT: usize = 1500;

type Statement = fn(&mut Generator<'_, '_>);

/// Each kind of statement, with its weight and whether it holds others.
const STATEMENTS: &[(Statement, usize, bool)] = &[
    (|g| g.arithmetic(), 20, false),
    (|g| g.conversion(), 8, false),
    (|g| g.comparison(), 6, false),
    (|g| g.selection(), 4, false),
    (|g| g.lanes(), 3, false),
    (|g| g.masks(), 2, false),
    (|g| g.regrouping(), 2, false),
    (|g| g.masked_access(), 1, false),
    (|g| g.idiom(), 10, false),
    (|g| g.promise(), 4, false),
    (|g| g.assignment(), 10, false),
    (|g| g.observation(), 3, false),
    (|g| g.pressure(), 1, false),
    (|g| g.load_and_store(), 14, false),
    (|g| g.pointer(), 3, false),
    (|g| g.cell(), 3, false),
    (|g| g.block_operation(), 2, false),
    (|g| g.atomic(), 1, false),
    (|g| g.call(), 5, false),
    (|g| g.early_exit(), 1, false),
    (|g| g.long_jump(), 1, false),
    (|g| g.stack_scope(), 2, true),
    (|g| g.adjacent_stores(), 2, false),
    (|g| g.lookup(), 1, false),
    (|g| g.revisit(), 4, true),
    (|g| g.short_circuit(), 2, true),
    (|g| g.diamond(), 7, true),
    (|g| g.switch(), 2, true),
    (|g| g.tangle(), 2, true),
    (|g| g.counted_loop(), 5, true),
    (|g| g.several_sums(), 1, false),
    (|g| g.disguised(), 2, false),
    (|g| g.checked_loop(), 3, false),
    (|g| g.chain_of_bounds(), 3, false),
    (|g| g.tagged(), 2, false),
    (|g| g.three_way(), 1, false),
    (|g| g.layers(), 3, false),
    (|g| g.pure_assembly(), 1, false),
    (|g| g.jumping_assembly(), 1, true),
];

/// The module for these bytes.
pub fn generate(bytes: &[u8]) -> Module {
    let (mut module, mut choices) = (Module::new("generated"), Choices::new(bytes));
    let mut plan = Plan::new(&mut module, &mut choices);
    for index in 0..choices.below(5) {
        let mut callee = calls::declare(&mut module, &mut choices, &plan, &format!("function{index}"));
        callee.cost = define(&mut module, &mut choices, &plan, &callee);
        plan.callees.push(callee);
    }
    let entry = calls::Callee::entry(&mut module);
    define(&mut module, &mut choices, &plan, &entry);
    module
}

/// Writes a function's body, and gives its cost.
fn define(module: &mut Module, choices: &mut Choices<'_>, plan: &Plan, own: &calls::Callee) -> usize {
    let mut cost = 0;
    let built = module.define_declared(own.symbol, |b| {
        let mut generator = Generator::new(b, choices, plan, own);
        generator.body();
        cost = generator.cost;
    });
    built.expect("the generator uses the builder rightly");
    try_calls::vary(module.body_mut(own.symbol).expect("it has just been defined"), choices);
    cost
}

/// What all the functions of a module share.
struct Plan {
    statement_weights: Vec<usize>,
    /// The value types but `ptr`, each as often as it should be picked.
    types: Vec<Type>,
    /// The globals of plain bytes that pointers may point to. The first is `memory`.
    globals: Vec<Symbol>,
    constant: Symbol,
    thread_local: Symbol,
    /// Two globals that only accesses of alias class 1 and 2 touch.
    classed: [Symbol; 2],
    callees: Vec<calls::Callee>,
}

impl Plan {
    fn new(module: &mut Module, choices: &mut Choices<'_>) -> Self {
        let others = Type::value_types().filter(|&ty| ![I32, I64, PTR].contains(&ty) && (ty != luffer::F80 || IS_X86));
        let mut types = vec![I32, I64, I32, I64, I32, I64];
        for ty in others.filter(|ty| choices.one_in(if ty.is_vector() { 12 } else { 2 })) {
            types.extend([ty; 2]);
        }
        let bytes = module.types.array_of(I8, GLOBAL_SIZE as u64).expect("the array is small");
        let mut global = |name: &str, linkage: Linkage, adjust: fn(&mut luffer::ir::Global)| {
            let symbol = module.global(name, bytes, luffer::Constant::Zero).expect("the name is new");
            let words: Vec<u64> = (0..13).map(|_| choices.integer(64) as u64).collect();
            let bytes = words.iter().cycle().flat_map(|word| word.to_le_bytes()).take(GLOBAL_SIZE as usize).collect();
            let data = module.symbol_mut(symbol);
            (data.linkage, data.alignment) = (linkage, Some(16));
            let global = data.global_mut().expect("it was made as a global");
            global.data = Some(Data { bytes, addresses: Vec::new() });
            adjust(global);
            symbol
        };
        Self {
            globals: vec![global("memory", Linkage::External, |_| ()), global("private", Linkage::Internal, |_| ())],
            constant: global("table", Linkage::Internal, |global| global.read_only = true),
            thread_local: global("own", Linkage::Internal, |global| global.thread_local = true),
            classed: ["class1", "class2"].map(|name| global(name, Linkage::External, |_| ())),
            statement_weights: choices.skewed(STATEMENTS.iter().map(|&(_, weight, _)| weight)),
            types,
            callees: Vec::new(),
        }
    }
}

/// Plain bytes, all of them written.
#[derive(Clone, Copy)]
struct Region {
    start: Value,
    size: i64,
    /// It lasts as long as the call, so pointer values may point into it.
    may_escape: bool,
}

/// Writes one function.
struct Generator<'a, 'bytes> {
    b: &'a Builder,
    choices: &'a mut Choices<'bytes>,
    plan: &'a Plan,
    own: &'a calls::Callee,
    /// The values that dominate the place being written.
    values: Vec<Value>,
    variables: Vec<(Variable, Type)>,
    regions: Vec<Region>,
    /// Slots that each hold one value of a type.
    cells: Vec<(Value, Type)>,
    /// The hash of what has been observed.
    hash: Variable,
    /// The statements still to write.
    budget: usize,
    depth: usize,
    /// How often the place being written may run in one call, and the statements that a call may run so far.
    repeats: usize,
    cost: usize,
    has_labels: bool,
}

impl<'a, 'bytes> Generator<'a, 'bytes> {
    fn new(b: &'a Builder, choices: &'a mut Choices<'bytes>, plan: &'a Plan, own: &'a calls::Callee) -> Self {
        let (hash, budget) = (b.variable(b.int(I64, 0)), choices.pick(&[2, 6, 12, 25, 50, 90]));
        let (values, variables, regions, cells) = Default::default();
        let (depth, repeats, cost, has_labels) = (0, 1, 1, false);
        Self {
            b,
            choices,
            plan,
            own,
            values,
            variables,
            regions,
            cells,
            hash,
            budget,
            depth,
            repeats,
            cost,
            has_labels,
        }
    }

    fn body(&mut self) {
        self.receive_arguments();
        self.make_regions();
        for _ in 0..self.choices.pick(&[1, 2, 3, 5, 8, 22]) {
            let ty = self.any_type();
            let first = self.operand(ty);
            self.variables.push((self.b.variable(first), ty));
        }
        self.recurse();
        while self.budget > 0 {
            self.statement();
        }
        if self.own.is_entry {
            self.call_each();
        }
        self.observe_since(0);
        self.leave();
    }

    fn statement(&mut self) {
        self.budget = self.budget.saturating_sub(1);
        self.cost += self.repeats;
        let (write, _, nests) = STATEMENTS[self.choices.weighted(&self.plan.statement_weights)];
        if !nests || (self.depth < 4 && self.budget > 0) {
            write(self);
        }
    }

    fn statements(&mut self) {
        self.depth += 1;
        for _ in 0..self.choices.pick(&[0, 1, 1, 2, 2, 3, 5, 9]).min(self.budget + 1) {
            self.statement();
        }
        self.depth -= 1;
    }

    /// Writes code whose values do not dominate what follows it.
    fn scope<R>(&mut self, write: impl FnOnce(&mut Self) -> R) -> R {
        let mark = self.values.len();
        let result = write(self);
        self.values.truncate(mark);
        result
    }

    /// A few statements, and a use of what they computed.
    fn observed_statements(&mut self) {
        let mark = self.values.len();
        self.statements();
        self.observe_since(mark);
    }

    /// Observes most of the values since a mark, so that they are all live until here. The rest may be dead code.
    fn observe_since(&mut self, mark: usize) {
        let skip = self.choices.pick(&[8, 8, 2]);
        for index in mark..self.values.len() {
            if !self.choices.one_in(skip) {
                self.observe(self.values[index]);
            }
        }
    }

    fn observation(&mut self) {
        let ty = self.any_type();
        let value = self.value(ty);
        self.observe(value);
        if self.choices.one_in(3) {
            self.publish_hash();
        }
    }

    fn publish_hash(&mut self) {
        let (b, memory) = (self.b, self.b.address(self.plan.globals[0]));
        b.store(memory, b.add(b.mul(b.load(I64, memory), b.int(I64, 33)), b.get(self.hash)));
    }

    /// Makes the hash depend on every bit of a value. A pointer stands for what it points to.
    fn observe(&mut self, value: Value) {
        let (b, ty) = (self.b, self.b.type_of(value));
        match ty {
            PTR => self.observe(b.load(I64, value)),
            luffer::F80 => {
                let rounded = b.convert(value, luffer::F64);
                self.observe(rounded);
                self.observe(b.convert(b.sub(value, b.convert(rounded, ty)), luffer::F64));
            }
            _ if ty.is_vector() && (ty.bits() != 128 || self.choices.one_in(2)) => self.observe_lanes(value),
            _ if ty.bits() == 128 => {
                let bits = b.bitcast(self.without_nan(value), luffer::I128);
                self.observe(b.convert(bits, I64));
                self.observe(b.convert(b.shift_right_unsigned(bits, b.int(I32, 64)), I64));
            }
            _ if ty.is_float() => self.observe(b.bitcast(self.without_nan(value), int_like(ty))),
            _ => {
                let is_signed = ty != BOOL && self.choices.one_in(2);
                let bits = if is_signed { b.convert(value, I64) } else { b.convert_unsigned(value, I64) };
                b.set(self.hash, b.add(b.rotate_left(b.get(self.hash), b.int(I64, 7)), bits));
            }
        }
    }

    /// The value, with a number in place of each NaN, whose bits are unspecified but for the one that makes it quiet.
    fn without_nan(&self, value: Value) -> Value {
        let (b, ty) = (self.b, self.b.type_of(value));
        match ty {
            _ if !ty.lane().is_float() => value,
            _ if ty.is_vector() => b.bitcast(b.and(b.bitcast(value, ty.comparison()), b.eq(value, value)), ty),
            luffer::F80 => b.select(b.eq(value, value), value, b.float(ty, 0.0)),
            _ => {
                let quiet = b.bits(
                    int_like(ty),
                    luffer::ir::evaluate::float_bits(ty, f64::NAN)
                        ^ luffer::ir::evaluate::float_bits(ty, f64::INFINITY),
                );
                b.select(b.eq(value, value), value, b.bitcast(b.and(b.bitcast(value, int_like(ty)), quiet), ty))
            }
        }
    }

    fn assignment(&mut self) {
        let (variable, ty) = self.choices.pick(&self.variables);
        let (old, other) = (self.b.get(variable), self.value(ty));
        let new = if self.choices.one_in(2) { self.combine(old, other) } else { other };
        self.b.set(variable, new);
        self.values.push(old);
        // Rotating several variables makes cycles of moves on edges.
        if let Some(&(partner, _)) = self.variables.iter().find(|each| each.1 == ty && self.choices.one_in(3)) {
            self.b.set(variable, self.b.get(partner));
            self.b.set(partner, new);
        }
    }

    /// More live values than there are registers.
    fn pressure(&mut self) {
        let ty = self.any_type();
        for _ in 0..self.choices.between(8, 24) {
            let value = self.fresh(ty);
            self.values.push(value);
        }
    }
}

/// The integer type as wide as `ty`.
fn int_like(ty: Type) -> Type {
    Type::int_with_bits(ty.bits()).expect("only `bool` and `f80` have no integer of their width")
}
