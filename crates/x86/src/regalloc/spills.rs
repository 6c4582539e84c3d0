//! Spill slots, the instructions that the allocator inserts, and where spill stores finally go.
//!
//! The walk stores a value wherever it loses its last register. One store just after the definition
//! would do for all of those, so whichever costs less is kept.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use super::assign::Assigner;
use super::instruction_cost;
use super::liveness::Position;
use crate::mir::{
    Access, Address, Anchor, Block, Code, Function, Inst, InstFlags, Op, Operand, PReg, Recipe, RegClass,
    Slot, VReg,
};

/// A dead value stays in the debugger's sight until its slot is reused, so slots are reused only once
/// there are this many, and more would need long displacements.
const PRIVATE_SLOTS: usize = 12;
/// How many slots are looked at for one that is vacant.
const MAX_SLOT_SEARCH: usize = 64;

/// Where a value first is in a register.
#[derive(Clone, Copy)]
struct Definition {
    block: Block,
    /// The index of the instruction that follows.
    next: u32,
    reg: PReg,
}

pub struct Spills {
    slots: Vec<Option<Slot>>,
    /// The slot of each web, for each class among its members.
    shared: FxHashMap<(VReg, RegClass), Slot>,
    /// The slots of webs, each with the position from which it is vacant.
    tenancies: Vec<(Slot, Position)>,
    /// Empty when stores are to stay where the walk put them.
    definitions: Vec<Option<Definition>>,
    /// The cost of the stores of each value to its own slot.
    store_costs: FxHashMap<VReg, f32>,
}

impl Spills {
    pub fn new(f: &Function, moves_stores: bool) -> Spills {
        Spills {
            slots: vec![None; f.vregs.len()],
            shared: FxHashMap::default(),
            tenancies: Vec::new(),
            definitions: vec![None; if moves_stores { f.vregs.len() } else { 0 }],
            store_costs: FxHashMap::default(),
        }
    }

    #[inline]
    pub fn note_definition(&mut self, value: VReg, block: Block, next: usize, reg: PReg) {
        if let Some(definition) = self.definitions.get_mut(value.index()) {
            *definition = Some(Definition { block, next: next as u32, reg });
        }
    }

    /// Replaces a value's stores by one at its definition, where that costs no more.
    pub fn place_stores(&mut self, f: &mut Function) {
        let is_cheaper = |(&value, &cost): (&VReg, &f32)| {
            let at = self.definitions[value.index()]?;
            (instruction_cost(f, f.blocks[at.block].frequency) <= cost)
                .then_some((at.block, at.next, value, at.reg))
        };
        let mut moved: Vec<_> = self.store_costs.iter().filter_map(is_cheaper).collect();
        if moved.is_empty() {
            return;
        }
        moved.sort_unstable();
        let mut moved_to = vec![Anchor::None; f.vregs.len()];
        for &(_, _, value, _) in &moved {
            moved_to[value.index()] = self.slots[value.index()].map_or(Anchor::None, Anchor::Slot);
        }
        for inst in f.blocks.values_mut().flat_map(|block| &mut block.insts) {
            if inst.op == Op::Spill
                && inst.anchor == moved_to[f.operands[inst.operands.start as usize].vreg.index()]
            {
                inst.erase();
            }
        }
        let mut stores = Vec::new();
        for group in moved.chunk_by(|a, b| a.0 == b.0) {
            for &(_, next, value, reg) in group {
                let mut store = f.make(Op::Spill, &[Operand::placed(value, reg, Access::Read)]);
                store.flags = InstFlags::INSERTED;
                store.set_address(&Address::<VReg>::at(moved_to[value.index()]));
                stores.push((next as usize, store));
            }
            f.blocks[group[0].0].insert_all(stores.drain(..));
        }
    }
}

impl Assigner<'_> {
    /// The web whose slot a value uses.
    fn slot_owner(&self, value: VReg) -> Option<(VReg, RegClass)> {
        let plan = self.plan.filter(|_| !self.machine.calls_setjmp)?;
        Some((plan.webs.leader(value), self.f.class(value)))
    }

    pub fn shares_slot(&self, a: VReg, b: VReg) -> bool {
        self.slot_owner(a).is_some() && self.slot_owner(a) == self.slot_owner(b)
    }

    /// Where a value is spilled, if it or its web has been given a slot.
    pub fn existing_slot(&mut self, value: VReg) -> Option<Slot> {
        if self.spills.slots[value.index()].is_none() {
            self.spills.slots[value.index()] = self.spills.shared.get(&self.slot_owner(value)?).copied();
        }
        self.spills.slots[value.index()]
    }

    /// Where a value is spilled.
    pub fn slot(&mut self, value: VReg) -> Slot {
        self.existing_slot(value).unwrap_or_else(|| {
            let slot = self.slot_for_web(value);
            self.spills.shared.extend(self.slot_owner(value).map(|owner| (owner, slot)));
            *self.spills.slots[value.index()].insert(slot)
        })
    }

    /// A slot that no other web needs while that of `value` lives.
    fn slot_for_web(&mut self, value: VReg) -> Slot {
        let Some((plan, (web, class))) = self.plan.zip(self.slot_owner(value)) else {
            return self.new_slot(value);
        };
        let (start, end) = plan.webs.extents[web.index()];
        let (slots, tenancies) = (&self.f.frame.slots, &mut self.spills.tenancies);
        if tenancies.len() >= PRIVATE_SLOTS {
            let recent = tenancies.iter_mut().rev().take(MAX_SLOT_SEARCH);
            let vacant =
                recent.filter(|(slot, free)| *free <= start && slots[*slot].size == class.size().into());
            if let Some((slot, free)) = vacant.min_by_key(|tenancy| tenancy.1) {
                *free = end;
                return *slot;
            }
        }
        let slot = self.new_slot(value);
        self.spills.tenancies.push((slot, end));
        slot
    }

    /// A fresh slot that fits a value. A ymm value is not worth realigning the frame for.
    pub fn new_slot(&mut self, value: VReg) -> Slot {
        let size = self.f.class(value).size();
        self.f.frame.add_slot(size.into(), size.min(16))
    }

    pub fn emit(&mut self, op: Op, operands: &[Operand]) -> &mut Inst {
        let inst = Inst { flags: InstFlags::INSERTED, ..self.f.make(op, operands) };
        self.out.push_mut(inst)
    }

    pub fn emit_spill(&mut self, value: VReg, from: PReg, slot: Slot) {
        if !self.spills.definitions.is_empty() && self.spills.slots[value.index()] == Some(slot) {
            *self.spills.store_costs.entry(value).or_default() += self.cost;
        }
        self.emit(Op::Spill, &[Operand::placed(value, from, Access::Read)])
            .set_address(&Address::<VReg>::slot(slot));
    }

    pub fn emit_reload(&mut self, value: VReg, slot: Slot, to: PReg) {
        self.emit(Op::Reload, &[Operand::placed(value, to, Access::Def)])
            .set_address(&Address::<VReg>::slot(slot));
    }

    /// Computes a value into a register, leaving the flags alone.
    pub fn emit_recipe(&mut self, value: VReg, recipe: Recipe, to: PReg) {
        let (class, has_avx) = (self.f.class(value), self.f.has_avx);
        let (result, same) =
            (Operand::placed(value, to, Access::Def), Operand::placed(VReg::NONE, to, Access::Repeat));
        match recipe {
            Recipe::Undefined => _ = self.emit(Op::Nothing, &[result]),
            Recipe::Int(bits) if class.is_vector() => {
                let code = match (bits, has_avx) {
                    (0, false) => Code::Xorps_xmm_xmmm128,
                    (0, true) => Code::VEX_Vxorps_xmm_xmm_xmmm128,
                    (_, false) => Code::Pcmpeqd_xmm_xmmm128,
                    (_, true) if class == RegClass::Vec256 => Code::VEX_Vpcmpeqd_ymm_ymm_ymmm256,
                    (_, true) => Code::VEX_Vpcmpeqd_xmm_xmm_xmmm128,
                };
                self.emit(Op::Machine(code), &[result, same, same][..2 + usize::from(has_avx)]);
            }
            Recipe::Int(bits) => {
                let code = if u32::try_from(bits).is_ok() || class == RegClass::Gpr32 {
                    Code::Mov_r32_imm32
                } else if i32::try_from(bits).is_ok() {
                    Code::Mov_rm64_imm32
                } else {
                    Code::Mov_r64_imm64
                };
                self.emit(Op::Machine(code), &[result]).imm = bits;
            }
            Recipe::Address(anchor, disp) | Recipe::Load(anchor, disp) => {
                let code =
                    if matches!(recipe, Recipe::Load(..)) { class.load(has_avx) } else { Code::Lea_r64_m };
                self.emit(Op::Machine(code), &[result])
                    .set_address(&Address::<VReg>::at(anchor).offset(disp));
            }
        }
    }
}
