//! Functions of `float` and `double`, on every lane or on the first.

use trueline_ir::Intrinsic;

use super::simd::Simd;
use crate::mir::Code::{self, *};
use crate::mir::VReg;

/// By whether the product is negated, whether the addend is, and whether the result replaces a factor.
const FUSED: [[[[Code; 4]; 2]; 2]; 2] = [
    [
        [
            [
                VEX_Vfmadd231ps_xmm_xmm_xmmm128,
                VEX_Vfmadd231pd_xmm_xmm_xmmm128,
                VEX_Vfmadd231ss_xmm_xmm_xmmm32,
                VEX_Vfmadd231sd_xmm_xmm_xmmm64,
            ],
            [
                VEX_Vfmadd213ps_xmm_xmm_xmmm128,
                VEX_Vfmadd213pd_xmm_xmm_xmmm128,
                VEX_Vfmadd213ss_xmm_xmm_xmmm32,
                VEX_Vfmadd213sd_xmm_xmm_xmmm64,
            ],
        ],
        [
            [
                VEX_Vfmsub231ps_xmm_xmm_xmmm128,
                VEX_Vfmsub231pd_xmm_xmm_xmmm128,
                VEX_Vfmsub231ss_xmm_xmm_xmmm32,
                VEX_Vfmsub231sd_xmm_xmm_xmmm64,
            ],
            [
                VEX_Vfmsub213ps_xmm_xmm_xmmm128,
                VEX_Vfmsub213pd_xmm_xmm_xmmm128,
                VEX_Vfmsub213ss_xmm_xmm_xmmm32,
                VEX_Vfmsub213sd_xmm_xmm_xmmm64,
            ],
        ],
    ],
    [
        [
            [
                VEX_Vfnmadd231ps_xmm_xmm_xmmm128,
                VEX_Vfnmadd231pd_xmm_xmm_xmmm128,
                VEX_Vfnmadd231ss_xmm_xmm_xmmm32,
                VEX_Vfnmadd231sd_xmm_xmm_xmmm64,
            ],
            [
                VEX_Vfnmadd213ps_xmm_xmm_xmmm128,
                VEX_Vfnmadd213pd_xmm_xmm_xmmm128,
                VEX_Vfnmadd213ss_xmm_xmm_xmmm32,
                VEX_Vfnmadd213sd_xmm_xmm_xmmm64,
            ],
        ],
        [
            [
                VEX_Vfnmsub231ps_xmm_xmm_xmmm128,
                VEX_Vfnmsub231pd_xmm_xmm_xmmm128,
                VEX_Vfnmsub231ss_xmm_xmm_xmmm32,
                VEX_Vfnmsub231sd_xmm_xmm_xmmm64,
            ],
            [
                VEX_Vfnmsub213ps_xmm_xmm_xmmm128,
                VEX_Vfnmsub213pd_xmm_xmm_xmmm128,
                VEX_Vfnmsub213ss_xmm_xmm_xmmm32,
                VEX_Vfnmsub213sd_xmm_xmm_xmmm64,
            ],
        ],
    ],
];

#[derive(Clone, Copy)]
pub struct Format {
    /// 4 or 8 bytes.
    pub size: u32,
    pub is_scalar: bool,
}

impl Format {
    /// One of the forms `ps`, `pd`, `ss` and `sd`.
    fn choose(self, forms: [Code; 4]) -> Code {
        forms[2 * usize::from(self.is_scalar) + usize::from(self.size == 8)]
    }
}

impl Simd<'_> {
    /// A square root or a rounding.
    pub fn float_function(&mut self, intrinsic: Intrinsic, format: Format, input: VReg) -> VReg {
        const CURRENT_MODE: u8 = 4;
        const NEVER_INEXACT: u8 = 8;
        let mode = match intrinsic {
            Intrinsic::Floor => NEVER_INEXACT | 1,
            Intrinsic::Ceil => NEVER_INEXACT | 2,
            Intrinsic::Trunc => NEVER_INEXACT | 3,
            Intrinsic::NearbyInt => NEVER_INEXACT | CURRENT_MODE,
            Intrinsic::Rint => CURRENT_MODE,
            _ => NEVER_INEXACT,
        };
        let code = format.choose(match intrinsic {
            Intrinsic::Sqrt => [Sqrtps_xmm_xmmm128, Sqrtpd_xmm_xmmm128, Sqrtss_xmm_xmmm32, Sqrtsd_xmm_xmmm64],
            _ => [
                Roundps_xmm_xmmm128_imm8,
                Roundpd_xmm_xmmm128_imm8,
                Roundss_xmm_xmmm32_imm8,
                Roundsd_xmm_xmmm64_imm8,
            ],
        });
        if format.is_scalar {
            self.binary_imm(code, input, input, mode)
        } else {
            self.unary_imm(code, input, mode)
        }
    }

    /// `minnum` or `maxnum`, which prefer a number to NaN.
    pub fn float_extremum(
        &mut self,
        is_maximum: bool,
        format: Format,
        [left, right]: [VReg; 2],
        may_be_nan: bool,
    ) -> VReg {
        const UNORDERED: u8 = 3;
        let code = format.choose(match is_maximum {
            true => [Maxps_xmm_xmmm128, Maxpd_xmm_xmmm128, Maxss_xmm_xmmm32, Maxsd_xmm_xmmm64],
            false => [Minps_xmm_xmmm128, Minpd_xmm_xmmm128, Minss_xmm_xmmm32, Minsd_xmm_xmmm64],
        });
        // If either is NaN, the instruction gives its second operand.
        let extremum = self.binary(code, right, left);
        if !may_be_nan {
            return extremum;
        }
        let compare =
            [Cmpps_xmm_xmmm128_imm8, Cmppd_xmm_xmmm128_imm8, Cmpss_xmm_xmmm32_imm8, Cmpsd_xmm_xmmm64_imm8];
        let is_nan = self.binary_imm(format.choose(compare), left, left, UNORDERED);
        self.blend(format.size, is_nan, right, extremum)
    }

    pub fn negate_floats(&mut self, size: u32, input: VReg) -> VReg {
        let signs = self.repeated(size, 1 << (8 * size - 1));
        self.binary(Xorps_xmm_xmmm128, input, signs)
    }

    pub fn fused_multiply_add(
        &mut self,
        format: Format,
        [left, right, addend]: [VReg; 3],
        negates_product: bool,
        negates_addend: bool,
    ) -> VReg {
        // The result takes the place of the addend, as suits a sum, unless that is a constant.
        let keeps_addend = self.f.has_recipe(addend);
        let forms =
            FUSED[usize::from(negates_product)][usize::from(negates_addend)][usize::from(keeps_addend)];
        self.fused(
            format.choose(forms),
            if keeps_addend { [left, right, addend] } else { [addend, left, right] },
        )
    }

    /// An FMA instruction, given by its xmm form, with its inputs in the order of its operands.
    pub fn fused(&mut self, xmm: Code, [first, second, third]: [VReg; 3]) -> VReg {
        let (code, result) = (self.sized(xmm), self.fresh());
        self.f.inst(code).modify(result, first).read(second).read(third).emit();
        result
    }
}
