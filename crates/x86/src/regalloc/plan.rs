//! Chooses home registers for the values of a whole function, by what they save.
//!
//! The unit is a *piece*: at first a whole web, weighed by the loads and stores that it would need in
//! memory. In order of priority, each takes the cheapest register that is free throughout, where living
//! through a call in a register that the call overwrites is just a cost. Failing that, it turns out
//! lighter pieces, or cuts a loop out of a piece that merely lives through it. A piece that gets nothing
//! is tried again loop by loop. Values with a recipe only ever have such loop pieces.

use std::collections::BinaryHeap;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::liveness::{Hint, Liveness, Position, Segment, Use, covering, first_after};
use super::occupancy::Occupancy;
use super::webs::{Segments, Webs};
use super::{Machine, cheapest, instruction_cost};
use crate::flow::{Flow, Grouped, Loop};
use crate::mir::{Function, PReg, Recipe, RegSet, VReg};

/// The home of each value at each position.
pub struct Plan {
    pub live: Liveness,
    pub webs: Webs,
    pub occupancy: Occupancy,
    /// The registers that are a home somewhere.
    pub used: RegSet,
    pieces: Vec<Piece>,
    /// The segments in which each value has a home, in line order, and that home.
    homes: Grouped<(Position, Position, PReg)>,
}

impl Plan {
    pub fn home(&self, value: VReg, position: Position) -> Option<PReg> {
        let homes = self.homes.get(value.as_u32() as usize);
        let &(start, _, reg) = homes.get(homes.partition_point(|home| home.1 <= position))?;
        (start <= position).then_some(reg)
    }

    /// The values that have a home at a position.
    pub fn residents(&self, position: Position) -> impl Iterator<Item = (PReg, VReg)> {
        self.occupancy.busy(position, position + 1).iter().filter_map(move |reg| {
            let piece = &self.pieces[self.occupancy.owner(reg, position)];
            Some((reg, covering(&piece.segments, position)?.value))
        })
    }
}

struct Piece {
    segments: Segments,
    file: RegSet,
    /// What it saves to keep it in a register.
    weight: f32,
    /// The summed cost of the calls that it lives through.
    calls: f32,
    /// The loop that it is confined to.
    scope: Option<Loop>,
    reg: Option<PReg>,
    evictions: u8,
}

/// Pushing and popping a register, once for each call of the function.
const SAVE_COST: f32 = 0.5;
/// Storing a value before a call and loading it again, as a multiple of one instruction there.
const CALL_CROSSING_COST: f32 = 1.3;
/// How often a piece may be turned out and still look for another register.
const MAX_EVICTIONS: u8 = 3;
/// The most pieces that one piece turns out.
const MAX_VICTIMS: usize = 6;
/// The most register demands that are weighed for one segment.
const MAX_DEMANDS: usize = 64;

/// A piece in the way, and the loop to cut out of it if it need not go entirely.
type Victim = (usize, Option<Loop>);
type Costs = [f32; PReg::COUNT];

struct Planner<'a> {
    f: &'a Function,
    flow: &'a Flow,
    live: &'a Liveness,
    machine: Machine,
    occupancy: Occupancy,
    pieces: Vec<Piece>,
    /// Pieces that wait for a register, by priority.
    queue: BinaryHeap<(u32, std::cmp::Reverse<usize>)>,
    /// The register that each value was last given.
    latest: SecondaryMap<VReg, Option<PReg>>,
    used: RegSet,
}

pub fn plan(f: &Function, flow: &Flow, mut live: Liveness, machine: Machine) -> Plan {
    let mut webs = Webs::build(f, &mut live);
    let mut planner = Planner {
        f,
        flow,
        live: &live,
        machine,
        occupancy: Occupancy::new(live.end()),
        pieces: Vec::with_capacity(f.vregs.len()),
        queue: BinaryHeap::new(),
        latest: SecondaryMap::with_capacity(f.vregs.len()),
        used: RegSet::CALLER_SAVED,
    };
    // Short pieces pack best in line order, around the long ones.
    let mut temporaries = Vec::new();
    for value in f.vregs.keys() {
        let segments = std::mem::take(&mut webs.segments[value]);
        if let (Some(first), Some(last)) = (segments.first(), segments.last()) {
            let start = first.start;
            let rank = live.uses(first.value)[0].rank as usize;
            let is_local = last.end <= live.block_starts[rank + 1];
            let piece = planner.add_piece(segments, None);
            if is_local && planner.pieces[piece].calls == 0.0 {
                temporaries.push((start, piece));
            } else {
                planner.enqueue(piece);
            }
        } else if f.recipe(value).is_some_and(|recipe| recipe != Recipe::Undefined) {
            planner.split(&[Segment { start: 0, end: live.end(), value }], None);
        }
    }
    planner.drain();
    temporaries.sort_unstable();
    for (_, piece) in temporaries {
        planner.place(piece);
        planner.drain();
    }

    let Planner { occupancy, pieces, used, .. } = planner;
    let homes = pieces.iter().filter_map(|piece| Some((piece, piece.reg?))).flat_map(|(piece, reg)| {
        piece.segments.iter().map(move |at| (at.value.as_u32() as usize, (at.start, at.end, reg)))
    });
    let mut homes = Grouped::new(f.vregs.len(), homes);
    homes.sort_groups();
    Plan { live, webs, occupancy, used, pieces, homes }
}

impl<'a> Planner<'a> {
    fn uses<'s>(&self, segments: &'s [Segment]) -> impl Iterator<Item = &'a Use> + use<'a, 's> {
        let live = self.live;
        segments.iter().flat_map(move |at| live.uses_between(at.value, at.start, at.end))
    }

    fn add_piece(&mut self, segments: Segments, scope: Option<Loop>) -> usize {
        let value = segments[0].value;
        let mut weight = match self.f.recipe(value) {
            // Setting an argument register from another saves nothing over computing it there.
            Some(recipe) => {
                let uses = self.uses(&segments).filter(|at| matches!(at.hint, Hint::None));
                uses.map(|at| at.cost).sum::<f32>()
                    * if matches!(recipe, Recipe::Load(..)) { 0.6 } else { 0.4 }
            }
            None => self.uses(&segments).map(|at| at.cost).sum(),
        };
        weight -= scope.map_or(0.0, |scope| self.entry_cost(scope));
        let calls = segments.iter().map(|segment| self.live.calls_within(segment)).sum();
        let file = self.f.class(value).file() & self.machine.allocatable;
        self.pieces.push(Piece { segments, file, weight, calls, scope, reg: None, evictions: 0 });
        self.pieces.len() - 1
    }

    fn entry_cost(&self, scope: Loop) -> f32 {
        instruction_cost(self.f, self.flow.loops[scope].entry_frequency)
    }

    fn extent(&self, scope: Loop) -> (Position, Position) {
        let ranks = &self.flow.loops[scope].ranks;
        (self.live.block_starts[ranks.start as usize], self.live.block_starts[ranks.end as usize])
    }

    fn enqueue(&mut self, index: usize) {
        let piece = &self.pieces[index];
        let length: u32 = piece.segments.iter().map(|segment| segment.end - segment.start).sum();
        let priority = piece.weight.max(0.0) / (length as f32 + 50.0).sqrt();
        self.queue.push((priority.to_bits(), std::cmp::Reverse(index)));
    }

    fn drain(&mut self) {
        while let Some((_, std::cmp::Reverse(piece))) = self.queue.pop() {
            self.place(piece);
        }
    }

    fn place(&mut self, index: usize) {
        let piece = &self.pieces[index];
        let (costs, special) = self.costs(piece);
        let busy =
            piece.segments.iter().fold(RegSet::EMPTY, |all, at| all | self.occupancy.busy(at.start, at.end));
        let free = piece.file - busy;
        // Of the registers with no cost of their own, only the best of each kind can win.
        let plain = [free & RegSet::CALLER_SAVED, free & RegSet::CALLEE_SAVED & self.used, free - self.used];
        let candidates =
            plain.into_iter().filter_map(|kind| cheapest(kind - special)).chain((free & special).iter());
        let best = candidates.min_by(|a, b| costs[a.index()].total_cmp(&costs[b.index()]));
        // An unused value or parameter weighs nothing, but a register that costs nothing is still best.
        let best = best.filter(|reg| costs[reg.index()] <= piece.weight);
        let to_beat = best.map_or(piece.weight, |reg| costs[reg.index()]);
        let settles = best.is_some() && (piece.calls == 0.0 || to_beat <= SAVE_COST.min(piece.weight / 4.0));
        if !settles
            && let Some((reg, victims)) = self.cheapest_eviction(piece, piece.file & busy, &costs, to_beat)
        {
            victims.into_iter().for_each(|victim| self.evict(victim));
            self.occupy(index, reg);
        } else if let Some(reg) = best {
            self.occupy(index, reg);
        } else {
            self.give_up(index);
        }
    }

    /// What each register costs a piece, and the registers that differ from others of their kind.
    fn costs(&self, piece: &Piece) -> (Costs, RegSet) {
        let mut costs = [piece.calls * CALL_CROSSING_COST; PReg::COUNT];
        for reg in RegSet::CALLEE_SAVED.iter() {
            costs[reg.index()] = if self.used.contains(reg) { 0.0 } else { SAVE_COST };
        }
        let mut special = RegSet::EMPTY;
        for at in self.uses(&piece.segments) {
            let (hinted, saving) = match at.hint {
                Hint::None => continue,
                Hint::Reg(reg) => (Some(reg), 0.8 * at.cost),
                Hint::Value(other) => (self.latest[other], 0.5 * self.block_cost(at)),
            };
            if let Some(reg) = hinted {
                costs[reg.index()] -= saving;
                special.insert(reg);
            }
        }
        let demands = &self.live.demands;
        for segment in piece.segments.iter().filter(|_| !demands.is_empty()) {
            let from = demands.partition_point(|demand| demand.position < segment.start);
            let within = demands[from..].iter().take_while(|demand| demand.position + 1 < segment.end);
            for demand in within.take(MAX_DEMANDS) {
                demand.regs.iter().for_each(|reg| costs[reg.index()] += demand.cost);
                special |= demand.regs;
            }
        }
        (costs, special)
    }

    fn block_cost(&self, at: &Use) -> f32 {
        instruction_cost(self.f, self.f.blocks[self.flow.order[at.rank as usize]].frequency)
    }

    /// The register of `regs` that a piece can take from others at the least cost, if that is below `limit`.
    fn cheapest_eviction(
        &self,
        piece: &Piece,
        regs: RegSet,
        costs: &Costs,
        mut limit: f32,
    ) -> Option<(PReg, SmallVec<[Victim; MAX_VICTIMS]>)> {
        let mut best = None;
        'registers: for reg in regs.iter() {
            let mut victims = SmallVec::new();
            let mut total = costs[reg.index()].max(0.0);
            for segment in &piece.segments {
                let mut from = segment.start;
                while total < limit
                    && let Some(position) = self.occupancy.next_busy(reg, from, segment.end)
                {
                    let owner = self.occupancy.owner(reg, position);
                    let other = covering(&self.pieces[owner].segments, position).expect("an owner is live");
                    from = other.end;
                    if victims.iter().any(|&(known, _)| known == owner) {
                        continue;
                    }
                    if victims.len() == MAX_VICTIMS {
                        continue 'registers;
                    }
                    let weight = self.pieces[owner].weight;
                    let cut =
                        self.idle_loop(other, piece).filter(|&scope| 2.0 * self.entry_cost(scope) < weight);
                    // The margin keeps pieces of about equal weight from turning each other out.
                    total += 1.05 * cut.map_or(weight, |scope| 2.0 * self.entry_cost(scope));
                    victims.push((owner, cut));
                }
                if total >= limit {
                    continue 'registers;
                }
            }
            (limit, best) = (total, Some((reg, victims)));
        }
        best
    }

    /// The outermost loop around all of `piece` that a segment lives through without being used.
    fn idle_loop(&self, segment: &Segment, piece: &Piece) -> Option<Loop> {
        let (first, last) = (piece.segments[0].start, piece.segments[piece.segments.len() - 1].end);
        let rank = self.live.block_starts.partition_point(|&start| start <= first) - 1;
        let is_idle = |&scope: &Loop| {
            let (start, end) = self.extent(scope);
            segment.start <= start
                && end <= segment.end
                && self.live.uses_between(segment.value, start, end).is_empty()
        };
        let outermost = self.flow.loops_around(self.flow.order[rank]).take_while(is_idle).last();
        outermost.filter(|&scope| last <= self.extent(scope).1)
    }

    fn occupy(&mut self, index: usize, reg: PReg) {
        self.used.insert(reg);
        self.pieces[index].reg = Some(reg);
        for segment in &self.pieces[index].segments {
            self.occupancy.take(reg, segment.start, segment.end, index);
            self.latest[segment.value] = Some(reg);
        }
    }

    fn evict(&mut self, (index, cut): Victim) {
        let cut = cut.map(|scope| self.extent(scope));
        let piece = &mut self.pieces[index];
        let reg = piece.reg.expect("a victim has a register");
        if let Some((start, end)) = cut {
            self.occupancy.release(reg, start, end);
            let at = first_after(&piece.segments, start);
            let whole = piece.segments.remove(at);
            let parts = [Segment { end: start, ..whole }, Segment { start: end, ..whole }];
            return piece.segments.insert_many(at, parts.into_iter().filter(|part| part.start < part.end));
        }
        piece.segments.iter().for_each(|segment| self.occupancy.release(reg, segment.start, segment.end));
        piece.reg = None;
        piece.evictions += 1;
        if piece.evictions > MAX_EVICTIONS { self.give_up(index) } else { self.enqueue(index) }
    }

    fn give_up(&mut self, index: usize) {
        let segments = std::mem::take(&mut self.pieces[index].segments);
        self.split(&segments, self.pieces[index].scope);
    }

    /// Queues a piece for each outermost loop within `scope` that uses the segments' values.
    fn split(&mut self, segments: &[Segment], scope: Option<Loop>) {
        let Some(first) = segments.first() else { return };
        let has_recipe = self.f.has_recipe(first.value);
        let mut loops: SmallVec<[Loop; 4]> = SmallVec::new();
        for at in self.uses(segments) {
            let mut around = self.flow.loops_around(self.flow.order[at.rank as usize]);
            // A constant gains little from leaving more loops than the one that uses it.
            let chosen = match has_recipe {
                true => around.next().filter(|&inner| Some(inner) != scope),
                false => around.take_while(|&outer| Some(outer) != scope).last(),
            };
            loops.extend(chosen.filter(|chosen| loops.last() != Some(chosen)));
        }
        loops.sort_unstable_by_key(|&scope| self.flow.loops[scope].ranks.start);
        let mut covered = 0;
        for inner in loops {
            let (start, end) = self.extent(inner);
            if start < covered {
                continue;
            }
            covered = end;
            let within = segments[first_after(segments, start)..].iter().take_while(|at| at.start < end);
            let clipped =
                within.map(|at| Segment { start: at.start.max(start), end: at.end.min(end), ..*at });
            let piece = self.add_piece(clipped.collect(), Some(inner));
            self.enqueue(piece);
        }
    }
}
