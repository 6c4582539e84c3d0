//! Lets slots whose lifetimes never meet take the same bytes of the frame.
//!
//! A lifetime is summed up by the first and the last instruction, in the flow's order, at which it may be
//! alive.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use cranelift_entity::{EntityRef, SecondaryMap};

use crate::flow::{Flow, Grouped};
use crate::mir::{Block, Function, InstFlags, Op, Slot};

/// How many blocks the search may visit, for each block of the function.
const WORK_PER_BLOCK: usize = 64;

/// An instruction, as the rank of its block and its index there.
type Point = (u32, u32);

/// Sets [`crate::mir::SlotData::host`], and makes each host fit its guests.
pub fn share(f: &mut Function, flow: &Flow) {
    let Some(mut lifetimes) = lifetimes(f, flow) else { return };
    lifetimes.sort_unstable();
    let mut in_use: BinaryHeap<Reverse<(Point, Slot)>> = BinaryHeap::new();
    let mut vacant: BTreeSet<(u64, Slot)> = BTreeSet::new();
    for (first, last, slot) in lifetimes {
        while let Some(&Reverse((_, host))) = in_use.peek().filter(|next| next.0.0 < first) {
            vacant.insert((f.frame.slots[host].size, host));
            in_use.pop();
        }
        // The snuggest fit, among hosts of a similar size: small slots should stay near their base register.
        let guest = f.frame.slots[slot];
        let sized = |size: u64| (size, Slot::new(0));
        let larger = vacant.range(sized(guest.size)..sized(guest.size.saturating_mul(4))).next();
        let fit =
            larger.or_else(|| vacant.range(sized(guest.size / 4)..sized(guest.size)).next_back()).copied();
        if let Some(fit @ (size, host)) = fit {
            vacant.remove(&fit);
            f.frame.slots[slot].host = Some(host);
            let host = &mut f.frame.slots[host];
            (host.size, host.align) = (size.max(guest.size), host.align.max(guest.align));
        }
        in_use.push(Reverse((last, fit.map_or(slot, |fit| fit.1))));
    }
}

/// The first and last point of each slot that has a marked lifetime.
fn lifetimes(f: &Function, flow: &Flow) -> Option<Vec<(Point, Point, Slot)>> {
    let mut marks = Vec::new();
    for (rank, &block) in (0..).zip(&flow.order) {
        for (index, inst) in (0..).zip(&f.blocks[block].insts) {
            match inst.op {
                Op::LifetimeStart | Op::LifetimeEnd => {
                    marks.push((inst.imm as usize, ((rank, index), inst.op)))
                }
                // A second return can revive any slot.
                _ if inst.flags.contains(InstFlags::RETURNS_TWICE) => return None,
                _ => {}
            }
        }
    }
    let marks = Grouped::new(f.frame.slots.len(), marks.iter().copied());
    let mut budget = 10_000 + WORK_PER_BLOCK * flow.order.len();
    let mut visited: SecondaryMap<Block, Option<Slot>> = SecondaryMap::new();
    let lifetime = |slot: Slot| {
        let marks = marks.get(slot.index());
        let mut pending: Vec<Point> =
            marks.iter().filter(|mark| mark.1 == Op::LifetimeStart).map(|mark| mark.0).collect();
        let (mut first, mut last) = (*pending.first()?, *pending.first()?);
        while let Some(point @ (rank, _)) = pending.pop() {
            budget = budget.checked_sub(1)?;
            let ahead = marks[marks.partition_point(|mark| mark.0 < point)..].iter();
            let end = ahead.take_while(|mark| mark.0.0 == rank).find(|mark| mark.1 == Op::LifetimeEnd);
            (first, last) = (first.min(point), last.max(end.map_or((rank, u32::MAX), |end| end.0)));
            for next in f.successors(flow.order[rank as usize]).filter(|_| end.is_none()) {
                if visited[next].replace(slot) != Some(slot) {
                    pending.push((flow.rank[next], 0));
                }
            }
        }
        Some((first, last, slot))
    };
    Some(f.frame.slots.keys().filter_map(lifetime).collect())
}
