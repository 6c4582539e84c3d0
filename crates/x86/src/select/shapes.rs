//! The common shapes of machine instructions, each as a function from inputs to a fresh register.

use super::Selector;
use crate::mir::{Address, Code, Condition, InstBuilder, RegClass, VReg};

/// An `r/m` operand.
#[derive(Clone, Copy)]
pub(super) enum Source {
    Reg(VReg),
    Memory(Address),
}

impl From<VReg> for Source {
    fn from(reg: VReg) -> Self {
        Source::Reg(reg)
    }
}

impl From<Address> for Source {
    fn from(address: Address) -> Self {
        Source::Memory(address)
    }
}

impl InstBuilder<'_> {
    /// An `r/m` operand that is read.
    #[inline]
    pub(super) fn source(self, source: impl Into<Source>) -> Self {
        match source.into() {
            Source::Reg(reg) => self.read(reg),
            Source::Memory(address) => self.mem(address),
        }
    }
}

/// One operation at 8, 16, 32 and 64 bits.
#[derive(Clone, Copy)]
pub(super) struct Sized(pub [Code; 4]);

impl Sized {
    /// The form for a width that [`is_native_width`].
    pub fn at(self, bits: u32) -> Code {
        self.0[bits.trailing_zeros() as usize - 3]
    }

    /// The form for a whole register of a class.
    pub fn of(self, class: RegClass) -> Code {
        self.0[2 + usize::from(class == RegClass::Gpr64)]
    }
}

/// Whether instructions have a form of this width.
pub(super) fn is_native_width(bits: u32) -> bool {
    matches!(bits, 8 | 16 | 32 | 64)
}

/// The 32-bit or the 64-bit one of two forms.
pub(super) fn by_class(class: RegClass, narrow: Code, wide: Code) -> Code {
    if class == RegClass::Gpr64 { wide } else { narrow }
}

/// The forms of an operation of the arithmetic unit.
#[derive(Clone, Copy)]
pub(super) struct Alu {
    /// `op r, r/m`
    pub from_source: Sized,
    /// `op r/m, r`
    pub from_register: Sized,
    /// `op r/m, imm`
    pub from_immediate: Sized,
}

#[rustfmt::skip]
impl Alu {
    pub const ADD: Alu = Alu {
        from_source: Sized([Code::Add_r8_rm8, Code::Add_r16_rm16, Code::Add_r32_rm32, Code::Add_r64_rm64]),
        from_register: Sized([Code::Add_rm8_r8, Code::Add_rm16_r16, Code::Add_rm32_r32, Code::Add_rm64_r64]),
        from_immediate: Sized([Code::Add_rm8_imm8, Code::Add_rm16_imm16, Code::Add_rm32_imm32, Code::Add_rm64_imm32]),
    };
    pub const SUB: Alu = Alu {
        from_source: Sized([Code::Sub_r8_rm8, Code::Sub_r16_rm16, Code::Sub_r32_rm32, Code::Sub_r64_rm64]),
        from_register: Sized([Code::Sub_rm8_r8, Code::Sub_rm16_r16, Code::Sub_rm32_r32, Code::Sub_rm64_r64]),
        from_immediate: Sized([Code::Sub_rm8_imm8, Code::Sub_rm16_imm16, Code::Sub_rm32_imm32, Code::Sub_rm64_imm32]),
    };
    pub const AND: Alu = Alu {
        from_source: Sized([Code::And_r8_rm8, Code::And_r16_rm16, Code::And_r32_rm32, Code::And_r64_rm64]),
        from_register: Sized([Code::And_rm8_r8, Code::And_rm16_r16, Code::And_rm32_r32, Code::And_rm64_r64]),
        from_immediate: Sized([Code::And_rm8_imm8, Code::And_rm16_imm16, Code::And_rm32_imm32, Code::And_rm64_imm32]),
    };
    pub const OR: Alu = Alu {
        from_source: Sized([Code::Or_r8_rm8, Code::Or_r16_rm16, Code::Or_r32_rm32, Code::Or_r64_rm64]),
        from_register: Sized([Code::Or_rm8_r8, Code::Or_rm16_r16, Code::Or_rm32_r32, Code::Or_rm64_r64]),
        from_immediate: Sized([Code::Or_rm8_imm8, Code::Or_rm16_imm16, Code::Or_rm32_imm32, Code::Or_rm64_imm32]),
    };
    pub const XOR: Alu = Alu {
        from_source: Sized([Code::Xor_r8_rm8, Code::Xor_r16_rm16, Code::Xor_r32_rm32, Code::Xor_r64_rm64]),
        from_register: Sized([Code::Xor_rm8_r8, Code::Xor_rm16_r16, Code::Xor_rm32_r32, Code::Xor_rm64_r64]),
        from_immediate: Sized([Code::Xor_rm8_imm8, Code::Xor_rm16_imm16, Code::Xor_rm32_imm32, Code::Xor_rm64_imm32]),
    };
    pub const CMP: Alu = Alu {
        from_source: Sized([Code::Cmp_r8_rm8, Code::Cmp_r16_rm16, Code::Cmp_r32_rm32, Code::Cmp_r64_rm64]),
        from_register: Sized([Code::Cmp_rm8_r8, Code::Cmp_rm16_r16, Code::Cmp_rm32_r32, Code::Cmp_rm64_r64]),
        from_immediate: Sized([Code::Cmp_rm8_imm8, Code::Cmp_rm16_imm16, Code::Cmp_rm32_imm32, Code::Cmp_rm64_imm32]),
    };
}

/// The forms of a shift or rotation, each at 32 and 64 bits.
#[derive(Clone, Copy)]
pub(super) struct Shift {
    pub by_immediate: [Code; 2],
    pub by_cl: [Code; 2],
    /// BMI2's form, which takes its count in any register.
    pub by_register: Option<[Code; 2]>,
}

impl Shift {
    pub const LEFT: Shift = Shift {
        by_immediate: [Code::Shl_rm32_imm8, Code::Shl_rm64_imm8],
        by_cl: [Code::Shl_rm32_CL, Code::Shl_rm64_CL],
        by_register: Some([Code::VEX_Shlx_r32_rm32_r32, Code::VEX_Shlx_r64_rm64_r64]),
    };
    pub const RIGHT: Shift = Shift {
        by_immediate: [Code::Shr_rm32_imm8, Code::Shr_rm64_imm8],
        by_cl: [Code::Shr_rm32_CL, Code::Shr_rm64_CL],
        by_register: Some([Code::VEX_Shrx_r32_rm32_r32, Code::VEX_Shrx_r64_rm64_r64]),
    };
    pub const RIGHT_SIGNED: Shift = Shift {
        by_immediate: [Code::Sar_rm32_imm8, Code::Sar_rm64_imm8],
        by_cl: [Code::Sar_rm32_CL, Code::Sar_rm64_CL],
        by_register: Some([Code::VEX_Sarx_r32_rm32_r32, Code::VEX_Sarx_r64_rm64_r64]),
    };
    pub const ROTATE_LEFT: Shift = Shift {
        by_immediate: [Code::Rol_rm32_imm8, Code::Rol_rm64_imm8],
        by_cl: [Code::Rol_rm32_CL, Code::Rol_rm64_CL],
        by_register: None,
    };
    pub const ROTATE_RIGHT: Shift = Shift {
        by_immediate: [Code::Ror_rm32_imm8, Code::Ror_rm64_imm8],
        by_cl: [Code::Ror_rm32_CL, Code::Ror_rm64_CL],
        by_register: None,
    };
}

/// An SSE instruction and its VEX form. A function uses one kind throughout, since mixing them is slow.
#[derive(Clone, Copy)]
pub(super) struct Sse(pub Code, pub Code);

impl Selector<'_> {
    /// `op result, source`
    #[inline]
    pub(super) fn unary(&mut self, code: Code, class: RegClass, source: impl Into<Source>) -> VReg {
        let result = self.f.new_vreg(class);
        self.f.inst(code).def(result).source(source).emit();
        result
    }

    /// `op value`
    pub(super) fn in_place(&mut self, code: Code, class: RegClass, value: VReg) -> VReg {
        let result = self.f.new_vreg(class);
        self.f.inst(code).modify(result, value).emit();
        result
    }

    /// `op left, right`
    #[inline]
    pub(super) fn binary(
        &mut self,
        code: Code,
        class: RegClass,
        left: VReg,
        right: impl Into<Source>,
    ) -> VReg {
        let result = self.f.new_vreg(class);
        self.f.inst(code).modify(result, left).source(right).emit();
        result
    }

    /// `op left, immediate`
    #[inline]
    pub(super) fn binary_imm(&mut self, code: Code, class: RegClass, left: VReg, immediate: i64) -> VReg {
        let result = self.f.new_vreg(class);
        self.f.inst(code).modify(result, left).imm(immediate).emit();
        result
    }

    /// `op result, left, right`
    pub(super) fn ternary(
        &mut self,
        code: Code,
        class: RegClass,
        left: VReg,
        right: impl Into<Source>,
    ) -> VReg {
        let result = self.f.new_vreg(class);
        self.f.inst(code).def(result).read(left).source(right).emit();
        result
    }

    pub(super) fn alu(&mut self, op: Alu, class: RegClass, left: VReg, right: impl Into<Source>) -> VReg {
        self.binary(op.from_source.of(class), class, left, right)
    }

    /// An operation with any constant, of which a 32-bit class takes the low half.
    pub(super) fn alu_imm(&mut self, op: Alu, class: RegClass, left: VReg, constant: i64) -> VReg {
        match immediate(constant, 8 * class.size()) {
            Some(constant) => self.binary_imm(op.from_immediate.of(class), class, left, constant),
            None => {
                let right = self.f.int(constant);
                self.alu(op, class, left, right)
            }
        }
    }

    /// Sets the flags as `left - constant` does, at a native width.
    pub(super) fn compare_imm(&mut self, bits: u32, left: impl Into<Source>, constant: i64) {
        match immediate(constant, bits) {
            Some(constant) => self.f.inst(Alu::CMP.from_immediate.at(bits)).source(left).imm(constant).emit(),
            None => {
                let right = self.f.int(constant);
                self.f.inst(Code::Cmp_rm64_r64).source(left).read(right).emit();
            }
        }
    }

    /// A shift by less than the width of the class. A shift by 0 is `value` itself.
    pub(super) fn shift_imm(&mut self, shift: Shift, class: RegClass, value: VReg, amount: u32) -> VReg {
        let [narrow, wide] = shift.by_immediate;
        if amount == 0 {
            value
        } else {
            self.binary_imm(by_class(class, narrow, wide), class, value, amount.into())
        }
    }

    /// A shift by the low 5 or 6 bits of `amount`.
    pub(super) fn shift(&mut self, shift: Shift, class: RegClass, value: VReg, amount: VReg) -> VReg {
        let (result, form) = (self.f.new_vreg(class), usize::from(class == RegClass::Gpr64));
        match shift.by_register.filter(|_| self.has(crate::features::Features::BMI2)) {
            Some(codes) => self.f.inst(codes[form]).def(result).read(value).read(amount).emit(),
            None => self
                .f
                .inst(shift.by_cl[form])
                .modify(result, value)
                .read_fixed(amount, crate::mir::PReg::RCX)
                .emit(),
        }
        result
    }

    pub(super) fn negate(&mut self, class: RegClass, value: VReg) -> VReg {
        self.in_place(by_class(class, Code::Neg_rm32, Code::Neg_rm64), class, value)
    }

    pub(super) fn lea(&mut self, class: RegClass, address: Address) -> VReg {
        self.unary(by_class(class, Code::Lea_r32_m, Code::Lea_r64_m), class, address)
    }

    /// `if condition { if_true } else { if_false }`, leaving the flags as they are.
    pub(super) fn move_if(
        &mut self,
        condition: Condition,
        class: RegClass,
        if_true: VReg,
        if_false: VReg,
    ) -> VReg {
        let mut step = |condition: Condition, new, old| {
            self.binary(condition.move_code(class == RegClass::Gpr64), class, old, new)
        };
        let (unequal, equal) = match condition {
            Condition::OrderedEqual => (if_false, if_true),
            Condition::UnorderedOrNotEqual => (if_true, if_false),
            _ => return step(condition, if_true, if_false),
        };
        let ordered = step(Condition::NotEqual, unequal, equal);
        step(Condition::Parity, unequal, ordered)
    }

    /// 1 if the flags meet the condition and else 0, in the whole register. It may change the flags.
    pub(super) fn set_if(&mut self, condition: Condition) -> VReg {
        let mut set = |condition: Condition| {
            let byte = self.f.new_vreg(RegClass::Gpr32);
            self.f.inst(condition.set_code()).def(byte).emit();
            byte
        };
        let (byte, second) = match condition {
            Condition::OrderedEqual => (set(Condition::Equal), Some((Alu::AND, set(Condition::NoParity)))),
            Condition::UnorderedOrNotEqual => {
                (set(Condition::NotEqual), Some((Alu::OR, set(Condition::Parity))))
            }
            _ => (set(condition), None),
        };
        let byte = second.map_or(byte, |(op, parity)| self.alu(op, RegClass::Gpr32, byte, parity));
        self.unary(Code::Movzx_r32_rm8, RegClass::Gpr32, byte)
    }

    /// The form of an SSE instruction that this function uses.
    pub(super) fn sse_code(&self, op: Sse) -> Code {
        if self.f.has_avx { op.1 } else { op.0 }
    }

    /// Starts `op left, right` or `vop result, left, right`, to which an immediate can be added.
    pub(super) fn start_sse(
        &mut self,
        op: Sse,
        result: VReg,
        left: VReg,
        right: impl Into<Source>,
    ) -> InstBuilder<'_> {
        if self.f.has_avx {
            self.f.inst(op.1).def(result).read(left).source(right)
        } else {
            self.f.inst(op.0).modify(result, left).source(right)
        }
    }

    pub(super) fn sse(&mut self, op: Sse, class: RegClass, left: VReg, right: impl Into<Source>) -> VReg {
        let result = self.f.new_vreg(class);
        self.start_sse(op, result, left, right).emit();
        result
    }

    /// Moves the bits of a general register to a vector one of class `Vec32` or `Vec64`.
    pub(super) fn move_to_vector(&mut self, class: RegClass, value: VReg) -> VReg {
        let op = match class {
            RegClass::Vec32 => Sse(Code::Movd_xmm_rm32, Code::VEX_Vmovd_xmm_rm32),
            _ => Sse(Code::Movq_xmm_rm64, Code::VEX_Vmovq_xmm_rm64),
        };
        self.unary(self.sse_code(op), class, value)
    }

    /// Moves the low bits of a vector register to a general one of the given class.
    pub(super) fn move_to_general(&mut self, class: RegClass, value: VReg) -> VReg {
        let op = match class {
            RegClass::Gpr32 => Sse(Code::Movd_rm32_xmm, Code::VEX_Vmovd_rm32_xmm),
            _ => Sse(Code::Movq_rm64_xmm, Code::VEX_Vmovq_rm64_xmm),
        };
        self.unary(self.sse_code(op), class, value)
    }
}

/// A constant as the immediate of an instruction of a native width, if it can be one.
pub(super) fn immediate(constant: i64, bits: u32) -> Option<i64> {
    let constant = trueline_ir::sign_extend(constant as u64, bits);
    i32::try_from(constant).is_ok().then_some(constant)
}
