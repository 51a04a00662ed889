//! The instructions that name a symbol, or a label that no branch of the buffer's reaches.

use super::syntax::Argument::{self, General, Literal, Marked, Name, Number, Scalar};
use super::{MISFIT, encode};
use crate::encode::opcode::{ADD, ADR, ADRP, B, BL, wide};
use crate::encode::{Assembler, Branch};
use crate::relocation::Field;
use luffer_codegen::Access::{self, Call, Direct, Got};
use luffer_codegen::Size::{Long, Quad};
use luffer_codegen::assembly::{Assembled, Labels, Shape, evaluate, is_expression};

fn code(field: Field, access: Access) -> Shape {
    Shape::Code(field.into(), access)
}

fn put(word: u32, shape: Shape, target: &str, labels: &mut Labels<'_>, asm: &mut Assembler) {
    labels.refer(asm.offset(), shape, target, 0);
    asm.word(word);
}

pub(super) fn far_branch(branch: Option<Branch>, target: &str, labels: &mut Labels<'_>, asm: &mut Assembler) {
    let (word, field) = match branch {
        None => (B, Field::Jump),
        Some(Branch(word)) if word & 0x7e00_0000 == 0x3600_0000 => (word, Field::BitBranch),
        Some(Branch(word)) => (word, Field::Branch),
    };
    put(word, code(field, Call), target, labels, asm);
}

/// `None` if the instruction is not one of these.
pub(super) fn write(
    mnemonic: &str,
    arguments: &[Argument<'_>],
    labels: &mut Labels<'_>,
    asm: &mut Assembler,
) -> Option<Assembled> {
    const LOAD_LITERAL: u32 = 0x1800_0000;
    const OF_VECTOR: u32 = 1 << 26;
    let literal = code(Field::Literal, Direct);
    let (word, shape, target) = match (mnemonic, arguments) {
        ("bl", &[Name(target)]) => (BL, code(Field::Call, Call), target),
        ("adr", &[General(to, Quad), Name(target)]) => (ADR | to.d(), code(Field::Near, Direct), target),
        ("adrp", &[General(to, Quad), Name(target)]) => (ADRP | to.d(), code(Field::Page, Direct), target),
        ("ldr", &[General(to, size), Name(target)]) => {
            (LOAD_LITERAL | u32::from(size == Quad) << 30 | to.d(), literal, target)
        }
        ("ldrsw", &[General(to, Quad), Name(target)]) => (LOAD_LITERAL | 2 << 30 | to.d(), literal, target),
        ("ldr", &[Scalar(to, scale @ 2..), Name(target)]) => {
            (LOAD_LITERAL | OF_VECTOR | (scale - 2) << 30 | to.d(), literal, target)
        }
        // There is no pool of constants: the register is set by as many instructions as that takes.
        ("ldr", &[General(to, size), Literal(value)]) if let Ok(value) = evaluate(value) => {
            asm.move_immediate(to, if size == Long { (value as u32).into() } else { value as u64 });
            return Some(Ok(()));
        }
        ("ldr", &[General(to, Quad), Literal(target)]) if is_expression(target) => {
            put(ADRP | to.d(), code(Field::Page, Direct), target, labels, asm);
            (wide(ADD) | to.d() | to.n(), code(Field::Low, Direct), target)
        }
        _ => {
            let index = arguments.iter().position(|it| matches!(it, Marked(..)))?;
            return Some(
                marked(mnemonic, arguments, index).map(|(word, shape, target)| put(word, shape, target, labels, asm)),
            );
        }
    };
    put(word, shape, target, labels, asm);
    Some(Ok(()))
}

/// An instruction whose argument at `index` has a mark such as `:lo12:`.
fn marked<'a>(mnemonic: &str, arguments: &[Argument<'a>], index: usize) -> Assembled<(u32, Shape, &'a str)> {
    const SHIFTED: u32 = 1 << 22;
    let Marked(mark, target) = arguments[index] else { unreachable!("the caller has looked") };
    let mut arguments = arguments.to_vec();
    arguments[index] = Number(0);
    let word = match (mnemonic, &arguments[..]) {
        _ if !is_expression(target) => return Err(format!("`{target}` is not an expression")),
        ("adrp", &[General(to, Quad), _]) => ADRP | to.d(),
        _ => encode(mnemonic, arguments)?,
    };
    // For an access at an unsigned offset, the logarithm of its size.
    let is_widest = word & 0x0480_0000 == 0x0480_0000;
    let scale = (word & 0x3b00_0000 == 0x3900_0000).then_some(if is_widest { 4 } else { word >> 30 });
    let thread = |field: Field| Shape::ThreadLocal(field.into());
    Ok(match (mnemonic, mark.to_ascii_lowercase().as_str(), scale) {
        ("adrp", "pg_hi21", _) => (word, code(Field::Page, Direct), target),
        ("adrp", "got", _) => (word, code(Field::GotPage, Got), target),
        ("adrp", "gottprel", _) => (word, thread(Field::ThreadOffsetPage), target),
        ("add", "lo12", _) => (word, code(Field::Low, Direct), target),
        ("add", "tprel_hi12", _) => (word | SHIFTED, thread(Field::ThreadHigh), target),
        ("add", "tprel_lo12_nc", _) => (word, thread(Field::ThreadLow), target),
        (_, "lo12", Some(scale)) => (word, code(Field::ACCESSES[scale as usize], Direct), target),
        ("ldr", "got_lo12", Some(3)) => (word, code(Field::GotLow, Got), target),
        ("ldr", "gottprel_lo12", Some(3)) => (word, thread(Field::ThreadOffsetLow), target),
        _ => return Err(MISFIT.into()),
    })
}
