//! What the back end needs to know about each iced [`Code`], digested once from iced's tables.

use std::sync::OnceLock;

use iced_x86::{
    EncodingKind, Instruction, MandatoryPrefix, Mnemonic, OpCodeOperandKind, OpCodeTableKind, RflagsBits,
};

use crate::mir::{Code, Inst, Op};

/// Where in the encoding a register goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    /// `ModRM.reg`
    Reg,
    /// `ModRM.rm`, unless there is a memory operand.
    RegOrMemory,
    /// `ModRM.rm`, always a register.
    Rm,
    /// The low bits of the opcode.
    Opcode,
    /// `VEX.vvvv`
    Vvvv,
    /// The high half of a trailing byte.
    Trailing,
}

/// The encoding and behaviour of one [`Code`].
#[derive(Clone, Debug, Default)]
pub struct Form {
    /// The register fields in Intel order, each with whether it names a byte register.
    pub fields: smallvec::SmallVec<[(Field, bool); 4]>,
    /// The bytes before any REX prefix: `fwait`, size overrides and a mandatory prefix.
    pub prefixes: smallvec::SmallVec<[u8; 4]>,
    /// Whether it is VEX-encoded.
    pub is_vex: bool,
    /// The `L` and `pp` bits of a VEX prefix.
    pub vex_bits: u8,
    /// `REX.W` or `VEX.W`.
    pub is_wide: bool,
    /// The opcode map: 0 for none, then `0F`, `0F 38` and `0F 3A`.
    pub map: u8,
    /// The opcode, of two bytes if it is above 255.
    pub opcode: u16,
    /// The fixed bits of the ModRM byte, if there is one.
    pub modrm: Option<u8>,
    /// Whether the immediate is the number of an x87 register, added to the opcode.
    pub has_stack_register: bool,
    /// The bytes of immediate, or of branch displacement.
    pub immediate_size: u8,
    /// The bytes that a memory operand covers.
    pub memory_size: u8,
    /// Whether memory can stand for the `r/m` register with the same result.
    pub can_fold: bool,
    /// Whether its two inputs can change places.
    pub is_commutative: bool,
    /// Whether, on registers, it does nothing but set them and the flags.
    pub is_pure: bool,
    /// Whether it reads a status flag.
    pub reads_flags: bool,
    /// Whether it changes a status flag.
    pub changes_flags: bool,
    /// Whether it changes every status flag.
    pub replaces_flags: bool,
    /// The codes that do the same in fewer bytes, if there are any.
    pub shorter: Option<Shorter>,
}

/// Codes that can stand for another when its operands allow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shorter {
    /// For an immediate that fits a signed byte.
    pub byte_immediate: Option<Code>,
    /// For a shift by one.
    pub by_one: Option<Code>,
    /// For `rax`, which it does not encode.
    pub on_accumulator: Option<Code>,
    /// For any register in the `r/m` field.
    pub on_register: Option<Code>,
    /// For memory in the `r/m` field.
    pub on_memory: Option<Code>,
    /// For a VEX move from a high register to a low one, which then has a two-byte prefix.
    pub as_store: Option<Code>,
}

impl Shorter {
    fn find(code: Code) -> Shorter {
        use OpCodeOperandKind::*;
        let kinds = code.op_code().op_kinds();
        // The code of the same mnemonic in which the operands of the first kinds have the second.
        let sibling = |changes: &[(OpCodeOperandKind, OpCodeOperandKind)]| {
            let change =
                |kind: &_| changes.iter().find(|change| change.0 == *kind).map_or(*kind, |change| change.1);
            let wanted: Vec<_> = kinds.iter().map(change).collect();
            let matches = |other: &Code| {
                other.mnemonic() == code.mnemonic()
                    && other.op_code().op_kinds() == wanted
                    && other.op_code().mode64()
            };
            if wanted == kinds { Option::None } else { Code::values().find(matches) }
        };
        let mut shorter = Shorter::default();
        match code {
            Code::Movq_xmm_rm64 => shorter.on_memory = Some(Code::Movq_xmm_xmmm64),
            Code::Movq_rm64_xmm => shorter.on_memory = Some(Code::Movq_xmmm64_xmm),
            Code::VEX_Vmovq_xmm_rm64 => shorter.on_memory = Some(Code::VEX_Vmovq_xmm_xmmm64),
            Code::VEX_Vmovq_rm64_xmm => shorter.on_memory = Some(Code::VEX_Vmovq_xmmm64_xmm),
            Code::Xchg_rm64_r64 => shorter.on_accumulator = Some(Code::Xchg_r64_RAX),
            Code::Mov_rm8_imm8 => shorter.on_register = Some(Code::Mov_r8_imm8),
            Code::Mov_rm16_imm16 => shorter.on_register = Some(Code::Mov_r16_imm16),
            Code::Mov_rm32_imm32 => shorter.on_register = Some(Code::Mov_r32_imm32),
            _ if code.encoding() == EncodingKind::VEX => {
                use Mnemonic::*;
                if matches!(
                    code.mnemonic(),
                    Vmovaps | Vmovapd | Vmovups | Vmovupd | Vmovdqa | Vmovdqu | Vmovq
                ) && matches!(kinds, [_, xmm_or_mem | ymm_or_mem])
                {
                    shorter.as_store = sibling(&[(kinds[0], kinds[1]), (kinds[1], kinds[0])]);
                }
            }
            _ if matches!(kinds, [.., imm8 | imm16 | imm32 | imm32sex64]) => {
                shorter.byte_immediate =
                    sibling(&[(imm16, imm8sex16), (imm32, imm8sex32), (imm32sex64, imm8sex64)]);
                shorter.by_one = sibling(&[(imm8, imm8_const_1)]);
                shorter.on_accumulator =
                    sibling(&[(r8_or_mem, al), (r16_or_mem, ax), (r32_or_mem, eax), (r64_or_mem, rax)]);
            }
            _ => {}
        }
        shorter
    }
}

const STATUS_FLAGS: u32 = RflagsBits::OF | RflagsBits::SF | RflagsBits::ZF | RflagsBits::CF | RflagsBits::PF;

impl Form {
    /// The form of a code.
    #[inline]
    pub fn of(code: Code) -> &'static Form {
        /// More than iced has codes.
        const ROOM: usize = 6000;
        static FORMS: [OnceLock<Form>; ROOM] = [const { OnceLock::new() }; ROOM];
        FORMS[code as usize].get_or_init(|| Form::digest(code))
    }

    fn digest(code: Code) -> Form {
        let info = code.op_code();
        let mut form = Form {
            is_vex: info.encoding() == EncodingKind::VEX,
            opcode: info.op_code() as u16,
            memory_size: info.memory_size().size().min(255) as u8,
            map: match info.table() {
                OpCodeTableKind::T0F => 1,
                OpCodeTableKind::T0F38 => 2,
                OpCodeTableKind::T0F3A => 3,
                _ => 0,
            },
            ..Form::default()
        };
        let prefix = match info.mandatory_prefix() {
            MandatoryPrefix::P66 => 1,
            MandatoryPrefix::PF3 => 2,
            MandatoryPrefix::PF2 => 3,
            _ => 0,
        };
        if form.is_vex {
            form.is_wide = info.w() != 0;
            form.vex_bits = (info.l() as u8) << 2 | prefix;
        } else {
            form.is_wide = info.operand_size() == 64 && !info.default_op_size64() && !info.force_op_size64();
            form.prefixes.extend(info.fwait().then_some(0x9b));
            form.prefixes.extend((info.address_size() == 32).then_some(0x67));
            form.prefixes.extend((info.operand_size() == 16 && prefix != 1).then_some(0x66));
            form.prefixes.extend([None, Some(0x66), Some(0xf3), Some(0xf2)][usize::from(prefix)]);
        }
        if info.is_group() {
            form.modrm = Some((info.group_index() as u8) << 3);
        } else if info.is_rm_group() {
            form.modrm = Some(info.rm_group_index() as u8);
        }
        info.op_kinds().iter().for_each(|&kind| form.add_operand(kind));
        form.describe_behaviour(code);
        form.shorter = Some(Shorter::find(code)).filter(|shorter| *shorter != Shorter::default());
        form
    }

    fn add_operand(&mut self, kind: OpCodeOperandKind) {
        use OpCodeOperandKind::*;
        let field = match kind {
            r8_or_mem | r16_or_mem | r32_or_mem | r64_or_mem | mm_or_mem | xmm_or_mem | ymm_or_mem => {
                Field::RegOrMemory
            }
            r8_reg | r16_reg | r32_reg | r64_reg | r32_reg_mem | r64_reg_mem | mm_reg | xmm_reg | ymm_reg
            | seg_reg | cr_reg | dr_reg => Field::Reg,
            r16_rm | r32_rm | r64_rm | mm_rm | xmm_rm | ymm_rm => Field::Rm,
            r8_opcode | r16_opcode | r32_opcode | r64_opcode => Field::Opcode,
            r32_vvvv | r64_vvvv | xmm_vvvv | ymm_vvvv => Field::Vvvv,
            xmm_is4 | ymm_is4 => Field::Trailing,
            _ => {
                match kind {
                    mem | mem_vsib32x | mem_vsib64x | mem_vsib32y | mem_vsib64y => {
                        _ = self.modrm.get_or_insert(0)
                    }
                    sti_opcode => self.has_stack_register = true,
                    imm8 | imm8sex16 | imm8sex32 | imm8sex64 | br64_1 => self.immediate_size += 1,
                    imm16 => self.immediate_size += 2,
                    imm32 | imm32sex64 | br64_4 | xbegin_4 => self.immediate_size += 4,
                    imm64 | mem_offs => self.immediate_size += 8,
                    _ => {}
                }
                return;
            }
        };
        if matches!(field, Field::Reg | Field::RegOrMemory | Field::Rm) {
            self.modrm.get_or_insert(0);
        }
        self.fields.push((field, matches!(kind, r8_or_mem | r8_reg | r8_opcode)));
    }

    fn describe_behaviour(&mut self, code: Code) {
        use Mnemonic::*;
        let mut sample = Instruction::default();
        sample.set_code(code);
        // A shift by zero would leave the flags alone.
        sample.set_immediate8(1);
        self.reads_flags = sample.rflags_read() & STATUS_FLAGS != 0;
        self.changes_flags = sample.rflags_modified() & STATUS_FLAGS != 0;
        self.replaces_flags = sample.rflags_modified() & STATUS_FLAGS == STATUS_FLAGS;

        let mnemonic = code.mnemonic();
        // These mean something else on memory, or need more alignment than a slot has.
        let differs_on_memory = matches!(
            mnemonic,
            Bt | Btc | Btr | Bts | Movss | Movsd | Insertps | Vinsertps | Vmovaps | Vmovapd | Vmovdqa | Xchg
        );
        self.can_fold = !differs_on_memory && self.fields.iter().any(|field| field.0 == Field::RegOrMemory);
        let has_hidden_effect = matches!(
            mnemonic,
            Div | Idiv
                | Push
                | Pop
                | Rdrand
                | Rdseed
                | Rdfsbase
                | Rdgsbase
                | Wrfsbase
                | Wrgsbase
                | Maskmovdqu
                | Vmaskmovdqu
        );
        self.is_pure = !self.fields.is_empty() && !has_hidden_effect;
        // Scalar floating-point operations keep the upper lanes of their first input, so they commute only
        // on scalars; the allocator checks that.
        self.is_commutative = self.fields.len() == 2
            && self.immediate_size == 0
            && matches!(
                mnemonic,
                Add | And
                    | Or
                    | Xor
                    | Imul
                    | Adc
                    | Addss
                    | Addsd
                    | Addps
                    | Addpd
                    | Mulss
                    | Mulsd
                    | Mulps
                    | Mulpd
                    | Andps
                    | Andpd
                    | Orps
                    | Orpd
                    | Xorps
                    | Xorpd
                    | Pand
                    | Por
                    | Pxor
                    | Paddb
                    | Paddw
                    | Paddd
                    | Paddq
                    | Pmullw
                    | Pmulld
                    | Pmuludq
                    | Pmaddwd
                    | Pcmpeqb
                    | Pcmpeqw
                    | Pcmpeqd
                    | Pminub
                    | Pmaxub
                    | Pminsw
                    | Pmaxsw
            );
    }
}

/// Whether the status flags are live before an instruction, given whether they are live after it.
#[inline]
pub fn flags_live_before(inst: &Inst, live_after: bool) -> bool {
    match inst.op {
        Op::Machine(code) => {
            let form = Form::of(code);
            form.reads_flags || live_after && !form.replaces_flags
        }
        Op::Branch(_) => true,
        Op::Nothing
        | Op::LifetimeStart
        | Op::LifetimeEnd
        | Op::Copy
        | Op::Move
        | Op::Spill
        | Op::Reload
        | Op::Swap => live_after,
        _ => false,
    }
}

/// The code that does the same with its `reg` and `r/m` fields exchanged, such as `add r, r/m` for
/// `add r/m, r`.
pub fn other_direction(code: Code) -> Option<Code> {
    macro_rules! pairs {
        ($($a:ident $b:ident),* $(,)?) => {
            match code {
                $(Code::$a => Some(Code::$b), Code::$b => Some(Code::$a),)*
                _ => None,
            }
        };
    }
    pairs! {
        Add_rm32_r32 Add_r32_rm32, Add_rm64_r64 Add_r64_rm64, Sub_rm32_r32 Sub_r32_rm32, Sub_rm64_r64 Sub_r64_rm64,
        And_rm32_r32 And_r32_rm32, And_rm64_r64 And_r64_rm64, Or_rm32_r32 Or_r32_rm32, Or_rm64_r64 Or_r64_rm64,
        Xor_rm32_r32 Xor_r32_rm32, Xor_rm64_r64 Xor_r64_rm64, Cmp_rm32_r32 Cmp_r32_rm32, Cmp_rm64_r64 Cmp_r64_rm64,
        Cmp_rm8_r8 Cmp_r8_rm8, Cmp_rm16_r16 Cmp_r16_rm16, Mov_rm32_r32 Mov_r32_rm32, Mov_rm64_r64 Mov_r64_rm64,
    }
}
