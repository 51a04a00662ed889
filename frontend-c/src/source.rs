//! Source files, and positions in them.
//!
//! A [`Position`] is one number. Each inclusion of a file takes the next range of the lower half of the numbers, a
//! number to a byte. Each macro expansion takes a range of the upper half, as long as the text of the macro's body,
//! so that a token's position tells both where it was spelled and which expansion brought it. Lines are counted
//! only when somebody asks, and the last answer is remembered, since questions come nearly in order.

use std::cell::Cell;
use std::sync::{Arc, OnceLock};

use crate::symbol::Symbol;

/// A place in the source. [`Sources`] turns it into a file, a line and a column.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Position(pub(crate) u32);

impl Position {
    /// No place at all.
    pub const NONE: Position = Position(0);
    const FIRST_EXPANDED: u32 = 1 << 31;

    /// Whether this place is in the body of a macro.
    #[inline]
    pub const fn is_in_macro(self) -> bool {
        self.0 >= Self::FIRST_EXPANDED
    }
}

/// A file's name, as `#include` found it or `#line` gave it. The numbers are dense, and equal names share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileName(u32);

impl FileName {
    /// The name's number, for indexing a table.
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// A position as people are told it, which obeys `#line`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// The file. [`Sources::name`] gives its text.
    pub file: FileName,
    /// The line, from 1.
    pub line: u32,
    /// The column in bytes, from 1.
    pub column: u32,
    /// Whether the file is a system header.
    pub system: bool,
}

/// The bytes of a file, shared by all its inclusions.
///
/// Line splices are cut out once, here, so that the lexer never meets one.
pub struct Text {
    bytes: Vec<u8>,
    /// Where each splice was. A line of the file starts there.
    splices: Vec<u32>,
    line_starts: OnceLock<Vec<u32>>,
}

impl Text {
    /// How many bytes follow the content: a newline and then zeros, so the lexer can look ahead without a check.
    pub const PADDING: usize = 16;

    /// Takes a file's content, less any byte-order mark and line splices. A lone carriage return becomes a newline.
    pub fn new(mut bytes: Vec<u8>) -> Self {
        if bytes.starts_with(b"\xef\xbb\xbf") {
            bytes.drain(..3);
        }
        let splices = cut_splices(&mut bytes);
        bytes.reserve_exact(Self::PADDING);
        bytes.push(b'\n');
        bytes.resize(bytes.len() + Self::PADDING - 1, 0);
        Self { bytes, splices, line_starts: OnceLock::new() }
    }

    /// The content and its padding.
    #[inline]
    pub fn padded(&self) -> &[u8] {
        &self.bytes
    }

    /// The content.
    #[inline]
    pub fn content(&self) -> &[u8] {
        &self.bytes[..self.bytes.len() - Self::PADDING]
    }

    fn line_starts(&self) -> &[u32] {
        self.line_starts.get_or_init(|| {
            let mut starts = vec![0];
            let mut splices = self.splices.iter().copied().peekable();
            for newline in memchr::memchr_iter(b'\n', self.content()) {
                while let Some(splice) = splices.next_if(|&splice| splice as usize <= newline) {
                    starts.push(splice);
                }
                starts.push(newline as u32 + 1);
            }
            starts.extend(splices);
            starts
        })
    }
}

/// Removes each backslash that ends a line, with its line break, and returns where they were.
fn cut_splices(bytes: &mut Vec<u8>) -> Vec<u32> {
    let mut splices = Vec::new();
    // Everything before `read` has been moved down to end at `written`.
    let (mut read, mut written, mut search) = (0, 0, 0);
    while let Some(found) = memchr::memchr2(b'\\', b'\r', &bytes[search..]) {
        let at = search + found;
        search = at + 1;
        if bytes[at] == b'\r' {
            if bytes.get(search) != Some(&b'\n') {
                bytes[at] = b'\n';
            }
            continue;
        }
        search += bytes[search..].iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
        search += match bytes[search..] {
            [b'\r', b'\n', ..] => 2,
            [b'\r' | b'\n', ..] => 1,
            _ => continue,
        };
        bytes.copy_within(read..at, written);
        written += at - read;
        read = search;
        splices.push(written as u32);
    }
    bytes.drain(written..read);
    splices
}

/// From `offset` on, lines count from `line` in `file`.
struct LineMark {
    offset: u32,
    /// The index of the line that holds `offset`.
    physical_line: u32,
    line: u32,
    file: FileName,
    system: bool,
}

impl LineMark {
    fn line_of(&self, physical_line: u32) -> u32 {
        self.line.saturating_add(physical_line - self.physical_line)
    }
}

struct Inclusion {
    start: u32,
    text: Arc<Text>,
    included_at: Position,
    /// Sorted, and never empty.
    marks: Vec<LineMark>,
    /// An offset, and how many newlines come before it.
    counted: Cell<(u32, u32)>,
}

/// One use of a macro.
#[derive(Clone, Copy)]
pub struct Expansion {
    start: u32,
    body: Position,
    /// Where the macro was used.
    pub site: Position,
    /// The macro's name.
    pub name: Symbol,
}

/// Every file and macro expansion of a translation unit.
#[derive(Default)]
pub struct Sources {
    inclusions: Vec<Inclusion>,
    expansions: Vec<Expansion>,
    expanded_length: u32,
    names: Vec<Arc<str>>,
    name_numbers: hashbrown::HashMap<Arc<str>, FileName>,
    last_inclusion: Cell<usize>,
    last_expansion: Cell<usize>,
    last_line: Cell<usize>,
}

/// The index of the last item that starts at or before `wanted`, looked for near the previous answer first.
#[inline]
fn find<T>(items: &[T], previous: &Cell<usize>, wanted: u32, start: impl Fn(&T) -> u32) -> usize {
    let from = previous.get();
    let near = items.get(from..).filter(|rest| rest.first().is_some_and(|item| start(item) <= wanted));
    let step = near.and_then(|rest| (1..8).find(|&step| rest.get(step).is_none_or(|item| start(item) > wanted)));
    let found = step.map_or_else(|| items.partition_point(|item| start(item) <= wanted), |step| from + step) - 1;
    previous.set(found);
    found
}

impl Sources {
    /// The number for a file's name.
    pub fn intern_name(&mut self, name: &str) -> FileName {
        if let Some(&known) = self.name_numbers.get(name) {
            return known;
        }
        let (number, name) = (FileName(self.names.len() as u32), Arc::<str>::from(name));
        self.names.push(name.clone());
        self.name_numbers.insert(name, number);
        number
    }

    /// The text of the first file that was added.
    pub(crate) fn main_text(&self) -> Arc<Text> {
        self.inclusions.first().map_or_else(|| Arc::new(Text::new(Vec::new())), |inclusion| inclusion.text.clone())
    }

    /// The text of a file's name.
    #[inline]
    pub fn name(&self, file: FileName) -> &str {
        &self.names[file.index()]
    }

    /// Adds an inclusion of a file and returns its first position, or `None` past 2 GiB of source.
    pub fn add_file(
        &mut self,
        file: FileName,
        text: Arc<Text>,
        included_at: Position,
        system: bool,
    ) -> Option<Position> {
        let start = self.inclusions.last().map_or(1, |last| last.start + last.text.bytes.len() as u32);
        if start as usize + text.bytes.len() >= Position::FIRST_EXPANDED as usize {
            return None;
        }
        let marks = vec![LineMark { offset: 0, physical_line: 0, line: 1, file, system }];
        self.inclusions.push(Inclusion { start, text, included_at, marks, counted: Cell::default() });
        Some(Position(start))
    }

    /// Adds an expansion of a macro whose body covers `length` bytes from `body`, and returns the position that
    /// stands for `body` in it, or `None` when the positions have run out.
    #[inline]
    pub fn add_expansion(&mut self, name: Symbol, site: Position, body: Position, length: u32) -> Option<Position> {
        let start = Position::FIRST_EXPANDED + self.expanded_length;
        start.checked_add(length)?;
        self.expanded_length += length;
        self.expansions.push(Expansion { start, body, site, name });
        Some(Position(start))
    }

    /// How many expansions there have been.
    pub(crate) fn expansion_count(&self) -> usize {
        self.expansions.len()
    }

    /// Makes the line that holds `from`, in a file still being read, line `line` of `file`.
    pub fn mark_line(&mut self, from: Position, line: u32, file: FileName, system: bool) {
        let index = find(&self.inclusions, &self.last_inclusion, from.0, |inclusion| inclusion.start);
        let inclusion = &mut self.inclusions[index];
        let offset = from.0 - inclusion.start;
        let physical_line = inclusion.line_index(offset, &self.last_line);
        inclusion.marks.push(LineMark { offset, physical_line, line, file, system });
    }

    /// The innermost expansion that holds `position`, and where in the macro's definition that is.
    #[inline]
    pub fn expansion(&self, position: Position) -> Option<(Expansion, Position)> {
        position.is_in_macro().then(|| {
            let expansion = self.expansions[find(&self.expansions, &self.last_expansion, position.0, |it| it.start)];
            (expansion, Position(expansion.body.0 + (position.0 - expansion.start)))
        })
    }

    /// For a position in a macro's body, where the outermost macro was used; any other position is unchanged.
    #[inline]
    pub fn in_file(&self, mut position: Position) -> Position {
        while let Some((expansion, _)) = self.expansion(position) {
            position = expansion.site;
        }
        position
    }

    fn inclusion(&self, position: Position) -> Option<(&Inclusion, u32)> {
        let position = self.in_file(position);
        (position != Position::NONE).then(|| {
            let inclusion = &self.inclusions[find(&self.inclusions, &self.last_inclusion, position.0, |it| it.start)];
            (inclusion, position.0 - inclusion.start)
        })
    }

    /// The file, line and column of a position, or of the macro use that brought it. `None` for [`Position::NONE`].
    pub fn place(&self, position: Position) -> Option<Place> {
        let (inclusion, offset) = self.inclusion(position)?;
        let starts = inclusion.text.line_starts();
        let physical_line = find(starts, &self.last_line, offset, |&start| start);
        let mark = inclusion.mark(offset);
        let line = mark.line_of(physical_line as u32);
        Some(Place { file: mark.file, line, column: offset - starts[physical_line] + 1, system: mark.system })
    }

    /// The file of [`Self::place`].
    pub(crate) fn file(&self, position: Position) -> Option<FileName> {
        self.inclusion(position).map(|(inclusion, offset)| inclusion.mark(offset).file)
    }

    /// The line of [`Self::place`], or zero.
    pub(crate) fn line(&self, position: Position) -> u32 {
        self.inclusion(position).map_or(0, |(inclusion, offset)| {
            inclusion.mark(offset).line_of(inclusion.line_index(offset, &self.last_line))
        })
    }

    /// Whether the token at `position` was spelled in a system header, as the body of one's macro is.
    pub fn is_in_system_header(&self, position: Position) -> bool {
        let spelled = self.expansion(position).map_or(position, |(_, spelled)| spelled);
        let is_system = |at| self.inclusion(at).is_some_and(|(inclusion, offset)| inclusion.mark(offset).system);
        is_system(spelled) || is_system(position)
    }

    /// The `#include` that brought the file which holds `position`.
    pub fn included_at(&self, position: Position) -> Option<Position> {
        self.inclusion(position).map(|(inclusion, _)| inclusion.included_at).filter(|&at| at != Position::NONE)
    }

    /// The text from where the token at `position` was spelled, to the end of that file.
    pub(crate) fn text_from(&self, position: Position) -> &[u8] {
        let spelled = self.expansion(position).map_or(position, |(_, spelled)| spelled);
        self.inclusion(spelled).and_then(|(it, offset)| it.text.content().get(offset as usize..)).unwrap_or_default()
    }

    /// The line that holds `position`, without its line break.
    pub fn line_text(&self, position: Position) -> &[u8] {
        let Some((inclusion, offset)) = self.inclusion(position) else { return &[] };
        let starts = inclusion.text.line_starts();
        let line = find(starts, &self.last_line, offset, |&start| start);
        let content = inclusion.text.content();
        let text = &content[starts[line] as usize..starts.get(line + 1).map_or(content.len(), |&end| end as usize)];
        let text = text.strip_suffix(b"\n").unwrap_or(text);
        text.strip_suffix(b"\r").unwrap_or(text)
    }

    /// A key by which positions sort into the order in which they were read.
    pub fn reading_order(&self, position: Position) -> Vec<u32> {
        let chain = std::iter::successors(Some(position), |&at| self.included_at(at));
        let mut order: Vec<u32> = chain.map(|at| self.in_file(at).0).collect();
        order.reverse();
        order
    }
}

impl Inclusion {
    /// The index of the line that holds `offset`. While the questions come nearly in order, newlines are counted,
    /// which is many times quicker than listing them.
    fn line_index(&self, offset: u32, previous: &Cell<usize>) -> u32 {
        const LONGEST_STEP_BACK: u32 = 2048;
        let ((from, before), to) = (self.counted.get(), offset.min(self.text.content().len() as u32));
        if to + LONGEST_STEP_BACK < from || self.text.line_starts.get().is_some() {
            return find(self.text.line_starts(), previous, offset, |&start| start) as u32;
        }
        let between =
            memchr::memchr_iter(b'\n', &self.text.bytes[from.min(to) as usize..from.max(to) as usize]).count() as u32;
        let newlines = if to < from { before - between } else { before + between };
        self.counted.set((to, newlines).max((from, before)));
        newlines + self.text.splices.partition_point(|&splice| splice <= offset) as u32
    }

    fn mark(&self, offset: u32) -> &LineMark {
        &self.marks[self.marks.partition_point(|mark| mark.offset <= offset) - 1]
    }
}
