//! Link-time optimisation: the IR that travels in objects, and what must hold when it is joined.
//!
//! Under `-flto` an object is an ordinary one with its IR appended, which linkers and `ar` pass over. So it works in
//! any archive and with any linker, and a link by `luffer cc -flto` takes the IR instead, joins it with that of the
//! other objects and of the members that it needs, and optimises them as one module. The flags about a function's code are its
//! attributes in the IR. The few about a whole object are appended too, and then hold for the joined one.

use luffer::{Module, RelocationModel};

use super::arguments::Item;
use super::{dialect, flags};
use crate::failure::Result;
use crate::pipeline::{Product, Settings};

/// Each part that is appended ends with its length in eight bytes, and its mark.
const FLAGS_MARK: &[u8; 8] = b"LUFFERFL";
const IR_MARK: &[u8; 8] = b"LUFFERIR";

/// What [`object_with_ir`] appended to an object.
pub struct Appendix<'a> {
    pub ir: &'a [u8],
    /// Each ends with a zero byte.
    flags: &'a [u8],
}

/// An object for `module` with its IR appended.
pub fn object_with_ir(settings: &Settings, module: &mut Module) -> Result<Vec<u8>> {
    let (ir, code) = (luffer::ir::to_binary(module), &settings.code);
    let switches = [
        (code.interposition, "-fsemantic-interposition"),
        (code.function_sections, "-ffunction-sections"),
        (code.data_sections, "-fdata-sections"),
        (code.relocation_model == RelocationModel::Shared, "-fPIC"),
    ];
    let mut flags: String = switches.iter().filter(|row| row.0).map(|row| format!("{}\0", row.1)).collect();
    flags.extend(code.debug_prefix_map.iter().map(|(old, new)| format!("-fdebug-prefix-map={old}={new}\0")));
    let mut object = settings.produce(module, Product::Object)?;
    for (part, mark) in [(flags.as_bytes(), FLAGS_MARK), (&ir, IR_MARK)] {
        object.extend([part, &(part.len() as u64).to_le_bytes(), mark].concat());
    }
    Ok(object)
}

/// What comes before the last part, and that part, if it has this mark.
fn split_part<'a>(bytes: &'a [u8], mark: &[u8; 8]) -> Option<(&'a [u8], &'a [u8])> {
    let (rest, length) = bytes.strip_suffix(mark)?.split_last_chunk()?;
    rest.split_at_checked(rest.len().checked_sub(usize::try_from(u64::from_le_bytes(*length)).ok()?)?)
}

pub fn appendix(object: &[u8]) -> Option<Appendix<'_>> {
    let (rest, ir) = split_part(object, IR_MARK).filter(|_| object.starts_with(b"\x7fELF"))?;
    Some(Appendix { ir, flags: split_part(rest, FLAGS_MARK).map_or(&[], |(_, flags)| flags) })
}

impl Appendix<'_> {
    /// Adds the object's flags to the link's.
    pub fn obey(&self, settings: &mut Settings) -> Result<()> {
        for flag in String::from_utf8_lossy(self.flags).split_terminator('\0') {
            match flag {
                "-fPIC" => settings.code.relocation_model = RelocationModel::Shared,
                _ => _ = dialect::map_prefix(flag, settings)? || dialect::obey(flag, settings)?,
            }
        }
        Ok(())
    }
}

/// The names that the linker gives another meaning, by `--wrap` and `--defsym`. It can do so only for references
/// between objects, so a module that defines one stays an object of its own.
pub struct Rebound {
    /// `None` if the linker reads a script or a file of options, which could name any.
    names: Option<Vec<String>>,
}

impl Rebound {
    pub fn by(items: &[Item]) -> Self {
        let flags = items.iter().filter_map(|item| if let Item::Linker(flag) = item { Some(flag) } else { None });
        let line = flags.map(|flag| flag.to_string_lossy()).collect::<Vec<_>>().join(",");
        let mut words = line.split([',', '=']).filter(|word| !matches!(*word, "-Wl" | "-Xlinker"));
        let mut names = Vec::new();
        while let Some(word) = words.next() {
            if flags::is_in("--wrap -wrap --defsym -defsym", word) {
                names.extend(words.next().map(|name| name.trim().to_owned()));
            } else if flags::is_in("@* -T* --script -script", word) {
                return Self { names: None };
            }
        }
        Self { names: Some(names) }
    }

    pub fn is_unknown(&self) -> bool {
        self.names.is_none()
    }

    /// Assembly outside functions may rebind names too, by `.symver` or `.weak`, and for its own object alone.
    pub fn touches(&self, module: &Module) -> bool {
        let mut named = self.names.iter().flatten().filter_map(|name| module.lookup(name));
        !module.assembly.is_empty() || named.any(|symbol| module.symbol(symbol).is_defined())
    }
}
