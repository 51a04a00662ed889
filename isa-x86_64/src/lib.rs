//! Luffer's x86-64 System V target.

#![forbid(unsafe_code)]

pub mod encode;
pub mod runtime;
