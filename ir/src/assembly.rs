//! The little that the IR knows of assembly text: which of its words may name symbols.

use crate::{Linkage, Module, Symbol};
use hashbrown::{HashMap, HashSet};
use std::ops::Range;

/// Starts the constraint of an operand that only ties a word of the template, which follows, to a symbol.
pub const NAME_CONSTRAINT: &str = "@name=";
/// Starts the constraint of the output that says which label the text has jumped to. The number of labels follows.
pub const GOTO_CONSTRAINT: &str = "@goto=";

/// What x86 puts before a mnemonic.
const PREFIXES: [&str; 7] = ["lock", "rep", "repe", "repz", "repne", "repnz", "notrack"];

/// Whether a byte may be part of a name.
pub fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$' | 0x80..)
}

/// The length of the string that starts `text`, with its quotes. One that is not closed ends with its line.
pub fn string_length(text: &str) -> usize {
    let (bytes, mut at) = (text.as_bytes(), 1);
    while let Some(&byte) = bytes.get(at) {
        match byte {
            b'"' => return at + 1,
            b'\n' => return at,
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
    text.len()
}

/// Where the labels are, and the names and numbers among the operands: all words but mnemonics, directives, and those
/// in strings or after `%`, `@`, `'` or a backslash.
pub fn words(text: &str) -> impl Iterator<Item = Range<usize>> {
    let (bytes, mut at, mut starts_statement) = (text.as_bytes(), 0, true);
    std::iter::from_fn(move || {
        while let Some(&byte) = bytes.get(at) {
            let start = at;
            if !is_name_byte(byte) || byte == b'$' {
                at += if byte == b'"' { string_length(&text[at..]) } else { 1 };
                starts_statement |= matches!(byte, b'\n' | b';');
                continue;
            }
            at += bytes[at..].iter().take_while(|&&byte| is_name_byte(byte)).count();
            let next = text[at..].trim_start_matches([' ', '\t']).bytes().next();
            let is_mnemonic = starts_statement && !matches!(next, Some(b':' | b'='));
            starts_statement &= next == Some(b':') || PREFIXES.contains(&&text[start..at]);
            if !is_mnemonic && !matches!(bytes[..start].last(), Some(b'%' | b'@' | b'\\' | b'\'')) {
                return Some(start..at);
            }
        }
        None
    })
}

/// The [`words`] that are not numbers.
pub fn names(text: &str) -> impl Iterator<Item = &str> {
    words(text).map(|word| &text[word]).filter(|word| !word.as_bytes()[0].is_ascii_digit())
}

/// The [`names`] that are not labels of the text itself.
pub fn free_names(text: &str) -> impl Iterator<Item = &str> {
    let labels = words(text).filter(|word| text[word.end..].trim_start().starts_with(':'));
    let labels: HashSet<&str> = labels.map(|word| &text[word]).collect();
    names(text).filter(move |name| !labels.contains(name))
}

/// The text, with what `replacement` gives in place of each of its [`words`].
pub fn rewrite(text: &str, mut replacement: impl FnMut(&str) -> Option<String>) -> String {
    let (mut result, mut copied) = (String::with_capacity(text.len()), 0);
    for word in words(text) {
        if let Some(new) = replacement(&text[word.clone()]) {
            result.extend([&text[copied..word.start], &new]);
            copied = word.end;
        }
    }
    result + &text[copied..]
}

impl Module {
    /// Adds text to the [assembly outside its functions](Self::assembly). The symbols that it names and that the module
    /// has by now are marked [`keep`](crate::SymbolData::keep), so that they stay as they are.
    pub fn add_assembly(&mut self, text: &str) {
        self.assembly.extend([text, if text.ends_with('\n') { "" } else { "\n" }]);
        if text.contains(".intel_syntax") {
            self.assembly += ".att_syntax\n";
        }
        self.keep_names_in(text);
    }

    pub(crate) fn keep_names_in(&mut self, text: &str) {
        for name in names(text) {
            if let Some(symbol) = self.lookup(name).filter(|&symbol| self.symbol(symbol).is_defined()) {
                self.symbol_mut(symbol).keep = true;
            }
        }
    }

    /// The names that only this module sees, among those that its assembly has: its internal symbols, and the labels
    /// that the text does not export.
    fn private_assembly_names(&self) -> Vec<&str> {
        let text = self.assembly.as_str();
        let exports = |line: &&str| [".globl", ".global", ".weak"].iter().any(|word| line.contains(word));
        let exported: HashSet<&str> = text.split(['\n', ';']).filter(exports).flat_map(names).collect();
        let is_internal = |symbol: Symbol| self.symbol(symbol).linkage == Linkage::Internal;
        let is_private = |word: &Range<usize>| {
            let name = &text[word.clone()];
            let is_label = text[word.end..].starts_with(':') && !name.as_bytes()[0].is_ascii_digit();
            !exported.contains(name) && (is_label || self.lookup(name).is_some_and(is_internal))
        };
        words(text).filter(is_private).map(|word| &text[word]).collect()
    }
}

/// Renames what is private to one module's assembly, where another module has the same name.
pub(crate) fn separate_private_names(modules: &mut [Module]) {
    if modules.iter().all(|module| module.assembly.is_empty()) {
        return;
    }
    // For each name, the one module that has it, or `None` if there are more.
    let mut owners = HashMap::<String, Option<usize>>::new();
    for (index, module) in modules.iter().enumerate() {
        for name in module.symbols().map(|(_, data)| data.name()).chain(names(&module.assembly)) {
            owners.entry_ref(name).or_insert(Some(index)).take_if(|owner| *owner != index);
        }
    }
    for (index, module) in modules.iter_mut().enumerate() {
        let fresh = |name: &str| (0..).map(|it| format!("{name}.{index}.{it}")).find(|it| !owners.contains_key(it));
        let shared = module.private_assembly_names().into_iter().filter(|&name| owners[name].is_none());
        let renamed: HashMap<String, String> = shared.filter_map(|name| Some((name.into(), fresh(name)?))).collect();
        module.assembly = rewrite(&module.assembly, |word| renamed.get(word).cloned());
        for (old, new) in &renamed {
            module.lookup(old).inspect(|&symbol| _ = module.rename(symbol, new));
        }
        let with_text: Vec<Symbol> = module.bodies().filter(|it| !it.assembly.is_empty()).map(|it| it.symbol).collect();
        for symbol in with_text {
            for statement in module.body_mut(symbol).into_iter().flat_map(|body| &mut body.assembly) {
                statement.template = rewrite(&statement.template, |word| renamed.get(word).cloned());
            }
        }
    }
}
