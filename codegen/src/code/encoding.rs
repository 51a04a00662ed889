//! The few instructions that a [`Buffer`](super::Buffer) writes itself, because they depend on where things end up.

/// A place in the function's code or in the data after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(pub u32);

/// How a target spells branches, padding and references to labels. A branch with no condition is a jump.
///
/// Every distance counts from the first byte of the branch or field.
pub trait Encoding: Sized {
    /// What a branch tests, with any register that the test names.
    type Condition: Copy;
    /// The ways in which an instruction other than a branch names a label.
    type Field: Copy;

    /// The length of a branch's short form.
    const SHORT_BRANCH: u32;
    /// The length of the longest branch.
    const LONGEST_BRANCH: u32;
    /// A byte to put between code and data, which faults if it is run.
    const FILLER: u8;
    /// The instruction that marks where an indirect jump may go.
    const MARK: &'static [u8] = &[];
    /// Whether a jump through a table needs that too.
    const MARKS_TABLE_ENTRIES: bool = true;

    /// The condition that holds exactly when this one does not.
    fn negated(condition: Self::Condition) -> Self::Condition;

    /// The length of a branch's long form, which reaches anywhere in the function.
    fn long_branch(condition: Option<Self::Condition>) -> u32;

    /// Whether the short form reaches this far.
    fn reaches(condition: Option<Self::Condition>, distance: i32) -> bool;

    /// Appends a branch.
    fn write_branch(code: &mut Vec<u8>, condition: Option<Self::Condition>, is_long: bool, distance: i32);

    /// Appends `length` bytes of instructions that do nothing.
    fn pad(code: &mut Vec<u8>, length: usize);

    /// Fills the field that `code` starts with.
    fn patch(code: &mut [u8], field: Self::Field, distance: i32);
}
