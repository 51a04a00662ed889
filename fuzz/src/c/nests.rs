//! Generates nests of loops over matrices: imperfect, triangular and in place, with sums in scalars and in memory.

use super::kernels::signature;
use crate::choices::Choices;

/// What is added to each subscript, and the most by which one strays from its variable.
pub(crate) const MARGIN: i64 = 2;
/// The row length and the rounds that are constants.
pub(crate) const FIXED_ROW: i64 = 40;
pub(crate) const FIXED_ROUNDS: i64 = 19;

/// A kernel, with the type of its arrays and its depth. Its loops go up to `size0` and `size1`, and its rows are
/// `size2` long. No variable exceeds the greatest of those two and [`FIXED_ROUNDS`], and no subscript twice that.
pub(crate) fn nest(choices: &mut Choices<'_>, number: i64, qualifier: &str) -> (String, &'static str, u32) {
    let element = choices.pick(&["double", "float", "u32", "double", "float", "u64", "u8"]);
    let index = choices.pick(&["int", "int", "i64", "u32", "u64"]);
    let (row, depth) = (choices.pick(&["w", "w", "w", "(w + 1)", "ROW"]), choices.pick(&[2, 2, 2, 3, 3, 3, 4]));
    let is_wild = choices.one_in(3);
    let mut nest = Nest { choices, element, index, row, is_wild, open: 0, scalars: Vec::new(), names: 0 };
    let body = nest.for_loop(depth);
    let constants = format!("enum {{ ROW = {FIXED_ROW}, ROUNDS = {FIXED_ROUNDS} }};");
    let sizes = format!(
        "{constants}\n    {index} n = size0, m = size1, w = size2, top = n > m ? n : m;\n    top = top > ROUNDS ? top : ROUNDS;"
    );
    let head = signature(number, [element; 3], qualifier);
    if choices.one_in(4) {
        // The same behind a pointer, whose fields are loaded where they are used.
        let fields = format!("struct frame{number} {{ {element} *a, *b, *c; i16 n, m, w, top; }};");
        let names = ["a", "b", "c", "n", "m", "w", "top"];
        let cast = |name: &str| if name < "d" { String::new() } else { format!("({index})") };
        let define = names.map(|name| format!("#define {name} ({}frame->{name})\n", cast(name))).concat();
        let inner = format!("__attribute__((noinline)) void inner{number}(struct frame{number} *frame)");
        let inner = format!("{inner} {{\n    {constants}\n    {element} s = 1;\n{body}}}\n");
        let undefine = names.map(|name| format!("#undef {name}\n")).concat();
        let call = format!("inner{number}(&(struct frame{number}){{a, b, c, n, m, w, top}});");
        let outer = format!("{head} {{\n    {sizes}\n    {call}\n    return 0;\n}}\n");
        return (format!("{fields}\n{define}{inner}{undefine}{outer}"), element, depth);
    }
    (format!("{head} {{\n    {sizes}\n    {element} s = 1;\n{body}    C(0) = s;\n    return 0;\n}}\n"), element, depth)
}

struct Nest<'a, 'b> {
    choices: &'a mut Choices<'b>,
    element: &'static str,
    index: &'static str,
    row: &'static str,
    /// Whether odd bounds and subscripts are common. They make most changes wrong, which must be seen.
    is_wild: bool,
    /// The number of loops that are open. Their variables are `v0`, `v1` and so on.
    open: usize,
    scalars: Vec<String>,
    names: usize,
}

impl Nest<'_, '_> {
    fn rarely(&mut self) -> bool {
        self.choices.one_in(if self.is_wild { 3 } else { 10 })
    }

    fn line(&self, text: &str) -> String {
        format!("{}{text}\n", "    ".repeat(self.open + 1))
    }

    fn variable(&mut self) -> String {
        format!("v{}", self.open - 1 - self.choices.below(self.open))
    }

    /// A loop with `depth - 1` more inside it.
    fn for_loop(&mut self, depth: u32) -> String {
        let (own, size) = (format!("v{}", self.open), self.choices.pick(&["n", "m", "n", "m", "n", "ROUNDS"]));
        let (mut first, mut test) = (self.choices.pick(&["0", "0", "0", "1"]).to_owned(), format!("< {size}"));
        if self.open > 0 && self.choices.one_in(4) {
            let outer = self.variable();
            match self.choices.below(6) {
                0 => first = outer,
                1 => first = format!("{outer} + 1"),
                2 => test = format!("< {outer}"),
                3 => test = format!("<= {outer}"),
                4 => test = format!("< top - {outer}"),
                _ => first = format!("top - {outer}"),
            }
        }
        let head = match if self.rarely() { self.choices.below(4) } else { 4 } {
            0 => format!("{own} = {size}; {own} > 0; {own}--"),
            1 => format!("{own} = {size}; {own}-- != 0;"),
            2 => format!("{own} = 0; {own} != {size}; {own}++"),
            3 => format!("{own} = 0; {own} < {size}; {own} += 2"),
            _ => format!("{own} = {first}; {own} {test}; {own}++"),
        };
        let head = self.line(&format!("for ({} {head}) {{", self.index));
        let scope = self.scalars.len();
        self.open += 1;
        let body = if depth == 1 { self.statements() } else { self.outer_body(depth) };
        self.open -= 1;
        self.scalars.truncate(scope);
        format!("{head}{body}{}", self.line("}"))
    }

    /// Solves for each element from those before it, or nearly so.
    fn substitution(&mut self) -> String {
        let (own, inner, index) = (format!("v{}", self.open - 1), format!("v{}", self.open), self.index);
        let mut offset = || if self.choices.one_in(6) { self.choices.between(0, 2 * MARGIN) } else { MARGIN };
        let [updated, known, finished, end] = [(); 4].map(|()| offset());
        let (factor, end) = (self.factor(), if end > MARGIN { "<=" } else { "<" });
        self.open += 1;
        let term = self.element("B");
        self.open -= 1;
        let sum = format!("A({own} + {updated}) -= A({inner} + {known}) * {term} * {factor};");
        self.line(&format!("for ({index} {inner} = 0; {inner} {end} {own}; {inner}++) {sum}"))
            + &self.line(&format!("A({own} + {finished}) *= {factor};"))
    }

    fn outer_body(&mut self, depth: u32) -> String {
        if depth == 2 && self.choices.one_in(10) {
            return self.substitution();
        }
        let (mut text, scope) = (String::new(), self.scalars.len());
        while self.choices.one_in(3) && self.scalars.len() < scope + 2 {
            let (name, start) = (format!("s{}", self.names), self.value(0));
            text += &self.line(&format!("{} {name} = {start};", self.element));
            self.scalars.push(name);
            self.names += 1;
        }
        if self.choices.one_in(5) {
            text += &self.statements();
        }
        text += &self.for_loop(depth - 1);
        if self.choices.one_in(5) {
            let depth = self.choices.between(1, i64::from(depth) - 1);
            text += &self.for_loop(depth as u32);
        }
        for scalar in self.scalars.split_off(scope) {
            let place = if self.choices.one_in(5) { format!("s = s * {}", self.factor()) } else { self.element("A") };
            let operator = if place.starts_with('s') { "+" } else { self.choices.pick(&["=", "+="]) };
            text += &self.line(&format!("{place} {operator} {scalar};"));
        }
        text
    }

    fn statements(&mut self) -> String {
        (0..self.choices.pick(&[1, 1, 1, 2])).map(|_| self.statement()).collect()
    }

    fn statement(&mut self) -> String {
        let array = if self.rarely() { "B" } else { "A" };
        let (place, value) = match self.scalars.last().cloned() {
            Some(scalar) if !self.choices.one_in(4) => (scalar, self.value(1)),
            _ if self.open > 1 && self.choices.one_in(3) => self.stencil(),
            _ if self.choices.one_in(8) => ("s".into(), self.value(1)),
            _ => (self.element(array), self.value(1)),
        };
        // Halving or tripling makes the order of the updates matter, also for integers.
        let text = match self.choices.below(5) {
            0 | 1 => format!("{place} += {value};"),
            2 | 3 => format!("{place} = {place} * {} + {value};", self.factor()),
            _ => format!("{place} = {value};"),
        };
        if self.choices.one_in(5) {
            let (a, b) = (self.value(0), self.value(0));
            let other = if self.choices.one_in(3) { format!(" else {place} -= {a};") } else { String::new() };
            return self.line(&format!("if ({a} < {b}) {text}{other}"));
        }
        self.line(&text)
    }

    fn factor(&self) -> &'static str {
        if self.element.starts_with('u') { "3u" } else { "0.3f" }
    }

    /// An element, and a sum of some of its neighbours.
    fn stencil(&mut self) -> (String, String) {
        let mut axes = [self.open - 2, self.open - 1];
        if self.choices.one_in(4) {
            axes.reverse();
        }
        let (row, count) = (self.row, self.choices.between(1, 4));
        let at =
            |[y, x]: [i64; 2]| format!("A((v{} + {}) * {row} + v{} + {})", axes[0], MARGIN + y, axes[1], MARGIN + x);
        let mut near = || at([(); 2].map(|()| self.choices.pick(&[-1, 0, 1, -1, 0, 1, -1, 0, -2, 2])));
        let mut neighbours: Vec<_> = (0..count).map(|_| near()).collect();
        neighbours.extend(self.choices.one_in(2).then(|| at([0, -1])));
        (at([0, 0]), format!("({}) * {}", neighbours.join(" + "), self.factor()))
    }

    fn value(&mut self, depth: u32) -> String {
        if depth > 0 && !self.choices.one_in(3) {
            let (a, b) = (self.value(depth - 1), self.value(depth - 1));
            return format!("({a} {} {b})", self.choices.pick(&["*", "*", "+", "-"]));
        }
        match self.choices.below(12) {
            0 => format!("({1}){0}", self.variable(), self.element),
            1 if !self.scalars.is_empty() => self.choices.pick(&self.scalars),
            3 => format!("{}({MARGIN})", self.choices.pick(&["B", "C", "A"])),
            2 => if self.is_wild { "s" } else { self.factor() }.into(),
            _ => {
                let array = if self.rarely() { "A" } else { self.choices.pick(&["B", "C"]) };
                self.element(array)
            }
        }
    }

    fn element(&mut self, array: &str) -> String {
        let (row, column) = (self.choices.below(self.open), self.choices.below(self.open));
        let column = if row == column && !self.rarely() { (row + 1) % self.open } else { column };
        let [row, column] = [row, column].map(|variable| self.subscript(variable));
        match self.choices.below(5) {
            0 => format!("{array}({column})"),
            _ => format!("{array}(({row}) * {} + {column})", self.row),
        }
    }

    fn subscript(&mut self, variable: usize) -> String {
        match if self.rarely() { self.choices.below(6) } else { 6 } {
            0 => format!("top - v{variable}"),
            1 => format!("v{variable} + {}", self.variable()),
            2 => self.choices.between(0, MARGIN).to_string(),
            3..=5 => format!("v{variable} + {}", self.choices.between(0, 2 * MARGIN)),
            _ => format!("v{variable} + {MARGIN}"),
        }
    }
}
