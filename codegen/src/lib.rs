//! What Luffer's targets share: machine functions, register allocation and compiled code.
