//! Generates C programs that have one statement on each line, and that can log their variables around each.
//!
//! `SEE(...)` is nothing unless `ORACLE` is defined. All arithmetic wraps, and no statement writes twice to memory.

use crate::choices::Choices;

const PRELUDE: &str = "\
volatile unsigned long tick, sink, seed = 5;
unsigned table[64];
struct pair { int a; long b; };
#ifdef ORACLE
unsigned long journal[1 << 17], length;
static void put(unsigned long id, unsigned long x) { if (length < 1 << 17) journal[length++] = id, journal[length++] = x; }
#define V(id, x) put(id, _Generic(x, double: (long)(x * 4), default: x))
#define SEE(...) (put(0, __LINE__), put(1, tick), __VA_ARGS__)
#else
#define SEE(...) (void)0
#endif
__attribute__((noinline)) static unsigned long use(unsigned long x) { sink = x; return ++tick; }
__attribute__((noinline)) void bump(long *p) { *p += 3; }
static void nudge(long *p, long by) { *p ^= by; }
";
const TYPES: &[&str] = &[
    "int",
    "long",
    "unsigned",
    "unsigned long",
    "int",
    "long",
    "short",
    "unsigned char",
    "_Bool",
    "double",
    "__int128",
];
/// How many statements a call of a function may run.
const MOST_COST: usize = 250;

#[derive(Clone)]
struct Scalar {
    id: usize,
    text: String,
    ty: &'static str,
    is_fixed: bool,
    /// Its address may be taken.
    is_target: bool,
}

struct Generator<'a> {
    choices: Choices<'a>,
    text: String,
    scalars: Vec<Scalar>,
    /// Each with the number of its parameters, and its cost.
    functions: Vec<(String, usize, usize)>,
    labels: Vec<String>,
    weights: Vec<usize>,
    names: usize,
    loops: usize,
    repeats: usize,
    cost: usize,
}

/// The program for these bytes. Its first line says how to compile it.
pub fn generate(bytes: &[u8]) -> String {
    let mut choices = Choices::new(bytes);
    let level = choices.pick(&["O2", "O2", "O2", "O2", "O1", "O0"]);
    let (target, tails) = (choices.pick(&["x86_64", "x86_64", "aarch64"]), choices.pick(&["apart", "apart", "shared"]));
    let text = format!("// {level} {target} {tails}\n{PRELUDE}");
    let (scalars, functions, labels, weights, loops, cost) = Default::default();
    let mut generator =
        Generator { choices, text, scalars, functions, labels, weights, names: 1, loops, repeats: 1, cost };
    if generator.choices.one_in(4) {
        generator.recursion();
    }
    (0..generator.choices.between(2, 4)).for_each(|_| generator.function());
    generator.text += "int main(void) {\n";
    for (name, parameters, _) in generator.functions.clone() {
        let arguments =
            Vec::from_iter((0..parameters).map(|_| format!("seed * {} + tick", generator.choices.below(9))));
        generator.text += &format!("use({name}({0})); use({name}({0}));\n", arguments.join(", "));
    }
    generator.text + "return 0;\n}\n"
}

impl Generator<'_> {
    fn see(&self) -> String {
        let all = self.scalars.iter().map(|each| format!("V({}, {}), ", each.id, each.text));
        format!("SEE({}0)", all.collect::<String>())
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("v{}", self.names)
    }

    fn add(&mut self, text: String, ty: &'static str, is_fixed: bool, is_target: bool) {
        self.names += 1;
        self.scalars.push(Scalar { id: self.names, text, ty, is_fixed, is_target });
    }

    /// A line that a statement runs on. `declare` adds what it brings into scope.
    fn line_with(&mut self, statement: &str, declare: impl FnOnce(&mut Self)) {
        let before = self.see();
        declare(self);
        self.text += &format!("{before}; {statement} {};\n", self.see());
    }

    fn line(&mut self, statement: &str) {
        self.line_with(statement, |_| {});
    }

    fn function(&mut self) {
        let (name, count) = (format!("f{}", self.functions.len()), self.choices.between(1, 8) as usize);
        let mut parameters = Vec::new();
        for _ in 0..count {
            let (name, ty) = (self.name(), self.choices.pick(&TYPES[..8]));
            parameters.push(format!("{ty} {name}"));
            self.add(name, ty, false, false);
        }
        let linkage = self.choices.pick(&[
            "static",
            "",
            "__attribute__((noinline))",
            "static inline __attribute__((always_inline))",
        ]);
        self.text += &format!("{linkage} long {name}({}) {{ {};\n", parameters.join(", "), self.see());
        self.weights = self.choices.skewed([8, 5, 3, 4, 3, 2, 2, 2, 2, 2, 2]);
        self.cost = 0;
        (0..self.choices.between(4, 12)).for_each(|_| self.statement(3));
        let used = self.scalars.clone().into_iter().filter(|_| !self.choices.one_in(3));
        let sum: String = used.map(|each| format!(" + (long){}", each.text)).collect();
        self.text += &format!("{}; return 1{sum};\n}}\n", self.see());
        self.scalars.clear();
        self.functions.push((name, count, self.cost));
    }

    /// A function that calls itself last, or just before a sum.
    fn recursion(&mut self) {
        let [count, other, result] = [(); 3].map(|()| self.name());
        self.add(count.clone(), "int", true, false);
        self.add(other.clone(), "long", false, false);
        self.text += &format!("long f0(int {count}, long {other}) {{ {};\n", self.see());
        self.text += &format!("{}; if (({count} & 7) == 0) return {other};\n", self.see());
        let (argument, sum) = (self.integer(1), self.choices.pick(&[String::new(), format!("{other} + ")]));
        let call = format!("long {result} = {sum}f0({count} - 1, {argument});");
        self.line_with(&call, |this| this.add(result.clone(), "long", true, false));
        self.text += &format!("{}; return {result};\n}}\n", self.see());
        self.scalars.clear();
        self.functions.push(("f0".into(), 2, 24));
    }

    fn integer(&mut self, depth: u32) -> String {
        let scalar = self.choices.pick(&self.scalars);
        let operand = |this: &mut Self| this.integer(depth - 1);
        match if depth == 0 { self.choices.below(2) * self.choices.below(2) } else { self.choices.below(9) } {
            0 | 2 if scalar.ty == "double" => format!("(int){}", scalar.text),
            0 | 2 => scalar.text,
            1 => self.choices.between(-3, 20).to_string(),
            3..=5 => {
                format!("({} {} {})", operand(self), self.choices.pick(&["+", "-", "*", "&", "|", "^"]), operand(self))
            }
            6 => format!(
                "({} {} {})",
                operand(self),
                self.choices.pick(&[">>", "<<", "+", "/", "%"]),
                self.choices.between(1, 9)
            ),
            7 => format!("({} {} {})", operand(self), self.choices.pick(&["<", "==", ">="]), operand(self)),
            _ => format!("table[{} & 63]", operand(self)),
        }
    }

    fn value(&mut self, ty: &str) -> String {
        let depth = self.choices.below(3) as u32;
        let integer = self.integer(depth);
        if ty == "double" { format!("(short){integer} * 0.25") } else { integer }
    }

    fn condition(&mut self) -> String {
        let integer = self.integer(1);
        match self.choices.below(4) {
            0 => integer,
            1 => format!("{integer} & 1"),
            2 => format!("{integer} > {}", self.integer(0)),
            _ => format!("{integer} & 2 {} {} & 1", self.choices.pick(&["&&", "||"]), self.integer(0)),
        }
    }

    fn variable(&mut self, is_wanted: impl Fn(&Scalar) -> bool) -> Option<Scalar> {
        let all = Vec::from_iter(self.scalars.iter().filter(|each| !each.is_fixed && is_wanted(each)).cloned());
        (!all.is_empty()).then(|| self.choices.pick(&all))
    }

    fn block(&mut self, depth: u32) {
        let outer = self.scalars.len();
        (0..self.choices.between(1, 3)).for_each(|_| self.statement(depth - 1));
        self.scalars.truncate(outer);
    }

    /// A line that ends a block, and may start another.
    fn close(&mut self, rest: &str) {
        self.text += &format!("{}; }}{rest}\n", self.see());
    }

    fn statement(&mut self, depth: u32) {
        self.cost += self.repeats;
        match self.choices.weighted(&self.weights) {
            1 => self.declaration(),
            2 => {
                let value = self.integer(1);
                self.line(&format!("use({value});"));
            }
            3 if depth > 0 => self.branch(depth),
            4 if depth > 0 && self.cost + 12 * self.repeats < MOST_COST => self.repeat(depth),
            5 if depth > 0 => self.switch(depth),
            6 => self.leave(),
            7 => self.call(),
            8 if let Some(target) = self.variable(|each| each.is_target) => {
                let calls =
                    [format!("bump(&{});", target.text), format!("nudge(&{}, {});", target.text, self.integer(1))];
                let call = self.choices.pick(&calls);
                self.line(&call);
            }
            9 => {
                let (index, value) = (self.integer(0), self.integer(1));
                self.line(&format!("table[{index} & 63] += {value};"));
            }
            10 if depth > 0 => {
                let label = self.name();
                self.labels.push(label.clone());
                self.text += "{\n";
                self.block(depth);
                self.labels.pop();
                self.close(&format!(" {label}: {};", self.see()));
            }
            _ => {
                let Some(target) = self.variable(|_| true) else { return };
                let operator = if target.ty == "double" { "=" } else { self.choices.pick(&["=", "=", "+=", "^="]) };
                let value = self.value(target.ty);
                self.line(&format!("{} {operator} {value};", target.text));
            }
        }
    }

    fn declaration(&mut self) {
        let (name, ty) = (self.name(), self.choices.pick(TYPES));
        let (first, second) = (self.value(ty), self.integer(1));
        match self.choices.below(6) {
            4 => self.line_with(&format!("struct pair {name} = {{ {first}, {second} }};"), |this| {
                this.add(format!("{name}.a"), "int", false, false);
                this.add(format!("{name}.b"), "long", false, true);
            }),
            5 => self.line_with(&format!("long {name}[2] = {{ {first}, {second} }};"), |this| {
                (0..2).for_each(|index| this.add(format!("{name}[{index}]"), "long", false, true));
            }),
            _ => self
                .line_with(&format!("{ty} {name} = {first};"), |this| this.add(name.clone(), ty, false, ty == "long")),
        }
    }

    fn branch(&mut self, depth: u32) {
        let condition = self.condition();
        self.text += &format!("{}; if ({condition}) {{\n", self.see());
        self.block(depth);
        if self.choices.one_in(2) {
            self.close(" else {");
            self.block(depth);
        }
        self.close("");
    }

    fn switch(&mut self, depth: u32) {
        let value = self.integer(1);
        self.text += &format!("{}; switch ((int){value} & 3) {{\n", self.see());
        for label in ["case 0", "case 1", "case 3", "default"] {
            self.text += &format!("{label}: {{ {};\n", self.see());
            self.block(depth.min(2));
            let end = self.choices.pick(&[" break;", " break;", ""]);
            self.close(end);
        }
        self.text += &format!("{}; }}\n", self.see());
    }

    fn repeat(&mut self, depth: u32) {
        let (name, outer, before) = (self.name(), (self.scalars.len(), self.repeats), self.see());
        let (ty, is_array) = (self.choices.pick(&TYPES[..4]), self.repeats == 1 && self.choices.one_in(4));
        let rounds = if is_array { self.choices.pick(&[15, 31]) } else { self.choices.pick(&[1, 3, 3, 7]) };
        let limit = self.name();
        let bound = if self.choices.one_in(3) { rounds.to_string() } else { format!("{} & {rounds}", self.integer(1)) };
        self.add(name.clone(), ty, true, false);
        self.add(limit.clone(), ty, true, false);
        let see = self.see();
        self.text += &format!(
            "{before}; for ({ty} {name} = 0, {limit} = {bound}; {see}, {name} < {limit}; {see}, {name}++) {{\n"
        );
        (self.loops, self.repeats) = (self.loops + 1, self.repeats * rounds);
        if is_array {
            let (value, sum) = (self.integer(0), self.variable(|each| each.ty != "double"));
            self.line(&format!("table[{name}] += {value};"));
            sum.into_iter().for_each(|sum| self.line(&format!("{} += table[{name} + 32];", sum.text)));
            self.cost += rounds;
        } else {
            self.block(depth);
        }
        self.close("");
        self.scalars.truncate(outer.0);
        (self.loops, self.repeats) = (self.loops - 1, outer.1);
    }

    fn leave(&mut self) {
        let mut ways = Vec::from_iter(self.labels.iter().map(|label| format!("goto {label}")));
        ways.extend(["break", "continue"].map(String::from).into_iter().filter(|_| self.loops > 0));
        ways.push(format!("return {}", self.integer(1)));
        let (condition, way) = (self.integer(1), self.choices.pick(&ways));
        self.text += &format!("{}; if (({condition} & 3) == 1) {way};\n", self.see());
    }

    fn call(&mut self) {
        let Some((name, count, cost)) = (!self.functions.is_empty()).then(|| self.choices.pick(&self.functions)) else {
            return;
        };
        let Some(target) = self.variable(|each| each.ty != "double") else { return };
        if self.cost + cost * self.repeats < MOST_COST {
            self.cost += cost * self.repeats;
            let arguments = Vec::from_iter((0..count).map(|_| self.integer(1)));
            self.line(&format!("{} = {name}({});", target.text, arguments.join(", ")));
        }
    }
}
