//! The macros that are computed: `__LINE__`, `__has_include`, `_Pragma` and their kin.

use std::time::{SystemTime, UNIX_EPOCH};

use super::definition::Macro;
use super::{Preprocessor, between_quotes, is_end, quote};
use crate::token::{Token, TokenKind};

/// What the rest of the front end supports, for `__has_builtin` and its kin. The default supports nothing.
#[derive(Clone, Copy, Debug)]
pub struct Features {
    /// Whether a built-in function exists.
    pub has_builtin: fn(&str) -> bool,
    /// Whether a GNU attribute is understood. The name comes without underscores around it.
    pub has_attribute: fn(&str) -> bool,
    /// The version of a standard attribute such as `nodiscard` or `gnu::packed`, or zero.
    pub has_c_attribute: fn(&str) -> u32,
}

impl Default for Features {
    fn default() -> Self {
        Self { has_builtin: |_| false, has_attribute: |_| false, has_c_attribute: |_| 0 }
    }
}

/// What `__has_feature` and `__has_extension` answer yes to.
const LANGUAGE_FEATURES: [&str; 13] = [
    "attribute_deprecated_with_message",
    "c_alignas",
    "c_alignof",
    "c_atomic",
    "c_attributes",
    "c_fixed_enum",
    "c_generic_selections",
    "c_static_assert",
    "c_thread_local",
    "enumerator_attributes",
    "gnu_asm",
    "statement_attributes_with_gnu_syntax",
    "tls",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Builtin {
    File,
    FileName,
    BaseFile,
    Line,
    Counter,
    IncludeLevel,
    Date,
    Time,
    Timestamp,
    Pragma,
    HasInclude,
    HasIncludeNext,
    HasEmbed,
    HasAttribute,
    HasCAttribute,
    HasFunction,
    HasFeature,
    /// One of clang's questions to which the answer is always no.
    HasNothing,
    HasWarning,
    IsIdentifier,
    /// Whether the target's name has the operand as this part, from 0.
    IsTarget(usize),
}

const BUILTINS: [(&str, Builtin); 25] = [
    ("__FILE__", Builtin::File),
    ("__FILE_NAME__", Builtin::FileName),
    ("__BASE_FILE__", Builtin::BaseFile),
    ("__LINE__", Builtin::Line),
    ("__COUNTER__", Builtin::Counter),
    ("__INCLUDE_LEVEL__", Builtin::IncludeLevel),
    ("__DATE__", Builtin::Date),
    ("__TIME__", Builtin::Time),
    ("__TIMESTAMP__", Builtin::Timestamp),
    ("_Pragma", Builtin::Pragma),
    ("__has_include", Builtin::HasInclude),
    ("__has_include_next", Builtin::HasIncludeNext),
    ("__has_embed", Builtin::HasEmbed),
    ("__has_attribute", Builtin::HasAttribute),
    ("__has_c_attribute", Builtin::HasCAttribute),
    ("__has_builtin", Builtin::HasFunction),
    ("__has_feature", Builtin::HasFeature),
    ("__has_extension", Builtin::HasFeature),
    ("__has_warning", Builtin::HasWarning),
    ("__has_declspec_attribute", Builtin::HasNothing),
    ("__building_module", Builtin::HasNothing),
    ("__is_identifier", Builtin::IsIdentifier),
    ("__is_target_arch", Builtin::IsTarget(0)),
    ("__is_target_os", Builtin::IsTarget(1)),
    ("__is_target_environment", Builtin::IsTarget(2)),
];

impl Preprocessor {
    pub(super) fn define_builtins(&mut self) {
        for (name, builtin) in BUILTINS {
            self.macros.define(self.session.symbols.intern(name), Macro::builtin(builtin));
        }
    }

    /// Replaces the use of a built-in macro that starts with `name`. False if it is to stay for now.
    pub(super) fn replace_builtin(&mut self, name: Token, builtin: Builtin) -> bool {
        let number = match builtin {
            // A pragma takes effect where it lands, not while an argument is expanded.
            Builtin::Pragma if self.expander.is_in_argument() || self.lexer.in_directive => return false,
            Builtin::Pragma => {
                self.nested(name, |preprocessor| preprocessor.pragma_operator(name));
                return true;
            }
            Builtin::Line => self.session.sources.line(name.position),
            Builtin::IncludeLevel => self.includes.level() as u32,
            Builtin::Counter => {
                self.counter += 1;
                self.counter - 1
            }
            Builtin::File | Builtin::FileName | Builtin::BaseFile => {
                let path = self.file_macro(name, builtin);
                self.push_string(name, &path);
                return true;
            }
            Builtin::Date | Builtin::Time | Builtin::Timestamp => {
                let time = self.time_macro(name, builtin);
                self.push_string(name, &time);
                return true;
            }
            _ => self.nested(name, |preprocessor| preprocessor.query(builtin)).unwrap_or(0),
        };
        if !self.session.diagnostics.is_full() {
            let symbol = self.session.symbols.intern(number.to_string());
            self.pending.push(Token::new(TokenKind::Number, symbol, name.position));
        }
        true
    }

    fn push_string(&mut self, name: Token, value: &str) {
        self.spelling.clear();
        quote(value.as_bytes(), &mut self.spelling);
        self.pending.push(Token::new(TokenKind::String, self.session.symbols.intern(&self.spelling), name.position));
    }

    fn file_macro(&self, name: Token, builtin: Builtin) -> String {
        let sources = &self.session.sources;
        let path = match sources.file(name.position) {
            Some(file) if builtin != Builtin::BaseFile => sources.name(file).into(),
            _ => self.includes.main_path().to_string_lossy(),
        };
        if builtin == Builtin::FileName {
            return path.rsplit('/').next().unwrap_or_default().to_owned();
        }
        let mut mappings = self.options.macro_prefix_map.iter().rev();
        let mapped = mappings.find_map(|(old, new)| Some(format!("{new}{}", path.strip_prefix(old)?)));
        mapped.unwrap_or_else(|| path.into_owned())
    }

    /// All three are in UTC, and `__DATE__` and `__TIME__` keep the value of their first use.
    fn time_macro(&mut self, name: Token, builtin: Builtin) -> String {
        let seconds = |time: SystemTime| time.duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_secs());
        let moment = if builtin == Builtin::Timestamp {
            let file = self.session.sources.place(name.position).map(|place| self.session.sources.name(place.file));
            file.and_then(|file| std::fs::metadata(file).ok()?.modified().ok()).map_or(0, seconds)
        } else {
            *self.options.source_date.get_or_insert_with(|| seconds(SystemTime::now()))
        };
        let moment = time::UtcDateTime::from_unix_timestamp(moment as i64).unwrap_or(time::UtcDateTime::UNIX_EPOCH);
        let day = format!("{:.3} {:2}", moment.month().to_string(), moment.day());
        let clock = format!("{:02}:{:02}:{:02}", moment.hour(), moment.minute(), moment.second());
        match builtin {
            Builtin::Date => format!("{day} {}", moment.year()),
            Builtin::Time => clock,
            _ => format!("{:.3} {day} {clock} {}", moment.weekday().to_string(), moment.year()),
        }
    }

    fn pragma_operator(&mut self, name: Token) -> Option<()> {
        self.require_next(TokenKind::LeftParen)?;
        let literal = self.require_next(TokenKind::String)?;
        self.require_next(TokenKind::RightParen)?;
        let mut escaped = between_quotes(self.session.symbols.bytes(literal.symbol)).iter().copied().peekable();
        let mut text = Vec::new();
        while let Some(byte) = escaped.next() {
            text.push(escaped.next_if(|next| byte == b'\\' && matches!(next, b'"' | b'\\')).unwrap_or(byte));
        }
        self.pragma(&text, name.position);
        Some(())
    }

    /// Reads the operand of one of the `__has_` operators, and answers it.
    fn query(&mut self, builtin: Builtin) -> Option<u32> {
        self.require_next(TokenKind::LeftParen)?;
        if builtin == Builtin::HasEmbed {
            return self.has_embed();
        }
        if matches!(builtin, Builtin::HasInclude | Builtin::HasIncludeNext) {
            let name = self.header_name()?;
            self.require_next(TokenKind::RightParen)?;
            return Some(self.has_header(&name, builtin == Builtin::HasIncludeNext).into());
        }
        if builtin == Builtin::HasWarning {
            let (mut flag, mut token) = (String::new(), self.expanded());
            while token.kind == TokenKind::String {
                flag += self.session.symbols.text(token.symbol).trim_matches('"');
                token = self.expanded();
            }
            let is_known = flag.strip_prefix("-W").is_some_and(crate::diagnostic::names::is_known);
            return self.require(token, TokenKind::RightParen).then_some(is_known.into());
        }
        if matches!(builtin, Builtin::HasNothing | Builtin::IsIdentifier) {
            let operand = self.unexpanded();
            let last = if is_end(operand) { operand } else { self.unexpanded() };
            let is_name = self.keywords.classify(operand).kind == TokenKind::Identifier;
            return self
                .require(last, TokenKind::RightParen)
                .then_some((is_name && builtin == Builtin::IsIdentifier).into());
        }
        let is_attribute = matches!(builtin, Builtin::HasAttribute | Builtin::HasCAttribute);
        let mut name = String::new();
        loop {
            let token = if is_attribute { self.expanded() } else { self.unexpanded() };
            if token.kind == TokenKind::RightParen && !name.is_empty() {
                break;
            }
            if is_end(token) || !matches!(token.kind, TokenKind::Identifier | TokenKind::Colon) {
                self.expected(if name.is_empty() { "a name" } else { "')'" }, token);
                return None;
            }
            let part = self.session.symbols.text(token.symbol);
            let bare = part.strip_prefix("__").and_then(|rest| rest.strip_suffix("__"));
            name += bare.filter(|_| builtin != Builtin::HasFunction).unwrap_or(&part);
        }
        Some(match builtin {
            Builtin::HasAttribute => (self.features.has_attribute)(name.strip_prefix("gnu::").unwrap_or(&name)).into(),
            Builtin::HasCAttribute => (self.features.has_c_attribute)(&name),
            Builtin::IsTarget(part) => {
                let name = name.to_lowercase().replace("amd64", "x86_64").replace("arm64", "aarch64");
                (self.options.target.triple.split('-').nth(part) == Some(&name)).into()
            }
            Builtin::HasFunction => {
                let is_for_x86 = crate::flags::is_in("__builtin_ia32_* __builtin_cpu_*", &name);
                let is_foreign = is_for_x86 && self.options.target.architecture != crate::target::Architecture::X86;
                (!is_foreign && (self.features.has_builtin)(&name)).into()
            }
            _ => (LANGUAGE_FEATURES.contains(&name.as_str()) || self.options.sanitizers.has_feature(&name)).into(),
        })
    }
}
