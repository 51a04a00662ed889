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

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        let kept =
            heading.trim_start_matches('#').trim().chars().filter(|&it| it.is_alphanumeric() || " -_".contains(it));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    let pages = std::fs::read_dir("docs").unwrap().map(|entry| entry.unwrap().path()).chain(["README.md".into()]);
    for page in pages.filter(|page| page.extension().is_some_and(|it| it == "md")) {
        let text = std::fs::read_to_string(&page).unwrap();
        let prose = text.split("```").step_by(2);
        let links = prose.flat_map(|part| part.split("](").skip(1)).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.starts_with("http")) {
            let (file, fragment) = link.split_once('#').unwrap_or((link, ""));
            let file = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = |text: String| text.lines().any(|line| line.starts_with('#') && anchor(line) == fragment);
            let leads =
                if fragment.is_empty() { file.exists() } else { std::fs::read_to_string(file).is_ok_and(has_heading) };
            assert!(leads, "{} links to {link}", page.display());
        }
    }
}
