//! `x86_fp80`. The x87 stack is empty between the instructions of the IR.
//!
//! Each result goes to a slot of its own, from which other x87 code reads it. Only for a phi, a store or
//! another user that treats all types alike is it loaded into general registers.

use trueline_ir::{BinaryOp, CastOp, Constant, EntityRef, Inst, Op, Type, Value};

use super::Selector;
use super::shapes::{Alu, Shift};
use crate::features::Features;
use crate::mir::{Address, Code, Condition, RegClass, Slot, VReg};

/// The control word's field that makes conversions round towards zero.
const ROUND_TO_ZERO: i64 = 0xc00;
const SIGN_BIT: i64 = 0x8000;

impl Selector<'_> {
    pub(super) fn select_x87_arithmetic(&mut self, inst: Inst, op: BinaryOp) {
        let code = match op {
            BinaryOp::FAdd => Code::Faddp_sti_st0,
            BinaryOp::FSub => Code::Fsubp_sti_st0,
            BinaryOp::FMul => Code::Fmulp_sti_st0,
            _ => Code::Fdivp_sti_st0,
        };
        self.func.operand_array::<2>(inst).into_iter().for_each(|operand| self.push_x87(operand, true));
        self.f.inst(code).imm(1).emit();
        self.pop_result(inst);
    }

    pub(super) fn select_x87_unary(&mut self, inst: Inst, code: Code, value: Value) {
        self.push_x87(value, true);
        self.f.inst(code).emit();
        self.pop_result(inst);
    }

    pub(super) fn select_x87_copy_sign(&mut self, inst: Inst, magnitude: Value, sign: Value) {
        let (magnitude, sign) = (self.parts(magnitude), self.parts(sign));
        let exponent = self.alu_imm(Alu::AND, RegClass::Gpr32, magnitude[1], SIGN_BIT - 1);
        let sign = self.alu_imm(Alu::AND, RegClass::Gpr32, sign[1], SIGN_BIT);
        let exponent = self.alu(Alu::OR, RegClass::Gpr32, exponent, sign);
        self.define_parts(inst, &[magnitude[0], exponent]);
    }

    pub(super) fn compare_x87(&mut self, [left, right]: [Value; 2], signals: bool, absorbs: bool) {
        self.push_x87(right, absorbs);
        self.push_x87(left, absorbs);
        self.f.inst(if signals { Code::Fcomip_st0_sti } else { Code::Fucomip_st0_sti }).imm(1).emit();
        self.f.inst(Code::Fstp_sti).imm(0).emit();
    }

    pub(super) fn select_x87_conversion(&mut self, inst: Inst, op: CastOp) {
        let (value, to, scratch) = (self.func.operand(inst, 0), self.func.result_type(inst), self.scratch(0));
        match op {
            CastOp::FpExt => {
                self.store(scratch, value);
                let code = if self.type_of(value) == Type::F32 { Code::Fld_m32fp } else { Code::Fld_m64fp };
                self.f.inst(code).mem(scratch).emit();
                self.pop_result(inst);
            }
            CastOp::FpTrunc => {
                self.push_x87(value, true);
                self.f
                    .inst(if to == Type::F32 { Code::Fstp_m32fp } else { Code::Fstp_m64fp })
                    .mem(scratch)
                    .emit();
                let parts = self.load_parts(to, scratch);
                self.define_parts(inst, &parts);
            }
            CastOp::SiToFp | CastOp::UiToFp => {
                self.push_integer(value, op == CastOp::SiToFp);
                self.pop_result(inst);
            }
            _ => {
                let result = self.x87_to_integer(value, op == CastOp::FpToUi && to == Type::I64);
                self.define(inst, result);
            }
        }
    }

    fn push_integer(&mut self, value: Value, signed: bool) {
        let integer =
            if signed { self.sign_extended(value, RegClass::Gpr64) } else { self.zero_extended(value) };
        let scratch = self.scratch(0);
        self.store_integer(64, scratch, integer);
        self.f.inst(Code::Fild_m64int).mem(scratch).emit();
        if !signed && self.bits(value) == 64 {
            let was_negative = self.shift_imm(Shift::RIGHT, RegClass::Gpr64, integer, 63);
            let correction = self.zero_or_power_of_two(64, was_negative);
            self.f.inst(Code::Fadd_m32fp).mem(correction).emit();
        }
    }

    fn x87_to_integer(&mut self, value: Value, needs_top_bit: bool) -> VReg {
        self.push_x87(value, true);
        if !needs_top_bit {
            return self.pop_truncated();
        }
        let one = self.f.int(1);
        let limit = self.zero_or_power_of_two(63, one);
        self.f.inst(Code::Fld_m32fp).mem(limit).emit();
        self.f.inst(Code::Fucomip_st0_sti).imm(1).emit();
        let is_large = self.set_if(Condition::BelowOrEqual);
        let removed = self.zero_or_power_of_two(63, is_large);
        self.f.inst(Code::Fsub_m32fp).mem(removed).emit();
        let rest = self.pop_truncated();
        let top_bit = self.shift_imm(Shift::LEFT, RegClass::Gpr64, is_large, 63);
        self.alu(Alu::XOR, RegClass::Gpr64, rest, top_bit)
    }

    fn zero_or_power_of_two(&mut self, exponent: i32, index: VReg) -> Address {
        self.pick_constant(&[[0; 4], 2f32.powi(exponent).to_le_bytes()].concat(), index)
    }

    fn pop_truncated(&mut self) -> VReg {
        let (result, control) = (self.scratch(0), self.scratch(1));
        if self.has(Features::SSE3) {
            self.f.inst(Code::Fisttp_m64int).mem(result).emit();
        } else {
            self.f.inst(Code::Fnstcw_m2byte).mem(control).emit();
            let usual = self.load_integer(16, control);
            let truncating = self.alu_imm(Alu::OR, RegClass::Gpr32, usual, ROUND_TO_ZERO);
            self.store_integer(16, control.offset(2), truncating);
            self.f.inst(Code::Fldcw_m2byte).mem(control.offset(2)).emit();
            self.f.inst(Code::Fistp_m64int).mem(result).emit();
            self.f.inst(Code::Fldcw_m2byte).mem(control).emit();
        }
        self.load_integer(64, result)
    }

    fn push_x87(&mut self, value: Value, absorbs: bool) {
        let bits = value.as_const().map(|constant| self.cx.constant(constant));
        let address = if let Some(Constant::Float(bits)) = bits {
            Address::at(self.f.pool_constant(&bits.to_le_bytes()))
        } else if let Some(inst) = value.as_inst().filter(|&inst| self.leaves_result_in_slot(inst)) {
            Address::slot(self.result_slot(inst))
        } else if let Some(pointer) = self.absorbable_load(value).filter(|_| absorbs) {
            self.address(pointer)
        } else {
            let parts = self.parts(value);
            return self.push_x87_parts(parts[0], parts[1]);
        };
        self.f.inst(Code::Fld_m80fp).mem(address).emit();
    }

    pub(super) fn push_x87_parts(&mut self, significand: VReg, exponent: VReg) {
        let scratch = self.scratch(0);
        self.store_integer(64, scratch, significand);
        self.store_integer(16, scratch.offset(8), exponent);
        self.f.inst(Code::Fld_m80fp).mem(scratch).emit();
    }

    pub(super) fn pop_x87_parts(&mut self) -> [VReg; 2] {
        let scratch = self.scratch(0);
        self.f.inst(Code::Fstp_m80fp).mem(scratch).emit();
        [self.load_integer(64, scratch), self.load_integer(16, scratch.offset(8))]
    }

    fn leaves_result_in_slot(&self, inst: Inst) -> bool {
        matches!(
            self.func.op(inst),
            Op::Binary(_) | Op::FNeg | Op::Cast(CastOp::FpExt | CastOp::SiToFp | CastOp::UiToFp)
        )
    }

    fn result_slot(&mut self, inst: Inst) -> Slot {
        let usage = &mut self.usage[inst.index()];
        let slot = usage.slot.expand().unwrap_or_else(|| self.f.frame.add_slot(16, 16));
        (usage.slot, usage.is_needed) = (slot.into(), true);
        slot
    }

    fn pop_result(&mut self, inst: Inst) {
        let place = match self.usage[inst.index()].slot.expand() {
            Some(slot) => Address::slot(slot),
            None => self.scratch(0),
        };
        self.f.inst(Code::Fstp_m80fp).mem(place).emit();
        if self.is_read(inst) {
            let parts = self.load_parts(Type::F80, place);
            self.define_parts(inst, &parts);
        }
    }

    fn scratch(&mut self, index: usize) -> Address {
        let slots = self
            .x87_scratch
            .get_or_insert_with(|| [16, 4].map(|size| self.f.frame.add_slot(size, size as u32)));
        Address::slot(slots[index])
    }
}
