//! Rules for vectors: logic, and access to lanes. The rest is expanded into these.

use super::Selector;
use super::build::{Draft, Test, ZERO};
use crate::encode::opcode::{CSINV, MOVE_VECTOR};
use luffer_codegen::select::*;
use luffer_codegen::{Kind, Size, VReg, size_of};
use luffer_ir::family::*;
use luffer_ir::{I64X2, Inst, InstData, Opcode, Type, Value};

const AND: u32 = 0x4e20_1c00;
const EOR: u32 = 0x6e20_1c00;
const BSL: u32 = 0x6e60_1c00;
/// These take a [`lane`].
const DUP_GENERAL: u32 = 0x4e00_0c00;
const DUP_ELEMENT: u32 = 0x4e00_0400;
const DUP_TO_SCALAR: u32 = 0x5e00_0400;
const INS_GENERAL: u32 = 0x4e00_1c00;
const INS_ELEMENT: u32 = 0x6e00_0400;
const UMOV: u32 = 0x0e00_3c00;

/// The field that names a lane of a vector type.
fn lane(ty: Type, index: u32) -> u32 {
    ((2 * index + 1) * ty.lane().bytes()) << 16
}

/// Whether there is a rule for an operation on vectors.
pub(super) fn has_rule(data: &InstData) -> bool {
    use Opcode::*;
    matches!(data.opcode, And | Or | Xor | Splat | ExtractLane | InsertLane | Bitcast | Select | Load | Store)
}

impl VectorRules for Selector<'_, '_> {
    fn vector_binary(&mut self, operation: IntegerBinary, data: &InstData, _: Value) -> VReg {
        let opcode = match operation {
            IntegerBinary::And => AND,
            IntegerBinary::Or => MOVE_VECTOR,
            IntegerBinary::Xor => EOR,
            IntegerBinary::Add | IntegerBinary::Sub | IntegerBinary::Mul => expanded(data),
        };
        let draft = Draft::new(opcode).n(self.reg(data.operand(0))).m(self.reg(data.operand(1)));
        self.compute_in(FRESH, Kind::Vector128, draft)
    }

    fn vector_unary(&mut self, _: IntegerUnary, data: &InstData, _: Value) -> VReg {
        expanded(data)
    }

    fn vector_high_product(&mut self, _: HighProduct, data: &InstData) -> VReg {
        expanded(data)
    }

    fn vector_shift(&mut self, _: Shift, data: &InstData) -> VReg {
        expanded(data)
    }

    fn vector_bits(&mut self, _: BitOperation, data: &InstData) -> VReg {
        expanded(data)
    }

    fn vector_comparison(&mut self, _: Comparison, data: &InstData, _: Value) -> VReg {
        expanded(data)
    }

    fn vector_resize(&mut self, _: Resize, data: &InstData, _: Value) -> VReg {
        expanded(data)
    }

    fn lane_test(&mut self, _: LaneTest, data: &InstData, _: Value) -> VReg {
        expanded(data)
    }

    fn narrowing(&mut self, _: Narrowing, data: &InstData, _: Value) -> VReg {
        expanded(data)
    }

    fn pairwise(&mut self, _: Pairwise, data: &InstData) -> VReg {
        expanded(data)
    }

    fn blend(&mut self, data: &InstData) -> VReg {
        expanded(data)
    }

    fn masked_access(&mut self, _: MaskedAccess, inst: Inst) {
        expanded(self.function.data(inst))
    }

    fn lane_operation(&mut self, operation: LaneOperation, data: &InstData, result: Value) -> VReg {
        let (a, ty) = (self.reg(data.operand(0)), self.function.type_of(result));
        match operation {
            LaneOperation::Splat => self.splat(ty, a),
            LaneOperation::ExtractLane => self.extract_lane(self.function.type_of(data.operand(0)), a, data.lane()),
            LaneOperation::InsertLane => {
                let value = self.reg(data.operand(1));
                self.insert_lane(ty, a, data.lane(), value)
            }
            LaneOperation::LaneBits
            | LaneOperation::Shuffle
            | LaneOperation::Swizzle
            | LaneOperation::Compress
            | LaneOperation::LaneMask => expanded(data),
        }
    }
}

fn expanded(data: &InstData) -> ! {
    unreachable!("`{}` of vectors has no rule, so it is expanded before selection", data.opcode.name())
}

impl Selector<'_, '_> {
    pub(super) fn splat(&mut self, ty: Type, value: VReg) -> VReg {
        let opcode = if ty.lane().is_float() { DUP_ELEMENT } else { DUP_GENERAL };
        self.compute_in(FRESH, Kind::Vector128, Draft::new(opcode | lane(ty, 0)).n(value))
    }

    pub(super) fn extract_lane(&mut self, ty: Type, vector: VReg, index: u32) -> VReg {
        if ty.lane().is_float() {
            return self.compute_in(FRESH, Kind::Float, Draft::new(DUP_TO_SCALAR | lane(ty, index)).n(vector));
        }
        let size = size_of(ty.lane());
        let word = UMOV | u32::from(size == Size::Quad) << 30 | lane(ty, index);
        self.compute(FRESH, size, size.bits(), Draft::new(word).n(vector))
    }

    pub(super) fn insert_lane(&mut self, ty: Type, vector: VReg, index: u32, value: VReg) -> VReg {
        let (to, opcode) = (self.fresh(Kind::Vector128), if ty.lane().is_float() { INS_ELEMENT } else { INS_GENERAL });
        self.emit(Draft::new(opcode | lane(ty, index)).tied(to, vector).n(value));
        to
    }

    /// There is no `csel` of 16 bytes, so the test becomes a mask.
    pub(super) fn choose_vector(&mut self, to: VReg, test: &Test, if_true: VReg, if_false: VReg) -> VReg {
        let mask = self.conditional(FRESH, CSINV, Size::Quad, &test.negated(), [ZERO; 2]);
        let mask = self.splat(I64X2, mask);
        self.emit(Draft::new(BSL).tied(to, mask).n(if_true).m(if_false));
        to
    }
}
