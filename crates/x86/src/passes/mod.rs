//! The passes over machine IR, from selected instructions to code that is ready to encode.

mod block_order;
mod dead_code;
pub(crate) mod edges;
mod frame;
mod peephole;
mod shrink_wrap;
mod slot_sharing;

use trueline_ir::OptLevel;

use crate::flow::Flow;
use crate::mir::Function;
use crate::regalloc;

/// Allocates registers, builds the frame and orders the blocks.
pub fn run(f: &mut Function, level: OptLevel) -> Result<(), String> {
    f.resolve_aliases();
    edges::drop_unreachable_blocks(f);
    frame::reserve_registers(f)?;
    if !level.optimises() {
        edges::split(f, edges::Moves::ForParameters);
        let written = regalloc::allocate(f, None)?;
        peephole::run(f);
        return frame::build(f, None, written);
    }
    dead_code::remove(f);
    edges::split(f, edges::Moves::AtEveryJoin);
    let flow = Flow::new(f);
    if level != OptLevel::Og && f.frame.slots.len() > 1 {
        slot_sharing::share(f, &flow);
    }
    let written = regalloc::allocate(f, Some(&flow))?;
    peephole::run(f);
    frame::build(f, Some(&flow), written)?;
    block_order::arrange(f, &flow);
    Ok(())
}
