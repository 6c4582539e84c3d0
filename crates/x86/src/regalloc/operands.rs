//! The walk's step over one instruction: a register for each operand, within its constraints.
//!
//! Everything that the step inserts goes before the instruction, except the move of a result from a
//! fixed register to its home.

use std::ops::Range;

use cranelift_entity::EntityRef;

use super::assign::{Assigner, DEAD, LATER};
use super::cheapest;
use crate::encode::{Field, Form, other_direction};
use crate::mir::{
    Access, Address, Anchor, Code, Condition, Function, Inst, InstFlags, Op, PReg, Recipe, RegClass, RegSet,
    Role, VReg,
};

/// The code that gives the same result when the two inputs of a tied instruction change places.
fn commuted(f: &Function, inst: &Inst) -> Option<Code> {
    let (Op::Machine(code), [result, first, second]) = (inst.op, f.operands_of(inst)) else { return None };
    if result.access != Access::Tied || second.access != Access::Read || second.role != Role::Encoded {
        return None;
    }
    if let Some((condition, wide)) = Condition::of_move(code) {
        return Some(condition.inverted().move_code(wide));
    }
    // An instruction on part of a register keeps the rest of its first input.
    let form = Form::of(code);
    let covers = |class: RegClass| !class.is_vector() || u32::from(form.memory_size) >= class.size();
    let is_whole = form.memory_size >= 4 && covers(f.class(result.vreg));
    (form.is_commutative && is_whole && first.reg == PReg::NONE).then_some(code)
}

/// Whether the two inputs of a tied instruction can change places.
pub fn can_commute(f: &Function, inst: &Inst) -> bool {
    commuted(f, inst).is_some()
}

/// The code with which an instruction can take the operand at `index` from memory.
pub fn foldable_operand(f: &Function, inst: &Inst, index: usize) -> Option<Code> {
    let operands = f.operands_of(inst);
    let operand = operands[index];
    let Op::Machine(code) = inst.op else { return None };
    let form = Form::of(code);
    let fits = u32::from(form.memory_size) <= f.class(operand.vreg).size();
    if inst.has_address()
        || !form.can_fold
        || !fits
        || operand.role != Role::Encoded
        || operand.reg != PReg::NONE
    {
        return None;
    }
    let field = operands[..index].iter().filter(|earlier| earlier.role == Role::Encoded).count();
    if form.fields[field].0 == Field::RegOrMemory { Some(code) } else { other_direction(code) }
}

impl Assigner<'_> {
    pub fn assign_inst(&mut self, mut inst: Inst) {
        let operands = inst.operands.range();
        let (fixed_reads, has_tied) = self.survey(&inst);
        for reg in (self.doomed & self.regs.occupied).iter() {
            self.preserve(reg);
        }
        if !fixed_reads.is_empty() {
            self.place_fixed_reads(operands.clone(), fixed_reads);
        }
        if has_tied {
            self.commute(&mut inst);
            if self.update_in_memory(&mut inst) {
                return self.finish(inst);
            }
        }
        for at in operands.clone() {
            let operand = self.f.operands[at];
            let is_tied_input = has_tied && at > operands.start && self.f.operands[at - 1].access.is_tied();
            if operand.access == Access::Read && operand.reg == PReg::NONE && !is_tied_input {
                self.place_read(&mut inst, at);
            }
        }
        for at in operands.clone().filter(|_| has_tied) {
            if self.f.operands[at].access.is_tied() && self.f.operands[at].reg == PReg::NONE {
                self.place_tied(operands.clone(), at);
            }
        }
        for at in operands {
            let operand = self.f.operands[at];
            match operand.access {
                Access::Def | Access::EarlyDef if operand.reg == PReg::NONE => self.place_def(&inst, at),
                Access::Repeat => self.f.operands[at].reg = self.f.operands[at - 1].reg,
                _ => {}
            }
        }
        self.finish(inst);
    }

    /// Notes the instruction's constraints. Returns its fixed inputs, and whether it has a tied result.
    fn survey(&mut self, inst: &Inst) -> (RegSet, bool) {
        let (mut fixed_reads, mut has_tied) = (RegSet::EMPTY, false);
        self.used |= inst.clobbers;
        self.locked = RegSet::EMPTY;
        self.doomed = if inst.flags.contains(InstFlags::RETURNS_TWICE) { RegSet::ALL } else { inst.clobbers };
        self.reserved = if matches!(inst.op, Op::Asm | Op::AsmGoto) { inst.clobbers } else { RegSet::EMPTY };
        for at in inst.operands.range() {
            let mut operand = self.f.operands[at];
            if operand.access.is_tied() {
                has_tied = true;
                operand.reg = operand.reg.min(self.f.operands[at + 1].reg);
                (self.f.operands[at].reg, self.f.operands[at + 1].reg) = (operand.reg, operand.reg);
            }
            if operand.vreg == VReg::NONE {
                continue;
            }
            let value = &mut self.values[operand.vreg.index()];
            value.future = self.futures[at];
            match (operand.access, operand.reg) {
                (Access::Read, PReg::NONE) => value.read_at = self.position,
                (Access::Read, reg) => (value.read_at, fixed_reads) = (self.position, fixed_reads.with(reg)),
                (_, PReg::NONE) => {}
                (Access::Def | Access::Tied, reg) => self.doomed.insert(reg),
                (_, reg) => (self.doomed, self.reserved) = (self.doomed.with(reg), self.reserved.with(reg)),
            }
        }
        self.reserved |= fixed_reads;
        (fixed_reads, has_tied)
    }

    fn lives_on(&self, value: VReg) -> bool {
        self.values[value.index()].future.next_use != DEAD
    }

    fn is_read_now(&self, value: VReg) -> bool {
        self.values[value.index()].read_at == self.position
    }

    fn home(&self, value: VReg, position: u32) -> Option<PReg> {
        self.plan?.home(value, position)
    }

    /// The registers that the plan needs for others before a value's next use.
    fn promised(&self, value: VReg, from: u32) -> RegSet {
        self.plan.map_or(RegSet::EMPTY, |plan| plan.occupancy.busy(from, self.horizon(value)))
    }

    /// Sees to it that the value in a doomed register outlasts the instruction, if it must.
    fn preserve(&mut self, reg: PReg) {
        let value = self.regs.holders[reg.index()];
        if !self.lives_on(value) || !(self.values[value.index()].regs - self.doomed).is_empty() {
            return;
        }
        match self.refuge(value) {
            Some(refuge) => self.bring(value, refuge),
            None => self.store(reg),
        }
    }

    /// A free register where a value can wait for its next use without being in the way.
    fn refuge(&mut self, value: VReg) -> Option<PReg> {
        let open = self.usable(value) - self.doomed - self.locked - self.reserved;
        if let Some(home) = self.home(value, self.position + 1).filter(|&home| open.contains(home)) {
            if !self.regs.occupied.contains(home) {
                return Some(home);
            }
            let squatter = self.regs.holders[home.index()];
            if squatter != value {
                self.reserved.insert(home);
                self.vacate(home);
                self.reserved.remove(home);
                return Some(home);
            }
        }
        let is_cheap_to_drop = (self.regs.dirty & self.values[value.index()].regs).is_empty();
        if self.f.has_recipe(value) || is_cheap_to_drop && self.values[value.index()].future.next_use == LATER
        {
            return None;
        }
        cheapest((open & self.used) - self.regs.occupied - self.promised(value, self.position))
    }

    /// Frees a register that is not locked, keeping its value if that is still needed.
    fn vacate(&mut self, reg: PReg) {
        if !self.regs.occupied.contains(reg) {
            return;
        }
        let value = self.regs.holders[reg.index()];
        if !self.doomed.contains(reg) {
            self.doomed.insert(reg);
            self.preserve(reg);
            self.doomed.remove(reg);
        }
        let is_only_copy = self.values[value.index()].regs.without(reg).is_empty();
        if is_only_copy && self.is_read_now(value) && !self.f.has_recipe(value) {
            match cheapest(
                (self.usable(value) & self.used) - self.regs.occupied - self.reserved - self.locked,
            ) {
                Some(spare) => self.bring(value, spare),
                None => self.store(reg),
            }
        }
        self.release(reg);
    }

    fn place_fixed_reads(&mut self, operands: Range<usize>, mut waiting: RegSet) {
        let mut wanted = [VReg::NONE; PReg::COUNT];
        for operand in &self.f.operands[operands] {
            if operand.access == Access::Read && operand.reg != PReg::NONE {
                wanted[operand.reg.index()] = operand.vreg;
            }
        }
        while let Some(first) = waiting.first() {
            // Fill first a register whose value is not waiting to go to another.
            let is_ready = |reg: &PReg| {
                let holder = self.regs.holders[reg.index()];
                !self.regs.occupied.contains(*reg)
                    || holder == wanted[reg.index()]
                    || self.values[holder.index()].regs.len() > 1
                    || !waiting.iter().any(|other| wanted[other.index()] == holder)
            };
            let reg = waiting.iter().find(is_ready).unwrap_or(first);
            let value = wanted[reg.index()];
            if !self.values[value.index()].regs.contains(reg) {
                self.vacate(reg);
                self.bring(value, reg);
            }
            self.locked.insert(reg);
            waiting.remove(reg);
        }
    }

    /// Exchanges the inputs of a commutative instruction if the result is better off where the second is.
    fn commute(&mut self, inst: &mut Inst) {
        let at = inst.operands.start as usize;
        let [result, first, second] = *self.f.operands_of(inst) else { return };
        if second.access != Access::Read {
            return;
        }
        let home = self.home(result.vreg, self.position + 1);
        let merit = |input: VReg| {
            let regs = self.values[input.index()].regs;
            match (regs.is_empty(), self.lives_on(input)) {
                (false, _) if home.is_some_and(|home| regs.contains(home)) => 3,
                (false, false) => 2,
                (true, _) if home.is_none() && self.shares_slot(result.vreg, input) => 3,
                // It has to be loaded or computed somewhere, so that may as well be the result's register.
                (true, _) => 1,
                (false, true) => 0,
            }
        };
        if merit(second.vreg) > merit(first.vreg)
            && let Some(code) = commuted(self.f, inst)
        {
            inst.op = Op::Machine(code);
            (self.f.operands[at + 1].vreg, self.f.operands[at + 2].vreg) = (second.vreg, first.vreg);
        }
    }

    /// Lets an instruction work on a slot, if its input is only there and its result would go back there.
    fn update_in_memory(&mut self, inst: &mut Inst) -> bool {
        let at = inst.operands.start as usize;
        let [result, input, ref others @ ..] = *self.f.operands_of(inst) else { return false };
        let is_whole = |code: Code| u32::from(Form::of(code).memory_size) == self.f.class(result.vreg).size();
        if result.access != Access::Tied
            || !self.values[input.vreg.index()].regs.is_empty()
            || !self.shares_slot(result.vreg, input.vreg)
            || self.futures[at].next_use != LATER
            || self.home(result.vreg, self.position + 1).is_some()
            || others.iter().any(|other| other.access != Access::Read)
        {
            return false;
        }
        let Some(code) = foldable_operand(self.f, inst, 0).filter(|&code| is_whole(code)) else {
            return false;
        };
        inst.op = Op::Machine(code);
        inst.set_address(&Address::<VReg>::slot(self.slot(input.vreg)));
        self.f.operands[at].role = Role::Implicit;
        for other in at + 2..inst.operands.end as usize {
            if self.f.operands[other].reg == PReg::NONE {
                self.place_read(inst, other);
            }
        }
        true
    }

    fn place_read(&mut self, inst: &mut Inst, at: usize) {
        let value = self.f.operands[at].vreg;
        let regs = self.values[value.index()].regs;
        // Assembly may overwrite a clobbered register before it reads the other operands.
        let is_asm = matches!(inst.op, Op::Asm | Op::AsmGoto);
        let allowed =
            regs - (self.reserved - self.locked) - if is_asm { inst.clobbers } else { RegSet::EMPTY };
        let reg = match (allowed - self.doomed).first().or(allowed.first()) {
            Some(reg) => reg,
            None if inst.op == Op::Nothing || regs.is_empty() && self.fold(inst, at) => return,
            None => {
                let reg = self.choose(value, self.position, self.locked | self.reserved);
                self.vacate(reg);
                self.bring(value, reg);
                reg
            }
        };
        self.f.operands[at].reg = reg;
        self.locked.insert(reg);
    }

    /// Reads an operand straight from memory, unless the value is better loaded for later uses too.
    fn fold(&mut self, inst: &mut Inst, at: usize) -> bool {
        let value = self.f.operands[at].vreg;
        let next_use = self.values[value.index()].future.next_use;
        let has_room = || {
            !((self.usable(value) & self.used) - self.regs.occupied - self.promised(value, self.position))
                .is_empty()
        };
        let is_read_twice =
            self.f.operands_of(inst).iter().filter(|operand| operand.vreg == value).count() > 1;
        if is_read_twice
            || next_use != DEAD && self.home(value, self.position).is_some()
            || next_use < LATER && !self.call_comes_before(next_use) && has_room()
        {
            return false;
        }
        let Some(code) = foldable_operand(self.f, inst, at - inst.operands.start as usize) else {
            return false;
        };
        let (anchor, disp) = match self.f.recipe(value) {
            None => (Anchor::Slot(self.slot(value)), 0),
            Some(Recipe::Load(anchor @ Anchor::Pool(_), 0)) => (anchor, 0),
            // Other memory may lack the alignment that a whole SSE register needs.
            Some(Recipe::Load(anchor @ Anchor::Incoming, disp)) if self.f.class(value).size() <= 8 => {
                (anchor, disp)
            }
            Some(_) => return false,
        };
        inst.op = Op::Machine(code);
        inst.set_address(&Address::<VReg>::at(anchor).offset(disp));
        self.f.operands[at].role = Role::Implicit;
        true
    }

    fn call_comes_before(&self, index: u32) -> bool {
        self.plan.is_some_and(|plan| plan.live.has_call_between(self.position, self.position_of(index)))
    }

    fn place_tied(&mut self, operands: Range<usize>, at: usize) {
        let (result, input) = (self.f.operands[at], self.f.operands[at + 1].vreg);
        let sources = self.values[input.index()].regs;
        // The result may overwrite another read of its own input, as in `add x, x`.
        let is_only_tie =
            self.f.operands[operands].iter().filter(|operand| operand.access.is_tied()).count() == 1;
        let shared = if result.access == Access::Tied && is_only_tie { sources } else { RegSet::EMPTY };
        let blocked = (self.locked - shared) | self.reserved | self.doomed;
        let is_spare = !self.lives_on(input) || (sources - self.doomed).len() > 1 || self.f.has_recipe(input);
        let home = self.home(result.vreg, self.position + 1).filter(|&home| !blocked.contains(home));
        let in_place = (sources - blocked).first().filter(|_| is_spare);
        let reg = home.or(in_place).unwrap_or_else(|| {
            let others = self.usable(input) - blocked - sources;
            self.choose(
                result.vreg,
                self.position,
                if others.is_empty() { blocked } else { blocked | sources },
            )
        });
        if !sources.contains(reg) {
            self.vacate(reg);
            self.bring(input, reg);
        }
        self.locked.insert(reg);
        self.destroy(reg);
        (self.f.operands[at].reg, self.f.operands[at + 1].reg) = (reg, reg);
    }

    fn place_def(&mut self, inst: &Inst, at: usize) {
        let operand = self.f.operands[at];
        let is_early = operand.access == Access::EarlyDef;
        let blocked = if is_early { self.doomed | self.locked | self.reserved } else { self.doomed };
        if inst.op == Op::Copy && self.values[operand.vreg.index()].future.wanted_in == PReg::NONE {
            self.values[operand.vreg.index()].future.wanted_in = self.f.operands[at + 1].reg;
        }
        let reg = self.choose(operand.vreg, self.position + u32::from(!is_early), blocked);
        self.destroy(reg);
        self.f.operands[at].reg = reg;
    }

    fn destroy(&mut self, reg: PReg) {
        self.doomed.insert(reg);
        if self.regs.occupied.contains(reg) {
            self.preserve(reg);
        }
    }

    /// The best register for a value from `position` on, which may hold something else.
    fn choose(&self, value: VReg, position: u32, blocked: RegSet) -> PReg {
        let open = self.usable(value) - blocked;
        if let Some(home) = self.home(value, position).filter(|&home| open.contains(home)) {
            return home;
        }
        let mut free = open - self.regs.occupied;
        if position > self.position {
            let dying =
                (open & self.locked).iter().filter(|reg| !self.lives_on(self.regs.holders[reg.index()]));
            dying.for_each(|reg| free.insert(reg));
        }
        let paid_for = free & self.used;
        let undisturbed = paid_for - self.promised(value, position);
        let wanted = self.values[value.index()].future.wanted_in;
        if undisturbed.contains(wanted) {
            return wanted;
        }
        let is_worth_saving = self.cost >= 1.0;
        let free =
            cheapest(undisturbed).or(cheapest(paid_for)).or(cheapest(free).filter(|_| is_worth_saving));
        free.or_else(|| self.least_missed(open & self.regs.occupied))
            .or_else(|| cheapest(open))
            .expect("an instruction needs more registers than there are")
    }

    /// The register whose value is needed last, and is cheapest to get back.
    fn least_missed(&self, regs: RegSet) -> Option<PReg> {
        regs.iter().max_by_key(|&reg| {
            let value = self.regs.holders[reg.index()];
            let state = &self.values[value.index()];
            let is_homeless = state.future.next_use == LATER && self.home(value, self.position).is_none();
            let distance = if self.is_read_now(value) { 0 } else { state.future.next_use };
            (
                state.regs.len() > 1,
                distance,
                is_homeless,
                self.f.has_recipe(value),
                !self.regs.dirty.contains(reg),
            )
        })
    }

    /// Emits the instruction, and brings the registers' contents up to date.
    fn finish(&mut self, inst: Inst) {
        self.out.push(inst);
        (self.doomed & self.regs.occupied).iter().for_each(|reg| self.release(reg));
        for at in inst.operands.range() {
            let operand = self.f.operands[at];
            if operand.access == Access::Read && !self.lives_on(operand.vreg) {
                self.values[operand.vreg.index()].regs.iter().for_each(|reg| self.release(reg));
            } else if operand.access.is_def() && operand.reg != PReg::NONE {
                self.used.insert(operand.reg);
                if self.lives_on(operand.vreg) {
                    self.hold(operand.reg, operand.vreg, true);
                    if !inst.op.is_terminator() {
                        self.spills.note_definition(operand.vreg, self.block, self.out.len(), operand.reg);
                    }
                }
            }
        }
        // Arguments go home only when they must, so that an early return may need no frame.
        if self.plan.is_some() && !inst.op.is_terminator() && inst.op != Op::Nothing {
            self.send_results_home(&inst);
        }
    }

    fn send_results_home(&mut self, inst: &Inst) {
        for at in inst.operands.range() {
            let operand = self.f.operands[at];
            if operand.access.is_def()
                && self.values[operand.vreg.index()].regs.contains(operand.reg)
                && let Some(home) = self.home(operand.vreg, self.position + 1)
                && !self.regs.occupied.contains(home)
                && self.values[operand.vreg.index()].future.wanted_in != operand.reg
            {
                self.bring(operand.vreg, home);
                self.release(operand.reg);
            }
        }
    }
}
