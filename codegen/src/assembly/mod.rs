//! Assembly text, assembled in process so that it needs no tool and works in the JIT too.
//!
//! As in GCC, operands are pasted into the template as text once they have registers, and the result is assembled.
//! A [`Statement`] is first assembled with a trial choice of registers, which finds every error before allocation
//! starts. A target supplies its [`Constraints`] and its [`Syntax`]; the rest of GNU as's language is read here.
//!
//! Text goes through two steps. `source` expands macros, repeats and conditions into plain lines, and `text` encodes
//! those. A value that depends on where labels end up is left as a [`Field`]. The lines of a statement that belong
//! outside its function stay text, in an [`Annex`], and join the module's own assembly in one [`Program`].

mod annex;
mod binding;
mod constraints;
mod data;
mod fields;
mod frames;
mod inline;
mod lines;
mod macros;
mod numbers;
mod program;
mod sections;
mod source;
mod statement;
mod template;
mod text;

pub use annex::Annex;
pub(crate) use annex::Draft;
pub use binding::{Binding, Home};
pub use constraints::{Constraints, Letter};
pub use fields::{Field, Shape};
pub use frames::frame_with_annexes;
pub use inline::assemble;
pub use numbers::{Address, Value, evaluate, fits, is_expression, value_of};
pub use program::{Definition, Named, Procedure, Program, Section, Version, assemble_program};
pub use sections::SectionHeader;
pub(crate) use source::Prelude;
pub use statement::{Operands, Statement};
pub use template::{SCRATCH, Template};
pub use text::{Labels, Syntax, is_name};

/// The outcome of reading assembly. An error says what is wrong with the text.
pub type Assembled<T = ()> = Result<T, String>;

/// Refuses assembly outside functions in a build without it. What follows a call is then left out of the program.
#[inline(always)]
pub fn require_module_assembly() -> Assembled {
    if cfg!(feature = "module-assembly") {
        Ok(())
    } else {
        Err("assembly that defines or links symbols needs Luffer's cargo feature `module-assembly`".into())
    }
}
