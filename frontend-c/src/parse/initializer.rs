//! Initialisers.
//!
//! A cursor, which is a stack of the aggregates being filled, finds the part that each expression belongs to, whether by
//! position, by designator or through omitted braces. The result is a flat sequence of [`Item`]s. Those of a static
//! object are written into its bytes at once, and their expressions dropped, so a large table costs only its size.

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::declarator::Naming;
use super::specifiers::Storage;
use super::{Parsed, Parser, warnings};
use crate::ast::{
    Definition, Expr, ExprKind, Flags, Global, GlobalId, Image, Initializer, Item, Linkage, Local, LocalId,
};
use crate::source::Position;
use crate::token::{Token, TokenKind as T};
use crate::types::{Kind, Length, MAX_SIZE, Qualifiers, Type};

/// How far into an object, in bytes, a value other than zero can be put.
const MAX_INITIALIZED: u64 = 1 << 31;
/// The most copies that ranges can make of one value in an automatic object.
const MAX_AUTOMATIC_COPIES: u64 = 1 << 22;

/// Where the items go.
#[derive(Default)]
struct Sink {
    /// Present for a static object.
    image: Option<Image>,
    /// Whether it is `constexpr`, so that no conversion may change a value.
    is_exact: bool,
    items: Vec<Item>,
    /// The end of the furthest item. One that starts before it may override another.
    extent: u64,
    /// The count and stride of each range designator in force.
    ranges: Vec<(u64, u64)>,
    /// Which member each union holds, by its offset and type.
    unions: HashMap<(u64, Type), u64>,
}

/// An aggregate being filled, and the number of its current element or member.
#[derive(Clone, Copy)]
struct Frame {
    ty: Type,
    offset: u64,
    index: u64,
}

type Cursor = SmallVec<[Frame; 4]>;

impl Parser<'_> {
    /// Parses the initialiser of an automatic object, which may complete its type.
    pub(super) fn local_initializer(&mut self, local: LocalId) -> Parsed<Initializer> {
        let (ty, position) = (self.unit[local].ty, self.token.position);
        if !self.at(T::LeftBrace) && !self.types().is_array(ty) {
            let value = self.value()?;
            return self.assignable(value, ty, "initialisation").map(Initializer::Value);
        }
        if self.types().has_variable_size(ty) {
            if !(self.at(T::LeftBrace) && self.peek().kind == T::RightBrace) {
                return Err(self.error(position, "the only initialiser of a variable-length array is '{}'"));
            }
            self.advance();
            self.advance();
            return Ok(Initializer::Items(Vec::new()));
        }
        let mut sink = Sink::default();
        let ty = self.initializer(&mut sink, ty)?;
        self.unit[local].ty = ty;
        if sink.extent > self.types().bytes(ty) {
            return Err(self.error(position, "only a static object's flexible array member can be initialised"));
        }
        Ok(match sink.items[..] {
            [Item { value: Some(value), ty: whole, .. }] if whole == ty && !self.types().is_array(ty) => {
                Initializer::Value(value)
            }
            _ => Initializer::Items(sink.items),
        })
    }

    /// Initialises an automatic `constexpr` object from a static twin, which constant expressions read in its place.
    pub(super) fn constexpr_initializer(&mut self, local: LocalId, parsed: Option<Expr>) -> Parsed<Initializer> {
        let (ty, position) = (self.unit[local].ty, self.unit[local].position);
        if parsed.is_none() {
            self.expect(T::Equal)?;
        }
        let twin = self.unit.add(Global { flags: Flags::CONSTEXPR, ..Global::new(None, ty, position, Linkage::None) });
        self.static_initializer(twin, parsed)?;
        let ty = self.unit[twin].ty;
        (self.unit[local].ty, self.unit[local].twin) = (ty, Some(twin));
        let object = self.node(ExprKind::Global(twin), ty, position);
        if self.types().is_array(ty) {
            return Ok(Initializer::Items(vec![Item { value: Some(object), ..Item::at(0, ty) }]));
        }
        self.rvalue(object).map(Initializer::Value)
    }

    /// Defines a static object by the initialiser that is next, or by one already parsed.
    pub(super) fn static_initializer(&mut self, global: GlobalId, parsed: Option<Expr>) -> Parsed<()> {
        let Global { ty, flags, position, .. } = self.unit[global];
        let mut sink = Sink { image: Some(Image::default()), is_exact: flags.has(Flags::CONSTEXPR), ..Sink::default() };
        let element = self.types().innermost(ty);
        if sink.is_exact && (self.types().contains_volatile(ty) || element.is_atomic() || element.is_restrict()) {
            return Err(self.error(position, format!("a 'constexpr' object cannot have the type {}", self.show(ty))));
        }
        let was_static = std::mem::replace(&mut self.in_static_initializer, true);
        match parsed {
            Some(value) => self.store(&mut sink, Item::at(0, ty), value)?,
            None => self.unit[global].ty = self.initializer(&mut sink, ty)?,
        }
        self.in_static_initializer = was_static;
        let image = Image { extent: sink.extent, ..sink.image.unwrap_or_default() };
        self.unit[global].definition = Definition::Data(Box::new(image));
        Ok(())
    }

    /// Parses `(static type){...}` and its like from the first storage class.
    #[cold]
    pub(super) fn stored_compound_literal(&mut self, position: Position) -> Parsed<Expr> {
        let specifiers = self.specifiers(Default::default())?;
        let mut ty = self.declarator(&specifiers, Naming::Abstract)?.ty;
        self.expect(T::RightParen)?;
        let (mut flags, is_static) = (specifiers.attributes.flags, specifiers.storage == Storage::Static);
        let lacks_static = flags.has(Flags::THREAD_LOCAL) && !is_static && self.scopes.depth() > 0;
        if matches!(specifiers.storage, Storage::Typedef | Storage::Extern) || lacks_static || !self.at(T::LeftBrace) {
            return Err(self.error(position, "this storage class is not allowed here"));
        }
        if specifiers.is_constexpr {
            (ty, flags) = (self.unit.types.qualify(ty, Qualifiers::CONST), flags | Flags::CONSTEXPR);
        }
        let is_stored = is_static || flags.has(Flags::CONSTEXPR | Flags::THREAD_LOCAL);
        self.compound_literal(ty, is_stored.then_some(flags | Flags::MAY_CHANGE), position)
    }

    /// Parses the braces of `(type){...}`. With `stored`, the object is not automatic, and has those flags.
    pub(super) fn compound_literal(&mut self, ty: Type, stored: Option<Flags>, position: Position) -> Parsed<Expr> {
        if self.types().size(ty).is_none() && !self.types().is_flexible(ty) {
            return Err(self.error(position, format!("a compound literal cannot have the type {}", self.show(ty))));
        }
        let is_outside = self.function.current.is_none() && self.scopes.depth() == 0;
        if is_outside || self.in_static_initializer || stored.is_some() {
            let flags = stored.unwrap_or_default();
            let global = self.unit.add(Global { flags, ..Global::new(None, ty, position, Linkage::None) });
            self.static_initializer(global, None)?;
            return Ok(self.node(ExprKind::Global(global), self.unit[global].ty, position));
        }
        let local = self.unit.add(Local::new(None, ty, position));
        let initializer = self.local_initializer(local)?;
        let kind = ExprKind::Literal(local, self.unit.add(initializer));
        Ok(self.node(kind, self.unit[local].ty, position))
    }

    /// Parses a whole initialiser, and returns the object's type with any unknown length filled in.
    fn initializer(&mut self, sink: &mut Sink, ty: Type) -> Parsed<Type> {
        let position = self.token.position;
        let count = if self.at(T::LeftBrace) {
            self.braces(sink, Item::at(0, ty))?
        } else {
            let value = self.assignment()?;
            if self.types().is_array(ty) && !self.initializes_whole(ty, value) {
                return Err(self.error(
                    position,
                    format!("{} is initialised by a list in braces or a fitting string", self.show(ty)),
                ));
            }
            self.store(sink, Item::at(0, ty), value)?;
            self.array_length_of(value)
        };
        match self.types().kind(ty) {
            Kind::Array(element, Length::Unknown) => self.array_of(element, Length::Fixed(count), position),
            _ => Ok(ty),
        }
    }

    fn array_length_of(&self, value: Expr) -> u64 {
        if let Kind::Array(_, Length::Fixed(count)) = self.types().kind(self.ty(value)) { count } else { 0 }
    }

    /// Whether an expression is a value for all of an object, rather than for its first part.
    #[inline]
    fn initializes_whole(&self, ty: Type, value: Expr) -> bool {
        let (types, from) = (self.types(), self.ty(value));
        match types.kind(ty) {
            Kind::Array(element, _) if matches!(self.unit[value].kind, ExprKind::String(_)) => {
                types.is_integer(element)
                    && types.kind(element) != Kind::Bool
                    && types.size(element) == types.size(types.innermost(from))
            }
            Kind::Array(..) => {
                let is_literal =
                    matches!(self.unit[value].kind, ExprKind::Global(global) if self.unit[global].name.is_none());
                is_literal && types.compatible(ty, from)
            }
            Kind::Record(_) => types.base(ty) == types.base(from),
            Kind::Vector(..) => types.is_vector(from),
            _ => true,
        }
    }

    /// Parses a list in braces for one part of the object, and returns how many elements it covers.
    fn braces(&mut self, sink: &mut Sink, whole: Item) -> Parsed<u64> {
        self.descend()?;
        self.open_brace()?;
        self.clear(sink, whole)?;
        let mut cursor: Cursor = smallvec::smallvec![Frame { ty: whole.ty, offset: whole.offset, index: 0 }];
        let mut count = 0;
        while !self.at(T::RightBrace) {
            let (ranges, expressions) = (sink.ranges.len(), self.unit.expressions.len());
            let mut skips = SmallVec::<[(usize, u64); 1]>::new();
            let is_designated =
                self.at(T::Dot) || self.at(T::LeftBracket) || self.at(T::Identifier) && self.peek().kind == T::Colon;
            if is_designated {
                self.designators(sink, &mut cursor, &mut skips)?;
            }
            let string_length = self.element(sink, &mut cursor, whole, count == 0 && !is_designated)?;
            // A range goes on from its last element.
            for (level, skip) in skips {
                cursor[level].index += skip;
                let distance = skip * self.types().bytes(self.element_type(cursor[level].ty));
                cursor[level + 1..].iter_mut().for_each(|frame| frame.offset += distance);
            }
            count = count.max(string_length.unwrap_or(cursor[0].index.saturating_add(1)));
            self.step(&mut cursor);
            sink.ranges.truncate(ranges);
            if sink.image.is_some() {
                self.unit.expressions.truncate(expressions);
            }
            if !self.eat(T::Comma) {
                break;
            }
        }
        self.close_brace()?;
        self.depth -= 1;
        Ok(count)
    }

    fn element_type(&self, array: Type) -> Type {
        if let Kind::Array(element, _) = self.types().kind(array) { element } else { array }
    }

    /// Parses one value or inner list. If that fills all of `whole`, returns the number of its elements.
    fn element(&mut self, sink: &mut Sink, cursor: &mut Cursor, whole: Item, is_first: bool) -> Parsed<Option<u64>> {
        let position = self.token.position;
        let value = if self.at(T::LeftBrace) { None } else { Some(self.assignment()?) };
        let is_string = |value: Expr| matches!(self.unit[value].kind, ExprKind::String(_));
        if let Some(value) = value
            && is_first
            && (is_string(value) || self.types().is_vector(whole.ty))
            && self.initializes_whole(whole.ty, value)
        {
            self.store(sink, whole, value)?;
            cursor[0].index = u64::MAX;
            return Ok(Some(self.array_length_of(value)));
        }
        loop {
            let Some(mut target) = self.current_part(sink, cursor, whole)? else {
                self.warn(
                    warnings::EXCESS_INITIALIZERS,
                    position,
                    format!("more initialisers than {} has room for", self.show(whole.ty)),
                );
                if value.is_none() {
                    self.skip_braces()?;
                }
                return Ok(None);
            };
            if self.types().has_big_endian {
                let record = cursor.iter().rev().find_map(|frame| self.types().record(frame.ty));
                target.is_reversed = record.map_or(whole.is_reversed, |record| record.is_big_endian);
            }
            match value {
                None => return self.braces(sink, target).map(|_| None),
                Some(value) if self.initializes_whole(target.ty, value) => {
                    return self.store(sink, target, value).map(|()| None);
                }
                // A part with nothing in it takes the value and drops it, as in GCC.
                Some(_) if self.types().size(target.ty) == Some(0) => return Ok(None),
                Some(_) => cursor.push(Frame { ty: target.ty, offset: target.offset, index: 0 }),
            }
        }
    }

    fn skip_braces(&mut self) -> Parsed<()> {
        let outside = self.open_braces;
        loop {
            match self.token.kind {
                T::LeftBrace => _ = self.open_brace()?,
                T::RightBrace | T::End => _ = self.close_brace()?,
                _ => _ = self.advance(),
            }
            if self.open_braces == outside {
                return Ok(());
            }
        }
    }

    /// Moves past the current part.
    fn step(&self, cursor: &mut Cursor) {
        if let Some(frame) = cursor.last_mut() {
            let is_union = self.types().record(frame.ty).is_some_and(|record| record.is_union);
            frame.index = if is_union { u64::MAX } else { frame.index.saturating_add(1) };
        }
    }

    /// The part that the cursor is at, after leaving any inner aggregates that are full. `None` if `whole` is full.
    fn current_part(&mut self, sink: &mut Sink, cursor: &mut Cursor, whole: Item) -> Parsed<Option<Item>> {
        while let Some(frame) = cursor.last_mut() {
            let types = self.types();
            let Frame { ty, offset, index } = *frame;
            let nth = |element: Type, count| {
                (index < count).then(|| Item::at(offset + index * types.bytes(element), element))
            };
            let found = match types.kind(ty) {
                Kind::Array(element, Length::Fixed(count)) => nth(element, count),
                Kind::Array(element, _) => nth(element, MAX_SIZE / types.bytes(element).max(1)),
                Kind::Vector(lane, count) => nth(lane, count.into()),
                Kind::Complex(component) if index == 1 => nth(component, 2),
                Kind::Record(_) => match types.fields(ty).get(index as usize).copied() {
                    Some(field) if field.is_padding() => {
                        frame.index += 1;
                        continue;
                    }
                    Some(field) => {
                        if field.in_union && sink.unions.insert((offset, ty), index) != Some(index) {
                            self.clear(sink, Item::at(offset, ty))?;
                        }
                        Some(Item { bits: field.bits, ..Item::at(offset + field.offset, field.ty) })
                    }
                    None => None,
                },
                _ => (index == 0).then_some(whole),
            };
            if found.is_some() || cursor.len() == 1 {
                return Ok(found);
            }
            cursor.pop();
            self.step(cursor);
        }
        Ok(None)
    }

    /// Parses designators and their `=`. For each range, `skips` gets its level and how far it goes past its start.
    fn designators(
        &mut self,
        sink: &mut Sink,
        cursor: &mut Cursor,
        skips: &mut SmallVec<[(usize, u64); 1]>,
    ) -> Parsed<()> {
        cursor.truncate(1);
        if self.at(T::Identifier) {
            let name = self.advance();
            self.advance();
            return self.designate_member(sink, cursor, name);
        }
        loop {
            if self.eat(T::Dot) {
                let name = self.expect(T::Identifier)?;
                self.designate_member(sink, cursor, name)?;
            } else {
                let level = cursor.len() - 1;
                let (first, last) = self.index_designator(cursor[level].ty)?;
                cursor[level].index = first;
                if last > first {
                    sink.ranges.push((last - first + 1, self.types().bytes(self.element_type(cursor[level].ty))));
                    skips.push((level, last - first));
                }
            }
            if !self.at(T::Dot) && !self.at(T::LeftBracket) {
                self.eat(T::Equal);
                return Ok(());
            }
            self.enter_part(sink, cursor)?;
        }
    }

    fn enter_part(&mut self, sink: &mut Sink, cursor: &mut Cursor) -> Parsed<()> {
        let inner = self.current_part(sink, cursor, Item::at(cursor[0].offset, cursor[0].ty))?;
        cursor.extend(inner.map(|inner| Frame { ty: inner.ty, offset: inner.offset, index: 0 }));
        Ok(())
    }

    fn designate_member(&mut self, sink: &mut Sink, cursor: &mut Cursor, name: Token) -> Parsed<()> {
        loop {
            let level = cursor.len() - 1;
            let field = self.find_member(cursor[level].ty, name)?;
            cursor[level].index = self.types().field_number(cursor[level].ty, field) as u64;
            if self.types().field(field).name.is_some() {
                return Ok(());
            }
            self.enter_part(sink, cursor)?;
        }
    }

    fn index_designator(&mut self, array: Type) -> Parsed<(u64, u64)> {
        let position = self.advance().position;
        let first = self.count()?;
        let last = if self.eat(T::Ellipsis) { self.count()? } else { first };
        self.expect(T::RightBracket)?;
        let count = match self.types().kind(array) {
            Kind::Array(_, Length::Fixed(count)) => count,
            Kind::Array(element, _) => MAX_SIZE / self.types().bytes(element).max(1),
            _ => return Err(self.error(position, format!("an index cannot designate a part of {}", self.show(array)))),
        };
        if last < first {
            return Err(self.error(position, "the range of indices is empty"));
        }
        if last >= count {
            return Err(self.error(position, format!("the index {last} is past the end of {}", self.show(array))));
        }
        Ok((first, last))
    }

    /// Zeroes a part that is being initialised anew, if anything may be there.
    fn clear(&mut self, sink: &mut Sink, target: Item) -> Parsed<()> {
        if target.offset < sink.extent && target.bits.is_none() { self.put(sink, target) } else { Ok(()) }
    }

    fn store(&mut self, sink: &mut Sink, mut target: Item, value: Expr) -> Parsed<()> {
        let value = if self.types().is_array(target.ty) {
            let (room, length) = (self.types().size(target.ty), self.types().bytes(self.ty(value)));
            if room.is_some_and(|room| room + self.types().bytes(self.element_type(target.ty)) < length) {
                let message = format!("the string is too long for {}", self.show(target.ty));
                self.warn(warnings::EXCESS_INITIALIZERS, self.unit[value].position, message);
            }
            if target.is_reversed && self.types().bytes(self.element_type(target.ty)) > 1 {
                return Err(self.unsupported(self.unit[value].position, "a wide string in a big-endian record"));
            }
            if room.is_none() {
                target.ty = self.ty(value);
            }
            value
        } else {
            let value = self.rvalue(value)?;
            if sink.is_exact && self.types().is_scalar(target.ty) && !self.unit.is_exact_as(value, target.ty) {
                let (ty, position) = (self.show(target.ty.unqualified()), self.unit[value].position);
                let wanted = if self.types().is_pointer(target.ty) { "be null" } else { "keep its value" };
                return Err(self.error(position, format!("the initialiser of a 'constexpr' {ty} must {wanted}")));
            }
            self.assignable(value, target.ty, "initialisation")?
        };
        self.put(sink, Item { value: Some(value), ..target })
    }

    /// Sends an item to the sink, once for each combination of the ranges in force.
    fn put(&mut self, sink: &mut Sink, mut item: Item) -> Parsed<()> {
        if sink.ranges.is_empty() {
            return self.put_once(sink, item);
        }
        let copies = sink.ranges.iter().fold(1u64, |copies, range| copies.saturating_mul(range.0));
        let most = if sink.image.is_some() { MAX_INITIALIZED } else { MAX_AUTOMATIC_COPIES };
        if copies > most {
            return Err(self.error(self.previous, format!("a range initialises more than the limit of {most} parts")));
        }
        // The value is computed once: the first copy keeps it for the others.
        let mut later = item.value;
        let is_computed = |value| self.unit.constant(value).is_none() && !self.types().is_array(item.ty);
        if let Some(value) = item.value.filter(|&value| sink.image.is_none() && is_computed(value)) {
            let (local, assignment) = self.temporary(value);
            (item.value, later) = (Some(assignment), Some(self.read_local(local)));
        }
        for copy in 0..copies {
            let place = |(offset, rest): (u64, u64), &(count, stride): &(u64, u64)| {
                (offset + rest % count * stride, rest / count)
            };
            let (offset, _) = sink.ranges.iter().rev().fold((item.offset, copy), place);
            self.put_once(sink, Item { offset, ..item })?;
            item.value = later;
        }
        Ok(())
    }

    fn put_once(&mut self, sink: &mut Sink, item: Item) -> Parsed<()> {
        let end = item.offset + item.size(self.types());
        if item.value.is_some() {
            sink.extent = sink.extent.max(end);
        }
        let Some(image) = &mut sink.image else {
            sink.items.push(item);
            return Ok(());
        };
        let position = item.value.map_or(self.previous, |value| self.unit[value].position);
        if end > MAX_INITIALIZED && item.value.is_some_and(|value| self.unit.constant(value) != Some(0)) {
            return Err(
                self.error(position, format!("an initialiser reaches past the limit of {MAX_INITIALIZED} bytes"))
            );
        }
        if !self.unit.write_item(image, item) {
            let object = if sink.is_exact { "'constexpr'" } else { "static" };
            return Err(self.error(position, format!("the initialiser of a {object} object must be constant")));
        }
        Ok(())
    }
}
