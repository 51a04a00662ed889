//! Every operation at every type, alone and in random trees, run on the machine and held against the interpreter.
//!
//! Operands come as constants, as loads that may fold, in registers with rubbish in their upper bits, across blocks
//! and across calls. `LUFFER_SEED` picks other trees.

use crate::run;
use luffer_codegen::{Allocator, CodegenOptions};
use luffer_interpreter::Interpreter;
use luffer_ir::evaluate::float_bits;
use luffer_ir::*;
use luffer_isa_x86_64::{Features, X86_64};
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

const INPUTS_PER_FUNCTION: usize = 12;

/// An operation as the text form spells it, with its operand and result types.
#[derive(Clone)]
struct Operation {
    opcode: Opcode,
    text: String,
    operands: Vec<Type>,
    result: Type,
}

fn converts(opcode: Opcode, from: Type, to: Type) -> bool {
    let is_float_vector = |ty: Type| ty.is_vector() && ty.lane().is_float();
    match opcode {
        Opcode::FloatConvert if from.is_vector() => is_float_vector(from) && is_float_vector(to) && from != to,
        Opcode::SignedToFloat if from.is_vector() => from == luffer_ir::I32X4 && is_float_vector(to),
        Opcode::FloatToSigned | Opcode::FloatToSignedOrMinimum if from.is_vector() => {
            is_float_vector(from) && to == luffer_ir::I32X4
        }
        Opcode::ZeroExtend | Opcode::SignExtend => {
            (from.is_int() || from == BOOL) && to.is_int() && from.bits() < to.bits()
        }
        Opcode::Truncate => from.is_int() && to.is_int() && from.bits() > to.bits(),
        Opcode::FloatConvert => from.is_float() && to.is_float() && from != to,
        Opcode::SignedToFloat | Opcode::UnsignedToFloat => from.is_int() && to.is_float(),
        Opcode::FloatToSignedOrMinimum => from.is_float() && to.is_int() && matches!(to.bits(), 32 | 64),
        Opcode::FloatToSigned | Opcode::FloatToUnsigned => from.is_float() && to.is_int(),
        _ => from != to && from.bits() == to.bits(),
    }
}

fn operations() -> Vec<Operation> {
    let types = || Type::value_types().filter(|&ty| ty != PTR);
    let mut all = Vec::new();
    for (&opcode, ty) in Opcode::ALL.iter().flat_map(|opcode| types().map(move |ty| (opcode, ty))) {
        let mut add = |detail: &str, operands: &[Type], result| {
            let text = format!("{} {detail}", opcode.name());
            all.push(Operation { opcode, text, operands: operands.into(), result });
        };
        let same = &[ty; 2][..usize::from(opcode.operand_count()).min(2)];
        let promises = [Flags::IN_RANGE, Flags::NO_TRAP].map(|flag| opcode.info().flags.has(flag));
        let details = ["", "in_range", "no_trap"].into_iter().zip([true, promises[0], promises[1]]);
        let details = details.filter(|(_, applies)| *applies).map(|(detail, _)| detail);
        let is_high_product = matches!(opcode, Opcode::SignedMulHigh | Opcode::UnsignedMulHigh);
        match opcode.info().rule {
            TypeRule::Integer if ty.lane().is_int() => add("", same, ty),
            TypeRule::ScalarInteger if ty.is_int() && !(is_high_product && ty == I128) => {
                details.for_each(|detail| add(detail, same, ty));
            }
            TypeRule::ScalarInteger if is_high_product && ty == luffer_ir::I16X8 => add("", same, ty),
            TypeRule::Bitwise if !ty.lane().is_float() => add("", same, ty),
            TypeRule::Overflow if ty.is_int() => [ty, BOOL].into_iter().for_each(|result| add("", same, result)),
            TypeRule::Float if ty.lane().is_float() && !(opcode == Opcode::Sqrt && ty == F80) => add("", same, ty),
            TypeRule::Compare if !ty.lane().is_float() => {
                Condition::ALL.iter().for_each(|condition| add(condition.name(), same, ty.comparison()));
            }
            TypeRule::FloatCompare if ty.lane().is_float() => {
                FloatCondition::ALL.iter().for_each(|condition| add(condition.name(), same, ty.comparison()));
            }
            TypeRule::Select => add("", &[BOOL, ty, ty], ty),
            TypeRule::Conversion => {
                for detail in details {
                    types().filter(|&to| converts(opcode, ty, to)).for_each(|to| add(detail, same, to));
                }
            }
            TypeRule::Lanes if ty.is_vector() => {
                for lane in [0, 1, ty.lanes() - 1].map(|lane| format!("lane {lane}")) {
                    match opcode {
                        Opcode::Splat => add("", &[ty.lane()], ty),
                        Opcode::ExtractLane => add(&lane, same, ty.lane()),
                        Opcode::LaneBits => add("", same, luffer_ir::I32),
                        Opcode::InsertLane => add(&lane, &[ty, ty.lane()], ty),
                        _ => add("", same, ty),
                    }
                }
            }
            _ => {}
        }
    }
    all
}

struct Generator {
    random: TestRng,
    operations: Vec<Operation>,
    body: String,
    names: usize,
    /// The type of each of the function's three inputs that is in use.
    inputs: Vec<Type>,
    computed: Vec<(Type, String)>,
}

impl Generator {
    fn below(&mut self, bound: usize) -> usize {
        self.random.random_range(0..bound)
    }

    /// Bits of a type, mostly those at which something changes.
    fn bits(&mut self, ty: Type) -> u128 {
        if ty.is_vector() {
            let (first, is_uniform) = (self.bits(ty.lane()), self.below(3) == 0);
            let lane = |_| if is_uniform { first } else { self.bits(ty.lane()) };
            return (0..ty.lanes()).map(lane).fold(0, |bits, lane| bits << ty.lane().bits() | lane);
        }
        let power =
            if self.below(2) == 0 { [7, 8, 15, 16, 31, 32, 63, 64, 127][self.below(9)] } else { self.below(128) };
        if ty.is_float() {
            let special = [0.0, 0.5, 1.0, 2.5, f64::NAN, f64::INFINITY][self.below(6)];
            let scale = [1.0, 1.0 - f64::EPSILON, 1.0 + self.random.random::<f64>()][self.below(3)];
            let value = if self.below(3) == 0 { special } else { 2f64.powi(power as i32) * scale };
            return float_bits(ty, if self.below(3) == 0 { -value } else { value });
        }
        let (any, near) =
            (self.random.random::<u128>(), (1u128 << (power as u32 % ty.bits())) + self.below(3) as u128 - 1);
        let bits = [self.below(2) as u128, self.below(10) as u128, near, near, any, any >> power][self.below(6)];
        (if self.below(4) == 0 { bits.wrapping_neg() } else { bits }) & ty.mask()
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("%v{}", self.names)
    }

    fn define(&mut self, ty: Type, text: String) -> String {
        let name = self.name();
        match self.below(24) {
            0 => self.body += "call @nothing()\n",
            1 => self.body += &format!("jump b{0}\nb{0}:\n", self.names),
            _ => {}
        }
        self.body += &format!("{name}: {ty} = {text}\n");
        name
    }

    fn leaf(&mut self, ty: Type) -> String {
        if let Some((_, name)) = self.computed.iter().rfind(|(other, _)| *other == ty).cloned()
            && self.below(4) == 0
        {
            return name;
        }
        if self.inputs.len() == 3 || (!self.inputs.is_empty() && self.below(3) == 0) {
            let bits = self.bits(ty);
            return match ty {
                BOOL => (bits != 0).to_string(),
                _ if ty.is_int() => format!("{ty} {}", ty.sign_extend(bits)),
                _ => format!("{ty} {bits:#x}"),
            };
        }
        let address = format!("offset {} $0", 16 * self.inputs.len());
        self.inputs.push(ty);
        let name = match self.below(3) {
            0 if ty.is_int() && ty.bits() < 64 => {
                let whole = self.define(I64, format!("load {address}"));
                self.define(ty, format!("trunc {whole}"))
            }
            0 => self.define(ty, format!("load volatile {address}")),
            _ => self.define(ty, format!("load {address}")),
        };
        self.computed.push((ty, name.clone()));
        name
    }

    fn tree(&mut self, ty: Type, depth: usize) -> String {
        if depth == 0 || self.below(4) == 0 {
            return self.leaf(ty);
        }
        // Favours the operations that tiles are made of.
        let is_plain = self.below(3) > 0;
        let fits = |operation: &&Operation| {
            use Opcode::*;
            let is_tiled = matches!(
                operation.opcode,
                Add | Mul
                    | And
                    | Not
                    | ShiftLeft
                    | UnsignedShiftRight
                    | Compare
                    | FloatCompare
                    | Select
                    | ZeroExtend
                    | SignExtend
                    | Splat
            );
            operation.result == ty && (is_tiled || !is_plain)
        };
        let candidates: Vec<_> = self.operations.iter().filter(fits).cloned().collect();
        let chosen = self.below(candidates.len());
        self.apply(&candidates[chosen], depth - 1)
    }

    /// Replaces NaNs, whose bits are unspecified, with zero.
    fn without_nans(&mut self, ty: Type, value: String) -> String {
        if !ty.lane().is_float() {
            return value;
        }
        let ordered = self.define(ty.comparison(), format!("fcmp ord {value}, {value}"));
        if !ty.is_vector() {
            return self.define(ty, format!("select {ordered}, {value}, {ty} 0x0"));
        }
        let bits = self.define(ty.comparison(), format!("bitcast {value}"));
        let bits = self.define(ty.comparison(), format!("and {bits}, {ordered}"));
        self.define(ty, format!("bitcast {bits}"))
    }

    fn shuffle_mask(&mut self) -> u128 {
        let (width, half, from) = (1 << self.below(4), 8 * self.below(2), self.below(16));
        let lanes: Vec<_> = (0..16).map(|_| self.below(32 / width)).collect();
        let (kind, within) = (self.below(5), [16, 32][self.below(2)]);
        u128::from_le_bytes(std::array::from_fn(|byte| {
            let lane = byte / width;
            let start =
                [lane % 2 * 16 + half + lane / 2 * width, 2 * lane * width, from + lane * width, lanes[lane] * width];
            ((start[kind.min(3)] + byte % width) % within) as u8
        }))
    }

    fn apply(&mut self, operation: &Operation, depth: usize) -> String {
        let mut operands = Vec::new();
        for &ty in &operation.operands {
            let value = self.tree(ty, depth);
            let shows_bits =
                matches!(operation.opcode, Opcode::Bitcast | Opcode::CopySign | Opcode::Shuffle | Opcode::LaneBits);
            operands.push(if shows_bits { self.without_nans(ty, value) } else { value });
        }
        if operation.opcode == Opcode::Shuffle {
            operands.push(format!("i8x16 {:#x}", self.shuffle_mask()));
        }
        let text = format!("{} {}", operation.text, operands.join(", "));
        if operation.opcode.info().rule == TypeRule::Overflow {
            let (wrapped, flag) = (self.name(), self.name());
            self.body += &format!("{wrapped}: {}, {flag}: bool = {text}\n", operation.operands[0]);
            self.computed.push((operation.operands[0], wrapped.clone()));
            return if operation.result == BOOL { flag } else { wrapped };
        }
        let name = self.define(operation.result, text);
        self.computed.push((operation.result, name.clone()));
        name
    }

    /// A function of three `i128` inputs, which stores its outcome over the first and returns that.
    fn function(&mut self, name: &str, operation: &Operation, depth: usize) -> String {
        self.inputs.clear();
        self.computed.clear();
        self.body = format!("function @{name} (i128, i128, i128) -> (i128) {{\n$0 = slot 48 align 16\n");
        self.body +=
            "entry(%a: i128, %b: i128, %c: i128):\nstore $0, %a\nstore offset 16 $0, %b\nstore offset 32 $0, %c\n";
        let value = self.apply(operation, depth);
        let value = self.without_nans(operation.result, value);
        if operation.result == BOOL && self.below(2) == 0 {
            self.body += &format!("branch {value}, yes, no\nyes:\nreturn i128 7\nno:\n");
        } else {
            self.body += &format!("store $0, {value}\n");
        }
        format!("{}%result: i128 = load $0\nreturn %result\n}}\n", self.body)
    }

    fn arguments(&mut self) -> [u128; 3] {
        let mut arguments = [0, 1, 2].map(|_| self.random.random::<u128>());
        for (index, ty) in self.inputs.clone().into_iter().enumerate() {
            let repeats = index > 0 && self.inputs[index - 1] == ty && self.below(5) == 0;
            let bits = if repeats { arguments[index - 1] & ty.mask() } else { self.bits(ty) };
            arguments[index] = arguments[index] & !(ty.mask() | 0xff) | bits;
        }
        arguments
    }
}

const DRIVER: &str = "#include <stdio.h>
typedef unsigned __int128 wide;
extern wide (*const table[])(wide, wide, wide);
int main(void) {
    for (wide call[4]; fread(call, sizeof call, 1, stdin); fflush(stdout)) {
        wide result = table[call[0]](call[1], call[2], call[3]);
        fwrite(&result, sizeof result, 1, stdout);
    }
}";

fn check(depth: usize, configurations: [(Features, Allocator); 3]) {
    let seed = std::env::var("LUFFER_SEED").map_or(0, |seed| seed.parse().unwrap());
    let seed: [u8; 32] = std::array::from_fn(|index| [seed, depth as u8][index % 2]);
    let (random, operations) = (TestRng::from_seed(RngAlgorithm::ChaCha, &seed), operations());
    let mut generator = Generator {
        random,
        operations: operations.clone(),
        body: String::new(),
        names: 0,
        inputs: vec![],
        computed: vec![],
    };
    let (mut texts, mut calls, mut table) = (Vec::new(), Vec::new(), String::new());
    for (index, operation) in operations.iter().enumerate() {
        texts.push(generator.function(&format!("f{index}"), operation, depth));
        table += &format!(", @f{index} at {}", 8 * index);
        calls.extend((0..INPUTS_PER_FUNCTION).map(|_| generator.arguments()).map(|[a, b, c]| [index as u128, a, b, c]));
    }
    let text = format!(
        "luffer 1\ntype type0 = [ptr, {}]\nglobal @table type0 = \"\"{table}\nfunction @nothing () {{\nentry:\nreturn\n}}\n{}",
        texts.len(),
        texts.concat()
    );
    let module = parse("expressions.lir", text.as_bytes()).unwrap_or_else(|error| panic!("{error}"));

    // Calls that trap or break a promise are left out.
    let (interpreter, mut expected) = (Interpreter::new(&module).unwrap(), Vec::new());
    calls.retain(|call| {
        let results = interpreter.call(module.lookup(&format!("f{}", call[0])).unwrap(), &call[1..]);
        results.map(|results| expected.push(results[0])).is_ok()
    });
    assert!(calls.len() > texts.len() * INPUTS_PER_FUNCTION * 3 / 4);
    let input: Vec<_> = calls.as_flattened().iter().flat_map(|word| word.to_le_bytes()).collect();
    for (features, allocator) in configurations {
        let options = CodegenOptions { allocator, ..CodegenOptions::default() };
        let output = run(&module, X86_64 { features }, options, DRIVER, &input).stdout;
        let found: Vec<_> = output.as_chunks().0.iter().map(|&bytes| u128::from_le_bytes(bytes)).collect();
        for (index, (call, expected)) in calls.iter().zip(&expected).enumerate() {
            let (found, text) = (found.get(index), &texts[call[0] as usize]);
            assert!(
                found == Some(expected),
                "{allocator:?}, {features:?}: {call:x?} gave {found:x?}, not {expected:x}\n{text}"
            );
        }
    }
}

#[test]
fn single_operations() {
    check(
        0,
        [
            (Features::default(), Allocator::Spot),
            (Features::LEVEL_2, Allocator::Spot),
            (Features::host(), Allocator::Global),
        ],
    );
}

#[test]
fn trees() {
    check(
        2,
        [
            (Features::host(), Allocator::Spot),
            (Features::LEVEL_2, Allocator::Global),
            (Features::default(), Allocator::Global),
        ],
    );
}
