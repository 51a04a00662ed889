//! The store: one JIT, the instances that it has compiled, and calls into them.

use crate::instance::Instance;
use crate::objects::{self, Func};
use crate::traps::Trap;
use crate::values::Val;
use crate::{Result, translate};
use luffer::{Function, Jit, Options};
use std::collections::HashMap;
use std::rc::Rc;
use wasmparser::{FuncType, ValType, Validator, WasmFeatures};

/// All that the engine implements.
pub const FEATURES: WasmFeatures =
    WasmFeatures::WASM2.union(WasmFeatures::TAIL_CALL).union(WasmFeatures::THREADS).union(WasmFeatures::MULTI_MEMORY);

/// Calls the code at an address. The cells hold its arguments, and then its results.
type Entry = Function<extern "C" fn(usize, *mut u128)>;

pub struct Store {
    jit: Jit,
    features: WasmFeatures,
    /// Even an instance that fails to start may have put its functions in another's table, so all are kept.
    instances: Vec<Rc<Instance>>,
    /// The instances that others can import from.
    pub named: HashMap<String, Rc<Instance>>,
    type_numbers: HashMap<FuncType, u32>,
    entries: HashMap<u32, Entry>,
}

impl Store {
    pub fn new(options: Options, features: WasmFeatures) -> Result<Self> {
        let jit = Jit::new(options)?;
        objects::offer_methods(&jit);
        let (named, type_numbers, entries) = Default::default();
        Ok(Self { jit, features: features & FEATURES, instances: Vec::new(), named, type_numbers, entries })
    }

    pub fn validate(&self, binary: &[u8]) -> Result<()> {
        Validator::new_with_features(self.features).validate_all(binary)?;
        Ok(())
    }

    pub fn type_number(&mut self, ty: &FuncType) -> u32 {
        let next = self.type_numbers.len() as u32;
        *self.type_numbers.entry(ty.clone()).or_insert(next)
    }

    /// Links a module, compiles it for the very objects that it then has, and starts it.
    pub fn instantiate(&mut self, binary: &[u8]) -> Result<Rc<Instance>> {
        self.validate(binary)?;
        let (instance, rest) = Instance::read(self, binary)?;
        let (module, symbols) = translate::module(&instance, &rest.bodies, &rest.referenced)?;
        let code = self.jit.load(module)?;
        for (index, symbol) in symbols {
            instance.functions[index].code.set(code.address(symbol)? as usize);
        }
        code.keep();

        let instance = Rc::new(instance);
        self.instances.push(instance.clone());
        instance.copy_segments(&rest.placements)?;
        if let Some(start) = rest.start {
            self.call(&instance.functions[start as usize], &[])?;
        }
        Ok(instance)
    }

    /// Calls a function that one of this store's instances exports.
    pub fn call(&mut self, function: &Func, arguments: &[Val]) -> Result<Vec<Val>> {
        let (parameters, results) = (function.ty.params(), function.ty.results());
        if !arguments.iter().map(|argument| &argument.ty).eq(parameters) {
            return Err(format!("the arguments do not fit {}", function.ty).into());
        }
        if arguments.iter().any(|argument| argument.ty == ValType::FUNCREF && argument.bits != 0) {
            return Err("the host cannot make a reference to a function".into());
        }
        if !self.entries.contains_key(&function.type_number) {
            let entry = self.jit.load(translate::entry(&function.ty)?)?.get("entry")?;
            self.entries.insert(function.type_number, entry);
        }
        let mut cells: Vec<u128> = arguments.iter().map(|argument| argument.bits).collect();
        cells.resize(parameters.len().max(results.len()), 0);
        // SAFETY: the arguments have the function's types, and the code of a valid module touches only its own objects.
        let outcome =
            unsafe { self.entries[&function.type_number].try_call((function.code.get(), cells.as_mut_ptr())) };
        outcome.map_err(|trap| Trap(trap.code))?;
        Ok(results.iter().zip(cells).map(|(&ty, bits)| Val::new(ty, bits)).collect())
    }
}
