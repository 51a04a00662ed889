//! Tests of the x86-64 target that need no other stage.

mod encoder;
