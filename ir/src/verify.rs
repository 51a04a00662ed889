//! The verifier. No module that it accepts makes a later stage panic.

use crate::types::check_alignment;
use crate::{
    Block, CallClause, Cfg, Data, DataAddress, DebugKind, Definition, Dominators, ExceptionTable, Function,
    FunctionText, Global, HomeMemory, Inst, Line, Linkage, Location, MAX_TYPE_SIZE, Module, Opcode, PTR,
    ResultParameter, Symbol, SymbolKind, UseOrder, Value, check_instruction,
};
use hashbrown::HashSet;

/// Why a module is not valid.
#[derive(Clone, PartialEq, Eq)]
pub struct VerifyError {
    /// The function or other symbol at fault.
    pub symbol: String,
    /// What is wrong.
    pub message: String,
    /// The offending line, as the text form shows it.
    pub line: Option<String>,
}

impl std::error::Error for VerifyError {}

impl std::fmt::Display for VerifyError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "invalid IR in `{}`: {}", self.symbol, self.message)?;
        self.line.iter().try_for_each(|line| write!(f, "\n    {line}"))
    }
}

// `unwrap` and `main` show an error through `Debug`, so it reads as well as `Display`.
impl std::fmt::Debug for VerifyError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}

type Checked = Result<(), String>;
type Fault = (Line, String);

#[inline]
fn require(holds: bool, message: &str) -> Checked {
    if holds { Ok(()) } else { Err(message.into()) }
}

/// Checks a whole module.
pub fn verify(module: &Module) -> Result<(), VerifyError> {
    verify_symbols(module)?;
    module.bodies().try_for_each(|function| verify_function(module, function))
}

/// Checks all of a module but its function bodies, which the builder checks as it makes them.
pub fn verify_symbols(module: &Module) -> Result<(), VerifyError> {
    let error = |name: &str, message: String| VerifyError { symbol: name.into(), message, line: None };
    for (symbol, data) in module.symbols() {
        verify_symbol(module, symbol).map_err(|message| error(data.name(), message))?;
    }
    let mut initializers = module.constructors.iter().chain(&module.destructors);
    initializers
        .try_for_each(|each| verify_initializer(module, each.function).map_err(|message| error(&module.name, message)))
}

/// Checks one body, which may have been taken out of its module.
pub fn verify_function(module: &Module, function: &Function) -> Result<(), VerifyError> {
    find_fault(module, function).map_err(|(line, message)| {
        let line = (line != Line::Header).then(|| FunctionText::new(module, function).line(line));
        VerifyError { symbol: module.symbol(function.symbol).name().into(), message, line }
    })
}

pub(crate) fn verify_initializer(module: &Module, function: Symbol) -> Checked {
    let is_function = module.contains(function) && module.symbol(function).signature().is_some();
    require(is_function, "a constructor or destructor must be a function")
}

pub(crate) fn verify_symbol(module: &Module, symbol: Symbol) -> Checked {
    let data = module.symbol(symbol);
    data.alignment.map_or(Ok(()), check_alignment)?;
    require(!data.name().is_empty() && !data.name().contains('\0'), "a name must not be empty or hold a NUL")?;
    require(
        data.section.as_ref().is_none_or(|name| !name.is_empty() && !name.contains('\0')),
        "its section needs a name",
    )?;
    require(data.group.as_ref().is_none_or(|name| !name.is_empty() && !name.contains('\0')), "its group needs a name")?;
    let described = data.debug.map(|id| module.debug_items().get(id).map(|item| item.kind));
    require(
        described.is_none_or(|kind| kind.is_some() && kind == data.debug_kind()),
        "its debug item is of the wrong kind",
    )?;
    match data.linkage {
        Linkage::Internal => require(data.is_defined(), "an internal symbol must be defined")?,
        Linkage::InlineOnly => require(data.signature().is_some(), "only a function can be inline_only")?,
        Linkage::OneDefinition => require(data.is_defined(), "a one_definition symbol must be defined")?,
        Linkage::Common => {
            let is_zero = data.global().is_some_and(|global| global.data.as_ref().is_some_and(Data::is_zero));
            require(is_zero, "a common symbol must be a zeroed global")?;
        }
        Linkage::External | Linkage::Weak => {}
    }
    match data.kind {
        SymbolKind::Function { signature, defined, attributes } => {
            let signature = module.signatures().get(signature).ok_or("its signature is not in this module")?;
            let is_returned = |result: ResultParameter| {
                let is_pointer = signature.argument_types().take(64).nth(result.index.into()) == Some(PTR);
                if signature.aggregate_result().is_some() {
                    result.index == 0
                } else {
                    is_pointer && signature.value_results().eq([PTR])
                }
            };
            attributes.result_parameter.map_or(Ok(()), |result| check_alignment(result.alignment))?;
            require(
                attributes.result_parameter.is_none_or(is_returned),
                "`result` needs an aggregate result, or a ptr parameter and one ptr result",
            )?;
            require(defined == module.body(symbol).is_some(), "its body is missing")
        }
        SymbolKind::Global(ref global) => verify_global(module, symbol, global),
        SymbolKind::Alias(target) => {
            let target = module.contains(target).then(|| module.symbol(target));
            let is_valid =
                target.is_some_and(|data| data.is_defined() && (data.signature().is_some() || data.global().is_some()));
            require(is_valid, "an alias must name a function or global that this module defines")
        }
        SymbolKind::Label(function) => {
            let body = module.contains(function).then(|| module.body(function)).flatten();
            let is_listed =
                body.is_some_and(|body| body.labels.binary_search(&symbol).is_ok() || body.labels.contains(&symbol));
            require(
                is_listed && data.linkage == Linkage::Internal,
                "a label must be internal, and listed by its function",
            )
        }
        SymbolKind::Removed => Ok(()),
    }
}

fn verify_global(module: &Module, owner: Symbol, global: &Global) -> Checked {
    module.types.check(global.ty)?;
    let (Some(data), size) = (&global.data, module.types.size(global.ty)) else { return Ok(()) };
    require(data.bytes.len() as u64 <= size, "its data is larger than its type")?;
    let mut end = 0;
    for address in &data.addresses {
        require(address.offset >= end, "its addresses must rise and not overlap")?;
        end = address.offset.saturating_add(address.size.into());
        require(end <= size, "an address lies past its end")?;
        let mut bytes = data.bytes.iter().skip(address.offset as usize).take(address.size.into());
        require(bytes.all(|&byte| byte == 0), "the bytes under an address must be zero")?;
        verify_address(module, owner, address)?;
    }
    Ok(())
}

fn verify_address(module: &Module, owner: Symbol, address: &DataAddress) -> Checked {
    let is_known = |symbol: Symbol| module.contains(symbol) && module.contains(module.resolve_alias(symbol));
    require(
        is_known(address.symbol) && address.minus.is_none_or(is_known),
        "it refers to a symbol that is not in this module",
    )?;
    require(!module.is_thread_local(address.symbol), "a thread-local's address is not a constant")?;
    let Some(minus) = address.minus else { return require(address.size == 8, "an address takes 8 bytes") };
    if minus == owner {
        let is_near = module.symbol(address.symbol).is_defined() && !module.is_thread_local(owner);
        return require(
            is_near && matches!(address.size, 4 | 8),
            "a relative address takes 4 or 8 bytes, and a defined symbol",
        );
    }
    let (first, second) = (&module.symbol(address.symbol).kind, &module.symbol(minus).kind);
    require(matches!(first, SymbolKind::Label(_)) && first == second, "only labels of one function have a difference")?;
    require(matches!(address.size, 1 | 2 | 4 | 8), "a difference takes 1, 2, 4 or 8 bytes")
}

/// The first thing wrong with a body, and where.
pub(crate) fn find_fault(module: &Module, function: &Function) -> Result<(), Fault> {
    verify_tables(module, function).map_err(|message| (Line::Header, message))?;
    let cfg = Cfg::new(function);
    let mut verifier =
        BodyVerifier { module, function, has_indirect_jump: false, tables: HashSet::new(), lists: HashSet::new() };
    for &block in cfg.order() {
        verifier.block(block).map_err(|message| (Line::Block(block), message))?;
    }
    for inst in cfg.order().iter().flat_map(|&block| function.insts(block)) {
        verifier.instruction(inst).map_err(|message| (Line::Inst(inst), message))?;
    }
    UseOrder::default().first_violation(function, &cfg, &Dominators::new(&cfg)).map_or(Ok(()), |(inst, value)| {
        let value = FunctionText::new(module, function).value(value);
        Err((Line::Inst(inst), format!("the definition of {value} does not come before this use on every path")))
    })
}

fn verify_tables(module: &Module, function: &Function) -> Checked {
    let signature = module.symbol(function.symbol).signature();
    require(signature == Some(function.signature), "its body and its symbol have different signatures")?;
    let mut edges = function.all_blocks().flat_map(|block| function.edges(block));
    require(edges.all(|edge| edge.target.index() < function.block_count()), "an edge leads to no block")?;
    for slot in function.slots.values() {
        require(slot.size <= MAX_TYPE_SIZE, "a slot is larger than the largest type")?;
        check_alignment(slot.alignment)?;
    }
    for symbol in function.exceptions.iter().flat_map(|table| table.symbols()) {
        let is_known = module.contains(symbol) && module.contains(module.resolve_alias(symbol));
        require(is_known && !module.is_thread_local(symbol), "its exception table names a symbol that has no address")?;
    }
    function.exceptions.as_deref().map_or(Ok(()), verify_clauses)?;
    let mut labels = HashSet::new();
    for &label in &function.labels {
        let is_own = module.contains(label) && module.symbol(label).kind == SymbolKind::Label(function.symbol);
        require(is_own && labels.insert(label), "it lists a label twice, or one that is not its own")?;
    }
    let scope_kind =
        |location| module.debug_items().get(function.locations.get(location)?.scope?).map(|item| item.kind);
    for home in &function.homes {
        let is_known = match home.memory {
            HomeMemory::Slot(slot) => slot.index() < function.slots.len(),
            HomeMemory::Parameter(index) => (index as usize) < function.parameters(Block::ENTRY).len(),
        };
        let is_variable = matches!(scope_kind(home.variable), Some(DebugKind::Variable | DebugKind::Parameter));
        require(is_known && is_variable, "a home must give a variable a slot or a parameter")?;
    }
    function.bindings.as_ref().map_or(Ok(()), |bindings| bindings.verify(module, function))?;
    for (location, source) in function.locations.iter() {
        require(source.scope.is_none() || scope_kind(location).is_some(), "a location names an unknown scope")?;
        require(module.files().get(source.file).is_some(), "a location names a file that is not in this module")?;
        if let Some(inlined) = source.inlined {
            require(inlined.function.index() < module.symbol_count(), "a location names an unknown function")?;
            require(
                inlined.call < location || inlined.call == Location::NONE,
                "an inlined call's location must come first",
            )?;
        }
    }
    Ok(())
}

fn verify_clauses(table: &ExceptionTable) -> Checked {
    for clauses in &table.actions {
        let mut types = clauses.iter().flat_map(CallClause::types);
        require(types.all(|&ty| (1..=table.types.len()).contains(&(ty as usize))), "a clause names an unknown type")?;
        let is_final = |clause: &CallClause| *clause == CallClause::Cleanup || table.matches_all(clause);
        let is_ordered = clauses.split_last().is_some_and(|(_, earlier)| !earlier.iter().any(is_final));
        require(
            is_ordered && clauses[0] != CallClause::Cleanup,
            "a list of clauses must start with a catch or filter, and end at a cleanup or catch-all",
        )?;
    }
    Ok(())
}

struct BodyVerifier<'a> {
    module: &'a Module,
    function: &'a Function,
    has_indirect_jump: bool,
    /// The case tables and the argument lists seen so far. Passes change both in place, so none may be shared.
    tables: HashSet<u32>,
    lists: HashSet<*const Value>,
}

impl BodyVerifier<'_> {
    fn block(&self, block: Block) -> Checked {
        let (function, parameters) = (self.function, self.function.parameters(block));
        require(function.is_terminated(block), "this block does not end in a terminator")?;
        let is_own = |&parameter: &Value| function.definition(parameter) == Definition::Parameter(block);
        require(parameters.iter().all(is_own), "a parameter has been replaced, or belongs to another block")?;
        let (types, signature) =
            (parameters.iter().map(|&value| function.type_of(value)), self.module.signature(function.signature));
        if block == Block::ENTRY && !types.eq(signature.argument_types()) {
            return Err(format!("the entry block's parameters do not match the signature {signature}"));
        }
        Ok(())
    }

    fn instruction(&mut self, inst: Inst) -> Checked {
        let (function, location) = (self.function, self.function.location(inst));
        require(
            location == Location::NONE || location.index() < function.locations.len(),
            "its location is not defined",
        )?;
        let is_own = |result: Value| function.definition(result) == Definition::Result(inst);
        require(function.results(inst).all(is_own), "a result has been replaced, but the instruction is still here")?;
        let mut outcome = Ok(());
        function.for_each_use(inst, |value| {
            outcome = std::mem::replace(&mut outcome, Ok(())).and_then(|()| self.operand(inst, value))
        });
        outcome?;
        if function.opcode(inst).is_terminator() {
            self.terminator(inst)?;
        }
        if function.opcode(inst) == Opcode::TryCall {
            let length = function.exceptions.as_ref().map_or(0, |table| table.actions.len());
            require(usize::from(function.data(inst).action()) <= length, "its action is not in the exception table")?;
        }
        check_instruction(self.module, function, inst)
            .map_err(|message| format!("`{}`: {message}", function.opcode(inst).name()))
    }

    fn operand(&self, inst: Inst, value: Value) -> Checked {
        require(value.index() < self.function.value_count(), "it uses a value that is not in this function")?;
        match self.function.definition(value) {
            Definition::Symbol(symbol, _) => {
                let is_known = self.module.contains(symbol) && self.module.contains(self.module.resolve_alias(symbol));
                require(is_known, "it uses a symbol that is not in this module")?;
                let is_allowed =
                    self.function.opcode(inst) == Opcode::ThreadLocal || !self.module.is_thread_local(symbol);
                require(is_allowed, "a thread-local's address must come from `thread_local`")
            }
            Definition::Slot(slot, _) => require(slot.index() < self.function.slots.len(), "it uses an unknown slot"),
            Definition::Parameter(block) => {
                // Short lists catch a pass that drops a parameter in use; searching long ones would be quadratic.
                let parameters = self.function.parameters(block);
                require(parameters.len() > 64 || parameters.contains(&value), "it uses a parameter that was dropped")
            }
            _ => Ok(()),
        }
    }

    fn terminator(&mut self, inst: Inst) -> Checked {
        let (function, block) = (self.function, self.function.block_of(inst));
        require(function.next(inst).is_none(), "a terminator must end its block")?;
        for edge in function.edges(block).iter().filter(|edge| !edge.arguments.is_empty()) {
            require(self.lists.insert(function.list(edge.arguments).as_ptr()), "two edges share a list of arguments")?;
        }
        match function.opcode(inst) {
            Opcode::Switch => {
                require(self.tables.insert(function.data(inst).immediate()), "two switches share a table")
            }
            Opcode::IndirectJump => require(
                !std::mem::replace(&mut self.has_indirect_jump, true),
                "a function has at most one indirect_jump",
            ),
            _ => Ok(()),
        }
    }
}
