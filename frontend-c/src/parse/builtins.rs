//! The `__builtin_` functions that are not library functions.
//!
//! Most are rewritten here into ordinary expressions, so that they fold as those do. The rest become
//! [`ExprKind::Builtin`] nodes. The arithmetic ones are in `numeric`, and the atomic ones in `atomics`.

use super::atomics::Atomic;
use super::generic::Generic;
use super::lanewise::Lanewise;
use super::numeric::Numeric;
use super::{Parsed, Parser};
use crate::ast::{BinaryOp, Builtin, Expr, ExprKind, Local, Machine};
use crate::session::Session;
use crate::source::Position;
use crate::target::Architecture;
use crate::token::{Token, TokenKind as T};
use crate::types::{Kind, Length, Prototype, Qualifiers, Type};

/// The size in words of the C library's `jmp_buf`, which `__builtin_setjmp` keeps in the caller's frame.
const JUMP_BUFFER_WORDS: u64 = 25;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Intrinsic {
    VaStart,
    VaArg,
    VaCopy,
    /// Evaluates its arguments and does nothing.
    Hint,
    Assume,
    Prefetch,
    Offsetof,
    TypesCompatible,
    ChooseExpression,
    IsConstant,
    ClassifyType,
    Expect,
    Unpredictable,
    /// Yields its first argument as a `void *`.
    Identity,
    ObjectSize {
        is_dynamic: bool,
    },
    Pause,
    Alloca,
    Unreachable,
    Trap,
    FrameAddress,
    ReturnAddress,
    SetJump,
    LongJump,
    Line,
    Column,
    File,
    FileName,
    AddressOf,
    BitCast,
    CountLanes,
    /// Yields this, of a type, from no arguments.
    Plain(Builtin, Type),
    /// A variable that is declared outside a function to be the stack or frame pointer.
    Register(Builtin, Type),
    /// The stack pointer before the call of this function.
    CallerStack,
    /// A `memcpy` or `memset` of a constant size that calls no library.
    Inline {
        copies: bool,
    },
    Function,
    Shuffle,
    /// GCC's `__builtin_shuffle`, whose indices are a vector.
    Permute,
    ConvertVector,
    /// An x86 intrinsic, by its number in the unit.
    Target(u16),
    AskProcessor {
        about_maker: bool,
    },
    Numeric(Numeric),
    Generic(Generic),
    Lanewise(Lanewise),
    Atomic(Atomic),
}

impl Parser<'_> {
    /// As [`intrinsic_named`], less those that stand for no instruction only on x86.
    pub(super) fn own_intrinsic_named(&self, name: &[u8]) -> Option<Intrinsic> {
        let is_for_x86 = matches!(name, b"__builtin___clear_cache" | b"__builtin_ia32_pause");
        intrinsic_named(name).filter(|_| !is_for_x86 || self.options.target.architecture == Architecture::X86)
    }
}

fn intrinsic_named(name: &[u8]) -> Option<Intrinsic> {
    use Intrinsic::*;
    let Some(name) = name.strip_prefix(b"__builtin_") else { return super::atomics::named(name).map(Atomic) };
    Some(match name {
        b"va_start" | b"ms_va_start" | b"c23_va_start" | b"stdarg_start" => VaStart,
        b"va_arg" => VaArg,
        b"va_copy" => VaCopy,
        b"prefetch" => Prefetch,
        b"va_end" | b"ms_va_end" | b"__clear_cache" | b"cpu_init" => Hint,
        b"cpu_supports" => AskProcessor { about_maker: false },
        b"cpu_is" => AskProcessor { about_maker: true },
        b"ia32_pause" => Pause,
        b"assume" | b"assume_dereferenceable" | b"assume_separate_storage" => Assume,
        b"offsetof" => Offsetof,
        b"types_compatible_p" => TypesCompatible,
        b"choose_expr" => ChooseExpression,
        b"constant_p" => IsConstant,
        b"classify_type" => ClassifyType,
        b"unpredictable" => Unpredictable,
        b"expect" | b"expect_with_probability" => Expect,
        b"assume_aligned" | b"extract_return_addr" | b"frob_return_addr" => Identity,
        b"object_size" => ObjectSize { is_dynamic: false },
        b"dynamic_object_size" => ObjectSize { is_dynamic: true },
        b"alloca" | b"alloca_with_align" | b"alloca_with_align_and_max" => Alloca,
        b"alloca_uninitialized" | b"alloca_with_align_uninitialized" => Alloca,
        b"unreachable" => Unreachable,
        b"trap" | b"verbose_trap" => Trap,
        b"debugtrap" => Plain(Builtin::Machine(Machine::Breakpoint), Type::VOID),
        b"thread_pointer" => Plain(Builtin::Machine(Machine::ThreadPointer), Type::VOID_POINTER),
        b"readcyclecounter" => Plain(Builtin::Machine(Machine::CycleCounter), Type::LONG_LONG.to_unsigned()),
        b"unwind_init" => Plain(Builtin::Machine(Machine::SaveRegisters), Type::VOID),
        b"flt_rounds" => Plain(Builtin::Machine(Machine::RoundingMode), Type::INT),
        b"stack_address" => Plain(Builtin::StackPointer, Type::VOID_POINTER),
        b"dwarf_cfa" => CallerStack,
        b"memcpy_inline" => Inline { copies: true },
        b"memset_inline" => Inline { copies: false },
        b"addressof" => AddressOf,
        b"bit_cast" => BitCast,
        b"vectorelements" => CountLanes,
        b"COLUMN" => Column,
        b"FILE_NAME" => FileName,
        b"frame_address" => FrameAddress,
        b"return_address" => ReturnAddress,
        b"setjmp" => SetJump,
        b"longjmp" => LongJump,
        b"LINE" => Line,
        b"FILE" => File,
        b"FUNCTION" => Function,
        b"shufflevector" => Shuffle,
        b"shuffle" => Permute,
        b"convertvector" => ConvertVector,
        _ => {
            let generic =
                || super::generic::named(name).map(Generic).or_else(|| super::lanewise::named(name).map(Lanewise));
            return super::numeric::named(name).map(Numeric).or_else(generic);
        }
    })
}

/// The answer of `__has_builtin`.
pub(crate) fn has_builtin(name: &str) -> bool {
    if name.starts_with(super::intrinsics::BUILT_IN) && luffer_intrinsics::Intrinsic::named(name).is_some() {
        return true;
    }
    let name = name.as_bytes();
    let in_library = |name| super::library::signature(super::library::real_name(name)).is_some();
    intrinsic_named(name).is_some() || name.strip_prefix(b"__builtin_").is_some_and(in_library)
}

impl Parser<'_> {
    /// Parses the arguments of a built-in function, whose name has been read.
    pub(super) fn intrinsic(&mut self, intrinsic: Intrinsic, name: Token) -> Parsed<Expr> {
        let position = name.position;
        let with_types = match intrinsic {
            Intrinsic::VaArg => Self::va_arg,
            Intrinsic::Offsetof => Self::offsetof,
            Intrinsic::TypesCompatible => Self::types_compatible,
            Intrinsic::ChooseExpression => Self::choose_expression,
            Intrinsic::ConvertVector => Self::convert_vector,
            Intrinsic::BitCast => Self::bit_cast,
            Intrinsic::CountLanes => Self::count_lanes,
            Intrinsic::AddressOf => {
                |parser: &mut Self, at| parser.assignment().and_then(|it| parser.address_of(it, at))
            }
            Intrinsic::Register(builtin, ty) => {
                let contents = self.builtin(builtin, &[], Type::VOID_POINTER, position);
                return self.cast(contents, ty, position);
            }
            _ => {
                let arguments = self.arguments()?;
                let result = match intrinsic {
                    Intrinsic::Numeric(which) => {
                        let start = self.unit.expressions.len();
                        let result = self.numeric(which, &arguments, position)?;
                        self.unit.quiet_comparisons.push(start..self.unit.expressions.len());
                        result
                    }
                    Intrinsic::Generic(which) => self.generic(which, &arguments, position)?,
                    Intrinsic::Lanewise(which) => self.lanewise(which, &arguments, position)?,
                    Intrinsic::Atomic(which) => self.atomic(which, &arguments, position)?,
                    _ => self.apply_intrinsic(intrinsic, &arguments, position)?,
                };
                return result.ok_or_else(|| {
                    self.error(position, format!("wrong number or types of arguments to '{}'", self.text(name.symbol)))
                });
            }
        };
        self.parenthesized(|parser| with_types(parser, position))
    }

    pub(super) fn builtin(&mut self, builtin: Builtin, arguments: &[Expr], ty: Type, position: Position) -> Expr {
        let list = self.argument_list(arguments);
        self.node(ExprKind::Builtin(builtin, list), ty, position)
    }

    pub(super) fn argument(&mut self, value: Expr, ty: Type) -> Parsed<Expr> {
        self.assignable(value, ty, "passing an argument")
    }

    pub(super) fn constant_argument(&mut self, value: Expr) -> Parsed<i128> {
        self.unit
            .evaluate_integer(value)
            .ok_or_else(|| self.error(self.unit[value].position, "this argument must be an integer constant"))
    }

    /// Evaluates the `others` that are not constants, then `value`.
    pub(super) fn after_effects(&mut self, others: &[Expr], value: Expr) -> Expr {
        let effects: Vec<Expr> = others.iter().copied().filter(|&other| self.unit.constant(other).is_none()).collect();
        self.sequence(&effects, value)
    }

    pub(super) fn nothing(&mut self, position: Position) -> Expr {
        let zero = self.int(0, position);
        self.convert(zero, Type::VOID)
    }

    /// `None` if the arguments do not suit the function.
    fn apply_intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        arguments: &[Expr],
        position: Position,
    ) -> Parsed<Option<Expr>> {
        use Intrinsic::*;
        Ok(Some(match (intrinsic, arguments) {
            (VaStart, &[list, ..]) => {
                let signature =
                    self.function.current.and_then(|(function, _)| self.types().signature(self.unit[function].ty));
                if signature.is_none_or(|signature| signature.prototype != Prototype::Variadic) {
                    return Err(self.error(position, "'va_start' is used in a function with fixed arguments"));
                }
                let list = if signature.is_some_and(|it| it.convention == luffer_ir::Convention::Windows) {
                    let address = self.windows_list_address(list)?;
                    address.ok_or_else(|| self.bad_type(list, "expected a '__builtin_ms_va_list', not %"))?
                } else {
                    self.va_list_address(list)?
                };
                self.builtin(Builtin::VaStart, &[list], Type::VOID, position)
            }
            (VaCopy, &[to, from]) => {
                let lists = [self.va_list_address(to)?, self.va_list_address(from)?];
                self.builtin(Builtin::VaCopy, &lists, Type::VOID, position)
            }
            (Hint | Assume, _) => {
                let nothing = self.nothing(position);
                self.after_effects(if intrinsic == Hint { arguments } else { &[] }, nothing)
            }
            (Prefetch, &[address, ref others @ ..])
                if self.types().is_pointer(self.ty(address)) || self.types().is_integer(self.ty(address)) =>
            {
                let address = self.convert(address, Type::VOID_POINTER);
                let prefetch = self.builtin(Builtin::Prefetch, &[address], Type::VOID, position);
                self.after_effects(others, prefetch)
            }
            (IsConstant, &[value]) if self.may_become_constant(value) => {
                self.builtin(Builtin::IsConstant, arguments, Type::INT, position)
            }
            (IsConstant, &[value]) => {
                let is_string = matches!(self.unit[value].kind, ExprKind::Decay(object) if matches!(self.unit[object].kind, ExprKind::String(_)));
                self.int((is_string || self.unit.is_number(value)).into(), position)
            }
            (ClassifyType, &[value]) => self.int(self.type_class(self.ty(value)), position),
            (Expect, &[value, expected, ..]) => {
                let (value, expected) = (self.argument(value, Type::LONG)?, self.argument(expected, Type::LONG)?);
                match (self.unit.constant(value), self.unit.constant(expected)) {
                    (None, Some(_)) => self.builtin(Builtin::Expect, &[value, expected], Type::LONG, position),
                    _ => self.after_effects(&[expected], value),
                }
            }
            (Identity, &[pointer, ref others @ ..]) if self.types().is_pointer(self.ty(pointer)) => {
                let pointer = self.convert(pointer, Type::VOID_POINTER);
                self.after_effects(others, pointer)
            }
            (ObjectSize { is_dynamic }, &[pointer, kind]) => {
                let kind @ 0..4 = self.constant_argument(kind)? else { return Ok(None) };
                let ty = self.unit.types.pointer(Type::VOID.with(Qualifiers::CONST | Qualifiers::VOLATILE));
                let pointer = self.argument(pointer, ty)?;
                self.object_size(pointer, kind, is_dynamic, position)
            }
            // A loop that spins on it counts on reading memory anew.
            (Pause, []) => self.builtin(Builtin::Fence { between_threads: false }, &[], Type::VOID, position),
            (Alloca, &[size, ref rest @ ..]) => {
                let bits = rest.first().map_or(Ok(128), |&bits| self.constant_argument(bits))?;
                let Some(bits) = u32::try_from(bits).ok().filter(|bits| bits.is_power_of_two()) else {
                    return Ok(None);
                };
                let arguments =
                    [self.argument(size, Type::SIZE)?, self.constant((bits / 8).max(16).into(), Type::SIZE, position)];
                self.note_alloca();
                self.builtin(Builtin::Alloca, &arguments, Type::VOID_POINTER, position)
            }
            (Unpredictable, &[value]) => self.argument(value, Type::LONG)?,
            (Permute, &[ref sources @ .., mask])
                if matches!(sources.len(), 1 | 2) && self.can_permute(sources, mask) =>
            {
                self.builtin(Builtin::Permute, arguments, self.ty(sources[0]), position)
            }
            (Target(number), _) => self.target_intrinsic(number, arguments, position)?,
            (AskProcessor { about_maker }, &[name]) => self.ask_processor(about_maker, name, position)?,
            (Unreachable, []) => self.builtin(Builtin::Unreachable, &[], Type::VOID, position),
            (Trap, [] | [_, _]) => self.builtin(Builtin::Trap, &[], Type::VOID, position),
            (Plain(builtin, ty), []) => self.builtin(builtin, &[], ty, position),
            (CallerStack, []) => {
                // On both targets the saved frame pointer and the return address are at the top of the frame.
                let frame = self.builtin(Builtin::FrameAddress, &[], Type::VOID_POINTER, position);
                self.with_int(BinaryOp::Add, frame, 16, position)?
            }
            (Inline { copies }, &[to, from, size]) => return self.inline_bytes(copies, [to, from, size], position),
            (FrameAddress | ReturnAddress, &[level]) => {
                let Ok(level) = u16::try_from(self.constant_argument(level)?) else { return Ok(None) };
                self.of_frame(level, intrinsic == ReturnAddress, position)?
            }
            (SetJump | LongJump, &[buffer, ..]) => return self.non_local_jump(intrinsic == SetJump, buffer, position),
            (Line, []) => {
                let line = self.source.with_session(|session| session.sources.line(position));
                self.int(line as i32, position)
            }
            (Column, []) => {
                let place = self.source.with_session(|session| session.sources.place(position));
                self.int(place.map_or(0, |place| place.column as i32), position)
            }
            (File | FileName, []) => {
                let name = self.source.with_session(|Session { sources, .. }| {
                    let path = sources.file(position).map_or("", |file| sources.name(file));
                    path.rsplit('/').next().filter(|_| intrinsic == FileName).unwrap_or(path).into()
                });
                let string = self.string_object(name, Type::CHAR, position);
                self.rvalue(string)?
            }
            (Function, []) => {
                let string = self.function_name(position);
                self.rvalue(string)?
            }
            (Shuffle, &[_, _, _, ..]) => return self.shuffle(arguments, position),
            _ => return Ok(None),
        }))
    }

    /// Follows the chain of frame pointers, each of which has a return address after it.
    fn of_frame(&mut self, level: u16, is_return_address: bool, at: Position) -> Parsed<Expr> {
        if level == 0 && is_return_address {
            return Ok(self.builtin(Builtin::ReturnAddress, &[], Type::VOID_POINTER, at));
        }
        let (mut frame, mut setup) = (self.builtin(Builtin::FrameAddress, &[], Type::VOID_POINTER, at), Vec::new());
        let word = self.unit.types.variant(Type::VOID_POINTER, None, true).with(Qualifiers::VOLATILE);
        let words = self.unit.types.pointer(word);
        for index in std::iter::repeat_n(0, level.into()).chain(is_return_address.then_some(1)) {
            let (record, index) = (self.convert(frame, words), self.int(index, at));
            let next = self.subscript(record, index, at).and_then(|word| self.rvalue(word))?;
            frame = self.shared(next, &mut setup);
        }
        let frame = self.convert(frame, Type::VOID_POINTER);
        Ok(self.sequence(&setup, frame))
    }

    /// Copies or fills a word at a time. The accesses are volatile, so that no pass makes a call of them.
    fn inline_bytes(&mut self, copies: bool, [to, from, size]: [Expr; 3], at: Position) -> Parsed<Option<Expr>> {
        let Ok(size) = u16::try_from(self.constant_argument(size)?) else { return Ok(None) };
        let source =
            if copies { self.unit.types.pointer(Type::VOID.with(Qualifiers::CONST)) } else { Type::UNSIGNED_CHAR };
        let (operands, mut setup) =
            ([self.argument(to, Type::VOID_POINTER)?, self.argument(from, source)?], Vec::new());
        let ([to, from], mut done) = (operands.map(|operand| self.shared(operand, &mut setup)), 0);
        while done < size {
            let width = 1 << (size - done).min(8).ilog2();
            let ty = crate::types::Types::integer_of_size(width.into(), false).unwrap_or(Type::SIZE);
            let word = self.unit.types.variant(ty, Some(1), true).with(Qualifiers::VOLATILE);
            let part = |this: &mut Self, start| {
                let (address, pointer) =
                    (this.with_int(BinaryOp::Add, start, done.into(), at)?, this.unit.types.pointer(word));
                let address = this.convert(address, pointer);
                this.dereference(address, at)
            };
            let value = if copies {
                part(self, from).and_then(|object| self.rvalue(object))?
            } else {
                let ones = self.constant((u64::MAX / 255).into(), Type::SIZE, at);
                self.binary(BinaryOp::Multiply, from, ones, at)?
            };
            setup.push(part(self, to).and_then(|object| self.assign(object, value, at))?);
            done += width;
        }
        let nothing = self.nothing(at);
        Ok(Some(self.sequence(&setup, nothing)))
    }

    fn count_lanes(&mut self, at: Position) -> Parsed<Expr> {
        let ty = if self.starts_type(self.token) { self.type_name()? } else { self.value().map(|it| self.ty(it))? };
        match self.types().kind(ty) {
            Kind::Vector(_, count) => Ok(self.constant(count.into(), Type::SIZE, at)),
            _ => Err(self.error(at, format!("{} is not a vector", self.show(ty)))),
        }
    }

    /// Whether optimisation could make an integer constant, and evaluating it can do no harm.
    fn may_become_constant(&self, value: Expr) -> bool {
        let (types, ty) = (self.types(), self.ty(value));
        self.options.optimize
            && types.is_integer(ty)
            && types.bytes(ty) <= 8
            && self.is_harmless(value)
            && !self.unit.is_number(value)
    }

    /// GCC's number for a kind of type.
    fn type_class(&self, ty: Type) -> i32 {
        match self.types().kind(ty) {
            Kind::Void => 0,
            Kind::Integer(_) if self.types().precise_width(ty).is_some() => 18,
            Kind::Integer(_) => 1,
            Kind::Bool => 4,
            Kind::Float(_) => 8,
            Kind::Complex(_) => 9,
            Kind::Record(_) => 12 + i32::from(self.types().record(ty).is_some_and(|record| record.is_union)),
            Kind::Vector(..) => 19,
            _ => 5,
        }
    }

    /// The buffer of `__builtin_setjmp` has five words, so its first points to a real `jmp_buf`.
    fn non_local_jump(&mut self, is_set: bool, buffer: Expr, position: Position) -> Parsed<Option<Expr>> {
        let Some(function) = self.library_function(if is_set { "_setjmp" } else { "_longjmp" }, position) else {
            return Ok(None);
        };
        let (buffer, words) = (self.argument(buffer, Type::VOID_POINTER)?, self.unit.types.pointer(Type::VOID_POINTER));
        let buffer = self.convert(buffer, words);
        let first_word = self.dereference(buffer, position)?;
        if !is_set {
            let mut arguments = [self.rvalue(first_word)?, self.int(1, position)];
            return self.call(function, &mut arguments, position).map(Some);
        }
        let ty = self.unit.types.array(Type::LONG, Length::Fixed(JUMP_BUFFER_WORDS));
        let local = self.unit.add(Local::new(None, ty, position));
        let object = self.node(ExprKind::Local(local), ty, position);
        let address = self.rvalue(object)?;
        let stored = self.assign(first_word, address, position)?;
        self.call(function, &mut [stored], position).map(Some)
    }

    /// A list that is an array has already decayed to its address.
    fn va_list_address(&mut self, value: Expr) -> Parsed<Expr> {
        let (types, ty) = (self.types(), self.ty(value));
        let is_list = |ty: Type| types.base(ty) == types.innermost(self.va_list);
        match self.unit[value].kind {
            _ if types.is_array(self.va_list) && types.pointee(ty).is_some_and(is_list) => Ok(value),
            ExprKind::Load(object) if types.base(ty) == self.va_list => {
                let object = self.materialize(object)?;
                self.address_of(object, self.unit[value].position)
            }
            _ => Err(self.bad_type(value, "expected a 'va_list', not %")),
        }
    }

    fn va_arg(&mut self, position: Position) -> Parsed<Expr> {
        let list = self.value()?;
        let (builtin, list) = match self.windows_list_address(list)? {
            Some(address) => (Builtin::WindowsVaArg, address),
            None => (Builtin::VaArg, self.va_list_address(list)?),
        };
        self.expect(T::Comma)?;
        let lengths = self.lengths.len();
        let ty = self.type_name()?.unqualified();
        if self.types().size(ty).is_none() || self.types().is_array(ty) {
            return Err(self.error(position, format!("an argument cannot have the type {}", self.show(ty))));
        }
        let passed = self.types().promote_argument(ty);
        let value = self.builtin(builtin, &[list], passed, position);
        let value = self.convert(value, ty);
        Ok(self.after_lengths(lengths, value))
    }

    fn offsetof(&mut self, position: Position) -> Parsed<Expr> {
        let record = self.type_name()?;
        self.expect(T::Comma)?;
        let pointer = self.unit.types.pointer(record);
        let null = self.constant(0, pointer, position);
        let (name, depth) = (self.expect(T::Identifier)?, self.depth);
        let mut object = self.member(null, name, true)?;
        while self.at(T::Dot) || self.at(T::LeftBracket) {
            self.descend()?;
            object = if self.advance().kind == T::Dot {
                let name = self.expect(T::Identifier)?;
                self.member(object, name, false)?
            } else {
                let index = self.full_value()?;
                self.expect(T::RightBracket)?;
                self.subscript(object, index, position)?
            };
        }
        self.depth = depth;
        let address = self.address_of(object, position)?;
        Ok(self.convert(address, Type::SIZE))
    }

    fn types_compatible(&mut self, position: Position) -> Parsed<Expr> {
        let (lengths, first) = (self.lengths.len(), self.type_name()?);
        self.expect(T::Comma)?;
        let [first, second] = [first, self.type_name()?].map(|ty| self.unit.types.strip_qualifiers(ty));
        self.lengths.truncate(lengths);
        Ok(self.int(self.types().compatible(first, second).into(), position))
    }

    fn choose_expression(&mut self, _: Position) -> Parsed<Expr> {
        let (condition, _) = self.integer_constant()?;
        self.expect(T::Comma)?;
        let first = self.assignment()?;
        self.expect(T::Comma)?;
        let second = self.assignment()?;
        Ok(if condition != 0 { first } else { second })
    }

    fn convert_vector(&mut self, position: Position) -> Parsed<Expr> {
        let value = self.value()?;
        self.expect(T::Comma)?;
        let ty = self.type_name()?.unqualified();
        match (self.types().kind(self.ty(value)), self.types().kind(ty)) {
            (Kind::Vector(_, from), Kind::Vector(_, to)) if from == to => {
                Ok(self.builtin(Builtin::ConvertVector, &[value], ty, position))
            }
            _ => {
                Err(self.error(position, "'__builtin_convertvector' converts between vectors with equally many lanes"))
            }
        }
    }

    pub(super) fn shuffle(&mut self, arguments: &[Expr], position: Position) -> Parsed<Option<Expr>> {
        let (first, second) = (self.types().kind(self.ty(arguments[0])), self.types().kind(self.ty(arguments[1])));
        let (Kind::Vector(lane, count), true) = (first, first == second) else { return Ok(None) };
        let mut checked = arguments[..2].to_vec();
        for &index in &arguments[2..] {
            let index = self.constant_argument(index)?;
            if !(-1..2 * i128::from(count)).contains(&index) {
                return Ok(None);
            }
            checked.push(self.int(index.max(0) as i32, position));
        }
        let ty = self.vector_of(lane, self.types().bytes(lane) * (arguments.len() as u64 - 2), position)?;
        Ok(Some(self.builtin(Builtin::Shuffle, &checked, ty, position)))
    }

    /// Whether the arguments suit `__builtin_shuffle`.
    fn can_permute(&self, sources: &[Expr], mask: Expr) -> bool {
        let (types, kind) = (self.types(), self.types().kind(self.ty(sources[0])));
        matches!((kind, types.kind(self.ty(mask))), (Kind::Vector(_, count), Kind::Vector(index, indices))
            if count == indices && count.is_power_of_two() && types.is_integer(index))
            && sources.iter().all(|&source| types.kind(self.ty(source)) == kind)
    }

    /// Applies an operator to a value and an `int`.
    pub(super) fn with_int(&mut self, op: BinaryOp, left: Expr, right: i32, position: Position) -> Parsed<Expr> {
        let right = self.int(right, position);
        self.binary(op, left, right, position)
    }
}
