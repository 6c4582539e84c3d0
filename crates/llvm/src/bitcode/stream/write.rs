//! Encodes blocks and records.
//!
//! The abbreviations of each kind of block are a constant table, and a record takes the first one that fits
//! it. So the code that writes IR never mentions abbreviations, and no value can overflow its field.

use smallvec::SmallVec;

use super::{
    Abbreviation, BLOCK_INFO, DEFINE_ABBREVIATION, END_BLOCK, ENTER_BLOCK, FIRST_ABBREVIATION, Field,
    SET_BLOCK_ID, TOP_LEVEL_WIDTH, Tail, UNABBREVIATED,
};

/// Appends bit fields to a byte vector.
#[derive(Default)]
pub struct BitWriter {
    bytes: Vec<u8>,
    pending: u64,
    pending_bits: u32,
}

impl BitWriter {
    /// Writes `width` bits, at most 32, which must hold `value`.
    #[inline]
    pub fn fixed(&mut self, value: u64, width: u32) {
        self.pending |= value << self.pending_bits;
        self.pending_bits += width;
        if self.pending_bits >= 32 {
            self.bytes.extend_from_slice(&(self.pending as u32).to_le_bytes());
            self.pending >>= 32;
            self.pending_bits -= 32;
        }
    }

    /// Writes an integer in chunks of `width` bits.
    #[inline]
    pub fn vbr(&mut self, mut value: u64, width: u32) {
        let more = 1 << (width - 1);
        while value >= more {
            self.fixed(value & (more - 1) | more, width);
            value >>= width - 1;
        }
        self.fixed(value, width);
    }

    /// The bytes, padded to a whole number of 32-bit words.
    pub fn finish(mut self) -> Vec<u8> {
        self.align();
        self.bytes
    }

    fn align(&mut self) {
        self.fixed(0, (32 - self.pending_bits) % 32);
    }

    fn aligned_bytes(&mut self, bytes: &[u8]) {
        self.align();
        self.bytes.extend_from_slice(bytes);
        self.bytes.resize(self.bytes.len().next_multiple_of(4), 0);
    }

    #[inline]
    fn field(&mut self, field: Field, value: u64) {
        match field {
            Field::Literal(_) => {}
            Field::Fixed(width) => self.fixed(value, width),
            Field::Vbr(width) => self.vbr(value, width),
            Field::Char6 => self.fixed(char6(value).expect("the field fits").into(), 6),
        }
    }

    fn define_field(&mut self, field: Field) {
        match field {
            Field::Literal(value) => {
                self.fixed(1, 1);
                self.vbr(value, 8);
            }
            Field::Fixed(width) | Field::Vbr(width) => {
                self.define_encoding(if field == Field::Fixed(width) { 1 } else { 2 });
                self.vbr(width.into(), 5);
            }
            Field::Char6 => self.define_encoding(4),
        }
    }

    fn define_encoding(&mut self, encoding: u64) {
        self.fixed(encoding << 1, 4);
    }
}

/// A kind of block, and the abbreviations that its records may use.
pub struct BlockFormat {
    pub id: u32,
    pub abbreviations: &'static [Abbreviation<&'static [Field]>],
}

impl BlockFormat {
    /// A block without abbreviations.
    pub const fn plain(id: u32) -> Self {
        Self { id, abbreviations: &[] }
    }

    fn width(&self) -> u32 {
        (FIRST_ABBREVIATION + self.abbreviations.len() as u64 - 1).ilog2() + 1
    }

    /// Encodes the contents of a block on their own, for [`BlockWriter::encoded_block`].
    pub fn encode(&self, contents: impl FnOnce(&mut BlockWriter)) -> Vec<u8> {
        let mut out = BitWriter::default();
        self.encode_into(&mut out, contents);
        out.bytes
    }

    fn encode_into(&self, out: &mut BitWriter, contents: impl FnOnce(&mut BlockWriter)) {
        contents(&mut BlockWriter { out, width: self.width(), abbreviations: self.abbreviations });
        out.fixed(END_BLOCK, self.width());
        out.align();
    }
}

/// Appends to one block.
pub struct BlockWriter<'a> {
    out: &'a mut BitWriter,
    width: u32,
    abbreviations: &'static [Abbreviation<&'static [Field]>],
}

impl<'a> BlockWriter<'a> {
    pub fn top_level(out: &'a mut BitWriter) -> Self {
        Self { out, width: TOP_LEVEL_WIDTH, abbreviations: &[] }
    }

    /// Announces the abbreviations of `formats` for the rest of the file.
    pub fn block_info(&mut self, formats: &[&BlockFormat]) {
        self.block(&BlockFormat::plain(BLOCK_INFO), |info| {
            for format in formats {
                info.record(SET_BLOCK_ID, &[format.id]);
                info.define_abbreviations(format);
            }
        });
    }

    /// Writes a nested block, whose abbreviations [`Self::block_info`] has announced.
    pub fn block(&mut self, format: &BlockFormat, contents: impl FnOnce(&mut BlockWriter)) {
        self.enter(format, 0);
        let start = self.out.bytes.len();
        format.encode_into(self.out, contents);
        let words = word_count(&self.out.bytes[start..]);
        self.out.bytes[start - 4..start].copy_from_slice(&words.to_le_bytes());
    }

    /// Writes a nested block that defines its own abbreviations.
    pub fn local_block(&mut self, format: &BlockFormat, contents: impl FnOnce(&mut BlockWriter)) {
        self.block(format, |block| {
            block.define_abbreviations(format);
            contents(block);
        });
    }

    /// Writes a nested block from the result of [`BlockFormat::encode`].
    pub fn encoded_block(&mut self, format: &BlockFormat, contents: &[u8]) {
        self.enter(format, word_count(contents));
        self.out.aligned_bytes(contents);
    }

    /// Writes a record, as briefly as the block's abbreviations allow.
    pub fn record<T: Copy + Into<u64>>(&mut self, code: u32, values: &[T]) {
        if self.abbreviated(code, values, false) {
            return;
        }
        self.out.fixed(UNABBREVIATED, self.width);
        self.out.vbr(code.into(), 6);
        self.out.vbr(values.len() as u64, 6);
        for &value in values {
            self.out.vbr(value.into(), 6);
        }
    }

    /// Writes a record of an id and then the characters of its name.
    pub fn named_record(&mut self, code: u32, id: u64, name: &[u8]) {
        let fields: SmallVec<[u64; 32]> =
            [id].into_iter().chain(name.iter().map(|&byte| byte.into())).collect();
        self.record(code, &fields);
    }

    /// Writes a record that ends in a blob, for which the block must have an abbreviation.
    pub fn blob_record(&mut self, code: u32, values: &[u64], blob: &[u8]) {
        assert!(self.abbreviated(code, values, true), "record {code} has no abbreviation with a blob");
        self.out.vbr(blob.len() as u64, 6);
        self.out.aligned_bytes(blob);
    }

    /// Writes a record through the first abbreviation that fits, if one does.
    fn abbreviated<T: Copy + Into<u64>>(&mut self, code: u32, values: &[T], has_blob: bool) -> bool {
        for (index, abbreviation) in self.abbreviations.iter().enumerate() {
            if abbreviation.code != Field::Literal(code.into()) {
                continue;
            }
            let Some((head, rest)) = values.split_at_checked(abbreviation.fields.len()) else { continue };
            let mut fields =
                abbreviation.fields.iter().zip(head).map(|(&field, &value)| (field, value.into()));
            let tail_fits = match abbreviation.tail {
                Tail::None => rest.is_empty() && !has_blob,
                Tail::Blob => rest.is_empty() && has_blob,
                Tail::Array(element) => !has_blob && rest.iter().all(|&value| fits(element, value.into())),
            };
            if !tail_fits || !fields.clone().all(|(field, value)| fits(field, value)) {
                continue;
            }
            self.out.fixed(FIRST_ABBREVIATION + index as u64, self.width);
            fields.by_ref().for_each(|(field, value)| self.out.field(field, value));
            if let Tail::Array(element) = abbreviation.tail {
                self.out.vbr(rest.len() as u64, 6);
                rest.iter().for_each(|&value| self.out.field(element, value.into()));
            }
            return true;
        }
        false
    }

    fn enter(&mut self, format: &BlockFormat, words: u32) {
        self.out.fixed(ENTER_BLOCK, self.width);
        self.out.vbr(format.id.into(), 8);
        self.out.vbr(format.width().into(), 4);
        self.out.aligned_bytes(&words.to_le_bytes());
    }

    fn define_abbreviations(&mut self, format: &BlockFormat) {
        for abbreviation in format.abbreviations {
            let tail_length = match abbreviation.tail {
                Tail::None => 0,
                Tail::Blob => 1,
                Tail::Array(_) => 2,
            };
            self.out.fixed(DEFINE_ABBREVIATION, self.width);
            self.out.vbr(1 + abbreviation.fields.len() as u64 + tail_length, 5);
            self.out.define_field(abbreviation.code);
            abbreviation.fields.iter().for_each(|&field| self.out.define_field(field));
            match abbreviation.tail {
                Tail::None => {}
                Tail::Blob => self.out.define_encoding(5),
                Tail::Array(element) => {
                    self.out.define_encoding(3);
                    self.out.define_field(element);
                }
            }
        }
    }
}

fn word_count(bytes: &[u8]) -> u32 {
    u32::try_from(bytes.len() / 4).expect("a block holds less than 16 GiB")
}

fn fits(field: Field, value: u64) -> bool {
    match field {
        Field::Literal(literal) => value == literal,
        Field::Fixed(width) => value >> width == 0,
        Field::Vbr(_) => true,
        Field::Char6 => char6(value).is_some(),
    }
}

fn char6(value: u64) -> Option<u8> {
    match u8::try_from(value).ok()? {
        letter @ b'a'..=b'z' => Some(letter - b'a'),
        letter @ b'A'..=b'Z' => Some(letter - b'A' + 26),
        digit @ b'0'..=b'9' => Some(digit - b'0' + 52),
        b'.' => Some(62),
        b'_' => Some(63),
        _ => None,
    }
}
