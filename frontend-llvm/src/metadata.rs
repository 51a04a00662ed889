//! Metadata nodes, and what carries over from them: the fields of descriptions, branch weights and the types of accesses.

use crate::tokens::{Cursor, Kind, unescape};
use hashbrown::HashMap;
use luffer_ir::{F32, F64, I16, I32, I64, I128, PTR};

/// The alias classes of what C cannot name. C's own are the numbers of its value types, as in the C front end, so that
/// modules from both may be linked.
const VIRTUAL_TABLE_CLASS: u16 = 256;
const BOOL_CLASS: u16 = 257;
/// How far below `char` a type of access is followed.
const MOST_TYPE_DEPTH: usize = 8;

/// Where each numbered node's definition starts.
#[derive(Default)]
pub(crate) struct Metadata<'a> {
    nodes: HashMap<&'a [u8], Cursor<'a>>,
    /// The lists that have names, such as `!llvm.module.flags`, in their order.
    named: Vec<(&'a [u8], Cursor<'a>)>,
    /// The alias class of each `!tbaa` tag that has been met.
    classes: HashMap<&'a [u8], u16>,
    pub(crate) target: crate::target::Target,
}

// An instruction's metadata never changes what a program does, so whatever is missing or malformed in it is simply not carried over.
impl<'a> Metadata<'a> {
    pub(crate) fn define(&mut self, name: &'a [u8], mut definition: Cursor<'a>) {
        definition.eat("distinct");
        if name.first().is_some_and(u8::is_ascii_digit) {
            self.nodes.insert(name, definition);
        } else {
            self.named.push((name, definition));
        }
    }

    pub(crate) fn named_lists(&self) -> Vec<(&'a [u8], Cursor<'a>)> {
        self.named.clone()
    }

    /// Where each operand of a list starts. `node` is at the list's number, or at the `!` of `!{`.
    pub(crate) fn operands(&self, node: Cursor<'a>) -> impl Iterator<Item = Cursor<'a>> + use<'a> {
        let mut cursor = self.nodes.get(node.text()).copied().unwrap_or(node).ahead();
        std::iter::from_fn(move || {
            let operand = (cursor.eat("{") || cursor.eat(",")).then_some(cursor).filter(|next| !next.is("}"))?;
            while !(cursor.is(",") || cursor.is("}")) {
                cursor.skip_item().ok()?;
            }
            Some(operand)
        })
    }

    /// The alias class for a `!tbaa` tag, or zero. Only clang's tree of types is known, and only its scalars have one.
    pub(crate) fn alias_class(&mut self, tag: Cursor<'a>) -> u16 {
        if let Some(&class) = self.classes.get(tag.text()) {
            return class;
        }
        let class = self.operands(tag).nth(1).and_then(|ty| self.class_of_type(ty)).unwrap_or(0);
        // A tag that is written in place has no number.
        self.classes.extend((!tag.text().is_empty()).then_some((tag.text(), class)));
        class
    }

    /// A scalar type is a name, a parent and perhaps an offset. It shares the class of its ancestor just below `char`.
    fn class_of_type(&self, mut ty: Cursor<'a>) -> Option<u16> {
        for _ in 0..MOST_TYPE_DEPTH {
            let mut operands = self.operands(ty);
            let (name, parent) = (operands.next()?.text(), operands.next().filter(|_| operands.nth(1).is_none())?);
            let part = match (name, self.operands(parent).next()?.text()) {
                (b"vtable pointer", b"Simple C++ TBAA") => return Some(VIRTUAL_TABLE_CLASS),
                (b"bool" | b"_Bool", b"omnipotent char") => return Some(BOOL_CLASS),
                (b"short", b"omnipotent char") => I16,
                (b"int", b"omnipotent char") => I32,
                (b"long" | b"long long", b"omnipotent char") => I64,
                (b"__int128", b"omnipotent char") => I128,
                (b"float", b"omnipotent char") => F32,
                (b"double", b"omnipotent char") => F64,
                (b"long double", b"omnipotent char") => self.target.info().long_double,
                (b"any pointer", b"omnipotent char") => PTR,
                _ => {
                    ty = parent;
                    continue;
                }
            };
            return Some(part.to_bits() as u16);
        }
        None
    }

    /// The value of a specialised node's field.
    pub(crate) fn field(&self, node: &[u8], name: &str) -> Option<Cursor<'a>> {
        let mut cursor = self.nodes.get(node)?.ahead().ahead();
        while !cursor.starts_line() {
            if cursor.kind() == Kind::Label && cursor.text() == name.as_bytes() {
                return Some(cursor.ahead());
            }
            cursor.skip_item().ok()?;
        }
        None
    }

    /// What a specialised node is, such as `DIFile`.
    pub(crate) fn kind(&self, node: &[u8]) -> Option<&'a [u8]> {
        self.nodes.get(node).map(Cursor::text)
    }

    /// Every node of a kind, in no order.
    pub(crate) fn all_of(&self, kind: &[u8]) -> impl Iterator<Item = &'a [u8]> {
        self.nodes.iter().filter(move |(_, definition)| definition.text() == kind).map(|(&node, _)| node)
    }

    /// The node that a field names.
    pub(crate) fn node(&self, node: &[u8], name: &str) -> Option<&'a [u8]> {
        self.field(node, name).filter(|value| value.kind() == Kind::Metadata).map(|value| value.text())
    }

    /// The nodes of the list that a field names. Each `null` is a node that does not exist.
    pub(crate) fn list(&self, node: &[u8], name: &str) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.field(node, name).map(|list| self.operands(list)).into_iter().flatten().map(|operand| operand.text())
    }

    pub(crate) fn number<T: std::str::FromStr + TryFrom<u64>>(&self, node: &[u8], name: &str) -> Option<T> {
        self.field(node, name)?.number().ok()
    }

    pub(crate) fn word(&self, node: &[u8], name: &str) -> &'a str {
        self.field(node, name).map_or("", |value| value.word())
    }

    pub(crate) fn text(&self, node: &[u8], name: &str) -> String {
        let bytes = self.field(node, name).map(|value| unescape(value.text())).unwrap_or_default();
        String::from_utf8_lossy(&bytes).replace('\0', "")
    }

    pub(crate) fn has_flag(&self, node: &[u8], flag: &str) -> bool {
        let after = |flag: &Cursor<'a>| flag.ahead().is("|").then(|| flag.ahead().ahead());
        std::iter::successors(self.field(node, "flags"), after).any(|each| each.is(flag))
    }

    pub(crate) fn path(&self, file: &[u8]) -> String {
        std::path::Path::new(&self.text(file, "directory")).join(self.text(file, "filename")).display().to_string()
    }

    /// The numbers of `!{!"branch_weights", i32 1, i32 2000}`.
    pub(crate) fn weights(&self, node: &[u8]) -> Vec<u32> {
        let mut weights = Vec::new();
        let Some(mut cursor) = self.nodes.get(node).map(|cursor| cursor.ahead().ahead()) else { return weights };
        if cursor.advance() == b"branch_weights" {
            while !cursor.starts_line() {
                if cursor.advance() == b"i32" {
                    weights.push(cursor.number::<i64>().map_or(0, |weight| weight as u32));
                }
            }
        }
        weights
    }
}
