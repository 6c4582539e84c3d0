//! Emits SSE instructions by their legacy codes, in the VEX form wherever AVX is available.

use iced_x86::EncodingKind;
use smallvec::SmallVec;

use crate::features::Features;
use crate::layout::Packed;
use crate::mir::{Code, Function, InstBuilder, PReg, Recipe, RegClass, VReg};

/// The registers of a vector, lowest lanes first.
pub type Regs = SmallVec<[VReg; 4]>;

/// Emits instructions on registers of one width.
pub struct Simd<'a> {
    pub f: &'a mut Function,
    pub features: Features,
    /// Whether the registers are ymm.
    pub wide: bool,
}

/// The entry of a table for lanes of 1, 2, 4 and 8 bytes, or for the first few of those.
pub fn by_size<T: Copy, const N: usize>(lane_bytes: u32, table: [T; N]) -> T {
    table[lane_bytes.ilog2() as usize]
}

/// iced lists the VEX forms of an instruction, xmm first, right after its one or two legacy forms.
fn vex_form(legacy: Code, wide: bool) -> Code {
    use Code::*;
    let after = |distance| Code::try_from(legacy as usize + distance).expect("a VEX form follows");
    let is_second_of_two = matches!(
        legacy,
        Movq_xmm_rm64
            | Movq_rm64_xmm
            | Pextrq_rm64_xmm_imm8
            | Pinsrq_xmm_rm64_imm8
            | Cvtss2si_r64_xmmm32
            | Cvtsd2si_r64_xmmm64
            | Cvttss2si_r64_xmmm32
            | Cvttsd2si_r64_xmmm64
            | Comisd_xmm_xmmm64
    );
    let forms = if is_second_of_two || after(1).encoding() == EncodingKind::Legacy { 2 } else { 1 };
    let vex = after(forms << usize::from(wide));
    debug_assert!(
        format!("{vex:?}")
            .to_lowercase()
            .starts_with(&format!("vex_v{:?}_", legacy.mnemonic()).to_lowercase()),
        "{legacy:?} is not {vex:?}"
    );
    vex
}

impl Simd<'_> {
    pub fn has(&self, features: Features) -> bool {
        self.features.contains(features)
    }

    /// An emitter for xmm registers, or for ymm if `wide`.
    pub fn at(&mut self, wide: bool) -> Simd<'_> {
        Simd { f: self.f, features: self.features, wide }
    }

    pub fn class(&self) -> RegClass {
        if self.wide { RegClass::Vec256 } else { RegClass::Vec128 }
    }

    pub fn fresh(&mut self) -> VReg {
        self.f.new_vreg(self.class())
    }

    /// Starts an instruction whose operands are the same in both encodings.
    pub fn inst(&mut self, legacy: Code) -> InstBuilder<'_> {
        let code = if self.has(Features::AVX) { vex_form(legacy, self.wide) } else { legacy };
        self.f.inst(code)
    }

    /// An instruction that only writes its destination.
    pub fn unary(&mut self, code: Code, input: VReg) -> VReg {
        self.unary_imm(code, input, 0)
    }

    pub fn unary_imm(&mut self, code: Code, input: VReg, imm: u8) -> VReg {
        let result = self.fresh();
        self.inst(code).def(result).read(input).imm(imm.into()).emit();
        result
    }

    /// An instruction whose legacy form overwrites its first input.
    pub fn binary(&mut self, code: Code, left: VReg, right: VReg) -> VReg {
        self.binary_imm(code, left, right, 0)
    }

    pub fn binary_imm(&mut self, code: Code, left: VReg, right: VReg, imm: u8) -> VReg {
        let result = self.fresh();
        self.updating(code, result, left).read(right).imm(imm.into()).emit();
        result
    }

    /// A shift by an immediate.
    pub fn shift(&mut self, code: Code, input: VReg, amount: u8) -> VReg {
        let result = self.fresh();
        self.updating(code, result, input).imm(amount.into()).emit();
        result
    }

    fn updating(&mut self, code: Code, result: VReg, input: VReg) -> InstBuilder<'_> {
        match self.has(Features::AVX) {
            true => self.inst(code).def(result).read(input),
            false => self.inst(code).modify(result, input),
        }
    }

    /// An instruction that has only VEX forms, given by the one for xmm.
    pub fn vex(&mut self, xmm: Code, inputs: &[VReg], imm: u8) -> VReg {
        self.exactly(self.sized(xmm), inputs, imm)
    }

    /// The form of a VEX instruction for our registers, from the one for xmm.
    pub fn sized(&self, xmm: Code) -> Code {
        Code::try_from(xmm as usize + usize::from(self.wide)).expect("the ymm form follows")
    }

    /// The instruction `code` itself, which only writes its destination.
    pub fn exactly(&mut self, code: Code, inputs: &[VReg], imm: u8) -> VReg {
        let result = self.fresh();
        let inst = inputs.iter().fold(self.f.inst(code).def(result), |inst, &input| inst.read(input));
        inst.imm(imm.into()).emit();
        result
    }

    /// An instruction from a vector register to a general one.
    pub fn general(&mut self, code: Code, class: RegClass, input: VReg, imm: u8) -> VReg {
        let result = self.f.new_vreg(class);
        self.inst(code).def(result).read(input).imm(imm.into()).emit();
        result
    }

    /// The low 4 bytes of a general register, or 8 for a larger `size`, with zeros above.
    pub fn vector_of(&mut self, general: VReg, size: u32) -> VReg {
        self.at(false).unary(if size > 4 { Code::Movq_xmm_rm64 } else { Code::Movd_xmm_rm32 }, general)
    }

    /// The low 4 bytes of a vector register, or 8 for a larger `size`.
    pub fn low_bits(&mut self, vector: VReg, size: u32) -> VReg {
        match size > 4 {
            true => self.at(false).general(Code::Movq_rm64_xmm, RegClass::Gpr64, vector, 0),
            false => self.at(false).general(Code::Movd_rm32_xmm, RegClass::Gpr32, vector, 0),
        }
    }

    pub fn zero(&mut self) -> VReg {
        self.f.constant(self.class(), Recipe::Int(0))
    }

    /// A constant with the same 16 bytes in each half.
    pub fn pattern(&mut self, byte: impl Fn(usize) -> u8) -> VReg {
        let bytes: [u8; 32] = std::array::from_fn(|position| byte(position % 16));
        self.f.vector_constant(self.class(), &bytes[..self.class().size() as usize])
    }

    /// A constant with `value` in each lane.
    pub fn repeated(&mut self, lane_bytes: u32, value: u64) -> VReg {
        self.pattern(|position| value.to_le_bytes()[position % lane_bytes as usize])
    }

    pub fn and(&mut self, left: VReg, right: VReg) -> VReg {
        self.bitwise([Code::Pand_xmm_xmmm128, Code::Andps_xmm_xmmm128], left, right)
    }

    /// `!left & right`
    pub fn and_not(&mut self, left: VReg, right: VReg) -> VReg {
        self.bitwise([Code::Pandn_xmm_xmmm128, Code::Andnps_xmm_xmmm128], left, right)
    }

    pub fn or(&mut self, left: VReg, right: VReg) -> VReg {
        self.bitwise([Code::Por_xmm_xmmm128, Code::Orps_xmm_xmmm128], left, right)
    }

    pub fn xor(&mut self, left: VReg, right: VReg) -> VReg {
        self.bitwise([Code::Pxor_xmm_xmmm128, Code::Xorps_xmm_xmmm128], left, right)
    }

    pub fn not(&mut self, input: VReg) -> VReg {
        let ones = self.repeated(1, 0xff);
        self.xor(input, ones)
    }

    pub fn and_repeated(&mut self, input: VReg, lane_bytes: u32, mask: u64) -> VReg {
        let mask = self.repeated(lane_bytes, mask);
        self.and(input, mask)
    }

    fn bitwise(&mut self, [integer, float]: [Code; 2], left: VReg, right: VReg) -> VReg {
        self.binary(if self.has_integer_forms() { integer } else { float }, left, right)
    }

    /// AVX without AVX2 has ymm registers for floating point only.
    pub fn has_integer_forms(&self) -> bool {
        !self.wide || self.has(Features::AVX2)
    }

    /// `if_true` in the lanes of `mask` that are all ones, `if_false` in those that are zero.
    pub fn blend(&mut self, lane_bytes: u32, mask: VReg, if_true: VReg, if_false: VReg) -> VReg {
        if self.f.recipe(if_false) == Some(Recipe::Int(0)) {
            self.and(mask, if_true)
        } else if self.f.recipe(if_true) == Some(Recipe::Int(0)) {
            self.and_not(mask, if_false)
        } else if self.has(Features::SSE41) && (lane_bytes >= 4 || self.has_integer_forms()) {
            self.blend_by_sign(lane_bytes, mask, if_true, if_false)
        } else {
            let (taken, kept) = (self.and(if_true, mask), self.and_not(mask, if_false));
            self.or(taken, kept)
        }
    }

    /// SSE4.1's variable blends, which look at the top bit of each lane.
    pub fn blend_by_sign(&mut self, lane_bytes: u32, mask: VReg, if_true: VReg, if_false: VReg) -> VReg {
        let (legacy, vex) = match lane_bytes {
            4 => (Code::Blendvps_xmm_xmmm128, Code::VEX_Vblendvps_xmm_xmm_xmmm128_xmm),
            8 => (Code::Blendvpd_xmm_xmmm128, Code::VEX_Vblendvpd_xmm_xmm_xmmm128_xmm),
            _ => (Code::Pblendvb_xmm_xmmm128, Code::VEX_Vpblendvb_xmm_xmm_xmmm128_xmm),
        };
        if self.has(Features::AVX) {
            return self.vex(vex, &[if_false, if_true, mask], 0);
        }
        let result = self.fresh();
        self.f.inst(legacy).modify(result, if_false).read(if_true).read_fixed(mask, PReg::xmm(0)).emit();
        result
    }

    pub fn high_half(&mut self, ymm: VReg) -> VReg {
        let code = match self.has(Features::AVX2) {
            true => Code::VEX_Vextracti128_xmmm128_ymm_imm8,
            false => Code::VEX_Vextractf128_xmmm128_ymm_imm8,
        };
        self.at(false).exactly(code, &[ymm], 1)
    }

    /// `ymm` with one half replaced.
    pub fn with_half(&mut self, ymm: VReg, half: u8, xmm: VReg) -> VReg {
        let code = match self.has(Features::AVX2) {
            true => Code::VEX_Vinserti128_ymm_ymm_xmmm128_imm8,
            false => Code::VEX_Vinsertf128_ymm_ymm_xmmm128_imm8,
        };
        self.at(true).exactly(code, &[ymm, xmm], half)
    }

    /// An xmm register with bytes `16 * index` to `16 * index + 15` of a vector.
    pub fn chunk(&mut self, layout: Packed, regs: &[VReg], index: usize) -> VReg {
        match (layout.is_wide(), index % 2) {
            (false, _) => regs[index],
            (true, 0) => regs[index / 2],
            (true, _) => self.high_half(regs[index / 2]),
        }
    }

    /// A vector in xmm registers.
    pub fn chunks(&mut self, layout: Packed, regs: &[VReg]) -> Regs {
        (0..layout.bytes().div_ceil(16) as usize).map(|index| self.chunk(layout, regs, index)).collect()
    }

    /// The inverse of [`Self::chunks`].
    pub fn join(&mut self, layout: Packed, chunks: Regs) -> Regs {
        if !layout.is_wide() {
            return chunks;
        }
        chunks.as_chunks().0.iter().map(|&[low, high]| self.with_half(low, 1, high)).collect()
    }

    /// Applies `operation` to each register of the inputs in turn. One that needs integer instructions
    /// goes by halves if they have no ymm forms.
    pub fn map<const N: usize>(
        &mut self,
        layout: Packed,
        needs_integer_forms: bool,
        inputs: [&[VReg]; N],
        mut operation: impl FnMut(&mut Simd<'_>, [VReg; N]) -> VReg,
    ) -> Regs {
        let mut simd = self.at(layout.is_wide());
        let one_register = |index: usize| {
            let inputs = inputs.map(|input| input[index]);
            if !needs_integer_forms || simd.has_integer_forms() {
                return operation(&mut simd, inputs);
            }
            let high_inputs = inputs.map(|input| simd.high_half(input));
            let [low, high] = [inputs, high_inputs].map(|inputs| operation(&mut simd.at(false), inputs));
            simd.with_half(low, 1, high)
        };
        (0..layout.registers as usize).map(one_register).collect()
    }
}
