//! The words around a declaration, a call or an argument, and the signatures that they make.

use crate::tokens::{Cursor, Kind, Parsed};
use crate::types::{Shape, TypeId, Types, is_type_word};
use hashbrown::HashMap;
use luffer_ir::{
    Attributes, Convention, Extension, Field, I16, Inlining, Linkage, Module, PTR, Parameter, Signature, Visibility,
};

/// The fewest bytes that can hold a misaligned member. A smaller `byval` argument is padded to them.
pub(crate) const LEAST_BY_VALUE: u64 = 3;

/// Everything that attributes say and that matters here. Any other attribute is only a hint, and is skipped.
#[derive(Clone, Copy, Default)]
pub(crate) struct Words {
    pub(crate) linkage: Linkage,
    pub(crate) is_declaration: bool,
    pub(crate) is_private: bool,
    pub(crate) visibility: Visibility,
    pub(crate) thread_local: bool,
    pub(crate) convention: Convention,
    pub(crate) function: Attributes,
    pub(crate) alignment: Option<u32>,
    pub(crate) extension: Option<Extension>,
    pub(crate) no_alias: bool,
    pub(crate) is_result_address: bool,
    pub(crate) by_value: Option<TypeId>,
}

/// A parameter or argument.
#[derive(Clone, Copy)]
pub(crate) struct Passed {
    pub(crate) ty: TypeId,
    pub(crate) words: Words,
}

/// The attribute groups of a module.
pub(crate) type Groups<'a> = HashMap<&'a [u8], Attributes>;

/// Whether a word ends a run of attributes by starting what comes after it.
fn ends_attributes(word: &str) -> bool {
    const WORDS: [&str; 22] = [
        "null",
        "true",
        "false",
        "undef",
        "poison",
        "zeroinitializer",
        "none",
        "c",
        "splat",
        "blockaddress",
        "asm",
        "no_cfi",
        "dso_local_equivalent",
        "global",
        "constant",
        "alias",
        "ifunc",
        "section",
        "personality",
        "to",
        "...",
        "uselistorder",
    ];
    let is_number = word.starts_with(|first: char| first.is_ascii_digit() || first == '-');
    is_number || WORDS.contains(&word) || is_type_word(word) || crate::function::is_operation(word)
}

impl Words {
    /// Reads attributes as long as there are some. `pointee` is the type that an old `byval` leaves out.
    pub(crate) fn read<'a>(
        &mut self,
        cursor: &mut Cursor<'a>,
        types: &mut Types<'a>,
        groups: &Groups<'a>,
        pointee: Option<TypeId>,
    ) -> Parsed<()> {
        while !cursor.starts_line() {
            let start = *cursor;
            match cursor.kind() {
                Kind::Group => self.add_group(groups.get(cursor.advance()).copied().unwrap_or_default()),
                Kind::String
                    if cursor.text() == b"null-pointer-is-valid" && cursor.ahead().ahead().text() == b"true" =>
                {
                    return start.unsupported("`null-pointer-is-valid`");
                }
                Kind::String => {
                    cursor.advance();
                    if cursor.eat("=") {
                        cursor.advance();
                    }
                }
                Kind::Word if !ends_attributes(cursor.word()) => {
                    cursor.advance();
                    self.read_one(start, cursor, types, pointee)?;
                }
                _ => break,
            }
        }
        Ok(())
    }

    fn add_group(&mut self, group: Attributes) {
        let function = &mut self.function;
        function.inlining = function.inlining.max(group.inlining);
        function.no_return |= group.no_return;
        function.returns_twice |= group.returns_twice;
        function.cold |= group.cold;
    }

    fn read_one<'a>(
        &mut self,
        start: Cursor<'a>,
        cursor: &mut Cursor<'a>,
        types: &mut Types<'a>,
        pointee: Option<TypeId>,
    ) -> Parsed<()> {
        match start.word() {
            "byval" if cursor.eat("(") => {
                self.by_value = Some(types.read(cursor).and_then(|ty| cursor.expect(")").map(|()| ty))?)
            }
            "byval" => self.by_value = Some(pointee.map_or_else(|| start.error("`byval` needs a type"), Ok)?),
            "align" => {
                let is_bracketed = !cursor.eat("=") && cursor.eat("(");
                // The alignment of a pointer argument is a hint, and may be past any limit.
                self.alignment = cursor.number::<u64>()?.try_into().ok();
                if is_bracketed {
                    cursor.expect(")")?;
                }
            }
            "inreg"
            | "nest"
            | "inalloca"
            | "preallocated"
            | "swiftself"
            | "swiftasync"
            | "swifterror"
            | "naked"
            | "gc"
            | "prefix"
            | "prologue"
            | "addrspace"
            | "cc"
            | "strictfp"
            | "null_pointer_is_valid" => {
                return start.unsupported(format_args!("`{}`", start.word()));
            }
            "ccc" | "fastcc" | "coldcc" | "x86_64_sysvcc" => {}
            "tailcc" => self.convention = Convention::Tail,
            word if word.ends_with("cc") => return start.unsupported(format_args!("the calling convention `{word}`")),
            word => {
                self.note(word);
                if cursor.eat("=") || cursor.is("(") {
                    cursor.skip_item()?;
                }
            }
        }
        Ok(())
    }

    fn note(&mut self, word: &str) {
        match word {
            "private" => (self.linkage, self.is_private) = (Linkage::Internal, true),
            "internal" => self.linkage = Linkage::Internal,
            "external" => self.is_declaration = true,
            "extern_weak" => (self.linkage, self.is_declaration) = (Linkage::Weak, true),
            "weak" | "weak_odr" | "linkonce" | "linkonce_odr" => self.linkage = Linkage::Weak,
            "common" => self.linkage = Linkage::Common,
            "available_externally" => self.linkage = Linkage::InlineOnly,
            "hidden" => self.visibility = Visibility::Hidden,
            "protected" => self.visibility = Visibility::Protected,
            "thread_local" => self.thread_local = true,
            "signext" => self.extension = Some(Extension::Sign),
            "zeroext" => self.extension = Some(Extension::Zero),
            "noalias" => self.no_alias = true,
            "sret" => self.is_result_address = true,
            "inlinehint" => self.function.inlining = self.function.inlining.max(Inlining::Hint),
            "alwaysinline" => self.function.inlining = self.function.inlining.max(Inlining::Always),
            "noinline" => self.function.inlining = Inlining::Never,
            "noreturn" => self.function.no_return = true,
            "returns_twice" => self.function.returns_twice = true,
            "cold" => self.function.cold = true,
            _ => {}
        }
    }
}

impl Passed {
    /// Reads a type and the attributes after it.
    pub(crate) fn read<'a>(cursor: &mut Cursor<'a>, types: &mut Types<'a>, groups: &Groups<'a>) -> Parsed<Self> {
        let ((ty, pointee), mut words) = (types.read_with_pointee(cursor)?, Words::default());
        words.read(cursor, types, groups, pointee)?;
        Ok(Self { ty, words })
    }

    /// Appends the IR parameters that carry it.
    fn lower(
        &self,
        types: &mut Types<'_>,
        module: &mut Module,
        list: &mut impl Extend<Parameter>,
    ) -> Result<(), String> {
        if let Some(ty) = self.words.by_value {
            let layout = types.layout(ty)?;
            let alignment = self.words.alignment.unwrap_or(layout.alignment as u32);
            // `byval` always goes on the stack, which a misaligned member demands of the C convention.
            let member = (layout.size > 0).then_some(Field { ty: I16, offset: 1 });
            let size = member.map_or(0, |_| layout.size.max(LEAST_BY_VALUE));
            let aggregate = module.types.explicit_struct(member, size, alignment);
            list.extend([aggregate.map_err(|error| error.message)?.into()]);
            return Ok(());
        }
        for (_, carrier) in types.passed_as(self.ty, self.words.extension)? {
            list.extend(types.parts(carrier)?.iter().map(|&ty| match self.words.extension {
                Some(Extension::Sign) => Parameter::signed(ty),
                Some(_) => Parameter::unsigned(ty),
                None => ty.into(),
            }));
        }
        Ok(())
    }
}

/// A function's type with the attributes that change how it is called.
pub(crate) struct Prototype {
    /// The words before the result's type, which include the linkage and the convention.
    pub(crate) result: Passed,
    pub(crate) parameters: Vec<Passed>,
    pub(crate) fixed_parameters: Option<u32>,
}

impl Prototype {
    /// The index of the `sret` parameter, whose value the convention also returns.
    pub(crate) fn result_address(&self, types: &Types<'_>) -> Option<usize> {
        let position = self.parameters.iter().position(|parameter| parameter.words.is_result_address);
        position.filter(|_| *types.shape(self.result.ty) == Shape::Void)
    }

    /// The signature, and the bits of those of its parameters that promise no alias.
    pub(crate) fn lower(&self, types: &mut Types<'_>, module: &mut Module) -> Result<(Signature, u64), String> {
        let (mut signature, mut no_alias) = (Signature::default().with_convention(self.result.words.convention), 0);
        for (index, parameter) in (0..).zip(&self.parameters) {
            if self.fixed_parameters == Some(index) {
                signature = signature.variadic();
            }
            if parameter.words.no_alias && parameter.words.by_value.is_none() {
                no_alias |= 1u64.checked_shl(signature.parameters.len() as u32).unwrap_or(0);
            }
            parameter.lower(types, module, &mut signature.parameters)?;
        }
        if self.fixed_parameters.is_some() && !signature.is_variadic() {
            signature = signature.variadic();
        }
        Passed { words: Words { by_value: None, ..self.result.words }, ..self.result }.lower(
            types,
            module,
            &mut signature.results,
        )?;
        signature.results.extend(self.result_address(types).map(|_| PTR.into()));
        Ok((signature, no_alias))
    }
}
