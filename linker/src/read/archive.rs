//! Takes members from an archive, in the order that GNU ld does, since that is the order of their constructors.

use super::search::{Found, Search};
use super::{is_unmet, relocatable};
use crate::error::{Fault, fault};
use crate::program::{Home, Key, Program, split_version};
use bstr::ByteSlice;
use hashbrown::HashSet;
use object::read::archive::{ArchiveFile, ArchiveMember, ArchiveOffset};

pub(super) struct Archive<'a> {
    found: Found<'a>,
    file: ArchiveFile<'a>,
    /// The offsets of the members that are in the link.
    taken: HashSet<u64>,
}

impl<'a> Archive<'a> {
    pub fn parse(found: Found<'a>) -> Result<Self, Fault> {
        Ok(Self { file: ArchiveFile::parse(found.bytes)?, found, taken: HashSet::new() })
    }

    pub fn name(&self) -> String {
        self.found.path.display().to_string()
    }

    pub fn take_all(&mut self, program: &mut Program<'a>, search: &Search<'a>) -> Result<(), Fault> {
        self.file.members().try_for_each(|member| self.take(&member?, program, search))
    }

    /// Takes the members that define what is undefined, and says whether there were any.
    pub fn take_wanted(
        &mut self,
        program: &mut Program<'a>,
        search: &Search<'a>,
        wanted_by_libraries: &HashSet<Key<'a>>,
    ) -> Result<bool, Fault> {
        let Some(index) = self.file.symbols()? else {
            return if self.file.members().next().is_none() { Ok(false) } else { Err(fault!("it has no index")) };
        };
        let entries = index.map(|entry| entry.map(|it| (split_version(it.name()), it.offset().0)));
        let entries: Vec<_> = entries.collect::<Result<_, _>>()?;
        let at_first = self.taken.len();
        loop {
            let before = self.taken.len();
            for &((key, version), offset) in &entries {
                let named = |key| program.globals.get(&key).map(|&id| &program.symbols[id]);
                let symbol = named(key).or_else(|| named((key.0, Some(version?))));
                let is_common = symbol.is_some_and(|symbol| symbol.home == Home::Common);
                let is_wanted = symbol.is_some_and(|symbol| symbol.is_missing())
                    || wanted_by_libraries.contains(&key) && is_unmet(program, key);
                if (is_wanted || is_common) && !self.taken.contains(&offset) {
                    let member = self.file.member(ArchiveOffset(offset))?;
                    // A member that gives a common symbol its value is taken for that alone.
                    if is_wanted || relocatable::defines_data(self.content(&member, search)?, key.0, program.machine)? {
                        self.taken.insert(offset);
                        self.take(&member, program, search)?;
                    }
                }
            }
            if self.taken.len() == before {
                return Ok(before > at_first);
            }
        }
    }

    fn content(&self, member: &ArchiveMember<'a>, search: &Search<'a>) -> Result<&'a [u8], Fault> {
        if member.is_thin() {
            return Ok(search.open(&self.found.path.with_file_name(&*member.name().to_path_lossy()))?.bytes);
        }
        Ok(member.data(self.found.bytes)?)
    }

    fn take(&self, member: &ArchiveMember<'a>, program: &mut Program<'a>, search: &Search<'a>) -> Result<(), Fault> {
        let name = format!("{}({})", self.name(), member.name().as_bstr());
        Ok(relocatable::add(program, name, self.content(member, search)?)?)
    }
}
