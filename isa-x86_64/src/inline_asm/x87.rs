//! The x87 instructions that have operands. Their suffixes and their operands' order are unlike any others'.

use super::instructions::wrong_operands;
use super::syntax::Argument::{self, Banked, Register};
use super::syntax::Bank::Stack;
use super::{Assembled, Writer};
use crate::encode::{Opcode, Reg, Size};

/// In the order of their digits. Each has a form for an integer, with an `i` after its `f`.
const ARITHMETIC: [&str; 8] = ["add", "mul", "com", "comp", "sub", "subr", "div", "divr"];

/// The other instructions on memory: their names, the opcode and the digit.
#[rustfmt::skip]
const ON_MEMORY: &[(&str, u8, u8)] = &[
    ("flds", 0xd9, 0), ("fldl", 0xdd, 0), ("fldt", 0xdb, 5), ("fsts", 0xd9, 2), ("fstl", 0xdd, 2),
    ("fstps", 0xd9, 3), ("fstpl", 0xdd, 3), ("fstpt", 0xdb, 7), ("fbld", 0xdf, 4), ("fbstp", 0xdf, 6),
    ("filds", 0xdf, 0), ("fildl", 0xdb, 0), ("fildll fildq", 0xdf, 5), ("fists", 0xdf, 2), ("fistl", 0xdb, 2),
    ("fistps", 0xdf, 3), ("fistpl", 0xdb, 3), ("fistpll fistpq", 0xdf, 7),
    ("fisttps", 0xdf, 1), ("fisttpl", 0xdb, 1), ("fisttpll fisttpq", 0xdd, 1),
    ("fldcw fldcww", 0xd9, 5), ("fnstcw fnstcww", 0xd9, 7), ("fnstsw fnstsww", 0xdd, 7),
    ("fldenv", 0xd9, 4), ("fnstenv", 0xd9, 6), ("frstor", 0xdd, 4), ("fnsave", 0xdd, 6),
];

/// The instructions on one register, and perhaps on `%st`: their names and their bytes for `%st(0)`.
#[rustfmt::skip]
const ON_REGISTER: &[(&str, u8, u8)] = &[
    ("fld", 0xd9, 0xc0), ("fxch", 0xd9, 0xc8), ("fst", 0xdd, 0xd0), ("fstp", 0xdd, 0xd8), ("ffree", 0xdd, 0xc0),
    ("ffreep", 0xdf, 0xc0), ("fcom", 0xd8, 0xd0), ("fcomp", 0xd8, 0xd8), ("fucom", 0xdd, 0xe0), ("fucomp", 0xdd, 0xe8),
    ("fcomi", 0xdb, 0xf0), ("fcomip fcompi", 0xdf, 0xf0), ("fucomi", 0xdb, 0xe8), ("fucomip fucompi", 0xdf, 0xe8),
    ("fcmovb fcmovnae", 0xda, 0xc0), ("fcmove", 0xda, 0xc8), ("fcmovbe fcmovna", 0xda, 0xd0), ("fcmovu", 0xda, 0xd8),
    ("fcmovnb fcmovae", 0xdb, 0xc0), ("fcmovne", 0xdb, 0xc8), ("fcmovnbe fcmova", 0xdb, 0xd0), ("fcmovnu", 0xdb, 0xd8),
];

fn find(table: &[(&str, u8, u8)], name: &str) -> Option<(u8, u8)> {
    table.iter().find(|row| row.0.split(' ').any(|it| it == name)).map(|row| (row.1, row.2))
}

fn digit(operation: &str) -> Option<u8> {
    ARITHMETIC.iter().position(|it| *it == operation).map(|digit| digit as u8)
}

/// For an instruction that is `fwait` and then another, that other.
pub(super) fn without_wait(name: &str) -> Option<String> {
    matches!(name, "fstcw" | "fstsw" | "fstenv" | "fsave" | "finit" | "fclex").then(|| format!("fn{}", &name[1..]))
}

fn arithmetic_on_memory(name: &str) -> Option<(u8, u8)> {
    let forms = [("fi", 's', 0xde), ("fi", 'l', 0xda), ("f", 's', 0xd8), ("f", 'l', 0xdc)];
    forms.into_iter().find_map(|(start, end, byte)| Some((byte, digit(name.strip_prefix(start)?.strip_suffix(end)?)?)))
}

/// The bytes of an instruction whose operands are these registers of the stack.
fn on_registers(name: &str, depths: &[u8]) -> Option<Assembled<[u8; 2]>> {
    if let Some((first, second)) = find(ON_REGISTER, name) {
        return Some(match *depths {
            [] if name == "fxch" || name.contains("com") => Ok([first, second + 1]),
            [depth] | [depth, 0] => Ok([first, second + depth]),
            _ => wrong_operands(),
        });
    }
    let (stem, pops) = name[1..].strip_suffix('p').map_or((&name[1..], false), |stem| (stem, true));
    // The digit follows the name whichever way the result goes, so two of the names are the reverse of Intel's.
    let second = 0xc0 + 8 * digit(stem).filter(|digit| !matches!(digit, 2 | 3))?;
    Some(match (depths, pops) {
        ([], _) => Ok([0xde, second + 1]),
        (&[depth] | &[depth, 0], false) => Ok([0xd8, second + depth]),
        (&[0, depth], false) => Ok([0xdc, second + depth]),
        (&[depth] | &[0, depth], true) => Ok([0xde, second + depth]),
        _ => wrong_operands(),
    })
}

impl Writer<'_> {
    /// `None` if the tables here have no such instruction. The name starts with `f`.
    pub(super) fn x87(&mut self, name: &str, arguments: &[Argument<'_>]) -> Option<Assembled> {
        let depths = arguments.iter().map(|it| if let Banked(Stack, depth) = *it { Some(depth) } else { None });
        match (arguments, depths.collect::<Option<Vec<u8>>>()) {
            ([] | [Register(Reg::RAX, Size::Word)], _) if name == "fnstsw" => {
                self.asm.bytes(&[0xdf, 0xe0]);
                Some(Ok(()))
            }
            (_, Some(depths)) => Some(on_registers(name, &depths)?.map(|bytes| self.asm.bytes(&bytes))),
            ([address], None) => {
                let (byte, digit) = find(ON_MEMORY, name).or_else(|| arithmetic_on_memory(name))?;
                Some(address.memory().map(|address| self.asm.unary(Opcode::new(0, 0, byte).with_digit(digit), address)))
            }
            _ => None,
        }
    }
}
