//! `float` and `double`, in SSE registers.

use trueline_ir::{BinaryOp, CastOp, FloatPredicate, Inst, Op, Type, Value};

use super::Selector;
use super::parts::integer_class;
use super::shapes::{Alu, Shift, Sse};
use crate::expand::native::SIGNALLING;
use crate::mir::{Address, Code, Condition, RegClass, VReg};

/// An operation on `float`, and the same on `double`.
#[derive(Clone, Copy)]
struct Scalar(Sse, Sse);

#[rustfmt::skip]
impl Scalar {
    const ADD: Self = Self(Sse(Code::Addss_xmm_xmmm32, Code::VEX_Vaddss_xmm_xmm_xmmm32), Sse(Code::Addsd_xmm_xmmm64, Code::VEX_Vaddsd_xmm_xmm_xmmm64));
    const SUB: Self = Self(Sse(Code::Subss_xmm_xmmm32, Code::VEX_Vsubss_xmm_xmm_xmmm32), Sse(Code::Subsd_xmm_xmmm64, Code::VEX_Vsubsd_xmm_xmm_xmmm64));
    const MUL: Self = Self(Sse(Code::Mulss_xmm_xmmm32, Code::VEX_Vmulss_xmm_xmm_xmmm32), Sse(Code::Mulsd_xmm_xmmm64, Code::VEX_Vmulsd_xmm_xmm_xmmm64));
    const DIV: Self = Self(Sse(Code::Divss_xmm_xmmm32, Code::VEX_Vdivss_xmm_xmm_xmmm32), Sse(Code::Divsd_xmm_xmmm64, Code::VEX_Vdivsd_xmm_xmm_xmmm64));
    const MIN: Self = Self(Sse(Code::Minss_xmm_xmmm32, Code::VEX_Vminss_xmm_xmm_xmmm32), Sse(Code::Minsd_xmm_xmmm64, Code::VEX_Vminsd_xmm_xmm_xmmm64));
    const MAX: Self = Self(Sse(Code::Maxss_xmm_xmmm32, Code::VEX_Vmaxss_xmm_xmm_xmmm32), Sse(Code::Maxsd_xmm_xmmm64, Code::VEX_Vmaxsd_xmm_xmm_xmmm64));
    const SQRT: Self = Self(Sse(Code::Sqrtss_xmm_xmmm32, Code::VEX_Vsqrtss_xmm_xmm_xmmm32), Sse(Code::Sqrtsd_xmm_xmmm64, Code::VEX_Vsqrtsd_xmm_xmm_xmmm64));
    const COMPARE: Self = Self(Sse(Code::Ucomiss_xmm_xmmm32, Code::VEX_Vucomiss_xmm_xmmm32), Sse(Code::Ucomisd_xmm_xmmm64, Code::VEX_Vucomisd_xmm_xmmm64));
    const COMPARE_SIGNALLING: Self = Self(Sse(Code::Comiss_xmm_xmmm32, Code::VEX_Vcomiss_xmm_xmmm32), Sse(Code::Comisd_xmm_xmmm64, Code::VEX_Vcomisd_xmm_xmmm64));
    const MASK: Self = Self(Sse(Code::Cmpss_xmm_xmmm32_imm8, Code::VEX_Vcmpss_xmm_xmm_xmmm32_imm8), Sse(Code::Cmpsd_xmm_xmmm64_imm8, Code::VEX_Vcmpsd_xmm_xmm_xmmm64_imm8));
    const TO_OTHER: Self = Self(Sse(Code::Cvtss2sd_xmm_xmmm32, Code::VEX_Vcvtss2sd_xmm_xmm_xmmm32), Sse(Code::Cvtsd2ss_xmm_xmmm64, Code::VEX_Vcvtsd2ss_xmm_xmm_xmmm64));
    const FROM_I32: Self = Self(Sse(Code::Cvtsi2ss_xmm_rm32, Code::VEX_Vcvtsi2ss_xmm_xmm_rm32), Sse(Code::Cvtsi2sd_xmm_rm32, Code::VEX_Vcvtsi2sd_xmm_xmm_rm32));
    const FROM_I64: Self = Self(Sse(Code::Cvtsi2ss_xmm_rm64, Code::VEX_Vcvtsi2ss_xmm_xmm_rm64), Sse(Code::Cvtsi2sd_xmm_rm64, Code::VEX_Vcvtsi2sd_xmm_xmm_rm64));
    const TO_I32: Self = Self(Sse(Code::Cvttss2si_r32_xmmm32, Code::VEX_Vcvttss2si_r32_xmmm32), Sse(Code::Cvttsd2si_r32_xmmm64, Code::VEX_Vcvttsd2si_r32_xmmm64));
    const TO_I64: Self = Self(Sse(Code::Cvttss2si_r64_xmmm32, Code::VEX_Vcvttss2si_r64_xmmm32), Sse(Code::Cvttsd2si_r64_xmmm64, Code::VEX_Vcvttsd2si_r64_xmmm64));
    const ROUND_TO_I64: Self = Self(Sse(Code::Cvtss2si_r64_xmmm32, Code::VEX_Vcvtss2si_r64_xmmm32), Sse(Code::Cvtsd2si_r64_xmmm64, Code::VEX_Vcvtsd2si_r64_xmmm64));

    fn of(self, class: RegClass) -> Sse {
        if class == RegClass::Vec32 { self.0 } else { self.1 }
    }
}

const AND: Sse = Sse(Code::Andps_xmm_xmmm128, Code::VEX_Vandps_xmm_xmm_xmmm128);
const XOR: Sse = Sse(Code::Xorps_xmm_xmmm128, Code::VEX_Vxorps_xmm_xmm_xmmm128);

fn float_class(ty: Type) -> RegClass {
    if ty == Type::F32 { RegClass::Vec32 } else { RegClass::Vec64 }
}

fn bytes_of(class: RegClass, number: f64) -> Vec<u8> {
    if class == RegClass::Vec32 { (number as f32).to_le_bytes().into() } else { number.to_le_bytes().into() }
}

/// What `ucomisd` or `fucomip` leaves in the flags when a predicate holds, and whether its operands have to
/// change places for that. `None` for the two predicates that look at no operand.
fn flags_for(predicate: FloatPredicate) -> Option<(Condition, bool)> {
    use FloatPredicate::*;
    Some(match predicate {
        False | True => return None,
        Oeq => (Condition::OrderedEqual, false),
        Une => (Condition::UnorderedOrNotEqual, false),
        One => (Condition::NotEqual, false),
        Ueq => (Condition::Equal, false),
        Ord => (Condition::NoParity, false),
        Uno => (Condition::Parity, false),
        Ogt | Olt => (Condition::Above, predicate == Olt),
        Oge | Ole => (Condition::AboveOrEqual, predicate == Ole),
        Ult | Ugt => (Condition::Below, predicate == Ugt),
        Ule | Uge => (Condition::BelowOrEqual, predicate == Uge),
    })
}

impl Selector<'_> {
    pub(super) fn select_float(&mut self, inst: Inst, op: BinaryOp) {
        let [mut left, mut right] = self.func.operand_array(inst);
        if op.is_commutative() && (left.is_const() || self.absorbable_load(left).is_some()) {
            (left, right) = (right, left);
        }
        let op = match op {
            BinaryOp::FAdd => Scalar::ADD,
            BinaryOp::FSub => Scalar::SUB,
            BinaryOp::FMul => Scalar::MUL,
            _ => Scalar::DIV,
        };
        let (class, left, right) = (float_class(self.type_of(left)), self.reg(left), self.source(right));
        let result = self.sse(op.of(class), class, left, right);
        self.define(inst, result);
    }

    pub(super) fn select_negation(&mut self, inst: Inst) {
        let value = self.func.operand(inst, 0);
        if self.type_of(value) == Type::F80 {
            return self.select_x87_unary(inst, Code::Fchs, value);
        }
        let class = float_class(self.type_of(value));
        let (value, sign) = (self.reg(value), self.float_constant(class, -0.0));
        let result = self.sse(XOR, class, value, sign);
        self.define(inst, result);
    }

    pub(super) fn magnitude(&mut self, value: Value) -> VReg {
        let class = float_class(self.type_of(value));
        let all_but_sign: Vec<u8> = bytes_of(class, -0.0).iter().map(|byte| !byte).collect();
        let (value, mask) = (self.reg(value), self.f.vector_constant(class, &all_but_sign));
        self.sse(AND, class, value, mask)
    }

    pub(super) fn copy_sign(&mut self, magnitude: Value, sign: Value) -> VReg {
        let class = float_class(self.type_of(sign));
        let (mask, sign, magnitude) = (self.float_constant(class, -0.0), self.reg(sign), self.reg(magnitude));
        self.blend(class, mask, sign, magnitude)
    }

    pub(super) fn square_root(&mut self, value: Value) -> VReg {
        let (class, value) = (float_class(self.type_of(value)), self.reg(value));
        self.sse(Scalar::SQRT.of(class), class, value, value)
    }

    /// Rounds in the current mode.
    pub(super) fn round_to_integer(&mut self, value: Value) -> VReg {
        let (class, value) = (float_class(self.type_of(value)), self.reg(value));
        self.unary(self.sse_code(Scalar::ROUND_TO_I64.of(class)), RegClass::Gpr64, value)
    }

    fn float_constant(&mut self, class: RegClass, number: f64) -> VReg {
        self.f.vector_constant(class, &bytes_of(class, number))
    }

    pub(super) fn compare_floats(
        &mut self,
        inst: Inst,
        predicate: FloatPredicate,
        absorbs: bool,
    ) -> Condition {
        let ([left, right], signals) =
            (self.func.operand_array(inst), self.func.flags(inst).contains(SIGNALLING));
        let Some((condition, is_swapped)) = flags_for(predicate) else {
            let zero = self.f.int(0);
            self.compare_imm(32, zero, 0);
            return if predicate == FloatPredicate::True { Condition::Equal } else { Condition::NotEqual };
        };
        let (left, right) = if is_swapped { (right, left) } else { (left, right) };
        if self.type_of(left) == Type::F80 {
            self.compare_x87([left, right], signals, absorbs);
        } else {
            let op = if signals { Scalar::COMPARE_SIGNALLING } else { Scalar::COMPARE };
            let code = self.sse_code(op.of(float_class(self.type_of(left))));
            let (left, right) = (self.reg(left), self.operand_of_comparison(right, absorbs));
            self.f.inst(code).read(left).source(right).emit();
        }
        condition
    }

    /// A choice between floats by a comparison of their own type, which stays in the vector registers.
    pub(super) fn choose_float_by_float(
        &mut self,
        condition: Value,
        if_true: Value,
        if_false: Value,
    ) -> Option<VReg> {
        use FloatPredicate::*;
        let ty = Some(self.type_of(if_true)).filter(|&ty| ty == Type::F32 || ty == Type::F64)?;
        let comparison = condition.as_inst().filter(|&inst| self.is_local(inst) && !self.is_strict)?;
        let Op::FCmp(predicate) = *self.func.op(comparison) else { return None };
        let [left, right] =
            Some(self.func.operand_array(comparison)).filter(|&[left, _]| self.type_of(left) == ty)?;
        // The instructions have only the ordered tests, and only those for less.
        let (predicate, if_true, if_false) = if predicate > Ord {
            (predicate.inverse(), if_false, if_true)
        } else {
            (predicate, if_true, if_false)
        };
        let (test, left, right) = match predicate {
            Oeq => (0, left, right),
            Olt => (1, left, right),
            Ogt => (1, right, left),
            Ole => (2, left, right),
            Oge => (2, right, left),
            Ord => (7, left, right),
            _ => return None,
        };
        let extreme = match test {
            1 if (if_true, if_false) == (left, right) => Some(Scalar::MIN),
            1 if (if_true, if_false) == (right, left) => Some(Scalar::MAX),
            _ => None,
        };
        let (class, [left, right, if_true, if_false]) =
            (float_class(ty), [left, right, if_true, if_false].map(|value| self.reg(value)));
        if let Some(op) = extreme {
            return Some(self.sse(op.of(class), class, if_true, if_false));
        }
        let mask = self.f.new_vreg(class);
        self.start_sse(Scalar::MASK.of(class), mask, left, right).imm(test).emit();
        Some(self.blend(class, mask, if_true, if_false))
    }

    pub(super) fn convert_float(&mut self, op: CastOp, value: Value, to: Type) -> VReg {
        match op {
            CastOp::SiToFp | CastOp::UiToFp => {
                self.integer_to_float(value, op == CastOp::SiToFp, float_class(to))
            }
            CastOp::FpToSi | CastOp::FpToUi => {
                self.float_to_integer(value, op == CastOp::FpToSi, to.int_bits().unwrap_or(64))
            }
            _ => {
                let (from, value) = (float_class(self.type_of(value)), self.reg(value));
                self.sse(Scalar::TO_OTHER.of(from), float_class(to), value, value)
            }
        }
    }

    fn integer_to_float(&mut self, value: Value, signed: bool, class: RegClass) -> VReg {
        // The conversion keeps the rest of its register, so starting from zero ends a false dependence.
        let (bits, zero) = (self.bits(value), self.zero(class));
        if signed || bits < 64 {
            let op = if bits + u32::from(!signed) <= 32 { Scalar::FROM_I32 } else { Scalar::FROM_I64 };
            let value = if signed { self.widened(value, true) } else { self.zero_extended(value) };
            return self.sse(op.of(class), class, zero, value);
        }
        // A number with its top bit set is halved, keeping its last bit for the rounding, and then doubled.
        let value = self.reg(value);
        let is_large = self.shift_imm(Shift::RIGHT, RegClass::Gpr64, value, 63);
        let last_bit = self.alu(Alu::AND, RegClass::Gpr32, is_large, value);
        let shifted = self.shift(Shift::RIGHT, RegClass::Gpr64, value, is_large);
        let small = self.alu(Alu::OR, RegClass::Gpr64, shifted, last_bit);
        let converted = self.sse(Scalar::FROM_I64.of(class), class, zero, small);
        let factor = self.pick_constant(&[bytes_of(class, 1.0), bytes_of(class, 2.0)].concat(), is_large);
        self.sse(Scalar::MUL.of(class), class, converted, factor)
    }

    /// The first half of `pair` if `index` is 0, and the second if it is 1.
    pub(super) fn pick_constant(&mut self, pair: &[u8], index: VReg) -> Address {
        let table = self.f.pool_constant(pair);
        Address::base(self.f.address_of(table, 0)).indexed(index, pair.len() as u8 / 2)
    }

    fn float_to_integer(&mut self, value: Value, signed: bool, bits: u32) -> VReg {
        let (from, value) = (float_class(self.type_of(value)), self.reg(value));
        let class = integer_class(bits + u32::from(!signed));
        let code =
            self.sse_code(if class == RegClass::Gpr32 { Scalar::TO_I32 } else { Scalar::TO_I64 }.of(from));
        if signed || bits < 64 {
            return self.unary(code, class, value);
        }
        // From 2^63 on, that much is taken off and comes back as the top bit. No step raises a false exception.
        let limit = self.float_constant(from, 2f64.powi(63));
        let compare = self.sse_code(Scalar::COMPARE.of(from));
        self.f.inst(compare).read(value).read(limit).emit();
        let is_large = self.set_if(Condition::AboveOrEqual);
        let removed =
            self.pick_constant(&[bytes_of(from, 0.0), bytes_of(from, 2f64.powi(63))].concat(), is_large);
        let rest = self.sse(Scalar::SUB.of(from), from, value, removed);
        let rest = self.unary(code, class, rest);
        let top_bit = self.shift_imm(Shift::LEFT, class, is_large, 63);
        self.alu(Alu::XOR, class, rest, top_bit)
    }
}
