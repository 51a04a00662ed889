//! Reads a statement's constraints and clobbers, and decides where each operand may be.

use super::instructions::condition;
use super::syntax::{Argument, register_name, register_named, without_comments};
use super::{Assembled, assemble, template};
use crate::abi::CALLEE_SAVED;
use crate::encode::{Assembler, Reg, Size};
use crate::inst::{allocated, encoded};
use luffer_codegen::{Class, RegSet};
use luffer_ir::{AssemblyRole, Definition, F80, Function, I128, Inst, Slot, Type, Value};

/// GCC's limit.
const MAX_OPERANDS: usize = 30;
/// With more registers than this in play, the trial choice is kept, so that no allocator can run out.
const MOST_LEFT_OPEN: usize = 7;

/// Where an operand is while the statement runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Home {
    /// In any register of this one's class. It is the trial choice.
    Open(Reg),
    Fixed(Reg),
    /// An input, in the register of the output with this number.
    Tied(usize),
    Immediate(i64),
    /// Memory at this offset in a slot, which is named from the frame's register for want of another.
    Frame(Slot, i32),
    /// The text does not need it.
    Nowhere,
}

impl Home {
    /// The operand's own register, or the trial choice of it.
    pub fn register(self) -> Option<Reg> {
        if let Home::Open(register) | Home::Fixed(register) = self { Some(register) } else { None }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Binding {
    pub role: AssemblyRole,
    pub input: Option<Value>,
    pub output: Option<Value>,
    pub ty: Type,
    pub home: Home,
}

/// One `asm` instruction that is known to assemble.
#[derive(Clone, Debug)]
pub(crate) struct Statement {
    pub inst: Inst,
    pub bindings: Vec<Binding>,
    pub clobbers: RegSet,
    /// There are no instructions and no register is named, so the operands need no registers and pass through.
    pub is_empty: bool,
    template: String,
}

/// What a constraint allows, before registers are chosen.
#[derive(Clone, Copy, PartialEq)]
enum Wish {
    Among(RegSet),
    Settled(Home),
}

const GENERAL: RegSet = RegSet::from_masks(0xffff, 0);
const VECTORS: RegSet = RegSet::from_masks(0, 0xffff);

impl Statement {
    /// `available` is what the function's allocator may hand out.
    pub fn new(function: &Function, inst: Inst, available: RegSet) -> Assembled<Self> {
        let assembly = &function.assembly[function.data(inst).immediate() as usize];
        if assembly.operands.len() > MAX_OPERANDS {
            return Err(format!("there are more operands than the limit of {MAX_OPERANDS}"));
        }
        let (mut inputs, mut outputs) = (function.operands(inst).iter().copied(), function.results(inst));
        let bindings = assembly.operands.iter().map(|operand| {
            let input = operand.role.takes_operand().then(|| inputs.next()).flatten();
            let output = operand.role.gives_result().then(|| outputs.next()).flatten();
            let ty = function.type_of(output.or(input).expect("every role has an operand or a result"));
            Binding { role: operand.role, input, output, ty, home: Home::Nowhere }
        });
        let clobbers = assembly
            .clobbers
            .iter()
            .try_fold(RegSet::EMPTY, |set, name| clobber(name, available).map(|one| set | one))?;
        let mut statement =
            Self { inst, bindings: bindings.collect(), clobbers, is_empty: false, template: assembly.template.clone() };
        let constraints: Vec<&str> =
            assembly.operands.iter().map(|operand| operand.constraint.split(',').next().unwrap_or_default()).collect();
        statement.choose_homes(function, &constraints, available)?;

        let mut scratch = Assembler::default();
        scratch.reset(0);
        statement.write(&mut scratch, |number| statement.bindings[number].home.register(), |_| (Reg::RSP, 0))?;
        Ok(statement)
    }

    fn choose_homes(&mut self, function: &Function, constraints: &[&str], available: RegSet) -> Assembled {
        for (number, constraint) in constraints.iter().enumerate() {
            if let Some(name) = constraint.strip_prefix("@cc").filter(|name| condition(name).is_some()) {
                self.template += &format!("\nset{name} %b{number}\nmovzbl %b{number}, %k{number}");
            }
        }
        let mut is_named = vec![false; constraints.len()];
        let text = template::expand(&self.template, &mut |number, _| {
            *is_named.get_mut(number).ok_or_else(|| format!("there is no operand %{number}"))? = true;
            Ok("0".into())
        })?;
        let wishes = constraints
            .iter()
            .zip(&self.bindings)
            .map(|(constraint, binding)| self.wish(function, constraint, binding));
        let mut wishes = wishes.collect::<Assembled<Vec<Wish>>>()?;
        let keeps_type = |(wish, binding): (&Wish, &Binding)| !matches!(*wish, Wish::Settled(Home::Tied(output)) if self.bindings[output].ty != binding.ty);
        // Through a register that it names, even a statement without instructions reads, passes on or saves a value.
        let fits_registers = self.bindings.iter().all(|binding| !matches!(binding.ty, F80 | I128));
        let names_register = wishes.iter().any(|wish| matches!(wish, Wish::Among(choices) if choices.len() == 1));
        self.is_empty = without_comments(&text).trim().is_empty()
            && wishes.iter().zip(&self.bindings).all(keeps_type)
            && !names_register
            && (self.clobbers.is_empty() || !fits_registers);
        for ((wish, binding), is_named) in wishes.iter_mut().zip(&self.bindings).zip(is_named) {
            if matches!(wish, Wish::Among(_)) && (self.is_empty || (binding.role == AssemblyRole::Memory && !is_named))
            {
                *wish = Wish::Settled(Home::Nowhere);
            } else if !self.is_empty && matches!(binding.ty, F80 | I128) {
                return Err(format!("an operand of type {} is not supported in a register", binding.ty));
            }
        }
        if self.assign(&wishes, available).is_err() {
            for (wish, binding) in
                wishes.iter_mut().zip(&self.bindings).filter(|(_, it)| it.role == AssemblyRole::Memory)
            {
                if let Some(Definition::Slot(slot, offset @ 0..0x1_0000)) =
                    binding.input.map(|it| function.definition(it))
                {
                    *wish = Wish::Settled(Home::Frame(slot, offset as i32));
                }
            }
            self.assign(&wishes, available)?;
        }
        let in_play = self.clobbers.len() + wishes.iter().filter(|wish| matches!(wish, Wish::Among(_))).count();
        // Whether a high byte register can be encoded depends on the other operands' registers.
        let has_high_byte = self.template.contains("%h")
            || ["%ah", "%bh", "%ch", "%dh"].iter().any(|name| text.to_ascii_lowercase().contains(name));
        for binding in self.bindings.iter_mut().filter(|_| in_play > MOST_LEFT_OPEN || has_high_byte) {
            if let Home::Open(register) = binding.home {
                binding.home = Home::Fixed(register);
            }
        }
        Ok(())
    }

    fn wish(&self, function: &Function, constraint: &str, binding: &Binding) -> Assembled<Wish> {
        let only = |register: Reg| RegSet::EMPTY.with(allocated(register));
        if binding.role == AssemblyRole::Memory || constraint.strip_prefix("@cc").and_then(condition).is_some() {
            return Ok(Wish::Among(GENERAL));
        }
        if let Some(name) = constraint.strip_prefix('{') {
            let named = any_register(name.trim_end_matches('}').trim_start_matches('%'));
            return named
                .map(|register| Wish::Among(only(register)))
                .ok_or_else(|| format!("the register `{constraint}` is not supported"));
        }
        if let Ok(number) = constraint.parse::<usize>() {
            let is_output = self.bindings.get(number).is_some_and(|other| other.input.is_none());
            let is_valid = is_output && binding.role == AssemblyRole::Input;
            return if is_valid {
                Ok(Wish::Settled(Home::Tied(number)))
            } else {
                Err(format!("the constraint `{number}` must name an output"))
            };
        }
        let constant = binding
            .input
            .filter(|_| binding.output.is_none() && binding.ty.is_int())
            .and_then(|input| function.signed_constant(input));
        let mut registers = RegSet::EMPTY;
        for letter in constraint.chars() {
            registers |= match letter {
                _ if constant.is_some_and(|constant| allows_immediate(letter, constant, constraint)) => {
                    return Ok(Wish::Settled(Home::Immediate(constant.unwrap_or_default())));
                }
                'r' | 'q' | 'l' | 'p' | 'g' | 'X' => GENERAL,
                'R' => RegSet::from_masks(0xff, 0),
                'Q' => RegSet::from_masks(0xf, 0),
                'x' | 'v' => VECTORS,
                'a' | 'A' => only(Reg::RAX),
                'b' => only(Reg::RBX),
                'c' => only(Reg::RCX),
                'd' => only(Reg::RDX),
                'S' => only(Reg::RSI),
                'D' => only(Reg::RDI),
                'i' | 'n' | 'e' | 'Z' | 'I'..='N' | 'm' | 'o' | 'V' | '<' | '>' | 'E' | 'F' | '?' | '!' | '*' => {
                    RegSet::EMPTY
                }
                _ => return Err(format!("the constraint `{letter}` is not supported")),
            };
        }
        let own_class = registers.in_class(if binding.ty.lane().is_float() || binding.ty.is_vector() {
            Class::Vector
        } else {
            Class::Int
        });
        match own_class.is_empty() {
            _ if registers.is_empty() => {
                Err(format!("the operand of the constraint `{constraint}` is not a constant in its range"))
            }
            true if binding.ty.is_vector() && constraint.contains(['g', 'X']) => Ok(Wish::Among(VECTORS)),
            true if binding.ty.is_vector() => Err(format!("a vector does not fit the constraint `{constraint}`")),
            true => Ok(Wish::Among(registers)),
            false => Ok(Wish::Among(own_class)),
        }
    }

    /// Gives out trial registers, to the operands with the fewest choices first. An input and a plain output may
    /// share one only if they must.
    fn assign(&mut self, wishes: &[Wish], available: RegSet) -> Assembled {
        let mut order: Vec<usize> = (0..wishes.len()).collect();
        order.sort_by_key(|&number| if let Wish::Among(set) = wishes[number] { set.len() } else { 0 });
        let (mut read, mut written) = (self.clobbers, self.clobbers);
        for number in order {
            let ties = wishes.iter().filter(|&&wish| wish == Wish::Settled(Home::Tied(number))).count();
            let binding = &mut self.bindings[number];
            let choices = match wishes[number] {
                _ if ties > 1 => return Err(format!("two inputs are tied to the output %{number}")),
                Wish::Among(choices) => choices & available,
                Wish::Settled(home) => {
                    binding.home = home;
                    continue;
                }
            };
            let (reads, writes) = (binding.role != AssemblyRole::Output || ties > 0, binding.output.is_some());
            let is_forced = choices.len() == 1;
            let is_free = |register| {
                !((reads || !is_forced) && read.contains(register)
                    || (writes || !is_forced) && written.contains(register))
            };
            let free = choices
                .iter()
                .filter(|&register| is_free(register))
                .min_by_key(|&register| CALLEE_SAVED.contains(register));
            let register = free.ok_or_else(|| format!("no register is left for the operand %{number}"))?;
            (read, written) =
                (if reads { read.with(register) } else { read }, if writes { written.with(register) } else { written });
            let is_open = matches!(wishes[number], Wish::Among(GENERAL | VECTORS));
            binding.home = if is_open { Home::Open(encoded(register)) } else { Home::Fixed(encoded(register)) };
        }
        Ok(())
    }

    /// The value that an operand's register holds on entry.
    pub fn input_for(&self, number: usize) -> Option<Value> {
        let tied = || self.bindings.iter().find(|other| other.home == Home::Tied(number))?.input;
        self.bindings[number].input.or_else(tied)
    }

    /// The registers that it names outright.
    pub fn named_registers(&self) -> RegSet {
        self.bindings.iter().fold(self.clobbers, |set, binding| {
            if let Home::Fixed(register) = binding.home { set.with(allocated(register)) } else { set }
        })
    }

    /// Assembles it, given the register of each operand that has one of its own, and where each slot is. Gives the
    /// alignment that it needs.
    pub fn write(
        &self,
        asm: &mut Assembler,
        register_of: impl Fn(usize) -> Option<Reg>,
        place_of: impl Fn(Slot) -> (Reg, i32),
    ) -> Assembled<u32> {
        if self.is_empty {
            return Ok(1);
        }
        let text = template::expand(&self.template, &mut |number, modifier| {
            let binding = &self.bindings[number];
            if let Home::Frame(slot, offset) = binding.home {
                let ((base, start), high) = (place_of(slot), if modifier == Some('H') { 8 } else { 0 });
                return Ok(format!("{}(%{})", start + offset + high, register_name(base, Size::Quad)));
            }
            let register = register_of(if let Home::Tied(output) = binding.home { output } else { number });
            binding.spell(register, modifier).ok_or_else(|| {
                format!("the modifier `{}` does not fit the operand %{number}", modifier.unwrap_or_default())
            })
        })?;
        assemble(&text, asm)
    }
}

impl Binding {
    fn spell(&self, register: Option<Reg>, modifier: Option<char>) -> Option<String> {
        let own_size = Size::within(self.ty.bytes().into());
        let size = match modifier {
            Some('b') => Size::Byte,
            Some('w') => Size::Word,
            Some('k') => Size::Long,
            Some('q' | 'a') => Size::Quad,
            Some('z') if self.role != AssemblyRole::Memory => {
                return Some(["b", "w", "l", "q"][own_size as usize].into());
            }
            None | Some('h' | 'H' | 'c' | 'n' | 'P' | 'p' | 'x') => own_size,
            _ => return None,
        };
        Some(match (self.home, register, modifier) {
            (Home::Immediate(value), _, Some('c' | 'P' | 'p' | 'a')) => value.to_string(),
            (Home::Immediate(value), _, Some('n')) => value.wrapping_neg().to_string(),
            (Home::Immediate(value), ..) => format!("${value}"),
            (_, Some(base), _) if self.role == AssemblyRole::Memory || modifier == Some('a') => {
                format!("{}(%{})", if modifier == Some('H') { "8" } else { "" }, register_name(base, Size::Quad))
            }
            (_, Some(register), Some('h')) => format!("%{}h", ["a", "c", "d", "b"].get(usize::from(register.0))?),
            (_, Some(register), None | Some('b' | 'w' | 'k' | 'q' | 'x' | 'P')) => {
                format!("%{}", register_name(register, size))
            }
            _ => return None,
        })
    }
}

/// Where a register is allowed too, only what instructions can hold is taken as an immediate.
fn allows_immediate(letter: char, value: i64, constraint: &str) -> bool {
    match letter {
        'i' | 'n' => i32::try_from(value).is_ok() || !constraint.contains(['r', 'q']),
        'e' | 'g' | 'X' => i32::try_from(value).is_ok(),
        'Z' => u32::try_from(value).is_ok(),
        'I' => (0..32).contains(&value),
        'J' => (0..64).contains(&value),
        'K' => i8::try_from(value).is_ok(),
        'L' => matches!(value, 0xff | 0xffff),
        'M' => (0..4).contains(&value),
        'N' => u8::try_from(value).is_ok(),
        _ => false,
    }
}

fn any_register(name: &str) -> Option<Reg> {
    match register_named(&name.replace("ymm", "xmm"))? {
        Argument::Register(register, _) | Argument::Vector(register) => Some(register),
        Argument::HighByte(register) => Some(Reg(register.0 - 4)),
        _ => None,
    }
}

/// The x87 and MMX registers never hold a value between instructions.
fn clobber(name: &str, available: RegSet) -> Assembled<RegSet> {
    match any_register(name) {
        Some(Reg::RSP) => Ok(RegSet::EMPTY),
        Some(register) if available.contains(allocated(register)) => Ok(RegSet::EMPTY.with(allocated(register))),
        Some(_) => Err(format!("`{name}` cannot be clobbered: this function's frame needs it")),
        None if ["st", "mm", "fpsr", "dirflag", "flags", "cc", "memory"]
            .iter()
            .any(|start| name.starts_with(start)) =>
        {
            Ok(RegSet::EMPTY)
        }
        None => Err(format!("the clobber `{name}` is not supported")),
    }
}
