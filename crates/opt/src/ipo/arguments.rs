//! Propagates into a function the constants that all its callers pass.

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use trueline_ir::{AttrKind, ConstId, Context, Function, GlobalId, Module, Value};

use super::references::References;
use crate::Error;
use crate::pass::Changed;
use crate::runner::{Runner, may_optimise};

/// What the calls seen so far pass for one parameter.
#[derive(Clone, Copy, PartialEq)]
enum Passed {
    /// Only the parameter itself, in a recursive call.
    Nothing,
    Always(ConstId),
    Varies,
}

type Calls = FxHashMap<GlobalId, SmallVec<[Passed; 6]>>;

pub(crate) fn propagate(runner: &Runner<'_>, module: &mut Module) -> Result<(), Error> {
    let (cx, references) = (&module.cx, References::of(module));
    let is_closed = |id| references.all_calls(cx, id).is_some() && may_optimise(cx, id);
    let merge = |mut all: Calls, more: Calls| {
        more.into_iter().for_each(|(callee, args)| note(&mut all, callee, args.into_iter()));
        all
    };
    let scan = |mut calls: Calls, func: &Function| {
        for call in func.all_insts() {
            let Some(callee) = func.direct_callee(cx, call).filter(|&callee| is_closed(callee)) else {
                continue;
            };
            let passed = |(index, &arg): (usize, &Value)| match arg.as_const() {
                Some(constant) if !cx.is_undefined(constant) => Passed::Always(constant),
                _ if callee == func.global() && arg == Value::arg(index) => Passed::Nothing,
                _ => Passed::Varies,
            };
            note(&mut calls, callee, func.call_args(cx, call).iter().enumerate().map(passed));
        }
        calls
    };
    let calls = module.functions().into_par_iter().fold(Calls::default, scan).reduce(Calls::default, merge);

    runner.for_each_body(module, |cx, func| {
        let passed = calls.get(&func.global()).map_or(&[][..], |passed| passed);
        let constants: SmallVec<[(usize, ConstId); 4]> =
            (passed.iter().take(func.arg_types().len()).enumerate())
                .filter_map(|(index, &passed)| {
                    if let Passed::Always(constant) = passed { Some((index, constant)) } else { None }
                })
                .filter(|&(index, _)| is_replaceable(cx, func, index))
                .collect();
        if !constants.is_empty() {
            runner.start(cx, func).run_optional("ipconst", |pass| {
                constants
                    .iter()
                    .for_each(|&(index, constant)| pass.func.replace_all_uses(Value::arg(index), constant));
                Changed::Instructions
            })?;
        }
        Ok(())
    })
}

/// The outcome does not depend on the order of the calls.
fn note(calls: &mut Calls, callee: GlobalId, args: impl Iterator<Item = Passed>) {
    let known = calls.entry(callee).or_default();
    for (index, passed) in args.enumerate() {
        match known.get_mut(index) {
            None => known.push(passed),
            Some(old @ Passed::Nothing) => *old = passed,
            Some(old) if passed != Passed::Nothing && passed != *old => *old = Passed::Varies,
            Some(_) => {}
        }
    }
}

fn is_replaceable(cx: &Context, func: &Function, index: usize) -> bool {
    use AttrKind::{ByVal, InAlloca, Memory, Preallocated, SwiftError};
    let attrs = cx.global(func.global()).as_function().map(|function| function.attrs).unwrap_or_default();
    // A `memory` attribute tells what is reached through arguments from what is reached by name.
    let is_told_apart = func.arg_types()[index].is_ptr() && cx.function_attrs(attrs).has(Memory);
    let is_special = |kind| cx.param_attrs(attrs, index).has(kind);
    !is_told_apart && ![ByVal, InAlloca, Preallocated, SwiftError].into_iter().any(is_special)
}
