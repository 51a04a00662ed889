//! Translates one function. Blocks are taken in reverse postorder, so that every value is made before it is used.

mod aarch64;
mod arithmetic;
mod assembly;
mod atomics;
mod blocks;
mod calls;
mod conversions;
mod debug;
mod exceptions;
mod integers;
mod intrinsics;
mod locals;
mod masked;
mod maths;
mod memory;
mod neon;
mod operands;
mod vector_intrinsics;
mod vectors;
mod wide;
mod x86;

use crate::module::{Context, Header};
use crate::tokens::{Cursor, Kind, Parsed};
use crate::types::{Place, Shape, TypeId};
use arithmetic::Operation;
use blocks::Blocks;
use calls::Tail;
use locals::{Local, Locals};
use luffer_ir::builder::{Builder, Value};
use luffer_ir::{Attributes, FloatFreedom, Module, Symbol};
use smallvec::SmallVec;

type Parts = SmallVec<[Value; 2]>;
/// The outcome of work that reads no tokens. The instruction being translated gives an error its place.
type Made<T> = Result<T, String>;

/// An LLVM value.
struct Typed {
    ty: TypeId,
    parts: Parts,
}

impl Clone for Typed {
    /// Quicker than a clone of the list, which does not know that values are plain bits.
    #[inline]
    fn clone(&self) -> Self {
        if let [part] = self.parts[..] {
            Self::new(self.ty, part)
        } else {
            Self { ty: self.ty, parts: Parts::from_slice(&self.parts) }
        }
    }
}

impl Typed {
    #[inline]
    fn new(ty: TypeId, part: Value) -> Self {
        Self { ty, parts: Parts::from_buf_and_len([part; 2], 1) }
    }

    fn single(&self) -> Made<Value> {
        if let [part] = self.parts[..] {
            Ok(part)
        } else {
            Err("this is not supported for an operand of this type".into())
        }
    }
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
    locals: Locals<'a>,
    /// The addresses of fixed `alloca`s, the only ones that can have lifetimes. Each is newer than the last.
    slots: Vec<luffer_ir::Value>,
    /// The `sret` parameter.
    result_address: Option<Value>,
    attachments: Attachments<'a>,
    debug: debug::Debug<'a>,
    /// The value that `llvm.expect` was last given, or that follows from it, and what it is likely to be.
    expectation: Option<(Value, u128)>,
    /// A guaranteed tail call has ended the block, so what follows it is skipped.
    has_left: bool,
    /// What the instruction being translated allows of its float arithmetic. The builder has been told.
    freedom: FloatFreedom,
    /// The width of the registers that its calls pass vectors in.
    register_bits: u32,
    /// The vectors of pointers that could be gathered from, by their first.
    indexed: hashbrown::HashMap<luffer_ir::Value, masked::Indexed>,
}

pub(crate) fn translate<'a>(
    context: &mut Context<'a>,
    module: &mut Module,
    symbol: Symbol,
    header: &Header<'a>,
) -> Parsed<()> {
    let mut outcome = Ok(());
    let built = module.define_declared(symbol, |b| {
        let (blocks, locals, slots) = (Blocks::default(), Locals::default(), Vec::new());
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
            debug: Default::default(),
            expectation: None,
            has_left: false,
            freedom: FloatFreedom::NONE,
            register_bits: header.words.processor.register_bits(),
            indexed: Default::default(),
        }
        .run();
    });
    outcome?;
    built.or_else(|error| header.name.error(format!("in this function, `{}`: {}", error.operation, error.message)))
}

/// Whether a word is an instruction that can also be a constant expression.
pub(crate) fn is_operation(word: &[u8]) -> bool {
    Operation::named(word).is_some()
}

/// Skips the flags that only allow poison or looser arithmetic. Ignoring one is always right.
pub(crate) fn skip_flags(cursor: &mut Cursor<'_>) -> Parsed<()> {
    read_flags(cursor).map(drop)
}

/// What is made of an instruction's flags.
#[derive(Default)]
struct Allowed {
    /// It is `exact` or `nuw`: the operation loses no bits, or else any result will do.
    is_lossless: bool,
    freedom: FloatFreedom,
}

fn read_flags(cursor: &mut Cursor<'_>) -> Parsed<Allowed> {
    let mut allowed = Allowed::default();
    loop {
        match cursor.word_bytes() {
            b"exact" | b"nuw" => allowed.is_lossless = true,
            b"contract" => allowed.freedom.fuse = true,
            b"reassoc" => allowed.freedom.reorder = true,
            b"fast" => allowed.freedom = FloatFreedom::ALL,
            b"nsw" | b"nusw" | b"inbounds" | b"disjoint" | b"nneg" | b"samesign" | b"nnan" | b"ninf" | b"nsz"
            | b"arcp" | b"afn" => {}
            b"inrange" if cursor.ahead().is("(") => cursor.step(),
            b"inrange" => {}
            _ => return Ok(allowed),
        }
        cursor.skip_item()?;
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
        self.locals = Locals::for_about(self.blocks.definitions + self.header.parameter_names.len());
        self.describe_function();
        self.set_personality()?;
        self.receive_parameters().at(&self.header.name)?;
        for index in self.open_blocks()? {
            let mut cursor = self.enter_block(index)?;
            while !self.instruction(&mut cursor)? {}
        }
        self.place_variables();
        Ok(())
    }

    fn bind(&mut self, name: locals::Name<'a>, value: Typed) -> Made<()> {
        let local = if self.blocks.has_indirect_branch {
            Local::InVariables(value.ty, value.parts.iter().map(|&part| self.b.variable(part)).collect())
        } else {
            Local::Direct(value)
        };
        if self.locals.add(name, local) { Ok(()) } else { Err("this name is already defined".into()) }
    }

    /// Returns whether it ended the block.
    fn instruction(&mut self, cursor: &mut Cursor<'a>) -> Parsed<bool> {
        if cursor.kind() == Kind::Group {
            if let Some(kind) = cursor.advance().strip_prefix(b"dbg_") {
                self.read_record(kind, *cursor);
            }
            return cursor.skip_item().map(|()| false);
        }
        let (start, name) = (*cursor, (cursor.kind() == Kind::Local).then(|| cursor.advance()));
        if name.is_some() {
            cursor.expect("=")?;
        }
        self.read_attachments(*cursor)?;
        self.set_freedom(FloatFreedom::NONE);
        let ends_block = self.terminator(cursor, name)?;
        if !ends_block {
            let value = self.ordinary(cursor, name)?;
            if let (Some(name), Some(value)) = (name, value) {
                self.bind(name.into(), value).at(&start)?;
            }
        }
        while cursor.is(",") && cursor.ahead().kind() == Kind::Metadata {
            // The comma may itself start a line.
            cursor.step();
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
        let is_switch = cursor.is("switch");
        loop {
            cursor.step();
            // The cases of a `switch` have lines of their own, inside brackets.
            cursor.seek(|token| token.kind == Kind::Metadata || token.starts_line || is_switch && token.mark == b'[');
            if is_switch && cursor.is("[") {
                cursor.skip_item()?;
            }
            // An `invoke` and a `landingpad` go on over several lines.
            if cursor.starts_line() && !matches!(cursor.word_bytes(), b"to" | b"catch" | b"cleanup" | b"filter") {
                return Ok(());
            }
            match if cursor.kind() == Kind::Metadata { cursor.text() } else { b"" } {
                b"prof" => self.attachments.profile = Some(cursor.ahead().text()),
                b"tbaa" => self.attachments.alias_class = self.context.metadata.alias_class(cursor.ahead()),
                b"invariant.load" => self.attachments.is_invariant = true,
                b"dbg" => self.locate(cursor.ahead().text()),
                b"DIAssignID" => _ = self.debug.stores.insert(cursor.ahead().text()),
                // Of all that an instruction may have, only this asks for something in the output.
                b"pcsections" => return cursor.unsupported("the metadata `!pcsections`"),
                _ => {}
            }
        }
    }

    /// An instruction that does not end its block, and its value unless that is bound already.
    fn ordinary(&mut self, cursor: &mut Cursor<'a>, name: Option<&'a [u8]>) -> Parsed<Option<Typed>> {
        let (start, word) = (*cursor, cursor.word_bytes());
        cursor.step();
        Ok(Some(match word {
            b"phi" | b"landingpad" => return self.skip_block_parameter(cursor, start).map(|()| None),
            b"load" => self.load_instruction(cursor)?,
            b"store" => self.store_instruction(cursor)?,
            b"call" => self.call(cursor, start, Tail::No)?,
            b"notail" => {
                self.change_attributes(|attributes| attributes.sibling_calls = false);
                cursor.expect("call").and_then(|()| self.call(cursor, start, Tail::No))?
            }
            b"tail" => cursor.expect("call").and_then(|()| self.call(cursor, start, Tail::Marked(name)))?,
            b"musttail" => cursor.expect("call").and_then(|()| self.call(cursor, start, Tail::Must))?,
            b"alloca" => self.alloca(cursor)?,
            b"freeze" => self.typed(cursor)?,
            b"extractvalue" | b"insertvalue" => self.member_instruction(cursor, word == b"insertvalue")?,
            b"atomicrmw" => self.atomic_update(cursor)?,
            b"cmpxchg" => self.compare_exchange(cursor)?,
            b"fence" => self.fence(cursor)?,
            b"va_arg" => {
                let (list, ty) = (self.typed(cursor)?, cursor.expect(",").and_then(|()| self.read_type(cursor))?);
                if self.context.types.lanes(ty).0.is_some() && self.context.types.bits(ty) != Ok(128) {
                    return start.unsupported("`va_arg` of a vector of other than 128 bits");
                }
                let take = |this: &mut Self, part| Ok(this.b.va_arg(part, list.single()?));
                let parts =
                    self.context.types.parts(ty).at(&start)?.iter().map(|&part| take(self, part)).collect::<Made<_>>();
                Typed { ty, parts: parts.at(&start)? }
            }
            b"catchswitch" | b"catchpad" | b"catchret" | b"cleanuppad" | b"cleanupret" => {
                return start.unsupported(format_args!("`{}`", start.word()));
            }
            _ => {
                *cursor = start;
                self.operation(cursor, false)?
            }
        }))
    }

    #[inline]
    fn set_freedom(&mut self, freedom: FloatFreedom) {
        if std::mem::replace(&mut self.freedom, freedom) != freedom {
            self.b.set_float_freedom(freedom);
        }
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
