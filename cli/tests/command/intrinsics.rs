//! Every intrinsic of the table against gcc's, on random inputs.
//!
//! One program calls each, and prints a hash of what it gave and of the memory that it could write. Each call is in a
//! function with exactly the features that the table asks for, so gcc also checks those, the name and the operands.

use std::fmt::Write;

use luffer::ir::{F32, F64, Features};
use luffer_intrinsics::{Immediate, Intrinsic, Operand};

use super::Scratch;

const DRIVER: &str = include_str!("intrinsics.c");

/// Those with these words in their names are run, but what they give differs from run to run, or is not defined.
const UNREPEATABLE: &str = "rdtsc rdrand rdseed undefined getcsr stmxcsr";
/// These are only compiled: a random operand would make the program trap.
const DANGEROUS: &str = "setcsr ldmxcsr xgetbv";
/// What these make of a NaN, or of zeros of both signs, is up to the compiler.
const ONLY_NUMBERS: &str = "comi reduce_m";
/// Luffer asks less of a function that uses these than gcc does.
const STRICTER: [(&str, &str); 4] = [
    ("tzcnt", "bmi"),
    ("xgetbv", "xsave"),
    ("_m_prefetch", "prfchw,3dnow"),
    ("mask8 mask16 mask32 mask64 kunpack", "avx512bw,avx512dq"),
];

fn mentions(words: &str, intrinsic: &Intrinsic) -> bool {
    words.split(' ').any(|word| intrinsic.name.contains(word))
}

fn c_type(operand: Operand) -> String {
    let ty = operand.ty();
    match (operand, ty.lane()) {
        (Operand::Vector(_), _) if ty.bits() == 64 => "__m64".into(),
        (Operand::Vector(_), F32) => format!("__m{}", ty.bits()),
        (Operand::Vector(_), F64) => format!("__m{}d", ty.bits()),
        (Operand::Vector(_), _) => format!("__m{}i", ty.bits()),
        (_, F32) => "float".into(),
        (_, F64) => "double".into(),
        (Operand::Number(_), _) => format!("int{}_t", ty.bits()),
        _ => format!("uint{}_t", ty.bits()),
    }
}

/// The driver's letter for what fills an operand, or for the lanes of a result.
fn lanes(operand: Operand) -> char {
    match operand.ty().lane() {
        F32 => 'f',
        F64 => 'd',
        _ => 'i',
    }
}

/// The `turn`th value to try for an immediate. Names start at different places, so a row's forms share the work.
fn immediate(kind: Immediate, name: &str, turn: usize) -> i64 {
    let allowed: Vec<i64> = (0..256).filter(|&value| kind.allows(value)).collect();
    let start = name.bytes().fold(0usize, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()) % 1009);
    let value = allowed[(start + turn * 37) % allowed.len()];
    // Most counts of eight bits shift everything out.
    if kind == Immediate::Byte && turn % 2 == 1 { value % 33 } else { value }
}

/// A function that calls the intrinsic, and its row in the driver's table.
fn case(intrinsic: &Intrinsic, functions: &mut String, rows: &mut String) {
    let Intrinsic { name, parameters, result, features, .. } = intrinsic;
    let has_immediate = parameters.iter().any(|parameter| matches!(parameter, Operand::Immediate(_)));
    let turns = if !has_immediate {
        1
    } else if name.contains("_mask") && name.contains("_mm") {
        2
    } else {
        8
    };
    let turns = if name.ends_with("256_cmp_ps") || name.ends_with("_mm_cmp_epi8_mask") { 32 } else { turns };
    let mut target: Vec<&str> = features.iter().map(|feature| feature.name()).chain(["sse2"]).collect();
    target.extend(STRICTER.iter().filter(|row| mentions(row.0, intrinsic)).map(|row| row.1));
    write!(functions, "__attribute__((target(\"{}\"))) static void test{name}(void) {{", target.join(",")).unwrap();
    for turn in 0..turns {
        let argument = |(index, &parameter): (usize, &Operand)| match parameter {
            Operand::Immediate(_) if name.contains("prefetch") => (turn % 4).to_string(),
            Operand::Immediate(kind) => immediate(kind, name, turn + index).to_string(),
            Operand::Pointer => format!("(void *)(memory + {})", 512 + 64 * index),
            _ => format!("*({} *)inputs[{index}]", c_type(parameter)),
        };
        let call = format!("{name}({})", parameters.iter().enumerate().map(argument).collect::<Vec<_>>().join(", "));
        match *result {
            Some(result @ Operand::Vector(_)) => write!(functions, " *({} *)outputs[{turn}] = {call};", c_type(result)),
            Some(result) if lanes(result) != 'i' => {
                write!(functions, " *({} *)outputs[{turn}] = {call};", c_type(result))
            }
            // This shows the result's size and sign too.
            Some(_) => write!(functions, " *(__int128 *)outputs[{turn}] = {call};"),
            None => write!(functions, " {call};"),
        }
        .unwrap();
    }
    functions.push_str(" }\n");
    let filler = |&parameter: &Operand| match (parameter, lanes(parameter)) {
        (Operand::Vector(_), 'i') if mentions("gather scatter", intrinsic) => 'x',
        (Operand::Unsigned(_), _) if mentions("lli rli rai bzhi bextr sll srl sra", intrinsic) => 's',
        (_, 'i') if mentions("bit_scan __bs", intrinsic) => 'n',
        (_, letter) if mentions(ONLY_NUMBERS, intrinsic) && letter != 'i' => letter.to_ascii_uppercase(),
        (_, letter) => letter,
    };
    // A cast to a wider type leaves the rest undefined.
    let bytes = if name.contains("_cast") { parameters[0].ty().bytes() } else { 64 };
    let bytes = if mentions(UNREPEATABLE, intrinsic) { 0 } else { bytes };
    let rounds = if mentions(DANGEROUS, intrinsic) { 0 } else { 40 };
    let (fillers, result) = (parameters.iter().map(filler).collect::<String>(), result.map_or('i', lanes));
    writeln!(rows, "{{\"{name}\", test{name}, \"{fillers}\", '{result}', {turns}, {bytes}, {rounds}}},").unwrap();
}

/// Checks the intrinsics whose place in the table leaves `part` when divided by `parts`.
fn agree_with_gcc(part: usize, parts: usize) {
    let only = std::env::var("LUFFER_INTRINSICS").unwrap_or_default();
    let chosen = Intrinsic::all().into_iter().skip(part).step_by(parts).filter(|it| it.name.contains(&only));
    let (runnable, others): (Vec<_>, Vec<_>) = chosen.partition(|it| Features::host().contains(it.features));
    if !others.is_empty() {
        let wanted = others.iter().fold(Features::BASELINE, |all, intrinsic| all.union(intrinsic.features));
        let note = format!(
            "{} intrinsics are not checked: this processor lacks {}\n",
            others.len(),
            Features::host().missing(wanted)
        );
        // The test harness shows only what goes past its capture.
        std::io::Write::write_all(&mut std::io::stderr(), note.as_bytes()).unwrap();
    }
    let (mut functions, mut rows) = (String::new(), String::new());
    runnable.iter().for_each(|intrinsic| case(intrinsic, &mut functions, &mut rows));
    let scratch = Scratch::with(&[("driver.c", DRIVER), ("functions.h", &functions), ("rows.h", &rows)]);
    // Without optimisation, gcc 12 has macros for some of them, of which a few are wrong.
    let expected = scratch
        .run("gcc -O1 -w -flax-vector-conversions -fno-strict-aliasing -ffp-contract=off driver.c -o theirs; ./theirs");
    assert_eq!(expected.lines().count(), runnable.len());
    for level in ["-O0", "-O2"] {
        let found = scratch.run(&format!("luffer cc -Werror {level} driver.c -o ours; ./ours"));
        let differing = expected.lines().zip(found.lines()).filter(|(theirs, ours)| theirs != ours);
        let names: Vec<&str> = differing.filter_map(|(line, _)| line.split(' ').next()).collect();
        assert!(found == expected, "at {level}, these differ from gcc's: {names:?}");
    }
}

#[test]
fn one_half_agrees_with_gcc() {
    agree_with_gcc(0, 2);
}

#[test]
fn the_other_half_agrees_with_gcc() {
    agree_with_gcc(1, 2);
}
