//! The two kinds of metadata that carry over: source locations and branch weights.

use crate::tokens::{Cursor, Kind, unescape};
use hashbrown::HashMap;

/// Where each numbered node's definition starts.
#[derive(Default)]
pub(crate) struct Metadata<'a> {
    nodes: HashMap<&'a [u8], Cursor<'a>>,
}

/// A line and column, in the file that a `DIFile` node names.
pub(crate) struct Position<'a> {
    pub(crate) file: &'a [u8],
    pub(crate) line: u32,
    pub(crate) column: u32,
}

// Metadata never changes what a program does, so whatever is missing or malformed in it is simply not carried over.
impl<'a> Metadata<'a> {
    pub(crate) fn define(&mut self, name: &'a [u8], mut definition: Cursor<'a>) {
        definition.eat("distinct");
        self.nodes.insert(name, definition);
    }

    /// The value of a specialised node's field.
    fn field(&self, node: &[u8], name: &str) -> Option<Cursor<'a>> {
        let mut cursor = self.nodes.get(node)?.ahead().ahead();
        while !cursor.starts_line() {
            if cursor.kind() == Kind::Label && cursor.text() == name.as_bytes() {
                return Some(cursor.ahead());
            }
            cursor.skip_item().ok()?;
        }
        None
    }

    pub(crate) fn position(&self, location: &[u8]) -> Option<Position<'a>> {
        let number = |name: &str| self.field(location, name)?.number().ok();
        let file = self.field(self.field(location, "scope")?.text(), "file")?.text();
        Some(Position { file, line: number("line").filter(|&line| line != 0)?, column: number("column").unwrap_or(0) })
    }

    pub(crate) fn path(&self, file: &[u8]) -> String {
        let part = |name: &str| {
            self.field(file, name).map(|cursor| String::from_utf8_lossy(&unescape(cursor.text())).into_owned())
        };
        std::path::Path::new(&part("directory").unwrap_or_default())
            .join(part("filename").unwrap_or_default())
            .display()
            .to_string()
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
