//! Linux with glibc.

mod alias;
pub mod faults;
pub mod libraries;
pub mod memory;
mod personality;
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
pub mod processor;
pub mod threads;
pub mod tools;
mod unwinder;
pub mod unwinding;

pub fn start() -> Result<(), crate::JitError> {
    unwinding::prepare();
    processor::prepare();
    Ok(())
}
