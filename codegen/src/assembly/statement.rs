//! One `asm` instruction, from its constraints through its machine operands to its bytes.

use super::binding::{Binding, Home};
use super::constraints::{self, Constraints, Housing};
use super::{Assembled, template, text};
use crate::operand::Operand;
use crate::register::{Location, PReg, RegSet, Registers, VReg};
use luffer_ir::{AssemblyRole, Function, Inst, Slot, Type, Value};

/// GCC's limit.
const MAX_OPERANDS: usize = 30;

/// One `asm` instruction that is known to assemble.
#[derive(Clone, Debug)]
pub struct Statement {
    /// The instruction.
    pub inst: Inst,
    /// Its operands, as the template numbers them.
    pub bindings: Vec<Binding>,
    /// The registers that it destroys.
    pub clobbers: RegSet,
    /// There are no instructions and no register is named, so the operands need no registers and pass through.
    pub is_empty: bool,
    template: String,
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
    pub fn new<T: Constraints>(function: &Function, inst: Inst, registers: Registers, frame: PReg) -> Assembled<Self> {
        let assembly = &function.assembly[function.data(inst).immediate() as usize];
        if assembly.operands.len() > MAX_OPERANDS {
            return Err(format!("there are more operands than the limit of {MAX_OPERANDS}"));
        }
        let (mut inputs, mut outputs) = (function.operands(inst).iter().copied(), function.results(inst));
        let bindings = assembly.operands.iter().map(|operand| {
            let input = operand.role.takes_operand().then(|| inputs.next()).flatten();
            let output = operand.role.gives_result().then(|| outputs.next()).flatten();
            let ty = function.type_of(output.or(input).expect("every role has an operand or a result"));
            Binding { role: operand.role, input, output, ty, home: Home::Nowhere, is_low: false }
        });
        let mut bindings: Vec<_> = bindings.collect();
        let clobbers = constraints::clobbers::<T>(&assembly.clobbers, registers)?;
        // Of several alternatives, the first is taken.
        let constraints: Vec<&str> =
            assembly.operands.iter().map(|operand| operand.constraint.split(',').next().unwrap_or_default()).collect();
        let mut template = assembly.template.clone();
        for (number, constraint) in constraints.iter().enumerate() {
            template.extend(constraint.strip_prefix("@cc").and_then(|condition| T::flag_output(condition, number)));
        }
        let mut housing = Housing { function, bindings: &mut bindings, clobbers, registers };
        let is_empty = housing.choose::<T>(&template, &constraints)?;

        let mut statement = Statement { inst, bindings, clobbers, is_empty, template };
        // The allocator's choice narrows until the text assembles.
        for narrow in [|binding: &mut Binding| binding.is_low = true, Binding::keep_trial_choice] {
            if statement.try_last_registers::<T>(registers, frame).is_ok() {
                return Ok(statement);
            }
            statement.bindings.iter_mut().for_each(narrow);
        }
        statement.try_last_registers::<T>(registers, frame).map(|()| statement)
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

    /// Writes it, given the locations of its [`operands`](Self::operands), and each slot's base register and offset.
    pub fn write<T: Constraints>(
        &self,
        code: &mut T::Assembler,
        locations: &[Location],
        place_of: impl Fn(Slot) -> (PReg, i32),
    ) {
        self.assemble::<T>(code, locations, place_of).expect("it assembled with registers of the same classes");
    }

    fn assemble<T: Constraints>(
        &self,
        code: &mut T::Assembler,
        locations: &[Location],
        place_of: impl Fn(Slot) -> (PReg, i32),
    ) -> Assembled {
        if self.is_empty {
            return Ok(());
        }
        let text = template::expand(&self.template, T::HAS_DIALECTS, &mut |number, modifier| {
            let binding = &self.bindings[number];
            if let Home::Frame(slot, offset) = binding.home {
                let (base, start) = place_of(slot);
                let text = T::spell_memory(base, start + offset, modifier);
                return text.ok_or_else(|| format!("no register is left for the operand %{number}"));
            }
            let owner = if let Home::Tied(output) = binding.home { output } else { number };
            let register = self.bindings[owner].home.register().map(|_| locations[self.own_registers(owner)].reg());
            T::spell(binding, register, modifier).ok_or_else(|| {
                format!("the modifier `{}` does not fit the operand %{number}", modifier.unwrap_or_default())
            })
        })?;
        text::assemble::<T>(&text, code)
    }
}
