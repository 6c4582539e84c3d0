//! Integers of more than 64 bits. The top limb has anything in the bits beyond the width.

mod limbs;

use trueline_ir::{BinaryOp, CastOp, Constant, Inst, IntPredicate, Op, Type, Value};

use self::limbs::{Amount, Limbs, Multiword};
use super::Selector;
use crate::mir::{Code, Condition, InstFlags, PReg, RegClass, VReg};

/// The widest multiplication. Its code grows with the square of the width.
const MAX_PRODUCT_BITS: u32 = 1 << 14;

impl Selector<'_> {
    fn multiword(&mut self) -> Multiword<'_> {
        Multiword { f: &mut self.f }
    }

    /// Arithmetic, `cmpxchg`, or an extension or truncation from or to a wide integer.
    pub(super) fn select_wide_int(&mut self, inst: Inst) {
        let (left, bits) = (self.func.operand(inst, 0), self.bits(inst.into()));
        let count = bits.div_ceil(64) as usize;
        let limbs = match *self.func.op(inst) {
            Op::Cast(CastOp::Trunc) => Limbs::from_slice(&self.limbs(left)[..count]),
            Op::Cast(op) => {
                let mut limbs = self.extended_limbs(left, op == CastOp::SExt);
                if limbs.len() < count {
                    let top = limbs[limbs.len() - 1];
                    limbs.resize(
                        count,
                        if op == CastOp::SExt { self.multiword().sign_of(top) } else { self.f.int(0) },
                    );
                }
                limbs
            }
            Op::Binary(BinaryOp::Mul) if bits > MAX_PRODUCT_BITS => {
                return self.unsupported(format!("a multiplication of more than {MAX_PRODUCT_BITS} bits"));
            }
            Op::Binary(op) => self.wide_arithmetic(op, left, self.func.operand(inst, 1)),
            _ => return self.select_wide_compare_exchange(inst),
        };
        self.define_parts(inst, &limbs);
    }

    fn wide_arithmetic(&mut self, op: BinaryOp, left: Value, right: Value) -> Limbs {
        if op.is_shift() {
            let amount = match self.small_constant(right) {
                Some(amount) => Amount::Constant(amount),
                None => Amount::Variable(self.parts(right)[0]),
            };
            let input = if op == BinaryOp::Shl {
                self.limbs(left)
            } else {
                self.extended_limbs(left, op == BinaryOp::AShr)
            };
            return self.multiword().shift(op, &input, amount);
        }
        if op == BinaryOp::Mul
            && self.bits(left) <= 128
            && let (Some(left), Some(right)) = (self.signed_word(left), self.signed_word(right))
        {
            let [left, right] = [left, right].map(|factor| self.sign_extended(factor, RegClass::Gpr64));
            return Limbs::from_slice(&self.multiword().full_product(true, left, right));
        }
        let (left, right) = (self.limbs(left), self.limbs(right));
        let mut multiword = self.multiword();
        match op {
            BinaryOp::Add | BinaryOp::Sub => multiword.add_or_subtract(op == BinaryOp::Add, &left, &right),
            BinaryOp::Mul => multiword.multiply(&left, &right),
            _ => {
                left.into_iter().zip(right).map(|(left, right)| multiword.bitwise(op, left, right)).collect()
            }
        }
    }

    /// The low bits of a wide constant, which is enough for a shift amount.
    fn small_constant(&self, value: Value) -> Option<u32> {
        if let Constant::WideInt(words) = self.cx.constant(value.as_const()?) {
            Some(words[0] as u32)
        } else {
            None
        }
    }

    /// The integer of at most 64 bits that a value of two limbs is the sign extension of.
    fn signed_word(&self, value: Value) -> Option<Value> {
        if let Some(Constant::WideInt(&[low, high])) =
            value.as_const().map(|constant| self.cx.constant(constant))
        {
            let low = low as i64;
            return (high as i64 == low >> 63).then(|| self.cx.const_int(Type::I64, low).into());
        }
        let extension = value.as_inst().filter(|&inst| *self.func.op(inst) == Op::Cast(CastOp::SExt))?;
        Some(self.func.operand(extension, 0)).filter(|&word| self.bits(word) <= 64)
    }

    /// The limbs of a value, with the constant zero for those that are known to be.
    fn limbs(&mut self, value: Value) -> Limbs {
        let mut limbs = self.parts(value);
        let Some(inst) = value.as_inst() else { return limbs };
        let count = limbs.len();
        let shifted_out = || {
            self.small_constant(self.func.operand(inst, 1)).map_or(0, |bits| count.min(bits as usize / 64))
        };
        let zeros = match self.func.op(inst) {
            Op::Cast(CastOp::ZExt) => self.bits(self.func.operand(inst, 0)).div_ceil(64) as usize..count,
            Op::Binary(BinaryOp::LShr) => count - shifted_out()..count,
            Op::Binary(BinaryOp::Shl) => 0..shifted_out(),
            _ => 0..0,
        };
        limbs[zeros].fill(self.f.int(0));
        limbs
    }

    /// The limbs of an integer of any width, of which the top one is extended to 64 bits.
    fn extended_limbs(&mut self, value: Value, signed: bool) -> Limbs {
        let bits = self.bits(value);
        if bits <= 64 {
            let word =
                if signed { self.sign_extended(value, RegClass::Gpr64) } else { self.zero_extended(value) };
            return Limbs::from_elem(word, 1);
        }
        let mut limbs = self.limbs(value);
        let top = limbs.len() - 1;
        limbs[top] = self.multiword().extend(limbs[top], bits - 64 * top as u32, signed);
        limbs
    }

    pub(super) fn compare_wide_ints(
        &mut self,
        predicate: IntPredicate,
        left: Value,
        right: Value,
    ) -> Condition {
        let [left, right] = [left, right].map(|operand| self.extended_limbs(operand, predicate.is_signed()));
        self.multiword().compare(predicate, &left, &right)
    }

    /// `cmpxchg` of an `i128`.
    fn select_wide_compare_exchange(&mut self, inst: Inst) {
        let [pointer, expected, new] = self.func.operand_array(inst);
        let (address, inputs) = (self.address(pointer), [self.parts(expected), self.parts(new)].concat());
        let [low, high, succeeded]: [VReg; 3] =
            [RegClass::Gpr64, RegClass::Gpr64, RegClass::Gpr32].map(|class| self.f.new_vreg(class));
        let exchange = self.f.inst(Code::Cmpxchg16b_m128).flags(InstFlags::LOCK).mem(address);
        let inputs = inputs.into_iter().zip([PReg::RAX, PReg::RDX, PReg::RBX, PReg::RCX]);
        let exchange = inputs.fold(exchange, |exchange, (input, reg)| exchange.read_fixed(input, reg));
        exchange.def_fixed(low, PReg::RAX).def_fixed(high, PReg::RDX).emit();
        self.f.inst(Condition::Equal.set_code()).def(succeeded).emit();
        self.define_parts(inst, &[low, high, succeeded]);
    }
}
