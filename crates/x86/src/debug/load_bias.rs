//! Pointers to globals that lldb, too, reads correctly in a position-independent program.
//!
//! gdb relocates every address in an expression, but lldb only one that it reads from. The distance from an
//! address a little before the program counter to the program counter is small in gdb, and in lldb larger by
//! the load bias, which is a number of pages. So adding that distance, rounded down to pages, suits both.

use trueline_dwarf::{Operand, Place, Step};
use trueline_ir::GlobalId;
use trueline_ir::metadata::dw_op;

const PAGE: u64 = 4096;
/// How much code one anchor serves. A return address may lie just past it.
const STRETCH: u32 = PAGE as u32 / 2;
const RIP: u16 = 16;

/// Whether a place computes a value from the address of a global.
pub(super) fn is_needed(place: &Place) -> bool {
    !place.is_address && place.steps.iter().any(|step| matches!(step, Step::Push(Operand::Global { .. })))
}

/// The offset up to which a place holds that was corrected at `offset`.
pub(super) fn limit(offset: u32) -> u32 {
    (offset + 1).next_multiple_of(STRETCH)
}

/// Corrects the addresses in a place, for the code of `function` from `offset` up to its [`limit`].
pub(super) fn correct(place: &mut Place, function: GlobalId, offset: u32) {
    if !is_needed(place) {
        return;
    }
    let anchor = Operand::Global { global: function, offset: (limit(offset) - STRETCH).into() };
    let apply = |opcode| Step::Apply(opcode, [0; 2]);
    for step in std::mem::take(&mut place.steps) {
        place.steps.push(step);
        if let Step::Push(Operand::Global { .. }) = step {
            place.steps.extend([Step::Push(Operand::Register(RIP)), Step::Push(anchor), apply(dw_op::MINUS)]);
            let pages = Step::Push(Operand::Constant(PAGE.wrapping_neg()));
            place.steps.extend([pages, apply(dw_op::AND), apply(dw_op::PLUS)]);
        }
    }
}
