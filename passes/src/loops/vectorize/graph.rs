//! What one round of a loop computes, as a graph of values without blocks. Equal nodes are one node.
//!
//! The graph lives beside the function, so a loop that stays scalar is left as it was.

use crate::analysis::{Range, derive};
use hashbrown::HashMap;
use luffer_ir::{BOOL, Condition, Function, InstData, Location, Opcode, Type, Value};

/// A node. It is a value of the graph's own function, and the rules for ranges read it there.
pub(super) type Id = Value;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Constant(u64),
    /// A value from outside the loop.
    Invariant(Value),
    /// The low bits of the counter with this number.
    Counter(usize),
    /// What the round before left in the parameter with this number.
    Carried(usize),
    /// What the access with this number reads.
    Load(usize),
    Operation(InstData),
    /// The low bits, or the mask, of a node that is the same in every round.
    Splat(Id),
    /// Two nodes of 16 bits, as the halves of one.
    Pair([Id; 2]),
}

#[derive(Clone, Copy)]
pub(super) struct Node {
    pub(super) kind: Kind,
    pub(super) ty: Type,
    pub(super) range: Range,
    /// The narrowest lanes that give its low bits without a truncation on the way. For a `bool`, those of its mask.
    pub(super) natural: u32,
    /// The carried parameters that it depends on, one in each bit.
    pub(super) carried: u32,
    /// Whether it is the same in every round.
    pub(super) is_uniform: bool,
    /// Whether it is all ones or zero, and stands for a `bool`.
    pub(super) is_mask: bool,
}

pub(super) struct Graph {
    function: Function,
    nodes: Vec<Node>,
    numbers: HashMap<(Kind, Type), Id>,
    /// The bits of the loop's narrowest data. Narrower lanes would gain nothing.
    least: u32,
}

impl std::ops::Index<Id> for Graph {
    type Output = Node;
    fn index(&self, id: Id) -> &Node {
        &self.nodes[id.0 as usize]
    }
}

impl std::ops::IndexMut<Id> for Graph {
    fn index_mut(&mut self, id: Id) -> &mut Node {
        &mut self.nodes[id.0 as usize]
    }
}

pub(super) fn integer(bits: u32) -> Type {
    Type::int_with_bits(bits).expect("lanes have the widths of integers")
}

impl Graph {
    pub(super) fn new(like: &Function, least: u32) -> Self {
        Self { function: Function::new(like.symbol, like.signature), nodes: Vec::new(), numbers: HashMap::new(), least }
    }

    pub(super) fn node(&mut self, kind: Kind, ty: Type) -> Id {
        if let Some(&known) = self.numbers.get(&(kind, ty)) {
            return known;
        }
        let id = match kind {
            Kind::Constant(bits) => self.function.constant(ty, bits.into()),
            Kind::Operation(data) => {
                let inst = self.function.create(data, &[ty], Location::NONE);
                self.function.result(inst)
            }
            _ => self.function.placeholder(ty),
        };
        let free = if ty == BOOL { self.least } else { ty.bits().min(self.least) };
        let is_uniform = matches!(kind, Kind::Constant(_) | Kind::Invariant(_));
        let mut node = Node { kind, ty, range: Range::full(ty), natural: free, carried: 0, is_uniform, is_mask: false };
        match kind {
            Kind::Constant(bits) => node.range = Range::from_unsigned(ty, bits, bits),
            Kind::Load(_) => node.natural = ty.bits(),
            Kind::Carried(number) => (node.natural, node.carried) = (ty.bits().max(8), 1 << number),
            Kind::Operation(data) => {
                let operands = self.function.operands_of(&data);
                node.carried = operands.iter().fold(0, |all, &operand| all | self[operand].carried);
                node.is_uniform = operands.iter().all(|&operand| self[operand].is_uniform);
                if !node.is_uniform {
                    node.natural = self.natural_width(&data, ty);
                }
                if ty.is_int() {
                    node.range = self.range_of(id, &data, ty);
                }
            }
            Kind::Invariant(_) | Kind::Counter(_) | Kind::Splat(_) | Kind::Pair(_) => {}
        }
        self.nodes.resize(self.function.value_count(), node);
        self[id] = node;
        self.learn(id, node.range);
        self.numbers.insert((kind, ty), id);
        id
    }

    fn range_of(&self, id: Id, data: &InstData, ty: Type) -> Range {
        let of = |index: usize| self[data.operand(index)].range;
        let derived = || derive(&self.function, id, data, |operand| self[operand].range);
        let (signed, unsigned) = (|index| of(index).signed, |index| of(index).unsigned);
        match data.opcode {
            Opcode::SignedMin => Range::from_signed(ty, signed(0).0.min(signed(1).0), signed(0).1.min(signed(1).1)),
            Opcode::SignedMax => Range::from_signed(ty, signed(0).0.max(signed(1).0), signed(0).1.max(signed(1).1)),
            Opcode::UnsignedMin => Range::from_unsigned(ty, 0, unsigned(0).1.min(unsigned(1).1)),
            Opcode::UnsignedMax => Range::from_unsigned(ty, 0, unsigned(0).1.max(unsigned(1).1)),
            Opcode::Abs => Range::from_unsigned(ty, 0, signed(0).0.unsigned_abs().max(signed(0).1.unsigned_abs())),
            // These keep the copies of the sign that both operands have.
            Opcode::And | Opcode::Or | Opcode::Xor => {
                let magnitudes = [0, 1].map(|index| (!signed(index).0).max(signed(index).1).max(0) as u64);
                let most = u64::MAX.checked_shr((magnitudes[0] | magnitudes[1]).leading_zeros()).unwrap_or(0) as i64;
                derived().intersect(Range::from_signed(ty, !most, most))
            }
            _ => derived(),
        }
    }

    fn natural_width(&self, data: &InstData, ty: Type) -> u32 {
        use Opcode::*;
        let of = |index: usize| self[data.operand(index)].natural;
        let whole = |index: usize| self.exact_width(&[data.operand(index)]);
        let count = || self.constant(data.operand(1)).map(|count| (count as u32 % ty.bits() + 1).next_power_of_two());
        let width = match data.opcode {
            FloatCompare => self[data.operand(0)].ty.bits(),
            _ if ty.is_float() => ty.bits(),
            Neg | Not | ZeroExtend | SignExtend | Truncate => of(0),
            Add | Sub | And | Or | Xor => of(0).max(of(1)),
            // No machine multiplies bytes well.
            Mul => of(0).max(of(1)).max(16),
            Select => of(1).max(of(2)),
            Compare if let Some(width) = self.narrow_side(data) => width,
            Compare | SignedMin | SignedMax | UnsignedMin | UnsignedMax => {
                self.exact_width(&[data.operand(0), data.operand(1)])
            }
            Abs if self.fits(data.operand(0), whole(0), true) => whole(0),
            ShiftLeft if let Some(least) = count() => of(0).max(least),
            SignedShiftRight if let Some(least) = count() => whole(0).max(least),
            UnsignedShiftRight if let Some(least) = count().filter(|_| self.fits(data.operand(0), whole(0), false)) => {
                whole(0).max(least)
            }
            _ => ty.bits(),
        };
        if ty == BOOL { width } else { width.min(ty.bits()) }
    }

    /// The lanes of one side of a comparison, if the other is a wider invariant.
    fn narrow_side(&self, comparison: &InstData) -> Option<u32> {
        let (operands, condition) = ([comparison.operand(0), comparison.operand(1)], comparison.condition());
        let side = (0..2).find(|&side| self[operands[1 - side]].is_uniform)?;
        let width = self.exact_width(&[operands[side]]);
        // An invariant that does not fit must lie on one side of all that does.
        let is_ordered = condition.is_signed() || condition.is_equality() || self.fits(operands[side], width, false);
        (is_ordered && self.constant(operands[1 - side]).is_none() && width < self.exact_width(&operands))
            .then_some(width)
    }

    /// Whether an integer is its own low `width` bits, extended with their sign or with zeros.
    pub(super) fn fits(&self, id: Id, width: u32, is_signed: bool) -> bool {
        let (low, high) = self[id].range.bounds(is_signed);
        let lowest = if is_signed { -1 << (width - 1) } else { 0 };
        lowest <= low && high < lowest + (1 << width)
    }

    /// Whether an integer fits so, and costs no truncation to compute at that width.
    pub(super) fn is_narrow(&self, id: Id, width: u32, is_signed: bool) -> bool {
        self[id].natural <= width && self.fits(id, width, is_signed)
    }

    /// The narrowest lanes that hold all of some integers of one type, when they are extended in one way.
    pub(super) fn exact_width(&self, ids: &[Id]) -> u32 {
        let holds = |width: u32, is_signed: bool| ids.iter().all(|&id| self.is_narrow(id, width, is_signed));
        let narrower = [8, 16, 32].into_iter().find(|&width| holds(width, false) || holds(width, true));
        narrower.unwrap_or(64).min(self[ids[0]].ty.bits())
    }

    /// Says that a load reads the same in every round.
    pub(super) fn make_uniform(&mut self, id: Id) {
        (self[id].is_uniform, self[id].natural) = (true, self[id].natural.min(self.least));
    }

    /// Adds what is known of a node wherever it is used.
    pub(super) fn learn(&mut self, id: Id, range: Range) {
        let (both, ty) = (self[id].range.intersect(range), self[id].ty);
        // Either way to read it bounds the other.
        let signed = Range::from_signed(ty, both.signed.0, both.signed.1);
        self[id].range = Range::from_unsigned(ty, both.unsigned.0, both.unsigned.1).intersect(signed);
    }

    pub(super) fn constant(&self, id: Id) -> Option<u64> {
        if let Kind::Constant(bits) = self[id].kind { Some(bits) } else { None }
    }

    pub(super) fn signed_constant(&self, id: Id) -> Option<i64> {
        self.constant(id).map(|_| self[id].range.signed.0)
    }

    pub(super) fn data(&self, id: Id) -> Option<InstData> {
        if let Kind::Operation(data) = self[id].kind { Some(data) } else { None }
    }

    pub(super) fn operands(&self, id: Id) -> &[Id] {
        if let Kind::Operation(data) = &self[id].kind { self.function.operands_of(data) } else { &[] }
    }

    /// The operands of a node, if it is this operation.
    pub(super) fn parts<const N: usize>(&self, id: Id, opcode: Opcode) -> Option<[Id; N]> {
        self.data(id).filter(|data| data.opcode == opcode).map(|data| std::array::from_fn(|index| data.operand(index)))
    }

    pub(super) fn int(&mut self, ty: Type, value: i64) -> Id {
        self.node(Kind::Constant(value as u64 & ty.mask() as u64), ty)
    }

    pub(super) fn op(&mut self, opcode: Opcode, operands: &[Id], ty: Type) -> Id {
        self.node(Kind::Operation(InstData::new(opcode, operands)), ty)
    }

    pub(super) fn binary(&mut self, opcode: Opcode, a: Id, b: Id) -> Id {
        self.op(opcode, &[a, b], self[a].ty)
    }

    pub(super) fn binary_with(&mut self, opcode: Opcode, a: Id, b: i64) -> Id {
        if b == 0 && matches!(opcode, Opcode::SignedShiftRight | Opcode::UnsignedShiftRight) {
            return a;
        }
        let b = self.int(self[a].ty, b);
        self.binary(opcode, a, b)
    }

    pub(super) fn compare(&mut self, condition: Condition, a: Id, b: Id) -> Id {
        self.node(Kind::Operation(InstData::compare(condition, a, b)), BOOL)
    }

    pub(super) fn not(&mut self, id: Id) -> Id {
        self.parts(id, Opcode::Not).map_or_else(|| self.op(Opcode::Not, &[id], self[id].ty), |[inverse]| inverse)
    }

    /// An integer or `bool` as an integer of any width.
    pub(super) fn resize(&mut self, id: Id, ty: Type, is_signed: bool) -> Id {
        use Opcode::*;
        let Node { kind, ty: from, range, .. } = self[id];
        let narrows = from != BOOL && ty.bits() < from.bits();
        let is_signed = is_signed && (from == BOOL || range.signed.0 < 0);
        match kind {
            _ if from == ty => id,
            Kind::Constant(bits) => self.int(ty, if is_signed { range.signed.0 } else { bits as i64 }),
            Kind::Counter(_) if narrows => self.node(kind, ty),
            Kind::Operation(data)
                if data.opcode == ZeroExtend
                    || (data.opcode == SignExtend && (narrows || is_signed))
                    || (data.opcode == Truncate && narrows) =>
            {
                self.resize(data.operand(0), ty, data.opcode == SignExtend)
            }
            _ if narrows => self.op(Truncate, &[id], ty),
            _ => self.op(if is_signed { SignExtend } else { ZeroExtend }, &[id], ty),
        }
    }
}
