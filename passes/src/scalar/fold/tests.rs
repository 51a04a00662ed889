//! Checks every rule against `evaluate`: on all 8-bit inputs, and on edge values at other widths.
//!
//! Each line of `expressions.txt` is tried at each width, with and without promises, and with many constants.

use crate::{Options, PassManager, Pipeline};
use luffer_ir::evaluate::{Fault, evaluate, float_bits, float_value};
use luffer_ir::*;
use std::cell::RefCell;
use std::collections::BTreeSet;

type Rule = (&'static str, u32);

thread_local!(pub(super) static FIRED: RefCell<BTreeSet<Rule>> = RefCell::default());

pub(super) fn note_rule(file: &'static str, line: u32) {
    FIRED.with_borrow_mut(|fired| fired.insert((file.rsplit('/').next().unwrap(), line)));
}

macro_rules! sources {
    ($($file:literal)*) => { [$(($file, include_str!($file))),*] };
}

const SOURCES: [(&str, &str); 9] = sources!("address.rs" "arithmetic.rs" "bits.rs" "bytes.rs" "compare.rs" "convert.rs"
    "divide.rs" "float.rs" "select.rs");

/// A target for which the rules that lower addresses apply.
struct ScalingCosts;

impl Costs for ScalingCosts {
    fn is_index_scale(&self, scale: i64) -> bool {
        (1..=8).contains(&scale)
    }

    fn is_cheap_factor(&self, factor: i64) -> bool {
        (3..=9).contains(&factor)
    }
}

fn edge_values(ty: Type) -> Vec<u128> {
    if ty.is_float() {
        let numbers = [0.0, -0.0, 1.0, 2.0, -0.25, -1.0, 3.0, 0.1, 1e-40, 3e38, f64::INFINITY, f64::NAN];
        let signalling = float_bits(ty, f64::INFINITY) | 1;
        return numbers.into_iter().map(|number| float_bits(ty, number)).chain([signalling]).collect();
    }
    let (top, width) = (ty.mask() / 2, u128::from(ty.bits()));
    let small = [0, 1, 2, 3, 7, 8, 14, 255, width - 1, top, top - top.min(1), 0x0123_4567_89ab_cdef];
    let values: BTreeSet<u128> = small.into_iter().flat_map(|bits| [bits & ty.mask(), !bits & ty.mask()]).collect();
    values.into_iter().collect()
}

fn quiet_bit(ty: Type) -> u128 {
    float_bits(ty, f64::NAN) ^ float_bits(ty, f64::INFINITY)
}

/// Builds one instance of an expression.
struct Instance<'a> {
    function: Function,
    words: std::str::SplitWhitespace<'a>,
    ty: Type,
    promises: bool,
    /// Picks the constants `c` and `k` among the edge values.
    picks: [usize; 2],
    names: Vec<&'a str>,
}

impl Instance<'_> {
    /// `expected` is the type of a constant.
    fn expression(&mut self, expected: Type) -> Value {
        let word = self.words.next().unwrap();
        let (name, suffix) = word.split_once('.').unwrap_or((word, ""));
        let expected = Type::from_name(suffix).unwrap_or(expected);
        let variable = match name {
            "x" | "y" | "z" => self.ty,
            "n" | "m" => I8,
            "t" | "u" => BOOL,
            "p" => PTR,
            "f" | "g" => F32,
            "c" | "k" => {
                let values = edge_values(expected);
                return self.function.constant(expected, values[self.picks[usize::from(name == "k")] % values.len()]);
            }
            "slot" => return self.function.slot_address(Slot(0), 4),
            "symbol" => return self.function.symbol_address(Symbol(0), 4),
            "w" => return self.function.int(expected, expected.bits().into()),
            _ if let Ok(number) = name.parse() => return self.function.int(expected, number),
            _ => return self.operation(Opcode::from_name(name).expect(name), suffix),
        };
        let index = self.names.iter().position(|known| *known == name).unwrap_or_else(|| {
            self.names.push(name);
            self.function.add_parameter(Block::ENTRY, variable);
            self.names.len() - 1
        });
        self.function.parameters(Block::ENTRY)[index]
    }

    fn operation(&mut self, opcode: Opcode, suffix: &str) -> Value {
        let (mut operands, mut ty) = (Vec::new(), self.ty);
        for index in 0..opcode.operand_count() {
            let operand = self.expression(if opcode == Opcode::PtrAdd { I64 } else { ty });
            operands.push(operand);
            if index == u8::from(opcode == Opcode::Select) {
                ty = self.function.type_of(operand);
            }
        }
        let promises = if self.promises { opcode.info().flags & Flags::PROMISES } else { Flags::NONE };
        let data = InstData::new(opcode, &operands).with_flags(promises);
        let (data, ty) = match opcode {
            Opcode::Compare => {
                let condition = Condition::from_name(suffix).unwrap_or(Condition::ALL[self.picks[0] / 3 % 10]);
                (data.with_detail(condition as u16), BOOL)
            }
            Opcode::FloatCompare => {
                let condition = FloatCondition::from_name(suffix).unwrap_or(FloatCondition::ALL[self.picks[0] % 12]);
                (data.with_detail(condition as u16), BOOL)
            }
            Opcode::PtrToInt => (data, I64),
            Opcode::IntToPtr => (data, PTR),
            _ if opcode.info().rule == TypeRule::Conversion => (data, Type::from_name(suffix).unwrap_or(self.ty)),
            _ => (data, ty),
        };
        let inst = self.function.create(data, &[ty], Location::NONE);
        self.function.append(Block::ENTRY, inst);
        self.function.result(inst)
    }
}

/// The module with this instance of an expression as its one function, unless the types do not fit.
fn instantiate(line: &str, ty: Type, promises: bool, picks: [usize; 2]) -> Option<Module> {
    let (text, mut module) = (line.replace(['(', ')'], " "), Module::new("rules"));
    let symbol = module.declare("rule", Signature::default()).unwrap();
    let function = Function::new(symbol, SignatureId(0));
    let mut instance = Instance { function, words: text.split_whitespace(), ty, promises, picks, names: Vec::new() };
    instance.function.slots.push(SlotData { size: 8, alignment: 8 });
    let (result, mut function) = (instance.expression(ty), instance.function);
    assert_eq!(instance.words.next(), None, "{line}");
    let parameters = function.parameters(Block::ENTRY).iter().map(|&parameter| function.type_of(parameter));
    function.signature = module.intern_signature(Signature::new(parameters, [function.type_of(result)])).unwrap();
    let data = function.make(Opcode::Return, &[result]);
    function.set_terminator(Block::ENTRY, data, &[]);
    module.set_body(Box::new(function));
    verify(&module).ok().map(|()| module)
}

/// A function of one block, laid out to be run often.
struct Program {
    values: Vec<u128>,
    parameters: Vec<(usize, Type)>,
    steps: Vec<(InstData, Type, Type, [usize; 3], usize)>,
    result: (usize, Type),
}

impl Program {
    fn new(function: &Function) -> Self {
        let start = |value: Value| match function.definition(value) {
            Definition::Slot(_, offset) | Definition::Symbol(_, offset) => offset.wrapping_add(0x1000) as u64 as u128,
            _ => function.constant_bits(value).unwrap_or(0),
        };
        let step = |inst: Inst| {
            let (operands, result) = (function.operands(inst), function.result(inst));
            let indices = [0, 1, 2].map(|index| operands.get(index).unwrap_or(&operands[0]).index());
            (*function.data(inst), function.type_of(operands[0]), function.type_of(result), indices, result.index())
        };
        let (end, typed) =
            (function.terminator(Block::ENTRY), |value: &Value| (value.index(), function.type_of(*value)));
        Self {
            values: (0..function.value_count() as u32).map(Value).map(start).collect(),
            parameters: function.parameters(Block::ENTRY).iter().map(typed).collect(),
            steps: function.insts(Block::ENTRY).filter(|&inst| inst != end).map(step).collect(),
            result: typed(&function.operands(end)[0]),
        }
    }

    /// Of a NaN, only the bit that makes it quiet counts.
    fn run(&mut self, arguments: &[u128]) -> Result<u128, Fault> {
        self.parameters.iter().zip(arguments).for_each(|(&(index, _), &bits)| self.values[index] = bits);
        for &(ref data, from, to, [a, b, c], result) in &self.steps {
            self.values[result] = evaluate(data, from, to, &[self.values[a], self.values[b], self.values[c]])?[0];
        }
        let (bits, ty) = (self.values[self.result.0], self.result.1);
        Ok(if ty.is_float() && float_value(ty, bits).is_nan() { bits | !quiet_bit(ty) } else { bits })
    }
}

/// Compares a module's function before and after folding, on every input if those have at most `most_bits` together.
fn compare(before: &Module, after: &Module, most_bits: u32) {
    assert_eq!(verify(after).map_err(|error| error.to_string()), Ok(()), "{before}became\n{after}");
    let [mut old, mut new] = [before, after].map(|module| Program::new(module.body(Symbol(0)).unwrap()));
    let is_exhaustive = old.parameters.iter().map(|(_, ty)| ty.bits()).sum::<u32>() <= most_bits;
    let domain = |&(_, ty): &(usize, Type)| if is_exhaustive { (0..=ty.mask()).collect() } else { edge_values(ty) };
    let domains: Vec<Vec<u128>> = old.parameters.iter().map(domain).collect();
    let (count, mut arguments) = (domains.iter().map(Vec::len).product::<usize>(), vec![0; domains.len()]);
    for mut index in (0..count).step_by(if is_exhaustive || count < 600 { 1 } else { 23 }) {
        for (argument, domain) in arguments.iter_mut().zip(&domains) {
            (*argument, index) = (domain[index % domain.len()], index / domain.len());
        }
        let expected = old.run(&arguments);
        if !matches!(expected, Err(Fault::BrokenPromise(_))) {
            assert_eq!(new.run(&arguments), expected, "on {arguments:x?},\n{before}became\n{after}");
        }
    }
}

#[test]
fn every_rule_fires_and_keeps_the_meaning() {
    let mut managers =
        ["simplify,lower", "lower"].map(|list| PassManager::new(&Pipeline::from_names(list, &[]).unwrap()));
    let (mut seen, mut combinations, mut exhausted) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    for line in include_str!("expressions.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let mentions = |name: &str| line.split([' ', '(', ')', '.']).any(|word| word == name);
        let instances = if mentions("k") || mentions("cmp") {
            120
        } else if mentions("c") || mentions("fcmp") {
            24
        } else {
            2
        };
        let mut is_valid = false;
        for (ty, number) in [I8, I16, I32, I64, I128]
            .into_iter()
            .flat_map(|ty| (0..if ty == I8 { instances } else { instances.min(36) }).map(move |number| (ty, number)))
        {
            let (promises, picks) = ((number + number / 24) % 2 == 1, [number, number * 7 / 5]);
            let Some(before) = instantiate(line, ty, promises, picks) else { continue };
            let mut after = before.clone();
            managers[usize::from(number % 3 == 2)]
                .run(&mut after, &Options { costs: Some(&ScalingCosts), ..Options::default() })
                .unwrap();
            let fired = FIRED.take();
            is_valid = true;
            seen.extend(fired.clone());
            // The first use of each rule on narrow inputs is tried on all of them, also if there are two.
            if ty == I8 && !fired.is_subset(&exhausted) {
                compare(&before, &after, 16);
                exhausted.extend(fired);
            } else if !fired.is_empty()
                && (combinations.insert((line, ty, promises, fired))
                    || number % 4 == 0
                    || mentions("sdiv")
                    || mentions("udiv"))
            {
                compare(&before, &after, 9);
            }
        }
        assert!(is_valid, "no type fits `{line}`");
    }
    assert_all_fired(&SOURCES, &seen);
}

pub(super) fn assert_all_fired(sources: &[(&'static str, &str)], seen: &BTreeSet<Rule>) {
    let lines = sources.iter().flat_map(|&(file, text)| (1..).zip(text.lines()).map(move |line| (file, line)));
    let missed: Vec<_> =
        lines.filter(|&(file, (number, text))| text.contains("rule!(") && !seen.contains(&(file, number))).collect();
    assert!(missed.is_empty(), "no expression exercises {missed:#?}");
}
