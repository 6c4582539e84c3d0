//! `memcpy`, `memmove` and `memset`: a few moves where the size is small and known, else a call.

use smallvec::SmallVec;
use trueline_ir::{Intrinsic, Value};

use super::Selector;
use super::shapes::{Sse, is_native_width};
use crate::features::Features;
use crate::mir::{Address, Code, InstFlags, PReg, RegClass, RegSet, Segment, VReg};

/// The most moves that stand in for a call, and the most where size matters.
const MAX_MOVES: u64 = 8;
const MAX_MOVES_FOR_SIZE: u64 = 3;

/// The offset and the size in bytes of each move.
type Moves = SmallVec<[(i32, u32); 8]>;

impl Selector<'_> {
    pub(super) fn select_memory_intrinsic(&mut self, intrinsic: Intrinsic, [to, from, size]: [Value; 3]) {
        let fills = matches!(intrinsic, Intrinsic::Memset | Intrinsic::MemsetInline);
        let to = self.address(to);
        if let Some(moves) = self.unsigned(size).and_then(|size| self.moves(size)) {
            if fills {
                return self.fill_by_moves(to, from, &moves);
            }
            let from = self.address(from);
            return self.copy_by_moves(to, from, &moves, intrinsic == Intrinsic::Memmove);
        }
        let from = if fills { self.zero_extended(from) } else { self.flat_pointer(from) };
        let (to, size) = (self.flat_address(to), self.zero_extended(size));
        let (string_code, source) = match intrinsic {
            Intrinsic::MemcpyInline => (Code::Movsb_m8_m8, PReg::RSI),
            Intrinsic::MemsetInline => (Code::Stosb_m8_AL, PReg::RAX),
            _ => return self.call_library(intrinsic.keyword(), &[to, from, size], InstFlags::empty()),
        };
        let repeated = self.f.inst(string_code).flags(InstFlags::REP).read_fixed(to, PReg::RDI);
        let repeated = repeated.read_fixed(from, source).read_fixed(size, PReg::RCX);
        repeated.clobber(RegSet::of(&[PReg::RDI, PReg::RSI, PReg::RCX])).emit();
    }

    /// Copies between places that do not overlap.
    pub(super) fn copy(&mut self, to: Address, from: Address, size: u64) {
        match self.moves(size) {
            Some(moves) => self.copy_by_moves(to, from, &moves, false),
            None => {
                let arguments = [self.flat_address(to), self.flat_address(from), self.f.int(size as i64)];
                self.call_library("memcpy", &arguments, InstFlags::empty());
            }
        }
    }

    pub(super) fn fill(&mut self, to: Address, byte: Value, size: u64) {
        match self.moves(size) {
            Some(moves) => self.fill_by_moves(to, byte, &moves),
            None => {
                let arguments = [self.flat_address(to), self.zero_extended(byte), self.f.int(size as i64)];
                self.call_library("memset", &arguments, InstFlags::empty());
            }
        }
    }

    fn flat_pointer(&mut self, pointer: Value) -> VReg {
        let address = self.address(pointer);
        self.flat_address(address)
    }

    fn flat_address(&mut self, address: Address) -> VReg {
        if address.segment != Segment::None {
            self.unsupported("a large block of memory in the `fs` or `gs` segment");
        }
        self.address_value(address)
    }

    /// The widest moves that cover `size` bytes, the last of which may overlap the one before it.
    fn moves(&self, size: u64) -> Option<Moves> {
        let widest = match self.may_use_vectors() {
            true if self.has(Features::AVX2) => 32,
            true => 16,
            false => 8,
        };
        if size > widest * if self.f.optimize_for_size { MAX_MOVES_FOR_SIZE } else { MAX_MOVES } {
            return None;
        }
        let (size, width) = (size as u32, 1 << size.clamp(1, widest).ilog2());
        let mut moves: Moves = (0..size / width).map(|index| ((index * width) as i32, width)).collect();
        if size % width != 0 {
            let last = (size % width).next_power_of_two();
            moves.push(((size - last) as i32, last));
        }
        Some(moves)
    }

    fn copy_by_moves(&mut self, to: Address, from: Address, moves: &[(i32, u32)], may_overlap: bool) {
        // Even `memcpy` may be given one place twice, for which any order will do.
        for group in moves.chunks(if may_overlap { moves.len().max(1) } else { 2 }) {
            let load = |&(offset, size): &(i32, u32)| match vector_class(size) {
                Some(class) => self.unary(class.load(self.f.has_avx), class, from.offset(offset)),
                None => self.load_integer(8 * size, from.offset(offset)),
            };
            let values: SmallVec<[VReg; 8]> = group.iter().map(load).collect();
            for (&(offset, size), value) in group.iter().zip(values) {
                self.store_move(to.offset(offset), size, value);
            }
        }
    }

    fn store_move(&mut self, to: Address, size: u32, value: VReg) {
        match vector_class(size) {
            Some(class) => self.store_register(class, to, value),
            None => self.store_integer(8 * size, to, value),
        }
    }

    fn fill_by_moves(&mut self, to: Address, byte: Value, moves: &[(i32, u32)]) {
        const EACH_BYTE: i64 = i64::from_ne_bytes([1; 8]);
        let widest = moves.first().and_then(|&(_, size)| vector_class(size));
        let constant = self.unsigned(byte);
        let word = match constant {
            Some(byte) => self.f.int(EACH_BYTE.wrapping_mul(byte as i64)),
            None => {
                let byte = self.zero_extended(byte);
                self.multiply(RegClass::Gpr64, byte, EACH_BYTE)
            }
        };
        let vector = widest.map(|class| match constant {
            Some(byte) => self.f.vector_constant(class, &[byte as u8; 32][..class.size() as usize]),
            None => self.broadcast(class, word),
        });
        for &(offset, size) in moves {
            match (constant, vector) {
                (_, Some(vector)) if !is_native_width(8 * size) => {
                    self.store_move(to.offset(offset), size, vector)
                }
                (Some(byte), _) => {
                    self.store_constant(8 * size, to.offset(offset), EACH_BYTE.wrapping_mul(byte as i64))
                }
                _ => self.store_move(to.offset(offset), size, word),
            }
        }
    }

    fn broadcast(&mut self, class: RegClass, word: VReg) -> VReg {
        let low = self.move_to_vector(RegClass::Vec64, word);
        if class == RegClass::Vec256 {
            return self.unary(Code::VEX_Vpbroadcastq_ymm_xmmm64, class, low);
        }
        self.sse(Sse(Code::Punpcklqdq_xmm_xmmm128, Code::VEX_Vpunpcklqdq_xmm_xmm_xmmm128), class, low, low)
    }
}

fn vector_class(size: u32) -> Option<RegClass> {
    (size >= 16).then(|| RegClass::Vec128.resized(size.into()))
}
