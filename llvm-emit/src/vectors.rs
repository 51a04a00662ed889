//! The operations that only vectors have.

use crate::code::Code;
use crate::types::{Operand, Ty};
use luffer_ir::family::{LaneOperation, LaneTest, Narrowing, Pairwise, Reduction};
use luffer_ir::{Family, Flags, Function, InstData, Type};

impl Code<'_> {
    pub fn lane_operation(
        &mut self,
        operation: LaneOperation,
        (function, data): (&Function, &InstData),
        operands: &[Operand],
        result: Type,
    ) -> Operand {
        let (a, b, to) = (&operands[0], operands.get(1).unwrap_or(&operands[0]), Ty::from(result));
        match operation {
            LaneOperation::Splat => {
                let first = self.with_lane(&to.constant(0), 0, a);
                self.shuffle(&first, &first, (0..to.lanes()).map(|_| 0))
            }
            LaneOperation::ExtractLane => self.lane(a, &Ty::I32.constant(data.lane().into())),
            LaneOperation::InsertLane => self.with_lane(a, data.lane(), b),
            LaneOperation::Shuffle => {
                self.shuffle(a, b, function.shuffle_lanes(data, result).iter().map(|&lane| lane.into()))
            }
            LaneOperation::LaneBits => {
                let on = self.is_on(a);
                let bits = self.cast("bitcast", &on, Ty::integer(a.ty.lanes()));
                self.resize(&bits, to.lane_bits(), false)
            }
            LaneOperation::LaneMask => {
                let bits = self.resize(a, to.lanes(), false);
                let on = self.cast("bitcast", &bits, to.with_bits(1));
                self.resize(&on, to.lane_bits(), true)
            }
            LaneOperation::Swizzle => self.swizzle(a, b),
            LaneOperation::Compress => {
                let on = self.is_on(a);
                self.intrinsic("experimental.vector.compress", &[b, &on, &to.constant(0)])
            }
        }
    }

    fn swizzle(&mut self, table: &Operand, indices: &Operand) -> Operand {
        let (count, zeros) = (table.ty.lanes(), table.ty.constant(0));
        let inside = self.binary_with("and", indices, (count - 1).into());
        let picked = (0..count).fold(zeros.clone(), |picked, lane| {
            let index = self.lane(&inside, &Ty::I32.constant(lane.into()));
            let value = self.lane(table, &index);
            self.with_lane(&picked, lane, &value)
        });
        let exists = self.compare("icmp eq", indices, &inside);
        self.select(&exists, &picked, &zeros)
    }

    pub fn lane_test(&mut self, operation: LaneTest, a: &Operand) -> Operand {
        let is_set = self.compare_with("ne", a, 0);
        let bits = self.cast("bitcast", &is_set, Ty::integer(a.ty.lanes()));
        match operation {
            LaneTest::AnyLane => self.compare_with("ne", &bits, 0),
            LaneTest::AllLanes => self.compare_with("eq", &bits, -1),
        }
    }

    pub fn narrowing(&mut self, operation: Narrowing, a: &Operand, b: &Operand) -> Operand {
        let (both, bits) = (self.shuffle(a, b, 0..2 * a.ty.lanes()), a.ty.lane_bits() / 2);
        let (least, most) = match operation {
            Narrowing::SignedNarrow => (-1 << (bits - 1), (1 << (bits - 1)) - 1),
            Narrowing::UnsignedNarrow => (0, (1 << bits) - 1),
        };
        let raised = self.intrinsic("smax", &[&both, &both.ty.constant(least)]);
        let limited = self.intrinsic("smin", &[&raised, &both.ty.constant(most)]);
        self.resize(&limited, bits, false)
    }

    /// The lane at this place in each group of neighbours.
    fn of_each_group(&mut self, a: &Operand, groups: u32, place: u32) -> Operand {
        let size = a.ty.lanes() / groups;
        self.shuffle(a, a, (0..groups).map(|group| group * size + place))
    }

    pub fn pairwise(&mut self, operation: Pairwise, a: &Operand, b: &Operand, to: Ty) -> Operand {
        use Pairwise::*;
        let is_signed = matches!(operation, SignedMulEven | SignedDot | SignedAddPairs);
        let [a, b] = [a, b].map(|operand| self.resize(operand, to.lane_bits(), is_signed));
        let (terms, count) = match operation {
            SignedMulEven | UnsignedMulEven => (self.binary("mul", &a, &b), 1),
            SignedDot => (self.binary("mul", &a, &b), 2),
            SignedAddPairs | UnsignedAddPairs => (a, 2),
            SumOfDistances => {
                let difference = self.binary("sub", &a, &b);
                (self.intrinsic("abs", &[&difference, &Ty::BOOL.constant(0)]), 8)
            }
        };
        let first = self.of_each_group(&terms, to.lanes(), 0);
        (1..count).fold(first, |sum, place| {
            let term = self.of_each_group(&terms, to.lanes(), place);
            self.binary("add", &sum, &term)
        })
    }

    /// LLVM's own reductions of floats take the lanes in another order.
    pub fn reduction(&mut self, operation: Reduction, mut a: Operand) -> Operand {
        while let half @ 1.. = a.ty.lanes() / 2 {
            let [low, high] = [0, half].map(|first| self.shuffle(&a, &a, first..first + half));
            a = match operation.step().family() {
                Family::IntegerBinary(step) => self.integer_binary(step, Flags::NONE, &low, &high),
                Family::IntegerCompound(step) => self.compound(step, &low, &high),
                Family::FloatExtreme(step) => self.float_extreme(step, &low, &high),
                _ => self.binary(operation.step().name(), &low, &high),
            };
        }
        self.lane(&a, &Ty::I32.constant(0))
    }
}
