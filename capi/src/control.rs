//! Control flow. C has no closures, so a structured form is opened by one call and closed by `luffer_end`.

use crate::builder::{Item, build};
use crate::error::Outcome;
use crate::*;
use luffer::{Block, Builder, Cases, Flags, Target, TrapCode, Value};

/// A structured form that awaits its `luffer_end`.
pub(crate) enum Open {
    /// `otherwise` is gone once its arm has begun.
    If {
        otherwise: Option<Block>,
        end: Block,
    },
    Loop {
        next: Block,
        end: Block,
    },
    /// The switch is written in `head` at the end, when the cases are known.
    Match {
        head: Block,
        value: Value,
        cases: Vec<(i64, Block)>,
        default: Option<Block>,
        end: Block,
    },
}

/// Where a terminator may go. `LUFFER_TO(block)` is one with no arguments.
#[repr(C)]
pub struct LufferTarget {
    block: LufferBlock,
    /// Values for the block's parameters.
    arguments: LufferValues,
    /// How often it is taken, relative to the terminator's other targets. Zero says nothing.
    weight: u32,
}

/// Sends the values from `low` to `high`, both included, to a target.
#[repr(C)]
pub struct LufferCase {
    low: i64,
    high: i64,
    target: LufferTarget,
}

/// A list of cases.
pub type LufferCases = LufferList<LufferCase>;

impl LufferBuilder {
    fn target(&self, target: &LufferTarget) -> Outcome<Target> {
        let plain = self.block(target.block)?.with(self.values(&target.arguments)?);
        Ok(if target.weight == 0 { plain } else { plain.weight(target.weight) })
    }

    fn give_block(&self, block: Block) -> Outcome<LufferBlock> {
        Ok(LufferBlock { id: self.add(Item::Block(block)) })
    }

    /// Where the innermost loop goes on, and where it ends.
    fn innermost_loop(&self) -> Outcome<(Block, Block)> {
        let blocks = |open: &Open| if let &Open::Loop { next, end } = open { Some((next, end)) } else { None };
        Ok(self
            .open
            .borrow()
            .iter()
            .rev()
            .find_map(blocks)
            .ok_or("expected to be inside `luffer_loop` or `luffer_for`")?)
    }
}

/// Ends the current block with a jump, unless it has ended, and goes on in another.
fn pass(b: &Builder, to: Block, next: Block) {
    b.jump(to);
    b.switch_to(next);
}

/// Opens an arm that runs if the `bool` is true.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_if(b: *mut LufferBuilder, condition: LufferValue) {
    build(b, "luffer_if", |this, b| {
        let (then, otherwise, end) = (b.block(), b.block(), b.block());
        b.branch(this.value(condition)?, then, otherwise);
        b.switch_to(then);
        this.open.borrow_mut().push(Open::If { otherwise: Some(otherwise), end });
        Ok(())
    })
}

/// Starts the other arm of a `luffer_if`, or the default of a `luffer_match`.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_else(b: *mut LufferBuilder) {
    build(b, "luffer_else", |this, b| {
        match this.open.borrow_mut().last_mut() {
            Some(Open::If { otherwise, end }) => pass(b, *end, otherwise.take().ok_or("there is one already")?),
            Some(Open::Match { default: Some(_), .. }) => return Err("there is one already".into()),
            Some(Open::Match { default, end, .. }) => pass(b, *end, *default.insert(b.block())),
            _ => return Err("expected to be directly inside `luffer_if` or `luffer_match`".into()),
        }
        Ok(())
    })
}

/// Opens a choice on an `i8` to `i64`. No arm falls into another.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_match(b: *mut LufferBuilder, value: LufferValue) {
    build(b, "luffer_match", |this, b| {
        let (head, end, value) = (b.block(), b.block(), this.value(value)?);
        b.jump(head);
        this.open.borrow_mut().push(Open::Match { head, value, cases: Vec::new(), default: None, end });
        Ok(())
    })
}

/// Starts an arm of a `luffer_match`.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_case(b: *mut LufferBuilder, key: i64) {
    build(b, "luffer_case", |this, b| {
        let (mut open, arm) = (this.open.borrow_mut(), b.block());
        let Some(Open::Match { cases, end, .. }) = open.last_mut() else {
            return Err("expected to be directly inside `luffer_match`".into());
        };
        cases.push((key, arm));
        pass(b, *end, arm);
        Ok(())
    })
}

/// Opens a loop that runs until it is left.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_loop(b: *mut LufferBuilder) {
    build(b, "luffer_loop", |this, b| {
        let (next, end) = (b.block(), b.block());
        pass(b, next, next);
        this.open.borrow_mut().push(Open::Loop { next, end });
        Ok(())
    })
}

/// Leaves the innermost loop unless the `bool` is true.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_while(b: *mut LufferBuilder, condition: LufferValue) {
    build(b, "luffer_while", |this, b| {
        let rest = b.block();
        b.branch(this.value(condition)?, rest, this.innermost_loop()?.1);
        b.switch_to(rest);
        Ok(())
    })
}

/// Opens a loop over the signed integers from `start` to just below `limit`, and gives its index.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_for(b: *mut LufferBuilder, start: LufferValue, limit: LufferValue) -> LufferValue {
    build(b, "luffer_for", |this, b| {
        let (start, limit) = (this.value(start)?, this.value(limit)?);
        let ty = b.type_of(start);
        let ((test, [index]), top, next, end) = (b.block_with([ty]), b.block(), b.block(), b.block());
        b.jump(test.with([start]));
        b.switch_to(test);
        b.branch(b.lt(index, limit), top, end);
        b.switch_to(next);
        b.jump(test.with([b.promise(b.add(index, b.int(ty, 1)), Flags::NO_SIGNED_WRAP)]));
        b.switch_to(top);
        this.open.borrow_mut().push(Open::Loop { next, end });
        this.give(index)
    })
}

/// Leaves the innermost loop.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_break(b: *mut LufferBuilder) {
    build(b, "luffer_break", |this, b| {
        b.jump(this.innermost_loop()?.1);
        Ok(())
    })
}

/// Starts the next round of the innermost loop.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_continue(b: *mut LufferBuilder) {
    build(b, "luffer_continue", |this, b| {
        b.jump(this.innermost_loop()?.0);
        Ok(())
    })
}

/// Closes the innermost `luffer_if`, `luffer_match`, `luffer_loop` or `luffer_for`.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_end(b: *mut LufferBuilder) {
    build(b, "luffer_end", |this, b| {
        match this.open.borrow_mut().pop().ok_or("nothing is open")? {
            Open::If { otherwise, end } => {
                otherwise.into_iter().for_each(|otherwise| pass(b, end, otherwise));
                pass(b, end, end);
            }
            Open::Loop { next, end } => pass(b, next, end),
            Open::Match { head, value, cases, default, end } => {
                pass(b, end, head);
                b.switch(value, cases, default.unwrap_or(end));
                b.switch_to(end);
            }
        }
        Ok(())
    })
}

/// Traps if the condition, which is expected to be false, is true.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_trap_if(b: *mut LufferBuilder, condition: LufferValue, code: u32) {
    build(b, "luffer_trap_if", |this, b| {
        b.trap_if(this.value(condition)?, TrapCode(code));
        Ok(())
    })
}

/// A new block. `luffer_switch_to` starts writing it.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_block(b: *mut LufferBuilder) -> LufferBlock {
    build(b, "luffer_block", |this, b| this.give_block(b.block()))
}

/// Adds a parameter to a block that nothing jumps to yet.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_add_block_param(b: *mut LufferBuilder, block: LufferBlock, ty: LufferType) -> LufferValue {
    build(b, "luffer_add_block_param", |this, b| this.give(b.add_block_param(this.block(block)?, this.ty(ty)?)))
}

/// Continues at the end of a block that has no terminator yet. The block that is left may be finished later.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_switch_to(b: *mut LufferBuilder, block: LufferBlock) {
    build(b, "luffer_switch_to", |this, b| {
        b.switch_to(this.block(block)?);
        Ok(())
    })
}

/// The block being written.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_current_block(b: *mut LufferBuilder) -> LufferBlock {
    build(b, "luffer_current_block", |this, b| this.give_block(b.current_block()))
}

/// Whether the block being written has ended.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_is_terminated(b: *mut LufferBuilder) -> bool {
    build(b, "luffer_is_terminated", |_, b| Ok(b.is_terminated()))
}

/// Goes to a target. Where the block has already ended, this does nothing.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_jump(b: *mut LufferBuilder, target: LufferTarget) {
    build(b, "luffer_jump", |this, b| {
        b.jump(this.target(&target)?);
        Ok(())
    })
}

/// Goes to `then` if the `bool` is true, and to `otherwise` if not.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_branch(
    b: *mut LufferBuilder,
    condition: LufferValue,
    then: LufferTarget,
    otherwise: LufferTarget,
) {
    build(b, "luffer_branch", |this, b| {
        b.branch(this.value(condition)?, this.target(&then)?, this.target(&otherwise)?);
        Ok(())
    })
}

/// Goes to the target of the case that holds `value`, an `i8` to `i64`, or else to `otherwise`.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_switch(
    b: *mut LufferBuilder,
    value: LufferValue,
    cases: LufferCases,
    otherwise: LufferTarget,
) {
    build(b, "luffer_switch", |this, b| {
        let mut all = Cases::default();
        for case in cases.get()? {
            all.add(case.low.into(), case.high.into(), this.target(&case.target)?);
        }
        b.switch_ranges(this.value(value)?, &all, this.target(&otherwise)?);
        Ok(())
    })
}

/// A symbol for the address of a block without parameters, which `luffer_indirect_jump` can go to. `luffer_address`
/// gives its value, and globals can hold it. Such a function is never inlined.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_label(b: *mut LufferBuilder, block: LufferBlock) -> LufferSymbol {
    build(b, "luffer_label", |this, b| Ok(b.label(this.block(block)?).into()))
}

/// Goes to the block of one of this function's labels, given its address.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_indirect_jump(b: *mut LufferBuilder, address: LufferValue) {
    build(b, "luffer_indirect_jump", |this, b| {
        b.indirect_jump(this.value(address)?);
        Ok(())
    })
}

/// Stops the program with a code, or returns it as an error to the JIT's caller.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_trap(b: *mut LufferBuilder, code: u32) {
    build(b, "luffer_trap", |_, b| {
        b.trap(TrapCode(code));
        Ok(())
    })
}

/// Promises that control never gets here.
#[unsafe(no_mangle)]
pub extern "C" fn luffer_unreachable(b: *mut LufferBuilder) {
    build(b, "luffer_unreachable", |_, b| {
        b.unreachable();
        Ok(())
    })
}
