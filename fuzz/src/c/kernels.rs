//! Generates C programs of array loops, in the mixes of widths, directions, reductions and overlaps that the
//! vectoriser and the other loop passes work on. They follow the conventions of [`super`].

use super::MAIN;
use crate::choices::Choices;

const INTEGERS: [&str; 8] = ["u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64"];
const FLOATS: [&str; 2] = ["float", "double"];
/// The most rounds of a loop, and the farthest that an index strays from its counter's range.
const MOST_ROUNDS: i64 = 40;
const MOST_OFFSET: i64 = 9;

/// Arrays of one type may overlap. No float is ever a NaN, since only small ones are stored.
const PRELUDE: &str = "\
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32; typedef unsigned long u64;
typedef signed char i8; typedef short i16; typedef int i32; typedef long i64;
#define EACH(X) X(u8) X(u16) X(u32) X(u64) X(i8) X(i16) X(i32) X(i64)
#define DECLARE(T) static T T##s[256];
#define SET(T) T##s[i] = seed >> 64 - 8 * sizeof(T) >> (i & 8 ? 0 : 8 * sizeof(T) - 3);
#define MIX(T) hash = hash * 31 + T##s[i];
EACH(DECLARE) DECLARE(float) DECLARE(double)
static u64 hash, seed = 1;
static void fill(void) {
    for (int i = 0; i < 256; i++) {
        seed = seed * 6364136223846793005 + 1442695040888963407;
        EACH(SET) doubles[i] = floats[i] = (int)(seed >> 59) - 9;
    }
}
static void mix(u64 result) {
    for (int i = 0; i < 256; i++) { EACH(MIX) hash += (i64)(floats[i] * 8) + (i64)(doubles[i] * 8); }
    hash += result;
}
";

/// A program for a fuzzer's bytes.
pub fn generate(bytes: &[u8]) -> String {
    let mut choices = Choices::new(bytes);
    let (mut text, mut calls) = (PRELUDE.to_owned(), String::new());
    for number in 0..choices.between(1, 8) {
        let family: &[&str] = if choices.one_in(4) { &FLOATS } else { &INTEGERS };
        let first = choices.pick(family);
        let mut types = [(); 3].map(|()| if choices.one_in(3) { choices.pick(family) } else { first });
        if family == FLOATS && choices.one_in(2) {
            types[choices.below(3)] = choices.pick(&["u8", "i8", "u16", "i16", "i32"]);
        }
        text += &Kernel { choices: &mut choices, types, is_float: family == FLOATS }.function(number);
        for _ in 0..3 {
            let arrays = types.map(|ty| format!("{ty}s + {}", 40 + choices.pick(&[0, 0, 1, -1, 3, 8, -16, 30, -30])));
            let (rounds, invariant) = (choices.between(0, MOST_ROUNDS), choices.integer(32));
            calls += &format!("    fill(), mix(kernel{number}({}, {rounds}, {invariant}u));\n", arrays.join(", "));
        }
    }
    format!("{text}u64 entry(void) {{\n{calls}    return hash;\n}}\n{MAIN}")
}

/// One function: a loop over the arrays `a`, `b` and `c` that gathers into `s`.
struct Kernel<'a, 'b> {
    choices: &'a mut Choices<'b>,
    types: [&'static str; 3],
    is_float: bool,
}

impl Kernel<'_, '_> {
    fn function(&mut self, number: i64) -> String {
        let [a, b, c] = self.types;
        let index = self.choices.pick(&["int", "int", "u32", "i64", "u64", "u8"]);
        let count = if self.choices.one_in(4) { self.choices.between(1, MOST_ROUNDS).to_string() } else { "n".into() };
        let head = match self.choices.below(8) {
            0..=3 => format!("i = 0; i < {count}; i++"),
            4 => format!("i = 1; i <= {count}; i++"),
            5 => format!("i = {count}; i > 0; i--"),
            6 => format!("i = {count}; i-- != 0;"),
            _ => format!("i = 0; i < {count}; i += {}", self.choices.between(2, 3)),
        };
        let sum = if self.choices.one_in(2) { self.choices.pick(&INTEGERS) } else { "u32" };

        let statements = if self.is_float { 1 } else { self.choices.between(1, 3) };
        let body: String = (0..statements).map(|_| format!("        {};\n", self.statement(sum))).collect();
        let result = self.choices.pick(&["s", "s", "(u64)s + i"]);
        format!(
            "__attribute__((noinline)) static u64 kernel{number}({a} *a, {b} *b, {c} *c, {index} n, u32 k) {{\n    \
             {sum} s = k;\n    {index} i;\n    for ({head}) {{\n{body}    }}\n    return {result};\n}}\n"
        )
    }

    fn statement(&mut self, sum: &str) -> String {
        if self.is_float {
            let (value, place) = (self.float(2), self.element("a"));
            let bounded =
                self.choices.pick(&["t < 9 & t > 0 ? t : 1", "t > 9 ? 9 : t < 0 ? 0 : t", "t < 9 ? t > 0 ? t : 0 : 9"]);
            return format!("{} t = {value}; {place} = {bounded}", self.choices.pick(&FLOATS));
        }
        let (depth, array) = (self.choices.below(4), self.choices.pick(&["a", "a", "b"]));
        let (value, _) = self.integer(depth);
        match self.choices.below(11) {
            10 => format!("if ({}) s = {}", self.condition(1), self.choices.pick(&["1", "1", "k"])),
            0..=3 => format!("{} = {value}", self.element(array)),
            4 | 5 => format!("s = (u64)s {} {value}", self.choices.pick(&["+", "+", "-", "^", "|", "&"])),
            6 => format!("if ({}) s = (u64)s + {value}", self.condition(1)),
            7 => format!("{{ {sum} t = {value}; if (t {} s) s = t; }}", self.choices.pick(&["<", ">", "<=", ">="])),
            8 => format!("if ({}) {} = {value}", self.condition(0), self.element(array)),
            _ => self.choices.pick(&["a[i] = s", "s = b[i]", "if (c[i] == 3) break", "a[1] = (u64)a[1] + b[i]"]).into(),
        }
    }

    fn element(&mut self, array: &str) -> String {
        match self.choices.below(13) {
            12 => format!("{array}[{} * i + {}]", self.choices.between(2, 4), self.choices.below(3)),
            0..=7 => format!("{array}[i]"),
            8 => format!("{array}[i + {}]", self.choices.between(1, MOST_OFFSET)),
            9 => format!("{array}[(i64)i - {}]", self.choices.between(1, MOST_OFFSET)),
            10 => format!("{array}[{MOST_ROUNDS} - i]"),
            _ => format!("{array}[{}]", self.choices.between(0, MOST_OFFSET)),
        }
    }

    fn condition(&mut self, depth: usize) -> String {
        let ((a, _), (b, _)) = (self.integer(depth), self.integer(0));
        format!("{a} {} {b}", self.choices.pick(&["<", ">", "<=", ">=", "==", "!="]))
    }

    /// An expression, and a bound on the bits of its magnitude. Where `int` might overflow, it is unsigned.
    fn integer(&mut self, depth: usize) -> (String, u32) {
        let bits_of = |ty: &str| ty[1..].parse().unwrap_or(64);
        if depth == 0 {
            let array = self.choices.below(3);
            return match self.choices.below(8) {
                0..=4 => (self.element(["a", "b", "c"][array]), bits_of(self.types[array])),
                5 => (self.choices.pick(&[0, 1, 3, 77, 127, 128, 255]).to_string(), 8),
                6 => self.choices.pick(&[("k".into(), 32), ("(u8)k".into(), 8)]),
                _ => ("i".into(), 8),
            };
        }
        let ((a, a_bits), (b, b_bits)) = (self.integer(depth - 1), self.integer(depth - 1));
        let (wider, count) = (a_bits.max(b_bits), self.choices.pick(&[1, 2, 4, 7, 8, 9, 15, 16, 23]));
        let unsigned = if wider > 32 { "(u64)" } else { "(u32)" };
        let wrapping = |operator: &str, b: &str, bits: u32| match bits {
            ..=30 => (format!("({a} {operator} {b})"), bits),
            _ => (format!("({unsigned}{a} {operator} {unsigned}{b})"), wider.max(32)),
        };
        let unknown = if wider > 30 { 64 } else { wider + 1 };
        match self.choices.below(12) {
            11 => (format!("({a} / {})", self.choices.pick(&[3, 5, 7, 9, 10, 100, 255, 1000, 40000])), a_bits),
            10 => (format!("((u32){a} << {count} | (u32){a} >> {})", 32 - count), 32),
            0..=2 => wrapping(self.choices.pick(&["+", "-"]), &b, wider + 1),
            3 => wrapping("*", &b, a_bits + b_bits),
            4 => (format!("({a} {} {b})", self.choices.pick(&["&", "|", "^"])), unknown),
            5 => (
                format!("({a} >> {})", self.choices.pick(&[count.to_string(), count.to_string(), "(k & 7)".into()])),
                a_bits,
            ),
            6 => (format!("({unsigned}{a} << {count})"), wider.max(32)),
            7 => (format!("({} ? {a} : {b})", self.condition(depth - 1)), unknown),
            8 => (format!("({a} < {b})"), 1),
            _ => {
                let ty = self.choices.pick(&INTEGERS);
                (format!("(({ty}){a})"), bits_of(ty))
            }
        }
    }

    fn float(&mut self, depth: usize) -> String {
        if depth == 0 {
            let array = self.choices.pick(&["a", "b", "c"]);
            return if self.choices.one_in(4) {
                self.choices.pick(&["0.75f", "(float)(int)i"]).into()
            } else {
                format!("(1.0f * {})", self.element(array))
            };
        }
        let (a, b) = (self.float(depth - 1), self.float(depth - 1));
        match self.choices.below(5) {
            0..=2 => format!("({a} {} {b})", self.choices.pick(&["+", "-", "*"])),
            3 => format!("({a} < {b} ? {a} : {b})"),
            _ => format!("(-{a} / 3)"),
        }
    }
}
