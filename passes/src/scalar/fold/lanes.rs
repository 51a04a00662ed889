//! Rules for moving lanes into, out of and between vectors.

use super::{Folded, Folder, unary};
use luffer_ir::Opcode::*;
use luffer_ir::{Bits, InstData, Type, Value};
use smallvec::SmallVec;

/// A vector, and one of its lanes.
pub(super) type Pick = (Value, u32);
type Picks = SmallVec<[Pick; 16]>;

impl Folder<'_> {
    fn picks_of(&self, shuffle: &InstData, ty: Type) -> impl Iterator<Item = Pick> {
        let (sources, count) =
            ([shuffle.operand(0), shuffle.operand(1)], self.function.type_of(shuffle.operand(0)).lanes());
        let lanes = self.function.shuffle_lanes(shuffle, ty).iter().map(|&lane| u32::from(lane));
        lanes.map(move |lane| (sources[(lane / count) as usize], lane % count))
    }

    /// Where each lane of the result of a `shuffle` comes from.
    pub(super) fn picks(&self, shuffled: Value) -> impl Iterator<Item = Pick> {
        let inst = self.function.defining_inst(shuffled).expect("a shuffle gives it");
        self.picks_of(self.function.data(inst), self.function.type_of(shuffled))
    }

    /// The same lane, one `shuffle` earlier if there is one.
    fn earlier(&self, pick @ (vector, lane): Pick) -> Pick {
        if self.shape(vector).op == Some(Shuffle) {
            self.picks(vector).nth(lane as usize).unwrap_or(pick)
        } else {
            pick
        }
    }

    pub(super) fn extract_lane(&mut self, vector: Value, lane: u16, ty: Type) -> Option<Folded> {
        let inner = self.shape(vector);
        let extract = |(vector, lane): Pick| unary(ExtractLane, vector).with_detail(lane as u16);
        match inner.op? {
            Splat => rule!(inner.a),
            InsertLane if inner.detail == lane => rule!(inner.b),
            InsertLane => rule!(extract((inner.a, lane.into()))),
            Shuffle => rule!(extract(self.earlier((vector, lane.into())))),
            // The cast of one lane, where that lane is at hand.
            Bitcast
                if let source = self.function.type_of(inner.a)
                    && source.lane().bits() == ty.bits()
                    && matches!(self.shape(inner.a).op, Some(Splat | InsertLane)) =>
            {
                rule!(unary(Bitcast, self.emit(extract((inner.a, lane.into())), source.lane())))
            }
            _ => None,
        }
    }

    pub(super) fn insert_lane(&mut self, data: &InstData, ty: Type) -> Option<Folded> {
        let (vector, value) = (data.operand(0), data.operand(1));
        let (inner, taken) = (self.shape(vector), self.shape(value));
        let is_there = (taken.op, taken.a, taken.detail) == (Some(ExtractLane), vector, data.detail);
        match inner.op {
            // The lane is put back where it was.
            _ if is_there || (inner.op, inner.a) == (Some(Splat), value) => rule!(vector),
            // The earlier one is overwritten.
            Some(InsertLane) if inner.detail == data.detail => {
                rule!(InstData::new(InsertLane, &[inner.a, value]).with_detail(data.detail))
            }
            // One scalar has been put in every lane.
            Some(InsertLane) if self.lanes_given(vector, value) | 1 << data.lane() == u64::MAX >> (64 - ty.lanes()) => {
                rule!(unary(Splat, value))
            }
            _ => None,
        }
    }

    /// A bit for each lane in which the last insertions have put `value`.
    fn lanes_given(&self, vector: Value, value: Value) -> u64 {
        let chain = std::iter::successors(Some(self.shape(vector)), |insert| Some(self.shape(insert.a)));
        let inserts = chain.take(Bits::BYTES).take_while(|insert| (insert.op, insert.b) == (Some(InsertLane), value));
        inserts.fold(0, |lanes, insert| lanes | 1 << insert.detail)
    }

    pub(super) fn shuffle(&mut self, data: &InstData, ty: Type) -> Option<Folded> {
        let picks: Picks = self.picks_of(data, ty).collect();
        let further: Picks = picks.iter().map(|&pick| self.earlier(pick)).collect();
        let (only, first) = (only_source(&picks), picks[0]);
        match only.map(|source| self.shape(source)) {
            // Each lane stays where it is.
            _ if only.is_some_and(|source| self.function.type_of(source) == ty) && is_run(&picks) => rule!(first.0),
            // Every lane is one scalar.
            Some(source) if source.op == Some(Splat) => rule!(unary(Splat, source.a)),
            Some(source)
                if (source.op, u32::from(source.detail)) == (Some(InsertLane), first.1)
                    && picks.iter().all(|&pick| pick == first) =>
            {
                rule!(unary(Splat, source.b))
            }
            // Two shuffles are one, if that is sure to be cheap. Two cheap ones of short lanes may make a dear one.
            _ if further != picks
                && only_source(&further).is_some()
                && (ty.lane().bits() >= 32 || is_run(&further)) =>
            {
                rule!(self.permutation(&further)?)
            }
            // An operand that gives no lane is not kept alive.
            Some(_) if data.operand(0) != data.operand(1) => {
                rule!(InstData::new(Shuffle, &[first.0, first.0, data.operand(2)]))
            }
            _ => None,
        }
    }

    /// The `shuffle` of these lanes of one vector.
    fn permutation(&mut self, picks: &[Pick]) -> Option<InstData> {
        let lanes: SmallVec<[u8; 16]> = picks.iter().map(|&(_, lane)| lane as u8).collect();
        Some(self.function.shuffle(picks[0].0, picks[0].0, &lanes)?.0)
    }

    /// With constant indices it is a shuffle.
    pub(super) fn swizzle(&mut self, table: Value, indices: Value, ty: Type) -> Option<Folded> {
        let indices = self.function.vector_bits(indices)?.lanes(ty).zip(0..);
        let index =
            |(index, own): (u128, u32)| if index < ty.lanes().into() { index as u8 } else { (ty.lanes() + own) as u8 };
        let (lanes, zero) = (Vec::from_iter(indices.map(index)), self.function.splat_constant(ty, 0));
        rule!(self.function.shuffle(table, zero, &lanes)?.0)
    }
}

fn only_source(picks: &[Pick]) -> Option<Value> {
    Some(picks[0].0).filter(|&first| picks.iter().all(|&(source, _)| source == first))
}

/// Whether the lanes are neighbours, in order.
fn is_run(picks: &[Pick]) -> bool {
    picks.windows(2).all(|pair| pair[1].1 == pair[0].1 + 1)
}
