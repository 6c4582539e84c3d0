//! Promotes stack slots to SSA values.
//!
//! One sweep forwards the stores within each block. For what is left, a slot's phis can only be in the
//! iterated dominance frontier of its stores, and below the block that dominates all its accesses if that
//! block starts by writing it. The definition that reaches a block is found by binary search over the
//! dominator tree's preorder, and a phi is made only when a load needs it. The time is therefore near
//! linear in the accesses and phis, however long the live ranges are.

use smallvec::SmallVec;
use trueline_ir::analysis::{Cfg, Dominators};
use trueline_ir::{Block, Context, EntityRef, Function, Inst, Op, Origin, Position, RecordData, Type, Value};

use crate::pass::PassContext;

/// An `alloca` that is used only as the address of plain loads and stores of one type, and by
/// `llvm.lifetime.start`.
pub(crate) struct Slot {
    pub alloca: Inst,
    pub ty: Type,
    /// The records that give source variables the slot's value.
    pub views: SmallVec<[RecordData; 1]>,
}

/// What is left of a slot's accesses once each block has been simplified on its own.
#[derive(Default)]
struct Accesses {
    /// The last store of each block that has one, or its `llvm.lifetime.start`.
    writes: SmallVec<[Inst; 2]>,
    /// The first load of each block that reads before it writes.
    exposed: SmallVec<[Inst; 2]>,
    /// The latest of either, in the block being swept or an earlier one.
    latest: Option<Inst>,
}

const NONE: u32 = u32::MAX;

/// Replaces the slots by values and erases them.
pub(crate) fn promote(pass: &mut PassContext<'_>, slots: &[Slot]) {
    let (cx, cfg) = (pass.cx, pass.cfg());
    let all_accesses = forward_within_blocks(cx, pass.func, &cfg, slots);
    if all_accesses.iter().any(|accesses| !accesses.exposed.is_empty()) {
        let dominators = pass.dominators();
        let mut resolver = Resolver::new(cx, pass.func, &cfg, &dominators);
        for (slot, accesses) in slots.iter().zip(&all_accesses) {
            resolver.resolve(slot, accesses);
        }
        resolver.describe_phis();
        resolver.remove_trivial_phis();
    }
    for (slot, accesses) in slots.iter().zip(all_accesses) {
        accesses.writes.into_iter().for_each(|write| pass.func.erase(cx, write));
        pass.func.erase(cx, slot.alloca);
    }
}

fn forward_within_blocks(cx: &Context, func: &mut Function, cfg: &Cfg, slots: &[Slot]) -> Vec<Accesses> {
    let mut slot_of_access = vec![NONE; func.inst_count()];
    for (number, slot) in slots.iter().enumerate() {
        func.users(slot.alloca).for_each(|access| slot_of_access[access.index()] = number as u32);
    }
    let mut all_accesses: Vec<_> = slots.iter().map(|_| Accesses::default()).collect();
    for &block in cfg.reverse_postorder() {
        let mut cursor = func.first(block);
        while let Some(inst) = cursor {
            cursor = func.next(inst);
            let number = slot_of_access[inst.index()] as usize;
            let (Some(slot), Some(accesses)) = (slots.get(number), all_accesses.get_mut(number)) else {
                continue;
            };
            let earlier = accesses.latest.filter(|&earlier| func.block_of(earlier) == block);
            if let Op::Load(_) = func.op(inst) {
                if let Some(earlier) = earlier {
                    func.replace(cx, inst, content_after(cx, func, slot, earlier));
                    continue;
                }
                accesses.exposed.push(inst);
            } else {
                if let Some(overwritten) = earlier.filter(|earlier| accesses.writes.last() == Some(earlier)) {
                    accesses.writes.pop();
                    func.erase(cx, overwritten);
                }
                accesses.writes.push(inst);
                if let Op::Store(_) = func.op(inst) {
                    for &view in &slot.views {
                        func.add_record_before(inst, view, &[func.operand(inst, 1)]);
                    }
                }
            }
            accesses.latest = Some(inst);
        }
    }
    all_accesses
}

/// What a slot holds after one of its accesses.
fn content_after(cx: &Context, func: &Function, slot: &Slot, access: Inst) -> Value {
    match func.op(access) {
        Op::Load(_) => access.into(),
        Op::Store(_) => func.operand(access, 1),
        _ => cx.const_undef(slot.ty).into(),
    }
}

/// What happens to the current slot in one block.
#[derive(Clone, Copy, Default)]
struct BlockState {
    /// Which slot the rest is about.
    stamp: u32,
    write: Option<Inst>,
    is_join: bool,
    phi: Option<Inst>,
}

/// Connects the loads that are exposed at the starts of blocks to their stores, slot by slot.
struct Resolver<'a> {
    cx: &'a Context,
    func: &'a mut Function,
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    /// By block; empty until needed.
    frontiers: Vec<SmallVec<[Block; 2]>>,
    states: Vec<BlockState>,
    stamp: u32,
    /// The blocks that write the slot or merge its values.
    definers: Vec<Block>,
    /// From each position of the dominator tree's preorder on, the nearest definer that dominates it.
    spans: Vec<(u32, Option<Block>)>,
    phis: Vec<Inst>,
    described: Vec<(Inst, RecordData)>,
}

impl<'a> Resolver<'a> {
    fn new(cx: &'a Context, func: &'a mut Function, cfg: &'a Cfg, dominators: &'a Dominators) -> Self {
        let states = vec![BlockState::default(); func.block_count()];
        let (frontiers, definers, spans, phis, described) = Default::default();
        Self { cx, func, cfg, dominators, frontiers, states, stamp: 0, definers, spans, phis, described }
    }

    fn resolve(&mut self, slot: &Slot, accesses: &Accesses) {
        if accesses.exposed.is_empty() {
            return;
        }
        self.stamp += 1;
        self.definers.clear();
        for &write in &accesses.writes {
            self.definer(self.func.block_of(write)).write = Some(write);
        }
        let root = self.root(accesses);
        if self.definers.iter().any(|&block| block != root) {
            self.find_joins(root);
        }
        self.index_definers();

        let mut filled = self.phis.len();
        for &load in &accesses.exposed {
            let value = self.value_at_start(slot, self.func.block_of(load));
            self.func.replace(self.cx, load, value);
        }
        let mut operands = Vec::new();
        while let Some(&phi) = self.phis.get(filled) {
            operands.clear();
            for &from in self.cfg.predecessors(self.func.block_of(phi)) {
                operands.extend([self.value_at_end(slot, Some(from)), from.into()]);
            }
            self.func.set_operands(phi, &operands);
            filled += 1;
        }
    }

    /// Makes a block one of the definers, if it is not yet.
    fn definer(&mut self, block: Block) -> &mut BlockState {
        let state = &mut self.states[block.index()];
        if state.stamp != self.stamp {
            *state = BlockState { stamp: self.stamp, ..BlockState::default() };
            self.definers.push(block);
        }
        state
    }

    /// A block into which no value of the slot flows, and which dominates all its accesses.
    fn root(&self, accesses: &Accesses) -> Block {
        let exposed = accesses.exposed.iter().map(|&load| self.func.block_of(load));
        let first = self.definers.first().copied().filter(|&first| {
            self.definers.iter().all(|&block| self.dominators.dominates(first, block))
                && exposed.clone().all(|block| block != first && self.dominators.dominates(first, block))
        });
        first.unwrap_or(self.func.entry())
    }

    fn find_joins(&mut self, root: Block) {
        if self.frontiers.is_empty() {
            self.frontiers = dominance_frontiers(self.func, self.cfg, self.dominators);
        }
        let mut next = 0;
        while let Some(&block) = self.definers.get(next) {
            for index in 0..self.frontiers[block.index()].len() {
                let join = self.frontiers[block.index()][index];
                if join != root && self.dominators.dominates(root, join) {
                    self.definer(join).is_join = true;
                }
            }
            next += 1;
        }
    }

    fn index_definers(&mut self) {
        let dominators = self.dominators;
        self.definers.sort_unstable_by_key(|&block| dominators.span(block).start);
        self.spans.clear();
        self.spans.push((0, None));
        let mut open = SmallVec::<[Block; 16]>::new();
        for block in self.definers.iter().copied().map(Some).chain([None]) {
            let start = block.map_or(u32::MAX, |block| dominators.span(block).start);
            while let Some(end) =
                open.last().map(|&outer| dominators.span(outer).end).filter(|&end| end <= start)
            {
                open.pop();
                self.spans.push((end, open.last().copied()));
            }
            open.extend(block);
            self.spans.push((start, block));
        }
    }

    fn value_at_start(&mut self, slot: &Slot, block: Block) -> Value {
        let state = self.states[block.index()];
        match state.stamp == self.stamp && state.is_join {
            true => self.phi(slot, block),
            false => self.value_at_end(slot, self.dominators.immediate(block)),
        }
    }

    fn value_at_end(&mut self, slot: &Slot, block: Option<Block>) -> Value {
        let nearest = block.and_then(|block| {
            let position = self.dominators.span(block).start;
            self.spans[self.spans.partition_point(|&(start, _)| start <= position) - 1].1
        });
        let Some(nearest) = nearest else { return self.cx.const_undef(slot.ty).into() };
        match self.states[nearest.index()].write {
            Some(write) => content_after(self.cx, self.func, slot, write),
            None => self.phi(slot, nearest),
        }
    }

    fn phi(&mut self, slot: &Slot, block: Block) -> Value {
        if let Some(phi) = self.states[block.index()].phi {
            return phi.into();
        }
        let phi = self.func.insert(Position::Start(block), Op::Phi, slot.ty, &[], Origin::STRUCTURAL);
        self.func.set_name(phi, self.func.name(slot.alloca));
        self.states[block.index()].phi = Some(phi);
        self.phis.push(phi);
        self.described.extend(slot.views.iter().map(|&view| (phi, view)));
        phi.into()
    }

    /// Gives the variables their values at the starts of blocks.
    fn describe_phis(&mut self) {
        let mut starts = vec![None; self.func.block_count()];
        for &(phi, view) in &self.described {
            let block = self.func.block_of(phi);
            if let Some(start) = *starts[block.index()].get_or_insert_with(|| self.func.first_ordinary(block))
            {
                self.func.add_record_first(start, view, &[phi.into()]);
            }
        }
    }

    fn remove_trivial_phis(mut self) {
        while let Some(phi) = self.phis.pop() {
            let mut inputs =
                self.func.incoming(phi).map(|(value, _)| value).filter(|&value| value != phi.into());
            let only = inputs.next().filter(|&first| inputs.all(|other| other == first));
            drop(inputs);
            if let Some(only) = only {
                // A wide phi is not looked at again for each of its inputs.
                let is_narrow = |&user: &Inst| self.func.is_phi(user) && self.func.operands(user).len() <= 16;
                self.phis.extend(self.func.users(phi).filter(is_narrow));
                self.func.replace(self.cx, phi, only);
            }
        }
    }
}

/// For each block, the joins where its dominance ends, apart from some that follow from the others: a block
/// in a loop lists the header, and leaves the loops further out to that. Deep nests then stay linear.
fn dominance_frontiers(func: &Function, cfg: &Cfg, dominators: &Dominators) -> Vec<SmallVec<[Block; 2]>> {
    let mut frontiers = vec![SmallVec::new(); func.block_count()];
    for &join in cfg.reverse_postorder().iter().rev() {
        let above = dominators.immediate(join);
        for &from in cfg.predecessors(join) {
            let mut cursor = Some(from);
            while let Some(block) = cursor.filter(|_| cursor != above) {
                let latest = frontiers[block.index()].last().copied();
                if latest == Some(join) {
                    break;
                }
                let is_inner_header = |&header: &Block| {
                    header != block
                        && dominators.dominates(header, block)
                        && above.is_some_and(|above| dominators.depth(header) > dominators.depth(above))
                };
                cursor = latest.filter(is_inner_header).or_else(|| {
                    frontiers[block.index()].push(join);
                    dominators.immediate(block)
                });
            }
        }
    }
    frontiers
}
