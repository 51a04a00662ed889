//! Luffer's C front end.
