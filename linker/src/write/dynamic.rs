//! The dynamic section, which tells the loader where all else is.

use super::exports::Exports;
use super::slots::Fixups;
use super::{Form, Writer, add_table};
use crate::machine::Slot;
use crate::needs::Needs;
use crate::program::{Program, SectionId, WRITABLE};
use crate::{Product, Symbolic};
use hashbrown::HashMap;
use object::elf::{self, DynamicTag};

/// The sections that are listed if they exist, with the tags of their addresses and sizes.
const SECTIONS: [(&str, DynamicTag, Option<DynamicTag>); 10] = [
    (".preinit_array", elf::DT_PREINIT_ARRAY, Some(elf::DT_PREINIT_ARRAYSZ)),
    (".init_array", elf::DT_INIT_ARRAY, Some(elf::DT_INIT_ARRAYSZ)),
    (".fini_array", elf::DT_FINI_ARRAY, Some(elf::DT_FINI_ARRAYSZ)),
    (".gnu.hash", elf::DT_GNU_HASH, None),
    (".dynsym", elf::DT_SYMTAB, None),
    (".got.plt", elf::DT_PLTGOT, None),
    (".rela.plt", elf::DT_JMPREL, Some(elf::DT_PLTRELSZ)),
    (".rela.dyn", elf::DT_RELA, Some(elf::DT_RELASZ)),
    (".gnu.version_d", elf::DT_VERDEF, None),
    (".gnu.version_r", elf::DT_VERNEED, None),
];

enum Value {
    Number(u64),
    Address(&'static str),
    Size(&'static str),
}

pub(super) struct Dynamic {
    section: SectionId,
    entries: Vec<(DynamicTag, Value)>,
}

impl Dynamic {
    pub fn new<'a>(program: &mut Program<'a>, needs: &Needs, exports: &mut Exports<'a>, fixups: &Fixups) -> Self {
        let mut numbers = names(program, exports);
        let exists = |name: &str| program.sections.iter().rev().any(|it| it.name == name.as_bytes() && it.is_loaded());
        // Such a function relies on more registers than the loader keeps when it binds one lazily.
        let is_unusual = |&id: &usize| {
            program.symbols[id].import.is_some_and(|(_, it)| it.other.contains(elf::STO_AARCH64_VARIANT_PCS))
        };
        let has_unusual_callee = program.machine.number == elf::EM_AARCH64 && needs.stubs.iter().any(is_unusual);
        let counts = [
            (elf::DT_SYMENT, 24),
            (elf::DT_RELAENT, if exists(".rela.dyn") { 24 } else { 0 }),
            (elf::DT_RELACOUNT, fixups.relative_count() as u64),
            (elf::DT_PLTREL, if exists(".rela.plt") { elf::DT_RELA.0 as u64 } else { 0 }),
            (elf::DT_VERDEFNUM, exports.definition_count.into()),
            (elf::DT_VERNEEDNUM, exports.need_count.into()),
        ];
        numbers.extend(counts.into_iter().chain(flags(program, needs)).filter(|&(_, number)| number != 0));
        let stubs = (program.machine.stubs)(program.checks_branches()).tag;
        let marks = [
            (!program.is_shared()).then_some(elf::DT_DEBUG),
            stubs,
            has_unusual_callee.then_some(elf::DT_AARCH64_VARIANT_PCS),
        ];
        numbers.extend(marks.into_iter().flatten().map(|tag| (tag, 0)));

        let mut entries: Vec<_> = numbers.into_iter().map(|(tag, number)| (tag, Value::Number(number))).collect();
        entries.extend([(elf::DT_STRTAB, Value::Address(".dynstr")), (elf::DT_STRSZ, Value::Size(".dynstr"))]);
        entries.extend(exists(".gnu.version").then_some((elf::DT_VERSYM, Value::Address(".gnu.version"))));
        for (name, address, size) in SECTIONS.into_iter().filter(|row| exists(row.0)) {
            entries.push((address, Value::Address(name)));
            entries.extend(size.map(|size| (size, Value::Size(name))));
        }
        // An entry of zeros ends it.
        let section = add_table(program, ".dynamic", Form(elf::SHT_DYNAMIC, WRITABLE, 8, 16), entries.len() as u64 + 1);
        Self { section, entries }
    }

    pub fn write(&self, writer: &Writer<'_, '_>, image: &mut [u8]) {
        let mut bytes = writer.bytes_of(self.section, image);
        let output = |name: &str| writer.layout.find(name.as_bytes()).expect("only sections that exist are listed");
        for (tag, value) in &self.entries {
            let value = match *value {
                Value::Number(number) => number,
                Value::Address(name) => output(name).address,
                Value::Size(name) => output(name).size,
            };
            writer.encoder.dynamic(&mut bytes, *tag, value).expect("every value fits in 64 bits");
        }
    }
}

/// The entries that name libraries and directories.
fn names<'a>(program: &mut Program<'a>, exports: &mut Exports<'a>) -> Vec<(DynamicTag, u64)> {
    let files: HashMap<_, _> =
        program.needed.iter().map(|&it| (it, exports.add_string(&program.libraries[it].name))).collect();
    exports.add_needs(program, &files);
    let mut entries: Vec<_> = program.needed.iter().map(|library| (elf::DT_NEEDED, files[library].into())).collect();
    let options = program.options;
    entries
        .extend(options.soname.iter().map(|name| (elf::DT_SONAME, exports.add_string(name.as_encoded_bytes()).into())));
    let mut paths = Vec::new();
    for path in options.run_paths.iter().map(|path| path.as_encoded_bytes()) {
        paths.extend((!paths.contains(&path)).then_some(path));
    }
    if !paths.is_empty() {
        let tag = if options.inherits_run_paths { elf::DT_RPATH } else { elf::DT_RUNPATH };
        entries.push((tag, exports.add_string(&paths.join(&b':')).into()));
    }
    entries
}

fn flags(program: &Program<'_>, needs: &Needs) -> [(DynamicTag, u64); 2] {
    let (options, is_shared) = (program.options, program.is_shared());
    let first = [
        (options.binds_now, elf::DF_BIND_NOW.0),
        (is_shared && options.symbolic == Symbolic::Everything, elf::DF_SYMBOLIC.0),
        (is_shared && needs.slots.iter().any(|&(_, slot)| slot == Slot::ThreadOffset), elf::DF_STATIC_TLS.0),
    ];
    let second = [
        (options.binds_now, elf::DF_1_NOW.0),
        (is_shared && options.stays_loaded, elf::DF_1_NODELETE.0),
        (options.product == Product::Executable, elf::DF_1_PIE.0),
    ];
    let bits = |rows: [(bool, u64); 3]| rows.into_iter().filter_map(|(holds, bit)| holds.then_some(bit)).sum();
    [(elf::DT_FLAGS, bits(first)), (elf::DT_FLAGS_1, bits(second))]
}
