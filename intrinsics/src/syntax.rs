//! The expressions of the table: numbers, names, strings, calls, and C's operators at C's strengths.

pub(crate) enum Node {
    Number(i64),
    Name(&'static str),
    Text(&'static str),
    /// An operator is a call of its sign, and `?:` one of `?`.
    Call(&'static str, Vec<Node>),
}

/// Each operator and how tightly it binds. One comes before any that starts it.
#[rustfmt::skip]
const OPERATORS: [(&str, u8); 17] = [
    ("<<", 7), (">>", 7), ("<=", 6), (">=", 6), ("==", 5), ("!=", 5), ("*", 9), ("/", 9), ("%", 9), ("+", 8), ("-", 8),
    ("<", 6), (">", 6), ("&", 4), ("^", 3), ("|", 2), ("?", 1),
];

/// The text is the table's own, so a mistake in it is a panic.
pub(crate) fn parse(text: &'static str) -> Node {
    let mut parser = Parser(text);
    let node = parser.expression(1);
    assert!(parser.0.is_empty(), "`{}` is left over in `{text}`", parser.0);
    node
}

/// The text that is still to be read.
struct Parser(&'static str);

impl Parser {
    fn eat(&mut self, token: &str) -> bool {
        self.0.strip_prefix(token).map(|rest| self.0 = rest.trim_start()).is_some()
    }

    fn expect(&mut self, token: &str) {
        assert!(self.eat(token), "expected `{token}` before `{}`", self.0);
    }

    fn take_until(&mut self, is_end: fn(char) -> bool) -> &'static str {
        let (taken, rest) = self.0.split_at(self.0.find(is_end).unwrap_or(self.0.len()));
        self.0 = rest.trim_start();
        taken
    }

    fn expression(&mut self, weakest: u8) -> Node {
        let mut left = self.operand();
        while let Some(&(sign, strength)) = OPERATORS.iter().find(|operator| self.0.starts_with(operator.0))
            && strength >= weakest
        {
            self.expect(sign);
            let mut operands = vec![left, self.expression(if sign == "?" { 1 } else { strength + 1 })];
            if sign == "?" {
                self.expect(":");
                operands.push(self.expression(1));
            }
            left = Node::Call(sign, operands);
        }
        left
    }

    fn operand(&mut self) -> Node {
        if let Some((_, name)) = [("-", "neg"), ("~", "not"), ("!", "not")].into_iter().find(|sign| self.eat(sign.0)) {
            return Node::Call(name, vec![self.operand()]);
        }
        if self.eat("(") {
            let inner = self.expression(1);
            self.expect(")");
            return inner;
        }
        if self.eat("\"") {
            let text = self.take_until(|character| character == '"');
            self.expect("\"");
            return Node::Text(text);
        }
        let word = self.take_until(|character| !character.is_ascii_alphanumeric() && !matches!(character, '_' | '$'));
        if !self.eat("(") {
            return word.parse().map_or(Node::Name(word), Node::Number);
        }
        let mut arguments = vec![self.expression(1)];
        while self.eat(",") {
            arguments.push(self.expression(1));
        }
        self.expect(")");
        Node::Call(word, arguments)
    }
}
