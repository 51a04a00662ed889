//! The functions whose latency is measured. Each is written once, against a trait that both builders implement.

/// An operation on two `i64`s.
#[derive(Clone, Copy)]
pub enum Operation {
    Add,
    Subtract,
    Multiply,
    And,
    Xor,
    ShiftRight,
}

/// A builder of one `fn(i64) -> i64`.
pub trait Build {
    type Value: Copy;
    type Variable: Copy;
    fn parameter(&self) -> Self::Value;
    fn int(&self, value: i64) -> Self::Value;
    fn apply(&self, operation: Operation, left: Self::Value, right: Self::Value) -> Self::Value;
    fn variable(&self, first: Self::Value) -> Self::Variable;
    fn get(&self, variable: Self::Variable) -> Self::Value;
    fn set(&self, variable: Self::Variable, value: Self::Value);
    fn if_less(&self, left: Self::Value, right: Self::Value, then: impl FnOnce());
    fn count_to(&self, end: Self::Value, body: impl FnOnce(Self::Value));
    /// Runs the arm of `value`, if that is below `count`.
    fn choose(&self, value: Self::Value, count: i64, arm: impl FnMut(i64));
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sample {
    Expression,
    Factorial,
    Interpreter,
}

const REGISTERS: usize = 8;
const OPCODES: i64 = 32;

impl Sample {
    pub const ALL: [Self; 3] = [Self::Expression, Self::Factorial, Self::Interpreter];

    pub fn name(self) -> &'static str {
        match self {
            Self::Expression => "tiny: `x * x + 1`",
            Self::Factorial => "tiny: factorial, a loop",
            Self::Interpreter => "medium: a loop round a switch of 32 arms",
        }
    }

    /// Writes the body, and gives the value to return.
    pub fn build<B: Build>(self, b: &B) -> B::Value {
        use Operation::*;
        match self {
            Self::Expression => b.apply(Add, b.apply(Multiply, b.parameter(), b.parameter()), b.int(1)),
            Self::Factorial => {
                let product = b.variable(b.int(1));
                b.count_to(b.parameter(), |index| {
                    b.set(product, b.apply(Multiply, b.get(product), b.apply(Add, index, b.int(1))));
                });
                b.get(product)
            }
            Self::Interpreter => interpreter(b),
        }
    }
}

/// A register machine whose next opcode is a hash of its state: 100 blocks and some 250 operations.
fn interpreter<B: Build>(b: &B) -> B::Value {
    use Operation::*;
    let registers: [_; REGISTERS] = std::array::from_fn(|index| b.variable(b.int(index as i64 + 1)));
    b.count_to(b.parameter(), |step| {
        let hash = b.apply(Multiply, b.apply(Add, b.get(registers[0]), step), b.int(0x2545_f491));
        b.choose(b.apply(And, b.apply(ShiftRight, hash, b.int(20)), b.int(OPCODES - 1)), OPCODES, |opcode| {
            let number = opcode as usize;
            let [target, left, right] = [0, 1, 2 + number / REGISTERS].map(|at| registers[(number + at) % REGISTERS]);
            let result = b.apply([Add, Subtract, Multiply, Xor, And][number % 5], b.get(left), b.get(right));
            b.set(target, b.apply(Add, result, b.int(opcode + 1)));
            b.if_less(result, step, || {
                b.set(left, b.apply(Xor, b.get(left), b.apply(ShiftRight, result, b.int(opcode % 7 + 1))));
            });
        });
    });
    registers[1..].iter().fold(b.get(registers[0]), |sum, &register| b.apply(Add, sum, b.get(register)))
}
