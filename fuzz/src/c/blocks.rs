//! Generates loops over small blocks of elements, whose inner loops unroll wholly and leave straight-line code.

use super::kernels::signature;
use crate::choices::Choices;

/// The most elements of a block.
pub(crate) const LARGEST_BLOCK: i64 = 32;

/// A kernel over `size0` blocks, and the types of its arrays.
pub(crate) fn blocks(choices: &mut Choices<'_>, number: i64, qualifier: &str) -> (String, [&'static str; 3]) {
    let is_float = choices.one_in(2);
    let family: &[&str] = if is_float { &["float", "double"] } else { &["u32", "u16", "u64", "u8", "i32", "i16"] };
    let first = choices.pick(family);
    let mut types = [(); 3].map(|()| if choices.one_in(4) { choices.pick(family) } else { first });
    if is_float && choices.one_in(5) {
        types[1] = choices.pick(&["i32", "i16", "u8"]);
    }
    let work = if is_float { first } else { choices.pick(&["u32", "u32", "u64"]) };
    let (rows, columns) =
        choices.pick(&[(4, 4), (2, 2), (1, 8), (2, 8), (4, 2), (3, 3), (1, 16), (4, 8), (1, 2), (2, 3)]);
    let mut block = Block { choices, rows, columns, work, is_float, has_local: false };
    let each = format!("for (int y = 0; y < {rows}; y++) for (int x = 0; x < {columns}; x++)");
    let mut body = String::new();
    if block.choices.below(3) > 0 {
        body += &format!(
            "        {work} t[{}];\n        {each} t[y * {columns} + x] = {};\n",
            rows * columns,
            block.value(2)
        );
        block.has_local = true;
    }
    let (place, value) = (block.position(), block.value(2));
    body += &format!("        {each} A(first + {place}) = {value};\n");
    let head = format!("for (i64 first = 0; first < size0 * {0}; first += {0})", rows * columns);
    (format!("{} {{\n    {head} {{\n{body}    }}\n    return 0;\n}}\n", signature(number, types, qualifier)), types)
}

struct Block<'a, 'b> {
    choices: &'a mut Choices<'b>,
    rows: i64,
    columns: i64,
    /// The type that it computes in.
    work: &'static str,
    is_float: bool,
    /// Whether the array `t` has been filled.
    has_local: bool,
}

impl Block<'_, '_> {
    /// An element of the block, from `y` and `x`.
    fn position(&mut self) -> String {
        let (rows, columns) = (self.rows, self.columns);
        match self.choices.below(12) {
            0..=5 => format!("y * {columns} + x"),
            6 => format!("x * {rows} + y"),
            7 => format!("y * {columns} + {}", self.choices.between(0, columns - 1)),
            8 => format!("{} * {columns} + x", self.choices.between(0, rows - 1)),
            9 => format!("({rows} - 1 - y) * {columns} + x"),
            10 => format!("y * {columns} + {columns} - 1 - x"),
            _ => format!("y * {columns} + (x + 1) % {columns}"),
        }
    }

    fn value(&mut self, depth: u32) -> String {
        let work = self.work;
        if depth == 0 || self.choices.one_in(6) {
            let position = self.position();
            return match self.choices.below(10) {
                0..=6 if self.has_local => format!("t[{position}]"),
                7 => format!("({work})({})", self.choices.pick(&["x + 1", "3", "k & 7", "y"])),
                _ => format!("({work}){}(first + {position})", self.choices.pick(&["B", "C", "B", "C", "A"])),
            };
        }
        let (a, b) = (self.value(depth - 1), self.value(depth - 1));
        match self.choices.below(10) {
            0 => format!("({} & 1 ? {a} - {b} : {a} + {b})", self.choices.pick(&["x", "y"])),
            1 => format!("({a} < {b} ? {a} : {b})"),
            2 if self.is_float => format!("(-{a} / 3)"),
            2 => {
                format!("({a} {} {})", self.choices.pick(&["<<", ">>"]), self.choices.pick(&["1", "5", "x", "(k & 7)"]))
            }
            3 if !self.is_float => format!("({a} {} {b})", self.choices.pick(&["&", "|", "^"])),
            _ => format!("({a} {} {b})", self.choices.pick(&["+", "-", "*"])),
        }
    }
}
