//! Adds the linker's own sections, lays all out, and writes the file.

mod dynamic;
mod erratum;
mod exports;
mod headers;
mod relocate;
mod slots;

use crate::error::{LinkError, Result};
use crate::frames::{self, Frame};
use crate::layout::Layout;
use crate::machine::Stubs;
use crate::marks;
use crate::needs::Needs;
use crate::program::{CODE, Program, READ_ONLY, Section, SectionId, WRITABLE};
use exports::Exports;
use object::write::elf::Encoder;
use object::{LittleEndian as LE, elf};

const BUILD_ID_SIZE: usize = 16;
/// A note's three numbers, and the name `GNU`.
const NOTE_HEADER_SIZE: usize = 16;
/// The loader keeps this many slots at the start of `.got.plt`.
const RESERVED_SLOTS: u64 = 3;

/// The sections that are filled once addresses are known.
struct Tables {
    build_id: SectionId,
    frame_index: SectionId,
    slots: SectionId,
    stub_slots: SectionId,
    stubs: SectionId,
    second_stubs: SectionId,
}

/// A program that is laid out.
struct Writer<'a, 'n> {
    program: Program<'a>,
    needs: &'n Needs,
    layout: Layout<'a>,
    tables: Tables,
    stubs: &'static Stubs,
    encoder: Encoder<LE>,
    /// The address of the first thread-local, and its distance from the thread pointer in an executable.
    thread_start: u64,
    thread_block: i64,
    /// The address of `_GLOBAL_OFFSET_TABLE_`.
    table_base: u64,
}

pub(crate) fn image(mut program: Program<'_>, needs: &Needs, mut frames: Vec<Frame>) -> Result<Vec<u8>> {
    let machine = program.machine;
    let (encoder, stubs) = (Encoder::new(LE, true, machine.number), (machine.stubs)(program.checks_branches()));
    add_identity(&mut program);
    let tables = add_tables(&mut program, needs, &mut frames, stubs);
    let mut exports = Exports::new(&mut program, needs, encoder)?;
    let fixups = slots::Fixups::new(&mut program, needs, &tables);
    let dynamic = dynamic::Dynamic::new(&mut program, needs, &mut exports, &fixups);
    exports.add_strings(&mut program);

    let mut layout = Layout::new(&mut program)?;
    let veneers = erratum::Veneers::new(&mut program);
    if veneers.is_some() {
        layout = Layout::new(&mut program)?;
    }
    marks::place(&mut program, &layout);
    let threads = layout.thread_segment();
    let thread_start = threads.as_ref().map_or(0, |segment| segment.p_vaddr);
    let thread_block = threads.map_or(0, |segment| (machine.thread_block)(segment.p_memsz, segment.p_align));
    let table_base = layout.find(machine.table_base.as_bytes()).map_or(0, |table| table.address);
    let writer = Writer { program, needs, layout, tables, stubs, encoder, thread_start, thread_block, table_base };

    let mut image = writer.copy_sections()?;
    writer.relocate(&mut image)?;
    veneers.map_or(Ok(()), |veneers| veneers.write(&writer, &mut image))?;
    writer.write_slots(&mut image);
    writer.write_stubs(&mut image)?;
    writer.write_frame_index(&mut image, &frames)?;
    fixups.write(&writer, &exports, &mut image);
    exports.write(&writer, &mut image);
    dynamic.write(&writer, &mut image);
    writer.write_headers(&mut image, &exports)?;
    let id = xxhash_rust::xxh3::xxh3_128(&image);
    writer.bytes_of(writer.tables.build_id, &mut image)[NOTE_HEADER_SIZE..].copy_from_slice(&id.to_be_bytes());
    Ok(image)
}

/// Adds a section of `count` entries, which is left out if there are none.
fn add_table<'a>(program: &mut Program<'a>, name: &'a str, form: Form, count: u64) -> SectionId {
    let Form(kind, flags, alignment, entry_size) = form;
    let table = Section::new(name, kind, flags, alignment, entry_size.max(1) * count);
    program.add_section(Section { entry_size, is_dropped: count == 0, ..table })
}

/// A table's type, flags and alignment, and the size of its entries. That is zero if they are counted in bytes.
#[derive(Clone, Copy)]
struct Form(elf::SectionType, elf::SectionFlags, u64, u64);

/// Adds what tells the kernel, the loader and debuggers what kind of file this is.
fn add_identity(program: &mut Program<'_>) {
    let (machine, options) = (program.machine, program.options);
    if !program.is_shared() {
        // Debuggers learn the system from this: Linux, 3.2.0 or later.
        program.add_section(note(
            ".note.ABI-tag",
            4,
            elf::NT_GNU_ABI_TAG,
            [0, 3, 2, 0].map(u32::to_le_bytes).as_flattened(),
        ));
        let path = options.interpreter.as_ref().map_or(machine.interpreter.as_bytes(), |path| path.as_encoded_bytes());
        program.add_section(Section::new(".interp", elf::SHT_PROGBITS, READ_ONLY, 1, 0).holding([path, &[0]].concat()));
    }
    if let Some(bits) = program.protections.filter(|&bits| bits != 0) {
        let property = [machine.protections_property.0, 4, bits, 0].map(u32::to_le_bytes);
        program.add_section(note(".note.gnu.property", 8, elf::NT_GNU_PROPERTY_TYPE_0, property.as_flattened()));
    }
}

fn add_tables(program: &mut Program<'_>, needs: &Needs, frames: &mut Vec<Frame>, stubs: &Stubs) -> Tables {
    let count = needs.stubs.len() as u64;
    let (words, code) = (Form(elf::SHT_PROGBITS, WRITABLE, 8, 8), Form(elf::SHT_PROGBITS, CODE, 16, 0));
    let stubs_size = count.min(1) * stubs.header.0.len() as u64 + count * stubs.entry.0.len() as u64;
    let second_size = count * stubs.second.as_ref().map_or(0, |second| second.0.len() as u64);
    let [stubs, second_stubs] =
        [(".plt", stubs_size, stubs.frame), (".plt.sec", second_size, &[])].map(|(name, size, frame)| {
            let section = add_table(program, name, code, size);
            if size > 0 {
                program.mark_code(section);
                frames.push(frames::describe(program, section, frame));
            }
            section
        });
    let index = Form(elf::SHT_PROGBITS, READ_ONLY, 4, 0);
    Tables {
        build_id: program.add_section(note(".note.gnu.build-id", 4, elf::NT_GNU_BUILD_ID, &[0; BUILD_ID_SIZE])),
        frame_index: add_table(program, ".eh_frame_hdr", index, frames::index_size(frames)),
        slots: add_table(program, ".got", words, needs.table_size / 8),
        stub_slots: add_table(program, ".got.plt", words, RESERVED_SLOTS + count),
        stubs,
        second_stubs,
    }
}

fn note<'a>(name: &'a str, alignment: u64, kind: elf::NoteType, content: &[u8]) -> Section<'a> {
    let numbers = [4, content.len() as u32, kind.0].map(u32::to_le_bytes);
    let bytes = [numbers.as_flattened(), b"GNU\0", content].concat();
    Section::new(name, elf::SHT_NOTE, READ_ONLY, alignment, 0).holding(bytes)
}

impl Writer<'_, '_> {
    /// A section's part of the file.
    fn bytes_of<'i>(&self, section: SectionId, image: &'i mut [u8]) -> &'i mut [u8] {
        let section = &self.program.sections[section];
        if section.is_dropped { &mut [] } else { &mut image[section.offset as usize..][..section.size as usize] }
    }

    fn start_of(&self, section: SectionId) -> u64 {
        self.program.sections[section].address
    }

    fn copy_sections(&self) -> Result<Vec<u8>> {
        let (mut image, size) = (Vec::new(), self.layout.file_size as usize);
        let too_large = |_| LinkError::Unsupported(format!("there is no memory for a file of {size} bytes"));
        // The symbol table and the headers are yet to be appended.
        image
            .try_reserve_exact(size + 64 * (self.program.symbols.len() + self.layout.outputs.len()))
            .map_err(too_large)?;
        for output in self.layout.outputs.iter().filter(|output| output.kind != elf::SHT_NOBITS) {
            let padding = if output.flags.contains(elf::SHF_EXECINSTR) { self.program.machine.padding } else { 0 };
            debug_assert!(image.len() as u64 <= output.offset, "sections lie in the file in their order");
            image.resize(output.offset as usize, 0);
            for section in output.members.iter().map(|&member| &self.program.sections[member]) {
                image.resize(section.offset as usize, padding);
                image.extend_from_slice(&section.bytes);
                image.resize((section.offset + section.size) as usize, 0);
            }
        }
        Ok(image)
    }

    fn write_frame_index(&self, image: &mut [u8], frames: &[Frame]) -> Result<()> {
        let entry = |frame: &Frame| {
            let function = self.place_of(frame.address.symbol).wrapping_add_signed(frame.address.addend);
            (function, self.start_of(frame.section) + frame.offset())
        };
        let table = self.layout.find(b".eh_frame").map_or(0, |table| table.address);
        let index = frames::index(self.start_of(self.tables.frame_index), table, frames.iter().map(entry).collect())?;
        self.bytes_of(self.tables.frame_index, image).copy_from_slice(&index);
        Ok(())
    }
}
