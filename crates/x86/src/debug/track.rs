//! Follows variables and values through the code, and reports where each variable is.
//!
//! First the dataflow analysis finds what holds on entry to each block. Then one sweep in address order
//! replays the blocks, and looks for a variable again only when something changes that its place depended on.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use smallvec::SmallVec;
use trueline_dwarf::{Callee, Piece};
use trueline_ir::{self as ir, EntityRef};

use super::analysis::Analysis;
use super::flow::{self, Boundary};
use super::lines::Timeline;
use super::moves::{Action, Moves};
use super::relations::Relations;
use super::resolve::{Dependency, Places, Resolver};
use super::state::{Snapshot, State};
use super::variables::Variables;
use super::{Output, Subject, load_bias};
use crate::flow::Flow;
use crate::mir::{Block, DebugValue, Inst, Location, Op, PReg, Symbol};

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
    let mut analysis = Analysis::new(subject, variables, timeline, &moves, &flow);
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
    /// Variables to look for at a later offset, such as dirty ones that are out of scope until then.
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
        self.output.locate(self.subject, index as usize, variable, offset, &mut pieces);
        if pieces.iter().any(|piece| load_bias::is_needed(&piece.place)) {
            let renewal = self.output.next_in_scope(index as usize, load_bias::limit(offset));
            self.asleep.extend(renewal.map(|offset| Reverse((offset, index))));
        }
        self.pieces = pieces;
    }

    fn with_resolver<T>(&mut self, is_outermost: bool, work: impl FnOnce(&mut Resolver, &State) -> T) -> T {
        self.dependencies.clear();
        let Watch { variables, moves, ref slots, .. } = self.watch;
        let places = Places { state: &self.state, moves, slots, dependencies: &mut self.dependencies };
        let mut resolver = Resolver {
            subject: self.subject,
            variables,
            relations: self.relations,
            places: Some(places),
            has_entry_values: is_outermost && self.describes_calls,
        };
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
        let (mut callee, mut arguments) = self.with_resolver(is_outermost, |resolver, _| {
            let callee = match (call.callee(), source) {
                (Some(Symbol::Global(function)), _) => Callee::Direct(function),
                (None, Some(inst)) if call.op == Op::Call => {
                    resolver.word(func.operands(inst)[0]).map_or(Callee::Unknown, Callee::Indirect)
                }
                _ => Callee::Unknown,
            };
            // A debugger trusts the arguments only of a call whose target it can check.
            let is_useful = !is_tail && !matches!(callee, Callee::Unknown);
            let describe = |(reg, vreg): (PReg, _)| {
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
        let target = if let Callee::Indirect(target) = &mut callee { Some(target) } else { None };
        for place in arguments.iter_mut().map(|(_, place)| place).chain(target) {
            load_bias::correct(place, func.global(), call.end);
        }
        self.output.builder.call(call.end, callee, is_tail, &arguments);
    }
}
