//! Writes the type table.

use trueline_ir::{FloatKind, Str, Type, TypeKind};

use super::ids::Ids;
use crate::bitcode::codes::ty as code;
use crate::bitcode::stream::BlockWriter;

pub fn write(out: &mut BlockWriter, ids: &Ids) {
    out.record(code::NUMENTRY, &[ids.types.all().len() as u64]);
    for &ty in ids.types.all() {
        let (code, name, fields) = type_record(ids, ty);
        if !name.is_empty() {
            out.record(code::STRUCT_NAME, ids.cx.bytes(name));
        }
        out.record(code, &fields);
    }
}

fn type_record(ids: &Ids, ty: Type) -> (u32, Str, Vec<u64>) {
    let then_types = |head: &[u64], types: &[Type]| -> Vec<u64> {
        head.iter().copied().chain(types.iter().map(|&ty| ids.types.id(ty))).collect()
    };
    let (code, fields) = match ids.cx.type_kind(ty) {
        TypeKind::Void => (code::VOID, vec![]),
        TypeKind::Label => (code::LABEL, vec![]),
        TypeKind::Metadata => (code::METADATA, vec![]),
        TypeKind::Token => (code::TOKEN, vec![]),
        TypeKind::X86Amx => (code::X86_AMX, vec![]),
        TypeKind::Float(kind) => (float_code(kind), vec![]),
        TypeKind::Int(bits) => (code::INTEGER, vec![bits.into()]),
        TypeKind::Ptr { address_space } => (code::OPAQUE_POINTER, vec![address_space.into()]),
        TypeKind::Array { len, element } => (code::ARRAY, then_types(&[len], &[element])),
        TypeKind::Vector(vector) => {
            (code::VECTOR, vec![vector.len.into(), ids.types.id(vector.element), vector.scalable.into()])
        }
        TypeKind::Function(function) => (
            code::FUNCTION,
            then_types(&[function.variadic.into(), ids.types.id(function.result)], &function.params),
        ),
        TypeKind::Struct(structure) => {
            let code = match structure.name {
                None => code::STRUCT_ANON,
                Some(_) if structure.is_opaque() => code::OPAQUE,
                Some(_) => code::STRUCT_NAMED,
            };
            let fields = then_types(&[structure.is_packed().into()], structure.fields());
            return (code, structure.name.unwrap_or_default(), fields);
        }
        TypeKind::Target(target) => {
            let mut fields = then_types(&[target.types.len() as u64], &target.types);
            fields.extend(target.integers.iter().map(|&integer| u64::from(integer)));
            return (code::TARGET_TYPE, target.name, fields);
        }
    };
    (code, Str::EMPTY, fields)
}

fn float_code(kind: FloatKind) -> u32 {
    match kind {
        FloatKind::Half => code::HALF,
        FloatKind::BFloat => code::BFLOAT,
        FloatKind::Single => code::FLOAT,
        FloatKind::Double => code::DOUBLE,
        FloatKind::X87 => code::X86_FP80,
        FloatKind::Quad => code::FP128,
        FloatKind::PpcDoubleDouble => code::PPC_FP128,
    }
}
