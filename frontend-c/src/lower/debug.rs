//! What `-g` tells the builder of types, functions, scopes and variables.
//!
//! Nothing here allocates storage or declares a symbol, which could change the code. So a block's locals are
//! described once it has been lowered, and globals once the whole unit has.

use hashbrown::HashMap;
use luffer_ir::builder::Local;
use luffer_ir::{DebugId, DebugItem, DebugKind, FileId, Module};

use super::place::Storage;
use super::{Lowering, Shared, is_defined};
use crate::ast::{GlobalId, Linkage, LocalId, Stmt, StmtKind};
use crate::source::Position;
use crate::symbol::Symbol;
use crate::types::{Kind, Length, Prototype, Type, Types};

#[derive(Default)]
pub(super) struct Descriptions {
    types: HashMap<Type, DebugId>,
    /// The records whose members are still to be described. They wait so that no walk follows a chain of records.
    records: Vec<(Type, DebugId)>,
    /// The first typedef of each type. It stands for a record or enumeration that has no tag.
    typedefs: HashMap<Type, Symbol>,
    /// The static locals, each with its scope.
    statics: Vec<(GlobalId, DebugId)>,
    /// The open scopes, innermost last.
    scopes: Vec<DebugId>,
}

/// The element that a debugger shows an array to have. Rows whose size varies are run together.
pub(super) fn shown_element(types: &Types, mut array: Type) -> Type {
    while let Kind::Array(element, _) = types.kind(array) {
        array = element;
        if !types.has_variable_size(element) {
            break;
        }
    }
    array
}

impl Shared<'_> {
    /// The file, line and column of a position.
    pub(super) fn place(&mut self, module: &mut Module, position: Position) -> Option<(FileId, u32, u32)> {
        let sources = &self.session.sources;
        let place = sources.place(position)?;
        self.files.resize(self.files.len().max(place.file.index() + 1), None);
        let file = self.files[place.file.index()].get_or_insert_with(|| module.intern_file(sources.name(place.file)));
        Some((*file, place.line, place.column))
    }

    pub(super) fn start_describing(&mut self) {
        self.descriptions.typedefs.extend(self.unit.names.typedefs.iter().rev().map(|&(name, ty)| (ty, name)));
        self.descriptions.typedefs.retain(|&ty, _| self.unit.types.tag(ty) == Some(None));
    }

    /// Describes the globals, the members of every record that is in use, and the typedefs of the types in use.
    pub(super) fn finish_describing(&mut self, module: &mut Module) {
        let unit = self.unit;
        let in_file = (0..unit.globals.len()).map(GlobalId::new).filter(|&id| unit[id].linkage != Linkage::None);
        let statics = std::mem::take(&mut self.descriptions.statics).into_iter().map(|(id, scope)| (id, Some(scope)));
        for (id, parent) in in_file.map(|id| (id, None)).chain(statics) {
            let global = &unit[id];
            if let Some(symbol) = self.symbols[id.index()].filter(|_| is_defined(global))
                && module.symbol(symbol).global().is_some()
            {
                let item = self.declaration(module, DebugKind::Variable, (global.name, global.ty, global.position));
                let described = module.describe_symbol(symbol, DebugItem { parent, ..item });
                self.checked(described, DebugId(0));
            }
        }
        while let Some((ty, id)) = self.descriptions.records.pop() {
            for field in unit.types.fields(ty).iter().filter(|field| !field.is_padding()) {
                let item = self.declaration(module, DebugKind::Member, (field.name, field.ty, Position::NONE));
                let value = field.offset as i64 * 8 + field.bits.map_or(0, |bits| bits.start.into());
                let size = field.bits.map(|bits| bits.width.into());
                self.add(module, DebugItem { parent: Some(id), value, size, ..item });
            }
        }
        for &(name, ty) in &unit.names.typedefs {
            if self.descriptions.types.contains_key(&ty) && self.descriptions.typedefs.get(&ty) != Some(&name) {
                let item = self.declaration(module, DebugKind::Typedef, (Some(name), ty, Position::NONE));
                self.add(module, item);
            }
        }
    }

    fn add(&mut self, module: &mut Module, item: DebugItem) -> DebugId {
        self.checked(module.describe(item), DebugId(0))
    }

    fn declaration(
        &mut self,
        module: &mut Module,
        kind: DebugKind,
        (name, ty, position): (Option<Symbol>, Type, Position),
    ) -> DebugItem {
        let name = name.map(|name| self.session.symbols.text(name)).unwrap_or_default();
        let source = self.place(module, position).map(|(file, line, _)| (file, line));
        DebugItem { source, ..DebugItem::new(kind, &name, self.describe_type(module, ty)) }
    }

    /// Recurses no deeper than the type's depth, which the parser limits. `void` has no description.
    fn describe_type(&mut self, module: &mut Module, ty: Type) -> Option<DebugId> {
        if let Some(&known) = self.descriptions.types.get(&ty) {
            return Some(known);
        }
        let base = self.unit.types.base(ty);
        let id = if ty == base {
            self.describe_plain_type(module, ty)?
        } else {
            let qualifiers = [(ty.is_volatile(), DebugKind::Volatile), (ty.is_const(), DebugKind::Const)];
            let mut inner = self.describe_type(module, base);
            for (_, kind) in qualifiers.into_iter().filter(|qualifier| qualifier.0) {
                inner = Some(self.add(module, DebugItem::new(kind, "", inner)));
            }
            inner?
        };
        self.descriptions.types.insert(ty, id);
        Some(id)
    }

    fn describe_plain_type(&mut self, module: &mut Module, ty: Type) -> Option<DebugId> {
        let (types, symbols) = (&self.unit.types, &self.session.symbols);
        let number = |kind| DebugItem::sized(kind, &types.display(ty, symbols), types.bytes(ty));
        let tag = types.tag(ty).map(|tag| tag.map(|tag| symbols.text(tag)).unwrap_or_default());
        let (kind, inner, size) = match types.kind(ty) {
            Kind::Void => return None,
            Kind::Record(_) if types.record(ty)?.is_union => (DebugKind::Union, Type::VOID, types.size(ty)),
            Kind::Record(_) => (DebugKind::Struct, Type::VOID, types.size(ty)),
            _ if tag.is_some() => (DebugKind::Enum, types.standard(ty), types.size(ty)),
            Kind::Bool => return Some(self.add(module, number(DebugKind::Bool))),
            Kind::Integer(_) if types.is_signed(ty) => return Some(self.add(module, number(DebugKind::Signed))),
            Kind::Integer(_) => return Some(self.add(module, number(DebugKind::Unsigned))),
            Kind::Float(_) => return Some(self.add(module, number(DebugKind::Float))),
            Kind::Complex(_) => return Some(self.add(module, number(DebugKind::Complex))),
            Kind::Pointer(to) => (DebugKind::Pointer, to, None),
            Kind::NullPointer => (DebugKind::Pointer, Type::VOID, None),
            Kind::Array(element, Length::Fixed(count)) if !types.has_variable_size(element) => {
                (DebugKind::Array, element, Some(count))
            }
            Kind::Array(..) => (DebugKind::Array, shown_element(types, ty), None),
            Kind::Vector(lane, count) => (DebugKind::Vector, lane, Some(count.into())),
            Kind::Function(_) => (DebugKind::Signature, types.signature(ty)?.result, None),
        };
        let inner = self.describe_type(module, inner);
        let id = self.add(module, DebugItem { size, ..DebugItem::new(kind, &tag.unwrap_or_default(), inner) });
        self.describe_parts(module, ty, id);
        let Some(&name) = self.descriptions.typedefs.get(&ty) else { return Some(id) };
        Some(self.add(module, DebugItem::new(DebugKind::Typedef, &symbols.text(name), id)))
    }

    fn describe_parts(&mut self, module: &mut Module, ty: Type, id: DebugId) {
        let (unit, parent) = (self.unit, Some(id));
        if unit.types.is_record(ty) {
            self.descriptions.records.push((ty, id));
        }
        for &(name, value) in unit.names.enumerators.get(&ty).into_iter().flatten() {
            let item = DebugItem::new(DebugKind::Enumerator, &self.session.symbols.text(name), None);
            self.add(module, DebugItem { parent, value, ..item });
        }
        let Some(signature) = unit.types.signature(ty).filter(|_| unit.types.is_function(ty)) else { return };
        for &parameter in &signature.parameters {
            let item = self.declaration(module, DebugKind::Parameter, (None, parameter, Position::NONE));
            self.add(module, DebugItem { parent, ..item });
        }
        if signature.prototype != Prototype::Fixed {
            self.add(module, DebugItem { parent, ..DebugItem::new(DebugKind::Variadic, "", None) });
        }
    }
}

impl Lowering<'_, '_> {
    pub(super) fn describe_function(&mut self, id: GlobalId) {
        let declared = (self.unit[id].name, self.result, self.unit[id].position);
        let item = self.b.with_module(|module| self.shared.declaration(module, DebugKind::Function, declared));
        self.shared.descriptions.scopes = vec![self.b.describe_function(item)];
    }

    pub(super) fn describe_parameters(&mut self, id: GlobalId) {
        self.function.parameters.iter().for_each(|&(local, _)| self.describe_local(DebugKind::Parameter, local));
        if self.types.signature(self.unit[id].ty).is_some_and(|signature| signature.prototype == Prototype::Variadic) {
            let parent = self.shared.descriptions.scopes.last().copied();
            self.b.describe(DebugItem { parent, ..DebugItem::new(DebugKind::Variadic, "", None) });
        }
    }

    /// Runs `lower` in the block's scope, if it declares anything, and describes what it declares.
    pub(super) fn describe_block(&mut self, block: Stmt, statements: &[Stmt], lower: impl FnOnce(&mut Self)) {
        let unit = self.unit;
        let locals = statements.iter().filter_map(|&statement| match unit[statement].kind {
            StmtKind::Declare(local, _) if unit[local].name.is_some() => Some(local),
            _ => None,
        });
        let statics = unit.names.statics.get(&block).map_or(&[][..], Vec::as_slice);
        let has_scope = block != self.function.body && (locals.clone().next().is_some() || !statics.is_empty());
        if has_scope {
            self.shared.descriptions.scopes.push(self.b.enter_scope());
        }
        lower(self);
        locals.for_each(|local| self.describe_local(DebugKind::Variable, local));
        let descriptions = &mut self.shared.descriptions;
        descriptions
            .statics
            .extend(statics.iter().copied().zip(descriptions.scopes.last().into_iter().copied().cycle()));
        if has_scope {
            descriptions.scopes.pop();
            self.b.leave_scope();
        }
    }

    fn describe_local(&mut self, kind: DebugKind, id: LocalId) {
        let local = &self.unit[id];
        let item =
            self.b.with_module(|module| self.shared.declaration(module, kind, (local.name, local.ty, local.position)));
        let place = match self.shared.locals[id.index()] {
            Some(Storage::Variable(variable)) => Local::Variable(variable),
            Some(Storage::Memory(address)) => Local::Memory(address),
            Some(Storage::Dynamic { address, length, .. }) => Local::Array { address, length },
            None => Local::Absent,
        };
        self.b.describe_local(item, place);
    }
}
