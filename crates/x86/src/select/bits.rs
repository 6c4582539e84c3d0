//! Integer intrinsics: counting and moving bits, minimum and maximum, and overflow checks.

use trueline_ir::{Inst, Intrinsic, Value};

use super::Selector;
use super::parts::integer_class;
use super::shapes::{Alu, Shift, by_class};
use crate::features::Features;
use crate::mir::{Code, Condition, PReg, RegClass, RegSet, VReg};

impl Selector<'_> {
    pub(super) fn min_or_max(&mut self, intrinsic: Intrinsic, left: Value, right: Value) -> VReg {
        let class = integer_class(self.bits(left));
        let (signed, takes_left) = match intrinsic {
            Intrinsic::SMin => (true, Condition::Less),
            Intrinsic::SMax => (true, Condition::GreaterOrEqual),
            Intrinsic::UMin => (false, Condition::Below),
            _ => (false, Condition::AboveOrEqual),
        };
        let (left, right) = (self.widened(left, signed), self.widened(right, signed));
        self.f.inst(Alu::CMP.from_source.of(class)).read(left).read(right).emit();
        self.move_if(takes_left, class, left, right)
    }

    pub(super) fn absolute(&mut self, value: Value) -> VReg {
        let (class, value) = (integer_class(self.bits(value)), self.widened(value, true));
        let negated = self.negate(class, value);
        self.move_if(Condition::Sign, class, value, negated)
    }

    pub(super) fn swap_bytes(&mut self, value: Value) -> VReg {
        let (class, value) = (integer_class(self.bits(value)), self.reg(value));
        self.in_place(by_class(class, Code::Bswap_r32, Code::Bswap_r64), class, value)
    }

    pub(super) fn count_ones(&mut self, value: Value) -> VReg {
        let (bits, value) = (self.bits(value), self.reg(value));
        let class = integer_class(bits);
        if self.has(Features::POPCNT) {
            return self.unary(by_class(class, Code::Popcnt_r32_rm32, Code::Popcnt_r64_rm64), class, value);
        }
        // Sums within fields of 2, 4 and 8 bits; a product then adds all bytes into the top one.
        let bytes = |byte: u8| i64::from_ne_bytes([byte; 8]);
        let field = |this: &mut Self, value, shift, mask| {
            let shifted = this.shift_imm(Shift::RIGHT, class, value, shift);
            this.alu_imm(Alu::AND, class, shifted, bytes(mask))
        };
        let odd = field(self, value, 1, 0x55);
        let pairs = self.alu(Alu::SUB, class, value, odd);
        let (low, high) = (field(self, pairs, 0, 0x33), field(self, pairs, 2, 0x33));
        let nibbles = self.alu(Alu::ADD, class, low, high);
        let high = self.shift_imm(Shift::RIGHT, class, nibbles, 4);
        let sums = self.alu(Alu::ADD, class, high, nibbles);
        let sums = field(self, sums, 0, 0x0f);
        let total = self.multiply(class, sums, bytes(1));
        self.shift_imm(Shift::RIGHT, class, total, bits - 8)
    }

    pub(super) fn count_leading_zeros(&mut self, value: Value, may_be_zero: bool) -> VReg {
        let (bits, value) = (self.bits(value), self.reg(value));
        let class = integer_class(bits);
        if self.has(Features::LZCNT) {
            return self.unary(by_class(class, Code::Lzcnt_r32_rm32, Code::Lzcnt_r64_rm64), class, value);
        }
        let code = by_class(class, Code::Bsr_r32_rm32, Code::Bsr_r64_rm64);
        let highest = self.scan(code, class, value, may_be_zero.then_some(2 * bits - 1));
        self.alu_imm(Alu::XOR, RegClass::Gpr32, highest, (bits - 1).into())
    }

    pub(super) fn count_trailing_zeros(&mut self, value: Value, may_be_zero: bool) -> VReg {
        let (bits, value) = (self.bits(value), self.reg(value));
        let class = integer_class(bits);
        // A processor without `tzcnt` runs it as `bsf`, which differs only for zero.
        if self.has(Features::BMI) || !may_be_zero {
            return self.unary(by_class(class, Code::Tzcnt_r32_rm32, Code::Tzcnt_r64_rm64), class, value);
        }
        self.scan(by_class(class, Code::Bsf_r32_rm32, Code::Bsf_r64_rm64), class, value, Some(bits))
    }

    fn scan(&mut self, code: Code, class: RegClass, value: VReg, if_zero: Option<u32>) -> VReg {
        let position = self.unary(code, class, value);
        if_zero.map_or(position, |if_zero| {
            let if_zero = self.f.int(if_zero.into());
            self.move_if(Condition::Equal, RegClass::Gpr32, if_zero, position)
        })
    }

    pub(super) fn funnel_shift(&mut self, leftwards: bool, [high, low, amount]: [Value; 3]) -> VReg {
        let (bits, is_rotation) = (self.bits(high), high == low);
        let (class, high, low) = (integer_class(bits), self.reg(high), self.reg(low));
        let (rotation, kept, filler) =
            if leftwards { (Shift::ROTATE_LEFT, high, low) } else { (Shift::ROTATE_RIGHT, low, high) };
        let [by_immediate, by_cl] = match (leftwards, class) {
            (true, RegClass::Gpr32) => [Code::Shld_rm32_r32_imm8, Code::Shld_rm32_r32_CL],
            (true, _) => [Code::Shld_rm64_r64_imm8, Code::Shld_rm64_r64_CL],
            (false, RegClass::Gpr32) => [Code::Shrd_rm32_r32_imm8, Code::Shrd_rm32_r32_CL],
            (false, _) => [Code::Shrd_rm64_r64_imm8, Code::Shrd_rm64_r64_CL],
        };
        match self.unsigned(amount).map(|amount| amount as u32 % bits) {
            Some(amount) if is_rotation || amount == 0 => self.shift_imm(rotation, class, kept, amount),
            Some(amount) => {
                let result = self.f.new_vreg(class);
                self.f.inst(by_immediate).modify(result, kept).read(filler).imm(amount.into()).emit();
                result
            }
            None => {
                let amount = self.shift_amount(amount, class);
                if is_rotation {
                    return self.shift(rotation, class, kept, amount);
                }
                let result = self.f.new_vreg(class);
                self.f.inst(by_cl).modify(result, kept).read(filler).read_fixed(amount, PReg::RCX).emit();
                result
            }
        }
    }

    pub(super) fn select_overflow_check(&mut self, call: Inst, intrinsic: Intrinsic) {
        let (result, overflows) = self.checked_arithmetic(call, intrinsic);
        let overflows = self.set_if(overflows);
        self.define_parts(call, &[result, overflows]);
    }

    /// The wrapped result of a `with.overflow` intrinsic of 32 or 64 bits, and the condition for overflow.
    pub(super) fn checked_arithmetic(&mut self, call: Inst, intrinsic: Intrinsic) -> (VReg, Condition) {
        let [_, left, right] = self.func.operand_array(call);
        let (class, constant) = (integer_class(self.bits(left)), self.signed(right));
        let left = self.reg(left);
        let (op, overflows) = match intrinsic {
            Intrinsic::SAddWithOverflow => (Alu::ADD, Condition::Overflow),
            Intrinsic::UAddWithOverflow => (Alu::ADD, Condition::Below),
            Intrinsic::SSubWithOverflow => (Alu::SUB, Condition::Overflow),
            Intrinsic::USubWithOverflow => (Alu::SUB, Condition::Below),
            Intrinsic::SMulWithOverflow => {
                let (code, right) =
                    (by_class(class, Code::Imul_r32_rm32, Code::Imul_r64_rm64), self.reg(right));
                return (self.binary(code, class, left, right), Condition::Overflow);
            }
            _ => {
                let (right, product) = (self.reg(right), self.f.new_vreg(class));
                let multiply = self.f.inst(by_class(class, Code::Mul_rm32, Code::Mul_rm64)).read(right);
                let multiply = multiply.read_fixed(left, PReg::RAX).def_fixed(product, PReg::RAX);
                multiply.clobber(RegSet::of(&[PReg::RDX])).emit();
                return (product, Condition::Overflow);
            }
        };
        let result = match constant {
            Some(constant) => self.alu_imm(op, class, left, constant),
            None => {
                let right = self.reg(right);
                self.alu(op, class, left, right)
            }
        };
        (result, overflows)
    }
}
