//! Turns `while (test) body` into `if (test) do body while (test)`. An iteration then takes one branch, and
//! the body is sure to run once the loop is entered, which lets its loads be hoisted.

use trueline_ir::{Op, OptLevel};

use super::Region;
use crate::pass::{Changed, PassContext};
use crate::scalar::edit::{Effort, copy_block, copying_cost, gather_edges};

/// The cost of the largest header to copy.
const MAX_COST: usize = 16;
const MAX_COST_FOR_SIZE: usize = 2;
/// A longer loop gains too little from one branch less to copy more than a small header for.
const MAX_BLOCKS: usize = 16;
const MAX_COST_IF_LONG: usize = 3;

pub fn run(pass: &mut PassContext<'_>) -> Changed {
    let (cx, loops) = (pass.cx, pass.loops());
    let limit = match pass.level {
        OptLevel::Oz => return Changed::Nothing,
        OptLevel::Os => MAX_COST_FOR_SIZE,
        _ => MAX_COST,
    };
    let func = &mut *pass.func;
    let (mut effort, mut changed) = (Effort::new(func), false);
    // Outer loops go first, because the blocks made for a loop belong to those around it.
    for region in Region::all(&loops).rev() {
        let header = region.header;
        let limit = if region.blocks().len() > MAX_BLOCKS { limit.min(MAX_COST_IF_LONG) } else { limit };
        let tests_at_top = *func.op(func.terminator(header)) == Op::CondBr
            && region.is_exiting(func, header)
            && !region.latches(func).into_iter().any(|latch| region.is_exiting(func, latch));
        if !tests_at_top || effort.is_spent() || copying_cost(cx, func, header, limit).is_none() {
            continue;
        }
        let body = func.successors(header).find(|&successor| region.contains(successor));
        let (Some(entries), Some(mut body)) = (region.entries(func), body) else { continue };
        if func.sole_predecessor(body).is_none() {
            body = gather_edges(cx, func, body, &[header]);
        }
        let last_latch = region.latches(func).into_iter().max();
        let guard = copy_block(cx, func, header, &entries, None, &mut effort);
        gather_edges(cx, func, body, &[guard]);
        func.place_block(header, last_latch);
        changed = true;
    }
    Changed::ControlFlow.when(changed)
}
