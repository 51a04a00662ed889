//! How tokens get from the preprocessor to the parser: on demand, or from a thread that runs ahead.
//!
//! The thread sends tokens in batches, each with the spellings that are new, so the parser reads its own copy of those
//! and locks the preprocessor only to warn or to intern a name. The order of two threads' diagnostics would vary, so the
//! first one stops both, and the caller starts again on one thread.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::preprocessor::Preprocessor;
use crate::session::Session;
use crate::source::Position;
use crate::symbol::{Spellings, Symbol};
use crate::token::{Token, TokenKind};

/// How many tokens the parser takes at a time, at most.
pub(crate) const RUN_LENGTH: usize = 128;
/// How many tokens the thread sends at a time, and how many such batches it may be ahead.
const BATCH_LENGTH: usize = 4096;
const BATCHES_AHEAD: usize = 16;

/// The parser's view of the preprocessor.
pub(crate) enum Feed<'a> {
    Direct(&'a mut Preprocessor),
    Ahead(Ahead<'a>),
}

/// The receiving end of a preprocessor on another thread.
pub(crate) struct Ahead<'a> {
    preprocessor: &'a Mutex<Preprocessor>,
    batches: Receiver<Batch>,
    /// `tokens[taken..]` are still to be parsed.
    tokens: Vec<Token>,
    taken: usize,
    spellings: Spellings,
    has_given_up: bool,
}

struct Batch {
    tokens: Vec<Token>,
    /// The spellings from the number `first_new` on.
    spellings: Spellings,
    first_new: usize,
}

/// Lends `parse` the tokens of a preprocessor that runs ahead of it. If anything is reported, they end early.
pub(crate) fn run_ahead<R>(preprocessor: &Mutex<Preprocessor>, parse: impl FnOnce(Feed) -> R) -> Option<R> {
    let (sender, batches) = sync_channel(BATCHES_AHEAD);
    std::thread::scope(|scope| {
        std::thread::Builder::new()
            .stack_size(8 << 20)
            .spawn_scoped(scope, move || send_batches(preprocessor, &sender))
            .ok()?;
        let (tokens, spellings) = Default::default();
        Some(parse(Feed::Ahead(Ahead { preprocessor, batches, tokens, taken: 0, spellings, has_given_up: false })))
    })
}

/// A panic on either side is passed on by the scope, so a poisoned lock needs no error of its own.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn send_batches(shared: &Mutex<Preprocessor>, sender: &SyncSender<Batch>) {
    let (mut run, mut sent, mut has_ended) = ([END; RUN_LENGTH], 0, false);
    while !has_ended {
        let (mut tokens, mut preprocessor) = (Vec::with_capacity(BATCH_LENGTH + RUN_LENGTH), lock(shared));
        while tokens.len() < BATCH_LENGTH && !has_ended {
            let count = preprocessor.fill(&mut run);
            tokens.extend_from_slice(&run[..count]);
            has_ended = run[0].kind == TokenKind::End || !preprocessor.session.diagnostics.reported().is_empty();
        }
        let (symbols, mut spellings) = (&preprocessor.session.symbols, Spellings::default());
        spellings.append(symbols, sent);
        let first_new = std::mem::replace(&mut sent, symbols.count());
        drop(preprocessor);
        has_ended |= sender.send(Batch { tokens, spellings, first_new }).is_err();
    }
}

const END: Token = Token::new(TokenKind::End, Symbol::EMPTY, Position::NONE);

impl Ahead<'_> {
    /// As [`Preprocessor::fill`].
    fn fill(&mut self, run: &mut [Token]) -> usize {
        if self.taken == self.tokens.len() {
            let Ok(batch) = self.batches.recv() else {
                run[0] = END;
                return 1;
            };
            self.spellings.append(&batch.spellings, self.spellings.count() - batch.first_new);
            (self.tokens, self.taken) = (batch.tokens, 0);
        }
        let ready = &self.tokens[self.taken..self.tokens.len().min(self.taken + run.len())];
        let count = ready.iter().position(|token| token.kind == TokenKind::Pragma).map_or(ready.len(), |at| at.max(1));
        run[..count].copy_from_slice(&ready[..count]);
        self.taken += count;
        count
    }
}

impl Feed<'_> {
    /// As [`Preprocessor::fill`].
    #[inline]
    pub fn fill(&mut self, run: &mut [Token; RUN_LENGTH]) -> usize {
        match self {
            Self::Direct(preprocessor) => preprocessor.fill(run),
            Self::Ahead(ahead) => ahead.fill(run),
        }
    }

    pub fn next(&mut self) -> Token {
        match self {
            Self::Direct(preprocessor) => preprocessor.next(),
            Self::Ahead(ahead) => {
                let mut only = [END];
                ahead.fill(&mut only);
                only[0]
            }
        }
    }

    /// The spellings of the tokens so far, and of the names that the parser has interned.
    #[inline]
    pub fn spellings(&self) -> &Spellings {
        match self {
            Self::Direct(preprocessor) => &preprocessor.session.symbols,
            Self::Ahead(ahead) => &ahead.spellings,
        }
    }

    pub fn with_session<R>(&mut self, work: impl FnOnce(&mut Session) -> R) -> R {
        match self {
            Self::Direct(preprocessor) => work(&mut preprocessor.session),
            Self::Ahead(ahead) => {
                let session = &mut lock(ahead.preprocessor).session;
                let result = work(session);
                ahead.spellings.append(&session.symbols, ahead.spellings.count());
                ahead.has_given_up = !session.diagnostics.reported().is_empty();
                result
            }
        }
    }

    #[inline]
    pub fn has_errors(&self) -> bool {
        match self {
            Self::Direct(preprocessor) => preprocessor.session.diagnostics.has_errors(),
            Self::Ahead(ahead) => ahead.has_given_up,
        }
    }

    /// Whether it is pointless to parse on.
    #[inline]
    pub fn is_spent(&self) -> bool {
        match self {
            Self::Direct(preprocessor) => preprocessor.session.diagnostics.is_full(),
            Self::Ahead(ahead) => ahead.has_given_up,
        }
    }
}
