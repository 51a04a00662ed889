//! The calling convention: generated signatures, with calls both ways between our code and other compilers'.
//!
//! Every compiler builds one source, as a side of one program. A side has a callee and a caller for each signature,
//! and each checks every number that it is handed, and those that it keeps across a call.

use crate::c::types::{FLOATS, HALF, INT, Leaf, Record, Scalar, can_judge, some_scalars};
use crate::choices::Choices;
use crate::{Finding, tools};
use luffer::ir::{Feature, Features};
use luffer::{Checks, Compiler, Level, Module, Options};
use std::fmt::Write;

const SIGNATURES: usize = 12;

/// Runs each call in a process of its own, since a wrong one may crash. Where the other compilers disagree with each
/// other, it is enough to agree with one.
const MAIN: &str = r#"
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
struct pair { void *callee; int (*caller)(void *); };
#define X(name) extern struct pair name[];
SIDES
#undef X
#define X(name) { #name, name },
static struct side { const char *name; struct pair *pairs; } sides[] = { SIDES };
static int works(int caller, int callee, int signature) {
    int status;
    if (!fork()) _exit(sides[caller].pairs[signature].caller(sides[callee].pairs[signature].callee));
    return wait(&status) > 0 && status == 0;
}
static int agree(int a, int b, int signature) { return works(a, b, signature) && works(b, a, signature); }
int main(void) {
    int last = sizeof sides / sizeof *sides - 1;
    for (int signature = 0; signature < SIGNATURES; signature++)
        for (int ours = 0; ours < 2; ours++) {
            int count = agree(ours, 2, signature) + agree(ours, last, signature);
            if (!agree(0, 1, signature) || (count < 2 && agree(2, last, signature))
                || (count == 0 && works(2, 2, signature) && works(last, last, signature)))
                printf("%s disagrees on callee%d\n", sides[ours].name, signature);
        }
}
"#;

const PRELUDE: &str = "\
typedef float float4 __attribute__((vector_size(16)));
typedef short short4 __attribute__((vector_size(8)));
typedef float float8 __attribute__((vector_size(32)));
typedef float float16 __attribute__((vector_size(64)));
struct one8 { float8 v; };
struct one16 { float16 v[1]; };
struct two8 { float8 u, v; };
struct two_short { short4 u, v; };
union with_floats { float8 v; float4 half; float first; };
union with_int { float8 v; int first; };
struct large { long words[9]; };
static int is_wrong;
static void nothing(void) {}
static void (*volatile interrupt)(void) = nothing;
";

/// Each type of the prelude that has floats in a wide vector, with the path to that and its lanes. gcc 12 crashes
/// on `va_arg` of the last.
const WIDE: [(&str, &str, usize); 7] = [
    ("float8", "", 8),
    ("float16", "", 16),
    ("struct one8", ".v", 8),
    ("struct one16", ".v[0]", 16),
    ("struct two8", ".v", 8),
    ("union with_int", ".v", 8),
    ("union with_floats", ".v", 8),
];

/// What a homogeneous aggregate may be made of: a type, that of its numbers, and its lanes if it is a vector.
const MEMBERS: [(&str, Scalar, usize); 6] = [
    ("float", FLOATS[0], 0),
    ("double", FLOATS[1], 0),
    ("long double", FLOATS[2], 0),
    ("float4", FLOATS[0], 4),
    ("short4", SHORT, 4),
    ("_Float16", HALF, 0),
];
const SHORT: Scalar = crate::c::types::INTEGERS[7];

/// How a source names the feature that it is compiled with, if any. Only gcc and Luffer obey this.
const TARGET: &str = "#pragma GCC target ";

/// An argument or result, with the numbers in it and their values.
struct Item {
    ty: String,
    values: Vec<(Leaf, String)>,
}

fn lanes(ty: Scalar, path: &str, count: usize) -> Vec<Leaf> {
    (0..count).map(|lane| Leaf::whole(ty).inside(&format!("{path}[{lane}]"))).collect()
}

/// Defines a struct of a few floats or vectors, all alike or nearly so, which may be in arrays, structs and unions.
fn homogeneous_record(text: &mut String, choices: &mut Choices<'_>, number: usize) -> Record {
    let (usual, mut body, mut leaves) = (choices.pick(&MEMBERS), String::new(), Vec::new());
    for index in 0..choices.pick(&[1, 1, 2, 2, 3, 4, 5]) {
        let (ty, scalar, count) = if choices.one_in(10) { choices.pick(&MEMBERS) } else { usual };
        let (declaration, paths): (String, &[&str]) = match choices.below(10) {
            7 => (format!("{ty} m{index}[2]"), &["[0]", "[1]"]),
            8 => (format!("struct {{ {ty} x, y[1]; }} m{index}"), &[".x", ".y[0]"]),
            9 => (format!("union {{ {ty} x, y[2]; }} m{index}"), &[".y[0]", ".y[1]"]),
            _ => (format!("{ty} m{index}"), &[""]),
        };
        let _ = write!(body, " {declaration};");
        for path in paths.iter().map(|path| format!(".m{index}{path}")) {
            leaves.extend(if count == 0 {
                vec![Leaf::whole(scalar).inside(&path)]
            } else {
                lanes(scalar, &path, count)
            });
        }
    }
    let _ = writeln!(text, "struct h{number} {{{body} }};");
    Record { name: format!("struct h{number}"), leaves }
}

impl Item {
    fn new(choices: &mut Choices<'_>, scalars: &[Scalar], records: &[Record], is_promoted: bool) -> Self {
        let scalar = choices.pick(scalars);
        let is_kept = scalar == HALF || scalar.is_bit_precise();
        let scalar = if is_promoted && !is_kept {
            scalar.common(if scalar.is_float() { FLOATS[1] } else { INT })
        } else {
            scalar
        };
        let (ty, leaves): (String, Vec<Leaf>) = match choices.below(28) {
            10..=21 => Some(choices.pick(records)).map(|record| (record.name, record.leaves)).unwrap_or_default(),
            22 if choices.one_in(2) => ("float4".into(), lanes(FLOATS[0], "", 4)),
            22 if choices.one_in(2) => ("struct two_short".into(), lanes(SHORT, ".v", 4)),
            22 => ("short4".into(), lanes(SHORT, "", 4)),
            24.. => {
                let (name, path, count) = choices.pick(&WIDE[..WIDE.len() - usize::from(is_promoted)]);
                (name.into(), lanes(FLOATS[0], path, count))
            }
            23 => {
                // gcc does not take `_Complex __float128`.
                let part = choices.pick(&[FLOATS[0], FLOATS[1], FLOATS[2], HALF]);
                (
                    format!("_Complex {}", part.name),
                    ["__real__ ", "__imag__ "].map(|path| Leaf::whole(part).inside(path)).into(),
                )
            }
            _ => (scalar.name.into(), vec![Leaf::whole(scalar)]),
        };
        Self::with_values(choices, ty, leaves)
    }

    /// Values for the registers that a callee saves, of which it may save only a part.
    fn kept(choices: &mut Choices<'_>) -> Vec<Self> {
        let count = choices.pick(&[0, 1, 3, 10, 24]);
        let item = |_| match choices.pick(&[MEMBERS[1], MEMBERS[3], ("long", crate::c::types::INTEGERS[2], 0)]) {
            (ty, scalar, 0) => Self::with_values(choices, ty.into(), vec![Leaf::whole(scalar)]),
            (ty, scalar, count) => Self::with_values(choices, ty.into(), lanes(scalar, "", count)),
        };
        (0..count).map(item).collect()
    }

    fn with_values(choices: &mut Choices<'_>, ty: String, leaves: Vec<Leaf>) -> Self {
        let mut value = |leaf: &Leaf| match leaf.width {
            Some(width) => (choices.integer(width) >> u32::from(leaf.ty.is_signed)).to_string() + "ul",
            None => leaf.ty.constant(choices),
        };
        Self { ty, values: leaves.into_iter().map(|leaf| (leaf.clone(), value(&leaf))).collect() }
    }

    fn for_each(&self, name: &str, statement: impl Fn(String, &str) -> String) -> String {
        let place =
            |leaf: &Leaf| if leaf.path.starts_with("__") { leaf.path.clone() + name } else { leaf.inside(name).path };
        self.values.iter().map(|(leaf, value)| statement(place(leaf), value)).collect()
    }

    fn define(&self, name: &str) -> String {
        format!("    {} {name};{}\n", self.ty, self.for_each(name, |place, value| format!(" {place} = {value};")))
    }

    fn check(&self, name: &str) -> String {
        self.for_each(name, |place, value| format!("    is_wrong |= {place} != {value};\n"))
    }
}

/// The source of one side. The macro `SIDE` names its table of callees and callers.
pub fn generate(bytes: &[u8]) -> String {
    let (choices, mut text, mut records) = (&mut Choices::new(bytes), String::from(PRELUDE), Vec::new());
    let scalars = some_scalars(choices);
    if let Some(feature) = choices.pick(&[None, Some(Feature::Avx), Some(Feature::Avx2), Some(Feature::Avx512f)])
        && Features::host().has(feature)
        // Only clang can judge a `_BitInt`, and it is alone in passing a variadic function's wide vectors in memory.
        && !scalars.iter().any(|scalar| scalar.is_bit_precise())
    {
        text.insert_str(0, &format!("{TARGET}\"{}\"\n", feature.name()));
    }
    for _ in 0..10 {
        let record = Record::define(&mut text, choices, &scalars, &records);
        records.push(record);
    }
    records.extend((0..5).map(|number| homogeneous_record(&mut text, choices, number)));
    for index in 0..SIGNATURES {
        let count = choices.pick(&[1, 2, 4, 7, 10, 16]);
        let fixed = if choices.one_in(3) { choices.below(count) + 1 } else { count };
        let items: Vec<Item> =
            (0..count).map(|at| Item::new(choices, &scalars, &records, fixed < count && at + 1 >= fixed)).collect();
        let is_result_first = choices.one_in(6);
        let result = match is_result_first {
            true => Item::with_values(choices, "struct large".into(), lanes(INT, ".words", 9)),
            false => Item::new(choices, &scalars, &records, false),
        };
        let pair = Pair { index, items, fixed, result, is_result_first };
        pair.write_callee(&mut text, &Item::kept(choices));
        pair.write_caller(&mut text, &Item::kept(choices));
    }
    let pairs: String = (0..SIGNATURES).map(|index| format!(" {{ callee{index}, caller{index} }},")).collect();
    text + &format!("struct {{ void *callee; int (*caller)(void *); }} SIDE[] = {{{pairs} }};\n")
}

/// A signature, with the values of one call.
struct Pair {
    index: usize,
    items: Vec<Item>,
    /// How many of the items come before any `...`.
    fixed: usize,
    result: Item,
    /// Our sides pass the result's address themselves, and [`with_results_first`] gives them the convention for that.
    is_result_first: bool,
}

impl Pair {
    fn names(&self) -> Vec<String> {
        (0..self.items.len()).map(|at| format!("a{at}")).collect()
    }

    /// One line for all compilers, or another for us.
    fn line(&self, usual: &str, result_first: &str) -> String {
        match self.is_result_first {
            true => format!("#ifdef __luffer__\n{result_first}\n#else\n{usual}\n#endif\n"),
            false => format!("{usual}\n"),
        }
    }

    /// The callee cannot set its caller's `is_wrong`, so it ends the process.
    fn write_callee(&self, text: &mut String, kept: &[Item]) {
        let (Self { index, items, fixed, result, .. }, names) = (self, self.names());
        let mut list: Vec<String> =
            items[..*fixed].iter().zip(&names).map(|(item, name)| format!("{} {name}", item.ty)).collect();
        list.extend((*fixed < items.len()).then(|| "...".into()));
        let (ty, list) = (&result.ty, list.join(", "));
        *text += &self.line(
            &format!("static {ty} callee{index}({list}) {{"),
            &format!("static {ty} *callee{index}({ty} *result, {list}) {{"),
        );
        if *fixed < items.len() {
            let _ = writeln!(text, "    __builtin_va_list list;\n    __builtin_va_start(list, {});", names[fixed - 1]);
        }
        for (item, name) in items.iter().zip(&names).skip(*fixed) {
            let _ = writeln!(text, "    {0} {name} = __builtin_va_arg(list, {0});", item.ty);
        }
        if !kept.is_empty() {
            write_keeping(text, kept, "    interrupt();\n");
        }
        text.extend(items.iter().zip(&names).map(|(item, name)| item.check(name)));
        let _ = write!(text, "    if (is_wrong) __builtin_trap();\n{}", result.define("r"));
        *text += &(self.line("    return r;", "    return *result = r, result;") + "}\n");
    }

    fn write_caller(&self, text: &mut String, kept: &[Item]) {
        let (Self { index, items, result, .. }, names) = (self, self.names());
        let _ = writeln!(text, "static int caller{index}(void *callee) {{");
        text.extend(items.iter().zip(&names).map(|(item, name)| item.define(name)));
        let (ty, callee, list) = (&result.ty, format!("((__typeof__(callee{index}) *)callee)"), names.join(", "));
        let call = self.line(&format!("    {ty} r = {callee}({list});"), &format!("    {ty} r; {callee}(&r, {list});"));
        write_keeping(text, kept, &call);
        let _ = writeln!(text, "{}    return is_wrong;\n}}", result.check("r"));
    }
}

/// Writes a call, across which these values are live. They pass through volatile memory, so no compiler knows them.
fn write_keeping(text: &mut String, kept: &[Item], call: &str) {
    for (at, item) in kept.iter().enumerate() {
        let (ty, known) = (&item.ty, item.define(&format!("known{at}")));
        let _ = writeln!(text, "{known}    volatile {ty} hidden{at} = known{at}; {ty} kept{at} = hidden{at};");
    }
    *text += call;
    text.extend(kept.iter().enumerate().map(|(at, item)| item.check(&format!("kept{at}"))));
}

/// Gives the convention `result_first`, which C cannot name, to each function and call that gives a pointer.
fn with_results_first(module: &Module) -> Result<Module, Finding> {
    let change = |line: &str| match line.split_once(") -> (ptr)").and_then(|(before, _)| before.rfind('(')) {
        Some(start) => format!("{}result_first {}\n", &line[..start], &line[start..]),
        None => format!("{line}\n"),
    };
    Ok(luffer::ir::parse("side.lir", module.to_string().lines().map(change).collect::<String>())?)
}

/// Links our code at `-O0` and `-O2` with that of one or two other compilers, and makes every call both ways.
pub fn check(source: &str, compilers: &[&str]) -> Result<(), Finding> {
    let folder = tools::Folder::new()?;
    let mut sides = Vec::new();
    for (name, level) in [("luffer0", Level::O0), ("luffer2", Level::O2)] {
        let mut module = with_results_first(&crate::compile_c(format!("#define SIDE {name}\n{source}").as_bytes())?)?;
        let object = Compiler::new(Options { check: Some(Checks::ALL), ..level.into() })?.object(&mut module)?;
        folder.write(&format!("{name}.o"), object)?;
        sides.push(name.to_string());
    }
    folder.write("side.c", source)?;
    let feature = source.lines().find_map(|line| Some(format!("-m{}", line.strip_prefix(TARGET)?.trim_matches('"'))));
    for compiler in compilers.iter().filter(|compiler| can_judge(compiler, source.as_bytes())) {
        let name = compiler.replace(|each: char| !each.is_ascii_alphanumeric(), "_");
        let (side, object) = (format!("-DSIDE={name}"), format!("{name}.o"));
        let arguments = [&["-w", "-O1", "-c", "side.c", &side, "-o", &object], feature.as_deref().as_slice()].concat();
        match folder.run(compiler, &arguments) {
            // gcc 12 for AArch64 crashes on a few cases, which clang still judges.
            Err(error) if compilers.len() > 1 && error.to_string().contains("internal compiler error") => {}
            outcome => sides.push(outcome.map(|_| name)?),
        }
    }
    if sides.len() == 2 {
        // With no other judge, our two levels must still agree.
        sides.push(sides[0].clone());
    }
    let list: String = sides.iter().map(|side| format!(" X({side})")).collect();
    folder.write("main.c", format!("#define SIDES{list}\n#define SIGNATURES {SIGNATURES}\n{MAIN}"))?;
    let objects: std::collections::BTreeSet<String> = sides.iter().map(|side| format!("{side}.o")).collect();
    let arguments: Vec<&str> =
        ["main.c", "-o", "program"].into_iter().chain(objects.iter().map(String::as_str)).collect();
    folder.run("gcc", &arguments)?;
    let disagreements = folder.run_program()?;
    if disagreements.is_empty() { Ok(()) } else { Err(disagreements.into()) }
}
