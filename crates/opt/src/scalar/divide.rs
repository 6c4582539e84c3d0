//! Division by a constant as a multiplication by its scaled reciprocal (Granlund and Montgomery, 1994).
//!
//! For `m = ceil(2^p / d)`, `floor(x * m / 2^p)` is `x / d` for every `x` below `2^n` as long as the error
//! `m * d - 2^p` is at most `2^(p - n)`.

use trueline_ir::BinaryOp::{self, *};
use trueline_ir::{Builder, Flags, Inst, IntPredicate, Op, OptLevel, Type, Value};

use super::int::Int;
use super::pattern::{Patterns, View};
use crate::pass::{Changed, PassContext};

pub fn run(pass: &mut PassContext<'_>) -> Changed {
    let (cx, func) = (pass.cx, &mut *pass.func);
    let is_division = |&inst: &Inst| matches!(func.op(inst), Op::Binary(op) if op.is_division());
    let divisions: Vec<Inst> = func.all_insts().filter(is_division).collect();
    let mut changed = false;
    for inst in divisions {
        let view = View::new(cx, func);
        let Some((op, x, y)) = view.any_binary(inst.into()) else { continue };
        let Some(divisor) = view.int(y).filter(|divisor| divisor.bits() <= 64 && !divisor.is_zero()) else {
            continue;
        };
        if pass.level == OptLevel::Oz && divisor.log2().is_none() {
            continue;
        }
        let used_bits =
            divisor.bits() - view.known_bits(x).map_or(0, |known| known.possible().leading_zeros());
        let is_exact = func.flags(inst).contains(Flags::EXACT);
        let mut builder = Builder::before(cx, func, inst);
        let quotient = match op {
            _ if is_exact => exact_quotient(&mut builder, op, x, divisor),
            UDiv | URem => unsigned_quotient(&mut builder, x, divisor, used_bits),
            _ => signed_quotient(&mut builder, x, divisor),
        };
        let result = match op {
            UDiv | SDiv => quotient,
            _ => {
                let whole = builder.binary(Mul, quotient, y);
                builder.binary(Sub, x, whole)
            }
        };
        func.replace(cx, inst, result);
        changed = true;
    }
    Changed::Instructions.when(changed)
}

/// The least power from `least` on, and its multiplier, that divide every number of `bits` bits.
fn reciprocal(divisor: u128, bits: u32, least: u32) -> (u32, u128) {
    let multiplier = |power: u32| (1u128 << power).div_ceil(divisor);
    let is_close = |&power: &u32| multiplier(power) * divisor - (1 << power) <= 1 << (power - bits);
    let power = (least.max(bits)..128).find(is_close).expect("the bits of both operands are enough");
    (power, multiplier(power))
}

fn shift(builder: &mut Builder<'_>, op: BinaryOp, x: Value, by: u32) -> Value {
    if by == 0 { x } else { builder.binary_imm(op, x, by.into()) }
}

/// The upper half of the 128-bit product of an `i64` and a constant.
fn high_product(builder: &mut Builder<'_>, x: Value, multiplier: u128, signed: bool) -> Value {
    let wide = builder.resize(x, Type::I128, signed);
    let product =
        builder.binary(Mul, wide, Int::new(64, multiplier).resize(128, signed).intern(builder.cx).into());
    let high = shift(builder, LShr, product, 64);
    builder.resize(high, Type::I64, false)
}

/// Multiplies by the inverse of the divisor's odd part, modulo the width.
fn exact_quotient(builder: &mut Builder<'_>, op: BinaryOp, x: Value, divisor: Int) -> Value {
    let (by, signed) = (divisor.trailing_zeros(), op == SDiv);
    let odd = divisor.shifted_right(by, signed);
    // Each of Newton's steps doubles the number of right bits, from three.
    let inverse = (0..5).fold(odd, |inverse, _| inverse * (odd.with(2) - odd * inverse));
    let shifted = shift(builder, if signed { AShr } else { LShr }, x, by);
    builder.binary(Mul, shifted, inverse.intern(builder.cx).into())
}

fn unsigned_quotient(builder: &mut Builder<'_>, x: Value, divisor: Int, used_bits: u32) -> Value {
    if let Some(by) = divisor.log2() {
        return shift(builder, LShr, x, by);
    }
    if divisor.is_negative() {
        let fits = builder.icmp(IntPredicate::Uge, x, divisor.intern(builder.cx).into());
        return builder.resize(fits, divisor.ty(), false);
    }
    let wide = builder.resize(x, Type::I64, false);
    let (power, multiplier) = reciprocal(divisor.unsigned(), used_bits, 0);
    let quotient = if power < 64 && used_bits + multiplier.ilog2() < 64 {
        let product = builder.binary_imm(Mul, wide, multiplier as i64);
        shift(builder, LShr, product, power)
    } else {
        let (power, multiplier) = reciprocal(divisor.unsigned(), used_bits, 64);
        let high = high_product(builder, wide, multiplier, false);
        if multiplier >> 64 == 0 {
            shift(builder, LShr, high, power - 64)
        } else {
            // The multiplier's 65th bit adds `x` to the upper half, which is done without overflow.
            let rest = builder.binary(Sub, wide, high);
            let half = shift(builder, LShr, rest, 1);
            let sum = builder.binary(Add, half, high);
            shift(builder, LShr, sum, power - 65)
        }
    };
    builder.resize(quotient, divisor.ty(), false)
}

fn signed_quotient(builder: &mut Builder<'_>, x: Value, divisor: Int) -> Value {
    let (bits, magnitude) = (divisor.bits(), divisor.signed().unsigned_abs());
    let quotient = match magnitude.is_power_of_two().then(|| magnitude.ilog2()) {
        Some(0) => x,
        // A negative number is first raised by all the bits that will be lost.
        Some(by) => {
            let sign = shift(builder, AShr, x, if by == 1 { 0 } else { bits - 1 });
            let bias = shift(builder, LShr, sign, bits - by);
            let raised = builder.binary(Add, x, bias);
            shift(builder, AShr, raised, by)
        }
        None => {
            let wide = builder.resize(x, Type::I64, true);
            let (power, multiplier) = reciprocal(magnitude, bits - 1, if bits <= 32 { 0 } else { 64 });
            let floor = if bits <= 32 {
                let product = builder.binary_imm(Mul, wide, multiplier as i64);
                shift(builder, AShr, product, power)
            } else {
                let high = high_product(builder, wide, multiplier, true);
                let high = if multiplier >> 63 == 0 { high } else { builder.binary(Add, high, wide) };
                shift(builder, AShr, high, power - 64)
            };
            let floor = builder.resize(floor, divisor.ty(), false);
            let is_negative = shift(builder, LShr, x, bits - 1);
            builder.binary(Add, floor, is_negative)
        }
    };
    if divisor.is_negative() { builder.binary(Sub, builder.int(divisor.ty(), 0), quotient) } else { quotient }
}
