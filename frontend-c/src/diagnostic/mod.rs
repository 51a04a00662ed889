//! Errors and warnings: which are reported, and how they are shown.
//!
//! A phase declares its own warnings as [`Warning`] constants. The command line and `#pragma GCC diagnostic` make
//! a list of rules, and the last rule to name a warning or its group decides. Pragmas apply by position, not by
//! time, since the parser reads ahead of what it is checking.

pub(crate) mod names;

use std::fmt::Write;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::options::Options;
use crate::source::{Position, Sources};
use crate::symbol::Symbols;

/// How many errors are kept. Compilation should stop there.
pub const ERROR_LIMIT: usize = 20;
/// How many warnings are shown.
const WARNING_LIMIT: usize = 1000;
/// How many steps of a macro or include chain are shown.
const CHAIN_LIMIT: usize = 6;
/// How many bytes of a line are shown on each side of the caret.
const LINE_CONTEXT: usize = 120;

/// What becomes of a warning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// It is not reported.
    Ignored,
    /// It is reported, and compilation succeeds.
    Warning,
    /// It is reported, and compilation fails.
    Error,
}

/// A kind of warning, by the name that follows `-W`.
#[derive(Clone, Copy, Debug)]
pub struct Warning {
    name: &'static str,
    default: Severity,
    group: Option<&'static str>,
}

impl Warning {
    /// A warning that is on by default.
    pub const fn on(name: &'static str) -> Self {
        Self { name, default: Severity::Warning, group: None }
    }

    /// A warning that is an error by default, which `-Wno-error=NAME` or `-Wno-NAME` relaxes.
    pub const fn error(name: &'static str) -> Self {
        Self { name, default: Severity::Error, group: None }
    }

    /// A warning that `-Wall` switches on.
    pub const fn all(name: &'static str) -> Self {
        Self { name, default: Severity::Ignored, group: Some("all") }
    }

    /// A warning that `-Wextra` switches on.
    pub const fn extra(name: &'static str) -> Self {
        Self { name, default: Severity::Ignored, group: Some("extra") }
    }

    /// A warning that only its own name switches on.
    pub const fn off(name: &'static str) -> Self {
        Self { name, default: Severity::Ignored, group: None }
    }

    fn answers_to(&self, name: &str) -> bool {
        let in_family = names::covers(name, self.name) && self.group != Some("extra");
        name == self.name || name == "everything" || in_family
    }
}

/// One error or warning.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    /// Whether it is an error.
    pub severity: Severity,
    /// What it is about.
    pub position: Position,
    /// What is wrong.
    pub message: String,
    /// The name of the warning that it is.
    pub warning: Option<&'static str>,
    notes: Vec<(Position, String)>,
    help: Option<String>,
}

impl Diagnostic {
    fn new(severity: Severity, position: Position, message: String, warning: Option<&'static str>) -> Self {
        Self { severity, position, message, warning, notes: Vec::new(), help: None }
    }

    /// Points at another place that matters, such as an earlier declaration.
    pub fn note(&mut self, position: Position, message: impl Into<String>) -> &mut Self {
        self.notes.push((position, message.into()));
        self
    }

    /// Suggests a remedy.
    pub fn help(&mut self, message: impl Into<String>) -> &mut Self {
        self.help = Some(message.into());
        self
    }
}

/// A `#pragma GCC diagnostic` that names a warning, linked to the one that was in force before it.
struct PragmaRule {
    name: String,
    severity: Severity,
    previous: Option<usize>,
}

/// What the rules so far mean for one warning, worked out once for each rule.
#[derive(Default)]
struct Verdicts {
    /// For each rule, what the pragmas say while it is the latest in force.
    by_rule: Vec<Option<Severity>>,
    is_ever_enabled: bool,
}

/// The diagnostics of a translation unit.
pub struct Diagnostics {
    reported: Vec<Diagnostic>,
    /// Takes the notes of a diagnostic that is not reported.
    discarded: Diagnostic,
    errors: usize,
    /// Nothing more is reported.
    stopped: bool,
    warnings: usize,
    flags: Vec<String>,
    silent: bool,
    rules: Vec<PragmaRule>,
    /// From each place on, in reading order, the latest rule in force.
    rule_changes: Vec<(Vec<u32>, Option<usize>)>,
    /// A warning was judged by a pragma of its own macro expansion, which may have been read before or after it.
    has_met_tie: bool,
    pushed_rules: Vec<Option<usize>>,
    verdicts: hashbrown::HashMap<&'static str, Verdicts>,
}

impl Diagnostics {
    /// The diagnostics under the warning flags of `options`. The first are about any of those that mean nothing.
    pub fn new(options: &Options) -> Self {
        let mut diagnostics = Self {
            reported: Vec::new(),
            discarded: Diagnostic::new(Severity::Ignored, Position::NONE, String::new(), None),
            errors: 0,
            stopped: false,
            warnings: 0,
            flags: options.warnings.clone(),
            silent: options.no_warnings,
            rules: Vec::new(),
            rule_changes: Vec::new(),
            has_met_tie: false,
            pushed_rules: Vec::new(),
            verdicts: Default::default(),
        };
        for flag in options.warnings.iter().filter(|flag| !names::is_known_flag(flag)) {
            let (severity, name) = (diagnostics.severity_by_flags(names::UNKNOWN_OPTION), names::UNKNOWN_OPTION.name);
            let message = format!("unknown warning option '-W{flag}'");
            diagnostics.add(Diagnostic::new(severity, Position::NONE, message, Some(name)));
        }
        diagnostics
    }

    /// Whether there has been an error.
    #[inline]
    pub fn has_errors(&self) -> bool {
        self.errors > 0
    }

    /// Whether [`ERROR_LIMIT`] has been reached, or an error has made it pointless to go on.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.stopped
    }

    /// Drops all later diagnostics, which would only echo the last error.
    pub fn stop(&mut self) {
        self.stopped = true;
    }

    /// The errors and warnings, in the order they were reported.
    pub fn reported(&self) -> &[Diagnostic] {
        &self.reported
    }

    /// Reports an error.
    pub fn error(&mut self, position: Position, message: String) -> &mut Diagnostic {
        self.add(Diagnostic::new(Severity::Error, position, message, None))
    }

    /// Reports a warning, unless it is switched off or lies in a system header.
    pub fn warn(
        &mut self,
        sources: &Sources,
        warning: Warning,
        position: Position,
        message: String,
    ) -> &mut Diagnostic {
        let severity = self.severity(sources, warning, position);
        self.add(Diagnostic::new(severity, position, message, Some(warning.name)))
    }

    /// Reports a warning that `-Werror` leaves a warning.
    pub fn remark(&mut self, warning: Warning, position: Position, message: String) {
        if self.severity_by_flags(warning) != Severity::Ignored {
            self.add(Diagnostic::new(Severity::Warning, position, message, Some(warning.name)));
        }
    }

    fn add(&mut self, diagnostic: Diagnostic) -> &mut Diagnostic {
        let keep = match diagnostic.severity {
            Severity::Ignored => false,
            _ if self.is_full() => false,
            Severity::Warning => self.warnings < WARNING_LIMIT,
            Severity::Error => true,
        };
        self.errors += usize::from(keep && diagnostic.severity == Severity::Error);
        self.stopped |= self.errors >= ERROR_LIMIT;
        self.warnings += usize::from(diagnostic.severity == Severity::Warning);
        if keep {
            self.reported.push_mut(diagnostic)
        } else {
            self.discarded = diagnostic;
            &mut self.discarded
        }
    }

    /// Whether nothing was reported, nor would have been had the preprocessor been less far ahead of the parser.
    pub(crate) fn is_surely_silent(&self) -> bool {
        self.reported.is_empty() && !self.has_met_tie
    }

    /// Whether `warning` could be reported anywhere, for skipping a costly check.
    pub fn is_enabled(&mut self, warning: Warning) -> bool {
        self.severity_by_flags(warning) != Severity::Ignored || self.verdicts(warning).is_ever_enabled
    }

    fn verdicts(&mut self, warning: Warning) -> &Verdicts {
        let verdicts = self.verdicts.entry(warning.name).or_default();
        for rule in &self.rules[verdicts.by_rule.len()..] {
            let names_it = warning.answers_to(&rule.name) || warning.group == Some(&rule.name);
            verdicts.is_ever_enabled |= names_it && rule.severity != Severity::Ignored;
            let verdict = names_it.then_some(rule.severity).or_else(|| verdicts.by_rule[rule.previous?]);
            verdicts.by_rule.push(verdict);
        }
        verdicts
    }

    fn severity(&mut self, sources: &Sources, warning: Warning, position: Position) -> Severity {
        if sources.is_in_system_header(position) {
            return Severity::Ignored;
        }
        let order = sources.reading_order(position);
        let changes = &self.rule_changes[..self.rule_changes.partition_point(|(from, _)| *from <= order)];
        self.has_met_tie |= changes.last().is_some_and(|change| change.0 == order);
        let latest = changes.last().and_then(|change| change.1);
        match latest.and_then(|rule| self.verdicts(warning).by_rule[rule]) {
            Some(Severity::Warning) if self.silent => Severity::Ignored,
            Some(severity) => severity,
            None => self.severity_by_flags(warning),
        }
    }

    /// A flag that names the warning beats one that names its group, whatever their order.
    fn severity_by_flags(&self, warning: Warning) -> Severity {
        let (mut enabled, mut by_group, mut fatal, mut all_fatal) = (None, None, None, false);
        for flag in &self.flags {
            let (on, flag) = flag.strip_prefix("no-").map_or((true, flag.as_str()), |rest| (false, rest));
            let old_spelling = flag.strip_prefix("error-").map(|name| ("error", name));
            match old_spelling.or(flag.split_once('=')).unwrap_or((flag, "")) {
                ("error", "") => all_fatal = on,
                ("error", name) if warning.answers_to(name) || warning.group == Some(name) => {
                    fatal = Some(on);
                    enabled = if on { Some(true) } else { enabled };
                }
                (name, level) if warning.answers_to(name) => enabled = Some(on && level != "0"),
                (name, _) if warning.group == Some(if name == "most" { "all" } else { name }) => by_group = Some(on),
                _ => {}
            }
        }
        let error_by_default = warning.default == Severity::Error;
        if !enabled.or(by_group).unwrap_or(warning.default != Severity::Ignored) {
            Severity::Ignored
        } else if error_by_default && fatal != Some(false) {
            Severity::Error
        } else if self.silent {
            Severity::Ignored
        } else if fatal.unwrap_or(all_fatal) {
            Severity::Error
        } else {
            Severity::Warning
        }
    }

    fn current_rule(&self) -> Option<usize> {
        self.rule_changes.last().and_then(|change| change.1)
    }

    /// Gives the warning or group `name` a severity from `position` on.
    pub fn set_severity(&mut self, sources: &Sources, position: Position, name: &str, severity: Severity) {
        self.rules.push(PragmaRule { name: name.into(), severity, previous: self.current_rule() });
        self.rule_changes.push((sources.reading_order(position), Some(self.rules.len() - 1)));
    }

    /// Saves the severities in force.
    pub fn push_severities(&mut self) {
        self.pushed_rules.push(self.current_rule());
    }

    /// From `position` on, restores the severities last saved, or else those of the command line.
    pub fn pop_severities(&mut self, sources: &Sources, position: Position) {
        self.rule_changes.push((sources.reading_order(position), self.pushed_rules.pop().flatten()));
    }

    /// The text of every diagnostic, with ANSI colours if `color`.
    pub fn render(&self, sources: &Sources, symbols: &Symbols, color: bool) -> String {
        let renderer = if color { Renderer::styled() } else { Renderer::plain() };
        let mut text = String::new();
        for diagnostic in &self.reported {
            _ = writeln!(text, "{}", renderer.render(&report(diagnostic, sources, symbols)));
        }
        if self.warnings > WARNING_LIMIT {
            _ = writeln!(text, "note: only the first {WARNING_LIMIT} of {} warnings are shown", self.warnings);
        }
        if self.errors >= ERROR_LIMIT {
            _ = writeln!(text, "note: stopped after {ERROR_LIMIT} errors");
        }
        text
    }
}

/// A diagnostic with its include chain, its macro chain and its notes.
fn report<'a>(diagnostic: &'a Diagnostic, sources: &'a Sources, symbols: &Symbols) -> Vec<Group<'a>> {
    let position = diagnostic.position;
    let level = if diagnostic.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
    let flag = diagnostic.warning.map(|name| format!(" [-W{name}]")).unwrap_or_default();
    let title = level.primary_title(format!("{}{flag}", diagnostic.message));
    let mut first = Group::with_title(title).elements(snippet(sources, position));
    let includers = std::iter::successors(sources.included_at(position), |&at| sources.included_at(at));
    for place in includers.take(CHAIN_LIMIT).filter_map(|at| sources.place(at)) {
        first =
            first.element(Level::NOTE.message(format!("included from {}:{}", sources.name(place.file), place.line)));
    }
    let mut groups = vec![first.elements(diagnostic.help.as_deref().map(|help| Level::HELP.message(help)))];

    let note = |position, text| Group::with_title(Level::NOTE.primary_title(text)).elements(snippet(sources, position));
    let expansions = std::iter::successors(sources.expansion(position), |(inner, _)| sources.expansion(inner.site));
    for (expansion, spelled) in expansions.take(CHAIN_LIMIT).collect::<Vec<_>>().into_iter().rev() {
        groups.push(note(spelled, format!("expanded from macro '{}'", symbols.text(expansion.name))));
    }
    groups.extend(diagnostic.notes.iter().map(|(position, text)| note(*position, text.clone())));
    groups
}

/// The line of `position` with the word there underlined.
fn snippet(sources: &Sources, position: Position) -> Vec<annotate_snippets::Element<'_>> {
    let Some(place) = sources.place(position) else { return Vec::new() };
    let line = sources.line_text(position);
    let (before, after) = line.split_at((place.column as usize - 1).min(line.len()));
    let is_cut = before.len() > LINE_CONTEXT;
    let mut text = String::from_utf8_lossy(&before[before.len().saturating_sub(LINE_CONTEXT)..]).into_owned();
    let start = text.len();
    text += &String::from_utf8_lossy(&after[..after.len().min(LINE_CONTEXT)]);
    let word = text[start..].find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len() - start);
    let snippet = Snippet::source(text).line_start(place.line as usize);
    let snippet = snippet.annotation(AnnotationKind::Primary.span(start..start + word));
    if is_cut {
        // The renderer would count the column in the excerpt.
        let origin = annotate_snippets::Origin::path(sources.name(place.file));
        vec![origin.line(place.line as usize).char_column(place.column as usize).into(), snippet.into()]
    } else {
        vec![snippet.path(sources.name(place.file)).into()]
    }
}
