//! Who uses each value. The IR keeps no use lists, so these are built on demand, as flat arrays.

use crate::{Analysis, Context};
use luffer_ir::{Cfg, Function, HandleMap, Inst, Value};

/// How often each value is an operand or an edge's argument.
#[derive(Default)]
pub struct UseCounts {
    counts: HandleMap<Value, u32>,
}

impl UseCounts {
    /// Becomes the counts of a function, reusing the memory.
    pub fn count(&mut self, function: &Function, cfg: &Cfg) {
        self.counts.reset(function.value_count(), 0);
        for &block in cfg.order() {
            function.insts(block).for_each(|inst| function.for_each_use(inst, |value| self.counts[value] += 1));
        }
    }

    /// The number of a value's uses; zero for one made since.
    #[inline]
    pub fn of(&self, value: Value) -> u32 {
        self.counts.get(value).copied().unwrap_or(0)
    }

    /// Notes further uses, for a pass that keeps its own counts up to date.
    #[inline(never)]
    pub fn add(&mut self, value: Value, uses: u32) {
        self.counts.grow(value.index() + 1, 0);
        self.counts[value] = self.counts[value].saturating_add(uses);
    }

    /// Notes that one use is gone.
    #[inline(never)]
    pub fn remove(&mut self, value: Value) {
        self.counts.grow(value.index() + 1, 0);
        self.counts[value] = self.counts[value].saturating_sub(1);
    }
}

impl Analysis for UseCounts {
    fn compute(&mut self, function: &Function, context: &Context<'_>) {
        self.count(function, &context.analysis::<Cfg>(function));
    }
}

/// The instructions that use each value. An edge's arguments are uses by its block's terminator.
#[derive(Default)]
pub struct Uses {
    /// Where each value's users start, with one more entry for the end.
    starts: Vec<u32>,
    users: Vec<Inst>,
    pairs: Vec<(Value, Inst)>,
}

impl Uses {
    /// A value's users in the order of [`Cfg::order`], once for each use; none for a value made since.
    #[inline]
    pub fn of(&self, value: Value) -> &[Inst] {
        match self.starts.get(value.index()..value.index() + 2) {
            Some(&[start, end]) => &self.users[start as usize..end as usize],
            _ => &[],
        }
    }
}

impl Analysis for Uses {
    fn compute(&mut self, function: &Function, context: &Context<'_>) {
        let Self { starts, users, pairs } = self;
        starts.clear();
        starts.resize(function.value_count() + 1, 0);
        pairs.clear();
        for &block in context.analysis::<Cfg>(function).order() {
            for inst in function.insts(block) {
                function.for_each_use(inst, |value| {
                    starts[value.index()] += 1;
                    pairs.push((value, inst));
                });
            }
        }
        for index in 1..starts.len() {
            starts[index] += starts[index - 1];
        }
        users.clear();
        users.resize(pairs.len(), Inst(0));
        for &(value, inst) in pairs.iter().rev() {
            starts[value.index()] -= 1;
            users[starts[value.index()] as usize] = inst;
        }
    }
}
