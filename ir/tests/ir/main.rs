//! Tests of the IR through its public interface.

mod builder;
mod graphs;
mod text;
