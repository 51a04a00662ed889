//! LLVM's bitcode inside other files: archives, and objects that carry it in a section.

use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};

use ar_archive_writer::{ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember, write_archive_to_stream};
use luffer::llvm::is_bitcode;
use object::read::archive::ArchiveFile;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, archive};

use crate::failure::{Result, failure};
use crate::input;

/// Where `-fembed-bitcode` and `-ffat-lto-objects` put it.
const SECTIONS: [&str; 2] = [".llvmbc", ".llvm.lto"];

/// A file's name inside an archive, and its bytes.
type Member = (String, Vec<u8>);

fn is_archive(bytes: &[u8]) -> bool {
    bytes.starts_with(&archive::MAGIC) || bytes.starts_with(&archive::THIN_MAGIC)
}

fn members(path: &Path, bytes: &[u8]) -> Result<Vec<Member>> {
    let damaged = |error| failure!("the archive '{}' is damaged: {error}", path.display());
    let archive = ArchiveFile::parse(bytes).map_err(damaged)?;
    let read = |member: object::Result<object::read::archive::ArchiveMember>| {
        let member = member.map_err(damaged)?;
        let name = String::from_utf8_lossy(member.name()).into_owned();
        let content = match archive.is_thin() {
            true => input::read(&path.parent().unwrap_or(path).join(&name))?,
            false => member.data(bytes).map_err(damaged)?.into(),
        };
        Ok((name, content))
    };
    archive.members().map(read).collect()
}

fn member_path(archive: &Path, member: &str) -> PathBuf {
    format!("{}({member})", archive.display()).into()
}

/// The bitcode that a file is, or that an object carries.
fn unwrapped<'a>(path: &Path, bytes: &'a [u8]) -> Result<&'a [u8]> {
    let carried = || {
        let object = ElfFile64::<Endianness>::parse(bytes).ok()?;
        SECTIONS.iter().find_map(|name| object.section_by_name(name)?.data().ok().filter(|data| is_bitcode(data)))
    };
    let found = if is_bitcode(bytes) { Some(bytes) } else { carried() };
    found.ok_or_else(|| failure!("'{}' holds no bitcode", path.display()))
}

/// Whether the bytes are an archive or an object.
pub fn is_container(bytes: &[u8]) -> bool {
    is_archive(bytes) || bytes.starts_with(&object::elf::ELFMAG)
}

/// What `read` makes of the bitcode in an object, or in each member of an archive.
pub fn read_each<T>(path: &Path, bytes: &[u8], read: impl Fn(&Path, &[u8]) -> Result<T>) -> Result<Vec<T>> {
    if !is_archive(bytes) {
        return Ok(vec![read(path, unwrapped(path, bytes)?)?]);
    }
    let read_member = |(name, content): &Member| {
        let path = member_path(path, name);
        read(&path, unwrapped(&path, content)?)
    };
    // An rlib also holds what rustc knows of the crate.
    members(path, bytes)?.iter().filter(|(name, _)| !name.ends_with(".rmeta")).map(read_member).collect()
}

/// A linker's input with an object from `compile` in the place of all bare bitcode. There is none if it has no such.
pub fn compiled(path: &Path, compile: impl Fn(&Path, &[u8]) -> Result<Vec<u8>>) -> Result<Option<Vec<u8>>> {
    // The linker reports a file that it cannot read, and a pipe can be read only once.
    let mut start = [0; archive::MAGIC.len()];
    let is_readable = path.is_file() && std::fs::File::open(path).and_then(|mut it| it.read_exact(&mut start)).is_ok();
    if is_readable && is_bitcode(&start) {
        return compile(path, &input::read(path)?).map(Some);
    }
    if !is_readable || !is_archive(&start) {
        return Ok(None);
    }
    let Ok(members) = members(path, &input::read(path)?) else { return Ok(None) };
    if !members.iter().any(|(_, content)| is_bitcode(content)) {
        return Ok(None);
    }
    let replace = |(name, content): Member| {
        let content = if is_bitcode(&content) { compile(&member_path(path, &name), &content)? } else { content };
        Ok(NewArchiveMember::new(content, &DEFAULT_OBJECT_READER, name))
    };
    let members = members.into_iter().map(replace).collect::<Result<Vec<_>>>()?;
    let mut archive = Cursor::new(Vec::new());
    write_archive_to_stream(&mut archive, &members, ArchiveKind::Gnu, false, Some(false))
        .map_err(|error| failure!("cannot index the archive '{}': {error}", path.display()))?;
    Ok(Some(archive.into_inner()))
}
