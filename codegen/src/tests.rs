//! The allocators under the checker.

use crate::check_spot_allocation;
use crate::random::{Generator, seeds};

#[test]
fn spot_allocation_of_random_functions_is_right() {
    for seed in seeds() {
        let Generator { function, registers, .. } = Generator::generate(seed);
        check_spot_allocation(&function, registers).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    }
}
