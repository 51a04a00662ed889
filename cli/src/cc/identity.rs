//! What `--version` and `-v` say. Build systems choose their flags by it, and refuse a compiler that they do not know.

/// The version of clang whose dialect and command line Luffer has. `__clang_major__` and its kin say the same.
pub const CLANG_VERSION: &str = "9.0.0";

/// This has the shape of a vendor's clang, since tools look for "clang version" and then take the first number.
pub fn banner(machine: &str) -> String {
    let own = env!("CARGO_PKG_VERSION");
    format!("luffer clang version {CLANG_VERSION} (compatible; Luffer {own})\nTarget: {machine}\nThread model: posix\n")
}
