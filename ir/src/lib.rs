//! Luffer's typed SSA IR and its builder.
