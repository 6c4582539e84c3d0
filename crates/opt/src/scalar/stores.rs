//! Removes the writes to a stack slot that nothing reads.
//!
//! Only the function's own slots are touched, because only they can be hidden from the debugger while they
//! are out of date.

use smallvec::SmallVec;
use trueline_ir::{Block, Context, Function, Inst, Intrinsic, MemoryEffects, Op, OptLevel, Use, Value};

use super::alias::{Aliases, Place};
use super::copies::transfer;
use super::pattern::{Patterns, View};
use crate::effects::{always_continues, may_read};
use crate::pass::{Changed, PassContext};

/// How many places are remembered as about to be overwritten.
const MAX_PLACES: usize = 32;

pub fn run(pass: &mut PassContext<'_>) -> Changed {
    let (cx, func) = (pass.cx, &mut *pass.func);
    let slots: Vec<Inst> =
        func.insts(func.entry()).filter(|&inst| matches!(func.op(inst), Op::Alloca(_))).collect();
    if pass.level == OptLevel::Og || slots.is_empty() {
        return Changed::Nothing;
    }
    let mut changed = false;
    for slot in slots {
        if let Some(uses) = only_writes(View::new(cx, func), slot) {
            uses.into_iter().rev().for_each(|inst| func.erase(cx, inst));
            changed = true;
        }
    }
    let mut aliases = Aliases::default();
    for block in func.blocks().collect::<Vec<_>>() {
        changed |= remove_overwritten(cx, func, &mut aliases, block);
    }
    Changed::Instructions.when(changed)
}

/// A slot and all that uses it, each after its operands, if it is never read.
fn only_writes(view: View<'_>, slot: Inst) -> Option<SmallVec<[Inst; 16]>> {
    let mut found: SmallVec<[Inst; 16]> = SmallVec::from_slice(&[slot]);
    let mut next = 0;
    while let Some(&pointer) = found.get(next) {
        next += 1;
        for Use { user, index } in view.func.uses(pointer) {
            let is_write = match view.func.op(user) {
                Op::Gep { .. } => true,
                Op::Store(access) => access.is_plain() && index == 0,
                _ => transfer(view, user).is_some() && index == 1 || lifetime_marker(view, user).is_some(),
            };
            found.push(is_write.then_some(user)?);
        }
    }
    Some(found)
}

fn lifetime_marker(view: View<'_>, inst: Inst) -> Option<(Intrinsic, Value)> {
    match view.intrinsic_call(inst.into())? {
        (marker @ (Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd), &[.., slot]) => Some((marker, slot)),
        _ => None,
    }
}

/// Walks a block backwards with the places whose contents no longer matter.
fn remove_overwritten(cx: &Context, func: &mut Function, aliases: &mut Aliases, block: Block) -> bool {
    let mut dead = SmallVec::<[Place; 8]>::new();
    let (mut cursor, mut changed) = (func.last(block), false);
    while let Some(inst) = cursor {
        cursor = func.prev(inst);
        let view = View::new(cx, func);
        let written = match func.op(inst) {
            Op::Store(access) if access.is_plain() => Some(aliases.place_of(view, inst)),
            Op::Call(_) if transfer(view, inst).is_some() => Some(view.transferred(inst, 0)),
            Op::Call(_) if let Some((Intrinsic::LifetimeEnd, slot)) = lifetime_marker(view, inst) => {
                let size = slot.as_inst().and_then(|slot| func.static_alloca_size(cx, slot));
                dead.extend((dead.len() < MAX_PLACES).then(|| view.place(slot, size)));
                continue;
            }
            _ => None,
        };
        if let Some(place) = written
            && let Some((slot, Op::Alloca(_))) = view.definition(place.base)
            && let (Ok(start), Some(size)) = (u64::try_from(place.offset), place.size)
        {
            if dead.iter().any(|whole| whole.offset_of(&place).is_some()) {
                func.mark_memory_stale(cx, inst, slot, Some(start..start + size));
                func.erase(cx, inst);
                changed = true;
                continue;
            }
            dead.extend((dead.len() < MAX_PLACES).then(|| place.untyped()));
        }
        if dead.is_empty() {
            continue;
        }
        if !always_continues(cx, func, inst) {
            dead.clear();
        } else if may_read(cx, func, inst) {
            dead.retain(|place| !aliases.may_touch(view, inst, place, MemoryEffects::READ));
        }
    }
    changed
}
