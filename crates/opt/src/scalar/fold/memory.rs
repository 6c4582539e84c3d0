//! Constant addresses, and constants as the bytes that they occupy.

use trueline_ir::constant_gep_offset;
use trueline_ir::{ConstExpr, ConstId, Constant, Context, Flags, FloatKind, Op, Type, TypeKind, Value};

use super::from_members;
use crate::scalar::int::{Int, int_width};

/// The most bytes that are reinterpreted as another type.
const MAX_BYTES: usize = 64;

/// A constant address as a base and a number of bytes past it.
pub fn split_address(cx: &Context, mut address: ConstId) -> (ConstId, i64) {
    let mut total = 0i64;
    while let Constant::Expr(ConstExpr { op: Op::Gep { source }, operands, .. }) = cx.constant(address)
        && cx.const_type(address).is_ptr()
        && let Some(offset) =
            constant_gep_offset(cx, *source, operands[1..].iter().map(|&id| Value::from(id)))
    {
        (address, total) = (operands[0], total.wrapping_add(offset));
    }
    (address, total)
}

/// The address `offset` bytes past one in a global.
pub fn offset_address(cx: &Context, address: ConstId, offset: i64) -> Option<ConstId> {
    let (base, start) = split_address(cx, address);
    let global = cx.global(base.as_global()?);
    let total = start.wrapping_add(offset);
    if total == 0 {
        return Some(base);
    }
    // Relocations hold small addends only.
    if global.thread_local.is_some() || total.unsigned_abs() >= 1 << 24 {
        return None;
    }
    let is_inside = global.as_variable().is_some() && total as u64 <= cx.alloc_size(global.value_type);
    let expr = ConstExpr {
        op: Op::Gep { source: Type::I8 },
        flags: if is_inside { Flags::INBOUNDS | Flags::NSW } else { Flags::empty() },
        operands: [base, cx.const_int(Type::I64, total)].into(),
        in_range: None,
    };
    Some(cx.intern_constant(cx.const_type(base), Constant::Expr(&expr)))
}

/// The initialiser of the constant global that an address lies in, and the offset within it.
fn contents(cx: &Context, address: ConstId) -> Option<(ConstId, i64)> {
    let (base, offset) = split_address(cx, address);
    let global = cx.global(base.as_global()?);
    let variable = global.as_variable()?;
    let is_final = variable.constant && !variable.externally_initialized && !global.linkage.is_interposable();
    Some((variable.initializer.filter(|_| is_final)?, offset))
}

/// What a load of type `ty` gives, `offset` bytes past an address in a constant global.
pub fn load_constant(cx: &Context, address: ConstId, offset: i64, ty: Type) -> Option<ConstId> {
    let (mut holder, start) = contents(cx, address)?;
    let (mut offset, size) = (u64::try_from(start.checked_add(offset)?).ok()?, cx.store_size(ty));
    if offset + size > cx.alloc_size(cx.const_type(holder)) || size == 0 {
        return None;
    }
    while (offset, cx.const_type(holder)) != (0, ty) {
        match member_around(cx, holder, offset) {
            Some((member, at)) if offset - at + size <= cx.store_size(cx.const_type(member)) => {
                (holder, offset) = (member, offset - at);
            }
            _ => return read_as(cx, holder, offset, ty),
        }
    }
    Some(holder)
}

/// The bytes of the C string at a constant address, without the terminator.
pub fn constant_string(cx: &Context, address: ConstId) -> Option<&[u8]> {
    let (array, offset) = contents(cx, address)?;
    let is_text = matches!(cx.type_kind(cx.const_type(array)), TypeKind::Array { element: Type::I8, .. });
    let bytes = match cx.constant(array) {
        Constant::Data(bytes) if is_text => bytes.get(usize::try_from(offset).ok()?..)?,
        Constant::Zero if (offset as u64) < cx.alloc_size(cx.const_type(array)) => return Some(&[]),
        _ => return None,
    };
    Some(&bytes[..bytes.iter().position(|&byte| byte == 0)?])
}

/// The value of a `bitcast`.
pub fn reinterpret(cx: &Context, value: ConstId, ty: Type) -> Option<ConstId> {
    match cx.constant(value) {
        _ if cx.const_type(value) == ty => Some(value),
        Constant::Undef => Some(cx.const_undef(ty)),
        Constant::Poison => Some(cx.const_poison(ty)),
        _ => read_as(cx, value, 0, ty),
    }
}

/// The member of a struct or array that starts at or last before `offset`, and where it starts.
fn member_around(cx: &Context, outer: ConstId, offset: u64) -> Option<(ConstId, u64)> {
    let ty = cx.const_type(outer);
    let index = match cx.type_kind(ty) {
        TypeKind::Array { element, .. } => offset.checked_div(cx.alloc_size(element))?,
        TypeKind::Vector(vector) => offset / lane_bytes(cx, vector.element)?,
        TypeKind::Struct(structure) => {
            cx.struct_layout(structure).offsets.partition_point(|&start| start <= offset).checked_sub(1)?
                as u64
        }
        _ => return None,
    };
    Some((cx.const_member(outer, index)?, cx.member_at(ty, index)?.0))
}

/// The size of a vector's lane, if lanes lie in memory as an array's elements do.
fn lane_bytes(cx: &Context, element: Type) -> Option<u64> {
    Some(cx.alloc_size(element)).filter(|bytes| bytes * 8 == cx.bit_size(element))
}

fn read_as(cx: &Context, holder: ConstId, offset: u64, ty: Type) -> Option<ConstId> {
    let mut buffer = [0; MAX_BYTES];
    let bytes = buffer.get_mut(..cx.store_size(ty) as usize)?;
    for (at, byte) in (offset..).zip(bytes.iter_mut()) {
        *byte = byte_at(cx, holder, at)?;
    }
    from_bytes(cx, bytes, ty)
}

/// One byte of a constant. Padding and undefined parts are emitted as zeros, and read as such.
fn byte_at(cx: &Context, mut holder: ConstId, mut offset: u64) -> Option<u8> {
    loop {
        let word = match cx.constant(holder) {
            _ if offset >= cx.store_size(cx.const_type(holder)) => return Some(0),
            Constant::Zero | Constant::Undef | Constant::Poison => return Some(0),
            Constant::Data(bytes) => return bytes.get(offset as usize).copied(),
            Constant::Float(bits) => bits,
            Constant::Aggregate(_) => {
                let (member, start) = member_around(cx, holder, offset)?;
                (holder, offset) = (member, offset - start);
                continue;
            }
            _ => Int::of(cx, holder)?.unsigned(),
        };
        return Some((word >> (8 * offset)) as u8);
    }
}

/// The number, null pointer or vector that `bytes` hold.
pub fn from_bytes(cx: &Context, bytes: &[u8], ty: Type) -> Option<ConstId> {
    let word = || bytes.iter().rev().fold(0u128, |word, &byte| word << 8 | u128::from(byte));
    match cx.type_kind(ty) {
        _ if cx.data_layout().big_endian => None,
        TypeKind::Int(_) => Some(Int::new(int_width(ty)?, word()).intern(cx)),
        TypeKind::Float(kind) if kind != FloatKind::PpcDoubleDouble => Some(cx.const_float(ty, word())),
        TypeKind::Ptr { .. } if word() == 0 => Some(cx.const_zero(ty)),
        TypeKind::Vector(vector) => {
            let mut lanes = bytes.chunks(lane_bytes(cx, vector.element)? as usize);
            from_members(cx, ty, |_| from_bytes(cx, lanes.next()?, vector.element))
        }
        _ => None,
    }
}
