//! The lexical layer: a position in the input that always rests on the first byte of a token.
//!
//! There is no token type. The parser looks at one byte, or compares one word, and asks for the kind of
//! token that it expects there. Nothing is allocated except for strings with escapes, and since the
//! whole state is one offset, any part of a file can be parsed at any time, on any thread.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use memchr::{memchr, memchr2, memmem};

use crate::ReadError;

pub(crate) type Result<T> = std::result::Result<T, ReadError>;

/// Eight bytes of text. Each test marks the bytes that pass it in their top bits, so the length of a token
/// is found without a branch on every byte, whose end the processor would mispredict.
#[derive(Clone, Copy)]
struct Chunk(u64);

const ONES: u64 = u64::MAX / 0xff;
const MARKS: u64 = 0x80 * ONES;

impl Chunk {
    #[inline(always)]
    fn between(self, low: u8, high: u8) -> u64 {
        let ascii = self.0 & !MARKS;
        (ascii + ONES * u64::from(0x80 - low)) & !(ascii + ONES * u64::from(0x7f - high)) & !self.0 & MARKS
    }

    #[inline(always)]
    fn digits(self) -> u64 {
        self.between(b'0', b'9')
    }

    /// What keywords are made of: letters, digits and `_`.
    #[inline(always)]
    fn word_bytes(self) -> u64 {
        Chunk(self.0 | (0x20 * ONES)).between(b'a', b'z') | self.digits() | self.between(b'_', b'_')
    }

    /// What unquoted names are made of: those, and `-`, `.` and `$`.
    #[inline(always)]
    fn name_bytes(self) -> u64 {
        self.word_bytes() | self.between(b'-', b'.') | self.between(b'$', b'$')
    }

    /// The number that the first `length` bytes spell, which are 1 to 8 digits.
    #[inline(always)]
    fn decimal(self, length: usize) -> u64 {
        let digits = (self.0 & (0x0f * ONES)) << (64 - 8 * length);
        let pairs = digits.wrapping_mul(10).wrapping_add(digits >> 8) & 0x00ff_00ff_00ff_00ff;
        let fours = pairs.wrapping_mul(100).wrapping_add(pairs >> 16) & 0x0000_ffff_0000_ffff;
        fours.wrapping_mul(10_000).wrapping_add(fours >> 32) & 0xffff_ffff
    }
}

/// How many of the first bytes of a chunk are marked.
#[inline(always)]
fn marked_prefix(marks: u64) -> usize {
    (!marks & MARKS).trailing_zeros() as usize / 8
}

/// Whether `byte` may appear in a name without quotes.
#[inline(always)]
pub(crate) fn is_name_byte(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'-' | b'.' | b'$')
}

/// Whether `byte` is white space or may start a comment.
#[inline(always)]
fn is_trivia(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b'\r' | b';' | b'/')
}

/// What follows `%`, `@` or `$`, or labels a block.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Name<'s> {
    Number(u32),
    Text(Cow<'s, [u8]>),
}

impl Name<'_> {
    /// The name that the IR keeps; numbered things have none.
    pub fn text(&self) -> &[u8] {
        match self {
            Name::Number(_) => b"",
            Name::Text(text) => text,
        }
    }
}

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Name::Number(number) => write!(f, "{number}"),
            Name::Text(text) => write!(f, "{}", String::from_utf8_lossy(text)),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Cursor<'s> {
    source: &'s [u8],
    position: usize,
}

impl<'s> Cursor<'s> {
    /// A cursor on the first token at or after `position`.
    #[inline]
    pub fn new(source: &'s [u8], position: usize) -> Self {
        let mut cursor = Self { source, position };
        cursor.advance(0);
        cursor
    }

    /// Moves to the first token at or after `position`.
    #[inline]
    pub fn seek(&mut self, position: usize) {
        self.position = position;
        self.advance(0);
    }

    #[inline]
    pub fn position(&self) -> usize {
        self.position
    }

    pub fn at_end(&self) -> bool {
        self.position >= self.source.len()
    }

    /// The input from the current token on.
    #[inline]
    pub fn rest(&self) -> &'s [u8] {
        &self.source[self.position..]
    }

    /// The first byte of the current token, or 0 at the end.
    #[inline]
    pub fn peek(&self) -> u8 {
        self.byte(0)
    }

    /// The byte `offset` past the start of the current token, or 0 past the end.
    #[inline]
    pub fn byte(&self, offset: usize) -> u8 {
        self.source.get(self.position + offset).copied().unwrap_or(0)
    }

    /// The eight bytes from `offset` past the start of the current token, with zeros past the end.
    #[inline(always)]
    fn chunk(&self, offset: usize) -> Chunk {
        let start = self.position + offset;
        let whole = self.source.get(start..start + 8).and_then(<[u8]>::first_chunk);
        Chunk(u64::from_le_bytes(whole.copied().unwrap_or_else(|| self.last_chunk(offset))))
    }

    #[cold]
    fn last_chunk(&self, offset: usize) -> [u8; 8] {
        std::array::from_fn(|index| self.byte(offset + index))
    }

    /// Moves past a token of `length` bytes, and on to the next.
    #[inline(always)]
    pub fn advance(&mut self, length: usize) {
        let mut next = Self { position: self.position + length, ..*self };
        next.position += usize::from(next.peek() == b' ');
        self.position = next.position;
        if is_trivia(next.peek()) {
            self.skip_trivia();
        }
    }

    /// Stops on the `/*` of a comment that never ends, which [`Self::expected`] then reports.
    fn skip_trivia(&mut self) {
        loop {
            match self.peek() {
                b' ' | b'\t' | b'\n' | b'\r' => {
                    self.position += 1 + marked_prefix(self.chunk(1).between(b' ', b' '))
                }
                b';' => self.position += memchr2(b'\n', b'\r', self.rest()).unwrap_or(self.rest().len()),
                b'/' if self.byte(1) == b'*' => match memmem::find(&self.rest()[2..], b"*/") {
                    Some(length) => self.position += length + 4,
                    None => return,
                },
                _ => return,
            }
        }
    }

    /// Takes the punctuation `byte` if it is next.
    #[inline(always)]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        if found {
            self.advance(1);
        }
        found
    }

    #[inline(always)]
    pub fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) { Ok(()) } else { Err(self.expected_token(&[byte])) }
    }

    /// Takes exactly these bytes if they are next, whatever tokens they span.
    #[inline(always)]
    pub fn eat_text(&mut self, text: &str) -> bool {
        let found = self.at_text(text);
        if found {
            self.advance(text.len());
        }
        found
    }

    /// Takes `...` if it is next, which must then end a list in parentheses.
    #[inline]
    pub fn eat_final_ellipsis(&mut self) -> Result<bool> {
        let found = self.eat_text("...");
        if found && self.peek() != b')' { Err(self.expected("')'")) } else { Ok(found) }
    }

    /// Takes the comma or the closing bracket after an item of a list, and says whether it was a comma.
    #[inline]
    pub fn list_continues(&mut self, close: u8) -> Result<bool> {
        let next = self.peek();
        if next != b',' && next != close {
            return Err(self.expected(format_args!("',' or '{}'", char::from(close))));
        }
        self.advance(1);
        Ok(next == b',')
    }

    /// Takes a comma unless attachments follow it.
    #[inline]
    pub fn eat_operand_comma(&mut self) -> bool {
        let mut ahead = *self;
        let found = ahead.eat(b',') && ahead.peek() != b'!';
        if found {
            *self = ahead;
        }
        found
    }

    /// Takes the name of a field, with its colon.
    #[inline]
    pub fn field_label(&mut self) -> Result<&'s [u8]> {
        let name = self.word();
        if name.is_empty() || self.byte(name.len()) != b':' {
            return Err(self.expected("the name of a field and a colon"));
        }
        self.advance(name.len() + 1);
        Ok(name)
    }

    pub fn eat_field_label(&mut self, name: &str) -> bool {
        self.word() == name.as_bytes() && self.field_label().is_ok()
    }

    /// Checks that the cursor is at `end`, where the next top-level entity starts.
    #[inline]
    pub fn expect_entity_end(&self, end: usize) -> Result<()> {
        if self.position == end {
            Ok(())
        } else {
            Err(self.expected("a definition, a declaration or metadata"))
        }
    }

    /// The bytes of a class that start `offset` into the current token.
    #[inline(always)]
    fn run(&self, offset: usize, class: impl Fn(Chunk) -> u64) -> &'s [u8] {
        let mut end = offset;
        loop {
            let length = marked_prefix(class(self.chunk(end)));
            end += length;
            if length < 8 {
                return self.source.get(self.position + offset..self.position + end).unwrap_or_default();
            }
        }
    }

    /// The current keyword, which is empty where the token is something else. Takes nothing.
    #[inline]
    pub fn word(&self) -> &'s [u8] {
        self.run(0, Chunk::word_bytes)
    }

    /// The unquoted name that starts `offset` into the current token. Takes nothing.
    #[inline]
    pub fn bare_name(&self, offset: usize) -> &'s [u8] {
        self.run(offset, Chunk::name_bytes)
    }

    /// Whether exactly these bytes are next. Always inlined, so that it compares with constants.
    #[inline(always)]
    fn at_text(&self, text: &str) -> bool {
        self.source.get(self.position..self.position + text.len()) == Some(text.as_bytes())
    }

    #[inline(always)]
    pub fn at_word(&self, word: &str) -> bool {
        self.at_text(word) && !is_name_byte(self.byte(word.len())) && self.byte(word.len()) != b':'
    }

    /// Takes the keyword `word` if it is next, and is not the label of a block.
    #[inline(always)]
    pub fn eat_word(&mut self, word: &str) -> bool {
        let found = self.at_word(word);
        if found {
            self.advance(word.len());
        }
        found
    }

    #[inline(always)]
    pub fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected_token(word.as_bytes())) }
    }

    /// Takes the current keyword if `lookup` knows it.
    #[inline]
    pub fn eat_keyword<T>(&mut self, lookup: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        let word = self.word();
        let found = lookup(word)?;
        self.advance(word.len());
        Some(found)
    }

    /// Takes a keyword that `lookup` knows, or says that `what` was expected.
    #[inline]
    pub fn keyword<T>(&mut self, what: &str, lookup: impl FnOnce(&[u8]) -> Option<T>) -> Result<T> {
        self.eat_keyword(lookup).ok_or_else(|| self.expected(what))
    }

    /// Like [`Self::eat_keyword`], for the IR's `from_keyword` functions.
    #[inline]
    pub fn eat_keyword_of<T>(&mut self, lookup: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        self.eat_keyword(|word| {
            // SAFETY: a word holds only ASCII letters, digits and `_`.
            lookup(unsafe { std::str::from_utf8_unchecked(word) }).filter(|_| !word.is_empty())
        })
    }

    /// Like [`Self::keyword`], for the IR's `from_keyword` functions.
    #[inline]
    pub fn keyword_of<T>(&mut self, what: &str, lookup: impl FnOnce(&str) -> Option<T>) -> Result<T> {
        self.eat_keyword_of(lookup).ok_or_else(|| self.expected(what))
    }

    /// Takes a decimal number that starts `offset` into the current token and is at most `limit`.
    #[inline(always)]
    pub fn digits(&mut self, offset: usize, limit: u64) -> Result<u64> {
        let chunk = self.chunk(offset);
        let length = marked_prefix(chunk.digits());
        if !(1..8).contains(&length) || chunk.decimal(length) > limit {
            return self.many_digits(offset, limit);
        }
        self.advance(offset + length);
        Ok(chunk.decimal(length))
    }

    fn many_digits(&mut self, offset: usize, limit: u64) -> Result<u64> {
        let (mut length, mut value) = (offset, 0u64);
        while let digit @ b'0'..=b'9' = self.byte(length) {
            match value.checked_mul(10).and_then(|value| value.checked_add(u64::from(digit - b'0'))) {
                Some(next) => value = next,
                None => return Err(self.too_large(limit)),
            }
            length += 1;
        }
        if length == offset {
            return Err(self.expected("an unsigned integer"));
        }
        if value > limit {
            return Err(self.too_large(limit));
        }
        self.advance(length);
        Ok(value)
    }

    #[cold]
    fn too_large(&self, limit: u64) -> ReadError {
        self.error(format!("this number is too large: the limit is {limit}"))
    }

    /// Takes an unsigned integer that is at most `limit`.
    #[inline]
    pub fn unsigned(&mut self, limit: u64) -> Result<u64> {
        if self.peek() == b'u' { self.unsigned_hex(limit) } else { self.digits(0, limit) }
    }

    #[cold]
    fn unsigned_hex(&mut self, limit: u64) -> Result<u64> {
        let word = self.word();
        let digits = word.strip_prefix(b"u0x").ok_or_else(|| self.expected("an unsigned integer"))?;
        let value = u64::from_str_radix(&String::from_utf8_lossy(digits), 16).ok();
        let value = value.filter(|&value| value <= limit).ok_or_else(|| self.too_large(limit))?;
        self.advance(word.len());
        Ok(value)
    }

    #[inline]
    pub fn u32(&mut self) -> Result<u32> {
        Ok(self.unsigned(u32::MAX.into())? as u32)
    }

    #[inline]
    pub fn u64(&mut self) -> Result<u64> {
        self.unsigned(u64::MAX)
    }

    /// Takes a token such as `!12` or `#3`, whose first byte the caller has seen.
    #[inline]
    pub fn numbered(&mut self) -> Result<u32> {
        if !self.byte(1).is_ascii_digit() {
            self.advance(1);
            return self.u32();
        }
        Ok(self.digits(1, u32::MAX.into())? as u32)
    }

    /// The contents of the string whose opening quote is `offset` into the current token.
    fn quoted(&self, offset: usize) -> Result<&'s [u8]> {
        let rest = &self.rest()[offset + 1..];
        match memchr(b'"', rest) {
            Some(length) => Ok(&rest[..length]),
            None => Err(ReadError::at(
                self.position..self.position + offset + 1,
                "this string has no closing quote",
            )),
        }
    }

    /// Takes a string in quotes.
    pub fn string(&mut self) -> Result<Cow<'s, [u8]>> {
        if self.peek() != b'"' {
            return Err(self.expected("a string"));
        }
        let raw = self.quoted(0)?;
        self.advance(raw.len() + 2);
        Ok(unescape(raw))
    }

    /// Takes a token such as `%x`, `@"a b"` or `%7`, whose first byte the caller has seen.
    #[inline(always)]
    pub fn name(&mut self) -> Result<Name<'s>> {
        match self.byte(1) {
            b'0'..=b'9' => Ok(Name::Number(self.digits(1, u32::MAX.into())? as u32)),
            _ => self.text_name(),
        }
    }

    fn text_name(&mut self) -> Result<Name<'s>> {
        if self.byte(1) == b'"' {
            return self.quoted_name(1, 0);
        }
        let name = self.bare_name(1);
        if name.is_empty() {
            return Err(self.error(format!("expected a name after '{}'", char::from(self.peek()))));
        }
        self.advance(1 + name.len());
        Ok(Name::Text(Cow::Borrowed(name)))
    }

    /// Takes a quoted name, with `before` and `after` more bytes of its token around the quotes.
    fn quoted_name(&mut self, before: usize, after: usize) -> Result<Name<'s>> {
        let raw = self.quoted(before)?;
        let name = unescape(raw);
        if name.contains(&0) {
            return Err(self.error("a name cannot contain a NUL character"));
        }
        self.advance(before + raw.len() + 2 + after);
        Ok(Name::Text(name))
    }

    /// Takes a name after `sigil`, or says that `what` was expected.
    #[inline]
    pub fn sigil_name(&mut self, sigil: u8, what: &str) -> Result<Name<'s>> {
        if self.peek() == sigil { self.name() } else { Err(self.expected(what)) }
    }

    /// Takes the label of a block, with its colon, if one is next.
    pub fn eat_label(&mut self) -> Result<Option<Name<'s>>> {
        if self.peek() == b'"' {
            let is_label = self.byte(self.quoted(0)?.len() + 2) == b':';
            return is_label.then(|| self.quoted_name(0, 1)).transpose();
        }
        let name = self.bare_name(0);
        if name.is_empty() || self.byte(name.len()) != b':' {
            return Ok(None);
        }
        if name.iter().all(u8::is_ascii_digit) {
            let number = self.u32()?;
            self.advance(1);
            return Ok(Some(Name::Number(number)));
        }
        self.advance(name.len() + 1);
        Ok(Some(Name::Text(Cow::Borrowed(name))))
    }

    /// Whether a token such as `!dbg` or `!DIFile` is next, as opposed to `!0`, `!{` or `!"`.
    #[inline]
    pub fn at_metadata_name(&self) -> bool {
        let first = self.byte(1);
        self.peek() == b'!' && (is_name_byte(first) && !first.is_ascii_digit() || first == b'\\')
    }

    /// Takes the token that [`Self::at_metadata_name`] saw.
    pub fn metadata_name(&mut self) -> Cow<'s, [u8]> {
        let rest = &self.rest()[1..];
        let length = rest.iter().position(|&byte| !is_name_byte(byte) && byte != b'\\').unwrap_or(rest.len());
        self.advance(1 + length);
        unescape(&rest[..length])
    }

    /// Moves past the current token, whatever it is.
    pub fn skip_token(&mut self) {
        self.advance(self.span().len());
    }

    /// The extent of the current token.
    pub fn span(&self) -> Range<usize> {
        let prefix = usize::from(matches!(self.peek(), b'%' | b'@' | b'!' | b'#' | b'^' | b'$' | b'+'));
        let length = match self.byte(prefix) {
            b'"' => self.quoted(prefix).map_or(prefix + 1, |raw| prefix + raw.len() + 2),
            0x80.. if prefix == 0 => self.rest()[..self.rest().len().min(4)]
                .utf8_chunks()
                .next()
                .map_or(1, |chunk| chunk.valid().chars().next().map_or(1, char::len_utf8)),
            _ => (prefix + self.bare_name(prefix).len()).max(1),
        };
        self.position..(self.position + length).min(self.source.len())
    }

    /// An error about the current token.
    #[cold]
    pub fn error(&self, message: impl Into<String>) -> ReadError {
        ReadError::at(self.span(), message)
    }

    /// An error about the token at `position`.
    #[cold]
    pub fn error_at(&self, position: usize, message: impl Into<String>) -> ReadError {
        Self { source: self.source, position }.error(message)
    }

    #[cold]
    fn expected_token(&self, token: &[u8]) -> ReadError {
        self.expected(format_args!("'{}'", token.escape_ascii()))
    }

    /// Says that the current token is not `what` the grammar needs.
    #[cold]
    pub fn expected(&self, what: impl fmt::Display) -> ReadError {
        const SHOWN_BYTES: usize = 40;
        if self.at_end() {
            return self.error(format!("expected {what}, but the file ends here"));
        }
        if self.rest().starts_with(b"/*") {
            return self.error("this comment has no closing '*/'");
        }
        let token = &self.source[self.span()];
        let shown = &token[..token.len().min(SHOWN_BYTES)];
        match std::str::from_utf8(shown) {
            Ok(text) if !text.contains(char::is_control) => {
                self.error(format!("expected {what}, found '{text}'"))
            }
            _ => self.error(format!("expected {what}, found '{}'", shown.escape_ascii())),
        }
    }
}

/// Resolves `\\` and `\XX`. Any other backslash stands for itself.
#[inline]
fn unescape(raw: &[u8]) -> Cow<'_, [u8]> {
    let Some(first) = memchr(b'\\', raw) else { return Cow::Borrowed(raw) };
    let mut bytes = Vec::with_capacity(raw.len());
    bytes.extend_from_slice(&raw[..first]);
    let hex = |byte: u8| char::from(byte).to_digit(16).map(|digit| digit as u8);
    let mut rest = &raw[first..];
    loop {
        let (byte, length) = match *rest {
            [] => return Cow::Owned(bytes),
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high, low, ..] => {
                hex(high).zip(hex(low)).map_or((b'\\', 1), |(high, low)| (high << 4 | low, 3))
            }
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunks_classify_every_byte_in_every_place() {
        for (byte, place) in (0..=u8::MAX).flat_map(|byte| (0..8).map(move |place| (byte, place))) {
            let mut bytes = *b"0aZ_9zA1";
            bytes[place] = byte;
            let (chunk, run) = (Chunk(u64::from_le_bytes(bytes)), |passes| if passes { 8 } else { place });
            assert_eq!(marked_prefix(chunk.word_bytes()), run(byte.is_ascii_alphanumeric() || byte == b'_'));
            assert_eq!(marked_prefix(chunk.name_bytes()), run(is_name_byte(byte)));
        }
    }

    #[test]
    fn numbers_of_every_length_are_read() {
        for digits in ["9999999999999999999", "1234567890123456789", "0000000100000000001"] {
            for number in (1..=digits.len()).map(|length| &digits[..length]) {
                for text in [number.to_owned(), format!("{number}:\u{7f}z, 12345678")] {
                    assert_eq!(Cursor::new(text.as_bytes(), 0).u64().ok(), number.parse().ok());
                }
            }
        }
    }
}
