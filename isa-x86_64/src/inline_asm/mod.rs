//! Inline assembly, assembled in process so that it works in the JIT too.
//!
//! As in GCC, operands are pasted into the template as text once they have registers, and the result is assembled.
//! A statement is first assembled with a trial choice of registers, which finds every error before allocation starts.
//! `docs/inline-assembly.md` lists the constraints and instructions.

mod constraints;
mod instructions;
mod syntax;
mod template;
#[cfg(test)]
mod tests;
mod vectors;

pub(crate) use constraints::{Home, Statement};
pub(crate) use syntax::register_name;

use crate::encode::{Assembler, Label};
use syntax::{Argument, Line};

/// The largest alignment that a directive may ask for.
const MAX_ALIGNMENT: i64 = 128;

type Assembled<T = ()> = Result<T, String>;

/// Assembles AT&T text, and gives the alignment that the function then needs.
fn assemble(text: &str, asm: &mut Assembler) -> Assembled<u32> {
    let text = syntax::without_comments(text);
    let lines = text
        .split(['\n', ';'])
        .map(|line| Line::parse(line).map_err(|cause| in_line(line, cause)))
        .collect::<Assembled<Vec<_>>>()?;
    let names = lines.iter().enumerate().flat_map(|(index, line)| line.labels.iter().map(move |&name| (index, name)));
    let labels = names.map(|(line, name)| (line, name, asm.new_label())).collect();
    let mut writer = Writer { asm, labels, line: 0, alignment: 1 };
    for (index, line) in lines.iter().enumerate() {
        writer.line = index;
        let first = writer.labels.partition_point(|label| label.0 < index);
        writer.labels[first..][..line.labels.len()].iter().for_each(|label| writer.asm.bind(label.2));
        writer.write(line).map_err(|cause| in_line(line.text, cause))?;
    }
    Ok(writer.alignment)
}

fn in_line(line: &str, cause: String) -> String {
    format!("`{:.80}`: {cause}", line.trim())
}

struct Writer<'a> {
    asm: &'a mut Assembler,
    /// Each label with its line and name, in order.
    labels: Vec<(usize, &'a str, Label)>,
    line: usize,
    alignment: u32,
}

impl Writer<'_> {
    fn write(&mut self, line: &Line<'_>) -> Assembled {
        self.asm.bytes(&line.prefixes);
        match line.mnemonic.as_str() {
            "" => Ok(()),
            name if name.starts_with('.') => self.directive(name, &line.arguments),
            name => self.instruction(name, &line.arguments),
        }
    }

    /// `1b` and `1f` are the nearest label `1` before and after.
    fn label(&self, name: &str) -> Assembled<Label> {
        let (before, after) = self.labels.split_at(self.labels.partition_point(|label| label.0 <= self.line));
        let numbered = |direction: char| name.strip_suffix(direction).filter(|number| number.parse::<u32>().is_ok());
        let found = match (numbered('b'), numbered('f')) {
            (Some(number), _) => before.iter().rfind(|label| label.1 == number),
            (_, Some(number)) => after.iter().find(|label| label.1 == number),
            _ => self.labels.iter().find(|label| label.1 == name),
        };
        found
            .map(|label| label.2)
            .ok_or_else(|| format!("`{name}` is not a label of this statement; pass a symbol as an operand"))
    }

    fn directive(&mut self, name: &str, arguments: &[Argument<'_>]) -> Assembled {
        let size = match name {
            ".byte" => 1,
            ".short" | ".word" | ".value" | ".2byte" => 2,
            ".long" | ".int" | ".4byte" => 4,
            ".quad" | ".8byte" => 8,
            ".p2align" | ".balign" | ".align" => return self.align(name == ".p2align", arguments),
            _ => return Err(format!("the directive `{name}` is not supported")),
        };
        for argument in arguments {
            let value = argument
                .number()
                .filter(|&value| syntax::fits(value, 8 * size))
                .ok_or("expected a number that fits")?;
            self.asm.put(value as u64, size as usize);
        }
        Ok(())
    }

    fn align(&mut self, is_logarithm: bool, arguments: &[Argument<'_>]) -> Assembled {
        let number = arguments.first().and_then(Argument::number).ok_or("expected a number")?;
        let bytes = if is_logarithm { 1 << number.clamp(0, 32) } else { number.max(1) };
        if bytes > MAX_ALIGNMENT || bytes.count_ones() != 1 {
            return Err(format!("expected a power of two up to the limit of {MAX_ALIGNMENT} bytes"));
        }
        let at_most = arguments.get(2).and_then(Argument::number).unwrap_or(bytes).clamp(0, bytes - 1);
        self.asm.align(bytes as u8, at_most as u8);
        self.alignment = self.alignment.max(bytes as u32);
        Ok(())
    }
}
