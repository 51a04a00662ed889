//! Writes the binary form.

use super::{BINARY_MAGIC, BINARY_VERSION, HEADER_SIZE, clause, kind, member, operand};
use crate::{
    Attributes, CallClause, Cfg, Data, DebugId, DebugItem, Definition, Function, HandleMap, HomeMemory, Inst, Location,
    Module, Opcode, Parameter, Payload, Shape, Symbol, SymbolData, SymbolKind, TargetInfo, VaMember, Value,
};

/// The binary form of a verified module. Reading it back keeps the handles of symbols and types.
pub fn to_binary(module: &Module) -> Vec<u8> {
    let mut writer = Writer { module, bytes: BINARY_MAGIC.into(), values: HandleMap::default() };
    writer.bytes.extend(BINARY_VERSION.to_le_bytes());
    writer.bytes.resize(HEADER_SIZE, 0);
    writer.module();
    let checksum = crc32fast::hash(&writer.bytes[HEADER_SIZE..]);
    writer.bytes[HEADER_SIZE - 4..HEADER_SIZE].copy_from_slice(&checksum.to_le_bytes());
    writer.bytes
}

pub(super) struct Writer<'a> {
    module: &'a Module,
    bytes: Vec<u8>,
    /// The number in the file of each value of the function being written.
    values: HandleMap<Value, u32>,
}

impl Writer<'_> {
    pub(super) fn number(&mut self, number: impl Into<u128>) {
        let mut rest = number.into();
        while rest >= 0x80 {
            self.bytes.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        self.bytes.push(rest as u8);
    }

    pub(super) fn numbers<T: Into<u128>, const COUNT: usize>(&mut self, numbers: [T; COUNT]) {
        numbers.into_iter().for_each(|number| self.number(number));
    }

    fn signed(&mut self, number: i64) {
        self.number((number << 1 ^ number >> 63) as u64);
    }

    fn string(&mut self, bytes: impl AsRef<[u8]>) {
        self.number(bytes.as_ref().len() as u64);
        self.bytes.extend_from_slice(bytes.as_ref());
    }

    pub(super) fn list<I: IntoIterator<IntoIter: ExactSizeIterator>>(
        &mut self,
        items: I,
        mut write: impl FnMut(&mut Self, I::Item),
    ) {
        let items = items.into_iter();
        self.number(items.len() as u64);
        items.for_each(|item| write(self, item));
    }

    pub(super) fn option<T>(&mut self, item: Option<T>, write: impl FnMut(&mut Self, T)) {
        self.list(item, write);
    }

    pub(super) fn symbol(&mut self, symbol: Symbol) {
        self.number(symbol.index() as u64);
    }

    pub(super) fn location(&mut self, location: Location) {
        self.number(location.0.wrapping_add(1));
    }

    fn debug_id(&mut self, id: Option<DebugId>) {
        self.option(id.map(|id| id.0), Self::number);
    }

    fn debug_item(&mut self, item: &DebugItem) {
        self.number(item.kind as u8);
        self.string(&*item.name);
        self.debug_id(item.parent);
        self.debug_id(item.ty);
        self.option(item.size, Self::number);
        self.signed(item.value);
        self.option(item.source, |out, (file, line)| out.numbers([file.0, line]));
    }

    fn module(&mut self) {
        let module = self.module;
        self.string(&module.name);
        self.numbers([module.pins_register, module.is_host_code]);
        self.string(module.hardening.to_string());
        self.option(module.target(), Self::target);
        self.list(Opcode::ALL, |out, opcode| out.string(opcode.name()));
        self.types_and_signatures();
        self.list(module.files().values(), |out, path| out.string(&**path));
        self.list(module.debug_items().values(), Self::debug_item);
        self.list(0..module.symbol_count() as u32, |out, symbol| out.symbol_data(module.symbol(Symbol(symbol))));
        for initializers in [&module.constructors, &module.destructors] {
            self.list(initializers, |out, each| out.numbers([each.function.index() as u32, each.priority.into()]));
        }
        self.list(module.bodies().collect::<Vec<_>>(), Self::function);
        let measured: Vec<_> = module.bodies().filter_map(|it| Some((it.symbol, it.observed.as_deref()?))).collect();
        let has_bindings = super::bindings::is_needed(module);
        if !measured.is_empty() || !module.assembly.is_empty() || has_bindings {
            self.list(measured, Self::observed);
        }
        if !module.assembly.is_empty() || has_bindings {
            self.string(&module.assembly);
        }
        if has_bindings {
            self.all_bindings(module);
        }
    }

    fn observed(&mut self, (function, observed): (Symbol, &crate::Observed)) {
        self.symbol(function);
        self.numbers([observed.id, observed.calls, observed.hot]);
        self.list(&observed.targets, |out, it| {
            out.numbers([it.site.into(), it.callee, it.odds.taken.into(), it.odds.other.into()]);
        });
    }

    fn target(&mut self, target: &TargetInfo) {
        self.string(&*target.name);
        self.numbers([target.char_is_signed.into(), target.long.0, target.long_double.0]);
        self.list(&*target.va_list, |out, member| match *member {
            VaMember::Next => out.number(member::NEXT),
            VaMember::Saved => out.number(member::SAVED),
            VaMember::Counter(end) => out.numbers([member::COUNTER.into(), end as u32]),
        });
    }

    fn types_and_signatures(&mut self) {
        self.list(self.module.types.iter(), |out, (_, aggregate)| match &aggregate.shape {
            Shape::Array { element, length } => out.numbers([0, element.number().into(), *length]),
            Shape::Struct(fields) => {
                out.numbers([1, aggregate.size, aggregate.alignment.into()]);
                out.list(fields, |out, field| out.numbers([field.ty.number().into(), field.offset]));
            }
        });
        let parameter =
            |out: &mut Self, parameter: &Parameter| out.numbers([parameter.ty.number(), parameter.extension as u32]);
        self.list(self.module.signatures().values(), |out, signature| {
            out.list(&signature.parameters, parameter);
            out.list(&signature.results, parameter);
            out.option(signature.fixed_parameters, Self::number);
            out.number(signature.convention as u8);
        });
    }

    fn symbol_data(&mut self, data: &SymbolData) {
        self.string(data.name());
        match &data.kind {
            SymbolKind::Function { signature, attributes, .. } => {
                self.numbers([kind::FUNCTION.into(), signature.bare().0]);
                self.attributes(*attributes);
            }
            SymbolKind::Global(global) => {
                self.numbers([
                    kind::GLOBAL.into(),
                    global.ty.number(),
                    global.read_only.into(),
                    global.thread_local.into(),
                ]);
                self.option(global.data.as_ref(), Self::data);
            }
            SymbolKind::Alias(target) => self.numbers([kind::ALIAS.into(), target.index() as u32]),
            SymbolKind::Label(function) => self.numbers([kind::LABEL.into(), function.index() as u32]),
            SymbolKind::Removed => return self.number(kind::REMOVED),
        }
        self.numbers([data.linkage as u8, data.visibility as u8, data.keep.into()]);
        self.option(data.alignment, Self::number);
        self.option(data.section.as_deref(), Self::string);
        self.debug_id(data.debug);
        let has_sanitizers = !(data.sanitize | data.no_sanitize).is_empty();
        self.numbers([u8::from(data.retain) | u8::from(has_sanitizers) << 1, data.tls_model as u8]);
        self.option(data.group.as_deref(), Self::string);
        self.option(data.call_error.as_deref(), Self::string);
        if has_sanitizers {
            [data.sanitize, data.no_sanitize].into_iter().for_each(|set| self.string(set.to_string()));
        }
    }

    fn attributes(&mut self, mut attributes: Attributes) {
        self.numbers([attributes.inlining as u8, attributes.memory as u8]);
        self.list(attributes.switches().collect::<Vec<_>>(), |out, (_, is_set)| out.number(*is_set));
        self.numbers(attributes.parameter_sets().map(|(_, set)| *set));
        self.string(attributes.features.to_string());
        self.string(attributes.hardening.to_string());
        self.option(attributes.result_parameter, |out, result| out.numbers([result.index.into(), result.alignment]));
    }

    fn data(&mut self, data: &Data) {
        self.string(&data.bytes);
        self.list(&data.addresses, |out, address| {
            out.numbers([address.offset, address.symbol.index() as u64]);
            out.signed(address.addend);
            out.option(address.minus, Self::symbol);
            out.number(address.size);
        });
    }

    fn function(&mut self, function: &Function) {
        self.symbol(function.symbol);
        self.list(function.slots.values(), |out, slot| out.numbers([slot.size, slot.alignment.into()]));
        self.list(&function.labels, |out, &label| out.symbol(label));
        self.option(function.exceptions.as_deref(), |out, table| {
            out.symbol(table.personality);
            out.list(&table.types, |out, &ty| out.option(ty, Self::symbol));
            out.list(&table.actions, |out, clauses| out.list(clauses, Self::clause));
        });
        self.list(function.locations.values(), |out, source| {
            out.numbers([source.file.0, source.line, source.column]);
            out.debug_id(source.scope);
            out.number(u32::from(source.inlined.is_some()) | u32::from(source.position.is_some()) << 1);
            if let Some(inlined) = source.inlined {
                out.symbol(inlined.function);
                out.location(inlined.call);
            }
            source.position.into_iter().for_each(|position| out.number(position));
        });
        self.list(&function.homes, |out, home| {
            out.location(home.variable);
            out.numbers(match home.memory {
                HomeMemory::Slot(slot) => [home.holding as u32, 0, slot.0],
                HomeMemory::Parameter(index) => [home.holding as u32, 1, index],
            });
        });
        let (cfg, mut numbers) = (Cfg::new(function), 0..);
        self.values.reset(function.value_count(), 0);
        self.list(cfg.order(), |out, &block| {
            let results = function.insts(block).flat_map(|inst| function.results(inst));
            function
                .parameters(block)
                .iter()
                .copied()
                .chain(results)
                .zip(&mut numbers)
                .for_each(|(value, number)| out.values[value] = number);
            out.list(function.parameters(block), |out, &parameter| out.number(function.type_of(parameter).0));
            function.insts(block).for_each(|inst| out.instruction(function, inst));
            out.list(function.edges(block), |out, edge| {
                out.numbers([cfg.position(edge.target) as u32, edge.weight]);
                out.list(function.list(edge.arguments), |out, &argument| out.operand(function, argument));
            });
        });
    }

    fn clause(&mut self, clause: &CallClause) {
        match clause {
            CallClause::Catch(ty) => self.numbers([clause::CATCH.into(), *ty]),
            CallClause::Filter(types) => {
                self.number(clause::FILTER);
                self.list(types, |out, &ty| out.number(ty));
            }
            CallClause::Cleanup => self.number(clause::CLEANUP),
        }
    }

    fn instruction(&mut self, function: &Function, inst: Inst) {
        let data = function.data(inst);
        self.numbers([data.opcode as u16, data.flags.0.into()]);
        self.list(function.operands(inst), |out, &value| out.operand(function, value));
        match data.opcode.info().payload {
            Payload::None | Payload::Routine => {}
            Payload::Freedom
            | Payload::Scale
            | Payload::Condition
            | Payload::FloatCondition
            | Payload::Lane
            | Payload::Ordering
            | Payload::Update => self.number(data.detail),
            Payload::Alignment | Payload::TrapCode => self.number(data.immediate()),
            Payload::Type => self.number(data.aggregate_type().number()),
            Payload::Access | Payload::Signature => self.numbers([data.detail.into(), data.immediate()]),
            Payload::Cases => {
                self.list(function.cases(inst), |out, case| out.numbers([case.low, case.high, case.edge.into()]))
            }
            Payload::Assembly => {
                let assembly = &function.assembly[data.immediate() as usize];
                self.string(&assembly.template);
                self.list(&assembly.operands, |out, operand| {
                    out.number(operand.role as u8);
                    out.string(&operand.constraint);
                });
                self.list(&assembly.clobbers, Self::string);
            }
        }
        self.list(function.results(inst), |out, result| out.number(function.type_of(result).0));
        self.location(function.location(inst));
    }

    fn operand(&mut self, function: &Function, value: Value) {
        let tagged = |tag: u64, number: u32| u64::from(number) << 2 | tag;
        if let Some(bits) = function.vector_bits(value) {
            let ty = function.type_of(value);
            self.number(tagged(operand::CONSTANT, ty.0));
            return bits.bytes().as_chunks().0[..ty.cells()]
                .iter()
                .for_each(|&cell| self.number(u128::from_le_bytes(cell)));
        }
        let (first, offset) = match function.definition(value) {
            Definition::Symbol(symbol, offset) => (tagged(operand::SYMBOL, symbol.0), offset),
            Definition::Slot(slot, offset) => (tagged(operand::SLOT, slot.0), offset),
            _ => return self.number(tagged(operand::VALUE, self.values[value])),
        };
        self.number(first);
        self.signed(offset);
    }
}
