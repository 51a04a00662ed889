//! Keeps the caller's rounding mode, exception flags and traps apart from the compiler's arithmetic.

use std::cell::Cell;
use std::ffi::c_int;
use std::marker::PhantomData;

/// Room for any C library's `fenv_t`.
type Environment = [u64; 8];

// musl has these in libc, and asking for libm would bring in that of the machine which links.
#[cfg_attr(all(unix, not(target_env = "musl")), link(name = "m"))]
unsafe extern "C" {
    fn fesetenv(environment: *const Environment) -> c_int;
}

/// Gives the thread the default environment, and returns the one that it had.
#[cfg(target_os = "linux")]
fn replace() -> Environment {
    unsafe extern "C" {
        fn fegetenv(environment: *mut Environment) -> c_int;
    }
    const FE_DFL_ENV: *const Environment = std::ptr::without_provenance(usize::MAX);
    let mut callers = Environment::default();
    // SAFETY: there is room for the environment, and Rust assumes the default one.
    unsafe {
        fegetenv(&mut callers);
        fesetenv(FE_DFL_ENV);
    }
    callers
}

/// Each C library spells `FE_DFL_ENV` in its own way. This resets all that standard C can change.
#[cfg(not(target_os = "linux"))]
fn replace() -> Environment {
    unsafe extern "C" {
        fn feholdexcept(environment: *mut Environment) -> c_int;
        fn fesetround(mode: c_int) -> c_int;
    }
    const FE_TONEAREST: c_int = 0;
    let mut callers = Environment::default();
    // SAFETY: there is room for the environment, and Rust assumes this one.
    unsafe {
        feholdexcept(&mut callers);
        fesetround(FE_TONEAREST);
    }
    callers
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
