//! Sums, products, quotients and shifts.

use trueline_ir::BinaryOp::{self, *};
use trueline_ir::{CastOp, Constant, Flags, GepStep, Op, Type, Value};

use super::Combiner;
use crate::scalar::fold::fold;
use crate::scalar::int::Int;
use crate::scalar::pattern::Patterns;

const NO_WRAP: Flags = Flags::NSW.union(Flags::NUW);

impl Combiner<'_> {
    pub(super) fn add(&mut self, x: Value, y: Value) -> Option<Value> {
        if self.result_type() == Type::I1 {
            return Some(self.make_binary(Xor, x, y));
        }
        let Some(c) = self.int(y) else {
            return self
                .add_variables(x, y)
                .or_else(|| self.add_variables(y, x))
                .or_else(|| self.factor(Add, x, y));
        };
        // (a + b) + c = a + (b + c)
        if let Some((a, b)) = self.plus_constant(x) {
            let mut flags = self.flags() & self.sum_flags(x);
            flags.set(Flags::NSW, flags.contains(Flags::NSW) && !b.overflows(Add, c, true));
            return Some(self.make_flagged(Add, flags, a, self.constant(b + c)));
        }
        // ~a + c = (c - 1) - a
        if let Some(a) = self.complemented(x) {
            return Some(self.make_binary(Sub, self.constant(c - c.with(1)), a));
        }
        // (b - a) + c = (b + c) - a
        let (b, a) = self.binary(x, Sub)?;
        Some(self.make_binary(Sub, self.constant(self.int(b)? + c), a))
    }

    fn add_variables(&mut self, x: Value, y: Value) -> Option<Value> {
        // x + -b = x - b
        if let Some(b) = self.negated(y) {
            return Some(self.make_flagged(Sub, self.flags() & self.flags_of(y) & Flags::NSW, x, b));
        }
        // (a - b) + (b - c) = a - c
        if let (Some((a, b)), Some((other, c))) = (self.binary(x, Sub), self.binary(y, Sub))
            && b == other
        {
            return Some(self.make_binary(Sub, a, c));
        }
        // (a + c) + y = (a + y) + c
        let (a, c) = self.movable_addend(x)?;
        let sum = self.make_binary(Add, a, y);
        Some(self.make_with(Add, sum, c))
    }

    /// `a + c` whose constant may move outwards, to meet others or an address. That forgets `nsw`, which a
    /// narrow sum needs in order to be widened.
    fn movable_addend(&self, value: Value) -> Option<(Value, Int)> {
        let (a, c) = self.with_constant(value, Add)?;
        let needs_flags = c.bits() < 64 && (self.flags() & self.flags_of(value)).contains(Flags::NSW);
        (!needs_flags && self.has_one_use(value)).then_some((a, c))
    }

    /// A value as a multiple of another.
    fn as_multiple(&self, value: Value) -> Option<(Value, Int)> {
        let shifted =
            || self.with_constant(value, Shl).and_then(|(a, by)| Some((a, by.with(1).apply(Shl, by)?)));
        self.with_constant(value, Mul).or_else(shifted)
    }

    /// `a * b ± a * c = a * (b ± c)`
    fn factor(&mut self, op: BinaryOp, x: Value, y: Value) -> Option<Value> {
        let one = self.int(self.cx.const_int(self.result_type(), 1).into())?;
        let split =
            |value| self.as_multiple(value).filter(|_| self.has_one_use(value)).unwrap_or((value, one));
        let ((a, b), (other, c)) = (split(x), split(y));
        let flags = if x == y && a == x { self.flags() & Flags::NUW } else { Flags::empty() };
        let factor =
            b.apply(op, c).filter(|_| a == other && x != y || x == y && a == x && one.bits() >= 64)?;
        Some(self.make_flagged(Mul, flags, a, self.constant(factor)))
    }

    pub(super) fn subtract(&mut self, x: Value, y: Value) -> Option<Value> {
        if let Some(c) = self.int(y) {
            let flags = if c.is_signed_min() { Flags::empty() } else { self.flags() & Flags::NSW };
            return Some(self.make_flagged(Add, flags, x, self.constant(-c)));
        }
        if let Some(c) = self.int(x) {
            return self.subtract_from_constant(c, y);
        }
        // x - -b = x + b
        if let Some(b) = self.negated(y) {
            return Some(self.make_binary(Add, x, b));
        }
        // x - (x + b) = -b, (y - b) - y = -b
        if let Some(b) =
            self.partner(y, Add, x).or(self.binary(x, Sub).filter(|&(a, _)| a == y).map(|(_, b)| b))
        {
            return Some(self.make_negation(b));
        }
        // (a + b) - (a + c) = b - c
        if let Some((a, b)) = self.binary(x, Add)
            && let Some((b, c)) =
                [(a, b), (b, a)].into_iter().find_map(|(a, b)| Some((b, self.partner(y, Add, a)?)))
        {
            return Some(self.make_binary(Sub, b, c));
        }
        if let Some((a, c)) = self.movable_addend(x) {
            let difference = self.make_binary(Sub, a, y);
            return Some(self.make_with(Add, difference, c));
        }
        if let Some((b, c)) = self.movable_addend(y) {
            let difference = self.make_binary(Sub, x, b);
            return Some(self.make_with(Add, difference, -c));
        }
        self.distance(x, y).or_else(|| self.factor(Sub, x, y))
    }

    fn subtract_from_constant(&mut self, c: Int, y: Value) -> Option<Value> {
        if c.is_all_ones() {
            return Some(self.make_not(y));
        }
        if let Some((a, b)) = self.plus_constant(y) {
            return Some(self.make_binary(Sub, self.constant(c - b), a));
        }
        // c - (a - b) = b + (c - a)
        let (a, b) = self.binary(y, Sub)?;
        match self.int(a) {
            Some(a) => Some(self.make_with(Add, b, c - a)),
            None => (c.is_zero() && self.has_one_use(y)).then(|| self.make_binary(Sub, b, a)),
        }
    }

    /// The difference of two addresses that are computed from the same one.
    fn distance(&mut self, x: Value, y: Value) -> Option<Value> {
        let (p, q) = (self.cast(x, CastOp::PtrToInt)?, self.cast(y, CastOp::PtrToInt)?);
        if self.result_type() != Type::I64 || !self.is_flat_pointer(p) {
            return None;
        }
        let ((p, p_offset), (q, q_offset)) = (self.base_and_offset(p), self.base_and_offset(q));
        let offset = Int::new(64, p_offset.wrapping_sub(q_offset) as u128);
        if p == q {
            return Some(self.constant(offset));
        }
        let (base, GepStep::Scaled { index, stride }) = self.single_gep(p)? else { return None };
        (base == q && self.type_of(index) == Type::I64).then(|| {
            let bytes = self.make_with(Mul, index, offset.with(stride.into()));
            self.make_with(Add, bytes, offset)
        })
    }

    pub(super) fn multiply(&mut self, x: Value, y: Value) -> Option<Value> {
        let c = self.int(y)?;
        if let Some(by) = c.log2() {
            let kept = if c.is_signed_min() { Flags::NUW } else { NO_WRAP };
            return Some(self.make_shift(Shl, self.flags() & kept, x, by));
        }
        if c.is_all_ones() {
            return Some(self.make_negation(x));
        }
        self.scale(x, c)
    }

    /// `x * c`, where `x` is itself a multiple or a sum.
    fn scale(&mut self, x: Value, c: Int) -> Option<Value> {
        if let Some((a, b)) = self.as_multiple(x).filter(|_| self.has_one_use(x)) {
            let is_exact = !b.is_negative() && !c.is_negative() && !b.overflows(Mul, c, true);
            let flags = if is_exact { self.flags() & self.flags_of(x) } else { Flags::empty() };
            return Some(self.make_flagged(Mul, flags, a, self.constant(b * c)));
        }
        let (a, b) = self.movable_addend(x)?;
        let product = self.make_with(Mul, a, c);
        Some(self.make_with(Add, product, b * c))
    }

    pub(super) fn divide(&mut self, op: BinaryOp, x: Value, y: Value) -> Option<Value> {
        let exact = self.flags() & Flags::EXACT;
        let power = self.int(y).filter(|c| !c.is_negative()).and_then(Int::log2);
        match (op, power) {
            (UDiv, Some(by)) => return Some(self.make_shift(LShr, exact, x, by)),
            (SDiv, Some(by)) if !exact.is_empty() => return Some(self.make_shift(AShr, exact, x, by)),
            (SDiv | SRem, _) => {
                let is_unsigned = self.view().is_non_negative(y) && self.view().is_non_negative(x);
                return is_unsigned
                    .then(|| self.make_flagged(if op == SDiv { UDiv } else { URem }, exact, x, y));
            }
            _ => {}
        }
        let shifted_one = self.binary(y, Shl).filter(|&(one, _)| self.int(one).is_some_and(Int::is_one));
        if op == URem && (power.is_some() || shifted_one.is_some()) {
            let mask = self.make_binary(Add, y, self.cx.const_int(self.result_type(), -1).into());
            return Some(self.make_binary(And, x, mask));
        }
        if let Some((_, by)) = shifted_one {
            return Some(self.make_binary(LShr, x, by));
        }
        // A 32-bit division is the quicker one.
        let fits =
            |value| self.view().known_bits(value).is_some_and(|known| known.possible().leading_zeros() >= 32);
        (self.result_type() == Type::I64 && fits(y) && fits(x)).then(|| {
            let [x, y] = [x, y].map(|value| self.make_cast(CastOp::Trunc, value, Type::I32));
            let narrow = self.make_flagged(op, exact, x, y);
            self.make_cast(CastOp::ZExt, narrow, Type::I64)
        })
    }

    pub(super) fn shift_by_constant(&mut self, op: BinaryOp, x: Value, y: Value) -> Option<Value> {
        if op == AShr && self.view().is_non_negative(x) {
            return Some(self.make_flagged(LShr, self.flags(), x, y));
        }
        let amount = self.int(y)?;
        let (by, ones) = (amount.shift_amount()?, amount.with(-1));
        if let Some((inner, a, _)) = self.any_binary(x).filter(|found| found.0.is_shift())
            && let Some((_, first)) = self.shift(x, inner)
            && let Some(result) = self.shift_twice(x, (inner, a, first), (op, by), ones)
        {
            return Some(result);
        }
        if op == Shl
            && let Some(result) = self.scale(x, amount.with(1).shifted_left(by))
        {
            return Some(result);
        }
        let demanded = if op == Shl { ones.shifted_right(by, false) } else { ones.shifted_left(by) };
        let simpler = self.for_bits(x, demanded, 0)?;
        Some(self.make_binary(op, simpler, y))
    }

    /// `(a inner first) outer second`, of which `x` is the inner part.
    fn shift_twice(
        &mut self,
        x: Value,
        (inner, a, first): (BinaryOp, Value, u32),
        (outer, second): (BinaryOp, u32),
        ones: Int,
    ) -> Option<Value> {
        let (bits, none) = (ones.bits(), Flags::empty());
        if inner == outer {
            return Some(match first + second {
                total if total < bits => self.make_shift(outer, self.flags() & self.flags_of(x), a, total),
                _ if outer == AShr => self.make_shift(AShr, none, a, bits - 1),
                _ => self.zero(ones.ty()),
            });
        }
        let (lossless, mask) = match (inner, outer) {
            (Shl, LShr) => (Flags::NUW, Some(ones.shifted_left(first).shifted_right(second, false))),
            (Shl, AShr) => (Flags::NSW, None),
            (LShr, Shl) => (Flags::EXACT, Some(ones.shifted_right(first, false).shifted_left(second))),
            (AShr, Shl) => (Flags::EXACT, Some(ones.shifted_left(second))),
            _ => return None,
        };
        let mask = match self.has_flags(x, lossless) {
            true => ones,
            // A wider mask would need an instruction of its own.
            false => {
                mask.filter(|mask| self.has_one_use(x) && mask.signed() == (mask.signed() as i32).into())?
            }
        };
        let moved =
            self.make_shift(if first > second { inner } else { outer }, none, a, first.abs_diff(second));
        Some(self.make_with(And, moved, mask))
    }

    pub(super) fn float_arithmetic(&mut self, op: BinaryOp, x: Value, y: Value) -> Option<Value> {
        if let (FAdd | FSub, Some((negation, Op::FNeg))) = (op, self.definition(y)) {
            let b = self.func.operand(negation, 0);
            return Some(self.make_flagged(if op == FAdd { FSub } else { FAdd }, self.flags(), x, b));
        }
        // A normal power of two has an exact reciprocal.
        let (ty, divisor) = (self.result_type(), y.as_const().filter(|_| op == FDiv)?);
        let (one, fraction_bits) = match ty {
            Type::F32 => (1f32.to_bits().into(), 23),
            Type::F64 => (1f64.to_bits().into(), 52),
            _ => return None,
        };
        let reciprocal = fold(self.cx, &Op::Binary(FDiv), ty, &[self.cx.const_float(ty, one), divisor])?;
        let is_power = |id| {
            matches!(self.cx.constant(id), Constant::Float(bits) if bits.trailing_zeros() >= fraction_bits)
                && fold(self.cx, &Op::Binary(FMul), ty, &[divisor, reciprocal])
                    == Some(self.cx.const_float(ty, one))
        };
        let is_allowed = self.flags().contains(Flags::ARCP) || is_power(divisor) && is_power(reciprocal);
        is_allowed.then(|| self.make_flagged(FMul, self.flags(), x, reciprocal.into()))
    }
}
