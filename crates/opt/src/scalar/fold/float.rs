//! Floating-point arithmetic in software, so that the result never depends on the host.
//!
//! An operation that gives a NaN is left for the processor, whose choice of sign programs can see.

use std::cmp::Ordering;

use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert, Round, Status};
use trueline_ir::{BinaryOp, CastOp, ConstId, Constant, Context, FloatKind, FloatPredicate, Intrinsic, Type};

use crate::scalar::int::{Int, int_width};

/// Evaluates `$body` with `$format` naming the software type of `$ty`.
macro_rules! with_format {
    ($ty:expr, $format:ident => $body:expr) => {
        with_format!(@cases $ty, $format, $body,
            Half Half, BFloat BFloat, Single Single, Double Double, X87 X87DoubleExtended, Quad Quad)
    };
    (@cases $ty:expr, $format:ident, $body:expr, $($kind:ident $software:ident),*) => {
        match $ty.float_kind()? {
            $(FloatKind::$kind => {
                type $format = $software;
                $body
            })*
            FloatKind::PpcDoubleDouble => return None,
        }
    };
}

fn read<F: Float>(cx: &Context, id: ConstId) -> Option<F> {
    match cx.constant(id) {
        Constant::Float(bits) => Some(F::from_bits(bits)),
        _ => None,
    }
}

fn write<F: Float>(cx: &Context, ty: Type, value: F) -> Option<ConstId> {
    (!value.is_nan()).then(|| cx.const_float(ty, value.to_bits()))
}

pub fn binary(cx: &Context, op: BinaryOp, left: ConstId, right: ConstId) -> Option<ConstId> {
    fn apply<F: Float>(op: BinaryOp, left: F, right: F) -> F {
        match op {
            BinaryOp::FAdd => (left + right).value,
            BinaryOp::FSub => (left - right).value,
            BinaryOp::FMul => (left * right).value,
            BinaryOp::FDiv => (left / right).value,
            _ => left.c_fmod(right).value,
        }
    }
    let ty = cx.const_type(left);
    with_format!(ty, F => write(cx, ty, apply::<F>(op, read(cx, left)?, read(cx, right)?)))
}

/// A number with its sign bit replaced by `sign` of it.
pub fn with_sign(cx: &Context, id: ConstId, sign: impl FnOnce(bool) -> bool) -> Option<ConstId> {
    let ty = cx.const_type(id);
    let top = ty.float_kind().filter(|&kind| kind != FloatKind::PpcDoubleDouble)?.bits() - 1;
    let Constant::Float(bits) = cx.constant(id) else { return None };
    Some(cx.const_float(ty, bits & !(1 << top) | u128::from(sign(bits >> top != 0)) << top))
}

pub fn compare(cx: &Context, predicate: FloatPredicate, left: ConstId, right: ConstId) -> Option<bool> {
    let order = with_format!(cx.const_type(left), F => read::<F>(cx, left)?.partial_cmp(&read(cx, right)?));
    let bit = match order {
        Some(Ordering::Equal) => 0,
        Some(Ordering::Greater) => 1,
        Some(Ordering::Less) => 2,
        None => 3,
    };
    Some(predicate as u8 >> bit & 1 != 0)
}

pub fn cast(cx: &Context, op: CastOp, value: ConstId, ty: Type) -> Option<ConstId> {
    let from = cx.const_type(value);
    match op {
        CastOp::UiToFp => {
            with_format!(ty, F => write(cx, ty, F::from_u128(Int::of(cx, value)?.unsigned()).value))
        }
        CastOp::SiToFp => {
            with_format!(ty, F => write(cx, ty, F::from_i128(Int::of(cx, value)?.signed()).value))
        }
        _ => {
            // Every format converts to the widest exactly.
            let exact: Quad = with_format!(from, F => read::<F>(cx, value)?.convert(&mut false).value);
            if ty.is_float() {
                return with_format!(ty, F => write::<F>(cx, ty, exact.convert(&mut false).value));
            }
            let bits = int_width(ty)?;
            let result = match op {
                CastOp::FpToSi => exact.to_i128(bits as usize).map(|number| number as u128),
                _ => exact.to_u128(bits as usize),
            };
            (!result.status.contains(Status::INVALID_OP)).then(|| Int::new(bits, result.value).intern(cx))
        }
    }
}

pub fn intrinsic(cx: &Context, intrinsic: Intrinsic, ty: Type, args: &[ConstId]) -> Option<ConstId> {
    match (intrinsic, args) {
        (Intrinsic::Fabs, &[value]) => with_sign(cx, value, |_| false),
        (Intrinsic::Copysign, &[value, sign]) => {
            let is_negative = with_sign(cx, sign, |_| true)? == sign;
            with_sign(cx, value, |_| is_negative)
        }
        // The target has no fused form unless asked for, so this is what it would compute.
        (Intrinsic::FMulAdd, &[a, b, c]) => binary(cx, BinaryOp::FAdd, binary(cx, BinaryOp::FMul, a, b)?, c),
        // IEEE 754 fixes every bit of a square root, so the host's is the target's.
        (Intrinsic::Sqrt, &[value]) if ty == Type::F64 || ty == Type::F32 => {
            let wide: Double = with_format!(ty, F => read::<F>(cx, value)?.convert(&mut false).value);
            let root = Double::from_bits(f64::from_bits(wide.to_bits() as u64).sqrt().to_bits().into());
            with_format!(ty, F => write::<F>(cx, ty, root.convert(&mut false).value))
        }
        (_, &[first, ..]) => {
            let last = *args.last()?;
            with_format!(ty, F => write(cx, ty, exact::<F>(intrinsic, read(cx, first)?, read(cx, last)?)?))
        }
        _ => None,
    }
}

fn exact<F: Float>(intrinsic: Intrinsic, first: F, last: F) -> Option<F> {
    let round = |mode| Some(first.round_to_integral(mode).value);
    match intrinsic {
        Intrinsic::Floor => round(Round::TowardNegative),
        Intrinsic::Ceil => round(Round::TowardPositive),
        Intrinsic::Trunc => round(Round::TowardZero),
        Intrinsic::Round => round(Round::NearestTiesToAway),
        Intrinsic::RoundEven => round(Round::NearestTiesToEven),
        Intrinsic::MinNum | Intrinsic::MaxNum if first < last || last < first => {
            Some(if (first < last) == (intrinsic == Intrinsic::MinNum) { first } else { last })
        }
        _ => None,
    }
}
