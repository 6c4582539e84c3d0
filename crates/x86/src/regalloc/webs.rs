//! Coalescing: values that moves connect, and that are never live together, form one *web*.
//!
//! A web gets one home register and one spill slot, so the moves between its members cost nothing.

use std::collections::BTreeMap;

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use super::liveness::{Affinity, Liveness, Position, Segment, first_after};
use crate::mir::{Function, VReg};

/// Sorted segments that do not overlap.
pub type Segments = SmallVec<[Segment; 2]>;

/// A web with more segments than this collects further ones in a tree, since inserting each into its list
/// would take quadratic time.
const LARGE: usize = 128;
/// Those trees, by representative and then by start.
type Recent = BTreeMap<VReg, BTreeMap<Position, Segment>>;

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
        let mut recent = Recent::new();
        for &Affinity { values, .. } in live.edge_affinities.iter().chain(&live.inst_affinities) {
            webs.join(values, &mut recent);
        }
        recent.into_iter().for_each(|(web, added)| webs.settle(web, added));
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

    fn join(&mut self, values: [VReg; 2], recent: &mut Recent) {
        let [mut small, mut large] = values.map(|value| self.find(value));
        if self.segments[small].len() > self.segments[large].len() {
            std::mem::swap(&mut small, &mut large);
        }
        if small == large || self.segments[small].is_empty() {
            return;
        }
        if self.segments[small].len() > LARGE {
            self.settle(small, recent.remove(&small).unwrap_or_default());
        }
        let (added, known) = (&self.segments[small], &self.segments[large]);
        if overlap(added, known) {
            return;
        }
        let tree = (known.len() > LARGE).then(|| recent.entry(large).or_default());
        let collides = |tree: &BTreeMap<Position, Segment>, segment: &Segment| {
            tree.range(..segment.end).next_back().is_some_and(|(_, other)| other.end > segment.start)
        };
        if tree.as_ref().is_some_and(|tree| added.iter().any(|segment| collides(tree, segment))) {
            return;
        }
        self.leaders[small.index()] = large;
        let added = std::mem::take(&mut self.segments[small]);
        match tree {
            Some(tree) => tree.extend(added.iter().map(|&segment| (segment.start, segment))),
            None => merge(&mut self.segments[large], &added),
        }
    }

    fn settle(&mut self, web: VReg, added: BTreeMap<Position, Segment>) {
        merge(&mut self.segments[web], &added.into_values().collect::<Vec<_>>());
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
