//! Vectors of every width as arguments and results, on each processor that this machine can stand for.

use luffer::ir::Features;
use luffer::{
    Builder, Convention, Cpu, F32X2, F32X8, F64, F64X8, I8, I8X8, I8X16, I16X32, I32X8, I64, I128, Inlining, Jit,
    Level, Module, Options, PTR, Signature, Strategy, Type, Value,
};

/// The room for each value in the buffers.
const CELL: usize = 64;

fn processors() -> impl Iterator<Item = Cpu> {
    let all = ["x86-64", "+avx", "x86-64-v3", "x86-64-v3,+avx512f", "x86-64-v4"]
        .map(|list| Cpu::Baseline.with(list).unwrap());
    all.into_iter().filter(|cpu| Features::host().contains(cpu.features()))
}

fn read(b: &Builder, buffer: Value, types: &[Type]) -> Vec<Value> {
    let cells = (0..).step_by(CELL).map(|offset| b.offset(buffer, offset));
    types.iter().zip(cells).map(|(&ty, cell)| if ty.is_aggregate() { cell } else { b.load(ty, cell) }).collect()
}

fn write(b: &Builder, buffer: Value, types: &[Type], value: impl Fn(usize) -> Value) {
    for (index, &ty) in types.iter().enumerate() {
        let cell = b.offset(buffer, (CELL * index) as i64);
        if ty.is_aggregate() { b.copy(ty, cell, value(index)) } else { b.store(cell, value(index)) }
    }
}

/// Defines `name(from, to)`, which passes the values in `from` to a callee. That puts them in `to`, and gives back
/// the first `returned`, which go after them. In the tail convention they pass through a tail call on the way.
fn define(module: &mut Module, name: &str, types: &[Type], returned: usize, convention: Convention) {
    let (parameters, results) = ([&[PTR], types].concat(), &types[..returned]);
    let signature = Signature::new(parameters, results.iter().copied()).with_convention(convention);
    let is_aggregate = returned == 1 && results[0].is_aggregate();
    let mut callee = module.define(&format!("{name}.callee"), signature.clone(), |b| {
        write(b, b.param(0), types, |index| b.param(1 + index));
        b.ret((0..returned).map(|index| b.param(1 + index)).collect::<Vec<_>>());
    });
    let keep_apart = |module: &mut Module, function: &Result<_, _>| {
        module.symbol_mut(function.clone().unwrap()).attributes_mut().unwrap().inlining = Inlining::Never;
    };
    keep_apart(module, &callee);
    if convention == Convention::Tail {
        let relay = Signature::new([PTR, PTR], results.iter().copied()).with_convention(convention);
        callee = module.define(&format!("{name}.relay"), relay, |b| {
            b.tail_call(callee.unwrap(), [vec![b.param(0)], read(b, b.param(1), types)].concat());
        });
        keep_apart(module, &callee);
    }
    let (callee, is_relayed) = (callee.unwrap(), convention == Convention::Tail);
    let driver = module.define(name, Signature::new([PTR, PTR], []), |b| {
        let rest = if is_relayed { vec![b.param(0)] } else { read(b, b.param(0), types) };
        let (arguments, after) = ([vec![b.param(1)], rest].concat(), b.offset(b.param(1), (CELL * types.len()) as i64));
        if is_aggregate {
            b.call_into(after, callee, arguments);
        } else {
            let given = b.call_all(callee, arguments);
            write(b, after, results, |index| given.value(index));
        }
        b.ret([]);
    });
    driver.unwrap();
}

/// The same for variadic arguments, with no results.
fn define_variadic(module: &mut Module, name: &str, types: &[Type]) {
    let callee = module.define(&format!("{name}.callee"), Signature::new([PTR, types[0]], []).variadic(), |b| {
        let list = b.slot_bytes(32, 8);
        b.va_start(list);
        write(b, b.param(0), types, |index| if index == 0 { b.param(1) } else { b.va_arg(types[index], list) });
        b.ret([]);
    });
    let driver = module.define(name, Signature::new([PTR, PTR], []), |b| {
        b.call_all(callee.unwrap(), [vec![b.param(1)], read(b, b.param(0), types)].concat());
        b.ret([]);
    });
    driver.unwrap();
}

#[repr(align(64))]
struct Buffer([u8; 24 * CELL]);

#[test]
fn vectors_of_any_width_are_passed_and_returned() {
    let (mut module, mut cases) = (Module::new("wide"), Vec::new());
    let [one_ymm, one_zmm] = [I32X8, F64X8].map(|ty| module.types.struct_of([ty]).unwrap());
    let [two_ymm, two_short] = [F32X8, I8X8].map(|ty| module.types.struct_of([ty, ty]).unwrap());
    let values = [
        vec![F32X8, I64, F64X8, I8X8, I8X16],
        vec![I16X32, I32X8, F32X2, F64, I128],
        [[I8X8, F64X8, I8, I32X8, F32X2]; 3].concat(),
        [I32X8; 11].into(),
    ];
    for types in &values {
        for convention in [Convention::C, Convention::Tail, Convention::WideResults] {
            for returned in [0, 1, 2, 4] {
                define(&mut module, &format!("f{}", cases.len()), types, returned, convention);
                cases.push((types.clone(), returned));
            }
        }
        let promoted: Vec<Type> = types.iter().map(|&ty| if ty == I8 { I64 } else { ty }).collect();
        define_variadic(&mut module, &format!("f{}", cases.len()), &promoted);
        cases.push((promoted, 0));
    }
    for first in [one_ymm, one_zmm, two_ymm, two_short] {
        let types = [&[first, two_short, one_zmm, I64, two_ymm][..], &[one_ymm; 7]].concat();
        define(&mut module, &format!("f{}", cases.len()), &types, 1, Convention::C);
        cases.push((types, 1));
    }

    let from = Buffer(std::array::from_fn(|index| (index % 113 + 1) as u8));
    let kinds =
        [(Level::O0, Strategy::Eager), (Level::O2, Strategy::Lazy), (Level::O2, Strategy::Tiered { threshold: 1 })];
    for (cpu, (level, strategy)) in processors().flat_map(|cpu| kinds.map(|kind| (cpu, kind))) {
        let code = Jit::with(Options { cpu, ..level.into() }, strategy).unwrap().load(&module).unwrap();
        for (index, (types, returned)) in cases.iter().enumerate() {
            let (mut to, mut expected) = (Buffer([0; _]), Buffer([0; _]));
            for (cell, origin) in (0..types.len()).chain(0..*returned).enumerate() {
                let size = module.types.size(types[origin]) as usize;
                expected.0[CELL * cell..][..size].copy_from_slice(&from.0[CELL * origin..][..size]);
            }
            let function = code.get::<extern "C" fn(*const u8, *mut u8)>(&*format!("f{index}")).unwrap();
            unsafe { function.try_call((from.0.as_ptr(), to.0.as_mut_ptr())) }.unwrap();
            assert!(to.0 == expected.0, "f{index} {types:?} for {cpu:?} at {level:?} {strategy:?}");
        }
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_call_whose_sides_disagree_is_an_error() {
    let text = |caller: &str, callee: &str| {
        let text = format!(
            "luffer 2\nfunction @callee (ptr, f32x8) never_inline features \"{callee}\" {{\n\
             entry(%p: ptr, %v: f32x8):\nstore %p, %v\nreturn\n}}\n\
             function @caller (ptr) features \"{caller}\" {{\nentry(%p: ptr):\ncall @callee(%p, f32x8 splat 1.0)\nreturn\n}}\n"
        );
        luffer::ir::parse("test.lir", text.as_bytes()).unwrap()
    };
    let options = || Options { cpu: Cpu::Baseline, ..Options::default() };
    let error = Jit::new(options()).unwrap().load(text("", "+avx")).err().unwrap().to_string();
    assert!(error.contains("`caller`: this passes f32x8 in memory, and `callee` has it in a register"), "{error}");
    assert!(Jit::new(options()).unwrap().load(text("+avx512f", "+avx")).is_ok());

    let code = Jit::with(options(), Strategy::Lazy).unwrap().load(text("+avx", "")).unwrap();
    let trap = unsafe { code.get::<extern "C" fn(*mut u8)>("caller").unwrap().try_call(([0; 32].as_mut_ptr(),)) };
    assert!(format!("{:?}", trap.unwrap_err()).contains("f32x8 in a register, and `callee` has it in memory"));
}
