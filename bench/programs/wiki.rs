//! A wiki: parses each revision of its pages, renders them as HTML, tracks links, and compares revisions by line.

mod workload;

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashMap;
use std::error::Error;
use std::fmt::{self, Display, Write};
use std::hash::Hasher;
use std::num::ParseIntError;
use std::rc::{Rc, Weak};
use workload::{Dice, Digest};

#[derive(Debug)]
enum MarkupError {
    Unclosed(char),
    BadNumber(ParseIntError),
    OnLine(usize, Box<MarkupError>),
}

impl Display for MarkupError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unclosed(mark) => write!(out, "expected {mark:?}"),
            Self::BadNumber(_) => out.write_str("a footnote needs a number"),
            Self::OnLine(line, cause) => write!(out, "line {line}: {cause}"),
        }
    }
}

impl Error for MarkupError {}

impl From<ParseIntError> for MarkupError {
    fn from(error: ParseIntError) -> Self {
        Self::BadNumber(error)
    }
}

enum Span {
    Text(String),
    Strong(Vec<Span>),
    Link(String),
    Footnote(u16),
}

enum Block {
    Heading { level: usize, title: Vec<Span> },
    List(Vec<Vec<Span>>),
    Paragraph(Vec<Span>),
}

fn parse_spans(mut text: &str) -> Result<Vec<Span>, MarkupError> {
    let mut spans = Vec::new();
    while let Some((position, mark)) = text.char_indices().find(|(_, letter)| matches!(letter, '*' | '[' | '{')) {
        spans.extend((position > 0).then(|| Span::Text(text[..position].to_owned())));
        let closer = match mark {
            '[' => ']',
            '{' => '}',
            same => same,
        };
        let (inside, rest) = text[position + 1..].split_once(closer).ok_or(MarkupError::Unclosed(closer))?;
        spans.push(match mark {
            '*' => Span::Strong(parse_spans(inside)?),
            '[' => Span::Link(inside.trim().to_lowercase()),
            _ => Span::Footnote(inside.parse()?),
        });
        text = rest;
    }
    spans.extend((!text.is_empty()).then(|| Span::Text(text.to_owned())));
    Ok(spans)
}

fn parse(source: &str) -> Result<Vec<Block>, MarkupError> {
    let mut blocks = Vec::new();
    for (number, line) in (1..).zip(source.lines()) {
        let spans = |text: &str| parse_spans(text.trim()).map_err(|cause| MarkupError::OnLine(number, cause.into()));
        let level = line.bytes().take_while(|&byte| byte == b'=').count();
        match (line.strip_prefix("- "), blocks.last_mut()) {
            (Some(item), Some(Block::List(items))) => items.push(spans(item)?),
            (Some(item), _) => blocks.push(Block::List(vec![spans(item)?])),
            (None, _) if level > 0 => blocks.push(Block::Heading { level, title: spans(&line[level..])? }),
            (None, Some(Block::Paragraph(earlier))) => earlier.extend(spans(line)?),
            (None, _) => blocks.push(Block::Paragraph(spans(line)?)),
        }
    }
    Ok(blocks)
}

fn escape(text: &str) -> Cow<'_, str> {
    if text.contains(['&', '<']) { text.replace('&', "&amp;").replace('<', "&lt;").into() } else { text.into() }
}

struct Html<W, F> {
    out: W,
    /// Is told of each link, and says whether its page exists.
    resolve: F,
}

impl<W: Write, F: FnMut(&str) -> bool> Html<W, F> {
    fn element(&mut self, tag: impl Display, spans: &[Span]) -> fmt::Result {
        write!(self.out, "<{tag}>")?;
        spans.iter().try_for_each(|span| self.span(span))?;
        write!(self.out, "</{tag}>")
    }

    fn span(&mut self, span: &Span) -> fmt::Result {
        match span {
            Span::Text(text) => self.out.write_str(&escape(text)),
            Span::Strong(inside) => self.element("b", inside),
            Span::Link(name) if (self.resolve)(name) => write!(self.out, "<a href=\"/{0}\">{0}</a>", escape(name)),
            Span::Link(name) => write!(self.out, "<s>{}</s>", escape(name)),
            Span::Footnote(number) => write!(self.out, "<sup>{number}</sup>"),
        }
    }

    fn block(&mut self, block: &Block) -> fmt::Result {
        match block {
            Block::Heading { level, title } => self.element(format_args!("h{level}"), title),
            Block::List(items) => items.iter().try_for_each(|item| self.element("li", item)),
            Block::Paragraph(spans) => self.element('p', spans),
        }
    }
}

enum Change<T> {
    Removed(T),
    Added(T),
}

/// What lies outside a longest common subsequence.
fn difference<'a, T: PartialEq>(old: &'a [T], new: &'a [T]) -> Vec<Change<&'a T>> {
    let mut common = vec![vec![0u32; new.len() + 1]; old.len() + 1];
    for (i, before) in old.iter().enumerate().rev() {
        for (j, after) in new.iter().enumerate().rev() {
            common[i][j] =
                if before == after { common[i + 1][j + 1] + 1 } else { common[i + 1][j].max(common[i][j + 1]) };
        }
    }
    let (mut i, mut j, mut changes) = (0, 0, Vec::new());
    while let (Some(before), Some(after)) = (old.get(i), new.get(j)) {
        if before == after {
            (i, j) = (i + 1, j + 1);
        } else if common[i + 1][j] >= common[i][j + 1] {
            changes.push(Change::Removed(before));
            i += 1;
        } else {
            changes.push(Change::Added(after));
            j += 1;
        }
    }
    changes.extend(old[i..].iter().map(Change::Removed).chain(new[j..].iter().map(Change::Added)));
    changes
}

#[derive(Default)]
struct Page {
    source: RefCell<String>,
    linked_from: RefCell<Vec<Weak<Page>>>,
}

#[derive(Default)]
struct Wiki {
    pages: HashMap<String, Rc<Page>>,
}

impl Wiki {
    /// Stores a revision, and gives its HTML followed by what has changed.
    fn save(&mut self, name: &str, source: String) -> Result<String, Box<dyn Error>> {
        let blocks = parse(&source)?;
        let page = Rc::clone(self.pages.entry(name.to_owned()).or_default());
        let note_link = |target: &Rc<Page>| {
            let (mut sources, this) = (target.linked_from.borrow_mut(), Rc::downgrade(&page));
            if !sources.iter().any(|known| known.ptr_eq(&this)) {
                sources.push(this);
            }
        };
        let mut html = Html { out: String::new(), resolve: |name: &str| self.pages.get(name).map(note_link).is_some() };
        blocks.iter().try_for_each(|block| html.block(block))?;

        let (old, new) = (page.source.replace(source), page.source.borrow());
        let [old, new] = [&old, &*new].map(|text| text.lines().collect::<Vec<_>>());
        for change in difference(&old, &new) {
            match change {
                Change::Removed(line) => writeln!(html.out, "<del>{}</del>", escape(line))?,
                Change::Added(line) => writeln!(html.out, "<ins>{}</ins>", escape(line))?,
            }
        }
        Ok(html.out)
    }
}

const WORDS: &str =
    "the harbour of a tide and Lighthouse keeper in café rope & sail is under North wind < anchor to chart";

fn random_line(words: &[&str], dice: &mut Dice) -> String {
    let mut line = String::from(["== ", "- ", "- ", "", "", ""][dice.roll(6)]);
    for _ in 0..3 + dice.roll(12) {
        let word = words[dice.roll(words.len())];
        line += &match dice.roll(400) {
            0 => format!("{{{word}}} "),
            1 => format!("*{word} "),
            2..30 => format!("[{word}] "),
            30..50 => format!("*{word} {{{}}}* ", dice.roll(300)),
            _ => format!("{word} "),
        };
    }
    line
}

fn main() {
    let (mut dice, mut digest) = (Dice(0x9e37_79b9_7f4a_7c15), Digest::default());
    let (words, mut wiki, mut rejected) = (WORDS.split_whitespace().collect::<Vec<_>>(), Wiki::default(), 0);
    for _ in 0..8000 {
        let name = words[dice.roll(16)].to_lowercase();
        let current = wiki.pages.get(&name).map(|page| page.source.borrow().lines().map(String::from).collect());
        let mut lines: Vec<String> = current.unwrap_or_default();
        for _ in 0..4 {
            lines.insert(dice.roll(lines.len() + 1), random_line(&words, &mut dice));
        }
        while lines.len() > 60 {
            lines.remove(dice.roll(lines.len()));
        }
        let reply = wiki.save(&name, lines.join("\n")).inspect_err(|_| rejected += 1);
        digest.write(reply.unwrap_or_else(|error| error.to_string()).as_bytes());
    }
    let links = |page: &Rc<Page>| page.linked_from.borrow().iter().filter_map(Weak::upgrade).count();
    println!("{rejected} rejected, {} links, {:x}", wiki.pages.values().map(links).sum::<usize>(), digest.finish());
}
