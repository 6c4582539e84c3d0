//! A forward dataflow solver for facts that must hold on every path.
//!
//! It sweeps the blocks in reverse postorder, at first ignoring the edges that it has not come to yet, until
//! nothing changes. Real code settles within a few sweeps. Where loops are nested so deeply that it does not,
//! the solver gives up all knowledge at the heads of loops, which is sound and keeps the time linear.

use trueline_ir::EntityRef;

use super::state::{Snapshot, State};
use crate::flow::Flow;
use crate::mir::{Block, Function};

/// Joins that find phis can go back and forth. After this many sweeps they may only lose knowledge.
const FREE_SWEEPS: u32 = 8;
const MAX_SWEEPS: u32 = 32;

/// How the solver makes sure that it ends.
#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Free,
    Shrinking,
    GivingUp,
}

/// What an edge brings to a block.
#[derive(Clone, Copy)]
pub(super) struct Incoming {
    pub source: Block,
    pub state: Snapshot,
    pub is_back_edge: bool,
}

/// What the blocks do to a [`State`].
pub(super) trait Transfer {
    /// Adds to `state`, the intersection of what several edges bring, whatever else holds on entry to a block.
    /// `before` is the result of the last time. Returns whether the result is a guess that must be confirmed.
    fn join(&mut self, block: Block, incoming: &[Incoming], before: Snapshot, state: &mut State) -> bool;

    /// Takes `state` from the start of a block to its end.
    fn apply(&mut self, block: Block, state: &mut State);
}

/// The states at the start and the end of a block.
#[derive(Clone, Copy, Default)]
pub(super) struct Boundary {
    pub entry: Snapshot,
    pub exit: Option<Snapshot>,
    is_current: bool,
}

/// Finds the states of all blocks, by their index. `state` is that on entry to the function.
pub(super) fn solve(
    code: &Function,
    flow: &Flow,
    state: &mut State,
    transfer: &mut impl Transfer,
) -> Vec<Boundary> {
    let initial = state.snapshot();
    let boundaries = vec![Boundary::default(); code.blocks.len()];
    let mut solver = Solver { code, flow, state, initial, boundaries, incoming: Vec::new() };
    if !(0..MAX_SWEEPS)
        .any(|sweep| solver.sweep(transfer, if sweep < FREE_SWEEPS { Mode::Free } else { Mode::Shrinking }))
    {
        solver.boundaries.fill(Boundary::default());
        solver.sweep(transfer, Mode::GivingUp);
    }
    solver.boundaries
}

struct Solver<'a> {
    code: &'a Function,
    flow: &'a Flow,
    state: &'a mut State,
    initial: Snapshot,
    boundaries: Vec<Boundary>,
    incoming: Vec<Incoming>,
}

impl Solver<'_> {
    /// Brings each stale block up to date once, and returns whether that left none stale.
    fn sweep(&mut self, transfer: &mut impl Transfer, mode: Mode) -> bool {
        let mut is_settled = true;
        for &block in &self.flow.order {
            let old = self.boundaries[block.index()];
            if old.is_current {
                continue;
            }
            let mut entry = self.intersection(block, mode == Mode::GivingUp);
            let mut is_guess = false;
            if self.incoming.len() > 1 {
                self.state.restore(entry, |_, _, _| {});
                is_guess = transfer.join(block, &self.incoming, old.entry, self.state);
                entry = self.state.snapshot();
                if mode == Mode::Shrinking {
                    (entry, is_guess) = (self.state.intersect(entry, old.entry), false);
                }
                is_settled &= !is_guess;
            }
            let mut exit = old.exit;
            if entry != old.entry || exit.is_none() {
                self.state.restore(entry, |_, _, _| {});
                transfer.apply(block, self.state);
                exit = Some(self.state.snapshot());
            }
            self.boundaries[block.index()] = Boundary { entry, exit, is_current: !is_guess };
            for target in self.code.successors(block).filter(|_| exit != old.exit) {
                self.boundaries[target.index()].is_current = false;
                is_settled &= !self.is_back_edge(block, target);
            }
        }
        is_settled
    }

    /// Collects what the edges into a block bring, and returns what they agree on.
    fn intersection(&mut self, block: Block, gives_up: bool) -> Snapshot {
        self.incoming.clear();
        for &source in self.flow.predecessors(block) {
            let is_back_edge = self.is_back_edge(source, block);
            if is_back_edge && gives_up {
                self.incoming.clear();
                return Snapshot::EMPTY;
            }
            let exit = self.boundaries[source.index()].exit;
            self.incoming.extend(exit.map(|state| Incoming { source, state, is_back_edge }));
        }
        let states = self.incoming.iter().map(|edge| edge.state);
        states.reduce(|a, b| self.state.intersect(a, b)).unwrap_or(self.initial)
    }

    fn is_back_edge(&self, source: Block, target: Block) -> bool {
        self.flow.rank[source] >= self.flow.rank[target]
    }
}
