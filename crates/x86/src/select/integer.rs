//! Arithmetic on integers of up to 64 bits. All of it is done at 32 or 64 bits, which is the fastest.

use trueline_ir::{BinaryOp, CastOp, Inst, Op, Value};

use super::Selector;
use super::parts::integer_class;
use super::shapes::{Alu, Shift, by_class, immediate};
use crate::features::Features;
use crate::mir::{Address, Code, PReg, RegClass, VReg};

impl Selector<'_> {
    pub(super) fn select_integer(&mut self, inst: Inst, op: BinaryOp) {
        let [mut left, mut right] = self.func.operand_array(inst);
        let prefers_right = |value: Value| value.is_const() || self.absorbable_load(value).is_some();
        if op.is_commutative() && !right.is_const() && prefers_right(left) {
            (left, right) = (right, left);
        }
        let class = integer_class(self.bits(left));
        let result = match op {
            BinaryOp::Add => self.add(class, left, right),
            BinaryOp::Or if self.is_sum(inst) && self.bits(left) == 8 * class.size() => {
                self.add(class, left, right)
            }
            BinaryOp::Sub => self.subtract(class, left, right),
            BinaryOp::Mul => self.product(class, left, right),
            BinaryOp::And => self.and(class, left, right),
            BinaryOp::Or => self.bitwise(Alu::OR, class, left, right),
            BinaryOp::Xor if self.signed(right) == Some(-1) && self.bits(left) == 8 * class.size() => {
                let left = self.reg(left);
                self.in_place(by_class(class, Code::Not_rm32, Code::Not_rm64), class, left)
            }
            BinaryOp::Xor => self.bitwise(Alu::XOR, class, left, right),
            BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr => self.shift_value(op, class, left, right),
            _ => self.divide(op, class, left, right),
        };
        self.define(inst, result);
    }

    fn arithmetic(
        &mut self,
        op: Alu,
        class: RegClass,
        left: Value,
        right: Value,
        constant: Option<i64>,
    ) -> VReg {
        let left = self.reg(left);
        match constant {
            Some(constant) => self.alu_imm(op, class, left, constant),
            None => {
                let right = self.source(right);
                self.alu(op, class, left, right)
            }
        }
    }

    /// The constant is zero-extended, so that clean operands give a clean result.
    fn bitwise(&mut self, op: Alu, class: RegClass, left: Value, right: Value) -> VReg {
        self.arithmetic(op, class, left, right, self.unsigned(right).map(|constant| constant as i64))
    }

    fn add(&mut self, class: RegClass, left: Value, right: Value) -> VReg {
        match self.sum_as_address(left, right) {
            Some(address) => self.lea(class, address),
            None => self.arithmetic(Alu::ADD, class, left, right, self.signed(right)),
        }
    }

    /// A sum that takes in a shift or another sum, which `lea` does in one step.
    fn sum_as_address(&mut self, left: Value, right: Value) -> Option<Address> {
        let near = |constant: i64| i32::try_from(constant).ok();
        let (disp, [left, right]) = match self.signed(right) {
            Some(constant) => {
                let sum = self.absorbable(left).filter(|&sum| self.is_sum(sum))?;
                let terms: [Value; 2] = self.func.operand_array(sum);
                let is_plain = |term: Value| !term.is_const() && self.absorbable_load(term).is_none();
                (near(constant)?, Some(terms).filter(|terms| terms.iter().copied().all(is_plain))?)
            }
            None => (0, [left, right]),
        };
        let (base, (index, scale)) = match (self.as_scaled(left), self.as_scaled(right)) {
            (_, Some(scaled)) => (left, scaled),
            (Some(scaled), None) => (right, scaled),
            (None, None) if disp != 0 => (left, (right, 1)),
            (None, None) => return None,
        };
        Some(Address::base(self.reg(base)).indexed(self.reg(index), scale).offset(disp))
    }

    fn as_scaled(&self, value: Value) -> Option<(Value, u8)> {
        let [index, amount] = self.absorbable_binary(value, BinaryOp::Shl)?;
        self.unsigned(amount).filter(|amount| (1..=3).contains(amount)).map(|amount| (index, 1 << amount))
    }

    fn subtract(&mut self, class: RegClass, left: Value, right: Value) -> VReg {
        match (self.signed(left), self.signed(right)) {
            (_, Some(constant)) => {
                self.arithmetic(Alu::ADD, class, left, right, Some(constant.wrapping_neg()))
            }
            (Some(0), _) => {
                let right = self.reg(right);
                self.negate(class, right)
            }
            _ => self.arithmetic(Alu::SUB, class, left, right, None),
        }
    }

    fn product(&mut self, class: RegClass, left: Value, right: Value) -> VReg {
        let left = self.reg(left);
        match self.signed(right) {
            Some(factor) => self.multiply(class, left, factor),
            None => {
                let right = self.source(right);
                self.binary(by_class(class, Code::Imul_r32_rm32, Code::Imul_r64_rm64), class, left, right)
            }
        }
    }

    /// A fresh register that holds `value * factor`.
    pub(super) fn multiply(&mut self, class: RegClass, value: VReg, factor: i64) -> VReg {
        let zeros = factor.trailing_zeros();
        let odd = factor.checked_shr(zeros).filter(|_| zeros < 8 * class.size());
        match (odd, immediate(factor, 8 * class.size())) {
            (Some(1), _) if zeros == 1 => self.alu(Alu::ADD, class, value, value),
            (Some(1), _) if zeros > 0 => self.shift_imm(Shift::LEFT, class, value, zeros),
            (Some(odd @ (3 | 5 | 9)), _) if zeros == 0 || !self.f.optimize_for_size => {
                let multiple = self.lea(class, Address::base(value).indexed(value, odd as u8 - 1));
                self.shift_imm(Shift::LEFT, class, multiple, zeros)
            }
            (_, Some(factor)) => {
                let (code, result) = (
                    by_class(class, Code::Imul_r32_rm32_imm32, Code::Imul_r64_rm64_imm32),
                    self.f.new_vreg(class),
                );
                self.f.inst(code).def(result).read(value).imm(factor).emit();
                result
            }
            (_, None) => {
                let factor = self.f.int(factor);
                self.binary(Code::Imul_r64_rm64, class, value, factor)
            }
        }
    }

    fn and(&mut self, class: RegClass, left: Value, right: Value) -> VReg {
        match self.unsigned(right) {
            Some(mask @ (0xff | 0xffff | 0xffff_ffff)) => match self.absorbable_load(left) {
                Some(pointer) => {
                    let address = self.address(pointer);
                    self.load_integer(mask.count_ones(), address)
                }
                None => {
                    let left = self.reg(left);
                    self.zero_extend(left, mask.count_ones())
                }
            },
            Some(mask) if u32::try_from(mask).is_ok() => self.bitwise(Alu::AND, RegClass::Gpr32, left, right),
            Some(_) => self.bitwise(Alu::AND, class, left, right),
            None => (self.and_with_bmi(class, left, right))
                .or_else(|| self.and_with_bmi(class, right, left))
                .unwrap_or_else(|| self.bitwise(Alu::AND, class, left, right)),
        }
    }

    /// `value & mask`, where the mask is a complement or the low `n` bits.
    fn and_with_bmi(&mut self, class: RegClass, value: Value, mask: Value) -> Option<VReg> {
        if !self.features.intersects(Features::BMI | Features::BMI2) || self.bits(value) != 8 * class.size() {
            return None;
        }
        let with_all_ones = |op| {
            self.absorbable_binary(mask, op).filter(|&[_, it]| self.signed(it) == Some(-1)).map(|[it, _]| it)
        };
        let shift_of = |shifted: Option<Value>, constant| {
            let [start, amount] = self.as_binary(shifted?, BinaryOp::Shl)?;
            (self.signed(start) == Some(constant)).then_some(amount)
        };
        let complemented = with_all_ones(BinaryOp::Xor);
        let count = shift_of(complemented, -1).or_else(|| shift_of(with_all_ones(BinaryOp::Add), 1));
        if let Some(count) = count.filter(|_| self.has(Features::BMI2)) {
            let (value, count) = (self.reg(value), self.reg(count));
            let code = by_class(class, Code::VEX_Bzhi_r32_rm32_r32, Code::VEX_Bzhi_r64_rm64_r64);
            return Some(self.ternary(code, class, value, count));
        }
        let complemented = complemented.filter(|_| self.has(Features::BMI))?;
        let (complemented, value) = (self.reg(complemented), self.source(value));
        let code = by_class(class, Code::VEX_Andn_r32_r32_rm32, Code::VEX_Andn_r64_r64_rm64);
        Some(self.ternary(code, class, complemented, value))
    }

    fn shift_value(&mut self, op: BinaryOp, class: RegClass, left: Value, right: Value) -> VReg {
        let bits = self.bits(left);
        let (shift, value) = match op {
            BinaryOp::Shl => (Shift::LEFT, self.reg(left)),
            BinaryOp::LShr => (Shift::RIGHT, self.widened(left, false)),
            _ => (Shift::RIGHT_SIGNED, self.widened(left, true)),
        };
        match self.unsigned(right) {
            Some(1) if op == BinaryOp::Shl => self.alu(Alu::ADD, class, value, value),
            Some(amount) if (1..bits.into()).contains(&amount) => {
                self.shift_imm(shift, class, value, amount as u32)
            }
            Some(_) => self.zero_extend(value, bits),
            None => {
                let amount = self.shift_amount(right, class);
                self.shift(shift, class, value, amount)
            }
        }
    }

    /// A register whose low 5 or 6 bits, which are all that a shift reads, are those of `amount`.
    pub(super) fn shift_amount(&mut self, mut amount: Value, class: RegClass) -> VReg {
        let read = u64::from(8 * class.size() - 1);
        for _ in 0..3 {
            let Some(inst) = amount.as_inst().filter(|&inst| self.optimize && self.is_local(inst)) else {
                break;
            };
            let inner = self.func.operands(inst).first().copied();
            let keeps_low_bits = match self.func.op(inst) {
                Op::Cast(CastOp::ZExt | CastOp::SExt) => true,
                Op::Binary(BinaryOp::And) => {
                    self.unsigned(self.func.operand(inst, 1)).is_some_and(|mask| mask & read == read)
                }
                _ => false,
            };
            match inner.filter(|&inner| keeps_low_bits && self.bits(inner) >= 8) {
                Some(inner) => amount = inner,
                None => break,
            }
        }
        if self.bits(amount) < 8 { self.zero_extended(amount) } else { self.reg(amount) }
    }

    fn divide(&mut self, op: BinaryOp, class: RegClass, left: Value, right: Value) -> VReg {
        let signed = matches!(op, BinaryOp::SDiv | BinaryOp::SRem);
        let (low, divisor) = (self.widened(left, signed), self.widened(right, signed));
        let (code, high) = if signed {
            let high = self.f.new_vreg(class);
            let extend = self.f.inst(by_class(class, Code::Cdq, Code::Cqo));
            extend.def_fixed(high, PReg::RDX).read_fixed(low, PReg::RAX).emit();
            (by_class(class, Code::Idiv_rm32, Code::Idiv_rm64), high)
        } else {
            (by_class(class, Code::Div_rm32, Code::Div_rm64), self.f.int(0))
        };
        let [quotient, remainder] = [(); 2].map(|()| self.f.new_vreg(class));
        let division = self.f.inst(code).read(divisor).read_fixed(low, PReg::RAX).read_fixed(high, PReg::RDX);
        division.def_fixed(quotient, PReg::RAX).def_fixed(remainder, PReg::RDX).emit();
        if matches!(op, BinaryOp::SDiv | BinaryOp::UDiv) { quotient } else { remainder }
    }
}
