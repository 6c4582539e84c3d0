//! Random types, and the values that tend to tell right code from wrong.

use std::fmt;

use fastrand::Rng;

/// The most bits in a vector.
const MAX_BITS: u32 = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scalar {
    Int(u32),
    /// `half`, `float`, `double`, `x86_fp80` or `fp128`, by its bits.
    Float(u32),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Type {
    pub scalar: Scalar,
    /// `None` for a scalar.
    pub lanes: Option<u32>,
}

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

impl Scalar {
    pub fn random_int(rng: &mut Rng) -> Scalar {
        Scalar::Int(match rng.u32(0..10) {
            0 => rng.u32(2..64),
            1 => pick(rng, &[65, 80, 96, 127, 128, 128, 128, 128, 129, 192, 256, 300]),
            _ => pick(rng, &[1, 8, 8, 16, 16, 32, 32, 64, 64]),
        })
    }

    pub fn random_float(rng: &mut Rng) -> Scalar {
        Scalar::Float(pick(rng, &[16, 32, 32, 32, 32, 64, 64, 64, 64, 80, 128]))
    }

    pub fn random(rng: &mut Rng) -> Scalar {
        if rng.u32(0..4) == 0 { Scalar::random_float(rng) } else { Scalar::random_int(rng) }
    }

    pub fn bits(self) -> u32 {
        let (Scalar::Int(bits) | Scalar::Float(bits)) = self;
        bits
    }

    /// Lanes of a type that vector registers do not hold make long code, so there are few of them.
    fn max_lanes(self) -> u32 {
        match self {
            Scalar::Int(1) => 64,
            Scalar::Int(bits @ (8 | 16 | 32 | 64)) | Scalar::Float(bits @ (32 | 64)) => {
                (MAX_BITS / bits).min(64)
            }
            Scalar::Float(16) => 8,
            _ => 3,
        }
    }

    pub fn alone(self) -> Type {
        Type { scalar: self, lanes: None }
    }

    pub fn random_vector(self, rng: &mut Rng) -> Type {
        let filling = (pick(rng, &[64, 128, 128, 128, 256, 256, 512]) / self.bits().max(8)).max(1);
        let lanes = if rng.u32(0..4) == 0 { pick(rng, &[1, 2, 2, 3, 4, 4, 5, 7, 8, 32]) } else { filling };
        Type { scalar: self, lanes: Some(lanes.min(self.max_lanes())) }
    }
}

impl Type {
    pub fn random(rng: &mut Rng) -> Type {
        let scalar = Scalar::random(rng);
        if rng.bool() { scalar.alone() } else { scalar.random_vector(rng) }
    }

    pub fn with(self, scalar: Scalar) -> Type {
        Type { scalar, ..self }
    }

    pub fn with_int(self, bits: u32) -> Type {
        self.with(Scalar::Int(bits))
    }

    /// A type of this shape, with a scalar from `random` that suits the number of lanes.
    pub fn with_random(self, rng: &mut Rng, random: fn(&mut Rng) -> Scalar) -> Option<Type> {
        (0..20)
            .map(|_| random(rng))
            .find(|scalar| self.count() <= scalar.max_lanes())
            .map(|scalar| self.with(scalar))
    }

    /// A type of the same size that is not `x86_fp80`, not all of whose bit patterns are numbers.
    pub fn random_of_same_size(self, rng: &mut Rng) -> Type {
        let total = self.total_bits();
        let fits = |scalar: &Scalar| {
            *scalar != Scalar::Float(80)
                && total.is_multiple_of(scalar.bits())
                && total / scalar.bits() <= scalar.max_lanes()
        };
        match (0..4).map(|_| Scalar::random(rng)).find(fits) {
            Some(scalar) if scalar.bits() == total && rng.bool() => scalar.alone(),
            Some(scalar) => Type { scalar, lanes: Some(total / scalar.bits()) },
            None => Scalar::Int(total).alone(),
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self.scalar, Scalar::Float(_))
    }

    pub fn bits(self) -> u32 {
        self.scalar.bits()
    }

    pub fn count(self) -> u32 {
        self.lanes.unwrap_or(1)
    }

    pub fn total_bits(self) -> u32 {
        self.bits() * self.count()
    }

    /// How the name of an intrinsic spells it.
    pub fn mangled(self) -> String {
        let lanes = self.lanes.map(|lanes| format!("v{lanes}")).unwrap_or_default();
        format!("{lanes}{}{}", if self.is_float() { 'f' } else { 'i' }, self.bits())
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.lanes, self.scalar) {
            (Some(lanes), scalar) => write!(f, "<{lanes} x {}>", scalar.alone()),
            (_, Scalar::Int(bits)) => write!(f, "i{bits}"),
            (_, Scalar::Float(16)) => f.write_str("half"),
            (_, Scalar::Float(32)) => f.write_str("float"),
            (_, Scalar::Float(64)) => f.write_str("double"),
            (_, Scalar::Float(80)) => f.write_str("x86_fp80"),
            (_, Scalar::Float(_)) => f.write_str("fp128"),
        }
    }
}

/// A signed number of `bits` bits, or of 128 if that is fewer.
pub fn telling_integer(rng: &mut Rng, bits: u32) -> i128 {
    let bits = bits.min(128);
    let near = rng.i128(-1..=1);
    let value = match rng.u32(0..8) {
        0 | 1 => near,
        2 => rng.i128(-20..100),
        3 => (1i128 << (bits - 1)).wrapping_add(near),
        4 => (1i128 << rng.u32(0..bits)).wrapping_add(near),
        _ => rng.i128(..),
    };
    value << (128 - bits) >> (128 - bits)
}

pub fn telling_float(rng: &mut Rng) -> f64 {
    let magnitude = match rng.u32(0..8) {
        0 => pick(rng, &[0.0, 0.0, f64::INFINITY, f64::NAN, 1e-40, 1e-310, 1e300]),
        1 | 2 => f64::from(rng.u32(0..10)) / 2.0,
        3 => 2f64.powi(pick(rng, &[7, 8, 15, 16, 31, 32, 63, 64, 127])) + f64::from(rng.i32(-1..=1)),
        4 => rng.f64() * 2f64.powi(rng.i32(0..140)),
        _ => rng.f64() * 2f64.powi(rng.i32(-4..20)),
    };
    if rng.bool() { magnitude } else { -magnitude }
}
