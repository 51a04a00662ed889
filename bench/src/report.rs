//! The report: Markdown that is printed as it grows, and ends with Luffer's goals beside what was measured.

use std::fmt::Write;

/// What a measured figure should be.
#[derive(Clone, Copy)]
pub enum Goal {
    AtLeast(f64),
    AtMost(f64),
}

#[derive(Default)]
pub struct Report {
    text: String,
    goals: Vec<Vec<String>>,
}

impl Report {
    pub fn paragraph(&mut self, text: &str) {
        println!("{text}\n");
        _ = writeln!(self.text, "{text}\n");
    }

    pub fn table(&mut self, heads: &[impl AsRef<str>], rows: &[Vec<String>]) {
        let heads: Vec<String> = heads.iter().map(|head| head.as_ref().into()).collect();
        let rule = vec!["---".to_string(); heads.len()];
        let line = |cells: &Vec<String>| format!("| {} |", cells.join(" | "));
        self.paragraph(&[&heads, &rule].into_iter().chain(rows).map(line).collect::<Vec<_>>().join("\n"));
    }

    /// Notes a ratio for the closing table.
    pub fn goal(&mut self, what: String, ratio: f64, goal: Goal) {
        let (wanted, met) = match goal {
            Goal::AtLeast(bound) => (format!("at least {bound:.2}x"), ratio >= bound),
            Goal::AtMost(bound) => (format!("at most {bound:.2}x"), ratio <= bound),
        };
        self.goals.push(vec![what, format!("{ratio:.2}x"), wanted, if met { "yes" } else { "**no**" }.into()]);
    }

    /// Adds the table of goals, and gives the whole text.
    pub fn finish(mut self) -> String {
        let goals = std::mem::take(&mut self.goals);
        if !goals.is_empty() {
            self.paragraph("## Goals");
            self.table(&["figure", "measured", "goal", "met"], &goals);
        }
        self.text
    }
}

/// A time to three digits, in the unit that suits it.
pub fn time(seconds: f64) -> String {
    let (number, unit) = match seconds {
        ..1e-3 => (seconds * 1e6, "µs"),
        ..1.0 => (seconds * 1e3, "ms"),
        _ => (seconds, "s"),
    };
    let decimals = usize::from(number < 100.0) + usize::from(number < 10.0);
    format!("{number:.decimals$} {unit}")
}
