//! Keeps the caller's rounding mode, exception flags and traps apart from the compiler's arithmetic.

use std::cell::Cell;
use std::ffi::c_int;
use std::marker::PhantomData;

/// Room for a `fenv_t`.
type Environment = [u64; 4];

/// glibc's `FE_DFL_ENV`.
const DEFAULT: *const Environment = std::ptr::without_provenance(usize::MAX);

#[link(name = "m")]
unsafe extern "C" {
    fn fegetenv(environment: *mut Environment) -> c_int;
    fn fesetenv(environment: *const Environment) -> c_int;
}

thread_local! {
    static IS_DEFAULT: Cell<bool> = const { Cell::new(false) };
}

/// While this exists, the thread's floating-point environment is the one that a program starts with.
pub struct DefaultFloatMode {
    /// What the thread had, unless an outer guard will restore that.
    callers: Option<Environment>,
    on_this_thread: PhantomData<*const ()>,
}

impl DefaultFloatMode {
    /// Puts the thread's own environment aside.
    pub fn enter() -> Self {
        // SAFETY: there is room for the environment, and Rust assumes the default one.
        let replace = || unsafe {
            let mut callers = Environment::default();
            fegetenv(&mut callers);
            fesetenv(DEFAULT);
            callers
        };
        Self { callers: (!IS_DEFAULT.replace(true)).then(replace), on_this_thread: PhantomData }
    }
}

impl Drop for DefaultFloatMode {
    fn drop(&mut self) {
        if let Some(callers) = &self.callers {
            IS_DEFAULT.set(false);
            // SAFETY: this is what the thread had before.
            unsafe { fesetenv(callers) };
        }
    }
}
