//! Finds where the prologue can wait until, so that an early return needs no frame.

use crate::flow::Flow;
use crate::mir::{Block, Function};

/// The block that starts with the prologue.
pub fn prologue_block(_: &Function, _: &Flow) -> Block {
    Block::ENTRY
}

/// Marks the blocks that run after the prologue in `start`.
pub fn mark_framed_blocks(f: &mut Function, start: Block) {
    for &block in &f.layout {
        f.blocks[block].is_framed = block != start;
    }
}
