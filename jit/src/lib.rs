//! Luffer's executable memory and in-process linker.
