//! Where the record of each kind of debug-info node keeps each of its fields.
//!
//! A record starts with a header, whose lowest bit says `distinct` and whose other bits tell versions apart.

use std::sync::LazyLock;

use trueline_ir::metadata::{FieldType, NodeKind};

use super::codes::metadata as code;

/// Code, kind, the header that LLVM 22 writes, and the fields by their labels in the text form; in order of kind.
///
/// Older versions leave out fields after `|`. `-` is a field that the table does not describe, and `^` marks
/// one that is bit 1 of the header.
#[rustfmt::skip]
const RECORDS: &[(u32, NodeKind, u64, &str)] = &[
    (code::LOCATION, NodeKind::LocationNode, 0, "line column scope inlinedAt | isImplicitCode atomGroup atomRank"),
    (code::ASSIGN_ID, NodeKind::AssignId, 0, ""),
    (code::GENERIC_DEBUG, NodeKind::GenericNode, 0, "tag - header"),
    (code::FILE, NodeKind::File, 0, "filename directory | checksumkind checksum source"),
    (code::COMPILE_UNIT, NodeKind::CompileUnit, 0,
        "- file producer isOptimized flags runtimeVersion splitDebugFilename emissionKind enums retainedTypes - \
         globals imports | dwoId macros splitDebugInlining debugInfoForProfiling nameTableKind rangesBaseAddress \
         sysroot sdk sourceLanguageVersion"),
    (code::BASIC_TYPE, NodeKind::BasicType, 2, "tag name size align encoding | flags num_extra_inhabitants dataSize"),
    (code::FIXED_POINT_TYPE, NodeKind::FixedPointType, 2, "tag name size align encoding flags kind factor"),
    (code::STRING_TYPE, NodeKind::StringType, 2,
        "tag name stringLength stringLengthExpression stringLocationExpression size align encoding"),
    (code::DERIVED_TYPE, NodeKind::DerivedType, 2,
        "tag name file line scope baseType size align offset flags extraData | dwarfAddressSpace annotations -"),
    (code::COMPOSITE_TYPE, NodeKind::CompositeType, 6,
        "tag name file line scope baseType size align offset flags elements runtimeLang vtableHolder \
         templateParams identifier | discriminator dataLocation associated allocated rank annotations \
         num_extra_inhabitants specification enumKind bitStride"),
    (code::SUBROUTINE_TYPE, NodeKind::SubroutineType, 2, "flags types | cc"),
    (code::SUBRANGE_TYPE, NodeKind::SubrangeType, 2,
        "name file line scope size align flags baseType lowerBound upperBound stride bias"),
    (code::SUBRANGE, NodeKind::Subrange, 4, "count lowerBound upperBound stride"),
    (code::GENERIC_SUBRANGE, NodeKind::GenericSubrange, 0, "count lowerBound upperBound stride"),
    (code::ENUMERATOR, NodeKind::Enumerator, 4, "^isUnsigned - name"),
    (code::SUBPROGRAM, NodeKind::Subprogram, 6,
        "scope name linkageName file line type scopeLine containingType spFlags virtualIndex flags unit \
         templateParams declaration retainedNodes | thisAdjustment thrownTypes annotations targetFuncName \
         keyInstructions"),
    (code::LEXICAL_BLOCK, NodeKind::LexicalBlock, 0, "scope file line column"),
    (code::LEXICAL_BLOCK_FILE, NodeKind::LexicalBlockFile, 0, "scope file discriminator"),
    (code::NAMESPACE, NodeKind::Namespace, 0, "^exportSymbols scope name"),
    (code::COMMON_BLOCK, NodeKind::CommonBlock, 0, "scope declaration name file line"),
    (code::MODULE, NodeKind::SourceModule, 0, "file scope name configMacros includePath apinotes line | isDecl"),
    (code::TEMPLATE_TYPE, NodeKind::TemplateTypeParameter, 0, "name type | defaulted"),
    (code::TEMPLATE_VALUE, NodeKind::TemplateValueParameter, 0, "tag name type defaulted value"),
    (code::GLOBAL_VAR, NodeKind::GlobalVariable, 4,
        "scope name linkageName file line type isLocal isDefinition declaration templateParams align | annotations"),
    (code::GLOBAL_VAR_EXPR, NodeKind::GlobalVariableExpression, 0, "var expr"),
    (code::LOCAL_VAR, NodeKind::LocalVariable, 2, "scope name file line type arg flags align | annotations"),
    (code::LABEL, NodeKind::Label, 0, "^isArtificial scope name file line | column coroSuspendIdx"),
    (code::OBJC_PROPERTY, NodeKind::ObjCProperty, 0, "name file line setter getter attributes type"),
    (code::IMPORTED_ENTITY, NodeKind::ImportedEntity, 0, "tag scope entity line name | file elements"),
    (code::MACRO, NodeKind::Macro, 0, "type line name value"),
    (code::MACRO_FILE, NodeKind::MacroFile, 0, "type line file nodes"),
];

/// The header of an expression's record, which holds its version.
pub const EXPRESSION_HEADER: u64 = 3 << 1;

/// The parts of a derived type's last field, each with its lowest bit and its width.
pub const PTR_AUTH_FIELDS: [(&str, u32, u32); 5] = [
    ("ptrAuthKey", 0, 4),
    ("ptrAuthIsAddressDiscriminated", 4, 1),
    ("ptrAuthExtraDiscriminator", 5, 16),
    ("ptrAuthIsaPointer", 21, 1),
    ("ptrAuthAuthenticatesNullValues", 22, 1),
];

/// How a slot of a node becomes a field of its record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    /// One more than the id of some metadata, or zero for null.
    Reference,
    /// The id of some metadata.
    Id,
    /// A reference, or before LLVM 21 a number of bits.
    Size,
    Unsigned,
    /// Sign-extended to 64 bits.
    Signed,
    /// All ones when absent.
    Optional,
    /// One more than the number, or zero when absent.
    Biased,
    /// A number that the node holds as a constant, or as null for zero.
    Wide,
    /// Unused, or left to code that knows the kind.
    Other,
}

/// One field of a record.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    pub codec: Codec,
    pub slot: u8,
}

/// The record of one kind of node.
pub struct NodeLayout {
    pub code: u32,
    pub kind: NodeKind,
    pub header: u64,
    /// The bit of the header which says that sizes are references.
    pub size_bit: u64,
    /// The slot that bit 1 of the header holds.
    pub header_slot: Option<usize>,
    /// The fields after the header.
    pub parts: Vec<Part>,
    /// How many of them every version has.
    pub required: usize,
    /// The slots of a node before any field is read.
    pub defaults: Box<[u32]>,
}

static LAYOUTS: LazyLock<Vec<NodeLayout>> = LazyLock::new(|| RECORDS.iter().map(NodeLayout::new).collect());

/// The index in [`RECORDS`] of each code, or one that is out of bounds.
const INDEX_OF_CODE: [u8; 64] = {
    let (mut indices, mut index) = ([u8::MAX; 64], 0);
    while index < RECORDS.len() {
        indices[RECORDS[index].0 as usize] = index as u8;
        index += 1;
    }
    indices
};

impl NodeLayout {
    #[inline]
    pub fn of_code(code: u32) -> Option<&'static Self> {
        LAYOUTS.get(usize::from(*INDEX_OF_CODE.get(code as usize)?))
    }

    /// `None` for a tuple.
    pub fn of_kind(kind: NodeKind) -> Option<&'static Self> {
        LAYOUTS.get((kind as usize).checked_sub(1)?)
    }

    fn new(&(code, kind, header, labels): &(u32, NodeKind, u64, &str)) -> Self {
        let (mut parts, mut required, mut header_slot) = (Vec::new(), None, None);
        for label in labels.split_whitespace() {
            match (label, label.strip_prefix('^')) {
                ("|", _) => required = Some(parts.len()),
                ("-", _) => parts.push(Part { codec: Codec::Other, slot: 0 }),
                (_, Some(label)) => header_slot = Some(slot_of(kind, label)),
                (_, None) => parts.push(Part::new(kind, label)),
            }
        }
        let has_size = parts.iter().any(|part| part.codec == Codec::Size);
        let size_bit = if has_size { 1 << header.ilog2() } else { 0 };
        let defaults = kind.fields().iter().map(|field| field.default.unwrap_or(0)).collect();
        Self {
            code,
            kind,
            header,
            size_bit,
            header_slot,
            required: required.unwrap_or(parts.len()),
            parts,
            defaults,
        }
    }
}

impl Part {
    fn new(kind: NodeKind, label: &str) -> Self {
        let slot = slot_of(kind, label);
        let codec = match kind.fields()[slot].ty {
            FieldType::Node if (kind, label) == (NodeKind::LocationNode, "scope") => Codec::Id,
            FieldType::UnsignedOrNode => Codec::Size,
            FieldType::WideInt => Codec::Wide,
            FieldType::Signed => Codec::Signed,
            FieldType::OptionalUnsigned if kind == NodeKind::DerivedType => Codec::Biased,
            FieldType::OptionalUnsigned => Codec::Optional,
            ty if ty.is_reference() => Codec::Reference,
            _ => Codec::Unsigned,
        };
        Self { codec, slot: slot as u8 }
    }
}

/// The slot of the field that the text form calls `label`.
pub fn slot_of(kind: NodeKind, label: &str) -> usize {
    kind.fields().iter().position(|field| field.name == label).expect("the kind has this field")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_node_has_a_record() {
        for &kind in NodeKind::DEBUG {
            let layout = NodeLayout::of_kind(kind).unwrap();
            assert_eq!(NodeLayout::of_code(layout.code).unwrap().kind, kind);
        }
    }
}
