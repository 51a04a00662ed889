//! Prints a module's types and symbols.

use super::is_word_byte;
use super::{FunctionText, TEXT_VERSION};
use crate::{Attributes, Data, Global, Module, Shape, Symbol, SymbolData, SymbolKind};
use std::fmt::{self, Display, Formatter, Write};

/// Bytes in quotes. Anything but printable ASCII is a backslash and two hexadecimal digits.
pub(super) struct Quoted<'a>(pub(super) &'a [u8]);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        for &byte in self.0 {
            let is_plain = (b' '..=b'~').contains(&byte) && byte != b'"' && byte != b'\\';
            if is_plain { f.write_char(byte.into())? } else { write!(f, "\\{byte:02x}")? }
        }
        f.write_char('"')
    }
}

/// A symbol's `@name`. The verifier prints invalid modules too, so the handle may be out of range.
pub(super) struct Name<'a>(pub(super) &'a Module, pub(super) Symbol);

impl Display for Name<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self(module, symbol) = *self;
        match (symbol.index() < module.symbol_count()).then(|| module.symbol(symbol).name()) {
            Some(name) if name.bytes().all(is_word_byte) => write!(f, "@{name}"),
            Some(name) => write!(f, "@{}", Quoted(name.as_bytes())),
            None => write!(f, "@?{symbol}"),
        }
    }
}

/// ` + N`, ` - N`, or nothing for zero.
pub(super) struct Addend(pub(super) i64);

impl Display for Addend {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.0 {
            0 => Ok(()),
            addend => write!(f, " {} {}", if addend < 0 { '-' } else { '+' }, addend.unsigned_abs()),
        }
    }
}

pub(super) fn separated<W: Write, T>(
    out: &mut W,
    items: impl IntoIterator<Item = T>,
    mut write_item: impl FnMut(&mut W, T) -> fmt::Result,
) -> fmt::Result {
    items.into_iter().enumerate().try_for_each(|(index, item)| {
        out.write_str(if index == 0 { "" } else { ", " })?;
        write_item(out, item)
    })
}

/// The text form, which [`parse`](crate::parse) reads back.
impl Display for Module {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "luffer {TEXT_VERSION}\nmodule {}", Quoted(self.name.as_bytes()))?;
        if let Some(target) = self.target() {
            writeln!(f, "target {} {target}", Quoted(target.name.as_bytes()))?;
        }
        if self.pins_register {
            writeln!(f, "pins_register")?;
        }
        if let Some(language) = self.debug_language {
            writeln!(f, "language {language:#x}")?;
        }
        if self.is_host_code {
            writeln!(f, "host_code")?;
        }
        if self.hardening != Default::default() {
            writeln!(f, "hardening \"{}\"", self.hardening)?;
        }
        for line in self.assembly.split_inclusive('\n') {
            writeln!(f, "assembly {}", Quoted(line.as_bytes()))?;
        }
        for (ty, aggregate) in self.types.iter() {
            match &aggregate.shape {
                Shape::Array { element, length } => writeln!(f, "type {ty} = [{element}, {length}]")?,
                Shape::Struct(fields) => {
                    write!(f, "type {ty} = {{")?;
                    separated(f, fields, |f, field| write!(f, "{} at {}", field.ty, field.offset))?;
                    writeln!(f, "}} size {} align {}", aggregate.size, aggregate.alignment)?;
                }
            }
        }
        write_debug_items(f, self)?;
        for (symbol, _) in self.symbols() {
            match self.body(symbol) {
                Some(body) => write!(f, "\n{}", FunctionText::new(self, body))?,
                None => write_declaration(f, self, symbol).and_then(|()| writeln!(f))?,
            }
        }
        for (word, list) in [("constructor", &self.constructors), ("destructor", &self.destructors)] {
            for initializer in list {
                writeln!(f, "{word} {} priority {}", Name(self, initializer.function), initializer.priority)?;
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

/// A symbol's line, without a function's body.
pub(super) fn write_declaration(out: &mut impl Write, module: &Module, symbol: Symbol) -> fmt::Result {
    let (data, name) = (module.symbol(symbol), Name(module, symbol));
    match &data.kind {
        SymbolKind::Function { signature, attributes, .. } => {
            write!(out, "function {name} {}", module.signature(*signature))?;
            write_attributes(out, *attributes)?;
        }
        SymbolKind::Global(Global { ty, read_only, thread_local, .. }) => {
            write!(out, "global {name} {ty}")?;
            write_words(out, [(*read_only, "read_only"), (*thread_local, "thread_local")])?;
        }
        SymbolKind::Alias(target) => write!(out, "alias {name} of {}", Name(module, *target))?,
        SymbolKind::Label(function) => return write!(out, "label {name} of {}", Name(module, *function)),
        SymbolKind::Removed => {}
    }
    write_properties(out, data)?;
    data.global().and_then(|global| global.data.as_ref()).map_or(Ok(()), |data| write_data(out, module, data))
}

fn write_words<const COUNT: usize>(out: &mut impl Write, words: [(bool, &str); COUNT]) -> fmt::Result {
    words.iter().filter(|(is_set, _)| *is_set).try_for_each(|(_, word)| write!(out, " {word}"))
}

fn write_attributes(out: &mut impl Write, mut attributes: Attributes) -> fmt::Result {
    let Attributes { inlining, memory, features, result_parameter, .. } = attributes;
    write_words(
        out,
        [(inlining != Default::default(), inlining.name()), (memory != Default::default(), memory.name())],
    )?;
    attributes.switches().try_for_each(|(word, is_set)| write_words(out, [(*is_set, word)]))?;
    if features != Default::default() {
        write!(out, " features \"{features}\"")?;
    }
    if attributes.hardening != Default::default() {
        write!(out, " hardened \"{}\"", attributes.hardening)?;
    }
    result_parameter.map_or(Ok(()), |result| write!(out, " result {} align {}", result.index, result.alignment))?;
    for (word, &mut parameters) in attributes.parameter_sets() {
        (0..64).filter(|index| parameters >> index & 1 != 0).try_for_each(|index| write!(out, " {word} {index}"))?;
    }
    Ok(())
}

fn write_properties(out: &mut impl Write, data: &SymbolData) -> fmt::Result {
    let SymbolData { linkage, visibility, keep, retain, tls_model, .. } = *data;
    write_words(
        out,
        [(linkage != Default::default(), linkage.name()), (visibility != Default::default(), visibility.name())],
    )?;
    write_words(out, [(keep, "keep"), (retain, "retain"), (tls_model != Default::default(), tls_model.name())])?;
    for (word, set) in [("sanitize", data.sanitize), ("no_sanitize", data.no_sanitize)] {
        if !set.is_empty() {
            write!(out, " {word} \"{set}\"")?;
        }
    }
    data.debug.map_or(Ok(()), |id| write!(out, " debug {id}"))?;
    data.alignment.map_or(Ok(()), |alignment| write!(out, " align {alignment}"))?;
    for (word, text) in [("section", &data.section), ("group", &data.group), ("call_error", &data.call_error)] {
        text.as_ref().map_or(Ok(()), |text| write!(out, " {word} {}", Quoted(text.as_bytes())))?;
    }
    Ok(())
}

fn write_data(out: &mut impl Write, module: &Module, data: &Data) -> fmt::Result {
    let length = data.bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
    write!(out, " = {}", Quoted(&data.bytes[..length]))?;
    for address in &data.addresses {
        write!(out, ", {}{}", Name(module, address.symbol), Addend(address.addend))?;
        address.minus.map_or(Ok(()), |minus| write!(out, " minus {} size {}", Name(module, minus), address.size))?;
        write!(out, " at {}", address.offset)?;
    }
    Ok(())
}

fn write_debug_items(out: &mut impl Write, module: &Module) -> fmt::Result {
    for (id, item) in module.debug_items().iter() {
        write!(out, "debug {id} = {}", item.kind.name())?;
        if !item.name.is_empty() {
            write!(out, " {}", Quoted(item.name.as_bytes()))?;
        }
        item.parent.map_or(Ok(()), |parent| write!(out, " in {parent}"))?;
        item.ty.map_or(Ok(()), |ty| write!(out, " type {ty}"))?;
        item.size.map_or(Ok(()), |size| write!(out, " size {size}"))?;
        if item.value != 0 {
            write!(out, " value {}", item.value)?;
        }
        if let Some((file, line)) = item.source {
            write!(out, " at {}:{line}", Quoted(module.files()[file].as_bytes()))?;
        }
        writeln!(out)?;
    }
    Ok(())
}
