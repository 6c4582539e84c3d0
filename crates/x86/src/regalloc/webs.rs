//! Coalescing: values that moves connect, and that are never live together, form one *web*.
//!
//! A web gets one home register and one spill slot, so the moves between its members cost nothing.

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use super::liveness::{Affinity, Liveness, Position, Segment, first_after};
use crate::mir::{Function, VReg};

/// Sorted segments that do not overlap.
pub type Segments = SmallVec<[Segment; 2]>;

/// A partition of the values.
pub struct Webs {
    /// The representative of each value's web.
    leaders: Vec<VReg>,
    /// The segments of all members, by representative.
    pub segments: SecondaryMap<VReg, Segments>,
    /// From the start of the first of those to the end of the last.
    pub extents: Vec<(Position, Position)>,
}

impl Webs {
    /// Joins the values of each affinity where that is possible, the costliest edges first.
    pub fn build(f: &Function, live: &mut Liveness) -> Webs {
        let mut webs =
            Webs { leaders: f.vregs.keys().collect(), segments: SecondaryMap::new(), extents: Vec::new() };
        webs.segments.resize(f.vregs.len());
        for value in f.vregs.keys() {
            webs.segments[value] = SmallVec::from_slice(live.segments(value));
        }
        live.edge_affinities.sort_by(|a, b| b.cost.total_cmp(&a.cost));
        for &Affinity { values, .. } in live.edge_affinities.iter().chain(&live.inst_affinities) {
            webs.join(values);
        }
        for value in f.vregs.keys() {
            webs.leaders[value.index()] = webs.find(value);
        }
        let extent = |segments: &Segments| Some((segments.first()?.start, segments.last()?.end));
        webs.extents = webs.segments.values().map(|segments| extent(segments).unwrap_or_default()).collect();
        webs
    }

    /// The representative of a value's web.
    pub fn leader(&self, value: VReg) -> VReg {
        self.leaders[value.index()]
    }

    fn find(&self, mut value: VReg) -> VReg {
        while self.leader(value) != value {
            value = self.leader(value);
        }
        value
    }

    fn join(&mut self, values: [VReg; 2]) {
        let [mut small, mut large] = values.map(|value| self.find(value));
        if self.segments[small].len() > self.segments[large].len() {
            std::mem::swap(&mut small, &mut large);
        }
        if small == large
            || self.segments[small].is_empty()
            || overlap(&self.segments[small], &self.segments[large])
        {
            return;
        }
        self.leaders[small.index()] = large;
        let added = std::mem::take(&mut self.segments[small]);
        merge(&mut self.segments[large], &added);
    }
}

fn overlap(few: &[Segment], mut many: &[Segment]) -> bool {
    few.iter().any(|segment| {
        many = &many[first_after(many, segment.start)..];
        many.first().is_some_and(|other| other.start < segment.end)
    })
}

/// Merges from the back, so that adding near the end costs little.
fn merge(into: &mut Segments, added: &[Segment]) {
    let mut unmoved = into.len();
    into.extend_from_slice(added);
    for (index, segment) in added.iter().enumerate().rev() {
        let at = first_after(&into[..unmoved], segment.start);
        into.copy_within(at..unmoved, at + index + 1);
        into[at + index] = *segment;
        unmoved = at;
    }
}
