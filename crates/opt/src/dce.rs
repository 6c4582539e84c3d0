//! Dead code: erases what no effect depends on, cycles of phis included.

use trueline_ir::{Context, EntityRef, Function, Inst, Intrinsic, Op};

use crate::effects::is_removable;
use crate::pass::{Changed, PassContext};

pub(crate) fn run(pass: &mut PassContext<'_>) -> Changed {
    let (cx, func) = (pass.cx, &mut *pass.func);
    let mut is_live = vec![false; func.inst_count()];
    let (mut work, mut dead) = (Vec::new(), Vec::new());
    // Backwards, so that most instructions are known to be live by the time that they are reached.
    let blocks: Vec<_> = func.blocks().collect();
    for inst in blocks.into_iter().rev().flat_map(|block| func.insts_reversed(block)) {
        if is_live[inst.index()] {
            continue;
        }
        if is_removable(cx, func, inst) || is_idle_marker(cx, func, inst) {
            dead.push(inst);
            continue;
        }
        is_live[inst.index()] = true;
        work.push(inst);
        while let Some(inst) = work.pop() {
            let operands = func.operands(inst).iter().filter_map(|operand| operand.as_inst());
            work.extend(operands.filter(|operand| !std::mem::replace(&mut is_live[operand.index()], true)));
        }
    }
    dead.retain(|inst| !is_live[inst.index()]);
    let changed = Changed::Instructions.when(!dead.is_empty());

    // Users go before their operands, so that a record is salvaged along the whole chain.
    for &inst in &dead {
        if func.is_phi(inst) {
            func.set_operands(inst, &[]);
        }
    }
    dead.reverse();
    while let Some(inst) = dead.pop() {
        if func.has_inst(inst) && !func.is_used(inst) {
            let operands = func.operands(inst).iter().filter_map(|operand| operand.as_inst());
            dead.extend(operands.filter(|operand| !is_live[operand.index()]));
            func.erase(cx, inst);
        }
    }
    changed
}

/// Whether this is an `llvm.fake.use` of what is there anyway, or a repeat of the one before it.
fn is_idle_marker(cx: &Context, func: &Function, inst: Inst) -> bool {
    if !matches!(func.op(inst), Op::Call(_)) || func.intrinsic(cx, inst) != Some(Intrinsic::FakeUse) {
        return false;
    }
    let operands = func.operands(inst);
    let earlier = std::iter::successors(func.prev(inst), |&other| func.prev(other));
    operands.iter().all(|operand| operand.is_const())
        || earlier
            .take(16)
            .take_while(|&other| func.operands(other).first() == operands.first())
            .any(|other| func.operands(other) == operands)
}
