//! Conversions.

use trueline_ir::CastOp::{self, *};
use trueline_ir::{BinaryOp, Flags, Op, Type, Value};

use super::{Combiner, is_machine_int};
use crate::scalar::int::{Int, int_width, low_mask};
use crate::scalar::pattern::Patterns;

/// How many instructions deep a computation is narrowed.
const MAX_NARROWING_DEPTH: u32 = 4;

impl Combiner<'_> {
    pub(super) fn convert(&mut self, op: CastOp, x: Value, ty: Type) -> Option<Value> {
        match (op, self.any_cast(x)) {
            (ZExt, Some((ZExt, a))) | (SExt, Some((SExt, a))) | (FpExt, Some((FpExt, a))) => {
                Some(self.make_cast(op, a, ty))
            }
            (BitCast, Some((BitCast, a))) => Some(self.make_cast(BitCast, a, ty)),
            (SExt, Some((ZExt, a))) => Some(self.make_cast(ZExt, a, ty)),
            (ZExt | SExt, _) => self.extend(x, int_width(ty)?, op == SExt),
            (Trunc, _) => self.truncate(x, ty),
            (FpTrunc, _) => self.narrow_float(x, ty),
            // The signed conversion is the one that the processor has.
            (UiToFp, _) => self.view().is_non_negative(x).then(|| self.make_cast(SiToFp, x, ty)),
            _ => None,
        }
    }

    fn extend(&mut self, x: Value, bits: u32, signed: bool) -> Option<Value> {
        let (ty, narrow) = (Type::int(bits), self.type_of(x).int_bits()?);
        let may_be_signed = signed || self.flags().contains(Flags::NNEG);
        if let Some(wide) = self.cast(x, Trunc) {
            if may_be_signed && (self.has_flags(x, Flags::NSW) || self.fits_signed(wide, narrow)) {
                return Some(self.make_resized(wide, ty, true));
            }
            if !signed {
                let fits = self.has_flags(x, Flags::NUW)
                    || self.view().known_bits(wide)?.possible().unsigned() <= low_mask(narrow);
                if fits {
                    return Some(self.make_resized(wide, ty, false));
                }
                // The processor extends its own widths without a mask.
                return (self.has_one_use(x) && !is_machine_int(self.type_of(x))).then(|| {
                    let resized = self.make_resized(wide, ty, false);
                    self.make_with(BinaryOp::And, resized, Int::new(bits, low_mask(narrow)))
                });
            }
        }
        (signed && self.view().is_non_negative(x)).then(|| self.make(Op::Cast(ZExt), Flags::NNEG, ty, &[x]))
    }

    /// Whether a value is the sign extension of its low `bits`.
    pub(super) fn fits_signed(&self, value: Value, bits: u32) -> bool {
        let Some(width) = int_width(self.type_of(value)) else { return false };
        let low = Int::signed_min(bits).resize(width, true);
        self.shift(value, BinaryOp::AShr).is_some_and(|(_, by)| width - by <= bits)
            || self
                .view()
                .range(value)
                .is_some_and(|range| crate::scalar::range::Range { low, high: !low }.includes(range))
    }

    fn truncate(&mut self, x: Value, ty: Type) -> Option<Value> {
        let (bits, wide) = (int_width(ty)?, int_width(self.type_of(x))?);
        match self.any_cast(x) {
            Some((op @ (Trunc | ZExt | SExt), a)) => return Some(self.make_resized(a, ty, op == SExt)),
            _ if (is_machine_int(ty) || bits == 1)
                && self.conversions_to_narrow(x, bits, 0).is_some_and(|count| count <= 0) =>
            {
                return Some(self.make_narrow(x, ty));
            }
            _ => {}
        }
        let simpler = self.for_bits(x, Int::new(wide, low_mask(bits)), 0)?;
        Some(self.make_cast(Trunc, simpler, ty))
    }

    /// How many more conversions there would be if a value were computed in `bits`, at most.
    fn conversions_to_narrow(&self, value: Value, bits: u32, depth: u32) -> Option<i32> {
        if value.is_const() {
            return self.int(value).map(|_| 0);
        }
        if let Some((source, _)) = self.extension(value) {
            let is_added = self.type_of(source).int_bits() != Some(bits);
            return Some(i32::from(is_added) - i32::from(self.has_one_use(value)));
        }
        match self.narrowable_operation(value, bits).filter(|_| depth < MAX_NARROWING_DEPTH) {
            Some((_, x, y)) => Some(
                self.conversions_to_narrow(x, bits, depth + 1)?
                    + self.conversions_to_narrow(y, bits, depth + 1)?,
            ),
            None => (depth > 0 && depth < MAX_NARROWING_DEPTH).then_some(1),
        }
    }

    /// An operation whose low `bits` depend only on those of its operands.
    fn narrowable_operation(&self, value: Value, bits: u32) -> Option<(BinaryOp, Value, Value)> {
        use BinaryOp::*;
        self.any_binary(value).filter(|&(op, ..)| {
            let is_short_shift = op == Shl && self.shift(value, Shl).is_some_and(|(_, by)| by < bits);
            (matches!(op, Add | Sub | Mul | And | Or | Xor) || is_short_shift) && self.has_one_use(value)
        })
    }

    fn make_narrow(&mut self, value: Value, ty: Type) -> Value {
        if let Some((source, signed)) = self.extension(value) {
            return self.make_resized(source, ty, signed);
        }
        match ty.int_bits().and_then(|bits| self.narrowable_operation(value, bits)) {
            Some((op, x, y)) => {
                let [x, y] = [x, y].map(|operand| self.make_narrow(operand, ty));
                self.make_binary(op, x, y)
            }
            None => self.make_cast(Trunc, value, ty),
        }
    }

    /// One operation on floats gives the same whether it is rounded through a double or at once.
    fn narrow_float(&mut self, x: Value, ty: Type) -> Option<Value> {
        let (op, a, b) = self.any_binary(x).filter(|_| (self.type_of(x), ty) == (Type::F64, Type::F32))?;
        let (a, b) = (self.exact_float(a, ty)?, self.exact_float(b, ty)?);
        (op != BinaryOp::FRem && self.has_one_use(x)).then(|| self.make_binary(op, a, b))
    }

    /// The value of type `ty` that extends to `value`.
    pub(super) fn exact_float(&self, value: Value, ty: Type) -> Option<Value> {
        let convert = |op, value, ty| self.view().simplify(&Op::Cast(op), Flags::empty(), ty, &[value]);
        match value.is_const() {
            true => convert(FpTrunc, value, ty)
                .filter(|&narrow| convert(FpExt, narrow, self.type_of(value)) == Some(value)),
            false => self.cast(value, FpExt).filter(|&source| self.type_of(source) == ty),
        }
    }
}
