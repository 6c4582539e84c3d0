//! Changes the width or the number format of each lane.

use trueline_ir::CastOp;

use super::simd::{Regs, Simd, by_size};
use crate::features::Features;
use crate::layout::Packed;
use crate::mir::Code::{self, *};
use crate::mir::{RegClass, VReg};

/// The instructions that interleave the low, and the high, halves of two registers, by lane size.
pub const INTERLEAVE: [[Code; 2]; 4] = [
    [Punpcklbw_xmm_xmmm128, Punpckhbw_xmm_xmmm128],
    [Punpcklwd_xmm_xmmm128, Punpckhwd_xmm_xmmm128],
    [Punpckldq_xmm_xmmm128, Punpckhdq_xmm_xmmm128],
    [Punpcklqdq_xmm_xmmm128, Punpckhqdq_xmm_xmmm128],
];

/// What the upper bits of a lane are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fill {
    Zero,
    Sign,
    /// The lane is all zeros or all ones.
    Mask,
}

impl Simd<'_> {
    /// The layout of as many lanes as `layout` has, of another width. It is the caller's to know that
    /// they can be packed.
    pub fn relaid(&self, layout: Packed, lane_bytes: u32) -> Packed {
        Packed::new(layout.element, lane_bytes, layout.lanes, self.features).expect("the lanes fit")
    }

    /// Extends or truncates each lane.
    pub fn resize(&mut self, from: Packed, regs: Regs, lane_bytes: u32, fill: Fill) -> Regs {
        if lane_bytes == from.lane_bytes {
            return regs;
        }
        let (to, mut chunks) = (self.relaid(from, lane_bytes), self.chunks(from, &regs));
        if lane_bytes > from.lane_bytes && self.has(Features::SSE41) {
            let code = extension(from.lane_bytes, lane_bytes, fill != Fill::Zero);
            return self.spread(from, &chunks, to, self.has(Features::AVX2), |simd, source| {
                simd.unary(code, source)
            });
        }
        let (mut simd, mut size) = (self.at(false), from.lane_bytes);
        while size < lane_bytes {
            chunks = simd.double_lanes(&chunks, size, (2 * size * from.lanes).div_ceil(16) as usize, fill);
            size *= 2;
        }
        while size > lane_bytes {
            let halve = |pair: &[VReg]| simd.halve_lanes(size, pair[0], pair[pair.len() - 1], fill);
            chunks = chunks.chunks(2).map(halve).collect();
            size /= 2;
        }
        self.join(to, chunks)
    }

    /// Makes each register of `to` with `widen`, from a register that starts with the lanes it needs.
    fn spread(
        &mut self,
        from: Packed,
        chunks: &[VReg],
        to: Packed,
        has_ymm_form: bool,
        mut widen: impl FnMut(&mut Simd<'_>, VReg) -> VReg,
    ) -> Regs {
        let wide = to.is_wide() && has_ymm_form;
        let step = (if wide { 32 } else { 16 }) * from.lane_bytes / to.lane_bytes;
        let one_register = |start: u32| {
            let (chunk, skipped) = (chunks[start as usize / 16], (start % 16) as u8);
            let source = match skipped {
                0 => chunk,
                8 => self.at(false).unary_imm(Pshufd_xmm_xmmm128_imm8, chunk, 0b11_10_11_10),
                _ => self.at(false).shift(Psrldq_xmm_imm8, chunk, skipped),
            };
            widen(&mut self.at(wide), source)
        };
        let regs = (0..from.bytes()).step_by(step as usize).map(one_register).collect();
        if wide { regs } else { self.join(to, regs) }
    }

    fn double_lanes(&mut self, chunks: &[VReg], lane_bytes: u32, count: usize, fill: Fill) -> Regs {
        let mut doubled = Regs::new();
        for &chunk in chunks {
            let upper = match fill {
                Fill::Zero => self.zero(),
                Fill::Sign => self.sign_mask(lane_bytes, chunk),
                Fill::Mask => chunk,
            };
            let codes = by_size(lane_bytes, INTERLEAVE).into_iter().take(count - doubled.len());
            doubled.extend(codes.map(|code| self.binary(code, chunk, upper)));
        }
        doubled
    }

    /// The low half of each lane of `low`, then of `high`.
    pub fn halve_lanes(&mut self, lane_bytes: u32, low: VReg, high: VReg, fill: Fill) -> VReg {
        // The packing instructions saturate, so each lane is first brought into range.
        let (code, prepare): (Code, fn(&mut Self, VReg) -> VReg) = match (lane_bytes, fill) {
            (8, _) => return self.binary_imm(Shufps_xmm_xmmm128_imm8, low, high, 0b10_00_10_00),
            (4, Fill::Mask) => (Packssdw_xmm_xmmm128, |_, mask| mask),
            (_, Fill::Mask) => (Packsswb_xmm_xmmm128, |_, mask| mask),
            (4, _) if self.has(Features::SSE41) => {
                (Packusdw_xmm_xmmm128, |simd, it| simd.and_repeated(it, 4, 0xffff))
            }
            (4, _) => (Packssdw_xmm_xmmm128, |simd, dwords| {
                let raised = simd.shift(Pslld_xmm_imm8, dwords, 16);
                simd.shift(Psrad_xmm_imm8, raised, 16)
            }),
            _ => (Packuswb_xmm_xmmm128, |simd, words| simd.and_repeated(words, 2, 0xff)),
        };
        let first = prepare(self, low);
        let second = if high == low { first } else { prepare(self, high) };
        self.binary(code, first, second)
    }

    /// A conversion in which floats take part. The integers have at most 4 bytes.
    pub fn convert(&mut self, op: CastOp, from: Packed, regs: Regs, to: Packed) -> Regs {
        let dwords = self.relaid(from, 4);
        match (op, from.lane_bytes, to.lane_bytes) {
            (CastOp::FpExt, 2, _) => {
                self.widen_floats(from, &regs, to, |simd, it| simd.vex(VEX_Vcvtph2ps_xmm_xmmm64, &[it], 0))
            }
            (CastOp::FpExt, ..) => {
                self.widen_floats(from, &regs, to, |simd, it| simd.unary(Cvtps2pd_xmm_xmmm64, it))
            }
            (CastOp::FpTrunc, 4, _) => {
                /// Rounds as the control register says.
                const CURRENT_MODE: u8 = 4;
                self.narrow_floats(from, &regs, to, |simd, it| simd.floats_to_halves(it, CURRENT_MODE))
            }
            (CastOp::FpTrunc, ..) => {
                self.narrow_floats(from, &regs, to, |simd, it| simd.narrowing(Cvtpd2ps_xmm_xmmm128, it))
            }
            (CastOp::UiToFp, 4, _) => {
                // Both halves convert exactly, so only their sum is rounded.
                let low = self.map(from, false, [&regs], |simd, [it]| simd.and_repeated(it, 4, 0xffff));
                let high = self.map(from, true, [&regs], |simd, [it]| simd.shift(Psrld_xmm_imm8, it, 16));
                let [low, high] = [low, high].map(|half| self.convert(CastOp::SiToFp, from, half, to));
                let scale = if to.lane_bytes == 4 { 65536f32.to_bits().into() } else { 65536f64.to_bits() };
                self.map(to, false, [&low, &high], |simd, [low, high]| {
                    let scale = simd.repeated(to.lane_bytes, scale);
                    let high = simd.arithmetic(trueline_ir::BinaryOp::FMul, to.lane_bytes, high, scale);
                    simd.arithmetic(trueline_ir::BinaryOp::FAdd, to.lane_bytes, high, low)
                })
            }
            (CastOp::SiToFp | CastOp::UiToFp, _, float_bytes) => {
                let regs =
                    self.resize(from, regs, 4, if op == CastOp::SiToFp { Fill::Sign } else { Fill::Zero });
                match float_bytes {
                    4 => self.map(to, false, [&regs], |simd, [it]| simd.unary(Cvtdq2ps_xmm_xmmm128, it)),
                    _ => self.widen_floats(dwords, &regs, to, |simd, it| simd.unary(Cvtdq2pd_xmm_xmmm64, it)),
                }
            }
            (_, float_bytes, _) => {
                let regs = match float_bytes {
                    4 => self.map(from, false, [&regs], |simd, [it]| simd.unary(Cvttps2dq_xmm_xmmm128, it)),
                    _ => self.narrow_floats(from, &regs, dwords, |simd, it| {
                        simd.narrowing(Cvttpd2dq_xmm_xmmm128, it)
                    }),
                };
                self.resize(dwords, regs, to.lane_bytes, Fill::Zero)
            }
        }
    }

    fn widen_floats(
        &mut self,
        from: Packed,
        regs: &[VReg],
        to: Packed,
        widen: impl FnMut(&mut Simd<'_>, VReg) -> VReg,
    ) -> Regs {
        let chunks = self.chunks(from, regs);
        self.spread(from, &chunks, to, true, widen)
    }

    /// `narrow` makes half a register from a whole one.
    fn narrow_floats(
        &mut self,
        from: Packed,
        regs: &[VReg],
        to: Packed,
        narrow: impl Fn(&mut Simd<'_>, VReg) -> VReg,
    ) -> Regs {
        let halves: Regs = regs.iter().map(|&reg| narrow(&mut self.at(from.is_wide()), reg)).collect();
        if from.is_wide() || halves.len() == 1 {
            return self.join(to, halves);
        }
        halves.chunks(2).map(|pair| self.at(false).binary(Unpcklpd_xmm_xmmm128, pair[0], pair[1])).collect()
    }

    /// An instruction whose result is an xmm register even where its input is a ymm.
    pub fn narrowing(&mut self, code: Code, input: VReg) -> VReg {
        let result = self.f.new_vreg(RegClass::Vec128);
        self.inst(code).def(result).read(input).emit();
        result
    }

    pub fn floats_to_halves(&mut self, input: VReg, rounding: u8) -> VReg {
        let code = if self.wide { VEX_Vcvtps2ph_xmmm128_ymm_imm8 } else { VEX_Vcvtps2ph_xmmm64_xmm_imm8 };
        self.at(false).exactly(code, &[input], rounding)
    }
}

fn extension(from_bytes: u32, to_bytes: u32, signed: bool) -> Code {
    let codes = match (from_bytes, to_bytes) {
        (1, 2) => [Pmovzxbw_xmm_xmmm64, Pmovsxbw_xmm_xmmm64],
        (1, 4) => [Pmovzxbd_xmm_xmmm32, Pmovsxbd_xmm_xmmm32],
        (1, _) => [Pmovzxbq_xmm_xmmm16, Pmovsxbq_xmm_xmmm16],
        (2, 4) => [Pmovzxwd_xmm_xmmm64, Pmovsxwd_xmm_xmmm64],
        (2, _) => [Pmovzxwq_xmm_xmmm32, Pmovsxwq_xmm_xmmm32],
        _ => [Pmovzxdq_xmm_xmmm64, Pmovsxdq_xmm_xmmm64],
    };
    codes[usize::from(signed)]
}
