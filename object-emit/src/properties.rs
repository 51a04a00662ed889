//! The note that tells linkers and loaders which checks of control flow an object's code is fit for.

use luffer_codegen::ObjectFormat;
use luffer_ir::Module;
use object::elf;

pub(crate) const SECTION: &str = ".note.gnu.property";
pub(crate) const ALIGNMENT: u64 = 8;

/// The words of the note, if there is anything to tell.
pub(crate) fn note(module: &Module, format: &dyn ObjectFormat) -> Option<[u32; 8]> {
    // Both targets have these two bits: IBT and SHSTK, or BTI and PAC.
    let bits = u32::from(module.hardening.marks_targets) | u32::from(module.hardening.guards_returns) << 1;
    let property = match elf::Machine(format.machine()) {
        elf::EM_X86_64 => elf::GNU_PROPERTY_X86_FEATURE_1_AND,
        elf::EM_AARCH64 => elf::GNU_PROPERTY_AARCH64_FEATURE_1_AND,
        _ => return None,
    };
    // The sizes of the owner's name and of the contents come first. The one property has a size too, and is padded.
    (bits != 0).then_some([4, 16, elf::NT_GNU_PROPERTY_TYPE_0.0, u32::from_le_bytes(*b"GNU\0"), property.0, 4, bits, 0])
}
