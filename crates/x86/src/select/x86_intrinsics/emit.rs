//! Emits an intrinsic's instructions, once its arguments are in registers.

use smallvec::smallvec;
use trueline_ir::FloatPredicate;

use super::table::{Form, StringResult};
use crate::mir::Code::{self, *};
use crate::mir::{Address, Condition, InstBuilder, PReg, Recipe, RegClass, RegSet, VReg};
use crate::select::vector::{Regs, Simd, shift_codes};

/// An argument in its one register. A constant has a recipe.
#[derive(Clone, Copy)]
pub enum Argument {
    Vector(VReg),
    Integer(VReg),
    Pointer(VReg),
}

use Argument::{Integer, Pointer, Vector};

/// The registers of the results; `None` if the arguments do not suit the form.
pub fn emit(simd: &mut Simd<'_>, form: Form, arguments: &[Argument]) -> Option<Regs> {
    match on_vectors(simd, form, arguments) {
        Some(result) => Some(smallvec![result]),
        None => on_memory(simd, form, arguments).or_else(|| on_integers(simd, form, arguments)),
    }
}

fn constant(simd: &Simd<'_>, integer: VReg) -> Option<i64> {
    if let Some(Recipe::Int(value)) = simd.f.recipe(integer) { Some(value) } else { None }
}

/// The immediate that the last arguments give, if they are one constant or nothing.
fn immediate(simd: &Simd<'_>, arguments: &[Argument]) -> Option<u8> {
    match *arguments {
        [] => Some(0),
        [Integer(integer)] => constant(simd, integer).map(|value| value as u8),
        _ => None,
    }
}

fn on_vectors(simd: &mut Simd<'_>, form: Form, arguments: &[Argument]) -> Option<VReg> {
    Some(match (form, arguments) {
        (Form::Unary(code), &[Vector(input), ref rest @ ..]) => {
            simd.unary_imm(code, input, immediate(simd, rest)?)
        }
        (Form::Binary(code), &[Vector(left), Vector(right), ref rest @ ..]) => {
            simd.binary_imm(code, left, right, immediate(simd, rest)?)
        }
        (Form::FirstLane(code), &[Vector(input)]) => simd.binary(code, input, input),
        (Form::Narrowing(code), &[Vector(input)]) => simd.narrowing(code, input),
        (Form::Legacy(code), &[Vector(left), Vector(right), ref rest @ ..]) => {
            let (imm, result) = (immediate(simd, rest)?, simd.fresh());
            simd.f.inst(code).modify(result, left).read(right).imm(imm.into()).emit();
            result
        }
        (Form::Sha256Rounds, &[Vector(state), Vector(other), Vector(words)]) => {
            let result = simd.fresh();
            simd.f
                .inst(Sha256rnds2_xmm_xmmm128)
                .modify(result, state)
                .read(other)
                .read_fixed(words, PReg::xmm(0))
                .emit();
            result
        }
        (Form::Vex(code), &[Vector(left), Vector(right)]) => simd.vex(code, &[left, right], 0),
        (Form::Permute(code), &[Vector(input), Vector(indices)]) => simd.exactly(code, &[indices, input], 0),
        (Form::Fused(code), &[Vector(left), Vector(right), Vector(addend)]) => {
            simd.fused(code, [addend, left, right])
        }
        (Form::Shift(op, lane_bytes), &[Vector(input), Integer(amount)]) => {
            let (by_immediate, by_register) = shift_codes(op, lane_bytes);
            match constant(simd, amount) {
                Some(amount) => simd.shift(by_immediate, input, u8::try_from(amount).unwrap_or(u8::MAX)),
                None => {
                    let count = simd.vector_of(amount, 4);
                    simd.binary(by_register, input, count)
                }
            }
        }
        (Form::Blend(lane_bytes), &[Vector(if_false), Vector(if_true), Vector(mask)]) => {
            simd.blend_by_sign(lane_bytes, mask, if_true, if_false)
        }
        (Form::ToHalves, &[Vector(input), ref rest @ ..]) => {
            simd.floats_to_halves(input, immediate(simd, rest)?)
        }
        (Form::ToInteger(code, class), &[Vector(input)]) => simd.general(code, class, input, 0),
        (Form::Test(code, condition), &[Vector(left), Vector(right)]) => {
            let sized = simd.sized(code);
            let inst = if code == Ptest_xmm_xmmm128 { simd.inst(code) } else { simd.f.inst(sized) };
            inst.read(left).read(right).emit();
            flag(simd, condition)
        }
        (Form::Compare(code, predicate), &[Vector(left), Vector(right)]) => {
            compare(simd, code, predicate, left, right)
        }
        (Form::Strings(result, false), &[Vector(left), Vector(right), ref rest @ ..]) => {
            compare_strings(simd, result, [left, right], None, immediate(simd, rest)?)
        }
        (
            Form::Strings(result, true),
            &[Vector(left), Integer(first), Vector(right), Integer(second), ref rest @ ..],
        ) => compare_strings(simd, result, [left, right], Some([first, second]), immediate(simd, rest)?),
        _ => return None,
    })
}

/// A condition of the flags, as 0 or 1 in 32 bits.
fn flag(simd: &mut Simd<'_>, condition: Condition) -> VReg {
    let [byte, extended] = [(); 2].map(|()| simd.f.new_vreg(RegClass::Gpr32));
    simd.f.inst(condition.set_code()).def(byte).emit();
    simd.f.inst(Movzx_r32_rm8).def(extended).read(byte).emit();
    extended
}

fn compare(simd: &mut Simd<'_>, code: Code, predicate: FloatPredicate, left: VReg, right: VReg) -> VReg {
    use FloatPredicate::*;
    let (left, right) = if matches!(predicate, Olt | Ole) { (right, left) } else { (left, right) };
    simd.inst(code).read(left).read(right).emit();
    let (conditions, join) = match predicate {
        Oeq => ([Condition::Equal, Condition::NoParity], And_r32_rm32),
        Une => ([Condition::NotEqual, Condition::Parity], Or_r32_rm32),
        Ogt | Olt => return flag(simd, Condition::Above),
        _ => return flag(simd, Condition::AboveOrEqual),
    };
    let ([first, second], result) = (conditions.map(|it| flag(simd, it)), simd.f.new_vreg(RegClass::Gpr32));
    simd.f.inst(join).modify(result, first).read(second).emit();
    result
}

fn compare_strings(
    simd: &mut Simd<'_>,
    wanted: StringResult,
    strings: [VReg; 2],
    lengths: Option<[VReg; 2]>,
    mode: u8,
) -> VReg {
    let (codes, class, place) = match wanted {
        StringResult::Mask => {
            ([Pcmpistrm_xmm_xmmm128_imm8, Pcmpestrm_xmm_xmmm128_imm8], RegClass::Vec128, PReg::xmm(0))
        }
        _ => ([Pcmpistri_xmm_xmmm128_imm8, Pcmpestri_xmm_xmmm128_imm8], RegClass::Gpr32, PReg::RCX),
    };
    let result = simd.f.new_vreg(class);
    let inst =
        simd.inst(codes[usize::from(lengths.is_some())]).read(strings[0]).read(strings[1]).imm(mode.into());
    let lengths = lengths.into_iter().flatten().zip([PReg::RAX, PReg::RDX]);
    lengths.fold(inst, |inst, (length, reg)| inst.read_fixed(length, reg)).def_fixed(result, place).emit();
    if let StringResult::Flag(condition) = wanted { flag(simd, condition) } else { result }
}

fn on_memory(simd: &mut Simd<'_>, form: Form, arguments: &[Argument]) -> Option<Regs> {
    let mut results = Regs::new();
    let mut result = |simd: &mut Simd<'_>, class| {
        results.push(simd.f.new_vreg(class));
        results[0]
    };
    match (form, arguments) {
        (Form::LoadUnaligned, &[Pointer(pointer)]) => {
            let result = result(simd, simd.class());
            simd.inst(Lddqu_xmm_m128).def(result).mem(Address::base(pointer)).emit();
        }
        (Form::MaskedLoad(code), &[Pointer(pointer), Vector(mask)]) => {
            let (code, result) = (simd.sized(code), result(simd, simd.class()));
            simd.f.inst(code).def(result).read(mask).mem(Address::base(pointer)).emit();
        }
        (Form::MaskedStore(code), &[Pointer(pointer), Vector(mask), Vector(value)]) => {
            let code = simd.sized(code);
            simd.f.inst(code).mem(Address::base(pointer)).read(mask).read(value).emit();
        }
        (Form::StoreSelectedBytes, &[Vector(value), Vector(mask), Pointer(pointer)]) => {
            simd.inst(Maskmovdqu_rDI_xmm_xmm).read(value).read(mask).read_fixed(pointer, PReg::RDI).emit();
        }
        (
            Form::Gather(code),
            &[Vector(rest), Pointer(base), Vector(indices), Vector(mask), Integer(scale)],
        ) => {
            let scale = constant(simd, scale).filter(|scale| [1, 2, 4, 8].contains(scale))?;
            let (code, result, cleared) = (simd.sized(code), result(simd, simd.class()), simd.fresh());
            let address = Address::base(base).indexed(indices, scale as u8);
            simd.f.inst(code).early_modify(result, rest).mem(address).early_modify(cleared, mask).emit();
        }
        (Form::Memory(code), &[Pointer(pointer)]) => restoring(simd, code).mem(Address::base(pointer)).emit(),
        (Form::ProcessorState(code), &[Pointer(pointer), Integer(high), Integer(low)]) => {
            restoring(simd, code)
                .mem(Address::base(pointer))
                .read_fixed(high, PReg::RDX)
                .read_fixed(low, PReg::RAX)
                .emit();
        }
        (Form::Bare(code), []) => restoring(simd, code).emit(),
        _ => return None,
    }
    Some(results)
}

/// Starts an instruction that may overwrite all the vector registers.
fn restoring<'a>(simd: &'a mut Simd<'_>, code: Code) -> InstBuilder<'a> {
    let overwrites = matches!(
        code,
        VEX_Vzeroupper | VEX_Vzeroall | Fxrstor_m512byte | Fxrstor64_m512byte | Xrstor_mem | Xrstor64_mem
    );
    simd.f.inst(code).clobber(if overwrites { RegSet::VECTORS } else { RegSet::EMPTY })
}

fn on_integers(simd: &mut Simd<'_>, form: Form, arguments: &[Argument]) -> Option<Regs> {
    let result = simd.f.new_vreg(RegClass::Gpr64);
    match (form, arguments) {
        (Form::Bits(code), &[Integer(left), Integer(right)]) => {
            simd.f.inst(code).def(result).read(left).read(right).emit()
        }
        (Form::Checksum(code), &[Integer(sum), Integer(data)]) => {
            simd.f.inst(code).modify(result, sum).read(data).emit()
        }
        (Form::Read(code), []) => simd.f.inst(code).def(result).emit(),
        (Form::Random(code), []) => {
            simd.f.inst(code).def(result).emit();
            return Some(smallvec![result, flag(simd, Condition::Below)]);
        }
        (Form::Carrying(code), &[Integer(carry), Integer(left), Integer(right)]) => {
            let discarded = simd.f.new_vreg(RegClass::Gpr32);
            simd.f.inst(Add_rm8_imm8).modify(discarded, carry).imm(-1).emit();
            simd.f.inst(code).modify(result, left).read(right).emit();
            return Some(smallvec![flag(simd, Condition::Below), result]);
        }
        (Form::Counter(code), [] | [Integer(_)]) => {
            let [low, high, processor] = [(); 3].map(|()| simd.f.new_vreg(RegClass::Gpr32));
            let inst = simd.f.inst(code).def_fixed(low, PReg::RAX).def_fixed(high, PReg::RDX);
            match *arguments {
                [Integer(number)] => inst.read_fixed(number, PReg::RCX).emit(),
                _ if code == Rdtscp => inst.def_fixed(processor, PReg::RCX).emit(),
                _ => inst.emit(),
            }
            let raised = simd.f.new_vreg(RegClass::Gpr64);
            simd.f.inst(Shl_rm64_imm8).modify(raised, high).imm(32).emit();
            simd.f.inst(Or_r64_rm64).modify(result, raised).read(low).emit();
            if code == Rdtscp {
                return Some(smallvec![result, processor]);
            }
        }
        _ => return None,
    }
    Some(smallvec![result])
}
