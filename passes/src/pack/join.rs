//! Does two like computations on neighbouring memory as one that is twice as wide, and takes its halves.
//!
//! A transform of four rows of four needs vectors of four lanes, but may load and convert all sixteen elements at once.

use super::graph::{Id, Kind, Node, Planner, is_uniform};

impl Planner<'_> {
    /// Whether two nodes are the same operations on loads of which `high`'s follow `low`'s. Counts the operations.
    pub(super) fn likeness(&self, low: Id, high: Id, budget: &mut u32) -> Option<u32> {
        let (a, b) = (&self.nodes[low], &self.nodes[high]);
        *budget = budget.checked_sub(1)?;
        (a.ty == b.ty && 2 * a.ty.bits() <= self.context.costs().vector_bits()).then_some(())?;
        match (&a.kind, &b.kind) {
            (Kind::Gather, Kind::Gather) => (low == high && is_uniform(&a.values)).then_some(0),
            (Kind::Load(base, start, _), Kind::Load(other, next, _)) => {
                ((*base, start + i64::from(a.ty.bytes())) == (*other, *next)).then_some(1)
            }
            (Kind::Operation(x, _), Kind::Operation(y, _)) if low != high => {
                ((x.opcode, x.detail, x.flags()) == (y.opcode, y.detail, y.flags())).then_some(())?;
                a.inputs.iter().zip(&b.inputs).try_fold(1, |sum, (&a, &b)| Some(sum + self.likeness(a, b, budget)?))
            }
            _ => None,
        }
    }

    /// Makes two like nodes the halves of a new one.
    pub(super) fn join(&mut self, low: Id, high: Id) -> Option<()> {
        let (whole, lanes) = (self.joined(low, high)?, self.nodes[low].ty.lanes() as u8);
        for (half, first) in [(low, 0), (high, lanes)] {
            (self.nodes[half].kind, self.nodes[half].inputs) =
                (Kind::Shuffle((first..first + lanes).collect()), [whole; 2][..].into());
        }
        // A half of a half comes straight from the whole.
        for index in 0..self.nodes.len() {
            if let Node { kind: Kind::Shuffle(own), inputs, .. } = &mut self.nodes[index]
                && inputs.iter().all(|&input| input == low || input == high)
            {
                own.iter_mut().for_each(|lane| {
                    *lane = *lane % lanes + lanes * u8::from(inputs[usize::from(*lane / lanes)] == high)
                });
                inputs.fill(whole);
            }
        }
        Some(())
    }

    fn joined(&mut self, low: Id, high: Id) -> Option<Id> {
        let (a, b) = (self.nodes[low].clone(), self.nodes[high].clone());
        let ty = self.vector(a.ty.lane(), 2 * a.ty.lanes() as usize)?;
        let inputs: Vec<Id> =
            a.inputs.iter().zip(&b.inputs).map(|(&a, &b)| self.joined(a, b)).collect::<Option<_>>()?;
        let kind = match (a.kind, b.kind) {
            (Kind::Load(base, start, mut loads), Kind::Load(_, _, others)) => {
                loads.extend(others);
                self.raise(&loads)?;
                Kind::Load(base, start, loads)
            }
            (Kind::Operation(data, first), Kind::Operation(_, second)) => Kind::Operation(data, first.max(second)),
            (kind, _) => kind,
        };
        let joined = self.add(kind, ty, &inputs);
        self.nodes[joined].values = a.values.into_iter().chain(b.values).collect();
        Some(joined)
    }
}
