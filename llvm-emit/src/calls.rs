//! Both sides of a call.

use crate::Written;
use crate::convention::{Lowered, Part, Passing, Returning};
use crate::function::Writer;
use crate::types::{Operand, Ty, listed};
use luffer_ir::{CallClause, Extension, Flags, Inst, Opcode, Type};

/// What a landing pad gives: the exception and the selector.
const LANDING: &str = "{ ptr, i32 }";

/// Aggregates and their parts.
impl Writer<'_, '_> {
    /// New memory for a `ty`, with room for a part that reaches past its end.
    pub fn memory_for(&mut self, ty: Type) -> Operand {
        let types = &self.context.module.types;
        self.code.temporary(types.size(ty).next_multiple_of(16), types.alignment(ty).max(8))
    }

    /// The address of a copy of an argument.
    fn copy_of(&mut self, ty: Type, argument: &Operand) -> Operand {
        let copy = self.memory_for(ty);
        match ty.is_aggregate() {
            true => self.code.copy(&copy, argument, self.context.module.types.size(ty)),
            false => self.code.store("", &copy, argument),
        }
        copy
    }

    fn load_parts(&mut self, memory: &Operand, parts: &[Part]) -> Vec<Operand> {
        let load = |&(ty, offset): &Part| {
            let address = self.code.offset(memory, offset as i64);
            self.code.load("", ty, &address)
        };
        parts.iter().map(load).collect()
    }

    fn store_parts(&mut self, memory: &Operand, offsets: impl Iterator<Item = u64>, values: &[Operand]) {
        for (offset, value) in offsets.zip(values) {
            let address = self.code.offset(memory, offset as i64);
            self.code.store("", &address, value);
        }
    }

    /// The struct or the array of the type `whole` that has these members.
    fn joined(&mut self, whole: &str, members: &[Operand]) -> String {
        let insert =
            |joined, (index, member)| self.code.named(format_args!("insertvalue {whole} {joined}, {member}, {index}"));
        members.iter().enumerate().fold("zeroinitializer".into(), insert)
    }

    pub fn members(&mut self, whole: &str, value: &str, types: &[Ty]) -> Vec<Operand> {
        let extract = |(index, &ty)| self.code.value(ty, format_args!("extractvalue {whole} {value}, {index}"));
        types.iter().enumerate().map(extract).collect()
    }

    /// Results as the lowered signature has them.
    fn split_results(&mut self, lowered: &Lowered<'_>, value: String) -> Vec<Operand> {
        match lowered.result_types()[..] {
            [ty] => vec![Operand { ty, text: value }],
            ref types => self.members(&lowered.result_type(), &value, types),
        }
    }
}

/// The callee.
impl Writer<'_, '_> {
    /// The values of the entry block's parameters. LLVM's are `%p0` and so on.
    pub fn receive(&mut self, lowered: &Lowered<'_>) -> Vec<Operand> {
        let mut names = (0..).map(|index| format!("%p{index}"));
        let mut next = |ty| Operand { ty, text: names.next().expect("there is no end to numbers") };
        self.result_address = match (&lowered.returning, lowered.signature.aggregate_result()) {
            (Returning::Memory { .. }, _) => Some(next(Ty::POINTER)),
            (_, aggregate) => aggregate.map(|ty| self.memory_for(ty)),
        };
        let mut values = Vec::from_iter(lowered.signature.aggregate_result().and(self.result_address.clone()));
        for (parameter, passing) in lowered.signature.parameters.iter().zip(&lowered.passings) {
            let (parts, received) = match passing {
                &Passing::Value(ty) => {
                    values.push(self.code.cast("bitcast", &next(ty), parameter.ty.into()));
                    continue;
                }
                Passing::OnStack | Passing::ByAddress => {
                    let address = next(Ty::POINTER);
                    values.push(if parameter.ty.is_aggregate() {
                        address
                    } else {
                        self.code.load("", parameter.ty.into(), &address)
                    });
                    continue;
                }
                Passing::Parts(parts) => (parts, parts.iter().map(|part| next(part.0)).collect()),
                Passing::Array(parts, _) => {
                    let (ty, count) = (parts[0].0, parts.len());
                    (parts, self.members(&format!("[{count} x {ty}]"), &next(ty).text, &vec![ty; count]))
                }
            };
            let copy = self.memory_for(parameter.ty);
            self.store_parts(&copy, parts.iter().map(|part| part.1), &received);
            values.push(copy);
        }
        values
    }

    pub fn return_values(&mut self, lowered: &Lowered<'_>, values: &[Operand]) {
        let results = match (&lowered.returning, self.result_address.clone()) {
            (Returning::Parts(parts), Some(memory)) => self.load_parts(&memory, parts),
            (Returning::Memory { offsets, .. }, Some(memory)) => {
                self.store_parts(&memory, offsets.iter().copied(), values);
                Vec::new()
            }
            _ => {
                let names = lowered
                    .signature
                    .results
                    .iter()
                    .map(|it| if it.extension == Extension::Sign { "sext" } else { "zext" });
                names
                    .zip(values)
                    .zip(lowered.result_types())
                    .map(|((name, value), ty)| self.code.cast(name, value, ty))
                    .collect()
            }
        };
        let value = match &results[..] {
            [] => String::new(),
            [only] => only.text.clone(),
            several => self.joined(&lowered.result_type(), several),
        };
        self.code.effect(format!("ret {} {value}", lowered.result_type()).trim_end());
    }
}

/// The caller.
impl Writer<'_, '_> {
    /// A `call`, a `try_call` or a `tail_call`, whose first operand is the callee.
    pub fn call(&mut self, inst: Inst, operands: &[Operand]) -> Written<Vec<Operand>> {
        let data = self.function.data(inst);
        let lowered = self.context.lower(self.context.module.signature(data.signature()), self.register_bits)?;
        let aggregate = lowered.signature.aggregate_result();
        let memory = match lowered.returning {
            Returning::Memory { .. } if data.opcode == Opcode::TailCall => self.result_address.clone(),
            Returning::Memory { .. } if aggregate.is_some() => Some(operands[1].clone()),
            Returning::Memory { size, alignment, .. } => Some(self.code.temporary(size, alignment)),
            _ => None,
        };
        let arguments = self.arguments(&lowered, memory.as_ref(), &operands[1 + usize::from(aggregate.is_some())..]);
        let (result, twice) =
            (lowered.result_type(), if data.flags().has(Flags::RETURNS_TWICE) { " returns_twice" } else { "" });
        let types = if lowered.signature.is_variadic() {
            lowered.parameter_list(|_, each| each.0.clone()) + " "
        } else {
            String::new()
        };
        let (value, call) = (
            self.code.fresh(),
            format!("{} {result} {types}{}({arguments}){twice}", lowered.prefix(), operands[0].text),
        );
        let (named, returned) =
            if result == "void" { Default::default() } else { (format!("{value} = "), format!(" {value}")) };
        let pad = match data.opcode {
            Opcode::TailCall => {
                if lowered.passings.iter().any(|passing| matches!(passing, Passing::ByAddress | Passing::OnStack)) {
                    return Err("LLVM has no tail call that passes a vector in memory".into());
                }
                self.code.effect(format_args!("{named}musttail call{call}"));
                self.code.effect(format_args!("ret {result}{returned}"));
                return Ok(Vec::new());
            }
            Opcode::TryCall => {
                let (next, pad) = (self.code.fresh(), self.code.fresh());
                self.code.effect(format_args!("{named}invoke{call} to label {next} unwind label {pad}"));
                self.code.start(&next);
                Some(pad)
            }
            _ => {
                self.code.effect(format_args!("{named}call{call}"));
                None
            }
        };
        let results = self.results(&lowered, value, memory.as_ref().or(operands.get(1)));
        Ok(if let Some(pad) = pad { self.join_unwinding(inst, &pad, results) } else { results })
    }

    fn arguments(&mut self, lowered: &Lowered<'_>, memory: Option<&Operand>, operands: &[Operand]) -> String {
        let mut values = Vec::from_iter(memory.map(|address| address.text.clone()));
        for ((parameter, passing), operand) in lowered.signature.parameters.iter().zip(&lowered.passings).zip(operands)
        {
            if let &Passing::Value(ty) = passing {
                values.push(self.code.cast("bitcast", operand, ty).text);
                continue;
            }
            // The copy is aligned, and long enough.
            let copy = self.copy_of(parameter.ty, operand);
            match passing {
                Passing::Parts(parts) => values.extend(self.load_parts(&copy, parts).into_iter().map(|part| part.text)),
                Passing::Array(parts, _) => {
                    let members = self.load_parts(&copy, parts);
                    values.push(self.joined(&format!("[{} x {}]", parts.len(), parts[0].0), &members));
                }
                _ => values.push(copy.text),
            }
        }
        listed(
            lowered.parameters.iter().zip(values).map(|((ty, attributes), value)| format!("{ty}{attributes} {value}")),
        )
    }

    /// `memory` is where results in memory are, or where an aggregate is to go.
    fn results(&mut self, lowered: &Lowered<'_>, value: String, memory: Option<&Operand>) -> Vec<Operand> {
        let types = lowered.signature.value_results().map(Ty::from);
        match (&lowered.returning, memory, lowered.signature.aggregate_result()) {
            (Returning::Parts(parts), Some(memory), Some(ty)) => {
                let (values, copy) = (self.split_results(lowered, value), self.memory_for(ty));
                self.store_parts(&copy, parts.iter().map(|part| part.1), &values);
                self.code.copy(memory, &copy, self.context.module.types.size(ty));
                Vec::new()
            }
            (Returning::Memory { offsets, .. }, Some(memory), _) => {
                self.load_parts(memory, &types.zip(offsets.iter().copied()).collect::<Vec<_>>())
            }
            _ => self
                .split_results(lowered, value)
                .iter()
                .zip(types)
                .map(|(value, ty)| self.code.cast("trunc", value, ty))
                .collect(),
        }
    }

    /// Writes the landing pad, and joins the two ways back from a `try_call`.
    fn join_unwinding(&mut self, call: Inst, pad: &str, mut returned: Vec<Operand>) -> Vec<Operand> {
        let (from, join) = (self.code.block.clone(), self.code.fresh());
        self.code.effect(format_args!("br label {join}"));
        self.code.start(pad);
        let mut unwound: Vec<Operand> = returned.iter().map(|result| result.ty.constant(0)).collect();
        unwound.push(Ty::BOOL.constant(1));
        unwound.extend(self.landing_pad(self.function.clauses(call)));
        returned.extend([Ty::BOOL, Ty::POINTER, Ty::I32].map(|ty| ty.constant(0)));
        self.code.effect(format_args!("br label {join}"));
        self.code.start(&join);
        let join = |(a, b): (&Operand, Operand)| {
            self.code.value(a.ty, format_args!("phi {} [ {}, {from} ], [ {}, {pad} ]", a.ty, a.text, b.text))
        };
        returned.iter().zip(unwound).map(join).collect()
    }

    /// The exception and the selector. LLVM numbers the types in its own way.
    fn landing_pad(&mut self, clauses: &[CallClause]) -> [Operand; 2] {
        let (context, function) = (self.context, self.function);
        let address = |number: u32| {
            let symbol = function.exceptions.as_ref().and_then(|table| table.types[number as usize - 1]);
            symbol.map_or(Ty::POINTER.constant(0), |symbol| context.address(symbol, 0))
        };
        let spell = |clause: &CallClause| match clause {
            CallClause::Catch(ty) => format!(" catch {}", address(*ty)),
            CallClause::Filter(types) => {
                format!(" filter [{} x ptr] [{}]", types.len(), listed(types.iter().map(|&ty| address(ty))))
            }
            CallClause::Cleanup => String::new(),
        };
        let cleanup = if clauses.contains(&CallClause::Cleanup) { " cleanup" } else { "" };
        let both = self
            .code
            .named(format_args!("landingpad {LANDING}{cleanup}{}", clauses.iter().map(spell).collect::<String>()));
        let [exception, theirs]: [Operand; 2] =
            self.members(LANDING, &both, &[Ty::POINTER, Ty::I32]).try_into().expect("there are two");
        let mut selector = theirs.clone();
        for clause in clauses {
            if let &CallClause::Catch(number) = clause {
                let id = self.code.intrinsic_value(Ty::I32, "eh.typeid.for.p0", &[&address(number)]);
                let matches = self.code.compare("icmp eq", &theirs, &id);
                selector = self.code.select(&matches, &Ty::I32.constant(number.into()), &selector);
            }
        }
        [exception, selector]
    }
}
