//! Arithmetic on integers that are held in 64-bit limbs, lowest first.

use smallvec::SmallVec;
use trueline_ir::{BinaryOp, IntPredicate};

use crate::mir::Code::{self, *};
use crate::mir::{Condition, Function, InstBuilder, PReg, Recipe, RegClass, VReg};

pub type Limbs = SmallVec<[VReg; 4]>;

/// An instruction's forms for a register and for an immediate.
type Forms = [Code; 2];

const ADD: Forms = [Add_r64_rm64, Add_rm64_imm32];
const ADC: Forms = [Adc_r64_rm64, Adc_rm64_imm32];
const SUB: Forms = [Sub_r64_rm64, Sub_rm64_imm32];
const SBB: Forms = [Sbb_r64_rm64, Sbb_rm64_imm32];
const CMP: Forms = [Cmp_r64_rm64, Cmp_rm64_imm32];
const AND: Forms = [And_r64_rm64, And_rm64_imm32];
const OR: Forms = [Or_r64_rm64, Or_rm64_imm32];
const XOR: Forms = [Xor_r64_rm64, Xor_rm64_imm32];

/// Emits the arithmetic. A limb that is known to be zero costs nothing where it can be left out.
pub struct Multiword<'a> {
    pub f: &'a mut Function,
}

impl Multiword<'_> {
    fn constant(&self, limb: VReg) -> Option<i64> {
        if let Some(Recipe::Int(value)) = self.f.recipe(limb) { Some(value) } else { None }
    }

    fn is_zero(&self, limb: VReg) -> bool {
        self.constant(limb) == Some(0)
    }

    fn fresh(&mut self) -> VReg {
        self.f.new_vreg(RegClass::Gpr64)
    }

    fn emit(&mut self, forms: Forms, right: VReg, left: impl FnOnce(InstBuilder<'_>) -> InstBuilder<'_>) {
        match self.constant(right).filter(|&value| i32::try_from(value).is_ok()) {
            Some(value) => left(self.f.inst(forms[1])).imm(value).emit(),
            None => left(self.f.inst(forms[0])).read(right).emit(),
        }
    }

    fn apply(&mut self, forms: Forms, left: VReg, right: VReg) -> VReg {
        let result = self.fresh();
        self.emit(forms, right, |inst| inst.modify(result, left));
        result
    }

    pub fn add_or_subtract(&mut self, adds: bool, left: &[VReg], right: &[VReg]) -> Limbs {
        let (first, rest) = if adds { (ADD, ADC) } else { (SUB, SBB) };
        let unchanged = right.iter().take_while(|&&limb| self.is_zero(limb)).count();
        let limb = |index: usize| match index.checked_sub(unchanged) {
            None => left[index],
            Some(step) => self.apply(if step == 0 { first } else { rest }, left[index], right[index]),
        };
        (0..left.len()).map(limb).collect()
    }

    pub fn bitwise(&mut self, op: BinaryOp, left: VReg, right: VReg) -> VReg {
        let (left, right) = if self.constant(left).is_some() { (right, left) } else { (left, right) };
        match (op, self.constant(right)) {
            (BinaryOp::And, Some(-1)) | (BinaryOp::Or | BinaryOp::Xor, Some(0)) => left,
            (BinaryOp::And, Some(0)) | (BinaryOp::Or, Some(-1)) => right,
            (BinaryOp::And, _) => self.apply(AND, left, right),
            (BinaryOp::Or, _) => self.apply(OR, left, right),
            _ => self.apply(XOR, left, right),
        }
    }

    /// Both limbs of the product of two limbs.
    pub fn full_product(&mut self, signed: bool, left: VReg, right: VReg) -> [VReg; 2] {
        let (low, high) = (self.fresh(), self.fresh());
        let inst = self.f.inst(if signed { Imul_rm64 } else { Mul_rm64 }).read(right);
        inst.def_fixed(low, PReg::RAX).def_fixed(high, PReg::RDX).read_fixed(left, PReg::RAX).emit();
        [low, high]
    }

    /// Long multiplication, of which only as many limbs are kept as a factor has.
    pub fn multiply(&mut self, left: &[VReg], right: &[VReg]) -> Limbs {
        let (zero, last) = (self.f.int(0), left.len() - 1);
        let mut product = Limbs::from_elem(zero, left.len());
        for (row, &multiplier) in left.iter().enumerate() {
            if self.is_zero(multiplier) {
                continue;
            }
            let mut carry = zero;
            for (column, &limb) in (row..=last).zip(right) {
                let mut sum = Limbs::from_elem(zero, if column == last { 1 } else { 2 });
                if column == last && !self.is_zero(limb) {
                    sum[0] = self.fresh();
                    self.f.inst(Imul_r64_rm64).modify(sum[0], multiplier).read(limb).emit();
                } else if !self.is_zero(limb) {
                    sum = Limbs::from_slice(&self.full_product(false, multiplier, limb));
                }
                for addend in [carry, product[column]] {
                    match self.is_zero(sum[0]) {
                        true => sum[0] = addend,
                        false => sum = self.add_or_subtract(true, &sum, &[addend, zero][..sum.len()]),
                    }
                }
                (product[column], carry) = (sum[0], sum[sum.len() - 1]);
            }
        }
        product
    }

    fn shift_limb(&mut self, op: BinaryOp, limb: VReg, amount: Amount) -> VReg {
        let forms = match op {
            _ if self.is_zero(limb) => return limb,
            BinaryOp::Shl => [Shl_rm64_CL, Shl_rm64_imm8],
            BinaryOp::LShr => [Shr_rm64_CL, Shr_rm64_imm8],
            _ => [Sar_rm64_CL, Sar_rm64_imm8],
        };
        self.emit_shift(forms, limb, None, amount)
    }

    fn emit_shift(&mut self, forms: Forms, limb: VReg, incoming: Option<VReg>, amount: Amount) -> VReg {
        let result = self.fresh();
        let inst =
            self.f.inst(forms[usize::from(matches!(amount, Amount::Constant(_)))]).modify(result, limb);
        let inst = incoming.into_iter().fold(inst, InstBuilder::read);
        match amount {
            Amount::Constant(bits) => inst.imm((bits % 64).into()).emit(),
            Amount::Variable(count) => inst.read_fixed(count, PReg::RCX).emit(),
        }
        result
    }

    /// All ones if the limb is negative, else zero.
    pub fn sign_of(&mut self, limb: VReg) -> VReg {
        self.shift_limb(BinaryOp::AShr, limb, Amount::Constant(63))
    }

    /// Extends the low `bits` of a limb to all 64.
    pub fn extend(&mut self, limb: VReg, bits: u32, signed: bool) -> VReg {
        let code = match (self.constant(limb), bits, signed) {
            (_, 64, _) => return limb,
            (Some(value), _, true) => return self.f.int(trueline_ir::sign_extend(value as u64, bits)),
            (Some(value), _, false) => {
                return self.f.int(trueline_ir::zero_extend(value as u64, bits) as i64);
            }
            (_, 32, true) => Movsxd_r64_rm32,
            (_, 32, false) => Mov_r32_rm32,
            (_, ..32, false) => {
                let mask = self.f.int((1 << bits) - 1);
                return self.apply(AND, limb, mask);
            }
            _ => {
                let spare = Amount::Constant(64 - bits);
                let raised = self.shift_limb(BinaryOp::Shl, limb, spare);
                return self.shift_limb(if signed { BinaryOp::AShr } else { BinaryOp::LShr }, raised, spare);
            }
        };
        let result = self.fresh();
        self.f.inst(code).def(result).read(limb).emit();
        result
    }

    /// For a shift to the right, the top limb must be extended.
    pub fn shift(&mut self, op: BinaryOp, input: &[VReg], amount: Amount) -> Limbs {
        // In this order, bits move towards the start for either direction.
        let mut limbs = Limbs::from_slice(input);
        if op == BinaryOp::Shl {
            limbs.reverse();
        }
        let (count, top) = (limbs.len(), input[input.len() - 1]);
        let fill = |this: &mut Self| if op == BinaryOp::AShr { this.sign_of(top) } else { this.f.int(0) };
        match amount {
            Amount::Constant(bits) => {
                limbs.drain(..count.min(bits as usize / 64));
                if bits % 64 != 0 {
                    self.shift_bits(op, &mut limbs, amount);
                }
                if limbs.len() < count {
                    limbs.resize(count, fill(self));
                }
            }
            Amount::Variable(bits) => {
                let fill = fill(self);
                self.shift_bits(op, &mut limbs, amount);
                for distance in (0..).map(|step| 1 << step).take_while(|&distance| distance < count) {
                    self.f.inst(Test_rm32_imm32).read(bits).imm(64 * distance as i64).emit();
                    for index in 0..count {
                        let (moved, result) =
                            (limbs.get(index + distance).copied().unwrap_or(fill), self.fresh());
                        self.f.inst(Cmovne_r64_rm64).modify(result, limbs[index]).read(moved).emit();
                        limbs[index] = result;
                    }
                }
            }
        }
        if op == BinaryOp::Shl {
            limbs.reverse();
        }
        limbs
    }

    /// Shifts by the amount modulo 64. Each limb takes in bits from the one after it.
    fn shift_bits(&mut self, op: BinaryOp, limbs: &mut [VReg], amount: Amount) {
        let (forms, within, across) = match op {
            BinaryOp::Shl => ([Shld_rm64_r64_CL, Shld_rm64_r64_imm8], BinaryOp::Shl, BinaryOp::LShr),
            _ => ([Shrd_rm64_r64_CL, Shrd_rm64_r64_imm8], BinaryOp::LShr, BinaryOp::Shl),
        };
        for index in 0..limbs.len() {
            limbs[index] = match (limbs[index], limbs.get(index + 1), amount) {
                (limb, None, _) => self.shift_limb(op, limb, amount),
                (limb, Some(&next), _) if self.is_zero(next) => self.shift_limb(within, limb, amount),
                (limb, Some(&next), Amount::Constant(bits)) if self.is_zero(limb) => {
                    self.shift_limb(across, next, Amount::Constant(64 - bits % 64))
                }
                (limb, Some(&next), _) => self.emit_shift(forms, limb, Some(next), amount),
            };
        }
    }

    /// Sets the flags. The top limbs must be extended alike, and by their signs for a signed predicate.
    pub fn compare(&mut self, predicate: IntPredicate, left: &[VReg], right: &[VReg]) -> Condition {
        use IntPredicate::*;
        match predicate {
            Eq | Ne => {
                let mut differences = self.bitwise(BinaryOp::Xor, left[0], right[0]);
                for (&left, &right) in left.iter().zip(right).skip(1) {
                    let difference = self.bitwise(BinaryOp::Xor, left, right);
                    differences = self.apply(OR, differences, difference);
                }
            }
            Ugt | Ule | Sgt | Sle => return self.compare(predicate.swapped(), right, left),
            _ => {
                self.emit(CMP, right[0], |inst| inst.read(left[0]));
                for (&left, &right) in left.iter().zip(right).skip(1) {
                    self.apply(SBB, left, right);
                }
            }
        }
        match predicate {
            Eq => Condition::Equal,
            Ne => Condition::NotEqual,
            Ult => Condition::Below,
            Uge => Condition::AboveOrEqual,
            Slt => Condition::Less,
            _ => Condition::GreaterOrEqual,
        }
    }
}

/// How many bits to shift by.
#[derive(Clone, Copy)]
pub enum Amount {
    Constant(u32),
    Variable(VReg),
}
