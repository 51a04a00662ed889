//! The symbol table for debuggers, and the headers of the sections, the segments and the file.

use super::Writer;
use super::exports::Exports;
use crate::error::{LinkError, Result};
use crate::layout::Output;
use crate::program::{Home, Symbol, SymbolId};
use crate::{Product, Strip};
use object::elf;
use object::write::elf::{FileHeader, FileHeaderLayout, SectionHeader, Sym};

/// Appends a name to a table of them, and gives its offset.
fn add_name(table: &mut Vec<u8>, name: &[u8]) -> u32 {
    let offset = table.len() as u32;
    table.extend_from_slice(name);
    table.push(0);
    offset
}

/// Appends a section that is not loaded, and completes its header.
fn append(image: &mut Vec<u8>, bytes: &[u8], header: SectionHeader) -> SectionHeader {
    image.resize(image.len().next_multiple_of(header.sh_addralign.max(1) as usize), 0);
    let sh_offset = image.len() as u64;
    image.extend_from_slice(bytes);
    SectionHeader { sh_offset, sh_size: bytes.len() as u64, ..header }
}

impl Writer<'_, '_> {
    pub(super) fn symbol_entry(&self, id: SymbolId, st_name: u32) -> Sym {
        let symbol = &self.program.symbols[id];
        let is_local = symbol.is_defined() && !symbol.is_visible();
        let section =
            if let Home::Section(section) = symbol.home { Some(self.program.sections[section].output) } else { None };
        // A library's function may have a convention of its own.
        let other = symbol.import.map_or(elf::SymbolOther(0), |(_, export)| export.other);
        Sym {
            section,
            st_name,
            st_info: elf::SymbolInfo::new(if is_local { elf::STB_LOCAL } else { symbol.binding }, symbol.kind),
            st_other: other.with_visibility(if is_local { elf::STV_DEFAULT } else { symbol.visibility }),
            st_shndx: if symbol.home == Home::Absolute { elf::SHN_ABS } else { elf::SHN_UNDEF },
            st_value: if symbol.kind == elf::STT_TLS && section.is_some() {
                self.module_offset(id)
            } else {
                self.place_of(id)
            },
            st_size: symbol.size,
        }
    }

    fn is_listed(&self, id: SymbolId) -> bool {
        let symbol = &self.program.symbols[id];
        let is_label = symbol.binding == elf::STB_LOCAL && symbol.name.starts_with(b".L");
        let is_named = !symbol.name.is_empty() && symbol.kind != elf::STT_SECTION && !is_label;
        match symbol.home {
            // The file's header lies before every section.
            Home::Section(section) => {
                is_named && !self.program.sections[section].is_dropped && symbol.value as i64 >= 0
            }
            Home::Absolute => is_named,
            _ => symbol.is_used && symbol.is_replaceable,
        }
    }

    /// Appends the symbols and their names, which will be the sections from `number` on.
    fn append_symbols(&self, image: &mut Vec<u8>, number: u32) -> [(&'static [u8], SectionHeader); 2] {
        let (mut table, mut names) = (Vec::new(), vec![0]);
        let mut add = |table: &mut Vec<u8>, test: fn(&Symbol<'_>) -> bool| {
            for (id, symbol) in
                self.program.symbols.iter().enumerate().filter(|(id, it)| test(it) && self.is_listed(*id))
            {
                let name = match symbol.version {
                    Some(version) => {
                        let joint: &[u8] = if symbol.is_default_version { b"@@" } else { b"@" };
                        add_name(&mut names, &[symbol.name, joint, version].concat())
                    }
                    None => add_name(&mut names, symbol.name),
                };
                self.encoder.symbol(table, &self.symbol_entry(id, name));
            }
        };
        self.encoder.null_symbol(&mut table);
        // Hidden globals come before the symbol of any file, or they would be taken for its statics.
        add(&mut table, |symbol| symbol.binding != elf::STB_LOCAL && !symbol.is_visible());
        add(&mut table, |symbol| symbol.binding == elf::STB_LOCAL);
        let locals = (table.len() as u64 / self.encoder.sym_size()) as u32;
        add(&mut table, |symbol| symbol.is_visible());
        [
            (b".symtab", append(image, &table, self.encoder.symtab_section_header(number + 1, locals))),
            (b".strtab", append(image, &names, self.encoder.strtab_section_header())),
        ]
    }

    fn section_header(&self, output: &Output<'_>, exports: &Exports<'_>) -> SectionHeader {
        let number = |name| self.layout.number(name);
        let (sh_link, sh_info) = match output.kind {
            elf::SHT_RELA if output.name == b".rela.plt" => (number(".dynsym"), number(".got.plt")),
            elf::SHT_RELA | elf::SHT_GNU_HASH | elf::SHT_GNU_VERSYM => (number(".dynsym"), 0),
            elf::SHT_DYNSYM => (number(".dynstr"), 1),
            elf::SHT_DYNAMIC => (number(".dynstr"), 0),
            elf::SHT_GNU_VERDEF => (number(".dynstr"), exports.definition_count),
            elf::SHT_GNU_VERNEED => (number(".dynstr"), exports.need_count),
            _ => (0, 0),
        };
        let names_section = output.kind == elf::SHT_RELA && sh_info != 0;
        SectionHeader {
            sh_name: 0,
            sh_type: output.kind,
            sh_flags: if names_section { output.flags | elf::SHF_INFO_LINK } else { output.flags },
            sh_addr: output.address,
            sh_offset: output.offset,
            sh_size: output.size,
            sh_link,
            sh_info,
            sh_addralign: output.alignment,
            sh_entsize: output.entry_size,
        }
    }

    pub(super) fn write_headers(&self, image: &mut Vec<u8>, exports: &Exports<'_>) -> Result<()> {
        let outputs = self.layout.outputs.iter();
        let mut sections: Vec<_> = outputs.map(|output| (output.name, self.section_header(output, exports))).collect();
        if self.program.options.strip < Strip::Symbols {
            sections.extend(self.append_symbols(image, sections.len() as u32 + 1));
        }
        let mut names = vec![0];
        let mut headers: Vec<_> = sections
            .into_iter()
            .map(|(name, it)| SectionHeader { sh_name: add_name(&mut names, name), ..it })
            .collect();
        let sh_name = add_name(&mut names, b".shstrtab");
        headers.push(append(image, &names, SectionHeader { sh_name, ..self.encoder.strtab_section_header() }));

        image.resize(image.len().next_multiple_of(8), 0);
        let segments = self.layout.segments();
        let layout = FileHeaderLayout {
            e_phoff: self.encoder.file_header_size(),
            segment_num: segments.len() as u32,
            e_shoff: image.len() as u64,
            section_num: headers.len() as u32 + 1,
            shstrtab_index: headers.len() as u32,
        };
        self.encoder.null_section_header(image, &layout);
        headers.iter().for_each(|header| self.encoder.section_header(image, header));
        let mut start = &mut image[..];
        self.encoder
            .file_header(&mut start, &self.file_header(), &layout)
            .map_err(|it| LinkError::Unsupported(it.to_string()))?;
        segments.iter().for_each(|segment| self.encoder.program_header(&mut start, segment));
        Ok(())
    }

    fn file_header(&self) -> FileHeader {
        let program = &self.program;
        let is_extended = |it: &Symbol<'_>| it.kind == elf::STT_GNU_IFUNC || it.binding == elf::STB_GNU_UNIQUE;
        FileHeader {
            os_abi: if program.symbols.iter().any(is_extended) { elf::ELFOSABI_GNU } else { elf::ELFOSABI_NONE },
            abi_version: 0,
            e_type: if program.options.product == Product::FixedExecutable { elf::ET_EXEC } else { elf::ET_DYN },
            e_machine: program.machine.number,
            e_entry: program.lookup("_start").map_or(0, |start| self.place_of(start)),
            e_flags: elf::FileFlags::default(),
        }
    }
}
