//! The instructions that the IR has no operation for, as inline assembly.

use luffer_ir::builder::Value;
use luffer_ir::{AssemblyOperand, AssemblyRole, Feature, I32, InlineAssembly, Type};

use crate::Operand;
use crate::evaluate::{Evaluator, Item};

/// The operands of one statement.
#[derive(Default)]
struct Operands {
    operands: Vec<AssemblyOperand>,
    inputs: Vec<Value>,
    outputs: Vec<Type>,
    clobbers: Vec<String>,
}

impl Operands {
    /// Adds one, and gives its name in the text.
    fn add(&mut self, role: AssemblyRole, constraint: &str, input: Option<Value>, output: Option<Type>) -> String {
        self.operands.push(AssemblyOperand { role, constraint: constraint.into() });
        self.inputs.extend(input);
        self.outputs.extend(output);
        format!("%{}", self.operands.len() - 1)
    }
}

impl Evaluator<'_> {
    /// The registers for a value. Only the instructions of AVX-512 reach the upper sixteen.
    fn class(&self, ty: Type) -> &'static str {
        match ty.is_vector() {
            true if self.intrinsic.features.has(Feature::Avx512f) => "v",
            true => "x",
            false => "r",
        }
    }

    /// One instruction, from its result's type if that is not the intrinsic's, its name, and its sources in Intel's
    /// order. If it `overwrites`, the first source is also the destination, and the name is used as it is. Otherwise the
    /// name is SSE's, and the features decide between that form and AVX's.
    pub fn instruction(&self, items: &[Item], overwrites: bool) -> Value {
        let (ty, items) = match items {
            [Item::Type(ty), rest @ ..] => (*ty, rest),
            _ => (self.type_named("r"), items),
        };
        let (mut name, mut sources) = (self.shape.spell(items[0].text()), &items[1..]);
        let is_for_vectors = !overwrites && self.type_of(sources[0]).is_vector();
        let has_avx = self.available.has(Feature::Avx);
        if is_for_vectors && has_avx && !name.starts_with('v') {
            name.insert(0, 'v');
        }
        let mut list = Operands::default();
        let destination = if overwrites || is_for_vectors && !has_avx && matches!(sources, [_, Item::Value(_), ..]) {
            let first = self.reinterpret(sources[0], ty);
            sources = &sources[1..];
            list.add(AssemblyRole::InputOutput, self.class(ty), Some(first), Some(ty))
        } else {
            let gives_mask = matches!(self.intrinsic.result, Some(Operand::Mask(_)));
            list.add(AssemblyRole::Output, if gives_mask { "k" } else { self.class(ty) }, None, Some(ty))
        };
        let mut names = vec![destination];
        for &source in sources {
            names.push(match source {
                Item::Number(number) => format!("${number}"),
                Item::Text("") => continue,
                Item::Text(rounding) => format!("%{{{rounding}%}}"),
                _ => list.add(AssemblyRole::Input, self.class(self.type_of(source)), Some(source.value()), None),
            });
        }
        names.reverse();
        self.assemble(format!("{name} {}", names.join(", ")), list, true).value()
    }

    /// A whole statement, from its text, its constraints and its inputs. It gives its first output.
    pub fn statement(&self, items: &[Item], is_pure: bool) -> Item {
        let prefix = if self.available.has(Feature::Avx) { "v" } else { "" };
        let template = self.shape.spell(items[0].text()).replace('~', prefix);
        let (mut list, mut inputs) = (Operands::default(), items[2..].iter());
        for entry in self.shape.spell(items[1].text()).split_terminator(',') {
            if entry == "!" {
                list.clobbers.extend((0..16).map(|number| format!("xmm{number}")));
                continue;
            }
            let (entry, ty) = entry.split_once(':').unwrap_or((entry, "r"));
            let letters = entry.trim_start_matches(['=', '&', '+']);
            let role = match &entry[..entry.len() - letters.len()] {
                "=" => AssemblyRole::Output,
                "=&" => AssemblyRole::EarlyOutput,
                "+" => AssemblyRole::InputOutput,
                _ => AssemblyRole::Input,
            };
            let reads = matches!(role, AssemblyRole::Input | AssemblyRole::InputOutput);
            let input = reads.then(|| inputs.next()).flatten().map(|&input| match input {
                Item::Number(number) => self.b.int(I32, number),
                _ => input.value(),
            });
            let constraint = match letters {
                "v" => self.class(self.type_named("v")).to_owned(),
                _ if letters.starts_with("cc") => format!("@{letters}"),
                _ => letters.to_owned(),
            };
            list.add(role, &constraint, input, (role != AssemblyRole::Input).then(|| self.type_named(ty)));
        }
        self.assemble(template, list, is_pure)
    }

    fn assemble(&self, template: String, list: Operands, is_pure: bool) -> Item {
        let assembly = InlineAssembly { template, operands: list.operands, clobbers: list.clobbers };
        let results = match is_pure {
            true => self.b.pure_assembly(assembly, &list.inputs, &list.outputs),
            false => self.b.inline_assembly(assembly, &list.inputs, &list.outputs),
        };
        results.first().map_or(Item::Number(0), |&first| Item::Value(first))
    }
}
