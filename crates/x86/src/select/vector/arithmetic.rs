//! Arithmetic and comparisons on the lanes of one register.

use trueline_ir::{BinaryOp, FloatPredicate, IntPredicate, Intrinsic};

use super::simd::{Simd, by_size};
use crate::features::Features;
use crate::mir::Code::{self, *};
use crate::mir::VReg;

/// The immediates of `pshufd` that copy the high dword of each qword over the low, and that swap them.
const HIGH_DWORDS: u8 = 0b11_11_01_01;
const SWAPPED_DWORDS: u8 = 0b10_11_00_01;

/// How far to shift.
#[derive(Clone, Copy)]
pub enum Amount {
    Constant(u8),
    /// The low qword of a register, for all lanes.
    Uniform(VReg),
    /// One for each lane, which needs AVX2.
    PerLane(VReg),
}

/// The instruction for a shift of 2-, 4- or 8-byte lanes, by an immediate and by a register.
pub fn shift_codes(op: BinaryOp, lane_bytes: u32) -> (Code, Code) {
    match (op, lane_bytes) {
        (BinaryOp::Shl, 2) => (Psllw_xmm_imm8, Psllw_xmm_xmmm128),
        (BinaryOp::Shl, 4) => (Pslld_xmm_imm8, Pslld_xmm_xmmm128),
        (BinaryOp::Shl, _) => (Psllq_xmm_imm8, Psllq_xmm_xmmm128),
        (BinaryOp::LShr, 2) => (Psrlw_xmm_imm8, Psrlw_xmm_xmmm128),
        (BinaryOp::LShr, 4) => (Psrld_xmm_imm8, Psrld_xmm_xmmm128),
        (BinaryOp::LShr, _) => (Psrlq_xmm_imm8, Psrlq_xmm_xmmm128),
        (_, 2) => (Psraw_xmm_imm8, Psraw_xmm_xmmm128),
        _ => (Psrad_xmm_imm8, Psrad_xmm_xmmm128),
    }
}

impl Simd<'_> {
    /// Any operation but a shift or an integer division.
    pub fn arithmetic(&mut self, op: BinaryOp, lane_bytes: u32, left: VReg, right: VReg) -> VReg {
        let float = |single, double| if lane_bytes == 4 { single } else { double };
        let code = match op {
            BinaryOp::And => return self.and(left, right),
            BinaryOp::Or => return self.or(left, right),
            BinaryOp::Xor => return self.xor(left, right),
            BinaryOp::Mul => return self.multiply(lane_bytes, left, right),
            BinaryOp::Add => by_size(
                lane_bytes,
                [Paddb_xmm_xmmm128, Paddw_xmm_xmmm128, Paddd_xmm_xmmm128, Paddq_xmm_xmmm128],
            ),
            BinaryOp::Sub => by_size(
                lane_bytes,
                [Psubb_xmm_xmmm128, Psubw_xmm_xmmm128, Psubd_xmm_xmmm128, Psubq_xmm_xmmm128],
            ),
            BinaryOp::FAdd => float(Addps_xmm_xmmm128, Addpd_xmm_xmmm128),
            BinaryOp::FSub => float(Subps_xmm_xmmm128, Subpd_xmm_xmmm128),
            BinaryOp::FMul => float(Mulps_xmm_xmmm128, Mulpd_xmm_xmmm128),
            BinaryOp::FDiv => float(Divps_xmm_xmmm128, Divpd_xmm_xmmm128),
            _ => unreachable!("`{}` on vectors is expanded", op.keyword()),
        };
        self.binary(code, left, right)
    }

    fn multiply(&mut self, lane_bytes: u32, left: VReg, right: VReg) -> VReg {
        match lane_bytes {
            1 => {
                // The odd bytes' products land in place if one factor is moved down and the other is not.
                let even = self.binary(Pmullw_xmm_xmmm128, left, right);
                let (low, high) = (self.shift(Psrlw_xmm_imm8, left, 8), self.and_repeated(right, 2, 0xff00));
                let (even, odd) =
                    (self.and_repeated(even, 2, 0xff), self.binary(Pmullw_xmm_xmmm128, low, high));
                self.or(even, odd)
            }
            2 => self.binary(Pmullw_xmm_xmmm128, left, right),
            4 if self.has(Features::SSE41) => self.binary(Pmulld_xmm_xmmm128, left, right),
            4 => {
                let odd = [left, right].map(|factor| self.high_dwords(factor));
                let [even, odd] = [[left, right], odd].map(|[left, right]| {
                    let products = self.binary(Pmuludq_xmm_xmmm128, left, right);
                    self.unary_imm(Pshufd_xmm_xmmm128_imm8, products, 0b10_00)
                });
                self.binary(Punpckldq_xmm_xmmm128, even, odd)
            }
            _ => {
                let [first, second] = [(left, right), (right, left)].map(|(high, low)| {
                    let high = self.high_dwords(high);
                    self.binary(Pmuludq_xmm_xmmm128, high, low)
                });
                let cross = self.binary(Paddq_xmm_xmmm128, first, second);
                let (cross, low) =
                    (self.shift(Psllq_xmm_imm8, cross, 32), self.binary(Pmuludq_xmm_xmmm128, left, right));
                self.binary(Paddq_xmm_xmmm128, low, cross)
            }
        }
    }

    fn high_dwords(&mut self, input: VReg) -> VReg {
        self.unary_imm(Pshufd_xmm_xmmm128_imm8, input, HIGH_DWORDS)
    }

    pub fn shift_lanes(&mut self, op: BinaryOp, lane_bytes: u32, input: VReg, amount: Amount) -> VReg {
        match (op, lane_bytes, amount) {
            (BinaryOp::AShr, _, Amount::Constant(amount)) if u32::from(amount) == 8 * lane_bytes - 1 => {
                self.sign_mask(lane_bytes, input)
            }
            (BinaryOp::AShr, 1 | 8, _) => {
                // Shifting the complement of a negative number brings in what complements to ones.
                let sign = self.sign_mask(lane_bytes, input);
                let magnitude = self.xor(input, sign);
                let shifted = self.shift_lanes(BinaryOp::LShr, lane_bytes, magnitude, amount);
                self.xor(shifted, sign)
            }
            (_, 1, Amount::Constant(amount)) => {
                let words = self.shift(shift_codes(op, 2).0, input, amount);
                let kept = if op == BinaryOp::Shl { u8::unbounded_shl } else { u8::unbounded_shr };
                self.and_repeated(words, 1, kept(0xff, amount.into()).into())
            }
            (.., Amount::Constant(amount)) => self.shift(shift_codes(op, lane_bytes).0, input, amount),
            (.., Amount::Uniform(count)) => self.binary(shift_codes(op, lane_bytes).1, input, count),
            (.., Amount::PerLane(counts)) => {
                let code = match (op, lane_bytes) {
                    (BinaryOp::Shl, 4) => VEX_Vpsllvd_xmm_xmm_xmmm128,
                    (BinaryOp::Shl, _) => VEX_Vpsllvq_xmm_xmm_xmmm128,
                    (BinaryOp::LShr, 4) => VEX_Vpsrlvd_xmm_xmm_xmmm128,
                    (BinaryOp::LShr, _) => VEX_Vpsrlvq_xmm_xmm_xmmm128,
                    _ => VEX_Vpsravd_xmm_xmm_xmmm128,
                };
                self.vex(code, &[input, counts], 0)
            }
        }
    }

    /// All ones in the negative lanes.
    pub fn sign_mask(&mut self, lane_bytes: u32, input: VReg) -> VReg {
        match lane_bytes {
            2 => self.shift(Psraw_xmm_imm8, input, 15),
            4 => self.shift(Psrad_xmm_imm8, input, 31),
            8 if !self.has(Features::SSE42) => {
                let high = self.high_dwords(input);
                self.sign_mask(4, high)
            }
            _ => {
                let zero = self.zero();
                self.greater(lane_bytes, zero, input)
            }
        }
    }

    pub fn compare(&mut self, predicate: IntPredicate, lane_bytes: u32, left: VReg, right: VReg) -> VReg {
        use IntPredicate::*;
        match (predicate, self.extremum_code(Intrinsic::UMin, lane_bytes)) {
            (Eq, _) => self.equal(lane_bytes, left, right),
            (Sgt, _) => self.greater(lane_bytes, left, right),
            (Slt | Ult | Uge, _) => self.compare(predicate.swapped(), lane_bytes, right, left),
            (Ule, Some(minimum)) => {
                let least = self.binary(minimum, left, right);
                self.equal(lane_bytes, least, left)
            }
            (Ugt, _) => {
                let sign = self.repeated(lane_bytes, 1 << (8 * lane_bytes - 1));
                let [left, right] = [left, right].map(|operand| self.xor(operand, sign));
                self.greater(lane_bytes, left, right)
            }
            (Ne | Sge | Sle | Ule, _) => {
                let inverse = self.compare(predicate.inverse(), lane_bytes, left, right);
                self.not(inverse)
            }
        }
    }

    fn equal(&mut self, lane_bytes: u32, left: VReg, right: VReg) -> VReg {
        if lane_bytes == 8 && !self.has(Features::SSE41) {
            let halves = self.equal(4, left, right);
            let others = self.unary_imm(Pshufd_xmm_xmmm128_imm8, halves, SWAPPED_DWORDS);
            return self.and(halves, others);
        }
        let codes = [Pcmpeqb_xmm_xmmm128, Pcmpeqw_xmm_xmmm128, Pcmpeqd_xmm_xmmm128, Pcmpeqq_xmm_xmmm128];
        self.binary(by_size(lane_bytes, codes), left, right)
    }

    fn greater(&mut self, lane_bytes: u32, left: VReg, right: VReg) -> VReg {
        if lane_bytes == 8 && !self.has(Features::SSE42) {
            // Where the high dwords tie, the borrow of the low ones fills the high dword of the difference.
            let (difference, tie) = (self.binary(Psubq_xmm_xmmm128, right, left), self.equal(4, left, right));
            let (by_low, by_high) = (self.and(difference, tie), self.greater(4, left, right));
            let either = self.or(by_low, by_high);
            return self.high_dwords(either);
        }
        let codes = [Pcmpgtb_xmm_xmmm128, Pcmpgtw_xmm_xmmm128, Pcmpgtd_xmm_xmmm128, Pcmpgtq_xmm_xmmm128];
        self.binary(by_size(lane_bytes, codes), left, right)
    }

    pub fn compare_floats(
        &mut self,
        predicate: FloatPredicate,
        lane_bytes: u32,
        left: VReg,
        right: VReg,
    ) -> VReg {
        use FloatPredicate::*;
        let has_avx = self.has(Features::AVX);
        let test = match predicate {
            False => return self.zero(),
            True => return self.repeated(1, 0xff),
            Ogt | Oge | Ult | Ule => {
                return self.compare_floats(predicate.swapped(), lane_bytes, right, left);
            }
            Oeq => 0,
            Olt => 1,
            Ole => 2,
            Uno => 3,
            Une => 4,
            Uge => 5,
            Ugt => 6,
            Ord => 7,
            Ueq if has_avx => 8,
            One if has_avx => 12,
            Ueq | One => {
                let both = if predicate == Ueq { [Uno, Oeq] } else { [Ord, Une] };
                let [first, second] =
                    both.map(|predicate| self.compare_floats(predicate, lane_bytes, left, right));
                return if predicate == Ueq { self.or(first, second) } else { self.and(first, second) };
            }
        };
        let code = if lane_bytes == 4 { Cmpps_xmm_xmmm128_imm8 } else { Cmppd_xmm_xmmm128_imm8 };
        self.binary_imm(code, left, right, test)
    }

    fn extremum_code(&self, intrinsic: Intrinsic, lane_bytes: u32) -> Option<Code> {
        let (codes, baseline_bytes) = match intrinsic {
            Intrinsic::SMin => ([Pminsb_xmm_xmmm128, Pminsw_xmm_xmmm128, Pminsd_xmm_xmmm128], 2),
            Intrinsic::SMax => ([Pmaxsb_xmm_xmmm128, Pmaxsw_xmm_xmmm128, Pmaxsd_xmm_xmmm128], 2),
            Intrinsic::UMin => ([Pminub_xmm_xmmm128, Pminuw_xmm_xmmm128, Pminud_xmm_xmmm128], 1),
            _ => ([Pmaxub_xmm_xmmm128, Pmaxuw_xmm_xmmm128, Pmaxud_xmm_xmmm128], 1),
        };
        (lane_bytes == baseline_bytes || lane_bytes < 8 && self.has(Features::SSE41))
            .then(|| by_size(lane_bytes, codes))
    }

    /// Minimum, maximum, and saturating addition and subtraction.
    pub fn bounded(&mut self, intrinsic: Intrinsic, lane_bytes: u32, left: VReg, right: VReg) -> VReg {
        use Intrinsic::*;
        let code = match intrinsic {
            SAddSat => Some(by_size(lane_bytes, [Paddsb_xmm_xmmm128, Paddsw_xmm_xmmm128])),
            UAddSat => Some(by_size(lane_bytes, [Paddusb_xmm_xmmm128, Paddusw_xmm_xmmm128])),
            SSubSat => Some(by_size(lane_bytes, [Psubsb_xmm_xmmm128, Psubsw_xmm_xmmm128])),
            USubSat => Some(by_size(lane_bytes, [Psubusb_xmm_xmmm128, Psubusw_xmm_xmmm128])),
            _ => self.extremum_code(intrinsic, lane_bytes),
        };
        if let Some(code) = code {
            return self.binary(code, left, right);
        }
        let predicate = if matches!(intrinsic, SMin | SMax) { IntPredicate::Sgt } else { IntPredicate::Ugt };
        let is_greater = self.compare(predicate, lane_bytes, left, right);
        let [taken, kept] = if matches!(intrinsic, SMax | UMax) { [left, right] } else { [right, left] };
        self.blend(lane_bytes, is_greater, taken, kept)
    }

    pub fn absolute(&mut self, lane_bytes: u32, input: VReg) -> VReg {
        if self.has(Features::SSSE3) {
            return self.unary(
                by_size(lane_bytes, [Pabsb_xmm_xmmm128, Pabsw_xmm_xmmm128, Pabsd_xmm_xmmm128]),
                input,
            );
        }
        let sign = self.sign_mask(lane_bytes, input);
        let flipped = self.xor(input, sign);
        self.arithmetic(BinaryOp::Sub, lane_bytes, flipped, sign)
    }
}
