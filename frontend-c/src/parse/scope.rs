//! What each name means at the current point.
//!
//! There is one table, indexed by symbol, that holds the innermost meaning of each name in each of C's name spaces. A
//! declaration logs the binding that it hides, and leaving a scope replays the log, so a look-up is one indexing.

use super::builtins::Intrinsic;
use crate::ast::{GlobalId, LabelId, LocalId, WideId};
use crate::symbol::Symbol;
use crate::types::Type;

/// What an ordinary identifier stands for.
#[derive(Clone, Copy, Default)]
pub(super) enum Meaning {
    #[default]
    Unknown,
    Local(LocalId),
    Global(GlobalId),
    Typedef(Type),
    Enumerator(WideId, Type),
    Intrinsic(Intrinsic),
    /// The name's declaration, or its lack of one, has been reported already.
    Broken,
}

/// A meaning in one of the name spaces that scopes govern.
#[derive(Clone, Copy)]
pub(super) enum Binding {
    Ordinary(Meaning),
    Tag(Option<Type>),
    Label(Option<LabelId>),
}

#[derive(Clone, Copy, Default)]
struct Name {
    meaning: Meaning,
    tag: Option<Type>,
    label: Option<LabelId>,
    /// The thing with linkage that has this name, whether or not it is in scope.
    linked: Option<GlobalId>,
    meaning_depth: u16,
    tag_depth: u16,
    /// Whether anything of this name, in any scope or name space, has been deprecated.
    may_be_deprecated: bool,
}

#[derive(Default)]
pub(super) struct Scopes {
    names: Vec<Name>,
    /// Each binding that an open scope hides, with its depth.
    hidden: Vec<(Symbol, Binding, u16)>,
    /// Where in `hidden` each open scope starts.
    starts: Vec<usize>,
}

impl Scopes {
    /// Zero at file scope.
    #[inline]
    pub fn depth(&self) -> usize {
        self.starts.len()
    }

    #[inline]
    pub fn push(&mut self) {
        self.starts.push(self.hidden.len());
    }

    #[inline]
    pub fn pop(&mut self) {
        let start = self.starts.pop().unwrap_or(0);
        while self.hidden.len() > start
            && let Some((symbol, binding, depth)) = self.hidden.pop()
        {
            self.replace(symbol, binding, depth);
        }
    }

    /// What the innermost scope has declared.
    pub fn innermost(&self) -> impl Iterator<Item = (Symbol, Binding)> {
        self.hidden[self.starts.last().copied().unwrap_or(0)..].iter().map(|&(symbol, hidden, _)| {
            let name = &self.names[symbol.index()];
            let binding = match hidden {
                Binding::Ordinary(_) => Binding::Ordinary(name.meaning),
                Binding::Tag(_) => Binding::Tag(name.tag),
                Binding::Label(_) => Binding::Label(name.label),
            };
            (symbol, binding)
        })
    }

    #[inline]
    fn name_mut(&mut self, symbol: Symbol) -> &mut Name {
        if symbol.index() >= self.names.len() {
            self.names.resize(symbol.index() + 256, Name::default());
        }
        &mut self.names[symbol.index()]
    }

    #[inline]
    fn replace(&mut self, symbol: Symbol, binding: Binding, depth: u16) -> (Binding, u16) {
        use std::mem::replace;
        let name = self.name_mut(symbol);
        match binding {
            Binding::Ordinary(new) => {
                (Binding::Ordinary(replace(&mut name.meaning, new)), replace(&mut name.meaning_depth, depth))
            }
            Binding::Tag(new) => (Binding::Tag(replace(&mut name.tag, new)), replace(&mut name.tag_depth, depth)),
            Binding::Label(new) => (Binding::Label(replace(&mut name.label, new)), 0),
        }
    }

    /// Binds a name until the innermost scope ends.
    #[inline]
    pub fn bind(&mut self, symbol: Symbol, binding: Binding) {
        let (hidden, depth) = self.replace(symbol, binding, self.depth() as u16);
        if self.depth() > 0 {
            self.hidden.push((symbol, hidden, depth));
        }
    }

    pub fn declare(&mut self, symbol: Symbol, meaning: Meaning) {
        self.bind(symbol, Binding::Ordinary(meaning));
    }

    /// Changes a meaning in whichever scope holds it, which is the file's for a name that has none.
    pub fn redefine(&mut self, symbol: Symbol, meaning: Meaning) {
        self.name_mut(symbol).meaning = meaning;
    }

    #[inline]
    pub fn meaning(&self, symbol: Symbol) -> Meaning {
        self.names.get(symbol.index()).map_or(Meaning::Unknown, |name| name.meaning)
    }

    /// The meaning that the innermost scope itself gives a name.
    pub fn meaning_here(&self, symbol: Symbol) -> Meaning {
        let name = self.names.get(symbol.index()).filter(|name| usize::from(name.meaning_depth) == self.depth());
        name.map_or(Meaning::Unknown, |name| name.meaning)
    }

    pub fn mark_deprecated(&mut self, symbol: Symbol) {
        self.name_mut(symbol).may_be_deprecated = true;
    }

    #[inline]
    pub fn may_be_deprecated(&self, symbol: Symbol) -> bool {
        self.names.get(symbol.index()).is_some_and(|name| name.may_be_deprecated)
    }

    pub fn tag(&self, symbol: Symbol) -> Option<Type> {
        self.names.get(symbol.index())?.tag
    }

    pub fn tag_here(&self, symbol: Symbol) -> Option<Type> {
        self.names.get(symbol.index()).filter(|name| usize::from(name.tag_depth) == self.depth())?.tag
    }

    /// The label of a name. One that is set here lasts until it is cleared, whatever scopes end.
    pub fn label(&mut self, symbol: Symbol) -> &mut Option<LabelId> {
        &mut self.name_mut(symbol).label
    }

    pub fn linked(&mut self, symbol: Symbol) -> &mut Option<GlobalId> {
        &mut self.name_mut(symbol).linked
    }

    /// Every ordinary identifier in scope.
    pub fn visible(&self) -> impl Iterator<Item = (Symbol, Meaning)> {
        let all = self.names.iter().enumerate().map(|(index, name)| (Symbol::from_index(index), name.meaning));
        all.filter(|(_, meaning)| !matches!(meaning, Meaning::Unknown | Meaning::Broken))
    }
}
