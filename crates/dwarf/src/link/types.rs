//! The entries of types, with their members and template parameters.

use gimli::constants::*;
use trueline_ir::metadata::*;

use super::Linker;
use super::attributes::flag;
use crate::tree::DieId;
use crate::{Operand, Place, expression};

pub(super) fn tag(number: u32) -> DwTag {
    DwTag(number as u16)
}

/// Whether a derived type is a part of each object of a class, and so belongs in its place among the others.
fn is_field(node: &DerivedType) -> bool {
    [DW_TAG_member, DW_TAG_inheritance].contains(&tag(node.tag)) && node.flags & flag::STATIC_MEMBER == 0
}

#[allow(non_upper_case_globals)]
impl Linker<'_> {
    pub(super) fn basic_type(&mut self, die: DieId, node: BasicType) {
        self.tree.begin(die, tag(node.tag));
        self.string(DW_AT_name, node.name);
        if tag(node.tag) != DW_TAG_unspecified_type {
            self.tree.nonzero(DW_AT_encoding, node.encoding);
            self.tree.unsigned(DW_AT_byte_size, self.cx.md_unsigned(node.size).unwrap_or(0).div_ceil(8));
            self.tree.nonzero(DW_AT_bit_size, node.data_size);
            self.flags(node.flags);
        }
        self.tree.end();
    }

    pub(super) fn fixed_point_type(&mut self, die: DieId, node: FixedPointType) {
        let scale = [DW_AT_binary_scale, DW_AT_decimal_scale].get(node.kind as usize);
        let small = scale.is_none().then(|| {
            let small = self.tree.begin_child(self.tree.root(self.tree.unit_of(die)), DW_TAG_constant);
            self.dynamic(DW_AT_GNU_numerator, node.numerator);
            self.dynamic(DW_AT_GNU_denominator, node.denominator);
            self.tree.end();
            small
        });
        self.tree.begin(die, tag(node.tag));
        self.string(DW_AT_name, node.name);
        self.tree.nonzero(DW_AT_encoding, node.encoding);
        self.size(node.size);
        scale.into_iter().for_each(|&scale| self.tree.signed(scale, node.factor.into()));
        small.into_iter().for_each(|small| self.tree.reference(DW_AT_small, small));
        self.tree.end();
    }

    pub(super) fn string_type(&mut self, die: DieId, node: StringType) {
        self.tree.begin(die, tag(node.tag));
        self.string(DW_AT_name, node.name);
        match node.string_length.non_null().or(node.string_length_expression.non_null()) {
            Some(length) => self.dynamic(DW_AT_string_length, length),
            None => self.size(node.size),
        }
        self.dynamic(DW_AT_data_location, node.string_location_expression);
        self.tree.nonzero(DW_AT_encoding, node.encoding);
        self.tree.end();
    }

    pub(super) fn derived_type(&mut self, die: DieId, node: DerivedType) {
        let tag = tag(node.tag);
        self.tree.begin(die, tag);
        self.string(DW_AT_name, node.name);
        self.refer(if tag == DW_TAG_friend { DW_AT_friend } else { DW_AT_type }, node.base_type);
        self.declared_at(node.file, node.line);
        self.alignment(node.align);
        self.flags(node.flags);
        match tag {
            _ if is_field(&node) => self.field_position(&node),
            DW_TAG_member | DW_TAG_variable => {
                self.tree.flag(DW_AT_external, true);
                self.tree.flag(DW_AT_declaration, node.flags & flag::FORWARD_DECLARATION == 0);
                if let Some(value) = node.extra_data.as_constant() {
                    self.constant(DW_AT_const_value, value, self.is_signed(node.base_type));
                }
            }
            DW_TAG_ptr_to_member_type => self.refer(DW_AT_containing_type, node.extra_data),
            DW_TAG_pointer_type | DW_TAG_reference_type | DW_TAG_rvalue_reference_type => {}
            _ => self.size(node.size),
        }
        if node.dwarf_address_space != ABSENT {
            self.tree.nonzero(DW_AT_address_class, node.dwarf_address_space);
        }
        self.tree.end();
        if tag == DW_TAG_template_alias {
            self.template_parameters(die, node.extra_data);
        }
    }

    fn field_position(&mut self, node: &DerivedType) {
        let Some(offset) = self.cx.md_unsigned(node.offset).or(node.offset.is_null().then_some(0)) else {
            return self.dynamic(DW_AT_data_bit_offset, node.offset);
        };
        if node.flags & flag::VIRTUAL != 0 {
            // The offset of a virtual base is in the vtable, this many bytes before its address point.
            self.expression(DW_AT_data_member_location, |out| {
                out.raw(&[DW_OP_dup.0, DW_OP_deref.0]);
                expression::constant(out, offset);
                out.raw(&[DW_OP_minus.0, DW_OP_deref.0, DW_OP_plus.0]);
            });
        } else if node.flags & flag::BIT_FIELD != 0 {
            self.dynamic(DW_AT_bit_size, node.size);
            self.tree.unsigned(DW_AT_data_bit_offset, offset);
        } else {
            self.tree.unsigned(DW_AT_data_member_location, offset / 8);
        }
    }

    pub(super) fn composite_type(&mut self, die: DieId, node: CompositeType) {
        let tag = tag(node.tag);
        let discriminant =
            self.cx.node_as::<DerivedType>(node.discriminator).filter(|_| tag == DW_TAG_variant_part);
        let discriminant_die = discriminant.map(|_| self.defer(node.discriminator, die));
        self.tree.begin(die, tag);
        self.string(DW_AT_name, node.name);
        self.refer(DW_AT_type, node.base_type);
        self.declared_at(node.file, node.line);
        self.flags(node.flags);
        self.refer(DW_AT_containing_type, node.vtable_holder);
        self.refer(DW_AT_specification, node.specification);
        match tag {
            DW_TAG_array_type => self.array_attributes(&node),
            DW_TAG_variant_part => {
                discriminant_die.into_iter().for_each(|die| self.tree.reference(DW_AT_discr, die))
            }
            _ if node.flags & flag::FORWARD_DECLARATION != 0 && tag != DW_TAG_enumeration_type => {}
            // An empty structure still has a size, or it would pass for a declaration.
            _ if node.size.is_null() || self.cx.md_unsigned(node.size) == Some(0) => {
                self.tree.unsigned(DW_AT_byte_size, 0u8);
            }
            _ => self.size(node.size),
        }
        self.alignment(node.align);
        self.tree.end();

        self.template_parameters(die, node.template_params);
        let is_signed = discriminant.is_some_and(|discriminant| self.is_signed(discriminant.base_type));
        for element in self.cx.tuple(node.elements) {
            match self.cx.node_as::<DerivedType>(element) {
                Some(member) if tag == DW_TAG_variant_part => self.variant(die, member, is_signed),
                _ => self.element(die, element),
            }
        }
    }

    fn array_attributes(&mut self, node: &CompositeType) {
        if node.flags & flag::VECTOR != 0 {
            self.size(node.size);
        }
        self.dynamic(DW_AT_data_location, node.data_location);
        self.dynamic(DW_AT_associated, node.associated);
        self.dynamic(DW_AT_allocated, node.allocated);
        self.dynamic(DW_AT_rank, node.rank);
        self.dynamic(DW_AT_bit_stride, node.bit_stride);
    }

    fn element(&mut self, parent: DieId, element: Md) {
        let Some(Node { kind, slots, .. }) = self.cx.node(element) else { return };
        match kind {
            NodeKind::Enumerator => {
                let node = Enumerator::from_slots(slots);
                self.tree.begin_child(parent, DW_TAG_enumerator);
                self.string(DW_AT_name, node.name);
                if let Some(value) = node.value.as_constant() {
                    self.constant(DW_AT_const_value, value, !node.is_unsigned);
                }
                self.tree.end();
            }
            NodeKind::Subrange => self.dimension(parent, DW_TAG_subrange_type, Subrange::from_slots(slots)),
            // Its fields are those of a subrange.
            NodeKind::GenericSubrange => {
                self.dimension(parent, DW_TAG_generic_subrange, Subrange::from_slots(slots))
            }
            NodeKind::SubrangeType => _ = self.defer(element, parent),
            NodeKind::CompositeType if tag(CompositeType::from_slots(slots).tag) == DW_TAG_variant_part => {
                self.defer(element, parent);
            }
            NodeKind::DerivedType => {
                let node = DerivedType::from_slots(slots);
                if is_field(&node) || tag(node.tag) == DW_TAG_friend {
                    let die = self.tree.reserve(parent);
                    self.derived_type(die, node);
                } else {
                    self.die(element, self.tree.unit_of(parent));
                }
            }
            _ => _ = self.die(element, self.tree.unit_of(parent)),
        }
    }

    /// One case of a variant part. It is the default if its member gives no value of the discriminant.
    fn variant(&mut self, part: DieId, member: DerivedType, is_signed: bool) {
        let variant = self.tree.begin_child(part, DW_TAG_variant);
        if let Some(value) = member.extra_data.as_constant() {
            // gdb does not read a signed form here, and cuts any other to the size of the discriminant.
            match self.cx.as_signed(value).filter(|_| is_signed) {
                Some(value) => self.tree.attribute(DW_AT_discr_value, DW_FORM_data8).u64(value as u64),
                None => self.constant(DW_AT_discr_value, value, false),
            }
        }
        self.tree.end();
        let die = self.tree.reserve(variant);
        self.derived_type(die, member);
    }

    fn dimension(&mut self, array: DieId, tag: DwTag, node: Subrange) {
        self.tree.begin_child(array, tag);
        if node.count.as_constant().and_then(|count| self.cx.as_signed(count)) != Some(-1) {
            self.dynamic(DW_AT_count, node.count);
        }
        self.bounds(node.lower_bound, node.upper_bound);
        self.dynamic(DW_AT_byte_stride, node.stride);
        self.tree.end();
    }

    fn bounds(&mut self, lower: Md, upper: Md) {
        self.dynamic(DW_AT_lower_bound, lower);
        self.dynamic(DW_AT_upper_bound, upper);
    }

    pub(super) fn subrange_type(&mut self, die: DieId, node: SubrangeType) {
        self.tree.begin(die, DW_TAG_subrange_type);
        self.string(DW_AT_name, node.name);
        self.refer(DW_AT_type, node.base_type);
        self.declared_at(node.file, node.line);
        self.size(node.size);
        self.alignment(node.align);
        self.flags(node.flags);
        self.bounds(node.lower_bound, node.upper_bound);
        self.dynamic(DW_AT_bit_stride, node.stride);
        self.dynamic(DW_AT_GNU_bias, node.bias);
        self.tree.end();
    }

    pub(super) fn subroutine_type(&mut self, die: DieId, node: SubroutineType) {
        // In C, `int f()` has only the unspecified parameter.
        let is_prototyped = !self.cx.tuple(node.types).skip(1).map(Md::is_null).eq([true]);
        self.tree.begin(die, DW_TAG_subroutine_type);
        self.result_and_convention(&node);
        self.flags(node.flags | if is_prototyped { flag::PROTOTYPED } else { 0 });
        self.tree.end();
        self.parameter_types(die, &node);
    }

    pub(super) fn result_and_convention(&mut self, signature: &SubroutineType) {
        self.refer(DW_AT_type, self.cx.tuple(signature.types).next().unwrap_or_default());
        if signature.cc != DW_CC_normal.0.into() {
            self.tree.nonzero(DW_AT_calling_convention, signature.cc);
        }
    }

    /// Adds a nameless parameter for each in a signature.
    pub(super) fn parameter_types(&mut self, parent: DieId, signature: &SubroutineType) {
        for ty in self.cx.tuple(signature.types).skip(1) {
            let tag = if ty.is_null() { DW_TAG_unspecified_parameters } else { DW_TAG_formal_parameter };
            self.tree.begin_child(parent, tag);
            self.refer(DW_AT_type, ty);
            self.flags(self.cx.node_as::<DerivedType>(ty).map_or(0, |ty| ty.flags & flag::ARTIFICIAL));
            self.tree.end();
        }
    }

    pub(super) fn template_parameters(&mut self, parent: DieId, list: Md) {
        for parameter in self.cx.tuple(list) {
            if let Some(NodeKind::TemplateTypeParameter | NodeKind::TemplateValueParameter) =
                self.cx.node_kind(parameter)
            {
                self.defer(parameter, parent);
            }
        }
    }

    pub(super) fn template_type(&mut self, die: DieId, node: TemplateTypeParameter) {
        self.tree.begin(die, DW_TAG_template_type_parameter);
        self.string(DW_AT_name, node.name);
        self.refer(DW_AT_type, node.ty);
        self.tree.flag(DW_AT_default_value, node.defaulted && self.version >= 5);
        self.tree.end();
    }

    pub(super) fn template_value(&mut self, die: DieId, node: TemplateValueParameter) {
        self.tree.begin(die, tag(node.tag));
        self.string(DW_AT_name, node.name);
        self.refer(DW_AT_type, node.ty);
        self.tree.flag(DW_AT_default_value, node.defaulted && self.version >= 5);
        if let Some(template) = node.value.as_string() {
            self.string(DW_AT_GNU_template_name, template);
        } else if let Some(value) = node.value.as_constant() {
            match value.as_global().filter(|&global| (self.is_emitted)(global)) {
                Some(global) => {
                    self.place(DW_AT_location, &Place::value(Operand::Global { global, offset: 0 }))
                }
                None => self.constant(DW_AT_const_value, value, self.is_signed(node.ty)),
            }
        }
        self.tree.end();
        // A pack holds further parameters.
        self.template_parameters(die, node.value);
    }
}
