//! Turns parsed statements into the items that the emitter takes.

use iced_x86::{Encoder, Instruction, OpKind, Register};

use super::{Argument, Piece, Target, Template, matcher, physical};
use crate::mir::{Address, Anchor, AsmInst, AsmItem, AsmReg, AsmTarget, InstFlags, Relocation, Segment};

impl Template {
    pub(super) fn items(&self, pieces: Vec<Piece>) -> Result<Vec<AsmItem>, String> {
        let item = |piece| match piece {
            Piece::Item(item) => Some(item),
            Piece::Instruction(instruction, None) => plain_item(&instruction),
            Piece::Instruction(instruction, Some(target)) => match self.resolve(&target)? {
                target if instruction.op0_kind() == OpKind::NearBranch64 => {
                    Some(AsmItem::Branch(instruction.code(), target))
                }
                AsmTarget::Symbol(symbol) => {
                    let relocation = if let Target::Symbol(_, relocation) = target {
                        relocation
                    } else {
                        Relocation::Relative
                    };
                    machine_form(&instruction, Anchor::Symbol(symbol, relocation)).map(AsmItem::Inst)
                }
                label => {
                    let has_immediate =
                        (0..instruction.op_count()).any(|at| instruction.try_immediate(at).is_ok());
                    let inst = machine_form(&instruction, Anchor::Label(0))?;
                    (!has_immediate && instruction.memory_displacement64() == 0)
                        .then_some(AsmItem::Addressing(inst, label))
                }
            },
        };
        pieces.into_iter().map(item).collect::<Option<_>>().ok_or_else(|| {
            format!(
                "inline assembly `{}`: a label's address cannot have an offset, or share its instruction with an immediate",
                self.text.escape_debug()
            )
        })
    }

    fn resolve(&self, target: &Target) -> Option<AsmTarget> {
        match target {
            Target::Label(label) => Some(AsmTarget::Label(*label)),
            Target::Argument(index) => match self.arguments.get(*index)? {
                Argument::Target { target, .. } => Some(*target),
                _ => None,
            },
            Target::Symbol(name, _) => self
                .symbols
                .iter()
                .find(|(known, _)| known == name)
                .map(|&(_, symbol)| AsmTarget::Symbol(symbol)),
        }
    }
}

/// An instruction that machine IR has no form for, such as one on a segment register, goes as bytes.
fn plain_item(instruction: &Instruction) -> Option<AsmItem> {
    machine_form(instruction, Anchor::None).map(AsmItem::Inst).or_else(|| {
        let mut encoder = Encoder::new(64);
        encoder.encode(instruction, 0).ok()?;
        Some(AsmItem::Bytes(encoder.take_buffer()))
    })
}

fn machine_form(instruction: &Instruction, anchor: Anchor) -> Option<AsmInst> {
    let mut flags = InstFlags::empty();
    flags.set(InstFlags::LOCK, instruction.has_lock_prefix());
    flags.set(InstFlags::REP, instruction.has_rep_prefix());
    flags.set(InstFlags::REPNE, instruction.has_repne_prefix());
    let mut inst =
        AsmInst { code: instruction.code(), flags, regs: Default::default(), address: None, imm: 0 };
    for (position, &kind) in (0..).zip(instruction.op_code().op_kinds()) {
        let register = instruction.op_register(position);
        match instruction.op_kind(position) {
            OpKind::Register if matcher::fixed_register(kind).is_some() => {}
            OpKind::Register if register.is_st() => inst.imm = register.number() as i64,
            OpKind::Register if (Register::AH..=Register::BH).contains(&register) => {
                inst.regs.push(AsmReg::HighByte(physical(register)?));
            }
            OpKind::Register => inst.regs.push(AsmReg::Low(physical(register)?)),
            OpKind::Memory if instruction.memory_index() != Register::AL => {
                inst.address = Some(address(instruction, anchor)?);
            }
            OpKind::MemorySegRSI | OpKind::MemoryESRDI if !instruction.has_segment_prefix() => {}
            OpKind::Immediate8_2nd => return None,
            _ => inst.imm = instruction.try_immediate(position).ok()? as i64,
        }
    }
    Some(inst)
}

fn address(instruction: &Instruction, anchor: Anchor) -> Option<Address<crate::mir::PReg>> {
    let register = |register| match register {
        Register::None | Register::RIP => Some(None),
        _ if register.size() < 8 => None,
        _ => physical(register).map(Some),
    };
    let segment = match instruction.segment_prefix() {
        Register::None => Segment::None,
        Register::FS => Segment::Fs,
        Register::GS => Segment::Gs,
        _ => return None,
    };
    Some(Address {
        anchor,
        base: register(instruction.memory_base())?,
        index: register(instruction.memory_index())?,
        scale: instruction.memory_index_scale() as u8,
        disp: instruction.memory_displacement32() as i32,
        segment,
    })
}
