//! Addressing modes, and `getelementptr` as a value.

use smallvec::SmallVec;
use trueline_ir::{BinaryOp, EntityRef, Flags, GepStep, Inst, Op, Value, gep_steps};

use super::Selector;
use super::constant::Symbolic;
use super::shapes::Alu;
use crate::RelocationModel;
use crate::mir::{Address, Anchor, RegClass, Relocation, Segment, VReg};

/// How many `getelementptr`s one operand looks through.
const MAX_CHAIN: usize = 6;

/// What a `getelementptr` adds to its pointer.
struct Terms {
    offset: i64,
    /// Each variable index with its stride.
    scaled: SmallVec<[(Value, u64); 2]>,
}

/// An addressing mode without its base.
#[derive(Clone, Copy, Default)]
struct Displacement {
    offset: i64,
    index: Option<(VReg, u8)>,
}

/// Whether an offset leaves room for that of a slot or a part within 32 bits.
fn is_near(offset: i64) -> bool {
    offset.unsigned_abs() < 1 << 23
}

fn is_scale(stride: u64) -> bool {
    matches!(stride, 1 | 2 | 4 | 8)
}

impl Selector<'_> {
    /// The memory operand that reaches where a pointer points.
    #[inline]
    pub(super) fn address(&mut self, pointer: Value) -> Address {
        if let Some(slot) = self.static_slot(pointer) {
            return Address::slot(slot);
        }
        let segment = match self.type_of(pointer).address_space() {
            Some(256) => Segment::Gs,
            Some(257) => Segment::Fs,
            _ => Segment::None,
        };
        self.address_from(pointer, Displacement::default(), true).in_segment(segment)
    }

    /// A register that holds an address.
    pub(super) fn address_value(&mut self, address: Address) -> VReg {
        match (address.anchor, address.base, address.index) {
            (Anchor::None, None, None) => self.f.int(address.disp.into()),
            // This one moves with `rsp`, so it is no constant that a register could keep.
            (Anchor::Outgoing, ..) => self.lea(RegClass::Gpr64, address),
            (anchor, None, None) => self.f.address_of(anchor, address.disp),
            (Anchor::None, Some(base), None) if address.disp == 0 => base,
            (Anchor::None, Some(base), None) => {
                self.alu_imm(Alu::ADD, RegClass::Gpr64, base, address.disp.into())
            }
            (Anchor::None, Some(base), Some(index)) if address.disp == 0 && address.scale == 1 => {
                self.alu(Alu::ADD, RegClass::Gpr64, base, index)
            }
            _ => self.lea(RegClass::Gpr64, address),
        }
    }

    pub(super) fn select_gep(&mut self, gep: Inst) {
        let Terms { offset, scaled } = self.terms(gep);
        let (near, far) = if is_near(offset) { (offset, 0) } else { (0, offset) };
        let mut scaled = scaled.into_iter().rev();
        let start = Displacement { offset: near, index: None };
        let last = scaled.next().map_or(start, |(index, stride)| self.with_index(start, index, stride));
        let address = self.address_from(self.func.operand(gep, 0), last, false);
        let mut result = self.address_value(address);
        for (index, stride) in scaled {
            let more = self.with_index(Displacement::default(), index, stride);
            result = self.address_value(displaced(Address::base(result), more));
        }
        if far != 0 {
            result = self.alu_imm(Alu::ADD, RegClass::Gpr64, result, far);
        }
        self.define(gep, result);
    }

    fn terms(&self, gep: Inst) -> Terms {
        let mut terms = Terms { offset: 0, scaled: SmallVec::new() };
        let Op::Gep { source } = *self.func.op(gep) else { return terms };
        for step in gep_steps(self.cx, source, self.func.operands(gep)[1..].iter().copied()) {
            match step {
                GepStep::Offset(offset) => terms.offset = terms.offset.wrapping_add(offset),
                GepStep::Scaled { stride: 0, .. } => {}
                GepStep::Scaled { index, stride } => terms.scaled.push((index, stride)),
            }
        }
        terms
    }

    /// Absorbs as much of the computation of `base` as pays. A memory operand, which takes it for free,
    /// also absorbs what others use.
    fn address_from(&mut self, mut base: Value, mut added: Displacement, is_free: bool) -> Address {
        for _ in 0..MAX_CHAIN {
            let Some(gep) = base.as_inst().filter(|&inst| matches!(self.func.op(inst), Op::Gep { .. }))
            else {
                break;
            };
            // A pointer that goes round a loop replaces its predecessor, which should not be kept alive.
            if self.usage[gep.index()].feeds_phi || !is_free && !self.has_one_use(gep) {
                break;
            }
            let terms = self.terms(gep);
            let offset = added.offset.wrapping_add(terms.offset);
            added = match terms.scaled[..] {
                _ if !is_near(offset) => break,
                [] => Displacement { offset, ..added },
                [(index, stride)] if added.index.is_none() && self.takes_index(gep, index, stride) => {
                    self.with_index(Displacement { offset, index: None }, index, stride)
                }
                _ => break,
            };
            base = self.func.operand(gep, 0);
        }
        self.anchored(base, added)
    }

    fn takes_index(&self, gep: Inst, index: Value, stride: u64) -> bool {
        self.is_local(gep) && (self.has_one_use(gep) || is_scale(stride) && self.bits(index) == 64)
    }

    fn anchored(&mut self, base: Value, added: Displacement) -> Address {
        let copied_argument = base.as_arg().and_then(|index| self.arguments.copies[index]);
        let start = if let Some(slot) = self.static_slot(base) {
            Address::slot(slot)
        } else if let Some(offset) = copied_argument {
            Address::at(Anchor::Incoming).offset(offset)
        } else {
            match base.as_const().and_then(|constant| Symbolic::of(self.cx, constant)) {
                Some(Symbolic { global: Some(global), offset }) => self.global_address(global, offset),
                Some(Symbolic { global: None, offset }) if is_near(offset) => {
                    Address::at(Anchor::None).offset(offset as i32)
                }
                _ => Address::base(self.reg(base)),
            }
        };
        let start = match start.anchor {
            Anchor::Symbol(symbol, Relocation::Relative) if added.index.is_some() => {
                match self.relocation_model {
                    RelocationModel::Static => {
                        Address { anchor: Anchor::Symbol(symbol, Relocation::Absolute), ..start }
                    }
                    _ => Address::base(self.f.address_of(start.anchor, 0)).offset(start.disp),
                }
            }
            _ => start,
        };
        displaced(start, added)
    }

    /// Adds `index * stride` to a displacement that has no index yet.
    fn with_index(&mut self, mut added: Displacement, mut index: Value, mut stride: u64) -> Displacement {
        if self.optimize && self.bits(index) == 64 {
            if let Some((rest, addend)) = self.constant_addend(index)
                && is_near(added.offset.wrapping_add(addend.wrapping_mul(stride as i64)))
            {
                (index, added.offset) = (rest, added.offset.wrapping_add(addend.wrapping_mul(stride as i64)));
            }
            if let Some([rest, amount]) = self.absorbable_binary(index, BinaryOp::Shl)
                && let Some(amount @ 1..=31) = self.unsigned(amount)
                && stride < 1 << 32
            {
                (index, stride) = (rest, stride << amount);
            }
        }
        let index = self.sign_extended(index, RegClass::Gpr64);
        let scale = 1 << stride.trailing_zeros().min(3);
        // One `lea` multiplies by 3, 5 or 9, and one shift by any power of two.
        let (factor, scale) =
            if matches!(stride / scale, 1 | 2 | 3 | 5 | 9) { (stride / scale, scale) } else { (stride, 1) };
        let index = if factor == 1 { index } else { self.multiply(RegClass::Gpr64, index, factor as i64) };
        Displacement { index: Some((index, scale as u8)), ..added }
    }

    /// Splits a sum with a constant, where no loop carries that sum.
    pub(super) fn constant_addend(&self, value: Value) -> Option<(Value, i64)> {
        let inst =
            value.as_inst().filter(|&inst| self.is_sum(inst) && !self.usage[inst.index()].feeds_phi)?;
        let [rest, addend] = self.func.operand_array(inst);
        Some((rest, self.signed(addend)?)).filter(|_| self.is_local(inst))
    }

    pub(super) fn is_sum(&self, inst: Inst) -> bool {
        match self.func.op(inst) {
            Op::Binary(BinaryOp::Add) => true,
            Op::Binary(BinaryOp::Or) => self.func.flags(inst).contains(Flags::DISJOINT),
            _ => false,
        }
    }
}

fn displaced(start: Address, added: Displacement) -> Address {
    let address = start.offset(added.offset as i32);
    added.index.map_or(address, |(index, scale)| address.indexed(index, scale))
}
