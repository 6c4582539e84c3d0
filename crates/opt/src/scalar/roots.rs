//! Takes square roots with the processor's instruction, and calls `sqrt` only to set `errno`.

use trueline_ir::{
    AttrKind, Attribute, Builder, Call, FloatPredicate, Inst, Intrinsic, Op, Position, TailKind, Type,
};

use super::edit::declare_intrinsic;
use super::pattern::{Patterns, View};
use crate::pass::{Changed, PassContext};

pub fn run(pass: &mut PassContext<'_>) -> Changed {
    let (cx, func) = (pass.cx, &mut *pass.func);
    if pass.level.prefers_size() {
        return Changed::Nothing;
    }
    let calls: Vec<(Inst, Call)> =
        func.all_insts().filter_map(|inst| Some((inst, square_root(View::new(cx, func), inst)?))).collect();
    // From the last, so that each split moves only the instructions up to the one before.
    for &(inst, call) in calls.iter().rev() {
        let (head, x, ty) = (func.block_of(inst), func.operand(inst, 1), func.result_type(inst));
        let mut builder = Builder::before(cx, func, inst);
        let root = builder.call(declare_intrinsic(cx, Intrinsic::Sqrt, &[ty]), &[x]);
        let is_negative = builder.fcmp(FloatPredicate::Olt, x, cx.const_zero(ty).into());
        builder.func.replace_all_uses(inst, root);
        let rest = builder.func.split_block(builder.func.next(inst).expect("a call ends no block"));
        let failure = builder.func.insert_block_after(head);
        builder.func.move_inst(inst, Position::End(failure));
        builder.position = Position::End(failure);
        builder.br(rest);
        builder.position = Position::End(head);
        builder.cond_br(is_negative, failure, rest);
        let mut sets = cx.attr_sets(call.attrs).clone();
        sets.function = cx.with_attr(sets.function, Attribute::Flag(AttrKind::Cold));
        func.set_op(inst, Op::Call(Call { attrs: cx.attr_list(sets), ..call }));
    }
    Changed::ControlFlow.when(!calls.is_empty())
}

fn square_root(view: View<'_>, inst: Inst) -> Option<Call> {
    let (&Op::Call(call), ty) = (view.func.op(inst), view.func.result_type(inst)) else { return None };
    let name: &[u8] = match (ty, view.func.operands(inst)) {
        (Type::F32, &[_, x]) if view.type_of(x) == ty => b"sqrtf",
        (Type::F64, &[_, x]) if view.type_of(x) == ty => b"sqrt",
        _ => return None,
    };
    let is_plain =
        call.tail != TailKind::MustTail && !view.is_strict_call(&Op::Call(call)) && view.func.is_used(inst);
    (is_plain && view.library_function(inst) == Some(name)).then_some(call)
}
