//! Joins consecutive tests of one value against bounds, as in `c >= '0' && c <= '9'`.
//!
//! Other conditions stay separate branches, which is what the machine would make of them anyway.

use trueline_ir::{
    BinaryOp, Block, Builder, Context, Flags, Function, Inst, IntPredicate, Op, Position, Value,
};

use super::terminators::jump;
use crate::scalar::pattern::{Patterns, View};

/// A block that ends by comparing a value with a constant.
struct Test {
    branch: Inst,
    compare: Inst,
    predicate: IntPredicate,
    subject: Value,
    targets: [Block; 2],
}

impl Test {
    fn of(cx: &Context, func: &Function, block: Block) -> Option<Test> {
        let branch = Some(func.terminator(block)).filter(|&branch| *func.op(branch) == Op::CondBr)?;
        let (view, condition) = (View::new(cx, func), func.operand(branch, 0));
        let (predicate, subject, bound) = view.icmp(condition)?;
        let targets = [1, 2].map(|index| func.block_operand(branch, index));
        (view.int(bound).is_some() && targets[0] != targets[1]).then_some(Test {
            branch,
            compare: condition.as_inst()?,
            predicate,
            subject,
            targets,
        })
    }
}

/// Says whether anything changed.
pub(super) fn join_tests(cx: &Context, func: &mut Function) -> bool {
    let mut changed = false;
    let mut cursor = Some(func.entry());
    while let Some(block) = cursor {
        changed |= join_with_predecessor(cx, func, block).is_some();
        cursor = func.next_block(block);
    }
    if changed {
        super::blocks::merge_chains(cx, func);
    }
    changed
}

/// Two bounds become one condition, which the combiner then turns into a single comparison.
fn join_with_predecessor(cx: &Context, func: &mut Function, block: Block) -> Option<()> {
    /// Looking through wider phis for each of their edges would take quadratic time.
    const MAX_EDGES: usize = 32;
    let from = func.sole_predecessor(block).filter(|_| !func.is_address_taken(block))?;
    let (first, second) = (Test::of(cx, func, from)?, Test::of(cx, func, block)?);
    let is_bare =
        func.first(block) == Some(second.compare) && func.next(second.compare) == Some(second.branch);
    if !is_bare
        || first.subject != second.subject
        || first.predicate.is_equality()
        || second.predicate.is_equality()
    {
        return None;
    }
    let first_exit = usize::from(first.targets[0] == block);
    let shared = first.targets[first_exit];
    let second_exit = second.targets.iter().position(|&target| target == shared)?;
    let agrees = |phi| func.incoming_from(phi, from) == func.incoming_from(phi, block);
    if shared == from || func.users(shared).nth(MAX_EDGES).is_some() || !func.phis(shared).all(agrees) {
        return None;
    }

    func.retire_records(cx, block, second.branch);
    func.set_flags(second.compare, Flags::empty());
    func.hoist(second.compare, Position::Before(first.branch));
    let mut builder = Builder::before(cx, func, first.branch);
    let mut earlier = first.compare.into();
    if first_exit != second_exit {
        earlier = builder.binary(BinaryOp::Xor, earlier, Value::TRUE);
    }
    let op = if second_exit == 0 { BinaryOp::Or } else { BinaryOp::And };
    let both = builder.binary(op, earlier, second.compare.into());
    func.set_operand(second.branch, 0, both);
    func.set_origin(second.branch, func.origin(first.branch));
    func.remove_phi_edge(shared, from);
    jump(cx, func, first.branch, block);
    Some(())
}
