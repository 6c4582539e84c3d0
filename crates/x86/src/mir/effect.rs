//! Finished code as the debug-info analysis sees it: values moving between locations.
//!
//! After allocation and encoding:
//!
//! - [`Function::layout`] lists every reachable block in address order. Blocks that hold only a jump
//!   are kept, with their markers and parameters, even where other jumps go straight past them and
//!   they have no bytes. So the successor lists, not the machine's jumps, are the flow graph.
//! - On entry to a block, each [`super::Param`] is defined in its location. The moves that bring
//!   the arguments there are ordinary copies in the predecessor.
//! - [`Function::effects`] tells what each instruction does to registers and spill slots. Nothing
//!   else writes a spill slot, and no two spill slots overlap.
//! - A value with a [`super::Recipe`] is known everywhere without a location.
//! - An epilogue ends the life of the frame, and so of every slot.

use std::ops::Range;

use super::{Access, Anchor, BlockData, Function, Inst, InstFlags, Op, PReg, RegSet, Slot, VReg};

/// A place that holds a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Location {
    /// A register.
    Reg(PReg),
    /// A spill slot.
    Slot(Slot),
}

/// One thing that an instruction does to a location, in force from the instruction's end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// The registers no longer hold what they did.
    Clobber(RegSet),
    /// `value` is computed afresh. Copies made by an earlier trip round a loop are now stale.
    Define {
        /// The value.
        value: VReg,
        /// Where it is put.
        location: Location,
    },
    /// The low `size` bytes of `from` are copied to `to`, whose other bytes are lost.
    Copy {
        /// The source.
        from: Location,
        /// The destination.
        to: Location,
        /// The bytes that are copied.
        size: u32,
    },
    /// Two general registers exchange their contents.
    Swap(PReg, PReg),
}

impl BlockData {
    /// After encoding, each instruction with the bytes that it takes in the function; there may be none.
    pub fn placed_insts(&self) -> impl Iterator<Item = (Range<u32>, &Inst)> {
        let mut start = self.start;
        self.insts.iter().map(move |inst| (std::mem::replace(&mut start, inst.end)..inst.end, inst))
    }

    /// After encoding, the offset just past the block.
    pub fn end(&self) -> u32 {
        self.insts.last().map_or(self.start, |inst| inst.end)
    }
}

impl Function {
    /// Reports, in order, what an allocated instruction does to the locations.
    pub fn effects(&self, inst: &Inst, mut report: impl FnMut(Effect)) {
        let operands = self.operands_of(inst);
        let reg = |index: usize| Location::Reg(operands[index].reg);
        let size = |index: usize| self.class(operands[index].vreg).size();
        match (inst.op, inst.anchor) {
            (Op::Move, _) => report(Effect::Copy { from: reg(1), to: reg(0), size: size(1) }),
            (Op::Spill, Anchor::Slot(slot)) => {
                report(Effect::Copy {
                    from: reg(0),
                    to: Location::Slot(slot),
                    size: size(0).min(self.frame.slots[slot].size as u32),
                });
            }
            (Op::Reload, Anchor::Slot(slot)) => {
                report(Effect::Copy { from: Location::Slot(slot), to: reg(0), size: size(0) });
            }
            (Op::Swap, _) => report(Effect::Swap(operands[0].reg, operands[1].reg)),
            _ => {
                if !inst.clobbers.is_empty() {
                    report(Effect::Clobber(inst.clobbers));
                }
                for operand in operands {
                    if operand.access.is_def() {
                        let location = match inst.anchor {
                            // An instruction that updates a spilled value in place.
                            Anchor::Slot(slot) if operand.reg == PReg::NONE => Location::Slot(slot),
                            _ => Location::Reg(operand.reg),
                        };
                        report(Effect::Define { value: operand.vreg, location });
                    }
                }
            }
        }
    }

    /// The values that a call or tail call passes in registers.
    pub fn call_arguments(&self, call: &Inst) -> impl Iterator<Item = (PReg, VReg)> {
        let operands = self.operands_of(call).iter();
        operands
            .filter(|operand| operand.access == Access::Read && operand.role == super::Role::Implicit)
            .map(|operand| (operand.reg, operand.vreg))
    }

    /// After encoding, the offset just past the prologue, or 0 if the entry block has none.
    pub fn prologue_end(&self) -> u32 {
        let entry = &self.blocks[super::Block::ENTRY].insts;
        entry.iter().rfind(|inst| inst.flags.contains(InstFlags::PROLOGUE)).map_or(0, |inst| inst.end)
    }
}
