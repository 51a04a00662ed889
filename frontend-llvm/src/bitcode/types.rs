//! The table of types, each with its text and what the types of results are found from.

use super::Read;
use super::stream::Record;
use super::text::{Budget, Name, entry, put};
use hashbrown::HashMap;
use std::rc::Rc;

/// An index into the table.
pub(super) type Type = u64;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Shape {
    Void,
    Label,
    Metadata,
    Token,
    Integer(u64),
    Float(&'static str),
    /// Up to LLVM 16 it may say what it points to.
    Pointer(Option<Type>),
    Array(Type),
    Vector(u64, Type),
    Struct {
        members: Rc<[Type]>,
        is_packed: bool,
    },
    Function {
        result: Type,
        parameters: Rc<[Type]>,
        is_variadic: bool,
    },
    Other,
}

#[derive(Default)]
pub(super) struct Types {
    entries: Vec<(Shape, String)>,
    /// Those that only results have.
    made: HashMap<Shape, Type>,
    /// The name of the next struct.
    name: Vec<u8>,
    /// The definitions of the named ones.
    pub definitions: String,
}

impl Types {
    #[inline]
    pub fn shape(&self, ty: Type) -> Read<&Shape> {
        entry(&self.entries, ty, "type").map(|entry| &entry.0)
    }

    #[inline]
    pub fn write(&self, out: &mut String, ty: Type, budget: &Budget) -> Read<()> {
        budget.append(out, &entry(&self.entries, ty, "type")?.1)
    }

    /// The type of a member, an element or a lane.
    pub fn part(&self, ty: Type, index: u64) -> Read<Type> {
        match self.shape(ty)? {
            Shape::Struct { members, .. } => entry(members, index, "member").copied(),
            &Shape::Array(element) | &Shape::Vector(_, element) => Ok(element),
            _ => Err(format!("the type {ty} has no parts")),
        }
    }

    /// A type that the table may lack: `i1`, a vector of that or of pointers, or a pair.
    pub fn make(&mut self, shape: Shape, budget: &Budget) -> Read<Type> {
        if let Some(&known) = self.made.get(&shape) {
            return Ok(known);
        }
        let ty = self.entries.len() as Type;
        self.entries.push((shape.clone(), self.spell(&shape, budget)?));
        self.made.insert(shape, ty);
        Ok(ty)
    }

    /// A vector of `lane` if `like` is a vector, and otherwise `lane` itself.
    pub fn with_lanes_of(&mut self, like: Type, lane: Shape, budget: &Budget) -> Read<Type> {
        let lane = self.make(lane, budget)?;
        if let &Shape::Vector(count, _) = self.shape(like)? {
            self.make(Shape::Vector(count, lane), budget)
        } else {
            Ok(lane)
        }
    }

    fn spell(&self, shape: &Shape, budget: &Budget) -> Read<String> {
        let list = |types: &[Type]| {
            let mut text = String::new();
            for (index, &ty) in types.iter().enumerate() {
                text += if index == 0 { "" } else { ", " };
                self.write(&mut text, ty, budget)?;
            }
            Ok::<_, String>(text)
        };
        Ok(match shape {
            Shape::Void => "void".into(),
            Shape::Label => "label".into(),
            Shape::Metadata => "metadata".into(),
            Shape::Token => "token".into(),
            Shape::Integer(bits) => format!("i{bits}"),
            Shape::Float(name) => (*name).into(),
            Shape::Pointer(_) => "ptr".into(),
            Shape::Vector(count, lane) => format!("<{count} x {}>", list(&[*lane])?),
            Shape::Struct { members, is_packed: false } => format!("{{ {} }}", list(members)?),
            Shape::Struct { members, is_packed: true } => format!("<{{ {} }}>", list(members)?),
            Shape::Function { result, parameters, is_variadic } => {
                let more = [["", ""], [", ...", "..."]][usize::from(*is_variadic)][usize::from(parameters.is_empty())];
                format!("{} ({}{more})", list(&[*result])?, list(parameters)?)
            }
            &Shape::Array(element) => list(&[element])?,
            Shape::Other => "opaque".into(),
        })
    }

    /// Reads a record of the block of types. A type's parts come before it, unless it is a pointer.
    pub fn read(&mut self, record: &mut Record<'_>, budget: &Budget) -> Read<()> {
        let (code, first) = (record.code, record.optional().unwrap_or(0));
        let shape = match code {
            1 => return Ok(()),
            19 => {
                return record
                    .fields
                    .iter()
                    .try_for_each(|&byte| u8::try_from(byte).map(|byte| self.name.push(byte)))
                    .map_err(|_| "a character is not a byte".into());
            }
            2 => Shape::Void,
            3 => Shape::Float("float"),
            4 => Shape::Float("double"),
            5 => Shape::Label,
            7 => Shape::Integer(first),
            8 => Shape::Pointer(Some(first)),
            10 => Shape::Float("half"),
            11 => Shape::Array(record.next()?),
            12 => Shape::Vector(first, record.next()?),
            13 => Shape::Float("x86_fp80"),
            14 => Shape::Float("fp128"),
            15 => Shape::Float("ppc_fp128"),
            16 => Shape::Metadata,
            18 | 20 => Shape::Struct { members: record.rest().into(), is_packed: first != 0 },
            21 => Shape::Function { result: record.next()?, parameters: record.rest().into(), is_variadic: first != 0 },
            22 => Shape::Token,
            23 => Shape::Float("bfloat"),
            25 => Shape::Pointer(None),
            6 | 17 | 24 | 26 => Shape::Other,
            _ => return Err(format!("there is no kind of type {code}")),
        };
        let text = self.spell(&shape, budget)?;
        let text = match (code, record.optional().unwrap_or(0), first) {
            (6 | 20, ..) => self.define(&text),
            (8, space @ 1.., _) | (25, _, space @ 1..) => format!("ptr addrspace({space})"),
            (11, ..) => format!("[{first} x {text}]"),
            (12, 1.., _) => format!("<vscale x {}", &text[1..]),
            (17, ..) => "x86_mmx".into(),
            (24, ..) => "x86_amx".into(),
            (26, ..) => format!("target({})", super::text::Quoted(&std::mem::take(&mut self.name))),
            _ => text,
        };
        self.entries.push((shape, text));
        Ok(())
    }

    /// Gives the name of a new struct. The number keeps one with no name apart from all others.
    fn define(&mut self, body: &str) -> String {
        let name = std::mem::take(&mut self.name);
        let name = if name.is_empty() { format!("%{}", self.entries.len()) } else { format!("%{}", Name(&name)) };
        put!(self.definitions, "{name} = type {body}\n");
        name
    }
}
