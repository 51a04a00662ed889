//! Reads the binary form. No count is trusted: every item takes at least a byte, so work and memory follow the input.

use super::{BINARY_MAGIC, BINARY_VERSION, BinaryError, HEADER_SIZE, clause, kind, member, operand};
use crate::{
    AssemblyOperand, AssemblyRole, Attributes, Bits, Block, CallClause, CallTarget, Case, Convention, Data,
    DataAddress, DebugId, DebugItem, DebugKind, Edge, ExceptionTable, Extension, Field, FileId, Flags, Function,
    Global, Holding, Home, HomeMemory, Initializer, InlineAssembly, InlinedFrom, Inlining, InstData, Linkage, Location,
    MemoryUse, Module, Observed, Odds, Opcode, Parameter, Payload, ResultParameter, Signature, SignatureId, Slot,
    SlotData, SourceLocation, Symbol, SymbolKind, TargetInfo, TlsModel, Type, VaMember, Value, Visibility, migrate,
    verify,
};

/// Reads and verifies a module in the binary form. `file` names it in errors.
pub fn from_binary(file: &str, bytes: &[u8]) -> Result<Module, BinaryError> {
    let mut reader = Reader { bytes, ..Reader::default() };
    match reader.header().and_then(|()| reader.module()) {
        Ok(()) => Ok(reader.module),
        Err(message) => Err(BinaryError { file: file.into(), offset: reader.offset, message }),
    }
}

pub(super) type Read<T> = Result<T, String>;

#[derive(Default)]
pub(super) struct Reader<'a> {
    bytes: &'a [u8],
    offset: usize,
    version: u32,
    pub(super) module: Module,
    // What the file's numbers stand for.
    opcodes: Vec<Option<Opcode>>,
    aggregates: Vec<Type>,
    signatures: Vec<SignatureId>,
    files: Vec<FileId>,
    symbols: Vec<Symbol>,
    values: Vec<Value>,
}

fn pick<T: Copy>(table: &[T], index: u64, what: &str) -> Read<T> {
    table.get(index as usize).copied().ok_or_else(|| format!("there is no {what} {index}"))
}

/// Numbers, strings and lists.
impl<'a> Reader<'a> {
    fn take(&mut self, count: usize) -> Read<&'a [u8]> {
        let taken = self.bytes[self.offset..].get(..count).ok_or("the file ends too early")?;
        self.offset += count;
        Ok(taken)
    }

    pub(super) fn number<T: TryFrom<u128>>(&mut self) -> Read<T> {
        let mut number = 0;
        for shift in (0..128).step_by(7) {
            let byte = self.take(1)?[0];
            let part = u128::from(byte & 0x7f);
            if part << shift >> shift != part {
                break;
            }
            number |= part << shift;
            if byte < 0x80 {
                return T::try_from(number).map_err(|_| format!("the number {number} is out of range"));
            }
        }
        Err("a number has more than 128 bits".into())
    }

    fn signed(&mut self) -> Read<i64> {
        self.number::<u64>().map(|number| (number >> 1) as i64 ^ -((number & 1) as i64))
    }

    pub(super) fn one_of<T: Copy>(&mut self, table: &[T], what: &str) -> Read<T> {
        pick(table, self.number()?, what)
    }

    fn flag(&mut self) -> Read<bool> {
        self.one_of(&[false, true], "truth value")
    }

    fn byte_string(&mut self) -> Read<&'a [u8]> {
        self.number().and_then(|length| self.take(length))
    }

    fn string(&mut self) -> Read<&'a str> {
        str::from_utf8(self.byte_string()?).map_err(|_| "a name is not UTF-8".into())
    }

    fn count(&mut self) -> Read<usize> {
        let count = self.number()?;
        if count <= self.bytes.len() - self.offset {
            Ok(count)
        } else {
            Err(format!("{count} items cannot fit in the file"))
        }
    }

    fn list<T, List: FromIterator<T>>(&mut self, mut item: impl FnMut(&mut Self) -> Read<T>) -> Read<List> {
        (0..self.count()?).map(|_| item(self)).collect()
    }

    pub(super) fn each(&mut self, item: impl FnMut(&mut Self) -> Read<()>) -> Read<()> {
        self.list(item)
    }

    pub(super) fn option<T>(&mut self, item: impl FnOnce(&mut Self) -> Read<T>) -> Read<Option<T>> {
        if self.flag()? { item(self).map(Some) } else { Ok(None) }
    }
}

/// The module.
impl Reader<'_> {
    fn header(&mut self) -> Read<()> {
        if !self.bytes.starts_with(BINARY_MAGIC) {
            return Err("this is not Luffer's binary IR".into());
        }
        let header = self.take(HEADER_SIZE)?.as_chunks().0;
        let (version, checksum) = (u32::from_le_bytes(header[2]), u32::from_le_bytes(header[3]));
        if !(1..=BINARY_VERSION).contains(&version) {
            return Err(format!("the file has version {version}, and this release reads up to {BINARY_VERSION}"));
        }
        self.version = version;
        let is_whole = checksum == crc32fast::hash(&self.bytes[HEADER_SIZE..]);
        if is_whole { Ok(()) } else { Err("the checksum does not match: the file is truncated or corrupt".into()) }
    }

    fn module(&mut self) -> Read<()> {
        self.module.name = self.string()?.into();
        self.module.pins_register = self.flag()?;
        self.module.is_host_code = self.version > 1 && self.flag()?;
        if self.version > 1 {
            self.module.hardening = self.string()?.parse()?;
        }
        if self.version > 1 {
            self.option(Self::target)?;
        }
        self.opcodes = self.list(|reader| reader.string().map(Opcode::from_name))?;
        self.each(|reader| reader.aggregate().map(|ty| reader.aggregates.push(ty)))?;
        self.signatures = self.list(Self::signature_definition)?;
        self.files = self.list(|reader| reader.string().map(|path| reader.module.intern_file(path)))?;
        self.each(Self::debug_item)?;
        self.symbols = self.list(Self::symbol_definition)?;

        let initializer =
            |reader: &mut Self| Ok(Initializer { function: reader.symbol()?, priority: reader.number()? });
        self.module.constructors = self.list(initializer)?;
        self.module.destructors = self.list(initializer)?;
        self.each(Self::function)?;
        if self.version > 1 && self.offset < self.bytes.len() {
            self.each(Self::observed)?;
        }
        if self.version > 1 && self.offset < self.bytes.len() {
            self.module.assembly = self.string()?.into();
        }
        if self.version > 1 && self.offset < self.bytes.len() {
            self.all_bindings()?;
        }
        if self.offset != self.bytes.len() {
            return Err("there are bytes after the module".into());
        }
        if self.version == 1 {
            migrate::from_version_1(&mut self.module);
        }
        verify(&self.module).map_err(|error| error.to_string())
    }

    fn target(&mut self) -> Read<()> {
        let member = |reader: &mut Self| match reader.number()? {
            member::NEXT => Ok(VaMember::Next),
            member::SAVED => Ok(VaMember::Saved),
            member::COUNTER => reader.number().map(|end: u32| VaMember::Counter(end as i32)),
            other => Err(format!("there is no kind of member {other}")),
        };
        let target = TargetInfo {
            name: self.string()?.to_owned().into(),
            char_is_signed: self.flag()?,
            long: self.value_type()?,
            long_double: self.value_type()?,
            va_list: self.list::<_, Vec<_>>(member)?.into(),
        };
        self.module.set_target(target).map_err(|error| error.message)
    }

    fn ty(&mut self) -> Read<Type> {
        let number = self.handle()?;
        Type(number)
            .aggregate_index()
            .map_or_else(|| value_type(number.into()), |index| pick(&self.aggregates, index as u64, "aggregate"))
    }

    pub(super) fn value_type(&mut self) -> Read<Type> {
        self.number().and_then(value_type)
    }

    fn signature(&mut self) -> Read<SignatureId> {
        self.number().and_then(|number| pick(&self.signatures, number, "signature"))
    }

    pub(super) fn symbol(&mut self) -> Read<Symbol> {
        self.number().and_then(|number| pick(&self.symbols, number, "symbol"))
    }

    /// Symbols are added in the file's order, so a later one's number is its handle. The verifier checks it.
    pub(super) fn any_symbol(&mut self) -> Read<Symbol> {
        self.handle().map(Symbol)
    }

    /// A number that no stamp can be read into.
    fn handle(&mut self) -> Read<u32> {
        let number = self.number()?;
        if crate::stamps::is_stamped(number) { Err(format!("there is no type or symbol {number}")) } else { Ok(number) }
    }

    fn file(&mut self) -> Read<FileId> {
        self.number().and_then(|number| pick(&self.files, number, "file"))
    }

    fn debug_id(&mut self) -> Read<Option<DebugId>> {
        self.option(|reader| reader.number().map(DebugId))
    }

    fn debug_item(&mut self) -> Read<()> {
        let item = DebugItem {
            kind: self.one_of(DebugKind::ALL, "kind of item")?,
            name: self.string()?.into(),
            parent: self.debug_id()?,
            ty: self.debug_id()?,
            size: self.option(Self::number)?,
            value: self.signed()?,
            source: self.option(|reader| Ok((reader.file()?, reader.number()?)))?,
        };
        self.module.describe(item).map(drop).map_err(|error| error.message)
    }

    fn aggregate(&mut self) -> Read<Type> {
        let ty = if self.flag()? {
            let (size, alignment) = (self.number()?, self.number()?);
            let fields: Vec<Field> = self.list(|reader| Ok(Field { ty: reader.ty()?, offset: reader.number()? }))?;
            self.module.types.explicit_struct(fields, size, alignment)
        } else {
            let (element, length) = (self.ty()?, self.number()?);
            self.module.types.array_of(element, length)
        };
        ty.map_err(|error| error.message)
    }

    fn signature_definition(&mut self) -> Read<SignatureId> {
        let parameter = |reader: &mut Self| {
            Ok(Parameter { ty: reader.ty()?, extension: reader.one_of(Extension::ALL, "extension")? })
        };
        let signature = Signature {
            parameters: self.list(parameter)?,
            results: self.list(parameter)?,
            fixed_parameters: self.option(Self::number)?,
            convention: self.one_of(Convention::ALL, "convention")?,
        };
        self.module.intern_signature(signature).map_err(|error| error.message)
    }

    fn symbol_definition(&mut self) -> Read<Symbol> {
        let name = self.string()?;
        let kind = match self.number()? {
            kind::FUNCTION => {
                SymbolKind::Function { signature: self.signature()?, attributes: self.attributes()?, defined: false }
            }
            kind::GLOBAL => SymbolKind::Global(Global {
                ty: self.ty()?,
                read_only: self.flag()?,
                thread_local: self.flag()?,
                data: self.option(Self::data)?,
            }),
            kind::ALIAS => SymbolKind::Alias(self.any_symbol()?),
            kind::LABEL => SymbolKind::Label(self.any_symbol()?),
            kind::REMOVED => return Ok(self.module.add_removed(name)),
            other => return Err(format!("there is no kind of symbol {other}")),
        };
        let symbol = self.module.add_symbol(name, kind).map_err(|error| error.message)?;
        let (linkage, visibility) =
            (self.one_of(Linkage::ALL, "linkage")?, self.one_of(Visibility::ALL, "visibility")?);
        let (keep, alignment, section) = (self.flag()?, self.option(Self::number)?, self.option(Self::string)?);
        let data = self.module.symbol_mut(symbol);
        (data.linkage, data.visibility, data.keep, data.alignment) = (linkage, visibility, keep, alignment);
        data.section = section.map(Into::into);
        self.module.symbol_mut(symbol).debug = self.debug_id()?;
        if self.version > 1 {
            let marks = [(false, false), (true, false), (false, true), (true, true)];
            let (retain, has_sanitizers) = self.one_of(&marks, "mark of a symbol")?;
            let tls_model = self.one_of(TlsModel::ALL, "model of thread-local")?;
            let (group, call_error) = (self.option(Self::string)?, self.option(Self::string)?);
            let sanitizers =
                if has_sanitizers { (self.string()?.parse()?, self.string()?.parse()?) } else { Default::default() };
            let data = self.module.symbol_mut(symbol);
            (data.sanitize, data.no_sanitize) = sanitizers;
            (data.retain, data.tls_model) = (retain, tls_model);
            (data.group, data.call_error) = (group.map(Into::into), call_error.map(Into::into));
        }
        Ok(symbol)
    }

    fn attributes(&mut self) -> Read<Attributes> {
        let mut attributes = Attributes {
            inlining: self.one_of(Inlining::ALL, "inlining hint")?,
            memory: self.one_of(MemoryUse::ALL, "memory promise")?,
            ..Attributes::default()
        };
        let count = if self.version == 1 { 3 } else { self.count()? };
        if count > attributes.switches().count() {
            return Err(format!("there is no attribute {}", count - 1));
        }
        for (_, is_set) in attributes.switches().take(count) {
            *is_set = self.flag()?;
        }
        attributes.no_alias_parameters = self.number()?;
        if self.version > 1 {
            (attributes.read_only_parameters, attributes.no_escape_parameters) = (self.number()?, self.number()?);
            attributes.no_compare_parameters = self.number()?;
            attributes.features = attributes.features.change(self.string()?).map_err(|unknown| unknown.to_string())?;
            attributes.hardening = self.string()?.parse()?;
            attributes.result_parameter =
                self.option(|it| Ok(ResultParameter { index: it.number()?, alignment: it.number()? }))?;
        }
        Ok(attributes)
    }

    fn data(&mut self) -> Read<Data> {
        let address = |reader: &mut Self| {
            Ok(DataAddress {
                offset: reader.number()?,
                symbol: reader.any_symbol()?,
                addend: reader.signed()?,
                minus: reader.option(Self::any_symbol)?,
                size: reader.number()?,
            })
        };
        Ok(Data { bytes: self.byte_string()?.into(), addresses: self.list(address)? })
    }
}

fn value_type(number: u64) -> Read<Type> {
    u32::try_from(number)
        .ok()
        .map(Type)
        .filter(|ty| ty.is_value())
        .ok_or_else(|| format!("there is no value type {number}"))
}

/// Function bodies.
impl Reader<'_> {
    fn function(&mut self) -> Read<()> {
        let symbol = self.symbol()?;
        let SymbolKind::Function { signature, defined: false, .. } = self.module.symbol(symbol).kind else {
            return Err(format!("`{}` cannot be given a body", self.module.symbol(symbol).name()));
        };
        let mut function = Box::new(Function::new(symbol, signature));
        function.slots = self.list(|reader| Ok(SlotData { size: reader.number()?, alignment: reader.number()? }))?;
        function.labels = self.list(Self::symbol)?;
        let old_tables = self.option(|reader| reader.exception_table(&mut function))?.flatten();
        function.locations = self.list(Self::location_definition)?;
        function.homes = self.list(Self::home)?;
        for _ in 1..self.count()? {
            function.add_block();
        }
        self.values.clear();
        function.all_blocks().try_for_each(|block| self.block(&mut function, block))?;
        old_tables.map_or(Ok(()), |tables| tables.migrate(&mut function))?;
        if self.version == 1 {
            migrate::shuffles_by_lane(&mut function);
        }
        self.module.set_body(function);
        Ok(())
    }

    fn observed(&mut self) -> Read<()> {
        let (symbol, id, calls, hot) = (self.symbol()?, self.number()?, self.number()?, self.number()?);
        let targets = self.list(|reader| {
            let (site, callee) = (reader.number()?, reader.number()?);
            Ok(CallTarget { site, callee, odds: Odds::new(reader.number()?, reader.number()?) })
        })?;
        let function = self.module.body_mut(symbol).ok_or("only a function with a body can have been observed")?;
        function.observed = Some(Box::new(Observed { id, calls, hot, targets }));
        Ok(())
    }

    /// Gives the clauses of version 1, which are migrated once the calls have been read.
    fn exception_table(&mut self, function: &mut Function) -> Read<Option<migrate::ItaniumTables>> {
        let table = function.exceptions.insert(Box::new(ExceptionTable::new(self.symbol()?)));
        let records = (self.version == 1).then(|| self.byte_string()).transpose()?;
        table.types = self.list(|reader| reader.option(Self::symbol))?;
        if let Some(records) = records {
            return Ok(Some(migrate::ItaniumTables { records: records.into(), filters: self.byte_string()?.into() }));
        }
        table.actions = self.list(|reader| reader.list(Self::clause))?;
        Ok(None)
    }

    fn clause(&mut self) -> Read<CallClause> {
        match self.number()? {
            clause::CATCH => self.number().map(CallClause::Catch),
            clause::FILTER => self.list(Self::number).map(CallClause::Filter),
            clause::CLEANUP => Ok(CallClause::Cleanup),
            other => Err(format!("there is no kind of clause {other}")),
        }
    }

    pub(super) fn location(&mut self) -> Read<Location> {
        self.number::<u32>().map(|number| Location(number.wrapping_sub(1)))
    }

    fn home(&mut self) -> Read<Home> {
        let (variable, holding) = (self.location()?, self.one_of(Holding::ALL, "kind of home")?);
        let (is_parameter, index) = (self.flag()?, self.number()?);
        let memory = if is_parameter { HomeMemory::Parameter(index) } else { HomeMemory::Slot(Slot(index)) };
        Ok(Home { variable, holding, memory })
    }

    fn location_definition(&mut self) -> Read<SourceLocation> {
        let (file, line, column, scope) = (self.file()?, self.number()?, self.number()?, self.debug_id()?);
        let parts = [(false, false), (true, false), (false, true), (true, true)];
        let (is_inlined, has_position) = self.one_of(&parts, "set of a location's parts")?;
        let inlined =
            if is_inlined { Some(InlinedFrom { function: self.symbol()?, call: self.location()? }) } else { None };
        let position = has_position.then(|| self.number()).transpose()?;
        Ok(SourceLocation { file, line, column, position, scope, inlined })
    }

    fn block(&mut self, function: &mut Function, block: Block) -> Read<()> {
        self.each(|reader| reader.value_type().map(|ty| reader.values.push(function.add_parameter(block, ty))))?;
        while !function.is_terminated(block) {
            let data = self.operation(function)?;
            let results: Vec<Type> = self.list(Self::value_type)?;
            let inst = function.create(data, &results, self.location()?);
            function.append(block, inst);
            self.values.extend(function.results(inst));
        }
        let edges: Vec<Edge> = self.list(|reader| {
            let (target, weight) = (Block(reader.number()?), reader.number()?);
            let arguments: Vec<Value> = reader.list(|reader| reader.operand(function))?;
            Ok(Edge { weight, ..function.make_edge(target, &arguments) })
        })?;
        function.set_edges(block, &edges);
        Ok(())
    }

    pub(super) fn opcode(&mut self) -> Read<Opcode> {
        let opcode = self.number().and_then(|number| pick(&self.opcodes, number, "operation"))?;
        opcode.ok_or_else(|| "an operation is unknown".into())
    }

    fn operation(&mut self, function: &mut Function) -> Read<InstData> {
        let opcode = self.opcode()?;
        let flags = Flags(self.number()?);
        let operands: Vec<Value> = self.list(|reader| reader.operand(function))?;
        if opcode.operand_count() != Opcode::VARIABLE && operands.len() != opcode.operand_count().into() {
            return Err(format!("`{}` has {} operands", opcode.name(), operands.len()));
        }
        let data = function.make(opcode, &operands).with_flags(flags);
        Ok(match opcode.info().payload {
            Payload::None | Payload::Routine => data,
            Payload::Freedom if self.version == 1 => data,
            Payload::Freedom
            | Payload::Scale
            | Payload::Condition
            | Payload::FloatCondition
            | Payload::Lane
            | Payload::Ordering
            | Payload::Update => data.with_detail(self.number()?),
            Payload::Alignment | Payload::TrapCode => data.with_immediate(self.number()?),
            Payload::Type => data.with_immediate(self.ty()?.0),
            Payload::Signature => data.with_detail(self.number()?).with_immediate(self.signature()?.0),
            Payload::Access => data.with_detail(self.number()?).with_immediate(self.number()?),
            Payload::Cases => {
                let case = |reader: &mut Self| {
                    Ok(Case { low: reader.number()?, high: reader.number()?, edge: reader.number()? })
                };
                function.case_tables.push(self.list(case)?);
                data.with_immediate(function.case_tables.len() as u32 - 1)
            }
            Payload::Assembly => {
                function.assembly.push(self.assembly()?);
                data.with_immediate(function.assembly.len() as u32 - 1)
            }
        })
    }

    fn assembly(&mut self) -> Read<InlineAssembly> {
        let operand = |reader: &mut Self| {
            Ok(AssemblyOperand { role: reader.one_of(AssemblyRole::ALL, "role")?, constraint: reader.string()?.into() })
        };
        Ok(InlineAssembly {
            template: self.string()?.into(),
            operands: self.list(operand)?,
            clobbers: self.list(|reader| reader.string().map(String::from))?,
        })
    }

    fn operand(&mut self, function: &mut Function) -> Read<Value> {
        let tagged: u64 = self.number()?;
        let number = tagged >> 2;
        match tagged & 3 {
            operand::VALUE => pick(&self.values, number, "earlier value"),
            operand::CONSTANT => {
                let (ty, mut bytes) = (value_type(number)?, [0; Bits::BYTES]);
                for cell in &mut bytes.as_chunks_mut().0[..ty.cells()] {
                    *cell = self.number::<u128>()?.to_le_bytes();
                }
                Ok(function.vector_constant(ty, &Bits::from_bytes(&bytes)))
            }
            operand::SYMBOL => Ok(function.symbol_address(pick(&self.symbols, number, "symbol")?, self.signed()?)),
            _ if number < function.slots.len() as u64 => Ok(function.slot_address(Slot(number as u32), self.signed()?)),
            _ => Err(format!("there is no slot {number}")),
        }
    }
}
