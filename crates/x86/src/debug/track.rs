//! Follows variables and values through the code, and reports where each variable is.
//!
//! First the dataflow analysis finds what holds on entry to each block. Then one sweep in address order
//! replays the blocks, and looks for a variable again only when something changes that its place depended on.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use smallvec::{SmallVec, smallvec};
use trueline_dwarf::{Callee, Piece};
use trueline_ir::{self as ir, EntityRef};

use super::flow::{self, Boundary, Incoming, Transfer};
use super::lines::Timeline;
use super::moves::{Action, Moves};
use super::relations::Relations;
use super::resolve::{Dependency, Places, Resolver};
use super::state::{Snapshot, State};
use super::variables::{Binding, UNKNOWN, Variables};
use super::{Output, Subject};
use crate::flow::Flow;
use crate::mir::{Block, DebugValue, Inst, Location, Op, Symbol};

/// How many phis of a block are tried as the value of a variable.
const MAX_PHIS: usize = 64;
const NONE: u32 = u32::MAX;

pub(super) fn run(
    subject: Subject,
    variables: &mut Variables,
    relations: &Relations,
    timeline: &Timeline,
    describes_calls: bool,
    output: &mut Output,
) {
    let code = subject.code;
    let flow = Flow::without_frequencies(code);
    let moves = Moves::new(code, &flow.order, relations.key_count);
    let mut state = State::new(moves.key_count() as usize);
    for (key, atom) in
        (0..).zip(&variables.atoms).filter(|(_, atom)| variables.list[atom.variable as usize].moves)
    {
        state.set(key, atom.initial);
    }
    let mut analysis = Analysis {
        subject,
        variables,
        timeline,
        moves: &moves,
        source_blocks: source_blocks(subject, &flow),
        edge_states: vec![None; subject.func.block_count()],
        lost: Vec::new(),
    };
    let boundaries = flow::solve(code, &flow, &mut state, &mut analysis);
    state.restore(Snapshot::EMPTY, |_, _, _| {});

    if describes_calls {
        output.builder.describe_calls();
    }
    let watch = Watch::new(subject, variables, &moves);
    let mut sweep = Sweep {
        subject,
        relations,
        state,
        watch,
        output,
        describes_calls,
        offset: 0,
        asleep: BinaryHeap::new(),
        dependencies: Vec::new(),
        pieces: Vec::new(),
    };
    code.layout.iter().for_each(|&block| sweep.block(block, timeline, boundaries[block.index()]));
    sweep.advance(code.layout.last().map_or(0, |&block| code.blocks[block].end()));
}

/// For each block of the code, the IR block in which it ends.
fn source_blocks(Subject { func, code, .. }: Subject, flow: &Flow) -> Vec<ir::Block> {
    let mut sources = vec![func.entry(); code.blocks.len()];
    for &block in &flow.order {
        let earlier = flow.predecessors(block).iter().find(|&&source| flow.rank[source] < flow.rank[block]);
        sources[block.index()] = match (code.blocks[block].markers.last(), earlier) {
            (Some(marker), _) => func.block_of(marker.source),
            (None, Some(source)) => sources[source.index()],
            (None, None) => continue,
        };
    }
    sources
}

struct Analysis<'a> {
    subject: Subject<'a>,
    variables: &'a mut Variables,
    timeline: &'a Timeline,
    moves: &'a Moves<'a>,
    source_blocks: Vec<ir::Block>,
    /// During a join, the state that each IR block brings.
    edge_states: Vec<Option<Snapshot>>,
    lost: Vec<(u32, u32)>,
}

impl Transfer for Analysis<'_> {
    fn apply(&mut self, block: Block, state: &mut State) {
        self.timeline.changes(block).iter().for_each(|change| _ = state.set(change.key, change.binding));
        self.moves.actions(block).iter().for_each(|&(_, action)| self.moves.apply(action, state, |_, _| {}));
    }

    /// A variable that has different values on the edges may have that of a phi.
    fn join(&mut self, block: Block, incoming: &[Incoming], before: Snapshot, state: &mut State) -> bool {
        let Subject { func, code, .. } = self.subject;
        let first_phi =
            code.blocks[block].markers.first().map(|marker| marker.source).filter(|&inst| func.is_phi(inst));
        let Some(first) = incoming.iter().find(|edge| !edge.is_back_edge) else { return false };
        if first_phi.is_none() && incoming.iter().all(|edge| !edge.is_back_edge) {
            return false;
        }
        let mut lost = std::mem::take(&mut self.lost);
        let (common, atom_count) = (state.snapshot(), self.variables.atoms.len() as u32);
        state.compare(first.state, common, |key, binding, _| {
            lost.extend((key < atom_count).then_some((key, binding)))
        });
        incoming.iter().for_each(|edge| {
            self.edge_states[self.source_blocks[edge.source.index()].index()] = Some(edge.state)
        });
        let mut is_guess = false;
        for (key, number) in lost.drain(..) {
            // A back edge that only returns the binding of the last sweep will probably return the new one too.
            let old = state.get_in(before, key);
            let agrees = |edge: &Incoming| {
                let brought = state.get_in(edge.state, key);
                brought == number || edge.is_back_edge && brought == old && old != UNKNOWN
            };
            if let Some(merged) = first_phi.and_then(|phi| self.merge(func.block_of(phi), key, number, state))
            {
                state.set(key, merged);
            } else if incoming.iter().all(agrees) {
                state.set(key, number);
                is_guess = true;
            }
        }
        incoming
            .iter()
            .for_each(|edge| self.edge_states[self.source_blocks[edge.source.index()].index()] = None);
        self.lost = lost;
        is_guess
    }
}

impl Analysis<'_> {
    /// The binding to a phi whose input on each edge is what `key` is bound to there; `number` on one of them.
    fn merge(&mut self, block: ir::Block, key: u32, number: u32, state: &State) -> Option<u32> {
        let func = self.subject.func;
        let &Binding { form, expr, ref operands } = self.variables.binding(number)?;
        let [operand] = operands[..] else { return None };
        let is_bound_to = |edge: Snapshot, value| {
            let binding = self.variables.binding(state.get_in(edge, key));
            binding.is_some_and(|binding| {
                (binding.form, binding.expr) == (form, expr) && binding.operands[..] == [value]
            })
        };
        let phi = func.phis(block).take(MAX_PHIS).find(|&phi| {
            func.operands(phi).contains(&operand)
                && func.incoming(phi).all(|(value, from)| {
                    self.edge_states[from.index()].is_none_or(|edge| is_bound_to(edge, value))
                })
        })?;
        Some(self.variables.number(Binding { form, expr, operands: smallvec![phi.into()] }))
    }
}

/// A variable that waits for something to change.
#[derive(Clone, Copy)]
struct Watcher {
    variable: u32,
    /// The variable's count of lookups when it started to wait. After another lookup this is out of date.
    lookup: u32,
    next: u32,
}

/// Knows which variables a change of state may move.
struct Watch<'a> {
    variables: &'a Variables,
    moves: &'a Moves<'a>,
    /// The first watcher of each key, and then of the arrival of each name.
    heads: Vec<u32>,
    watchers: Vec<Watcher>,
    lookups: Vec<u32>,
    /// The variables to look for again. One stays marked while it is out of scope.
    dirty: Vec<u32>,
    is_dirty: Vec<bool>,
    /// For each name, the keys of the slots that last received it.
    slots: Vec<[u32; 2]>,
}

impl<'a> Watch<'a> {
    fn new(subject: Subject, variables: &'a Variables, moves: &'a Moves) -> Self {
        let names = subject.code.vregs.len() + 1;
        Watch {
            variables,
            moves,
            heads: vec![NONE; moves.key_count() as usize + names],
            watchers: Vec::new(),
            lookups: vec![0; variables.list.len()],
            dirty: Vec::new(),
            is_dirty: vec![false; variables.list.len()],
            slots: vec![[NONE; 2]; names],
        }
    }

    fn head(&mut self, dependency: Dependency) -> &mut u32 {
        &mut self.heads[match dependency {
            Dependency::Key(key) => key,
            Dependency::Arrival(name) => self.moves.key_count() + name,
        } as usize]
    }

    fn changed(&mut self, key: u32, contents: u32) {
        if let Some(atom) = self.variables.atoms.get(key as usize) {
            return self.mark(atom.variable);
        }
        self.fire(Dependency::Key(key));
        let Some(location) = self.moves.location(key).filter(|_| contents != 0) else { return };
        self.fire(Dependency::Arrival(contents));
        let slots = &mut self.slots[contents as usize];
        if matches!(location, Location::Slot(_)) && slots[0] != key {
            *slots = [key, slots[0]];
        }
    }

    fn fire(&mut self, dependency: Dependency) {
        let mut next = std::mem::replace(self.head(dependency), NONE);
        while let Some(&watcher) = self.watchers.get(next as usize) {
            if self.lookups[watcher.variable as usize] == watcher.lookup {
                self.mark(watcher.variable);
            }
            next = watcher.next;
        }
    }

    fn mark(&mut self, variable: u32) {
        if !std::mem::replace(&mut self.is_dirty[variable as usize], true) {
            self.dirty.push(variable);
        }
    }

    /// Notes that a variable has been looked for, and what the answer depended on.
    fn settle(&mut self, variable: u32, dependencies: &[Dependency]) {
        self.is_dirty[variable as usize] = false;
        self.lookups[variable as usize] += 1;
        for &dependency in dependencies {
            let index = self.watchers.len() as u32;
            let next = std::mem::replace(self.head(dependency), index);
            self.watchers.push(Watcher { variable, lookup: self.lookups[variable as usize], next });
        }
    }
}

struct Sweep<'a> {
    subject: Subject<'a>,
    relations: &'a Relations,
    state: State,
    watch: Watch<'a>,
    output: &'a mut Output,
    describes_calls: bool,
    /// The offset from which `state` holds.
    offset: u32,
    /// Dirty variables that are out of scope, each with the offset at which it comes back.
    asleep: BinaryHeap<Reverse<(u32, u32)>>,
    dependencies: Vec<Dependency>,
    pieces: Vec<Piece>,
}

impl Sweep<'_> {
    fn block(&mut self, block: Block, timeline: &Timeline, boundary: Boundary) {
        let (data, moves) = (&self.subject.code.blocks[block], self.watch.moves);
        if data.start == data.end() {
            return;
        }
        self.advance(data.start);
        self.state.restore(boundary.entry, |key, _, contents| self.watch.changed(key, contents));
        let mut changes = timeline.changes(block).iter().peekable();
        let actions = moves.actions(block).iter().map(|&(offset, action)| (offset, Some(action)));
        for (offset, action) in actions.chain([(data.end(), None)]) {
            while let Some(change) = changes.next_if(|change| change.offset <= offset) {
                self.advance(change.offset);
                if self.state.set(change.key, change.binding) != change.binding {
                    self.watch.changed(change.key, change.binding);
                }
            }
            self.advance(offset);
            match action {
                Some(Action::Call { index, source }) if self.describes_calls => {
                    self.describe_call(&data.insts[index as usize], source);
                }
                Some(action) => {
                    moves.apply(action, &mut self.state, |key, name| self.watch.changed(key, name))
                }
                None => {}
            }
        }
        self.state.assume(boundary.exit.expect("the analysis reaches every block"));
    }

    /// Reports the variables that moved, now that the state is known to hold up to `end`.
    #[inline]
    fn advance(&mut self, end: u32) {
        if end <= self.offset {
            return;
        }
        while let Some(variable) = self.watch.dirty.pop() {
            match self.output.next_in_scope(variable as usize, self.offset) {
                Some(offset) if offset < end => self.look_for(variable, offset),
                Some(offset) => self.asleep.push(Reverse((offset, variable))),
                None => {}
            }
        }
        while let Some(&Reverse((offset, variable))) = self.asleep.peek().filter(|first| first.0.0 < end) {
            self.asleep.pop();
            self.look_for(variable, offset);
        }
        self.offset = end;
    }

    fn look_for(&mut self, index: u32, offset: u32) {
        let variable = &self.watch.variables.list[index as usize];
        let mut pieces = std::mem::take(&mut self.pieces);
        self.with_resolver(variable.inlined_at.is_none(), |resolver, state| {
            resolver.variable(variable, |atom| state.get(atom), &mut pieces)
        });
        self.watch.settle(index, &self.dependencies);
        self.output.locate(self.subject.cx, index as usize, variable, offset, &pieces);
        self.pieces = pieces;
    }

    fn with_resolver<T>(&mut self, is_outermost: bool, work: impl FnOnce(&mut Resolver, &State) -> T) -> T {
        self.dependencies.clear();
        let Watch { variables, moves, ref slots, .. } = self.watch;
        let places = Places { state: &self.state, moves, slots, dependencies: &mut self.dependencies };
        let mut resolver =
            Resolver { subject: self.subject, variables, relations: self.relations, places: Some(places), has_entry_values: is_outermost && self.describes_calls };
        work(&mut resolver, &self.state)
    }

    /// Describes the arguments of a call in terms of what survives it, for the callee's entry values.
    fn describe_call(&mut self, call: &Inst, source: Option<ir::Inst>) {
        let Subject { cx, func, code, .. } = self.subject;
        let source = source.filter(|&inst| func.op(inst).as_call().is_some());
        let passed = source.map_or(&[][..], |inst| func.call_args(cx, inst));
        let loc = source.and_then(|inst| func.origin(inst).loc());
        let is_outermost = loc.is_some_and(|loc| func.location(loc).inlined_at.is_none());
        let is_tail = call.op == Op::TailCall;
        let (callee, arguments) = self.with_resolver(is_outermost, |resolver, _| {
            let callee = match (call.callee(), source) {
                (Some(Symbol::Global(function)), _) => Callee::Direct(function),
                (None, Some(inst)) if call.op == Op::Call => {
                    resolver.word(func.operands(inst)[0]).map_or(Callee::Unknown, Callee::Indirect)
                }
                _ => Callee::Unknown,
            };
            // A debugger trusts the arguments only of a call whose target it can check.
            let is_useful = !is_tail && !matches!(callee, Callee::Unknown);
            let describe = |(reg, vreg): (crate::mir::PReg, _)| {
                let same = passed.iter().filter(|&&value| code.homes.get(value) == DebugValue::Reg(vreg));
                let place = match same.max_by_key(|&&value| cx.bit_size(func.value_type(cx, value))) {
                    Some(&value) => resolver.word(value),
                    None => resolver.register_word(vreg),
                };
                Some((reg.dwarf_number(), place?))
            };
            let arguments = code.call_arguments(call).filter(|_| is_useful).filter_map(describe);
            (callee, arguments.collect::<SmallVec<[_; 6]>>())
        });
        self.output.builder.call(call.end, callee, is_tail, &arguments);
    }
}
