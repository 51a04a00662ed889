//! Inline assembly.

use super::{Block, Builder, Returned, Value};
use crate::assembly::{GOTO_CONSTRAINT, NAME_CONSTRAINT, free_names};
use crate::{AssemblyOperand, AssemblyRole, I32, InlineAssembly, Opcode, Symbol, Type};

/// Assembly text. It may name the symbols that the module has by now.
impl Builder {
    /// Runs assembly text. `inputs` and `outputs` follow the roles of its operands.
    #[track_caller]
    pub fn inline_assembly(&self, assembly: InlineAssembly, inputs: &[Value], outputs: &[Type]) -> Returned {
        self.assembly("inline_assembly", Opcode::InlineAssembly, assembly, inputs, outputs)
    }

    /// As [`Builder::inline_assembly`], with the promise that the results depend on the operands alone, and that the
    /// text does nothing else and always ends. So it may be merged with its like, leave a loop, or be dropped.
    #[track_caller]
    pub fn pure_assembly(&self, assembly: InlineAssembly, inputs: &[Value], outputs: &[Type]) -> Returned {
        self.assembly("pure_assembly", Opcode::PureAssembly, assembly, inputs, outputs)
    }

    /// As [`Builder::inline_assembly`], for text that may jump to `labels`, which it calls `%l0`, `%l1` and so on.
    /// Otherwise it goes on to `next`. This ends the block. The results hold on every way out.
    #[track_caller]
    pub fn assembly_goto(
        &self,
        assembly: InlineAssembly,
        inputs: &[Value],
        outputs: &[Type],
        next: Block,
        labels: &[Block],
    ) -> Vec<Value> {
        let mut results = self.assembly_with_exits(assembly, inputs, outputs, labels.len()).to_vec();
        if let Some(way) = results.pop() {
            self.switch(way, (1..).zip(labels.iter().copied()), next);
        }
        results
    }

    /// The statement of [`Builder::assembly_goto`] without its `switch`. As with `try_call`, one more result says which
    /// way the text went: an `i32` that is 0 if it ran to its end, and else one more than the label's number.
    #[track_caller]
    pub fn assembly_with_exits(
        &self,
        mut assembly: InlineAssembly,
        inputs: &[Value],
        outputs: &[Type],
        labels: usize,
    ) -> Returned {
        let constraint = format!("{GOTO_CONSTRAINT}{labels}");
        assembly.operands.push(AssemblyOperand { role: AssemblyRole::Output, constraint });
        self.assembly("assembly_goto", Opcode::InlineAssembly, assembly, inputs, &[outputs, &[I32]].concat())
    }

    #[track_caller]
    fn assembly(
        &self,
        method: &'static str,
        opcode: Opcode,
        mut assembly: InlineAssembly,
        inputs: &[Value],
        outputs: &[Type],
    ) -> Returned {
        let named: Vec<Value> = self.tie_names(&mut assembly).into_iter().map(|it| self.address(it)).collect();
        self.run(method, |state| {
            let inputs = state.values(&[inputs, &named].concat())?;
            let function = state.function_mut();
            let data = function.make(opcode, &inputs).with_immediate(function.assembly.len() as u32);
            function.assembly.push(assembly);
            state.emit(data, outputs).map(|inst| state.returned(None, inst))
        })
    }

    /// Adds an operand for each symbol that the text names, so that passes see the use and may rename the symbol.
    fn tie_names(&self, assembly: &mut InlineAssembly) -> Vec<Symbol> {
        let mut symbols = Vec::new();
        self.with_module(|module| {
            for name in free_names(&assembly.template) {
                let Some(symbol) = module.lookup(name).filter(|symbol| !symbols.contains(symbol)) else { continue };
                let constraint = format!("{NAME_CONSTRAINT}{name}");
                if module.is_thread_local(symbol) {
                    // Its address is no constant.
                    module.symbol_mut(symbol).keep |= module.symbol(symbol).is_defined();
                } else if !assembly.operands.iter().any(|operand| operand.constraint == constraint) {
                    assembly.operands.push(AssemblyOperand { role: AssemblyRole::Input, constraint });
                    symbols.push(symbol);
                }
            }
        });
        symbols
    }
}
