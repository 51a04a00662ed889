//! Random expressions on vectors, of the shapes that selectors fold into one instruction, against the evaluator.
#![allow(clippy::undocumented_unsafe_blocks, reason = "it runs IR that is built beside it")]

use luffer::ir::Opcode::{self, *};
use luffer::ir::evaluate::{evaluate_wide, float_bits};
use luffer::ir::{Bits, Block, Cursor, FloatFreedom, FunctionText, InstData, Value};
use luffer::{BOOL, Condition, F32, F64, FloatCondition, I8, I16, I32, I64, Level, Module, PTR, Signature, Type};
use luffer::{Jit, Options};

const FUNCTIONS: u64 = 2000;
/// The integers that a function reads, its `f32`s, its `f64`s, and its result.
type Cells = [[u8; Bits::BYTES]; 4];
/// A value, and the bits that it will have.
type Known = (Value, Bits);

struct Random(u64);

impl Random {
    fn below(&mut self, end: u32) -> u32 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as u32 % end
    }

    fn pick<T: std::marker::Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u32) as usize]
    }

    fn byte(&mut self) -> u8 {
        let any = self.below(256) as u8;
        self.pick(&[0, 0xff, 0x80, any, any])
    }

    /// Floats are small and whole, so that no product is rounded, fused or not.
    fn lane(&mut self, lane: Type) -> u128 {
        if lane.is_float() {
            return float_bits(lane, f64::from(self.below(9)) - 4.0);
        }
        (0..lane.bytes()).fold(0, |bits, _| bits << 8 | u128::from(self.byte()))
    }

    fn vector(&mut self, ty: Type) -> Bits {
        Bits::from_lanes(ty, (0..ty.lanes()).map(|_| self.lane(ty.lane())))
    }
}

struct Writer<'a> {
    cursor: Cursor<'a>,
    random: Random,
    cells: Cells,
    earlier: Vec<Known>,
}

impl Writer<'_> {
    fn type_of(&self, known: Known) -> Type {
        self.cursor.function.type_of(known.0)
    }

    fn emit(&mut self, data: InstData, operands: &[Known], to: Type) -> Known {
        let bits = Vec::from_iter(operands.iter().map(|operand| operand.1));
        let bits = evaluate_wide(&data, self.type_of(operands[0]), to, &bits).unwrap();
        let inst = self.cursor.inst(data, &[to]);
        self.earlier.push((self.cursor.function.result(inst), bits));
        self.earlier[self.earlier.len() - 1]
    }

    fn apply(&mut self, opcode: Opcode, operands: &[Known], to: Type) -> Known {
        self.detailed(opcode, 0, operands, to)
    }

    fn detailed(&mut self, opcode: Opcode, detail: u32, operands: &[Known], to: Type) -> Known {
        let values = Vec::from_iter(operands.iter().map(|operand| operand.0));
        let data = InstData::new(opcode, &values).with_detail(detail as u16);
        let fuses = FloatFreedom { reorder: false, fuse: true };
        self.emit(
            if matches!(opcode, FloatAdd | FloatSub | FloatMul) { data.with_freedom(fuses) } else { data },
            operands,
            to,
        )
    }

    fn constant(&mut self, ty: Type, bits: Bits) -> Known {
        (self.cursor.function.vector_constant(ty, &bits), bits)
    }

    fn load(&mut self, ty: Type) -> Known {
        let cell = [F32, F64].iter().position(|&float| float == ty.lane()).map_or(0, |index| index + 1);
        let (offset, base) = (8 * self.random.below(3), self.cursor.function.parameters(Block::ENTRY)[0]);
        let bits = Bits::from_bytes(&self.cells[cell][offset as usize..][..ty.bytes() as usize]);
        (self.cursor.load(ty, base, (cell * Bits::BYTES) as u32 + offset), bits)
    }

    fn leaf(&mut self, ty: Type) -> Known {
        // A float that was computed may be large.
        let again = self.earlier.iter().copied().rfind(|&known| self.type_of(known) == ty && ty.lane().is_int());
        let bits = match self.random.below(10) {
            0 => Bits::ZERO,
            1 => Bits::splat(ty, self.random.lane(ty.lane())),
            2 if ty.lane().is_int() => Bits::splat(ty, self.random.byte().into()),
            3 => self.random.vector(ty),
            4 if let Some(known) = again => return known,
            _ => return self.load(ty),
        };
        self.constant(ty, bits)
    }

    fn scalar(&mut self, ty: Type, depth: u32) -> Known {
        if self.random.below(2) == 0 {
            return self.load(ty.lane());
        }
        let (vector, lane) = (self.vector(ty, depth), self.random.below(ty.lanes()));
        self.detailed(ExtractLane, lane, &[vector], ty.lane())
    }

    fn splat(&mut self, ty: Type, depth: u32) -> Known {
        let lane = self.scalar(ty, depth);
        self.apply(Splat, &[lane], ty)
    }

    fn shuffle(&mut self, [a, b]: [Known; 2], lanes: &[u8]) -> Known {
        let (data, to) = self.cursor.function.shuffle(a.0, b.0, lanes).unwrap();
        self.emit(data, &[a, b, (data.operand(2), Bits::from_bytes(lanes))], to)
    }

    fn rearranged(&mut self, ty: Type, depth: u32) -> Known {
        let (count, way, first) = (ty.lanes(), self.random.below(9), self.random.below(2 * ty.lanes()));
        let (changed, second) = (self.random.below(count), first % 2);
        let lanes = Vec::from_iter((0..count).map(|lane| match way {
            0 => first,
            1 => first + lane,
            2 => lane ^ first,
            3 => lane % 2 * count + (second * count + lane) / 2,
            4 => 2 * lane + second,
            5 => lane % 2 * count + lane / 2 * 2 + second,
            6 if lane == changed => first,
            6 => lane,
            7 => lane + self.random.below(2) * count,
            _ => self.random.below(2 * count),
        }));
        let (operands, flip) = (self.vectors(ty, depth), self.random.pick(&[0, count]));
        self.shuffle(operands, &Vec::from_iter(lanes.iter().map(|lane| ((lane + flip) % (2 * count)) as u8)))
    }

    /// Either half of a vector with narrower lanes, in each of the ways that IR says that.
    fn extension(&mut self, ty: Type, depth: u32, (opcode, half): (Opcode, u8)) -> Known {
        let Some(from) = ty.narrowed() else { return self.leaf(ty) };
        let (narrow, count) = (self.vector(from, depth), ty.lanes() as u8);
        if opcode == ZeroExtend && self.random.below(2) == 0 {
            let lanes = Vec::from_iter((0..2 * count).map(|lane| lane % 2 * 2 * count + half * count + lane / 2));
            let zero = self.constant(from, Bits::ZERO);
            let pairs = self.shuffle([narrow, zero], &lanes);
            return self.apply(Bitcast, &[pairs], ty);
        }
        let moved = self.half(narrow, half);
        self.apply(opcode, &[moved], ty)
    }

    fn half(&mut self, whole: Known, half: u8) -> Known {
        let count = self.type_of(whole).lanes() as u8 / 2;
        self.shuffle([whole; 2], &Vec::from_iter(half * count..(half + 1) * count))
    }

    fn any_extension(&mut self) -> (Opcode, u8) {
        (self.random.pick(&[ZeroExtend, SignExtend]), self.random.pick(&[0, 1]))
    }

    fn vectors<const COUNT: usize>(&mut self, ty: Type, depth: u32) -> [Known; COUNT] {
        std::array::from_fn(|_| self.vector(ty, depth))
    }

    fn vector(&mut self, ty: Type, depth: u32) -> Known {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf(ty) };
        match self.random.below(16) {
            0 => self.leaf(ty),
            1 => self.rearranged(ty, depth),
            2 => self.splat(ty, depth),
            3 => {
                let (operands, any) = ([self.vector(ty, depth), self.scalar(ty, depth)], self.random.below(ty.lanes()));
                let lane = self.random.pick(&[0, any]);
                self.detailed(InsertLane, lane, &operands, ty)
            }
            4 | 5 => {
                let (mask, [a, b]) = (self.mask(ty.comparison(), depth), self.vectors(ty, depth));
                self.apply(Blend, &[mask, a, b], ty)
            }
            6 => {
                let [first, second] = [0; 2].map(|_| {
                    let (mask, test) = (self.mask(ty.comparison(), 0), self.random.pick(&[AnyLane, AllLanes]));
                    self.apply(test, &[mask], BOOL)
                });
                let (logic, [a, b]) = (self.random.pick(&[And, Or, Xor]), self.vectors(ty, depth));
                let test = self.apply(logic, &[first, second], BOOL);
                self.apply(Select, &[test, a, b], ty)
            }
            _ if ty.lane().is_float() => self.floats(ty, depth),
            _ => self.integers(ty, depth),
        }
    }

    fn mask(&mut self, ty: Type, depth: u32) -> Known {
        let (way, condition) = (self.random.below(7), self.random.below(Condition::ALL.len() as u32));
        let operands = match way {
            0 => return self.vector(ty, depth),
            1 => {
                let mask = self.mask(ty, depth);
                return self.apply(Not, &[mask], ty);
            }
            2 => {
                let masks = [0; 2].map(|_| self.mask(ty, depth.saturating_sub(1)));
                let logic = self.random.pick(&[And, Or]);
                return self.apply(logic, &masks, ty);
            }
            3 if ty.lane().bits() >= 32 => {
                let floats: [Known; 2] = self.vectors(ty.with_lanes_of(if ty.lane() == I32 { F32 } else { F64 }), 0);
                let condition = self.random.below(FloatCondition::ALL.len() as u32);
                return self.detailed(FloatCompare, condition, &floats, ty);
            }
            4 => {
                let operands: [Known; 2] = self.vectors(ty, depth);
                [self.apply(And, &operands, ty), self.constant(ty, Bits::ZERO)]
            }
            _ => self.vectors(ty, depth),
        };
        self.detailed(Compare, if way == 4 { condition % 4 } else { condition }, &operands, ty)
    }

    fn floats(&mut self, ty: Type, depth: u32) -> Known {
        let factors = self.vectors::<2>(ty, 0).map(|factor| match self.random.below(2) {
            0 => self.apply(FloatNeg, &[factor], ty),
            _ => factor,
        });
        let (addend, opcode) = (self.vector(ty, depth), self.random.pick(&[FusedMulAdd, FloatAdd, FloatSub]));
        if opcode == FusedMulAdd {
            return self.apply(opcode, &[factors[0], factors[1], addend], ty);
        }
        let product = self.apply(FloatMul, &factors, ty);
        let operands = self.random.pick(&[[addend, product], [product, addend]]);
        self.apply(opcode, &operands, ty)
    }

    /// A sum or a difference, with a term that an instruction may make as it adds.
    fn integers(&mut self, ty: Type, depth: u32) -> Known {
        let (total, term) = (self.vector(ty, depth), self.term(ty, depth));
        let (opcode, operands) =
            (self.random.pick(&[Add, Add, Sub]), self.random.pick(&[[total, term], [term, total]]));
        self.apply(opcode, &operands, ty)
    }

    fn counts(&mut self, ty: Type) -> Known {
        match self.random.below(4) {
            0 => self.leaf(ty),
            1 => self.splat(ty, 0),
            _ => {
                let count = self.random.below(256);
                self.constant(ty, Bits::splat(ty, count.into()))
            }
        }
    }

    fn term(&mut self, ty: Type, depth: u32) -> Known {
        let (way, arithmetic) = (self.any_extension(), self.random.pick(&[Add, Sub, Mul, Mul]));
        let shift = self.random.pick(&[ShiftLeft, SignedShiftRight, UnsignedShiftRight, RotateLeft]);
        let (opcode, operands) = match self.random.below(10) {
            0 => return self.extension(ty, depth, way),
            1 | 2 => (arithmetic, vec![self.extension(ty, depth, way), self.extension(ty, depth, way)]),
            3 => {
                let other = self.any_extension();
                (arithmetic, vec![self.extension(ty, depth, way), self.extension(ty, depth, other)])
            }
            4 => (Mul, vec![self.extension(ty, depth, way), self.leaf(ty)]),
            5 => (shift, vec![self.vector(ty, depth), self.counts(ty)]),
            6 if ty.lane() == I64 && way.1 == 0 => {
                (SumOfDistances, self.vectors::<2>(ty.with_lanes_of(I8), depth).into())
            }
            6 if let Some(from) = ty.narrowed() => {
                (self.random.pick(&[SignedAddPairs, UnsignedAddPairs]), vec![self.vector(from, depth)])
            }
            7 => {
                let operands: [Known; 2] = self.vectors(ty, depth);
                let extremes =
                    self.random.pick(&[[SignedMax, SignedMin], [UnsignedMax, UnsignedMin], [SignedMax, UnsignedMin]]);
                (Sub, extremes.map(|extreme| self.apply(extreme, &operands, ty)).into())
            }
            8 => return self.mask(ty, depth),
            _ => (Mul, self.vectors::<2>(ty, depth).into()),
        };
        self.apply(opcode, &operands, ty)
    }
}

/// Adds a function, and gives its cells as they are before it runs and after.
fn write_function(module: &mut Module, seed: u64) -> (luffer::Symbol, Cells, Cells) {
    let symbol = module.define(&format!("case{seed}"), Signature::new([PTR], []), |b| b.ret([])).unwrap();
    let (mut body, mut random) =
        (module.body(symbol).unwrap().clone(), Random(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15)));
    let cells = [I8, F32, F64, I8].map(|lane| *random.vector(Type::vector(lane, 512 / lane.bits()).unwrap()).bytes());
    let (base, ty) =
        (body.parameters(Block::ENTRY)[0], Type::vector_of(random.pick(&[I8, I16, I32, I64, F32, F64])).unwrap());
    let mut writer = Writer { cursor: Cursor::at_end(&mut body, Block::ENTRY), random, cells, earlier: Vec::new() };
    let results = [writer.vector(ty, 1 + seed as u32 % 3), writer.scalar(ty, 1)];
    let mut after = cells;
    for (result, offset) in results.into_iter().zip([0, 16]) {
        let size = writer.type_of(result).bytes() as usize;
        after[3][offset..][..size].copy_from_slice(&result.1.bytes()[..size]);
        writer.cursor.store(base, (3 * Bits::BYTES + offset) as u32, result.0);
    }
    module.set_body(Box::new(body));
    (symbol, cells, after)
}

#[test]
fn expressions_on_vectors_give_what_the_evaluator_says() {
    let mut module = Module::new("lanes");
    let cases = Vec::from_iter((0..FUNCTIONS).map(|seed| write_function(&mut module, seed)));
    for level in [Level::O0, Level::O2] {
        let code = Jit::new(Options { level, ..Options::default() }).unwrap().load(&module).unwrap();
        for &(symbol, mut cells, expected) in &cases {
            unsafe { code.get::<extern "C" fn(*mut u8)>(symbol).unwrap().try_call((cells.as_mut_ptr().cast(),)) }
                .unwrap();
            assert_eq!(
                cells,
                expected,
                "at {level:?} in\n{}",
                FunctionText::new(&module, module.body(symbol).unwrap())
            );
        }
    }
}
