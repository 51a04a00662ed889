//! Keeps the caller's rounding mode, exception flags and traps apart from the compiler's arithmetic.

use std::ffi::c_int;

/// Room for a `fenv_t`.
type Environment = [u64; 4];

/// glibc's `FE_DFL_ENV`.
const DEFAULT: *const Environment = std::ptr::without_provenance(usize::MAX);

#[link(name = "m")]
unsafe extern "C" {
    fn fegetenv(environment: *mut Environment) -> c_int;
    fn fesetenv(environment: *const Environment) -> c_int;
}

/// While this exists, the thread's floating-point environment is the one that a program starts with.
pub(crate) struct DefaultFloatMode(Environment);

impl DefaultFloatMode {
    pub fn enter() -> Self {
        let mut callers = Environment::default();
        // SAFETY: there is room for the environment, and Rust assumes the default one.
        unsafe {
            fegetenv(&mut callers);
            fesetenv(DEFAULT);
        }
        Self(callers)
    }
}

impl Drop for DefaultFloatMode {
    fn drop(&mut self) {
        // SAFETY: this is what the thread had before.
        unsafe { fesetenv(&self.0) };
    }
}
