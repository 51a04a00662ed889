//! The luffer command.

fn main() {}
