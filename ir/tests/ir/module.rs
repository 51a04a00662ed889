//! A module's tables of names and signatures, at sizes on both sides of where they start to be hashed.

use luffer_ir::{I64, Module, Signature, verify};

fn taking(count: usize) -> Signature {
    Signature::new(vec![I64; count], [I64])
}

#[test]
fn names_and_signatures_are_found_as_a_module_grows() {
    let mut module = Module::new("growing");
    let mut symbols = Vec::new();
    for count in 0..20 {
        symbols.push(module.declare(&format!("f{count}"), taking(count)).unwrap());
        for (index, &symbol) in symbols.iter().enumerate() {
            assert_eq!(module.declare(&format!("f{index}"), taking(index)).unwrap(), symbol);
        }
        assert_eq!((module.symbol_count(), module.signatures().len()), (count + 1, count + 1));
    }
}

#[test]
fn removing_and_renaming_free_a_name_at_any_size() {
    for (before, after) in (0..12).flat_map(|before| [(before, 0), (before, 12)]) {
        let mut module = Module::new("names");
        (0..before).for_each(|index| _ = module.declare(&format!("before{index}"), taking(0)).unwrap());
        let [removed, renamed] = ["removed", "old"].map(|name| module.declare(name, taking(0)).unwrap());
        module.remove(removed);
        assert!(module.rename(renamed, "new"));
        let successor = module.declare("removed", taking(1)).unwrap();
        module.remove(removed);
        let only_in_locations = module.symbol_named("inlined");
        (0..after).for_each(|index| _ = module.declare(&format!("after{index}"), taking(0)).unwrap());
        let found = ["removed", "old", "new", "inlined"].map(|name| module.lookup(name));
        assert_eq!(found, [Some(successor), None, Some(renamed), None]);
        assert_eq!(module.symbol_named("inlined"), only_in_locations);
    }
}

#[test]
fn a_module_shows_nothing_of_those_dropped_before_it() {
    let build = |name: &str, additions: i64| {
        let mut module = Module::new("small");
        let sum = module.define(name, taking(1), |b| {
            b.ret([(0..additions).fold(b.param(0), |sum, number| b.add(sum, b.int(I64, number)))]);
        });
        assert_eq!(module.lookup(name), sum.ok());
        verify(&module).unwrap();
        module.to_string()
    };
    let first = build("first", 1);
    for additions in [5, 0, 500, 2] {
        build("other", additions);
        assert_eq!(build("first", 1), first);
    }
}
