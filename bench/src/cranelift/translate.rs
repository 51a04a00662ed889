//! The walk that turns one of Luffer's functions into Cranelift's IR, and the translation of types and constants.
//!
//! Both are SSA with block parameters, so most operations map one to one. A `bool` is an `i8` of 0 or 1, a `ptr` is an
//! `i64`, and a label is a small number, so that a computed goto is a `br_table`.

use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use cranelift_codegen::isa::TargetFrontendConfig;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use luffer::ir::{
    AssemblyRole, Block, Cfg, Definition, Function, HandleMap, Inst, Opcode, RegisterPassing, SignatureId, Slot,
    SymbolKind, Value,
};
use luffer::{BOOL, F32, F64, F80, Linkage, Module, PTR, Symbol, Type};
use std::collections::BTreeMap;

/// What a function has that Cranelift cannot express.
pub type Inexpressible = &'static str;
pub type Translated<T> = Result<T, Inexpressible>;

/// The namespace of external names whose index is that of a [`Symbol`].
pub const SYMBOL: u32 = 0;
/// The same, for the stub in front of a variadic function.
pub const STUB: u32 = 1;

pub struct Environment<'a> {
    pub module: &'a Module,
    pub passing: &'a dyn RegisterPassing,
    pub config: TargetFrontendConfig,
}

pub struct Translator<'a> {
    pub environment: &'a Environment<'a>,
    pub function: &'a Function,
    pub b: FunctionBuilder<'a>,
    pub blocks: HandleMap<Block, Option<clif::Block>>,
    values: HandleMap<Value, Option<clif::Value>>,
    /// Constants belong to no block in Luffer's IR. Each is made once in every block that uses it, and listed here.
    constants: Vec<Value>,
    slots: HandleMap<Slot, Option<clif::StackSlot>>,
    globals: BTreeMap<Symbol, clif::GlobalValue>,
    /// By namespace, symbol and the call's signature.
    pub callees: BTreeMap<(u32, Symbol, SignatureId), clif::FuncRef>,
}

pub fn translate(environment: &Environment, function: &Function) -> Translated<clif::Function> {
    let signature = environment.module.signature(function.signature);
    if signature.is_variadic() {
        return Err("a variadic definition");
    }
    let (mut translated, mut context) = (clif::Function::new(), FunctionBuilderContext::new());
    translated.signature = environment.signature(signature)?;
    let mut translator = Translator {
        environment,
        function,
        b: FunctionBuilder::new(&mut translated, &mut context),
        blocks: HandleMap::filled(function.block_count(), None),
        values: HandleMap::filled(function.value_count(), None),
        constants: Vec::new(),
        slots: HandleMap::filled(function.slots.len(), None),
        globals: BTreeMap::new(),
        callees: BTreeMap::new(),
    };
    translator.body()?;
    translator.b.seal_all_blocks();
    translator.b.finalize(environment.config);
    Ok(translated)
}

pub fn value_type(ty: Type) -> Translated<clif::Type> {
    let lane = match ty.lane() {
        luffer::F128 => return Err("`f128`"),
        _ if ty.is_vector() && ty.bits() != 128 => return Err("a vector that does not have 128 bits"),
        BOOL => Some(types::I8),
        PTR => Some(types::I64),
        F32 => Some(types::F32),
        F64 => Some(types::F64),
        F80 => None,
        integer => clif::Type::int(integer.bits() as u16),
    };
    lane.and_then(|lane| lane.by(if ty.is_vector() { ty.lanes() } else { 1 })).ok_or("`f80`")
}

/// What stands for the address of a label. It is never null.
pub fn label_number(module: &Module, symbol: Symbol) -> Option<i64> {
    let SymbolKind::Label(function) = module.symbol(symbol).kind else { return None };
    module.body(function)?.labels.iter().position(|&label| label == symbol).map(|index| index as i64 + 1)
}

impl Translator<'_> {
    fn body(&mut self) -> Translated<()> {
        let (function, cfg) = (self.function, Cfg::new(self.function));
        for &block in cfg.order() {
            let translated = *self.blocks[block].insert(self.b.create_block());
            for &parameter in function.parameters(block) {
                let ty = value_type(function.type_of(parameter))?;
                self.values[parameter] = Some(self.b.append_block_param(translated, ty));
            }
        }
        self.mark_cold_blocks(&cfg);
        for &block in cfg.order() {
            self.b.switch_to_block(self.block(block));
            function.insts(block).try_for_each(|inst| self.instruction(inst))?;
            self.constants.drain(..).for_each(|constant| self.values[constant] = None);
        }
        Ok(())
    }

    fn instruction(&mut self, inst: Inst) -> Translated<()> {
        use Opcode::*;
        let results = match self.function.opcode(inst) {
            LifetimeStart | LifetimeEnd | Prefetch => Vec::new(),
            Alloca | StackSave | StackRestore => return Err("`alloca`"),
            VaStart | VaArg | VaArgAggregate => return Err("`va_arg`"),
            InlineAssembly => self.assembly(inst)?,
            MaskedLoad | MaskedStore | Gather | LoadAhead => return Err("a masked access"),
            FrameAddress => vec![self.b.ins().get_frame_pointer(types::I64)],
            ReturnAddress => vec![self.b.ins().get_return_address(types::I64)],
            Roots | Pinned | SetPinned => return Err("a stack map or a pinned register"),
            TryCall | TailCall => return Err("a call that unwinds or replaces the frame"),
            Call => self.call(inst)?,
            ThreadLocal => vec![self.thread_local(inst)?],
            Load | Store | Copy | Fill | AtomicLoad | AtomicStore | AtomicUpdate | CompareExchange | Fence => {
                self.memory(inst)?
            }
            opcode if opcode.is_terminator() => return self.terminator(inst),
            _ => self.arithmetic(inst)?,
        };
        self.function.results(inst).zip(results).for_each(|(value, result)| self.values[value] = Some(result));
        Ok(())
    }

    /// Assembly that only aligns code, or is empty to hide a value from an optimiser, can be dropped.
    fn assembly(&mut self, inst: Inst) -> Translated<Vec<clif::Value>> {
        let assembly = &self.function.assembly[self.function.data(inst).immediate() as usize];
        let mut statements = assembly.template.split(['\n', ';']).map(str::trim);
        if statements.all(|text| text.is_empty() || text.starts_with(".p2align"))
            && assembly.operands.iter().all(|operand| operand.role == AssemblyRole::InputOutput)
        {
            return self.values(self.function.operands(inst));
        }
        Err("inline assembly")
    }

    pub fn block(&self, block: Block) -> clif::Block {
        self.blocks[block].expect("edges lead to reachable blocks")
    }

    pub fn type_of(&self, value: clif::Value) -> clif::Type {
        self.b.func.dfg.value_type(value)
    }

    pub fn result_type(&self, inst: Inst) -> Translated<clif::Type> {
        value_type(self.function.type_of(self.function.result(inst)))
    }

    pub fn values(&mut self, values: &[Value]) -> Translated<Vec<clif::Value>> {
        values.iter().map(|&value| self.value(value)).collect()
    }

    pub fn value(&mut self, value: Value) -> Translated<clif::Value> {
        if let Some(translated) = self.values[value] {
            return Ok(translated);
        }
        let constant = match self.function.definition(value) {
            Definition::Symbol(symbol, offset) => {
                let address = self.symbol_address(symbol)?;
                self.moved(address, offset)
            }
            Definition::Slot(slot, offset) => self.slot_address(slot, offset)?,
            _ => {
                let ty = value_type(self.function.type_of(value))?;
                self.number(ty, self.function.constant_bits(value).expect("definitions come before their uses"))
            }
        };
        self.constants.push(value);
        Ok(*self.values[value].insert(constant))
    }

    pub fn number(&mut self, ty: clif::Type, bits: u128) -> clif::Value {
        match ty {
            types::F32 => self.b.ins().f32const(clif::immediates::Ieee32::with_bits(bits as u32)),
            types::F64 => self.b.ins().f64const(clif::immediates::Ieee64::with_bits(bits as u64)),
            types::I128 => {
                let [low, high] = [bits, bits >> 64].map(|half| self.b.ins().iconst(types::I64, half as i64));
                self.b.ins().iconcat(low, high)
            }
            _ if ty.is_vector() => {
                let constant = self.b.func.dfg.constants.insert(bits.to_le_bytes().as_slice().into());
                self.b.ins().vconst(ty, constant)
            }
            _ => self.b.ins().iconst(ty, bits as i64),
        }
    }

    pub fn moved(&mut self, value: clif::Value, offset: i64) -> clif::Value {
        if offset == 0 { value } else { self.b.ins().iadd_imm_s(value, offset) }
    }

    fn slot_address(&mut self, slot: Slot, offset: i64) -> Translated<clif::Value> {
        let data = self.function.slots[slot];
        let size = i32::try_from(data.size).map_err(|_| "a huge frame")? as u32;
        if data.alignment > 16 {
            return Err("a slot aligned to more than 16 bytes");
        }
        let translated = *self.slots[slot].get_or_insert_with(|| {
            let shift = data.alignment.trailing_zeros() as u8;
            self.b.create_sized_stack_slot(clif::StackSlotData::new(clif::StackSlotKind::ExplicitSlot, size, shift))
        });
        let inside = if (0..size.into()).contains(&offset) { offset } else { 0 };
        let address = self.b.ins().stack_addr(types::I64, translated, inside as i32);
        Ok(self.moved(address, offset - inside))
    }

    pub fn external_name(&mut self, namespace: u32, symbol: Symbol) -> Translated<clif::ExternalName> {
        let data = self.environment.module.symbol(symbol);
        if data.linkage == Linkage::Weak && !data.is_defined() {
            return Err("a weak declaration");
        }
        let name = clif::UserExternalName::new(namespace, symbol.0);
        Ok(clif::ExternalName::user(self.b.func.declare_imported_user_function(name)))
    }

    fn symbol_address(&mut self, symbol: Symbol) -> Translated<clif::Value> {
        let module = self.environment.module;
        if let Some(number) = label_number(module, symbol) {
            return Ok(self.b.ins().iconst(types::I64, number));
        }
        // The linker gives an executable its own copy of a library's data, so only functions can be far away.
        let data = module.symbol(symbol);
        let is_near = data.global().is_some() || data.is_defined() || data.visibility == luffer::Visibility::Hidden;
        let global = self.global(symbol, is_near)?;
        Ok(self.b.ins().symbol_value(types::I64, global))
    }

    /// One handle for each symbol, so that Cranelift sees equal addresses as equal.
    fn global(&mut self, symbol: Symbol, colocated: bool) -> Translated<clif::GlobalValue> {
        if let Some(&global) = self.globals.get(&symbol) {
            return Ok(global);
        }
        let (name, tls) = (self.external_name(SYMBOL, symbol)?, self.environment.module.is_thread_local(symbol));
        let global =
            self.b.create_global_value(clif::GlobalValueData::Symbol { name, offset: 0.into(), colocated, tls });
        self.globals.insert(symbol, global);
        Ok(global)
    }

    fn thread_local(&mut self, inst: Inst) -> Translated<clif::Value> {
        let Definition::Symbol(symbol, offset) = self.function.definition(self.function.operands(inst)[0]) else {
            unreachable!("the verifier demands a symbol")
        };
        let global = self.global(symbol, false)?;
        let address = self.b.ins().tls_value(types::I64, global);
        Ok(self.moved(address, offset))
    }
}
