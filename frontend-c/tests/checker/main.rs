//! The checker's messages, its limits and its dump of the tree. Programs that run are in the workspace's `tests/c`.

use luffer_frontend_c::{Goal, NESTING_LIMIT, Options, Output, Standard, translate};

fn run(source: &str, options: &Options, goal: Goal) -> Output {
    translate(options, "test.c".as_ref(), source.into(), goal)
}

/// The first line and the line number of each diagnostic, and each suggestion.
fn headlines(diagnostics: &str) -> Vec<String> {
    let (mut found, mut lines) = (Vec::new(), diagnostics.lines());
    while let Some(line) = lines.next() {
        if line.starts_with("error") || line.starts_with("warning") {
            found.push(format!("{} {line}", lines.next().and_then(|place| place.split(':').nth(1)).unwrap_or("?")));
        } else if let Some((_, help)) = line.split_once("= help: ") {
            found.push(format!("help: {help}"));
        }
    }
    found
}

/// These files hold programs, separated by blank lines. A line that starts with `!` gives the start of what is
/// reported, under `-Wall`, about the last line of C above it. Nothing else may be reported.
#[test]
fn messages() {
    let mut faults = String::new();
    let files = [include_str!("messages.txt"), include_str!("warnings.txt")];
    for case in files.iter().flat_map(|file| file.split("\n\n")) {
        let (mut source, mut expected) = (String::new(), Vec::new());
        for line in case.lines() {
            match line.strip_prefix("! ") {
                Some(help) if help.starts_with("help") => expected.push(help.to_owned()),
                Some(message) => expected.push(format!("{} {message}", source.lines().count())),
                None => source += &format!("{line}\n"),
            }
        }
        let standard = if source.starts_with("// C23") { Standard::C23 } else { Standard::C17 };
        let output =
            run(&source, &Options { standard, warnings: vec!["all".into()], ..Options::default() }, Goal::Module);
        let found = headlines(&output.diagnostics);
        let matches = found.len() == expected.len()
            && expected.iter().all(|start| found.iter().any(|line| line.starts_with(start)));
        if !matches || output.succeeded == case.contains("! error") {
            faults += &format!("{case}\ngave {found:#?}\n\n");
        }
    }
    assert!(faults.is_empty(), "{faults}");
}

#[test]
fn unknown_warning_options_are_reported() {
    let report = |flags: &str| {
        let options = Options { warnings: flags.split(' ').map(String::from).collect(), ..Options::default() };
        let output = run("int x;", &options, Goal::Check);
        (output.succeeded, output.diagnostics.trim().to_owned())
    };
    let known =
        "all no-shadow error=vla error-implicit-function-declaration frame-larger-than=99 format=2 no-error error";
    assert_eq!(report(known), (true, String::new()));
    assert_eq!(report("error logical-op no-unknown-warning-option"), (true, String::new()));
    for flag in ["logical-op", "no-stringop-truncation", "error=shad", "implicit-fallthrough=3"] {
        let message = format!("unknown warning option '-W{flag}' [-Wunknown-warning-option]");
        assert_eq!(report(flag), (true, format!("warning: {message}")));
        assert_eq!(report(&format!("{flag} error")), (false, format!("error: {message}")));
        assert!(!report(&format!("error=unknown-warning-option {flag}")).0);
    }
}

#[test]
fn a_run_of_operators_is_a_constant() {
    let length = NESTING_LIMIT as usize + 100;
    for (link, count, end, value) in [
        ("s.n + ", length, "0", length),
        ("s.n | ", length, "2", 3),
        ("s.n && ", length, "s.n", 1),
        ("!s.n ? 1 : ", NESTING_LIMIT as usize - 100, "7", 7),
    ] {
        let run = format!("{}{end}", link.repeat(count));
        assert_compiles(&format!("const struct {{ int n; }} s = {{ 1 }}; _Static_assert(({run}) == {value}, \"\");"));
    }
    assert_compiles(&format!("char a[99999], *p = a{};", " + 1".repeat(length)));
}

#[test]
fn a_second_thread_changes_nothing() {
    let part = |n| {
        format!(
            "#pragma pack({})\n#define M{n}(x) x##{n} + \\\n __LINE__\nstruct s{n} {{ char c; long v{n}; }};\n\
             int f{n}(struct s{n} *p, unsigned *u) {{ int *i = u; return M{n}(p->v) + *i + __builtin_LINE() + __builtin_puts(\"{n}\"); }}\n",
            1 << (n % 4)
        )
    };
    let long: String = (0..500).map(part).collect();
    let deep = format!("int deep = {}__LINE__{};", "(".repeat(500), ")".repeat(500));
    let late_pragma = "\n#define LATE int *late(unsigned *u) { return (long *)u; } int after; \\\n\
        _Pragma(\"GCC diagnostic ignored \\\"-Wincompatible-pointer-types\\\"\")\nLATE";
    for (start, end) in [
        ("", ""),
        ("", "int g(void) { return f11x(); }\n#warning"),
        ("int x = y;\n", "\n#error"),
        ("", &deep),
        ("", late_pragma),
        ("", "int"),
    ] {
        let [one, two] = [1, 2].map(|threads| {
            let output = run(&[start, &long, end].concat(), &Options { threads, ..Options::default() }, Goal::Module);
            (output.diagnostics, output.module.map(|module| module.to_string()))
        });
        assert!(one == two && one.1.is_some() == (start.is_empty() && end != "int"), "{start}{end}\n{}", two.0);
    }
}

#[test]
fn deep_input_keeps_its_line_numbers() {
    let source =
        format!("#define A \\\n 1\n_Static_assert({}__LINE__{} == 3, \"\");", "(".repeat(500), ")".repeat(500));
    assert_compiles(&source);
}

fn function(body: &str) -> String {
    format!("struct s {{ struct s *n; }} *p; int f(int x) {{ {body}; return x; }}")
}

fn assert_compiles(source: &str) {
    let output = run(source, &Options::default(), Goal::Module);
    assert_eq!(output.diagnostics, "");
    luffer_ir::verify(&output.module.unwrap()).unwrap();
}

/// Each is a prefix, an opening that repeats, a middle, and a closing that repeats.
const NESTS: [(&str, &str, &str, &str); 14] = [
    ("x = ", "(x + ", "x", ")"),
    ("", "{", "x++;", "}"),
    ("", "if (x) ", "x++", ""),
    ("", "while (x) ", "x++", ""),
    ("x = ", "- ", "x", ""),
    ("x = ", "(char)", "x", ""),
    ("", "x = ", "1", ""),
    ("x = ", "x ? 1 : ", "2", ""),
    ("x = ", "f(", "x", ")"),
    ("x = ", "({ ", "x", "; })"),
    ("p = p", "->n", "", ""),
    ("int ", "(*", "y", ")"),
    ("int y = ", "{", "1", "}"),
    ("", "struct { ", "int y", "; } y"),
];

#[test]
fn nesting_is_limited_before_the_stack_is() {
    for (prefix, open, middle, close) in NESTS {
        let nest = |depth: usize| function(&format!("{prefix}{}{middle}{}", open.repeat(depth), close.repeat(depth)));
        // These depths take in the most that is parsed on the caller's stack.
        for depth in [50, 75, 150, NESTING_LIMIT as usize / 2 - 10] {
            assert_compiles(&nest(depth));
        }
        let found = headlines(&run(&nest(NESTING_LIMIT as usize + 1), &Options::default(), Goal::Module).diagnostics);
        assert_eq!(found, ["1 error: nesting is deeper than the limit of 10000 levels"], "{open}");
    }
}

#[test]
fn chains_are_not_nests() {
    let length = NESTING_LIMIT as usize + 100;
    for (first, link) in [
        ("x = x", " + x"),
        ("x = x", " < 1.0"),
        ("x = x", " && x"),
        ("x", " || x"),
        ("x", ", x"),
        ("if (x) x++;", "else if (x) x--;"),
    ] {
        assert_compiles(&function(&format!("{first}{}", link.repeat(length))));
    }
    let labels: String = (0..length).map(|number| format!("case {number}: l{number}: ")).collect();
    assert_compiles(&function(&format!("switch (x) {labels} x++")));
}

#[test]
fn every_prefix_of_a_program_is_handled() {
    let source = include_str!("sample.c");
    for end in 0..source.len() {
        let output = run(&source[..end], &Options::default(), Goal::Module);
        assert_eq!(output.succeeded, !output.diagnostics.contains("error"), "{}", &source[..end]);
    }
}

#[test]
fn the_tree_shows_types_and_conversions() {
    let output = run(include_str!("sample.c"), &Options::default(), Goal::Tree);
    assert_eq!(output.tree.unwrap(), include_str!("sample.tree"));
}
