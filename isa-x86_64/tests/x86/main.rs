//! Tests of the x86-64 target that need no pass and no front end.

mod encoder;
mod expressions;
