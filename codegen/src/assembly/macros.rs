//! The macros of GNU as: their parameters, their arguments, and the pasting of one for the other.

use super::Assembled;
use super::lines::{split_outside, unquoted};
use luffer_ir::assembly::is_name_byte;

#[derive(Default)]
struct Parameter {
    name: String,
    default: String,
    is_required: bool,
    takes_rest: bool,
}

pub(super) struct Macro {
    parameters: Vec<Parameter>,
    /// Its statements, a line each.
    body: String,
}

/// Commas separate arguments, and so does space that is not beside an operator.
pub(super) fn arguments(text: &str) -> Vec<&str> {
    let joins = |character: char| ",+-*/&|^<>=:!".contains(character);
    let is_gap = |at: usize| {
        let (before, after) = (&text[..at], text[at..].trim_start());
        !before.ends_with(|it: char| it.is_whitespace() || joins(it)) && !after.starts_with(joins)
    };
    split_outside(text.trim_end(), |byte, at| byte == b',' || byte.is_ascii_whitespace() && at > 0 && is_gap(at))
}

impl Macro {
    pub fn new(parameters: &str, body: String) -> Assembled<Self> {
        let parameter = |text: &str| {
            let (head, default) = text.split_once('=').unwrap_or((text, ""));
            let (name, mark) = head.split_once(':').unwrap_or((head, ""));
            let (name, default) = (name.trim().to_owned(), unquoted(default.trim()).to_owned());
            match mark.trim() {
                mark @ ("" | "req" | "vararg") if super::is_name(&name) => {
                    Ok(Parameter { name, default, is_required: mark == "req", takes_rest: mark == "vararg" })
                }
                _ => Err(format!("`{text}` is not a macro's parameter")),
            }
        };
        Ok(Macro { parameters: arguments(parameters).into_iter().map(parameter).collect::<Assembled<_>>()?, body })
    }

    /// Its text for these arguments. `count` is what `\@` stands for.
    pub fn expand(&self, text: &str, count: &str) -> Assembled<String> {
        let given = arguments(text);
        let mut values = vec![String::new(); self.parameters.len()];
        for (position, argument) in given.iter().enumerate() {
            let by_name = argument.split_once('=').and_then(|(name, value)| {
                Some((self.parameters.iter().position(|it| it.name == name.trim())?, value.trim()))
            });
            let (index, value) = by_name.unwrap_or((position, argument));
            if self.parameters.get(index).ok_or("the macro has fewer parameters")?.takes_rest {
                values[index] = given[position..].join(",");
                break;
            }
            values[index] = unquoted(value).into();
        }
        let mut meanings = vec![("@", count)];
        for (parameter, value) in self.parameters.iter().zip(&values) {
            if value.is_empty() && parameter.is_required {
                return Err(format!("the macro needs a value for `{}`", parameter.name));
            }
            meanings.push((&parameter.name, if value.is_empty() { &parameter.default } else { value }));
        }
        Ok(paste(&self.body, &meanings))
    }
}

/// Replaces each name that follows a backslash by its meaning. `\()` only ends a name.
pub(super) fn paste(mut body: &str, meanings: &[(&str, &str)]) -> String {
    let mut text = String::new();
    while let Some((before, after)) = body.split_once('\\') {
        let length = if after.starts_with('@') { 1 } else { after.bytes().take_while(|&it| is_name_byte(it)).count() };
        let (meaning, length) = match meanings.iter().find(|(name, _)| *name == &after[..length]) {
            Some(&(_, meaning)) => (meaning, length),
            None if after.starts_with("()") => ("", 2),
            None => ("\\", 0),
        };
        text.extend([before, meaning]);
        body = &after[length..];
    }
    text + body
}
