//! Inline assembly: from LLVM's notation back to GCC's, which the IR uses.

use super::{Parts, Translator, Typed};
use crate::tokens::{Cursor, Parsed};
use crate::types::{Place, TypeId};
use luffer_ir::builder::{Returned, Value};
use luffer_ir::{AssemblyOperand, AssemblyRole, InlineAssembly, Type};

/// What a number in a template stands for.
enum Reference {
    Operand(usize),
    Label(usize),
}

impl<'a> Translator<'a, '_> {
    pub(super) fn inline_assembly(&mut self, cursor: &mut Cursor<'a>, ty: TypeId) -> Parsed<Typed> {
        let start = *cursor;
        let ((assembly, inputs), outputs) = (self.read_assembly(cursor)?, self.context.types.parts(ty).at(&start)?);
        let results = self.b.inline_assembly(assembly, &inputs, &outputs);
        self.assembly_results(ty, &results).at(&start)
    }

    /// Zeros stand in for the results once the builder has an error.
    fn assembly_results(&mut self, ty: TypeId, results: &[Value]) -> super::Made<Typed> {
        if results.len() == self.context.types.parts(ty)?.len() {
            Ok(Typed { ty, parts: results.into() })
        } else {
            self.zero(ty)
        }
    }

    /// Reads what follows `callbr`.
    pub(super) fn assembly_goto(&mut self, cursor: &mut Cursor<'a>, name: Option<&'a [u8]>) -> Parsed<()> {
        let start = *cursor;
        crate::attributes::Words::default().read(cursor, &mut self.context.types, &self.context.groups, None)?;
        let ty = self.read_type(cursor)?;
        let ((assembly, inputs), outputs) = (self.read_assembly(cursor)?, self.context.types.parts(ty).at(&start)?);
        let mut targets = vec![cursor.expect("to").and_then(|()| self.blocks.label(cursor))?];
        cursor.expect("[")?;
        while !cursor.eat("]") {
            targets.push(self.blocks.label(cursor)?);
            cursor.eat(",");
        }
        // A `phi` may take a result, so each edge has a block of its own.
        let blocks: Vec<_> = targets.iter().map(|_| self.b.block()).collect();
        let results = self.b.assembly_goto(assembly, &inputs, &outputs, blocks[0], &blocks[1..]);
        if let Some(name) = name {
            self.assembly_results(ty, &results).and_then(|value| self.bind(name.into(), value)).at(&start)?;
        }
        for (block, target) in blocks.into_iter().zip(targets) {
            self.b.switch_to(block);
            self.b.jump(self.target(target, &[], &start)?);
        }
        Ok(())
    }

    /// Reads from `asm` to the end of the attributes.
    fn read_assembly(&mut self, cursor: &mut Cursor<'a>) -> Parsed<(InlineAssembly, Parts)> {
        let start = *cursor;
        cursor.expect("asm")?;
        let [_, uses_stack, is_intel, may_unwind] =
            ["sideeffect", "alignstack", "inteldialect", "unwind"].map(|word| cursor.eat(word));
        let (mut text, constraints) = (cursor.string()?, cursor.expect(",").and_then(|()| cursor.string())?);
        // Rust's `black_box` and its kin are Intel syntax with no instructions.
        if is_only_comments(&text) {
            text.clear();
        } else if may_unwind {
            return start.unsupported("assembly that may unwind");
        } else if uses_stack {
            self.change_attributes(|attributes| (attributes.realign_stack, attributes.no_red_zone) = (true, true));
        }
        if is_intel && !text.is_empty() {
            text = format!(".intel_syntax\n{text}\n.att_syntax");
        }
        let mut assembly = InlineAssembly::default();
        let constraints = constraints.split(',').filter(|constraint| !constraint.is_empty());
        // LLVM numbers labels among the operands, and the IR numbers them apart.
        let (mut numbers, mut labels) = (Vec::new(), 0);
        for constraint in constraints {
            if constraint == "!i" {
                numbers.push(Reference::Label(labels));
                labels += 1;
            } else {
                numbers.extend((!constraint.starts_with('~')).then_some(Reference::Operand(assembly.operands.len())));
                add_constraint(&mut assembly, constraint);
            }
        }
        assembly.template = template(&text, &numbers);
        let inputs = self.read_arguments(cursor, &mut Default::default())?.0;
        Ok((assembly, inputs.into_iter().flat_map(|value| value.parts).collect()))
    }

    /// The same address, of which no pass knows anything.
    pub(super) fn hidden(&self, address: Value) -> Value {
        let operands = [(AssemblyRole::Output, "r"), (AssemblyRole::Input, "0")];
        self.machine_code("", &operands, &[address], &[luffer_ir::PTR]).value(0)
    }

    /// For an intrinsic that is one instruction of the processor's and none of the IR's.
    pub(super) fn machine_code(
        &self,
        text: &str,
        operands: &[(AssemblyRole, &str)],
        inputs: &[Value],
        outputs: &[Type],
    ) -> Returned {
        let operands =
            operands.iter().map(|&(role, letter)| AssemblyOperand { role, constraint: letter.into() }).collect();
        self.b.inline_assembly(
            InlineAssembly { template: text.into(), operands, ..InlineAssembly::default() },
            inputs,
            outputs,
        )
    }
}

/// Whether assembly text has nothing but blanks and comments, in either syntax.
fn is_only_comments(mut text: &str) -> bool {
    loop {
        text = text.trim_start_matches(|each: char| each.is_whitespace() || each == ';');
        text = match text.strip_prefix("/*").and_then(|rest| rest.split_once("*/")) {
            Some((_, after)) => after,
            None if text.starts_with('#') || text.starts_with("//") => text.split_once('\n').unwrap_or_default().1,
            None => return text.is_empty(),
        };
    }
}

fn add_constraint(assembly: &mut InlineAssembly, constraint: &str) {
    if let Some(register) = constraint.strip_prefix('~').map(|name| name.trim_matches(['{', '}'])) {
        // The IR always assumes these.
        let is_implied = matches!(register, "memory" | "cc" | "flags" | "dirflag" | "fpsr");
        return assembly.clobbers.extend((!is_implied).then(|| register.into()));
    }
    let letters = constraint.trim_start_matches(['=', '&', '*', '%']);
    let (role, letters) = match &constraint[..constraint.len() - letters.len()] {
        marks if marks.contains('*') => (AssemblyRole::Memory, "m"),
        "=&" => (AssemblyRole::EarlyOutput, letters),
        "=" => (AssemblyRole::Output, letters),
        _ => (AssemblyRole::Input, letters),
    };
    let constraint = match letters {
        "{ax}" | "{bx}" | "{cx}" | "{dx}" => letters[1..2].into(),
        "{si}" => "S".into(),
        "{di}" => "D".into(),
        _ if letters.starts_with("{@cc") => letters.trim_matches(['{', '}']).into(),
        _ => letters.replace(['|', '^'], ""),
    };
    assembly.operands.push(AssemblyOperand { role, constraint });
}

/// `$0` and `${0:k}` name operands, `$$` is a dollar sign, and `$(`, `$|` and `$)` are GCC's braces and bar.
fn template(text: &str, references: &[Reference]) -> String {
    let reference = |number: &str, modifier: &str| match number.parse().ok().and_then(|it: usize| references.get(it)) {
        Some(Reference::Operand(number)) => format!("%{modifier}{number}"),
        Some(Reference::Label(number)) => format!("%l{number}"),
        None => format!("%{modifier}{number}"),
    };
    let escaped = |text: &str| text.replace('%', "%%").replace('{', "%{").replace('|', "%|").replace('}', "%}");
    let (mut rest, mut result) = (text, String::new());
    while let Some((before, after)) = rest.split_once('$') {
        result += &escaped(before);
        let (replacement, length) = match (after.bytes().next(), after.split_once('}')) {
            (Some(b'$'), _) => ("$".into(), 1),
            (Some(b'('), _) => ("{".into(), 1),
            (Some(b'|'), _) => ("|".into(), 1),
            (Some(b')'), _) => ("}".into(), 1),
            (Some(b'{'), Some(("{:uid", _))) => ("%=".into(), "{:uid}".len()),
            (Some(b'{'), Some((inside, _))) => {
                let (number, modifier) = inside[1..].split_once(':').unwrap_or((&inside[1..], ""));
                (reference(number, modifier), inside.len() + 1)
            }
            _ => {
                let digits = after.bytes().take_while(u8::is_ascii_digit).count();
                (reference(&after[..digits], ""), digits)
            }
        };
        result += &replacement;
        rest = &after[length..];
    }
    result + &escaped(rest)
}
