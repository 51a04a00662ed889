//! The container: nested blocks of records, each a code and some numbers, packed into bits by abbreviations.
//!
//! No count is believed: each item of a list takes at least one bit of the file.

use super::{Read, block};
use hashbrown::HashMap;
use std::rc::Rc;

/// An abbreviation's constants take no bits, so their number is limited.
const MOST_OPERANDS: u64 = 256;
const ENDED: &str = "the file ends too soon";

#[derive(Clone, Copy)]
enum Operand {
    Constant(u64),
    Fixed(u32),
    /// In chunks of this many bits, whose highest says that another follows.
    Variable(u32),
    Letter,
    /// A count, and that many of the next operand.
    List,
    Blob,
}

type Abbreviation = Rc<[Operand]>;

/// Where a block's contents are, in bits.
#[derive(Clone, Copy)]
pub(super) struct Block {
    pub number: u64,
    /// That of the number which starts each entry.
    width: u32,
    start: usize,
    end: usize,
}

/// A block that is being read.
pub(super) struct Open {
    block: Block,
    /// Those that the file gives every block of its kind come first.
    shared: Rc<Vec<Abbreviation>>,
    own: Vec<Abbreviation>,
}

pub(super) enum Entry {
    /// It must be entered or skipped.
    Block(Block),
    /// The record has been filled.
    Record,
}

/// A record, and how far it has been read.
#[derive(Default)]
pub(super) struct Record<'a> {
    pub code: u64,
    pub fields: Vec<u64>,
    pub blob: &'a [u8],
    taken: usize,
}

impl Record<'_> {
    #[inline]
    pub fn optional(&mut self) -> Option<u64> {
        let field = self.fields.get(self.taken).copied();
        self.taken += usize::from(field.is_some());
        field
    }

    #[inline]
    pub fn next(&mut self) -> Read<u64> {
        self.optional().ok_or_else(|| format!("a record with the code {} is too short", self.code))
    }

    /// The next fields, where those that an older writer leaves out are zero.
    pub fn padded<const N: usize>(&mut self) -> [u64; N] {
        std::array::from_fn(|_| self.optional().unwrap_or(0))
    }

    /// The fields that have not been taken.
    #[inline]
    pub fn rest(&self) -> &[u64] {
        &self.fields[self.taken..]
    }

    /// Takes this many fields as bytes.
    pub fn some_bytes(&mut self, count: u64) -> Read<Vec<u8>> {
        (0..count).map(|_| self.next()?.try_into().map_err(|_| "a character is not a byte".into())).collect()
    }

    /// Takes all the rest as bytes.
    pub fn bytes(&mut self) -> Read<Vec<u8>> {
        self.some_bytes(self.rest().len() as u64)
    }
}

/// A number with its sign in the lowest bit.
#[inline]
pub(super) fn signed(field: u64) -> i64 {
    match field {
        1 => i64::MIN,
        _ if field & 1 == 0 => (field >> 1) as i64,
        _ => -((field >> 1) as i64),
    }
}

pub(super) struct Stream<'a> {
    bytes: &'a [u8],
    position: usize,
    shared: HashMap<u64, Rc<Vec<Abbreviation>>>,
}

/// Bits.
impl<'a> Stream<'a> {
    pub fn new(bytes: &'a [u8], start: usize) -> Self {
        Self { bytes, position: 8 * start, shared: HashMap::new() }
    }

    pub fn byte_offset(&self) -> usize {
        self.position / 8
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// At most 32 bits.
    #[inline]
    fn fixed(&mut self, width: u32) -> Read<u64> {
        let rest = &self.bytes[self.position / 8..];
        let word = match rest.first_chunk() {
            Some(&bytes) => u64::from_le_bytes(bytes),
            None if self.position + width as usize > 8 * self.bytes.len() => return Err(ENDED.into()),
            None => rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        let bits = word >> (self.position % 8) & ((1 << width) - 1);
        self.position += width as usize;
        Ok(bits)
    }

    #[inline]
    pub fn variable(&mut self, width: u32) -> Read<u64> {
        let (more, mut number) = (1 << (width - 1), 0);
        for shift in (0..64).step_by(width as usize - 1) {
            let chunk = self.fixed(width)?;
            number |= (chunk & !more) << shift;
            if chunk & more == 0 {
                return Ok(number);
            }
        }
        Err("a number has more than 64 bits".into())
    }

    /// Passes over `count` bytes that start at the next word, and gives where they started.
    fn words(&mut self, count: u64) -> Read<usize> {
        let start = self.position.next_multiple_of(32) / 8;
        let end = usize::try_from(count).ok().and_then(|count| start.checked_add(count)?.checked_next_multiple_of(4));
        self.position = 8 * end.filter(|&end| end <= self.bytes.len()).ok_or(ENDED)?;
        Ok(start)
    }
}

/// Blocks and records.
impl<'a> Stream<'a> {
    /// The next outermost block. Archivers and linkers may leave padding after the last.
    pub fn next_in_file(&mut self) -> Read<Option<Entry>> {
        if self.position + 64 > 8 * self.bytes.len() || self.fixed(2)? != 1 {
            return Ok(None);
        }
        self.block().map(|block| Some(Entry::Block(block)))
    }

    fn block(&mut self) -> Read<Block> {
        let (number, width) = (self.variable(8)?, self.variable(4)?);
        self.words(0)?;
        let length = self.fixed(32)?;
        let start = 8 * self.words(4 * length)?;
        if !(2..=32).contains(&width) {
            return Err(format!("a block's entries start with {width} bits"));
        }
        Ok(Block { number, width: width as u32, start, end: self.position })
    }

    pub fn skip(&mut self, block: Block) {
        self.position = block.end;
    }

    pub fn enter(&mut self, block: Block) -> Open {
        self.position = block.start;
        Open { block, shared: self.shared.get(&block.number).cloned().unwrap_or_default(), own: Vec::new() }
    }

    /// The next entry of a block, or `None` at its end.
    pub fn next(&mut self, open: &mut Open, record: &mut Record<'a>) -> Read<Option<Entry>> {
        loop {
            if self.position >= open.block.end {
                return Err("a block runs past its length".into());
            }
            match self.fixed(open.block.width)? as usize {
                0 => {
                    self.position = open.block.end;
                    return Ok(None);
                }
                1 => match self.block()? {
                    inner if inner.number == block::INFORMATION => self.read_shared(inner)?,
                    inner => return Ok(Some(Entry::Block(inner))),
                },
                2 => open.own.push(self.abbreviation()?),
                3 => return self.plain_record(record).map(|()| Some(Entry::Record)),
                number => {
                    let found = open.shared.get(number - 4).or_else(|| open.own.get(number - 4 - open.shared.len()));
                    let operands = found.ok_or_else(|| format!("there is no abbreviation {number}"))?;
                    return self.abbreviated_record(operands, record).map(|()| Some(Entry::Record));
                }
            }
        }
    }

    /// Reads a block that has only records.
    pub fn each_record(&mut self, block: Block, mut visit: impl FnMut(&mut Record<'a>) -> Read<()>) -> Read<()> {
        let (mut open, mut record) = (self.enter(block), Record::default());
        while let Some(entry) = self.next(&mut open, &mut record)? {
            match entry {
                Entry::Record => visit(&mut record)?,
                Entry::Block(inner) => self.skip(inner),
            }
        }
        Ok(())
    }

    /// The block that defines abbreviations for others. A record says for which.
    fn read_shared(&mut self, block: Block) -> Read<()> {
        let (mut record, mut subject) = (Record::default(), None);
        self.position = block.start;
        loop {
            match (self.fixed(block.width)?, subject) {
                (0, _) => break,
                (2, Some(subject)) => {
                    let abbreviation = self.abbreviation()?;
                    Rc::make_mut(self.shared.entry(subject).or_default()).push(abbreviation);
                }
                (3, _) => {
                    self.plain_record(&mut record)?;
                    subject = if record.code == 1 { record.optional() } else { subject };
                }
                _ => return Err("the block of shared abbreviations has something else".into()),
            }
        }
        if self.position > block.end {
            return Err("a block runs past its length".into());
        }
        self.skip(block);
        Ok(())
    }

    fn abbreviation(&mut self) -> Read<Abbreviation> {
        let count = self.variable(5)?;
        let operands = (0..count.min(MOST_OPERANDS)).map(|_| self.operand()).collect::<Read<Abbreviation>>()?;
        let is_scalar = |operand: &Operand| !matches!(operand, Operand::List | Operand::Blob);
        let scalars = operands.iter().take_while(|operand| is_scalar(operand)).count();
        match operands[scalars..] {
            _ if scalars == 0 || count > MOST_OPERANDS => Err("an abbreviation has no code, or is too long".into()),
            [] | [Operand::Blob] | [Operand::List, Operand::Fixed(_) | Operand::Variable(_) | Operand::Letter] => {
                Ok(operands)
            }
            _ => Err("an abbreviation has a list or a blob out of place".into()),
        }
    }

    fn operand(&mut self) -> Read<Operand> {
        if self.fixed(1)? == 1 {
            return self.variable(8).map(Operand::Constant);
        }
        Ok(match self.fixed(3)? {
            kind @ (1 | 2) => match (kind, self.variable(5)?) {
                (_, 0) => Operand::Constant(0),
                (1, width @ ..=32) => Operand::Fixed(width as u32),
                (2, width @ 2..=32) => Operand::Variable(width as u32),
                (_, width) => return Err(format!("an abbreviation has a field of {width} bits")),
            },
            3 => Operand::List,
            4 => Operand::Letter,
            5 => Operand::Blob,
            kind => return Err(format!("an abbreviation has a field of the kind {kind}")),
        })
    }

    fn plain_record(&mut self, record: &mut Record<'a>) -> Read<()> {
        record.fields.clear();
        (record.code, record.blob, record.taken) = (self.variable(6)?, &[], 0);
        self.list(Operand::Variable(6), &mut record.fields)
    }

    fn abbreviated_record(&mut self, operands: &[Operand], record: &mut Record<'a>) -> Read<()> {
        record.fields.clear();
        (record.code, record.blob, record.taken) = (self.scalar(operands[0])?, &[], 0);
        for &operand in &operands[1..] {
            match operand {
                Operand::List => return self.list(operands[operands.len() - 1], &mut record.fields),
                Operand::Blob => {
                    let length = self.variable(6)?;
                    record.blob = &self.bytes[self.words(length)?..][..length as usize];
                }
                _ => record.fields.push(self.scalar(operand)?),
            }
        }
        Ok(())
    }

    fn list(&mut self, element: Operand, fields: &mut Vec<u64>) -> Read<()> {
        for _ in 0..self.variable(6)? {
            fields.push(self.scalar(element)?);
        }
        Ok(())
    }

    #[inline]
    fn scalar(&mut self, operand: Operand) -> Read<u64> {
        const LETTERS: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
        match operand {
            Operand::Constant(number) => Ok(number),
            Operand::Fixed(width) => self.fixed(width),
            Operand::Variable(width) => self.variable(width),
            Operand::Letter => Ok(LETTERS[self.fixed(6)? as usize].into()),
            Operand::List | Operand::Blob => unreachable!("an abbreviation was checked to have these last"),
        }
    }
}
