//! The loader's table of symbols, with their hashes, versions and names.

use super::{Form, Writer, add_table};
use crate::error::{LinkError, Result};
use crate::needs::Needs;
use crate::program::{Program, READ_ONLY, Section, SectionId, SymbolId};
use hashbrown::HashMap;
use object::write::elf::{Encoder, GnuHashTable, Verdef, Vernaux, Verneed};
use object::{LittleEndian as LE, elf};

/// A version's name, and the library that has it unless that is the output.
type Version<'a> = (Option<usize>, &'a [u8]);

/// The first number that a version can have. Lower ones mean none.
const FIRST_VERSION: usize = 2;

pub(super) struct Exports<'a> {
    /// In the table's order, which starts with one that is not here.
    symbols: Vec<SymbolId>,
    numbers: Vec<u32>,
    section: SectionId,
    names: Vec<u32>,
    strings: Vec<u8>,
    /// The output's own come first, and then each library's together.
    versions: Vec<Version<'a>>,
    /// How many entries the sections of defined and of needed versions have.
    pub definition_count: u32,
    pub need_count: u32,
}

fn version_of<'a>(program: &Program<'a>, id: SymbolId) -> Option<Version<'a>> {
    let symbol = &program.symbols[id];
    match symbol.import {
        Some((library, export)) => Some((Some(library), export.version?)),
        None => Some((None, symbol.version.filter(|_| symbol.is_defined())?)),
    }
}

fn add_filled<'a>(
    program: &mut Program<'a>,
    name: &'a str,
    Form(kind, flags, alignment, entry_size): Form,
    bytes: Vec<u8>,
) {
    let section = Section { entry_size, is_dropped: bytes.is_empty(), ..Section::new(name, kind, flags, alignment, 0) };
    program.add_section(section.holding(bytes));
}

impl<'a> Exports<'a> {
    pub fn new(program: &mut Program<'a>, needs: &Needs, encoder: Encoder<LE>) -> Result<Self> {
        let listed =
            program.symbols.iter().enumerate().filter(|(_, it)| it.is_exported || it.is_replaceable && it.is_used);
        let is_found = |id: &SymbolId| program.symbols[*id].is_defined() || needs.stands_in.contains(id);
        let (found, mut symbols): (Vec<_>, Vec<_>) = listed.map(|(id, _)| id).partition(is_found);

        let mut hashed: Vec<_> = found.into_iter().map(|id| (elf::gnu_hash(program.symbols[id].name), id)).collect();
        let count = hashed.len() as u32;
        let table = GnuHashTable {
            bucket_count: count / 2 + 1,
            // About twelve bits for each symbol.
            bloom_count: (count / 5).next_power_of_two(),
            bloom_shift: 26,
            symbol_base: symbols.len() as u32 + 1,
            symbol_count: count,
        };
        hashed.sort_by_key(|&(hash, _)| hash % table.bucket_count);
        let mut bytes = Vec::new();
        encoder.gnu_hash_table(&mut bytes, &table, |index| hashed[index as usize].0);
        add_filled(program, ".gnu.hash", Form(elf::SHT_GNU_HASH, READ_ONLY, 8, 0), bytes);
        symbols.extend(hashed.into_iter().map(|(_, id)| id));

        let section = add_table(program, ".dynsym", Form(elf::SHT_DYNSYM, READ_ONLY, 8, 24), symbols.len() as u64 + 1);
        let mut versions: Vec<_> = symbols.iter().filter_map(|&id| version_of(program, id)).collect();
        versions.sort_unstable();
        versions.dedup();
        if FIRST_VERSION + versions.len() > usize::from(elf::VERSYM_VERSION) {
            return Err(LinkError::Unsupported(format!("{} versions are too many", versions.len())));
        }
        let (numbers, names, strings) = (vec![0; program.symbols.len()], Vec::new(), vec![0]);
        let mut exports =
            Self { symbols, numbers, section, names, strings, versions, definition_count: 0, need_count: 0 };
        for index in 0..exports.symbols.len() {
            let name = exports.add_string(program.symbols[exports.symbols[index]].name);
            exports.names.push(name);
            exports.numbers[exports.symbols[index]] = index as u32 + 1;
        }
        exports.add_symbol_versions(program, encoder);
        exports.add_definitions(program, encoder);
        Ok(exports)
    }

    pub fn number_of(&self, symbol: SymbolId) -> u32 {
        debug_assert_ne!(self.numbers[symbol], 0, "what the loader looks up is in its table");
        self.numbers[symbol]
    }

    pub fn add_string(&mut self, text: &[u8]) -> u32 {
        let offset = self.strings.len() as u32;
        self.strings.extend(text.iter().chain(&[0]));
        offset
    }

    /// Ends the table of names.
    pub fn add_strings(&mut self, program: &mut Program<'a>) {
        add_filled(program, ".dynstr", Form(elf::SHT_STRTAB, READ_ONLY, 1, 0), std::mem::take(&mut self.strings));
    }

    fn version_number(&self, version: Version<'a>) -> elf::VersionIndex {
        elf::VersionIndex((FIRST_VERSION + self.versions.partition_point(|&other| other < version)) as u16)
    }

    fn add_symbol_versions(&self, program: &mut Program<'a>, encoder: Encoder<LE>) {
        let mut bytes = Vec::new();
        if !self.versions.is_empty() {
            encoder.gnu_versym(&mut bytes, elf::VER_NDX_LOCAL.into());
            for &id in &self.symbols {
                let number =
                    version_of(program, id).map_or(elf::VER_NDX_GLOBAL, |version| self.version_number(version));
                let is_hidden =
                    matches!(version_of(program, id), Some((None, _))) && !program.symbols[id].is_default_version;
                let number = elf::VersymIndex::from(number);
                encoder.gnu_versym(&mut bytes, if is_hidden { number.with(elf::VERSYM_HIDDEN) } else { number });
            }
        }
        add_filled(program, ".gnu.version", Form(elf::SHT_GNU_VERSYM, READ_ONLY, 2, 2), bytes);
    }

    fn add_definitions(&mut self, program: &mut Program<'a>, encoder: Encoder<LE>) {
        let own = self.versions.iter().take_while(|version| version.0.is_none()).map(|version| version.1);
        // The first entry stands for the file itself.
        let file = program.options.soname.as_ref().map_or(&b"base"[..], |name| name.as_encoded_bytes());
        let names: Vec<&[u8]> = [file].into_iter().chain(own).collect();
        let mut bytes = Vec::new();
        for (number, &text) in (1..).zip(&names).filter(|_| names.len() > 1) {
            let flags = if number == 1 { elf::VER_FLG_BASE } else { elf::VersionFlags(0) };
            let (index, name, hash) = (elf::VersionIndex(number), self.add_string(text), elf::hash(text));
            let definition = Verdef { version: elf::VER_DEF_CURRENT, flags, index, aux_count: 1, name, hash };
            encoder.gnu_verdef(&mut bytes, usize::from(number) < names.len(), &definition);
            self.definition_count += 1;
        }
        add_filled(program, ".gnu.version_d", Form(elf::SHT_GNU_VERDEF, READ_ONLY, 8, 0), bytes);
    }

    /// `files` has the offset of each needed library's name.
    pub fn add_needs(&mut self, program: &mut Program<'a>, files: &HashMap<usize, u32>) {
        let (encoder, mut bytes) = (Encoder::new(LE, true, program.machine.number), Vec::new());
        let versions = self.versions.clone();
        for group in versions.chunk_by(|first, second| first.0 == second.0) {
            let Some(library) = group[0].0 else { continue };
            let need = Verneed { version: elf::VER_NEED_CURRENT, aux_count: group.len() as u16, file: files[&library] };
            encoder.gnu_verneed(&mut bytes, group.last() != versions.last(), &need);
            for version in group {
                let (index, name, hash) =
                    (self.version_number(*version), self.add_string(version.1), elf::hash(version.1));
                let entry = Vernaux { flags: elf::VersionFlags(0), index, name, hash };
                encoder.gnu_vernaux(&mut bytes, Some(version) != group.last(), &entry);
            }
            self.need_count += 1;
        }
        add_filled(program, ".gnu.version_r", Form(elf::SHT_GNU_VERNEED, READ_ONLY, 8, 0), bytes);
    }

    pub fn write(&self, writer: &Writer<'_, '_>, image: &mut [u8]) {
        let mut bytes = writer.bytes_of(self.section, image);
        writer.encoder.null_symbol(&mut bytes);
        for (&id, &name) in self.symbols.iter().zip(&self.names) {
            let mut entry = writer.symbol_entry(id, name);
            // Libraries are to see the same address as the executable does.
            if writer.needs.stands_in.contains(&id) {
                let stubs =
                    if writer.stubs.second.is_some() { writer.tables.second_stubs } else { writer.tables.stubs };
                entry.section = entry.section.map(|_| writer.program.sections[stubs].output);
                entry.st_info = elf::SymbolInfo::new(writer.program.symbols[id].binding, elf::STT_FUNC);
                (entry.st_value, entry.st_size) = (writer.address_of(id), 0);
            }
            writer.encoder.symbol(&mut bytes, &entry);
        }
    }
}
