//! Inline assembly. LLVM numbers the outputs first, and has its own notation for operands and constraints.

use crate::Written;
use crate::convention::is_for_vector_register;
use crate::function::Writer;
use crate::types::{Operand, Quoted, Ty, listed};
use luffer_ir::assembly::{GOTO_CONSTRAINT, NAME_CONSTRAINT, rewrite};
use luffer_ir::{AssemblyRole, Definition, F80, InlineAssembly, Inst, Opcode};

/// A statement's operands in LLVM's order.
#[derive(Default)]
struct Statement {
    outputs: Vec<(String, Ty)>,
    /// Each constraint with its argument.
    inputs: Vec<(String, String)>,
    /// LLVM's number for each of Luffer's operands.
    numbers: Vec<usize>,
    labels: usize,
    template: String,
}

impl Writer<'_, '_> {
    /// Passes a value through a volatile load, so that what uses the result cannot run any sooner.
    pub fn pinned(&mut self, value: &Operand) -> Operand {
        let place =
            self.code.temporary((value.ty.lanes() * value.ty.lane_bits()).div_ceil(8).next_power_of_two().into(), 1);
        self.code.store("", &place, value);
        self.code.load(" volatile", value.ty, &place)
    }

    pub fn assembly(&mut self, inst: Inst, operands: &[Operand]) -> Written<Vec<Operand>> {
        let assembly = &self.function.assembly[self.function.data(inst).immediate() as usize];
        let is_plain = |operand: &luffer_ir::AssemblyOperand| {
            operand.role == AssemblyRole::InputOutput && operand.constraint == "X"
        };
        if assembly.template.is_empty() && !operands.is_empty() && assembly.operands.iter().all(is_plain) {
            return Ok(operands.iter().map(|operand| self.pinned(operand)).collect());
        }
        let statement = self.statement(inst, assembly, operands)?;
        let types: Vec<Ty> = statement.outputs.iter().map(|output| output.1).collect();
        let result = match types[..] {
            [] => "void".into(),
            [only] => only.to_string(),
            _ => format!("{{ {} }}", listed(&types)),
        };
        let call = self.spell_statement(&statement, assembly, self.function.opcode(inst) == Opcode::PureAssembly)?;
        let (value, ways) = (self.code.fresh(), Vec::from_iter((0..=statement.labels).map(|_| self.code.fresh())));
        let named = if types.is_empty() { String::new() } else { format!("{value} = ") };
        let mut way = None;
        if statement.labels == 0 {
            self.code.effect(format_args!("{named}call {result} {call}"));
        } else {
            let labels = listed(ways[1..].iter().map(|block| format!("label {block}")));
            self.code.effect(format_args!("{named}callbr {result} {call} to label {} [{labels}]", ways[0]));
            way = Some(self.join_ways(&ways));
        }
        let mut results = if let [ty] = types[..] {
            vec![Operand { ty, text: value }]
        } else {
            self.members(&result, &value, &types)
        };
        results.extend(way);
        Ok(results)
    }

    /// The number of the block that control came through.
    fn join_ways(&mut self, ways: &[String]) -> Operand {
        let join = self.code.fresh();
        for block in ways {
            self.code.start(block);
            self.code.effect(format_args!("br label {join}"));
        }
        self.code.start(&join);
        let incoming = listed(ways.iter().enumerate().map(|(number, block)| format!("[ {number}, {block} ]")));
        self.code.value(Ty::I32, format_args!("phi i32 {incoming}"))
    }

    fn statement(&self, inst: Inst, assembly: &InlineAssembly, operands: &[Operand]) -> Written<Statement> {
        let (function, mut statement) =
            (self.function, Statement { template: assembly.template.clone(), ..Statement::default() });
        let is_output =
            |it: &&luffer_ir::AssemblyOperand| it.role.gives_result() && !it.constraint.starts_with(GOTO_CONSTRAINT);
        let output_count = assembly.operands.iter().filter(is_output).count();
        let (mut values, mut results) = (operands.iter().zip(function.operands(inst)), function.results(inst));
        for operand in &assembly.operands {
            let value = operand.role.takes_operand().then(|| values.next()).flatten();
            let result =
                operand.role.gives_result().then(|| results.next()).flatten().map(|it| Ty::from(function.type_of(it)));
            let number = if result.is_some() { statement.outputs.len() } else { output_count + statement.inputs.len() };
            statement.numbers.push(number);
            if let Some(count) = operand.constraint.strip_prefix(GOTO_CONSTRAINT) {
                statement.labels = count.parse().map_err(|_| "assembly has no count of labels")?;
            } else if let Some(ty) = result {
                let early = if operand.role == AssemblyRole::EarlyOutput { "&" } else { "" };
                statement.outputs.push((format!("={early}{}", self.constraint(&operand.constraint, ty, false)), ty));
                statement.inputs.extend(value.map(|(value, _)| (number.to_string(), value.to_string())));
            } else if let Some((value, &own)) = value {
                let tied = operand.constraint.parse().ok().and_then(|other: usize| statement.numbers.get(other));
                statement.inputs.push(
                    match (operand.constraint.strip_prefix(NAME_CONSTRAINT), function.definition(own)) {
                        // A link may have renamed the symbol.
                        (Some(name), Definition::Symbol(symbol, _)) => {
                            let now = self.context.module.symbol(symbol).name();
                            statement.template =
                                rewrite(&statement.template, |word| (word == name).then(|| now.into()));
                            ("X".into(), value.to_string())
                        }
                        _ if operand.role == AssemblyRole::Memory => (
                            if self.context.is_x86 { "*m" } else { "*Q" }.into(),
                            format!("ptr elementtype(i8) {}", value.text),
                        ),
                        _ => (
                            tied.map_or_else(|| self.constraint(&operand.constraint, value.ty, true), usize::to_string),
                            value.to_string(),
                        ),
                    },
                );
            }
        }
        Ok(statement)
    }

    /// Memory is left out where there is another choice, since LLVM would always take it.
    fn constraint(&self, constraint: &str, ty: Ty, is_input: bool) -> String {
        if constraint.starts_with('{') {
            return constraint.into();
        } else if constraint.starts_with("@cc") {
            return format!("{{{constraint}}}");
        }
        let own = match (self.context.is_x86, is_for_vector_register(ty)) {
            _ if ty == F80.into() => "{st}",
            (_, false) => "r",
            (true, true) => "x",
            (false, true) => "w",
        };
        let (mut letters, mut text) = (constraint.split(',').next().unwrap_or_default().chars(), String::new());
        while let Some(letter) = letters.next() {
            text += &match (letter, self.context.is_x86) {
                ('m' | 'o' | 'V' | '<' | '>' | '?' | '!' | '*', _) => continue,
                ('g' | 'X', _) => format!("{}{own}", if is_input && own == "r" { "i" } else { "" }),
                ('a' | 'b' | 'c' | 'd', true) => format!("{{{letter}x}}"),
                ('S' | 'D', true) => format!("{{{}i}}", letter.to_ascii_lowercase()),
                ('t', true) => "{st}".into(),
                ('u', true) => "{st(1)}".into(),
                ('Y', true) => format!("^Y{}", letters.next().unwrap_or('z')),
                _ => letter.into(),
            };
        }
        if text.is_empty() { own.into() } else { text }
    }

    fn spell_statement(&self, statement: &Statement, assembly: &InlineAssembly, is_pure: bool) -> Written<String> {
        let always: &[&str] = if self.context.is_x86 { &["dirflag", "fpsr", "flags"] } else { &["cc"] };
        let clobbers = assembly
            .clobbers
            .iter()
            .map(String::as_str)
            .chain(always.iter().copied())
            .chain((!is_pure).then_some("memory"));
        let mut constraints: Vec<String> = statement.outputs.iter().map(|output| output.0.clone()).collect();
        constraints.extend(statement.inputs.iter().map(|input| input.0.clone()));
        constraints.extend(std::iter::repeat_n("!i".into(), statement.labels));
        constraints.extend(clobbers.map(|name| format!("~{{{name}}}")));
        let (template, constraints) = (self.template(statement)?, constraints.join(","));
        let (template, constraints) = (Quoted(template.as_bytes()), Quoted(constraints.as_bytes()));
        let (effect, arguments) =
            (if is_pure { "" } else { " sideeffect" }, listed(statement.inputs.iter().map(|input| &input.1)));
        Ok(format!("asm{effect} {template}, {constraints}({arguments}) nounwind"))
    }

    fn template(&self, statement: &Statement) -> Written<String> {
        let (mut rest, mut text) = (statement.template.as_str(), String::new());
        while let Some(character) = rest.chars().next() {
            rest = &rest[character.len_utf8()..];
            match character {
                '$' => text += "$$",
                // These choose between dialects.
                '{' if self.context.is_x86 => text += "$(",
                '|' if self.context.is_x86 => text += "$|",
                '}' if self.context.is_x86 => text += "$)",
                '%' => text += &escape(statement, &mut rest).ok_or("assembly has a `%` that LLVM has nothing for")?,
                _ => text.push(character),
            }
        }
        Ok(text)
    }
}

/// Takes what follows a `%`.
fn escape(statement: &Statement, rest: &mut &str) -> Option<String> {
    let first = rest.chars().next().filter(char::is_ascii)?;
    let start = usize::from(!first.is_ascii_digit());
    let digits =
        if first.is_ascii_alphanumeric() { rest[start..].bytes().take_while(u8::is_ascii_digit).count() } else { 0 };
    let (number, after) = rest[start..].split_at(digits);
    *rest = after;
    Some(match first {
        '%' | '{' | '|' | '}' => first.into(),
        '=' => "${:uid}".into(),
        'l' if statement.labels > 0 => {
            format!(
                "${{{}:l}}",
                statement.outputs.len() + statement.inputs.len() + number.parse::<u16>().ok().map(usize::from)?
            )
        }
        '0'..='9' => format!("${{{}}}", statement.numbers.get(number.parse::<usize>().ok()?)?),
        modifier => format!("${{{}:{modifier}}}", statement.numbers.get(number.parse::<usize>().ok()?)?),
    })
}
