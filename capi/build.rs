//! Link options of the shared library.

fn main() {
    // The JIT installs signal handlers and a thread destructor, which `dlclose` must not leave dangling.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libluffer_capi.so");
    println!("cargo::rerun-if-changed=build.rs");
}
