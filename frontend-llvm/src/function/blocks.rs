//! Control flow: finding the blocks, turning `phi` into block parameters, and the terminators.

use super::locals::Name;
use super::{Made, Parts, Translator, Typed, skip_flags};
use crate::tokens::{Cursor, Kind, Parsed};
use crate::types::{Place, TypeId};
use hashbrown::HashMap;
use luffer_ir::builder::{Block, Cases, Target, Variable};
use luffer_ir::{Cfg, Condition};
use smallvec::SmallVec;

/// The weight of an edge that `llvm.expect` favours, beside 1 for the other.
const LIKELY: u32 = 2000;

#[derive(Default)]
pub(super) struct Blocks<'a> {
    list: Vec<SourceBlock<'a>>,
    by_name: HashMap<Name<'a>, usize>,
    /// For an edge, by its source and target, where each `phi` of the target has its value for it.
    incoming: HashMap<(usize, usize), Vec<Cursor<'a>>>,
    pub(super) has_indirect_branch: bool,
    /// How many blocks and values it has.
    pub(super) definitions: usize,
}

struct SourceBlock<'a> {
    start: Cursor<'a>,
    /// Where each `label %name` has its name.
    successors: SmallVec<[Cursor<'a>; 2]>,
    /// Where each `phi` starts, and where the `landingpad` does.
    phis: Vec<Cursor<'a>>,
    pad: Option<Cursor<'a>>,
    /// The IR block, and its parameters as the values of the phis and then of the landing pad.
    block: Option<Block>,
    parameters: Vec<(Cursor<'a>, Typed)>,
    /// If its address is taken, what carries its arguments through the dispatch block.
    carriers: Option<Vec<Variable>>,
}

impl<'a> Blocks<'a> {
    /// `entry_number` is the entry block's name, if it has no label.
    pub(super) fn find(body: Cursor<'a>, entry_number: usize) -> Parsed<Self> {
        let (mut blocks, mut cursor, mut depth) = (Self::default(), body.ahead(), 0);
        if cursor.kind() != Kind::Label {
            blocks.add(Name::Number(entry_number as u64), cursor)?;
        }
        loop {
            // Only these can matter, and most tokens are none of them.
            cursor.seek(|token| match token.kind {
                Kind::Punctuation => token.mark != b',',
                Kind::Word => token.length() == "label".len() || token.length() == "indirectbr".len(),
                kind => kind == Kind::Label,
            });
            let here = cursor;
            cursor.step();
            let block = blocks.list.last_mut();
            match (here.mark(), block) {
                _ if here.kind() == Kind::End => return body.error("this body has no end"),
                _ if here.kind() == Kind::Label && depth == 0 => blocks.add(here.text().into(), cursor)?,
                (b'}', _) if depth == 0 => return Ok(blocks),
                (b'(' | b'{', _) => depth += 1,
                (b')' | b'}', _) => depth -= 1,
                (b'=', Some(block)) => {
                    blocks.definitions += 1;
                    if cursor.is("phi") {
                        block.phis.push(here.behind());
                    } else if cursor.is("landingpad") {
                        block.pad = Some(here.behind());
                    }
                }
                (_, Some(block)) if here.is("label") => block.successors.push(cursor),
                _ => blocks.has_indirect_branch |= here.is("indirectbr"),
            }
        }
    }

    fn add(&mut self, name: Name<'a>, start: Cursor<'a>) -> Parsed<()> {
        if self.by_name.insert(name, self.list.len()).is_some() {
            return start.error("the block that starts here has the name of another");
        }
        let (successors, phis, parameters) = (SmallVec::new(), Vec::new(), Vec::new());
        self.definitions += 1;
        self.list.push(SourceBlock { start, successors, phis, pad: None, block: None, parameters, carriers: None });
        Ok(())
    }

    /// Reads `%name`.
    fn reference(&self, cursor: &mut Cursor<'a>) -> Parsed<usize> {
        let start = *cursor;
        self.by_name
            .get(&Name::from(cursor.take(Kind::Local, "a block")?))
            .copied()
            .map_or_else(|| start.error("there is no such block"), Ok)
    }

    /// Reads `label %name`.
    pub(super) fn label(&self, cursor: &mut Cursor<'a>) -> Parsed<usize> {
        cursor.expect("label").and_then(|()| self.reference(cursor))
    }

    pub(super) fn has_pads(&self) -> bool {
        self.list.iter().any(|block| block.pad.is_some())
    }

    /// Where a block's `landingpad` has its type.
    pub(super) fn pad(&self, index: usize) -> Option<Cursor<'a>> {
        self.list[index].pad.map(|start| start.ahead().ahead().ahead())
    }

    fn order(&self, cfg: &mut Cfg) -> Parsed<Vec<usize>> {
        let targets =
            |block: &SourceBlock<'a>| block.successors.iter().map(|&cursor| self.reference(&mut { cursor })).collect();
        let edges = self.list.iter().map(targets).collect::<Parsed<Vec<SmallVec<[usize; 2]>>>>()?;
        cfg.compute_graph(edges.len(), |block| &edges[block.index()][..], |&target| luffer_ir::Block(target as u32));
        Ok(cfg.order().iter().map(|block| block.index()).collect())
    }
}

impl<'a> Translator<'a, '_> {
    /// Makes the IR's blocks and labels, and gives the order to translate in.
    pub(super) fn open_blocks(&mut self) -> Parsed<Vec<usize>> {
        let (b, order) = (self.b, self.blocks.order(&mut self.context.graph)?);
        self.blocks.list[0].block = Some(b.current_block());
        for &index in &order[1..] {
            let block = b.block();
            self.blocks.list[index].block = Some(block);
            let SourceBlock { phis, pad, .. } = &self.blocks.list[index];
            for start in phis.iter().chain(pad).copied().collect::<Vec<_>>() {
                let ty = self.read_incoming(start.ahead().ahead(), index)?;
                let parts = self
                    .context
                    .types
                    .parts(ty)
                    .at(&start)?
                    .iter()
                    .map(|&part| b.add_block_param(block, part))
                    .collect();
                self.blocks.list[index].parameters.push((start, Typed { ty, parts }));
            }
        }
        if !self.context.labels.is_empty() {
            (1..self.blocks.list.len()).for_each(|index| self.make_label(index));
        }
        Ok(order)
    }

    /// Notes where a `phi` has each of its values, and gives its type or that of a `landingpad`.
    fn read_incoming(&mut self, mut cursor: Cursor<'a>, target: usize) -> Parsed<TypeId> {
        let is_phi = cursor.advance() == b"phi";
        let ty = skip_flags(&mut cursor).and_then(|()| self.read_type(&mut cursor))?;
        let position = self.blocks.list[target].parameters.len();
        while is_phi && cursor.eat("[") {
            let value = cursor;
            while !cursor.eat(",") {
                cursor.skip_item()?;
            }
            let values = self
                .blocks
                .reference(&mut cursor)
                .map(|source| self.blocks.incoming.entry((source, target)).or_default())?;
            // A block with several edges here is listed once for each.
            if values.len() == position {
                values.push(value);
            }
            cursor.expect("]")?;
            cursor.eat(",");
        }
        Ok(ty)
    }

    /// A label needs a block without parameters, so it gets one of its own that jumps on.
    fn make_label(&mut self, index: usize) {
        let (b, source) = (self.b, &mut self.blocks.list[index]);
        // Only the entry may lack a label.
        let name = source.start.behind().text();
        let Some(label) = self.context.labels.get_mut(&(self.header.name.text(), name)) else { return };
        let parts = source.parameters.iter().flat_map(|(_, value)| &value.parts);
        let (entry, carriers) =
            (b.block(), source.carriers.insert(parts.map(|&part| b.declare_variable(b.type_of(part))).collect()));
        *label = Some(b.label(entry));
        b.switch_to(entry);
        match source.block {
            Some(block) => b.jump(block.with(carriers.iter().map(|&carrier| b.get(carrier)).collect::<Parts>())),
            None => b.unreachable(),
        }
    }

    pub(super) fn enter_block(&mut self, index: usize) -> Parsed<Cursor<'a>> {
        let source = &self.blocks.list[index];
        let (start, parameters) = (source.start, source.parameters.clone());
        self.b.switch_to(source.block.expect("the block is reachable"));
        self.current = index;
        parameters
            .into_iter()
            .try_for_each(|(name, value)| self.bind(name.text().into(), value).at(&name))
            .map(|()| start)
    }

    /// Skips a `phi` or a `landingpad`, which [`Self::open_blocks`] has read.
    pub(super) fn skip_block_parameter(&mut self, cursor: &mut Cursor<'a>, start: Cursor<'a>) -> Parsed<()> {
        cursor.skip_line()?;
        let continuations: &[&str] = if start.is("phi") { &["[", ","] } else { &["catch", "cleanup", "filter"] };
        while continuations.contains(&cursor.word()) {
            cursor.skip_item()?;
            cursor.skip_line()?;
        }
        Ok(())
    }

    /// The values that a block's phis get from the current one.
    fn arguments(&mut self, target: usize, place: &Cursor<'a>) -> Parsed<Parts> {
        let values = self.blocks.incoming.get(&(self.current, target)).cloned().unwrap_or_default();
        if target == 0 || values.len() != self.blocks.list[target].phis.len() {
            return place.error("this leads to the entry block, or to a `phi` with no value for it");
        }
        let mut parts = Parts::new();
        for (position, mut cursor) in values.into_iter().enumerate() {
            parts.extend(self.operand(&mut cursor, self.blocks.list[target].parameters[position].1.ty)?.parts);
        }
        Ok(parts)
    }

    /// The edge from the current block to another, with `extra` arguments after those of its phis.
    pub(super) fn target(
        &mut self,
        target: usize,
        extra: &[luffer_ir::builder::Value],
        place: &Cursor<'a>,
    ) -> Parsed<Target> {
        let mut arguments = self.arguments(target, place)?;
        arguments.extend_from_slice(extra);
        Ok(self.blocks.list[target].block.expect("every `label` is a successor").with(arguments))
    }

    /// Reads `label %name`.
    fn read_target(&mut self, cursor: &mut Cursor<'a>, weight: Option<&u32>) -> Parsed<Target> {
        let (start, index) = (*cursor, self.blocks.label(cursor)?);
        Ok(self.target(index, &[], &start)?.weight(weight.copied().unwrap_or(0)))
    }

    /// Translates the instruction here if it is a terminator.
    pub(super) fn terminator(&mut self, cursor: &mut Cursor<'a>, name: Option<&'a [u8]>) -> Parsed<bool> {
        let (start, word) = (*cursor, cursor.word_bytes());
        if !matches!(
            word,
            b"br" | b"ret" | b"switch" | b"unreachable" | b"invoke" | b"resume" | b"indirectbr" | b"callbr"
        ) {
            return Ok(false);
        }
        cursor.advance();
        let mut weights = self.attachments.profile.map(|node| self.context.metadata.weights(node)).unwrap_or_default();
        match word {
            b"br" if cursor.is("label") => self.b.jump(self.read_target(cursor, None)?),
            b"br" => {
                let condition = self.typed(cursor)?.single().at(&start)?;
                if let Some(likely) = self.expected(condition).filter(|_| weights.is_empty()) {
                    weights = if likely == 0 { vec![1, LIKELY] } else { vec![LIKELY, 1] };
                }
                let then = cursor.expect(",").and_then(|()| self.read_target(cursor, weights.first()))?;
                let otherwise = cursor.expect(",").and_then(|()| self.read_target(cursor, weights.get(1)))?;
                self.b.branch(condition, then, otherwise);
            }
            b"ret" => {
                let ty = self.read_type(cursor)?;
                let value = if ty == self.void().ty { self.void() } else { self.operand(cursor, ty)? };
                self.give_back(&value).at(&start)?;
            }
            b"switch" => self.switch(cursor, &weights)?,
            b"invoke" => self.invoke(cursor, start, name)?,
            b"callbr" => self.assembly_goto(cursor, name)?,
            b"resume" => self.typed(cursor).and_then(|value| self.resume(&value).at(&start))?,
            b"indirectbr" => self.indirect_branch(cursor)?,
            _ => self.b.unreachable(),
        }
        Ok(true)
    }

    /// What `llvm.expect` has said that a value is likely to be.
    pub(super) fn expected(&self, value: luffer_ir::builder::Value) -> Option<u128> {
        self.expectation.filter(|&(subject, _)| subject == value).map(|(_, likely)| likely)
    }

    fn switch(&mut self, cursor: &mut Cursor<'a>, weights: &[u32]) -> Parsed<()> {
        let (start, value) = (*cursor, self.typed(cursor)?);
        let (bits, mut cases) = (self.width(&value).at(&start)?, Cases::default());
        let default = cursor.expect(",").and_then(|()| self.read_target(cursor, weights.first()))?;
        cursor.expect("[")?;
        for index in 1.. {
            if cursor.eat("]") {
                break;
            }
            let key = self.typed(cursor)?;
            let target = cursor.expect(",").and_then(|()| self.read_target(cursor, weights.get(index)))?;
            self.add_case(&mut cases, &value, &key, target).at(&start)?;
        }
        if bits > 64 {
            self.b.jump(default)
        } else {
            self.b.switch_ranges(self.open(value.parts[0], bits, false), &cases, default)
        }
        Ok(())
    }

    /// A value too wide for the IR's `switch` is compared with one key after another.
    fn add_case(&mut self, cases: &mut Cases, value: &Typed, key: &Typed, target: Target) -> Made<()> {
        if self.width(value)? <= 64 {
            let key = self.b.constant_bits(key.single()?).ok_or("a case must be a constant")? as i128;
            cases.add(key, key, target);
        } else {
            let next = self.b.block();
            self.b.branch(self.compare(Condition::Equal, value, key)?.single()?, target, next);
            self.b.switch_to(next);
        }
        Ok(())
    }

    fn indirect_branch(&mut self, cursor: &mut Cursor<'a>) -> Parsed<()> {
        let (start, mut is_first) = (*cursor, true);
        let address = self.typed(cursor)?.single().at(&start)?;
        cursor.expect(",").and_then(|()| cursor.expect("["))?;
        while cursor.continues("]", std::mem::take(&mut is_first))? {
            let target = self.blocks.label(cursor)?;
            let arguments = self.arguments(target, &start)?;
            let carriers = self.blocks.list[target].carriers.iter().flatten();
            carriers.zip(arguments).for_each(|(&carrier, argument)| self.b.set(carrier, argument));
        }
        self.b.indirect_jump(address);
        Ok(())
    }
}
