//! Lays out the stack frame, and adds the prologue and the epilogues.

use cranelift_entity::EntityRef;

use super::shrink_wrap;
use crate::flow::Flow;
use crate::mir::{
    Address, Anchor, Code, Frame, Function, Inst, InstFlags, Op, Operand, PAGE_SIZE, PReg, RegSet, Slot,
};

const RED_ZONE: i32 = 128;
/// A larger frame is probed by a loop, whose unwind rules need a frame pointer.
const MAX_UNROLLED_PROBES: i32 = 4;
/// Leaves room for the displacements of stack arguments.
const MAX_SIZE: u64 = (1 << 31) - (1 << 24);

fn all_insts(f: &Function) -> impl Iterator<Item = &Inst> {
    f.layout.iter().flat_map(|&block| &f.blocks[block].insts)
}

/// Decides which registers the frame takes from the allocator.
pub fn reserve_registers(f: &mut Function) -> Result<(), String> {
    let frame = &mut f.frame;
    let size = frame.slots.values().fold(0u64, |size, slot| size.saturating_add(slot.size));
    let has_probe_loop = frame.probes_stack && size > (MAX_UNROLLED_PROBES * PAGE_SIZE) as u64;
    frame.has_frame_pointer |= frame.is_dynamic || frame.is_realigned() || has_probe_loop;
    frame.has_frame_pointer &= !frame.is_naked;
    if frame.is_dynamic && frame.is_realigned() {
        let claimed = all_insts(f).fold(RegSet::EMPTY, |claimed, inst| claimed | f.named_registers(inst));
        let base = (RegSet::CALLEE_SAVED.without(PReg::RBP) - claimed).first();
        f.frame.base_register = Some(
            base.ok_or("inline assembly that leaves no register to address an over-aligned dynamic frame")?,
        );
    }
    Ok(())
}

/// `written` has every register that the allocated code may change.
pub fn build(f: &mut Function, flow: Option<&Flow>, written: RegSet) -> Result<(), String> {
    let mut uses = vec![0u32; f.frame.slots.len()];
    let mut is_leaf = true;
    for inst in all_insts(f) {
        // Inline assembly may push, or call.
        is_leaf &= !matches!(inst.op, Op::Call | Op::TlsAddress | Op::Asm | Op::AsmGoto);
        if let Anchor::Slot(slot) = inst.anchor {
            uses[f.frame.slots[slot].host.unwrap_or(slot).index()] += 1;
        }
    }
    if f.frame.is_naked {
        return match uses.iter().all(|&count| count == 0) {
            true => Ok(()),
            false => Err("a naked function that needs a stack frame".into()),
        };
    }
    let frame = &mut f.frame;
    frame.saved = frame.base_register.into_iter().fold(written & RegSet::CALLEE_SAVED, RegSet::with);
    if frame.has_frame_pointer {
        frame.saved.remove(PReg::RBP);
    }
    lay_out(frame, &uses, is_leaf)?;

    let start = shrink_wrap::place_prologue(f, flow);
    let (prologue, epilogue) = (prologue(f), epilogue(f));
    for &block in &f.layout {
        let data = &mut f.blocks[block];
        if (data.is_framed || block == start) && matches!(data.terminator().op, Op::Return | Op::TailCall) {
            data.insert_before_terminator(epilogue.iter().copied());
        }
    }
    f.blocks[start].insert_all(prologue.into_iter().map(|inst| (0, inst)));
    Ok(())
}

/// Puts the slots that are used most for their size nearest the register that addresses them, where
/// displacements take one byte.
fn lay_out(frame: &mut Frame, uses: &[u32], is_leaf: bool) -> Result<(), String> {
    let too_large = || format!("a stack frame that is larger than the limit of {MAX_SIZE} bytes");
    let mut order: Vec<Slot> = frame.slots.keys().filter(|&slot| frame.slots[slot].host.is_none()).collect();
    let density = |slot: Slot| (uses[slot.index()] as f32 / frame.slots[slot].size.max(4) as f32).to_bits();
    let has_guard = frame.slots.values().any(|slot| slot.is_guard);
    if has_guard {
        // An overflowing array reaches the guard before anything else.
        order.sort_by_key(|&slot| (frame.slots[slot].is_guard, frame.slots[slot].size));
    } else if frame.has_frame_pointer && !frame.is_realigned() {
        order.sort_by_cached_key(|&slot| density(slot));
    } else {
        order.sort_by_cached_key(|&slot| !density(slot));
    }
    frame.outgoing_size =
        frame.outgoing_size.next_multiple_of(if frame.is_dynamic { frame.align.max(16) } else { 8 });
    let mut top = u64::from(frame.outgoing_size);
    for slot in order {
        let slot = &mut frame.slots[slot];
        let offset = top.next_multiple_of(slot.align.max(1).into());
        top = offset.checked_add(slot.size).filter(|&top| top < MAX_SIZE).ok_or_else(too_large)?;
        slot.offset = offset as i32;
    }
    for slot in frame.slots.keys() {
        frame.slots[slot].offset = frame.slots[frame.slots[slot].host.unwrap_or(slot)].offset;
    }
    let align = if is_leaf && !frame.is_dynamic { frame.align.clamp(8, 16) } else { 16 };
    frame.size = (top + frame.pushed_size() as u64).next_multiple_of(align.into()) as i32;
    if is_leaf && !frame.no_red_zone && !frame.is_dynamic && !frame.is_realigned() {
        frame.red_zone = RED_ZONE.min(frame.size - frame.pushed_size());
    }
    Ok(())
}

/// Instructions over physical registers, each with the same mark.
struct Sequence<'a> {
    f: &'a mut Function,
    insts: Vec<Inst>,
    flags: InstFlags,
}

impl Sequence<'_> {
    fn add(&mut self, op: Op, regs: &[PReg], imm: i32) -> &mut Inst {
        let operands: smallvec::SmallVec<[_; 2]> = regs.iter().map(|&reg| Operand::physical(reg)).collect();
        self.insts.push_mut(Inst { flags: self.flags, imm: imm.into(), ..self.f.make(op, &operands) })
    }

    fn inst(&mut self, code: Code, regs: &[PReg], imm: i32) -> &mut Inst {
        self.add(Op::Machine(code), regs, imm)
    }

    fn with_address(&mut self, code: Code, reg: Option<PReg>, address: Address<PReg>) -> &mut Inst {
        let inst = self.f.make_with_address(code, reg.map(Operand::physical).as_slice(), address);
        self.insts.push_mut(Inst { flags: inst.flags | self.flags, ..inst })
    }
}

/// The bytes by which the prologue lowers `rsp` after its pushes.
fn allocation(frame: &Frame) -> i32 {
    frame.size - frame.pushed_size() - frame.red_zone
}

fn prologue(f: &mut Function) -> Vec<Inst> {
    let Frame { has_frame_pointer, probes_stack, saved, base_register, align, .. } = f.frame;
    let (mut size, is_realigned) = (allocation(&f.frame), f.frame.is_realigned());
    let mask = (align as i32).wrapping_neg();
    let only = |reg| RegSet::EMPTY.with(reg);
    let mut code = Sequence { f, insts: Vec::new(), flags: InstFlags::PROLOGUE };
    if has_frame_pointer {
        code.inst(Code::Push_r64, &[PReg::RBP], 0);
        code.inst(Code::Mov_rm64_r64, &[PReg::RBP, PReg::RSP], 0);
    }
    for reg in saved.iter() {
        code.inst(Code::Push_r64, &[reg], 0);
    }
    if probes_stack && has_frame_pointer && size as u32 + align > PAGE_SIZE as u32 {
        // r11 carries no argument.
        let bottom = Address::base(PReg::RSP).offset(-size);
        code.with_address(Code::Lea_r64_m, Some(PReg::R11), bottom).clobbers = only(PReg::R11);
        if is_realigned {
            code.inst(Code::And_rm64_imm32, &[PReg::R11], mask);
        }
        code.add(Op::GrowStack, &[PReg::R11], 0);
    } else {
        while probes_stack && size > PAGE_SIZE {
            code.inst(Code::Sub_rm64_imm32, &[PReg::RSP], PAGE_SIZE);
            code.with_address(Code::Or_rm32_imm8, None, Address::base(PReg::RSP));
            size -= PAGE_SIZE;
        }
        match size {
            0 => {}
            8 => _ = code.inst(Code::Push_r64, &[PReg::RAX], 0),
            _ => _ = code.inst(Code::Sub_rm64_imm32, &[PReg::RSP], size),
        }
        if is_realigned {
            code.inst(Code::And_rm64_imm32, &[PReg::RSP], mask);
        }
    }
    if let Some(base) = base_register {
        code.inst(Code::Mov_rm64_r64, &[base, PReg::RSP], 0);
    }
    code.insts
}

fn epilogue(f: &mut Function) -> Vec<Inst> {
    let Frame { has_frame_pointer, saved, is_dynamic, .. } = f.frame;
    let size = allocation(&f.frame);
    let has_moved = is_dynamic || f.frame.is_realigned();
    let mut code = Sequence { f, insts: Vec::new(), flags: InstFlags::EPILOGUE };
    if has_frame_pointer && saved.is_empty() && (has_moved || size != 0) {
        code.inst(Code::Leaveq, &[], 0);
        return code.insts;
    }
    if has_moved {
        let pushed = Address::base(PReg::RBP).offset(-8 * saved.len() as i32);
        code.with_address(Code::Lea_r64_m, Some(PReg::RSP), pushed);
    } else if size != 0 {
        code.inst(Code::Add_rm64_imm32, &[PReg::RSP], size);
    }
    let pushed: Vec<_> = code.f.frame.pushed().collect();
    for reg in pushed.into_iter().rev() {
        code.inst(Code::Pop_r64, &[reg], 0).clobbers.insert(reg);
    }
    code.insts
}
