//! The bytes of one instruction, in its shortest form: the one that GNU as gives its text.

use object::elf;

use super::form::Shorter;
use super::{Assembler, Field, Fixup, Form};
use crate::mir::{Address, Anchor, AsmReg, Code, InstFlags, PReg, Relocation, Segment};

const REX: u8 = 0x40;
const REX_W: u8 = 8;
const REX_R: u8 = 4;
const REX_X: u8 = 2;
const REX_B: u8 = 1;
/// In `ModRM.rm`, says that a SIB byte follows; as its index, that there is none.
const ESCAPE: u8 = 4;
/// As a base with no displacement, stands for `rip` in `ModRM.rm` and for no base in a SIB byte.
const NO_BASE: u8 = 5;

/// An instruction's bytes so far. There is room past the longest, so whole words can be written.
struct Bytes {
    buffer: [u8; 32],
    len: usize,
}

impl Bytes {
    #[inline]
    fn push(&mut self, byte: u8) {
        self.buffer[self.len % 32] = byte;
        self.len += 1;
    }

    #[inline]
    fn push_low_bytes(&mut self, value: i64, count: u8) {
        self.buffer[self.len % 24..][..8].copy_from_slice(&value.to_le_bytes());
        self.len += usize::from(count);
    }
}

/// The numbers of the registers in each field.
#[derive(Default)]
struct Fields {
    reg: u8,
    rm: u8,
    opcode: u8,
    vvvv: u8,
    trailing: Option<u8>,
    /// The REX prefix that they call for, or 0.
    rex: u8,
}

impl Fields {
    #[inline]
    fn new(form: &Form, regs: &[AsmReg], address: Option<&Address<PReg>>) -> Fields {
        let mut fields = Fields::default();
        let mut regs = regs.iter();
        for &(field, is_byte) in &form.fields {
            if field == Field::RegOrMemory && address.is_some() {
                continue;
            }
            let number = match *regs.next().expect("each register field has an operand") {
                AsmReg::Low(reg) if is_byte && reg.number() >= 4 => {
                    fields.rex = REX;
                    reg.number()
                }
                AsmReg::Low(reg) => reg.number(),
                AsmReg::HighByte(reg) => reg.number() + 4,
            };
            match field {
                Field::Reg => fields.reg = number,
                Field::RegOrMemory | Field::Rm => fields.rm = number,
                Field::Opcode => fields.opcode = number,
                Field::Vvvv => fields.vvvv = number,
                Field::Trailing => fields.trailing = Some(number),
            }
        }
        let number = |reg: Option<PReg>| reg.map_or(0, PReg::number);
        let (base, index) = address.map_or((0, 0), |address| (number(address.base), number(address.index)));
        let bits = u8::from(form.is_wide) * REX_W
            + (fields.reg >> 3) * REX_R
            + (index >> 3) * REX_X
            + ((fields.rm | fields.opcode | base) >> 3) * REX_B;
        fields.rex |= if bits == 0 { 0 } else { REX | bits };
        fields
    }
}

/// A shorter code for the same instruction, with the registers that it still encodes.
#[inline]
fn shorter<'a>(form: &Form, regs: &'a [AsmReg], has_address: bool, imm: i64) -> Option<(Code, &'a [AsmReg])> {
    let shorter = form.shorter.as_ref()?;
    let imm = if form.immediate_size == 2 { i32::from(imm as i16) } else { imm as i32 };
    let is_high = |reg: &AsmReg| matches!(reg, AsmReg::Low(reg) if reg.number() >= 8);
    match (shorter, regs) {
        (Shorter { byte_immediate: Some(code), .. }, _) if i8::try_from(imm).is_ok() => Some((*code, regs)),
        (Shorter { by_one: Some(code), .. }, _) if imm as u8 == 1 => Some((*code, regs)),
        _ if has_address => Some((shorter.on_memory?, regs)),
        (Shorter { on_accumulator: Some(code), .. }, [AsmReg::Low(PReg::RAX), rest @ ..]) => {
            Some((*code, rest))
        }
        (Shorter { on_accumulator: Some(code), .. }, [_, AsmReg::Low(PReg::RAX)]) => {
            Some((*code, &regs[..1]))
        }
        (Shorter { as_store: Some(code), .. }, [to, from]) if is_high(from) && !is_high(to) => {
            Some((*code, regs))
        }
        _ => Some((shorter.on_register?, regs)),
    }
}

impl Assembler {
    /// Appends an instruction, with operands as [`crate::mir::InstBuilder`] describes them.
    pub fn inst(
        &mut self,
        code: Code,
        flags: InstFlags,
        regs: &[AsmReg],
        address: Option<Address<PReg>>,
        imm: i64,
    ) {
        let (mut form, mut regs) = (Form::of(code), regs);
        if let Some((code, kept)) = shorter(form, regs, address.is_some(), imm) {
            (form, regs) = (Form::of(code), kept);
        }
        let fields = Fields::new(form, regs, address.as_ref());
        let mut out = Bytes { buffer: [0; 32], len: 0 };
        match address.map_or(Segment::None, |address| address.segment) {
            Segment::None => {}
            Segment::Fs => out.push(0x64),
            Segment::Gs => out.push(0x65),
        }
        if flags.intersects(InstFlags::LOCK | InstFlags::REP | InstFlags::REPNE) {
            let prefixes = [(InstFlags::LOCK, 0xf0), (InstFlags::REP, 0xf3), (InstFlags::REPNE, 0xf2)];
            prefixes.iter().filter(|prefix| flags.contains(prefix.0)).for_each(|prefix| out.push(prefix.1));
        }
        push_opcode(&mut out, form, &fields, imm);
        match (form.modrm, address) {
            (None, _) => {}
            (Some(modrm), None) => out.push(0xc0 | modrm | (fields.reg & 7) << 3 | fields.rm & 7),
            (Some(modrm), Some(address)) => {
                let kind = relocation(code, address.anchor, fields.rex != 0);
                push_address(&mut out, modrm | (fields.reg & 7) << 3, &address, kind);
                if let Some(kind) = kind {
                    let immediate = form.immediate_size + u8::from(fields.trailing.is_some());
                    let tail = if is_relative(kind) { 4 + immediate } else { 0 };
                    let offset = self.offset() + out.len as u32 - 4;
                    self.body.fixups.push(Fixup {
                        offset,
                        kind,
                        target: address.anchor,
                        addend: address.disp,
                        tail,
                    });
                }
            }
        }
        fields.trailing.into_iter().for_each(|number| out.push(number << 4));
        out.push_low_bytes(imm, form.immediate_size);
        // Copying a fixed size is much quicker than a call of memcpy.
        let end = self.body.bytes.len() + out.len;
        self.body.bytes.extend_from_slice(&out.buffer[..16]);
        self.body.bytes.truncate(end);
    }
}

/// Appends everything from the form's own prefixes to its opcode.
#[inline]
fn push_opcode(out: &mut Bytes, form: &Form, fields: &Fields, imm: i64) {
    if form.is_vex {
        let last = (!fields.vvvv & 15) << 3 | form.vex_bits;
        if form.map == 1 && fields.rex & (REX_W | REX_X | REX_B) == 0 {
            out.push(0xc5);
            out.push((!fields.rex & REX_R) << 5 | last);
        } else {
            out.push(0xc4);
            out.push((!fields.rex & 7) << 5 | form.map);
            out.push((fields.rex & REX_W) << 4 | last);
        }
    } else {
        form.prefixes.iter().for_each(|&prefix| out.push(prefix));
        if fields.rex != 0 {
            out.push(fields.rex);
        }
        out.push_low_bytes([0, 0x0f, 0x380f, 0x3a0f][usize::from(form.map & 3)], form.map.min(2));
    }
    if form.opcode > 0xff {
        out.push((form.opcode >> 8) as u8);
    }
    out.push(form.opcode as u8 | (if form.has_stack_register { imm as u8 } else { fields.opcode }) & 7);
}

fn relocation(code: Code, anchor: Anchor, has_rex: bool) -> Option<elf::RelocationType> {
    Some(match anchor {
        Anchor::None => return None,
        Anchor::Symbol(_, Relocation::Absolute) => elf::R_X86_64_32S,
        // The linker may rewrite these so that they need no entry in the GOT.
        Anchor::Symbol(_, Relocation::GotPcRel) => match code {
            Code::Mov_r64_rm64 => elf::R_X86_64_REX_GOTPCRELX,
            Code::Call_rm64 | Code::Jmp_rm64 if !has_rex => elf::R_X86_64_GOTPCRELX,
            _ => elf::R_X86_64_GOTPCREL,
        },
        Anchor::Symbol(_, Relocation::Plt) => elf::R_X86_64_PLT32,
        Anchor::Symbol(_, Relocation::TpOff) => elf::R_X86_64_TPOFF32,
        Anchor::Symbol(_, Relocation::GotTpOff) => elf::R_X86_64_GOTTPOFF,
        Anchor::Symbol(_, Relocation::TlsGd) => elf::R_X86_64_TLSGD,
        _ => elf::R_X86_64_PC32,
    })
}

fn is_relative(kind: elf::RelocationType) -> bool {
    kind != elf::R_X86_64_32S && kind != elf::R_X86_64_TPOFF32
}

/// Appends the ModRM byte and what follows it. A displacement that is to be relocated is left as zero.
#[inline]
fn push_address(
    out: &mut Bytes,
    modrm: u8,
    address: &Address<PReg>,
    relocation: Option<elf::RelocationType>,
) {
    if relocation.is_some_and(is_relative) {
        debug_assert!(address.base.is_none() && address.index.is_none(), "{address:?} is relative to rip");
        out.push(modrm | NO_BASE);
        return out.push_low_bytes(0, 4);
    }
    let base = address.base.map_or(NO_BASE, |base| base.number() & 7);
    let (mode, size) = match address.disp {
        _ if address.base.is_none() => (0, 4),
        _ if relocation.is_some() => (0x80, 4),
        0 if base != NO_BASE => (0, 0),
        -128..128 => (0x40, 1),
        _ => (0x80, 4),
    };
    if address.index.is_none() && address.base.is_some() && base != ESCAPE {
        out.push(mode | modrm | base);
    } else {
        let scale = address.scale.trailing_zeros() as u8;
        let index = address.index.map_or(ESCAPE, |index| scale << 3 | index.number() & 7);
        out.push(mode | modrm | ESCAPE);
        out.push(index << 3 | base);
    }
    out.push_low_bytes(if relocation.is_some() { 0 } else { address.disp.into() }, size);
}
