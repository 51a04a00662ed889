//! One `asm` instruction, from its constraints through its machine operands to its bytes.

use super::binding::{Binding, Home};
use super::constraints::{self, Constraints, Housing};
use super::lines::spelled;
use super::{Annex, Assembled, Draft, Prelude, SCRATCH, Template, inline};
use crate::Environment;
use crate::operand::Operand;
use crate::register::{Location, PReg, RegSet, Registers, VReg};
use luffer_ir::assembly::{GOTO_CONSTRAINT, NAME_CONSTRAINT, rewrite};
use luffer_ir::{AssemblyRole, Definition, InlineAssembly, Inst, Slot, Symbol, Type, Value};
use std::sync::Arc;

/// GCC's limit.
const MAX_OPERANDS: usize = 30;

/// Keeps `%=` above the numbers that people give their labels.
const FIRST_UNIQUE: usize = 150;

/// One `asm` instruction that is known to assemble.
#[derive(Clone)]
pub struct Statement {
    /// The instruction.
    pub inst: Inst,
    /// Its operands, as the template numbers them.
    pub bindings: Vec<Binding>,
    /// The registers that it destroys.
    pub clobbers: RegSet,
    /// There are no instructions and no register is named, so the operands need no registers and pass through.
    pub is_empty: bool,
    template: Template,
    /// The function, whose number is part of `%=`.
    owner: Symbol,
    /// The name of each operand that is a symbol, by its number.
    symbols: Vec<(usize, String)>,
    prelude: Option<Arc<Prelude>>,
}

/// What the allocators see of a statement.
#[derive(Default)]
pub struct Operands {
    /// One for each binding that has a register of its own, in order, and then the inputs that share an output's.
    pub operands: Vec<Operand>,
    /// Each output, with the virtual register that it is left in, and a physical one of the same class.
    pub results: Vec<(Value, VReg, PReg)>,
}

impl Statement {
    /// `registers` are what the function's allocator may hand out, and `frame` is one that slots can be named from.
    pub(crate) fn new<T: Constraints>(
        environment: &Environment<'_>,
        inst: Inst,
        prelude: Option<&Arc<Prelude>>,
        registers: Registers,
        frame: PReg,
    ) -> Assembled<Self> {
        let function = environment.function;
        let assembly = &function.assembly[function.data(inst).immediate() as usize];
        let is_added =
            |constraint: &str| [NAME_CONSTRAINT, GOTO_CONSTRAINT].iter().any(|it| constraint.starts_with(it));
        if assembly.operands.iter().filter(|it| !is_added(&it.constraint)).count() > MAX_OPERANDS {
            return Err(format!("there are more operands than the limit of {MAX_OPERANDS}"));
        }
        let (mut inputs, mut outputs) = (function.operands(inst).iter().copied(), function.results(inst));
        let bindings = assembly.operands.iter().map(|operand| {
            let input = operand.role.takes_operand().then(|| inputs.next()).flatten();
            let output = operand.role.gives_result().then(|| outputs.next()).flatten();
            let ty = function.type_of(output.or(input).expect("every role has an operand or a result"));
            Binding { role: operand.role, input, output, ty, home: Home::Nowhere, is_low: false }
        });
        let bindings: Vec<_> = bindings.collect();
        let unhoused = Statement {
            inst,
            clobbers: constraints::clobbers::<T>(&assembly.clobbers, registers)?,
            is_empty: false,
            template: Template::new(&with_current_names(environment, assembly, &bindings), T::HAS_DIALECTS)?,
            bindings,
            owner: function.symbol,
            symbols: Vec::new(),
            prelude: prelude.cloned(),
        };
        // Of several alternatives, the first that assembles is taken.
        let count = assembly.operands.iter().map(|it| it.constraint.split(',').count()).max().unwrap_or(1);
        let housed = |statement: Statement, alternative| {
            statement.housed::<T>(environment, assembly, alternative, registers)?.narrowed::<T>(registers, frame)
        };
        if count == 1 {
            return housed(unhoused, 0);
        }
        housed(unhoused.clone(), 0)
            .or_else(|error| (1..count).find_map(|it| housed(unhoused.clone(), it).ok()).ok_or(error))
    }

    /// Finds the operands their homes, by one alternative of their constraints.
    fn housed<T: Constraints>(
        mut self,
        environment: &Environment<'_>,
        assembly: &InlineAssembly,
        alternative: usize,
        registers: Registers,
    ) -> Assembled<Self> {
        let constraints =
            assembly.operands.iter().map(|it| it.constraint.split(',').nth(alternative).unwrap_or(&it.constraint));
        let mut constraints: Vec<&str> = constraints.collect();
        self.add_exits::<T>(&constraints)?;
        for (number, constraint) in constraints.iter().enumerate() {
            if let Some(lines) = constraint.strip_prefix("@cc").and_then(|condition| T::flag_output(condition, number))
            {
                self.template.surround("", &lines)?;
            }
        }
        T::stage(&mut self.template, &mut constraints, &self.bindings, &assembly.clobbers)?;
        let mut housing = Housing { environment, bindings: &mut self.bindings, clobbers: self.clobbers, registers };
        self.is_empty = housing.choose::<T>(&self.template, &constraints)?;
        for (number, binding) in self.bindings.iter().enumerate() {
            if let Home::Symbol(symbol, offset) = binding.home {
                let name = spelled(environment.module.symbol(symbol).name());
                self.symbols.push((number, if offset == 0 { name } else { format!("{name}{offset:+}") }));
            }
        }
        Ok(self)
    }

    /// The labels of an `asm goto` are lines after its text, which each put their number in an output. So every way
    /// out runs the moves that the allocator puts after the statement.
    fn add_exits<T: Constraints>(&mut self, constraints: &[&str]) -> Assembled {
        let count =
            |(number, it): (usize, &&str)| Some((number, it.strip_prefix(GOTO_CONSTRAINT)?.parse::<u16>().ok()?));
        let Some((output, count)) = constraints.iter().enumerate().find_map(count) else { return Ok(()) };
        let (count, name) = (usize::from(count), |exit: usize| format!(".Lasm%=.exit{exit}"));
        self.template.replace(|exit, modifier| (modifier == Some('l') && exit < count).then(|| name(exit)))?;
        let mut lines = T::set_operand(output, 0);
        for exit in 0..count {
            lines += &format!("\n{} {}\n{}: {}", T::JUMP, name(count), name(exit), T::set_operand(output, exit + 1));
        }
        self.template.surround("", &format!("{lines}\n{}:", name(count)))
    }

    /// The allocator's choice narrows until the text assembles.
    fn narrowed<T: Constraints>(mut self, registers: Registers, frame: PReg) -> Assembled<Self> {
        for narrow in [|binding: &mut Binding| binding.is_low = true, Binding::keep_trial_choice] {
            if self.try_last_registers::<T>(registers, frame).is_ok() {
                return Ok(self);
            }
            self.bindings.iter_mut().for_each(narrow);
        }
        self.try_last_registers::<T>(registers, frame).map(|()| self)
    }

    /// Whether it needs the frame's scratch memory.
    pub fn uses_scratch(&self) -> bool {
        self.template.operands().any(|(_, modifier)| modifier == Some(SCRATCH))
    }

    /// Assembles it with the last registers that the allocator could choose. Those are the hardest to encode, and no
    /// instruction implies them, so that if they will do, any will.
    fn try_last_registers<T: Constraints>(&self, registers: Registers, frame: PReg) -> Assembled {
        let mut free = registers.allocatable;
        let hardest = |binding: &Binding| {
            let Home::Open(register) = binding.home else { return binding.home.register() };
            let barred = if binding.is_low { registers.classes.high() } else { RegSet::EMPTY };
            let choices = (free & registers.classes[registers.classes.of(register)]) - barred;
            let last = choices.iter().last().unwrap_or(register);
            free = free.without(last);
            Some(last)
        };
        let trial: Vec<_> = self.bindings.iter().filter_map(hardest).map(Location::Reg).collect();
        self.assemble::<T>(&mut T::Assembler::default(), &trial, |_| (frame, 0))
    }

    /// The value that an operand's register holds on entry.
    pub fn input_for(&self, number: usize) -> Option<Value> {
        let tied = || self.bindings.iter().find(|other| other.home == Home::Tied(number))?.input;
        self.bindings[number].input.or_else(tied)
    }

    /// The registers that it names outright.
    pub fn named_registers(&self) -> RegSet {
        self.bindings.iter().fold(self.clobbers, |set, binding| {
            if let Home::Fixed(register) = binding.home { set.with(register) } else { set }
        })
    }

    /// Its machine operands. `input` gives a value, and `output` a fresh register for a type, in the class of the
    /// physical register that they are shown.
    pub fn operands<Selector>(
        &self,
        selector: &mut Selector,
        input: impl Fn(&mut Selector, PReg, Value) -> VReg,
        output: impl Fn(&mut Selector, PReg, Type) -> VReg,
    ) -> Operands {
        let count = self.own_registers(self.bindings.len());
        let (Operands { mut operands, mut results }, mut shared) = (Operands::default(), Vec::new());
        for (number, binding) in self.bindings.iter().enumerate() {
            let Some(register) = binding.home.register() else { continue };
            let is_fixed = binding.home == Home::Fixed(register);
            let limit = |operand: Operand| if binding.is_low { operand.low() } else { operand };
            let place = |operand: Operand| if is_fixed { operand.fixed(register) } else { limit(operand) };
            let input = self.input_for(number).map(|value| input(selector, register, value));
            let Some(value) = binding.output else {
                // An input keeps its register to the end, unless an output has asked for that very one.
                let overwrites = |other: &Binding| other.output.is_some() && other.home == Home::Fixed(register);
                let read = if self.bindings.iter().any(overwrites) { Operand::read } else { Operand::read_late };
                operands.extend(input.map(read).map(place));
                continue;
            };
            let result = output(selector, register, binding.ty);
            operands.push(match input {
                Some(_) if !is_fixed => limit(Operand::def(result).reuse((count + shared.len()) as u8)),
                None if binding.role == AssemblyRole::EarlyOutput => place(Operand::def_early(result)),
                _ => place(Operand::def(result)),
            });
            shared.extend(input.map(Operand::read).map(place));
            results.push((value, result, register));
        }
        debug_assert_eq!(operands.len(), count, "an operand with a register is read or written");
        operands.extend(shared);
        Operands { operands, results }
    }

    /// How many of the first `bindings` have a register of their own.
    fn own_registers(&self, bindings: usize) -> usize {
        self.bindings[..bindings].iter().filter_map(|binding| binding.home.register()).count()
    }

    /// Writes it, given the locations of its [`operands`](Self::operands), and the base register and offset of each
    /// slot, or with `None` of the scratch memory.
    pub fn write<T: Constraints>(
        &self,
        code: &mut T::Assembler,
        locations: &[Location],
        place_of: impl Fn(Option<Slot>) -> (PReg, i32),
    ) {
        // The text may test which registers it has been given, or add too much to a place in the frame.
        if let Err(cause) = self.assemble::<T>(code, locations, place_of) {
            code.add_annex(Draft { annex: Annex { fault: Some(cause), ..Annex::default() }, labels: Vec::new() });
        }
    }

    fn assemble<T: Constraints>(
        &self,
        code: &mut T::Assembler,
        locations: &[Location],
        place_of: impl Fn(Option<Slot>) -> (PReg, i32),
    ) -> Assembled {
        if self.is_empty {
            return Ok(());
        }
        // Cantor's pairing, which is small for small numbers. No other statement of the function has this count.
        let (function, count) = (self.owner.index() + FIRST_UNIQUE, code.label_count());
        let unique = ((function + count) * (function + count + 1) / 2 + count).to_string();
        let label = code.new_label();
        code.bind(label);
        let text = self.template.expand(&unique, &mut |number, modifier| {
            let in_frame = |slot, offset, modifier| {
                let (base, start) = place_of(slot);
                let text = T::spell_memory(base, start + offset, modifier);
                text.ok_or_else(|| format!("no register is left for the operand %{number}"))
            };
            if modifier == Some(SCRATCH) {
                return in_frame(None, number.min(16) as i32, None);
            }
            let binding = &self.bindings[number];
            let text = match binding.home {
                Home::Frame(slot, offset) => return in_frame(Some(slot), offset, modifier),
                _ if let Some((_, name)) = self.symbols.iter().find(|it| it.0 == number) => {
                    T::spell_symbol(name, binding.role == AssemblyRole::Memory, modifier)
                }
                home => {
                    let owner = if let Home::Tied(output) = home { output } else { number };
                    let register = self.bindings[owner].home.register();
                    T::spell(binding, register.map(|_| locations[self.own_registers(owner)].reg()), modifier)
                }
            };
            text.ok_or_else(|| format!("the modifier `{}` does not fit the operand %{number}", modifier.unwrap_or(' ')))
        })?;
        inline::assemble_statement::<T>(&text, &unique, self.prelude.as_deref(), code)
    }
}

/// The template, in which each word that is tied to a symbol is the name that the symbol has now.
fn with_current_names(environment: &Environment<'_>, assembly: &InlineAssembly, bindings: &[Binding]) -> String {
    let mut template = assembly.template.clone();
    for (operand, binding) in assembly.operands.iter().zip(bindings) {
        if let Some(word) = operand.constraint.strip_prefix(NAME_CONSTRAINT)
            && let Some(Definition::Symbol(symbol, _)) = binding.input.map(|it| environment.function.definition(it))
            && let name = environment.module.symbol(symbol).name()
            && name != word
        {
            template = rewrite(&template, |each| (each == word).then(|| spelled(name).replace('%', "%%")));
        }
    }
    template
}
