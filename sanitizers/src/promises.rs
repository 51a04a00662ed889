//! Checks what a function's instructions promise, and takes each promise off, so that the code that goes on after a
//! report has a meaning.
//!
//! **Needs** a function that no pass has changed. **Guarantees** that the function is then exempt from these checks.
//! **Costs** a copy of the function and a walk.

use crate::{AccessKind, Checker, Number, Options, Outcome, Sanitizers, Site};
use luffer_ir::builder::{Access, Value};
use luffer_ir::{BOOL, Cfg, Flags, Function, I8, Inst, Module, Opcode, Symbol, Type};

/// No object lies this near to null.
const NULL_PAGE: u64 = 4096;

pub(crate) fn check(module: &mut Module, symbol: Symbol, options: &Options) -> Outcome<()> {
    let data = module.symbol(symbol);
    let (attributes, name) = (data.attributes(), data.name().to_owned());
    let mut enabled = (options.enabled & Sanitizers::PROMISES).without(data.no_sanitize);
    if attributes.null_is_valid {
        enabled = enabled.without(Sanitizers::NULL);
    }
    if enabled.is_empty() {
        return Ok(());
    }
    module.edit(symbol, |b, body| {
        let mut file = (None, String::new());
        for inst in Cfg::new(body).order().iter().flat_map(|&block| body.insts_backward(block)) {
            let breaks_promise = attributes.no_return && body.opcode(inst) == Opcode::Return;
            if !breaks_promise && !may_break_promise(body, inst) {
                continue;
            }
            let place = body.locations.get(body.location(inst)).filter(|place| place.line > 0);
            if let Some(place) = place.filter(|place| file.0 != Some(place.file)) {
                file = (Some(place.file), b.with_module(|module| module.files()[place.file].to_string()));
            }
            let nowhere = Site { file: &name, line: 0, column: 0 };
            let site = place.map_or(nowhere, |place| Site { file: &file.1, line: place.line, column: place.column });
            b.insert_before(inst);
            Promise { checker: Checker { b, options, enabled, trapping: options.trapping, site }, body, inst }.check();
        }
    })?;
    let data = module.symbol_mut(symbol);
    data.no_sanitize |= enabled;
    // A report is an effect, and a failed check does not return.
    data.attributes_mut().into_iter().for_each(|attributes| attributes.memory = luffer_ir::MemoryUse::Any);
    Ok(())
}

fn may_break_promise(body: &Function, inst: Inst) -> bool {
    use Opcode::*;
    let data = body.data(inst);
    match data.opcode {
        Load | Store | AtomicLoad | AtomicStore | AtomicUpdate | CompareExchange => !data.flags().has(Flags::MAY_TRAP),
        Unreachable => true,
        _ => data.flags().has(Flags::PROMISES),
    }
}

struct Promise<'a> {
    checker: Checker<'a>,
    body: &'a Function,
    inst: Inst,
}

impl Promise<'_> {
    fn operand(&self, index: usize) -> Value {
        self.checker.b.existing(self.body.operands(self.inst)[index])
    }

    fn check(&self) {
        use Opcode::*;
        let (checker, b, data) = (&self.checker, self.checker.b, self.body.data(self.inst));
        match data.opcode {
            Unreachable | Return => checker.unreachable(),
            Load | Store | AtomicLoad | AtomicStore | AtomicUpdate | CompareExchange => self.check_access(),
            Copy if checker.enabled.has(Sanitizers::OVERLAP) => {
                let [to, from, size] = [0, 1, 2].map(|index| self.operand(index));
                checker.overlap(to, from, size);
                b.copy_bytes(to, from, size, data.flags().without(Flags::NO_ALIAS));
                b.remove(self.inst);
            }
            _ if checker.enabled.has(checks_of(data.opcode)) => self.check_operation(),
            _ => {}
        }
    }

    fn check_access(&self) {
        let (checker, b, body, data) = (&self.checker, self.checker.b, self.body, self.body.data(self.inst));
        let is_load = matches!(data.opcode, Opcode::Load | Opcode::AtomicLoad);
        let ty = body.type_of(if is_load { body.result(self.inst) } else { data.operand(1) });
        let (kind, name) = (if is_load { AccessKind::Load } else { AccessKind::Store }, ty.to_string());
        if !matches!(data.opcode, Opcode::Load | Opcode::Store) {
            return checker.access(self.operand(0), kind, &name, ty.bytes());
        }
        let mut base = data.operand(0);
        if let Some(sum) = body.defining_data(base).filter(|sum| sum.opcode == Opcode::PtrAdd)
            && body.unsigned_constant(sum.operand(1)).is_some_and(|offset| offset < NULL_PAGE)
        {
            base = sum.operand(0);
        }
        if !body.is_constant(base) || body.unsigned_constant(base) == Some(0) {
            checker.access(b.existing(base), kind, &name, 1);
        }
        if is_load && ty == BOOL && checker.enabled.has(Sanitizers::BOOL) {
            let access = Access { offset: data.offset(), flags: data.flags(), alias_class: data.alias_class() };
            b.replace(self.inst, [checker.boolean(b.load_with(I8, self.operand(0), access), &name)]);
        }
    }

    /// A vector's lanes are checked one by one.
    fn check_operation(&self) {
        let (b, opcode) = (self.checker.b, self.body.opcode(self.inst));
        let operands: Vec<Value> = (0..self.body.operands(self.inst).len()).map(|index| self.operand(index)).collect();
        let (from, to) = (b.type_of(operands[0]), self.body.type_of(self.body.result(self.inst)));
        if from.is_vector() {
            for lane in 0..from.lanes().min(to.lanes()) as u8 {
                let lanes: Vec<Value> = operands.iter().map(|&operand| b.extract_lane(operand, lane)).collect();
                self.check_numbers(&lanes, to.lane());
            }
        } else if let Some(result) = self.check_numbers(&operands, to) {
            return b.replace(self.inst, [result]);
        }
        let result = match opcode {
            Opcode::FloatToSigned => b.convert(operands[0], to),
            Opcode::FloatToUnsigned => b.convert_unsigned(operands[0], to),
            _ => b.apply(opcode, &operands),
        };
        b.replace(self.inst, [result]);
    }

    /// Gives the result, if the check has computed it.
    fn check_numbers(&self, operands: &[Value], to: Type) -> Option<Value> {
        use Opcode::*;
        let (checker, b, opcode) = (&self.checker, self.checker.b, self.body.opcode(self.inst));
        let (ty, is_signed) = (b.type_of(operands[0]), !matches!(opcode, UnsignedDiv | UnsignedRem | FloatToUnsigned));
        let first = Number { value: operands[0], name: &ty.to_string(), is_signed };
        match opcode {
            Add | Sub | Mul => return Some(checker.arithmetic(opcode, first, operands[1])),
            Neg => checker.negation(first),
            ShiftLeft => {
                let count = b.and(operands[1], b.int(ty, i64::from(ty.bits()) - 1));
                checker.shift_base(first, Number { value: count, ..first }, true);
            }
            FloatToSigned | FloatToUnsigned => checker.float_cast(first, to, &to.to_string(), is_signed),
            LeadingZeros | TrailingZeros => checker.zero_count(opcode, first.value),
            _ => checker.division(first, operands[1]),
        }
        None
    }
}

/// The checks that an operation's promise has.
fn checks_of(opcode: Opcode) -> Sanitizers {
    use Opcode::*;
    match opcode {
        Add | Sub | Mul | Neg => Sanitizers::SIGNED_OVERFLOW,
        ShiftLeft => Sanitizers::SHIFT_BASE,
        SignedDiv | SignedRem => Sanitizers::DIVISION_BY_ZERO | Sanitizers::SIGNED_OVERFLOW,
        UnsignedDiv | UnsignedRem => Sanitizers::DIVISION_BY_ZERO,
        FloatToSigned | FloatToUnsigned => Sanitizers::FLOAT_CAST,
        LeadingZeros | TrailingZeros => Sanitizers::BUILTIN,
        _ => Sanitizers::NONE,
    }
}
