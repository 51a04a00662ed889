//! The nodes of metadata: source locations with their chains of inlined calls, weights, and the module's flags.

use crate::put;
use crate::types::{Quoted, listed};
use hashbrown::HashMap;
use luffer_ir::{FileId, Function, Location, Module, Symbol};

#[derive(Default)]
pub(crate) struct Lines {
    text: String,
    /// Each node's name, by its definition.
    nodes: HashMap<String, String>,
    unit: Option<String>,
    /// The node of each function, with its file.
    functions: HashMap<Symbol, (String, FileId)>,
    /// The nodes of the locations of the function in hand.
    locations: Vec<String>,
}

impl Lines {
    fn node(&mut self, definition: String) -> String {
        let next = format!("!{}", self.nodes.len());
        self.nodes
            .entry(definition)
            .or_insert_with_key(|definition| {
                put!(self.text, "{next} = {definition}\n");
                next
            })
            .clone()
    }

    pub fn weights(&mut self, taken: u32, other: u32) -> String {
        self.node(format!("!{{!\"branch_weights\", i32 {taken}, i32 {other}}}"))
    }

    fn file(&mut self, module: &Module, file: FileId) -> String {
        self.node(format!("!DIFile(filename: {}, directory: \"\")", Quoted(module.files()[file].as_bytes())))
    }

    /// The node of a function, which is first met in this file and at this line.
    fn function(&mut self, module: &Module, symbol: Symbol, file: FileId, line: u32) -> (String, FileId) {
        if let Some(known) = self.functions.get(&symbol) {
            return known.clone();
        }
        let (name, own_file) = (Quoted(module.symbol(symbol).name().as_bytes()), self.file(module, file));
        let unit = self.unit.take().unwrap_or_else(|| {
            self.node(format!("distinct !DICompileUnit(language: DW_LANG_C11, file: {own_file}, producer: \"Luffer\", emissionKind: LineTablesOnly)"))
        });
        // The index keeps apart functions of one name, as a removed one and its successor are.
        let node = self.node(format!(
            "distinct !DISubprogram(name: {name}, file: {own_file}, line: {line}, type: !DISubroutineType(types: !{{}}), \
            spFlags: DISPFlagDefinition, unit: {unit}) ; {}",
            symbol.index()
        ));
        self.unit = Some(unit);
        self.functions.entry(symbol).or_insert((node, file)).clone()
    }

    /// Makes the nodes of a function's locations, and gives what attaches its own, if it has any.
    pub fn start_function(&mut self, module: &Module, function: &Function) -> String {
        self.locations.clear();
        let own = function.locations.values().iter().find(|at| at.inlined.is_none());
        let Some(first) = own.or(function.locations.values().first()) else { return String::new() };
        let (own, _) = self.function(module, function.symbol, first.file, first.line);
        let nowhere = self.node(format!("!DILocation(line: 0, scope: {own})"));
        for at in function.locations.values() {
            let (mut scope, file) =
                self.function(module, at.inlined.map_or(function.symbol, |from| from.function), at.file, at.line);
            if file != at.file {
                let file = self.file(module, at.file);
                scope = self.node(format!("!DILexicalBlockFile(scope: {scope}, file: {file}, discriminator: 0)"));
            }
            let call = at
                .inlined
                .map(|from| format!(", inlinedAt: {}", self.locations.get(from.call.0 as usize).unwrap_or(&nowhere)));
            let column = u16::try_from(at.column).unwrap_or(0);
            let node = self.node(format!(
                "!DILocation(line: {}, column: {column}, scope: {scope}{})",
                at.line,
                call.unwrap_or_default()
            ));
            self.locations.push(node);
        }
        self.locations.push(nowhere);
        format!(" !dbg {own}")
    }

    /// What ends an instruction's line. In a function with lines, LLVM wants one on every call.
    pub fn location(&self, location: Location) -> String {
        let node = self.locations.get(location.0 as usize).or(self.locations.last());
        node.map(|node| format!(", !dbg {node}")).unwrap_or_default()
    }

    /// Appends all the nodes. A flag is how linkers merge it, its name and its value.
    pub fn finish(mut self, out: &mut String, mut flags: Vec<(u32, &str, u32)>) {
        if let Some(unit) = &self.unit {
            put!(*out, "\n!llvm.dbg.cu = !{{{unit}}}");
            flags.extend([(7, "Dwarf Version", 5), (2, "Debug Info Version", 3)]);
        }
        let flags = listed(
            flags
                .into_iter()
                .map(|(merging, name, value)| self.node(format!("!{{i32 {merging}, !\"{name}\", i32 {value}}}"))),
        );
        put!(*out, "\n!llvm.module.flags = !{{{flags}}}\n{}", self.text);
    }
}
