//! Statements that only vectors have: moving and regrouping lanes, masks, and accesses under them.

use super::Generator;
use luffer::ir::{Family, Opcode, TypeRule};
use luffer::{Access, Builder, I8, I32, I64, Type, Value};

impl Generator<'_, '_> {
    /// One of the module's vector types, or now and then any other.
    fn vector_type(&mut self) -> Type {
        let ty = self.type_where(Type::is_vector);
        if ty.is_vector() && !self.choices.one_in(4) { ty } else { self.any_vector(|_| true) }
    }

    fn any_vector(&mut self, test: impl Fn(Type) -> bool) -> Type {
        self.choices.pick(&Type::value_types().filter(|&ty| ty.is_vector() && test(ty)).collect::<Vec<_>>())
    }

    /// Hashes a vector of any width, in words.
    pub fn observe_lanes(&mut self, vector: Value) {
        let (b, ty, vector) = (self.b, self.b.type_of(vector), self.without_nan(vector));
        let (words, count) = (b.bitcast(vector, ty.with_lanes_of(I64)), ty.bytes() as u8 / 8);
        if count == 1 {
            return self.observe(words);
        }
        let slot = self.choices.one_in(2).then(|| b.slot(ty)).inspect(|&slot| b.store(slot, vector));
        for word in 0..count {
            let read = |slot| b.load_with(I64, slot, Access::at(8 * i32::from(word)));
            self.observe(slot.map_or_else(|| b.extract_lane(words, word), read));
        }
    }

    pub fn convert_lanes(&mut self, vector: Value) -> Value {
        let (b, from, keeps_count) = (self.b, self.b.type_of(vector), !self.choices.one_in(3));
        let to = self.any_vector(|to| to.lane() != from.lane());
        let to = Type::vector(to.lane(), from.lanes()).filter(|_| keeps_count).unwrap_or(to);
        match self.choices.below(3) {
            0 if from.lane().is_float() && matches!(to.lane(), I32 | I64) => b.convert_or_minimum(vector, to),
            1 => b.convert_unsigned(vector, to),
            _ => b.convert(vector, to),
        }
    }

    pub fn lanes(&mut self) {
        let (b, ty) = (self.b, self.vector_type());
        let (vector, lane) = (self.operand(ty), self.choices.below(ty.lanes() as usize) as u8);
        let result = match self.choices.below(8) {
            0 => b.extract_lane(vector, lane),
            1 => b.splat_to(self.operand(ty.lane()), ty),
            2 => b.insert_lane(vector, lane, self.operand(ty.lane())),
            3 => {
                let kept = self.choices.pick(&[-1, ty.lanes() as i64 - 1, 2 * ty.lanes() as i64 - 1]);
                b.swizzle(vector, b.and(self.operand(ty.comparison()), b.int(ty.comparison(), kept)))
            }
            _ => b.shuffle(vector, self.operand(ty), &self.shuffle_pattern(ty)),
        };
        self.values.push(result);
    }

    /// Random lanes, or one of the regular patterns that targets have instructions for.
    fn shuffle_pattern(&mut self, ty: Type) -> Vec<u8> {
        let count = ty.lanes() as usize;
        let length = if self.choices.one_in(3) { self.any_vector(|to| to.lane() == ty.lane()) } else { ty }.lanes();
        let (range, start) = (count * self.choices.pick(&[1, 2]), self.choices.below(2 * count));
        let (group, step, kind) = (1 << self.choices.below(5), self.choices.below(5), self.choices.below(7));
        let within: Vec<usize> =
            (0..group).map(|_| self.choices.below(group) + count * self.choices.below(2)).collect();
        let lane = |index: usize| match kind {
            0 => start + index * step,
            1 => start / group * group + index,
            2 => index ^ start,
            3 => index / group * group + within[index % group],
            4 => index / group * group + index % group / 2 + step % 2 * group / 2 + index % 2 * count,
            5 => index + count * self.choices.below(2),
            _ => self.choices.below(range),
        };
        (0..length as usize).map(lane).map(|lane| (lane % range) as u8).collect()
    }

    /// A mask for this type, made in any way. Its lanes need not be all ones or zero.
    fn mask(&mut self, ty: Type) -> Value {
        let (b, own) = (self.b, ty.comparison());
        match self.choices.below(8) {
            0 => b.lane_mask(self.operand(ty.lane_bits()), own),
            1 => self.operand(own),
            2 => {
                b.apply(self.choices.pick(&[Opcode::And, Opcode::Or, Opcode::Xor]), &[self.compare(ty), self.mask(ty)])
            }
            3 => b.not(self.mask(ty)),
            4 => {
                let other = self.any_vector(|other| other.lanes() == ty.lanes());
                b.convert(self.mask(other), own)
            }
            _ => self.compare(ty),
        }
    }

    pub fn masks(&mut self) {
        let (b, ty) = (self.b, self.vector_type());
        let (mask, vector) = (self.mask(ty), self.operand(ty));
        let result = match self.choices.below(8) {
            0 => b.lane_bits(mask),
            1 => b.lane_bits(self.without_nan(vector)),
            2 => self.choices.pick(&[Builder::any, Builder::all])(b, mask),
            3 => b.compress(mask, vector),
            4 => {
                let other = self.operand(ty);
                b.select(mask, self.combine(vector, other), self.choices.pick(&[vector, other, b.bits(ty, 0)]))
            }
            _ => b.select(mask, vector, self.operand(ty)),
        };
        self.values.extend(self.choices.one_in(3).then_some(mask));
        self.values.push(result);
    }

    pub fn regrouping(&mut self) {
        let (b, ty) = (self.b, self.vector_type());
        let (first, second) = (self.operand(ty), self.operand(ty));
        let result = match self.choices.below(5) {
            0 if ty.narrowed().is_some() => {
                self.choices.pick(&[Builder::narrow, Builder::narrow_unsigned])(b, first, second)
            }
            1 if ty.widened().is_some() => {
                self.choices.pick(&[Builder::mul_even, Builder::mul_even_unsigned, Builder::dot])(b, first, second)
            }
            2 if ty.widened().is_some() => {
                let low = [Builder::add_pairs, Builder::widen_low, Builder::widen_low_unsigned];
                let high = [Builder::add_pairs_unsigned, Builder::widen_high, Builder::widen_high_unsigned];
                let widen = self.choices.pick(&[low, high].concat());
                if self.choices.one_in(2) { widen(b, first) } else { b.mul(widen(b, first), widen(b, second)) }
            }
            3 if ty.lane() == I8 && ty.lanes() > 8 => b.sum_of_distances(first, second),
            _ => {
                let step =
                    |opcode: &Opcode| if let Family::Reduction(it) = opcode.family() { Some(it.step()) } else { None };
                let suits = |step: &Opcode| (step.info().rule == TypeRule::Float) == ty.lane().is_float();
                b.reduce(
                    self.choices.pick(&Opcode::ALL.iter().filter_map(step).filter(suits).collect::<Vec<_>>()),
                    first,
                )
            }
        };
        self.values.push(result);
    }

    pub fn masked_access(&mut self) {
        let (b, ty) = (self.b, self.vector_type());
        let (mask, flags) = (self.mask(ty), self.trap_mark());
        let indices = Type::vector(self.choices.pick(&[I32, I64]), ty.lanes()).filter(|_| ty.lane().bits() >= 32);
        match (self.choices.below(3), indices) {
            (0, Some(indices)) => {
                // From -8 to 7 where a lane is on, and far outside any object where it is off.
                let near = b.sub(b.and(self.operand(indices), b.int(indices, 15)), b.int(indices, 8));
                let is_on = b.convert(b.lt(mask, b.int(ty.comparison(), 0)), indices);
                let indices = b.select(is_on, near, b.int(indices, i32::MIN.into()));
                let (base, scale) = (b.offset(self.plain_address(128, 1), 64), self.choices.pick(&[1, 2, 4, 8]));
                self.values.push(b.gather(ty, base, indices, scale, mask, flags));
            }
            (1, _) => {
                let (address, vector) = (self.plain_address(ty.bytes().into(), 1), self.operand(ty));
                b.store_masked(address, self.without_nan(vector), mask, flags);
            }
            _ => {
                let address = self.plain_address(ty.bytes().into(), 1);
                self.values.push(b.load_masked(ty, address, mask, flags));
            }
        }
    }
}
