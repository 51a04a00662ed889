//! Nodes of metadata: lists, and the descriptions of a program for debuggers.

use super::Read;
use super::metadata::{Item, Metadata};
use super::stream::signed;
use super::text::{flags, put, wide_integer};
use super::values::Values;
use gimli::constants::{DwAte, DwLang, DwOp, DwTag};

pub(super) const LOCATION: u64 = 7;

/// How a field is kept.
#[derive(Clone, Copy)]
enum Form {
    /// Nothing reads it.
    Unused,
    Number,
    /// An item's number plus one, or zero for none.
    Reference,
    /// The same, where a constant is written bare.
    Bound,
    /// A number, or a bound if the record's first field has one of these bits.
    Size(u64),
    /// An item's number.
    Required,
    Truth,
    Tag,
    Encoding,
    Language,
    Flags,
    FunctionFlags,
    Emission,
}
use Form::*;

type Fields = &'static [(&'static str, Form)];

const SKIP: (&str, Form) = ("", Unused);
const NAME: (&str, Form) = ("name", Reference);
const FILE: (&str, Form) = ("file", Reference);
const LINE: (&str, Form) = ("line", Number);
const SCOPE: (&str, Form) = ("scope", Reference);
const TYPE: (&str, Form) = ("type", Reference);
const TAG: (&str, Form) = ("tag", Tag);
const FLAGS: (&str, Form) = ("flags", Flags);
const ALIGN: (&str, Form) = ("align", Number);
const BASE: (&str, Form) = ("baseType", Reference);
const LINKAGE_NAME: (&str, Form) = ("linkageName", Reference);

/// A kind of node, with the fields after the first. Those at the end that nothing reads are left out.
#[rustfmt::skip]
fn layout(code: u64) -> (&'static str, Fields) {
    match code {
        LOCATION => ("DILocation", &[LINE, ("column", Number), ("scope", Required), ("inlinedAt", Reference)]),
        13 => ("DISubrange", &[("count", Bound), ("lowerBound", Bound), ("upperBound", Bound), ("stride", Bound)]),
        15 => ("DIBasicType", &[TAG, NAME, ("size", Size(2)), ALIGN, ("encoding", Encoding), FLAGS]),
        16 => ("DIFile", &[("filename", Reference), ("directory", Reference)]),
        17 => ("DIDerivedType", &[
            TAG, NAME, FILE, LINE, SCOPE, BASE, ("size", Size(2)), ALIGN, ("offset", Size(2)), FLAGS, ("extraData", Reference),
        ]),
        18 => ("DICompositeType", &[
            TAG, NAME, FILE, LINE, SCOPE, BASE, ("size", Size(4)), ALIGN, ("offset", Size(4)), FLAGS, ("elements", Reference),
            SKIP, SKIP, ("templateParams", Reference), ("identifier", Reference), ("discriminator", Reference),
        ]),
        19 => ("DISubroutineType", &[FLAGS, ("types", Reference)]),
        20 => ("DICompileUnit", &[
            ("language", Language), FILE, ("producer", Reference), ("isOptimized", Truth), SKIP, SKIP, SKIP,
            ("emissionKind", Emission), ("enums", Reference), ("retainedTypes", Reference), SKIP, ("globals", Reference),
        ]),
        21 => ("DISubprogram", &[
            SCOPE, NAME, LINKAGE_NAME, FILE, LINE, TYPE, ("scopeLine", Number), SKIP, ("spFlags", FunctionFlags), SKIP, FLAGS,
            ("unit", Reference), ("templateParams", Reference), ("declaration", Reference), ("retainedNodes", Reference),
        ]),
        22 => ("DILexicalBlock", &[SCOPE, FILE, LINE, ("column", Number)]),
        23 => ("DILexicalBlockFile", &[SCOPE, FILE, ("discriminator", Number)]),
        24 => ("DINamespace", &[SCOPE, NAME]),
        25 => ("DITemplateTypeParameter", &[NAME, TYPE]),
        26 => ("DITemplateValueParameter", &[TAG, NAME, TYPE]),
        27 => ("DIGlobalVariable", &[SCOPE, NAME, LINKAGE_NAME, FILE, LINE, TYPE, ("isLocal", Truth), ("isDefinition", Truth)]),
        28 => ("DILocalVariable", &[SCOPE, NAME, FILE, LINE, TYPE, ("arg", Number), FLAGS, ALIGN]),
        37 => ("DIGlobalVariableExpression", &[("var", Reference), ("expr", Reference)]),
        40 => ("DILabel", &[SCOPE, NAME, FILE, LINE]),
        // Debugging information changes no program, so a kind from a later LLVM does no harm.
        _ => ("GenericDINode", &[]),
    }
}

/// Appends a node's definition.
pub(super) fn write(out: &mut String, metadata: &Metadata, values: &Values, code: u64, fields: &[u64]) -> Read<()> {
    if let 3 | 5 = code {
        *out += "!{";
        metadata.write_list(out, values, fields.iter().map(|field| field.checked_sub(1)))?;
        *out += "}";
        return Ok(());
    }
    let (&first, rest) = fields.split_first().ok_or("a node of metadata is empty")?;
    if code == 14 {
        return write_enumerator(out, metadata, values, first, rest);
    }
    let (name, mut layout) = layout(code);
    // Before LLVM 11 a subrange's lower bound is a number, and for C's arrays zero.
    if code == 13 && first >> 1 < 2 {
        layout = &layout[..1];
    }
    put!(*out, "!{name}(");
    let mut separator = "";
    for (&(name, form), &field) in layout.iter().zip(rest) {
        let form = if let Size(bit) = form { [Number, Bound][usize::from(first & bit != 0)] } else { form };
        if matches!(form, Required | Truth | Emission) || field != 0 && !matches!(form, Unused) {
            put!(*out, "{}{name}: ", std::mem::replace(&mut separator, ", "));
            write_field(out, metadata, values, form, field)?;
        }
    }
    out.push(')');
    Ok(())
}

fn write_field(out: &mut String, metadata: &Metadata, values: &Values, form: Form, field: u64) -> Read<()> {
    let mut named = |name: Option<&str>| match name {
        Some(name) => *out += name,
        None => put!(*out, "{field}"),
    };
    match form {
        Unused | Number | Size(_) => named(None),
        Truth => named(Some(if field == 0 { "false" } else { "true" })),
        Tag => named(field.try_into().ok().and_then(|tag| DwTag(tag).static_string())),
        Encoding => named(field.try_into().ok().and_then(|encoding| DwAte(encoding).static_string())),
        Language => named(field.try_into().ok().and_then(|language| DwLang(language).static_string())),
        Emission => {
            named(["NoDebug", "FullDebug", "LineTablesOnly", "DebugDirectivesOnly"].get(field as usize).copied())
        }
        Flags => write_flags(
            out,
            "DIFlag",
            "- - FwdDecl - - - Artificial Explicit Prototyped - ObjectPointer Vector StaticMember - - - - - - BitField NoReturn",
            field,
        ),
        FunctionFlags => write_flags(out, "DISPFlag", "Virtual PureVirtual LocalToUnit Definition Optimized", field),
        Required => metadata.write(out, values, field)?,
        Reference | Bound => match (metadata.item(field - 1)?, form) {
            (Item::String(text), _) => values.budget.append(out, text)?,
            (&Item::Value(_, value), Bound) => values.write(out, value)?,
            _ => metadata.write(out, values, field - 1)?,
        },
    }
    Ok(())
}

/// Only the flags that have a name in the list are kept.
fn write_flags(out: &mut String, prefix: &str, names: &str, bits: u64) {
    let set = names.split(' ').enumerate().filter(|&(bit, name)| bits >> bit & 1 != 0 && name != "-");
    let words: Vec<String> = set.map(|(_, name)| format!("{prefix}{name}")).collect();
    if words.is_empty() { put!(*out, "{prefix}Zero") } else { *out += &words.join(" | ") }
}

/// The first field says whether it is unsigned, and whether its value comes last and in words, as from LLVM 11.
fn write_enumerator(out: &mut String, metadata: &Metadata, values: &Values, first: u64, rest: &[u64]) -> Read<()> {
    let (is_unsigned, &[second, name @ (1..), ref words @ ..]) = (first & 2 != 0, rest) else {
        *out += "!DIEnumerator()";
        return Ok(());
    };
    let (bits, words) = if first & 4 != 0 { (second, words) } else { (64, &[second][..]) };
    let value =
        wide_integer(words.iter().map(|&word| signed(word) as u64).collect(), bits.saturating_add(is_unsigned.into()))?;
    *out += "!DIEnumerator(name: ";
    write_field(out, metadata, values, Reference, name)?;
    put!(*out, ", value: {value}");
    flags(out, &[", isUnsigned: true"], is_unsigned.into());
    out.push(')');
    Ok(())
}

/// The text of a `DIExpression`.
pub(super) fn expression(mut fields: &[u64]) -> String {
    const OWN: [&str; 8] = [
        "DW_OP_LLVM_fragment",
        "DW_OP_LLVM_convert",
        "DW_OP_LLVM_tag_offset",
        "DW_OP_LLVM_entry_value",
        "DW_OP_LLVM_implicit_pointer",
        "DW_OP_LLVM_arg",
        "DW_OP_LLVM_extract_bits_sext",
        "DW_OP_LLVM_extract_bits_zext",
    ];
    let mut words = Vec::new();
    while let Some(&operation) = fields.split_off_first() {
        let standard = operation.try_into().ok().and_then(|operation| DwOp(operation).static_string());
        let name = standard.or(OWN.get(operation.wrapping_sub(0x1000) as usize).copied());
        words.push(name.map_or_else(|| operation.to_string(), String::from));
        let count = match operation {
            0x1000 | 0x1001 | 0x1006 | 0x1007 | 0x92 => 2,
            0x10 | 0x11 | 0x23 | 0x70..=0x90 | 0x94 | 0x1002 | 0x1003 | 0x1005 => 1,
            _ => 0,
        };
        words.extend(fields.split_off(..count).unwrap_or_default().iter().map(u64::to_string));
    }
    format!("!DIExpression({})", words.join(", "))
}
