//! The words around a declaration, a call or an argument. Each is obeyed, or listed in [`hints`], or refused.

pub(crate) mod hints;
mod processor;

pub(crate) use crate::prototype::Passed;

use crate::target::Target;
use crate::tokens::{Cursor, Kind, Parsed, Span};
use crate::types::{TypeId, Types, is_type_word};
use hashbrown::HashMap;
use luffer_ir::{Attributes, Convention, Extension, Inlining, Linkage, MemoryUse, TlsModel, Visibility};
use luffer_ir::{ClearedRegisters, Hardening, Sanitizers, StackProtector};
use processor::Processor;

/// Something that an attribute says, and that is either so or not.
#[derive(Clone, Copy)]
pub(crate) enum Fact {
    Declaration,
    Private,
    /// It stays, and may be seen from outside, even if nothing here uses it.
    Kept,
    /// No other definition replaces it when the program is loaded.
    Local,
    ExternallyInitialized,
    ColdConvention,
    NoAlias,
    NoCapture,
    /// The address may be compared, though it gives no access after the call.
    CapturesAddress,
    DeadOnUnwind,
    ResultAddress,
    ReadsOnly,
    TouchesNothing,
    WillReturn,
    InlineHint,
    AlwaysInline,
    NoInline,
    NoReturn,
    ReturnsTwice,
    Cold,
    NoUnwind,
    NoSiblingCalls,
    FramePointer,
    RealignStack,
    NoRedZone,
    /// The names of the C library mean nothing in this function.
    NoBuiltins,
    /// This function, or the callee of this call, is not the C library's of that name.
    NotBuiltin,
    Builtin,
    NullIsValid,
    Unoptimized,
    ProtectsBuffers,
    ProtectsStrongly,
    ProtectsAlways,
    /// A buffer of less than 8 bytes counts too.
    SmallBuffers,
    ClearsGeneral,
    ClearsAll,
    MarksTargets,
    SignsReturn,
    NoSanitizers,
    NoAddressChecks,
    NoCoverage,
}

/// Everything that attributes say and that matters here.
#[derive(Clone, Copy, Default)]
pub(crate) struct Words {
    facts: u64,
    pub(crate) linkage: Linkage,
    pub(crate) visibility: Visibility,
    pub(crate) thread_local: Option<TlsModel>,
    pub(crate) convention: Convention,
    pub(crate) alignment: Option<u32>,
    pub(crate) extension: Option<Extension>,
    pub(crate) by_value: Option<TypeId>,
    pub(crate) stack_alignment: Option<u8>,
    pub(crate) processor: Processor,
    /// The message for a call that must not be left.
    pub(crate) call_error: Option<Span>,
}

/// The attribute groups of a module.
pub(crate) type Groups<'a> = HashMap<&'a [u8], Words>;

/// Whether a word ends a run of attributes by starting what comes after it.
fn ends_attributes(word: &[u8]) -> bool {
    matches!(word, [b'0'..=b'9' | b'-' | b'+', ..])
        || is_type_word(word)
        || matches!(
            word,
            // Values.
            b"null" | b"true" | b"false" | b"undef" | b"poison" | b"zeroinitializer" | b"none" | b"c" | b"splat"
            | b"blockaddress" | b"asm" | b"no_cfi" | b"dso_local_equivalent"
            // The next part of a definition or an instruction.
            | b"global" | b"constant" | b"alias" | b"ifunc" | b"section" | b"comdat" | b"personality" | b"to" | b"..."
            | b"uselistorder"
        )
        || crate::function::is_operation(word)
}

/// The keywords that state one fact and nothing else.
fn fact_of(word: &[u8]) -> Option<Fact> {
    Some(match word {
        b"dso_local" => Fact::Local,
        b"noalias" => Fact::NoAlias,
        b"nocapture" => Fact::NoCapture,
        b"dead_on_unwind" => Fact::DeadOnUnwind,
        b"sret" => Fact::ResultAddress,
        b"readonly" => Fact::ReadsOnly,
        b"readnone" => Fact::TouchesNothing,
        b"external" => Fact::Declaration,
        b"externally_initialized" => Fact::ExternallyInitialized,
        b"coldcc" => Fact::ColdConvention,
        b"willreturn" => Fact::WillReturn,
        b"inlinehint" => Fact::InlineHint,
        b"alwaysinline" => Fact::AlwaysInline,
        b"noinline" => Fact::NoInline,
        b"noreturn" => Fact::NoReturn,
        b"returns_twice" => Fact::ReturnsTwice,
        b"cold" => Fact::Cold,
        b"nounwind" => Fact::NoUnwind,
        b"noredzone" => Fact::NoRedZone,
        b"nobuiltin" => Fact::NotBuiltin,
        b"builtin" => Fact::Builtin,
        b"null_pointer_is_valid" => Fact::NullIsValid,
        b"disable_sanitizer_instrumentation" => Fact::NoSanitizers,
        b"no_sanitize_address" => Fact::NoAddressChecks,
        b"nosanitize_coverage" => Fact::NoCoverage,
        b"optnone" => Fact::Unoptimized,
        b"ssp" => Fact::ProtectsBuffers,
        b"sspstrong" => Fact::ProtectsStrongly,
        b"sspreq" => Fact::ProtectsAlways,
        _ => return None,
    })
}

/// Reads `N`, `(N)` or `=N`.
fn argument(cursor: &mut Cursor<'_>) -> Parsed<u64> {
    let is_bracketed = !cursor.eat("=") && cursor.eat("(");
    let number = cursor.number()?;
    if is_bracketed { cursor.expect(")").map(|()| number) } else { Ok(number) }
}

fn tls_model(cursor: &mut Cursor<'_>) -> Parsed<TlsModel> {
    if !cursor.eat("(") {
        return Ok(TlsModel::Automatic);
    }
    let model = match cursor.word() {
        "localdynamic" => TlsModel::LocalDynamic,
        "initialexec" => TlsModel::InitialExec,
        "localexec" => TlsModel::LocalExec,
        _ => return cursor.expected("a model of thread-local storage"),
    };
    cursor.advance();
    cursor.expect(")").map(|()| model)
}

impl Words {
    pub(crate) fn internal(alignment: Option<u32>) -> Self {
        Self { linkage: Linkage::Internal, alignment, ..Self::default() }
    }

    pub(crate) fn has(&self, fact: Fact) -> bool {
        self.facts >> fact as u32 & 1 != 0
    }

    pub(crate) fn add(&mut self, fact: Fact) {
        self.facts |= 1 << fact as u32;
    }

    /// Reads attributes as long as there are some. `pointee` is the type that an old `byval` leaves out.
    #[inline]
    pub(crate) fn read<'a>(
        &mut self,
        cursor: &mut Cursor<'a>,
        types: &mut Types<'a>,
        groups: &Groups<'a>,
        pointee: Option<TypeId>,
    ) -> Parsed<()> {
        let may_follow = |cursor: &Cursor<'_>| {
            !cursor.starts_line() && matches!(cursor.kind(), Kind::Word | Kind::Group | Kind::String)
        };
        while may_follow(cursor) && self.read_one(cursor, types, groups, pointee)? {}
        Ok(())
    }

    /// Reads an attribute, and says whether there was one.
    pub(crate) fn read_one<'a>(
        &mut self,
        cursor: &mut Cursor<'a>,
        types: &mut Types<'a>,
        groups: &Groups<'a>,
        pointee: Option<TypeId>,
    ) -> Parsed<bool> {
        match cursor.kind() {
            Kind::Group => groups.get(cursor.advance()).into_iter().for_each(|group| self.add_group(group)),
            Kind::String => self.read_string(cursor, types.target)?,
            Kind::Word => return self.read_keyword(cursor, types, pointee),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn add_group(&mut self, group: &Words) {
        self.facts |= group.facts;
        self.alignment = self.alignment.or(group.alignment);
        self.processor = self.processor.or(group.processor);
        self.call_error = self.call_error.or(group.call_error);
    }

    fn read_keyword<'a>(
        &mut self,
        cursor: &mut Cursor<'a>,
        types: &mut Types<'a>,
        pointee: Option<TypeId>,
    ) -> Parsed<bool> {
        let (start, word) = (*cursor, cursor.advance());
        let fact = fact_of(word).inspect(|&fact| self.add(fact));
        if fact.is_some() || hints::is_keyword(word) {
            if cursor.eat("=") || cursor.is("(") {
                cursor.skip_item()?;
            }
            return Ok(true);
        }
        match word {
            // The alignment of a pointer argument is a hint, and may be past any limit.
            b"align" => self.alignment = argument(cursor)?.try_into().ok(),
            b"signext" => self.extension = Some(Extension::Sign),
            b"zeroext" => self.extension = Some(Extension::Zero),
            b"byval" if cursor.eat("(") => {
                self.by_value = Some(types.read(cursor).and_then(|ty| cursor.expect(")").map(|()| ty))?)
            }
            b"byval" => self.by_value = Some(pointee.map_or_else(|| start.error("`byval` needs a type"), Ok)?),
            b"captures" => self.read_captures(cursor)?,
            b"memory" => self.read_memory(cursor)?,
            b"alignstack" => match argument(cursor)? {
                bytes @ (1 | 2 | 4 | 8 | 16) => {
                    self.add(Fact::RealignStack);
                    self.stack_alignment = Some(bytes as u8);
                }
                17.. => return start.unsupported("`alignstack` of more than 16 bytes"),
                _ => return start.error("`alignstack` needs a power of two"),
            },
            b"thread_local" => self.thread_local = Some(tls_model(cursor)?),
            b"hidden" => self.visibility = Visibility::Hidden,
            b"protected" => self.visibility = Visibility::Protected,
            b"win64cc" => self.convention = Convention::Windows,
            b"tailcc" => self.convention = Convention::Tail,
            _ if ends_attributes(word) => {
                *cursor = start;
                return Ok(false);
            }
            _ if self.note_linkage(word) => {}
            [.., b'c', b'c'] => return start.unsupported(format_args!("the calling convention `{}`", start.word())),
            _ => return start.unsupported(format_args!("`{}`", start.word())),
        }
        Ok(true)
    }

    /// Whether the word is a linkage.
    fn note_linkage(&mut self, word: &[u8]) -> bool {
        let (linkage, fact) = match word {
            b"private" => (Linkage::Internal, Some(Fact::Private)),
            b"internal" => (Linkage::Internal, None),
            b"linkonce_odr" => (Linkage::OneDefinition, None),
            b"weak_odr" => (Linkage::OneDefinition, Some(Fact::Kept)),
            b"weak" | b"linkonce" => (Linkage::Weak, None),
            b"extern_weak" => (Linkage::Weak, Some(Fact::Declaration)),
            b"common" => (Linkage::Common, None),
            b"available_externally" => (Linkage::InlineOnly, None),
            _ => return false,
        };
        self.linkage = linkage;
        fact.inspect(|&fact| self.add(fact));
        true
    }

    /// Reads the list of `memory(read, argmem: none)`. The most that it allows anywhere counts for all memory.
    fn read_memory(&mut self, cursor: &mut Cursor<'_>) -> Parsed<()> {
        let (mut fact, mut is_first) = (Some(Fact::TouchesNothing), true);
        cursor.expect("(")?;
        while cursor.continues(")", std::mem::take(&mut is_first))? {
            if cursor.kind() == Kind::Label {
                cursor.advance();
            }
            fact = match cursor.take(Kind::Word, "a kind of access")? {
                b"none" => fact,
                b"read" => fact.map(|_| Fact::ReadsOnly),
                _ => None,
            };
        }
        fact.inspect(|&fact| self.add(fact));
        Ok(())
    }

    /// Reads the list of `captures(address, ret: provenance)`. A bare address gives no access to the object.
    fn read_captures(&mut self, cursor: &mut Cursor<'_>) -> Parsed<()> {
        let (mut is_harmless, mut is_first) = (true, true);
        cursor.expect("(")?;
        while cursor.continues(")", std::mem::take(&mut is_first))? {
            if cursor.kind() == Kind::Label {
                cursor.advance();
            }
            match cursor.take(Kind::Word, "what is captured")? {
                b"none" | b"address_is_null" => {}
                b"address" => self.add(Fact::CapturesAddress),
                _ => is_harmless = false,
            }
        }
        if is_harmless {
            self.add(Fact::NoCapture);
        }
        Ok(())
    }

    fn read_string(&mut self, cursor: &mut Cursor<'_>, target: Target) -> Parsed<()> {
        let (start, key) = (*cursor, cursor.string()?);
        let (span, value) = if cursor.eat("=") { (Some(cursor.span()), cursor.string()?) } else { Default::default() };
        match (key.as_str(), value.as_str()) {
            ("target-cpu", name) => self.processor.name(name),
            ("min-legal-vector-width", bits) => {
                self.processor.may_avoid_512 = bits.parse().is_ok_and(|bits: u32| bits <= 256)
            }
            ("target-features", list) => {
                let refuse = |feature| start.unsupported(format_args!("the target feature `{feature}`"));
                self.processor.change(list, target).or_else(refuse)?;
            }
            ("frame-pointer", "none") => {}
            ("disable-tail-calls" | "null-pointer-is-valid" | "no-frame-pointer-elim", "false") => {}
            ("frame-pointer" | "no-frame-pointer-elim" | "no-frame-pointer-elim-non-leaf", _) => {
                self.add(Fact::FramePointer)
            }
            ("disable-tail-calls", _) => self.add(Fact::NoSiblingCalls),
            ("null-pointer-is-valid", _) => self.add(Fact::NullIsValid),
            ("stack-protector-buffer-size", size) if size.parse().is_ok_and(|size: u32| size < 8) => {
                self.add(Fact::SmallBuffers)
            }
            ("zero-call-used-regs", choice) if choice != "skip" => {
                self.add(if choice.contains("gpr") { Fact::ClearsGeneral } else { Fact::ClearsAll })
            }
            ("branch-target-enforcement", "" | "true") => self.add(Fact::MarksTargets),
            ("sign-return-address", "non-leaf") => self.add(Fact::SignsReturn),
            ("stackrealign", _) => self.add(Fact::RealignStack),
            ("dontcall-error", _) => self.call_error = Some(span.unwrap_or_default()),
            // `no-builtins`, or the same of one function.
            _ if key.starts_with("no-builtin") => self.add(Fact::NoBuiltins),
            _ if hints::is_string(&key, &value) => {}
            _ => return start.unsupported(format_args!("the attribute `\"{}\"`", key.escape_debug())),
        }
        Ok(())
    }

    /// What the words after a function's parameters say of it.
    pub(crate) fn function_attributes(&self) -> Attributes {
        let inlining = [
            (Fact::NoInline, Inlining::Never),
            (Fact::AlwaysInline, Inlining::Always),
            (Fact::InlineHint, Inlining::Hint),
        ];
        // A call with one of Luffer's promises about memory may be deleted, so it must also be sure to return.
        let returns = self.has(Fact::WillReturn) && self.has(Fact::NoUnwind);
        let memory = [(Fact::TouchesNothing, MemoryUse::None), (Fact::ReadsOnly, MemoryUse::Read)];
        Attributes {
            inlining: self.first(inlining).unwrap_or_default(),
            memory: self.first(memory).filter(|_| returns).unwrap_or_default(),
            no_return: self.has(Fact::NoReturn),
            returns_twice: self.has(Fact::ReturnsTwice),
            cold: self.has(Fact::Cold),
            no_unwind: self.has(Fact::NoUnwind),
            sibling_calls: !self.has(Fact::NoSiblingCalls),
            frame_pointer: self.has(Fact::FramePointer),
            realign_stack: self.has(Fact::RealignStack),
            no_red_zone: self.has(Fact::NoRedZone),
            no_builtins: self.has(Fact::NoBuiltins),
            null_is_valid: self.has(Fact::NullIsValid),
            unoptimized: self.has(Fact::Unoptimized),
            features: self.processor.features(),
            hardening: self.hardening(),
            ..Attributes::default()
        }
    }

    fn hardening(&self) -> Hardening {
        let plain = if self.has(Fact::SmallBuffers) { StackProtector::Strong } else { StackProtector::Buffers };
        let protectors = [
            (Fact::ProtectsAlways, StackProtector::Always),
            (Fact::ProtectsStrongly, StackProtector::Strong),
            (Fact::ProtectsBuffers, plain),
        ];
        let cleared = [(Fact::ClearsAll, ClearedRegisters::All), (Fact::ClearsGeneral, ClearedRegisters::General)];
        Hardening {
            stack_protector: self.first(protectors).unwrap_or_default(),
            cleared_registers: self.first(cleared).unwrap_or_default(),
            marks_targets: self.has(Fact::MarksTargets),
            guards_returns: self.has(Fact::SignsReturn),
            ..Hardening::default()
        }
    }

    /// The sanitisers that must leave a function or global alone.
    pub(crate) fn exemptions(&self) -> Sanitizers {
        let all = [
            (Fact::NoSanitizers, Sanitizers::ALL),
            (Fact::NoAddressChecks, Sanitizers::ADDRESS),
            (Fact::NoCoverage, Sanitizers::COVERAGE),
        ];
        all.into_iter().filter(|row| self.has(row.0)).fold(Sanitizers::NONE, |set, row| set | row.1)
    }

    /// What goes with the first of these facts that is so.
    fn first<T>(&self, choices: impl IntoIterator<Item = (Fact, T)>) -> Option<T> {
        choices.into_iter().find(|&(fact, _)| self.has(fact)).map(|(_, choice)| choice)
    }
}
