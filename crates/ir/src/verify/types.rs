//! What may be done with a type.

use super::{Check, Checker};
use crate::{Context, Type, TypeKind};

bitflags::bitflags! {
    /// What a type holds that limits its use.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub(super) struct Facts: u8 {
        const UNSIZED = 1;
        const SCALABLE = 2;
        /// A struct that holds a scalable vector, and so has no fixed field offsets.
        const SCALABLE_STRUCT = 4;
        const NOT_IN_GLOBALS = 8;
        const NOT_ON_STACK = 16;
    }
}

impl Checker<'_> {
    #[inline]
    pub(super) fn facts(&mut self, ty: Type) -> Facts {
        if ty.is_ptr() || ty.is_int() || ty.is_float() { Facts::empty() } else { self.compound_facts(ty) }
    }

    #[inline]
    pub(super) fn require_sized(&mut self, ty: Type, user: &str) -> Check {
        let is_sized = !self.facts(ty).contains(Facts::UNSIZED);
        require!(is_sized, "{user} needs a type with a size, not {}", self.cx.type_name(ty));
        Ok(())
    }

    fn compound_facts(&mut self, ty: Type) -> Facts {
        if let Some(&facts) = self.type_facts.get(&ty) {
            return facts;
        }
        let cx = self.cx;
        let facts = match cx.type_kind(ty) {
            TypeKind::Array { element, .. } => self.facts(element),
            TypeKind::Vector(vector) if vector.scalable => Facts::SCALABLE | self.facts(vector.element),
            TypeKind::Vector(vector) => self.facts(vector.element),
            TypeKind::Struct(structure) if !structure.is_opaque() => self.struct_facts(structure.fields()),
            TypeKind::Target(target) => target_facts(cx.bytes(target.name)),
            TypeKind::X86Amx => Facts::NOT_IN_GLOBALS,
            _ => Facts::UNSIZED,
        };
        self.type_facts.insert(ty, facts);
        facts
    }

    fn struct_facts(&mut self, fields: &[Type]) -> Facts {
        let mut facts = fields.iter().fold(Facts::empty(), |facts, &field| facts | self.facts(field));
        if facts.contains(Facts::SCALABLE) {
            facts |= Facts::SCALABLE_STRUCT;
            if !fields.iter().all(|&field| field == fields[0] && self.cx.as_vector(field).is_some()) {
                facts |= Facts::UNSIZED;
            }
        }
        facts
    }
}

/// Each target defines the properties of its own extension types.
fn target_facts(name: &[u8]) -> Facts {
    match name {
        b"aarch64.svcount" | b"riscv.vector.tuple" => Facts::SCALABLE | Facts::NOT_IN_GLOBALS,
        b"amdgcn.named.barrier" => Facts::NOT_ON_STACK,
        b"llvm.test.vectorelement" => Facts::NOT_IN_GLOBALS,
        _ if name.starts_with(b"spirv.") || name.starts_with(b"dx.") => Facts::empty(),
        _ => Facts::UNSIZED | Facts::NOT_IN_GLOBALS | Facts::NOT_ON_STACK,
    }
}

/// Whether an instruction can compute a value of this type.
#[inline]
pub(super) fn is_value_type(cx: &Context, ty: Type) -> bool {
    !matches!(ty, Type::VOID | Type::LABEL | Type::METADATA) && cx.as_function(ty).is_none()
}

/// Whether both are scalars, or both vectors of one length.
#[inline]
pub(super) fn same_shape(cx: &Context, a: Type, b: Type) -> bool {
    let shape = |ty| cx.as_vector(ty).map(|vector| (vector.len, vector.scalable));
    shape(a) == shape(b)
}

/// Whether `mask` has one `i1` for each lane of `ty`.
#[inline]
pub(super) fn is_mask_for(cx: &Context, mask: Type, ty: Type) -> bool {
    cx.scalar_type(mask) == Type::I1 && same_shape(cx, mask, ty)
}
