//! GNU `asm` statements. The template and constraints are the target's to read; only their shape is checked here.

use super::{Parsed, Parser};
use crate::ast::{Assembly, AssemblyOperand, Builtin, Expr, ExprKind, LocalId, Statement, Stmt, StmtKind};
use crate::symbol::Symbol;
use crate::target::Target;
use crate::token::TokenKind as T;
use crate::types::Type;

/// How many registers a statement can count on: all but the stack's and the frame's.
const GENERAL_REGISTERS: usize = 14;

fn allows_memory(target: &Target, constraint: &str) -> bool {
    let allows = |letter: char| target.memory_letters.contains(letter) || "gX".contains(letter);
    !constraint.contains('{') && constraint.chars().any(allows)
}

/// What gives the contents of a register that holds no variable, since the frame or its caller is found through it.
fn frame_register(target: &Target, name: &str) -> Option<Builtin> {
    let registers = [
        (target.stack_pointer, Builtin::StackPointer),
        (target.frame_pointer, Builtin::FrameAddress),
        (target.link_register, Builtin::ReturnAddress),
    ];
    registers.into_iter().find(|(names, _)| names.contains(&name)).map(|(_, builtin)| builtin)
}

/// Whether a template has a reference to an operand, with or without a modifier.
fn mentions(template: &str, number: usize) -> bool {
    template.replace("%%", "").split('%').skip(1).any(|rest| {
        let rest = rest.strip_prefix(|letter: char| letter.is_ascii_alphabetic()).unwrap_or(rest);
        rest.split(|letter: char| !letter.is_ascii_digit()).next() == Some(&number.to_string())
    })
}

impl Parser<'_> {
    fn register_of(&self, local: LocalId) -> Option<&str> {
        let index = self.function.registers.binary_search_by_key(&local, |entry| entry.0).ok()?;
        Some(self.function.registers[index].1.trim_start_matches('%'))
    }

    /// The first value of a variable without an initialiser, if it is declared to be such a register.
    #[inline]
    pub(super) fn register_contents(&mut self, local: LocalId) -> Option<Expr> {
        let (builtin, ty) =
            (frame_register(self.options.target, self.register_of(local)?)?, self.unit[local].ty.unqualified());
        let contents = self.builtin(builtin, &[], Type::VOID_POINTER, self.unit[local].position);
        (self.types().is_pointer(ty) || self.types().is_integer(ty)).then(|| self.convert(contents, ty))
    }

    /// The register of the variable that an operand is, perhaps under casts that change no bit.
    fn named_register(&self, mut value: Expr) -> Option<&str> {
        let carrier = |expr| self.types().value_type(self.ty(expr)).map(|ty| (ty.bits(), ty.is_float()));
        loop {
            value = match self.unit[value].kind {
                ExprKind::Local(local) => return self.register_of(local),
                ExprKind::Load(operand) | ExprKind::Convert { operand, .. } if carrier(operand) == carrier(value) => {
                    operand
                }
                _ => return None,
            };
        }
    }

    /// No operand can be given the stack or frame pointer. One that asks for it gets a copy, where that does the same.
    fn spare_frame_registers(&self, template: &str, outputs: &mut [AssemblyOperand], inputs: &mut [AssemblyOperand]) {
        for (number, operand) in outputs.iter_mut().chain(inputs).enumerate() {
            let is_output = operand.constraint.starts_with(['=', '+']);
            let is_spared =
                match self.named_register(operand.value).and_then(|name| frame_register(self.options.target, name)) {
                    Some(Builtin::StackPointer) => !is_output || !mentions(template, number),
                    Some(_) => template.trim().is_empty(),
                    None => false,
                };
            if is_spared {
                operand.constraint = if is_output { "+r" } else { "r" }.into();
            }
        }
    }

    pub(super) fn file_scope_assembly(&mut self) -> Parsed<()> {
        self.advance();
        while self.eat(T::Volatile) {}
        let text = self.parenthesized(Self::string_text)?;
        if !text.trim().is_empty() {
            self.unit.outside_assembly.extend([&text, "\n"]);
        }
        self.expect(T::Semicolon).map(drop)
    }

    /// The argument of `symver`. It goes into assembly, so it must be no more than a name.
    pub(super) fn versioned_name(&mut self) -> Parsed<String> {
        let (position, text) = (self.token.position, self.string_text()?);
        let is_name = |part: &str| !part.is_empty() && part.bytes().all(luffer_ir::assembly::is_name_byte);
        match text.split_once('@') {
            Some((name, node)) if is_name(name) && is_name(node.strip_prefix('@').unwrap_or(node)) => Ok(text),
            _ => Err(self.error(position, "expected 'name@version' or 'name@@version'")),
        }
    }

    pub(super) fn assembly_statement(&mut self) -> Parsed<()> {
        let (position, mut is_goto) = (self.advance().position, false);
        while self.at(T::Volatile) || self.at(T::Inline) || self.at(T::Goto) {
            is_goto |= self.advance().kind == T::Goto;
        }
        let assembly = self.parenthesized(|parser| parser.assembly_sections(is_goto))?;
        let assembly = self.unit.add(assembly);
        self.emit(StmtKind::Assembly(assembly), position);
        self.expect(T::Semicolon).map(drop)
    }

    fn assembly_sections(&mut self, is_goto: bool) -> Parsed<Assembly> {
        let mut template = self.string_text()?;
        if !self.at(T::Colon) {
            // Without operands, percent signs and braces are plain text.
            template = template.replace('%', "%%").replace('{', "%{").replace('}', "%}");
        }
        let mut names = Vec::new();
        let mut outputs = self.assembly_section(|parser| parser.assembly_operand(true, &mut names))?;
        let mut inputs = self.assembly_section(|parser| parser.assembly_operand(false, &mut names))?;
        let clobbers = self.assembly_section(Self::string_text)?;
        let labels = if is_goto { self.assembly_section(Self::assembly_label)? } else { Vec::new() };
        // Labels are numbered after the operands, of which each that is both read and written counts twice.
        let first_label = names.len() + outputs.iter().filter(|output| output.constraint.contains('+')).count();
        for (index, (name, _)) in labels.iter().enumerate() {
            template =
                replace_operand(&template, &format!("%l{}", first_label + index), &format!("%l[{}]", self.text(*name)));
        }
        for (index, (name, _)) in labels.iter().enumerate() {
            template = template.replace(&format!("%l[{}]", self.text(*name)), &format!("%l{index}"));
        }
        for (number, name) in names.iter().enumerate().filter_map(|(number, name)| Some((number, (*name)?))) {
            let (name, number) = (format!("[{}]", self.text(name)), number.to_string());
            template = number_operand(&template, &name, &number);
            for input in &mut inputs {
                input.constraint = input.constraint.replace(&name, &number);
            }
        }
        self.spare_frame_registers(&template, &mut outputs, &mut inputs);
        self.spare_registers(&mut outputs, &mut inputs, &clobbers)?;
        // Of memory, the builder knows only the address.
        for (number, operand) in outputs.iter().chain(&inputs).enumerate().filter(|(_, operand)| operand.in_memory) {
            if let Some(size @ (1 | 2 | 4 | 8)) = self.types().size(self.ty(operand.value)) {
                template =
                    replace_operand(&template, &format!("%z{number}"), ["b", "w", "l", "q"][size.ilog2() as usize]);
            }
        }
        Ok(Assembly { template, outputs, inputs, clobbers, jumps: labels.into_iter().map(|(_, jump)| jump).collect() })
    }

    /// A label's name, and a `goto` to it that is in no block.
    fn assembly_label(&mut self) -> Parsed<(Symbol, Stmt)> {
        let (name, position, guard) = (self.token.symbol, self.token.position, self.function.jumps.guard);
        let label = self.label_use()?;
        self.function.gotos.push((label, guard, position));
        Ok((name, self.unit.add(Statement { kind: StmtKind::Goto(label, guard), position, has_entry: false })))
    }

    /// Puts operands that allow it in the frame, until the rest fit the registers that are not clobbered.
    fn spare_registers(
        &mut self,
        outputs: &mut [AssemblyOperand],
        inputs: &mut [AssemblyOperand],
        clobbers: &[String],
    ) -> Parsed<()> {
        let is_general = |name: &&String| name.trim_start_matches('%').starts_with(['r', 'e']);
        let tied: Vec<usize> = inputs.iter().filter_map(|input| input.constraint.parse().ok()).collect();
        let takes_register = |this: &Self, operand: &AssemblyOperand| {
            let is_immediate =
                operand.constraint.contains(['i', 'n', 'g']) && this.unit.constant(operand.value).is_some();
            !operand.in_memory
                && !is_immediate
                && !operand.constraint.contains(['x', 'v', 'k', 'Y', 'y', 't', 'u', 'f'])
        };
        let operands = outputs.iter().chain(&*inputs).filter(|operand| takes_register(self, operand)).count();
        let mut wanted = (operands + clobbers.iter().filter(is_general).count()).saturating_sub(tied.len());
        for (number, operand) in outputs.iter_mut().chain(inputs).enumerate() {
            let is_output = operand.constraint.starts_with(['=', '+']);
            let is_in_frame = !is_output
                || matches!(self.unit[operand.value].kind, ExprKind::Local(local) if !self.unit[local].is_register);
            if wanted > GENERAL_REGISTERS
                && takes_register(self, operand)
                && allows_memory(self.options.target, &operand.constraint)
                && is_in_frame
                && !tied.contains(&number)
            {
                operand.value = self.materialize(operand.value)?;
                self.address_of(operand.value, self.unit[operand.value].position)?;
                (operand.in_memory, wanted) = (true, wanted - 1);
            }
        }
        Ok(())
    }

    fn assembly_section<R>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<R>) -> Parsed<Vec<R>> {
        let mut items = Vec::new();
        if self.eat(T::Colon) && !self.at(T::Colon) && !self.at(T::RightParen) {
            while items.is_empty() || self.eat(T::Comma) {
                items.push(item(self)?);
            }
        }
        Ok(items)
    }

    fn assembly_operand(&mut self, is_output: bool, names: &mut Vec<Option<Symbol>>) -> Parsed<AssemblyOperand> {
        let name = if self.eat(T::LeftBracket) { Some(self.expect(T::Identifier)?.symbol) } else { None };
        if name.is_some() {
            self.expect(T::RightBracket)?;
        }
        names.push(name);
        let position = self.token.position;
        let mut constraint = self.string_text()?;
        if constraint.starts_with(['=', '+']) != is_output {
            return Err(self.error(position, "the constraints of outputs, and no others, start with '=' or '+'"));
        }
        let mut value = self.parenthesized(Self::expression)?;
        if let Some(register) = self.named_register(value) {
            let modifiers: String = constraint.chars().filter(|letter| "=+&".contains(*letter)).collect();
            constraint = format!("{modifiers}{{{register}}}");
        }
        let target = self.options.target;
        let is_memory = |letter: char| target.memory_letters.contains(letter);
        let first = constraint.split(',').next().unwrap_or_default();
        let only_memory = first.contains(is_memory)
            && first.chars().all(|letter| is_memory(letter) || "=+&%?!*ineZIJKLMNEF".contains(letter));
        let ty = self.ty(value);
        let fits_register =
            self.types().is_real(ty) || self.types().is_pointer(ty) || !is_output && self.types().is_array(ty);
        let in_memory =
            allows_memory(target, &constraint) && (only_memory || !fits_register && !self.types().is_function(ty));
        if is_output && !(in_memory && self.types().is_array(ty) && self.unit.is_lvalue(value)) {
            self.require_modifiable(value)?;
        }
        if in_memory {
            let object = self.materialize(value)?;
            self.address_of(object, position)?;
            value = object;
        } else if !is_output {
            value = self.rvalue(value)?;
        }
        let types = self.types();
        if !in_memory && types.value_type(self.ty(value)).is_none() && !matches!(types.size(ty), Some(1 | 2 | 4 | 8)) {
            return Err(self.bad_type(value, "an operand of type % does not fit in a register"));
        }
        Ok(AssemblyOperand { constraint, value, in_memory })
    }
}

/// Replaces `name`, which has its brackets, wherever it follows a percent sign and an optional modifier.
fn number_operand(template: &str, name: &str, number: &str) -> String {
    let mut pieces = template.split(name);
    let mut result = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let is_operand =
            result.strip_suffix(|letter: char| letter.is_ascii_alphabetic()).unwrap_or(&result).ends_with('%');
        result += if is_operand { number } else { name };
        result += piece;
    }
    result
}

/// Replaces a reference such as `%l3`, wherever no further digit follows it.
fn replace_operand(template: &str, reference: &str, new: &str) -> String {
    let mut pieces = template.split(reference);
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |text, piece| {
        text + if piece.starts_with(|it: char| it.is_ascii_digit()) { reference } else { new } + piece
    })
}
