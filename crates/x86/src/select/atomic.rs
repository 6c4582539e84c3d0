//! Atomic operations on up to 64 bits. Every locked instruction is a full barrier, so any ordering is met.

use trueline_ir::{AtomicOrdering, Inst, RmwOp, Str, Value};

use super::parts::integer_class;
use super::shapes::{Alu, Sized};
use super::{Selector, word_bits};
use crate::mir::{Code, Condition, InstFlags, PReg, VReg};

const EXCHANGE: Sized =
    Sized([Code::Xchg_rm8_r8, Code::Xchg_rm16_r16, Code::Xchg_rm32_r32, Code::Xchg_rm64_r64]);
const EXCHANGE_AND_ADD: Sized =
    Sized([Code::Xadd_rm8_r8, Code::Xadd_rm16_r16, Code::Xadd_rm32_r32, Code::Xadd_rm64_r64]);
const COMPARE_AND_EXCHANGE: Sized =
    Sized([Code::Cmpxchg_rm8_r8, Code::Cmpxchg_rm16_r16, Code::Cmpxchg_rm32_r32, Code::Cmpxchg_rm64_r64]);

impl Selector<'_> {
    /// The width of an atomic access to a value.
    fn atomic_bits(&self, value: Value) -> u32 {
        self.bits(value).next_multiple_of(8)
    }

    /// Stores a value and returns the one that was there.
    pub(super) fn exchange(&mut self, pointer: Value, value: Value) -> VReg {
        let (bits, address, value) = (self.atomic_bits(value), self.address(pointer), self.reg(value));
        let old = self.f.new_vreg(integer_class(bits));
        self.f.inst(EXCHANGE.at(bits)).mem(address).modify(old, value).emit();
        old
    }

    pub(super) fn select_atomic_update(&mut self, inst: Inst, op: RmwOp) {
        let [pointer, operand] = self.func.operand_array(inst);
        if op == RmwOp::Xchg {
            let old = self.exchange(pointer, operand);
            return self.define(inst, old);
        }
        let (bits, address, operand) = (self.atomic_bits(operand), self.address(pointer), self.reg(operand));
        if !self.is_read(inst) {
            let operation = match op {
                RmwOp::Add => Alu::ADD,
                RmwOp::Sub => Alu::SUB,
                RmwOp::And => Alu::AND,
                RmwOp::Or => Alu::OR,
                _ => Alu::XOR,
            };
            let code = operation.from_register.at(bits);
            return self.f.inst(code).flags(InstFlags::LOCK).mem(address).read(operand).emit();
        }
        let addend = if op == RmwOp::Add { operand } else { self.negate(integer_class(bits), operand) };
        let old = self.result(inst);
        self.f.inst(EXCHANGE_AND_ADD.at(bits)).flags(InstFlags::LOCK).mem(address).modify(old, addend).emit();
    }

    pub(super) fn select_compare_exchange(&mut self, inst: Inst) {
        let [pointer, expected, new] = self.func.operand_array(inst);
        if word_bits(self.type_of(new)).is_none() {
            return self.select_wide_int(inst);
        }
        let (bits, address) = (self.atomic_bits(new), self.address(pointer));
        let (expected, new, found) =
            (self.reg(expected), self.reg(new), self.f.new_vreg(integer_class(bits)));
        let exchange =
            self.f.inst(COMPARE_AND_EXCHANGE.at(bits)).flags(InstFlags::LOCK).mem(address).read(new);
        exchange.read_fixed(expected, PReg::RAX).def_fixed(found, PReg::RAX).emit();
        let succeeded = self.set_if(Condition::Equal);
        self.define_parts(inst, &[found, succeeded]);
    }

    /// The processor reorders only a load with an earlier store, and never as seen by its own thread.
    pub(super) fn select_fence(&mut self, ordering: AtomicOrdering, scope: Str) {
        if ordering == AtomicOrdering::SeqCst && self.cx.bytes(scope) != b"singlethread" {
            self.f.inst(Code::Mfence).emit();
        }
    }
}
