//! Every operation on values, at every type that it takes, through the evaluator and through the machine code for each
//! level of processor that this one reaches. Each is also run as its expansion on a target with few rules.
//!
//! `LUFFER_OPERATIONS=add,mul` keeps to the operations of these names.
#![allow(clippy::undocumented_unsafe_blocks, reason = "it runs IR that is built beside it")]

use luffer::ir::evaluate::{Fault, evaluate, evaluate_wide, float_bits, float_value};
use luffer::ir::expand::{Rules, legalize};
use luffer::ir::{Bits, Block, Cursor, Effect, Family, Function, InstData, Opcode, Payload, Value, check_instruction};
use luffer::{BOOL, Condition, Cpu, Flags, FloatCondition, I8, I32, I64, Jit, Level, Module, Options, PTR};
use luffer::{Signature, Symbol, Type};

/// The operands, which the results overwrite.
type Cells = [[u8; Bits::BYTES]; 3];
/// The types of the operands and of the results.
type Shape = (Vec<Type>, Vec<Type>);

/// How an operand is made. Rules and expansions tell these apart.
#[derive(Clone, Copy, Debug)]
enum Source {
    Loaded,
    Constant(Bits),
    /// The first lane of what is loaded, in every lane.
    Splat,
    /// Whether each lane of what is loaded is negative.
    Mask,
}

/// One operation at one choice of types, payload and sources, as a function that stores its results.
#[derive(Clone)]
struct Case {
    symbol: Symbol,
    data: InstData,
    shape: Shape,
    sources: [Source; 3],
}

fn is_wanted(opcode: Opcode) -> bool {
    std::env::var("LUFFER_OPERATIONS").map_or(true, |names| names.split(',').any(|name| name == opcode.name()))
}

/// Each level that this processor has, and the processor itself, at some level of optimisation.
fn configurations() -> Vec<(Level, Cpu)> {
    let all = [
        (Level::O0, Cpu::Baseline),
        (Level::O2, Cpu::Baseline),
        (Level::O1, Cpu::Level2),
        (Level::O1, Cpu::Level2.with("+avx").unwrap()),
        (Level::O2, Cpu::Level3),
        (Level::O1, Cpu::Level4),
        (Level::O0, Cpu::Host),
        (Level::O2, Cpu::Host),
    ];
    all.into_iter().filter(|(_, cpu)| Cpu::Host.features().contains(cpu.features())).collect()
}

/// The ways that the types of operands and results relate, for two types. The type checker says which apply.
fn shapes(opcode: Opcode, a: Type, b: Type) -> Vec<Shape> {
    match opcode.operand_count() {
        _ if opcode == Opcode::Shuffle => {
            Vec::from_iter(Type::vector(I8, b.lanes().max(8)).map(|indices| (vec![a, a, indices], vec![b])))
        }
        1 => vec![(vec![a], vec![b])],
        2 if a == b => vec![(vec![a, a], vec![a])],
        2 => vec![(vec![a, a], vec![b]), (vec![a, b], vec![a]), (vec![b, a], vec![a]), (vec![a, a], vec![a, b])],
        _ => vec![(vec![b, a, a], vec![a])],
    }
}

fn details(opcode: Opcode, ty: Type) -> Vec<u32> {
    match opcode.info().payload {
        Payload::Condition => (0..Condition::ALL.len() as u32).collect(),
        Payload::FloatCondition => (0..FloatCondition::ALL.len() as u32).collect(),
        Payload::Lane => (0..ty.lanes()).filter(|&lane| lane < 2 || lane % 7 == 3 || lane + 1 == ty.lanes()).collect(),
        _ => vec![0],
    }
}

/// What machines have instructions for, and what they have not.
fn shuffle_patterns(from: Type, to: Type) -> Vec<Bits> {
    let (count, block) = (from.lanes(), 128 / from.lane().bits());
    let patterns: [&dyn Fn(u32) -> u32; 12] = [
        &|lane| lane,
        &|lane| lane + count / 2,
        &|lane| lane + 1,
        &|_| 1,
        &|lane| 2 * lane + 1,
        &|lane| 4 * lane,
        &|lane| lane % 2 * count + lane / 2,
        &|lane| lane % 2 * count + lane / block * block + (block + lane % block) / 2,
        &|lane| lane + lane % 3 % 2 * count,
        &|lane| count - 1 - lane % count,
        &|lane| lane ^ 1,
        &|lane| (lane + 3).wrapping_mul(0x9e37_79b9) >> 20,
    ];
    let indices = |pattern: &dyn Fn(u32) -> u32| {
        Bits::from_bytes(&Vec::from_iter((0..to.lanes()).map(|lane| (pattern(lane) % (2 * count)) as u8)))
    };
    patterns.map(indices).into()
}

fn sources(opcode: Opcode, (operands, results): &Shape) -> Vec<[Source; 3]> {
    use Source::*;
    let (ty, mut all) = (operands[0], vec![[Loaded; 3]]);
    let second = |bits: Bits| [Loaded, Constant(bits), Loaded];
    match opcode.family() {
        _ if !ty.is_vector() => {}
        _ if opcode == Opcode::Shuffle => {
            let patterns = shuffle_patterns(ty, results[0]);
            all = patterns.iter().map(|&indices| [Loaded, Loaded, Constant(indices)]).collect();
            all.extend([2, 6].map(|index| [Loaded, Constant(Bits::ZERO), Constant(patterns[index])]));
        }
        Family::Shift(_) => {
            let counts = [1, 11, ty.lane().bits() / 2, ty.lane().bits() - 1];
            all.extend(counts.map(|count| second(Bits::splat(ty, count.into()))));
            all.extend([second(sample(ty, 5)), [Loaded, Splat, Loaded]]);
        }
        _ if matches!(opcode, Opcode::Mul | Opcode::And) => {
            all.extend([Bits::splat(ty, 8), Bits::splat(ty, 0xffff_fff1), Bits::ZERO].map(second))
        }
        _ if opcode == Opcode::Swizzle => all.push(second(sample(operands[1], 3))),
        Family::Choice(_) => all.extend([[Mask, Loaded, Loaded], [Constant(sample(ty, 1)), Loaded, Loaded]]),
        Family::LaneTest(_) => all.push([Mask; 3]),
        _ if matches!(opcode, Opcode::Truncate | Opcode::SignExtend) && ty.lanes() == results[0].lanes() => {
            all.push([Mask; 3])
        }
        _ => {}
    }
    all
}

fn make_operand(cursor: &mut Cursor<'_>, loaded: Value, source: Source) -> Value {
    let ty = cursor.function.type_of(loaded);
    match source {
        Source::Loaded => loaded,
        Source::Constant(bits) => cursor.function.vector_constant(ty, &bits),
        Source::Splat => {
            let lane = cursor.unary(Opcode::ExtractLane, loaded, ty.lane());
            cursor.unary(Opcode::Splat, lane, ty)
        }
        Source::Mask => {
            let zero = cursor.function.splat_constant(ty, 0);
            cursor.compare(Condition::SignedLess, loaded, zero)
        }
    }
}

/// What [`make_operand`] gives.
fn operand_bits(ty: Type, loaded: Bits, source: Source) -> Bits {
    match source {
        Source::Loaded => loaded,
        Source::Constant(bits) => bits,
        Source::Splat => Bits::splat(ty, loaded.lane(ty, 0)),
        Source::Mask => {
            Bits::from_lanes(ty, (0..ty.lanes()).map(|lane| u128::from(loaded.is_on(ty, lane)).wrapping_neg()))
        }
    }
}

/// The function of a case, if its types and payload are legal.
fn build(module: &Module, template: &Function, case: &mut Case) -> Option<Function> {
    let mut body = template.clone();
    let cells = body.parameters(Block::ENTRY)[0];
    let (mut cursor, offsets) = (Cursor::at_end(&mut body, Block::ENTRY), (0..).step_by(Bits::BYTES));
    for (index, (&ty, offset)) in case.shape.0.iter().zip(offsets.clone()).enumerate() {
        let loaded = cursor.load(ty, cells, offset);
        case.data.set_operand(index, make_operand(&mut cursor, loaded, case.sources[index]));
    }
    let inst = cursor.inst(case.data, &case.shape.1);
    offsets.zip(cursor.function.results(inst)).for_each(|(offset, result)| cursor.store(cells, offset, result));
    check_instruction(module, &body, inst).ok().map(|()| body)
}

/// A target with the rules that none can do without, and a few that expansions like to build on. It lacks the one
/// operation that is being tested, if it can.
struct Lean(Opcode);

impl Rules for Lean {
    fn has_rule(&self, function: &Function, data: &InstData, result: Type) -> bool {
        use Opcode::*;
        let (opcode, from) = (data.opcode, function.type_of(data.operand(0)));
        match opcode.family() {
            Family::Division(_) => matches!(opcode, SignedDiv | UnsignedDiv),
            Family::FloatSign(_) => from == luffer::F80,
            Family::Shift(_) if matches!(opcode, RotateLeft | RotateRight) => false,
            Family::Shift(_) | Family::Fused(_) if !from.is_vector() => true,
            _ if matches!(opcode, And | Or | Xor | Bitcast | Select | ExtractLane | InsertLane | Load | Store) => true,
            _ if opcode == self.0 => false,
            Family::Shift(_) => from.lane() != I8 && function.uniform_constant(data.operand(1)).is_some(),
            Family::FloatBinary(_) | Family::Comparison(_) => from.lane() != I64,
            _ if opcode == UnsignedMulEven => from.lane() == I32,
            _ if opcode == FloatToSignedOrMinimum => from.lane().bits() == result.lane().bits(),
            _ => matches!(opcode, Add | Sub | Splat | Shuffle | LaneBits),
        }
    }
}

/// The cases of one operation, as they are written and as a lean target has them.
fn cases_of(opcode: Opcode) -> [(Module, Vec<Case>); 2] {
    let signature = || Signature::new([PTR], []);
    let mut module = Module::new("operations");
    let symbol = module.define("template", signature(), |b| b.ret([])).unwrap();
    let template = module.body(symbol).unwrap().clone();
    let mut all = [(module.clone(), Vec::new()), (module.clone(), Vec::new())];
    let types = || Type::value_types().filter(|&ty| ty != luffer::F80 || cfg!(target_arch = "x86_64"));
    let pairs = types().flat_map(|a| types().map(move |b| (a, b)));
    for shape in pairs.flat_map(|(a, b)| shapes(opcode, a, b)) {
        let data = InstData::new(opcode, &[Value(0); 3][..shape.0.len()]);
        let first_sources = [Source::Loaded, Source::Loaded, Source::Constant(Bits::ZERO)];
        let first = Case { symbol, data, shape, sources: first_sources };
        if build(&module, &template, &mut first.clone()).is_none() {
            continue;
        }
        for (detail, sources) in details(opcode, first.shape.0[0])
            .into_iter()
            .flat_map(|detail| sources(opcode, &first.shape).into_iter().map(move |sources| (detail, sources)))
        {
            let mut case = Case { data: data.with_detail(detail as u16), sources, ..first.clone() };
            let body = build(&module, &template, &mut case).expect("its types are legal");
            let is_narrow = case.shape.0.iter().chain(&case.shape.1).all(|&ty| ty.bits() <= 128 && ty != luffer::F128);
            let expanded = is_narrow.then(|| legalize(&body, &Lean(opcode)).unwrap()).flatten();
            for ((module, cases), body) in all.iter_mut().zip([Some(body), expanded]) {
                let Some(mut body) = body else { continue };
                body.symbol = module.declare(&format!("case{}", cases.len()), signature()).unwrap();
                cases.push(Case { symbol: body.symbol, ..case.clone() });
                module.set_body(Box::new(body));
            }
        }
    }
    assert!(!all[0].1.is_empty(), "no shape fits `{}`", opcode.name());
    all
}

const SAMPLES: usize = 29;

/// Values at the edges of a type and of those that it converts to, and a few between. The lanes of a vector differ,
/// but for the last few indices.
fn sample(ty: Type, index: usize) -> Bits {
    let lane = ty.lane();
    let (top, half, mixed) =
        (1 << (lane.bits() - 1), 1 << (lane.bits() / 2), 0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835);
    #[rustfmt::skip]
    let integers: [u128; SAMPLES] = [
        0, 1, u128::MAX, top, top - 1, 7, mixed, mixed >> 61, half, top + 1, 2, 3, 15, 16, 31, 33, 63, 64, half - 1,
        half / 2, !(half / 2), !half, mixed >> 3, mixed >> 100, 0x100_0001, 0x4000_0040_0000_0001, top + (top >> 53) + 1,
        top + (top >> 24) + 1, !mixed,
    ];
    #[rustfmt::skip]
    let floats: [f64; SAMPLES] = [
        0.0, -0.0, 1.5, -2.75, f64::NAN, f64::INFINITY, 3e9, -1e19, 1e-40, 255.9, 0.5, -0.5, 2.5, -128.9, 32767.5, 65536.0,
        8_388_607.5, 8_388_609.0, 2_147_483_647.5, -2_147_483_649.0, 4_294_967_295.5, 4_503_599_627_370_495.5,
        -4_503_599_627_370_497.0, 9.3e18, 1.9e19, f64::NEG_INFINITY, 0.499_999_999_999_999_94, 1.0 + 1e-7, -1.0,
    ];
    let one = |position: usize| {
        // Lanes that are all alike, or all but the last, are what tests of all the lanes need.
        let at = match index.checked_sub(SAMPLES) {
            Some(alike) => {
                if alike >= 3 && position + 1 == ty.lanes() as usize {
                    (alike + 1) % 3
                } else {
                    alike % 3
                }
            }
            None => (index + 3 * position + position / SAMPLES) % SAMPLES,
        };
        if lane.is_float() { float_bits(lane, floats[at]) } else { integers[at] }
    };
    Bits::from_lanes(ty, (0..).map(one))
}

/// Which sample each operand takes in turn. All pairs meet, in some lane of a vector.
fn picks(case: &Case) -> Vec<[usize; 3]> {
    let types = &case.shape.0;
    if types.len() == 1 {
        return (0..SAMPLES + 6).map(|index| [index; 3]).collect();
    }
    let starts = (0..SAMPLES.div_ceil(types[1].lanes() as usize)).map(|start| 3 * start * types[1].lanes() as usize);
    let with_others = |a: usize| (0..SAMPLES).map(move |b| [a % SAMPLES, b, (a + 2 * b + 4) % SAMPLES]);
    starts.flat_map(with_others).collect()
}

fn expected(case: &Case, loaded: &[Bits]) -> Result<Vec<Bits>, Fault> {
    let (types, (from, to)) = (&case.shape.0, (case.shape.0[0], case.shape.1[0]));
    let operands = Vec::from_iter((0..types.len()).map(|at| operand_bits(types[at], loaded[at], case.sources[at])));
    if from.is_vector() || to.is_vector() {
        return evaluate_wide(&case.data, from, to, &operands).map(|bits| vec![bits]);
    }
    evaluate(&case.data, from, to, &Vec::from_iter(operands.iter().map(Bits::low)))
        .map(|all| all.map(Bits::from).into())
}

/// A NaN that arithmetic makes has no certain sign or payload. No byte beyond a result is written.
fn is_same(opcode: Opcode, ty: Type, [before, found]: [&[u8; Bits::BYTES]; 2], expected: &Bits) -> bool {
    use Family::*;
    let size = ty.bytes() as usize;
    let makes_nans =
        ty.lane().is_float() && !matches!(opcode.family(), FloatSign(_) | Choice(_) | Cast(_) | LaneOperation(_));
    let is_nan = |bits: u128| makes_nans && float_value(ty.lane(), bits).is_nan();
    let mut lanes = Bits::from_bytes(found).lanes(ty).zip(expected.lanes(ty));
    before[size..] == found[size..]
        && (found[..size] == expected.bytes()[..size]
            || ty != BOOL && lanes.all(|(found, expected)| found == expected || is_nan(found) && is_nan(expected)))
}

fn check(module: &Module, cases: &[Case], configurations: &[(Level, Cpu)]) {
    let load = |&(level, cpu): &(Level, Cpu)| {
        let loaded = Jit::new(Options { level, cpu, ..Options::default() }).unwrap().load(module);
        loaded.unwrap_or_else(|error| panic!("at {level:?} for {cpu:?}: {error}"))
    };
    let codes: Vec<_> = configurations.iter().map(load).collect();
    let samples =
        Vec::from_iter(Type::value_types().map(|ty| Vec::from_iter((0..SAMPLES + 6).map(|at| sample(ty, at)))));
    for case in cases {
        let functions =
            Vec::from_iter(codes.iter().map(|code| code.get::<extern "C" fn(*mut u8)>(case.symbol).unwrap()));
        for pick in picks(case) {
            let loaded =
                Vec::from_iter(case.shape.0.iter().zip(pick).map(|(ty, at)| samples[ty.number() as usize][at]));
            let (expected, mut before) = (expected(case, &loaded), [[0xa5; Bits::BYTES]; 3]);
            for ((cell, bits), ty) in before.iter_mut().zip(&loaded).zip(&case.shape.0) {
                cell[..ty.bytes() as usize].copy_from_slice(&bits.bytes()[..ty.bytes() as usize]);
            }
            for (function, configuration) in functions.iter().zip(configurations) {
                let mut cells: Cells = before;
                let found = unsafe { function.try_call((cells.as_mut_ptr().cast(),)) };
                let agrees = match (found.map_err(|trap| Fault::Trap(trap.code)), &expected) {
                    (Ok(()), Ok(results)) => (0..case.shape.1.len())
                        .all(|at| is_same(case.data.opcode, case.shape.1[at], [&before[at], &cells[at]], &results[at])),
                    (found, expected) => found.err().as_ref() == expected.as_ref().err(),
                };
                let lanes = |ty: Type, bits: &Bits| Vec::from_iter(bits.lanes(ty));
                assert!(
                    agrees,
                    "at {configuration:?},\n{:x?} gave\n{:x?} and not\n{:x?} in\n{}",
                    Vec::from_iter(case.shape.0.iter().zip(&loaded).map(|(&ty, bits)| lanes(ty, bits))),
                    lanes(case.shape.1[0], &Bits::from_bytes(&cells[0])),
                    expected.map(|results| lanes(case.shape.1[0], &results[0])),
                    luffer::ir::FunctionText::new(module, module.body(case.symbol).unwrap())
                );
            }
        }
    }
}

#[test]
fn every_operation_at_every_type_does_what_the_evaluator_says() {
    let computes = |&opcode: &Opcode| {
        matches!(opcode.effect(), Effect::Pure | Effect::Trap)
            && !matches!(opcode.family(), Family::Query(_))
            && opcode != Opcode::ThreadLocal
    };
    let fails = |&opcode: &Opcode| {
        let run = || {
            let [written, expanded] = cases_of(opcode);
            check(&written.0, &written.1, &configurations());
            check(&expanded.0, &expanded.1, &[(Level::O0, Cpu::Host)]);
        };
        std::panic::catch_unwind(run).inspect_err(|_| println!("That was `{}`.", opcode.name())).is_err()
    };
    let wanted = Opcode::ALL.iter().copied().filter(computes).filter(|&opcode| is_wanted(opcode));
    assert_eq!(Vec::from_iter(wanted.filter(fails).map(Opcode::name)), [""; 0]);
}

const PAGE: usize = 4096;

/// A page that can be written, and then one that can only be read, or not even that.
struct Guarded(*mut u8);

impl Guarded {
    fn new(protection: i32) -> Self {
        let (both, private) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        let start = unsafe { libc::mmap(std::ptr::null_mut(), 2 * PAGE, both, private, -1, 0) };
        assert_eq!(unsafe { libc::mprotect(start.byte_add(PAGE), PAGE, protection) }, 0);
        Self(start.cast())
    }

    /// The last bytes before the guard, numbered afresh.
    fn tail(&mut self, size: usize) -> &mut [u8] {
        let tail = unsafe { std::slice::from_raw_parts_mut(self.0.add(PAGE - size), size) };
        tail.iter_mut().enumerate().for_each(|(index, byte)| *byte = index as u8 + 1);
        tail
    }
}

/// Calls `check` for each vector type and configuration, with the function that `write` makes for that type. Its
/// parameters are an address, that of the cells, and a bit for each lane.
fn for_each_vector(
    opcode: Opcode,
    fits: impl Fn(Type) -> bool,
    write: impl Fn(&luffer::Builder, Type),
    mut check: impl FnMut(Type, &dyn Fn(*mut u8, &mut Cells, u64) -> bool),
) {
    let mut module = Module::new("accesses");
    let types = Type::value_types().filter(|&ty| ty.is_vector() && fits(ty) && is_wanted(opcode));
    let define =
        |ty: Type| (ty, module.define(&ty.to_string(), Signature::new([PTR, PTR, I64], []), |b| write(b, ty)).unwrap());
    let symbols: Vec<_> = types.map(define).collect();
    for (level, cpu) in configurations() {
        let code = Jit::new(Options { level, cpu, ..Options::default() }).unwrap().load(&module).unwrap();
        for &(ty, symbol) in &symbols {
            println!("`{}` of {ty} at {level:?} for {cpu:?}", opcode.name());
            let function = code.get::<extern "C" fn(*mut u8, *mut u8, u64)>(symbol).unwrap();
            check(ty, &|address, cells, bits| {
                unsafe { function.try_call((address, cells.as_mut_ptr().cast(), bits)) }.is_ok()
            });
        }
    }
}

/// A mask in which only the top bits agree with `bits`.
fn noisy_mask(b: &luffer::Builder, ty: Type) -> luffer::Value {
    let mask = ty.comparison();
    b.xor(b.lane_mask(b.param(2), mask), b.int(mask, 0x55))
}

/// Each number of lanes that may lie before the guard, with masks that keep to them.
fn masks_within(ty: Type) -> impl Iterator<Item = (usize, u64)> {
    let below = |count: u32| ((1u128 << count) - 1) as u64;
    (0..=ty.lanes())
        .flat_map(move |count| [u64::MAX, 0x9e37_79b9_7f4a_7c15].map(|bits| (count as usize, bits & below(count))))
}

#[test]
fn a_masked_load_reads_only_the_lanes_that_are_on() {
    let mut memory = Guarded::new(libc::PROT_NONE);
    let write = |b: &luffer::Builder, ty| {
        b.store(b.param(1), b.load_masked(ty, b.param(0), noisy_mask(b, ty), Flags::MAY_TRAP));
        b.ret([]);
    };
    for_each_vector(
        Opcode::MaskedLoad,
        |_| true,
        write,
        |ty, call| {
            let size = ty.lane().bytes() as usize;
            for (count, bits) in masks_within(ty) {
                let (tail, mut cells) = (memory.tail(count * size), [[0xa5; Bits::BYTES]; 3]);
                assert!(call(tail.as_mut_ptr(), &mut cells, bits));
                let expected =
                    (0..ty.bytes() as usize).map(|at| if bits >> (at / size) & 1 != 0 { tail[at] } else { 0 });
                assert_eq!(cells[0][..ty.bytes() as usize], Vec::from_iter(expected), "under {bits:b}");
                assert_eq!(call(tail.as_mut_ptr(), &mut cells, u64::MAX), count == ty.lanes() as usize);
            }
        },
    );
}

#[test]
fn a_masked_store_writes_only_the_lanes_that_are_on_and_none_if_it_traps() {
    let mut memory = Guarded::new(libc::PROT_READ);
    let write = |b: &luffer::Builder, ty| {
        b.store_masked(b.param(0), b.load(ty, b.param(1)), noisy_mask(b, ty), Flags::MAY_TRAP);
        b.ret([]);
    };
    for_each_vector(
        Opcode::MaskedStore,
        |_| true,
        write,
        |ty, call| {
            let (size, mut cells) = (ty.lane().bytes() as usize, [std::array::from_fn(|at| !(at as u8)); 3]);
            for (count, bits) in masks_within(ty) {
                let tail = memory.tail(count * size);
                let mut expected = tail.to_vec();
                if count < ty.lanes() as usize {
                    assert!(!call(tail.as_mut_ptr(), &mut cells, bits | 1 << count));
                    assert_eq!(tail, expected, "after a trap");
                }
                assert!(call(tail.as_mut_ptr(), &mut cells, bits));
                (0..tail.len()).filter(|at| bits >> (at / size) & 1 != 0).for_each(|at| expected[at] = cells[0][at]);
                assert_eq!(tail, expected, "under {bits:b}");
            }
        },
    );
}

#[test]
fn a_gather_reads_only_the_lanes_that_are_on() {
    let mut memory = Guarded::new(libc::PROT_NONE);
    for (index, scale) in [(I32, 4), (I64, 8), (I32, 1), (I64, 2)] {
        let indices = |ty: Type| Type::vector(index, ty.lanes()).filter(|_| ty.lane().bits() >= 32);
        let write = |b: &luffer::Builder, ty| {
            let indices = b.load(indices(ty).unwrap(), b.param(1));
            b.store(b.param(1), b.gather(ty, b.param(0), indices, scale, noisy_mask(b, ty), Flags::MAY_TRAP));
            b.ret([]);
        };
        for_each_vector(
            Opcode::Gather,
            |ty| indices(ty).is_some(),
            write,
            |ty, call| {
                for (_, bits) in masks_within(ty) {
                    // The indices count back from the guard, but for the lanes that are off.
                    let (tail, is_on) = (memory.tail(240), |lane: u32| bits >> lane & 1 != 0);
                    let back = |lane: u32| if is_on(lane) { 8 + lane as usize * 7 % 19 } else { 0 };
                    let lanes = (0..ty.lanes()).map(|lane| (back(lane) as u128).wrapping_neg());
                    let mut cells = [*Bits::from_lanes(indices(ty).unwrap(), lanes).bytes(); 3];
                    assert!(call(tail.as_mut_ptr_range().end, &mut cells, bits));
                    let read =
                        |lane: u32| Bits::from_bytes(&tail[tail.len() - back(lane) * usize::from(scale)..][..8]).low();
                    let expected =
                        Bits::from_lanes(ty, (0..ty.lanes()).map(|lane| if is_on(lane) { read(lane) } else { 0 }));
                    assert_eq!(Bits::from_bytes(&cells[0][..ty.bytes() as usize]), expected, "under {bits:b}");
                }
            },
        );
    }
}

#[test]
fn a_vector_touches_only_its_own_bytes_and_a_store_that_traps_writes_none() {
    let mut unreadable = Guarded::new(libc::PROT_NONE);
    let mut unwritable = Guarded::new(libc::PROT_READ);
    let access = luffer::ir::builder::Access { flags: Flags::MAY_TRAP, ..Default::default() };
    let write = |b: &luffer::Builder, ty| {
        let old = b.load_with(ty, b.param(0), access);
        b.store_with(b.param(0), b.load(ty, b.param(1)), access);
        b.store(b.param(1), old);
        b.ret([]);
    };
    for_each_vector(
        Opcode::Store,
        |_| true,
        write,
        |ty, call| {
            let (size, mut cells) = (ty.bytes() as usize, [[0xa5; Bits::BYTES]; 3]);
            for short in [size / 2, size - 1] {
                let tail = unwritable.tail(short);
                let before = tail.to_vec();
                assert!(!call(tail.as_mut_ptr(), &mut cells, 0));
                assert_eq!(tail, before);
            }
            let tail = unreadable.tail(size);
            let before = tail.to_vec();
            assert!(call(tail.as_mut_ptr(), &mut cells, 0));
            assert_eq!((&cells[0][..size], &*tail), (&*before, &cells[1][..size]));
        },
    );
}
