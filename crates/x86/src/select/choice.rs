//! `select` on a scalar condition, without a branch.

use trueline_ir::{BinaryOp, Inst, Type, Value};

use super::parts::integer_class;
use super::shapes::{Alu, Shift, Sse};
use super::value::Registers;
use super::{Selector, word_bits};
use crate::mir::{Code, RegClass, VReg};

/// `and`, `andn` and `or` on a whole vector register.
const XMM_LOGIC: [Sse; 3] = [
    Sse(Code::Andps_xmm_xmmm128, Code::VEX_Vandps_xmm_xmm_xmmm128),
    Sse(Code::Andnps_xmm_xmmm128, Code::VEX_Vandnps_xmm_xmm_xmmm128),
    Sse(Code::Orps_xmm_xmmm128, Code::VEX_Vorps_xmm_xmm_xmmm128),
];

impl Selector<'_> {
    pub(super) fn select_choice(&mut self, inst: Inst) {
        let [condition, if_true, if_false] = self.func.operand_array(inst);
        let ty = self.func.result_type(inst);
        let single = match (self.as_logic(inst.into()), word_bits(ty)) {
            (Some((op, [left, right])), _) => {
                let (left, right) = (self.reg(left), self.reg(right));
                Some(self.alu(
                    if op == BinaryOp::And { Alu::AND } else { Alu::OR },
                    RegClass::Gpr32,
                    left,
                    right,
                ))
            }
            (None, Some(bits)) => Some(self.choose_word(bits, condition, if_true, if_false)),
            (None, None) => self.choose_float_by_float(condition, if_true, if_false),
        };
        match single {
            Some(result) => self.define(inst, result),
            None => {
                let parts = self.choose_parts(ty, condition, if_true, if_false);
                self.define_parts(inst, &parts);
            }
        }
    }

    /// A truth value as the `and` or the `or` of two others, whether it is written as that or as `select`.
    pub(super) fn as_logic(&self, value: Value) -> Option<(BinaryOp, [Value; 2])> {
        use trueline_ir::Op;
        let inst = value.as_inst().filter(|&inst| self.func.result_type(inst) == Type::I1)?;
        match (self.func.op(inst), self.func.operands(inst)) {
            (&Op::Binary(op @ (BinaryOp::And | BinaryOp::Or)), &[left, right]) => Some((op, [left, right])),
            (Op::Select, &[left, right, Value::FALSE]) => Some((BinaryOp::And, [left, right])),
            (Op::Select, &[left, Value::TRUE, right]) => Some((BinaryOp::Or, [left, right])),
            _ => None,
        }
    }

    fn choose_word(&mut self, bits: u32, condition: Value, if_true: Value, if_false: Value) -> VReg {
        let class = integer_class(bits);
        if let Some((if_true, if_false)) = self.unsigned(if_true).zip(self.unsigned(if_false))
            && if_true.abs_diff(if_false).is_power_of_two()
        {
            let condition = self.condition(condition);
            let takes_larger = self.set_if(if if_true > if_false { condition } else { condition.inverted() });
            let step = self.shift_imm(Shift::LEFT, class, takes_larger, if_true.abs_diff(if_false).ilog2());
            return match if_true.min(if_false) {
                0 => step,
                smaller => self.alu_imm(Alu::ADD, class, step, smaller as i64),
            };
        }
        // A constant is best where the move starts from, since that register is overwritten.
        let is_swapped = if_true.is_const() && !if_false.is_const();
        let (if_true, if_false) = (self.reg(if_true), self.reg(if_false));
        match self.condition(condition) {
            condition if is_swapped => self.move_if(condition.inverted(), class, if_false, if_true),
            condition => self.move_if(condition, class, if_true, if_false),
        }
    }

    fn choose_parts(&mut self, ty: Type, condition: Value, if_true: Value, if_false: Value) -> Registers {
        let (layout, if_true, if_false) = (self.layout(ty), self.parts(if_true), self.parts(if_false));
        let condition = self.condition(condition);
        let mask = layout.iter().any(|part| part.class.is_vector()).then(|| {
            let (ones, zero) = (self.f.int(u32::MAX.into()), self.f.int(0));
            let mask = self.move_if(condition, RegClass::Gpr32, ones, zero);
            let (low, mask) = (self.move_to_vector(RegClass::Vec32, mask), self.f.new_vreg(RegClass::Vec128));
            let spread =
                self.sse_code(Sse(Code::Pshufd_xmm_xmmm128_imm8, Code::VEX_Vpshufd_xmm_xmmm128_imm8));
            self.f.inst(spread).def(mask).read(low).imm(0).emit();
            mask
        });
        let choose = |((part, if_true), if_false): ((&super::parts::Part, VReg), VReg)| match mask {
            Some(mask) if part.class == RegClass::Vec256 => self.blend_ymm(mask, if_true, if_false),
            Some(mask) if part.class.is_vector() => self.blend(part.class, mask, if_true, if_false),
            _ => self.move_if(condition, part.class, if_true, if_false),
        };
        layout.iter().zip(if_true).zip(if_false).map(choose).collect()
    }

    /// The bits of `if_true` where the mask has ones, and of `if_false` elsewhere.
    pub(super) fn blend(&mut self, class: RegClass, mask: VReg, if_true: VReg, if_false: VReg) -> VReg {
        let [and, and_not, or] = XMM_LOGIC;
        let (chosen, others) =
            (self.sse(and, class, if_true, mask), self.sse(and_not, class, mask, if_false));
        self.sse(or, class, others, chosen)
    }

    fn blend_ymm(&mut self, half_mask: VReg, if_true: VReg, if_false: VReg) -> VReg {
        let (class, mask) = (RegClass::Vec256, self.f.new_vreg(RegClass::Vec256));
        let double = self.f.inst(Code::VEX_Vinsertf128_ymm_ymm_xmmm128_imm8);
        double.def(mask).read(half_mask).read(half_mask).imm(1).emit();
        let chosen = self.ternary(Code::VEX_Vandps_ymm_ymm_ymmm256, class, mask, if_true);
        let others = self.ternary(Code::VEX_Vandnps_ymm_ymm_ymmm256, class, mask, if_false);
        self.ternary(Code::VEX_Vorps_ymm_ymm_ymmm256, class, chosen, others)
    }
}
