//! The tables that tell an unwinder of code which a loader of your own has placed. `docs/loader.md` has an example.

pub use luffer_object_emit::unwind::{CallSiteTable, LoadedCode, Pointers, stack_map_bytes, table_in_memory};

#[cfg(doctest)]
#[doc = include_str!("../docs/loader.md")]
struct Manual;
