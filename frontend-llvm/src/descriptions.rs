//! Turns the `DI` nodes for types, functions, scopes and variables into the module's items for debuggers.
//!
//! None of it changes what a program does, so whatever is missing, malformed or unknown is left out.

use crate::metadata::Metadata;
use crate::tokens::{Cursor, Kind};
use hashbrown::HashMap;
use luffer_ir::{DebugId, DebugItem, DebugKind, FileId, Module, Symbol};

/// How long a chain of types or scopes may be. It also ends a cycle.
pub(crate) const DEEPEST: u32 = 200;

/// DWARF's codes for the languages that have front ends for LLVM.
#[rustfmt::skip]
const LANGUAGES: &[(&str, u16)] = &[
    ("C89", 0x1), ("C", 0x2), ("Ada83", 0x3), ("C_plus_plus", 0x4), ("Fortran77", 0x7), ("Fortran90", 0x8),
    ("Pascal83", 0x9), ("Modula2", 0xa), ("Java", 0xb), ("C99", 0xc), ("Ada95", 0xd), ("Fortran95", 0xe),
    ("ObjC", 0x10), ("ObjC_plus_plus", 0x11), ("D", 0x13), ("Python", 0x14), ("OpenCL", 0x15), ("Go", 0x16),
    ("Haskell", 0x18), ("C_plus_plus_03", 0x19), ("C_plus_plus_11", 0x1a), ("OCaml", 0x1b), ("Rust", 0x1c),
    ("C11", 0x1d), ("Swift", 0x1e), ("Julia", 0x1f), ("C_plus_plus_14", 0x21), ("Fortran03", 0x22),
    ("Fortran08", 0x23), ("Kotlin", 0x26), ("Zig", 0x27), ("Crystal", 0x28), ("C_plus_plus_17", 0x2a),
    ("C_plus_plus_20", 0x2b), ("C17", 0x2c),
];

/// A node, and whether it is a part of the function that it is met in. Inlined copies of a function share other items.
pub(crate) type Copy<'a> = (&'a [u8], bool);

/// The items that have been made.
#[derive(Default)]
pub(crate) struct Descriptions<'a> {
    files: HashMap<&'a [u8], FileId>,
    types: HashMap<&'a [u8], Option<DebugId>>,
    /// Structs and unions whose members are yet to be made.
    unfinished: Vec<(&'a [u8], DebugId)>,
    /// Functions, scopes and local variables.
    locals: HashMap<Copy<'a>, DebugId>,
    /// The variables of each function or scope, once any are wanted.
    declared: Option<HashMap<&'a [u8], Vec<&'a [u8]>>>,
}

/// What makes items.
pub(crate) struct Describer<'a, 'd> {
    pub(crate) metadata: &'d Metadata<'a>,
    pub(crate) made: &'d mut Descriptions<'a>,
    pub(crate) module: &'d mut Module,
}

/// The node of the `!dbg` on the line that `cursor` is in.
pub(crate) fn attachment<'a>(mut cursor: Cursor<'a>) -> Option<&'a [u8]> {
    loop {
        cursor.step();
        cursor.seek(|token| token.kind == Kind::Metadata || token.starts_line);
        if cursor.starts_line() {
            return None;
        } else if cursor.text() == b"dbg" {
            return Some(cursor.ahead().text());
        }
    }
}

impl<'a> Describer<'a, '_> {
    /// Gives the module its language, and describes its globals.
    pub(crate) fn finish(&mut self, globals: impl Iterator<Item = (Symbol, Cursor<'a>)>) {
        let metadata = self.metadata;
        let units = metadata.named_lists().into_iter().find(|list| list.0 == b"llvm.dbg.cu");
        let Some(unit) = units.and_then(|(_, list)| metadata.operands(list).next()) else { return };
        self.module.debug_language = metadata.field(unit.text(), "language").and_then(|mut language| {
            let name = language.word().strip_prefix("DW_LANG_");
            LANGUAGES.iter().find(|known| Some(known.0) == name).map(|known| known.1).or_else(|| language.number().ok())
        });
        globals.for_each(|(symbol, start)| _ = self.global(symbol, start));
        while let Some((node, id)) = self.made.unfinished.pop() {
            metadata.list(node, "elements").for_each(|member| _ = self.member(member, id));
        }
    }

    fn global(&mut self, symbol: Symbol, start: Cursor<'a>) -> Option<DebugId> {
        let (metadata, pair) = (self.metadata, attachment(start)?);
        // With an expression, the global is only a part of the variable, or stands for it in some other way.
        metadata.field(pair, "expr").filter(|expression| expression.ahead().ahead().is(")"))?;
        let node = metadata.node(pair, "var")?;
        let parent = metadata.node(node, "scope").and_then(|scope| self.made.locals.get(&(scope, true)).copied());
        let item = self.declaration(DebugKind::Variable, node, "type", 0);
        self.module.describe_symbol(symbol, DebugItem { parent, ..item }).ok()
    }

    /// The file that a node's `file` names.
    pub(crate) fn file_of(&mut self, node: &[u8]) -> Option<FileId> {
        let file = self.metadata.node(node, "file")?;
        Some(*self.made.files.entry(file).or_insert_with(|| self.module.intern_file(&self.metadata.path(file))))
    }

    fn add(&mut self, item: DebugItem) -> Option<DebugId> {
        self.module.describe(item).ok()
    }

    /// An item with a node's name and place, and the type in one of its fields.
    fn declaration(&mut self, kind: DebugKind, node: &[u8], field: &str, depth: u32) -> DebugItem {
        let ty = self.metadata.node(node, field).and_then(|ty| self.ty(ty, depth));
        let source = self.file_of(node).zip(self.metadata.number(node, "line"));
        DebugItem { source, ..DebugItem::new(kind, &self.metadata.text(node, "name"), ty) }
    }

    fn ty(&mut self, node: &'a [u8], depth: u32) -> Option<DebugId> {
        if let Some(&known) = self.made.types.get(node) {
            return known;
        }
        self.made.types.insert(node, None);
        let id = if depth < DEEPEST { self.new_type(node, depth + 1) } else { None };
        self.made.types.insert(node, id);
        id
    }

    fn new_type(&mut self, node: &'a [u8], depth: u32) -> Option<DebugId> {
        let metadata = self.metadata;
        let size = Some(metadata.number::<u64>(node, "size").unwrap_or(0).div_ceil(8));
        let kind = match (metadata.kind(node)?, metadata.word(node, "tag")) {
            (b"DISubroutineType", _) => return self.signature(node, depth),
            (_, "DW_TAG_array_type") => return self.array(node, depth),
            (_, "DW_TAG_restrict_type" | "DW_TAG_atomic_type" | "DW_TAG_immutable_type") => {
                return self.ty(metadata.node(node, "baseType")?, depth);
            }
            (_, "DW_TAG_pointer_type" | "DW_TAG_reference_type" | "DW_TAG_rvalue_reference_type") => DebugKind::Pointer,
            (_, "DW_TAG_unspecified_type") => DebugKind::Pointer,
            (_, "DW_TAG_typedef") => DebugKind::Typedef,
            (_, "DW_TAG_const_type") => DebugKind::Const,
            (_, "DW_TAG_volatile_type") => DebugKind::Volatile,
            (_, "DW_TAG_structure_type" | "DW_TAG_class_type") => DebugKind::Struct,
            (_, "DW_TAG_union_type") => DebugKind::Union,
            (_, "DW_TAG_enumeration_type") => DebugKind::Enum,
            (b"DIBasicType", _) => match metadata.word(node, "encoding") {
                "DW_ATE_boolean" => DebugKind::Bool,
                "DW_ATE_signed" | "DW_ATE_signed_char" => DebugKind::Signed,
                "DW_ATE_float" => DebugKind::Float,
                "DW_ATE_complex_float" => DebugKind::Complex,
                _ => DebugKind::Unsigned,
            },
            _ => return None,
        };
        let size = size.filter(|_| !metadata.has_flag(node, "DIFlagFwdDecl"));
        let item = self.declaration(kind, node, "baseType", depth);
        let id = self.add(DebugItem { size, ..item })?;
        if matches!(kind, DebugKind::Struct | DebugKind::Union) {
            self.made.unfinished.push((node, id));
        } else if kind == DebugKind::Enum {
            for each in metadata.list(node, "elements") {
                let value = metadata.number::<i128>(each, "value").unwrap_or(0) as i64;
                let item = DebugItem::new(DebugKind::Enumerator, &metadata.text(each, "name"), None);
                self.add(DebugItem { parent: Some(id), value, ..item });
            }
        }
        Some(id)
    }

    fn array(&mut self, node: &'a [u8], depth: u32) -> Option<DebugId> {
        let metadata = self.metadata;
        let kind = if metadata.has_flag(node, "DIFlagVector") { DebugKind::Vector } else { DebugKind::Array };
        let element = self.ty(metadata.node(node, "baseType")?, depth)?;
        let counts = Vec::from_iter(metadata.list(node, "elements").map(|range| metadata.number(range, "count")));
        counts
            .into_iter()
            .rev()
            .try_fold(element, |inner, size| self.add(DebugItem { size, ..DebugItem::new(kind, "", inner) }))
    }

    fn signature(&mut self, node: &'a [u8], depth: u32) -> Option<DebugId> {
        let types = Vec::from_iter(self.metadata.list(node, "types").map(|ty| self.ty(ty, depth)));
        let id = self.add(DebugItem::new(DebugKind::Signature, "", types.first().copied().flatten()))?;
        for &ty in types.iter().skip(1) {
            let kind = if ty.is_some() { DebugKind::Parameter } else { DebugKind::Variadic };
            self.add(DebugItem { parent: Some(id), ..DebugItem::new(kind, "", ty) });
        }
        Some(id)
    }

    /// A base class is a member that has its name. A virtual one has no fixed place.
    fn member(&mut self, node: &'a [u8], parent: DebugId) -> Option<DebugId> {
        let (metadata, tag) = (self.metadata, self.metadata.word(node, "tag"));
        let is_placed = !["DIFlagStaticMember", "DIFlagVirtual"].iter().any(|flag| metadata.has_flag(node, flag));
        if !(is_placed && matches!(tag, "DW_TAG_member" | "DW_TAG_inheritance")) {
            return None;
        }
        let mut item = self.declaration(DebugKind::Member, node, "baseType", 0);
        if tag == "DW_TAG_inheritance" {
            item.name = self.module.debug_items()[item.ty?].name.clone();
        }
        let size = metadata.number(node, "size").filter(|_| metadata.has_flag(node, "DIFlagBitField"));
        self.add(DebugItem { parent: Some(parent), size, value: metadata.number(node, "offset").unwrap_or(0), ..item })
    }

    /// The item for a `DISubprogram`, yet to be added.
    pub(crate) fn function(&mut self, node: &'a [u8]) -> DebugItem {
        let result = self.metadata.node(node, "type").and_then(|ty| self.metadata.list(ty, "types").next());
        let ty = result.and_then(|result| self.ty(result, 0));
        DebugItem { ty, ..self.declaration(DebugKind::Function, node, "", 0) }
    }

    /// Takes an item for a function or scope, and adds its variables, the parameters first and in their order.
    pub(crate) fn open_scope(&mut self, (node, is_own): Copy<'a>, id: DebugId) {
        let (metadata, is_function) = (self.metadata, self.module.debug_items()[id].kind == DebugKind::Function);
        self.made.locals.insert((node, is_own), id);
        let declared = self.made.declared.get_or_insert_with(|| variables_by_scope(metadata));
        for variable in declared.get(node).cloned().unwrap_or_default() {
            let is_parameter = is_function && metadata.field(variable, "arg").is_some();
            let kind = if is_parameter { DebugKind::Parameter } else { DebugKind::Variable };
            let item = self.declaration(kind, variable, "type", 0);
            let added = self.add(DebugItem { parent: Some(id), ..item });
            self.made.locals.extend(added.map(|added| ((variable, is_own), added)));
        }
    }

    /// The item for a function or a scope in one. The function being translated has been opened already.
    pub(crate) fn scope(&mut self, (node, is_own): Copy<'a>, depth: u32) -> Option<DebugId> {
        let node = past_files(self.metadata, node);
        if let Some(&known) = self.made.locals.get(&(node, is_own)) {
            return Some(known);
        }
        let item = match self.metadata.kind(node).filter(|_| depth < DEEPEST)? {
            b"DISubprogram" if !is_own => self.function(node),
            b"DILexicalBlock" => {
                let parent = Some(self.scope((self.metadata.node(node, "scope")?, is_own), depth + 1)?);
                DebugItem { parent, ..DebugItem::new(DebugKind::Scope, "", None) }
            }
            _ => return None,
        };
        self.add(item).inspect(|&id| self.open_scope((node, is_own), id))
    }

    /// The item for a `DILocalVariable`.
    pub(crate) fn variable(&mut self, (node, is_own): Copy<'a>) -> Option<DebugId> {
        self.metadata.kind(node).filter(|&kind| kind == b"DILocalVariable")?;
        self.scope((self.metadata.node(node, "scope")?, is_own), 0)?;
        self.made.locals.get(&(node, is_own)).copied()
    }

    /// A symbol that stands for the function which a scope is in.
    pub(crate) fn symbol_around(&mut self, scope: &'a [u8]) -> Option<Symbol> {
        let metadata = self.metadata;
        let mut outwards =
            std::iter::successors(Some(scope), |node| metadata.node(node, "scope")).take(DEEPEST as usize);
        let function = outwards.find(|node| metadata.kind(node) == Some(b"DISubprogram"))?;
        let name =
            ["linkageName", "name"].map(|field| metadata.text(function, field)).into_iter().find(|it| !it.is_empty());
        name.map(|name| self.module.symbol_named(&name))
    }
}

/// A `DILexicalBlockFile` only changes the file of its scope.
fn past_files<'a>(metadata: &Metadata<'a>, scope: &'a [u8]) -> &'a [u8] {
    let outer =
        |node: &&[u8]| metadata.node(node, "scope").filter(|_| metadata.kind(node) == Some(b"DILexicalBlockFile"));
    std::iter::successors(Some(scope), outer).take(DEEPEST as usize).last().unwrap_or(scope)
}

fn variables_by_scope<'a>(metadata: &Metadata<'a>) -> HashMap<&'a [u8], Vec<&'a [u8]>> {
    let (mut variables, mut scopes) =
        (Vec::from_iter(metadata.all_of(b"DILocalVariable")), HashMap::<_, Vec<_>>::new());
    variables.sort_by_cached_key(|&node| (metadata.number(node, "arg").unwrap_or(u32::MAX), node.len(), node));
    for variable in variables {
        let Some(scope) = metadata.node(variable, "scope") else { continue };
        scopes.entry(past_files(metadata, scope)).or_default().push(variable);
    }
    scopes
}
