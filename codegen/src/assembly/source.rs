//! Expands macros, repeats and conditions, which leaves plain lines.
//!
//! A constant is pasted where it is used, since it may be set again. A numbered label, and each `.`, gets a name of its
//! own. So a line means the same wherever it is assembled, and in any order.

use super::lines::{self, name_length, split_label, split_word, statements, unquoted};
use super::macros::{self, Macro};
use super::{Assembled, Syntax, evaluate};
use hashbrown::{HashMap, HashSet};
use luffer_ir::assembly::{names, rewrite};
use std::sync::Arc;

/// How deeply macros and repeats may nest.
const MAX_DEPTH: u32 = 100;
/// How many bytes of text they may make in all.
const MAX_EXPANSION: usize = 1 << 26;

pub(super) enum Line {
    Label(String),
    /// A name, and the expression that it is set to.
    Assignment(String, String),
    /// An instruction or a directive.
    Statement(String),
    /// `.ifndef` of a label that another statement of the module may define, or with `None` its `.endif`.
    Guard(Option<String>),
}

/// The macros and constants that text has defined.
#[derive(Clone, Default)]
pub(crate) struct Prelude {
    macros: HashMap<String, Arc<Macro>>,
    /// The text of each number or register.
    constants: HashMap<String, String>,
}

impl Prelude {
    /// What a module's assembly defines for its statements. Its errors are reported when it is assembled.
    pub fn of<S: Syntax>(text: &str) -> Option<Arc<Prelude>> {
        thread_local!(static LAST: std::cell::RefCell<(String, Arc<Prelude>)> = Default::default());
        [".macro", ".set", ".equ", ".req", "="].iter().any(|word| text.contains(word)).then(|| {
            LAST.with_borrow_mut(|last| {
                if last.0 != text {
                    let mut reader = Reader::new("", None);
                    _ = reader.text::<S>(text, 0);
                    *last = (text.into(), Arc::new(reader.own));
                }
                last.1.clone()
            })
        })
    }
}

/// An `.if` that is open.
struct Condition {
    is_active: bool,
    /// One of its branches has been taken, or none may be.
    is_settled: bool,
    is_guard: bool,
}

pub(super) struct Reader<'a> {
    /// What makes its own names unique in the module.
    stem: &'a str,
    inherited: Option<&'a Prelude>,
    own: Prelude,
    labels: HashSet<String>,
    /// How often each numbered label has been defined, and the highest instance that has been named.
    numbered: HashMap<String, (u32, u32)>,
    expansions: u32,
    expanded_bytes: usize,
    /// `.exitm` has been met.
    is_leaving: bool,
    /// What turns instructions into the target's usual syntax, while they are in another.
    translate: Option<fn(&str) -> Assembled<String>>,
    lines: Vec<Line>,
}

/// The plain lines of a text. `stem` makes the names that they are given unique.
pub(super) fn read<S: Syntax>(text: &str, stem: &str, prelude: Option<&Prelude>) -> Assembled<Vec<Line>> {
    let mut reader = Reader::new(stem, prelude);
    reader.text::<S>(text, 0)?;
    let missing = reader.numbered.iter().filter(|(_, (defined, named))| named > defined).map(|(number, _)| number);
    missing.min().map_or(Ok(reader.lines), |number| Err(format!("no label `{number}` follows `{number}f`")))
}

/// The directive that a statement has after its labels, in lower case.
fn directive_of(mut statement: &str) -> String {
    while let Some((_, rest)) = split_label(statement) {
        statement = rest;
    }
    split_word(statement).0.to_ascii_lowercase()
}

/// Takes the statements of a macro or a repeat, and the one that ends it.
fn take_body(rest: &mut std::slice::Iter<'_, String>, starts: &[&str], end: &str) -> Assembled<String> {
    let (mut body, mut depth) = (String::new(), 0);
    for statement in rest {
        let directive = directive_of(statement);
        depth += i32::from(starts.contains(&directive.as_str())) - i32::from(directive == end);
        if depth < 0 {
            let labels = statement.rfind(':').map_or("", |colon| &statement[..=colon]);
            return Ok(body + labels + "\n");
        }
        body.extend([statement, "\n"]);
    }
    Err(format!("expected `{end}`"))
}

impl<'a> Reader<'a> {
    fn new(stem: &'a str, inherited: Option<&'a Prelude>) -> Self {
        let (own, labels, numbered, lines) = Default::default();
        Reader {
            stem,
            inherited,
            own,
            labels,
            numbered,
            expansions: 0,
            expanded_bytes: 0,
            is_leaving: false,
            translate: None,
            lines,
        }
    }

    fn text<S: Syntax>(&mut self, text: &str, depth: u32) -> Assembled {
        self.expanded_bytes += if depth > 0 { text.len() + 16 } else { 0 };
        if depth > MAX_DEPTH || self.expanded_bytes > MAX_EXPANSION {
            return Err(format!("macros pass the limit of {MAX_DEPTH} levels or {MAX_EXPANSION} bytes"));
        }
        let (statements, mut conditions) = (statements::<S>(text), Vec::new());
        let mut rest = statements.iter();
        while let Some(statement) = rest.next().filter(|_| !self.is_leaving) {
            // The innermost line is the one to show.
            let placed = |cause: String| if cause.starts_with("in `") { cause } else { at(statement, &cause) };
            self.statement::<S>(statement, &mut rest, &mut conditions, depth).map_err(placed)?;
        }
        if conditions.is_empty() || self.is_leaving { Ok(()) } else { Err("expected `.endif`".into()) }
    }

    fn statement<S: Syntax>(
        &mut self,
        mut text: &str,
        following: &mut std::slice::Iter<'_, String>,
        conditions: &mut Vec<Condition>,
        depth: u32,
    ) -> Assembled {
        let is_active = conditions.last().is_none_or(|it| it.is_active);
        while let Some((name, rest)) = split_label(text) {
            if is_active {
                self.label(name);
            }
            text = rest;
        }
        let (word, rest) = split_word(text);
        let lower = word.to_ascii_lowercase();
        match lower.as_str() {
            ".else" | ".elseif" | ".endif" => self.continue_condition(&lower, rest, conditions),
            _ if lower.starts_with(".if") => {
                let is_guard = is_active && !self.stem.is_empty() && lower == ".ifndef" && !self.is_defined(rest);
                let holds = is_active && self.holds(&lower[3..], rest)?;
                self.lines.extend(is_guard.then(|| Line::Guard(Some(rest.into()))));
                conditions.push(Condition { is_active: holds, is_settled: holds || !is_active, is_guard });
                Ok(())
            }
            _ if !is_active || text.is_empty() => Ok(()),
            ".intel_syntax" | ".att_syntax" if S::FROM_INTEL.is_some() => {
                self.translate = S::FROM_INTEL.filter(|_| lower == ".intel_syntax");
                if self.translate.is_none() && rest == "noprefix" {
                    Err("registers need their `%`".into())
                } else {
                    Ok(())
                }
            }
            ".macro" => {
                let (name, parameters) = split_word(rest);
                let made = Macro::new(parameters.trim_start_matches(','), take_body(following, &[".macro"], ".endm")?)?;
                self.own.macros.insert(name.to_ascii_lowercase(), Arc::new(made));
                Ok(())
            }
            ".rept" | ".irp" | ".irpc" => {
                let body = take_body(following, &[".rept", ".irp", ".irpc"], ".endr")?;
                self.repeat::<S>(&lower, rest, &body, depth)
            }
            _ if let Some(called) = self.find(|it| it.macros.get(&lower)).cloned() => {
                self.expansions += 1;
                self.text::<S>(&called.expand(rest, &format!("{}{}", self.stem, self.expansions))?, depth + 1)?;
                self.is_leaving = false;
                Ok(())
            }
            _ => self.simple_statement(text, &lower, (word, rest)),
        }
    }

    fn simple_statement(&mut self, text: &str, lower: &str, (word, rest): (&str, &str)) -> Assembled {
        match lower {
            ".exitm" => self.is_leaving = true,
            ".purgem" => _ = self.own.macros.remove(&rest.to_ascii_lowercase()),
            ".unreq" => _ = self.own.constants.remove(rest),
            ".error" | ".err" | ".abort" => return Err("the text asks for an error".into()),
            ".set" | ".equ" | ".equiv" => {
                let (name, value) = rest.split_once(',').ok_or("expected a name and a value")?;
                self.assign(name.trim(), value)?;
            }
            _ if let Some(value) = rest.strip_prefix('=') => self.assign(word, value)?,
            _ if let (".req", register) = split_word(rest) => {
                let register = self.constant(register).unwrap_or(register).to_owned();
                self.own.constants.insert(word.into(), register);
            }
            // These start with a name that stands for itself.
            ".size" | ".comm" | ".lcomm" => {
                let (name, values) = rest.split_at(name_length(rest));
                let values = self.settled(values)?;
                self.lines.push(Line::Statement(format!("{word} {name}{values}")));
            }
            _ if super::program::takes_only_names(lower) => self.lines.push(Line::Statement(text.into())),
            // Each item of data has a place of its own.
            _ if super::data::is_list_of_numbers(lower) && names(text).any(|name| name == ".") => {
                lines::arguments(rest).into_iter().try_for_each(|item| self.plain(&format!("{word} {item}")))?;
            }
            _ => self.plain(text)?,
        }
        Ok(())
    }

    fn plain(&mut self, text: &str) -> Assembled {
        let text = self.pasted(text)?;
        let translate = self.translate.filter(|_| !text.starts_with('.'));
        let text = if let Some(translate) = translate { translate(&text)? } else { text };
        self.lines.push(Line::Statement(text));
        Ok(())
    }

    fn find<'s, T>(&'s self, get: impl Fn(&'s Prelude) -> Option<T>) -> Option<T> {
        get(&self.own).or_else(|| get(self.inherited?))
    }

    fn constant(&self, name: &str) -> Option<&str> {
        self.find(|it| it.constants.get(name)).map(String::as_str)
    }

    fn is_defined(&self, name: &str) -> bool {
        self.constant(name).is_some() || self.labels.contains(name)
    }

    fn numbered_name(&self, number: &str, instance: u32) -> String {
        format!(".Lasm{}.{number}.{instance}", self.stem)
    }

    fn label(&mut self, name: &str) {
        let name = if name.bytes().all(|byte| byte.is_ascii_digit()) {
            let counts = self.numbered.entry_ref(name).or_default();
            counts.0 += 1;
            let instance = counts.0;
            self.numbered_name(name, instance)
        } else {
            self.labels.insert(name.into());
            name.into()
        };
        self.lines.push(Line::Label(name));
    }

    /// A statement with what its constants, numbered labels and dots stand for.
    fn pasted(&mut self, text: &str) -> Assembled<String> {
        let (mut here, mut missing) = (None, None);
        let text = rewrite(text, |word| {
            let number = word.strip_suffix(['b', 'f']).filter(|it| it.parse::<u64>().is_ok());
            let Some(number) = number else {
                if word == "." {
                    return Some(here.insert(format!(".Lasm{}.at{}", self.stem, self.lines.len())).clone());
                }
                return self.constant(word).map(str::to_owned);
            };
            let (defined, named) = self.numbered.entry_ref(number).or_default();
            let instance = *defined + u32::from(word.ends_with('f'));
            *named = instance.max(*named);
            if instance == 0 {
                missing = Some(format!("no label `{number}` comes before"));
            }
            Some(self.numbered_name(number, instance))
        });
        self.lines.extend(here.map(Line::Label));
        missing.map_or(Ok(text), Err)
    }

    /// The same for operands alone.
    fn settled(&mut self, operands: &str) -> Assembled<String> {
        Ok(self.pasted(&format!("_ +{operands}"))?.split_off(3))
    }

    fn number(&mut self, text: &str) -> Assembled<i64> {
        evaluate(&self.settled(text)?)
    }

    fn assign(&mut self, name: &str, value: &str) -> Assembled {
        let (name, mut value) = (unquoted(name), self.settled(value.trim())?);
        if name.is_empty() || name == "." {
            return Err("expected a symbol's name".into());
        } else if value.starts_with('%') {
            self.own.constants.insert(name.into(), value);
            return Ok(());
        } else if let Ok(number) = evaluate(&value) {
            value = if number < 0 { format!("({number})") } else { number.to_string() };
            self.own.constants.insert(name.into(), value.clone());
        } else {
            self.own.constants.remove(name);
            self.labels.insert(name.into());
        }
        self.lines.push(Line::Assignment(name.into(), value));
        Ok(())
    }

    /// `test` is what follows `.if` in the directive's name.
    fn holds(&mut self, test: &str, operands: &str) -> Assembled<bool> {
        let are_equal = || operands.split_once(',').map(|(a, b)| unquoted(a.trim()) == unquoted(b.trim()));
        Ok(match test {
            "" | "ne" => self.number(operands)? != 0,
            "eq" => self.number(operands)? == 0,
            "lt" => self.number(operands)? < 0,
            "le" => self.number(operands)? <= 0,
            "gt" => self.number(operands)? > 0,
            "ge" => self.number(operands)? >= 0,
            "def" => self.is_defined(operands),
            "ndef" | "notdef" => !self.is_defined(operands),
            "b" => operands.is_empty(),
            "nb" => !operands.is_empty(),
            "c" | "eqs" => are_equal().ok_or("expected two strings")?,
            "nc" | "nes" => !are_equal().ok_or("expected two strings")?,
            _ => return Err(format!("the directive `.if{test}` is not supported")),
        })
    }

    fn continue_condition(&mut self, directive: &str, operands: &str, open: &mut Vec<Condition>) -> Assembled {
        let Condition { is_settled, is_guard, .. } = open.pop().ok_or("no `.if` is open")?;
        self.lines.extend(is_guard.then_some(Line::Guard(None)));
        if directive != ".endif" {
            let is_active = !is_settled && (directive == ".else" || self.holds("", operands)?);
            open.push(Condition { is_active, is_settled: is_settled || is_active, is_guard: false });
        }
        Ok(())
    }

    fn repeat<S: Syntax>(&mut self, directive: &str, operands: &str, body: &str, depth: u32) -> Assembled {
        if directive == ".rept" {
            return (0..self.number(operands)?).try_for_each(|_| self.text::<S>(body, depth + 1));
        }
        let (name, list) = split_word(operands);
        let list = list.strip_prefix(',').unwrap_or(list).trim_start();
        let mut values = match directive {
            ".irp" => macros::arguments(list),
            _ => unquoted(list).split_inclusive(|_| true).collect(),
        };
        values.extend(values.is_empty().then_some(""));
        let mut once = |value| self.text::<S>(&macros::paste(body, &[(name, unquoted(value))]), depth + 1);
        values.into_iter().try_for_each(&mut once)
    }
}

/// An error with the line that it is in.
pub(super) fn at(line: &str, cause: &str) -> String {
    format!("in `{line:.80}`: {cause}")
}
