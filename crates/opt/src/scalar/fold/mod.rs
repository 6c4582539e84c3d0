//! Evaluates operations on constants.
//!
//! Flags are ignored: where a broken promise would make a result poison, the wrapped result is one of the
//! values that poison may become. In the same way an `undef` operand is taken to be zero.

mod float;
mod intrinsic;
mod memory;

use smallvec::SmallVec;
use trueline_ir::{BinaryOp, CastOp, ConstId, Constant, Context, GlobalKind, IntPredicate, Linkage};
use trueline_ir::{Op, Type, UnnamedAddr, Value, constant_gep_offset};

pub use self::intrinsic::{checked_operation, extremum_predicate};
pub use self::memory::{constant_string, from_bytes, load_constant, offset_address, split_address};
use super::int::{Int, int_width};
use crate::effects::is_unordered;

/// Longer vectors and arrays are not taken apart.
const MAX_MEMBERS: u64 = 256;

/// The result of type `ty` of an operation whose operands, a callee included, are all constant.
pub fn fold(cx: &Context, op: &Op, ty: Type, operands: &[ConstId]) -> Option<ConstId> {
    match (*op, operands) {
        (Op::Select, &[ConstId::TRUE, chosen, _] | &[ConstId::FALSE, _, chosen]) => Some(chosen),
        (Op::Freeze, &[value]) if cx.is_undefined(value) => Some(cx.const_zero(ty)),
        (Op::Freeze, &[value]) => is_well_defined(cx, value).then_some(value),
        (Op::Load(access), &[pointer]) if is_unordered(access) => load_constant(cx, pointer, 0, ty),
        (Op::Gep { source }, &[pointer, ref indices @ ..]) if ty.is_ptr() && cx.alloc_size(source) > 0 => {
            let offset = constant_gep_offset(cx, source, indices.iter().map(|&index| Value::from(index)))?;
            offset_address(cx, pointer, offset).filter(|_| cx.as_vector(source).is_none())
        }
        (Op::Cast(CastOp::BitCast), &[value]) => memory::reinterpret(cx, value, ty),
        (Op::ExtractValue, &[aggregate, ref path @ ..]) => {
            path.iter().try_fold(aggregate, |outer, &index| cx.const_member(outer, cx.as_unsigned(index)?))
        }
        (Op::ExtractElement, &[vector, index]) => cx.const_member(vector, cx.as_unsigned(index)?),
        (Op::InsertValue | Op::InsertElement, &[outer, member, index]) => {
            let mut members = members(cx, outer)?;
            *members.get_mut(cx.as_unsigned(index)? as usize)? = member;
            Some(cx.intern_constant(ty, Constant::Aggregate(&members)))
        }
        (Op::ShuffleVector, &[left, right, mask]) => {
            let lanes = [members(cx, left)?, members(cx, right)?].concat();
            from_members(cx, ty, |index| match cx.as_unsigned(cx.const_member(mask, index)?) {
                Some(lane) => lanes.get(lane as usize).copied(),
                None => Some(cx.const_poison(cx.scalar_type(ty))),
            })
        }
        (Op::Call(_), &[callee, ref args @ ..]) => {
            intrinsic::fold(cx, cx.global(callee.as_global()?).as_function()?.intrinsic?, ty, args)
        }
        (Op::Binary(_) | Op::FNeg | Op::Cast(_) | Op::ICmp(_) | Op::FCmp(_) | Op::Select, _) => {
            match cx.as_vector(ty) {
                Some(vector) => from_members(cx, ty, |index| {
                    let lanes: Option<SmallVec<[ConstId; 3]>> =
                        operands.iter().map(|&operand| cx.const_member(operand, index)).collect();
                    fold(cx, op, vector.element, &lanes?)
                }),
                None => fold_scalar(cx, op, ty, operands),
            }
        }
        _ => None,
    }
}

/// Whether no part of a constant can be `undef` or poison.
pub fn is_well_defined(cx: &Context, id: ConstId) -> bool {
    match cx.constant(id) {
        Constant::Undef | Constant::Poison | Constant::Expr(_) => false,
        constant => constant.operands().iter().all(|&member| is_well_defined(cx, member)),
    }
}

/// Whether a constant is an address within a global that is sure to exist.
pub fn is_non_null(cx: &Context, id: ConstId) -> bool {
    let (base, offset) = split_address(cx, id);
    base.as_global().map(|global| cx.global(global)).is_some_and(|global| {
        global.linkage != Linkage::ExternWeak
            && global.address_space == 0
            && !matches!(global.kind, GlobalKind::Alias { .. })
            && (offset == 0 || offset as u64 <= cx.alloc_size(global.value_type))
    })
}

fn members(cx: &Context, id: ConstId) -> Option<Vec<ConstId>> {
    let count = cx.member_count(cx.const_type(id)).filter(|&count| count <= MAX_MEMBERS)?;
    (0..count).map(|index| cx.const_member(id, index)).collect()
}

fn from_members(cx: &Context, ty: Type, member: impl FnMut(u64) -> Option<ConstId>) -> Option<ConstId> {
    let count = cx.member_count(ty).filter(|&count| count <= MAX_MEMBERS)?;
    let members: Vec<ConstId> = (0..count).map(member).collect::<Option<_>>()?;
    let is_zero = members.iter().all(|&member| cx.is_zero(member));
    Some(cx.intern_constant(ty, if is_zero { Constant::Zero } else { Constant::Aggregate(&members) }))
}

fn fold_scalar(cx: &Context, op: &Op, ty: Type, operands: &[ConstId]) -> Option<ConstId> {
    if *op == Op::Select {
        return cx.is_undefined(operands[0]).then_some(operands[2]);
    }
    if operands.iter().any(|&operand| cx.constant(operand) == Constant::Poison) {
        return Some(cx.const_poison(ty));
    }
    let defined = |id: ConstId| if cx.is_undefined(id) { cx.const_zero(cx.const_type(id)) } else { id };
    let (left, right) = (defined(operands[0]), defined(*operands.last()?));
    match *op {
        Op::Binary(op) if op.is_float() => float::binary(cx, op, left, right),
        Op::Binary(op) => {
            let (Some(left), Some(right)) = (Int::of(cx, left), Int::of(cx, right)) else {
                return (op == BinaryOp::Sub).then(|| address_distance(cx, left, right, ty))?;
            };
            // A division by zero is left to trap, as its author may expect.
            let undefined = || op.is_shift().then(|| cx.const_poison(ty));
            left.apply(op, right).map(|result| result.intern(cx)).or_else(undefined)
        }
        Op::FNeg => float::with_sign(cx, left, |negative| !negative),
        Op::ICmp(predicate) => compare(cx, predicate, left, right).map(boolean),
        Op::FCmp(predicate) => float::compare(cx, predicate, left, right).map(boolean),
        Op::Cast(op) => cast(cx, op, left, ty),
        _ => None,
    }
}

/// `true` or `false` as an `i1`.
pub fn boolean(value: bool) -> ConstId {
    if value { ConstId::TRUE } else { ConstId::FALSE }
}

fn cast(cx: &Context, op: CastOp, value: ConstId, ty: Type) -> Option<ConstId> {
    match op {
        CastOp::Trunc | CastOp::ZExt | CastOp::SExt => {
            Some(Int::of(cx, value)?.resize(int_width(ty)?, op == CastOp::SExt).intern(cx))
        }
        CastOp::PtrToInt | CastOp::IntToPtr | CastOp::PtrToAddr if cx.is_zero(value) => {
            Some(cx.const_zero(ty))
        }
        CastOp::PtrToInt => {
            let number = Int::of(cx, cast_operand(cx, value, CastOp::IntToPtr)?)?;
            let fits = u64::from(number.bits()) <= cx.bit_size(cx.const_type(value));
            Some(number.resize(int_width(ty).filter(|_| fits)?, false).intern(cx))
        }
        CastOp::IntToPtr | CastOp::PtrToAddr | CastOp::AddrSpaceCast | CastOp::BitCast => None,
        _ => float::cast(cx, op, value, ty),
    }
}

fn cast_operand(cx: &Context, id: ConstId, op: CastOp) -> Option<ConstId> {
    match cx.constant(id) {
        Constant::Expr(expr) if expr.op == Op::Cast(op) => Some(expr.operands[0]),
        _ => None,
    }
}

/// `ptrtoint(g + a) - ptrtoint(g + b) = a - b`
fn address_distance(cx: &Context, left: ConstId, right: ConstId, ty: Type) -> Option<ConstId> {
    let address = |id| cast_operand(cx, id, CastOp::PtrToInt).map(|pointer| split_address(cx, pointer));
    let ((left, a), (right, b)) = (address(left)?, address(right)?);
    let fits = cx.bit_size(ty) <= cx.bit_size(cx.const_type(left));
    (left == right && fits).then(|| cx.const_int(ty, a.wrapping_sub(b)))
}

fn compare(cx: &Context, predicate: IntPredicate, left: ConstId, right: ConstId) -> Option<bool> {
    if let (Some(left), Some(right)) = (Int::of(cx, left), Int::of(cx, right)) {
        return Some(left.compare(predicate, right));
    }
    let ((left_base, left_offset), (right_base, right_offset)) =
        (split_address(cx, left), split_address(cx, right));
    let is_equal = if left_base == right_base {
        let distance = left_offset.wrapping_sub(right_offset);
        (distance == i64::from(distance as i32)).then_some(distance == 0)?
    } else {
        let differs = cx.is_zero(right) && is_non_null(cx, left)
            || cx.is_zero(left) && is_non_null(cx, right)
            || has_own_address(cx, left_base, left_offset) && has_own_address(cx, right_base, right_offset);
        differs.then_some(false)?
    };
    let decided = is_equal || predicate.is_equality();
    decided.then(|| Int::new(1, 0).compare(predicate, Int::new(1, (!is_equal).into())))
}

/// Whether an address lies in a global that no other symbol can overlap.
fn has_own_address(cx: &Context, base: ConstId, offset: i64) -> bool {
    base.as_global().map(|global| cx.global(global)).is_some_and(|global| {
        let is_inside = match global.kind {
            GlobalKind::Variable(_) => (offset as u64) < cx.alloc_size(global.value_type),
            GlobalKind::Function(_) => offset == 0,
            _ => false,
        };
        is_inside
            && !global.is_declaration()
            && !global.linkage.is_interposable()
            && global.unnamed_addr != UnnamedAddr::Global
    })
}
