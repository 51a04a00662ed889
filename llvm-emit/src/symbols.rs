//! Globals, aliases and the headers of functions, and the lists that name them.

use crate::attributes::has_pads;
use crate::convention::Passing;
use crate::function::{self, edge_name};
use crate::types::{Operand, Quoted, Ty, listed, spelled};
use crate::{Appendix, Context, Written, put};
use luffer_ir::{
    Cfg, Data, DataAddress, ExceptionTable, Function, Global, Linkage, Opcode, Symbol, SymbolData, SymbolKind,
    TlsModel, Visibility,
};
use std::collections::BTreeSet;

/// The personality routine of a function whose `try_call`s are all cleanups.
const CLEANUP_PERSONALITY: &str = "__gcc_personality_v0";

/// The name of the group that a definition is in.
fn group(data: &SymbolData) -> Option<&str> {
    let own = (data.linkage == Linkage::OneDefinition).then(|| data.name());
    data.group
        .as_deref()
        .or(own)
        .filter(|_| data.is_defined() && !matches!(data.linkage, Linkage::Internal | Linkage::Common))
}

/// The linkage and the visibility, each before a space.
fn binding(data: &SymbolData, has_contents: bool) -> String {
    let linkage = match data.linkage {
        Linkage::Internal if data.name().starts_with(".L") => return "private ".into(),
        Linkage::Internal => return "internal ".into(),
        Linkage::Weak if !has_contents => "extern_weak ",
        _ if !has_contents && data.global().is_some() => "external ",
        _ if !has_contents => "",
        Linkage::External => "",
        Linkage::Common
            if data.section.is_none() && data.global().is_some_and(|it| !it.thread_local && !it.read_only) =>
        {
            "common "
        }
        Linkage::Weak | Linkage::Common => "weak ",
        Linkage::InlineOnly => "available_externally ",
        Linkage::OneDefinition if data.keep => "weak_odr ",
        Linkage::OneDefinition => "linkonce_odr ",
    };
    let visibility = match data.visibility {
        Visibility::Default => "",
        Visibility::Hidden => "hidden ",
        Visibility::Protected => "protected ",
    };
    format!("{linkage}{visibility}")
}

impl<'a> Context<'a> {
    fn name(&self, symbol: Symbol) -> String {
        spelled('@', self.module.symbol(symbol).name())
    }

    /// A symbol's address plus some bytes, as a constant.
    pub fn address(&self, symbol: Symbol, offset: i64) -> Operand {
        let start = match self.module.symbol(symbol).kind {
            SymbolKind::Label(function) => self.label_address(function, symbol).unwrap_or_else(|| self.name(function)),
            _ => self.name(symbol),
        };
        Operand {
            ty: Ty::POINTER,
            text: if offset == 0 { start } else { format!("getelementptr (i8, ptr {start}, i64 {offset})") },
        }
    }

    fn label_address(&self, function: Symbol, label: Symbol) -> Option<String> {
        let body = self.module.body(function)?;
        let block = self.dispatches.get(&function)?;
        let edge = body.labels.iter().position(|&other| other == label)?;
        Some(format!("blockaddress({}, {})", self.name(function), edge_name(*block, edge)))
    }

    pub fn write_groups(&self, out: &mut String) {
        let groups: BTreeSet<&str> = self.module.symbols().filter_map(|(_, data)| group(data)).collect();
        groups.into_iter().for_each(|name| put!(*out, "{} = comdat any\n", spelled('$', name)));
    }

    pub fn write_symbol(&self, out: &mut String, appendix: &mut Appendix, symbol: Symbol) -> Written<()> {
        let (data, name) = (self.module.symbol(symbol), self.name(symbol));
        if data.name().starts_with("llvm.") || data.name().starts_with('\x01') || data.name().contains('\0') {
            return Err("LLVM gives such a name a meaning of its own".into());
        }
        match &data.kind {
            SymbolKind::Function { .. } if data.is_resolver() => {
                let resolver = spelled('@', &self.module.unique_name(&format!("{}.resolver", data.name())));
                put!(*out, "{name} = {}ifunc void (), ptr {resolver}\n", binding(data, true));
                self.write_function(out, appendix, symbol, ("internal ", &resolver))?;
            }
            SymbolKind::Function { .. } => {
                self.write_function(
                    out,
                    appendix,
                    symbol,
                    (&binding(data, self.module.body(symbol).is_some()), &name),
                )?;
            }
            SymbolKind::Global(global) => self.write_global(out, symbol, global),
            &SymbolKind::Alias(target) => {
                put!(
                    *out,
                    "{name} = {}{}alias i8, {}\n",
                    binding(data, true),
                    self.thread_model(symbol),
                    self.address(target, 0)
                );
            }
            SymbolKind::Label(_) | SymbolKind::Removed => {}
        }
        Ok(())
    }

    fn thread_model(&self, symbol: Symbol) -> &'static str {
        match self.module.symbol(symbol).tls_model {
            _ if !self.module.is_thread_local(symbol) => "",
            TlsModel::Automatic => "thread_local ",
            TlsModel::LocalDynamic => "thread_local(localdynamic) ",
            TlsModel::InitialExec => "thread_local(initialexec) ",
            TlsModel::LocalExec => "thread_local(localexec) ",
        }
    }

    /// The section, the group and the alignment, each after `separator`.
    fn placing(&self, symbol: Symbol, separator: &str) -> String {
        let (data, mut text) = (self.module.symbol(symbol), String::new());
        data.section.iter().for_each(|name| put!(text, "{separator}section {}", Quoted(name.as_bytes())));
        group(data).into_iter().for_each(|name| put!(text, "{separator}comdat({})", spelled('$', name)));
        if data.global().is_some() || data.alignment.is_some() {
            put!(text, "{separator}align {}", self.module.alignment(symbol));
        }
        text
    }

    fn write_global(&self, out: &mut String, symbol: Symbol, global: &Global) {
        let (data, size) = (self.module.symbol(symbol), self.module.types.size(global.ty));
        let contents = global.data.as_ref().map_or_else(|| format!("[{size} x i8]"), |data| self.contents(data, size));
        let (binding, kind) =
            (binding(data, global.data.is_some()), if global.read_only { "constant" } else { "global" });
        put!(
            *out,
            "{} = {binding}{}{kind} {contents}{}\n",
            self.name(symbol),
            self.thread_model(symbol),
            self.placing(symbol, ", ")
        );
    }

    /// A constant with its type: runs of bytes, and the addresses between them.
    fn contents(&self, data: &Data, size: u64) -> String {
        let (mut members, mut written) = (Vec::<(String, String)>::new(), 0);
        let run = |start: u64, end: u64| {
            let given = data.bytes.get(start as usize..data.bytes.len().min(end as usize)).unwrap_or_default();
            let given = &given[..given.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)];
            let parts = [
                (given.len() as u64, format!("c{}", Quoted(given))),
                (end - start - given.len() as u64, "zeroinitializer".into()),
            ];
            parts.into_iter().filter(|part| part.0 > 0).map(|(length, text)| (format!("[{length} x i8]"), text))
        };
        for address in &data.addresses {
            members.extend(run(written, address.offset).chain([self.data_address(address)]));
            written = address.offset + u64::from(address.size);
        }
        members.extend(run(written, size));
        match &members[..] {
            [] => "[0 x i8] zeroinitializer".into(),
            [(ty, text)] => format!("{ty} {text}"),
            _ => {
                let types = listed(members.iter().map(|member| &member.0));
                format!("<{{ {types} }}> <{{ {} }}>", listed(members.iter().map(|(ty, text)| format!("{ty} {text}"))))
            }
        }
    }

    fn data_address(&self, address: &DataAddress) -> (String, String) {
        let plus = self.address(address.symbol, address.addend);
        let Some(minus) = address.minus else { return ("ptr".into(), plus.text) };
        let difference =
            format!("sub (i64 ptrtoint ({plus} to i64), i64 ptrtoint ({} to i64))", self.address(minus, 0));
        let ty = Ty::integer(8 * u32::from(address.size));
        (ty.to_string(), if ty == Ty::I64 { difference } else { format!("trunc (i64 {difference} to {ty})") })
    }

    fn write_function(
        &self,
        out: &mut String,
        appendix: &mut Appendix,
        symbol: Symbol,
        (binding, name): (&str, &str),
    ) -> Written<()> {
        let (data, body) = (self.module.symbol(symbol), self.module.body(symbol));
        let signature = self.module.signature(data.signature().expect("it is a function"));
        let lowered = self.lower(signature, self.register_bits(symbol))?;
        let (prefix, result, attributes) = (lowered.prefix(), lowered.result_type(), self.attributes(symbol));
        let header = format!(
            "{binding}{}{result} {name}",
            if prefix.is_empty() { prefix } else { format!("{} ", &prefix[1..]) }
        );
        let Some(body) = body else {
            put!(
                *out,
                "declare {header}{}{attributes}\n",
                lowered.parameter_list(|_, (ty, words)| format!("{ty}{words}"))
            );
            return Ok(());
        };
        // Luffer's parameters are then LLVM's.
        let are_plain = lowered.passings.len() == lowered.parameters.len()
            && signature.aggregate_result().is_none()
            && lowered.passings.iter().all(|passing| matches!(passing, Passing::Value(_)));
        let apart = if are_plain { data.attributes().no_alias_parameters } else { 0 };
        let promise = |index: usize, ty: &str| {
            if ty == "ptr" && apart.unbounded_shr(index as u32) & 1 != 0 { " noalias" } else { "" }
        };
        let parameters =
            lowered.parameter_list(|index, (ty, words)| format!("{ty}{}{words} %p{index}", promise(index, ty)));
        put!(*out, "\ndefine {header}{parameters}{attributes}{}", self.placing(symbol, " "));
        if has_pads(body) {
            put!(*out, " personality ptr {}", self.personality(body, appendix));
        }
        *out += &appendix.lines.start_function(self.module, body);
        function::write(out, appendix, *self, body, &lowered)
    }

    fn personality(&self, body: &Function, appendix: &mut Appendix) -> String {
        let own = body.exceptions.as_ref().map(|table| table.personality);
        let known =
            own.or(self.module.lookup(ExceptionTable::MODULE_PERSONALITY)).or(self.module.lookup(CLEANUP_PERSONALITY));
        known.map(|symbol| self.name(symbol)).unwrap_or_else(|| {
            appendix.intrinsics.insert(format!("i32 @{CLEANUP_PERSONALITY}(...)"));
            format!("@{CLEANUP_PERSONALITY}")
        })
    }

    /// The constructors, the destructors, and the symbols that must stay.
    pub fn write_lists(&self, out: &mut String) {
        let mut list = |name: &str, ty: &str, entries: Vec<String>, section: &str| {
            if !entries.is_empty() {
                put!(
                    *out,
                    "@llvm.{name} = appending global [{} x {ty}] [{}]{section}\n",
                    entries.len(),
                    listed(&entries)
                );
            }
        };
        const ENTRY: &str = "{ i32, ptr, ptr }";
        for (name, functions) in
            [("global_ctors", &self.module.constructors), ("global_dtors", &self.module.destructors)]
        {
            let entry = |it: &luffer_ir::Initializer| {
                format!("{ENTRY} {{ i32 {}, {}, ptr null }}", it.priority, self.address(it.function, 0))
            };
            list(name, ENTRY, functions.iter().map(entry).collect(), "");
        }
        for (name, retained) in [("used", true), ("compiler.used", false)] {
            let kept = self
                .module
                .symbols()
                .filter(|(_, data)| data.is_defined() && (data.keep || data.retain) && data.retain == retained);
            let kept = kept.filter(|(_, data)| !matches!(data.kind, SymbolKind::Label(_)));
            list(
                name,
                "ptr",
                kept.map(|(symbol, _)| self.address(symbol, 0).to_string()).collect(),
                ", section \"llvm.metadata\"",
            );
        }
    }
}

/// The block of a function's `indirect_jump`, if it has one that can be reached.
pub(crate) fn dispatch(function: &Function) -> Option<luffer_ir::Block> {
    let is_dispatch = |&block: &luffer_ir::Block| function.opcode(function.terminator(block)) == Opcode::IndirectJump;
    (!function.labels.is_empty()).then(|| Cfg::new(function).order().iter().copied().find(is_dispatch))?
}
