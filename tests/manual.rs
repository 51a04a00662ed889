//! The examples of the manual that are not Rust programs, and its links.

use luffer::Jit;
use std::path::Path;

#[test]
fn the_example_of_ir_parses_and_runs() {
    let text = include_str!("../docs/ir.md").split("```").find_map(|part| part.strip_prefix("text\n")).unwrap();
    let code = Jit::host().unwrap().load(luffer::ir::parse("ir.md", text).unwrap()).unwrap();
    let absolute = code.get::<extern "C" fn(i32) -> i32>("absolute").unwrap();
    // SAFETY: the function only compares and negates.
    assert_eq!([-5, 7].map(|value| unsafe { absolute.call((value,)) }), [5, 7]);
}

#[test]
fn the_lines_that_add_an_operation_are_in_their_files() {
    let rows =
        include_str!("../docs/operations.md").lines().filter_map(|row| row.strip_prefix("| `ir/")?.split_once("` | `"));
    let mut count = 0;
    for (file, rest) in rows {
        let (line, source) =
            (rest.split('`').next().unwrap(), std::fs::read_to_string(Path::new("ir").join(file)).unwrap());
        assert!(source.contains(line), "{file} does not have {line}");
        count += 1;
    }
    assert_eq!(count, 3);
}
