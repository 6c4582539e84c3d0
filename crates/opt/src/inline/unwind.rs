//! Makes the exceptions of an inlined body go where those of its `invoke` went.

use smallvec::SmallVec;
use trueline_ir::{Block, Builder, Constant, Context, Function, Inst, Op, Origin, Position, TailKind, Value};

use crate::effects::may_unwind;

/// The `landingpad` that an `invoke` unwinds to; `None` for a funclet.
pub(super) fn landing_pad(func: &Function, invoke: Inst) -> Option<Inst> {
    let block = func.block_operand(invoke, func.operands(invoke).len() - 1);
    func.insts(block)
        .find(|&inst| !func.is_phi(inst))
        .filter(|&inst| matches!(func.op(inst), Op::LandingPad { .. }))
}

/// `blocks` are the copied body. The `invoke` is left in place with no edges, and followed by a jump.
pub(super) fn redirect(cx: &Context, func: &mut Function, invoke: Inst, blocks: &[Block]) {
    let pad = landing_pad(func, invoke).expect("checked before inlining");
    let (from, handler) = (func.block_of(invoke), func.block_of(pad));
    let input = |phi| (phi, func.incoming_from(phi, from).expect("a phi has every edge"));
    let inputs: SmallVec<[(Inst, Value); 4]> = func.phis(handler).map(input).collect();
    let insts: Vec<Inst> = blocks.iter().flat_map(|&block| func.insts(block)).collect();

    let mut resumes = Vec::new();
    // Backwards, so that each split moves only the code since the last.
    for &inst in insts.iter().rev() {
        match *func.op(inst) {
            Op::Call(call) if can_throw(cx, func, inst) => {
                let block = func.block_of(inst);
                let rest = func.split_block(func.next(inst).expect("a call is no terminator"));
                func.set_op(inst, Op::Invoke(trueline_ir::Call { tail: TailKind::None, ..call }));
                func.push_operands(inst, &[rest.into(), handler.into()]);
                // Later splits of this block rename the edge.
                inputs.iter().for_each(|&(phi, value)| func.add_incoming(phi, value, block));
            }
            // An inner pad must also stop for what the outer one catches.
            Op::LandingPad { cleanup } => {
                let clauses = func.operands(pad).to_vec();
                func.push_operands(inst, &clauses);
                func.set_op(
                    inst,
                    Op::LandingPad { cleanup: cleanup || *func.op(pad) == Op::LandingPad { cleanup: true } },
                );
            }
            Op::Resume => resumes.push(inst),
            _ => {}
        }
    }
    if !resumes.is_empty() {
        join_handler(cx, func, pad, from, &resumes);
    }

    let (normal, origin) = (func.block_operand(invoke, func.operands(invoke).len() - 2), func.origin(invoke));
    func.remove_phi_edge(handler, from);
    func.set_operands(invoke, &[]);
    Builder::new(cx, func, Position::End(from), origin).br(normal);
}

fn can_throw(cx: &Context, func: &Function, call: Inst) -> bool {
    let callee = func.operand(call, 0).as_const().map(|callee| cx.constant(callee));
    may_unwind(cx, func, call)
        && func.intrinsic(cx, call).is_none()
        && !matches!(callee, Some(Constant::InlineAsm(asm)) if !asm.can_unwind)
}

/// Turns each `resume` into a jump to just past the outer landing pad, with the values of the edge `from`.
fn join_handler(cx: &Context, func: &mut Function, pad: Inst, from: Block, resumes: &[Inst]) {
    let handler = func.block_of(pad);
    let rest = func.split_block(func.next(pad).expect("a pad is no terminator"));
    let origin = func.origin(pad);
    Builder::new(cx, func, Position::End(handler), origin).br(rest);
    let mut pairs = SmallVec::<[(Inst, Inst); 4]>::new();
    for outer in func.phis(handler).chain([pad]).collect::<Vec<_>>() {
        let merged =
            func.insert(Position::Start(rest), Op::Phi, func.result_type(outer), &[], Origin::STRUCTURAL);
        func.replace_all_uses(outer, merged);
        pairs.push((outer, merged));
    }
    for (outer, merged) in pairs {
        let input = func.is_phi(outer).then(|| func.incoming_from(outer, from)).flatten();
        func.add_incoming(merged, outer.into(), handler);
        for &resume in resumes {
            func.add_incoming(merged, input.unwrap_or(func.operand(resume, 0)), func.block_of(resume));
        }
    }
    resumes.iter().for_each(|&resume| func.rewrite(resume, Op::Br, &[rest.into()]));
}
