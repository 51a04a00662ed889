//! GCC's `optimize` attribute and pragma. Most of their options only tune. Those that make more programs right are
//! obeyed for the whole unit, which harms none of its other functions.

use super::Parser;
use crate::source::Position;
use crate::token::{Token, TokenKind};

impl Parser<'_> {
    /// Obeys the options in the strings among `tokens`.
    pub(super) fn obey_optimize(&mut self, tokens: &[Token], position: Position) {
        for token in tokens.iter().filter(|token| token.kind == TokenKind::String) {
            for option in self.text(token.symbol).split([',', '"', ' ']) {
                match option.strip_prefix("-f").unwrap_or(option) {
                    "wrapv" | "no-strict-overflow" => self.unit.wraps = true,
                    "no-strict-aliasing" => self.unit.aliases_freely = true,
                    "rounding-math" => self.unit.accesses_float_environment = true,
                    "trapv" | "short-enums" | "pack-struct" | "no-delete-null-pointer-checks" | "signaling-nans" => {
                        _ = self.unsupported(position, &format!("'{option}' in 'optimize'"));
                    }
                    _ => {}
                }
            }
        }
    }
}
