//! Reads LLVM's bitcode, and writes the text that says the same, so that one translation serves both forms.
//!
//! The text is for that translation alone. Every pointer is `ptr`, local values and blocks are numbered, and hints that
//! the translation passes over may lack their arguments.

mod attributes;
mod calls;
mod constants;
mod function;
mod instructions;
mod metadata;
mod module;
mod nodes;
mod stream;
mod symbols;
mod text;
mod types;
mod values;

use stream::{Entry, Stream};

/// The cause of a failure. Its place is where the stream has got to.
type Read<T> = Result<T, String>;

const MAGIC: &[u8] = b"BC\xc0\xde";
const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";

/// The blocks that matter here, by their numbers.
mod block {
    pub const INFORMATION: u64 = 0;
    pub const MODULE: u64 = 8;
    pub const ATTRIBUTE_LISTS: u64 = 9;
    pub const ATTRIBUTE_GROUPS: u64 = 10;
    pub const CONSTANTS: u64 = 11;
    pub const FUNCTION: u64 = 12;
    pub const IDENTIFICATION: u64 = 13;
    pub const METADATA: u64 = 15;
    pub const ATTACHMENTS: u64 = 16;
    pub const TYPES: u64 = 17;
    pub const BUNDLE_TAGS: u64 = 21;
    pub const METADATA_KINDS: u64 = 22;
    pub const STRINGS: u64 = 23;
}

/// Whether these bytes start as LLVM bitcode does, bare or in its wrapper.
pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(WRAPPER_MAGIC)
}

/// The text of the one module in a file, or the place and the cause of what is wrong.
pub(crate) fn to_text(file: &[u8]) -> Result<String, String> {
    let bytes = unwrapped(file).ok_or("the wrapper of the bitcode points outside the file, or at something else")?;
    let (mut stream, mut producer) = (Stream::new(bytes, MAGIC.len()), String::new());
    read_file(&mut stream, &mut producer).map_err(|cause| {
        let maker = if producer.is_empty() { producer } else { format!(" that {producer} wrote") };
        format!("at byte {} of the bitcode{maker}: {cause}", stream.byte_offset())
    })
}

/// The wrapper has a magic number, a version, and then the offset and the size of the bitcode.
fn unwrapped(file: &[u8]) -> Option<&[u8]> {
    let word = |index: usize| Some(u32::from_le_bytes(*file.get(4 * index..)?.first_chunk()?) as usize);
    let bytes = if file.starts_with(WRAPPER_MAGIC) { file.get(word(2)?..)?.get(..word(3)?)? } else { file };
    bytes.starts_with(MAGIC).then_some(bytes)
}

/// The names of symbols follow the module, so that is passed over at first.
fn read_file(stream: &mut Stream<'_>, producer: &mut String) -> Read<String> {
    let (mut module, mut names) = (None, None);
    while names.is_none()
        && let Some(Entry::Block(inner)) = stream.next_in_file()?
    {
        match inner.number {
            block::IDENTIFICATION => stream.each_record(inner, |record| match record.code {
                1 => record.bytes().map(|name| *producer = format!("{:.40}", name.escape_ascii().to_string())),
                2 if record.fields != [0] => Err("it is of a later epoch, which Luffer cannot read".into()),
                _ => Ok(()),
            })?,
            block::MODULE if module.replace(inner).is_some() => return Err("it has more than one module".into()),
            block::STRINGS => stream.each_record(inner, |record| {
                names = Some(record.blob);
                Ok(())
            })?,
            _ => {}
        }
        stream.skip(inner);
    }
    let module = module.ok_or("it has no module")?;
    module::read(stream, module, names.ok_or("it has no table of names, so it is cut short or older than LLVM 5")?)
}
