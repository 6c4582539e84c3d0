//! Estimates how often each block runs, from branch weights where there are any and otherwise by rules.
//!
//! A loop runs a fixed number of times for each entry, and its exits share out what entered it.

use smallvec::SmallVec;

use super::{Flow, Loop};
use crate::mir::{Block, Condition, Function, InstFlags, Op};

const TRIP_COUNT: f32 = 8.0;
/// How often an edge to a cold block is taken, against a sibling.
const COLD_WEIGHT: f32 = 1.0 / 2000.0;
/// Values are more often different than equal, and more often positive than negative.
const UNLIKELY_WEIGHT: f32 = 0.6;
/// An edge that is taken less often than this, against a sibling, leads to cold code.
const MIN_WARM_WEIGHT: f32 = 0.01;
/// Behind many branches every estimate is tiny, yet a loop there may be where the time goes.
const MIN_LOOP_FREQUENCY: f32 = 0.5;
const RANGE: (f32, f32) = (1e-6, 1e9);

/// Sets the frequency of each block, and the entry frequency of each loop.
pub fn estimate(f: &mut Function, flow: &mut Flow) {
    let is_cold = cold_blocks(f, flow);
    flow.is_warm[Block::ENTRY] = true;
    let mut inflow = vec![0.0; flow.order.len()];
    inflow[0] = 1.0;
    // The loops around the current block, each with where its exits start in `exits`.
    let mut open: Vec<(Loop, usize)> = Vec::new();
    let mut exits: Vec<(usize, f32)> = Vec::new();
    for rank in 0..flow.order.len() {
        while let Some((scope, first)) = open.pop_if(|open| flow.loops[open.0].ranks.end as usize == rank) {
            let total: f32 = exits[first..].iter().map(|exit| exit.1).sum();
            // A loop with only cold exits does not make them warm.
            let scale = (flow.loops[scope].entry_frequency / total).min(TRIP_COUNT * TRIP_COUNT);
            exits.drain(first..).for_each(|(target, share)| inflow[target] += share * scale);
        }
        let block = flow.order[rank];
        let mut frequency = f32::clamp(inflow[rank], RANGE.0, RANGE.1);
        if let Some(scope) = flow.loop_of_header(block) {
            flow.loops[scope].entry_frequency = frequency;
            frequency =
                (frequency * TRIP_COUNT).max(if flow.is_warm[block] { MIN_LOOP_FREQUENCY } else { 0.0 });
            open.push((scope, exits.len()));
        }
        f.blocks[block].frequency = frequency;
        let weights = weights(f, flow, block, &is_cold);
        let total: f32 = weights.iter().sum();
        let heaviest = weights.iter().copied().fold(0.0, f32::max);
        for (edge, weight) in f.blocks[block].successors.iter().zip(weights) {
            flow.is_warm[edge.target] |= flow.is_warm[block] && weight >= heaviest * MIN_WARM_WEIGHT;
            let (target, probability) = (flow.rank[edge.target] as usize, weight / total);
            match open.last() {
                Some(&(scope, _)) if !flow.contains(scope, edge.target) => {
                    exits.push((target, frequency * probability));
                }
                _ => inflow[target] += frequency * probability,
            }
        }
    }
}

/// By rank, whether a block is marked cold, ends the program's normal course, or leads only to such blocks.
fn cold_blocks(f: &Function, flow: &Flow) -> Vec<bool> {
    let mut is_cold = vec![false; flow.order.len()];
    for (rank, &block) in flow.order.iter().enumerate().rev() {
        let data = &f.blocks[block];
        is_cold[rank] = data.frequency == 0.0
            || match data.terminator().op {
                Op::Unreachable => true,
                Op::Return => false,
                Op::TailCall => data.terminator().flags.contains(InstFlags::NO_RETURN),
                _ => f.successors(block).all(|next| is_cold[flow.rank[next] as usize]),
            };
    }
    is_cold
}

/// How often each edge of a block is taken, against its siblings.
fn weights(f: &Function, flow: &Flow, block: Block, is_cold: &[bool]) -> SmallVec<[f32; 2]> {
    let edges = &f.blocks[block].successors;
    if edges.len() == 1 || edges.iter().all(|edge| edge.weight != 0) {
        return edges.iter().map(|edge| edge.weight.max(1) as f32).collect();
    }
    let unlikely = match f.blocks[block].terminator().op {
        Op::Branch(Condition::Equal | Condition::OrderedEqual | Condition::Sign) => Some(0),
        Op::Branch(Condition::NotEqual | Condition::UnorderedOrNotEqual | Condition::NoSign) => Some(1),
        _ => None,
    };
    let scope = flow.innermost_loop(block);
    let weight = |(index, target): (usize, Block)| {
        if is_cold[flow.rank[target] as usize] {
            COLD_WEIGHT
        } else if scope.is_some_and(|scope| !flow.contains(scope, target)) {
            1.0 / (2.0 * TRIP_COUNT)
        } else if unlikely == Some(index) {
            UNLIKELY_WEIGHT
        } else {
            1.0
        }
    };
    f.successors(block).enumerate().map(weight).collect()
}
