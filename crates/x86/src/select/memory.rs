//! Loads, stores and stack allocation.

use trueline_ir::{Access, Alloca, AtomicOrdering, BinaryOp, Constant, Inst, Op, Type, Value};

use super::parts::{Part, PartKind, integer_class};
use super::shapes::{Alu, Shift, Sized, Source, immediate, is_native_width};
use super::value::Registers;
use super::{Selector, word_bits};
use crate::mir::{Address, Code, RegClass, VReg};

const LOAD: Sized =
    Sized([Code::Movzx_r32_rm8, Code::Movzx_r32_rm16, Code::Mov_r32_rm32, Code::Mov_r64_rm64]);
const STORE: Sized = Sized([Code::Mov_rm8_r8, Code::Mov_rm16_r16, Code::Mov_rm32_r32, Code::Mov_rm64_r64]);
pub(super) const STORE_IMMEDIATE: Sized =
    Sized([Code::Mov_rm8_imm8, Code::Mov_rm16_imm16, Code::Mov_rm32_imm32, Code::Mov_rm64_imm32]);

/// The widest access that takes no more than `bits`, which is a multiple of 8.
fn widest_within(bits: u32) -> u32 {
    1 << bits.ilog2()
}

impl Selector<'_> {
    /// Every load of x86 acquires, so an atomic one is like any other.
    pub(super) fn select_load(&mut self, inst: Inst, _: Access) {
        let (ty, address) = (self.func.result_type(inst), self.address(self.func.operand(inst, 0)));
        if let Some(bits) = word_bits(ty).filter(|&bits| is_native_width(bits)) {
            let result = self.result(inst);
            return self.f.inst(LOAD.at(bits)).def(result).mem(address).emit();
        }
        let parts = self.load_parts(ty, address);
        self.define_parts(inst, &parts);
    }

    pub(super) fn load_parts(&mut self, ty: Type, address: Address) -> Registers {
        self.layout(ty).iter().map(|&part| self.load_part(part, address.offset(part.offset))).collect()
    }

    pub(super) fn load_part(&mut self, part: Part, address: Address) -> VReg {
        match part.kind {
            PartKind::Float if part.bits == 16 => {
                let bits = self.load_integer(16, address);
                self.move_to_vector(part.class, bits)
            }
            PartKind::Float | PartKind::Vector => {
                self.unary(part.class.load(self.f.has_avx), part.class, address)
            }
            _ => self.load_integer(part.bits.next_multiple_of(8), address),
        }
    }

    /// Loads a whole number of bytes, zero-extended.
    pub(super) fn load_integer(&mut self, bits: u32, address: Address) -> VReg {
        let (low_bits, class) = (widest_within(bits), integer_class(bits));
        let low = self.unary(LOAD.at(low_bits), integer_class(low_bits), address);
        if low_bits == bits {
            return low;
        }
        let high = self.load_integer(bits - low_bits, address.offset(low_bits as i32 / 8));
        let high = self.shift_imm(Shift::LEFT, class, high, low_bits);
        self.alu(Alu::OR, class, high, low)
    }

    /// A value as an operand that reads its whole register, from memory if its load can be absorbed.
    pub(super) fn source(&mut self, value: Value) -> Source {
        let fills_register =
            matches!(self.type_of(value), Type::I32 | Type::I64 | Type::PTR | Type::F32 | Type::F64);
        if fills_register { self.exact_source(value) } else { self.reg(value).into() }
    }

    /// A value as an operand of just its own width.
    pub(super) fn exact_source(&mut self, value: Value) -> Source {
        match self.absorbable_load(value) {
            Some(pointer) => self.address(pointer).into(),
            None => self.reg(value).into(),
        }
    }

    pub(super) fn select_store(&mut self, inst: Inst, access: Access) {
        let [pointer, value] = self.func.operand_array(inst);
        if access.ordering == AtomicOrdering::SeqCst {
            self.exchange(pointer, value);
        } else if !(access.is_plain() && self.update_in_memory(pointer, value)) {
            let address = self.address(pointer);
            self.store(address, value);
        }
    }

    /// Stores a value of any type whose registers mirror its memory.
    pub(super) fn store(&mut self, address: Address, value: Value) {
        let ty = self.type_of(value);
        if let Some(constant) = self.constant_bits(value) {
            let bits = self.cx.bit_size(ty).next_multiple_of(8) as u32;
            if is_native_width(bits) {
                return self.store_constant(bits, address, constant);
            }
        }
        if let Some(bits) = word_bits(ty) {
            // The padding of an odd width is zero in memory, as other compilers' loads assume.
            let value = if bits % 8 == 0 { self.reg(value) } else { self.zero_extended(value) };
            return self.store_integer(bits.next_multiple_of(8), address, value);
        }
        if value.as_const().is_some_and(|constant| self.cx.constant(constant) == Constant::Zero)
            && self.cx.is_aggregate(ty)
        {
            let size = self.cx.store_size(ty);
            return self.fill(address, self.cx.const_int(Type::I8, 0).into(), size);
        }
        for (part, register) in self.layout(ty).into_iter().zip(self.parts(value)) {
            self.store_part(part, address.offset(part.offset), register);
        }
    }

    pub(super) fn store_constant(&mut self, bits: u32, address: Address, constant: i64) {
        match immediate(constant, bits) {
            Some(constant) => self.f.inst(STORE_IMMEDIATE.at(bits)).mem(address).imm(constant).emit(),
            None => {
                let value = self.f.int(constant);
                self.store_integer(bits, address, value);
            }
        }
    }

    pub(super) fn store_part(&mut self, part: Part, address: Address, value: VReg) {
        match part.kind {
            PartKind::Float if part.bits == 16 => {
                let bits = self.move_to_general(RegClass::Gpr32, value);
                self.store_integer(16, address, bits);
            }
            PartKind::Float | PartKind::Vector => self.store_register(part.class, address, value),
            _ => {
                let value =
                    if part.bits.is_multiple_of(8) { value } else { self.zero_extend(value, part.bits) };
                self.store_integer(part.bits.next_multiple_of(8), address, value);
            }
        }
    }

    /// Stores as many bytes as a class has.
    pub(super) fn store_register(&mut self, class: RegClass, address: Address, value: VReg) {
        let code = class.store(self.f.has_avx);
        self.f.inst(code).mem(address).read(value).emit();
    }

    /// Stores a whole number of bytes.
    pub(super) fn store_integer(&mut self, bits: u32, address: Address, value: VReg) {
        let low_bits = widest_within(bits);
        self.f.inst(STORE.at(low_bits)).mem(address).read(value).emit();
        if low_bits < bits {
            let high = self.shift_imm(Shift::RIGHT, integer_class(bits), value, low_bits);
            self.store_integer(bits - low_bits, address.offset(low_bits as i32 / 8), high);
        }
    }

    /// Selects `*pointer = *pointer op operand` as one instruction, if the store is that.
    fn update_in_memory(&mut self, pointer: Value, value: Value) -> bool {
        let Some(inst) = self.absorbable(value) else { return false };
        let Some(bits) = word_bits(self.type_of(value)).filter(|&bits| is_native_width(bits)) else {
            return false;
        };
        let (op, commutes) = match self.func.op(inst) {
            Op::Binary(BinaryOp::Add) => (Alu::ADD, true),
            Op::Binary(BinaryOp::Sub) => (Alu::SUB, false),
            Op::Binary(BinaryOp::And) => (Alu::AND, true),
            Op::Binary(BinaryOp::Or) => (Alu::OR, true),
            Op::Binary(BinaryOp::Xor) => (Alu::XOR, true),
            _ => return false,
        };
        let operand = match self.func.operand_array(inst) {
            [old, operand] if self.absorbable_load(old) == Some(pointer) => operand,
            [operand, old] if commutes && self.absorbable_load(old) == Some(pointer) => operand,
            _ => return false,
        };
        let address = self.address(pointer);
        match self.signed(operand).and_then(|constant| immediate(constant, bits)) {
            Some(constant) => self.f.inst(op.from_immediate.at(bits)).mem(address).imm(constant).emit(),
            None => {
                let operand = self.reg(operand);
                self.f.inst(op.from_register.at(bits)).mem(address).read(operand).emit();
            }
        }
        true
    }

    pub(super) fn select_dynamic_alloca(&mut self, inst: Inst, alloca: Alloca) {
        let Ok(align) = i32::try_from(alloca.align.bytes()) else {
            return self.unsupported("an `alloca` that is aligned to 2 GiB or more");
        };
        let count = self.zero_extended(self.func.operand(inst, 0));
        let size = match self.cx.alloc_size(alloca.allocated) {
            1 => count,
            size => self.multiply(RegClass::Gpr64, count, size as i64),
        };
        let result = self.result(inst);
        self.f.dynamic_alloca(result, size, align as u32);
        if !self.optimize {
            let slot = self.f.frame.add_slot(8, 8);
            self.f.inst(Code::Mov_rm64_r64).mem(Address::slot(slot)).read(result).emit();
            self.kept_addresses.push((inst, slot));
        }
    }
}
