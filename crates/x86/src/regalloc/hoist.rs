//! Takes the few moves of an edge to before its branch, where the other path does not mind them.
//!
//! The edge then needs no code, which saves its jump. The other path runs a move that it does not need.

use crate::encode::Form;
use crate::flow::Flow;
use crate::mir::{Block, Function, Inst, InstFlags, Op, RegSet};

const MAX_MOVES: usize = 2;
/// How often the edge must be taken, as a share of the branch's runs, for each move.
const MIN_SHARE: f32 = 0.12;

/// `live_in` has, by rank, the registers that hold something on entry to each block.
pub fn hoist_edge_moves(f: &mut Function, flow: &Flow, live_in: &[RegSet]) {
    for &block in &flow.order {
        let data = &f.blocks[block];
        let (Op::Branch(_), [first, second]) = (data.terminator().op, &data.successors[..]) else { continue };
        let mut sides = [first.target, second.target];
        if f.blocks[sides[0]].frequency < f.blocks[sides[1]].frequency {
            sides.reverse();
        }
        let candidate = |[edge, other]: [Block; 2]| {
            let written = moved_registers(f, edge, data.frequency)?;
            (written & live_in[flow.rank[other] as usize]).is_empty().then_some(edge)
        };
        if let Some(edge) = candidate(sides).or_else(|| candidate([sides[1], sides[0]])) {
            hoist(f, edge, block);
        }
    }
}

/// The registers that a block writes, if it does nothing but a few moves that are worth hoisting.
fn moved_registers(f: &Function, block: Block, branch_frequency: f32) -> Option<RegSet> {
    let data = &f.blocks[block];
    let (jump, moves) = data.insts.split_last()?;
    let is_move = |inst: &Inst| {
        inst.flags.contains(InstFlags::INSERTED)
            && matches!(inst.op, Op::Move | Op::Machine(_))
            && !inst.anchor.is_on_stack()
    };
    let pays = f.optimize_for_size || data.frequency >= branch_frequency * MIN_SHARE * moves.len() as f32;
    let is_fit = jump.op == Op::Jump && (1..=MAX_MOVES).contains(&moves.len()) && moves.iter().all(is_move);
    (is_fit && pays)
        .then(|| moves.iter().map(|inst| f.operands_of(inst)[0].reg).fold(RegSet::EMPTY, RegSet::with))
}

fn hoist(f: &mut Function, edge: Block, branch: Block) {
    let count = f.blocks[edge].insts.len() - 1;
    let moves: Vec<_> = f.blocks[edge].insts.drain(..count).collect();
    f.blocks[edge].markers.iter_mut().for_each(|marker| marker.before = 0);
    // The processor fuses a comparison with the branch only if nothing comes between them.
    let insts = &f.blocks[branch].insts;
    let stays_with_branch = |inst: &Inst| {
        let sets_flags = matches!(inst.op, Op::Machine(code) if Form::of(code).changes_flags);
        sets_flags && moves.iter().all(|other| f.are_independent(inst, other))
    };
    let at = insts.len() - 1 - usize::from(insts.iter().nth_back(1).is_some_and(stays_with_branch));
    f.blocks[branch].insert(at, moves);
}
