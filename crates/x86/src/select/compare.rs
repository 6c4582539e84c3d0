//! Truth values in the flags. A comparison is made afresh wherever a branch or a choice needs it, which
//! costs less than keeping its result in a register.

use trueline_ir::{BinaryOp, CastOp, Inst, IntPredicate, Intrinsic, Op, Value};

use super::parts::integer_class;
use super::shapes::{Alu, Sized, Source, by_class, immediate, is_native_width};
use super::{Selector, word_bits};
use crate::mir::{Code, Condition};

const TEST: Sized = Sized([Code::Test_rm8_r8, Code::Test_rm16_r16, Code::Test_rm32_r32, Code::Test_rm64_r64]);

/// What `cmp left, right` leaves in the flags when the predicate holds.
pub(super) fn condition_of(predicate: IntPredicate) -> Condition {
    use Condition::*;
    [Equal, NotEqual, Above, AboveOrEqual, Below, BelowOrEqual, Greater, GreaterOrEqual, Less, LessOrEqual]
        [predicate as usize]
}

impl Selector<'_> {
    pub(super) fn select_comparison(&mut self, inst: Inst) {
        let condition = self.compare(inst);
        let result = self.set_if(condition);
        self.define(inst, result);
    }

    /// Sets the flags so that the returned condition is the `i1` value.
    pub(super) fn condition(&mut self, value: Value) -> Condition {
        let (func, mut value, mut is_inverted) = (self.func, value, false);
        while let Some([inner, Value::TRUE]) =
            self.as_binary(value, BinaryOp::Xor).filter(|_| self.has_one_local_use(value))
        {
            (value, is_inverted) = (inner, !is_inverted);
        }
        let condition = match value.as_inst().map(|inst| (inst, func.op(inst))) {
            Some((inst, Op::ICmp(_) | Op::FCmp(_))) if self.is_worth_repeating(inst) => self.compare(inst),
            Some((inst, Op::ExtractValue)) if let Some(overflows) = self.overflow_condition(inst) => {
                overflows
            }
            Some((inst, Op::Cast(CastOp::Trunc))) if self.has_one_local_use(value) => {
                self.test_low_bit(func.operand(inst, 0))
            }
            _ => self.test_low_bit(value),
        };
        if is_inverted { condition.inverted() } else { condition }
    }

    fn has_one_local_use(&self, value: Value) -> bool {
        value.as_inst().is_some_and(|inst| self.has_one_use(inst) && self.is_local(inst))
    }

    fn is_worth_repeating(&self, comparison: Inst) -> bool {
        let [left, right] = self.func.operand_array(comparison);
        let is_word = word_bits(self.type_of(left)).is_some();
        if self.is_local(comparison) && !self.raises_float_flags(comparison) {
            return is_word || self.has_one_use(comparison);
        }
        // With a constant, the operand takes no more registers than the result would.
        self.optimize && is_word && right.is_const()
    }

    fn test_low_bit(&mut self, value: Value) -> Condition {
        let source = match self.absorbable_load(value) {
            Some(pointer) => self.address(pointer).into(),
            None => Source::Reg(self.parts(value)[0]),
        };
        self.f.inst(Code::Test_rm8_imm8).source(source).imm(1).emit();
        Condition::NotEqual
    }

    /// Repeats an addition or subtraction for its flags, if `extract` takes the overflow bit of one.
    fn overflow_condition(&mut self, extract: Inst) -> Option<Condition> {
        use Intrinsic::*;
        let call =
            self.func.operand(extract, 0).as_inst().filter(|&call| self.optimize && self.is_local(call))?;
        let intrinsic = self.func.intrinsic(self.cx, call)?;
        matches!(intrinsic, SAddWithOverflow | UAddWithOverflow | SSubWithOverflow | USubWithOverflow)
            .then(|| self.checked_arithmetic(call, intrinsic).1)
    }

    /// Emits an `icmp` or `fcmp` of scalars.
    fn compare(&mut self, inst: Inst) -> Condition {
        let [left, right] = self.func.operand_array(inst);
        // A comparison that is made several times must not absorb a load each time.
        let absorbs = self.has_one_use(inst) || inst == self.current && self.is_sole_comparison(inst);
        match *self.func.op(inst) {
            Op::FCmp(predicate) => self.compare_floats(inst, predicate, absorbs),
            Op::ICmp(predicate) if word_bits(self.type_of(left)).is_none() => {
                self.compare_wide_ints(predicate, left, right)
            }
            Op::ICmp(predicate) if left.is_const() => {
                self.compare_words(predicate.swapped(), right, left, absorbs)
            }
            Op::ICmp(predicate) => self.compare_words(predicate, left, right, absorbs),
            _ => unreachable!("not a comparison"),
        }
    }

    /// Whether no user has repeated the current comparison, going by its operands.
    fn is_sole_comparison(&self, inst: Inst) -> bool {
        self.func
            .operands(inst)
            .iter()
            .filter_map(|operand| operand.as_inst())
            .all(|operand| !self.is_read(operand))
    }

    pub(super) fn operand_of_comparison(&mut self, value: Value, absorbs: bool) -> Source {
        if absorbs { self.exact_source(value) } else { self.reg(value).into() }
    }

    fn compare_words(
        &mut self,
        predicate: IntPredicate,
        left: Value,
        right: Value,
        absorbs: bool,
    ) -> Condition {
        let (bits, condition, constant) = (self.bits(left), condition_of(predicate), self.signed(right));
        if predicate.is_equality()
            && constant == Some(0)
            && absorbs
            && let Some(is_zero) = self.test_mask(left)
        {
            return if predicate == IntPredicate::Eq { is_zero } else { is_zero.inverted() };
        }
        // A 16-bit immediate stalls the decoder, so a clean value is compared whole.
        let is_long_prefix = bits == 16 && constant.is_some_and(|constant| i8::try_from(constant).is_err());
        if !is_native_width(bits) || is_long_prefix && !predicate.is_signed() && self.is_clean(left) {
            let (left, class) = (self.widened(left, predicate.is_signed()), integer_class(bits));
            let constant =
                if predicate.is_signed() { constant } else { self.unsigned(right).map(|it| it as i64) };
            match constant {
                Some(constant) => self.compare_imm(8 * class.size(), left, constant),
                None => {
                    let right = self.widened(right, predicate.is_signed());
                    self.f.inst(Alu::CMP.from_source.of(class)).read(left).read(right).emit();
                }
            }
            return condition;
        }
        let left = self.operand_of_comparison(left, absorbs);
        let Some(constant) = constant else {
            match left {
                Source::Reg(left) => {
                    let right = self.operand_of_comparison(right, absorbs);
                    self.f.inst(Alu::CMP.from_source.at(bits)).read(left).source(right).emit();
                }
                Source::Memory(left) => {
                    let right = self.reg(right);
                    self.f.inst(Alu::CMP.from_register.at(bits)).mem(left).read(right).emit();
                }
            }
            return condition;
        };
        // A comparison with zero is the shortest, and arithmetic may have set the flags for it already.
        let (constant, condition) = match (predicate, constant) {
            (IntPredicate::Slt, 0) | (IntPredicate::Sle, -1) => (0, Condition::Sign),
            (IntPredicate::Sge, 0) | (IntPredicate::Sgt, -1) => (0, Condition::NoSign),
            (IntPredicate::Slt, 1) => (0, Condition::LessOrEqual),
            _ => (constant, condition),
        };
        self.compare_imm(bits, left, constant);
        condition
    }

    /// If `value` is an `and`, tests it without computing it, and returns the condition for zero.
    fn test_mask(&mut self, value: Value) -> Option<Condition> {
        let [left, right] = self.absorbable_binary(value, BinaryOp::And)?;
        let bits = Some(self.bits(value)).filter(|&bits| is_native_width(bits))?;
        if let Some(mask) = self.unsigned(right) {
            return Some(self.test_constant_mask(left, mask));
        }
        if bits >= 32
            && let Some((word, position)) =
                self.as_bit_of(left, right).or_else(|| self.as_bit_of(right, left))
        {
            return Some(self.test_bit(word, position));
        }
        let (left, right) = if self.absorbable_load(right).is_some() { (right, left) } else { (left, right) };
        let (left, right) = (self.exact_source(left), self.reg(right));
        self.f.inst(TEST.at(bits)).source(left).read(right).emit();
        Some(Condition::Equal)
    }

    fn as_bit_of(&self, word: Value, mask: Value) -> Option<(Value, Value)> {
        let [one, position] = self.absorbable_binary(mask, BinaryOp::Shl)?;
        (self.signed(one) == Some(1)).then_some((word, position))
    }

    fn test_bit(&mut self, word: Value, position: Value) -> Condition {
        let class = integer_class(self.bits(word));
        let (word, position) = (self.reg(word), self.shift_amount(position, class));
        self.f.inst(by_class(class, Code::Bt_rm32_r32, Code::Bt_rm64_r64)).read(word).read(position).emit();
        Condition::AboveOrEqual
    }

    fn test_constant_mask(&mut self, value: Value, mask: u64) -> Condition {
        let bits = self.bits(value);
        if mask == 1
            && bits >= 32
            && let Some([word, position]) = self.absorbable_binary(value, BinaryOp::LShr)
            && !position.is_const()
        {
            return self.test_bit(word, position);
        }
        let lowest_byte = mask.trailing_zeros() % 64 / 8;
        let byte_mask = u8::try_from(mask >> (8 * lowest_byte)).ok().map(|mask| i64::from(mask as i8));
        let source =
            if byte_mask.is_some() || bits >= 32 { self.exact_source(value) } else { self.reg(value).into() };
        let (code, source, mask) = match (source, byte_mask) {
            (Source::Memory(address), Some(mask)) => {
                (Code::Test_rm8_imm8, address.offset(lowest_byte as i32).into(), mask)
            }
            (_, Some(mask)) if lowest_byte == 0 => (Code::Test_rm8_imm8, source, mask),
            _ if u32::try_from(mask).is_ok() => (Code::Test_rm32_imm32, source, i64::from(mask as i32)),
            _ if immediate(mask as i64, 64).is_some() => (Code::Test_rm64_imm32, source, mask as i64),
            _ if mask.is_power_of_two() => {
                self.f.inst(Code::Bt_rm64_imm8).source(source).imm(mask.ilog2().into()).emit();
                return Condition::AboveOrEqual;
            }
            _ => {
                let mask = self.f.int(mask as i64);
                self.f.inst(Code::Test_rm64_r64).source(source).read(mask).emit();
                return Condition::Equal;
            }
        };
        self.f.inst(code).source(source).imm(mask).emit();
        Condition::Equal
    }
}
