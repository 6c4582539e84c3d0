//! `and`, `or` and `xor`, and computing only the bits that a user looks at.

use trueline_ir::BinaryOp::{self, *};
use trueline_ir::{CastOp, Flags, IntPredicate, Intrinsic, Op, Type, Value};

use super::{Combiner, is_machine_int};
use crate::scalar::int::{Int, low_mask};
use crate::scalar::pattern::Patterns;
use crate::scalar::range::Range;

/// How many instructions deep unwanted bits are dropped.
const MAX_DEMAND_DEPTH: u32 = 3;

impl Combiner<'_> {
    pub(super) fn logic(&mut self, op: BinaryOp, x: Value, y: Value) -> Option<Value> {
        if let Some(c) = self.int(y) {
            return self.logic_with_constant(op, x, c);
        }
        if self.result_type() == Type::I1
            && op != Xor
            && let Some(merged) = self.merge_conditions(op == And, x, y, true)
        {
            return Some(merged);
        }
        if op != And
            && let Some(result) = self.rotation(x, y).or_else(|| self.rotation(y, x))
        {
            return Some(result);
        }
        if op == Or
            && let Some(result) = self.assembled_bytes()
        {
            return Some(result);
        }
        if !self.has_one_use(x) || !self.has_one_use(y) {
            return None;
        }
        // ~a & ~b = ~(a | b), and its dual
        if let (And | Or, Some(a), Some(b)) = (op, self.complemented(x), self.complemented(y)) {
            let dual = self.make_binary(if op == And { Or } else { And }, a, b);
            return Some(self.make_not(dual));
        }
        // zext a op zext b = zext (a op b)
        if let (Some((a, signed)), Some((b, other))) = (self.extension(x), self.extension(y))
            && (signed, self.type_of(a)) == (other, self.type_of(b))
        {
            let narrow = self.make_binary(op, a, b);
            return Some(self.make_resized(narrow, self.result_type(), signed));
        }
        // (a & m) op (b & m) = (a op b) & m, (a & m) op (a & n) = a & (m op n)
        let ((a, m), (b, n)) = (self.binary(x, And)?, self.binary(y, And)?);
        let (common, left, right) = if m == n { (m, a, b) } else { (a == b).then_some((a, m, n))? };
        let rest = self.make_binary(op, left, right);
        Some(self.make_binary(And, rest, common))
    }

    fn logic_with_constant(&mut self, op: BinaryOp, x: Value, c: Int) -> Option<Value> {
        if let Some((a, b)) = self.with_constant(x, op) {
            return Some(self.make_with(op, a, b.apply(op, c)?));
        }
        if op == Xor && c.is_all_ones() {
            return self.complement(x);
        }
        if let Some(flag) = self.cast(x, CastOp::ZExt).filter(|&flag| self.type_of(flag) == Type::I1)
            && op == Xor
            && c.is_one()
        {
            let inverse = self.make_not(flag);
            return Some(self.make_cast(CastOp::ZExt, inverse, c.ty()));
        }
        let demanded = match op {
            And => c,
            Or => !c,
            _ => return None,
        };
        let simpler = self.for_bits(x, demanded, 0)?;
        Some(self.make_with(op, simpler, c))
    }

    /// `~x`, where that costs no more than `x`.
    fn complement(&mut self, x: Value) -> Option<Value> {
        let (inst, &op) = self.definition(x).filter(|_| self.has_one_use(x))?;
        let inverse = match op {
            Op::ICmp(predicate) => Op::ICmp(predicate.inverse()),
            Op::FCmp(predicate) => Op::FCmp(predicate.inverse()),
            // ~(a + c) = ~c - a
            _ => {
                let (a, c) = self.with_constant(x, Add)?;
                return Some(self.make_binary(Sub, self.constant(!c), a));
            }
        };
        Some(self.make(inverse, self.func.flags(inst), Type::I1, &self.func.operand_array::<2>(inst)))
    }

    /// `a << n | a >> (width - n)`
    fn rotation(&mut self, left: Value, right: Value) -> Option<Value> {
        let ((a, up), (other, down)) = (self.binary(left, Shl)?, self.binary(right, LShr)?);
        let bits =
            self.result_type().int_bits().filter(|_| a == other && is_machine_int(self.result_type()))?;
        let is_number = |value, number: u32| self.int(value).is_some_and(|c| c.unsigned() == number.into());
        let is_or = *self.func.op(self.current) == Op::Binary(Or);
        // The distance may have been computed in a narrower type, and masked to make zero a valid one.
        let plain = |amount| self.cast(amount, CastOp::ZExt).unwrap_or(amount);
        let unmasked = |amount| {
            let masked =
                self.binary(plain(amount), And).filter(|&(_, mask)| is_or && is_number(mask, bits - 1));
            masked.map(|(n, _)| n)
        };
        let is_rest = |rest, amount| {
            let from =
                |rest, whole| self.binary(rest, Sub).filter(|&(c, _)| is_number(c, whole)).map(|(_, n)| n);
            let masked = unmasked(rest).and_then(|rest| from(rest, 0).or(from(rest, bits)));
            let is_wide_enough = self.type_of(plain(rest)).int_bits() >= Some(8);
            is_wide_enough
                && (from(plain(rest), bits) == Some(plain(amount))
                    || masked.is_some_and(|n| n == plain(amount) || Some(n) == unmasked(amount)))
        };
        let are_constants = self.shift(left, Shl).is_some_and(|(_, by)| is_number(down, bits - by));
        if are_constants || is_rest(down, up) {
            Some(self.make_intrinsic(Intrinsic::Fshl, &[a, a, up]))
        } else {
            is_rest(up, down).then(|| self.make_intrinsic(Intrinsic::Fshr, &[a, a, down]))
        }
    }

    /// One condition for the conjunction or disjunction of two. Unless `is_eager`, `y` counts only where `x`
    /// does not decide, and may be poison elsewhere.
    pub(super) fn merge_conditions(
        &mut self,
        is_and: bool,
        x: Value,
        y: Value,
        is_eager: bool,
    ) -> Option<Value> {
        if let Some(answer) = self.view().implies(x, is_and, y) {
            return Some(if answer == is_and { x } else { super::super::fold::boolean(answer).into() });
        }
        // A disjunction is the complement of the conjunction of complements.
        let oriented = |predicate: IntPredicate| if is_and { predicate } else { predicate.inverse() };
        let ((p, a, b), (q, c, d)) = (self.icmp(x)?, self.icmp(y)?);
        let (p, q) = (oriented(p), oriented(q));
        if !self.has_one_use(x) && !self.has_one_use(y) {
            return None;
        }
        let (b, d) = (self.int(b)?, self.int(d)?);
        let members = |predicate, value, bound: Int| {
            let (subject, offset) = self.with_constant(value, Add).unwrap_or((value, bound.with(0)));
            Some((subject, Range::satisfying(predicate, bound)?.shifted(-offset)))
        };
        let ((subject, first), (other, second)) = (members(p, a, b)?, members(q, c, d)?);
        if subject == other
            && let Some(both) = first.intersection(second)
        {
            return self.make_range_test(subject, if is_and { both } else { both.complement()? });
        }
        // a != b && a != d, where b and d differ in one bit
        if (p, q, a) == (IntPredicate::Ne, IntPredicate::Ne, c) && (b ^ d).log2().is_some() {
            let masked = self.make_with(And, a, !(b ^ d));
            return Some(self.make_icmp(oriented(p), masked, self.constant(b & d)));
        }
        // a == 0 && c == 0, if both are bits of one value or may both be computed
        let same_source =
            self.with_constant(a, And).zip(self.with_constant(c, And)).is_some_and(|(m, n)| m.0 == n.0);
        let are_zero_tests = (p, q) == (IntPredicate::Eq, IntPredicate::Eq) && b.is_zero() && b == d;
        (are_zero_tests && (is_eager || same_source)).then(|| {
            let either = self.make_binary(Or, a, c);
            self.make_icmp(oriented(p), either, self.constant(b))
        })
    }

    /// Whether `x` is in a range, unless that is the full one.
    pub(super) fn make_range_test(&mut self, x: Value, range: Range) -> Option<Value> {
        range.complement()?;
        let (x, (predicate, bound)) = match range.as_comparison() {
            Some(comparison) => (x, comparison),
            None => (self.make_with(Add, x, -range.low), range.shifted(-range.low).as_comparison()?),
        };
        Some(self.make_icmp(predicate, x, self.constant(bound)))
    }

    /// A cheaper value that agrees with `value` in the `demanded` bits.
    pub(super) fn for_bits(&mut self, value: Value, demanded: Int, depth: u32) -> Option<Value> {
        let used = demanded.bits() - demanded.leading_zeros();
        if let Some(source) = self.cast(value, CastOp::SExt) {
            let ignores_sign = Some(used) <= self.type_of(source).int_bits() && self.has_one_use(value);
            return ignores_sign.then(|| self.make_cast(CastOp::ZExt, source, demanded.ty()));
        }
        let (op, x, y) = self.any_binary(value)?;
        let up_to_highest = Int::new(demanded.bits(), low_mask(used));
        let misses = |operand, bits: Int| {
            self.view().known_bits(operand).is_some_and(|known| (known.possible() & bits).is_zero())
        };
        let constant = self.int(y);
        match op {
            And if constant.is_some_and(|mask| (demanded & !mask).is_zero()) => return Some(x),
            Or | Xor if misses(y, demanded) => return Some(x),
            Or | Xor if misses(x, demanded) => return Some(y),
            Add if constant.is_some_and(|addend| (addend & up_to_highest).is_zero()) => return Some(x),
            _ if depth == MAX_DEMAND_DEPTH || !self.has_one_use(value) => return None,
            _ => {}
        }
        let inner = match (op, constant.and_then(Int::shift_amount)) {
            (And | Or | Xor, _) => demanded,
            (Add | Sub | Mul, _) => up_to_highest,
            (Shl, Some(by)) => demanded.shifted_right(by, false),
            (LShr, Some(by)) => demanded.shifted_left(by),
            (AShr, Some(by)) if demanded.leading_zeros() >= by => return Some(self.make_binary(LShr, x, y)),
            _ => return None,
        };
        let left = self.for_bits(x, inner, depth + 1);
        let right = if op.is_shift() { None } else { self.for_bits(y, inner, depth + 1) };
        left.or(right)?;
        Some(self.make_flagged(op, Flags::empty(), left.unwrap_or(x), right.unwrap_or(y)))
    }
}
