//! Generates C programs that are free of undefined and unspecified behaviour, and need no header.
//!
//! `entry` returns a hash of what the program computed, and with `-DMAIN` a `main` prints it. Side effects happen
//! only where a sequence point orders them, every object has a first value, and every pointer points to a global.

pub(crate) mod blocks;
mod expressions;
pub mod kernels;
pub(crate) mod library;
pub(crate) mod nests;
pub(crate) mod types;

use crate::choices::Choices;
use expressions::Expression;
use types::{Leaf, Record, Scalar};

const ARRAY_LENGTH: usize = 20;
/// The statements that one call of a function may run.
const COST_LIMIT: usize = 1500;

const PRELUDE: &str = "\
static unsigned long hash;
static void mix(unsigned long bits) { hash = (hash << 7 | hash >> 57) + bits; }
static void leave(int *mark) { mix(*mark); }
static void mix_wide(unsigned __int128 bits) { mix(bits); mix(bits >> 64); }
static void mix_float(long double x) { union { double x; unsigned long bits; } u = { x == x ? x : 0 }; mix(u.bits); }
static long double clamp(long double x, double low, double high) { return x >= low && x <= high ? x : 1; }
";

const MAIN: &str = r#"#ifdef MAIN
int printf(const char *, ...);
int main(void) { printf("%lu\n", entry()); return 0; }
#endif
"#;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    Scalar(Scalar),
    Record(usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Plain,
    Array,
    Pointer,
}

#[derive(Clone)]
struct Object {
    name: String,
    shape: Shape,
    form: Form,
    is_constant: bool,
    /// A pointer may point to it: it is global, and has no qualifier.
    is_target: bool,
}

#[derive(Clone)]
struct Function {
    name: String,
    parameters: Vec<Shape>,
    result: Shape,
    cost: usize,
}

struct Generator<'a, 'bytes> {
    choices: &'a mut Choices<'bytes>,
    text: String,
    scalars: Vec<Scalar>,
    records: Vec<Record>,
    functions: Vec<Function>,
    /// The objects in scope.
    objects: Vec<Object>,
    /// The counters of the enclosing loops, each of which indexes any array.
    counters: Vec<String>,
    /// The labels further on that a `goto` may go to.
    labels: Vec<String>,
    result: Shape,
    names: usize,
    budget: usize,
    indent: usize,
    repeats: usize,
    cost: usize,
}

/// The program for these bytes.
pub fn generate(bytes: &[u8]) -> String {
    let choices = &mut Choices::new(bytes);
    let (scalars, result) = (types::some_scalars(choices), Shape::Scalar(types::INT));
    let (records, functions, objects, counters, labels, names, budget, indent, repeats, cost) = Default::default();
    let text = [PRELUDE, library::PRELUDE].concat();
    let mut generator = Generator {
        choices,
        text,
        scalars,
        records,
        functions,
        objects,
        counters,
        labels,
        result,
        names,
        budget,
        indent,
        repeats,
        cost,
    };
    generator.program();
    generator.text + MAIN
}

/// Declarations.
impl Generator<'_, '_> {
    fn line(&mut self, line: impl AsRef<str>) {
        self.text.extend(["    ".repeat(self.indent).as_str(), line.as_ref(), "\n"]);
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn shape(&mut self) -> Shape {
        match !self.records.is_empty() && self.choices.one_in(4) {
            true => Shape::Record(self.choices.below(self.records.len())),
            false => Shape::Scalar(self.scalar()),
        }
    }

    fn spelling(&self, shape: Shape) -> String {
        match shape {
            Shape::Scalar(ty) => ty.name.into(),
            Shape::Record(index) => self.records[index].name.clone(),
        }
    }

    fn program(&mut self) {
        for _ in 0..self.choices.below(5) {
            let record = Record::define(&mut self.text, self.choices, &self.scalars, &self.records);
            self.records.push(record);
        }
        for _ in 0..self.choices.between(3, 12) {
            self.declaration(true);
        }
        for _ in 0..self.choices.between(1, 5) {
            self.function();
        }
        self.line("unsigned long entry(void) {");
        self.indent += 1;
        for function in self.functions.clone() {
            self.call(&function);
        }
        self.observe_since(0);
        self.line("return hash;");
        self.indent -= 1;
        self.line("}");
    }

    fn initializer(&mut self, shape: Shape, is_constant: bool) -> String {
        let record = if let Shape::Record(index) = shape { Some(self.records[index].clone()) } else { None };
        let mut value = |leaf: &Leaf| if is_constant { leaf.ty.constant(self.choices) } else { self.value_of(leaf, 2) };
        match (shape, record) {
            (Shape::Scalar(ty), _) => value(&Leaf::whole(ty)),
            (_, record) => record.map(|record| record.initializer(value)).unwrap_or_default(),
        }
    }

    /// An expression that may be assigned to a leaf. No float fits every bit-field.
    fn value_of(&mut self, leaf: &Leaf, depth: u32) -> String {
        if leaf.width.is_some() { self.integer(depth).text } else { self.value_for(leaf.ty, depth) }
    }

    /// The address of a global of this shape, if there is one.
    fn address(&mut self, shape: Shape, depth: u32) -> Option<String> {
        let targets: Vec<Object> =
            self.objects.iter().filter(|each| each.is_target && each.shape == shape).cloned().collect();
        let target = (!targets.is_empty()).then(|| self.choices.pick(&targets))?;
        Some(format!("&{}", self.element(&target, depth)))
    }

    fn declaration(&mut self, is_global: bool) {
        let (shape, name) = (self.shape(), self.name(if is_global { "g" } else { "v" }));
        let mut qualifier = self.choices.pick(&["", "", "", "", "", "", "const ", "volatile "]);
        let storage = if is_global { self.choices.pick(&["", "static ", "static "]) } else { "" };
        let address = if self.choices.one_in(4) { self.address(shape, u32::from(!is_global)) } else { None };
        let (form, declarator, value) = if self.objects.is_empty() {
            qualifier = "";
            (Form::Plain, name.clone(), self.initializer(shape, true))
        } else if let Some(address) = address {
            qualifier = "";
            (Form::Pointer, format!("*{name}"), address)
        } else if self.choices.one_in(if is_global { 3 } else { 8 }) {
            let count = if matches!(shape, Shape::Scalar(_)) { self.choices.between(1, 8) } else { 1 };
            let elements: Vec<String> = (0..count).map(|_| self.initializer(shape, is_global || count == 1)).collect();
            // Only the first member of a union that no initialiser names is zero.
            let range = if count == 1 { format!("[0 ... {}] = ", ARRAY_LENGTH - 1) } else { String::new() };
            (Form::Array, format!("{name}[{ARRAY_LENGTH}]"), format!("{{ {range}{} }}", elements.join(", ")))
        } else {
            (Form::Plain, name.clone(), self.initializer(shape, is_global))
        };
        self.line(format!("{storage}{qualifier}{} {declarator} = {value};", self.spelling(shape)));
        let is_target = is_global && qualifier.is_empty() && form != Form::Pointer;
        self.objects.push(Object { name, shape, form, is_constant: qualifier == "const ", is_target });
    }

    fn function(&mut self) {
        let (name, result, mark) = (self.name("f"), self.shape(), self.objects.len());
        let parameters: Vec<Shape> = (0..self.choices.pick(&[0, 1, 2, 3, 9])).map(|_| self.shape()).collect();
        let mut list = Vec::new();
        for &shape in &parameters {
            let name = self.name("p");
            list.push(format!("{} {name}", self.spelling(shape)));
            self.objects.push(Object { name, shape, form: Form::Plain, is_constant: false, is_target: false });
        }
        let prefix = self.choices.pick(&["static ", "static inline ", "", "__attribute__((noinline)) "]);
        let list = if list.is_empty() { "void".into() } else { list.join(", ") };
        self.line(format!("{prefix}{} {name}({list}) {{", self.spelling(result)));
        (self.result, self.budget, self.repeats, self.cost) = (result, self.choices.pick(&[3, 10, 20, 40]), 1, 1);
        self.indent += 1;
        while self.budget > 0 {
            self.statement();
        }
        self.observe_since(mark);
        let value = self.value(result);
        self.line(format!("return {value};"));
        self.indent -= 1;
        self.line("}");
        self.objects.truncate(mark);
        self.functions.push(Function { name, parameters, result, cost: self.cost });
    }

    /// An expression of a shape.
    fn value(&mut self, shape: Shape) -> String {
        let objects: Vec<Object> = self.objects.iter().filter(|object| object.shape == shape).cloned().collect();
        match shape {
            Shape::Scalar(ty) => self.value_for(ty, 3),
            _ if objects.is_empty() || self.choices.one_in(3) => {
                format!("({}){}", self.spelling(shape), self.initializer(shape, false))
            }
            _ => {
                let [first, second] =
                    [(); 2].map(|()| self.choices.pick(&objects)).map(|object| self.element(&object, 1));
                if self.choices.one_in(4) {
                    format!("({} ? {first} : {second})", self.expression(1).text)
                } else {
                    first
                }
            }
        }
    }
}

/// Statements.
impl Generator<'_, '_> {
    fn observe(&mut self, name: &str, shape: Shape) -> String {
        let leaves = match shape {
            Shape::Scalar(ty) => vec![Leaf::whole(ty)],
            Shape::Record(index) => self.records[index].leaves.clone(),
        };
        leaves.iter().map(|leaf| mix(&Expression::of(&leaf.inside(name)))).collect::<Vec<_>>().join(" ")
    }

    fn observe_since(&mut self, mark: usize) {
        for index in mark..self.objects.len() {
            let Object { name, shape, form, .. } = self.objects[index].clone();
            let line = match form {
                Form::Plain => self.observe(&name, shape),
                Form::Pointer => self.observe(&format!("(*{name})"), shape),
                Form::Array => {
                    format!(
                        "for (int i = 0; i < {ARRAY_LENGTH}; i++) {{ {} }}",
                        self.observe(&format!("{name}[i]"), shape)
                    )
                }
            };
            self.line(line);
        }
    }

    /// A compound statement, between these two lines.
    fn block(&mut self, opening: impl AsRef<str>, closing: impl AsRef<str>) {
        let mark = self.objects.len();
        self.line(opening);
        self.indent += 1;
        for _ in 0..self.choices.pick(&[1, 1, 2, 3, 5]).min(self.budget + 1) {
            self.statement();
        }
        self.observe_since(mark);
        self.objects.truncate(mark);
        self.indent -= 1;
        self.line(closing);
    }

    fn statement(&mut self) {
        self.budget = self.budget.saturating_sub(1);
        self.cost += self.repeats;
        let may_nest = self.indent < 5 && self.budget > 0;
        match self.choices.below(26) {
            8..=10 => self.declaration(false),
            11 => {
                let expression = self.expression(4);
                self.line(mix(&expression));
            }
            12 => self.whole_assignment(),
            13 | 14 if !self.functions.is_empty() => {
                let function = self.choices.pick(&self.functions);
                if self.cost + self.repeats * function.cost <= COST_LIMIT {
                    self.call(&function);
                }
            }
            15 => self.jump(),
            16..=18 if may_nest => {
                let opening = format!("if ({}) {{", self.expression(3).text);
                self.block(opening, "}");
                if self.choices.one_in(2) {
                    self.block("else {", "}");
                }
            }
            19..=21 if may_nest && self.repeats * ARRAY_LENGTH * 3 <= COST_LIMIT => self.counted_loop(),
            22 if may_nest => self.switch(),
            23 if may_nest => {
                let label = self.name("label");
                self.labels.push(label.clone());
                self.block("{", format!("}} {label}:;"));
                self.labels.pop();
            }
            24 => self.library_call(),
            25 => self.cleanups(),
            _ => {
                let (first, second, condition) = (self.effect(), self.effect(), self.expression(2).text);
                let line = match self.choices.below(10) {
                    6 => format!("{condition} && ({first});"),
                    7 => format!("({first}) || ({second});"),
                    8 => format!("{condition} ? ({first}) : ({second});"),
                    9 => format!("mix_float(({second}, {first}));"),
                    _ => format!("{first};"),
                };
                self.line(line);
            }
        }
    }

    /// An expression with one side effect.
    fn effect(&mut self) -> String {
        let place = self.place(1, true);
        let (old, name) = (Expression::of(&place), &place.path);
        let operator = self.choices.pick(&["+", "+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>"]);
        let may_step = place.ty.is_float() || !old.ty.promoted().is_signed || old.bound < 30;
        // Compilers differ on the type in which a wide bit-field is updated.
        let may_update = (place.width.is_none() || place.ty.bits <= 32) && place.ty.widened().is_none();
        match self.choices.below(8) {
            0..=2 if may_update && let Some(right) = self.right_operand(operator, &old, 2) => {
                format!("{name} {operator}= {}", right.text)
            }
            3 if may_update && may_step => self.choices.pick(&["@++", "@--", "++@", "--@"]).replace('@', name),
            4 if place.is_addressable && !place.ty.is_float() && place.ty != types::BOOL => {
                let (operation, left, right) =
                    (self.choices.pick(&["add", "sub", "mul"]), self.integer(1), self.integer(1));
                // clang checks no product of more than 128 bits.
                let operation =
                    if [left.ty, right.ty, place.ty].iter().any(|ty| ty.bits > 128) { "sub" } else { operation };
                format!("__builtin_{operation}_overflow(+{}, +{}, ({} *)&{name})", left.text, right.text, place.ty.name)
            }
            _ => format!("{name} = {}", self.value_of(&place, 3)),
        }
    }

    /// An assignment of a record, or of a pointer.
    fn whole_assignment(&mut self) {
        let objects: Vec<Object> = self.objects.iter().filter(|object| !object.is_constant).cloned().collect();
        let object = self.choices.pick(&objects);
        let line = match self.address(object.shape, 1).filter(|_| object.form == Form::Pointer) {
            Some(address) => format!("{} = {address};", object.name),
            None => format!("{} = {};", self.element(&object, 1), self.value(object.shape)),
        };
        self.line(line);
    }

    fn call(&mut self, function: &Function) {
        self.cost += self.repeats * function.cost;
        let arguments: Vec<String> = function.parameters.iter().map(|&shape| self.value(shape)).collect();
        let (name, shape) = (self.name("v"), function.result);
        self.line(format!("{} {name} = {}({});", self.spelling(shape), function.name, arguments.join(", ")));
        self.objects.push(Object { name, shape, form: Form::Plain, is_constant: false, is_target: false });
    }

    /// Sometimes enough variables with a `cleanup` that the jumps past them share their way out.
    fn cleanups(&mut self) {
        for _ in 0..self.choices.pick(&[1, 2, 4, 8]) {
            self.cost += self.repeats;
            let name = self.name("c");
            self.line(format!("int {name} __attribute__((cleanup(leave))) = {};", self.names));
        }
        self.jump();
    }

    fn jump(&mut self) {
        let mut jumps = vec![format!("return {}", self.value(self.result))];
        jumps.extend(self.labels.iter().map(|label| format!("goto {label}")));
        jumps.extend(self.counters.iter().flat_map(|_| ["break".into(), "continue".into()]));
        let line = format!("if ({}) {};", self.expression(2).text, self.choices.pick(&jumps));
        self.line(line);
    }

    fn counted_loop(&mut self) {
        let (name, ty) = (self.name("i"), self.choices.pick(&types::INTEGERS[..11]));
        let end = match self.choices.one_in(2) {
            true => self.choices.between(1, ARRAY_LENGTH as i64).to_string(),
            false => format!("1 + (unsigned){} % {ARRAY_LENGTH}", self.integer(1).text),
        };
        let (opening, closing) = match self.choices.below(6) {
            0..=2 => (format!("for ({} {name} = 0; {name} < {end}; {name}++) {{", ty.name), "}".into()),
            3 => (format!("for ({} {name} = {end}; {name}--;) {{", ty.name), "}".into()),
            4 => (format!("for ({} {name} = 1; {name} <= ({end}) - 1; {name} += 3) {{", ty.name), "}".into()),
            _ => (format!("{} {name} = 0; do {{", ty.name), format!("}} while (++{name} < {end});")),
        };
        self.counters.push(name.clone());
        self.objects.push(Object {
            name,
            shape: Shape::Scalar(ty),
            form: Form::Plain,
            is_constant: true,
            is_target: false,
        });
        self.repeats *= ARRAY_LENGTH;
        self.block(opening, closing);
        self.repeats /= ARRAY_LENGTH;
        self.objects.pop();
        self.counters.pop();
    }

    fn switch(&mut self) {
        let (ty, value) = (self.choices.pick(&types::INTEGERS[..11]), self.integer(2).text);
        let (mut key, mut has_default) = (self.choices.pick(&[0, 0, -3, 5]), false);
        self.line(format!("switch (({})({value} % 12)) {{", ty.name));
        for _ in 0..self.choices.between(1, 7) {
            let label = match self.choices.below(6) {
                4 if key >= 0 => {
                    key += 2;
                    format!("case {} ... {key}", key - 2)
                }
                5 if !std::mem::replace(&mut has_default, true) => "default".into(),
                _ => format!("case {key}"),
            };
            key += self.choices.pick(&[1, 1, 1, 2, 100]);
            let closing = self.choices.pick(&["} break;", "} break;", "}"]);
            self.block(format!("{label}: {{"), closing);
        }
        self.line("}");
    }
}

fn mix(value: &Expression) -> String {
    let function = match value.ty.bits {
        ..=64 => "mix",
        65..=128 => "mix_wide",
        _ if !value.ty.is_float() => return format!("mix_wide({0}); mix_wide({0} >> 128);", value.text),
        _ => "mix_float",
    };
    format!("{function}({});", value.text)
}
