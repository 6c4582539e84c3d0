//! Takes the fields of one record in turn.

use trueline_ir::{Align, ConstId, Context, Str, Type};

use crate::bitcode::encoding::{Coded, decode_signed};
use crate::bitcode::error::{Error, Result, corrupt};

/// The fields of a record that have not been taken yet.
#[derive(Clone, Copy)]
pub struct Fields<'a>(&'a [u64]);

impl<'a> Fields<'a> {
    #[inline]
    pub fn new(fields: &'a [u64]) -> Self {
        Self(fields)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn next(&mut self) -> Result<u64> {
        self.optional().ok_or_else(too_short)
    }

    /// A field that may be left out at the end of a record.
    #[inline]
    pub fn optional(&mut self) -> Option<u64> {
        self.0.split_off_first().copied()
    }

    /// A field that is left out when it and all after it are zero.
    #[inline]
    pub fn or_zero(&mut self) -> u64 {
        self.optional().unwrap_or(0)
    }

    /// Takes the next field only if it is `marker`.
    #[inline]
    pub fn eat(&mut self, marker: u64) -> bool {
        self.0.first() == Some(&marker) && self.optional().is_some()
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u64; N]> {
        let (&array, rest) = self.0.split_first_chunk().ok_or_else(too_short)?;
        self.0 = rest;
        Ok(array)
    }

    pub fn take(&mut self, count: u64) -> Result<&'a [u64]> {
        usize::try_from(count).ok().and_then(|count| self.0.split_off(..count)).ok_or_else(too_short)
    }

    #[inline]
    pub fn rest(&mut self) -> &'a [u64] {
        std::mem::take(&mut self.0)
    }

    pub fn rest_as_bytes(&mut self) -> Vec<u8> {
        to_bytes(self.rest())
    }

    pub fn rest_as_string(&mut self, cx: &Context) -> Str {
        cx.intern(self.rest_as_bytes())
    }

    /// A length, then that many characters.
    pub fn counted_string(&mut self, cx: &Context) -> Result<Str> {
        let length = self.next()?;
        Ok(cx.intern(to_bytes(self.take(length)?)))
    }

    /// Characters up to a zero.
    pub fn terminated_string(&mut self, cx: &Context) -> Result<Str> {
        let length = self.0.iter().position(|&field| field as u8 == 0).ok_or_else(too_short)?;
        Ok(cx.intern(to_bytes(&self.take(length as u64 + 1)?[..length])))
    }

    #[inline]
    pub fn keyword<T: Coded>(&mut self) -> Result<T> {
        keyword(self.next()?)
    }

    /// A keyword whose code 0, or whose absence, means that there is none.
    pub fn optional_keyword<T: Coded>(&mut self) -> Result<Option<T>> {
        self.optional().filter(|&code| code != 0).map(keyword).transpose()
    }

    /// The two bounds of a range of integers of `bits` bits.
    pub fn range(&mut self, cx: &Context, bits: u64) -> Result<[ConstId; 2]> {
        let ty = integer_type(bits)?;
        let counts = if bits > 64 { self.next()? } else { 1 << 32 | 1 };
        Ok([
            wide_integer(cx, ty, self.take(counts & 0xffff_ffff)?),
            wide_integer(cx, ty, self.take(counts >> 32)?),
        ])
    }
}

#[cold]
fn too_short() -> Error {
    Error::corrupt(format_args!("a record has too few fields"))
}

fn to_bytes(fields: &[u64]) -> Vec<u8> {
    fields.iter().map(|&field| field as u8).collect()
}

#[inline]
pub fn keyword<T: Coded>(code: u64) -> Result<T> {
    match T::decode(code) {
        Some(keyword) => Ok(keyword),
        None => corrupt!("unknown {} {code}", T::WHAT),
    }
}

#[inline]
pub fn align(field: u64) -> Result<Option<Align>> {
    match field.checked_sub(1).map(Align::from_log2) {
        Some(None) => corrupt!("an alignment is too large"),
        align => Ok(align.flatten()),
    }
}

pub fn integer_type(bits: u64) -> Result<Type> {
    if !(1..=Type::MAX_INT_BITS.into()).contains(&bits) {
        corrupt!("an integer type has {bits} bits");
    }
    Ok(Type::int(bits as u32))
}

pub fn address_space(field: u64) -> Result<u32> {
    if field > Type::MAX_ADDRESS_SPACE.into() {
        corrupt!("address space {field} is out of range");
    }
    Ok(field as u32)
}

/// An integer of type `ty` from its words, lowest first.
pub fn wide_integer(cx: &Context, ty: Type, words: &[u64]) -> ConstId {
    let words: smallvec::SmallVec<[u64; 2]> = words.iter().map(|&word| decode_signed(word) as u64).collect();
    cx.const_wide_int(ty, &words)
}
