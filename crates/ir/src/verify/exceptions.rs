//! Where unwinding may go: landing pads, and the funclet pads of Windows and WebAssembly.

use super::Check;
use super::body::Flow;
use crate::{Block, Context, Function, Inst, Op, Value};

#[inline]
pub(super) fn is_involved(op: &Op) -> bool {
    op.is_exception_pad() || matches!(op, Op::Invoke(_) | Op::Resume | Op::CatchRet | Op::CleanupRet)
}

/// Checks an instruction whose operands have the right types.
pub(super) fn check(cx: &Context, func: &Function, flow: &Flow<'_>, inst: Inst) -> Check {
    let (op, block) = (func.op(inst), func.block_of(inst));
    let keyword = op.keyword();
    let parent = func.operands(inst).first().copied();
    let parent_op = parent.and_then(Value::as_inst).map(|parent| func.op(parent));
    if op.is_exception_pad() || matches!(op, Op::Resume) {
        let personality = cx.global(func.global()).as_function().and_then(|function| function.personality);
        require!(personality.is_some(), "'{keyword}' needs a function with a personality");
    }
    if op.is_exception_pad() {
        require!(block != func.entry(), "'{keyword}' cannot be in the entry block");
        require!(first_after_phis(func, block) == Some(inst), "'{keyword}' must come first in its block");
        for &from in flow.predecessors(block) {
            let terminator = func.terminator(from);
            let is_unwinding = match op {
                Op::CatchPad => {
                    parent == Some(terminator.into()) && unwind_target(func, terminator) != Some(block)
                }
                _ => {
                    unwind_target(func, terminator) == Some(block)
                        && func.successors(from).filter(|&target| target == block).count() == 1
                }
            };
            require!(is_unwinding, "the block of '{keyword}' can only be reached by unwinding");
        }
    }
    if let Some(target) = unwind_target(func, inst) {
        let is_valid = first_after_phis(func, target).is_some_and(|pad| match func.op(pad) {
            Op::LandingPad { .. } => matches!(op, Op::Invoke(_)),
            other => other.is_exception_pad() && pad != inst,
        });
        require!(is_valid, "'{keyword}' must unwind to a block that starts with a fitting exception pad");
    }
    let has_valid_parent = match op {
        Op::CatchPad => matches!(parent_op, Some(Op::CatchSwitch { .. })),
        Op::CatchRet => matches!(parent_op, Some(Op::CatchPad)),
        Op::CleanupRet => matches!(parent_op, Some(Op::CleanupPad)),
        Op::CleanupPad | Op::CatchSwitch { .. } => {
            matches!(parent_op, Some(Op::CatchPad | Op::CleanupPad))
                || parent.and_then(Value::as_const).is_some_and(|none| cx.is_zero(none))
        }
        _ => true,
    };
    require!(has_valid_parent, "'{keyword}' names the wrong kind of pad as its parent");
    if let Op::CatchSwitch { unwinds_to_caller } = op {
        let mut handlers = func.successors(block).rev().skip(usize::from(!unwinds_to_caller));
        let is_catch = |block| first_after_phis(func, block).is_some_and(|pad| *func.op(pad) == Op::CatchPad);
        require!(handlers.all(is_catch), "each handler of a 'catchswitch' must start with 'catchpad'");
    }
    Ok(())
}

fn first_after_phis(func: &Function, block: Block) -> Option<Inst> {
    func.insts(block).find(|&inst| !func.is_phi(inst))
}

fn unwind_target(func: &Function, inst: Inst) -> Option<Block> {
    match func.op(inst) {
        Op::Invoke(_) | Op::CleanupRet | Op::CatchSwitch { unwinds_to_caller: false } => {
            func.operands(inst).last()?.as_block()
        }
        _ => None,
    }
}
