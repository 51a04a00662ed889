//! Checks one instruction against its row of the table of operations. The builder and the verifier share it.

use crate::function::vectors::shuffle_indices;
use crate::types::check_alignment;
use crate::{
    AtomicOperation, BOOL, Condition, Convention, Definition, F32, F64, Family, Flags, FloatCondition, FloatFreedom,
    Function, I8, I32, I64, I128, Inst, InstData, Module, Opcode, Ordering, PTR, Payload, Signature, Type, TypeRule,
    Value,
};
use smallvec::SmallVec;

type Checked = Result<(), String>;

/// The result types of a call with this opcode and signature.
pub fn call_results(opcode: Opcode, signature: &Signature) -> SmallVec<[Type; 4]> {
    let mut results: SmallVec<[Type; 4]> = signature.value_results().collect();
    match opcode {
        Opcode::TryCall => results.extend([BOOL, PTR, I32]),
        Opcode::TailCall => results.clear(),
        _ => {}
    }
    results
}

/// Checks an instruction's flags, payload and types, and a terminator's edges. Its operands, and the blocks and values
/// of its edges, must exist.
pub fn check_instruction(module: &Module, function: &Function, inst: Inst) -> Checked {
    let checker = Checker { module, function, inst, data: function.data(inst), operands: function.operands(inst) };
    checker.flags()?;
    check_payload(module, function, checker.data)?;
    checker.types()?;
    if checker.data.opcode.is_terminator() { checker.edges() } else { Ok(()) }
}

#[inline]
pub(crate) fn check_payload(module: &Module, function: &Function, data: &InstData) -> Checked {
    let (detail, immediate) = (usize::from(data.detail), data.immediate() as usize);
    let is_valid = match data.opcode.info().payload {
        Payload::None | Payload::Lane | Payload::Access | Payload::TrapCode => true,
        Payload::Freedom => data.detail <= FloatFreedom::ALL.to_detail(),
        Payload::Scale => return expect(matches!(detail, 1 | 2 | 4 | 8), "a scale of 1, 2, 4 or 8", detail),
        Payload::Routine => detail < crate::Routine::ALL.len(),
        Payload::Condition => detail < Condition::ALL.len(),
        Payload::FloatCondition => detail < FloatCondition::ALL.len(),
        Payload::Ordering => detail < Ordering::ALL.len(),
        Payload::Update => detail & 0xff < Ordering::ALL.len() && detail >> 8 < AtomicOperation::ALL.len(),
        Payload::Alignment => return check_alignment(data.immediate()),
        Payload::Type => {
            let ty = data.aggregate_type();
            return expect(module.types.aggregate(ty).is_some(), "an aggregate of this module", ty);
        }
        Payload::Signature => immediate < module.signatures().len(),
        Payload::Assembly => immediate < function.assembly.len(),
        Payload::Cases => immediate < function.case_tables.len(),
    };
    if is_valid { Ok(()) } else { Err("its payload is out of range".into()) }
}

struct Checker<'a> {
    module: &'a Module,
    function: &'a Function,
    inst: Inst,
    data: &'a InstData,
    operands: &'a [Value],
}

#[cold]
fn mismatch(expected: &str, found: impl std::fmt::Display) -> String {
    format!("expected {expected}, found {found}")
}

#[inline]
fn expect(holds: bool, expected: &str, found: impl std::fmt::Display) -> Checked {
    if holds { Ok(()) } else { Err(mismatch(expected, found)) }
}

#[cold]
fn list_mismatch(
    what: &str,
    expected: &mut dyn Iterator<Item = Type>,
    found: &mut dyn Iterator<Item = Type>,
) -> String {
    let spell = |types: &mut dyn Iterator<Item = Type>| types.map(|ty| ty.to_string()).collect::<Vec<_>>().join(", ");
    format!("expected {what} ({}), found ({})", spell(expected), spell(found))
}

impl Checker<'_> {
    #[inline]
    fn operand(&self, index: usize) -> Type {
        self.function.type_of(self.operands[index])
    }

    /// The type of the one result, where the rule leaves it open.
    fn chosen_result(&self) -> Result<Type, String> {
        let mut results = self.function.results(self.inst);
        expect(results.len() == 1, "one result", results.len())?;
        Ok(results.next().map_or(BOOL, |result| self.function.type_of(result)))
    }

    #[inline]
    fn same(
        &self,
        what: &str,
        values: impl Iterator<Item = Value> + Clone,
        mut expected: impl Iterator<Item = Type> + Clone,
    ) -> Checked {
        let mut found = values.map(|value| self.function.type_of(value));
        if found.clone().eq(expected.clone()) { Ok(()) } else { Err(list_mismatch(what, &mut expected, &mut found)) }
    }

    #[inline]
    fn shape(&self, operands: &[Type], results: &[Type]) -> Checked {
        self.same("operands", self.operands.iter().copied(), operands.iter().copied())?;
        self.same("results", self.function.results(self.inst), results.iter().copied())
    }

    #[inline]
    fn uniform(&self, holds: bool, expected: &str, results: &[Type]) -> Checked {
        expect(holds, expected, self.operand(0))?;
        self.shape(&[self.operand(0); 3][..self.operands.len()], results)
    }

    fn flags(&self) -> Checked {
        let extra = self.data.flags.without(self.data.opcode.info().flags);
        if extra == Flags::NONE {
            return Ok(());
        }
        let name = Flags::NAMES.iter().find(|(flag, _)| extra.has(*flag)).map_or("", |(_, name)| name);
        Err(format!("the flag `{name}` does not apply to `{}`", self.data.opcode.name()))
    }

    fn types(&self) -> Checked {
        let opcode = self.data.opcode;
        let ty = self.operands.first().map_or(BOOL, |&operand| self.function.type_of(operand));
        match opcode.info().rule {
            TypeRule::Integer if matches!(opcode.family(), Family::HighProduct(_)) => {
                self.uniform(ty.lane().is_int() && ty != I128, "integers of at most 64 bits", &[ty])
            }
            TypeRule::Integer => self.uniform(ty.lane().is_int(), "integers", &[ty]),
            TypeRule::ScalarInteger => self.uniform(ty.is_int(), "scalar integers", &[ty]),
            TypeRule::Bitwise => self.uniform(ty.lane().is_int() || ty == BOOL, "integers or booleans", &[ty]),
            TypeRule::Overflow => self.uniform(ty.is_int(), "scalar integers", &[ty, BOOL]),
            TypeRule::Float if !matches!(opcode.family(), Family::FloatBinary(_) | Family::FloatSign(_)) => {
                self.uniform(matches!(ty.lane(), F32 | F64), "f32 or f64", &[ty])
            }
            TypeRule::Float => self.uniform(ty.lane().is_float(), "floats", &[ty]),
            TypeRule::Compare => {
                self.uniform(!ty.lane().is_float(), "integers, pointers or booleans", &[ty.comparison()])
            }
            TypeRule::FloatCompare => self.uniform(ty.lane().is_float(), "floats", &[ty.comparison()]),
            TypeRule::Select => self.choice(self.operand(1)),
            TypeRule::Regrouping => self.regrouping(ty),
            TypeRule::Reduction => self.reduction(ty),
            TypeRule::MaskedAccess => self.masked_access(),
            TypeRule::Conversion => self.conversion(ty, self.chosen_result()?),
            TypeRule::Lanes => self.lanes(ty),
            TypeRule::Access => self.access(),
            TypeRule::Fixed(operands, results) => self.shape(operands, results).and_then(|()| self.context()),
            TypeRule::Call => self.call(),
            TypeRule::Special => self.special(ty),
        }
    }

    fn choice(&self, ty: Type) -> Checked {
        let is_blend = self.data.opcode == Opcode::Blend;
        expect(!is_blend || ty.is_vector(), "vectors", ty)?;
        self.shape(&[if is_blend { ty.comparison() } else { BOOL }, ty, ty], &[ty])
    }

    /// Between vectors, it is the lanes that must suit the operation.
    fn conversion(&self, whole_from: Type, whole_to: Type) -> Checked {
        let (from, to, is_number) = (whole_from.lane(), whole_to.lane(), |ty: Type| ty != PTR && ty != BOOL);
        let (holds, expected) = match self.data.opcode {
            Opcode::ZeroExtend | Opcode::SignExtend => {
                ((from.is_int() || from == BOOL) && to.is_int() && from.bits() < to.bits(), "an integer to a wider one")
            }
            Opcode::Truncate => {
                (from.is_int() && to.is_int() && from.bits() > to.bits(), "an integer to a narrower one")
            }
            Opcode::FloatConvert => (from.is_float() && to.is_float() && from != to, "a float to another float type"),
            Opcode::SignedToFloat | Opcode::UnsignedToFloat => {
                (from.is_int() && to.is_float(), "an integer to a float")
            }
            Opcode::FloatToSignedOrMinimum => (from.is_float() && matches!(to, I32 | I64), "a float to i32 or i64"),
            Opcode::FloatToSigned | Opcode::FloatToUnsigned => {
                (from.is_float() && to.is_int(), "a float to an integer")
            }
            _ => (
                is_number(from) && is_number(to) && whole_from != whole_to && whole_from.bits() == whole_to.bits(),
                "a number or vector to another type of its width",
            ),
        };
        let is_alike = self.data.opcode == Opcode::Bitcast || whole_from.is_vector() == whole_to.is_vector();
        expect(holds && is_alike, expected, format_args!("{whole_from} to {whole_to}"))
    }

    fn lanes(&self, first: Type) -> Checked {
        let vector = match self.data.opcode {
            Opcode::Splat | Opcode::LaneMask => self.chosen_result()?,
            Opcode::Compress => self.operand(1),
            _ => first,
        };
        expect(vector.is_vector(), "a vector", vector)?;
        expect(self.data.lane() < vector.lanes(), "a lane that the vector has", self.data.lane())?;
        let mask = vector.comparison();
        match self.data.opcode {
            Opcode::Splat => self.shape(&[vector.lane()], &[vector]),
            Opcode::ExtractLane => self.shape(&[vector], &[vector.lane()]),
            Opcode::InsertLane => self.shape(&[vector, vector.lane()], &[vector]),
            Opcode::LaneBits => self.shape(&[vector], &[vector.lane_bits()]),
            Opcode::LaneMask => self.shape(&[vector.lane_bits()], &[mask]),
            Opcode::AnyLane | Opcode::AllLanes => self.shape(&[mask], &[BOOL]),
            Opcode::Swizzle => self.shape(&[vector, mask], &[vector]),
            Opcode::Compress => self.shape(&[mask, vector], &[vector]),
            Opcode::Shuffle => self.shuffle(vector, self.chosen_result()?),
            other => unreachable!("`{}` has no rule for its lanes", other.name()),
        }
    }

    fn shuffle(&self, from: Type, to: Type) -> Checked {
        expect(to.is_vector() && to.lane() == from.lane(), "a vector with the operands' type of lane", to)?;
        self.shape(&[from, from, shuffle_indices(to)], &[to])?;
        let is_valid = self.function.vector_bits(self.operands[2]).is_some_and(|indices| {
            let (used, spare) = indices.bytes().split_at(to.lanes() as usize);
            used.iter().all(|&lane| u32::from(lane) < 2 * from.lanes()) && spare.iter().all(|&byte| byte == 0)
        });
        expect(
            is_valid,
            "a constant with a lane of the operands for each of the result, and then zeros",
            "another value",
        )
    }

    fn regrouping(&self, from: Type) -> Checked {
        let (to, expected) = match self.data.opcode.family() {
            Family::Narrowing(_) => (from.narrowed(), "vectors of i16, i32 or i64"),
            _ if self.data.opcode == Opcode::SumOfDistances => {
                (Type::vector(I64, from.lanes() / 8).filter(|_| from.lane() == I8), "at least 16 lanes of i8")
            }
            _ => (from.widened(), "at least four lanes of i8, i16 or i32"),
        };
        self.uniform(to.is_some(), expected, to.as_slice())
    }

    fn reduction(&self, ty: Type) -> Checked {
        let takes_floats =
            matches!(self.data.opcode.family(), Family::Reduction(it) if it.step().info().rule == TypeRule::Float);
        let expected = if takes_floats { "a vector of floats" } else { "a vector of integers" };
        self.uniform(ty.is_vector() && ty.lane().is_float() == takes_floats, expected, &[ty.lane()])
    }

    fn masked_access(&self) -> Checked {
        let is_store = self.data.opcode == Opcode::MaskedStore;
        let ty = if is_store { self.operand(1) } else { self.chosen_result()? };
        expect(ty.is_vector(), "a vector", ty)?;
        if is_store {
            return self.shape(&[PTR, ty, ty.comparison()], &[]);
        }
        if self.data.opcode != Opcode::Gather {
            return self.shape(&[PTR, ty.comparison()][..self.operands.len()], &[ty]);
        }
        let indices = self.operand(1);
        expect(ty.lane().bits() >= 32, "lanes of 32 or 64 bits", ty)?;
        expect(
            matches!(indices.lane(), I32 | I64) && indices.lanes() == ty.lanes(),
            "an i32 or i64 index for each lane",
            indices,
        )?;
        self.shape(&[PTR, indices, ty.comparison()], &[ty])
    }

    fn access(&self) -> Checked {
        let opcode = self.data.opcode;
        let ty = if self.operands.len() == 1 { self.chosen_result()? } else { self.operand(1) };
        if !matches!(opcode, Opcode::Load | Opcode::Store | Opcode::VaArg) {
            let takes_pointer =
                opcode != Opcode::AtomicUpdate || self.data.atomic_operation() == AtomicOperation::Exchange;
            let is_atomic = (ty.is_int() && ty != I128) || (ty == PTR && takes_pointer);
            expect(is_atomic, if takes_pointer { "i8 to i64, or ptr" } else { "i8 to i64" }, ty)?;
        }
        let results: &[Type] = match opcode {
            Opcode::Store | Opcode::AtomicStore => &[],
            Opcode::CompareExchange => &[ty, BOOL],
            _ => &[ty],
        };
        self.shape(&[PTR, ty, ty][..self.operands.len()], results)
    }

    /// What some operations of fixed types ask of their operand or their function.
    fn context(&self) -> Checked {
        let operand = || self.function.definition(self.operands[0]);
        match self.data.opcode {
            Opcode::ThreadLocal => {
                let is_thread_local = |symbol| self.module.contains(symbol) && self.module.is_thread_local(symbol);
                let holds = matches!(operand(), Definition::Symbol(symbol, 0) if is_thread_local(symbol));
                expect(holds, "a thread-local symbol", "another value")
            }
            Opcode::Pinned | Opcode::SetPinned => {
                expect(self.module.pins_register, "a module that pins a register", "another")
            }
            Opcode::Roots | Opcode::LifetimeStart | Opcode::LifetimeEnd => {
                expect(matches!(operand(), Definition::Slot(_, 0)), "a slot's address", "another value")
            }
            Opcode::VaStart => expect(self.own_signature().is_variadic(), "a variadic function", self.own_signature()),
            _ => Ok(()),
        }
    }

    fn own_signature(&self) -> &Signature {
        self.module.signature(self.function.signature)
    }

    /// Whether a callee's arguments fit exactly where this function's are, whoever pops them.
    fn reuses_arguments(&self, callee: &Signature) -> bool {
        let has_aggregate = callee.parameters.iter().chain(&callee.results).any(|each| each.ty.is_aggregate());
        callee == self.own_signature() && !callee.is_variadic() && !has_aggregate
    }

    fn call(&self) -> Checked {
        let signature = self.module.signature(self.data.signature());
        expect(!self.operands.is_empty(), "a callee", "none")?;
        expect(self.operand(0) == PTR, "a callee of type ptr", self.operand(0))?;
        self.same("arguments", self.operands[1..].iter().copied(), signature.argument_types())?;
        if self.data.action() != 0 {
            expect(self.data.opcode == Opcode::TryCall, "an action only on a try_call", self.data.action())?;
        }
        if self.data.opcode == Opcode::TailCall {
            expect(signature.convention != Convention::Windows, "a tail call in another convention", signature)?;
        }
        if self.data.opcode == Opcode::TailCall && !self.reuses_arguments(signature) {
            let own = self.own_signature();
            expect(
                own.convention == Convention::Tail,
                "a caller in the tail convention, or with the callee's signature",
                own,
            )?;
            expect(signature.convention == Convention::Tail, "a callee in the tail convention", signature)?;
            expect(signature.results == own.results, "a callee with the caller's results", signature)?;
        }
        self.same(
            "results",
            self.function.results(self.inst),
            call_results(self.data.opcode, signature).iter().copied(),
        )
    }

    fn special(&self, first: Type) -> Checked {
        match self.data.opcode {
            Opcode::Switch => self.uniform(first.is_int() && first.bits() <= I64.bits(), "i8 to i64", &[]),
            Opcode::Return => {
                self.same("returned values", self.operands.iter().copied(), self.own_signature().value_results())?;
                self.same("results", self.function.results(self.inst), std::iter::empty())
            }
            Opcode::Routine => Err("only the back end may write it".into()),
            _ => self.assembly(),
        }
    }

    fn assembly(&self) -> Checked {
        let roles = self.function.assembly[self.data.immediate() as usize].operands.iter().map(|operand| operand.role);
        let (taken, given) =
            (roles.clone().filter(|role| role.takes_operand()), roles.clone().filter(|role| role.gives_result()));
        let mut results = self.function.results(self.inst);
        expect(taken.count() == self.operands.len(), "an operand for each input", self.operands.len())?;
        expect(given.count() == results.len(), "a result for each output", results.len())?;
        if self.data.opcode == Opcode::PureAssembly {
            expect(results.len() > 0, "an output", "none")?;
            expect(roles.clone().all(|role| role != crate::AssemblyRole::Memory), "no operand in memory", "one")?;
        }
        let mut operands = self.operands.iter().copied();
        for role in roles {
            let operand = if role.takes_operand() { operands.next() } else { None };
            let result = if role.gives_result() { results.next() } else { None };
            let needed = if role == crate::AssemblyRole::Memory {
                Some(PTR)
            } else {
                result.map(|result| self.function.type_of(result))
            };
            if let (Some(operand), Some(needed)) = (operand, needed) {
                self.same("an operand", std::iter::once(operand), std::iter::once(needed))?;
            }
        }
        Ok(())
    }

    fn edges(&self) -> Checked {
        let edges = self.function.edges(self.function.block_of(self.inst));
        let count = match self.data.opcode {
            Opcode::Jump => 1,
            Opcode::Branch => 2,
            Opcode::Switch => self.cases(edges.len()).map(|()| edges.len().max(1))?,
            Opcode::IndirectJump => self.function.labels.len(),
            _ => 0,
        };
        if edges.len() != count {
            return Err(format!("expected {count} edges, found {}", edges.len()));
        }
        for edge in edges {
            expect(edge.target != crate::Block::ENTRY, "a target other than the entry block", edge.target)?;
            let parameters = self.function.parameters(edge.target).iter().map(|&value| self.function.type_of(value));
            self.same("block arguments", self.function.list(edge.arguments).iter().copied(), parameters)?;
        }
        Ok(())
    }

    fn cases(&self, edge_count: usize) -> Checked {
        let mut previous = None;
        for case in self.function.cases(self.inst) {
            expect(case.low <= case.high, "a case range that rises", format_args!("{}..={}", case.low, case.high))?;
            expect(u128::from(case.high) <= self.operand(0).mask(), "a case that fits the operand", case.high)?;
            expect(previous < Some(case.low), "cases that rise and do not repeat", case.low)?;
            expect((case.edge as usize) < edge_count, "a case with an edge", case.low)?;
            previous = Some(case.high);
        }
        Ok(())
    }
}
