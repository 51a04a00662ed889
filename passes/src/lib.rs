//! Luffer's pass manager, analyses and optimisations.
