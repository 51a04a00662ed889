//! Reading `x86.txt`, and finding in it the row, the width and the masked form that a name stands for.

use std::sync::{LazyLock, OnceLock};

use hashbrown::HashMap;
use luffer_ir::{Feature, Features};

use crate::shape::{Shape, Variant};
use crate::syntax::{self, Node};
use crate::{Intrinsic, Operand};

/// How a name starts, and the letter and the bits of that width. The others start with an underscore alone.
const WIDTHS: [(&str, char, u32); 5] =
    [("_mm_", 'x', 128), ("_mm_", 'm', 64), ("_mm256_", 'y', 256), ("_mm512_", 'z', 512), ("", '-', 128)];
const MASKINGS: [(&str, Masking); 4] =
    [("", Masking::None), ("mask_", Masking::Merge), ("maskz_", Masking::Zero), ("mask3_", Masking::Third)];

/// What becomes of the lanes that a mask leaves out, and so where the mask is among the arguments.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Masking {
    None,
    /// They come from an extra first argument, which the mask follows.
    Merge,
    /// They come from the row's own first argument, which the mask follows.
    First,
    /// They come from the third argument, which the mask follows.
    Third,
    /// They are zero, and the mask is first.
    Zero,
}

/// An expression that is parsed when it is first needed.
pub(crate) struct Meaning(&'static str, OnceLock<Node>);

impl Meaning {
    pub fn node(&self) -> &Node {
        self.1.get_or_init(|| syntax::parse(self.0))
    }
}

pub(crate) struct Row {
    forms: &'static str,
    features: &'static str,
    pub result: &'static str,
    parameters: &'static str,
    pub meaning: Meaning,
}

/// A row under one of its names.
struct Entry {
    row: usize,
    variant: Variant,
    choice: &'static str,
    /// The letters of the widths that spell it so.
    letters: &'static str,
}

#[derive(Default)]
struct Table {
    rows: Vec<Row>,
    /// By the name less its width and its masked form.
    stems: HashMap<String, Vec<Entry>>,
    lists: HashMap<&'static str, &'static str>,
    /// A start of names, and the ends that it has, each with the intrinsic that it stands for.
    aliases: Vec<(&'static str, &'static str)>,
    functions: HashMap<&'static str, Meaning>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let mut table = Table::default();
    let lines = include_str!("x86.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    for line in lines {
        match line.split_once(" = ") {
            Some((head, text)) => match head.split_once('(') {
                Some((name, _)) => _ = table.functions.insert(name, Meaning(text, OnceLock::new())),
                None if head.starts_with('_') => table.aliases.push((head, text)),
                None => _ = table.lists.insert(head, text),
            },
            None => table.add_row(line),
        }
    }
    table
});

impl Table {
    fn add_row(&mut self, mut line: &'static str) {
        let [name, lanes, forms, features, signature] = std::array::from_fn(|_| {
            let (column, rest) = line.split_once(' ').expect("a row has six columns");
            line = rest.trim_start();
            column
        });
        let (result, parameters) = signature.trim_end_matches(')').split_once('(').expect("a signature has a list");
        let (before, rest) = name.split_once('{').unwrap_or(("", name));
        let (choices, after) = rest.split_once('}').unwrap_or(("", rest));
        let lists = lanes.split(',').map(|entry| self.lists.get(entry).copied().unwrap_or(entry));
        let variants: Vec<Variant> = lists.flat_map(|list| list.split(',')).map(Variant::parse).collect();
        for choice in choices.split(',') {
            let (spelling, choice) = choice.split_once('=').unwrap_or((choice, choice));
            for &variant in &variants {
                self.add_names([before, spelling, after], variant, choice, forms);
            }
        }
        self.rows.push(Row { forms, features, result, parameters, meaning: Meaning(line, OnceLock::new()) });
    }

    fn add_names(&mut self, pattern: [&str; 3], variant: Variant, choice: &'static str, forms: &str) {
        let mut stem = String::with_capacity(32);
        for character in pattern.iter().flat_map(|part| part.chars()) {
            match character {
                '*' => stem += variant.first.spelling,
                '^' => stem += variant.second.map_or("", |lane| lane.spelling),
                '@' => stem += variant.mnemonic(),
                _ => stem.push(character),
            }
        }
        let row = self.rows.len();
        let mut add = |stem, letters| self.stems.entry(stem).or_default().push(Entry { row, variant, choice, letters });
        if forms.contains('m') {
            add(stem.replace("_ep", "_p").replace('%', "64"), "m");
        }
        if stem.contains('%') {
            for (letter, bits) in [("x", "128"), ("y", "256"), ("z", "512")] {
                add(stem.replace('%', bits), letter);
            }
        } else {
            add(stem, "xyz-");
        }
    }
}

/// The body of a function that the table defines.
pub(crate) fn function(name: &str) -> Option<&'static Node> {
    TABLE.functions.get(name).map(Meaning::node)
}

pub(crate) fn find(name: &str) -> Option<Intrinsic> {
    for (start, letter, width) in WIDTHS {
        for (form, masking) in MASKINGS {
            let stem = name.strip_prefix(start).and_then(|rest| rest.strip_prefix(form));
            for entry in stem.and_then(|stem| TABLE.stems.get(stem)).into_iter().flatten() {
                let row = &TABLE.rows[entry.row];
                if let Some(masking) = row.form(letter, masking).filter(|_| entry.letters.contains(letter)) {
                    let shape = Shape { variant: entry.variant, choice: entry.choice, width };
                    return Some(row.instantiate(name, shape, letter, masking));
                }
            }
        }
    }
    let aliases = TABLE.aliases.iter().filter_map(|&(start, list)| Some((name.strip_prefix(start)?, list)));
    let target = aliases.flat_map(|(end, list)| ends(list).filter(move |alias| alias.0 == end)).next()?.1;
    Some(Intrinsic { name: name.into(), ..find_stem(target, "_mm_")? })
}

/// The entries of a list of other names.
pub(crate) fn ends(list: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    list.split(',').map(|entry| entry.split_once(':').unwrap_or((entry, entry)))
}

/// The intrinsic that is `stem` at a width, unless that is a whole name.
pub(crate) fn find_stem(stem: &str, start: &str) -> Option<Intrinsic> {
    if stem.starts_with('_') { find(stem) } else { find(&[start, stem].concat()) }
}

pub(crate) fn all() -> Vec<Intrinsic> {
    let mut names = Vec::new();
    for stem in TABLE.stems.keys() {
        names.extend(WIDTHS.iter().flat_map(|width| MASKINGS.map(|form| [width.0, form.0, stem].concat())));
    }
    for &(start, list) in &TABLE.aliases {
        names.extend(ends(list).map(|alias| [start, alias.0].concat()));
    }
    names.sort();
    names.dedup();
    names.iter().filter_map(|name| find(name)).collect()
}

impl Row {
    /// How it takes a mask, if it has that form at the width that `letter` names.
    fn form(&self, letter: char, asked: Masking) -> Option<Masking> {
        let has = |flag| self.forms.contains(flag);
        let (is_masked, gives_mask) = (letter != '-' && has(letter.to_ascii_uppercase()), self.result == "k");
        match asked {
            Masking::None if is_masked || has(letter) => Some(asked),
            _ if !is_masked => None,
            Masking::Merge if gives_mask => Some(Masking::Zero),
            Masking::Merge if has('1') => Some(Masking::First),
            Masking::Zero if gives_mask || has('!') => None,
            Masking::Third if !has('3') => None,
            _ => Some(asked),
        }
    }

    fn instantiate(&'static self, name: &str, shape: Shape, letter: char, masking: Masking) -> Intrinsic {
        let operand = |word| shape.operand(word).expect("a signature has only known words");
        let mut parameters: Vec<Operand> = match self.parameters {
            "s*" => vec![operand("s"); shape.lanes() as usize],
            words => words.split_terminator(',').map(operand).collect(),
        };
        let result = shape.operand(self.result);
        if masking == Masking::Merge {
            parameters.splice(..0, result);
        }
        if let Some(position) = masking.position() {
            parameters.insert(position, Shape::mask(shape.governed(self.result)));
        }
        let mut features = self.needs(shape, letter, masking != Masking::None);
        if features.has(Feature::Sse42) {
            // It brings these along, but a flag can take them away again.
            features = features.without(Feature::Popcnt).without(Feature::Crc32);
        }
        Intrinsic { name: name.into(), parameters, result, features, row: self, shape, masking }
    }

    /// The column has up to three parts: for 128 bits, for 256, and for the forms that only AVX-512 has.
    fn needs(&self, shape: Shape, letter: char, is_masked: bool) -> Features {
        let mut parts = self.features.split('/').map(features_named);
        let (narrow, middle, wide) = (parts.next().unwrap_or_default(), parts.next(), parts.next());
        let is_avx512 = narrow.has(Feature::Avx512f);
        let has_floats = shape.lane().is_float() || shape.second_lane().is_float();
        match letter {
            '-' => narrow,
            _ if is_avx512 || is_masked || letter == 'z' => {
                let usual = if shape.widest_lane() <= 16 { Feature::Avx512bw } else { Feature::Avx512f };
                let own = if is_avx512 { narrow } else { Features::BASELINE };
                let features = wide.unwrap_or(own.with(usual)).with(Feature::Avx512f);
                if letter == 'z' || shape.is_scalar() { features } else { features.with(Feature::Avx512vl) }
            }
            'y' if narrow.has(Feature::Avx) => middle.unwrap_or(narrow),
            'y' => middle.unwrap_or(narrow.with(if has_floats { Feature::Avx } else { Feature::Avx2 })),
            _ => narrow,
        }
    }
}

fn features_named(list: &str) -> Features {
    let named = |name| Feature::from_name(name).or_else(|| Feature::from_name(&format!("avx512{name}")));
    let features = list.split('+').filter(|&name| name != "-").map(|name| named(name).expect("a known feature"));
    features.fold(Features::BASELINE, Features::with)
}

impl Masking {
    /// Which argument the mask is.
    pub fn position(self) -> Option<usize> {
        match self {
            Self::None => None,
            Self::Zero => Some(0),
            Self::Merge | Self::First => Some(1),
            Self::Third => Some(3),
        }
    }
}
