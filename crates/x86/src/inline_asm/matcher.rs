//! Finds the encoding of a statement by trying each form that the encoder lists for its mnemonic.

use std::sync::LazyLock;

use iced_x86::{
    Code, Encoder, EncodingKind, Instruction, Mnemonic, OpCodeInfo, OpCodeOperandKind as Kind, OpKind,
    Register,
};
use rustc_hash::FxHashMap;

use super::operand::{Memory, Operand};
use super::spelling::Reading;

/// The forms of each mnemonic. Building it takes milliseconds, so only inline assembly pays for it.
static FORMS: LazyLock<FxHashMap<String, Vec<Code>>> = LazyLock::new(|| {
    let mut forms = FxHashMap::<String, Vec<Code>>::default();
    for code in Code::values() {
        let form = code.op_code();
        let is_encodable = matches!(form.encoding(), EncodingKind::Legacy | EncodingKind::VEX);
        if is_encodable && form.is_instruction() && form.mode64() && form.decoder_option() == 0 {
            forms.entry(format!("{:?}", code.mnemonic()).to_ascii_lowercase()).or_default().push(code);
        }
    }
    forms
});

/// The shortest instruction that fits the first reading that any instruction fits.
pub(super) fn find(readings: &[Reading<'_>]) -> Result<Instruction, String> {
    let mut failure = "unknown instruction".to_string();
    for reading in readings {
        let Some(forms) = FORMS.get(&reading.mnemonic) else { continue };
        if failure == "unknown instruction" {
            failure =
                "the instruction has no form with these operands (AVX-512 forms are not supported)".into();
        }
        let mut fitting = Vec::new();
        for instruction in forms.iter().filter_map(|&code| build(code, reading)) {
            match Encoder::new(64).encode(&instruction, 0) {
                Ok(length) => fitting.push((instruction, length)),
                Err(error) => failure = error.to_string(),
            }
        }
        // Stack operations and indirect branches take 8 bytes unless the text says otherwise.
        if fitting.iter().any(|(it, _)| it.op_code().operand_size() == 64 && it.op_code().default_op_size64())
        {
            fitting.retain(|(it, _)| it.op_code().operand_size() == 64 && !is_far(it));
        }
        let is_branch = matches!(reading.operands[..], [Operand::Destination(_)]);
        // The emitter shortens branches itself.
        let best = match is_branch {
            true => fitting.iter().max_by_key(|(it, _)| it.is_jcc_near() || it.is_jmp_near()),
            false => fitting.iter().min_by_key(|(_, length)| *length),
        };
        let Some((best, _)) = best else { continue };
        let has_memory = reading.operands.iter().any(|operand| matches!(operand, Operand::Memory(_)));
        let disagrees =
            |(other, _): &(Instruction, usize)| other.memory_size().size() != best.memory_size().size();
        // `fnstenv` and its kin also have 16-bit forms, which nobody means.
        if has_memory && !best.op_code().fwait() && is_scalar(best) && fitting.iter().any(disagrees) {
            return Err("the size of the memory operand is not given".into());
        }
        return Ok(*best);
    }
    Err(failure)
}

fn is_far(instruction: &Instruction) -> bool {
    instruction.is_jmp_far_indirect() || instruction.is_call_far_indirect()
}

fn is_scalar(instruction: &Instruction) -> bool {
    instruction.memory_size().size().is_power_of_two()
}

fn build(code: Code, reading: &Reading<'_>) -> Option<Instruction> {
    let form = code.op_code();
    let kinds = form.op_kinds();
    let is_string =
        |kind: &Kind| matches!(kind, Kind::seg_rSI | Kind::es_rDI | Kind::seg_rDI | Kind::seg_rBX_al);
    let mut operands = reading.operands.clone();
    if operands.is_empty() && kinds.iter().any(is_string) {
        operands = kinds.iter().map(|&kind| implied_operand(kind)).collect::<Option<_>>()?;
    } else if kinds.first() == Some(&Kind::seg_rDI) {
        operands.insert(0, implied_operand(Kind::seg_rDI)?);
    }
    if operands.len() != kinds.len() || reading.size.is_some_and(|size| !has_size(form, size)) {
        return None;
    }
    let mut instruction = Instruction::default();
    instruction.set_code(code);
    for (position, (&kind, operand)) in (0..).zip(kinds.iter().zip(operands)) {
        match operand {
            Operand::Register(register) if takes_register(kind, register) => {
                instruction.set_op_kind(position, OpKind::Register);
                instruction.set_op_register(position, register);
            }
            Operand::Immediate(value) => set_immediate(&mut instruction, position, kind, value)?,
            Operand::Memory(memory) => set_memory(&mut instruction, position, kind, &memory)?,
            Operand::Destination(_)
                if matches!(kind, Kind::br64_1 | Kind::br64_4) && form.address_size() != 32 =>
            {
                instruction.set_op_kind(position, OpKind::NearBranch64);
            }
            _ => return None,
        }
    }
    Some(instruction)
}

fn implied_operand(kind: Kind) -> Option<Operand<'static>> {
    let at = |base, index| Operand::Memory(Memory { base, index, scale: 1, ..Memory::default() });
    Some(match kind {
        Kind::seg_rSI => at(Register::RSI, Register::None),
        Kind::es_rDI | Kind::seg_rDI => at(Register::RDI, Register::None),
        Kind::seg_rBX_al => at(Register::RBX, Register::AL),
        _ => Operand::Register(fixed_register(kind)?),
    })
}

/// The register that an operand of this kind always is.
pub(super) fn fixed_register(kind: Kind) -> Option<Register> {
    Some(match kind {
        Kind::al => Register::AL,
        Kind::cl => Register::CL,
        Kind::ax => Register::AX,
        Kind::dx => Register::DX,
        Kind::eax => Register::EAX,
        Kind::rax => Register::RAX,
        Kind::fs => Register::FS,
        Kind::gs => Register::GS,
        Kind::st0 => Register::ST0,
        _ => return None,
    })
}

/// The size in bytes of the general register that an operand of this kind may be.
fn general_size(kind: Kind) -> Option<usize> {
    use Kind::*;
    match kind {
        r8_or_mem | r8_reg | r8_opcode | al => Some(1),
        r16_or_mem | r16_reg | r16_reg_mem | r16_rm | r16_opcode | ax => Some(2),
        r32_or_mem | r32_reg | r32_reg_mem | r32_rm | r32_opcode | r32_vvvv | eax => Some(4),
        r64_or_mem | r64_reg | r64_reg_mem | r64_rm | r64_opcode | r64_vvvv | rax => Some(8),
        _ => Option::None,
    }
}

/// Whether an AT&T suffix for `size` bytes describes this form.
fn has_size(form: &OpCodeInfo, size: usize) -> bool {
    // The suffix of `crc32` describes its source.
    let skipped = usize::from(form.mnemonic() == Mnemonic::Crc32);
    let general = form.op_kinds().iter().skip(skipped).find_map(|&kind| general_size(kind));
    let takes_memory = form.op_kinds().iter().any(|&kind| takes_memory(kind));
    let in_memory = takes_memory.then(|| form.memory_size().size());
    general.or(in_memory).unwrap_or(form.operand_size() as usize / 8) == size
}

fn takes_register(kind: Kind, register: Register) -> bool {
    use Kind::*;
    if let Some(fixed) = fixed_register(kind) {
        return register == fixed;
    }
    match kind {
        xmm_or_mem | xmm_reg | xmm_rm | xmm_vvvv | xmm_is4 | xmm_is5 => register.is_xmm(),
        ymm_or_mem | ymm_reg | ymm_rm | ymm_vvvv | ymm_is4 | ymm_is5 => register.is_ymm(),
        mm_or_mem | mm_reg | mm_rm => register.is_mm(),
        sti_opcode => register.is_st(),
        seg_reg => register.is_segment_register(),
        cr_reg => register.is_cr(),
        dr_reg => register.is_dr(),
        _ => register.is_gpr() && general_size(kind) == Some(register.size()),
    }
}

fn takes_memory(kind: Kind) -> bool {
    use Kind::*;
    let register_or_memory = matches!(
        kind,
        r8_or_mem | r16_or_mem | r32_or_mem | r64_or_mem | mm_or_mem | xmm_or_mem | ymm_or_mem
    );
    register_or_memory
        || matches!(kind, mem | mem_vsib32x | mem_vsib64x | mem_vsib32y | mem_vsib64y | seg_rBX_al)
}

fn set_immediate(instruction: &mut Instruction, position: u32, kind: Kind, value: i64) -> Option<()> {
    // An operand of `bits` bits may be written signed or unsigned.
    let as_signed = |bits: u32| {
        let fits = (-1 << (bits - 1)..1 << bits).contains(&i128::from(value));
        fits.then(|| value << (64 - bits) >> (64 - bits))
    };
    let extended = |bits, from: u32| as_signed(bits).filter(|value| matches!(value >> (from - 1), 0 | -1));
    let follows_immediate = position == 1 && instruction.op0_kind() == OpKind::Immediate16;
    let follows_byte = position > 0 && instruction.op_kind(position - 1) == OpKind::Immediate8;
    let (op_kind, value) = match kind {
        Kind::imm8 if follows_immediate || follows_byte => (OpKind::Immediate8_2nd, as_signed(8)?),
        Kind::imm8 => (OpKind::Immediate8, as_signed(8)?),
        Kind::imm8_const_1 if value == 1 => (OpKind::Immediate8, 1),
        Kind::imm8sex16 => (OpKind::Immediate8to16, extended(16, 8)?),
        Kind::imm8sex32 => (OpKind::Immediate8to32, extended(32, 8)?),
        Kind::imm8sex64 => (OpKind::Immediate8to64, extended(64, 8)?),
        Kind::imm16 => (OpKind::Immediate16, as_signed(16)?),
        Kind::imm32 => (OpKind::Immediate32, as_signed(32)?),
        Kind::imm32sex64 => (OpKind::Immediate32to64, extended(64, 32)?),
        Kind::imm64 => (OpKind::Immediate64, value),
        _ => return None,
    };
    instruction.set_op_kind(position, op_kind);
    instruction.try_set_immediate_i64(position, value).ok()
}

fn set_memory(instruction: &mut Instruction, position: u32, kind: Kind, memory: &Memory<'_>) -> Option<()> {
    let size = instruction.op_code().memory_size().size();
    if size != 0 && memory.size.is_some_and(|written| written != size) {
        return None;
    }
    let is_only = |base| memory.base == base && memory.index == Register::None && memory.displacement == 0;
    let op_kind = match kind {
        Kind::seg_rSI if is_only(Register::RSI) => OpKind::MemorySegRSI,
        Kind::seg_rDI if is_only(Register::RDI) => OpKind::MemorySegRDI,
        Kind::es_rDI if is_only(Register::RDI) => OpKind::MemoryESRDI,
        _ if takes_memory(kind) => OpKind::Memory,
        _ => return None,
    };
    instruction.set_op_kind(position, op_kind);
    if op_kind != OpKind::MemoryESRDI {
        instruction.set_segment_prefix(memory.segment);
    }
    if op_kind == OpKind::Memory {
        i32::try_from(memory.displacement).ok()?;
        instruction.set_memory_base(memory.base);
        instruction.set_memory_index(memory.index);
        instruction.set_memory_index_scale(memory.scale);
        instruction.set_memory_displacement64(memory.displacement as u64);
        // 1 asks for the shortest displacement that fits; an address without a base always has 32 bits.
        instruction.set_memory_displ_size(match memory.base {
            Register::None if memory.index.is_gpr32() => 4,
            Register::None | Register::RIP => 8,
            _ => u32::from(memory.displacement != 0),
        });
    }
    Some(())
}
