//! Generates C programs of array loops, in the mixes of widths, directions, reductions and overlaps that the
//! vectoriser and the other loop passes work on. They follow the conventions of [`super`].

use super::MAIN;
use crate::choices::Choices;

const INTEGERS: [&str; 8] = ["u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64"];
const FLOATS: [&str; 2] = ["float", "double"];
/// The most rounds of a loop, and the farthest that an index strays from its counter's range.
const MOST_ROUNDS: i64 = 40;
pub(crate) const MOST_OFFSET: i64 = 9;

/// Arrays of one type may overlap. No float is ever a NaN, since only small ones are stored.
const PRELUDE: &str = "\
#define EACH(X) X(u8) X(u16) X(u32) X(u64) X(i8) X(i16) X(i32) X(i64)
#define DECLARE(T) static T T##s[512];
#define SET(T) T##s[i] = seed >> 64 - 8 * sizeof(T) >> (i & 8 ? 0 : 8 * sizeof(T) - 3);
#define MIX(T) hash = hash * 31 + T##s[i];
EACH(DECLARE) DECLARE(float) DECLARE(double)
static u64 hash, seed = 1;
static void fill(void) {
    for (int i = 0; i < 512; i++) {
        seed = seed * 6364136223846793005 + 1442695040888963407;
        EACH(SET) doubles[i] = floats[i] = (int)(seed >> 59) - 9;
    }
}
static void mix(u64 result) {
    for (int i = 0; i < 512; i++) { EACH(MIX) hash += (i64)(floats[i] * 8) + (i64)(doubles[i] * 8); }
    hash += result;
}
";

/// A kernel names the elements of its arrays through these, so that [`crate::loops`] can trace them.
pub(crate) const TYPES: &str = "\
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32; typedef unsigned long u64;
typedef signed char i8; typedef short i16; typedef int i32; typedef long i64;
#ifndef AT
#define AT(array, number, index) array[index]
#endif
#define A(index) AT(a, 0, index)
#define B(index) AT(b, 1, index)
#define C(index) AT(c, 2, index)
";

/// The head of a kernel over arrays of these types. What its three sizes mean is up to it.
pub(crate) fn signature(number: i64, [a, b, c]: [&str; 3], qualifier: &str) -> String {
    let arrays = format!("{a} *{qualifier}a, {b} *{qualifier}b, {c} *{qualifier}c");
    format!("__attribute__((noinline)) u64 kernel{number}({arrays}, i64 size0, i64 size1, i64 size2, u32 k)")
}

/// A program for a fuzzer's bytes.
pub fn generate(bytes: &[u8]) -> String {
    let mut choices = Choices::new(bytes);
    let (mut text, mut calls) = (format!("{TYPES}{PRELUDE}"), String::new());
    for number in 0..choices.between(1, 8) {
        let (function, types) = single_loop(&mut choices, number, MOST_ROUNDS);
        text += &function;
        for _ in 0..3 {
            let arrays = types.map(|ty| format!("{ty}s + {}", 40 + choices.pick(&[0, 0, 1, -1, 3, 8, -16, 30, -30])));
            let (rounds, stride) = (choices.between(0, MOST_ROUNDS), choices.pick(&[1, 1, 1, 2, 0]));
            let arguments = format!("{}, {rounds}, {stride}, 0, {}u", arrays.join(", "), choices.integer(32));
            calls += &format!("    fill(), mix(kernel{number}({arguments}));\n");
        }
    }
    format!("{text}u64 entry(void) {{\n{calls}    return hash;\n}}\n{MAIN}")
}

/// A kernel of one loop, and the types of its arrays. It makes `size0` rounds, or a constant number up to `most`, and
/// `size1` is a stride of up to 2. No index is below `-MOST_OFFSET`, or above 8 times the rounds plus 255.
pub(crate) fn single_loop(choices: &mut Choices<'_>, number: i64, most: i64) -> (String, [&'static str; 3]) {
    let family: &[&str] = if choices.one_in(4) { &FLOATS } else { &INTEGERS };
    let first = choices.pick(family);
    let mut types = [(); 3].map(|()| if choices.one_in(3) { choices.pick(family) } else { first });
    if family == FLOATS && choices.one_in(2) {
        types[choices.below(3)] = choices.pick(&["u8", "i8", "u16", "i16", "i32", "u32", "i64"]);
    }
    let (stride, is_tame) = (choices.pick(&[2, 2, 3, 4, 8]), choices.one_in(2));
    (Kernel { choices, types, is_float: family == FLOATS, stride, is_tame }.function(number, most), types)
}

/// One function: a loop over the arrays `a`, `b` and `c` that gathers into `s`, `at` and `f`, and carries `p`.
struct Kernel<'a, 'b> {
    choices: &'a mut Choices<'b>,
    types: [&'static str; 3],
    is_float: bool,
    /// That of its interleaved accesses.
    stride: i64,
    /// Whether it stores only in `a`, and loads only from the others, which makes most loops fit for vectors.
    is_tame: bool,
}

impl Kernel<'_, '_> {
    fn function(&mut self, number: i64, most: i64) -> String {
        let index = self.choices.pick(&["int", "int", "u32", "i64", "u64", "u8"]);
        let count =
            if self.choices.one_in(4) { self.choices.between(1, most.min(250)).to_string() } else { "n".into() };
        let head = match self.choices.below(8) {
            0..=3 => format!("i = 0; i < {count}; i++"),
            4 => format!("i = 1; i <= {count}; i++"),
            5 => format!("i = {count}; i > 0; i--"),
            6 => format!("i = {count}; i-- != 0;"),
            _ => format!("i = 0; i < {count}; i += {}", self.choices.between(2, 3)),
        };
        let sum = if self.choices.one_in(2) { self.choices.pick(&INTEGERS) } else { "u32" };
        let (carried, float) = (if self.is_float { "float" } else { self.types[1] }, self.choices.pick(&FLOATS));

        let statements = self.choices.pick(&[1, 1, 2, 3]);
        let body: String = (0..statements).map(|_| format!("        {};\n", self.statement(sum))).collect();
        let result = self.choices.pick(&["", "", " + i", " + (i64)p"]);
        let rounds = if index == "u8" { "size0 % 251" } else { "size0" };
        format!(
            "{} {{\n    {sum} s = k;\n    {carried} p = 3;\n    {float} f = 1;\n    {index} i, n = {rounds}, top = {count}, \
             stride = size1, at = 7;\n    for ({head}) {{\n{body}    }}\n    return (u64)s + at * 77ul + (i64)(f * 64){result};\n}}\n",
            signature(number, self.types, "")
        )
    }

    fn statement(&mut self, sum: &str) -> String {
        match self.choices.below(19) {
            16 => {
                // A filter, with a branch or without.
                let (test, store) = (self.condition(0), self.store("A(at)", 1));
                if self.choices.one_in(2) {
                    format!("if ({test}) {{ {store}; at++; }}")
                } else {
                    format!("{{ {store}; at += {test}; }}")
                }
            }
            17 if !self.is_float => {
                let (tested, [first, second, other]) = (self.integer(0).0, [(); 3].map(|()| self.store("A(i)", 1)));
                format!(
                    "switch ({tested} & 7) {{ case 0: {first}; break; case 2 ... 4: case 7: {second}; break; default: {other}; }}"
                )
            }
            18 if !self.is_float => format!("{{ A(i) = (u64)s ^ {}; s = (u64)s + k; }}", self.integer(0).0),
            0 | 1 => format!("if ({}) {}", self.condition(0), self.statement(sum)),
            2 => {
                format!("if ({}) {{ {}; }} else {{ {}; }}", self.condition(0), self.statement(sum), self.statement(sum))
            }
            3 => {
                // An interleaved group, perhaps with gaps.
                let (stride, has_gaps) = (self.stride, self.choices.one_in(3));
                let members: Vec<_> = (0..stride).filter(|_| !has_gaps || self.choices.one_in(2)).collect();
                let stores = members.iter().map(|member| self.store(&format!("A({stride} * i + {member})"), 1) + "; ");
                format!("{{ {}}}", stores.collect::<String>())
            }
            4 if self.choices.one_in(2) => format!("if ({}) at = i", self.condition(0)),
            4 => format!(
                "if ({}) {}",
                self.condition(0),
                self.choices.pick(&["break", "{ at = i; break; }", "return i"])
            ),
            5 => {
                let place = self.element("A");
                format!("{{ {}; p = {}; }}", self.store(&place, 1), self.element("B"))
            }
            _ if self.is_float && self.choices.one_in(5) => {
                let value = self.float(0);
                let update = self.choices.pick(&["f += t", "f = t > f ? t : f", "if (t < f) f = t, at = i"]);
                format!("{{ float t = {value}; {update}; }}")
            }
            _ if !self.is_float && self.choices.one_in(2) => self.reduction(sum),
            _ => {
                let array = if self.is_tame { "A" } else { self.choices.pick(&["A", "A", "B"]) };
                let (place, depth) = (self.element(array), self.choices.below(if self.is_float { 3 } else { 4 }));
                self.store(&place, depth)
            }
        }
    }

    fn store(&mut self, place: &str, depth: usize) -> String {
        if !self.is_float {
            return format!("{place} = {}", self.integer(depth).0);
        }
        let bounded =
            self.choices.pick(&["t < 9 & t > 0 ? t : 1", "t > 9 ? 9 : t < 0 ? 0 : t", "t < 9 ? t > 0 ? t : 0 : 9"]);
        format!("{{ {} t = {}; {place} = {bounded}; }}", self.choices.pick(&FLOATS), self.float(depth))
    }

    fn reduction(&mut self, sum: &str) -> String {
        let depth = self.choices.below(3);
        let (value, order) = (self.integer(depth).0, self.choices.pick(&["<", ">", "<=", ">="]));
        match self.choices.below(9) {
            0..=3 => format!("s = (u64)s {} {value}", self.choices.pick(&["+", "+", "+", "-", "^", "|", "&"])),
            4 => format!("if ({}) s = {}", self.condition(1), self.choices.pick(&["1", "k", &value])),
            5 | 6 => format!("{{ {sum} t = {value}; if (t {order} s) s = t; }}"),
            7 => format!("{{ {sum} t = {value}; if (t {order} s) s = t, at = i; }}"),
            _ => self
                .choices
                .pick(&["A(i) = s", "s = B(i)", "A(1) = (u64)A(1) + B(i)", "A(i + 1) = (u64)A(i) + B(i)"])
                .into(),
        }
    }

    fn element(&mut self, array: &str) -> String {
        match self.choices.below(20) {
            0..=11 => format!("{array}(i)"),
            12 => format!("{array}(i + {})", self.choices.between(1, MOST_OFFSET)),
            13 => format!("{array}((i64)i - {})", self.choices.between(1, MOST_OFFSET)),
            14 => format!("{array}(top - i)"),
            15 | 16 => format!("{array}({} * i + {})", self.stride, self.choices.between(0, self.stride - 1)),
            17 => format!("{array}(i * stride)"),
            18 => format!("{array}((u8)(int){})", if self.is_float { "(i * 5)" } else { "C(i)" }),
            _ => format!("{array}({})", self.choices.between(0, MOST_OFFSET)),
        }
    }

    /// The number of an array to load from.
    fn source(&mut self) -> usize {
        self.choices.between(self.is_tame.into(), 2) as usize
    }

    fn condition(&mut self, depth: usize) -> String {
        if !self.is_float && self.choices.one_in(8) {
            let (value, low) = (self.integer(depth).0, self.choices.pick(&[-128, -3, 0, 2, 65]));
            return format!("({value} >= {low} & {value} < {})", low + self.choices.pick(&[3, 26, 255, 256, 40000]));
        }
        let [a, b] = [depth, 0].map(|depth| if self.is_float { self.float(depth) } else { self.integer(depth).0 });
        format!("{a} {} {b}", self.choices.pick(&["<", ">", "<=", ">=", "==", "!="]))
    }

    /// An expression, and a bound on the bits of its magnitude. Where `int` might overflow, it is unsigned.
    fn integer(&mut self, depth: usize) -> (String, u32) {
        let bits_of = |ty: &str| ty[1..].parse().unwrap_or(64);
        if depth == 0 {
            let array = self.source();
            return match self.choices.below(9) {
                8 => ("p".into(), bits_of(self.types[1])),
                0..=4 => (self.element(["A", "B", "C"][array]), bits_of(self.types[array])),
                5 => (self.choices.pick(&[0, 1, 3, 77, 127, 128, 255]).to_string(), 8),
                6 => self.choices.pick(&[("k".into(), 32), ("(u8)k".into(), 8)]),
                _ => ("i".into(), 9),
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
        match self.choices.below(17) {
            16 => (
                format!(
                    "__builtin_{}",
                    self.choices.pick(&["popcount(#)", "popcountll(#)", "clz(# | 1)"]).replace('#', &a)
                ),
                7,
            ),
            15 => (format!("({unsigned}{a} >> ({b} & 15))"), wider.max(32)),
            14 if a_bits + b_bits <= 30 => {
                (format!("({a} * {b} >> {})", self.choices.pick(&[8, 15, 16])), a_bits + b_bits)
            }
            13 if wider < 30 && self.choices.one_in(2) => (format!("({a} + {b} + 1 >> 1)"), wider + 1),
            13 if wider < 30 => (format!("({a} - {b} < 0 ? {b} - {a} : {a} - {b})"), wider + 1),
            12..=14 => {
                let (low, high) = self.choices.pick(&[(0, 255), (-128, 127), (-32768, 32767), (0, 65535), (3, 90)]);
                let (sum, bits) = wrapping(self.choices.pick(&["+", "-"]), &b, wider + 1);
                let sum = if bits > 30 { format!("(i32){sum}") } else { sum };
                (format!("({sum} < {low} ? {low} : {sum} > {high} ? {high} : {sum})"), 16)
            }
            11 => {
                let divisor = self.choices.pick(&[3, 5, 7, 9, 10, 16, 100, 255, 1000, 40000]);
                (format!("({a} {} {divisor})", self.choices.pick(&["/", "/", "%"])), a_bits)
            }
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
            let array = ["A", "B", "C"][self.source()];
            return if self.choices.one_in(4) {
                self.choices.pick(&["0.75f", "(float)(int)i", "p"]).into()
            } else {
                format!("(1.0f * {})", self.element(array))
            };
        }
        let (a, b) = (self.float(depth - 1), self.float(depth - 1));
        match self.choices.below(6) {
            5 => format!("__builtin_fabs({a})"),
            0..=2 => format!("({a} {} {b})", self.choices.pick(&["+", "-", "*"])),
            3 => format!("({a} < {b} ? {a} : {b})"),
            _ => format!("(-{a} / 3)"),
        }
    }
}
