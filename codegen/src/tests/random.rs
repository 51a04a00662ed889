//! Seeded random machine functions, with every kind of operand and edge, on machines with few registers.

use crate::{
    Block, Class, Classes, Edge, Effects, Kind, MachineFunction, Operand, PReg, PartlySaved, RegSet, Registers, Sink,
    VReg,
};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

pub(crate) struct Generator {
    random: TestRng,
    pub registers: Registers,
    pub function: MachineFunction<()>,
    kinds: Vec<Kind>,
    /// The values that dominate the current point.
    available: Vec<VReg>,
    constants: Vec<VReg>,
    /// How far back uses reach, which sets the register pressure.
    reach: usize,
    calls_in_100: usize,
}

const KINDS: [Kind; 10] = {
    use Kind::*;
    [Int64, Int64, Int64, Int32, Float, Float, Vector128, Vector256, Vector512, Mask]
};
const CLASSES: Classes = Classes::new(20, 24, 20);

/// `count` registers of a class, after the first `skipped`.
fn some_of(class: Class, skipped: usize, count: usize) -> RegSet {
    CLASSES[class].iter().skip(skipped).take(count).fold(RegSet::EMPTY, RegSet::with)
}

impl Generator {
    pub fn generate(seed: u64) -> Generator {
        let seed = [seed.wrapping_mul(0x9e37_79b9_7f4a_7c15).to_le_bytes(); 4];
        let mut generator = Generator {
            random: TestRng::from_seed(RngAlgorithm::ChaCha, seed.as_flattened()),
            registers: Registers::default(),
            function: MachineFunction::default(),
            kinds: Vec::new(),
            available: Vec::new(),
            constants: Vec::new(),
            reach: 0,
            calls_in_100: 0,
        };
        generator.fill();
        generator
    }

    fn below(&mut self, limit: usize) -> usize {
        self.random.next_u32() as usize % limit
    }

    fn any_kind(&mut self) -> Kind {
        KINDS[self.below(KINDS.len())]
    }

    fn fresh(&mut self, kind: Kind) -> VReg {
        self.kinds.push(kind);
        self.function.new_vreg(kind)
    }

    fn value(&mut self, kind: Kind) -> VReg {
        let skip = self.below(self.reach);
        let fitting = self.available.iter().rev().filter(|vreg| self.kinds[vreg.index()] == kind);
        match fitting.take(skip + 1).last().copied() {
            Some(vreg) if self.below(12) != 0 => vreg,
            _ => *self.constants.iter().find(|vreg| self.kinds[vreg.index()] == kind).unwrap(),
        }
    }

    fn as_wide_as(&mut self, kind: Kind) -> VReg {
        match (kind, self.below(3)) {
            (Kind::Int32, 0) => self.value(Kind::Int64),
            (Kind::Float, 0) => self.value(Kind::Vector128),
            (Kind::Vector128, 0) => self.value(Kind::Vector256),
            _ => self.value(kind),
        }
    }

    /// One of the first six registers of its class, which every machine has, that is not yet `taken`.
    fn fixed(&mut self, kind: Kind, taken: &mut RegSet) -> PReg {
        let all = self.registers.in_class(kind.class()).iter().take(6).fold(RegSet::EMPTY, RegSet::with) - *taken;
        let choice = self.below(all.len().min(4));
        let register = all.iter().nth(choice).unwrap();
        *taken = taken.with(register);
        register
    }

    fn choose_registers(&mut self) {
        let count = 6 + self.below(3) * self.below(4);
        self.registers.classes = CLASSES;
        for class in Class::ALL {
            // Some functions have only six low vector registers.
            let (saved, skipped) = (self.below(6), if class == Class::Vector { 10 * self.below(2) } else { 0 });
            self.registers.allocatable |= some_of(class, skipped, count + saved);
            self.registers.callee_saved |= some_of(class, skipped + count, saved);
        }
        let registers = self.registers.callee_saved & CLASSES[Class::Vector];
        self.registers.partly_saved =
            [PartlySaved::NONE, PartlySaved { registers, bytes: 8 }, PartlySaved { registers, bytes: 16 }]
                [self.below(3)];
    }

    fn fill(&mut self) {
        self.choose_registers();
        self.reach = [2, 6, 20][self.below(3)];
        self.calls_in_100 = [0, 3, 20][self.below(3)];
        for kind in KINDS {
            self.kinds.push(kind);
            let needs_frame = self.below(8) == 0;
            self.constants.push(self.function.constant(kind, (), needs_frame));
        }
        let limit = [3, 10, 30][self.below(3)];
        let successors = self.graph(limit);
        let mut parameters = vec![Vec::new()];
        for _ in 1..successors.len() {
            let count = self.below(4) * self.below(self.reach.min(7));
            let kinds: Vec<_> = (0..count).map(|_| self.any_kind()).collect();
            parameters.push(kinds.into_iter().map(|kind| self.fresh(kind)).collect());
        }
        for list in &parameters {
            let cold = self.below(10) == 0;
            self.function.declare_block(list, cold);
        }
        let dominators = dominators(&successors);
        let mut defined: Vec<Vec<VReg>> = Vec::new();
        for (block, targets) in successors.iter().enumerate() {
            self.function.start_block(Block(block as u32));
            let dominating = (0..block).filter(|other| dominators[block] >> other & 1 != 0);
            self.available = dominating.flat_map(|other| defined[other].clone()).collect();
            let inherited = self.available.len();
            self.available.extend(&parameters[block]);
            for _ in 0..self.below(3) * self.below(8) {
                let (operands, effects) = self.instruction();
                self.function.inst_with((), &operands, effects);
            }
            self.end_block(targets, &parameters);
            defined.push(self.available.split_off(inherited));
        }
    }

    /// Successor lists, in which each block has an earlier predecessor.
    fn graph(&mut self, limit: usize) -> Vec<Vec<usize>> {
        let count = 1 + self.below(limit);
        let mut successors = vec![Vec::new(); count];
        for block in 1..count {
            let back = self.below(block.min(3));
            successors[block - 1 - back].push(block);
        }
        for _ in 0..self.below(count) {
            let from = self.below(count);
            let to = if self.below(3) == 0 { self.below(count) } else { (from + self.below(7)).saturating_sub(3) };
            successors[from].push(to.clamp(1, count - 1));
        }
        successors
    }

    fn end_block(&mut self, targets: &[usize], parameters: &[Vec<VReg>]) {
        let jumps = targets.len() == 1 && self.below(4) != 0;
        let terminator = match self.below(6) {
            _ if jumps => None,
            0 => Some(self.instruction()),
            _ => Some((vec![Operand::read(self.value(Kind::Int64)).or_memory()], Effects::NONE)),
        };
        let arguments: Vec<Vec<_>> = (targets.iter())
            .map(|&target| parameters[target].iter().map(|vreg| self.as_wide_as(self.kinds[vreg.index()])).collect())
            .collect();
        let weights = self.below(2) * 50;
        let edges: Vec<_> = (targets.iter().zip(&arguments))
            .map(|(&target, arguments)| Edge {
                target: Block(target as u32),
                arguments,
                weight: self.below(weights + 1) as u32,
            })
            .collect();
        match terminator {
            Some((operands, effects)) => self.function.terminator((), &operands, effects, &edges),
            None => self.function.jump(edges[0].target, edges[0].arguments),
        }
    }

    fn instruction(&mut self) -> (Vec<Operand>, Effects) {
        let (operands, effects) = match self.below(8) {
            _ if self.below(100) < self.calls_in_100 => self.call(),
            0 => self.constrained(),
            1..4 => (self.two_address(), Effects::NONE),
            _ => (self.plain(), Effects::NONE),
        };
        self.available.extend(operands.iter().filter(|operand| operand.is_def()).map(|operand| operand.vreg));
        // Operands of every sort meet partly saved registers, as those of inline assembly that calls would.
        (operands, Effects { calls: effects.calls || self.below(200) < self.calls_in_100, ..effects })
    }

    fn plain(&mut self) -> Vec<Operand> {
        let mut operands = Vec::new();
        for _ in 0..self.below(5) {
            let kind = self.any_kind();
            operands.push(match self.below(10) {
                0 => Operand::read_late(self.value(kind)),
                1 => Operand::def_early(self.fresh(kind)),
                2..5 => Operand::def(self.fresh(kind)),
                5..8 => Operand::read(self.value(kind)).or_memory(),
                _ => Operand::read(self.value(kind)),
            });
        }
        operands.into_iter().map(|operand| if self.below(3) == 0 { operand.low() } else { operand }).collect()
    }

    fn two_address(&mut self) -> Vec<Operand> {
        let kind = self.any_kind();
        let def = Operand::def(self.fresh(kind));
        let def = if self.below(3) == 0 { def.near(1) } else { def.reuse(1) };
        let def = if self.below(2) == 0 { def.commutable() } else { def };
        let def = if self.below(2) == 0 { def.or_memory() } else { def };
        let mut operands =
            vec![def, Operand::read(self.as_wide_as(kind)), Operand::read(self.as_wide_as(kind)).or_memory()];
        match self.below(8) {
            0 => operands.push(Operand::read_late(self.value(kind))),
            1 => operands.push(Operand::read(self.value(kind)).fixed(self.fixed(kind, &mut RegSet::default()))),
            2 => operands.extend([Operand::def(self.fresh(kind)).reuse(4), Operand::read(self.value(kind))]),
            3 => operands.iter_mut().for_each(|operand| *operand = operand.low()),
            4 => operands[..2].iter_mut().for_each(|operand| *operand = operand.low()),
            _ => {}
        }
        operands
    }

    /// Like a division, or inline assembly.
    fn constrained(&mut self) -> (Vec<Operand>, Effects) {
        let kind = self.any_kind();
        let (mut read, mut written) = (RegSet::EMPTY, RegSet::EMPTY);
        let mut operands = vec![Operand::read(self.value(kind)).fixed(self.fixed(kind, &mut read))];
        operands.push(Operand::def(self.fresh(kind)).fixed(self.fixed(kind, &mut written)));
        let mut taken = read | written;
        operands.push(match self.below(5) {
            0 => Operand::def_early(self.fresh(kind)).fixed(self.fixed(kind, &mut taken)),
            1 => Operand::read_late(self.value(kind)).fixed(self.fixed(kind, &mut taken)),
            2 => Operand::temp(self.fresh(kind)),
            3 => Operand::def(self.fresh(kind)),
            _ => Operand::read_late(self.value(kind)),
        });
        operands.push(Operand::read(self.value(kind)).or_memory());
        let clobber = match self.registers.callee_saved.first() {
            Some(register) if self.below(8) == 0 => register,
            _ => self.fixed(kind, &mut taken),
        };
        (operands, Effects::clobbering(RegSet::of(&[clobber])))
    }

    fn call(&mut self) -> (Vec<Operand>, Effects) {
        let (mut operands, mut read, mut written) = (Vec::new(), RegSet::EMPTY, RegSet::EMPTY);
        for _ in 0..self.below(6) {
            let kind = self.any_kind();
            operands.push(Operand::read(self.value(kind)).fixed(self.fixed(kind, &mut read)));
        }
        for _ in 0..self.below(4) {
            let kind = self.any_kind();
            operands.push(Operand::def(self.fresh(kind)).fixed(self.fixed(kind, &mut written)));
        }
        let value = self.value(Kind::Int64);
        match self.below(6) {
            0 if (read & CLASSES[Class::Int]).len() < 5 => operands.push(Operand::read(value).or_memory()),
            1 if !self.constants.contains(&value) => operands.push(Operand::in_slot(value)),
            _ => {}
        }
        let effects = Effects::call(self.registers.allocatable - self.registers.callee_saved);
        (operands, Effects { returns_twice: self.below(30) == 0, ..effects })
    }
}

/// For each block, a bit for each that dominates it.
fn dominators(successors: &[Vec<usize>]) -> Vec<u64> {
    let mut sets = vec![u64::MAX; successors.len()];
    sets[0] = 1;
    for _ in 0..successors.len() {
        for (from, targets) in successors.iter().enumerate() {
            targets.iter().for_each(|&to| sets[to] &= sets[from] | 1 << to);
        }
    }
    sets
}

/// The seeds to test: `LUFFER_SEEDS` of them, or a few hundred.
pub(crate) fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("LUFFER_SEEDS").map_or(400, |count| count.parse().expect("LUFFER_SEEDS is a number"))
}
