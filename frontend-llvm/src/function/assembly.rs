//! Inline assembly: from LLVM's notation back to GCC's, which the IR uses.

use super::{Parts, Translator, Typed};
use crate::tokens::{Cursor, Parsed};
use crate::types::{Place, TypeId};
use luffer_ir::builder::{Returned, Value};
use luffer_ir::{AssemblyOperand, AssemblyRole, InlineAssembly, Type};

impl<'a> Translator<'a, '_> {
    pub(super) fn inline_assembly(&mut self, cursor: &mut Cursor<'a>, ty: TypeId) -> Parsed<Typed> {
        let start = *cursor;
        while ["asm", "sideeffect", "alignstack", "unwind"].iter().any(|word| cursor.eat(word)) {}
        let is_intel = cursor.eat("inteldialect");
        let (text, constraints) = (cursor.string()?, cursor.expect(",").and_then(|()| cursor.string())?);
        // Rust's `black_box` is Intel syntax with no instructions.
        if is_intel && !text.trim().is_empty() {
            return start.unsupported("assembly in Intel's syntax");
        }
        let mut assembly = InlineAssembly { template: template(&text), ..InlineAssembly::default() };
        constraints
            .split(',')
            .filter(|constraint| !constraint.is_empty())
            .for_each(|constraint| add_constraint(&mut assembly, constraint));
        let inputs: Parts = self.read_arguments(cursor)?.0.into_iter().flat_map(|value| value.parts).collect();
        let outputs = self.context.types.parts(ty).at(&start)?;
        let results = self.b.inline_assembly(assembly, &inputs, &outputs);
        if results.len() == outputs.len() {
            Ok(Typed { ty, parts: results[..].into() })
        } else {
            self.zero(ty).at(&start)
        }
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
        _ => letters.replace('|', ""),
    };
    assembly.operands.push(AssemblyOperand { role, constraint });
}

/// `$0` and `${0:k}` name operands, `$$` is a dollar sign, and `$(`, `$|` and `$)` are GCC's braces and bar.
fn template(text: &str) -> String {
    let (escaped, mut result) = (text.replace('%', "%%"), String::new());
    let mut rest = escaped.as_str();
    while let Some((before, after)) = rest.split_once('$') {
        result += before;
        let (replacement, length) = match (after.bytes().next(), after.split_once('}')) {
            (Some(b'$'), _) => ("$".into(), 1),
            (Some(b'('), _) => ("{".into(), 1),
            (Some(b'|'), _) => ("|".into(), 1),
            (Some(b')'), _) => ("}".into(), 1),
            (Some(b'{'), Some(("{:uid", _))) => ("%=".into(), "{:uid}".len()),
            (Some(b'{'), Some((inside, _))) => {
                let (number, modifier) = inside[1..].split_once(':').unwrap_or((&inside[1..], ""));
                (format!("%{modifier}{number}"), inside.len() + 1)
            }
            _ => ("%".into(), 0),
        };
        result += &replacement;
        rest = &after[length..];
    }
    result + rest
}
