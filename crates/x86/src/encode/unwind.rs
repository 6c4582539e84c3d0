//! The rules by which an unwinder finds the caller's frame, read off the prologue and the epilogues.

use crate::mir::{Code, Frame, Function, Inst, InstFlags, Op, PReg, RegSet};

/// A change to how the caller's state is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnwindRule {
    /// The canonical frame address is this far above a register.
    Cfa(PReg, i32),
    /// It is this far above the same register as before.
    CfaOffset(i32),
    /// The caller's value of a register is this far below the canonical frame address.
    Saved(PReg, i32),
    /// A register has the caller's value.
    Restored(PReg),
}

/// A rule, in force from an offset in the code.
#[derive(Clone, Copy, Debug)]
pub struct UnwindStep {
    pub offset: u32,
    pub rule: UnwindRule,
}

const AT_ENTRY: (PReg, i32) = (PReg::RSP, 8);

pub struct Unwinder {
    pub steps: Vec<UnwindStep>,
    cfa: (PReg, i32),
    /// How far `rsp` is below the canonical frame address while registers are pushed.
    depth: i32,
    /// A popped register stays in this set: its copy below `rsp` is safe in the red zone.
    saved: RegSet,
}

impl Default for Unwinder {
    fn default() -> Unwinder {
        Unwinder { steps: Vec::new(), cfa: AT_ENTRY, depth: AT_ENTRY.1, saved: RegSet::EMPTY }
    }
}

impl Unwinder {
    /// Brings the rules to those of a block's start, whatever block came before it.
    #[inline]
    pub fn enter_block(&mut self, offset: u32, frame: &Frame, is_framed: bool) {
        if !is_framed {
            self.depth = AT_ENTRY.1;
            self.set_cfa(offset, AT_ENTRY);
            let restored = std::mem::take(&mut self.saved).iter();
            return self
                .steps
                .extend(restored.map(|reg| UnwindStep { offset, rule: UnwindRule::Restored(reg) }));
        }
        self.depth = frame.size - frame.red_zone;
        self.set_cfa(offset, if frame.has_frame_pointer { (PReg::RBP, 16) } else { (PReg::RSP, self.depth) });
        if self.saved.is_empty() {
            frame.pushed().zip(2..).for_each(|(reg, words)| self.save(offset, reg, 8 * words));
        }
    }

    /// Follows an instruction of the prologue or an epilogue, which ends at `offset`.
    pub fn step(&mut self, offset: u32, f: &Function, inst: &Inst) {
        let Op::Machine(code) = inst.op else { return };
        let first = f.operands_of(inst).first().map(|operand| operand.reg);
        match (code, first) {
            (Code::Push_r64, _) => self.depth += 8,
            (Code::Pop_r64, Some(PReg::RBP)) | (Code::Leaveq, _) if f.frame.has_frame_pointer => {
                return self.set_cfa(offset, AT_ENTRY);
            }
            (Code::Pop_r64, _) => self.depth -= 8,
            (Code::Sub_rm64_imm32, Some(PReg::RSP)) => self.depth += inst.imm as i32,
            (Code::Add_rm64_imm32, Some(PReg::RSP)) => self.depth -= inst.imm as i32,
            (Code::Mov_rm64_r64, Some(PReg::RBP)) => return self.set_cfa(offset, (PReg::RBP, 16)),
            _ => return,
        }
        if self.cfa.0 == PReg::RSP {
            self.set_cfa(offset, (PReg::RSP, self.depth));
        }
        if let Some(reg) = first.filter(|&reg| RegSet::CALLEE_SAVED.contains(reg))
            && inst.flags.contains(InstFlags::PROLOGUE)
        {
            self.save(offset, reg, self.depth);
        }
    }

    fn save(&mut self, offset: u32, reg: PReg, depth: i32) {
        self.saved.insert(reg);
        self.steps.push(UnwindStep { offset, rule: UnwindRule::Saved(reg, depth) });
    }

    fn set_cfa(&mut self, offset: u32, cfa: (PReg, i32)) {
        let old = std::mem::replace(&mut self.cfa, cfa);
        if old != cfa {
            let rule =
                if old.0 == cfa.0 { UnwindRule::CfaOffset(cfa.1) } else { UnwindRule::Cfa(cfa.0, cfa.1) };
            self.steps.push(UnwindStep { offset, rule });
        }
    }
}
