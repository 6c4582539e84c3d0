//! Integer and floating-point literals, in both directions.

use std::io::Write;

use num_bigint::{BigInt, BigUint, Sign};
use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert};
use trueline_ir::FloatKind;

use super::cursor::{Cursor, Result};

/// An integer as written, before a type gives it a width.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Integer {
    Small(i128),
    Big(BigInt),
}

impl Integer {
    /// The low `bits` bits of the value in two's complement, least significant word first.
    pub fn to_words(&self, bits: u32) -> Vec<u64> {
        let value = match self {
            Integer::Small(value) => &BigInt::from(*value),
            Integer::Big(value) => value,
        };
        let mut words = (value & ((BigInt::from(1) << bits) - 1u8)).to_u64_digits().1;
        words.resize(bits.div_ceil(64) as usize, 0);
        words
    }

    pub fn is_negative(&self) -> bool {
        match self {
            Integer::Small(value) => *value < 0,
            Integer::Big(value) => value.sign() == Sign::Minus,
        }
    }

    /// The fewest bits that hold the value, counting a sign bit only if it is negative.
    pub fn bits_needed(&self) -> u32 {
        match self {
            Integer::Small(value) if *value < 0 => 129 - value.leading_ones(),
            Integer::Small(value) => (128 - value.leading_zeros()).max(1),
            Integer::Big(value) if self.is_negative() => (value + 1u8).bits() as u32 + 1,
            Integer::Big(value) => (value.bits() as u32).max(1),
        }
    }
}

/// The ways to spell a float. Decimal literals are doubles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FloatSyntax {
    Double,
    Half,
    BFloat,
    X87,
    Quad,
    DoubleDouble,
}

impl FloatSyntax {
    /// The form in which any value of a format can be written.
    pub fn of(kind: FloatKind) -> Self {
        match kind {
            FloatKind::Half => Self::Half,
            FloatKind::BFloat => Self::BFloat,
            FloatKind::Single | FloatKind::Double => Self::Double,
            FloatKind::X87 => Self::X87,
            FloatKind::Quad => Self::Quad,
            FloatKind::PpcDoubleDouble => Self::DoubleDouble,
        }
    }
}

pub(crate) enum Number {
    Integer(Integer),
    Float(FloatSyntax, u128),
}

/// More digits than the widest integer type has.
const MAX_DIGITS: usize = 2_600_000;

impl Cursor<'_> {
    /// Whether an integer or a float is next.
    #[inline]
    pub fn at_number(&self) -> bool {
        match self.peek() {
            b'0'..=b'9' | b'-' | b'+' => true,
            b'u' | b's' => self.byte(1) == b'0' && self.byte(2) == b'x',
            _ => false,
        }
    }

    /// Takes the literal that [`Self::at_number`] saw.
    #[inline]
    pub fn number(&mut self) -> Result<Number> {
        const SAFE_DIGITS: usize = 18;
        let sign = usize::from(self.peek() == b'-');
        let (mut length, mut value) = (sign, 0u64);
        while let digit @ b'0'..=b'9' = self.byte(length) {
            value = value.wrapping_mul(10).wrapping_add(u64::from(digit - b'0'));
            length += 1;
        }
        if length == sign || length > SAFE_DIGITS || matches!(self.byte(length), b'.' | b'x') {
            return self.uncommon_number();
        }
        self.advance(length);
        Ok(Number::Integer(Integer::Small(if sign == 1 { -i128::from(value) } else { value.into() })))
    }

    /// Takes an integer of any size.
    pub fn integer(&mut self) -> Result<Integer> {
        let start = *self;
        if self.at_number()
            && let Number::Integer(integer) = self.number()?
        {
            return Ok(integer);
        }
        Err(start.expected("an integer"))
    }

    /// Takes an integer that fits in 64 bits with its sign.
    pub fn i64(&mut self) -> Result<i64> {
        let start = *self;
        let integer = self.integer()?;
        let value = if let Integer::Small(value) = integer { i64::try_from(value).ok() } else { None };
        value.ok_or_else(|| match integer.is_negative() {
            true => start.error(format!("this number is too small: the limit is {}", i64::MIN)),
            false => start.error(format!("this number is too large: the limit is {}", i64::MAX)),
        })
    }

    fn uncommon_number(&mut self) -> Result<Number> {
        let word = self.word();
        let (number, length) = match word {
            [b'0', b'x', digits @ ..] => (hex_float(digits), word.len()),
            [sign @ (b'u' | b's'), b'0', b'x', digits @ ..] => {
                (hex_integer(digits, *sign == b's'), word.len())
            }
            _ => decimal(self.rest()),
        };
        let number = number.ok_or_else(|| self.error("malformed number"))?;
        self.advance(length);
        Ok(number)
    }
}

fn narrowest(value: BigInt) -> Number {
    Number::Integer(i128::try_from(&value).map_or(Integer::Big(value), Integer::Small))
}

/// The number at the start of `text`, and its length.
fn decimal(text: &[u8]) -> (Option<Number>, usize) {
    let digits_end =
        |from: usize| from + text[from..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let signed_digits_end =
        |from: usize| digits_end(from + usize::from(matches!(text.get(from), Some(b'-' | b'+'))));
    let mut length = signed_digits_end(0);
    if text.get(length) != Some(&b'.') {
        let plausible = text[0] != b'+' && length <= MAX_DIGITS;
        return (
            plausible.then(|| BigInt::parse_bytes(&text[..length], 10)).flatten().map(narrowest),
            length,
        );
    }
    length = digits_end(length + 1);
    if matches!(text.get(length), Some(b'e' | b'E')) {
        length = signed_digits_end(length + 1);
    }
    let value = String::from_utf8_lossy(&text[..length]).parse::<f64>().ok();
    (value.map(|value| Number::Float(FloatSyntax::Double, value.to_bits().into())), length)
}

/// `u0x...` or `s0x...`. The highest set bit of a signed one is its sign.
fn hex_integer(digits: &[u8], signed: bool) -> Option<Number> {
    let value = BigInt::parse_bytes(digits, 16).filter(|_| !digits.contains(&b'_'))?;
    let is_negative = signed && value.bits() > 0;
    Some(narrowest(if is_negative { &value - (BigInt::from(1) << value.bits()) } else { value }))
}

fn hex_float(text: &[u8]) -> Option<Number> {
    let hex = |digits: &[u8]| {
        digits.iter().try_fold(0u64, |value, &digit| {
            Some(value.checked_mul(16)? | u64::from(char::from(digit).to_digit(16)?))
        })
    };
    let halves = |digits: &[u8], first: usize| {
        let (first, second) = digits.split_at(first.min(digits.len()));
        Some((u128::from(hex(first)?), u128::from(hex(second).filter(|_| second.len() <= 16)?)))
    };
    let low_first = |digits: &[u8]| {
        halves(digits, if digits.len() < 16 { 0 } else { 16 }).map(|(low, high)| high << 64 | low)
    };
    let short = |digits: &[u8]| u16::try_from(hex(digits)?).ok().map(u128::from);
    let (syntax, bits) = match text {
        [] | [b'H' | b'R' | b'K' | b'L' | b'M'] => return None,
        [b'H', digits @ ..] => (FloatSyntax::Half, short(digits)?),
        [b'R', digits @ ..] => (FloatSyntax::BFloat, short(digits)?),
        [b'K', digits @ ..] => (FloatSyntax::X87, halves(digits, 4).map(|(high, low)| high << 64 | low)?),
        [b'L', digits @ ..] => (FloatSyntax::Quad, low_first(digits)?),
        [b'M', digits @ ..] => (FloatSyntax::DoubleDouble, low_first(digits)?),
        digits => (FloatSyntax::Double, hex(digits)?.into()),
    };
    Some(Number::Float(syntax, bits))
}

/// The bits of a double in the narrower format `F`, if that holds it exactly.
fn narrow<F: Float>(double: u64) -> Option<u128>
where
    Double: FloatConvert<F>,
{
    if f64::from_bits(double).is_nan() {
        // By hand, since a conversion would quiet a signalling NaN.
        let (payload, dropped) = (double & ((1 << 52) - 1), Double::PRECISION - F::PRECISION);
        let sign = u128::from(double >> 63) << (F::BITS - 1);
        let exact = payload.trailing_zeros() as usize >= dropped;
        return exact.then(|| sign | F::INFINITY.to_bits() | u128::from(payload >> dropped));
    }
    let mut loses_info = false;
    let narrow: F = Double::from_bits(double.into()).convert(&mut loses_info).value;
    (!loses_info).then(|| narrow.to_bits())
}

pub(crate) fn double_to_half(double: u64) -> Option<u128> {
    narrow::<Half>(double)
}

pub(crate) fn double_to_bfloat(double: u64) -> Option<u128> {
    narrow::<BFloat>(double)
}

pub(crate) fn double_to_single(double: u64) -> Option<u128> {
    narrow::<Single>(double)
}

/// The double that spells a `float`.
pub(crate) fn single_to_double(single: u32) -> u64 {
    let value = f32::from_bits(single);
    if value.is_nan() {
        u64::from(single >> 31) << 63 | f64::INFINITY.to_bits() | u64::from(single & ((1 << 23) - 1)) << 29
    } else {
        f64::from(value).to_bits()
    }
}

/// Writes a double in decimal where six digits give it back exactly, and anything else in hexadecimal.
pub(crate) fn write_float(out: &mut Vec<u8>, syntax: FloatSyntax, bits: u128) {
    let (low, high) = (bits as u64, (bits >> 64) as u64);
    let written = match syntax {
        FloatSyntax::Half => write!(out, "0xH{low:04X}"),
        FloatSyntax::BFloat => write!(out, "0xR{low:04X}"),
        FloatSyntax::X87 => write!(out, "0xK{high:04X}{low:016X}"),
        FloatSyntax::Quad => write!(out, "0xL{low:016X}{high:016X}"),
        FloatSyntax::DoubleDouble => write!(out, "0xM{low:016X}{high:016X}"),
        FloatSyntax::Double => {
            let decimal = format!("{:.5e}", f64::from_bits(low));
            let parts = decimal
                .split_once('e')
                .and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?)));
            match parts.filter(|_| decimal.parse().map(f64::to_bits) == Ok(low)) {
                Some((digits, power)) => write!(out, "{digits}0e{power:+03}"),
                None => write!(out, "0x{low:X}"),
            }
        }
    };
    written.expect("writing to a vector cannot fail");
}

/// Writes the `bits`-bit integer in `words` in decimal.
pub(crate) fn write_wide_integer(out: &mut Vec<u8>, words: &[u64], bits: u32, signed: bool) {
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    let mut value = BigInt::from(BigUint::from_bytes_le(&bytes));
    if signed && bits > 0 && value.bit(u64::from(bits) - 1) {
        value -= BigInt::from(1) << bits;
    }
    out.extend_from_slice(value.to_string().as_bytes());
}
