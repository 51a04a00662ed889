//! Luffer, a code generator for people who implement languages.
