//! The unnamed arguments of a variadic function, and the `va_list` that walks them.

use trueline_ir::{AttrKind, Inst, Value};

use super::Selector;
use super::convention::{ARGUMENT_GPRS, ARGUMENT_XMMS};
use super::parts::{PartKind, scalar_class};
use super::shapes::Alu;
use crate::features::Features;
use crate::mir::{Address, Anchor, Condition, PReg, RegClass};

// The fields of a `va_list`.
const GPR_OFFSET: i32 = 0;
const XMM_OFFSET: i32 = 4;
const OVERFLOW_AREA: i32 = 8;
const SAVE_AREA: i32 = 16;
pub(super) const VA_LIST_SIZE: u64 = 24;

// The save area holds the general registers, then the vector ones.
const GPRS_END: i32 = 8 * ARGUMENT_GPRS.len() as i32;
const XMMS_END: i32 = GPRS_END + 16 * ARGUMENT_XMMS as i32;

impl Selector<'_> {
    /// Receives every register that the named arguments leave free, and the count in `al`.
    pub(super) fn keep_unnamed_arguments(&mut self) {
        if !self.arguments.unnamed.is_empty() {
            return;
        }
        let taken = self.arguments.taken;
        let gprs = ARGUMENT_GPRS[taken.gprs..].iter().chain([&PReg::RAX]).map(|&reg| (RegClass::Gpr64, reg));
        let last_xmm = if self.may_use_vectors() { ARGUMENT_XMMS } else { 0 };
        let xmms = (taken.xmms..last_xmm).map(|number| (RegClass::Vec128, PReg::xmm(number)));
        self.arguments.unnamed = gprs.chain(xmms).map(|(class, reg)| (self.f.new_vreg(class), reg)).collect();
    }

    /// Whether code that has no floats in it may use vector registers.
    pub(super) fn may_use_vectors(&self) -> bool {
        self.has(Features::SSE2) && !self.cx.function_attrs(self.own_attrs()).has(AttrKind::NoImplicitFloat)
    }

    pub(super) fn save_unnamed_arguments(&mut self) {
        let Some(area) = self.arguments.save_area.map(Address::slot) else { return };
        for (value, reg) in self.arguments.unnamed.clone() {
            if reg.is_vector() {
                self.store_register(
                    RegClass::Vec128,
                    area.offset(GPRS_END + 16 * i32::from(reg.number())),
                    value,
                );
            } else if let Some(index) = ARGUMENT_GPRS.iter().position(|&other| other == reg) {
                self.store_integer(64, area.offset(8 * index as i32), value);
            }
        }
    }

    pub(super) fn select_va_start(&mut self, list: Value) {
        self.keep_unnamed_arguments();
        let area =
            *self.arguments.save_area.get_or_insert_with(|| self.f.frame.add_slot(XMMS_END as u64, 16));
        let (list, taken) = (self.address(list), self.arguments.taken);
        self.store_constant(32, list.offset(GPR_OFFSET), 8 * taken.gprs as i64);
        self.store_constant(32, list.offset(XMM_OFFSET), i64::from(GPRS_END) + 16 * i64::from(taken.xmms));
        let overflow = self.f.address_of(Anchor::Incoming, taken.stack as i32);
        self.store_integer(64, list.offset(OVERFLOW_AREA), overflow);
        let area = self.f.address_of(Anchor::Slot(area), 0);
        self.store_integer(64, list.offset(SAVE_AREA), area);
    }

    /// The `va_arg` instruction. clang writes the steps out itself, but other front ends use this.
    pub(super) fn select_va_arg(&mut self, inst: Inst) {
        let (ty, class) = (self.func.result_type(inst), RegClass::Gpr64);
        let layout = self.layout(ty);
        let size = self.cx.alloc_size(ty).next_multiple_of(8) as i64;
        // Its field of the list, the room that it takes in the save area, and where that room has to end.
        let in_registers = match layout[..] {
            [part] if part.class.is_vector() && size <= 16 => Some((XMM_OFFSET, 16, XMMS_END)),
            _ if ty.is_int() && size <= 16 || scalar_class(ty).is_some() => {
                Some((GPR_OFFSET, size, GPRS_END))
            }
            [part, _] if part.kind == PartKind::X87Significand => None,
            _ => return self.unsupported(format!("`va_arg` of `{}`", self.cx.type_name(ty))),
        };
        let list = self.address(self.func.operand(inst, 0));
        let overflow = self.load_integer(64, list.offset(OVERFLOW_AREA));
        let mut found = overflow;
        if size > 8 {
            found = self.alu_imm(Alu::ADD, class, found, 15);
            found = self.alu_imm(Alu::AND, class, found, -16);
        }
        let mut next_overflow = self.alu_imm(Alu::ADD, class, found, size);
        if let Some((field, room, end)) = in_registers {
            let offset = self.load_integer(32, list.offset(field));
            let saved = self.alu(Alu::ADD, class, offset, list.offset(SAVE_AREA));
            let next_offset = self.alu_imm(Alu::ADD, class, offset, room);
            self.compare_imm(32, next_offset, end.into());
            found = self.move_if(Condition::BelowOrEqual, class, saved, found);
            next_overflow = self.move_if(Condition::BelowOrEqual, class, overflow, next_overflow);
            let next_offset = self.move_if(Condition::BelowOrEqual, class, next_offset, offset);
            self.store_integer(32, list.offset(field), next_offset);
        }
        self.store_integer(64, list.offset(OVERFLOW_AREA), next_overflow);
        let parts = self.load_parts(ty, Address::base(found));
        self.define_parts(inst, &parts);
    }
}
