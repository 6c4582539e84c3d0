//! Dataflow states that cost only as much as they differ.
//!
//! A state maps dense keys to 32-bit values, 0 meaning "nothing known". A function with many variables and
//! many blocks cannot afford an array for each block, so saved states are radix trees with all equal subtrees
//! shared. Comparing, intersecting and switching states then skip whatever the two have in common.

use rustc_hash::FxHashMap;

const FANOUT_LOG2: u32 = 3;
const FANOUT: usize = 1 << FANOUT_LOG2;

/// Values in a leaf; indices of other nodes above it.
type Node = [u32; FANOUT];

/// A saved state. Equal states have equal ids.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Snapshot(u32);

impl Snapshot {
    /// The state in which nothing is known.
    pub const EMPTY: Snapshot = Snapshot(0);
}

/// One state to read and change, and the snapshots taken of it.
pub(super) struct State {
    values: Vec<u32>,
    /// The snapshot that `values` equals, but for the keys in `touched`.
    base: Snapshot,
    touched: Vec<u32>,
    is_touched: Vec<bool>,
    /// The number of levels above the leaves.
    height: u32,
    nodes: Vec<Node>,
    node_ids: FxHashMap<Node, u32>,
}

impl State {
    /// An empty state with keys below `keys`.
    pub fn new(keys: usize) -> State {
        let mut state = State {
            values: vec![0; keys.next_multiple_of(FANOUT)],
            base: Snapshot::EMPTY,
            touched: Vec::new(),
            is_touched: vec![false; keys],
            height: (keys.max(2) - 1).ilog2() / FANOUT_LOG2,
            nodes: Vec::with_capacity(keys),
            node_ids: FxHashMap::with_capacity_and_hasher(keys, Default::default()),
        };
        state.intern([0; FANOUT]);
        state
    }

    pub fn get(&self, key: u32) -> u32 {
        self.values[key as usize]
    }

    /// A bit for each of the 32 keys from `first` on, set if its value passes a test.
    #[inline]
    pub fn matching(&self, first: u32, test: impl Fn(u32) -> bool) -> u32 {
        let values = self.values[first as usize..][..32].iter().enumerate();
        values.fold(0, |bits, (index, &value)| bits | u32::from(test(value)) << index)
    }

    /// Sets a key and returns its old value.
    pub fn set(&mut self, key: u32, value: u32) -> u32 {
        let old = std::mem::replace(&mut self.values[key as usize], value);
        if old != value && !std::mem::replace(&mut self.is_touched[key as usize], true) {
            self.touched.push(key);
        }
        old
    }

    pub fn get_in(&self, snapshot: Snapshot, key: u32) -> u32 {
        (0..=self.height).rev().fold(snapshot.0, |node, level| self.nodes[node as usize][digit(key, level)])
    }

    /// Saves the current state.
    pub fn snapshot(&mut self) -> Snapshot {
        if !self.touched.is_empty() {
            let mut touched = std::mem::take(&mut self.touched);
            touched.sort_unstable();
            self.base = Snapshot(self.rebuild(self.base.0, self.height, &touched));
            touched.drain(..).for_each(|key| self.is_touched[key as usize] = false);
            self.touched = touched;
        }
        self.base
    }

    /// Notes that the current state is known to equal a snapshot, which saves taking one.
    pub fn assume(&mut self, snapshot: Snapshot) {
        self.touched.drain(..).for_each(|key| self.is_touched[key as usize] = false);
        self.base = snapshot;
    }

    /// Makes a snapshot the current state, and reports each key that changes with its old and new values.
    pub fn restore(&mut self, snapshot: Snapshot, mut report: impl FnMut(u32, u32, u32)) {
        let from = self.snapshot();
        let values = &mut self.values;
        differences(&self.nodes, from.0, snapshot.0, self.height, 0, &mut |key, old, new| {
            values[key as usize] = new;
            report(key, old, new);
        });
        self.base = snapshot;
    }

    /// Reports each key on which two snapshots differ, with its value in each.
    pub fn compare(&self, a: Snapshot, b: Snapshot, mut report: impl FnMut(u32, u32, u32)) {
        differences(&self.nodes, a.0, b.0, self.height, 0, &mut report);
    }

    /// The state that keeps only what two others agree on.
    pub fn intersect(&mut self, a: Snapshot, b: Snapshot) -> Snapshot {
        Snapshot(self.intersect_nodes(a.0, b.0, self.height + 1))
    }

    fn intersect_nodes(&mut self, a: u32, b: u32, levels: u32) -> u32 {
        if a == b {
            return a;
        }
        if a == 0 || b == 0 || levels == 0 {
            return 0;
        }
        let (left, right) = (self.nodes[a as usize], self.nodes[b as usize]);
        let node = std::array::from_fn(|i| self.intersect_nodes(left[i], right[i], levels - 1));
        if node == left { a } else { self.intern(node) }
    }

    /// Copies the current values of `keys`, which are sorted, into a subtree.
    fn rebuild(&mut self, id: u32, level: u32, keys: &[u32]) -> u32 {
        let mut node = self.nodes[id as usize];
        if level == 0 {
            node.copy_from_slice(&self.values[keys[0] as usize & !(FANOUT - 1)..][..FANOUT]);
        } else {
            for group in keys.chunk_by(|&a, &b| digit(a, level) == digit(b, level)) {
                let child = &mut node[digit(group[0], level)];
                *child = self.rebuild(*child, level - 1, group);
            }
        }
        self.intern(node)
    }

    fn intern(&mut self, node: Node) -> u32 {
        *self.node_ids.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            self.nodes.len() as u32 - 1
        })
    }
}

fn digit(key: u32, level: u32) -> usize {
    (key >> (level * FANOUT_LOG2)) as usize % FANOUT
}

fn differences(
    nodes: &[Node],
    a: u32,
    b: u32,
    level: u32,
    prefix: u32,
    report: &mut impl FnMut(u32, u32, u32),
) {
    if a == b {
        return;
    }
    for (digit, (&a, &b)) in (0..).zip(nodes[a as usize].iter().zip(&nodes[b as usize])) {
        let key = prefix << FANOUT_LOG2 | digit;
        if level > 0 {
            differences(nodes, a, b, level - 1, key, report);
        } else if a != b {
            report(key, a, b);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn behaves_like_copied_arrays() {
        let mut random = fastrand::Rng::with_seed(7);
        for keys in [1, 8, 9, 64, 65, 700] {
            let mut state = State::new(keys);
            let mut model = vec![0; keys];
            let mut saved = vec![(Snapshot::EMPTY, model.clone())];
            for _ in 0..300 {
                for _ in 0..random.usize(..20) {
                    let (key, value) = (random.usize(..keys), random.u32(..3));
                    assert_eq!(state.set(key as u32, value), std::mem::replace(&mut model[key], value));
                }
                saved.push((state.snapshot(), model.clone()));
                let [(a, left), (b, right)] = [(); 2].map(|()| saved[random.usize(..saved.len())].clone());
                assert_eq!(a == b, left == right);
                let common = state.intersect(a, b);
                state.restore(common, |key, old, new| {
                    assert_eq!(std::mem::replace(&mut model[key as usize], new), old);
                });
                for key in 0..keys {
                    let expected = if left[key] == right[key] { left[key] } else { 0 };
                    let found = [model[key], state.get(key as u32), state.get_in(common, key as u32)];
                    assert_eq!(found, [expected; 3]);
                }
            }
        }
    }
}
