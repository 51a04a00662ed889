//! Reads a function's body, and puts the verifier's complaints at their place in the text.

mod notes;

use super::lexer::{Lexer, Parsed};
use super::parse_module::ModuleParser;
use super::{Line, parse_debug};
use crate::migrate::{self, ItaniumTables};
use crate::verify::find_fault;
use crate::{
    AssemblyOperand, AssemblyRole, AtomicOperation, BOOL, Bits, Block, CallClause, CallTarget, Case, Condition, Edge,
    ExceptionTable, F32, F64, Flags, FloatCondition, FloatFreedom, Function, HandleMap, Holding, Home, HomeMemory,
    InlineAssembly, InlinedFrom, Inst, InstData, Location, Observed, Odds, Opcode, Ordering, PTR, Payload, Slot,
    SlotData, SourceLocation, Symbol, Type, Value,
};
use hashbrown::HashMap;

/// Reads from after the `{` to after the `}`, and gives the body to the module.
pub(super) fn parse_body<'a>(outer: &mut ModuleParser<'a>, symbol: Symbol, lexer: &mut Lexer<'a>) -> Parsed<()> {
    let signature = outer.module.symbol(symbol).signature().expect("only functions have bodies");
    let (start, function) = (lexer.offset, Box::new(Function::new(symbol, signature)));
    lexer.end_line()?;
    let mut parser = BodyParser {
        outer,
        function,
        values: HashMap::new(),
        slots: HashMap::new(),
        blocks: HashMap::new(),
        block: None,
        old_tables: None,
        block_offsets: HandleMap::default(),
        inst_offsets: HandleMap::default(),
    };
    parser.declare_names(*lexer)?;
    while !lexer.eat("}") {
        parser.line(lexer)?;
        lexer.end_line()?;
    }
    parser.finish(start)
}

struct BodyParser<'a, 'outer> {
    outer: &'outer mut ModuleParser<'a>,
    function: Box<Function>,
    /// Each name's type, and its value or, if it has been used before its definition, a placeholder.
    values: HashMap<&'a str, (Type, Option<Value>)>,
    slots: HashMap<&'a str, Slot>,
    blocks: HashMap<&'a str, Block>,
    block: Option<Block>,
    old_tables: Option<ItaniumTables>,
    block_offsets: HandleMap<Block, usize>,
    inst_offsets: HandleMap<Inst, usize>,
}

/// The name of the block that this line starts, if it starts one.
fn block_name<'a>(mut lexer: Lexer<'a>) -> Option<&'a str> {
    lexer.eat_named(Some).filter(|_| matches!(lexer.peek(), Some(b':' | b'(')))
}

/// `%name: type`
fn definition<'a>(lexer: &mut Lexer<'a>) -> Parsed<(&'a str, Type)> {
    let name = lexer.expect("%").and_then(|()| lexer.word("a value's name"))?;
    lexer.expect(":")?;
    Ok((name, lexer.named("a value type", Type::from_name)?))
}

/// The definitions that start a line: a block's parameters, or an instruction's results and the `=`.
fn definitions<'a>(lexer: &mut Lexer<'a>, mut define: impl FnMut(usize, &'a str, Type) -> Parsed<()>) -> Parsed<()> {
    let one = |lexer: &mut Lexer<'a>| {
        let start = lexer.offset;
        definition(lexer).and_then(|(name, ty)| define(start, name, ty))
    };
    match lexer.peek() {
        Some(b'(') => lexer.list("(", ")", one),
        Some(b'%') => lexer.list("", "=", one),
        _ => Ok(()),
    }
}

fn constant_bits(lexer: &mut Lexer<'_>, ty: Type) -> Parsed<u128> {
    match ty {
        F32 if !lexer.peek_word().starts_with("0x") => return Ok(lexer.float::<f32>()?.to_bits().into()),
        F64 if !lexer.peek_word().starts_with("0x") => return Ok(lexer.float::<f64>()?.to_bits().into()),
        _ if (ty.is_float() || ty.is_vector()) && !lexer.peek_word().starts_with("0x") => {
            return lexer.expected("the bits, in hexadecimal");
        }
        _ => {}
    }
    let (start, (is_negative, magnitude)) = (lexer.offset, lexer.sign_and_magnitude()?);
    if magnitude > if is_negative { ty.mask() / 2 + 1 } else { ty.mask() } {
        return Err((start, format!("this number does not fit {ty}")));
    }
    Ok(if is_negative { magnitude.wrapping_neg() & ty.mask() } else { magnitude })
}

/// `splat` and one lane, a list of all the lanes, or the bits of a vector that is no wider than a number.
fn vector_bits(lexer: &mut Lexer<'_>, ty: Type) -> Parsed<Bits> {
    if lexer.eat_word("splat") {
        return constant_bits(lexer, ty.lane()).map(|lane| Bits::splat(ty, lane));
    }
    if lexer.peek() != Some(b'[') && ty.cells() == 1 {
        return constant_bits(lexer, ty).map(Bits::from);
    }
    let (start, mut lanes) = (lexer.offset, Vec::new());
    lexer.list("[", "]", |lexer| constant_bits(lexer, ty.lane()).map(|lane| lanes.push(lane)))?;
    if lanes.len() != ty.lanes() as usize {
        return Err((start, format!("expected {} lanes for {ty}, found {}", ty.lanes(), lanes.len())));
    }
    Ok(Bits::from_lanes(ty, lanes))
}

fn observed(lexer: &mut Lexer<'_>) -> Parsed<Observed> {
    let id = lexer.number()?;
    let calls = lexer.expect_word("calls").and_then(|()| lexer.number())?;
    let hot = lexer.expect_word("hot").and_then(|()| lexer.number())?;
    let mut targets = Vec::new();
    lexer.list("[", "]", |lexer| {
        let (site, callee) = (lexer.number()?, lexer.number()?);
        targets.push(CallTarget { site, callee, odds: Odds::new(lexer.number()?, lexer.number()?) });
        Ok(())
    })?;
    Ok(Observed { id, calls, hot, targets })
}

fn clause(lexer: &mut Lexer<'_>) -> Parsed<CallClause> {
    if lexer.eat_word("catch") {
        lexer.number().map(CallClause::Catch)
    } else if lexer.eat_word("filter") {
        let mut types = Vec::new();
        lexer.list("[", "]", |lexer| lexer.number().map(|ty| types.push(ty)))?;
        Ok(CallClause::Filter(types))
    } else {
        lexer.named("a clause", |word| (word == "cleanup").then_some(CallClause::Cleanup))
    }
}

fn location_number(lexer: &mut Lexer<'_>) -> Parsed<Location> {
    lexer.expect("!").and_then(|()| lexer.number()).map(Location)
}

impl<'a> BodyParser<'a, '_> {
    /// Finds every block and value first, since a use may come before the definition in the text.
    fn declare_names(&mut self, mut lexer: Lexer<'a>) -> Parsed<()> {
        while lexer.peek() != Some(b'}') {
            if let Some(name) = block_name(lexer) {
                let block = if self.blocks.is_empty() { Block::ENTRY } else { self.function.add_block() };
                if self.blocks.insert(name, block).is_some() {
                    return Err((lexer.offset, format!("the block `{name}` is already defined")));
                }
                self.block_offsets.push(lexer.offset);
                lexer.word("a block's name")?;
            }
            definitions(&mut lexer, |start, name, ty| match self.values.insert(name, (ty, None)) {
                Some(_) => Err((start, format!("`%{name}` is already defined"))),
                None => Ok(()),
            })?;
            lexer.skip_line();
        }
        if self.blocks.is_empty() { lexer.expected("a block") } else { Ok(()) }
    }

    fn finish(mut self, start: usize) -> Parsed<()> {
        self.function.resolve_aliases();
        if let Some(tables) = &self.old_tables {
            tables.migrate(&mut self.function).map_err(|message| (start, message))?;
        }
        if self.outer.version == 1 {
            for (new, old) in migrate::shuffles_by_lane(&mut self.function) {
                debug_assert_eq!(new.index(), self.inst_offsets.len());
                self.inst_offsets.push(self.inst_offsets[old]);
            }
        }
        // The verifier looks only at reachable blocks, but no text should leave one open.
        if let Some(block) = self.function.all_blocks().find(|&block| !self.function.is_terminated(block)) {
            return Err((self.block_offsets[block], "this block does not end in a terminator".into()));
        }
        find_fault(&self.outer.module, &self.function).map_err(|(line, message)| match line {
            Line::Header => (start, message),
            Line::Block(block) => (self.block_offsets[block], message),
            Line::Inst(inst) => (self.inst_offsets[inst], message),
        })?;
        self.outer.module.set_checked_body(self.function);
        Ok(())
    }

    fn line(&mut self, lexer: &mut Lexer<'a>) -> Parsed<()> {
        if block_name(*lexer).is_some() {
            return self.block_header(lexer);
        }
        match lexer.peek() {
            Some(b'$') => self.slot_definition(lexer),
            Some(b'!') => self.location_definition(lexer),
            _ if lexer.eat_word("label") => self.outer.symbol(lexer).map(|label| self.function.labels.push(label)),
            _ if lexer.eat_word("exceptions") => self.exception_table(lexer),
            _ if lexer.eat_word("observed") => observed(lexer).map(|it| self.function.observed = Some(Box::new(it))),
            _ if lexer.eat_word("home") => self.home(lexer),
            Some(b'^') => self.note_definition(lexer),
            _ if lexer.eat_word("shows") => self.snapshot(lexer),
            _ => self.instruction(lexer),
        }
    }

    fn bind(&mut self, name: &'a str, value: Value) {
        if let Some((_, Some(placeholder))) = self.values.insert(name, (self.function.type_of(value), Some(value))) {
            self.function.replace(placeholder, value);
        }
    }

    fn block_header(&mut self, lexer: &mut Lexer<'a>) -> Parsed<()> {
        let block = self.block_reference(lexer)?;
        self.block = Some(block);
        definitions(lexer, |_, name, ty| {
            let parameter = self.function.add_parameter(block, ty);
            self.bind(name, parameter);
            Ok(())
        })?;
        lexer.expect(":")
    }

    fn block_reference(&self, lexer: &mut Lexer<'a>) -> Parsed<Block> {
        lexer.named("a block of this function", |name| self.blocks.get(name).copied())
    }

    fn slot_definition(&mut self, lexer: &mut Lexer<'a>) -> Parsed<()> {
        let (start, name) = (lexer.offset, lexer.expect("$").and_then(|()| lexer.word("a slot's name"))?);
        lexer.expect("=")?;
        let size = lexer.expect_word("slot").and_then(|()| lexer.number())?;
        let alignment = lexer.expect_word("align").and_then(|()| lexer.number())?;
        let slot = self.function.slots.push(SlotData { size, alignment });
        self.slots.insert(name, slot).map_or(Ok(()), |_| Err((start, format!("`${name}` is already defined"))))
    }

    fn exception_table(&mut self, lexer: &mut Lexer<'a>) -> Parsed<()> {
        let mut table = ExceptionTable::new(self.outer.symbol(lexer)?);
        let records = (self.outer.version == 1).then(|| lexer.bytes()).transpose()?;
        lexer.list("[", "]", |lexer| {
            (!lexer.eat_word("null")).then(|| self.outer.symbol(lexer)).transpose().map(|ty| table.types.push(ty))
        })?;
        if let Some(records) = records {
            self.old_tables = Some(ItaniumTables { records, filters: lexer.bytes()? });
        }
        self.function.exceptions = Some(Box::new(table));
        Ok(())
    }

    /// The action of a list of clauses.
    fn action(&mut self, lexer: &mut Lexer<'a>) -> Parsed<u16> {
        let (start, mut clauses) = (lexer.offset, Vec::new());
        lexer.list("[", "]", |lexer| clause(lexer).map(|clause| clauses.push(clause)))?;
        let table = self.function.exceptions.as_mut();
        let table = table.ok_or_else(|| (start, "clauses need an `exceptions` line above them".to_string()))?;
        table.action(clauses).map_err(|message| (start, message))
    }

    fn home(&mut self, lexer: &mut Lexer<'a>) -> Parsed<()> {
        let (variable, holding) = (location_number(lexer)?, lexer.named("a kind of home", Holding::from_name)?);
        let memory = if lexer.eat_word("parameter") {
            HomeMemory::Parameter(lexer.number()?)
        } else {
            lexer.expect("$")?;
            HomeMemory::Slot(lexer.named("a slot defined above", |name| self.slots.get(name).copied())?)
        };
        self.function.homes.push(Home { variable, holding, memory });
        Ok(())
    }

    fn location_definition(&mut self, lexer: &mut Lexer<'a>) -> Parsed<()> {
        let (start, next) = (lexer.offset, self.function.locations.len());
        if location_number(lexer)?.index() != next {
            return Err((start, format!("expected `!{next}`: locations are numbered in order")));
        }
        let file = self.outer.module.intern_file(&lexer.expect("=").and_then(|()| lexer.string())?);
        let line = lexer.expect(":").and_then(|()| lexer.number())?;
        let column = lexer.expect(":").and_then(|()| lexer.number())?;
        let position = lexer.eat_word("position").then(|| lexer.number()).transpose()?;
        let (scope, mut inlined) = (parse_debug::reference(lexer, "scope")?, None);
        if lexer.eat_word("in") {
            let function = self.outer.module.symbol_named(&lexer.string()?);
            let call = if lexer.eat_word("from") { location_number(lexer)? } else { Location::NONE };
            inlined = Some(InlinedFrom { function, call });
        }
        self.function.locations.push(SourceLocation { file, line, column, position, scope, inlined });
        Ok(())
    }

    fn instruction(&mut self, lexer: &mut Lexer<'a>) -> Parsed<()> {
        let start = lexer.offset;
        let Some(block) = self.block.filter(|&block| !self.function.is_terminated(block)) else {
            return lexer.expected("a block's name and a colon");
        };
        let (mut names, mut types) = (Vec::new(), Vec::new());
        definitions(lexer, |_, name, ty| {
            names.push(name);
            types.push(ty);
            Ok(())
        })?;
        let mut data = self.operation(lexer)?;
        if data.opcode.is_terminator() {
            self.edges(lexer, block, &mut data)?;
        }
        let location = if lexer.peek() == Some(b'!') { location_number(lexer)? } else { Location::NONE };
        let inst = self.function.create(data, &types, location);
        self.function.append(block, inst);
        self.inst_offsets.push(start);
        names.into_iter().zip(self.function.results(inst)).for_each(|(name, result)| self.bind(name, result));
        Ok(())
    }

    /// The opcode, flags, payload and operands.
    fn operation(&mut self, lexer: &mut Lexer<'a>) -> Parsed<InstData> {
        let (opcode, mut flags) = (lexer.named("an operation", Opcode::from_name)?, Flags::NONE);
        while let Some(flag) = lexer.eat_named(|word| Flags::NAMES.iter().find(|(_, name)| *name == word)) {
            flags = flags | flag.0;
        }
        let (detail, mut immediate) = self.payload(lexer, opcode.info().payload)?;
        let mut operands = Vec::new();
        if opcode.is_call() {
            immediate = self.call(lexer, &mut operands)?;
        }
        let is_open = opcode.operand_count() == Opcode::VARIABLE && !opcode.is_call();
        let count = if opcode.operand_count() == Opcode::VARIABLE { 0 } else { opcode.operand_count().into() };
        while operands.len() < count || (is_open && !lexer.at_line_end() && lexer.peek() != Some(b'!')) {
            if !operands.is_empty() {
                lexer.expect(",")?;
            }
            operands.push(self.operand(lexer)?);
        }
        let data = self.function.make(opcode, &operands).with_flags(flags).with_detail(detail);
        Ok(if immediate == 0 { data } else { data.with_immediate(immediate) })
    }

    /// The detail and the immediate.
    fn payload(&mut self, lexer: &mut Lexer<'a>, payload: Payload) -> Parsed<(u16, u32)> {
        let ordering =
            |lexer: &mut Lexer<'a>| lexer.named("an ordering", Ordering::from_name).map(|ordering| ordering as u16);
        Ok(match payload {
            Payload::Signature if self.outer.version == 1 && lexer.eat_word("action") => (lexer.number()?, 0),
            Payload::Signature if self.outer.version > 1 && lexer.peek() == Some(b'[') => (self.action(lexer)?, 0),
            Payload::None | Payload::Signature | Payload::Cases | Payload::Routine => (0, 0),
            Payload::Condition => (lexer.named("a condition", Condition::from_name)? as u16, 0),
            Payload::FloatCondition => (lexer.named("a condition", FloatCondition::from_name)? as u16, 0),
            Payload::Lane => (lexer.expect_word("lane").and_then(|()| lexer.number())?, 0),
            Payload::Scale => (lexer.expect_word("scale").and_then(|()| lexer.number())?, 0),
            Payload::Freedom => {
                (FloatFreedom { reorder: lexer.eat_word("reorder"), fuse: lexer.eat_word("fuse") }.to_detail(), 0)
            }
            Payload::Access => {
                let offset: i32 = if lexer.eat_word("offset") { lexer.number()? } else { 0 };
                (if lexer.eat_word("class") { lexer.number()? } else { 0 }, offset as u32)
            }
            Payload::Ordering => (ordering(lexer)?, 0),
            Payload::Update => {
                ((lexer.named("an update", AtomicOperation::from_name)? as u16) << 8 | ordering(lexer)?, 0)
            }
            Payload::Alignment => (0, lexer.expect_word("align").and_then(|()| lexer.number())?),
            Payload::Type => (0, self.outer.ty(lexer)?.0),
            Payload::TrapCode => (0, lexer.number()?),
            Payload::Assembly => (0, self.assembly(lexer)?),
        })
    }

    fn assembly(&mut self, lexer: &mut Lexer<'a>) -> Parsed<u32> {
        let mut assembly = InlineAssembly { template: lexer.string()?, ..InlineAssembly::default() };
        lexer.list("(", ")", |lexer| {
            let role = lexer.named("an operand's role", AssemblyRole::from_name)?;
            lexer.string().map(|constraint| assembly.operands.push(AssemblyOperand { role, constraint }))
        })?;
        lexer.list("[", "]", |lexer| lexer.string().map(|clobber| assembly.clobbers.push(clobber)))?;
        self.function.assembly.push(assembly);
        Ok(self.function.assembly.len() as u32 - 1)
    }

    /// The callee and the arguments. Gives the signature's number.
    fn call(&mut self, lexer: &mut Lexer<'a>, operands: &mut Vec<Value>) -> Parsed<u32> {
        operands.push(self.operand(lexer)?);
        self.arguments(lexer, operands)?;
        if lexer.eat_word("as") {
            return self.outer.signature(lexer).map(|signature| signature.0);
        }
        let own = match self.function.definition(operands[0]) {
            crate::Definition::Symbol(callee, 0) => self.outer.module.symbol(callee).signature(),
            _ => None,
        };
        own.map_or_else(|| lexer.expected("`as` and the call's signature"), |signature| Ok(signature.0))
    }

    fn arguments(&mut self, lexer: &mut Lexer<'a>, values: &mut Vec<Value>) -> Parsed<()> {
        lexer.list("(", ")", |lexer| self.operand(lexer).map(|value| values.push(value)))
    }

    fn operand(&mut self, lexer: &mut Lexer<'a>) -> Parsed<Value> {
        let start = lexer.offset;
        if lexer.eat("%") {
            let name = lexer.word("a value's name")?;
            let (ty, value) = self.values.get_mut(name).ok_or_else(|| (start, format!("`%{name}` is not defined")))?;
            return Ok(*value.get_or_insert_with(|| self.function.placeholder(*ty)));
        }
        if lexer.eat("$") {
            let slot = lexer.named("a slot defined above", |name| self.slots.get(name).copied())?;
            return Ok(self.function.slot_address(slot, lexer.addend()?));
        }
        if lexer.peek() == Some(b'@') {
            return Ok(self.function.symbol_address(self.outer.symbol(lexer)?, lexer.addend()?));
        }
        let (ty, bits) = lexer.named("an operand", |word| match word {
            "false" => Some((BOOL, Some(0))),
            "true" => Some((BOOL, Some(1))),
            "null" => Some((PTR, Some(0))),
            _ => Type::from_name(word).map(|ty| (ty, None)),
        })?;
        if ty.is_vector() {
            return Ok(self.function.vector_constant(ty, &vector_bits(lexer, ty)?));
        }
        Ok(self.function.constant(ty, bits.map_or_else(|| constant_bits(lexer, ty), Ok)?))
    }

    fn edges(&mut self, lexer: &mut Lexer<'a>, block: Block, data: &mut InstData) -> Parsed<()> {
        let (mut edges, mut cases) = (Vec::new(), Vec::new());
        while (data.opcode == Opcode::Jump && edges.is_empty()) || lexer.eat(",") {
            let (target, mut arguments) = (self.block_reference(lexer)?, Vec::new());
            if lexer.peek() == Some(b'(') {
                self.arguments(lexer, &mut arguments)?;
            }
            if data.opcode == Opcode::Switch && lexer.peek() == Some(b'[') {
                let ty = Some(self.function.type_of(data.operand(0))).filter(|ty| ty.is_int()).unwrap_or(crate::I64);
                lexer.list("[", "]", |lexer| {
                    let low = constant_bits(lexer, ty)? as u64;
                    let high = if lexer.eat_word("to") { constant_bits(lexer, ty)? as u64 } else { low };
                    cases.push(Case { low, high, edge: edges.len() as u32 });
                    Ok(())
                })?;
            }
            let weight = if lexer.eat_word("weight") { lexer.number()? } else { 0 };
            edges.push(Edge { weight, ..self.function.make_edge(target, &arguments) });
        }
        if data.opcode == Opcode::Switch {
            cases.sort_by_key(|case| case.low);
            *data = data.with_immediate(self.function.case_tables.len() as u32);
            self.function.case_tables.push(cases);
        }
        self.function.set_edges(block, &edges);
        Ok(())
    }
}
