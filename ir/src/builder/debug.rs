//! Telling debuggers about the function being built. No `describe` or scope call changes the code.

use super::editing::Cursor;
use super::state::{Outcome, State};
use super::{Builder, Fallback, Value, Variable};
use crate::{
    self as ir, Assignment, Cfg, DebugId, DebugItem, DebugKind, Definition, Function, Holding, Home, HomeMemory,
    InlinedFrom, Location, PTR, SourceLocation, Subject, Type,
};

/// The variables of a function that is described.
#[derive(Default)]
pub(super) struct Shown {
    /// What each of the builder's variables is to a debugger, with its type.
    subjects: Vec<(u32, Type, Subject)>,
    /// The variables of the open scopes.
    in_scope: Vec<(DebugId, u32)>,
    /// Those of all variables, since one may be described after it is set.
    assignments: Vec<Assignment>,
}

impl Shown {
    /// Makes the function's snapshots, once it is in SSA form.
    pub(super) fn bind(self, function: &mut Function, cfg: &Cfg, mut joins: Vec<Assignment>, has_references: bool) {
        // A collector may move an object, and leave its old address in a register.
        let lasting = self.subjects.into_iter().filter(|&(_, ty, _)| !has_references || ty != PTR);
        let mut subjects = Vec::from_iter(lasting.map(|(variable, _, subject)| (variable, subject)));
        subjects.sort_by_key(|subject| subject.0);
        joins.extend(self.assignments);
        function.bind_variables(cfg, &subjects, &joins);
    }
}

/// Where a local of the source is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Local {
    /// In a variable. A debugger can read it wherever the code has its value at hand.
    Variable(Variable),
    /// In a slot, or in an aggregate parameter.
    Memory(Value),
    /// At the address that a variable holds.
    Behind(Variable),
    /// An array whose length is known only at run time.
    Array {
        /// Holds its address.
        address: Variable,
        /// Holds the number of its elements, as an `i64`.
        length: Variable,
    },
    /// Nowhere.
    Absent,
}

impl From<Variable> for Local {
    fn from(variable: Variable) -> Self {
        Self::Variable(variable)
    }
}

impl From<Value> for Local {
    fn from(address: Value) -> Self {
        Self::Memory(address)
    }
}

impl Fallback for DebugId {
    fn fallback() -> Self {
        DebugId(u32::MAX)
    }
}

impl Fallback for Location {
    fn fallback() -> Self {
        Location::NONE
    }
}

/// Debugging information.
impl Builder {
    /// Adds a type, a member or any other item, as [`Module::describe`](crate::Module::describe) does.
    #[track_caller]
    pub fn describe(&self, item: DebugItem) -> DebugId {
        self.run("describe", |state| state.describe(item))
    }

    /// Says which function of the source this is, and opens its scope. Call it before the first operation.
    #[track_caller]
    pub fn describe_function(&self, function: DebugItem) -> DebugId {
        self.run("describe_function", |state| {
            let (symbol, source) = (state.function().symbol, function.source);
            let id = state.module.describe_symbol(symbol, function).map_err(|error| error.message)?;
            state.scope = Some(id);
            state.shown = matches!(state.cursor, Cursor::Building).then(Box::default);
            source.map_or(Ok(()), |(file, line)| state.set_location(file, line, 0)).map(|()| id)
        })
    }

    /// Opens a scope within the open one, for the locals and the [locations](Builder::at) that follow.
    #[track_caller]
    pub fn enter_scope(&self) -> DebugId {
        self.run("enter_scope", |state| {
            let scope = DebugItem { parent: Some(state.open_scope()?), ..DebugItem::new(DebugKind::Scope, "", None) };
            state.describe(scope).inspect(|&id| state.scope = Some(id))
        })
    }

    /// Closes the scope that was entered last.
    #[track_caller]
    pub fn leave_scope(&self) {
        self.run("leave_scope", |state| {
            let outer = state.module.debug_items()[state.open_scope()?].parent;
            state.end_scope(state.open_scope()?);
            state.scope = Some(outer.ok_or("expected a call of `enter_scope` first")?);
            Ok(())
        });
    }

    /// Adds a variable or parameter to the open scope, and says where it is kept.
    #[track_caller]
    pub fn describe_local(&self, local: DebugItem, place: impl Into<Local>) -> DebugId {
        let place = place.into();
        self.run("describe_local", |state| state.describe_local(local, place))
    }

    /// Adds a location in full, for a front end whose scopes come in any order, or that inlines calls itself. Its
    /// scope is an item that [`describe`](Self::describe) gave: a function, a scope or a variable.
    #[track_caller]
    pub fn add_location(&self, location: SourceLocation) -> Location {
        self.run("add_location", |state| state.add_location(location))
    }

    /// Gives what follows a location that was [added](Self::add_location).
    #[track_caller]
    pub fn at_location(&self, location: Location) {
        self.run("at_location", |state| {
            state.function().locations.get(location).ok_or("expected a location of this function")?;
            state.location = location;
            Ok(())
        });
    }

    /// Says where a local is kept, or its bytes from `offset` on. `local` is a location that was
    /// [added](Self::add_location), whose scope is the local.
    #[track_caller]
    pub fn place_local(&self, local: Location, offset: u32, place: impl Into<Local>) {
        let place = place.into();
        self.run("place_local", |state| state.place_local(local, offset, place));
    }

    /// From here on, also stores each value of a variable in a slot, where a debugger at `-O0` finds it even after
    /// its last use. That costs a store for each `set`, which higher levels remove. Returns `variable`.
    #[track_caller]
    pub fn mirror(&self, variable: Variable) -> Variable {
        self.run("mirror", |state| state.mirror(variable).map(|()| variable))
    }

    /// Says that a variable's value is no longer needed. It reads as zero, and a debugger shows only its mirror.
    #[track_caller]
    pub fn discard(&self, variable: Variable) {
        self.run("discard", |state| state.discard(variable));
    }
}

impl State {
    #[track_caller]
    fn describe(&mut self, item: DebugItem) -> Outcome<DebugId> {
        self.module.describe(item).map_err(|error| error.message)
    }

    fn open_scope(&self) -> Outcome<DebugId> {
        self.scope.ok_or_else(|| "expected a call of `describe_function` first".into())
    }

    fn describe_local(&mut self, local: DebugItem, place: Local) -> Outcome<DebugId> {
        if !matches!(local.kind, DebugKind::Variable | DebugKind::Parameter) {
            return Err(format!("expected a variable or a parameter, found a {}", local.kind.name()));
        }
        let source = local.source;
        let id = self.describe(DebugItem { parent: Some(self.open_scope()?), ..local })?;
        if place != Local::Absent {
            let (file, line) = source.unwrap_or_else(|| (self.module.intern_file(&self.module.name.clone()), 0));
            let declaration = SourceLocation { file, line, column: 0, position: None, scope: Some(id), inlined: None };
            let variable = self.function_mut().locations.push(declaration);
            self.place_local(variable, 0, place)?;
        }
        Ok(id)
    }

    fn add_location(&mut self, location: SourceLocation) -> Outcome<Location> {
        let (module, count) = (&self.module, self.function().locations.len());
        let is_valid = |from: InlinedFrom| {
            from.function.index() < module.symbol_count() && (from.call == Location::NONE || from.call.index() < count)
        };
        if module.files().get(location.file).is_none()
            || location.scope.is_some_and(|scope| module.debug_items().get(scope).is_none())
            || location.inlined.is_some_and(|from| !is_valid(from))
        {
            return Err("expected a file, a scope and a function of this module, and a call of this function".into());
        }
        let inlined = location.inlined.map(|from| InlinedFrom { function: from.function.bare(), ..from });
        Ok(self.function_mut().locations.push(SourceLocation { inlined, ..location }))
    }

    fn place_local(&mut self, variable: Location, offset: u32, place: Local) -> Outcome<()> {
        self.open_scope()?;
        let id = self.function().locations.get(variable).and_then(|location| location.scope);
        let kind = id.map(|id| self.module.debug_items()[id].kind);
        if !matches!(kind, Some(DebugKind::Variable | DebugKind::Parameter)) {
            return Err("expected a location whose scope is a variable or a parameter".into());
        }
        let subject = |holding| Subject { variable, holding, offset };
        match place {
            Local::Variable(value) => self.show(value, subject(Holding::Object)),
            _ if offset != 0 => Err("only a `Variable` can hold a part of a local".into()),
            Local::Behind(address) => self.show(address, subject(Holding::Address)),
            Local::Array { address, length } => {
                self.show(address, subject(Holding::Address))?;
                self.show(length, subject(Holding::Length))
            }
            Local::Memory(address) => self.add_home(variable, Holding::Object, self.value(address)?),
            Local::Absent => Ok(()),
        }
    }

    fn show(&mut self, variable: Variable, subject: Subject) -> Outcome<()> {
        let (ty, mirror) = self.mirror_of(variable)?;
        if let Some(address) = mirror.filter(|_| subject.offset == 0) {
            let holding = if subject.holding == Holding::Object { Holding::Mirror } else { subject.holding };
            return self.add_home(subject.variable, holding, address);
        }
        if let Some(shown) = &mut self.shown {
            shown.subjects.push((variable.number, ty, subject));
            shown.in_scope.extend(self.scope.map(|scope| (scope, variable.number)));
        }
        Ok(())
    }

    fn add_home(&mut self, variable: Location, holding: Holding, address: ir::Value) -> Outcome<()> {
        let memory = self.home_memory(address).ok_or("expected a slot or an aggregate parameter")?;
        self.function_mut().homes.push(Home { variable, holding, memory });
        Ok(())
    }

    pub(super) fn note_assignment(&mut self, variable: u32, value: Option<ir::Value>) {
        let (block, after) = (self.block(), self.function().last_inst(self.block()));
        if let (false, Some(shown)) = (self.is_closed(), &mut self.shown) {
            shown.assignments.push(Assignment { variable, block, after, value });
        }
    }

    /// Keeps the variables of a scope that ends out of the snapshots that follow.
    fn end_scope(&mut self, scope: DebugId) {
        while let Some(shown) = &mut self.shown
            && let Some((_, variable)) = shown.in_scope.pop_if(|&mut (own, _)| own == scope)
        {
            self.note_assignment(variable, None);
        }
    }

    fn home_memory(&self, address: ir::Value) -> Option<HomeMemory> {
        if let Definition::Slot(slot, 0) = self.function().definition(address) {
            return Some(HomeMemory::Slot(slot));
        }
        let (values, parameters) = (self.function().parameters(ir::Block::ENTRY), &self.signature().parameters);
        let index = values.iter().position(|&value| value == address)?;
        let parameter = parameters.get(index.checked_sub(values.len() - parameters.len())?)?;
        parameter.ty.is_aggregate().then_some(HomeMemory::Parameter(index as u32))
    }
}
