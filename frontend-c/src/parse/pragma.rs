//! The pragmas that change what a program means: `pack`, `weak`, `redefine_extname`, `GCC visibility`,
//! `GCC optimize`, `GCC target`, `clang optimize`, `clang attribute`, and those about floats.

use super::Parser;
use super::attribute_table::{Effect, effect};
use super::tuning::Tuning;
use luffer_ir::Visibility;

use crate::ast::{Flags, Global, GlobalId, Linkage};
use crate::source::Position;
use crate::symbol::Symbol;
use crate::token::{Token, TokenKind as T};
use crate::types::{Prototype, Signature, Type};

#[derive(Default)]
pub(super) struct Pragmas {
    /// The most that a member may be aligned to.
    pub pack: Option<u32>,
    saved_packs: Vec<(Option<String>, Option<u32>)>,
    pub visibilities: Vec<Visibility>,
    /// Each name made weak, and what it is an alias of.
    weak: Vec<(Symbol, Option<String>, Position)>,
    renamed: Vec<(Symbol, String)>,
    /// The flags for the functions that follow, and how they stood at each `push_options`.
    flags: Vec<String>,
    saved_flags: Vec<Vec<String>>,
    /// Those of each `clang attribute push` in force.
    attribute_flags: Vec<Vec<String>>,
    /// `clang optimize off`.
    is_unoptimized: bool,
}

impl Parser<'_> {
    /// Acts on the pragma that has just begun and on any after it, and returns the first other token.
    #[cold]
    pub(super) fn obey_pragmas(&mut self) -> Token {
        loop {
            let line = std::iter::repeat_with(|| self.source.next());
            let tokens: Vec<Token> = line.take_while(|token| !matches!(token.kind, T::LineEnd | T::End)).collect();
            self.obey_pragma(&tokens);
            let next = self.source.next();
            if next.kind != T::Pragma {
                return next;
            }
        }
    }

    fn obey_pragma(&mut self, tokens: &[Token]) {
        let words: Vec<String> = tokens.iter().map(|token| self.text(token.symbol)).collect();
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let Some(&Token { position, .. }) = tokens.first() else { return };
        let mut understood = true;
        match words[..] {
            ["pack", "(", ref arguments @ .., ")"] => understood = self.pragmas.set_pack(arguments).is_some(),
            ["GCC", name @ ("optimize" | "target"), ..] => {
                let kind = if name == "target" { Tuning::Target } else { Tuning::Optimize };
                let flags = self.tuning_flags(kind, &tokens[2..], position);
                self.pragmas.flags.retain(|flag| !flags.contains(flag));
                self.pragmas.flags.extend(flags);
            }
            ["GCC", "push_options"] => self.pragmas.saved_flags.push(self.pragmas.flags.clone()),
            ["GCC", "pop_options"] => match self.pragmas.saved_flags.pop() {
                Some(flags) => self.pragmas.flags = flags,
                None => _ = self.error(position, "'#pragma GCC pop_options' has no 'push_options' before it"),
            },
            ["GCC", "reset_options"] => self.pragmas.flags.clear(),
            ["clang", "attribute", "pop"] => understood = self.pragmas.attribute_flags.pop().is_some(),
            ["clang", "attribute", ..] => {
                let flags = self.pushed_attribute(&words, tokens);
                if flags.is_none() {
                    self.unsupported(position, "this form of '#pragma clang attribute'");
                }
                self.pragmas.attribute_flags.push(flags.unwrap_or_default());
            }
            ["clang", "optimize", state @ ("on" | "off")] => self.pragmas.is_unoptimized = state == "off",
            ["weak", _] => self.pragmas.weak.push((tokens[1].symbol, None, position)),
            ["weak", _, "=", target] => self.pragmas.weak.push((tokens[1].symbol, Some(target.into()), position)),
            ["redefine_extname", _, new] => self.pragmas.renamed.push((tokens[1].symbol, new.into())),
            ["STDC", "FENV_ACCESS", "ON"] => self.unit.accesses_float_environment = true,
            // These only grant a freedom or take it away. It is then gone from the whole unit, which is always right.
            ["STDC", "FP_CONTRACT", ..] => self.unit.float_freedom.fuse &= !words.contains(&"OFF"),
            ["float_control", ..] | ["clang", "fp", ..] => {
                let says = |what, states: &[&str]| words.windows(3).any(|it| it[0] == what && states.contains(&it[2]));
                let is_precise = says("precise", &["on"]);
                self.unit.float_freedom.fuse &= !is_precise && !says("contract", &["off", "on"]);
                self.unit.float_freedom.reorder &= !is_precise && !says("reassociate", &["off"]);
            }
            ["GCC", "visibility", "pop"] => _ = self.pragmas.visibilities.pop(),
            ["GCC", "visibility", "push", "(", name, ")"] => match super::attributes::visibility_named(name) {
                Some(visibility) => self.pragmas.visibilities.push(visibility),
                None => understood = false,
            },
            _ => understood = false,
        }
        if !understood {
            self.error(position, format!("malformed '#pragma {}'", words[0]));
        }
    }

    /// The flags that `clang attribute push` gives every function, if it pushes one attribute that needs no more.
    fn pushed_attribute(&mut self, words: &[&str], tokens: &[Token]) -> Option<Vec<String>> {
        let [_, _, "push", "(", "__attribute__", "(", "(", name, rest @ ..] = words else { return None };
        let count = rest.windows(4).position(|four| four == [")", ")", ",", "apply_to"])?;
        let (arguments, subjects) = (&tokens[words.len() - rest.len()..][..count], &rest[count + 4..]);
        let is_for_all = matches!(subjects, ["=", "function", ")"] | ["=", "any", "(", "function", ")", ")"]);
        let is_single =
            matches!(rest[..count], [] | ["(", .., ")"]) && !rest[..count].windows(2).any(|two| two == [")", ","]);
        match effect(name.as_bytes()).filter(|_| is_single)? {
            Effect::Hint | Effect::Unclaimed | Effect::Deprecated | Effect::MustUse => Some(Vec::new()),
            Effect::LikeFlag(flag) if is_for_all => Some(vec![flag.into()]),
            Effect::Tuning(kind) if is_for_all => Some(self.tuning_flags(kind, arguments, tokens[0].position)),
            _ => None,
        }
    }

    /// Whether arithmetic in this type must wait for the rounding mode that the program sets, and raise its flags.
    #[inline]
    pub(super) fn rounds_at_run_time(&self, ty: Type) -> bool {
        (self.unit.accesses_float_environment || self.options.float_environment || self.keeps_float_operations)
            && self.types().is_float(ty)
    }

    /// Gives a function that is being declared the flags of the pragmas in force.
    #[inline]
    pub(super) fn apply_function_pragmas(&mut self, function: GlobalId) {
        let Pragmas { flags, attribute_flags, is_unoptimized, .. } = &self.pragmas;
        if *is_unoptimized || !flags.is_empty() || !attribute_flags.is_empty() {
            let flags = flags
                .iter()
                .chain(attribute_flags.iter().flatten())
                .cloned()
                .chain(is_unoptimized.then(|| "-O0".into()));
            self.unit[function].extras.get_or_insert_default().pragma_flags = flags.collect();
        }
    }

    /// Applies the pragmas that name symbols, which may come before or after the declarations.
    pub(super) fn apply_symbol_pragmas(&mut self) {
        for (name, alias, position) in std::mem::take(&mut self.pragmas.weak) {
            let global = match *self.scopes.linked(name) {
                Some(global) => global,
                None if alias.is_some() => {
                    let signature = Signature {
                        result: Type::VOID,
                        parameters: Default::default(),
                        prototype: Prototype::Absent,
                        convention: Default::default(),
                    };
                    let ty = self.unit.types.function(signature);
                    self.unit.add(Global::new(Some(name), ty, position, Linkage::External))
                }
                None => continue,
            };
            self.unit[global].flags |= Flags::WEAK;
            if alias.is_some() {
                self.unit[global].extras.get_or_insert_default().alias = alias;
            }
        }
        for (name, new) in std::mem::take(&mut self.pragmas.renamed) {
            if let Some(global) = *self.scopes.linked(name) {
                self.unit[global].extras.get_or_insert_default().assembly_name = Some(new);
            }
        }
    }
}

impl Pragmas {
    fn set_pack(&mut self, arguments: &[&str]) -> Option<()> {
        let is_number = |word: &&str| word.starts_with(|first: char| first.is_ascii_digit());
        let label = arguments.get(2).filter(|word| !is_number(word)).map(|&word| word.to_owned());
        match arguments.first() {
            None => self.pack = None,
            Some(&"push") => self.saved_packs.push((label, self.pack)),
            Some(&"pop") => {
                if let Some(index) = self.saved_packs.iter().rposition(|saved| label.is_none() || saved.0 == label) {
                    self.pack = self.saved_packs[index].1;
                    self.saved_packs.truncate(index);
                }
            }
            Some(&"show") => {}
            Some(word) => is_number(word).then_some(())?,
        }
        if let Some(number) = arguments.last().copied().filter(is_number) {
            self.pack = match super::literal::integer_value(number)? {
                0 => None,
                bytes @ (1 | 2 | 4 | 8 | 16) => Some(bytes as u32),
                _ => return None,
            };
        }
        Some(())
    }
}
