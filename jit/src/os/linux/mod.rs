//! Linux with glibc.

mod alias;
pub mod faults;
pub mod libraries;
pub mod memory;
mod personality;
pub mod threads;
pub mod tools;
mod unwinder;
pub mod unwinding;

pub fn start() -> Result<(), crate::JitError> {
    unwinding::prepare();
    Ok(())
}
