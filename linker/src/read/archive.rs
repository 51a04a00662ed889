//! Takes members from an archive, in the order that GNU ld does, since that is the order of their constructors.

use super::search::{Found, Search};
use super::{is_unmet, relocatable};
use crate::error::{Fault, fault};
use crate::program::{Home, Key, Program, Symbol, SymbolId, split_version};
use bstr::ByteSlice;
use hashbrown::HashSet;
use object::read::archive::{ArchiveFile, ArchiveMember, ArchiveOffset};
use std::collections::BTreeSet;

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
        self.file.members().try_for_each(|member| self.take(&member?, program, search).map(drop))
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
        let is_wanted = |program: &Program<'a>, key, version| {
            named(program, key, version).is_some_and(Symbol::is_missing)
                || wanted_by_libraries.contains(&key) && is_unmet(program, key)
        };
        let is_common =
            |program: &Program<'a>, key| named(program, key, None).is_some_and(|it| it.home == Home::Common);
        let is_open = |&at: &usize| {
            let ((key, version), _) = entries[at];
            is_wanted(program, key, version) || is_common(program, key)
        };
        // This has the effect of reading the index again and again, but looks only at what a new member may have opened.
        let mut open: BTreeSet<usize> = (0..entries.len()).filter(is_open).collect();
        let mut by_name: Vec<usize> = (0..if open.is_empty() { 0 } else { entries.len() }).collect();
        let name = |at: usize| entries[at].0.0.0;
        by_name.sort_unstable_by_key(|&at| name(at));
        let (at_first, mut at) = (self.taken.len(), 0);
        while let Some(&next) = open.range(at..).next().or(open.first()) {
            at = next;
            open.remove(&at);
            let ((key, version), offset) = entries[at];
            let member = self.file.member(ArchiveOffset(offset))?;
            // A member that gives a common symbol its value is taken for that alone.
            let serves = is_wanted(program, key, version)
                || is_common(program, key)
                    && relocatable::defines_data(self.content(&member, search)?, key.0, program.machine)?;
            if serves && self.taken.insert(offset) {
                let symbols = self.take(&member, program, search)?.into_iter().map(|id| &program.symbols[id]);
                for symbol in symbols.filter(|symbol| symbol.is_missing() || symbol.home == Home::Common) {
                    let rest = &by_name[by_name.partition_point(|&at| name(at) < symbol.name)..];
                    open.extend(rest.iter().take_while(|&&at| name(at) == symbol.name));
                }
            }
        }
        Ok(self.taken.len() > at_first)
    }

    fn content(&self, member: &ArchiveMember<'a>, search: &Search<'a>) -> Result<&'a [u8], Fault> {
        if member.is_thin() {
            return Ok(search.open(&self.found.path.with_file_name(&*member.name().to_path_lossy()))?.bytes);
        }
        Ok(member.data(self.found.bytes)?)
    }

    fn take(
        &self,
        member: &ArchiveMember<'a>,
        program: &mut Program<'a>,
        search: &Search<'a>,
    ) -> Result<Vec<SymbolId>, Fault> {
        let name = format!("{}({})", self.name(), member.name().as_bstr());
        Ok(relocatable::add(program, name, self.content(member, search)?)?)
    }
}

/// The symbol that a definition would be, or that asks for its default version by name.
fn named<'p, 'a>(program: &'p Program<'a>, key: Key<'a>, version: Option<&'a [u8]>) -> Option<&'p Symbol<'a>> {
    let id = program.globals.get(&key).or_else(|| program.globals.get(&(key.0, Some(version?))))?;
    Some(&program.symbols[*id])
}
