//! Answers `llvm.is.constant` and `llvm.objectsize` once inlining has shown all that it will.
//!
//! Programs count on the branch not taken being gone, at every level: it may hold a call to a function
//! that does not exist, or assembly that needs a constant.

use trueline_ir::{ConstId, Constant, Context, Function, Inst, Intrinsic, Module, Op, Value};

use crate::pass::{Changed, PassContext};
use crate::runner::Runner;
use crate::scalar::pattern::{Patterns, View};
use crate::{Error, cfg, scalar};

pub(crate) fn lower(runner: &Runner<'_>, module: &mut Module) -> Result<(), Error> {
    let cx = &module.cx;
    let intrinsic = |id| cx.global(id).as_function().and_then(|function| function.intrinsic);
    if !cx.globals().into_iter().any(|id| is_query(intrinsic(id))) {
        return Ok(());
    }
    runner.for_each_body(module, |cx, func| {
        if func.all_insts().any(|inst| is_query(func.intrinsic(cx, inst))) {
            runner.start(cx, func).run_required("lower-queries", answer_all)?;
        }
        Ok(())
    })
}

fn is_query(intrinsic: Option<Intrinsic>) -> bool {
    matches!(intrinsic, Some(Intrinsic::IsConstant | Intrinsic::ObjectSize))
}

fn answer_all(pass: &mut PassContext<'_>) -> Changed {
    let (cx, order) = (pass.cx, pass.cfg());
    let func = &mut *pass.func;
    let insts = order.reverse_postorder().iter().flat_map(|&block| func.insts(block));
    let is_call = |&inst: &Inst| matches!(func.op(inst), Op::Call(_)) && is_query(func.intrinsic(cx, inst));
    for query in insts.filter(is_call).collect::<Vec<_>>() {
        if func.has_inst(query) {
            let answer = answer(cx, func, query);
            propagate(cx, func, query, answer);
        }
    }
    while cfg::terminators::fold_all(pass) {}
    Changed::ControlFlow
}

fn answer(cx: &Context, func: &Function, query: Inst) -> Value {
    let subject = func.operand(query, 1);
    if func.intrinsic(cx, query) == Some(Intrinsic::IsConstant) {
        let is_manifest = |id: ConstId| !matches!(cx.constant(id), Constant::Global(_) | Constant::Expr(_));
        return if subject.as_const().is_some_and(is_manifest) { Value::TRUE } else { Value::FALSE };
    }
    let unknown = if func.operand(query, 2) == Value::TRUE { 0 } else { -1 };
    cx.const_int(func.result_type(query), bytes_left(cx, func, subject).map_or(unknown, |bytes| bytes as i64))
        .into()
}

/// How many bytes lie between a pointer and the end of its object.
fn bytes_left(cx: &Context, func: &Function, pointer: Value) -> Option<u64> {
    let (object, offset) = View::new(cx, func).base_and_offset(pointer);
    let size = match object.as_inst() {
        Some(inst) => func.static_alloca_size(cx, inst).or_else(|| allocated_bytes(cx, func, inst))?,
        None => {
            let global = cx.global(object.as_global()?);
            global.as_variable()?.initializer.filter(|_| !global.linkage.is_interposable())?;
            cx.alloc_size(global.value_type)
        }
    };
    Some(u64::try_from(offset).map_or(0, |offset| size.saturating_sub(offset)))
}

/// The size that a call allocates, going by its `allocsize` attribute.
fn allocated_bytes(cx: &Context, func: &Function, call: Inst) -> Option<u64> {
    let lists = [
        cx.function_attrs(func.op(call).as_call()?.attrs),
        cx.global_function_attrs(func.direct_callee(cx, call)?),
    ];
    let packed = lists.into_iter().find_map(|attrs| attrs.int(trueline_ir::AttrKind::AllocSize))?;
    let argument = |index: u32| cx.as_unsigned(func.call_args(cx, call).get(index as usize)?.as_const()?);
    let count = if packed as u32 == u32::MAX { 1 } else { argument(packed as u32)? };
    argument((packed >> 32) as u32)?.checked_mul(count)
}

/// Replaces an instruction, and then whatever simplifies because of that.
fn propagate(cx: &Context, func: &mut Function, inst: Inst, value: Value) {
    let mut work: Vec<Inst> = func.users(inst).collect();
    func.replace(cx, inst, value);
    while let Some(user) = work.pop() {
        let is_pure = func.has_inst(user) && crate::effects::is_removable(cx, func, user);
        let is_hint = is_pure && func.intrinsic(cx, user) == Some(Intrinsic::Expect);
        let simpler = if is_hint {
            Some(func.operand(user, 1))
        } else {
            is_pure.then(|| scalar::simplify(cx, func, user)).flatten()
        };
        if let Some(value) = simpler {
            work.extend(func.users(user));
            func.replace(cx, user, value);
        }
    }
}
