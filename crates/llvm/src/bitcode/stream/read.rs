//! Decodes blocks, abbreviations and records.
//!
//! A nested block comes back as an unopened slice, so nothing here recurses. Every count is checked against
//! the bits that are left before anything is allocated for it.

use super::{
    Abbreviation, CHAR6, Cursor, END_BLOCK, ENTER_BLOCK, FIRST_ABBREVIATION, Field, SET_BLOCK_ID,
    TOP_LEVEL_WIDTH, Tail, UNABBREVIATED,
};
use crate::bitcode::error::{Error, Result, corrupt};

/// Literal fields take no bits, so without a limit a small file could expand quadratically.
const MAX_ABBREVIATION_FIELDS: u64 = 256;

/// A block that has not been decoded.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub id: u32,
    width: u32,
    bytes: &'a [u8],
}

impl<'a> Block<'a> {
    /// Takes the next block of a file, which holds nothing else.
    pub fn next_at_top_level(cursor: &mut Cursor<'a>) -> Result<Self> {
        if cursor.fixed(TOP_LEVEL_WIDTH) != ENTER_BLOCK {
            corrupt!("there is data outside any block");
        }
        Self::after_entry(cursor)
    }

    fn after_entry(cursor: &mut Cursor<'a>) -> Result<Self> {
        let id = narrow(cursor.vbr(8));
        let width = narrow(cursor.vbr(4));
        cursor.align();
        let words = cursor.fixed(32);
        if cursor.overran() {
            corrupt!("the header of a block is cut short; the file may be truncated");
        }
        if !(2..=32).contains(&width) {
            corrupt!("block {id} has abbreviation ids of {width} bits");
        }
        Ok(Self { id, width, bytes: cursor.bytes(words * 4)? })
    }

    /// The size of the contents, which bounds the counts that they may declare.
    pub fn bits(&self) -> usize {
        self.bytes.len() * 8
    }

    pub fn open<'i>(&self, info: &'i BlockInfo) -> BlockReader<'a, 'i> {
        BlockReader {
            cursor: Cursor::new(self.bytes),
            width: self.width,
            shared: info.blocks.get(self.id as usize).map_or(&[], Vec::as_slice),
            local: Vec::new(),
            blob: &[],
        }
    }
}

/// The abbreviations that every block of an id starts with.
#[derive(Default)]
pub struct BlockInfo {
    blocks: [Vec<Abbreviation>; 32],
}

impl BlockInfo {
    /// Decodes a block of id [`super::BLOCK_INFO`].
    pub fn read(block: Block) -> Result<Self> {
        let (mut info, empty) = (Self::default(), Self::default());
        let (mut reader, mut fields) = (block.open(&empty), FieldBuffer::default());
        let mut target = None;
        loop {
            let code = reader.next_record(&mut fields)?;
            // Blocks with higher ids are never opened.
            let abbreviations = target.and_then(|id| info.blocks.get_mut(id));
            abbreviations.unwrap_or(&mut Vec::new()).append(&mut reader.local);
            match code {
                Some(SET_BLOCK_ID) => target = fields.first().map(|&id| narrow(id) as usize),
                Some(_) => {}
                None => return Ok(info),
            }
        }
    }
}

/// The fields of a record. Its memory stays initialised, so that a record is decoded straight into a slice.
#[derive(Default)]
pub struct FieldBuffer {
    storage: Vec<u64>,
    len: usize,
}

impl FieldBuffer {
    /// Keeps the fields that are there. Any more have arbitrary values.
    #[inline(always)]
    fn resize(&mut self, len: usize) -> &mut [u64] {
        if len > self.storage.len() {
            self.storage.resize(len, 0);
        }
        self.len = len;
        &mut self.storage[..len]
    }
}

impl std::ops::Deref for FieldBuffer {
    type Target = [u64];

    #[inline(always)]
    fn deref(&self) -> &[u64] {
        &self.storage[..self.len]
    }
}

/// One item of a block.
pub enum Entry<'a> {
    /// A record with this code.
    Record(u32),
    Block(Block<'a>),
    End,
}

/// Steps through one block.
pub struct BlockReader<'a, 'i> {
    cursor: Cursor<'a>,
    width: u32,
    shared: &'i [Abbreviation],
    local: Vec<Abbreviation>,
    blob: &'a [u8],
}

impl<'a> BlockReader<'a, '_> {
    /// Decodes the next item. The fields of a record replace the contents of `fields`.
    #[inline]
    pub fn next(&mut self, fields: &mut FieldBuffer) -> Result<Entry<'a>> {
        loop {
            // A local copy stays in registers.
            let mut cursor = self.cursor;
            let id = cursor.fixed(self.width);
            if id < UNABBREVIATED {
                self.cursor = cursor;
                match self.read_structure(id)? {
                    Some(entry) => return Ok(entry),
                    None => continue,
                }
            }
            let code;
            if id == UNABBREVIATED {
                code = cursor.vbr6();
                let count = read_count(&mut cursor, 6)?;
                for field in fields.resize(count) {
                    *field = cursor.vbr6();
                }
            } else {
                let index = (id - FIRST_ABBREVIATION) as usize;
                let found = self.shared.get(index).or_else(|| self.local.get(index - self.shared.len()));
                let Some(abbreviation) = found else { return Err(undefined_abbreviation(id)) };
                code = read_field(&mut cursor, abbreviation.code);
                let head = abbreviation.fields.len();
                for (field, &layout) in fields.resize(head).iter_mut().zip(&abbreviation.fields) {
                    *field = read_field(&mut cursor, layout);
                }
                match abbreviation.tail {
                    Tail::None => {}
                    Tail::Array(element) => {
                        let count = read_count(&mut cursor, least_bits(element))?;
                        for field in &mut fields.resize(head + count)[head..] {
                            *field = read_field(&mut cursor, element);
                        }
                    }
                    Tail::Blob => (self.blob, cursor) = read_blob(cursor)?,
                }
            }
            self.cursor = cursor;
            self.check_bounds()?;
            return Ok(Entry::Record(narrow(code)));
        }
    }

    /// Anything but a record; `None` for the definition of an abbreviation.
    #[inline(never)]
    fn read_structure(&mut self, id: u64) -> Result<Option<Entry<'a>>> {
        let entry = match id {
            END_BLOCK => Some(Entry::End),
            ENTER_BLOCK => Some(Entry::Block(Block::after_entry(&mut self.cursor)?)),
            _ => {
                self.local.push(read_abbreviation(&mut self.cursor)?);
                None
            }
        };
        self.check_bounds().map(|()| entry)
    }

    #[inline(always)]
    fn check_bounds(&self) -> Result<()> {
        if self.cursor.overran() {
            corrupt!("a record runs past the end of its block");
        }
        Ok(())
    }

    /// The code of the next record, skipping nested blocks; `None` at the end.
    pub fn next_record(&mut self, fields: &mut FieldBuffer) -> Result<Option<u32>> {
        loop {
            match self.next(fields)? {
                Entry::Record(code) => return Ok(Some(code)),
                Entry::Block(_) => {}
                Entry::End => return Ok(None),
            }
        }
    }

    /// The blob of the last record that had one, once.
    pub fn take_blob(&mut self) -> &'a [u8] {
        std::mem::take(&mut self.blob)
    }
}

#[cold]
fn undefined_abbreviation(id: u64) -> Error {
    Error::corrupt(format_args!("a record uses abbreviation {id}, which is not defined"))
}

fn narrow(value: u64) -> u32 {
    u32::try_from(value).unwrap_or(u32::MAX)
}

#[inline(always)]
fn read_field(cursor: &mut Cursor, field: Field) -> u64 {
    match field {
        Field::Literal(value) => value,
        Field::Fixed(width) => cursor.fixed(width),
        Field::Vbr(6) => cursor.vbr6(),
        Field::Vbr(width) => cursor.vbr(width),
        Field::Char6 => CHAR6[cursor.fixed(6) as usize].into(),
    }
}

fn least_bits(field: Field) -> u32 {
    match field {
        Field::Literal(_) => 0,
        Field::Fixed(width) | Field::Vbr(width) => width,
        Field::Char6 => 6,
    }
}

/// Reads the number of fields that follow, each of at least `bits` bits.
#[inline(always)]
fn read_count(cursor: &mut Cursor, bits: u32) -> Result<usize> {
    let count = cursor.vbr6();
    if count.saturating_mul(bits.into()) > cursor.bits_left() as u64 {
        corrupt!("a record has more fields than its block has room for");
    }
    Ok(count as usize)
}

fn read_blob(mut cursor: Cursor<'_>) -> Result<(&[u8], Cursor<'_>)> {
    let length = cursor.vbr6();
    cursor.align();
    Ok((cursor.bytes(length)?, cursor))
}

fn read_abbreviation(cursor: &mut Cursor) -> Result<Abbreviation> {
    let count = cursor.vbr(5);
    if !(1..=MAX_ABBREVIATION_FIELDS).contains(&count) {
        corrupt!("an abbreviation has {count} fields; the limit is {MAX_ABBREVIATION_FIELDS}");
    }
    let mut fields = Vec::with_capacity(count as usize);
    let (mut has_array, mut tail) = (false, Tail::None);
    for left in (0..count).rev() {
        if cursor.fixed(1) == 1 {
            fields.push(Field::Literal(cursor.vbr(8)));
            continue;
        }
        match cursor.fixed(3) {
            encoding @ (1 | 2) => fields.push(match cursor.vbr(5) {
                0 => Field::Literal(0),
                width @ 1..=32 if encoding == 1 => Field::Fixed(width as u32),
                width @ 1..=32 => Field::Vbr(width as u32),
                width => corrupt!("an abbreviation has a field of {width} bits"),
            }),
            3 if left == 1 => has_array = true,
            4 => fields.push(Field::Char6),
            5 if left == 0 && !has_array => tail = Tail::Blob,
            encoding => corrupt!("an abbreviation has an unknown or misplaced encoding, {encoding}"),
        }
    }
    if has_array {
        match fields.pop() {
            Some(Field::Literal(_)) | None => corrupt!("an abbreviation has an array of constants"),
            Some(element) => tail = Tail::Array(element),
        }
    }
    if fields.is_empty() {
        corrupt!("an abbreviation has no record code");
    }
    Ok(Abbreviation { code: fields.remove(0), fields: fields.into(), tail })
}
