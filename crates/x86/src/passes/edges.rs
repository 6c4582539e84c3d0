//! Prepares the flow graph for register allocation.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use crate::mir::{Block, Code, Function, Inst, JumpTable, Op};

/// Leaves each reachable block in the layout once, and no other.
pub fn drop_unreachable_blocks(f: &mut Function) {
    let mut is_reached = vec![false; f.blocks.len()];
    is_reached[Block::ENTRY.index()] = true;
    let mut pending = vec![Block::ENTRY];
    while let Some(block) = pending.pop() {
        pending.extend(
            f.successors(block).filter(|next| !std::mem::replace(&mut is_reached[next.index()], true)),
        );
    }
    // Nothing jumps to the label of an unreachable block, so any address will do for it.
    for (_, block) in f.labels.iter_mut().filter(|(_, block)| !is_reached[block.index()]) {
        *block = Block::ENTRY;
    }
    f.layout.retain(|block| std::mem::take(&mut is_reached[block.index()]));
}

/// Gives each label a byte of code, and so an address of its own.
fn separate_labels(f: &mut Function) {
    for &(_, block) in f.labels.iter().filter(|&&(_, block)| block != Block::ENTRY) {
        f.blocks[block].insert(0, vec![Inst::new(Op::Machine(Code::Nopd))]);
    }
}

/// Where the allocator may want to move values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Moves {
    ForParameters,
    AtEveryJoin,
}

/// Gives a block of its own to each edge that may need moves and does not come from a plain jump.
pub fn split(f: &mut Function, moves: Moves) {
    let mut entries = vec![0u32; if moves == Moves::AtEveryJoin { f.blocks.len() } else { 0 }];
    if moves == Moves::AtEveryJoin {
        f.layout.iter().flat_map(|&block| f.successors(block)).for_each(|next| entries[next.index()] += 1);
    }
    let old_layout = std::mem::take(&mut f.layout);
    f.layout.reserve(old_layout.len() + entries.len() / 2);
    let mut detours = FxHashMap::default();
    for block in old_layout {
        f.layout.push(block);
        let (op, table) = (f.blocks[block].terminator().op, f.blocks[block].terminator().imm);
        if op == Op::Jump {
            continue;
        }
        for index in 0..f.blocks[block].successors.len() {
            let target = f.blocks[block].successors[index].target;
            let is_join = entries.get(target.index()).is_some_and(|&count| count > 1);
            if is_join || op == Op::AsmGoto || !f.blocks[target].params.is_empty() {
                let middle = f.split_edge(block, index);
                f.layout.push(middle);
                if matches!(op, Op::TableJump | Op::IndirectJump) {
                    detours.insert(target, middle);
                }
            }
        }
        if !detours.is_empty() {
            let detours = std::mem::take(&mut detours);
            let divert = |target: &mut Block| *target = *detours.get(target).unwrap_or(target);
            match op {
                Op::TableJump => f.jump_tables[JumpTable::new(table as usize)].iter_mut().for_each(divert),
                _ => f.labels.iter_mut().map(|(_, target)| target).for_each(divert),
            }
        }
    }
    if f.compares_labels {
        separate_labels(f);
    }
}
