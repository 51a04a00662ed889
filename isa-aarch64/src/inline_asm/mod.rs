//! AArch64's part of inline assembly: its constraints, and the instructions that `docs/inline-assembly.md` lists.

mod constraints;
mod float;
mod integer;
mod memory;
mod symbols;
mod syntax;
mod system;
#[cfg(test)]
mod tests;

pub(crate) use constraints::clobbers_link_register;

use crate::encode::opcode::{BLR, BR, RET};
use crate::encode::{Assembler, Branch, Reg};
use luffer_codegen::Size::Quad;
use luffer_codegen::assembly::{Assembled, Labels, Syntax};
use syntax::Argument::{self, General, LowBits, Name, Number};

/// The language of the GNU assembler for AArch64.
pub(crate) struct A64;

/// Fills in an opcode's fields, unless the operands do not fit it.
type Encoder = fn(u32, &[Argument<'_>]) -> Option<u32>;

const MISFIT: &str = "these operands do not fit the instruction, or this form of it is not supported";

impl Syntax for A64 {
    type Assembler = Assembler;

    const LINE_COMMENTS: &'static [&'static str] = &["//"];
    const WORD_BYTES: u32 = 4;
    const ALIGNS_BY_POWER: bool = true;
    const INSTRUCTION_BYTES: Option<u32> = Some(4);
    /// Nothing checks that the processor has an instruction, so these have nothing to allow.
    const IDLE_DIRECTIVES: &'static [&'static str] = &[".arch", ".arch_extension", ".cpu"];

    fn instruction(text: &str, labels: &mut Labels<'_>, asm: &mut Assembler) -> Assembled {
        let (mnemonic, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        let (mnemonic, arguments) = (mnemonic.to_ascii_lowercase(), syntax::arguments(rest)?);
        if let Some(words) = on_symbol(&mnemonic, &arguments) {
            words.into_iter().for_each(|word| asm.word(word));
        } else if let Some(outcome) = symbols::write(&mnemonic, &arguments, labels, asm) {
            outcome?;
        } else if let Some((branch, target)) = branch(&mnemonic, &arguments)? {
            match (branch, labels.find(target)) {
                (Some(branch), Some(label)) => asm.jump_if(branch, label),
                (None, Some(label)) => asm.jump(label),
                (_, None) => symbols::far_branch(branch, target, labels, asm),
            }
        } else {
            asm.word(encode(&mnemonic, arguments)?);
        }
        Ok(())
    }

    fn dwarf_register(name: &str) -> Option<u16> {
        const FIRST_VECTOR: u16 = 64;
        match syntax::register(name)? {
            General(register, _) => Some(register.number() as u16),
            Argument::Stack(_) => Some(31),
            Argument::Scalar(register, _) | Argument::Vector(register, _) => {
                Some(FIRST_VECTOR + register.number() as u16)
            }
            _ => None,
        }
    }
}

/// The word of an instruction that names no label.
fn encode(mnemonic: &str, mut arguments: Vec<Argument<'_>>) -> Assembled<u32> {
    let name = integer::unaliased(mnemonic, &mut arguments);
    let families = [integer::find, memory::find, system::find, float::find];
    let found = families.iter().find_map(|find| find(name));
    let (encode, opcode) = found.ok_or_else(|| format!("the instruction `{mnemonic}` is not supported"))?;
    Ok(encode(opcode, &arguments).ok_or(MISFIT)?)
}

/// The position of a word in a list of them.
fn position(list: &str, word: &str) -> Option<u32> {
    list.split(' ').position(|each| each != "-" && each.eq_ignore_ascii_case(word)).map(|index| index as u32)
}

/// A number, if it is below `end`.
fn below(value: i64, end: u32) -> Option<u32> {
    u32::try_from(value).ok().filter(|&value| value < end)
}

/// If this is a branch: its test, if it has one, and the name of its label.
fn branch<'a>(mnemonic: &str, arguments: &[Argument<'a>]) -> Assembled<Option<(Option<Branch>, &'a str)>> {
    let on_flags = mnemonic.strip_prefix("b.").or(mnemonic.strip_prefix('b')).and_then(syntax::condition);
    let if_set = |branch: Branch| if mnemonic.ends_with("nz") { branch.negated() } else { branch };
    Ok(Some(match (mnemonic, arguments) {
        ("b", &[Name(name)]) => (None, name),
        (_, &[Name(name)]) if on_flags.is_some() => (on_flags.map(Branch::on), name),
        ("cbz" | "cbnz", &[General(tested, size), Name(name)]) => (Some(if_set(Branch::if_zero(size, tested))), name),
        ("tbz" | "tbnz", &[General(tested, size), Number(bit), Name(name)]) => {
            (Some(if_set(Branch::if_clear(below(bit, size.bits()).ok_or(MISFIT)?, tested))), name)
        }
        _ if on_flags.is_some() || position("b bl br blr adr adrp cbz cbnz tbz tbnz", mnemonic).is_some() => {
            return Err(MISFIT.into());
        }
        _ => return Ok(None),
    }))
}

/// The branches through a register. An operand of the constraint `S` that may be out of reach is a register too, which
/// holds the symbol's address. These words do with that what the instruction would do with the symbol.
fn on_symbol(mnemonic: &str, arguments: &[Argument<'_>]) -> Option<Vec<u32>> {
    use crate::encode::opcode::{ADD, AND, ORR, Shift, extract, wide};
    const PAGE_BITS: u32 = 12;
    let rotate = |register: Reg, count: u32| extract(Quad, count) | register.d() | register.n() | register.m();
    Some(match (mnemonic, arguments) {
        ("b" | "br", &[General(address, Quad)]) => vec![BR | address.n()],
        ("ret", []) => vec![RET],
        ("ret", &[General(address, Quad)]) => vec![RET & !Reg::LR.n() | address.n()],
        ("bl" | "blr", &[General(address, Quad)]) => vec![BLR | address.n()],
        ("adr", &[General(to, Quad), General(address, Quad)]) => vec![wide(ORR) | to.d() | Reg::ZR.n() | address.m()],
        ("adrp", &[General(to, Quad), General(address, Quad)]) if to != Reg::ZR => {
            vec![crate::encode::immediate::logical(AND, Quad, u64::MAX << PAGE_BITS)? | to.d() | address.n()]
        }
        // No register is sure to be free, so the low bits are turned to the top of their own for a moment.
        ("add", &[General(to, Quad), General(page, Quad), LowBits(address)]) => {
            let add = wide(ADD) | Shift::Lsr.by(64 - PAGE_BITS) | to.d() | page.n() | address.m();
            vec![rotate(address, PAGE_BITS), add, rotate(address, 64 - PAGE_BITS)]
        }
        _ => return None,
    })
}
