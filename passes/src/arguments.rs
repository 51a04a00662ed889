//! `arguments`: gives an internal function the values that it reads in place of their address, and nothing that it
//! does not use.
//!
//! **Needs** `simplify` and `dce`, and leaves the callers' slots to `slots`. **Guarantees** that a signature changes only
//! if every use of its function is a plain call, and that a load moves to the caller only if it cannot fault there and
//! reads the same. **Costs** a walk over each internal function, and one over the callers of those that may change.

use crate::Cursor;
use crate::{ModulePass, Options, PassFailure};
use hashbrown::HashMap;
use luffer_ir::{
    Attributes, Block, Cfg, Definition, Flags, Function, HandleMap, Inst, InstData, Linkage, Module, Opcode,
    ResultParameter, SignatureId, Symbol, SymbolKind, Type, Value,
};
use smallvec::SmallVec;

/// How many values may replace one address, and how many parameters a function may have then.
const MOST_FIELDS: usize = 3;
const MOST_PARAMETERS: usize = 6;

/// What a function does with one of its parameters.
#[derive(Clone, Default)]
struct Usage {
    /// It has a use that is not a load.
    is_needed: bool,
    /// The offset and type of each load from it.
    fields: SmallVec<[(i32, Type); MOST_FIELDS]>,
    /// Every caller passes part of a slot that holds those.
    is_always_slot: bool,
}

struct Plan {
    usages: Vec<Usage>,
    old: SignatureId,
}

/// The pass, with its scratch memory.
#[derive(Default)]
pub(crate) struct Arguments {
    plans: HashMap<Symbol, Plan>,
    /// The calls of the functions that have plans: caller, call and callee.
    calls: Vec<(Symbol, Inst, Symbol)>,
    indices: HandleMap<Value, Option<u8>>,
    cfg: Cfg,
}

impl ModulePass for Arguments {
    fn run(&mut self, module: &mut Module, _: &Options<'_>) -> Result<(), PassFailure> {
        self.plans.clear();
        self.calls.clear();
        module.bodies().filter(|body| may_change(module, body)).for_each(|body| self.plan(module, body));
        if self.plans.is_empty() {
            return Ok(());
        }
        self.strike_out_named(module);
        module.bodies().for_each(|body| self.find_calls(module, body));
        self.plans.retain(|_, plan| plan.settle());
        let mut signatures = HashMap::new();
        for symbol in (0..module.symbol_count() as u32).map(Symbol) {
            let Some(plan) = self.plans.get(&symbol) else { continue };
            signatures.insert(symbol, plan.rewrite_definition(module, symbol)?);
        }
        for &(caller, call, callee) in &self.calls {
            if let (Some(plan), Some(body)) = (self.plans.get(&callee), module.body_mut(caller)) {
                plan.rewrite_call(body, call, signatures[&callee]);
            }
        }
        Ok(())
    }
}

fn may_change(module: &Module, body: &Function) -> bool {
    let (data, signature) = (module.symbol(body.symbol), module.signature(body.signature));
    let Attributes { opaque, unoptimized, .. } = data.attributes();
    data.linkage == Linkage::Internal
        && !(data.keep || data.retain || opaque || unoptimized || signature.is_variadic())
        && !(data.sanitize | data.no_sanitize).has(luffer_ir::Sanitizers::ADDRESS)
        && (1..=64).contains(&signature.parameters.len())
        && !signature.parameters.iter().chain(&signature.results).any(|each| each.ty.is_aggregate())
}

impl Arguments {
    fn plan(&mut self, module: &Module, body: &Function) {
        let (parameters, attributes) = (body.parameters(Block::ENTRY), module.symbol(body.symbol).attributes());
        self.indices.reset(body.value_count(), None);
        (0..).zip(parameters).for_each(|(index, &parameter)| self.indices[parameter] = Some(index));
        let mut usages = vec![Usage { is_always_slot: true, ..Usage::default() }; parameters.len()];
        // The function returns it, and says so.
        attributes.result_parameter.inspect(|result| usages[usize::from(result.index)].is_needed = true);
        let mut is_unwritten = true;
        self.cfg.compute(body);
        for inst in self.cfg.order().iter().flat_map(|&block| body.insts(block)) {
            let data = body.data(inst);
            // A tail call needs the signature as it is.
            if data.opcode == Opcode::TailCall {
                return;
            }
            is_unwritten &= !data.writes_memory() && body.block_of(inst) == Block::ENTRY;
            body.for_each_use(inst, |value| {
                let Some(index) = self.indices[value] else { return };
                let usage = &mut usages[usize::from(index)];
                let reads_the_same = is_unwritten || attributes.no_alias_parameters >> index & 1 != 0;
                if data.opcode == Opcode::Load && reads_the_same && !data.flags().has(Flags::VOLATILE | Flags::MAY_TRAP)
                {
                    usage.add_field((data.offset(), body.type_of(body.result(inst))));
                } else {
                    usage.is_needed = true;
                }
            });
            if data.opcode.is_terminator() && usages.iter().all(|usage| usage.is_needed) {
                return;
            }
        }
        self.plans.insert(body.symbol, Plan { usages, old: body.signature });
    }

    fn strike_out_named(&mut self, module: &Module) {
        let mut strike = |symbol: Symbol| _ = self.plans.remove(&symbol);
        module.constructors.iter().chain(&module.destructors).for_each(|each| strike(each.function));
        module.bodies().flat_map(|body| &body.exceptions).flat_map(|table| table.symbols()).for_each(&mut strike);
        for (_, data) in module.symbols() {
            if let SymbolKind::Alias(target) = data.kind {
                strike(target);
            }
            let addresses = data
                .global()
                .iter()
                .flat_map(|global| &global.data)
                .flat_map(|data| &data.addresses)
                .map(|it| it.symbol)
                .collect::<SmallVec<[Symbol; 8]>>();
            addresses.into_iter().for_each(&mut strike);
        }
    }

    fn find_calls(&mut self, module: &Module, body: &Function) {
        if !body.symbols().any(|symbol| self.plans.contains_key(&symbol)) {
            return;
        }
        self.cfg.compute(body);
        for inst in self.cfg.order().iter().flat_map(|&block| body.insts(block)) {
            let mut is_callee = matches!(body.opcode(inst), Opcode::Call | Opcode::TryCall);
            body.for_each_use(inst, |value| {
                if let Definition::Symbol(symbol, offset) = body.definition(value)
                    && let Some(plan) = self.plans.get_mut(&symbol)
                {
                    if is_callee && offset == 0 && body.data(inst).signature() == plan.old {
                        plan.usages
                            .iter_mut()
                            .zip(&body.operands(inst)[1..])
                            .for_each(|(usage, &argument)| usage.note_argument(body, argument));
                        // Where a wide vector is passed depends on the processor.
                        if module.symbol(symbol).attributes().features
                            != module.symbol(body.symbol).attributes().features
                        {
                            plan.usages.iter_mut().for_each(Usage::keep_wide_fields);
                        }
                        self.calls.push((body.symbol, inst, symbol));
                    } else {
                        self.plans.remove(&symbol);
                    }
                }
                is_callee = false;
            });
        }
    }
}

impl Usage {
    fn add_field(&mut self, field: (i32, Type)) {
        // A `bool` that the callee would not have read may hold any bits.
        self.is_needed |=
            field.1 == luffer_ir::BOOL || (self.fields.len() == MOST_FIELDS && !self.fields.contains(&field));
        if !self.is_needed && !self.fields.contains(&field) {
            self.fields.push(field);
        }
    }

    fn keep_wide_fields(&mut self) {
        self.is_needed |= self.fields.iter().any(|field| field.1.cells() > 1);
    }

    fn note_argument(&mut self, caller: &Function, argument: Value) {
        let is_within = |&(offset, ty): &(i32, Type)| match caller.definition(argument) {
            Definition::Slot(slot, start) => {
                (start.wrapping_add(offset.into()) as u64).saturating_add(ty.bytes().into()) <= caller.slots[slot].size
            }
            _ => false,
        };
        self.is_always_slot &= self.fields.iter().all(is_within);
    }
}

impl Plan {
    /// Decides which parameters stay, now that the calls are known. False if all do.
    fn settle(&mut self) -> bool {
        self.usages.iter_mut().for_each(|usage| usage.is_needed |= !usage.is_always_slot);
        let mut count = self.usages.iter().filter(|usage| usage.is_needed || !usage.fields.is_empty()).count();
        for usage in self.usages.iter_mut().filter(|usage| !usage.is_needed && usage.fields.len() > 1) {
            usage.is_needed = count + usage.fields.len() - 1 > MOST_PARAMETERS;
            count += if usage.is_needed { 0 } else { usage.fields.len() - 1 };
        }
        self.usages.iter().any(|usage| !usage.is_needed)
    }

    /// Gives the new signature.
    fn rewrite_definition(&self, module: &mut Module, symbol: Symbol) -> Result<SignatureId, PassFailure> {
        let mut signature = module.signature(self.old).clone();
        for (usage, old) in self.usages.iter().zip(std::mem::take(&mut signature.parameters)) {
            match usage.is_needed {
                true => signature.parameters.push(old),
                false => signature.parameters.extend(usage.fields.iter().map(|&(_, ty)| ty.into())),
            }
        }
        let signature = module.intern_signature(signature)?;
        let mut body = module.take_body(symbol).expect("a plan is for a function with a body");
        body.signature = signature;
        body.homes.retain(|home| matches!(home.memory, luffer_ir::HomeMemory::Slot(_)));
        self.rewrite_parameters(&mut body);
        module.set_body(body);
        let attributes = module.symbol_mut(symbol).attributes_mut().expect("a plan is for a function");
        renumber_parameters(attributes, |set| self.renumber(set));
        Ok(signature)
    }

    fn rewrite_parameters(&self, body: &mut Function) {
        let old = body.parameters(Block::ENTRY).to_vec();
        let mut loaded = Vec::new();
        body.retain_parameters(Block::ENTRY, |_| false);
        for (usage, &parameter) in self.usages.iter().zip(&old) {
            if usage.is_needed {
                body.attach_parameters(Block::ENTRY, &[parameter]);
            } else {
                loaded.extend(
                    usage.fields.iter().map(|&field| ((parameter, field), body.add_parameter(Block::ENTRY, field.1))),
                );
            }
        }
        for load in (0..body.inst_count() as u32).map(Inst) {
            let data = *body.data(load);
            if data.opcode == Opcode::Load && body.is_placed(load) {
                let key = (data.operand(0), (data.offset(), body.type_of(body.result(load))));
                if let Some(&(_, value)) = loaded.iter().find(|(other, _)| *other == key) {
                    body.replace(body.result(load), value);
                    body.remove(load);
                }
            }
        }
    }

    fn renumber(&self, set: u64) -> u64 {
        let (mut renumbered, mut position) = (0, 0);
        for (index, usage) in self.usages.iter().enumerate() {
            renumbered |= u64::from(usage.is_needed && set >> index & 1 != 0).unbounded_shl(position);
            position += if usage.is_needed { 1 } else { usage.fields.len() as u32 };
        }
        renumbered
    }

    fn rewrite_call(&self, caller: &mut Function, call: Inst, signature: SignatureId) {
        let (data, old) = (*caller.data(call), SmallVec::<[Value; 8]>::from_slice(caller.operands(call)));
        debug_assert_eq!(old.len(), 1 + self.usages.len());
        let (mut operands, mut cursor) = (SmallVec::<[Value; 8]>::from_slice(&old[..1]), Cursor::before(caller, call));
        for (usage, &argument) in self.usages.iter().zip(&old[1..]) {
            match usage.is_needed {
                true => operands.push(argument),
                false => operands.extend(
                    usage.fields.iter().map(|&(offset, ty)| cursor.value(InstData::load(argument, offset), ty)),
                ),
            }
        }
        let made = caller.make(data.opcode, &operands).with_immediate(signature.0);
        *caller.data_mut(call) = made.with_flags(data.flags()).with_detail(data.detail);
    }
}

/// Keeps a function's promises about its parameters true when those change. `renumber` maps a set of them.
pub(crate) fn renumber_parameters(attributes: &mut Attributes, renumber: impl Fn(u64) -> u64) {
    attributes.parameter_sets().into_iter().for_each(|(_, set)| *set = renumber(*set));
    let set = renumber(attributes.result_parameter_set());
    let result = attributes.result_parameter.filter(|_| set != 0);
    attributes.result_parameter = result.map(|old| ResultParameter { index: set.trailing_zeros() as u8, ..old });
}
