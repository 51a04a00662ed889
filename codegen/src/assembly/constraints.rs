//! Reads a statement's constraints and clobbers, and decides where each operand may be.

use super::binding::{Binding, Home};
use super::lines::statements;
use super::{Assembled, SCRATCH, Syntax, Template};
use crate::register::{Class, PReg, RegSet, Registers};
use crate::{Environment, RelocationModel};
use luffer_ir::assembly::{GOTO_CONSTRAINT, NAME_CONSTRAINT};
use luffer_ir::{AssemblyRole, Definition, F80, I128, PTR, sort_by_number};

/// Memory is named from the frame's register only within this many bytes of its slot's start.
const MOST_FRAME_OFFSET: i64 = 0xffff;

/// What one letter of a constraint allows.
#[derive(Clone, Copy, Debug)]
pub enum Letter {
    /// One of these registers.
    Registers(RegSet),
    /// A constant, if it passes this test.
    Immediate(fn(i64) -> bool),
    /// A symbol's address. Where code cannot reach that directly, it may be in one of these registers.
    Symbol(RegSet),
}

/// A target's constraints, and how it spells operands.
pub trait Constraints: Syntax {
    /// With more registers than this in play, the trial choice is kept, so that no allocator can run out.
    const MOST_LEFT_OPEN: usize;
    /// Whether a template may choose between dialects with `{a|b}`. Otherwise braces are text.
    const HAS_DIALECTS: bool;
    /// The characters that start a constraint of two.
    const LONG_LETTERS: &[char];

    /// What a letter means, beyond those that every target has.
    fn letter(letter: &str) -> Option<Letter>;

    /// Whether instructions commonly take this number in place of a register.
    fn is_plain_immediate(value: i64) -> bool;

    /// The register that a constraint or a clobber names.
    fn register_named(name: &str) -> Option<PReg>;

    /// Whether a clobber names what the allocators keep nothing in.
    fn is_idle_clobber(name: &str) -> bool;

    /// A template that sets the operand `number` to whether `condition` holds, for the constraint `@cc<condition>`.
    fn flag_output(condition: &str, number: usize) -> Option<String>;

    /// The mnemonic of a jump.
    const JUMP: &str;

    /// A template that sets the operand `number` to a small value, and leaves the flags alone.
    fn set_operand(number: usize, value: usize) -> String;

    /// Serves the constraints whose registers no allocator knows: asks for others in their place, and adds the lines
    /// that move the values there and back.
    fn stage(_: &mut Template, _constraints: &mut [&str], _: &[Binding], _clobbers: &[String]) -> Assembled {
        Ok(())
    }

    /// The text of an operand that is the address with this expression, or the memory there.
    fn spell_symbol(expression: &str, is_memory: bool, modifier: Option<char>) -> Option<String>;

    /// The text of an operand that is not in the frame, unless the modifier does not fit it.
    fn spell(binding: &Binding, register: Option<PReg>, modifier: Option<char>) -> Option<String>;

    /// The text of the memory at `offset` from `base`, if instructions take any offset.
    fn spell_memory(base: PReg, offset: i32, modifier: Option<char>) -> Option<String>;
}

/// What a constraint allows, before registers are chosen.
#[derive(Clone, Copy, PartialEq)]
enum Wish {
    Among(RegSet),
    Settled(Home),
}

/// The registers that a list of clobbers takes from the allocator.
pub(super) fn clobbers<T: Constraints>(names: &[String], registers: Registers) -> Assembled<RegSet> {
    names.iter().try_fold(RegSet::EMPTY, |set, name| match T::register_named(name) {
        _ if name == "cc" || name == "memory" || T::is_idle_clobber(name) => Ok(set),
        Some(register) if registers.allocatable.contains(register) => Ok(set.with(register)),
        // The function keeps nothing there.
        Some(register) if registers.classes.of(register) != Class::Int => Ok(set),
        Some(_) => Err(format!("`{name}` cannot be clobbered: this function's frame needs it")),
        None => Err(format!("the clobber `{name}` is not supported")),
    })
}

/// Finds homes for the operands of one statement.
pub(super) struct Housing<'a> {
    pub environment: &'a Environment<'a>,
    pub bindings: &'a mut [Binding],
    pub clobbers: RegSet,
    pub registers: Registers,
}

impl Housing<'_> {
    /// Returns whether the statement is empty, so that its operands need no registers.
    pub fn choose<T: Constraints>(&mut self, template: &Template, constraints: &[&str]) -> Assembled<bool> {
        let mut is_named = vec![false; constraints.len()];
        for (number, _) in template.operands().filter(|&(_, modifier)| modifier != Some(SCRATCH)) {
            *is_named.get_mut(number).ok_or_else(|| format!("there is no operand %{number}"))? = true;
        }
        let text = template.expand("0", &mut |_, _| Ok("0".into()))?;
        let wish = |(number, &constraint): (usize, &&str)| {
            let is_bare = |(named, modifier)| named == number && matches!(modifier, Some('c' | 'p' | 'P'));
            // Another section's data can hold only the symbol itself.
            let wants_name =
                if constraint == "X" { template.operands().any(is_bare) } else { text.contains("section") };
            self.wish::<T>(constraint, &self.bindings[number], wants_name)
        };
        let mut wishes = constraints.iter().enumerate().map(wish).collect::<Assembled<Vec<Wish>>>()?;
        let is_empty = statements::<T>(&text).is_empty() && self.can_pass_through(&wishes);
        for ((wish, binding), is_named) in wishes.iter_mut().zip(&*self.bindings).zip(is_named) {
            if matches!(wish, Wish::Among(_)) && (is_empty || (binding.role == AssemblyRole::Memory && !is_named)) {
                *wish = Wish::Settled(Home::Nowhere);
            } else if !is_empty && !fits_a_register(binding) && !self.is_extended_float(*wish, binding) {
                return Err(format!("an operand of type {} is not supported in a register", binding.ty));
            }
        }
        if self.assign(&wishes).is_err() {
            self.name_memory_directly::<T>(&mut wishes);
            self.assign(&wishes)?;
        }
        let in_play = self.clobbers.len() + wishes.iter().filter(|wish| matches!(wish, Wish::Among(_))).count();
        if in_play > T::MOST_LEFT_OPEN {
            self.bindings.iter_mut().for_each(Binding::keep_trial_choice);
        }
        Ok(is_empty)
    }

    /// Through a register that it names, even a statement without instructions reads, passes on or saves a value.
    fn can_pass_through(&self, wishes: &[Wish]) -> bool {
        let passes = |(wish, binding): (&Wish, &Binding)| match *wish {
            Wish::Among(choices) => choices.len() != 1,
            Wish::Settled(Home::Tied(output)) => self.bindings[output].ty == binding.ty,
            Wish::Settled(_) => true,
        };
        wishes.iter().zip(&*self.bindings).all(passes)
            && (self.clobbers.is_empty() || !self.bindings.iter().all(fits_a_register))
    }

    /// An `f80` rests in a vector register.
    fn is_extended_float(&self, wish: Wish, binding: &Binding) -> bool {
        let in_general = matches!(wish, Wish::Among(set) if !(set & self.registers.classes[Class::Int]).is_empty());
        binding.ty == F80 && !in_general
    }

    /// Frees the registers that would only hold the addresses of slots and symbols.
    fn name_memory_directly<T: Constraints>(&self, wishes: &mut [Wish]) {
        let is_unnamed = |wish: &Wish| *wish == Wish::Settled(Home::Nowhere);
        for (wish, binding) in wishes.iter_mut().zip(&*self.bindings).filter(|(wish, _)| !is_unnamed(wish)) {
            let address = binding.input.filter(|_| binding.role == AssemblyRole::Memory);
            *wish = Wish::Settled(match address.map(|it| self.environment.function.definition(it)) {
                Some(Definition::Slot(slot, offset)) if (0..=MOST_FRAME_OFFSET).contains(&offset) => {
                    Home::Frame(slot, offset as i32)
                }
                Some(Definition::Symbol(symbol, offset))
                    if self.environment.is_direct(symbol) && T::spell_symbol("", true, None).is_some() =>
                {
                    Home::Symbol(symbol, offset)
                }
                _ => continue,
            });
        }
    }

    /// `wants_name` says that a register would not do for a symbol.
    fn wish<T: Constraints>(&self, constraint: &str, binding: &Binding, wants_name: bool) -> Assembled<Wish> {
        let is_flag = constraint.strip_prefix("@cc").is_some_and(|condition| T::flag_output(condition, 0).is_some());
        if binding.role == AssemblyRole::Memory || is_flag || constraint.starts_with(GOTO_CONSTRAINT) {
            return Ok(Wish::Among(self.registers.classes[Class::Int]));
        } else if constraint.starts_with(NAME_CONSTRAINT) && binding.role == AssemblyRole::Input {
            return Ok(Wish::Settled(Home::Nowhere));
        }
        if let Some(name) = constraint.strip_prefix('{') {
            let named = T::register_named(name.trim_end_matches('}').trim_start_matches('%'));
            let named = named.ok_or_else(|| format!("the register `{constraint}` is not supported"))?;
            return match self.registers.classes.of(named) {
                Class::Int if binding.ty.is_vector() => Err(format!("a vector does not fit `{constraint}`")),
                Class::Mask if !binding.ty.is_int() => Err(format!("only an integer fits `{constraint}`")),
                _ => Ok(Wish::Among(RegSet::of(&[named]))),
            };
        }
        // A tie that is only one of the choices is the last.
        let by_letters = self.wish_of_letters::<T>(constraint, binding, wants_name);
        let tie = constraint.trim_matches(|it: char| !it.is_ascii_digit()).parse::<usize>();
        let (Err(_), Ok(number)) = (&by_letters, tie) else { return by_letters };
        let is_output = self.bindings.get(number).is_some_and(|other| other.input.is_none());
        if is_output && binding.role == AssemblyRole::Input {
            Ok(Wish::Settled(Home::Tied(number)))
        } else {
            Err(format!("the constraint `{number}` must name an output"))
        }
    }

    fn wish_of_letters<T: Constraints>(
        &self,
        constraint: &str,
        binding: &Binding,
        wants_name: bool,
    ) -> Assembled<Wish> {
        let (function, input) = (self.environment.function, binding.input.filter(|_| binding.output.is_none()));
        let constant =
            input.filter(|_| binding.ty.is_int() || binding.ty == PTR).and_then(|it| function.signed_constant(it));
        let symbol = input.and_then(|input| match function.definition(input) {
            Definition::Symbol(symbol, offset) => Some((symbol, offset)),
            _ => None,
        });
        let (mut registers, mut is_immediate, mut takes_any_number) = (RegSet::EMPTY, false, false);
        let mut is_symbol = constraint == "X" && wants_name;
        let mut letters = constraint.chars();
        while let Some(letter) = letters.next() {
            match letter {
                'r' | 'p' => registers |= self.registers.classes[Class::Int],
                'g' | 'X' => {
                    registers |= self.registers.classes[Class::Int];
                    is_immediate = constant.is_some_and(T::is_plain_immediate);
                }
                'i' | 'n' => (takes_any_number, is_immediate) = (true, constant.is_some_and(T::is_plain_immediate)),
                // Memory has a role of its own, and the rest are floats and hints.
                'm' | 'o' | 'V' | '<' | '>' | 'E' | 'F' | 's' | '?' | '!' | '*' | '^' | '$' | ' ' | '0'..='9' => {}
                '#' => break,
                _ => {
                    let second = T::LONG_LETTERS.contains(&letter).then(|| letters.next()).flatten();
                    let name: String = std::iter::once(letter).chain(second).collect();
                    match T::letter(&name).ok_or_else(|| format!("the constraint `{name}` is not supported"))? {
                        Letter::Registers(more) => registers |= more,
                        Letter::Immediate(allows) => is_immediate = constant.is_some_and(allows),
                        Letter::Symbol(otherwise) => {
                            let is_far = self.environment.options.relocation_model != RelocationModel::Executable
                                && symbol.is_some_and(|(symbol, _)| !self.environment.is_direct(symbol));
                            is_symbol = !is_far || wants_name || otherwise.is_empty();
                            registers |= otherwise;
                        }
                    }
                }
            }
            if is_immediate {
                break;
            }
        }
        // Where a register is allowed too, only what instructions can hold is taken as an immediate.
        if let Some(constant) = constant.filter(|_| is_immediate || takes_any_number && registers.is_empty()) {
            return Ok(Wish::Settled(Home::Immediate(constant)));
        }
        let takes_address = is_symbol || registers.is_empty() && constraint.contains(['i', 's', 'e']);
        if let Some((symbol, offset)) = symbol.filter(|_| takes_address) {
            return Ok(Wish::Settled(Home::Symbol(symbol, offset)));
        }
        let is_vector = binding.ty.is_vector();
        let class = if is_vector || binding.ty.is_float() { Class::Vector } else { Class::Int };
        let in_own_class = registers & self.registers.classes[class];
        if registers.is_empty() {
            Err(format!("the operand of the constraint `{constraint}` is not a constant in its range"))
        } else if !in_own_class.is_empty() {
            Ok(Wish::Among(in_own_class))
        } else if !is_vector {
            // One class is taken, and only an integer goes among the masks.
            let classes = &[Class::Int, Class::Vector, Class::Mask][..if class == Class::Int { 3 } else { 2 }];
            let choices = classes.iter().map(|&it| registers & self.registers.classes[it]).find(|set| !set.is_empty());
            choices.map(Wish::Among).ok_or_else(|| format!("a float does not fit the constraint `{constraint}`"))
        } else if constraint.contains(['g', 'X']) {
            Ok(Wish::Among(self.registers.classes[class]))
        } else {
            Err(format!("a vector does not fit the constraint `{constraint}`"))
        }
    }

    /// Gives out trial registers, to the operands with the fewest choices first. An input and a plain output may
    /// share one only if they must.
    fn assign(&mut self, wishes: &[Wish]) -> Assembled {
        let mut order: Vec<usize> = (0..wishes.len()).collect();
        sort_by_number(&mut order, |&number| if let Wish::Among(set) = wishes[number] { set.len() as u64 } else { 0 });
        let (mut read, mut written) = (self.clobbers, self.clobbers);
        for number in order {
            let ties = wishes.iter().filter(|&&wish| wish == Wish::Settled(Home::Tied(number))).count();
            let binding = &mut self.bindings[number];
            let allowed = match wishes[number] {
                _ if ties > 1 => return Err(format!("two inputs are tied to the output %{number}")),
                Wish::Among(allowed) => allowed,
                Wish::Settled(home) => {
                    binding.home = home;
                    continue;
                }
            };
            let (reads, writes) = (binding.role != AssemblyRole::Output || ties > 0, binding.output.is_some());
            let mut free = allowed & self.registers.allocatable;
            let is_forced = free.len() == 1;
            if free.is_empty() && (allowed & self.registers.classes[Class::Int]).is_empty() {
                return Err(format!("the function's processor has no register for the operand %{number}"));
            }
            free -= if reads || !is_forced { read } else { RegSet::EMPTY };
            free -= if writes || !is_forced { written } else { RegSet::EMPTY };
            let register = (free - self.registers.callee_saved).first().or(free.first());
            let register = register.ok_or_else(|| format!("no register is left for the operand %{number}"))?;
            read = if reads { read.with(register) } else { read };
            written = if writes { written.with(register) } else { written };
            let class = self.registers.in_class(self.registers.classes.of(register));
            binding.is_low = !(class - allowed).is_empty();
            let is_open = (class - self.registers.classes.high() - allowed).is_empty();
            binding.home = if is_open { Home::Open(register) } else { Home::Fixed(register) };
        }
        Ok(())
    }
}

fn fits_a_register(binding: &Binding) -> bool {
    !matches!(binding.ty, F80 | I128)
}
