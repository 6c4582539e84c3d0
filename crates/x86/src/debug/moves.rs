//! What the code does to the places that hold values: registers and spill slots.
//!
//! Each place has a key in the analysis, and its contents are the *name* of a virtual register, or 0.

use std::ops::Range;

use trueline_ir::{self as ir, EntityRef};

use super::state::State;
use crate::mir::{Block, Effect, Function, Inst, Location, Op, PReg, RegSet, Slot, VReg};

/// What happens at an offset.
#[derive(Clone, Copy)]
pub(super) enum Action {
    Put {
        key: u32,
        name: u32,
    },
    Copy {
        from: u32,
        to: u32,
        size: u32,
    },
    Swap(u32, u32),
    Clobber(RegSet),
    /// The call with this index in the block is under way, as part of an IR instruction.
    Call {
        index: u32,
        source: Option<ir::Inst>,
    },
}

pub(super) struct Moves<'a> {
    code: &'a Function,
    /// The key of the first register. Those of the slots follow the registers'.
    first_key: u32,
    /// For each virtual register, the one that it is a copy of, or itself.
    originals: Vec<VReg>,
    actions: Vec<(u32, Action)>,
    /// Each block's part of `actions`.
    spans: Vec<Range<u32>>,
}

impl<'a> Moves<'a> {
    /// `order` has each block after its dominators.
    pub fn new(code: &'a Function, order: &[Block], first_key: u32) -> Self {
        let mut moves = Moves {
            code,
            first_key,
            originals: code.vregs.keys().collect(),
            actions: Vec::with_capacity(2 * code.vregs.len()),
            spans: vec![0..0; code.blocks.len()],
        };
        for &block in order {
            let start = moves.actions.len() as u32;
            moves.add_block(block);
            moves.spans[block.index()] = start..moves.actions.len() as u32;
        }
        moves
    }

    fn add_block(&mut self, block: Block) {
        let data = &self.code.blocks[block];
        for param in &data.params {
            param.location.into_iter().for_each(|location| self.define(data.start, param.value, location));
        }
        // The arguments are there before the prologue.
        if let Some(entry) = entry_instruction(self.code).filter(|_| block == Block::ENTRY) {
            self.add_effects(entry, 0);
        }
        for (index, inst) in (0..).zip(&data.insts) {
            if let (Op::Copy, &[to, from]) = (inst.op, self.code.operands_of(inst))
                && self.code.class(to.vreg) == self.code.class(from.vreg)
            {
                self.originals[to.vreg.index()] = self.original(from.vreg);
            }
            if matches!(inst.op, Op::Call | Op::TailCall | Op::TlsAddress) {
                // In a caller's frame a debugger looks at the last byte of the call.
                let clobbers = if inst.op == Op::TailCall { RegSet::ALL } else { inst.clobbers };
                let results = self.code.operands_of(inst).iter().filter(|operand| operand.access.is_def());
                let clobbers = results.fold(clobbers, |clobbers, result| clobbers.with(result.reg));
                let earlier = data.markers.partition_point(|marker| marker.before <= index);
                let source = data.markers[..earlier].last().map(|marker| marker.source);
                let actions = [Action::Clobber(clobbers), Action::Call { index, source }];
                self.actions.extend(actions.map(|action| (inst.end - 1, action)));
                self.add_effects(&Inst { clobbers: RegSet::EMPTY, ..*inst }, inst.end);
            } else {
                self.add_effects(inst, inst.end);
            }
        }
    }

    fn add_effects(&mut self, inst: &Inst, offset: u32) {
        self.code.effects(inst, |effect| {
            let action = match effect {
                Effect::Define { value, location } => return self.define(offset, value, location),
                Effect::Clobber(regs) => Action::Clobber(regs),
                Effect::Copy { from, to, size } => {
                    Action::Copy { from: self.key(from), to: self.key(to), size }
                }
                Effect::Swap(a, b) => Action::Swap(self.key(Location::Reg(a)), self.key(Location::Reg(b))),
            };
            self.actions.push((offset, action));
        });
    }

    fn define(&mut self, offset: u32, value: VReg, location: Location) {
        let name = if value == VReg::NONE { 0 } else { self.name(value) };
        self.actions.push((offset, Action::Put { key: self.key(location), name }));
    }

    /// What a block does, in order, each with its offset.
    pub fn actions(&self, block: Block) -> &[(u32, Action)] {
        let span = &self.spans[block.index()];
        &self.actions[span.start as usize..span.end as usize]
    }

    pub fn original(&self, vreg: VReg) -> VReg {
        self.originals[vreg.index()]
    }

    pub fn name(&self, vreg: VReg) -> u32 {
        self.original(vreg).as_u32() + 1
    }

    pub fn key(&self, location: Location) -> u32 {
        self.first_key
            + match location {
                Location::Reg(reg) => reg.index() as u32,
                Location::Slot(slot) => PReg::COUNT as u32 + slot.as_u32(),
            }
    }

    /// The inverse of [`Self::key`].
    pub fn location(&self, key: u32) -> Option<Location> {
        let index = key.checked_sub(self.first_key)? as usize;
        Some(match index.checked_sub(PReg::COUNT) {
            None => Location::Reg(PReg::from_index(index)),
            Some(slot) => Location::Slot(Slot::new(slot)),
        })
    }

    /// One more than the last key.
    pub fn key_count(&self) -> u32 {
        self.key(Location::Slot(self.code.frame.slots.next_key()))
    }

    /// Carries out an action, and reports each key that changes with its new contents.
    #[inline]
    pub fn apply(&self, action: Action, state: &mut State, mut report: impl FnMut(u32, u32)) {
        let mut put = |state: &mut State, key, name| {
            if state.set(key, name) != name {
                report(key, name);
            }
        };
        match action {
            Action::Put { key, name } => put(state, key, name),
            Action::Copy { from, to, size } => {
                let name = state.get(from);
                let is_whole = name != 0 && self.code.class(VReg::from_u32(name - 1)).size() <= size;
                put(state, to, if is_whole { name } else { 0 });
            }
            Action::Swap(a, b) => {
                let names = (state.get(a), state.get(b));
                put(state, a, names.1);
                put(state, b, names.0);
            }
            Action::Clobber(regs) => {
                let filled = RegSet::from_bits(state.matching(self.first_key, |name| name != 0));
                (regs & filled).iter().for_each(|reg| put(state, self.key(Location::Reg(reg)), 0));
            }
            Action::Call { .. } => {}
        }
    }

    /// The registers that hold a name.
    pub fn registers_with(&self, state: &State, name: u32) -> RegSet {
        RegSet::from_bits(state.matching(self.first_key, |held| held == name))
    }
}

/// The instruction that defines the arguments which come in registers.
pub(super) fn entry_instruction(code: &Function) -> Option<&Inst> {
    code.blocks[Block::ENTRY].insts.iter().find(|inst| inst.op == Op::Nothing)
}
