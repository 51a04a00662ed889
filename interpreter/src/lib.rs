//! Luffer's IR interpreter.
