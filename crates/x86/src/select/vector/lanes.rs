//! Moves between the lanes of packed vectors and scalar registers.

use smallvec::SmallVec;

use super::resize::{Fill, INTERLEAVE};
use super::shuffle::Pick;
use super::simd::{Regs, Simd, by_size};
use crate::features::Features;
use crate::layout::Packed;
use crate::mir::Code::*;
use crate::mir::{Address, RegClass, VReg};

/// The picks that take one lane of a vector.
pub fn lane_picks(layout: Packed, regs: &[VReg], lane: u32) -> impl Iterator<Item = Pick> + use<> {
    let (start, size) = (lane * layout.lane_bytes, layout.class.size());
    let reg = regs[(start / size) as usize];
    (start % size..).take(layout.lane_bytes as usize).map(move |position| Pick::Byte(reg, position as u8))
}

impl Simd<'_> {
    /// The xmm register that holds a lane, and the number of the lane within it.
    fn locate(&mut self, layout: Packed, regs: &[VReg], lane: u32) -> (VReg, u8) {
        let per_chunk = 16 / layout.lane_bytes;
        (self.chunk(layout, regs, (lane / per_chunk) as usize), (lane % per_chunk) as u8)
    }

    fn move_to_front(&mut self, chunk: VReg, size: u32, lane: u8) -> VReg {
        let pick = |index| {
            if index < size as usize { Pick::Byte(chunk, lane * size as u8 + index as u8) } else { Pick::Any }
        };
        self.at(false).shuffle_bytes(&std::array::from_fn(pick))
    }

    pub fn extract(&mut self, layout: Packed, regs: &[VReg], lane: u32) -> VReg {
        let ((chunk, lane), size) = (self.locate(layout, regs, lane), layout.lane_bytes);
        let mut simd = self.at(false);
        match size {
            _ if layout.element.is_float() => simd.move_to_front(chunk, size, lane),
            _ if lane == 0 => simd.low_bits(chunk, size),
            2 => simd.general(Pextrw_r32_xmm_imm8, RegClass::Gpr32, chunk, lane),
            1 if !simd.has(Features::SSE41) => {
                let word = simd.general(Pextrw_r32_xmm_imm8, RegClass::Gpr32, chunk, lane / 2);
                if lane % 2 == 0 {
                    return word;
                }
                let byte = simd.f.new_vreg(RegClass::Gpr32);
                simd.f.inst(Shr_rm32_imm8).modify(byte, word).imm(8).emit();
                byte
            }
            _ if !simd.has(Features::SSE41) => {
                let moved = simd.move_to_front(chunk, size, lane);
                simd.low_bits(moved, size)
            }
            1 => simd.general(Pextrb_r32m8_xmm_imm8, RegClass::Gpr32, chunk, lane),
            4 => simd.general(Pextrd_rm32_xmm_imm8, RegClass::Gpr32, chunk, lane),
            _ => simd.general(Pextrq_rm64_xmm_imm8, RegClass::Gpr64, chunk, lane),
        }
    }

    /// A scalar as a lane holds it: an `i1` fills all the bits.
    pub fn lane_value(&mut self, layout: Packed, scalar: VReg) -> VReg {
        if !layout.is_mask() {
            return scalar;
        }
        let [raised, filled] = [(); 2].map(|()| self.f.new_vreg(RegClass::Gpr64));
        self.f.inst(Shl_rm64_imm8).modify(raised, scalar).imm(63).emit();
        self.f.inst(Sar_rm64_imm8).modify(filled, raised).imm(63).emit();
        filled
    }

    /// A vector register whose first lane is `scalar`.
    fn in_first_lane(&mut self, scalar: VReg, size: u32) -> VReg {
        if self.f.class(scalar).is_vector() { scalar } else { self.vector_of(scalar, size) }
    }

    fn has_insert_instruction(&self, scalar: VReg, size: u32) -> bool {
        match self.f.class(scalar).is_vector() {
            true => size == 4 && self.has(Features::SSE41),
            false => size == 2 || self.has(Features::SSE41),
        }
    }

    fn insert_in_chunk(&mut self, chunk: VReg, size: u32, lane: u8, scalar: VReg) -> VReg {
        if !self.has_insert_instruction(scalar, size) {
            let scalar = self.in_first_lane(scalar, size);
            return self.shuffle_bytes(&std::array::from_fn(|index| {
                match index as u8 / size as u8 == lane {
                    true => Pick::Byte(scalar, index as u8 % size as u8),
                    false => Pick::Byte(chunk, index as u8),
                }
            }));
        }
        if self.f.class(scalar).is_vector() {
            return self.binary_imm(Insertps_xmm_xmmm32_imm8, chunk, scalar, lane << 4);
        }
        let codes =
            [Pinsrb_xmm_r32m8_imm8, Pinsrw_xmm_r32m16_imm8, Pinsrd_xmm_rm32_imm8, Pinsrq_xmm_rm64_imm8];
        self.binary_imm(by_size(size, codes), chunk, scalar, lane)
    }

    /// A vector with the given lanes, and the others from `rest`, or else undefined.
    pub fn insert(&mut self, layout: Packed, rest: Option<&[VReg]>, lanes: &[Option<VReg>]) -> Regs {
        let (size, per_register) =
            (layout.lane_bytes, (layout.class.size().max(16) / layout.lane_bytes) as usize);
        let one_register = |(index, lanes): (usize, &[Option<VReg>])| {
            let rest = rest.map(|rest| rest[index]);
            let (low, high) = lanes.split_at(lanes.len().min(16 / size as usize));
            let new_low = self.at(false).fill_chunk(|_| rest, size, low);
            let new_high = self.at(false).fill_chunk(|simd| rest.map(|ymm| simd.high_half(ymm)), size, high);
            match (new_low, new_high, rest) {
                (Some(low), None, Some(rest)) if layout.is_wide() => self.with_half(rest, 0, low),
                (low, Some(high), _) => {
                    let low = low.or(rest).unwrap_or(high);
                    self.with_half(low, 1, high)
                }
                (low, None, _) => low.or(rest).unwrap_or_else(|| self.at(layout.is_wide()).zero()),
            }
        };
        lanes.chunks(per_register).enumerate().map(one_register).collect()
    }

    /// `None` if no lane is given.
    fn fill_chunk(
        &mut self,
        rest: impl FnOnce(&mut Self) -> Option<VReg>,
        size: u32,
        lanes: &[Option<VReg>],
    ) -> Option<VReg> {
        let any = lanes.iter().find_map(|&lane| lane)?;
        let mut chunk = if lanes.contains(&None) { rest(self) } else { None };
        if chunk.is_none() && !self.has_insert_instruction(any, size) {
            return self.interleave(size, lanes);
        }
        for (lane, scalar) in (0..).zip(lanes).filter_map(|(lane, scalar)| Some((lane, (*scalar)?))) {
            chunk = Some(match chunk {
                None if lane == 0 => self.in_first_lane(scalar, size),
                _ => {
                    let chunk = chunk.unwrap_or_else(|| self.zero());
                    self.insert_in_chunk(chunk, size, lane, scalar)
                }
            });
        }
        chunk
    }

    /// Joins lanes in pairs, then the pairs in pairs, and so on.
    fn interleave(&mut self, size: u32, lanes: &[Option<VReg>]) -> Option<VReg> {
        if let [lane] = *lanes {
            return lane.map(|scalar| self.in_first_lane(scalar, size));
        }
        let half = lanes.len().next_power_of_two() / 2;
        let (low, high) = (self.interleave(size, &lanes[..half]), self.interleave(size, &lanes[half..]));
        let Some(high) = high else { return low };
        Some(self.binary(by_size(size * half as u32, INTERLEAVE)[0], low.unwrap_or(high), high))
    }

    pub fn splat(&mut self, layout: Packed, scalar: VReg) -> Regs {
        let (source, size) = (self.in_first_lane(scalar, layout.lane_bytes), layout.lane_bytes);
        let bytes = 0..layout.bytes().min(layout.class.size());
        let picks: SmallVec<[Pick; 32]> =
            bytes.map(|index| Pick::Byte(source, (index % size) as u8)).collect();
        Regs::from_elem(self.shuffle(layout, &picks)[0], layout.registers as usize)
    }

    /// Stores a vector in the frame. Returns its address, and that of the lane which `index` names.
    /// An index that is out of range still stays within the slot.
    pub fn spill_for_index(&mut self, layout: Packed, regs: &[VReg], index: VReg) -> [Address; 2] {
        let size = layout.class.size().max(16);
        let start = Address::slot(self.f.frame.add_slot((size * layout.registers).into(), 16));
        for (offset, &reg) in (0..).step_by(size as usize).zip(regs) {
            self.at(layout.is_wide()).inst(Movups_xmmm128_xmm).mem(start.offset(offset)).read(reg).emit();
        }
        let lane = self.f.new_vreg(RegClass::Gpr32);
        self.f
            .inst(And_rm32_imm32)
            .modify(lane, index)
            .imm((layout.lanes.next_power_of_two() - 1).into())
            .emit();
        [start, start.indexed(lane, layout.lane_bytes as u8)]
    }

    pub fn load_vector(&mut self, layout: Packed, start: Address) -> Regs {
        let mut simd = self.at(layout.is_wide());
        let load = |index: u32| {
            let reg = simd.fresh();
            simd.inst(Movups_xmm_xmmm128)
                .def(reg)
                .mem(start.offset((index * layout.class.size()) as i32))
                .emit();
            reg
        };
        (0..layout.registers).map(load).collect()
    }

    /// The top bit of each lane, for up to 64 lanes. The bits above them hold anything.
    pub fn gather_signs(&mut self, mut layout: Packed, mut regs: Regs) -> VReg {
        if layout.lane_bytes == 2 {
            (regs, layout) = (self.resize(layout, regs, 1, Fill::Mask), self.relaid(layout, 1));
        }
        let (code, has_ymm_form) = match layout.lane_bytes {
            1 => (Pmovmskb_r32_xmm, self.has(Features::AVX2)),
            4 => (Movmskps_r32_xmm, true),
            _ => (Movmskpd_r32_xmm, true),
        };
        let wide = layout.is_wide() && has_ymm_form;
        let regs = if wide { regs } else { self.chunks(layout, &regs) };
        let (per_register, mut all) = (i64::from(layout.lanes) / regs.len() as i64, None);
        for &reg in regs.iter().rev() {
            let signs = self.at(wide).general(code, RegClass::Gpr32, reg, 0);
            all = Some(all.map_or(signs, |higher| {
                let [raised, both] = [(); 2].map(|()| self.f.new_vreg(RegClass::Gpr64));
                self.f.inst(Shl_rm64_imm8).modify(raised, higher).imm(per_register).emit();
                self.f.inst(Or_r64_rm64).modify(both, raised).read(signs).emit();
                both
            }));
        }
        all.expect("a vector has a register")
    }

    /// The mask with one lane for each bit of an integer.
    pub fn spread_bits(&mut self, layout: Packed, bits: VReg) -> Regs {
        let (source, size) = (self.vector_of(bits, layout.lanes / 8), layout.lane_bytes);
        let picks: Vec<Pick> =
            (0..layout.bytes()).map(|byte| Pick::Byte(source, (byte / size / 8) as u8)).collect();
        let copies = self.shuffle(layout, &picks);
        self.map(layout, true, [&copies], |simd, [copies]| {
            let own_bit = simd.pattern(|byte| 1 << (byte / size as usize % 8));
            let tested = simd.and(copies, own_bit);
            simd.binary(Pcmpeqb_xmm_xmmm128, tested, own_bit)
        })
    }
}
