//! The lines that declare globals, aliases and functions. They are written once all the module's tables are read.

use super::Read;
use super::attributes::{RESULT, write_convention};
use super::module::Module;
use super::text::{Quoted, alignment, entry, flags, pick, put};
use super::types::Shape;

/// The record of a symbol, less its name. Fields that an older writer leaves out are zero.
pub(super) struct Symbol {
    pub kind: Kind,
    /// Its number among the values.
    pub value: u64,
    pub fields: [u64; 18],
    /// Its metadata, as pairs of a kind and a node.
    pub attachments: Vec<u64>,
}

/// In the order of the text, which is also that in which those without names are numbered.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Global,
    Alias,
    Resolved,
    Function,
}

impl Symbol {
    pub fn has_body(&self) -> bool {
        self.kind == Kind::Function && self.fields[2] == 0
    }
}

fn write_linkage(out: &mut String, [linkage, is_local, visibility]: [u64; 3]) -> Read<()> {
    let word = match linkage {
        0 => "",
        2 => " appending",
        3 => " internal",
        7 => " extern_weak",
        8 => " common",
        9 => " private",
        12 => " available_externally",
        16 => " weak",
        17 => " weak_odr",
        18 => " linkonce",
        19 => " linkonce_odr",
        _ => return Err(format!("there is no linkage {linkage}")),
    };
    let is_implied = matches!(linkage, 3 | 9) || visibility != 0 && linkage != 7;
    let local = if is_local != 0 && !is_implied { " dso_local" } else { "" };
    put!(*out, "{word}{local}{}", pick(&["", " hidden", " protected"], visibility, "visibility")?);
    Ok(())
}

fn thread_model(number: u64) -> Read<&'static str> {
    const MODELS: [&str; 5] =
        ["", " thread_local", " thread_local(localdynamic)", " thread_local(initialexec)", " thread_local(localexec)"];
    pick(&MODELS, number, "model of thread-locals")
}

impl Module<'_> {
    /// Appends the line of anything but a function.
    pub(super) fn write_data(&self, out: &mut String, symbol: &Symbol) -> Read<()> {
        self.values.write(out, symbol.value)?;
        *out += " =";
        if symbol.kind == Kind::Global {
            self.write_global(out, symbol)?
        } else {
            self.write_alias(out, symbol)?
        }
        out.push('\n');
        Ok(())
    }

    fn write_global(&self, out: &mut String, symbol: &Symbol) -> Read<()> {
        let [ty, bits, contents, linkage, align, section, visibility, model, _, is_filled_later, _, comdat, rest @ ..] =
            symbol.fields;
        let [attributes, is_local, _, _, sanitizers, code_model] = rest;
        *out += if contents == 0 && linkage == 0 { " external" } else { "" };
        write_linkage(out, [linkage, is_local, visibility])?;
        *out += thread_model(model)?;
        if bits >> 2 != 0 {
            put!(*out, " addrspace({})", bits >> 2);
        }
        *out += if is_filled_later != 0 { " externally_initialized" } else { "" };
        *out += if bits & 1 != 0 { " constant " } else { " global " };
        match contents.checked_sub(1) {
            Some(contents) => self.values.write_typed(out, (ty, contents))?,
            None => self.values.write_type(out, ty)?,
        }
        self.write_placing(out, ",", section, comdat)?;
        let words =
            [", no_sanitize_address", ", no_sanitize_hwaddress", ", sanitize_memtag", ", sanitize_address_dyninit"];
        flags(out, &words, sanitizers);
        if let Some(model) = code_model.checked_sub(1) {
            put!(
                *out,
                ", code_model \"{}\"",
                pick(&["tiny", "small", "kernel", "medium", "large"], model, "code model")?
            );
        }
        alignment(out, align)?;
        self.metadata.write_attachments(out, &self.values, ", ", &symbol.attachments)?;
        self.attributes.write_own(out, &self.values, attributes)
    }

    fn write_alias(&self, out: &mut String, symbol: &Symbol) -> Read<()> {
        let ([ty, _, target, linkage, visibility, rest @ ..], is_alias) = (symbol.fields, symbol.kind == Kind::Alias);
        write_linkage(out, [linkage, rest[if is_alias { 3 } else { 0 }], visibility])?;
        put!(*out, "{} ", if is_alias { format!("{} alias", thread_model(rest[1])?) } else { " ifunc".into() });
        self.values.write_type(out, ty)?;
        *out += ", ";
        // An expression comes without its type.
        match self.values.plain_text(target) {
            Some(_) => self.values.write_typed(out, (self.values.type_of(target)?, target)),
            None => self.values.write(out, target),
        }
    }

    fn write_placing(&self, out: &mut String, comma: &str, section: u64, comdat: u64) -> Read<()> {
        if let Some(section) = section.checked_sub(1) {
            let name = Quoted(entry(&self.sections, section, "section")?);
            self.values.budget.append(out, &format!("{comma} section {name}"))?;
        }
        if let Some(comdat) = comdat.checked_sub(1) {
            self.values.budget.append(out, &format!("{comma} comdat({})", entry(&self.comdats, comdat, "comdat")?))?;
        }
        Ok(())
    }

    /// Appends a function's declaration, or all of its definition before the metadata.
    pub(super) fn write_function(&self, out: &mut String, symbol: &Symbol) -> Read<()> {
        let [ty, convention, _, linkage, attributes, align, section, visibility, collector, _, rest @ ..] =
            symbol.fields;
        let [prologue, _, comdat, prefix, personality, is_local, ..] = rest;
        let Shape::Function { result, parameters, is_variadic } = self.values.types.shape(ty)? else {
            return Err("a function has another type".into());
        };
        *out += if symbol.has_body() { "define" } else { "declare" };
        write_linkage(out, [linkage, is_local, visibility])?;
        write_convention(out, convention);
        self.attributes.write(out, &self.values, (attributes, RESULT), *result)?;
        out.push(' ');
        self.values.write_typed(out, (*result, symbol.value))?;
        out.push('(');
        for (index, &parameter) in (0..).zip(parameters.iter()) {
            *out += if index == 0 { "" } else { ", " };
            self.values.write_type(out, parameter)?;
            self.attributes.write(out, &self.values, (attributes, index + 1), parameter)?;
            if symbol.has_body() {
                put!(*out, " %{index}");
            }
        }
        *out += [[")", ")"], [", ...)", "...)"]][usize::from(*is_variadic)][usize::from(parameters.is_empty())];
        self.attributes.write_own(out, &self.values, attributes)?;
        self.write_placing(out, "", section, comdat)?;
        let comma = out.len();
        alignment(out, align)?;
        out.drain(comma..out.len().min(comma + 1));
        *out += if collector != 0 { " gc" } else { "" };
        for (word, value) in [(" prefix ", prefix), (" prologue ", prologue), (" personality ", personality)] {
            if let Some(value) = value.checked_sub(1) {
                *out += word;
                self.values.write_typed(out, (self.values.type_of(value)?, value))?;
            }
        }
        Ok(())
    }
}
