//! Which registers the plan has given away at each position, and to whom.

use super::liveness::Position;
use crate::mir::{PReg, RegSet};

/// The positions that one entry of the summary covers.
const CHUNK: usize = 64;

pub struct Occupancy {
    busy: Vec<RegSet>,
    /// The union of each chunk of `busy`, so that a long range is quick to test.
    summary: Vec<RegSet>,
    /// For each register that has been used, its owner wherever it is busy.
    owners: [Vec<u32>; PReg::COUNT],
}

fn union(sets: &[RegSet]) -> RegSet {
    sets.iter().fold(RegSet::EMPTY, |all, &set| all | set)
}

impl Occupancy {
    pub fn new(end: Position) -> Occupancy {
        let chunks = end as usize / CHUNK + 1;
        Occupancy {
            busy: vec![RegSet::EMPTY; chunks * CHUNK],
            summary: vec![RegSet::EMPTY; chunks],
            owners: Default::default(),
        }
    }

    /// The registers that are taken anywhere in a range.
    pub fn busy(&self, start: Position, end: Position) -> RegSet {
        let (start, end) = (start as usize, end as usize);
        let (first, last) = (start.div_ceil(CHUNK), end / CHUNK);
        if first >= last {
            return union(&self.busy[start..end]);
        }
        union(&self.busy[start..first * CHUNK])
            | union(&self.summary[first..last])
            | union(&self.busy[last * CHUNK..end])
    }

    /// The owner of a register at a position where it is busy.
    pub fn owner(&self, reg: PReg, position: Position) -> usize {
        self.owners[reg.index()][position as usize] as usize
    }

    /// The first position of a range where a register is taken.
    pub fn next_busy(&self, reg: PReg, start: Position, end: Position) -> Option<Position> {
        let mut at = start as usize;
        while at < end as usize {
            if !self.summary[at / CHUNK].contains(reg) {
                at = (at / CHUNK + 1) * CHUNK;
            } else if self.busy[at].contains(reg) {
                return Some(at as Position);
            } else {
                at += 1;
            }
        }
        None
    }

    pub fn take(&mut self, reg: PReg, start: Position, end: Position, owner: usize) {
        let (start, end) = (start as usize, end as usize);
        let owners = &mut self.owners[reg.index()];
        if owners.is_empty() {
            *owners = vec![0; self.busy.len()];
        }
        owners[start..end].fill(owner as u32);
        self.busy[start..end].iter_mut().for_each(|set| set.insert(reg));
        self.summary[start / CHUNK..end.div_ceil(CHUNK)].iter_mut().for_each(|set| set.insert(reg));
    }

    pub fn release(&mut self, reg: PReg, start: Position, end: Position) {
        let (start, end) = (start as usize, end as usize);
        self.busy[start..end].iter_mut().for_each(|set| set.remove(reg));
        for chunk in start / CHUNK..end.div_ceil(CHUNK) {
            self.summary[chunk] = union(&self.busy[chunk * CHUNK..][..CHUNK]);
        }
    }
}
