//! Tests of the IR through its public interface.

mod binary;
mod builder;
mod debug;
mod features;
mod frequencies;
mod graphs;
mod link;
mod module;
mod text;
