//! Where each value is live, as segments of one line through the function's blocks.
//!
//! Every block entry and every instruction has two positions on the line: an even one where inputs are
//! read, and an odd one where results are written. Values with a recipe have uses but no segments.

use cranelift_entity::{EntityRef, SecondaryMap};

use super::instruction_cost;
use super::operands::{can_commute, foldable_operand};
use crate::flow::{Flow, Grouped};
use crate::mir::{Access, Block, Function, Inst, Op, PReg, RegSet, VReg};

/// A point on the line.
pub type Position = u32;

/// A stretch of the line where a value is live.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    pub start: Position,
    pub end: Position,
    pub value: VReg,
}

/// The first of some sorted segments that ends after a position.
pub fn first_after(segments: &[Segment], position: Position) -> usize {
    segments.partition_point(|segment| segment.end <= position)
}

/// The one of some sorted segments that covers a position.
pub fn covering(segments: &[Segment], position: Position) -> Option<&Segment> {
    segments.get(first_after(segments, position)).filter(|segment| segment.start <= position)
}

/// A register that would save a move.
#[derive(Clone, Copy, Debug, Default)]
pub enum Hint {
    #[default]
    None,
    Reg(PReg),
    /// Whichever register that value gets.
    Value(VReg),
}

/// A definition or a read of a value.
#[derive(Clone, Copy, Debug, Default)]
pub struct Use {
    /// A definition starts here; a read keeps the value alive through here.
    pub position: Position,
    /// The rank of its block.
    pub rank: u32,
    /// What it costs if the value is not in a register.
    pub cost: f32,
    pub hint: Hint,
    pub is_def: bool,
}

/// Two values that should share a register.
#[derive(Clone, Copy)]
pub struct Affinity {
    pub values: [VReg; 2],
    pub cost: f32,
}

/// An instruction, other than an ordinary call, that needs particular registers.
pub struct Demand {
    pub position: Position,
    pub regs: RegSet,
    pub cost: f32,
}

/// The live ranges of a function, with what the planner needs to weigh them.
pub struct Liveness {
    /// The position of each block's entry by rank, and then the end of the line.
    pub block_starts: Vec<Position>,
    uses: Grouped<Use>,
    segments: Grouped<Segment>,
    /// Between block parameters and their arguments.
    pub edge_affinities: Vec<Affinity>,
    /// Between the result and an input of an instruction, in line order.
    pub inst_affinities: Vec<Affinity>,
    /// For each pair of positions, the summed cost of the calls before it.
    calls_before: Vec<f64>,
    /// In line order.
    pub demands: Vec<Demand>,
}

impl Liveness {
    /// The definition and reads of a value, in line order.
    pub fn uses(&self, value: VReg) -> &[Use] {
        self.uses.get(value.index())
    }

    /// Those within a stretch of the line.
    pub fn uses_between(&self, value: VReg, start: Position, end: Position) -> &[Use] {
        let uses = self.uses(value);
        let uses = &uses[uses.partition_point(|at| at.position < start)..];
        &uses[..uses.partition_point(|at| at.position < end)]
    }

    /// Where a value is live, in line order.
    pub fn segments(&self, value: VReg) -> &[Segment] {
        self.segments.get(value.index())
    }

    pub fn is_live_at(&self, value: VReg, position: Position) -> bool {
        covering(self.segments(value), position).is_some()
    }

    /// The summed cost of the calls that a segment lives through.
    pub fn calls_within(&self, segment: &Segment) -> f32 {
        let (first, last) = (segment.start.div_ceil(2) as usize, segment.end as usize / 2);
        (self.calls_before[last] - self.calls_before[first.min(last)]) as f32
    }

    /// Whether a call lies between two reads.
    pub fn has_call_between(&self, start: Position, end: Position) -> bool {
        self.calls_before[start as usize / 2] < self.calls_before[end as usize / 2]
    }

    /// The end of the line.
    pub fn end(&self) -> Position {
        self.block_starts[self.block_starts.len() - 1]
    }
}

/// How many blocks the values of a function may be live into, per position, before analysis gives up.
const WORK_PER_POSITION: usize = 48;

/// A store and a load around a call take ten bytes, however seldom they run.
const SPILL_SIZE_COST: f32 = 0.1;

/// Computes the live ranges, unless they are too many and too long.
pub fn analyse(f: &Function, flow: &Flow) -> Option<Liveness> {
    let mut collector = Collector {
        f,
        uses: Vec::with_capacity(f.operands.len() + 2 * f.arguments.len()),
        position: 0,
        rank: 0,
        cost: 0.0,
        live: Liveness {
            block_starts: Vec::with_capacity(flow.order.len() + 1),
            uses: Grouped::default(),
            segments: Grouped::default(),
            edge_affinities: Vec::new(),
            inst_affinities: Vec::new(),
            calls_before: vec![0.0],
            demands: Vec::new(),
        },
    };
    flow.order.iter().for_each(|&block| collector.visit_block(block));
    let Collector { mut live, uses, position, .. } = collector;
    live.block_starts.push(position);
    live.uses = Grouped::new(f.vregs.len(), uses.iter().map(|&(value, at)| (value.index(), at)));

    let mut tracer = Tracer {
        flow,
        block_starts: &live.block_starts,
        visited: SecondaryMap::new(),
        reach: vec![0; flow.order.len()],
        live_ranks: Vec::new(),
        budget: 100_000 + WORK_PER_POSITION * position as usize,
    };
    let mut segments = Grouped::default();
    for value in f.vregs.keys() {
        if !f.has_recipe(value) {
            tracer.trace(value, live.uses(value), &mut segments)?;
        }
        segments.close_group();
    }
    live.segments = segments;
    Some(live)
}

/// Numbers the positions and lists what happens at each.
struct Collector<'a> {
    f: &'a Function,
    live: Liveness,
    uses: Vec<(VReg, Use)>,
    position: Position,
    rank: u32,
    cost: f32,
}

impl Collector<'_> {
    fn visit_block(&mut self, block: Block) {
        let (f, data) = (self.f, &self.f.blocks[block]);
        self.cost = instruction_cost(f, data.frequency);
        self.live.block_starts.push(self.position);
        for param in &data.params {
            self.add(param.value, self.position, 0.0, Hint::None, true);
        }
        self.advance(0.0);
        for inst in &data.insts {
            self.visit_inst(inst);
            if let (Op::Jump, [edge]) = (inst.op, &data.successors[..]) {
                for (param, &argument) in f.blocks[edge.target].params.iter().zip(f.arguments_of(edge)) {
                    self.add(argument, self.position, 0.0, Hint::Value(param.value), false);
                    self.live
                        .edge_affinities
                        .push(Affinity { values: [param.value, argument], cost: self.cost });
                }
            }
            let is_call = matches!(inst.op, Op::Call | Op::TlsAddress);
            self.advance(if is_call { self.cost + SPILL_SIZE_COST } else { 0.0 });
        }
        self.rank += 1;
    }

    fn advance(&mut self, call_cost: f32) {
        let calls = &mut self.live.calls_before;
        calls.push(calls[calls.len() - 1] + f64::from(call_cost));
        self.position += 2;
    }

    fn add(&mut self, value: VReg, position: Position, share: f32, hint: Hint, is_def: bool) {
        self.uses.push((value, Use { position, rank: self.rank, cost: self.cost * share, hint, is_def }));
    }

    fn visit_inst(&mut self, inst: &Inst) {
        let operands = self.f.operands_of(inst);
        let is_tied = operands.first().is_some_and(|operand| operand.access.is_tied());
        let commutes = is_tied && can_commute(self.f, inst);
        let mut demanded = inst.clobbers;
        for (index, operand) in operands.iter().enumerate().filter(|(_, operand)| operand.vreg != VReg::NONE)
        {
            let is_partner = |at: usize| match at {
                1 => is_tied || inst.op == Op::Copy,
                _ => at == 2 && commutes,
            };
            let hint = if operand.reg != PReg::NONE {
                demanded.insert(operand.reg);
                Hint::Reg(operand.reg)
            } else if index == 0 && is_partner(1) {
                Hint::Value(operands[1].vreg)
            } else if is_partner(index) {
                let values = [operands[0].vreg, operand.vreg];
                self.live.inst_affinities.push(Affinity { values, cost: self.cost });
                Hint::Value(values[0])
            } else {
                Hint::None
            };
            let (late, share) = match operand.access {
                Access::Read if inst.op == Op::Nothing => (false, 0.01),
                // A tied result is set up before the other inputs are read, so it cannot take their place.
                Access::Read => {
                    let folds = foldable_operand(self.f, inst, index).is_some();
                    (
                        is_tied && !is_partner(index) && operand.vreg != operands[1].vreg,
                        if folds { 0.7 } else { 1.0 },
                    )
                }
                access => (access != Access::EarlyDef, 1.0),
            };
            self.add(operand.vreg, self.position + u32::from(late), share, hint, operand.access.is_def());
        }
        if !demanded.is_empty() && matches!(inst.op, Op::Machine(_) | Op::Asm | Op::AsmGoto) {
            self.live.demands.push(Demand { position: self.position, regs: demanded, cost: self.cost });
        }
    }
}

/// Finds a value's live blocks by walking back from its reads to its definition.
struct Tracer<'a> {
    flow: &'a Flow,
    block_starts: &'a [Position],
    /// The last value that was found live in each block, plus one.
    visited: SecondaryMap<Block, u32>,
    /// By rank, how far into the block the current value lives.
    reach: Vec<Position>,
    live_ranks: Vec<u32>,
    budget: usize,
}

impl Tracer<'_> {
    fn trace(&mut self, value: VReg, uses: &[Use], segments: &mut Grouped<Segment>) -> Option<()> {
        let Some(last) = uses.last() else { return Some(()) };
        // A read that no definition reaches can only be in code that never runs.
        let def = uses.iter().find(|at| at.is_def).copied().unwrap_or_default();
        if uses[0].rank == def.rank && last.rank == def.rank {
            let end = uses.iter().rev().take(4).fold(def.position, |end, at| end.max(at.position)) + 1;
            segments.push(Segment { start: def.position, end, value });
            return Some(());
        }
        self.live_ranks.clear();
        self.extend(value, def.rank, def.position + 1);
        uses.iter().for_each(|at| self.extend(value, at.rank, at.position + 1));
        let mut next = 1;
        while let Some(&rank) = self.live_ranks.get(next) {
            for &predecessor in self.flow.predecessors(self.flow.order[rank as usize]) {
                let rank = self.flow.rank[predecessor];
                self.extend(value, rank, self.block_starts[rank as usize + 1]);
            }
            next += 1;
        }
        self.budget = self.budget.checked_sub(next)?;

        self.sort_ranks(value);
        let mut open: Option<Segment> = None;
        for &rank in &self.live_ranks {
            let start = if rank == def.rank { def.position } else { self.block_starts[rank as usize] };
            let end = self.reach[rank as usize];
            match &mut open {
                Some(segment) if segment.end == start => segment.end = end,
                _ => open
                    .replace(Segment { start, end, value })
                    .into_iter()
                    .for_each(|done| segments.push(done)),
            }
        }
        open.into_iter().for_each(|done| segments.push(done));
        Some(())
    }

    fn extend(&mut self, value: VReg, rank: u32, end: Position) {
        let (visited, reach) =
            (&mut self.visited[self.flow.order[rank as usize]], &mut self.reach[rank as usize]);
        if std::mem::replace(visited, value.as_u32() + 1) == value.as_u32() + 1 {
            *reach = end.max(*reach);
        } else {
            *reach = end;
            self.live_ranks.push(rank);
        }
    }

    /// Live blocks are mostly neighbours, and then a scan is quicker than a sort.
    fn sort_ranks(&mut self, value: VReg) {
        let (low, high) =
            self.live_ranks.iter().fold((u32::MAX, 0), |(low, high), &at| (low.min(at), high.max(at)));
        if (high - low) as usize > 8 * self.live_ranks.len() {
            return self.live_ranks.sort_unstable();
        }
        let is_live = |&rank: &u32| self.visited[self.flow.order[rank as usize]] == value.as_u32() + 1;
        self.live_ranks.clear();
        self.live_ranks.extend((low..=high).filter(is_live));
    }
}
