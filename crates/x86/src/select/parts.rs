//! How a value is divided among registers.
//!
//! An aggregate is the parts of its members in turn. A wide integer is 64-bit limbs, lowest first. An
//! `x86_fp80` is two general registers, which hold its significand and its sign and exponent.

use smallvec::SmallVec;
use trueline_ir::{FloatKind, Inst, Type, TypeKind, Value};

use super::{Refusal, Selector};
use crate::layout::Packed;
use crate::mir::RegClass;

/// The most registers that one value may take. Each operation on it costs time for all of them.
const MAX_PARTS: usize = 4096;

/// One register's share of a value.
#[derive(Clone, Copy)]
pub(super) struct Part {
    pub class: RegClass,
    pub kind: PartKind,
    /// Where it is in memory, for a type whose registers mirror its memory.
    pub offset: i32,
    /// How many of the register's bits count.
    pub bits: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PartKind {
    Integer,
    Float,
    Vector,
    X87Significand,
    X87Exponent,
}

pub(super) type Layout = SmallVec<[Part; 2]>;

/// The class of a general register that holds so many bits.
pub(super) fn integer_class(bits: u32) -> RegClass {
    if bits > 32 { RegClass::Gpr64 } else { RegClass::Gpr32 }
}

/// The class of a scalar that takes one register.
#[inline]
pub(super) fn scalar_class(ty: Type) -> Option<RegClass> {
    match super::word_bits(ty) {
        Some(bits) => Some(integer_class(bits)),
        None => match ty.float_kind()? {
            FloatKind::Half | FloatKind::BFloat | FloatKind::Single => Some(RegClass::Vec32),
            FloatKind::Double => Some(RegClass::Vec64),
            FloatKind::Quad => Some(RegClass::Vec128),
            FloatKind::X87 | FloatKind::PpcDoubleDouble => None,
        },
    }
}

impl Selector<'_> {
    /// The parts of a type that has passed [`Self::check_type`].
    pub(super) fn layout(&self, ty: Type) -> Layout {
        let mut layout = Layout::new();
        let outcome = self.append_parts(ty, 0, &mut layout);
        debug_assert!(outcome.is_ok(), "an unchecked type");
        layout
    }

    /// Refuses a type that registers cannot hold.
    #[inline]
    pub(super) fn check_type(&mut self, inst: Option<Inst>, ty: Type) {
        if ty == Type::PTR || ty == Type::VOID || ty.int_bits().is_some_and(|bits| bits <= 128) {
            return;
        }
        if let Err(what) = self.append_parts(ty, 0, &mut Layout::new()) {
            self.refusal.get_or_insert(Refusal { inst, what });
        }
    }

    fn append_parts(&self, ty: Type, offset: u64, layout: &mut Layout) -> Result<(), String> {
        let cx = self.cx;
        let mut push = |class, kind, distance: u32, bits| {
            let offset = offset.saturating_add(distance.into());
            if layout.len() == MAX_PARTS || offset >= 1 << 24 {
                return Err(format!("a value that needs more than {MAX_PARTS} registers"));
            }
            layout.push(Part { class, kind, offset: offset as i32, bits });
            Ok(())
        };
        match (cx.type_kind(ty), scalar_class(ty)) {
            (TypeKind::Void | TypeKind::Label | TypeKind::Metadata | TypeKind::Token, _) => Ok(()),
            (TypeKind::Int(bits), _) => (0..bits).step_by(64).try_for_each(|below| {
                let bits = (bits - below).min(64);
                let class = if below == 0 { integer_class(bits) } else { RegClass::Gpr64 };
                push(class, PartKind::Integer, below / 8, bits)
            }),
            (TypeKind::Ptr { .. }, _) if cx.bit_size(ty) == 64 => {
                push(RegClass::Gpr64, PartKind::Integer, 0, 64)
            }
            (TypeKind::Float(kind), Some(class)) => push(class, PartKind::Float, 0, kind.bits()),
            (TypeKind::Float(FloatKind::X87), _) => {
                push(RegClass::Gpr64, PartKind::X87Significand, 0, 64)?;
                push(RegClass::Gpr32, PartKind::X87Exponent, 8, 16)
            }
            (TypeKind::Vector(vector), _) if !vector.scalable => match Packed::of(cx, ty, self.features) {
                Some(packed @ Packed { class, registers, .. }) => {
                    // A mask's registers are larger than its memory, and must not reach into the next member.
                    let stride = if packed.is_mask() { 0 } else { class.size() };
                    (0..registers)
                        .try_for_each(|index| push(class, PartKind::Vector, index * stride, 8 * class.size()))
                }
                None => (0..vector.len).try_for_each(|_| self.append_parts(vector.element, offset, layout)),
            },
            (TypeKind::Array { .. } | TypeKind::Struct(_), _) if cx.alloc_size(ty) == 0 => Ok(()),
            (TypeKind::Array { .. } | TypeKind::Struct(_), _) => (0..cx.member_count(ty).unwrap_or(0))
                .filter_map(|index| cx.member_at(ty, index))
                .try_for_each(|(distance, member)| {
                    self.append_parts(member, offset.saturating_add(distance), layout)
                }),
            _ => Err(format!("the type `{}`", cx.type_name(ty))),
        }
    }

    pub(super) fn select_extract_value(&mut self, inst: Inst) {
        let (&aggregate, indices) = self.func.operands(inst).split_first().expect("an aggregate comes first");
        let (start, count) =
            (self.first_part_of(aggregate, indices), self.layout(self.func.result_type(inst)).len());
        let parts = self.parts(aggregate);
        self.define_parts(inst, &parts[start..start + count]);
    }

    pub(super) fn select_insert_value(&mut self, inst: Inst) {
        let [aggregate, member] = self.func.operand_array(inst);
        let start = self.first_part_of(aggregate, &self.func.operands(inst)[2..]);
        let (mut parts, member) = (self.parts(aggregate), self.parts(member));
        parts[start..start + member.len()].copy_from_slice(&member);
        self.define_parts(inst, &parts);
    }

    /// How many of an aggregate's parts come before the member that `indices` lead to.
    fn first_part_of(&self, aggregate: Value, indices: &[Value]) -> usize {
        let ty = self.type_of(aggregate);
        let (offset, _) = indices.iter().fold((0, ty), |(offset, ty), &index| {
            let member = self.unsigned(index).and_then(|index| self.cx.member_at(ty, index));
            member.map(|(distance, member)| (offset + distance, member)).expect("a verified index")
        });
        self.layout(ty).partition_point(|part| (part.offset as u64) < offset)
    }
}
