//! The letters of AArch64's constraints, and the modifiers of its operands.

use super::A64;
use super::syntax::{self, Argument, condition};
use crate::encode::opcode::{ADD, ORR};
use crate::encode::{Reg, immediate};
use crate::inst::CLASSES;
use luffer_codegen::assembly::{Binding, Constraints, Home, Letter, fits};
use luffer_codegen::{Class, PReg, RegSet, Size};
use luffer_ir::{AssemblyRole, Function, PTR};

/// Whether a statement says that it destroys `x30`, which the function must then save.
pub(crate) fn clobbers_link_register(function: &Function) -> bool {
    let mut names = function.assembly.iter().flat_map(|assembly| &assembly.clobbers);
    names.any(|name| A64::register_named(name) == Some(Reg::LR.allocated()))
}

/// Whether one `mov` makes this number in a register of this size.
fn is_one_move(size: Size, value: i64) -> bool {
    super::integer::copy(0, &[Argument::General(Reg::x(0), size), Argument::Number(value)]).is_some()
}

impl Constraints for A64 {
    const MOST_LEFT_OPEN: usize = 8;
    const HAS_DIALECTS: bool = false;
    const LONG_LETTERS: &'static [char] = &[];
    const JUMP: &'static str = "b";

    fn letter(letter: &str) -> Option<Letter> {
        Some(match letter {
            "w" => Letter::Registers(CLASSES[Class::Vector]),
            "x" => Letter::Registers(RegSet::run(Reg::v(0).0, 16)),
            "y" => Letter::Registers(RegSet::run(Reg::v(0).0, 8)),
            "S" => Letter::Symbol(CLASSES[Class::Int]),
            // Memory has a role of its own.
            "Q" => Letter::Registers(RegSet::EMPTY),
            "I" => Letter::Immediate(|value| value >= 0 && Self::is_plain_immediate(value)),
            "J" => Letter::Immediate(|value| value <= 0 && Self::is_plain_immediate(value)),
            "K" => Letter::Immediate(|it| fits(it, 32) && immediate::logical(ORR, Size::Long, it as u64).is_some()),
            "L" => Letter::Immediate(|value| immediate::logical(ORR, Size::Quad, value as u64).is_some()),
            "M" => Letter::Immediate(|value| is_one_move(Size::Long, value)),
            "N" => Letter::Immediate(|value| is_one_move(Size::Quad, value)),
            "Z" | "z" => Letter::Immediate(|value| value == 0),
            _ => return None,
        })
    }

    fn is_plain_immediate(value: i64) -> bool {
        immediate::arithmetic(ADD, value).is_some()
    }

    fn register_named(name: &str) -> Option<PReg> {
        let number = name.strip_prefix('r').or(name.parse::<u8>().ok().map(|_| name));
        let name = number.map_or(name.into(), |number| format!("x{number}"));
        match syntax::register(&name)? {
            Argument::General(Reg::ZR, _) => None,
            Argument::General(register, _) | Argument::Scalar(register, _) | Argument::Vector(register, "") => {
                Some(register.allocated())
            }
            _ => None,
        }
    }

    /// The emitter's scratch registers hold nothing between instructions, and the frame's plan sees to `x30`.
    fn is_idle_clobber(name: &str) -> bool {
        let is_scratch = |register: PReg| [Reg::SCRATCH, Reg::SECOND_SCRATCH, Reg::LR].contains(&register.into());
        Self::register_named(name).is_some_and(is_scratch) || ["nzcv", "fpsr", "fpcr"].contains(&name)
    }

    fn flag_output(name: &str, number: usize) -> Option<String> {
        condition(name).map(|_| format!("\ncset %w{number}, {name}"))
    }

    fn set_operand(number: usize, value: usize) -> String {
        format!("mov %w{number}, #{value}")
    }

    fn spell_symbol(expression: &str, is_memory: bool, modifier: Option<char>) -> Option<String> {
        (!is_memory && matches!(modifier, None | Some('c' | 'a'))).then(|| expression.into())
    }

    fn spell(binding: &Binding, register: Option<PReg>, modifier: Option<char>) -> Option<String> {
        let Some(register) = register.map(Reg::from) else {
            let Home::Immediate(value) = binding.home else { return None };
            return Some(match (value, modifier) {
                (0, Some(size @ ('w' | 'x'))) => format!("{size}zr"),
                (_, None | Some('w' | 'x' | 'c')) => value.to_string(),
                (_, Some('n')) => value.wrapping_neg().to_string(),
                _ => return None,
            });
        };
        let number = register.number();
        Some(match (register.is_vector(), modifier) {
            (false, None | Some('a')) if binding.role == AssemblyRole::Memory || modifier.is_some() => {
                format!("[x{number}]")
            }
            _ if binding.role == AssemblyRole::Memory => return None,
            (false, None) => format!("x{number}"),
            // A symbol.
            (false, Some('c')) if binding.ty == PTR => format!("x{number}"),
            (true, None) => format!("v{number}"),
            (false, Some(size @ ('w' | 'x'))) | (true, Some(size @ ('b' | 'h' | 's' | 'd' | 'q'))) => {
                format!("{size}{number}")
            }
            _ => return None,
        })
    }

    /// No instruction reaches every place in a frame, and the atomic ones take no offset at all.
    fn spell_memory(_: PReg, _: i32, _: Option<char>) -> Option<String> {
        None
    }
}
