//! Finds the block that the prologue can wait for, so that an early return needs no frame.
//!
//! Whatever that block can reach runs in the frame. A short return that is also reached without it is copied.

use cranelift_entity::{EntityRef, SecondaryMap};

use crate::flow::Flow;
use crate::mir::{Access, Block, Function, Inst, Location, Marker, Op, Operand, PReg, Role};

/// The most blocks that run before the prologue.
const MAX_EARLY_BLOCKS: usize = 32;
/// The most instructions in a return block that is copied.
const MAX_RETURN_SIZE: usize = 4;
/// The prologue moves only to a block that runs at most this often for each call.
const MAX_FREQUENCY: f32 = 0.9;

/// Chooses the block that starts with the prologue, and marks those that run after it.
pub fn place_prologue(f: &mut Function, flow: Option<&Flow>) -> Block {
    // A debugger finds the slots of such a frame through a register that only the prologue sets.
    let may_wait = !f.frame.has_frame_pointer && !f.optimize_for_size && f.frame.size - f.frame.red_zone > 8;
    if let Some(flow) = flow.filter(|_| may_wait)
        && let Some((start, early)) = late_start(f, flow)
        && let Some((is_framed, side_entries)) = framed_blocks(f, start, &early)
    {
        side_entries.into_iter().for_each(|block| absorb_successor(f, block));
        f.layout.iter().for_each(|&block| f.blocks[block].is_framed = is_framed[block.index()]);
        return start;
    }
    f.layout.iter().for_each(|&block| f.blocks[block].is_framed = block != Block::ENTRY);
    Block::ENTRY
}

fn needs_frame(f: &Function, block: Block) -> bool {
    let frame_regs = f.frame.saved.with(PReg::RSP);
    let needs = |inst: &Inst| {
        matches!(inst.op, Op::Call | Op::TlsAddress | Op::Asm | Op::AsmGoto)
            || inst.anchor.is_on_stack()
            || !(f.named_registers(inst) & frame_regs).is_empty()
    };
    let data = &f.blocks[block];
    data.insts.iter().any(needs)
        || data.params.iter().any(|param| matches!(param.location, Some(Location::Slot(_))))
}

fn is_short_return(f: &Function, block: Block) -> bool {
    let data = &f.blocks[block];
    data.terminator().op == Op::Return
        && data.insts.len() <= 8 * MAX_RETURN_SIZE
        && data.insts.iter().filter(|inst| !f.has_no_code(inst)).count() <= MAX_RETURN_SIZE
        && !needs_frame(f, block)
}

/// The last block that every path to a use of the frame passes, and the blocks that can run before any use.
fn late_start(f: &Function, flow: &Flow) -> Option<(Block, Vec<Block>)> {
    if needs_frame(f, Block::ENTRY) {
        return None;
    }
    // The immediate dominator of each early block. They form no cycle.
    let mut dominators: SecondaryMap<Block, Option<Block>> = SecondaryMap::new();
    dominators[Block::ENTRY] = Some(Block::ENTRY);
    let common = |dominators: &SecondaryMap<Block, Option<Block>>, mut a: Block, mut b: Block| {
        while a != b {
            let later = if flow.rank[a] > flow.rank[b] { &mut a } else { &mut b };
            *later = dominators[*later].unwrap_or(Block::ENTRY);
        }
        a
    };
    let (mut early, mut next) = (vec![Block::ENTRY], 0);
    while let Some(&from) = early.get(next) {
        for block in f.successors(from) {
            let predecessors = flow.predecessors(block).iter().copied();
            if dominators[block].is_none()
                && early.len() < MAX_EARLY_BLOCKS
                && predecessors.clone().all(|other| early.contains(&other))
            {
                dominators[block] = predecessors.reduce(|a, b| common(&dominators, a, b));
                early.extend(Some(block).filter(|&block| !needs_frame(f, block)));
            }
        }
        next += 1;
    }
    let edges = early.iter().flat_map(|&from| f.successors(from).map(move |to| (from, to)));
    let entries = edges.filter(|&(_, to)| !early.contains(&to) && !is_short_return(f, to));
    let sites = entries.map(|(from, to)| if dominators[to].is_some() { to } else { from });
    let start = sites.reduce(|a, b| common(&dominators, a, b))?;
    (start != Block::ENTRY && f.blocks[start].frequency <= MAX_FREQUENCY).then_some((start, early))
}

/// Whether each block comes after `start`, and the early blocks that jump to a short return among those.
fn framed_blocks(f: &Function, start: Block, early: &[Block]) -> Option<(Vec<bool>, Vec<Block>)> {
    let mut is_framed = vec![false; f.blocks.len()];
    let mut pending = vec![start];
    while let Some(block) = pending.pop() {
        pending.extend(
            f.successors(block).filter(|next| !std::mem::replace(&mut is_framed[next.index()], true)),
        );
    }
    let mut side_entries = Vec::new();
    for &block in early.iter().filter(|&&block| block != start && !is_framed[block.index()]) {
        if let Some(target) = f.successors(block).find(|next| is_framed[next.index()]) {
            (f.blocks[block].terminator().op == Op::Jump && is_short_return(f, target)).then_some(())?;
            side_entries.push(block);
        }
    }
    (!is_framed[start.index()]).then_some((is_framed, side_entries))
}

/// Replaces the jump that ends a block by a copy of its target.
fn absorb_successor(f: &mut Function, block: Block) {
    let target = f.blocks[f.blocks[block].successors[0].target].clone();
    let defined = target.params.iter().filter_map(|param| match param.location? {
        Location::Reg(reg) => {
            Some(Operand { vreg: param.value, reg, access: Access::Def, role: Role::Implicit })
        }
        Location::Slot(_) => None,
    });
    let params = f.make(Op::Nothing, &defined.collect::<Vec<_>>());
    let data = &mut f.blocks[block];
    data.insts.pop();
    data.insts.push(params);
    let start = data.insts.len() as u32;
    data.markers
        .extend(target.markers.iter().map(|marker| Marker { before: start + marker.before, ..*marker }));
    data.insts.extend(target.insts);
    data.successors.clear();
}
