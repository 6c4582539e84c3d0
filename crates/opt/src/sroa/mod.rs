//! Scalar replacement of aggregates: turns the stack slots whose address stays private into values.
//!
//! `survey` lists the accesses to a slot, `pieces` cuts it where they start and end, and `rewrite` gives
//! each piece a slot of its own, which [`crate::ssa::promote`] then removes. `variables` works out which
//! fragment of which source variable a piece holds.

mod pieces;
mod rewrite;
mod survey;
mod variables;

use smallvec::SmallVec;
use trueline_ir::{Builder, Inst, Intrinsic, Op, OptLevel};

use self::survey::{Kind, Survey};
use crate::intrinsics::keep_alive;
use crate::pass::{Changed, PassContext};
use crate::ssa::{Slot, promote};

/// A slot whose address was kept in another is freed by the next round, and so on down.
const MAX_ROUNDS: usize = 6;

pub(crate) fn run(pass: &mut PassContext<'_>) -> Changed {
    let mut changed = false;
    for _ in 0..MAX_ROUNDS {
        let round = round(pass);
        changed |= round.changed;
        if !(round.changed && round.may_free_more) {
            break;
        }
    }
    Changed::Instructions.when(changed)
}

#[derive(Default)]
struct Round {
    changed: bool,
    /// Whether the address of some slot was stored in another.
    may_free_more: bool,
}

fn round(pass: &mut PassContext<'_>) -> Round {
    let (cx, func) = (pass.cx, &mut *pass.func);
    let is_static = |&inst: &Inst| func.static_alloca_size(cx, inst).is_some();
    let mut allocas: Vec<Inst> = func.insts(func.entry()).filter(is_static).collect();
    let (mut slots, mut round, mut survey) = (Vec::new(), Round::default(), Survey::default());

    // A slot that is only copied goes last, to take its types from the slots that it is copied with.
    let (mut next, first_postponed) = (0, allocas.len());
    while let Some(&alloca) = allocas.get(next) {
        next += 1;
        if let Err(user) = survey.take(cx, func, alloca) {
            let is_slot = |inst| matches!(func.op(inst), Op::Alloca(_) | Op::Gep { .. });
            round.may_free_more |=
                matches!(func.op(user), Op::Store(_)) && func.operand(user, 0).as_inst().is_some_and(is_slot);
        } else if let Some(ty) = survey.only_type(cx) {
            let views = variables::take(cx, func, &survey).values(cx, 0..survey.size_as(cx, ty));
            rewrite::address_directly(cx, func, &survey, ty);
            slots.push(Slot { alloca, ty, views });
            round.changed = true;
        } else if next <= first_postponed && survey.is_only_copied() {
            allocas.push(alloca);
        } else if let Some(pieces) = pieces::cut(cx, func, &survey) {
            rewrite::split(cx, func, &survey, &pieces, &mut slots);
            round.changed = true;
        }
    }
    if pass.level == OptLevel::Og {
        slots
            .iter()
            .filter(|slot| !slot.views.is_empty())
            .for_each(|slot| keep_until_overwritten(pass, slot));
    }
    if !slots.is_empty() {
        promote(pass, &slots);
    }
    round
}

/// For `-Og`: keeps each value of a variable alive up to the assignment that replaces it.
fn keep_until_overwritten(pass: &mut PassContext<'_>, slot: &Slot) {
    /// How far back an access of the variable counts as part of the same assignment.
    const NEARBY: usize = 8;
    let (cx, func) = (pass.cx, &mut *pass.func);
    let stores: SmallVec<[Inst; 8]> =
        func.users(slot.alloca).filter(|&user| matches!(func.op(user), Op::Store(_))).collect();
    for store in stores {
        let mut earlier = std::iter::successors(func.prev(store), |&inst| func.prev(inst))
            .take(NEARBY)
            .take_while(|&inst| func.op(inst).as_call().is_none() || func.intrinsic(cx, inst).is_some());
        let accesses_slot = |inst| func.operands(inst).contains(&slot.alloca.into());
        let is_marker = |inst| func.intrinsic(cx, inst) == Some(Intrinsic::LifetimeStart);
        if !earlier.any(|inst| accesses_slot(inst) && (is_marker(inst) || func.is_used(inst))) {
            let mut builder = Builder::before(cx, func, store);
            let value = builder.load(slot.ty, slot.alloca.into(), trueline_ir::Align::ONE);
            keep_alive(&mut builder, value);
        }
    }
}

impl Survey {
    fn is_only_copied(&self) -> bool {
        !self.accesses.iter().any(|access| matches!(access.kind, Kind::Load(_) | Kind::Store(_)))
    }
}
