//! Reads the type table. A type comes after those that it is made of, so none can contain itself.

use rustc_hash::FxHashSet;
use trueline_ir::{Context, FloatKind, Str, TargetType, Type, TypeKind, VectorType};

use super::fields::{Fields, address_space, integer_type};
use super::tables::look_up;
use crate::MAX_NESTING;
use crate::bitcode::codes::ty as code;
use crate::bitcode::error::{Result, corrupt, unsupported};
use crate::bitcode::stream::{BlockReader, FieldBuffer};

/// The module's types by id.
#[derive(Default)]
pub struct TypeTable(Vec<Type>);

impl TypeTable {
    #[inline]
    pub fn get(&self, id: u64) -> Result<Type> {
        look_up(&self.0, id, "type")
    }

    pub fn read(cx: &Context, mut block: BlockReader) -> Result<Self> {
        let mut reader = TypeReader { cx, types: Vec::new(), depths: Vec::new(), depth: 0, name: Str::EMPTY };
        let (mut buffer, mut struct_names) = (FieldBuffer::default(), FxHashSet::default());
        while let Some(code) = block.next_record(&mut buffer)? {
            let mut fields = Fields::new(&buffer);
            match code {
                code::NUMENTRY => continue,
                code::STRUCT_NAME => {
                    reader.name = fields.rest_as_string(cx);
                    continue;
                }
                code::STRUCT_NAMED | code::OPAQUE
                    if !reader.name.is_empty() && !struct_names.insert(reader.name) =>
                {
                    corrupt!("two structs are called %{}", cx.text(reader.name));
                }
                _ => {}
            }
            let ty = reader.read_type(code, fields)?;
            if reader.depth > MAX_NESTING {
                unsupported!("types are nested more than {MAX_NESTING} deep");
            }
            reader.types.push(ty);
            reader.depths.push(std::mem::take(&mut reader.depth));
            reader.name = Str::EMPTY;
        }
        Ok(Self(reader.types))
    }
}

struct TypeReader<'a> {
    cx: &'a Context,
    types: Vec<Type>,
    depths: Vec<usize>,
    /// How deeply the type that is being read nests others.
    depth: usize,
    /// The name that the record before it gave it.
    name: Str,
}

/// Where one type stands in another.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Member,
    Lane,
    Result,
    Parameter,
    TargetParameter,
}

impl TypeReader<'_> {
    fn read_type(&mut self, code: u32, mut fields: Fields) -> Result<Type> {
        let cx = self.cx;
        Ok(match code {
            code::VOID => Type::VOID,
            code::LABEL => Type::LABEL,
            code::METADATA => Type::METADATA,
            code::TOKEN => Type::TOKEN,
            code::X86_AMX => Type::X86_AMX,
            code::X86_MMX => cx.vector_type(Type::I64, 1),
            code::HALF => Type::HALF,
            code::BFLOAT => Type::BFLOAT,
            code::FLOAT => Type::F32,
            code::DOUBLE => Type::F64,
            code::X86_FP80 => Type::F80,
            code::FP128 => Type::F128,
            code::PPC_FP128 => Type::float(FloatKind::PpcDoubleDouble),
            code::INTEGER => integer_type(fields.next()?)?,
            code::OPAQUE_POINTER => Type::ptr(address_space(fields.next()?)?),
            code::POINTER => unsupported!("it has typed pointers, and not 'ptr'"),
            code::ARRAY => {
                let [len, element] = fields.array()?;
                cx.array_type(self.part(element, Role::Member)?, len)
            }
            code::VECTOR => {
                let [len, element] = fields.array()?;
                let Ok(len @ 1..) = u32::try_from(len) else { corrupt!("a vector has {len} elements") };
                let element = self.part(element, Role::Lane)?;
                cx.intern_vector_type(VectorType { len, element, scalable: fields.or_zero() != 0 })
            }
            code::STRUCT_ANON => {
                let packed = fields.next()? != 0;
                cx.struct_type(&self.parts(fields.rest(), Role::Member)?, packed)
            }
            code::STRUCT_NAMED => {
                let (ty, packed) = (cx.new_named_struct(self.name), fields.next()? != 0);
                cx.set_struct_body(ty, &self.parts(fields.rest(), Role::Member)?, packed);
                ty
            }
            code::OPAQUE => cx.new_named_struct(self.name),
            code::FUNCTION => {
                let [variadic, result] = fields.array()?;
                let result = self.part(result, Role::Result)?;
                cx.function_type(result, &self.parts(fields.rest(), Role::Parameter)?, variadic != 0)
            }
            code::TARGET_TYPE => {
                let count = fields.next()?;
                let types = self.parts(fields.take(count)?, Role::TargetParameter)?.into();
                let integers = fields.rest().iter().map(|&integer| integer as u32).collect();
                cx.target_type(&TargetType { name: self.name, types, integers })
            }
            _ => corrupt!("unknown kind of type {code}"),
        })
    }

    fn parts(&mut self, ids: &[u64], role: Role) -> Result<Vec<Type>> {
        ids.iter().map(|&id| self.part(id, role)).collect()
    }

    fn part(&mut self, id: u64, role: Role) -> Result<Type> {
        let ty = look_up(&self.types, id, "type")?;
        self.depth = self.depth.max(self.depths[id as usize] + 1);
        let allowed = match self.cx.type_kind(ty) {
            TypeKind::Int(_) | TypeKind::Float(_) | TypeKind::Ptr { .. } | TypeKind::Target(_) => true,
            _ if role == Role::TargetParameter => true,
            TypeKind::Array { .. } | TypeKind::Vector(_) | TypeKind::Struct(_) => role != Role::Lane,
            TypeKind::Token | TypeKind::X86Amx => matches!(role, Role::Result | Role::Parameter),
            TypeKind::Label | TypeKind::Metadata => role == Role::Parameter,
            TypeKind::Void => role == Role::Result,
            TypeKind::Function(_) => false,
        };
        if !allowed {
            corrupt!("type {} is made of type {id}, which cannot stand there", self.types.len());
        }
        Ok(ty)
    }
}
