//! Attributes: groups, each for a function, its result or one parameter, and the lists that declarations and calls name.

use super::Read;
use super::stream::Record;
use super::text::{Quoted, entry, pick, put};
use super::types::{Shape, Type};
use super::values::Values;
use hashbrown::HashMap;

/// The keywords, by their numbers from 1.
const NAMES: &str = "align alwaysinline byval inlinehint inreg minsize naked nest noalias nobuiltin nocapture noduplicate \
    noimplicitfloat noinline nonlazybind noredzone noreturn nounwind optsize readnone readonly returned returns_twice signext \
    alignstack ssp sspreq sspstrong sret sanitize_address sanitize_thread sanitize_memory uwtable zeroext builtin cold optnone \
    inalloca nonnull jumptable dereferenceable dereferenceable_or_null convergent safestack argmemonly swiftself swifterror \
    norecurse inaccessiblememonly inaccessiblemem_or_argmemonly allocsize writeonly speculatable strictfp sanitize_hwaddress \
    nocf_check optforfuzzing shadowcallstack speculative_load_hardening immarg willreturn nofree nosync sanitize_memtag \
    preallocated nomerge null_pointer_is_valid noundef byref mustprogress nocallback hot noprofile vscale_range swiftasync \
    nosanitize_coverage elementtype disable_sanitizer_instrumentation nosanitize_bounds allocalign allocptr allockind \
    presplitcoroutine fn_ret_thunk_extern skipprofile memory nofpclass optdebug writable coro_only_destroy_when_complete \
    dead_on_unwind range sanitize_numerical_stability initializes hybrid_patchable sanitize_realtime sanitize_realtime_blocking \
    coro_elide_safe noext nodivergencesource sanitize_type captures dead_on_return sanitize_alloc_token nocreateundeforpoison";

/// The place of a group that is for the function. The result's is 0, and the parameters' follow.
const FUNCTION: u64 = u32::MAX as u64;
pub(super) const RESULT: u64 = 0;

#[derive(Default)]
struct Group {
    place: u64,
    text: String,
    /// LLVM 8 leaves the type of `byval` to the pointer.
    lacks_type: bool,
}

pub(super) struct Attributes {
    names: Vec<&'static str>,
    groups: HashMap<u64, Group>,
    /// For each list, its places with their groups, in order.
    lists: Vec<Vec<(u64, u64)>>,
    /// The definitions of the groups for functions.
    pub definitions: String,
}

/// Passes over a width and two bounds. Those of a wide range come after their counts of words.
pub(super) fn skip_range(record: &mut Record<'_>) -> Read<()> {
    let bits = record.next()?;
    skip_bounds(record, bits)
}

fn skip_bounds(record: &mut Record<'_>, bits: u64) -> Read<()> {
    let count = if bits > 64 { record.next().map(|counts| (counts >> 32) + (counts & 0xffff_ffff))? } else { 2 };
    (0..count).try_for_each(|_| record.next().map(drop))
}

/// A string that a zero ends.
fn string(record: &mut Record<'_>) -> Read<Vec<u8>> {
    let bytes = record.some_bytes(record.rest().iter().take_while(|&&field| field != 0).count() as u64)?;
    record.next().map(|_| bytes)
}

/// Two bits for each kind of memory. The highest byte counts the kinds that were added before "all other".
fn write_memory(out: &mut String, bits: u64) {
    let access = |kind: u64| ["none", "read", "write", "readwrite"][(bits >> (2 * kind)) as usize & 3];
    let has_errno = bits >> 56 != 0;
    put!(*out, "({}, argmem: {}, inaccessiblemem: {}", access(2 + u64::from(has_errno)), access(0), access(1));
    if has_errno {
        put!(*out, ", errnomem: {}", access(2));
    }
    *out += ")";
}

/// Four bits for what escapes by the result, and above them four for what escapes otherwise.
fn write_captures(out: &mut String, bits: u64) {
    let list = |bits: u64| {
        let address = ["", "address_is_null", "address", "address"][bits as usize & 3];
        let provenance = ["", "read_provenance", "provenance", "provenance"][bits as usize >> 2 & 3];
        let words = [address, provenance].into_iter().filter(|word| !word.is_empty()).collect::<Vec<_>>();
        if words.is_empty() { "none".into() } else { words.join(", ") }
    };
    put!(*out, "({}, ret: {})", list(bits >> 4), list(bits));
}

impl Attributes {
    pub fn new() -> Self {
        let names = ["none"].into_iter().chain(NAMES.split(' ')).collect();
        Self { names, groups: HashMap::new(), lists: vec![Vec::new()], definitions: String::new() }
    }

    pub fn read_group(&mut self, record: &mut Record<'_>, values: &Values) -> Read<()> {
        let (number, mut group) = (record.next()?, Group { place: record.next()?, ..Group::default() });
        while let Some(form) = record.optional() {
            if let 3 | 4 = form {
                put!(group.text, " {}", Quoted(&string(record)?));
                let value = if form == 4 { string(record)? } else { continue };
                put!(group.text, "={}", Quoted(&value));
            } else {
                self.read_keyword(form, record, values, &mut group)?;
            }
        }
        if group.place == FUNCTION {
            put!(self.definitions, "attributes #{number} = {{{} }}\n", group.text);
            group.text = format!(" #{number}");
        }
        self.groups.insert(number, group);
        Ok(())
    }

    fn read_keyword(&self, form: u64, record: &mut Record<'_>, values: &Values, group: &mut Group) -> Read<()> {
        let (name, text) = (pick(&self.names, record.next()?, "attribute")?, &mut group.text);
        if name == "byval" && form != 6 {
            group.lacks_type = true;
            return Ok(());
        }
        put!(*text, " {name}");
        match (form, name) {
            (0 | 5, _) => {}
            (1, "align") => put!(*text, " {}", record.next()?),
            (1, "memory") => write_memory(text, record.next()?),
            (1, "captures") => write_captures(text, record.next()?),
            (1, _) => put!(*text, "({})", record.next()?),
            (6, _) => {
                text.push('(');
                values.write_type(text, record.next()?)?;
                text.push(')');
            }
            (7, _) => skip_range(record)?,
            (8, _) => {
                let (count, bits) = (record.next()?, record.next()?);
                (0..count).try_for_each(|_| skip_bounds(record, bits))?;
            }
            _ => return Err(format!("there is no form of attribute {form}")),
        }
        Ok(())
    }

    pub fn read_list(&mut self, record: &mut Record<'_>) -> Read<()> {
        let place = |&number: &u64| match self.groups.get(&number) {
            Some(group) => Ok((group.place, number)),
            None => Err(format!("there is no group of attributes {number}")),
        };
        let mut list = record.fields.iter().map(place).collect::<Read<Vec<_>>>()?;
        list.sort_unstable();
        self.lists.push(list);
        Ok(())
    }

    /// Appends what a list has for the result or a parameter, whose type is `ty`, with a space before each word.
    pub fn write(&self, out: &mut String, values: &Values, (list, place): (u64, u64), ty: Type) -> Read<()> {
        let list = entry(&self.lists, list, "list of attributes")?;
        let Ok(index) = list.binary_search_by_key(&place, |entry| entry.0) else { return Ok(()) };
        let group = &self.groups[&list[index].1];
        if group.lacks_type {
            let &Shape::Pointer(Some(pointee)) = values.types.shape(ty)? else {
                return Err("`byval` has no type".into());
            };
            *out += " byval(";
            values.write_type(out, pointee)?;
            *out += ")";
        }
        values.budget.append(out, &group.text)
    }

    /// The same for the function.
    pub fn write_own(&self, out: &mut String, values: &Values, list: u64) -> Read<()> {
        self.write(out, values, (list, FUNCTION), 0)
    }
}

/// Appends a calling convention, unless it is C's.
pub(super) fn write_convention(out: &mut String, number: u64) {
    match number {
        0 => {}
        8 => *out += " fastcc",
        9 => *out += " coldcc",
        10 => *out += " ghccc",
        14 => *out += " preserve_mostcc",
        15 => *out += " preserve_allcc",
        16 => *out += " swiftcc",
        18 => *out += " tailcc",
        21 => *out += " preserve_nonecc",
        78 => *out += " x86_64_sysvcc",
        79 => *out += " win64cc",
        _ => put!(*out, " cc{number}"),
    }
}
