//! Luffer's C front end.

#![forbid(unsafe_code)]

pub mod diagnostic;
pub mod options;
pub mod preprocessor;
pub mod session;
pub mod source;
pub mod symbol;
pub mod token;
