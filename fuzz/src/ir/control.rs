//! Control flow: diamonds, switches, early exits, and tangles of blocks with any edges at all.

use super::{COST_LIMIT, Generator};
use luffer::{Block, Cases, Condition, I8, I32, I64, PTR, Signature, Target, TrapCode, Type, Value};

/// A block with the types of its parameters, and those parameters.
#[derive(Clone)]
struct Label {
    block: Block,
    parameters: Vec<(Value, Type)>,
}

impl Generator<'_, '_> {
    fn label(&mut self, most_parameters: usize) -> Label {
        let (b, block) = (self.b, self.b.block());
        let types: Vec<Type> = (0..self.choices.below(most_parameters + 1)).map(|_| self.any_type()).collect();
        Label { block, parameters: types.into_iter().map(|ty| (b.add_block_param(block, ty), ty)).collect() }
    }

    fn target(&mut self, label: &Label) -> Target {
        let arguments: Vec<Value> = label.parameters.iter().map(|&(_, ty)| self.operand(ty)).collect();
        label.block.with(arguments).weight(self.choices.pick(&[0, 0, 0, 0, 1, 2000]))
    }

    fn start(&mut self, label: &Label) {
        self.b.switch_to(label.block);
        self.values.extend(label.parameters.iter().map(|&(value, _)| value));
    }

    /// Writes a block of statements that goes on to `next`.
    fn arm(&mut self, label: &Label, next: &Label) {
        self.scope(|this| {
            this.start(label);
            if this.choices.one_in(3) {
                this.statements()
            } else {
                this.observed_statements()
            }
            this.b.jump(this.target(next));
        });
    }

    pub fn diamond(&mut self) {
        let [then, otherwise, end] = [0, 0, 3].map(|most_parameters| self.label(most_parameters));
        let otherwise = if self.choices.one_in(3) { end.clone() } else { otherwise };
        self.scope(|this| {
            // As `a && b` and `a || b` give.
            while this.choices.one_in(4) {
                let (condition, next, exit) =
                    (this.condition(), this.b.block(), this.choices.pick(&[&then, &otherwise]));
                this.b.branch(condition, next, this.target(exit));
                this.b.switch_to(next);
            }
            this.b.branch(this.condition(), this.target(&then), this.target(&otherwise));
        });
        self.arm(&then, &end);
        if otherwise.block != end.block {
            self.arm(&otherwise, &end);
        }
        self.start(&end);
    }

    pub fn jumping_assembly(&mut self) {
        let (arms, end) = ([0; 3].map(|most_parameters| self.label(most_parameters)), self.label(2));
        self.assembly_goto(arms.each_ref().map(|arm| arm.block));
        arms.iter().for_each(|arm| self.arm(arm, &end));
        self.start(&end);
    }

    pub fn switch(&mut self) {
        let end = self.label(2);
        let arms: Vec<Label> = (0..self.choices.below(6)).map(|_| self.label(1)).collect();
        let labels: Vec<Label> = arms.iter().chain([&end]).cloned().collect();
        self.dispatch(&labels);
        for (index, arm) in arms.iter().enumerate() {
            let next = if self.choices.one_in(4) { &labels[index + 1] } else { &end };
            self.arm(arm, next);
        }
        self.start(&end);
    }

    /// A switch, or a chain of tests of one value, that only picks constants.
    pub fn lookup(&mut self) {
        let (b, end, ty) = (self.b, self.label(2), self.word_type());
        let constants = |this: &mut Self| {
            end.block.with(end.parameters.iter().map(|each| this.constant(each.1)).collect::<Vec<_>>())
        };
        let arms: Vec<Label> = (0..self.choices.between(2, 9)).map(|_| self.label(0)).collect();
        self.scope(|this| {
            if this.choices.one_in(2) {
                return this.dispatch(&arms);
            }
            let (value, first) = (this.bounded(ty, 12), this.choices.between(-2, 2));
            for (index, arm) in (first..).zip(&arms) {
                let (next, key) =
                    (b.block(), if this.choices.one_in(4) { this.constant(ty) } else { b.int(ty, index) });
                b.branch(
                    b.compare(
                        if this.choices.one_in(8) { this.choices.pick(Condition::ALL) } else { Condition::Equal },
                        value,
                        key,
                    ),
                    arm.block,
                    next,
                );
                b.switch_to(next);
            }
            b.jump(this.target(&end));
        });
        for arm in &arms {
            b.switch_to(arm.block);
            b.jump(constants(self));
        }
        self.start(&end);
    }

    /// Asks a question, and after some statements a like one, of the same values and the same memory. What the optimiser
    /// learnt from the first may or may not answer the second.
    pub fn revisit(&mut self) {
        let (b, ty) = (self.b, self.word_type());
        let address = self.plain_address(ty.bytes().into(), 1);
        let (subject, bound) = (b.variable(self.value(ty)), self.operand(ty));
        for _ in 0..self.choices.between(2, 3) {
            let near = b.add(bound, b.int(ty, self.choices.pick(&[0, 0, 1, -1])));
            let test = b.compare(self.choices.pick(Condition::ALL), b.get(subject), near);
            let [then, otherwise, end] = [(); 3].map(|()| b.block());
            b.branch(test, then, otherwise);
            for arm in [then, otherwise] {
                b.switch_to(arm);
                self.scope(|this| match this.choices.below(7) {
                    0 => b.set(subject, this.constant(ty)),
                    1 => b.set(subject, b.load(ty, address)),
                    2 => b.store(address, this.operand(ty)),
                    3 => {
                        let condition = this.choices.pick(Condition::ALL);
                        this.observe(b.compare(condition, b.get(subject), bound));
                    }
                    4 => {
                        let result = this.combine(b.get(subject), bound);
                        this.observe(result);
                    }
                    5 => this.observed_statements(),
                    _ => {}
                });
                b.jump(end);
            }
            b.switch_to(end);
        }
        self.values.extend([b.get(subject), b.load(ty, address)]);
    }

    /// A chain of `&&` and `||` that tests one value's bits, or its range.
    pub fn short_circuit(&mut self) {
        let (b, ty) = (self.b, self.word_type());
        let (subject, tests_bits) = (b.and(self.value(ty), b.int(ty, 31)), self.choices.one_in(2));
        let exits = [(); 2].map(|()| b.block());
        for _ in 0..self.choices.between(2, 4) {
            let number = self.choices.between(0, 31);
            let test = if tests_bits {
                let mask = self.choices.pick(&[1, 2, 4, 16, 3, 12]);
                b.eq(b.and(subject, b.int(ty, mask)), b.int(ty, number & mask))
            } else {
                b.compare(self.choices.pick(Condition::ALL), subject, b.int(ty, number))
            };
            let (exit, next) = (self.choices.pick(&exits), b.block());
            if self.choices.one_in(2) {
                b.branch(test, exit, next)
            } else {
                b.branch(test, next, exit)
            }
            b.switch_to(next);
        }
        b.jump(exits[0]);
        let end = b.block();
        for (number, exit) in (1..).zip(exits) {
            b.switch_to(exit);
            self.scope(|this| {
                this.observe(b.int(ty, number));
                this.observed_statements();
            });
            b.jump(end);
        }
        b.switch_to(end);
    }

    /// Ends the block with a `switch` among these labels: dense or sparse, with ranges, anywhere in its type.
    fn dispatch(&mut self, labels: &[Label]) {
        let (b, ty) = (self.b, self.word_type());
        let first = if self.choices.one_in(2) { 0 } else { ty.sign_extend(self.choices.integer(ty.bits())) };
        let (gap, highest) = (self.choices.pick(&[1, 1, 1, 2, 5, 1000]), (ty.mask() / 2) as i128);
        let (mut cases, mut low) = (Cases::default(), first);
        for _ in 0..self.choices.pick(&[1, 2, 3, 5, 8, 20]) {
            let high = low + self.choices.pick(&[0, 0, 0, 0, 1, 6]);
            if high <= highest {
                let label = self.choices.pick(labels);
                cases.add(low, high, self.target(&label));
            }
            low = high + i128::from(self.choices.between(1, gap));
        }
        let value = match self.choices.below(4) {
            0 => self.value(ty),
            _ => b.add(self.bounded(ty, (low - first + 2).min(120) as i64), b.bits(ty, (first - 1) as u128)),
        };
        let default = self.choices.pick(labels);
        b.switch_ranges(value, &cases, self.target(&default));
    }

    /// Blocks with arbitrary edges, so loops have many entries. A counter bounds the edges that go backward.
    pub fn tangle(&mut self) {
        let (b, rounds) = (self.b, self.choices.below(6) + 1);
        if self.repeats * rounds * 8 > COST_LIMIT {
            return;
        }
        let is_computed = !self.has_labels && self.choices.one_in(4);
        self.has_labels |= is_computed;
        let labels: Vec<Label> =
            (0..self.choices.between(3, 8)).map(|_| self.label(if is_computed { 0 } else { 2 })).collect();
        let table = is_computed.then(|| self.label_table(&labels));
        let fuel = b.variable(b.int(I32, rounds as i64));
        self.repeats *= rounds;
        self.scope(|this| this.leave_for(&labels[..labels.len() - 1], 0, table));
        for (index, label) in labels.iter().enumerate().take(labels.len() - 1) {
            self.scope(|this| {
                this.start(label);
                this.observed_statements();
                if this.choices.one_in(2) {
                    return this.leave_for(&labels, index + 1, table);
                }
                let (anywhere, onward) = (b.block(), this.choices.pick(&labels[index + 1..]));
                b.set(fuel, b.sub(b.get(fuel), b.int(I32, 1)));
                b.branch(b.gt(b.get(fuel), b.int(I32, 0)), anywhere, this.target(&onward));
                b.switch_to(anywhere);
                this.leave_for(&labels, 0, table);
            });
        }
        self.repeats /= rounds;
        // The one `indirect_jump` reaches every label from each of its users, all of which are in this tangle.
        self.start(&labels[labels.len() - 1]);
    }

    fn label_table(&mut self, labels: &[Label]) -> Value {
        let b = self.b;
        let members = labels.iter().map(|label| b.label(label.block).into()).collect();
        let name = b.with_module(|module| module.unique_name("labels"));
        b.address(b.constant(&name, b.array_of(PTR, labels.len() as u64), luffer::Constant::Members(members)))
    }

    /// Ends the block with some way to the labels from `first` on.
    fn leave_for(&mut self, labels: &[Label], first: usize, table: Option<Value>) {
        let (b, open) = (self.b, &labels[first..]);
        let [one, other] = [(); 2].map(|()| self.choices.pick(open));
        match (self.choices.below(6), table) {
            (0, _) => b.jump(self.target(&one)),
            (1, _) => self.dispatch(open),
            (2..=4, Some(table)) => {
                let index = b.add(self.bounded(I64, open.len() as i64 - 1), b.int(I64, first as i64));
                b.indirect_jump(b.load(PTR, b.element(PTR, table, index)));
            }
            _ => b.branch(self.condition(), self.target(&one), self.target(&other)),
        }
    }

    /// A way out that is seldom or never taken.
    pub fn early_exit(&mut self) {
        let (b, value) = (self.b, self.value(I32));
        let (exit, rest, kind) = (b.block(), b.block(), self.choices.below(4));
        let taken = match kind {
            0 | 1 if !self.own.is_entry => self.condition(),
            2 => b.eq(b.and(b.mul(value, value), b.int(I32, 3)), b.int(I32, 2)),
            _ => b.eq(b.and(value, b.int(I32, 31)), b.int(I32, 21)),
        };
        b.branch(taken, exit, rest);
        b.switch_to(exit);
        match kind {
            0 | 1 => self.scope(Self::leave),
            // No square is 2 modulo 4.
            2 => b.unreachable(),
            _ => {
                self.publish_hash();
                b.trap(TrapCode(self.choices.below(4) as u32));
            }
        }
        b.switch_to(rest);
    }

    /// A `setjmp` that returns again after other values have needed the registers and the frame.
    pub fn long_jump(&mut self) {
        let b = self.b;
        let set = b.declare("_setjmp", Signature::new([PTR], [I32]));
        let jump = b.declare("_longjmp", Signature::new([PTR, I32], []));
        b.with_module(|module| module.symbol_mut(set).attributes_mut().map(|each| each.returns_twice = true));
        let (buffer, first, second) = (b.slot_bytes(256, 16), b.block(), b.block());
        let returned = b.call(set, [buffer]);
        b.branch(b.eq(returned, b.int(I32, 0)), first, second);
        b.switch_to(first);
        self.scope(|this| {
            let mark = this.values.len();
            this.pressure();
            this.observe_since(mark);
            this.publish_hash();
            b.call(jump, [buffer, b.convert(this.value(I8), I32)]);
            b.unreachable();
        });
        b.switch_to(second);
        self.values.push(returned);
    }
}
