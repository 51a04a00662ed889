//! Blocks, branches and calls.

use super::{Translator, signature, type_of, types_of};
use crate::traps;
use luffer::{Block, Callee, Target, Type, Value};
use wasmparser::{BlockType, BrTable, FuncType, Operator};

/// A block of the builder's, with its parameters.
#[derive(Clone)]
struct Label(Block, Vec<Value>);

/// A `block`, `loop` or `if` that is open, or the function itself.
pub struct Frame {
    /// How much of the stack lies below it.
    height: usize,
    end: Label,
    /// A branch to a loop goes to its start.
    start: Option<Label>,
    /// For an `if` before its `else`: where that starts, and what it finds on the stack.
    otherwise: Option<Label>,
}

impl Translator<'_> {
    pub(super) fn control(&mut self, operator: &Operator<'_>) -> Option<()> {
        use Operator::*;
        let b = self.b;
        match *operator {
            Nop => {}
            Unreachable => b.trap(traps::UNREACHABLE),
            Block { blockty } => drop(self.open_block(blockty)),
            Loop { blockty } => {
                let parameters = self.open_block(blockty);
                let start = self.label(&parameters);
                b.jump(self.target(&start));
                self.frame().start = Some(start.clone());
                self.enter(start);
            }
            If { blockty } => {
                let (condition, then, otherwise) = (self.pop_condition(), b.block(), b.block());
                let count = self.open_block(blockty).len();
                self.frame().otherwise = Some(Label(otherwise, self.top(count)));
                b.branch(condition, then, otherwise);
                b.switch_to(then);
            }
            Else => self.end_arm(),
            End => {
                // An `if` with no `else` passes its parameters on.
                if self.frame().otherwise.is_some() {
                    self.end_arm();
                }
                self.end_arm();
                let end = self.frame().end.clone();
                self.enter(end);
                self.frames.pop();
            }
            Br { relative_depth } => b.jump(self.branch_target(relative_depth)),
            BrIf { relative_depth } => {
                let (condition, next) = (self.pop_condition(), b.block());
                b.branch(condition, self.branch_target(relative_depth), next);
                b.switch_to(next);
            }
            BrTable { ref targets } => self.branch_by_table(targets),
            Return => b.ret(self.top(self.frames[0].end.1.len())),
            Call { function_index } | ReturnCall { function_index } => {
                let function = &self.instance.functions[function_index as usize];
                let imported = || self.callee_at(self.address(function.code.get() as *const u8), &function.ty);
                let callee = self.symbols[function_index as usize].map_or_else(imported, Callee::from);
                self.call(callee, &function.ty, matches!(operator, ReturnCall { .. }));
            }
            CallIndirect { type_index, table_index } | ReturnCallIndirect { type_index, table_index } => {
                let (ty, number) = &self.instance.types[type_index as usize];
                let code = self.pop_indirect_callee(table_index, *number);
                self.call(self.callee_at(code, ty), ty, matches!(operator, ReturnCallIndirect { .. }));
            }
            _ => return None,
        }
        self.dead_depth = b.is_terminated().then_some(0);
        Some(())
    }

    /// Code that nothing reaches may take operands that are not there, so it is passed over, up to its `else` or `end`.
    pub(super) fn is_skipped(&mut self, operator: &Operator<'_>) -> bool {
        match (&mut self.dead_depth, operator) {
            (None, _) | (Some(0), Operator::Else | Operator::End) => return false,
            (Some(depth), Operator::Block { .. } | Operator::Loop { .. } | Operator::If { .. }) => *depth += 1,
            (Some(depth), Operator::End) => *depth -= 1,
            (Some(_), _) => {}
        }
        true
    }

    fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("the function is a frame")
    }

    fn label(&self, types: &[Type]) -> Label {
        let block = self.b.block();
        Label(block, types.iter().map(|&ty| self.b.add_block_param(block, ty)).collect())
    }

    pub(super) fn open(&mut self, parameters: usize, results: &[Type]) {
        let (height, end) = (self.stack.len() - parameters, self.label(results));
        self.frames.push(Frame { height, end, start: None, otherwise: None });
    }

    /// Gives the types of its parameters.
    fn open_block(&mut self, ty: BlockType) -> Vec<Type> {
        let (parameters, results) = match ty {
            BlockType::Empty => (Vec::new(), Vec::new()),
            BlockType::Type(result) => (Vec::new(), vec![type_of(result)]),
            BlockType::FuncType(index) => {
                let (ty, _) = &self.instance.types[index as usize];
                (types_of(ty.params()), types_of(ty.results()))
            }
        };
        self.open(parameters.len(), &results);
        parameters
    }

    /// Goes on at a label of the innermost frame, whose values are then all that the frame has on the stack.
    fn enter(&mut self, Label(block, values): Label) {
        let height = self.frame().height;
        self.stack.splice(height.., values);
        self.b.switch_to(block);
    }

    /// Leaves the innermost frame's code, and starts its other arm if it has one.
    fn end_arm(&mut self) {
        let (end, otherwise) = (self.frame().end.clone(), self.frame().otherwise.take());
        if !self.b.is_terminated() {
            self.b.jump(self.target(&end));
        }
        if let Some(otherwise) = otherwise {
            self.enter(otherwise);
        }
    }

    fn target(&self, Label(block, parameters): &Label) -> Target {
        block.with(self.top(parameters.len()))
    }

    fn branch_target(&self, depth: u32) -> Target {
        let frame = &self.frames[self.frames.len() - 1 - depth as usize];
        self.target(frame.start.as_ref().unwrap_or(&frame.end))
    }

    fn branch_by_table(&mut self, table: &BrTable<'_>) {
        let [index] = self.pop();
        let targets = table.targets().map(|depth| self.branch_target(depth.expect("the function is valid")));
        self.b.switch(index, (0..).zip(targets), self.branch_target(table.default()));
    }

    fn callee_at(&self, code: Value, ty: &FuncType) -> Callee {
        Callee::Address(code, self.b.signature(signature(ty)))
    }

    fn call(&mut self, callee: Callee, ty: &FuncType, is_tail: bool) {
        let arguments = self.pop_many(ty.params().len());
        if is_tail {
            self.b.tail_call(callee, arguments);
        } else {
            self.stack.extend(self.b.call_all(callee, arguments).iter());
        }
    }
}
