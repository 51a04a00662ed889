//! The kinds of field that a linker fills. All have 32 bits, and they are numbered as the psABI numbers them for ELF.

use luffer_codegen::{Access, ObjectFormat, RelocationKind};

pub(crate) const PC32: RelocationKind = RelocationKind(2);
pub(crate) const PLT32: RelocationKind = RelocationKind(4);
pub(crate) const GOTPCREL: RelocationKind = RelocationKind(9);
pub(crate) const TLSGD: RelocationKind = RelocationKind(19);
pub(crate) const TLSLD: RelocationKind = RelocationKind(20);
pub(crate) const DTPOFF32: RelocationKind = RelocationKind(21);
pub(crate) const GOTTPOFF: RelocationKind = RelocationKind(22);
pub(crate) const TPOFF32: RelocationKind = RelocationKind(23);
const GOTPCRELX: RelocationKind = RelocationKind(41);
const REX_GOTPCRELX: RelocationKind = RelocationKind(42);

/// The kind of the field that follows these bytes of code.
pub(crate) fn kind(access: Access, before: &[u8]) -> RelocationKind {
    match (access, before) {
        (Access::Direct, _) => PC32,
        (Access::Call, _) => PLT32,
        // A linker may turn a 64-bit `mov` into `lea`, and an indirect call or jump into a direct one.
        (Access::Got, [.., 0x48 | 0x4c, 0x8b, _]) => REX_GOTPCRELX,
        (Access::Got, [.., 0xff, 0x15 | 0x25]) => GOTPCRELX,
        (Access::Got, _) => GOTPCREL,
        (Access::ThreadDescriptor, _) => TLSGD,
        (Access::ThreadOffsetInGot, _) => GOTTPOFF,
        (Access::ThreadOffset, _) => TPOFF32,
    }
}

/// ELF for x86-64.
pub(crate) struct Elf;

impl ObjectFormat for Elf {
    fn machine(&self) -> u16 {
        62 // EM_X86_64
    }

    fn code_relocation(&self, kind: RelocationKind) -> u32 {
        kind.0.into()
    }

    fn data_relocation(&self, size: u8, relative: bool) -> u32 {
        debug_assert!(size == 4 || size == 8);
        match (size, relative) {
            (8, false) => 1,  // R_X86_64_64
            (8, true) => 24,  // R_X86_64_PC64
            (_, false) => 10, // R_X86_64_32
            (_, true) => PC32.0.into(),
        }
    }

    fn signed_relocation(&self) -> u32 {
        11 // R_X86_64_32S
    }

    fn thread_offset_relocation(&self) -> Option<u32> {
        Some(17) // R_X86_64_DTPOFF64
    }

    fn thread_offset_text(&self, name: &str) -> String {
        format!("{name}@dtpoff")
    }

    fn thread_address_function(&self) -> &'static str {
        "__tls_get_addr"
    }
}
