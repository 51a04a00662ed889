//! Luffer's x86-64 System V target.
