//! Gives one instruction its registers, whatever state the register file is in. Both allocators are built on this.
//!
//! The [`RegisterFile`] knows which value each register holds, and whether the value's slot has it too. A live value
//! that is in no register is in its slot, or is a constant. [`RegisterFile::assign`] meets every constraint by
//! moving, spilling and reloading, so nothing that a [`Policy`] chooses can make the code wrong, only slow.

use crate::moves::{MoveOutput, ParallelMove, Source};
use crate::{
    Class, Classes, Constraint, Effects, Kind, Location, Operand, PReg, PartlySaved, RegSet, Registers, Role, VReg,
};

/// An operand, with what an allocator has worked out about it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Occurrence {
    pub operand: Operand,
    /// No later instruction needs the value.
    pub dies: bool,
    /// The register to load or define the value in, even if that displaces another.
    pub wish: Option<PReg>,
}

impl Occurrence {
    #[inline]
    pub fn new(operand: Operand) -> Occurrence {
        Occurrence { operand, dies: false, wish: None }
    }
}

/// The choices in which the allocators differ.
pub(crate) trait Policy: MoveOutput {
    fn kind(&self, vreg: VReg) -> Kind;
    fn is_constant(&self, vreg: VReg) -> bool;
    fn slot(&mut self, vreg: VReg) -> Location;
    /// Stores a value that its slot does not hold yet.
    fn spill(&mut self, vreg: VReg, from: PReg);
    /// Chooses among `free` registers, of which there is at least one.
    fn pick(&mut self, vreg: VReg, free: RegSet) -> PReg;
    /// Chooses the register to empty.
    fn victim(&mut self, candidates: RegSet, holders: &[VReg; PReg::COUNT]) -> PReg;
    /// Chooses a register for a displaced value, or none to leave it in memory.
    fn refuge(&mut self, vreg: VReg, is_clean: bool, free: RegSet) -> Option<PReg>;
    /// Whether an operand that may be read from its slot should be.
    fn prefers_memory(&self, occurrence: &Occurrence) -> bool;
    /// Whether `def` should overwrite `input`, which dies, in its slot.
    fn updates_in_place(&self, def: &Occurrence, input: &Occurrence) -> bool;
}

/// What the registers hold.
pub(crate) struct RegisterFile {
    /// Meaningful for `occupied` registers.
    pub holders: [VReg; PReg::COUNT],
    pub occupied: RegSet,
    /// Registers whose value is not in its slot.
    pub dirty: RegSet,
    /// What may be handed out other than by a wish.
    pub usable: RegSet,
    /// What is handed out only if an instruction needs more registers than are usable.
    reserve: RegSet,
    pub classes: Classes,
    high: RegSet,
    partly_saved: PartlySaved,
    /// The instruction in hand is a call, on a target with partly saved registers.
    is_cutting: bool,
    /// For each value, the register that last held it.
    last_register: Vec<PReg>,
    pub moves: ParallelMove,
}

impl Default for RegisterFile {
    fn default() -> RegisterFile {
        let none = RegSet::EMPTY;
        let (last_register, moves) = Default::default();
        RegisterFile {
            holders: [VReg::NONE; PReg::COUNT],
            occupied: none,
            dirty: none,
            usable: none,
            reserve: none,
            classes: Classes::default(),
            high: none,
            partly_saved: PartlySaved::NONE,
            is_cutting: false,
            last_register,
            moves,
        }
    }
}

/// How a definition would overwrite one of two inputs, from worst to best.
#[derive(PartialEq, PartialOrd)]
enum Overwrite {
    /// The other way round, the instruction might read this input from its slot.
    AfterReload,
    AfterMove,
    /// The input dies, or is a constant that must be made somewhere.
    WithoutLoss,
    InSlot,
    AsWished,
}

/// The registers that one instruction has claimed so far.
#[derive(Clone, Copy, Default)]
struct Claims {
    /// Read, or written early.
    early: RegSet,
    /// Read late, or written at any time.
    late: RegSet,
}

impl Claims {
    fn all(self) -> RegSet {
        self.early | self.late
    }

    fn claim(&mut self, register: PReg, role: Role) {
        if role != Role::Def {
            self.early = self.early.with(register);
        }
        if role != Role::Use {
            self.late = self.late.with(register);
        }
    }
}

impl RegisterFile {
    /// Empties the file, and makes room for `vregs` values.
    pub fn reset(&mut self, registers: &Registers, usable: RegSet, reserve: RegSet, vregs: usize) {
        debug_assert!((registers.partly_saved.registers - registers.callee_saved).is_empty());
        (self.classes, self.partly_saved) = (registers.classes, registers.partly_saved);
        (self.usable, self.reserve, self.high) = (usable, reserve, registers.classes.high());
        self.release(self.occupied);
        self.reserve(vregs);
    }

    #[inline]
    pub fn reserve(&mut self, vregs: usize) {
        if self.last_register.len() < vregs {
            self.last_register.resize(vregs * 2, PReg::new(0));
        }
    }

    #[inline]
    pub fn register_of(&self, vreg: VReg) -> Option<PReg> {
        let register = self.last_register[vreg.index()];
        (self.holders[register.index()] == vreg && self.occupied.contains(register)).then_some(register)
    }

    /// Where a live value can be had.
    #[inline]
    pub fn source_of(&self, vreg: VReg, policy: &mut impl Policy) -> Source {
        match self.register_of(vreg) {
            Some(register) => Source::At(Location::Reg(register)),
            None if policy.is_constant(vreg) => Source::Constant(vreg),
            None => Source::At(policy.slot(vreg)),
        }
    }

    #[inline]
    pub fn hold(&mut self, register: PReg, vreg: VReg, dirty: bool) {
        self.holders[register.index()] = vreg;
        self.last_register[vreg.index()] = register;
        self.occupied = self.occupied.with(register);
        self.dirty = if dirty { self.dirty.with(register) } else { self.dirty.without(register) };
    }

    #[inline]
    pub fn release(&mut self, registers: RegSet) {
        self.occupied -= registers;
        self.dirty -= registers;
    }

    /// Makes sure that the value in `register` is in its slot as well.
    #[inline]
    pub fn clean(&mut self, register: PReg, policy: &mut impl Policy) {
        if self.dirty.contains(register) {
            policy.spill(self.holders[register.index()], register);
            self.dirty = self.dirty.without(register);
        }
    }

    /// The registers of the value's class, less any in which it would not outlast the instruction in hand.
    #[inline]
    fn fit_for(&self, vreg: VReg, policy: &impl Policy) -> RegSet {
        let kind = policy.kind(vreg);
        self.classes[kind.class()] - if self.is_cutting { self.partly_saved.unfit_for(kind) } else { RegSet::EMPTY }
    }

    /// The registers that an operand's encoding cannot name.
    #[inline]
    fn barred(&self, operand: Operand) -> RegSet {
        if operand.is_low() { self.high } else { RegSet::EMPTY }
    }

    /// Copies the value in `register` to a register outside `avoid`, which becomes its place, or else to its slot.
    fn preserve(&mut self, register: PReg, avoid: RegSet, policy: &mut impl Policy) {
        let vreg = self.holders[register.index()];
        let free = (self.usable - self.occupied - avoid) & self.fit_for(vreg, policy);
        match if free.is_empty() { None } else { policy.refuge(vreg, !self.dirty.contains(register), free) } {
            Some(refuge) => {
                policy.copy(policy.kind(vreg), Location::Reg(refuge), Location::Reg(register));
                self.hold(refuge, vreg, self.dirty.contains(register));
                self.release(RegSet::of(&[register]));
            }
            None => self.clean(register, policy),
        }
    }

    /// Empties `register` without losing its value, and without touching those in `avoid`.
    pub fn evict(&mut self, register: PReg, avoid: RegSet, policy: &mut impl Policy) {
        self.preserve(register, avoid, policy);
        self.release(RegSet::of(&[register]));
    }

    /// Finds an empty register outside `excluded`, or makes one without touching those in `avoid`.
    #[inline]
    fn take(&mut self, occurrence: &Occurrence, excluded: RegSet, avoid: RegSet, policy: &mut impl Policy) -> PReg {
        let (vreg, excluded) = (occurrence.operand.vreg, excluded | self.barred(occurrence.operand));
        let is_unfit = |wish: PReg| self.is_cutting && !self.fit_for(vreg, policy).contains(wish);
        let register = match occurrence.wish {
            Some(wish) if !excluded.contains(wish) && !is_unfit(wish) => wish,
            _ => {
                let fit = self.fit_for(vreg, policy) - excluded;
                let candidates = if (self.usable & fit).is_empty() { self.reserve & fit } else { self.usable & fit };
                if !(candidates - self.occupied).is_empty() {
                    return policy.pick(vreg, candidates - self.occupied);
                }
                assert!(!candidates.is_empty(), "an instruction needs more registers than there are");
                policy.victim(candidates, &self.holders)
            }
        };
        if self.occupied.contains(register) {
            self.evict(register, avoid, policy);
        }
        register
    }

    /// Puts a copy of `vreg` in `to`.
    fn fetch(&mut self, vreg: VReg, to: PReg, policy: &mut impl Policy) {
        match self.source_of(vreg, policy) {
            Source::At(from) => policy.copy(policy.kind(vreg), Location::Reg(to), from),
            Source::Constant(constant) => policy.constant(constant, to),
        }
    }

    /// Makes `to` the register of a live value.
    pub fn relocate(&mut self, vreg: VReg, to: PReg, policy: &mut impl Policy) {
        let current = self.register_of(vreg);
        if current != Some(to) {
            if self.occupied.contains(to) {
                self.evict(to, RegSet::EMPTY, policy);
            }
            self.move_into(vreg, to, policy);
        }
    }

    /// Makes `to`, which is empty, the register of a live value.
    fn move_into(&mut self, vreg: VReg, to: PReg, policy: &mut impl Policy) {
        debug_assert!(!self.occupied.contains(to));
        self.fetch(vreg, to, policy);
        let old = RegSet::of(self.register_of(vreg).as_slice());
        let dirty = !(old & self.dirty).is_empty();
        self.release(old);
        self.hold(to, vreg, dirty);
    }

    /// Fills `locations` for an instruction, after any moves that must come before it, and leaves the file as it
    /// is after the instruction. Commutable operands may change places.
    #[inline]
    pub fn assign(
        &mut self,
        operands: &mut [Occurrence],
        Effects { clobbers, calls, .. }: Effects,
        locations: &mut [Location],
        policy: &mut impl Policy,
    ) {
        debug_assert_eq!(operands.len(), locations.len());
        if calls && !self.partly_saved.registers.is_empty() {
            // A partly saved register is as good as clobbered if its value is too wide, and none is put in one.
            let is_cut = |register: &PReg| {
                self.partly_saved.unfit_for(policy.kind(self.holders[register.index()])).contains(*register)
            };
            let clobbers = self.occupied.iter().filter(is_cut).fold(clobbers, RegSet::with);
            self.is_cutting = true;
            self.assign_with_moves(operands, clobbers, locations, policy);
            self.is_cutting = false;
        } else if !clobbers.is_empty() || !self.assign_plainly(operands, locations, policy) {
            self.assign_with_moves(operands, clobbers, locations, policy);
        }
    }

    /// The common case: at most one definition, which comes first, and uses that are in registers already. It chooses
    /// as the general way does. False, with the file unchanged, for any other instruction.
    #[inline(always)]
    fn assign_plainly(
        &mut self,
        operands: &[Occurrence],
        locations: &mut [Location],
        policy: &mut impl Policy,
    ) -> bool {
        let def = operands.first().filter(|first| first.operand.role == Role::Def);
        let (mut read, mut dying) = (RegSet::EMPTY, RegSet::EMPTY);
        for (occurrence, location) in operands.iter().zip(locations.iter_mut()).skip(def.is_some().into()) {
            let Operand { vreg, role: Role::Use, constraint: Constraint::Register, .. } = occurrence.operand else {
                return false;
            };
            let Some(register) = self.register_of(vreg) else { return false };
            if self.barred(occurrence.operand).contains(register) {
                return false;
            }
            *location = Location::Reg(register);
            read = read.with(register);
            dying = if occurrence.dies { dying.with(register) } else { dying };
        }
        let Some(def) = def else {
            self.release(dying);
            return true;
        };
        let register = match def.operand.constraint {
            Constraint::Register => {
                self.release(dying);
                self.take(def, RegSet::EMPTY, read, policy)
            }
            Constraint::Reuse(1) | Constraint::Near(1)
                if let Location::Reg(input) = locations[1]
                    && ((dying & self.usable) - self.barred(def.operand)).contains(input)
                    && def.wish.is_none_or(|wish| wish == input) =>
            {
                self.release(dying);
                input
            }
            _ => return false,
        };
        locations[0] = Location::Reg(register);
        if !def.dies {
            self.hold(register, def.operand.vreg, true);
        }
        true
    }

    #[inline(never)]
    fn assign_with_moves(
        &mut self,
        operands: &mut [Occurrence],
        clobbers: RegSet,
        locations: &mut [Location],
        policy: &mut impl Policy,
    ) {
        let (mut special, mut has_tie) = (!clobbers.is_empty(), false);
        for Occurrence { operand, .. } in operands.iter() {
            match operand.constraint {
                Constraint::Register => special |= operand.role == Role::EarlyDef,
                Constraint::Fixed(_) | Constraint::Slot => special = true,
                Constraint::Reuse(_) | Constraint::Near(_) => has_tie = true,
            }
        }
        let mut claims = Claims::default();
        let mut destroyed = clobbers;
        if special {
            (claims, destroyed) = self.place_fixed(operands, clobbers, locations, policy);
        }
        // Operands that a later step places, or has placed: a bit for each of the first 64.
        let mut tied = 0;
        let mut in_place = None;
        if has_tie {
            (tied, in_place) = self.prepare_ties(operands, locations, policy);
        }
        self.place_uses(operands, tied, in_place.is_some(), destroyed, &mut claims, locations, policy);
        if tied != 0 {
            self.place_ties(operands, in_place, &mut claims, locations, policy);
        }
        if special {
            self.place_early_defs(operands, &mut claims, locations, policy);
            self.release(destroyed);
        }
        self.place_defs(operands, in_place, claims, locations, policy);
    }

    /// Moves values out of the way of fixed operands and clobbers, and loads the fixed uses. Returns the claims,
    /// and the registers whose contents the instruction destroys.
    fn place_fixed(
        &mut self,
        operands: &[Occurrence],
        clobbers: RegSet,
        locations: &mut [Location],
        policy: &mut impl Policy,
    ) -> (Claims, RegSet) {
        let mut claims = Claims { early: RegSet::EMPTY, late: clobbers };
        let [mut overwritten, mut dying, mut read_anywhere, mut mapped] = [RegSet::EMPTY; 4];
        let mut destroyed = clobbers;
        for (&Occurrence { operand, dies, .. }, location) in operands.iter().zip(locations.iter_mut()) {
            let current = if operand.is_def() { None } else { self.register_of(operand.vreg) };
            let holder = RegSet::of(current.as_slice());
            if dies {
                dying |= holder;
            }
            match operand.constraint {
                Constraint::Fixed(register) => {
                    *location = Location::Reg(register);
                    claims.claim(register, operand.role);
                    if operand.is_def() {
                        destroyed = destroyed.with(register);
                    } else {
                        let source = self.source_of(operand.vreg, policy);
                        self.moves.add(policy.kind(operand.vreg), *location, source);
                    }
                    if operand.role != Role::Def && current != Some(register) {
                        overwritten = overwritten.with(register);
                    }
                }
                Constraint::Slot => {
                    *location = policy.slot(operand.vreg);
                    mapped |= holder;
                }
                _ => read_anywhere |= holder,
            }
        }
        for register in mapped.iter() {
            self.clean(register, policy);
        }
        let needed = (self.occupied - dying - mapped) | read_anywhere;
        let threatened = (overwritten & needed) | (destroyed & (self.occupied - dying - mapped));
        // A register that a value leaves is still the source of a fixed use, but it is among the claims.
        for register in threatened.iter() {
            self.preserve(register, claims.all(), policy);
        }
        self.release(overwritten);
        self.moves.resolve(self.usable, self.occupied | claims.early, &self.classes, policy);
        self.release(mapped);
        (claims, destroyed)
    }

    /// Commutes inputs where that saves a move. Returns the inputs that definitions overwrite, and the index of a
    /// definition that does so in memory.
    fn prepare_ties(
        &mut self,
        operands: &mut [Occurrence],
        locations: &mut [Location],
        policy: &mut impl Policy,
    ) -> (u64, Option<usize>) {
        let (mut tied, mut in_place) = (0, None);
        for index in 0..operands.len() {
            let def = operands[index];
            let (Constraint::Reuse(input) | Constraint::Near(input)) = def.operand.constraint else { continue };
            let input = usize::from(input);
            debug_assert!(
                input < 64 && operands[input].operand.role == Role::Use,
                "a definition is tied to no plain use"
            );
            let may_update = def.operand.allows_memory() && in_place.is_none();
            let updates = |input: &Occurrence| {
                may_update
                    && input.dies
                    && self.register_of(input.operand.vreg).is_none()
                    && policy.updates_in_place(&def, input)
            };
            if def.operand.is_commutable() {
                let merit = |input: &Occurrence| match self.register_of(input.operand.vreg) {
                    Some(register) if def.wish == Some(register) => Overwrite::AsWished,
                    Some(_) if input.dies && def.wish.is_none() => Overwrite::WithoutLoss,
                    Some(_) => Overwrite::AfterMove,
                    None if updates(input) => Overwrite::InSlot,
                    None if policy.is_constant(input.operand.vreg) => Overwrite::WithoutLoss,
                    None => Overwrite::AfterReload,
                };
                let (first, second) = (operands[input], operands[input + 1]);
                if merit(&second) > merit(&first) {
                    (operands[input], operands[input + 1]) = (second, first);
                    operands[input].operand = first.operand.renamed(second.operand.vreg);
                    operands[input + 1].operand = second.operand.renamed(first.operand.vreg);
                }
            }
            if updates(&operands[input]) && !is_read_late(operands, input) {
                locations[input] = policy.slot(operands[input].operand.vreg);
                locations[index] = locations[input];
                in_place = Some(index);
                tied |= 1 << input;
            } else if matches!(def.operand.constraint, Constraint::Reuse(_)) {
                tied |= 1 << input;
            }
        }
        (tied, in_place)
    }

    #[expect(clippy::too_many_arguments, reason = "the state of one instruction, kept in registers")]
    #[inline]
    fn place_uses(
        &mut self,
        operands: &[Occurrence],
        tied: u64,
        mut has_memory_operand: bool,
        destroyed: RegSet,
        claims: &mut Claims,
        locations: &mut [Location],
        policy: &mut impl Policy,
    ) {
        let is_free_use = |operand: Operand| !operand.is_def() && operand.constraint == Constraint::Register;
        let is_tied = |index: usize| index < 64 && tied >> index & 1 != 0;
        let usable_register = |file: &RegisterFile, operand: Operand| {
            let unusable = file.barred(operand) | if operand.role == Role::Use { RegSet::EMPTY } else { destroyed };
            file.register_of(operand.vreg).filter(|&register| !unusable.contains(register))
        };
        // First those already in place, so that loading the rest does not displace them.
        let (mut missing, mut inputs) = (false, RegSet::EMPTY);
        for (index, &Occurrence { operand, .. }) in operands.iter().enumerate() {
            if is_free_use(operand) {
                match usable_register(self, operand) {
                    Some(register) if is_tied(index) => inputs = inputs.with(register),
                    Some(register) => {
                        locations[index] = Location::Reg(register);
                        claims.claim(register, operand.role);
                    }
                    None => missing |= !is_tied(index),
                }
            }
        }
        if !missing {
            return;
        }
        for (index, occurrence @ &Occurrence { operand, .. }) in operands.iter().enumerate() {
            if !is_free_use(operand) || is_tied(index) {
                continue;
            }
            let current = self.register_of(operand.vreg);
            let register = match usable_register(self, operand) {
                Some(register) => register,
                None if current.is_none()
                    && operand.allows_memory()
                    && operand.role == Role::Use
                    && !has_memory_operand
                    && !policy.is_constant(operand.vreg)
                    && policy.prefers_memory(occurrence) =>
                {
                    has_memory_operand = true;
                    locations[index] = policy.slot(operand.vreg);
                    continue;
                }
                None => {
                    let late = if operand.role == Role::Use { RegSet::EMPTY } else { claims.late };
                    let excluded = claims.early | late | inputs | RegSet::of(current.as_slice());
                    let register = self.take(occurrence, excluded, claims.all(), policy);
                    self.move_into(operand.vreg, register, policy);
                    register
                }
            };
            locations[index] = Location::Reg(register);
            claims.claim(register, operand.role);
        }
    }

    /// Gives each reusing definition a register that holds its input, and that nothing needs afterwards.
    fn place_ties(
        &mut self,
        operands: &[Occurrence],
        in_place: Option<usize>,
        claims: &mut Claims,
        locations: &mut [Location],
        policy: &mut impl Policy,
    ) {
        for (index, def) in operands.iter().enumerate() {
            let Constraint::Reuse(input) = def.operand.constraint else { continue };
            if in_place == Some(index) {
                continue;
            }
            let Occurrence { operand: Operand { vreg, .. }, dies, .. } = operands[usize::from(input)];
            let current = self.register_of(vreg);
            let wish = def.wish.filter(|&wish| !claims.all().contains(wish));
            let crowded = || ((self.usable - claims.all() - self.occupied) & self.fit_for(vreg, policy)).is_empty();
            let register = match current {
                Some(current)
                    if !(claims.late | self.barred(def.operand)).contains(current)
                        && (def.wish == Some(current)
                            || wish.is_none() && (dies || crowded()) && self.usable.contains(current)) =>
                {
                    if !dies {
                        self.preserve(current, claims.all(), policy);
                    }
                    current
                }
                _ => {
                    let excluded = claims.all() | RegSet::of(current.as_slice());
                    let register = self.take(def, excluded, excluded, policy);
                    self.fetch(vreg, register, policy);
                    register
                }
            };
            locations[index] = Location::Reg(register);
            locations[usize::from(input)] = Location::Reg(register);
            claims.claim(register, Role::EarlyDef);
        }
    }

    fn place_early_defs(
        &mut self,
        operands: &[Occurrence],
        claims: &mut Claims,
        locations: &mut [Location],
        policy: &mut impl Policy,
    ) {
        for (def, location) in operands.iter().zip(locations) {
            if def.operand.role == Role::EarlyDef && def.operand.constraint == Constraint::Register {
                let register = self.take(def, claims.all(), claims.all(), policy);
                *location = Location::Reg(register);
                claims.claim(register, Role::EarlyDef);
            }
        }
    }

    /// Frees the values that die, places the remaining definitions, and records all of them.
    #[inline]
    fn place_defs(
        &mut self,
        operands: &mut [Occurrence],
        in_place: Option<usize>,
        mut claims: Claims,
        locations: &mut [Location],
        policy: &mut impl Policy,
    ) {
        for &Occurrence { operand, dies, .. } in operands.iter() {
            if (dies || operand.constraint == Constraint::Slot)
                && !operand.is_def()
                && let Some(register) = self.register_of(operand.vreg)
            {
                self.release(RegSet::of(&[register]));
            }
        }
        for index in 0..operands.len() {
            let mut def = operands[index];
            if !def.operand.is_def() || in_place == Some(index) {
                continue;
            }
            if def.operand.role == Role::Def
                && matches!(def.operand.constraint, Constraint::Register | Constraint::Near(_))
            {
                if let (Constraint::Near(input), None) = (def.operand.constraint, def.wish)
                    && let Location::Reg(register) = locations[usize::from(input)]
                {
                    def.wish = Some(register).filter(|&register| (self.usable - self.occupied).contains(register));
                }
                let register = self.take(&def, claims.late, claims.all(), policy);
                locations[index] = Location::Reg(register);
                claims.claim(register, Role::Def);
            }
            let register = locations[index].reg();
            if def.dies {
                self.release(RegSet::of(&[register]));
            } else {
                self.hold(register, def.operand.vreg, true);
            }
        }
    }

    /// After an instruction, moves its fixed definitions to the registers that they wish for.
    pub fn settle(&mut self, operands: &[Occurrence], policy: &mut impl Policy) {
        let misplaced = |def: &Occurrence| match (def.operand.constraint, def.wish) {
            (Constraint::Fixed(from), Some(to)) if def.operand.is_def() && !def.dies && from != to => {
                Some((def.operand.vreg, from, to))
            }
            _ => None,
        };
        let (mut sources, mut targets) = (RegSet::EMPTY, RegSet::EMPTY);
        for (_, from, to) in operands.iter().filter_map(misplaced) {
            (sources, targets) = (sources.with(from), targets.with(to));
        }
        if sources.is_empty() || sources.len() != targets.len() {
            return;
        }
        for register in ((targets & self.occupied) - sources).iter() {
            self.evict(register, targets, policy);
        }
        self.release(sources);
        for (vreg, from, to) in operands.iter().filter_map(misplaced) {
            self.moves.add(policy.kind(vreg), Location::Reg(to), Source::At(Location::Reg(from)));
            self.hold(to, vreg, true);
        }
        self.moves.resolve(self.usable, self.occupied, &self.classes, policy);
    }
}

/// Whether the value of operand `index` must also outlast the definitions.
fn is_read_late(operands: &[Occurrence], index: usize) -> bool {
    let vreg = operands[index].operand.vreg;
    operands.iter().any(|other| other.operand.vreg == vreg && other.operand.role == Role::LateUse)
}

/// The kind that keeps all of any value of `class`, given the widest vector kind in use.
pub(crate) fn widest(class: Class, widest_vector: Kind) -> Kind {
    match class {
        Class::Int => Kind::Int64,
        Class::Vector => widest_vector,
        Class::Mask => Kind::Mask,
    }
}
