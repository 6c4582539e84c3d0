//! Division of integers over 64 bits: libgcc's up to 128 bits, and long division beyond.

use trueline_ir::{BinaryOp, IntPredicate, Intrinsic, Type, Value};

use super::Expander;

impl Expander<'_> {
    pub(super) fn divide(&mut self, op: BinaryOp, dividend: Value, divisor: Value) -> Value {
        let ty = self.type_of(dividend);
        let signed = matches!(op, BinaryOp::SDiv | BinaryOp::SRem);
        let wants_quotient = matches!(op, BinaryOp::SDiv | BinaryOp::UDiv);
        if self.bits(dividend) <= 128 {
            let name = format!(
                "__{}{}ti3",
                if signed { "" } else { "u" },
                if wants_quotient { "div" } else { "mod" }
            );
            let operands = [dividend, divisor].map(|operand| self.resize(operand, Type::I128, signed));
            let result = self.library(&name, Type::I128, &operands);
            return self.resize(result, ty, signed);
        }
        if !signed {
            let (quotient, remainder) = self.long_division(dividend, divisor);
            return if wants_quotient { quotient } else { remainder };
        }
        let signs = [dividend, divisor].map(|operand| self.sign_mask(operand));
        let (dividend, divisor) = (self.negate_if(signs[0], dividend), self.negate_if(signs[1], divisor));
        let (quotient, remainder) = self.long_division(dividend, divisor);
        if wants_quotient {
            let sign = self.xor(signs[0], signs[1]);
            self.negate_if(sign, quotient)
        } else {
            self.negate_if(signs[0], remainder)
        }
    }

    /// One trip for each significant bit of the dividend, whose bits leave at the top as those of the
    /// quotient enter at the bottom.
    fn long_division(&mut self, dividend: Value, divisor: Value) -> (Value, Value) {
        let (ty, bits) = (self.type_of(dividend), self.bits(dividend));
        let never_zero = self.or(dividend, 1);
        let skipped = self.apply(Intrinsic::Ctlz, &[never_zero, Value::TRUE]);
        let initial = [self.shl(dividend, skipped), self.int(ty, 0), self.resized(skipped, 32)];
        let [quotient, remainder, _] = self.repeat(initial, |this, [digits, remainder, done]| {
            // The remainder has fewer bits than have been brought down, so doubling it cannot overflow.
            let (doubled, next_bit) = (this.shl(remainder, 1), this.lshr(digits, i64::from(bits - 1)));
            let partial = this.or(doubled, next_bit);
            let fits = this.test(IntPredicate::Uge, partial, divisor);
            let reduced = this.sub(partial, divisor);
            let (digits, digit) = (this.shl(digits, 1), this.resized(fits, bits));
            let next = [this.or(digits, digit), this.select(fits, reduced, partial), this.add(done, 1)];
            (next, this.test(IntPredicate::Eq, next[2], i64::from(bits)))
        });
        (quotient, remainder)
    }
}
