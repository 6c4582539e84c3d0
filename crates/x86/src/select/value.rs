//! The registers of IR values: asking for them, and defining them.

use smallvec::SmallVec;
use trueline_ir::{EntityRef, Inst, Type, Value, ValueKind};

use super::Selector;
use super::parts::scalar_class;
use crate::mir::{Anchor, DebugValue, VReg};

/// The registers of one value.
pub(super) type Registers = SmallVec<[VReg; 4]>;

impl Selector<'_> {
    /// The register of a value that has one part.
    #[inline]
    pub(super) fn reg(&mut self, value: Value) -> VReg {
        match value.kind() {
            ValueKind::Inst(inst) => match self.static_slot(value) {
                Some(slot) => self.f.address_of(Anchor::Slot(slot), 0),
                None => self.result(inst),
            },
            ValueKind::Arg(index) => self.arguments.registers[index as usize],
            ValueKind::Const(constant) => self.constant_reg(constant),
            ValueKind::Block(_) => self.placeholder(),
        }
    }

    /// The registers of any value.
    pub(super) fn parts(&mut self, value: Value) -> Registers {
        let ty = self.type_of(value);
        let mut parts = Registers::new();
        if scalar_class(ty).is_some() {
            parts.push(self.reg(value));
        } else if let Some(constant) = value.as_const() {
            self.append_constant(constant, &mut parts);
        } else {
            let first = self.reg(value).index();
            parts.extend((0..self.layout(ty).len()).map(|index| VReg::new(first + index)));
        }
        parts
    }

    /// The first register of an instruction's result. The others follow it.
    #[inline]
    pub(super) fn result(&mut self, inst: Inst) -> VReg {
        if self.usage[inst.index()].first == VReg::NONE {
            let first = self.new_registers(self.func.result_type(inst));
            let usage = &mut self.usage[inst.index()];
            (usage.first, usage.is_needed) = (first, true);
        }
        self.usage[inst.index()].first
    }

    /// Makes consecutive registers for a value, and returns the first.
    #[inline]
    pub(super) fn new_registers(&mut self, ty: Type) -> VReg {
        if let Some(class) = scalar_class(ty) {
            return self.f.new_vreg(class);
        }
        let first = self.f.vregs.next_key();
        for part in self.layout(ty) {
            self.f.new_vreg(part.class);
        }
        first
    }

    /// Whether anything reads the registers of an instruction's result.
    pub(super) fn is_read(&self, inst: Inst) -> bool {
        self.usage[inst.index()].first != VReg::NONE
    }

    /// Makes `value` the result of an instruction. Nothing that is emitted later may name `value`.
    #[inline]
    pub(super) fn define(&mut self, inst: Inst, value: VReg) {
        let result = self.usage[inst.index()].first;
        if result != VReg::NONE && !self.rename_newest(value, result) {
            self.f.alias(result, value);
        }
    }

    /// Has the last instruction define `result` instead of the newest register, which saves an alias.
    #[inline]
    fn rename_newest(&mut self, newest: VReg, result: VReg) -> bool {
        let emitted = &self.f.blocks[self.f.current_block()].insts[self.group_start..];
        let Some(last) = emitted.last().filter(|_| newest.index() + 1 == self.f.vregs.len()) else {
            return false;
        };
        let operands = last.operands.range();
        let Some(defined) = self.f.operands[operands].first_mut() else { return false };
        if defined.vreg != newest || !defined.access.is_def() {
            return false;
        }
        defined.vreg = result;
        self.f.vregs[result].class = self.f.class(newest);
        true
    }

    /// Makes `parts` the result of an instruction.
    pub(super) fn define_parts(&mut self, inst: Inst, parts: &[VReg]) {
        debug_assert_eq!(parts.len(), self.layout(self.func.result_type(inst)).len());
        if self.is_read(inst) {
            let first = self.result(inst).index();
            for (index, &part) in parts.iter().enumerate() {
                self.f.alias(VReg::new(first + index), part);
            }
        }
    }

    /// Makes an instruction's result the same as `value`, which is laid out alike.
    pub(super) fn forward(&mut self, inst: Inst, value: Value) {
        if self.is_read(inst) {
            let parts = self.parts(value);
            self.define_parts(inst, &parts);
        }
    }

    /// Tells the debug side what became of each value.
    pub(super) fn record_homes(&mut self) {
        let func = self.func;
        let argument_home = |(index, &ty): (usize, &Type)| match self.arguments.copies[index] {
            Some(offset) => DebugValue::Address(Anchor::Incoming, offset),
            None => self.home(self.arguments.registers[index], ty),
        };
        let args = func.arg_types().iter().enumerate().map(argument_home).collect();
        let result_home = |(index, usage): (usize, &super::Usage)| {
            let ty = func.result_type(Inst::new(index));
            match usage.slot.expand() {
                Some(slot) if ty == Type::F80 => DebugValue::Stored(Anchor::Slot(slot), 0),
                Some(slot) => DebugValue::Address(Anchor::Slot(slot), 0),
                None => self.home(usage.first, ty),
            }
        };
        self.f.homes.insts = self.usage.iter().enumerate().map(result_home).collect();
        self.f.homes.args = args;
        for &(alloca, slot) in &self.kept_addresses {
            self.f.homes.insts[alloca.index()] = DebugValue::Stored(Anchor::Slot(slot), 0);
        }
    }

    fn home(&self, first: VReg, ty: Type) -> DebugValue {
        if first == VReg::NONE {
            return DebugValue::Unavailable;
        }
        if scalar_class(ty).is_some() {
            return DebugValue::Reg(first);
        }
        let mirrors_memory =
            || crate::layout::Packed::of(self.cx, ty, self.features).is_some_and(|it| !it.is_mask());
        match self.layout(ty).len() {
            1 if mirrors_memory() => DebugValue::Reg(first),
            2 if ty.compound_index().is_none() => DebugValue::Pair(first, VReg::new(first.index() + 1)),
            _ => DebugValue::Unavailable,
        }
    }
}
