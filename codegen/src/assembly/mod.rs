//! Inline assembly, assembled in process so that it works in the JIT too.
//!
//! As in GCC, operands are pasted into the template as text once they have registers, and the result is assembled.
//! A [`Statement`] is first assembled with a trial choice of registers, which finds every error before allocation
//! starts. A target supplies its [`Constraints`] and its [`Syntax`]; labels, directives and numbers are read here.

mod binding;
mod constraints;
mod numbers;
mod statement;
mod template;
mod text;

pub use binding::{Binding, Home};
pub use constraints::{Constraints, Letter};
pub use numbers::{evaluate, fits};
pub use statement::{Operands, Statement};
pub use text::{Labels, Syntax, assemble, is_name};

/// The outcome of reading assembly. An error says what is wrong with the text.
pub type Assembled<T = ()> = Result<T, String>;
