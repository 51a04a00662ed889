//! Luffer's ELF, unwind table and DWARF writer.
