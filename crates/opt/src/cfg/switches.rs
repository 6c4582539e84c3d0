//! Tidies switches: drops needless cases, and makes a comparison of those with one range and one target.

use smallvec::SmallVec;
use trueline_ir::{
    BinaryOp, Block, Builder, ConstId, Context, Function, Inst, IntPredicate, MdKind, Op, Value,
};

use super::terminators::jump;
use crate::effects::is_only_unreachable;
use crate::scalar::pattern::{Patterns, View};

/// Says whether it changed anything. The phis of the successors are the caller's to mend.
pub(super) fn simplify(cx: &Context, func: &mut Function, switch: Inst) -> bool {
    let (selector, old_default) = (func.operand(switch, 0), func.block_operand(switch, 1));
    let target_of = |value: ConstId| {
        func.cases(switch).find(|&(case, _)| case == value).map_or(old_default, |case| case.1)
    };
    let is_number = |&value: &ConstId| cx.constant(value).operands().is_empty();
    if let Some(value) = selector.as_const().filter(is_number) {
        jump(cx, func, switch, target_of(value));
        return true;
    }
    if let Some([condition, yes, no]) = View::new(cx, func).select(selector)
        && let [Some(yes), Some(no)] =
            [yes, no].map(|value| value.as_const().filter(is_number).map(target_of))
    {
        // Both may be one case, which would leave a phi short of an input for the second edge.
        match yes == no {
            true => jump(cx, func, switch, yes),
            false => func.rewrite(switch, Op::CondBr, &[condition, yes.into(), no.into()]),
        }
        return true;
    }

    let mut cases: Vec<(ConstId, Block)> = func.cases(switch).collect();
    let old_count = cases.len();
    cases.retain(|&(_, target)| target != old_default && !is_only_unreachable(func, target));
    let mut default = old_default;
    if is_only_unreachable(func, default) && has_few_targets(&cases) {
        default = cases.last().map_or(default, |&(_, target)| target);
        cases.retain(|&(_, target)| target != default);
    }
    if cases.is_empty() {
        jump(cx, func, switch, default);
        return true;
    }
    if compare_with_range(cx, func, switch, &cases, default) {
        return true;
    }
    if cases.len() < old_count {
        let pairs = cases.iter().flat_map(|&(value, target)| [value.into(), target.into()]);
        func.set_operands(
            switch,
            &[selector, default.into()].into_iter().chain(pairs).collect::<Vec<Value>>(),
        );
        func.retain_attachments(switch, |kind, _| kind != MdKind::PROF);
    }
    cases.len() < old_count
}

/// With more, a jump table gains from knowing that the default never runs.
fn has_few_targets(cases: &[(ConstId, Block)]) -> bool {
    let mut targets = SmallVec::<[Block; 4]>::new();
    cases.iter().all(|&(_, target)| {
        if !targets.contains(&target) {
            targets.push(target);
        }
        targets.len() <= 3
    })
}

fn compare_with_range(
    cx: &Context,
    func: &mut Function,
    switch: Inst,
    cases: &[(ConstId, Block)],
    default: Block,
) -> bool {
    let (first, target) = cases[0];
    if cases.iter().any(|&(_, other)| other != target) {
        return false;
    }
    let selector = func.operand(switch, 0);
    let mut builder = Builder::before(cx, func, switch);
    let test = if cases.len() == 1 {
        builder.icmp(IntPredicate::Eq, selector, first.into())
    } else {
        let numbers = || cases.iter().filter_map(|&(value, _)| cx.as_signed(value));
        let (Some(low), Some(high)) = (numbers().min(), numbers().max()) else { return false };
        if high.abs_diff(low) != cases.len() as u64 - 1 {
            return false;
        }
        let offset = builder.binary_imm(BinaryOp::Add, selector, low.wrapping_neg());
        let last = builder.int(builder.type_of(selector), high.wrapping_sub(low));
        builder.icmp(IntPredicate::Ule, offset, last)
    };
    func.rewrite(switch, Op::CondBr, &[test, target.into(), default.into()]);
    true
}
