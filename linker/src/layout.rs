//! Joins sections by name, and gives each an address and a place in the file.
//!
//! There are four segments: the loader's tables, code, constants, and data. The last starts with what the loader makes
//! read-only when it has done, placed so that this part ends with a page.

use crate::error::{LinkError, Result};
use crate::program::{Program, SectionId};
use bstr::ByteSlice;
use hashbrown::HashMap;
use object::elf;
use object::write::elf::ProgramHeader;

/// No address space is larger, so sums of a few of these cannot overflow.
pub(crate) const LARGEST_SIZE: u64 = 1 << 47;
pub(crate) const LARGEST_ALIGNMENT: u64 = 1 << 31;

/// Where an executable that cannot move starts.
const FIXED_BASE: u64 = 0x40_0000;
const FILE_HEADER_SIZE: u64 = 64;
const PROGRAM_HEADER_SIZE: u64 = 56;

/// Whether a name is `prefix`, or that and a dot and more.
pub(crate) fn is_under(name: &[u8], prefix: &str) -> bool {
    matches!(name.strip_prefix(prefix.as_bytes()), Some([] | [b'.', ..]))
}

/// The output section for an input's, and its priority there.
pub(crate) fn destination(name: &[u8]) -> (&[u8], u32) {
    const FAMILIES: [&str; 10] = [
        ".text",
        ".rodata",
        ".data.rel.ro",
        ".data",
        ".bss",
        ".tdata",
        ".tbss",
        ".gcc_except_table",
        ".init_array",
        ".fini_array",
    ];
    let Some(family) = FAMILIES.into_iter().find(|family| is_under(name, family)) else { return (name, u32::MAX) };
    let number = || name.get(family.len() + 1..)?.to_str().ok()?.parse().ok();
    let priority = match family {
        ".init_array" | ".fini_array" => number(),
        _ => is_under(name, ".text.unlikely").then_some(0),
    };
    (family.as_bytes(), priority.unwrap_or(u32::MAX))
}

/// The kinds of output section, in their order.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Class {
    Interpreter,
    Note,
    ForLoader,
    Code,
    Constant,
    ThreadData,
    ThreadZeros,
    /// Only the loader writes it.
    Protected,
    Data,
    Zeros,
    #[default]
    Unloaded,
}

/// The first and last class of each segment, and its permissions.
const SEGMENTS: [(Class, Class, elf::ProgramFlags); 4] = [
    (Class::Interpreter, Class::ForLoader, elf::PF_R),
    (Class::Code, Class::Code, elf::PF_R.with(elf::PF_X)),
    (Class::Constant, Class::Constant, elf::PF_R),
    (Class::ThreadData, Class::Zeros, elf::PF_R.with(elf::PF_W)),
];

/// A section of the output.
#[derive(Default)]
pub(crate) struct Output<'a> {
    pub name: &'a [u8],
    pub kind: elf::SectionType,
    pub flags: elf::SectionFlags,
    pub alignment: u64,
    pub entry_size: u64,
    pub members: Vec<SectionId>,
    pub size: u64,
    pub address: u64,
    pub offset: u64,
    class: Class,
}

impl Output<'_> {
    fn file_size(&self) -> u64 {
        if self.kind == elf::SHT_NOBITS { 0 } else { self.size }
    }

    /// Settles what follows from the members, and gives each its offset as its address.
    fn settle(&mut self, program: &mut Program<'_>) -> Result<()> {
        let sections = &mut program.sections;
        self.members.sort_by_key(|&member| sections[member].priority);
        let (mut is_text, strings) = (true, elf::SHF_MERGE | elf::SHF_STRINGS);
        (self.kind, self.entry_size) = (sections[self.members[0]].kind, sections[self.members[0]].entry_size);
        for &member in &self.members {
            let section = &mut sections[member];
            self.kind = if section.kind == self.kind { self.kind } else { elf::SHT_PROGBITS };
            self.entry_size = if section.entry_size == self.entry_size { self.entry_size } else { 0 };
            self.flags |= section.flags & (elf::SHF_ALLOC | elf::SHF_WRITE | elf::SHF_EXECINSTR | elf::SHF_TLS);
            is_text &= section.flags.contains(strings);
            self.alignment = self.alignment.max(section.alignment);
            section.address = self.size.next_multiple_of(section.alignment);
            self.size = within_reach(section.address + section.size)?;
        }
        if self.flags.contains(elf::SHF_WRITE | elf::SHF_EXECINSTR) {
            return Err(LinkError::Unsupported(format!("the section `{}` is writable code", self.name.as_bstr())));
        }
        (self.kind, self.entry_size) = match self.name {
            b".preinit_array" if program.is_shared() => {
                return Err(LinkError::Unsupported("a shared library cannot have `.preinit_array`".into()));
            }
            b".preinit_array" => (elf::SHT_PREINIT_ARRAY, 8),
            b".init_array" => (elf::SHT_INIT_ARRAY, 8),
            b".fini_array" => (elf::SHT_FINI_ARRAY, 8),
            b".rodata" => (elf::SHT_PROGBITS, 0),
            _ if self.kind == elf::SHT_NOBITS && !self.flags.contains(elf::SHF_WRITE) => (elf::SHT_PROGBITS, 0),
            _ => (self.kind, self.entry_size),
        };
        if is_text && self.entry_size != 0 {
            self.flags |= strings;
        }
        self.class = self.classify(program.options.binds_now);
        Ok(())
    }

    fn classify(&self, binds_now: bool) -> Class {
        let has = |flag| self.flags.contains(flag);
        match (self.name, self.kind) {
            _ if !has(elf::SHF_ALLOC) => Class::Unloaded,
            (_, elf::SHT_NOBITS) if has(elf::SHF_TLS) => Class::ThreadZeros,
            _ if has(elf::SHF_TLS) => Class::ThreadData,
            _ if has(elf::SHF_EXECINSTR) => Class::Code,
            (b".interp", _) => Class::Interpreter,
            (b".got.plt", _) if binds_now => Class::Protected,
            (b".data.rel.ro" | b".got" | b".dynamic", _) => Class::Protected,
            (_, elf::SHT_PREINIT_ARRAY | elf::SHT_INIT_ARRAY | elf::SHT_FINI_ARRAY) => Class::Protected,
            (_, elf::SHT_NOBITS) => Class::Zeros,
            _ if has(elf::SHF_WRITE) => Class::Data,
            (_, elf::SHT_NOTE) => Class::Note,
            (_, elf::SHT_PROGBITS) => Class::Constant,
            _ => Class::ForLoader,
        }
    }
}

fn within_reach(size: u64) -> Result<u64> {
    if size <= LARGEST_SIZE { Ok(size) } else { Err(LinkError::Unsupported("it is too large for memory".into())) }
}

pub(crate) struct Layout<'a> {
    /// A section's number is one more than its index here.
    pub outputs: Vec<Output<'a>>,
    /// The address of the file's start.
    pub base: u64,
    pub file_size: u64,
    page: u64,
}

impl<'a> Layout<'a> {
    pub fn new(program: &mut Program<'a>) -> Result<Self> {
        let (mut outputs, mut known) = (Vec::<Output<'a>>::new(), HashMap::new());
        for (id, section) in program.sections.iter().enumerate().filter(|(_, section)| !section.is_dropped) {
            let index =
                *known.entry((section.name, section.flags & (elf::SHF_ALLOC | elf::SHF_TLS))).or_insert(outputs.len());
            outputs.extend((index == outputs.len()).then(|| Output { name: section.name, ..Output::default() }));
            outputs[index].members.push(id);
        }
        if outputs.len() + 4 >= usize::from(elf::SHN_LORESERVE) {
            return Err(LinkError::Unsupported(format!("{} named sections are too many", outputs.len())));
        }
        outputs.iter_mut().try_for_each(|output| output.settle(program))?;
        outputs.sort_by_key(|output| output.class);
        let base = if program.is_movable() { 0 } else { FIXED_BASE };
        let mut layout = Self { outputs, base, file_size: 0, page: program.machine.page };
        layout.place(program.machine.separates_code)?;
        for (number, output) in (1..).zip(&layout.outputs) {
            for &member in &output.members {
                let section = &mut program.sections[member];
                (section.output, section.offset) = (number, output.offset + section.address);
                section.address += output.address;
            }
        }
        Ok(layout)
    }

    pub fn find(&self, name: &[u8]) -> Option<&Output<'a>> {
        self.outputs.iter().find(|output| output.name == name)
    }

    /// That of the output section with this name, or zero.
    pub fn number(&self, name: &str) -> u32 {
        self.outputs.iter().position(|output| output.name == name.as_bytes()).map_or(0, |index| index as u32 + 1)
    }

    fn range(&self, first: Class, last: Class) -> std::ops::Range<usize> {
        self.outputs.partition_point(|it| it.class < first)..self.outputs.partition_point(|it| it.class <= last)
    }

    fn alignment(&self, first: Class, last: Class) -> u64 {
        self.outputs[self.range(first, last)].iter().map(|output| output.alignment).max().unwrap_or(1)
    }

    fn place(&mut self, separates_code: bool) -> Result<()> {
        // Each thread's copy is aligned as the first section is.
        let (alignment, range) =
            (self.alignment(Class::ThreadData, Class::ThreadZeros), self.range(Class::ThreadData, Class::ThreadZeros));
        self.outputs[range].iter_mut().take(1).for_each(|first| first.alignment = alignment);

        let mut offset = FILE_HEADER_SIZE + PROGRAM_HEADER_SIZE * self.segments().len() as u64;
        let mut address = self.base + offset;
        for (first, last, _) in SEGMENTS {
            let alignment = self.alignment(first, last).max(self.page);
            if first != Class::Interpreter {
                let meets_code = separates_code && first <= Class::Constant;
                offset = offset.next_multiple_of(if meets_code { self.page } else { 1 });
                address = address.next_multiple_of(alignment) + offset % alignment;
            }
            let to_file = offset.wrapping_sub(address);
            if first == Class::ThreadData {
                let alignment = self.alignment(first, Class::Protected);
                let size = self.place_run(first, Class::Protected, 0, 0)?.next_multiple_of(alignment);
                let end = (address + size).next_multiple_of(self.page.max(alignment));
                self.place_run(first, Class::Protected, end - size, to_file)?;
                address = self.place_run(Class::Data, last, end, to_file)?;
            } else {
                address = self.place_run(first, last, address, to_file)?;
            }
            offset = self.segment(elf::PT_LOAD, first, last).map_or(offset, |it| it.p_offset + it.p_filesz);
        }
        for output in self.outputs.iter_mut().filter(|output| output.class == Class::Unloaded) {
            output.offset = offset.next_multiple_of(output.alignment);
            offset = within_reach(output.offset + output.file_size())?;
        }
        self.file_size = offset;
        Ok(())
    }

    /// Places some classes from `address` on, and gives their end. `to_file` turns an address into an offset.
    fn place_run(&mut self, first: Class, last: Class, mut address: u64, to_file: u64) -> Result<u64> {
        // Thread-local zeros are only in each thread's copy, so what follows them takes the same addresses.
        let mut thread_end = address;
        let range = self.range(first, last);
        for output in &mut self.outputs[range] {
            let is_virtual = output.class == Class::ThreadZeros;
            output.address = if is_virtual { thread_end } else { address }.next_multiple_of(output.alignment);
            output.offset = output.address.wrapping_add(to_file);
            thread_end = within_reach(output.address + output.size)?;
            address = if is_virtual { address } else { thread_end };
        }
        Ok(address)
    }

    /// The segment that holds some classes, if there is anything in them.
    fn segment(&self, kind: elf::ProgramType, first: Class, last: Class) -> Option<ProgramHeader> {
        let outputs = self.outputs[self.range(first, last)].iter();
        let mut present = outputs.filter(|output| kind == elf::PT_TLS || output.class != Class::ThreadZeros);
        let start = present.clone().next()?;
        let mut header = ProgramHeader { p_align: self.alignment(first, last), ..covering(kind, start) };
        header.p_memsz = present.clone().next_back().map(|end| end.address + end.size - start.address)?;
        let in_file = present.rfind(|output| output.kind != elf::SHT_NOBITS);
        header.p_filesz = in_file.map_or(0, |end| end.address + end.size - start.address);
        Some(header)
    }

    /// The image of a thread's variables.
    pub fn thread_segment(&self) -> Option<ProgramHeader> {
        self.segment(elf::PT_TLS, Class::ThreadData, Class::ThreadZeros)
    }

    pub fn segments(&self) -> Vec<ProgramHeader> {
        let named = |kind, name: &str| self.find(name.as_bytes()).map(|output| covering(kind, output));
        let mut all: Vec<_> = named(elf::PT_INTERP, ".interp").into_iter().collect();
        for (first, last, p_flags) in SEGMENTS {
            let Some(mut load) = self.segment(elf::PT_LOAD, first, last) else { continue };
            if first == Class::Interpreter {
                let size = load.p_offset + load.p_filesz;
                (load.p_offset, load.p_vaddr, load.p_paddr, load.p_filesz, load.p_memsz) =
                    (0, self.base, self.base, size, size);
            }
            all.push(ProgramHeader { p_flags, p_align: load.p_align.max(self.page), ..load });
        }
        all.extend(named(elf::PT_DYNAMIC, ".dynamic").map(|it| ProgramHeader { p_flags: elf::PF_R | elf::PF_W, ..it }));
        all.extend(self.outputs[self.range(Class::Note, Class::Note)].iter().map(|note| covering(elf::PT_NOTE, note)));
        all.extend(self.thread_segment());
        all.extend(named(elf::PT_GNU_PROPERTY, ".note.gnu.property"));
        all.extend(named(elf::PT_GNU_EH_FRAME, ".eh_frame_hdr"));
        let stack = covering(elf::PT_GNU_STACK, &Output { alignment: 16, ..Output::default() });
        all.push(ProgramHeader { p_flags: elf::PF_R | elf::PF_W, ..stack });
        all.extend(self.segment(elf::PT_GNU_RELRO, Class::ThreadData, Class::Protected).map(|protected| {
            let size = (protected.p_vaddr + protected.p_memsz).next_multiple_of(self.page) - protected.p_vaddr;
            ProgramHeader { p_filesz: size, p_memsz: size, p_align: 1, ..protected }
        }));
        if all[0].p_type == elf::PT_INTERP {
            let (offset, size) = (FILE_HEADER_SIZE, PROGRAM_HEADER_SIZE * (all.len() as u64 + 1));
            let headers = Output { offset, address: self.base + offset, size, alignment: 8, ..Output::default() };
            all.insert(0, covering(elf::PT_PHDR, &headers));
        }
        all
    }
}

/// A read-only segment of one section.
fn covering(p_type: elf::ProgramType, output: &Output<'_>) -> ProgramHeader {
    ProgramHeader {
        p_type,
        p_flags: elf::PF_R,
        p_offset: output.offset,
        p_vaddr: output.address,
        p_paddr: output.address,
        p_filesz: output.file_size(),
        p_memsz: output.size,
        p_align: output.alignment,
    }
}
