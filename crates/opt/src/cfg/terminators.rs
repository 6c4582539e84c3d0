//! Folds the terminators whose outcome is known, and cuts off what follows a call that never returns.

use trueline_ir::{AttrKind, Block, Builder, Constant, Context, Function, Inst, Intrinsic, Op, Position};
use trueline_ir::{TailKind, Value};

use super::{drop_stale_inputs, fold_phis, switches};
use crate::effects::{is_only_unreachable, may_unwind};
use crate::pass::PassContext;

/// Folds every terminator that it can, deletes the blocks that this cuts off, and says whether it did.
pub(crate) fn fold_all(pass: &mut PassContext<'_>) -> bool {
    let (cx, func) = (pass.cx, &mut *pass.func);
    // The blocks that may have lost an edge.
    let (mut touched, mut changed) = (Vec::new(), false);
    let mut cursor = Some(func.entry());
    while let Some(block) = cursor {
        let before = touched.len();
        touched.extend(func.successors(block));
        let folded = end_at_dead_point(cx, func, block) || fold(cx, func, func.terminator(block));
        touched.truncate(if folded { touched.len() } else { before });
        changed |= folded;
        cursor = func.next_block(block);
    }
    if changed {
        touched.sort_unstable();
        touched.dedup();
        touched.iter().for_each(|&block| drop_stale_inputs(func, block));
        pass.forget_control_flow();
        pass.remove_unreachable_blocks();
        touched.retain(|&block| pass.func.has_block(block));
        touched.iter().for_each(|&block| fold_phis(cx, pass.func, block));
    }
    changed
}

/// Ends a block after the first call that does not return.
fn end_at_dead_point(cx: &Context, func: &mut Function, block: Block) -> bool {
    let never_returns = |&inst: &Inst| match func.op(inst) {
        Op::Call(call) if call.tail != TailKind::MustTail => {
            func.call_has_attr(cx, inst, AttrKind::NoReturn)
                || func.operands(inst).get(1) == Some(&Value::FALSE)
                    && func.intrinsic(cx, inst) == Some(Intrinsic::Assume)
        }
        _ => false,
    };
    let Some(call) = func.insts(block).find(never_returns) else { return false };
    // What is kept alive past the call can be read in this frame while the call runs.
    let mut after = std::iter::successors(func.next(call), |&inst| func.next(inst));
    let next = after.find(|&inst| func.intrinsic(cx, inst) != Some(Intrinsic::FakeUse));
    let Some(next) = next.filter(|&next| *func.op(next) != Op::Unreachable) else { return false };
    // The edges go first, so that the split leaves the successors' phis naming this block.
    let terminator = func.terminator(block);
    func.rewrite(terminator, Op::Unreachable, &[]);
    let rest = func.split_block(next);
    func.erase_block(cx, rest);
    let origin = func.origin(call);
    Builder::new(cx, func, Position::End(block), origin).unreachable();
    true
}

fn fold(cx: &Context, func: &mut Function, terminator: Inst) -> bool {
    match *func.op(terminator) {
        Op::CondBr => {
            let [yes, no] = [1, 2].map(|index| func.block_operand(terminator, index));
            let condition = func.operand(terminator, 0);
            let target = match condition.as_const() {
                _ if yes == no || condition == Value::TRUE => yes,
                Some(constant) if condition == Value::FALSE || cx.is_undefined(constant) => no,
                _ if is_only_unreachable(func, yes) => no,
                _ if is_only_unreachable(func, no) => yes,
                _ => return false,
            };
            jump(cx, func, terminator, target);
            true
        }
        Op::Switch => switches::simplify(cx, func, terminator),
        Op::IndirectBr => {
            let address = func.operand(terminator, 0).as_const().map(|address| cx.constant(address));
            let Some(Constant::BlockAddress { function, label }) = address else { return false };
            let is_listed = |&block: &Block| {
                function == func.global() && func.operands(terminator).contains(&block.into())
            };
            func.labelled_block(label)
                .filter(is_listed)
                .map(|target| jump(cx, func, terminator, target))
                .is_some()
        }
        Op::Invoke(call) => {
            let count = func.operands(terminator).len();
            let [normal, pad] = [count - 2, count - 1].map(|index| func.block_operand(terminator, index));
            if may_unwind(cx, func, terminator) && !only_resumes(cx, func, pad) {
                return false;
            }
            let operands = func.operands(terminator)[..count - 2].to_vec();
            func.set_op(terminator, Op::Call(call));
            func.set_operands(terminator, &operands);
            func.retain_attachments(terminator, |kind, _| kind != trueline_ir::MdKind::PROF);
            let (end, origin) = (Position::End(func.block_of(terminator)), func.origin(terminator));
            Builder::new(cx, func, end, origin).br(normal);
            true
        }
        _ => false,
    }
}

/// Makes a terminator an unconditional jump, and erases its condition if that was all it served.
pub(super) fn jump(cx: &Context, func: &mut Function, terminator: Inst, target: Block) {
    let condition = func.operand(terminator, 0).as_inst();
    let loop_hints = func.attachment(terminator, trueline_ir::MdKind::LOOP);
    func.rewrite(terminator, Op::Br, &[target.into()]);
    if let Some(hints) = loop_hints {
        func.set_attachment(terminator, trueline_ir::MdKind::LOOP, hints);
    }
    if let Some(test) = condition.filter(|&test| matches!(func.op(test), Op::ICmp(_)) && !func.is_used(test))
    {
        func.erase(cx, test);
    }
}

/// Whether a landing pad does nothing but pass the exception on.
fn only_resumes(cx: &Context, func: &Function, pad: Block) -> bool {
    let is_marker = |&inst: &Inst| func.intrinsic(cx, inst) == Some(Intrinsic::LifetimeEnd);
    let mut insts = func.insts(pad).filter(|inst| !is_marker(inst));
    let (Some(first), Some(second)) = (insts.next(), insts.next()) else { return false };
    matches!(func.op(first), Op::LandingPad { .. })
        && func.operands(first).is_empty()
        && *func.op(second) == Op::Resume
        && func.operand(second, 0) == first.into()
}
