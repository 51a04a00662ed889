//! The allocators under the checker.

use crate::random::{Generator, seeds};
use crate::{GlobalAllocator, check_spot_allocation};

#[test]
fn spot_allocation_of_random_functions_is_right() {
    for seed in seeds() {
        let Generator { function, registers, .. } = Generator::generate(seed);
        check_spot_allocation(&function, registers).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    }
}

#[test]
fn global_allocation_of_random_functions_is_right() {
    let mut allocator = GlobalAllocator::default();
    for seed in seeds() {
        let Generator { mut function, registers, .. } = Generator::generate(seed);
        allocator.allocate(&mut function.body, registers);
        if let Err(error) = allocator.check(&function, registers) {
            let events: Vec<_> =
                allocator.trace(&function.body).events.iter().map(|event| format!("{event:?}")).collect();
            panic!("{function:?}\n{}\nseed {seed}: {error}", events.join("\n"));
        }
    }
}
