//! Declarations of typedefs, objects and functions: linkage, redeclaration, and what is settled at the end of the unit.

use super::advice::Subject;
use super::attributes::Attributes;
use super::declarator::{Declarator, Naming};
use super::scope::Meaning;
use super::specifiers::{Specifiers, Storage};
use super::{Parsed, Parser, warnings};
use crate::ast::{
    Builtin, Definition, Exit, Expr, ExprKind, Extras, Flags, Global, GlobalId, Initializer, Linkage, Local, LocalId,
    StmtKind,
};
use crate::options::Standard;
use crate::source::Position;
use crate::symbol::Symbol;
use crate::token::{Token, TokenKind as T};
use crate::types::{Kind, Length, Type};

impl Parser<'_> {
    pub(super) fn external_declaration(&mut self) -> Parsed<()> {
        while self.eat(T::Extension) {}
        match self.token.kind {
            T::Semicolon => self.expect(T::Semicolon).map(drop),
            T::StaticAssert => self.static_assertion(),
            T::Asm => self.file_scope_assembly(),
            T::Identifier | T::Star | T::LeftParen | T::LeftBracket => self.declaration(Attributes::default()),
            _ if self.starts_declaration(self.token) => self.declaration(Attributes::default()),
            _ => Err(self.expected("a declaration")),
        }
    }

    pub(super) fn static_assertion(&mut self) -> Parsed<()> {
        let position = self.advance().position;
        let (value, message) = self.parenthesized(|parser| {
            let (value, _) = parser.integer_constant()?;
            Ok((value, if parser.eat(T::Comma) { format!(": {}", parser.string_text()?) } else { String::new() }))
        })?;
        if value == 0 {
            self.error(position, format!("static assertion failed{message}"));
        }
        self.expect(T::Semicolon).map(drop)
    }

    /// Parses a declaration or a function definition. In a block, what it executes goes to the pending statements.
    pub(super) fn declaration(&mut self, attributes: Attributes) -> Parsed<()> {
        let (lengths, uses) = (self.lengths.len(), self.advices.uses.len());
        let specifiers = self.specifiers(attributes)?;
        let mut is_first = true;
        while !self.at(T::Semicolon) || !is_first {
            let declarator = self.declarator(&specifiers, Naming::Named)?;
            let has_body =
                self.at(T::LeftBrace) || declarator.has_identifier_list() && self.starts_declaration(self.token);
            let name = declarator.name.unwrap_or(Symbol::EMPTY);
            self.select_overload(name, &declarator);
            if is_first && has_body && declarator.parameters.is_some() {
                self.function_definition(&specifiers, declarator)?;
                self.excuse_uses(uses, |parser| parser.subject_named(name));
                return Ok(());
            }
            self.evaluate_lengths(lengths, declarator.position)?;
            if self.declare(&specifiers, name, declarator).is_err() {
                if matches!(self.scopes.meaning(name), Meaning::Unknown) {
                    self.scopes.declare(name, Meaning::Broken);
                }
                return Err(super::Failed);
            }
            self.excuse_uses(uses, |parser| parser.subject_named(name));
            is_first = false;
            if !self.eat(T::Comma) {
                break;
            }
        }
        self.lengths.truncate(lengths);
        self.expect(T::Semicolon).map(drop)
    }

    /// Turns the array lengths noted since `start` into statements.
    fn evaluate_lengths(&mut self, start: usize, position: Position) -> Parsed<()> {
        if self.lengths.len() > start {
            if self.scopes.depth() == 0 {
                return Err(self.error(position, "the length of an array outside a function must be constant"));
            }
            for length in self.lengths.split_off(start) {
                self.emit(StmtKind::Expression(length), position);
            }
            self.push_guard(Exit::Nothing, position);
        }
        Ok(())
    }

    fn declare(&mut self, specifiers: &Specifiers, name: Symbol, mut declarator: Declarator) -> Parsed<()> {
        let (position, in_block) = (declarator.position, self.scopes.depth() > 0);
        let is_function = self.types().is_function(declarator.ty);
        if specifiers.storage == Storage::Typedef {
            return self.declare_typedef(name, &declarator);
        }
        if specifiers.storage == Storage::Register && !in_block && self.declare_frame_register(name, &declarator) {
            return Ok(());
        }
        if self.at(T::Equal) && (is_function || in_block && specifiers.storage == Storage::Extern) {
            return Err(self.error(position, format!("'{}' cannot have an initialiser here", self.text(name))));
        }
        if specifiers.is_constexpr && !self.at(T::Equal) {
            return Err(self.error(position, "a 'constexpr' object needs an initialiser"));
        }
        let inferred = if specifiers.is_inferred { Some(self.infer_type(specifiers, &mut declarator)?) } else { None };
        if specifiers.is_constexpr {
            declarator.ty = self.unit.types.qualify(declarator.ty, crate::types::Qualifiers::CONST);
        }
        let is_linked = !in_block || is_function || specifiers.storage == Storage::Extern;
        if !is_linked && specifiers.storage != Storage::Static {
            return self.define_local(specifiers, &declarator, inferred);
        }
        if self.types().has_variable_size(declarator.ty) {
            return Err(self.error(position, "an array with static storage cannot have a variable length"));
        }
        let global = if is_linked {
            self.declare_linked(specifiers, name, &declarator)?
        } else {
            self.check_new_name(name, position)?;
            let global = self.unit.add(Global::new(Some(name), declarator.ty, position, Linkage::None));
            self.scopes.declare(name, Meaning::Global(global));
            self.merge_attributes(global, &declarator.attributes);
            global
        };
        if specifiers.is_constexpr {
            self.unit[global].flags |= Flags::CONSTEXPR;
        }
        if inferred.is_some() || self.eat(T::Equal) {
            return self.define_data(global, position, inferred);
        }
        if in_block && !is_linked {
            self.require_complete(declarator.ty, name, position)?;
        }
        let entry = &mut self.unit[global];
        if !is_function && specifiers.storage != Storage::Extern && matches!(entry.definition, Definition::Absent) {
            entry.definition = Definition::Tentative;
        }
        Ok(())
    }

    /// Declares a global `register` variable, which can then be read, if it names the stack or frame pointer.
    fn declare_frame_register(&mut self, name: Symbol, declarator: &Declarator) -> bool {
        let register = declarator.attributes.extras.as_ref().and_then(|extras| extras.assembly_name.as_deref());
        let (target, register) = (self.options.target, register.unwrap_or_default().trim_start_matches('%'));
        let known = [(target.stack_pointer, Builtin::StackPointer), (target.frame_pointer, Builtin::FrameAddress)];
        let Some((_, builtin)) = known.into_iter().find(|row| row.0.contains(&register)) else { return false };
        self.scopes.declare(name, Meaning::Intrinsic(super::builtins::Intrinsic::Register(builtin, declarator.ty)));
        true
    }

    /// Parses the initialiser of an `auto` declaration, whose type the declarator takes.
    fn infer_type(&mut self, specifiers: &Specifiers, declarator: &mut Declarator) -> Parsed<Expr> {
        let pointers: Vec<Type> = std::iter::successors(Some(declarator.ty), |&ty| self.types().pointee(ty)).collect();
        if pointers.last() != Some(&specifiers.ty) || !self.eat(T::Equal) {
            let message = "a type is inferred only for a plain name or a pointer, with an initialiser";
            return Err(self.error(declarator.position, message));
        }
        let value = self.value()?;
        let inner = pointers[1..].iter().try_fold(self.ty(value), |ty, _| self.types().pointee(ty));
        let inner = inner.ok_or_else(|| self.bad_type(value, "a pointer cannot be inferred from %"))?;
        declarator.ty = self.unit.types.qualify(inner, specifiers.ty.qualifiers());
        for pointer in pointers.iter().rev().skip(1) {
            declarator.ty = self.unit.types.pointer(declarator.ty).with(pointer.qualifiers());
        }
        self.assignable(value, declarator.ty, "initialisation")
    }

    fn declare_typedef(&mut self, name: Symbol, declarator: &Declarator) -> Parsed<()> {
        let &Declarator { mut ty, position, ref attributes, .. } = declarator;
        if attributes.align.is_some() {
            ty = self.unit.types.variant(ty, attributes.align, false);
        }
        self.apply_record_flags(ty, attributes.flags);
        self.advise(Subject::Typedef(name, ty), Some(name), attributes);
        match self.scopes.meaning_here(name) {
            Meaning::Typedef(earlier) if self.types().compatible(earlier, ty) => {
                if attributes.align.is_none_or(|align| align < self.types().align(earlier)) {
                    return Ok(());
                }
            }
            // A program may have its own idea of these.
            Meaning::Typedef(_) if self.is_interchange_name(name) => {}
            Meaning::Typedef(earlier) => {
                let (name, new, old) = (self.text(name), self.show(ty), self.show(earlier));
                return Err(self.error(position, format!("redefinition of '{name}' as {new}; it was {old}")));
            }
            _ => self.check_new_name(name, position)?,
        }
        self.scopes.declare(name, Meaning::Typedef(ty));
        if self.options.locations && self.scopes.depth() == 0 {
            self.unit.names.typedefs.push((name, ty));
        }
        Ok(())
    }

    pub(super) fn declare_local(&mut self, name: Option<Symbol>, ty: Type, position: Position) -> Parsed<LocalId> {
        let local = self.unit.add(Local::new(name, ty, position));
        if let Some(name) = name {
            self.check_new_name(name, position)?;
            self.scopes.declare(name, Meaning::Local(local));
        }
        Ok(local)
    }

    pub(super) fn describe_local(&mut self, local: LocalId, specifiers: &Specifiers, attributes: &Attributes) {
        self.advise(Subject::Local(local), self.unit[local].name, attributes);
        let entry = &mut self.unit[local];
        entry.align = attributes.align.unwrap_or(0);
        entry.is_constexpr = specifiers.is_constexpr;
        entry.is_unfilled = attributes.flags.has(Flags::UNFILLED);
        entry.is_register = specifiers.storage == Storage::Register;
        entry.used = attributes.flags.has(Flags::MAYBE_UNUSED) || attributes.cleanup.is_some();
    }

    pub(super) fn require_complete(&mut self, ty: Type, name: Symbol, position: Position) -> Parsed<()> {
        if self.types().is_complete(ty) {
            return Ok(());
        }
        Err(self.error(position, format!("'{}' has the incomplete type {}", self.text(name), self.show(ty))))
    }

    fn define_local(&mut self, specifiers: &Specifiers, declarator: &Declarator, inferred: Option<Expr>) -> Parsed<()> {
        let &Declarator { name, ty, position, ref attributes, .. } = declarator;
        if attributes.flags.has(Flags::THREAD_LOCAL) {
            return Err(self.error(position, "a thread-local variable in a block must be 'static' or 'extern'"));
        }
        let local = self.declare_local(name, ty, position)?;
        self.describe_local(local, specifiers, attributes);
        if let Some(register) = attributes.extras.as_ref().and_then(|extras| extras.assembly_name.clone()) {
            self.function.registers.push((local, register));
        }
        if !(self.types().is_flexible(ty) && self.at(T::Equal)) {
            self.require_complete(ty, name.unwrap_or(Symbol::EMPTY), position)?;
        }
        let initializer = match inferred {
            _ if specifiers.is_constexpr => Some(self.constexpr_initializer(local, inferred)?),
            Some(value) => Some(Initializer::Value(value)),
            None if self.eat(T::Equal) => Some(self.local_initializer(local)?),
            None => self.register_contents(local).map(Initializer::Value),
        };
        if let Some(Initializer::Value(value)) = initializer {
            let is_constant = self.unit.constant(value).is_some();
            self.unit[local].constant = Some(value).filter(|_| is_constant && ty.is_const() && !ty.is_volatile());
        }
        self.function.may_read_uninitialized |= initializer.is_none() || self.unit[local].used;
        let initializer = initializer.map(|initializer| self.unit.add(initializer));
        self.emit(StmtKind::Declare(local, initializer), position);
        if self.types().has_variable_size(ty) {
            self.push_guard(Exit::Release(local), position);
        }
        attributes.cleanup.map_or(Ok(()), |function| self.add_cleanup(local, function))
    }

    fn add_cleanup(&mut self, local: LocalId, function: Token) -> Parsed<()> {
        let callee = self.identifier(function)?;
        let object = self.node(ExprKind::Local(local), self.unit[local].ty, function.position);
        let address = self.address_of(object, function.position)?;
        let call = self.call(callee, &mut [address], function.position)?;
        self.push_guard(Exit::Call(call), self.unit[local].position);
        Ok(())
    }

    fn define_data(&mut self, global: GlobalId, position: Position, inferred: Option<Expr>) -> Parsed<()> {
        let Global { name, ty, position: earlier, .. } = self.unit[global];
        let name = name.unwrap_or(Symbol::EMPTY);
        if matches!(self.unit[global].definition, Definition::Data(_)) {
            return Err(self.conflict(position, format!("redefinition of '{}'", self.text(name)), earlier));
        }
        if !self.types().is_flexible(ty) {
            self.require_complete(ty, name, position)?;
        }
        self.unit[global].position = position;
        self.static_initializer(global, inferred)
    }

    /// Declares, or declares again, something with linkage.
    pub(super) fn declare_linked(
        &mut self,
        specifiers: &Specifiers,
        name: Symbol,
        declarator: &Declarator,
    ) -> Parsed<GlobalId> {
        let &Declarator { ty, position, ref attributes, .. } = declarator;
        let (is_function, in_block) = (self.types().is_function(ty), self.scopes.depth() > 0);
        let linkage = match specifiers.storage {
            Storage::Register if attributes.extras.is_some() => {
                return Err(self.unsupported(position, "a global register variable"));
            }
            Storage::Auto | Storage::Register | Storage::Typedef => {
                return Err(self.error(position, "this storage class is not allowed here"));
            }
            Storage::Static => Some(Linkage::Internal),
            _ if specifiers.is_constexpr => Some(Linkage::Internal),
            Storage::None if !is_function => Some(Linkage::External),
            _ => None,
        };
        let earlier = *self.scopes.linked(name);
        if !matches!(self.scopes.meaning_here(name), Meaning::Global(global) if Some(global) == earlier) {
            self.check_new_name(name, position)?;
        }
        let global = match earlier {
            Some(global) => self.redeclare(global, name, declarator, linkage).map(|()| global)?,
            None => self.new_linked(name, ty, position, linkage.unwrap_or(Linkage::External)),
        };
        self.scopes.declare(name, Meaning::Global(global));
        self.merge_attributes(global, attributes);
        if is_function {
            self.apply_function_pragmas(global);
            self.note_overload(name, global);
        }
        let (is_inline, is_extern) = (attributes.flags.has(Flags::INLINE), specifiers.storage == Storage::Extern);
        if !in_block && (!is_inline || is_extern) {
            self.unit[global].flags |= Flags::EXTERNAL_IN_C99;
        }
        if is_inline && !is_extern {
            self.unit[global].flags |= Flags::EXTERNAL_IN_GNU89;
        }
        Ok(global)
    }

    pub(super) fn new_linked(&mut self, name: Symbol, ty: Type, position: Position, linkage: Linkage) -> GlobalId {
        let mut global = Global::new(Some(name), ty, position, linkage);
        if linkage == Linkage::External && self.types().is_function(ty) {
            let (options, name) = (self.options, self.spelling(name));
            let is_withheld = options.not_built_in.iter().any(|other| other.as_bytes() == name);
            global.flags =
                super::library::known_flags(name, options.freestanding || options.no_builtins || is_withheld);
        }
        if let Some(&visibility) = self.pragmas.visibilities.last() {
            global.extras.get_or_insert_default().visibility = Some(visibility);
        }
        let global = self.unit.add(global);
        *self.scopes.linked(name) = Some(global);
        global
    }

    fn redeclare(
        &mut self,
        global: GlobalId,
        name: Symbol,
        declarator: &Declarator,
        linkage: Option<Linkage>,
    ) -> Parsed<()> {
        let Global { ty: old, position: earlier, flags, linkage: old_linkage, .. } = self.unit[global];
        let Declarator { ty: new, position, .. } = *declarator;
        let is_compatible = self.types().compatible(old, new);
        if flags.has(Flags::IMPLICIT) && self.types().is_function(new) {
            if !is_compatible && super::library::signature(self.spelling(name)).is_none() {
                let message = format!("'{}' was implicitly declared as {}", self.text(name), self.show(old));
                self.warn(warnings::IMPLICIT_FUNCTION_DECLARATION, position, message);
            }
            let entry = &mut self.unit[global];
            entry.flags.remove(Flags::IMPLICIT);
            (entry.ty, entry.position, entry.linkage) = (new, position, linkage.unwrap_or(old_linkage));
            return Ok(());
        }
        let problem = if !is_compatible {
            format!("conflicting types for '{}': {} and, earlier, {}", self.text(name), self.show(new), self.show(old))
        } else if linkage.is_some_and(|linkage| linkage != old_linkage) && !self.is_replaceable(global) {
            format!("'{}' is declared both with and without 'static'", self.text(name))
        } else if flags.has(Flags::THREAD_LOCAL) != declarator.attributes.flags.has(Flags::THREAD_LOCAL) {
            format!("'{}' is declared both with and without '_Thread_local'", self.text(name))
        } else {
            self.unit[global].ty = self.unit.types.composite(old, new);
            self.unit[global].linkage = linkage.unwrap_or(old_linkage);
            return Ok(());
        };
        Err(self.conflict(position, problem, earlier))
    }

    fn merge_attributes(&mut self, global: GlobalId, attributes: &Attributes) {
        self.advise(Subject::Global(global), self.unit[global].name, attributes);
        let entry = &mut self.unit[global];
        entry.flags |= attributes.flags;
        entry.align = entry.align.max(attributes.align.unwrap_or(0));
        let Some(new) = attributes.extras.clone() else { return };
        let old = entry.extras.take().unwrap_or_default();
        entry.extras = Some(Box::new(Extras {
            assembly_name: new.assembly_name.or(old.assembly_name),
            alias: new.alias.or(old.alias),
            section: new.section.or(old.section),
            visibility: new.visibility.or(old.visibility),
            constructor: new.constructor.or(old.constructor),
            destructor: new.destructor.or(old.destructor),
            printf_format: new.printf_format.or(old.printf_format),
            tls_model: new.tls_model.or(old.tls_model),
            versions: old
                .versions
                .into_iter()
                .filter(|it| !new.versions.contains(it))
                .chain(new.versions.clone())
                .collect(),
            call_error: new.call_error.or(old.call_error),
            sanitizing: new.sanitizing.and(old.sanitizing),
            pragma_flags: old.pragma_flags,
            flags: old.flags.into_iter().filter(|flag| !new.flags.contains(flag)).chain(new.flags.clone()).collect(),
        }));
    }

    /// Whether a function's definition, by the declarations so far, leaves the symbol for another unit to define.
    fn is_inline_only(&self, global: GlobalId) -> bool {
        let Global { flags, linkage, .. } = self.unit[global];
        let is_gnu = self.has_gnu_inline(global);
        linkage == Linkage::External
            && !flags.has(if is_gnu { Flags::EXTERNAL_IN_GNU89 } else { Flags::EXTERNAL_IN_C99 })
    }

    fn has_gnu_inline(&self, global: GlobalId) -> bool {
        self.unit[global].flags.has(Flags::GNU_INLINE)
            || self.options.gnu89_inline
            || self.options.standard == Standard::C89
    }

    /// Whether a function is GNU's `extern inline`, which a later definition may replace.
    pub(super) fn is_replaceable(&self, global: GlobalId) -> bool {
        self.unit[global].flags.has(Flags::INLINE) && self.has_gnu_inline(global) && self.is_inline_only(global)
    }

    /// Settles tentative and inline definitions.
    pub(super) fn finish_unit(&mut self) {
        self.apply_symbol_pragmas();
        for global in (0..self.unit.globals.len()).map(GlobalId::new) {
            let Global { name, ty, position, .. } = self.unit[global];
            match (&self.unit[global].definition, self.types().kind(ty)) {
                (Definition::Function(_), _) if self.is_inline_only(global) => {
                    self.unit[global].flags |= Flags::INLINE_ONLY
                }
                (Definition::Tentative, Kind::Array(element, Length::Unknown)) => {
                    self.unit[global].ty = self.unit.types.array(element, Length::Fixed(1));
                }
                (Definition::Tentative, _) => _ = self.require_complete(ty, name.unwrap_or(Symbol::EMPTY), position),
                _ => {}
            }
        }
        self.warn_of_unused_globals();
    }
}
