//! Reads bit fields from a byte slice.
//!
//! Every read is one unaligned 64-bit load. Reads past the end give zeros and do not fail: the caller asks
//! [`Cursor::overran`] once a record, which keeps the checks out of the inner loops.

use crate::bitcode::error::{Result, corrupt};

/// A position in a slice of bits.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    bytes: &'a [u8],
    bit: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, bit: 0 }
    }

    pub fn overran(&self) -> bool {
        self.bit > self.bytes.len() * 8
    }

    pub fn bits_left(&self) -> usize {
        (self.bytes.len() * 8).saturating_sub(self.bit)
    }

    /// The next 57 bits or more.
    #[inline(always)]
    fn peek(&self) -> u64 {
        let start = self.bit / 8;
        let word = match self.bytes.get(start..start + 8) {
            Some(word) => u64::from_le_bytes(word.try_into().expect("eight bytes")),
            None => last_word(self.bytes, start),
        };
        word >> (self.bit % 8)
    }

    /// Reads `width` bits, at most 32.
    #[inline(always)]
    pub fn fixed(&mut self, width: u32) -> u64 {
        let value = self.peek() & ((1 << width) - 1);
        self.bit += width as usize;
        value
    }

    /// Reads an integer in chunks of `width` bits, from 1 to 32. Bits beyond the 64th are lost.
    #[inline(always)]
    pub fn vbr(&mut self, width: u32) -> u64 {
        let more = 1 << (width - 1);
        let (mut value, mut shift) = (0, 0u32);
        loop {
            let chunk = self.fixed(width);
            value |= (chunk & (more - 1)).unbounded_shl(shift);
            if chunk & more == 0 {
                return value;
            }
            shift = shift.saturating_add(width - 1);
        }
    }

    /// `vbr(6)`, in which most of a file is stored. Most fields have one chunk. The length of the others is
    /// hard to predict, so up to four chunks are joined without a branch.
    #[inline(always)]
    pub fn vbr6(&mut self) -> u64 {
        let word = self.peek() as u32;
        if word & 0x20 == 0 {
            self.bit += 6;
            return (word & 0x1f).into();
        }
        let last_chunks = !word & 0x82_0820;
        if last_chunks == 0 {
            let value;
            (value, *self) = long_vbr6(*self);
            return value;
        }
        self.bit += last_chunks.trailing_zeros() as usize + 1;
        let fives = word & (last_chunks ^ (last_chunks - 1));
        let tens = (fives & 0x1_f01f) | (fives & 0x7c_07c0) >> 1;
        ((tens & 0x3ff) | (tens >> 12) << 10).into()
    }

    /// Moves to the next 32-bit boundary.
    pub fn align(&mut self) {
        self.bit = self.bit.next_multiple_of(32);
    }

    /// Takes `count` bytes from an aligned position, and the padding after them.
    pub fn bytes(&mut self, count: u64) -> Result<&'a [u8]> {
        let rest = self.bytes.get(self.bit / 8..).unwrap_or_default();
        let Some(bytes) = usize::try_from(count).ok().and_then(|count| rest.get(..count)) else {
            corrupt!("{count} bytes are announced where {} are left; the file may be truncated", rest.len());
        };
        self.bit += bytes.len() * 8;
        self.align();
        Ok(bytes)
    }
}

/// Takes the cursor by value, so that the address of the hot one is never taken.
#[cold]
fn long_vbr6(mut cursor: Cursor) -> (u64, Cursor) {
    (cursor.vbr(6), cursor)
}

#[cold]
fn last_word(bytes: &[u8], start: usize) -> u64 {
    let rest = bytes.get(start..).unwrap_or_default();
    rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}
