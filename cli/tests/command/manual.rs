//! Runs every example in `docs/cli.md`, in order, in one directory.
//!
//! A `c` block whose first line is `// NAME` is a file. In a `console` block, each `$` line is a command, and the
//! lines beneath it must all be among those it prints. In a table, a last cell that starts with `luffer` is a command.

use crate::Scratch;

const MANUAL: &str = include_str!("../../../docs/cli.md");

#[test]
fn the_examples_work() {
    let scratch = Scratch::with(&[]);
    let mut commands = Vec::new();
    for (index, part) in MANUAL.split("```").enumerate() {
        if index % 2 == 0 {
            let cells = part.lines().filter_map(|row| row.strip_suffix("` |")?.rsplit_once("| `"));
            commands.extend(cells.filter(|cell| cell.1.starts_with("luffer ")).map(|cell| (cell.1, "")));
        } else if let Some(file) = part.strip_prefix("c\n") {
            scratch.write(file.lines().next().unwrap().strip_prefix("// ").unwrap(), file);
        } else if let Some(session) = part.strip_prefix("console") {
            commands.extend(session.split("\n$ ").skip(1).map(|step| step.split_once('\n').unwrap_or((step, ""))));
        }
    }
    assert!(commands.len() > 20, "only {} examples were found", commands.len());
    for (command, shown) in commands {
        let printed = scratch.run(&format!("exec 2>&1; {command}"));
        for line in shown.lines().filter(|line| *line != "...") {
            assert!(printed.lines().any(|found| found == line), "{command} does not print {line:?}:\n{printed}");
        }
    }
}
