//! Translates one function. Blocks are taken in reverse postorder, so that every value is made before it is used.

mod arithmetic;
mod assembly;
mod blocks;
mod calls;
mod conversions;
mod exceptions;
mod integers;
mod intrinsics;
mod maths;
mod memory;
mod operands;
mod wide;

use crate::module::{Context, Header};
use crate::tokens::{Cursor, Kind, Parsed};
use crate::types::{Place, Shape, TypeId};
use blocks::Blocks;
use calls::Tail;
use hashbrown::{HashMap, HashSet};
use luffer_ir::builder::{Builder, Value, Variable};
use luffer_ir::{Attributes, Module, Symbol};
use smallvec::SmallVec;
use std::borrow::Cow;

type Parts = SmallVec<[Value; 2]>;
/// The outcome of work that reads no tokens. The instruction being translated gives an error its place.
type Made<T> = Result<T, String>;

/// An LLVM value.
#[derive(Clone)]
struct Typed {
    ty: TypeId,
    parts: Parts,
}

impl Typed {
    fn new(ty: TypeId, part: Value) -> Self {
        Self { ty, parts: [part].into_iter().collect() }
    }

    fn single(&self) -> Made<Value> {
        if let [part] = self.parts[..] {
            Ok(part)
        } else {
            Err("this is not supported for an operand of this type".into())
        }
    }
}

enum Local {
    Direct(Typed),
    /// Where `indirectbr` is used. All of them share one dispatch block here, which changes what dominates what.
    InVariables(TypeId, Vec<Variable>),
}

/// The metadata of the instruction being translated.
#[derive(Default)]
struct Attachments<'a> {
    /// Its `!prof` node.
    profile: Option<&'a [u8]>,
    alias_class: u16,
    is_invariant: bool,
}

struct Translator<'a, 'f> {
    context: &'f mut Context<'a>,
    b: &'f Builder,
    symbol: Symbol,
    header: &'f Header<'a>,
    blocks: Blocks<'a>,
    /// The index of the LLVM block being translated.
    current: usize,
    locals: HashMap<Cow<'a, [u8]>, Local>,
    /// The addresses of fixed `alloca`s, the only ones that can have lifetimes.
    slots: HashSet<luffer_ir::Value>,
    /// The `sret` parameter.
    result_address: Option<Value>,
    attachments: Attachments<'a>,
    /// The value that `llvm.expect` was last given, or that follows from it, and what it is likely to be.
    expectation: Option<(Value, u128)>,
    /// A guaranteed tail call has ended the block, so what follows it is skipped.
    has_left: bool,
}

pub(crate) fn translate<'a>(
    context: &mut Context<'a>,
    module: &mut Module,
    symbol: Symbol,
    header: &Header<'a>,
) -> Parsed<()> {
    let mut outcome = Ok(());
    let built = module.define_declared(symbol, |b| {
        let (blocks, locals, slots) = (Blocks::default(), HashMap::new(), HashSet::new());
        outcome = Translator {
            context,
            b,
            symbol,
            header,
            blocks,
            current: 0,
            locals,
            slots,
            result_address: None,
            attachments: Attachments::default(),
            expectation: None,
            has_left: false,
        }
        .run();
    });
    outcome?;
    built.or_else(|error| header.name.error(format!("in this function, `{}`: {}", error.operation, error.message)))
}

/// Whether a word is an instruction that can also be a constant expression.
pub(crate) fn is_operation(word: &str) -> bool {
    arithmetic::is_binary(word)
        || conversions::is_cast(word)
        || matches!(
            word,
            "getelementptr"
                | "icmp"
                | "fcmp"
                | "select"
                | "fneg"
                | "extractelement"
                | "insertelement"
                | "shufflevector"
        )
}

/// Skips the flags that only allow poison or looser arithmetic. Ignoring one is always right.
pub(crate) fn skip_flags(cursor: &mut Cursor<'_>) -> Parsed<()> {
    read_flags(cursor).map(drop)
}

/// The same, and says whether one is `exact` or `nuw`: the operation loses no bits, or else any result will do.
fn read_flags(cursor: &mut Cursor<'_>) -> Parsed<bool> {
    let mut is_lossless = false;
    loop {
        match cursor.word() {
            word @ ("exact" | "nuw") => is_lossless = cursor.eat(word),
            "nsw" | "nusw" | "inbounds" | "disjoint" | "nneg" | "samesign" | "nnan" | "ninf" | "nsz" | "arcp"
            | "contract" | "afn" | "reassoc" | "fast" => _ = cursor.advance(),
            "inrange" if cursor.eat("inrange") && cursor.is("(") => cursor.skip_item()?,
            "inrange" => {}
            _ => return Ok(is_lossless),
        }
    }
}

impl<'a> Translator<'a, '_> {
    fn run(&mut self) -> Parsed<()> {
        let unnamed = self
            .header
            .parameter_names
            .iter()
            .filter(|name| name.is_none_or(|name| name.iter().all(u8::is_ascii_digit)));
        self.blocks = Blocks::find(self.header.body.expect("only a definition is translated"), unnamed.count())?;
        self.set_personality()?;
        self.receive_parameters().at(&self.header.name)?;
        for index in self.open_blocks()? {
            let mut cursor = self.enter_block(index)?;
            while !self.instruction(&mut cursor)? {}
        }
        Ok(())
    }

    fn bind(&mut self, name: Cow<'a, [u8]>, value: Typed) -> Made<()> {
        let local = if self.blocks.has_indirect_branch {
            Local::InVariables(value.ty, value.parts.iter().map(|&part| self.b.variable(part)).collect())
        } else {
            Local::Direct(value)
        };
        if self.locals.insert(name, local).is_some() { Err("this name is already defined".into()) } else { Ok(()) }
    }

    /// Returns whether it ended the block.
    fn instruction(&mut self, cursor: &mut Cursor<'a>) -> Parsed<bool> {
        if cursor.kind() == Kind::Group {
            // A debug record.
            cursor.advance();
            return cursor.skip_item().map(|()| false);
        }
        let (start, name) = (*cursor, (cursor.kind() == Kind::Local).then(|| cursor.advance()));
        if name.is_some() {
            cursor.expect("=")?;
        }
        self.read_attachments(*cursor)?;
        let ends_block = self.terminator(cursor, name)?;
        if !ends_block {
            let value = self.ordinary(cursor, name)?;
            if let (Some(name), Some(value)) = (name, value) {
                self.bind(name.into(), value).at(&start)?;
            }
        }
        while cursor.is(",") && cursor.ahead().kind() == Kind::Metadata {
            // The comma may itself start a line.
            cursor.advance();
            cursor.skip_line()?;
        }
        if let Some(error) = self.b.error() {
            return start.error(format!("this instruction is not valid: {}", error.message));
        }
        Ok(ends_block || std::mem::take(&mut self.has_left))
    }

    /// Looks ahead to the metadata that ends an instruction.
    fn read_attachments(&mut self, mut cursor: Cursor<'a>) -> Parsed<()> {
        self.attachments = Attachments::default();
        cursor.advance();
        // An `invoke` and a `landingpad` go on over several lines.
        while !cursor.starts_line() || matches!(cursor.word(), "to" | "catch" | "cleanup" | "filter") {
            match (cursor.kind(), cursor.text()) {
                (Kind::Metadata, b"prof") => self.attachments.profile = Some(cursor.ahead().text()),
                (Kind::Metadata, b"tbaa") => {
                    self.attachments.alias_class = self.context.metadata.alias_class(cursor.ahead())
                }
                (Kind::Metadata, b"invariant.load") => self.attachments.is_invariant = true,
                // Of all that an instruction may have, only this asks for something in the output.
                (Kind::Metadata, b"pcsections") => return cursor.unsupported("the metadata `!pcsections`"),
                (Kind::Metadata, b"dbg") => self.locate(cursor.ahead().text()),
                _ => {}
            }
            cursor.skip_item()?;
        }
        Ok(())
    }

    fn locate(&mut self, node: &[u8]) {
        let Context { metadata, files, .. } = &mut *self.context;
        if let Some(position) = metadata.position(node) {
            let file = *files.entry(position.file).or_insert_with(|| self.b.file(&metadata.path(position.file)));
            self.b.at(file, position.line, position.column);
        }
    }

    /// An instruction that does not end its block, and its value unless that is bound already.
    fn ordinary(&mut self, cursor: &mut Cursor<'a>, name: Option<&'a [u8]>) -> Parsed<Option<Typed>> {
        let (start, word) = (*cursor, cursor.word());
        if is_operation(word) {
            return self.operation(cursor, false).map(Some);
        }
        cursor.advance();
        Ok(Some(match word {
            "phi" | "landingpad" => return self.skip_block_parameter(cursor, start).map(|()| None),
            "load" => self.load_instruction(cursor)?,
            "store" => self.store_instruction(cursor)?,
            "call" => self.call(cursor, start, Tail::No)?,
            "notail" => {
                self.change_attributes(|attributes| attributes.sibling_calls = false);
                cursor.expect("call").and_then(|()| self.call(cursor, start, Tail::No))?
            }
            "tail" => cursor.expect("call").and_then(|()| self.call(cursor, start, Tail::Marked(name)))?,
            "musttail" => cursor.expect("call").and_then(|()| self.call(cursor, start, Tail::Must))?,
            "alloca" => self.alloca(cursor)?,
            "freeze" => self.typed(cursor)?,
            "extractvalue" | "insertvalue" => self.member_instruction(cursor, word == "insertvalue")?,
            "atomicrmw" => self.atomic_update(cursor)?,
            "cmpxchg" => self.compare_exchange(cursor)?,
            "fence" => self.fence(cursor)?,
            "va_arg" => {
                let (list, ty) = (self.typed(cursor)?, cursor.expect(",").and_then(|()| self.read_type(cursor))?);
                let take = |this: &mut Self, part| Ok(this.b.va_arg(part, list.single()?));
                let parts =
                    self.context.types.parts(ty).at(&start)?.iter().map(|&part| take(self, part)).collect::<Made<_>>();
                Typed { ty, parts: parts.at(&start)? }
            }
            "callbr" | "catchswitch" | "catchpad" | "catchret" | "cleanuppad" | "cleanupret" => {
                return start.unsupported(format_args!("`{word}`"));
            }
            _ => return start.expected("an instruction"),
        }))
    }

    /// For what LLVM says of one instruction, and Luffer only of a whole function.
    fn change_attributes(&self, change: impl FnOnce(&mut Attributes)) {
        self.b.with_module(|module| module.symbol_mut(self.symbol).attributes_mut().map(change));
    }

    fn read_type(&mut self, cursor: &mut Cursor<'a>) -> Parsed<TypeId> {
        self.context.types.read(cursor)
    }

    fn shape(&self, ty: TypeId) -> Shape<'a> {
        self.context.types.shape(ty).clone()
    }

    fn integer_type(&mut self, bits: u32) -> TypeId {
        self.context.types.intern(Shape::Integer(bits))
    }

    fn boolean(&mut self, value: Value) -> Typed {
        Typed::new(self.integer_type(1), value)
    }

    fn pointer(&mut self, value: Value) -> Typed {
        Typed::new(self.context.types.intern(Shape::Pointer), value)
    }

    fn void(&mut self) -> Typed {
        Typed { ty: self.context.types.intern(Shape::Void), parts: Parts::new() }
    }

    /// The literal struct of two values.
    fn pair(&mut self, first: Typed, second: Typed) -> Typed {
        let ty = self.context.types.intern(Shape::Struct { fields: [first.ty, second.ty].into(), packed: false });
        Typed { ty, parts: first.parts.into_iter().chain(second.parts).collect() }
    }
}
