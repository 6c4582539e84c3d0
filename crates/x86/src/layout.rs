//! How a value of a vector type is held in registers, which is also how it is passed and returned.

use trueline_ir::{Context, FloatKind, Type, TypeKind};

use crate::features::Features;
use crate::mir::RegClass;

/// A vector whose lanes lie side by side in vector registers, lowest first. Bytes past the last lane
/// hold anything.
///
/// Any other vector is held as the parts of each lane in turn, as LLVM passes it: one with a single
/// lane, with lanes of an odd type, or with an odd number of lanes that overflows one register.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Packed {
    /// The type of a lane. Lanes of `i1` make a mask, in which each is all zeros or all ones.
    pub element: Type,
    /// The width of a lane. A mask's lanes are as wide as it takes to fill 16 bytes.
    pub lane_bytes: u32,
    /// How many lanes there are.
    pub lanes: u32,
    /// The class of each register.
    pub class: RegClass,
    /// How many registers there are.
    pub registers: u32,
}

impl Packed {
    /// The layout of `ty`, if it is a vector that is packed.
    pub fn of(cx: &Context, ty: Type, features: Features) -> Option<Packed> {
        let vector = cx.as_vector(ty).filter(|vector| !vector.scalable && vector.len > 1)?;
        let (element, lanes) = (vector.element, vector.len);
        let lane_bytes = match cx.type_kind(element) {
            TypeKind::Int(1) if lanes.is_power_of_two() => (16 / lanes).max(1),
            TypeKind::Int(bits @ (8 | 16 | 32 | 64)) => bits / 8,
            TypeKind::Float(kind) if kind < FloatKind::X87 => kind.bits() / 8,
            TypeKind::Ptr { .. } => cx.store_size(element) as u32,
            _ => return None,
        };
        Packed::new(element, lane_bytes, lanes, features)
    }

    /// The layout of `lanes` lanes of `lane_bytes` bytes, if they can be packed.
    pub fn new(element: Type, lane_bytes: u32, lanes: u32, features: Features) -> Option<Packed> {
        let bytes = lane_bytes.checked_mul(lanes)?;
        let class = match bytes {
            0..=4 => RegClass::Vec32,
            5..=8 => RegClass::Vec64,
            17.. if features.contains(Features::AVX) => RegClass::Vec256,
            _ => RegClass::Vec128,
        };
        let registers = bytes.div_ceil(class.size());
        (registers == 1 || lanes.is_power_of_two()).then_some(Packed {
            element,
            lane_bytes,
            lanes,
            class,
            registers,
        })
    }

    /// Whether the lanes are of `i1`.
    pub fn is_mask(self) -> bool {
        self.element == Type::I1
    }

    /// Whether the registers are ymm.
    pub fn is_wide(self) -> bool {
        self.class == RegClass::Vec256
    }

    /// The bytes that the lanes take in the registers.
    pub fn bytes(self) -> u32 {
        self.lane_bytes * self.lanes
    }

    /// Whether the registers, each as wide as its class, hold just the bytes that the vector has in memory.
    pub fn mirrors_memory(self) -> bool {
        !self.is_mask() && self.bytes() == self.registers * self.class.size()
    }
}
