//! Every operation on values, at every type that it takes, through the evaluator and through each selector. Each is
//! also run as its expansion, as it would be on a target with only the rules that none can do without.
#![allow(clippy::undocumented_unsafe_blocks, reason = "it runs IR that is built beside it")]

use luffer::ir::evaluate::{Fault, evaluate, float_bits, float_value};
use luffer::ir::{Block, Cursor, Effect, Family, Function, InstData, Opcode, Payload, check_instruction, expand};
use luffer::{BOOL, Condition, Cpu, FloatCondition, I8X16, Jit, Level, Module, Options, PTR, Signature, Symbol, Type};

const SHUFFLE: u128 = 0x1f00_1e01_1102_1303_0415_0607_1809_0a1b;

/// One operation at one choice of types and payload, as a function that loads its operands and stores its results.
struct Case {
    symbol: Symbol,
    data: InstData,
    operands: Vec<Type>,
    results: Vec<Type>,
}

/// The ways that operands' and results' types relate, for two types. The type checker says which apply.
fn shapes(a: Type, b: Type) -> [(Vec<Type>, Vec<Type>); 6] {
    [
        (vec![a], vec![b]),
        (vec![a, a], vec![b]),
        (vec![a, b], vec![a]),
        (vec![a, a], vec![a, b]),
        (vec![b, a, a], vec![a]),
        (vec![a, a, b], vec![a]),
    ]
}

fn details(opcode: Opcode) -> usize {
    match opcode.info().payload {
        Payload::Condition => Condition::ALL.len(),
        Payload::FloatCondition => FloatCondition::ALL.len(),
        Payload::Lane => 16,
        _ => 1,
    }
}

/// The function of a case, if the types and payload are legal.
fn build(
    module: &Module,
    template: &Function,
    (opcode, detail): (Opcode, u16),
    (operands, results): &(Vec<Type>, Vec<Type>),
) -> Option<(Function, InstData)> {
    let mut body = template.clone();
    let cells = body.parameters(Block::ENTRY)[0];
    let mut cursor = Cursor::at_end(&mut body, Block::ENTRY);
    let mut values: Vec<_> = (0..).zip(operands).map(|(index, &ty)| cursor.load(ty, cells, 16 * index)).collect();
    if opcode == Opcode::Shuffle && operands[2] == I8X16 {
        values[2] = cursor.function.constant(I8X16, SHUFFLE);
    }
    let data = InstData::new(opcode, &values).with_detail(detail);
    let inst = cursor.inst(data, results);
    (0..).zip(cursor.function.results(inst)).for_each(|(index, result)| cursor.store(cells, 16 * index, result));
    check_instruction(module, &body, inst).ok().map(|()| (body, data))
}

/// Whether a target must have a rule for it. A vector's arithmetic could go lane by lane, but not its logic.
fn is_required(opcode: Opcode, ty: Type) -> bool {
    match opcode.family() {
        Family::IntegerBinary(_) => !ty.is_vector() || matches!(opcode, Opcode::And | Opcode::Or | Opcode::Xor),
        Family::FloatBinary(_) | Family::FloatUnary(_) | Family::Comparison(_) => !ty.is_vector(),
        Family::Division(_) => matches!(opcode, Opcode::SignedDiv | Opcode::UnsignedDiv),
        Family::Shift(_) => !ty.is_vector() && !matches!(opcode, Opcode::RotateLeft | Opcode::RotateRight),
        Family::FloatSign(_) => ty == luffer::F80,
        Family::IntegerUnary(_)
        | Family::HighProduct(_)
        | Family::BitOperation(_)
        | Family::Checked(_)
        | Family::IntegerCompound(_) => false,
        _ => true,
    }
}

fn all_cases() -> (Module, Vec<Case>) {
    let (mut module, mut cases) = (Module::new("operations"), Vec::new());
    let template = module.define("template", Signature::new([PTR], []), |b| b.ret([])).unwrap();
    let template = module.body(template).unwrap().clone();
    let computes = |opcode: &&Opcode| {
        matches!(opcode.effect(), Effect::Pure | Effect::Trap)
            && !matches!(opcode.family(), Family::Query(_))
            && **opcode != Opcode::ThreadLocal
    };
    for &opcode in Opcode::ALL.iter().filter(computes) {
        let mut all: Vec<_> =
            Type::value_types().flat_map(|a| Type::value_types().flat_map(move |b| shapes(a, b))).collect();
        let mut seen = std::collections::HashSet::new();
        all.retain(|shape| shape.0.len() == opcode.operand_count().into() && seen.insert(shape.clone()));
        let before = cases.len();
        for (shape, detail) in
            all.iter().flat_map(|shape| (0..details(opcode) as u16).map(move |detail| (shape, detail)))
        {
            let Some((body, data)) = build(&module, &template, (opcode, detail), shape) else { continue };
            let expanded = expand::without_lacking(&body, is_required).unwrap();
            for mut body in [Some(body), expanded].into_iter().flatten() {
                let name = module.unique_name(opcode.name());
                body.symbol = module.declare(&name, Signature::new([PTR], [])).unwrap();
                cases.push(Case { symbol: body.symbol, data, operands: shape.0.clone(), results: shape.1.clone() });
                module.set_body(Box::new(body));
            }
        }
        assert!(cases.len() > before, "no shape fits `{}`", opcode.name());
    }
    (module, cases)
}

/// Values at the edges of a type, and a few between. The lanes of a vector differ.
fn sample(ty: Type, index: usize) -> u128 {
    let lane = ty.lane();
    let one = |index: usize| {
        let (top, mixed) = (1 << (lane.bits() - 1), 0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835);
        let integers = [0, 1, u128::MAX, top, top - 1, 7, mixed, mixed >> 61, 1 << (lane.bits() / 2), top + 1];
        let floats = [0.0, -0.0, 1.5, -2.75, f64::NAN, f64::INFINITY, 3e9, -1e19, 1e-40, 255.9];
        if lane.is_float() { float_bits(lane, floats[index % 10]) } else { integers[index % 10] & lane.mask() }
    };
    (0..ty.lanes()).fold(0, |bits, position| bits | one(index + 3 * position as usize) << (position * lane.bits()))
}

/// A NaN that arithmetic makes has no certain sign or payload.
fn is_same(case: &Case, ty: Type, found: u128, expected: u128) -> bool {
    let (lane, makes_nans) = (
        ty.lane(),
        matches!(case.data.opcode.family(), Family::FloatBinary(_) | Family::FloatUnary(_) | Family::ToFloat(_)),
    );
    (0..ty.lanes()).all(|index| {
        let [found, expected] =
            [found, expected].map(|bits| bits >> (index * lane.bits()) & if ty == BOOL { 0xff } else { lane.mask() });
        found == expected || (makes_nans && [found, expected].iter().all(|&bits| float_value(lane, bits).is_nan()))
    })
}

#[test]
fn every_operation_at_every_type_does_what_the_evaluator_says() {
    let (module, cases) = all_cases();
    for (level, cpu) in [(Level::O0, Cpu::Baseline), (Level::O1, Cpu::Baseline), (Level::O2, Cpu::Host)] {
        let code = Jit::new(Options { level, cpu, ..Options::default() }).unwrap().load(&module).unwrap();
        for case in &cases {
            let function = code.get::<extern "C" fn(*mut u128)>(case.symbol).unwrap();
            for pick in 0..if case.operands.len() == 1 { 10 } else { 100 } {
                let mut cells = [0; 3];
                for (index, &ty) in case.operands.iter().enumerate() {
                    cells[index] = sample(ty, [pick, pick / 10, pick + 4][index]);
                }
                cells[2] = if case.data.opcode == Opcode::Shuffle { SHUFFLE } else { cells[2] };
                let operands = cells;
                let expected = evaluate(&case.data, case.operands[0], case.results[0], &operands);
                let found = unsafe { function.try_call((cells.as_mut_ptr(),)) }.map_err(|trap| Fault::Trap(trap.code));
                let agrees = match (found, expected) {
                    (Ok(()), Ok(results)) => case
                        .results
                        .iter()
                        .enumerate()
                        .all(|(index, &ty)| is_same(case, ty, cells[index], results[index])),
                    (found, expected) => found.err() == expected.err(),
                };
                let body = || luffer::ir::FunctionText::new(&module, module.body(case.symbol).unwrap());
                assert!(agrees, "at {level:?}, {operands:x?} gave {cells:x?} and not {expected:x?} in\n{}", body());
            }
        }
    }
}
