//! Conversions, and what is known about the upper bits of narrow integers.

use trueline_ir::{BinaryOp, CastOp, Inst, Intrinsic, Op, Type, Value, ValueKind};

use super::parts::{integer_class, scalar_class};
use super::shapes::{Alu, Shift, Source, by_class};
use super::{Selector, word_bits};
use crate::mir::{Code, RegClass, VReg};

/// How many instructions deep [`Selector::is_clean`] looks.
const MAX_DEPTH: u32 = 3;
/// The most inputs of a phi that it looks at.
const MAX_INPUTS: usize = 4;

impl Selector<'_> {
    pub(super) fn select_cast(&mut self, inst: Inst, op: CastOp) {
        let value = self.func.operand(inst, 0);
        let (from, to) = (self.type_of(value), self.func.result_type(inst));
        let is_sse = |ty| ty == Type::F32 || ty == Type::F64;
        let result = match (op, word_bits(from), word_bits(to)) {
            (CastOp::SExt, Some(_), Some(to)) => self.sign_extended(value, integer_class(to)),
            (_, Some(from), Some(to)) if to > from => self.zero_extended(value),
            (_, Some(_), Some(_)) => self.reg(value),
            _ if from == to => return self.forward(inst, value),
            _ if from.compound_index().or(to.compound_index()).is_some() => return self.select_vector(inst),
            (CastOp::BitCast, ..) => return self.select_bitcast(inst, value),
            _ if from == Type::F80 || to == Type::F80 => return self.select_x87_conversion(inst, op),
            _ if is_sse(from) || is_sse(to) => self.convert_float(op, value, to),
            _ => return self.select_wide_int(inst),
        };
        self.define(inst, result);
    }

    fn select_bitcast(&mut self, inst: Inst, value: Value) {
        let (from, to) = (self.type_of(value), self.func.result_type(inst));
        let (Some(from), Some(to)) = (scalar_class(from), scalar_class(to)) else {
            let is_x87 = from == Type::F80 || to == Type::F80;
            return if is_x87 { self.forward(inst, value) } else { self.select_vector(inst) };
        };
        let value = self.reg(value);
        let result = match (from.is_vector(), to.is_vector()) {
            (false, true) => self.move_to_vector(to, value),
            (true, false) => self.move_to_general(to, value),
            _ => value,
        };
        self.define(inst, result);
    }

    /// Whether all the bits of a value's register above its width are zero. The value is not selected yet,
    /// so this is a promise that the selection of each instruction named here has to keep. It need not for
    /// poison, so nothing is promised of a `freeze`.
    pub(super) fn is_clean(&self, value: Value) -> bool {
        self.is_clean_within(value, if self.optimize { MAX_DEPTH } else { 1 })
    }

    fn is_clean_within(&self, value: Value, depth: u32) -> bool {
        let (func, bits) = (self.func, self.bits(value));
        let inst = match value.kind() {
            _ if bits == 64 => return true,
            ValueKind::Inst(inst) if depth > 0 => inst,
            kind => return matches!(kind, ValueKind::Const(_)),
        };
        let operand = |index| self.is_clean_within(func.operand(inst, index), depth - 1);
        match *func.op(inst) {
            Op::Load(_) => bits % 8 == 0,
            Op::ICmp(_) | Op::FCmp(_) | Op::Cast(CastOp::ZExt) => true,
            Op::Binary(BinaryOp::LShr | BinaryOp::UDiv | BinaryOp::URem) => true,
            Op::Binary(_) | Op::Cast(CastOp::SExt) if bits == 32 => true,
            Op::Binary(BinaryOp::And) => operand(1) || operand(0),
            Op::Binary(BinaryOp::Or | BinaryOp::Xor) => operand(1) && operand(0),
            Op::Select => bits == 32 || bits > 1 && operand(1) && operand(2),
            Op::Phi if func.incoming(inst).len() <= MAX_INPUTS => func.incoming(inst).all(|(input, _)| {
                let is_undefined = input.as_const().is_some_and(|input| self.cx.is_undefined(input));
                input == value || !is_undefined && self.is_clean_within(input, depth - 1)
            }),
            Op::Call(_) if bits == 32 => {
                use Intrinsic::*;
                let intrinsic = func.intrinsic(self.cx, inst);
                matches!(intrinsic, Some(SMin | SMax | UMin | UMax | Abs | Bswap | Ctpop | Ctlz | Cttz))
            }
            _ => false,
        }
    }

    /// A register that holds an integer zero-extended to 64 bits.
    pub(super) fn zero_extended(&mut self, value: Value) -> VReg {
        let reg = self.reg(value);
        if self.is_clean(value) { reg } else { self.zero_extend(reg, self.bits(value)) }
    }

    /// Clears all but the low `bits` of a register.
    pub(super) fn zero_extend(&mut self, value: VReg, bits: u32) -> VReg {
        match bits {
            8 => self.unary(Code::Movzx_r32_rm8, RegClass::Gpr32, value),
            16 => self.unary(Code::Movzx_r32_rm16, RegClass::Gpr32, value),
            32 => self.unary(Code::Mov_r32_rm32, RegClass::Gpr32, value),
            64 => value,
            ..32 => self.alu_imm(Alu::AND, RegClass::Gpr32, value, (1 << bits) - 1),
            _ => {
                let top = self.shift_imm(Shift::LEFT, RegClass::Gpr64, value, 64 - bits);
                self.shift_imm(Shift::RIGHT, RegClass::Gpr64, top, 64 - bits)
            }
        }
    }

    /// A register that holds an integer sign-extended to the width of `class`, which it must fit in.
    pub(super) fn sign_extended(&mut self, value: Value, class: RegClass) -> VReg {
        let bits = self.bits(value);
        if let Some(constant) = self.signed(value) {
            return self.f.int(if class == RegClass::Gpr32 { (constant as u32).into() } else { constant });
        }
        // A load is absorbed only by its own user: other callers extend an operand on an absorbed one's behalf.
        let is_own_operand = self.func.operands(self.current).first() == Some(&value);
        match sign_extension(bits, class) {
            Some(code) => {
                let source =
                    if is_own_operand { self.exact_source(value) } else { Source::Reg(self.reg(value)) };
                self.unary(code, class, source)
            }
            None if bits == 1 => {
                let bit = self.zero_extended(value);
                self.negate(class, bit)
            }
            None => {
                let reg = self.reg(value);
                self.sign_extend(reg, bits, class)
            }
        }
    }

    /// Copies bit `bits - 1` of a register up to the width of `class`.
    pub(super) fn sign_extend(&mut self, value: VReg, bits: u32, class: RegClass) -> VReg {
        if let Some(code) = sign_extension(bits, class) {
            return self.unary(code, class, value);
        }
        let spare = 8 * class.size() - bits;
        let top = self.shift_imm(Shift::LEFT, class, value, spare);
        self.shift_imm(Shift::RIGHT_SIGNED, class, top, spare)
    }

    /// A register that holds an integer extended to the width of its class, for an operation that reads it all.
    pub(super) fn widened(&mut self, value: Value, signed: bool) -> VReg {
        match self.bits(value) {
            32 | 64 => self.reg(value),
            bits if signed => self.sign_extended(value, integer_class(bits)),
            _ => self.zero_extended(value),
        }
    }
}

fn sign_extension(bits: u32, class: RegClass) -> Option<Code> {
    match bits {
        8 => Some(by_class(class, Code::Movsx_r32_rm8, Code::Movsx_r64_rm8)),
        16 => Some(by_class(class, Code::Movsx_r32_rm16, Code::Movsx_r64_rm16)),
        32 if class == RegClass::Gpr64 => Some(Code::Movsxd_r64_rm32),
        _ => None,
    }
}
