//! Structured control flow: closures write the arms and bodies, and the blocks between them are made here.

use super::{Block, Builder, Value};
use crate::TrapCode;

/// Structured control flow. An arm or body may end in a terminator of its own, such as [`Builder::ret`].
impl Builder {
    /// `if condition { then }`
    #[track_caller]
    pub fn if_then(&self, condition: Value, then: impl FnOnce()) {
        let (then_block, end) = (self.block(), self.block());
        self.branch(condition, then_block, end);
        self.arm(then_block, then, end);
        self.switch_to(end);
    }

    /// `if condition { then } else { otherwise }`
    #[track_caller]
    pub fn if_else(&self, condition: Value, then: impl FnOnce(), otherwise: impl FnOnce()) {
        let (then_block, else_block, end) = (self.block(), self.block(), self.block());
        self.branch(condition, then_block, else_block);
        self.arm(then_block, then, end);
        self.arm(else_block, otherwise, end);
        self.switch_to(end);
    }

    /// `if condition { then } else { otherwise }` as an expression. Only the chosen arm runs.
    #[track_caller]
    pub fn if_value(&self, condition: Value, then: impl FnOnce() -> Value, otherwise: impl FnOnce() -> Value) -> Value {
        let (then_block, else_block, end) = (self.block(), self.block(), self.block());
        self.branch(condition, then_block, else_block);
        self.switch_to(then_block);
        let first = then();
        let result = self.add_block_param(end, self.type_of(first));
        self.jump(end.with([first]));
        self.switch_to(else_block);
        self.jump(end.with([otherwise()]));
        self.switch_to(end);
        result
    }

    /// Traps if the condition, which is expected to be false, is true.
    #[track_caller]
    pub fn trap_if(&self, condition: Value, code: TrapCode) {
        let (trap, end) = (self.block(), self.block());
        self.branch(condition, trap, end);
        self.switch_to(trap);
        self.trap(code);
        self.switch_to(end);
    }

    /// `match value { key => arm(Some(key)), ..., _ => arm(None) }`, for an `i8` to `i64`. No arm falls into another.
    #[track_caller]
    pub fn match_int(&self, value: Value, keys: impl IntoIterator<Item = i64>, mut arm: impl FnMut(Option<i64>)) {
        let cases: Vec<(i64, Block)> = keys.into_iter().map(|key| (key, self.block())).collect();
        let (default, end) = (self.block(), self.block());
        self.switch(value, cases.iter().copied(), default);
        for (key, block) in cases {
            self.arm(block, || arm(Some(key)), end);
        }
        self.arm(default, || arm(None), end);
        self.switch_to(end);
    }

    /// `loop { body }`
    #[track_caller]
    pub fn loop_forever(&self, body: impl FnOnce()) {
        let (top, end) = (self.block(), self.block());
        self.jump(top);
        self.loop_body(top, body, Some(top), end);
        self.jump(top);
        self.switch_to(end);
    }

    /// `while condition { body }`
    #[track_caller]
    pub fn while_loop(&self, condition: impl FnOnce() -> Value, body: impl FnOnce()) {
        let (test, top, end) = (self.block(), self.block(), self.block());
        self.jump(test);
        self.switch_to(test);
        self.branch(condition(), top, end);
        self.loop_body(top, body, Some(test), end);
        self.jump(test);
        self.switch_to(end);
    }

    /// `for index in start..end { body(index) }`, for signed integers of one type.
    #[track_caller]
    pub fn for_range(&self, start: Value, end: Value, body: impl FnOnce(Value)) {
        let ty = self.type_of(start);
        let ((test, [index]), top, exit) = (self.block_with([ty]), self.block(), self.block());
        self.jump(test.with([start]));
        self.switch_to(test);
        self.branch(self.lt(index, end), top, exit);
        if let Some(step) = self.loop_body(top, || body(index), None, exit) {
            self.jump(step);
            self.switch_to(step);
        }
        // The index is below `end`, so the next one cannot wrap.
        self.jump(test.with([self.promise(self.add(index, self.int(ty, 1)), crate::Flags::NO_SIGNED_WRAP)]));
        self.switch_to(exit);
    }

    /// Leaves the innermost structured loop.
    #[track_caller]
    pub fn break_loop(&self) {
        self.jump(self.run("break_loop", |state| Ok(state.loops.last().ok_or(OUTSIDE_LOOP)?.1)));
    }

    /// Starts the next round of the innermost structured loop.
    #[track_caller]
    pub fn continue_loop(&self) {
        self.jump(self.run("continue_loop", |state| {
            let (next, exit) = state.loops.pop().ok_or(OUTSIDE_LOOP)?;
            let next = next.unwrap_or_else(|| {
                let block = state.add_block();
                state.wrap_block(block)
            });
            state.loops.push((Some(next), exit));
            Ok(next)
        }));
    }

    #[track_caller]
    fn arm(&self, block: Block, write: impl FnOnce(), next: Block) {
        self.switch_to(block);
        write();
        self.jump(next);
    }

    /// Gives the block that `continue_loop` goes to. If there is no `next`, one is made only when it is needed.
    #[track_caller]
    fn loop_body(&self, block: Block, write: impl FnOnce(), next: Option<Block>, exit: Block) -> Option<Block> {
        self.run("loop", |state| {
            state.loops.push((next, exit));
            Ok(())
        });
        self.switch_to(block);
        write();
        self.run("loop", |state| Ok(state.loops.pop().and_then(|(next, _)| next)))
    }
}

const OUTSIDE_LOOP: &str = "expected to be inside `loop_forever`, `while_loop` or `for_range`";
