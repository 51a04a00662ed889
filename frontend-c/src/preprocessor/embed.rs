//! `#embed` and `__has_embed`. The bytes are written out as a list of numbers, which is then read like a header.

use std::io::{Read, Write};
use std::path::PathBuf;

use super::include::HeaderName;
use super::{Preprocessor, is_end, spell};
use crate::token::{Token, TokenKind};

/// How many bytes one `#embed` may bring in.
pub const EMBED_SIZE_LIMIT: u64 = 1 << 27;

#[derive(Default)]
struct Parameters {
    limit: Option<u64>,
    prefix: Vec<u8>,
    suffix: Vec<u8>,
    if_empty: Vec<u8>,
    unknown: Option<Token>,
}

impl Preprocessor {
    /// Obeys `#embed`.
    pub(super) fn embed(&mut self, directive: Token) {
        let Some(name) = self.header_name() else { return };
        let Some(parameters) = self.embed_parameters(TokenKind::LineEnd) else { return };
        if let Some(unknown) = parameters.unknown {
            return self.expected("'limit', 'prefix', 'suffix' or 'if_empty'", unknown);
        }
        self.end_directive();
        let shown = name.path.display();
        let (path, bytes) = match self.read_resource(&name, parameters.limit.unwrap_or(u64::MAX)) {
            Ok(Some((_, bytes))) if bytes.len() as u64 > EMBED_SIZE_LIMIT => {
                let message = format!("'{shown}' is larger than #embed's limit of {EMBED_SIZE_LIMIT} bytes");
                return self.fatal(directive.position, message);
            }
            Ok(Some(resource)) => resource,
            Ok(None) if self.options.allow_missing_headers => (name.path, Vec::new()),
            Ok(None) => return self.fatal(directive.position, format!("cannot find '{shown}' to embed")),
            Err(error) => return self.fatal(directive.position, format!("cannot read '{shown}': {error}")),
        };
        self.includes.add_dependency(path, false);
        let mut text = parameters.if_empty;
        if !bytes.is_empty() {
            text = parameters.prefix;
            for (index, byte) in bytes.iter().enumerate() {
                _ = write!(text, "{}{byte}", if index == 0 { ' ' } else { ',' });
            }
            text.push(b' ');
            text.extend(parameters.suffix);
        }
        self.enter_text("<embed>", text, directive.position);
    }

    /// Reads what follows `__has_embed(`, and answers 0 for not found, 1 for found and 2 for empty.
    pub(super) fn has_embed(&mut self) -> Option<u32> {
        let name = self.header_name()?;
        let parameters = self.embed_parameters(TokenKind::RightParen)?;
        Some(match self.read_resource(&name, parameters.limit.unwrap_or(1).min(1)) {
            Ok(Some((_, bytes))) if parameters.unknown.is_none() => 1 + u32::from(bytes.is_empty()),
            _ => 0,
        })
    }

    fn read_resource(&self, name: &HeaderName, limit: u64) -> std::io::Result<Option<(PathBuf, Vec<u8>)>> {
        let beside = (!name.angled || name.path.is_absolute()).then(|| self.includes.current_directory());
        for directory in beside.into_iter().chain(self.options.embed_directories.iter().map(PathBuf::as_path)) {
            let path = directory.join(&name.path);
            let limit = limit.min(EMBED_SIZE_LIMIT + 1);
            if let Some((file, _)) = self.options.streams.open(&path, limit)? {
                let mut bytes = Vec::new();
                file.take(limit).read_to_end(&mut bytes)?;
                return Ok(Some((path, bytes)));
            }
        }
        Ok(None)
    }

    /// Reads parameters up to and including a token of the kind `end`.
    fn embed_parameters(&mut self, end: TokenKind) -> Option<Parameters> {
        let mut parameters = Parameters::default();
        loop {
            let token = self.expanded();
            if token.kind == end {
                return Some(parameters);
            }
            let name = self.session.symbols.text(token.symbol).trim_matches('_').to_owned();
            match name.as_str() {
                "limit" => {
                    self.require_next(TokenKind::LeftParen)?;
                    parameters.limit = u64::try_from(self.parenthesised_value()?).ok();
                    if parameters.limit.is_none() {
                        self.session.error(token.position, "the limit of #embed is negative");
                        return None;
                    }
                }
                "prefix" => parameters.prefix = self.embed_clause()?,
                "suffix" => parameters.suffix = self.embed_clause()?,
                "if_empty" => parameters.if_empty = self.embed_clause()?,
                _ if token.kind == TokenKind::LeftParen && parameters.unknown.is_some() => _ = self.balanced_text()?,
                _ if matches!(token.kind, TokenKind::Identifier | TokenKind::Colon) => {
                    parameters.unknown.get_or_insert(token);
                }
                _ => {
                    self.expected("a parameter of #embed", token);
                    return None;
                }
            }
        }
    }

    fn embed_clause(&mut self) -> Option<Vec<u8>> {
        self.require_next(TokenKind::LeftParen)?;
        self.balanced_text()
    }

    /// The spelling of the tokens up to the `)` that matches a `(` just read.
    fn balanced_text(&mut self) -> Option<Vec<u8>> {
        let (mut tokens, mut text, mut depth) = (Vec::new(), Vec::new(), 0usize);
        loop {
            let token = self.unexpanded();
            match token.kind {
                TokenKind::RightParen if depth == 0 => break,
                TokenKind::RightParen => depth -= 1,
                TokenKind::LeftParen => depth += 1,
                _ if is_end(token) => {
                    self.expected("')'", token);
                    return None;
                }
                _ => {}
            }
            tokens.push(Token { flags: Token::SPACE_BEFORE, ..token });
        }
        spell(&tokens, &self.session.symbols, &mut text);
        Some(text)
    }
}
