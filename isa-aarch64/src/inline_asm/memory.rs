//! Loads, stores and atomics.

use super::syntax::Argument::{self, Close, Extended, General, Name, Number, Open, Scalar, Shifted, Steps};
use super::{Encoder, below, position};
use crate::encode::Reg;
use crate::encode::opcode::*;
use luffer_codegen::Size::{self, Long, Quad};

/// What a mnemonic says of a plain access. These stand for its opcode, with the size in bytes if that is named.
const LOADS: u32 = 1 << 8;
const SIGNED: u32 = 1 << 9;
/// `ldur` of one register, or `ldnp` of two.
const OTHER_FORM: u32 = 1 << 10;
const BYTES: u32 = 0xff;

/// In an atomic's opcode, in a field that is yet to be filled: its mnemonic ends in `b` or `h`.
const NAMES_SIZE: u32 = 1;
const LDAPR: u32 = 0x38bf_c000;
const LDXP: u32 = 0x887f_0000;
const STXP: u32 = 0x8820_0000;
const CASP: u32 = 0x0820_7c00;

pub(super) fn find(name: &str) -> Option<(Encoder, u32)> {
    let narrow = |suffix: char, size: Size| {
        let (encoder, opcode) = atomic(name.strip_suffix(suffix)?)?;
        Some((encoder, of_size(opcode, size) | NAMES_SIZE))
    };
    plain(name).or(of_pair(name)).or(atomic(name)).or(narrow('b', Size::Byte)).or(narrow('h', Size::Word))
}

fn plain(name: &str) -> Option<(Encoder, u32)> {
    if name == "prfm" {
        return Some((prefetch, 0));
    }
    let (direction, rest) = name.split_at_checked(2)?;
    let forms: [(&str, Encoder, u32); 4] =
        [("r", single, 0), ("ur", single, OTHER_FORM), ("p", pair, 0), ("np", pair, OTHER_FORM)];
    let (form, encoder, variant) = forms.into_iter().find(|form| rest.starts_with(form.0))?;
    let size = match (direction, form, &rest[form.len()..]) {
        (_, _, "") => 0,
        (_, "r" | "ur", "b") => 1,
        (_, "r" | "ur", "h") => 2,
        ("ld", "r" | "ur", "sb") => SIGNED | 1,
        ("ld", "r" | "ur", "sh") => SIGNED | 2,
        ("ld", "r" | "ur" | "p", "sw") => SIGNED | 4,
        _ => return None,
    };
    Some((encoder, (position("st ld", direction)? * LOADS) | variant | size))
}

/// The access of a register that a mnemonic means.
fn transfer(kind: u32, register: Argument<'_>) -> Option<(Transfer, Reg)> {
    /// Makes a signed load extend to 32 bits.
    const TO_WORD: u32 = 1 << 22;
    let plain = if kind & LOADS != 0 { Transfer::load } else { Transfer::store };
    let signed = |bytes: u32| Transfer::load_signed(Size::within(bytes.into()));
    Some(match (register, kind & BYTES, kind & SIGNED != 0) {
        (Scalar(register, scale), 0, _) => (plain(true, 1 << scale), register),
        (General(register, size), 0, _) => (plain(false, size.bytes()), register),
        (General(register, Long), bytes, false) => (plain(false, bytes), register),
        (General(register, Quad), bytes, true) => (signed(bytes), register),
        (General(register, Long), bytes @ ..4, true) => (Transfer(signed(bytes).0 | TO_WORD), register),
        _ => return None,
    })
}

/// When the base of an address moves.
#[derive(PartialEq)]
enum Step {
    Never,
    Before,
    After,
}

/// An address that has no index: its base, its offset or step, and which that is.
fn displaced(address: &[Argument<'_>]) -> Option<(Reg, i32, Step)> {
    let (base, offset, step) = match *address {
        [Open(base), Close] => (base, 0, Step::Never),
        [Open(base), Number(offset), Close] => (base, offset, Step::Never),
        [Open(base), Number(offset), Close, Steps] => (base, offset, Step::Before),
        [Open(base), Close, Number(offset)] => (base, offset, Step::After),
        _ => return None,
    };
    Some((base, offset.try_into().ok()?, step))
}

/// The word, less its field D, that accesses any address.
fn access(transfer: Transfer, address: &[Argument<'_>]) -> Option<u32> {
    let [Open(base), General(index, size), ref how @ .., Close] = *address else {
        let (base, offset, step) = displaced(address)?;
        let word = match step {
            Step::Never => transfer.at(offset),
            Step::Before => transfer.after_stepping(offset),
            Step::After => transfer.then_stepping(offset),
        };
        return Some(word? | base.n());
    };
    let (extend, count) = match *how {
        [] => (Extend::NONE, None),
        [Shifted(Shift::Lsl, count)] => (Extend::NONE, Some(count)),
        [Extended(extend, count)] => (extend, count),
        _ => return None,
    };
    let is_scaled = count == Some(transfer.scale().into());
    let fits = extend.from == size && (is_scaled || count.unwrap_or(0) == 0);
    fits.then(|| transfer.indexed(extend, is_scaled) | base.n() | index.m())
}

fn single(kind: u32, arguments: &[Argument<'_>]) -> Option<u32> {
    /// Tells a step after the access from no step.
    const STEPS: u32 = 1 << 10;
    let (transfer, register) = transfer(kind, *arguments.first()?)?;
    if kind & OTHER_FORM == 0 {
        return Some(access(transfer, &arguments[1..])? | register.d());
    }
    let (base, offset, Step::Never) = displaced(&arguments[1..])? else { return None };
    Some(transfer.then_stepping(offset)? & !STEPS | base.n() | register.d())
}

fn pair(kind: u32, arguments: &[Argument<'_>]) -> Option<u32> {
    /// Tells `ldp` at an offset from `ldnp`.
    const TEMPORAL: u32 = 1 << 24;
    let [first, second, ref address @ ..] = *arguments else { return None };
    let ((transfer, first), (other, second)) = (transfer(kind, first)?, transfer(kind, second)?);
    let (base, offset, step) = displaced(address).filter(|_| transfer == other)?;
    let word = match (step, kind & OTHER_FORM != 0) {
        (Step::Never, true) => transfer.pair_at(offset)? & !TEMPORAL,
        (Step::Never, false) => transfer.pair_at(offset)?,
        (Step::Before, false) => transfer.pair_after_stepping(offset)?,
        (Step::After, false) => transfer.pair_then_stepping(offset)?,
        _ => return None,
    };
    Some(word | first.d() | second.a() | base.n())
}

fn prefetch(_: u32, arguments: &[Argument<'_>]) -> Option<u32> {
    let operation = match *arguments.first()? {
        Number(operation) => below(operation, 32)?,
        Name(name) => {
            let (kind, level) = (position("pld pli pst", name.get(..3)?)?, position("l1 l2 l3", name.get(3..5)?)?);
            kind << 3 | level << 1 | position("keep strm", name.get(5..)?)?
        }
        _ => return None,
    };
    Some(access(Transfer::PREFETCH, &arguments[1..]).filter(|_| arguments.last() == Some(&Close))? | operation)
}

/// `opcode` with the bits for the ordering that a suffix names.
fn ordered(opcode: u32, suffix: &str, acquires: u32, releases: u32) -> Option<u32> {
    let index = position(" a l al", suffix)?;
    Some(opcode | ((index & 1) * acquires) | ((index >> 1) * releases))
}

fn of_pair(name: &str) -> Option<(Encoder, u32)> {
    Some(match name {
        "ldxp" | "ldaxp" => (load_exclusive_pair, LDXP | if name == "ldxp" { 0 } else { ORDERED }),
        "stxp" | "stlxp" => (store_exclusive_pair, STXP | if name == "stxp" { 0 } else { ORDERED }),
        _ => (compare_pair, ordered(CASP, name.strip_prefix("casp")?, CAS_ACQUIRES, ORDERED)?),
    })
}

/// An atomic access of one register, by its name without a size.
fn atomic(name: &str) -> Option<(Encoder, u32)> {
    let updating = |opcode: u32, suffix: &str| ordered(opcode, suffix, UPDATE_ACQUIRES, UPDATE_RELEASES);
    let operation = |rest: &str| {
        let mut operations = (0..).zip(["add", "clr", "eor", "set", "smax", "smin", "umax", "umin"]);
        operations.find_map(|(number, operation)| updating(LDADD | number << 12, rest.strip_prefix(operation)?))
    };
    Some(match name {
        _ if let Some(index) = position("ldar stlr ldapr ldxr ldaxr", name) => {
            (whole, [LDAR, STLR, LDAPR, LDXR, LDXR | ORDERED][index as usize])
        }
        "stxr" => (store_exclusive, STXR),
        "stlxr" => (store_exclusive, STXR | ORDERED),
        _ if let Some(rest) = name.strip_prefix("cas") => (update, ordered(CAS, rest, CAS_ACQUIRES, ORDERED)?),
        _ if let Some(rest) = name.strip_prefix("swp") => (update, updating(SWP, rest)?),
        _ if let Some(rest) = name.strip_prefix("ld") => (update, operation(rest)?),
        _ => (update_unseen, operation(name.strip_prefix("st")?).filter(|opcode| opcode & UPDATE_ACQUIRES == 0)?),
    })
}

/// The field of an address that is a register alone.
fn base(address: &[Argument<'_>]) -> Option<u32> {
    if let (base, 0, Step::Never) = displaced(address)? { Some(base.n()) } else { None }
}

fn whole(opcode: u32, arguments: &[Argument<'_>]) -> Option<u32> {
    let [General(register, size), ref address @ ..] = *arguments else { return None };
    let word = match opcode & NAMES_SIZE {
        0 => of_size(opcode, size),
        _ => (size == Long).then_some(opcode & !NAMES_SIZE)?,
    };
    Some(word | register.d() | base(address)?)
}

fn store_exclusive(opcode: u32, arguments: &[Argument<'_>]) -> Option<u32> {
    let [General(status, Long), ref rest @ ..] = *arguments else { return None };
    whole(opcode | status.m(), rest)
}

fn update(opcode: u32, arguments: &[Argument<'_>]) -> Option<u32> {
    let [General(operand, size), General(_, own), ..] = *arguments else { return None };
    whole(opcode | operand.m(), &arguments[1..]).filter(|_| own == size)
}

fn update_unseen(opcode: u32, arguments: &[Argument<'_>]) -> Option<u32> {
    let [operand @ General(_, size), ref address @ ..] = *arguments else { return None };
    update(opcode, &[&[operand, General(Reg::ZR, size)], address].concat())
}

fn load_exclusive_pair(opcode: u32, arguments: &[Argument<'_>]) -> Option<u32> {
    let [General(first, size), General(second, own), ref address @ ..] = *arguments else { return None };
    (own == size).then_some(opcode | u32::from(size == Quad) << 30 | first.d() | second.a() | base(address)?)
}

fn store_exclusive_pair(opcode: u32, arguments: &[Argument<'_>]) -> Option<u32> {
    let [General(status, Long), ref rest @ ..] = *arguments else { return None };
    load_exclusive_pair(opcode | status.m(), rest)
}

fn compare_pair(opcode: u32, arguments: &[Argument<'_>]) -> Option<u32> {
    // Operands that the allocator may place are tried in the last registers, where they must not be a pair by chance.
    let even_pair = |pair: &[Argument<'_>]| match *pair {
        [General(first @ Reg(..18), size), second] if first.0 % 2 == 0 && second == General(Reg(first.0 + 1), size) => {
            Some((first, size))
        }
        _ => None,
    };
    let ((expected, size), (new, own)) = (even_pair(arguments.get(..2)?)?, even_pair(arguments.get(2..4)?)?);
    (own == size).then_some(opcode | u32::from(size == Quad) << 30 | expected.m() | new.d() | base(&arguments[4..])?)
}
