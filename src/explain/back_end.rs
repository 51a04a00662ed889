//! The columns after the passes: the graph, the tiles, the registers and the assembly.

use super::drawing::{DEFINITIONS, Node, draw};
use super::stages::{with_names_marked, without_location};
use super::{Escaped, column, keys_of, row};
use crate::codegen::{CompiledFunction, Explanation, Names, ObjectFormat, Referent, Target};
use crate::ir::{Block, Cfg, FileId, Function, FunctionText, HandleMap, Inst, Line, Location, SourceLocation};
use crate::{Compiler, Error, Module};
use std::collections::BTreeSet;

/// How many colours the style sheet has for tiles.
const COLOURS: usize = 6;

struct Page<'a> {
    function: &'a Function,
    text: FunctionText<'a>,
    cfg: Cfg,
    numbering: u32,
}

pub(super) fn columns(
    compiler: &mut Compiler,
    module: &Module,
    function: &Function,
    numbering: u32,
) -> Result<String, Error> {
    let legal = compiler.legalize(module, function)?;
    let function = legal.as_ref().unwrap_or(function);
    let explanation = compiler.explain_code(module, &numbered_by_location(function))?;
    let page =
        Page { function, text: FunctionText::new(module, function).with_handles(), cfg: Cfg::new(function), numbering };
    Ok([
        DEFINITIONS.into(),
        column("control flow", true, page.graph()),
        column("selection DAG: a tile is a root and what it absorbs", true, page.tiles(&explanation.roots)),
        column("registers", true, page.registers(&explanation)),
        column("assembly", true, page.assembly(module, &**compiler.target(), &explanation.code)),
    ]
    .concat())
}

/// A copy in which instruction `n` has location `n`, so that the code's line records name instructions.
fn numbered_by_location(function: &Function) -> Function {
    let (mut copy, nowhere) = (
        function.clone(),
        SourceLocation { file: FileId(u32::MAX), line: 0, column: 0, position: None, scope: None, inlined: None },
    );
    let insts = (0..function.inst_count() as u32).map(Inst);
    (copy.homes, copy.bindings) = (Vec::new(), None);
    copy.locations =
        insts.clone().map(|inst| function.locations.get(function.location(inst)).copied().unwrap_or(nowhere)).collect();
    insts.for_each(|inst| copy.set_location(inst, Location(inst.0)));
    copy
}

impl Page<'_> {
    fn block_key(&self, block: Block) -> String {
        format!("b{}.{}", self.numbering, block.0)
    }

    fn graph(&self) -> String {
        let node =
            |&block: &Block| Node { label: block.to_string(), keys: self.block_key(block), class: String::new() };
        let edges = |&block: &Block| {
            self.function
                .edges(block)
                .iter()
                .map(move |edge| (self.cfg.position(block), self.cfg.position(edge.target)))
        };
        draw(
            &self.cfg.order().iter().map(node).collect::<Vec<_>>(),
            &mut self.cfg.order().iter().flat_map(edges).collect::<Vec<_>>(),
        )
    }

    fn tiles(&self, roots: &[Inst]) -> String {
        let mut tiles: HandleMap<Inst, Option<(usize, bool)>> = HandleMap::filled(self.function.inst_count(), None);
        roots.iter().enumerate().for_each(|(number, &root)| tiles[root] = Some((number, true)));
        for inst in self.cfg.order().iter().rev().flat_map(|&block| self.function.insts_backward(block)) {
            let Some((number, _)) = tiles[inst] else { continue };
            self.function.for_each_use(inst, |value| {
                self.function
                    .defining_inst(value)
                    .into_iter()
                    .for_each(|operand| _ = tiles[operand].get_or_insert((number, false)))
            });
        }
        let mut positions = HandleMap::filled(self.function.inst_count(), 0);
        self.cfg.order().iter().map(|&block| self.block_tiles(block, &tiles, &mut positions)).collect()
    }

    fn block_tiles(
        &self,
        block: Block,
        tiles: &HandleMap<Inst, Option<(usize, bool)>>,
        positions: &mut HandleMap<Inst, usize>,
    ) -> String {
        let (function, mut nodes, mut edges) = (self.function, Vec::new(), Vec::new());
        for (inst, (number, is_root)) in function.insts(block).filter_map(|inst| Some((inst, tiles[inst]?))) {
            positions[inst] = nodes.len();
            function.for_each_use(inst, |value| {
                let operand = function.defining_inst(value).filter(|&operand| function.block_of(operand) == block);
                edges.extend(operand.map(|operand| (positions[operand], nodes.len())));
            });
            let result = function
                .results(inst)
                .next()
                .map(|result| format!("{} = ", self.text.value(result)))
                .unwrap_or_default();
            let class = format!("tile{} {}", number % COLOURS, if is_root { "root" } else { "absorbed" });
            nodes.push(Node {
                label: result + function.opcode(inst).name(),
                keys: keys_of(function, inst, self.numbering),
                class,
            });
        }
        row("", &self.block_key(block), format_args!("{block}:")) + &draw(&nodes, &mut edges)
    }

    fn registers(&self, explanation: &Explanation) -> String {
        let Some(places) = &explanation.places else {
            return "At -O0 registers are assigned as the code is written.".into();
        };
        let show = |(value, places): &(crate::ir::Value, Vec<String>)| {
            let inst = self.function.defining_inst(*value);
            let keys = inst.map_or_else(
                || format!("v{}.{}", self.numbering, value.0),
                |inst| keys_of(self.function, inst, self.numbering),
            );
            let (name, places) = (self.text.value(*value), places.join(", "));
            row("", &keys, format_args!("{} in {}", with_names_marked(&name, self.numbering), Escaped(&places)))
        };
        places.iter().map(show).collect()
    }

    fn assembly(&self, module: &Module, target: &dyn Target, code: &CompiledFunction) -> String {
        let Some(disassemble) = target.disassembler() else { return "The target has no assembly text.".into() };
        let format = target.object_format();
        let (mut names, mut rows) = (Labels { module, format, used: BTreeSet::new() }, String::new());
        for statement in disassemble(code, &mut names) {
            if names.used.contains(&statement.offset) {
                rows += &row("", "", format_args!(".L{}:", statement.offset));
            }
            let record = code.lines[..code.lines.partition_point(|record| record.offset <= statement.offset)].last();
            let inst = record.filter(|record| record.location != Location::NONE).map(|record| Inst(record.location.0));
            let keys = inst.map(|inst| keys_of(self.function, inst, self.numbering)).unwrap_or_default();
            let origin = inst.map(|inst| self.text.line(Line::Inst(inst))).unwrap_or_default();
            rows += &row(
                "",
                &keys,
                format_args!(
                    "<span title=\"{}\">    {}</span>",
                    Escaped(without_location(&origin)),
                    Escaped(&statement.text)
                ),
            );
        }
        rows
    }
}

struct Labels<'a> {
    module: &'a Module,
    format: &'a dyn ObjectFormat,
    used: BTreeSet<u32>,
}

impl Names for Labels<'_> {
    fn label(&mut self, offset: u32) -> String {
        self.used.insert(offset);
        format!(".L{offset}")
    }

    fn referent(&mut self, referent: Referent) -> String {
        match referent {
            Referent::Symbol(symbol) => self.module.symbol(symbol).name().into(),
            Referent::Helper(name) => name.into(),
            Referent::ThreadAddress => self.format.thread_address_function().into(),
        }
    }
}
