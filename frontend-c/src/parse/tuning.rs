//! GCC's `optimize` and `target`, as attributes and as pragmas. Each of their options stands for a flag, which is
//! kept with the function and obeyed when that is lowered.

use super::Parser;
use crate::flags::{Verdict, is_in};
use crate::options::Options;
use crate::source::Position;
use crate::token::{Token, TokenKind as T};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tuning {
    Optimize,
    Target,
}

impl Tuning {
    fn name(self) -> &'static str {
        if self == Self::Optimize { "optimize" } else { "target" }
    }

    fn flag_for(self, option: &str) -> String {
        let prefix = match option.as_bytes() {
            _ if self == Self::Target => "-m",
            [b'-', ..] => "",
            [b'O', ..] => "-",
            [b'0'..=b'9', ..] | b"s" => "-O",
            _ => "-f",
        };
        format!("{prefix}{option}")
    }
}

impl Parser<'_> {
    /// The flags that the strings and numbers among `tokens` stand for.
    pub(super) fn tuning_flags(&mut self, kind: Tuning, tokens: &[Token], position: Position) -> Vec<String> {
        let mut list = String::new();
        for token in tokens {
            match token.kind {
                T::String | T::Number | T::Comma => list += self.text(token.symbol).trim_matches('"'),
                T::LeftParen | T::RightParen => {}
                _ => {
                    self.error(token.position, format!("the options of '{}' must be strings", kind.name()));
                    return Vec::new();
                }
            }
        }
        let options = list.split([',', ' ']).filter(|&option| !option.is_empty() && option != "default");
        options.filter_map(|option| self.checked_flag(kind, option, position)).collect()
    }

    pub(super) fn checked_flag(&mut self, kind: Tuning, option: &str, position: Position) -> Option<String> {
        let (flag, what) = (kind.flag_for(option), format!("'{option}' in '{}'", kind.name()));
        let is_level = flag
            .strip_prefix("-O")
            .is_some_and(|level| is_in("s z g fast", level) || level.bytes().all(|byte| byte.is_ascii_digit()));
        let mut asked = Options { target: self.options.target, ..Options::default() };
        match if is_level { Verdict::Accepted } else { asked.obey(&flag) } {
            Verdict::Accepted => {}
            Verdict::Unknown => _ = self.unsupported(position, &what),
        }
        // Constants are folded as they are read, so these hold from here on, which harms no other function.
        self.unit.accesses_float_environment |= asked.float_environment;
        self.keeps_float_operations |= asked.trapping_math;
        Some(flag)
    }
}
