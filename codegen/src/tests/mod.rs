//! The allocators under the checker, and emission, on made-up machines.

mod emission;
mod quality;
mod random;

use crate::Location;
use crate::checker::{Event, check, check_spot};
use crate::global::GlobalAllocator;
use random::{Generator, seeds};

#[test]
fn spot_allocation_of_random_functions_is_right() {
    for seed in seeds() {
        let Generator { function, registers, .. } = Generator::generate(seed);
        check_spot(&function, registers).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    }
}

#[test]
fn global_allocation_of_random_functions_is_right() {
    check_random_functions(GlobalAllocator::default());
}

#[test]
fn global_allocation_of_random_functions_is_right_past_the_budget() {
    check_random_functions(GlobalAllocator::starved());
}

fn check_random_functions(mut allocator: GlobalAllocator) {
    for seed in seeds() {
        let Generator { mut function, registers, .. } = Generator::generate(seed);
        allocator.allocate(&mut function.body, registers);
        if let Err(error) = allocator.check(&function.body, registers) {
            let events: Vec<_> =
                allocator.trace(&function.body).events.iter().map(|event| format!("{event:?}")).collect();
            panic!("{function:?}\n{}\nseed {seed}: {error}", events.join("\n"));
        }
    }
}

#[test]
fn the_checker_notices_damage() {
    // Not every move matters: a value may be loaded for a path that then does not use it.
    let (mut allocator, mut damaged, mut noticed) = (GlobalAllocator::default(), 0, 0);
    for seed in 0..40 {
        let Generator { mut function, registers, .. } = Generator::generate(seed);
        allocator.allocate(&mut function.body, registers);
        for at in 0..allocator.trace(&function.body).events.len().min(40) {
            let mut trace = allocator.trace(&function.body);
            let must_notice = match &mut trace.events[at] {
                Event::Copy(_, to @ Location::Reg(_), from @ Location::Reg(_)) => {
                    std::mem::swap(to, from);
                    false
                }
                Event::Copy(..) | Event::Constant(..) => {
                    trace.events.remove(at);
                    false
                }
                &mut Event::Inst { payload: removed, .. } => {
                    trace.events.remove(at);
                    // Without one copy of a duplicated instruction, control may rightly fall into another.
                    !trace
                        .events
                        .iter()
                        .any(|event| matches!(event, Event::Inst { payload, .. } if *payload == removed))
                }
                Event::Prologue => {
                    trace.events.remove(at);
                    true
                }
                Event::Bind(..) | Event::Jump(_) => continue,
            };
            let is_noticed = check(&function.body, registers, &trace).is_err();
            assert!(is_noticed || !must_notice, "seed {seed}: event {at} was not missed");
            damaged += usize::from(!must_notice);
            noticed += usize::from(!must_notice && is_noticed);
        }
    }
    assert!(damaged > 200 && noticed * 10 > damaged * 8, "{noticed} of {damaged} damaged moves were noticed");
}
