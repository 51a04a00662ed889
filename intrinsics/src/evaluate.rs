//! From a row's meaning to IR. What is known while compiling, such as a shuffle's indices, is worked out here.

use luffer_ir::builder::{Builder, Value};
use luffer_ir::{Condition, Feature, Features, Flags, FloatCondition, Opcode, Type};

use crate::shape::Shape;
use crate::syntax::Node;
use crate::table::{self, Masking};
use crate::{Immediate, Intrinsic, Operand};

/// What an expression gives.
#[derive(Clone, Copy)]
pub(crate) enum Item {
    Number(i64),
    Value(Value),
    Type(Type),
    Text(&'static str),
}

impl Item {
    fn number(self) -> i64 {
        if let Self::Number(number) = self { number } else { panic!("the table has no number where one is needed") }
    }

    pub fn value(self) -> Value {
        if let Self::Value(value) = self { value } else { panic!("the table has no value where one is needed") }
    }

    pub fn text(self) -> &'static str {
        if let Self::Text(text) = self { text } else { panic!("the table has no string where one is needed") }
    }
}

/// What `a` to `e` and `i` are.
#[derive(Clone, Copy)]
struct Scope<'a> {
    arguments: &'a [Item],
    lane: i64,
}

pub(crate) struct Evaluator<'a> {
    pub b: &'a Builder,
    pub intrinsic: &'a Intrinsic,
    pub shape: Shape,
    pub available: Features,
}

pub(crate) fn emit(
    intrinsic: &Intrinsic,
    b: &Builder,
    available: Features,
    arguments: &[Value],
) -> Result<Option<Value>, String> {
    let evaluator = Evaluator { b, intrinsic, shape: intrinsic.shape, available };
    let items = arguments.iter().enumerate().map(|(index, &argument)| evaluator.argument(index, argument));
    let mut items = items.collect::<Result<Vec<Item>, String>>()?;
    let mask = intrinsic.masking.position().map(|position| items.remove(position).value());
    let others = match intrinsic.masking {
        Masking::None | Masking::Zero => Item::Number(0),
        Masking::Merge => items.remove(0),
        Masking::First => items[0],
        Masking::Third => items[2],
    };
    // After an error the builder gives values of no type, on which the table's expressions mean nothing.
    if b.error().is_some() {
        return Ok(intrinsic.result.map(|result| b.bits(result.ty(), 0)));
    }
    let item = evaluator.evaluate(intrinsic.row.meaning.node(), Scope { arguments: &items, lane: 0 });
    Ok(intrinsic.result.map(|result| evaluator.finish(item, result, mask, others)))
}

impl Evaluator<'_> {
    fn argument(&self, index: usize, value: Value) -> Result<Item, String> {
        let parameter = self.intrinsic.parameters[index];
        let Operand::Immediate(kind) = parameter else { return Ok(Item::Value(self.b.bitcast(value, parameter.ty()))) };
        let number = self.b.constant_bits(value).map(|bits| self.b.type_of(value).sign_extend(bits) as i64);
        let Some(number) = number.filter(|&number| kind.allows(number)) else {
            return Err(format!("argument {} of '{}' must be {kind}", index + 1, self.intrinsic.name));
        };
        Ok(match kind {
            Immediate::Rounding | Immediate::Exceptions if number == 4 => Item::Text(""),
            Immediate::Rounding => Item::Text(["rn-sae", "rd-sae", "ru-sae", "rz-sae"][number as usize - 8]),
            Immediate::Exceptions => Item::Text("sae"),
            _ => Item::Number(number & 255),
        })
    }

    /// Gives the meaning the result's type, and applies the mask.
    fn finish(&self, mut item: Item, result: Operand, mask: Option<Value>, others: Item) -> Value {
        let (b, ty) = (self.b, result.ty());
        if let Operand::Mask(_) = result {
            if self.type_of(item).is_vector() {
                item = Item::Value(b.lane_bits(item.value()));
            }
            let bits = self.reinterpret(item, ty);
            return mask.map_or(bits, |mask| b.and(bits, mask));
        }
        let value = self.reinterpret(item, ty);
        let Some(mut mask) = mask else { return value };
        let governed = self.shape.governed(self.intrinsic.row.result);
        if governed < ty.lanes() {
            let bits = b.convert_unsigned(mask, ty.lane_bits());
            mask = b.or(bits, b.int(ty.lane_bits(), -1 << governed));
        }
        b.select(b.lane_mask(mask, ty.comparison()), value, self.reinterpret(others, ty))
    }

    pub fn type_of(&self, item: Item) -> Type {
        if let Item::Type(ty) = item { ty } else { self.b.type_of(item.value()) }
    }

    /// A number in every lane, an integer cut or extended with zeros, or else the same bits.
    pub fn reinterpret(&self, item: Item, ty: Type) -> Value {
        let b = self.b;
        match item {
            Item::Number(number) if ty.lane().is_float() => b.float(ty, number as f64),
            Item::Number(number) => b.int(ty, ty.lane().sign_extend(number as u128 & ty.lane().mask()) as i64),
            _ if ty.is_int() && !self.type_of(item).is_vector() => b.convert_unsigned(item.value(), ty),
            _ => b.bitcast(item.value(), ty),
        }
    }

    /// As [`Self::reinterpret`], but a scalar goes in every lane of a vector.
    fn coerce(&self, item: Item, ty: Type) -> Value {
        if !matches!(item, Item::Value(_)) || !ty.is_vector() || self.type_of(item).is_vector() {
            return self.reinterpret(item, ty);
        }
        vector_of(self.b, ty, &vec![self.reinterpret(item, ty.lane()); ty.lanes() as usize])
    }

    /// The items, with the type of the first that is a value.
    fn alike(&self, items: &[Item]) -> Vec<Value> {
        let first = items.iter().find(|item| matches!(item, Item::Value(_))).expect("an operation has a value");
        items.iter().map(|&item| self.coerce(item, self.type_of(*first))).collect()
    }

    fn evaluate(&self, node: &Node, scope: Scope) -> Item {
        let (name, nodes) = match node {
            Node::Number(number) => return Item::Number(*number),
            Node::Text(text) => return Item::Text(text),
            Node::Name(name) => return self.variable(name, scope),
            Node::Call("$", nodes) => (self.shape.choice, nodes),
            Node::Call(name, nodes) => (*name, nodes),
        };
        let operand = |index: usize| self.evaluate(&nodes[index], scope);
        match name {
            "?" => match operand(0) {
                Item::Number(condition) => operand(if condition != 0 { 1 } else { 2 }),
                condition => self.call("select", &[condition, operand(1), operand(2)]),
            },
            "pick" => self.shuffle(&[operand(0); 2], &nodes[1..], scope),
            "shuffle" => self.shuffle(&[operand(0), operand(1)], &nodes[2..], scope),
            "set" => self.set(&nodes[0], scope),
            _ if nodes.len() == 2 => self.apply(name, &[operand(0), operand(1)], scope),
            _ => self.apply(name, &(0..nodes.len()).map(operand).collect::<Vec<_>>(), scope),
        }
    }

    fn variable(&self, name: &str, scope: Scope) -> Item {
        let shape = self.shape;
        let per_block = || i64::from(shape.width.min(128) / shape.lane().bits());
        Item::Number(match name {
            "a" | "b" | "c" | "d" | "e" => return scope.arguments[usize::from(name.as_bytes()[0] - b'a')],
            "i" => scope.lane,
            "l" => scope.lane % per_block(),
            "q" => scope.lane - scope.lane % per_block(),
            "m" => per_block(),
            "n" => shape.lanes().into(),
            "bits" => shape.lane().bits().into(),
            "width" => shape.width.into(),
            "signed" => shape.is_signed().into(),
            "has_fma" => self.available.has(Feature::Fma).into(),
            "$" => shape.choice.parse().expect("the choice is a number"),
            _ => return Item::Type(self.type_named(name)),
        })
    }

    pub fn type_named(&self, name: &str) -> Type {
        let operand = if name == "r" { self.intrinsic.result } else { self.shape.operand(name) };
        operand.unwrap_or_else(|| panic!("the table has no type `{name}`")).ty()
    }

    /// What `node` gives for each of the first lanes.
    fn for_lanes(&self, count: i64, node: &Node, scope: Scope) -> Vec<u8> {
        (0..count).map(|lane| self.evaluate(node, Scope { lane, ..scope }).number() as u8).collect()
    }

    /// `nodes` are the index of each lane, and perhaps how many there are.
    fn shuffle(&self, sources: &[Item; 2], nodes: &[Node], scope: Scope) -> Item {
        let (values, lanes) = (self.alike(sources), self.type_of(sources[0]).lanes());
        let count = nodes.get(1).map_or(lanes.into(), |count| self.evaluate(count, scope).number());
        let indices = self.for_lanes(count, &nodes[0], scope);
        let is_identity = indices.iter().map(|&index| u32::from(index)).eq(0..lanes);
        Item::Value(if is_identity { values[0] } else { self.b.shuffle(values[0], values[1], &indices) })
    }

    /// The vector whose lanes are the arguments that `node` chooses.
    fn set(&self, node: &Node, scope: Scope) -> Item {
        let (b, ty) = (self.b, self.type_named("v"));
        let chosen = self.for_lanes(ty.lanes().into(), node, scope);
        let lanes: Vec<Value> = chosen.iter().map(|&index| scope.arguments[usize::from(index)].value()).collect();
        Item::Value(vector_of(b, ty, &lanes))
    }

    fn apply(&self, name: &'static str, items: &[Item], scope: Scope) -> Item {
        match *items {
            [Item::Number(a), Item::Number(b)] if let Some(number) = fold(name, a, b) => Item::Number(number),
            [Item::Number(a)] if name == "neg" => Item::Number(-a),
            [Item::Number(a)] if name == "not" => Item::Number(!a),
            _ => match table::function(name) {
                Some(body) => self.evaluate(body, Scope { arguments: items, ..scope }),
                None => self.call(name, items),
            },
        }
    }

    /// The functions that the table does not define itself.
    fn call(&self, name: &str, items: &[Item]) -> Item {
        let (b, is_signed) = (self.b, self.shape.is_signed());
        let (value, ty) = (|index: usize| items[index].value(), |index: usize| self.type_of(items[index]));
        let small = |index: usize| items[index].number() as u8;
        Item::Value(match name {
            "lanes" => return Item::Number(ty(0).lanes().into()),
            "mask" => return Item::Type(ty(0).comparison()),
            "exact" => return Item::Type(Type::vector(ty(0).lane(), self.shape.count()).unwrap_or(ty(0))),
            "known" => return b.constant_bits(value(0)).map_or(items[0], |bits| Item::Number(bits as i64)),
            "then" => return items[1],
            "store" | "store_masked" | "prefetch" => {
                match name {
                    "store" => b.store(value(0), value(1)),
                    "prefetch" => b.prefetch(value(0)),
                    _ => b.store_masked(value(0), value(1), value(2), Flags::NONE),
                }
                return Item::Number(0);
            }
            "asm" | "into" => self.instruction(items, name == "into"),
            "pure" | "effect" => return self.statement(items, name == "pure"),
            "as" if matches!(items[0], Item::Value(_)) && ty(0).is_vector() && !ty(1).is_vector() => {
                b.bitcast(value(0), ty(0).with_lanes_of(ty(1)))
            }
            "as" | "zext" => self.reinterpret(items[0], ty(1)),
            "splat" => self.coerce(items[0], ty(1)),
            "fit" => self.fit(value(0), ty(1)),
            "convert" if is_signed => b.convert(value(0), ty(1)),
            "convert" => b.convert_unsigned(value(0), ty(1)),
            "truncate" => b.convert_or_minimum(value(0), ty(1)),
            "lane" => b.extract_lane(value(0), small(1)),
            "with" => b.insert_lane(value(0), small(1), self.reinterpret(items[2], ty(0).lane())),
            "signs" => b.lane_bits(value(0)),
            "spread" => b.lane_mask(value(0), ty(1).comparison()),
            "any" => b.any(value(0)),
            "select" => {
                let arms = self.alike(&items[1..]);
                b.select(value(0), arms[0], arms[1])
            }
            "order" => self.order(value(0), value(1), small(2)),
            "reduce" => b.reduce(self.opcode(&self.shape.spell(items[0].text()), ty(1)), value(1)),
            "narrow" => b.narrow(value(0), value(1)),
            "narrow_unsigned" => b.narrow_unsigned(value(0), value(1)),
            "mul_even" if is_signed => b.mul_even(value(0), value(1)),
            "mul_even" => b.mul_even_unsigned(value(0), value(1)),
            "dot" => b.dot(value(0), value(1)),
            "distances" => b.sum_of_distances(value(0), value(1)),
            "slot" => b.slot(ty(0)),
            "load" => b.load(ty(0), value(1)),
            "load_masked" => b.load_masked(ty(0), value(1), value(2), Flags::NONE),
            "gather" => b.gather(ty(0), value(1), value(2), small(4), value(3), Flags::NONE),
            _ => self.operation(name, &self.alike(items)),
        })
    }

    /// The low lanes of a vector, or all of them and then zeros.
    fn fit(&self, value: Value, ty: Type) -> Value {
        let own = self.b.type_of(value);
        let indices: Vec<u8> = (0..ty.lanes()).map(|lane| lane.min(own.lanes()) as u8).collect();
        if own == ty { value } else { self.b.shuffle(value, self.b.bits(own, 0), &indices) }
    }

    /// Compares floats by the low four bits of an x86 predicate. The fifth only says which NaNs raise an exception.
    fn order(&self, left: Value, right: Value, predicate: u8) -> Value {
        use FloatCondition::*;
        let b = self.b;
        let compare = |condition| b.compare_float(condition, left, right);
        match predicate & 15 {
            8 => b.or(compare(Equal), compare(Unordered)),
            12 => b.and(compare(NotEqual), compare(Ordered)),
            11 | 15 => b.int(b.type_of(left).comparison(), -i64::from(predicate & 15 == 15)),
            9 => compare(NotGreaterOrEqual),
            10 => compare(NotGreater),
            13 => compare(GreaterOrEqual),
            14 => compare(Greater),
            low => {
                compare([Equal, Less, LessOrEqual, Unordered, NotEqual, NotLess, NotLessOrEqual, Ordered][low as usize])
            }
        }
    }

    fn operation(&self, name: &str, values: &[Value]) -> Value {
        use Condition::*;
        let (b, ty) = (self.b, self.b.type_of(values[0]));
        let (condition, predicate) = match name {
            "==" => (Equal, 0),
            "!=" => (NotEqual, 4),
            "<" => (SignedLess, 1),
            "<=" => (SignedLessOrEqual, 2),
            ">=" => (SignedGreaterOrEqual, 13),
            ">" => (SignedGreater, 14),
            _ => return b.apply(self.opcode(name, ty), values),
        };
        if ty.lane().is_float() {
            return self.order(values[0], values[1], predicate);
        }
        let is_signed = ty.is_vector() && self.shape.is_signed();
        b.compare(if is_signed { condition } else { condition.unsigned() }, values[0], values[1])
    }

    /// The IR's operation of this name, or its form for floats, or for signed or unsigned lanes.
    fn opcode(&self, name: &str, ty: Type) -> Opcode {
        const SIGNS: [(&str, &str); 8] = [
            ("+", "add"),
            ("-", "sub"),
            ("*", "mul"),
            ("/", "div"),
            ("&", "and"),
            ("|", "or"),
            ("^", "xor"),
            ("<<", "shl"),
        ];
        let name = SIGNS.iter().find(|sign| sign.0 == name).map_or(name, |sign| sign.1);
        let integer = if self.shape.is_signed() { "s" } else { "u" };
        let prefixed = Opcode::from_name(&[if ty.lane().is_float() { "f" } else { integer }, name].concat());
        prefixed.or(Opcode::from_name(name)).unwrap_or_else(|| panic!("the table has no function `{name}`"))
    }
}

/// The vector of type `ty` with these lanes, which is a constant if they are.
pub fn vector_of(b: &Builder, ty: Type, lanes: &[Value]) -> Value {
    let known: Vec<Option<u128>> = lanes.iter().map(|&lane| b.constant_bits(lane)).collect();
    if known[0].is_none() && lanes.iter().all(|&lane| lane == lanes[0]) {
        return b.splat_to(lanes[0], ty);
    }
    // A lane goes quickly only into the lowest 128 bits.
    if let Some(half) = Type::vector(ty.lane(), ty.lanes() / 2).filter(|_| ty.bits() > 128 && known.contains(&None)) {
        let (low, high) = lanes.split_at(lanes.len() / 2);
        return b.shuffle(vector_of(b, half, low), vector_of(b, half, high), &Vec::from_iter(0..lanes.len() as u8));
    }
    let start = b.vector(ty, &known.iter().map(|bits| bits.unwrap_or(0) as u64).collect::<Vec<_>>());
    let unknown = (0..lanes.len()).filter(|&index| known[index].is_none());
    unknown.fold(start, |vector, index| b.insert_lane(vector, index as u8, lanes[index]))
}

/// An operator on two numbers.
fn fold(sign: &str, a: i64, b: i64) -> Option<i64> {
    Some(match sign {
        "+" => a + b,
        "-" => a - b,
        "*" => a * b,
        "/" => a / b,
        "%" => a % b,
        "&" => a & b,
        "|" => a | b,
        "<<" => a << b,
        ">>" => a >> b,
        "==" => (a == b).into(),
        "<" => (a < b).into(),
        ">" => (a > b).into(),
        _ => return None,
    })
}
