//! The letters of x86's constraints, and the modifiers of its operands.

use super::AtAndT;
use super::instructions::condition;
use super::syntax::{Argument, Bank, register_name, register_named};
use crate::encode::{Reg, Size};
use crate::inst::{CLASSES, allocated, encoded};
use luffer_codegen::assembly::{Assembled, Binding, Constraints, Home, Letter, Template};
use luffer_codegen::convention::CallingConvention;
use luffer_codegen::{Class, PReg, RegSet};
use luffer_ir::AssemblyRole;

impl Constraints for AtAndT {
    const MOST_LEFT_OPEN: usize = 7;
    const HAS_DIALECTS: bool = true;
    const LONG_LETTERS: &'static [char] = &['Y', 'W'];
    const JUMP: &'static str = "jmp";

    fn letter(letter: &str) -> Option<Letter> {
        let only = |register: Reg| Letter::Registers(RegSet::of(&[allocated(register)]));
        Some(match letter {
            "q" | "l" => Letter::Registers(CLASSES[Class::Int]),
            "R" => Letter::Registers(RegSet::run(0, 8)),
            "Q" => Letter::Registers(RegSet::run(0, 4)),
            "x" => Letter::Registers(CLASSES[Class::Vector] - CLASSES.high()),
            "v" => Letter::Registers(CLASSES[Class::Vector]),
            // `k0` cannot mask an instruction, and is never handed out.
            "k" | "Yk" => Letter::Registers(CLASSES[Class::Mask]),
            "a" | "A" => only(Reg::RAX),
            "b" => only(Reg::RBX),
            "c" => only(Reg::RCX),
            "d" => only(Reg::RDX),
            "S" => only(Reg::RSI),
            "D" => only(Reg::RDI),
            "U" => Letter::Registers(CLASSES[Class::Int] & <crate::abi::SystemV as CallingConvention>::CALLER_SAVED),
            // These have been staged, unless another letter suits the operand better.
            "f" | "t" | "u" | "y" | "G" | "C" => Letter::Registers(RegSet::EMPTY),
            "Ws" => Letter::Symbol(RegSet::EMPTY),
            "Yv" => Letter::Registers(CLASSES[Class::Vector]),
            "O" => Letter::Immediate(|value| (0..128).contains(&value)),
            "Yz" => only(Reg::xmm(0)),
            "e" => Letter::Immediate(Self::is_plain_immediate),
            "Z" => Letter::Immediate(|value| u32::try_from(value).is_ok()),
            "I" => Letter::Immediate(|value| (0..32).contains(&value)),
            "J" => Letter::Immediate(|value| (0..64).contains(&value)),
            "K" => Letter::Immediate(|value| i8::try_from(value).is_ok()),
            "L" => Letter::Immediate(|value| matches!(value, 0xff | 0xffff | 0xffff_ffff)),
            "M" => Letter::Immediate(|value| (0..4).contains(&value)),
            "N" => Letter::Immediate(|value| u8::try_from(value).is_ok()),
            _ => return None,
        })
    }

    fn is_plain_immediate(value: i64) -> bool {
        i32::try_from(value).is_ok()
    }

    fn register_named(name: &str) -> Option<PReg> {
        // GCC's own numbers.
        let numbered = name.parse().ok().and_then(|it: usize| ["ax", "dx", "cx", "bx", "si", "di", "bp", "sp"].get(it));
        match register_named(numbered.unwrap_or(&name))? {
            Argument::Register(register, _) | Argument::Vector(register) => Some(allocated(register)),
            Argument::HighByte(register) => Some(allocated(Reg(register.0 - 4))),
            Argument::Banked(Bank::Xmm | Bank::Ymm | Bank::Zmm, number) => Some(allocated(Reg::xmm(number))),
            Argument::Banked(Bank::Mask, number) => Some(allocated(Reg::mask(number))),
            _ => None,
        }
    }

    /// The x87 and MMX registers never hold a value between instructions.
    fn is_idle_clobber(name: &str) -> bool {
        Self::register_named(name) == Some(allocated(Reg::RSP))
            || ["st", "mm", "fpsr", "fpcr", "dirflag", "flags", "eflags", "redzone"]
                .iter()
                .any(|start| name.starts_with(start))
    }

    fn flag_output(name: &str, number: usize) -> Option<String> {
        condition(name).map(|_| format!("\nset{name} %b{number}\nmovzbl %b{number}, %k{number}"))
    }

    fn set_operand(number: usize, value: usize) -> String {
        format!("movl ${value}, %k{number}")
    }

    fn stage(
        template: &mut Template,
        constraints: &mut [&str],
        bindings: &[Binding],
        clobbers: &[String],
    ) -> Assembled {
        super::staging::on_x87(template, constraints, bindings, clobbers)?;
        super::staging::in_mmx(template, constraints, bindings, clobbers)
    }

    fn spell_symbol(expression: &str, is_memory: bool, modifier: Option<char>) -> Option<String> {
        Some(match modifier {
            Some('c' | 'P' | 'p') => expression.into(),
            Some('H') if is_memory => format!("{expression}+8(%rip)"),
            _ if is_memory || modifier == Some('a') => format!("{expression}(%rip)"),
            None | Some('b' | 'w' | 'k' | 'q') => format!("${expression}"),
            _ => return None,
        })
    }

    fn spell(binding: &Binding, register: Option<PReg>, modifier: Option<char>) -> Option<String> {
        let (own_size, is_memory) = (Size::within(binding.ty.bytes().into()), binding.role == AssemblyRole::Memory);
        let size = match modifier {
            Some('b') => Size::Byte,
            Some('w') => Size::Word,
            Some('k') => Size::Long,
            Some('q' | 'a' | 'A' | 'V') => Size::Quad,
            Some('z') if !is_memory => return Some(["b", "w", "l", "q"][own_size as usize].into()),
            None | Some('h' | 'H' | 'c' | 'n' | 'P' | 'p' | 'x' | 't' | 'g') => own_size,
            _ => return None,
        };
        Some(match (binding.home, register.map(encoded), modifier) {
            (Home::Immediate(value), _, Some('c' | 'P' | 'p' | 'a')) => value.to_string(),
            (Home::Immediate(value), _, Some('n')) => value.wrapping_neg().to_string(),
            (Home::Immediate(value), ..) => format!("${value}"),
            (_, Some(_), Some('A')) => format!("*{}", Self::spell(binding, register, Some('q'))?),
            (_, Some(register), Some('V')) => register_name(register, own_size),
            (_, Some(base), _) if is_memory || modifier == Some('a') => {
                format!("{}(%{})", if modifier == Some('H') { "8" } else { "" }, register_name(base, Size::Quad))
            }
            (_, Some(register), Some('h')) => format!("%{}h", ["a", "c", "d", "b"].get(usize::from(register.0))?),
            (_, Some(register), None | Some('t' | 'g'))
                if register.is_vector() && (modifier.is_some() || binding.ty.bytes() > 16) =>
            {
                let is_widest = modifier.map_or(binding.ty.bytes() > 32, |modifier| modifier == 'g');
                format!("%{}", register_name(register, size).replace('x', if is_widest { "z" } else { "y" }))
            }
            (_, Some(register), None | Some('b' | 'w' | 'k' | 'q' | 'x' | 'P')) => {
                format!("%{}", register_name(register, size))
            }
            _ => return None,
        })
    }

    fn spell_memory(base: PReg, offset: i32, modifier: Option<char>) -> Option<String> {
        let high = if modifier == Some('H') { 8 } else { 0 };
        Some(format!("{}(%{})", offset + high, register_name(encoded(base), Size::Quad)))
    }
}
