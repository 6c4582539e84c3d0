//! The types of the operands and result of each operation, as an instruction or as a constant expression.

use super::types::{Facts, is_mask_for, is_value_type, same_shape};
use super::{Check, Checker, Fault};
use crate::{
    Access, AtomicOrdering, CastOp, ConstId, Constant, Context, Op, RmwOp, Type, TypeKind, Value, VectorType,
};

/// An operation with what it works on.
pub(super) struct Operation<'a> {
    pub op: &'a Op,
    pub result: Type,
    pub operands: &'a [Value],
    /// The type of each operand.
    pub types: &'a [Type],
}

impl Operation<'_> {
    #[cold]
    pub fn mistyped(&self, cx: &Context) -> Fault {
        const SHOWN: usize = 8;
        let types: Vec<_> = self.types.iter().take(SHOWN).map(|&ty| cx.type_name(ty)).collect();
        let (keyword, types, result) = (self.op.keyword(), types.join(", "), cx.type_name(self.result));
        Fault::new(format_args!("'{keyword}' cannot take ({types}) and give {result}"))
    }
}

impl Checker<'_> {
    /// Checks all but calls and returns, whose types come from a signature.
    #[inline]
    pub(super) fn operation(&mut self, operation: &Operation<'_>) -> Check {
        let &Operation { op, result, operands, types } = operation;
        let cx = self.cx;
        let is_int = |ty| cx.scalar_type(ty).is_int();
        let is_float = |ty| cx.scalar_type(ty).is_float();
        let is_pair = |of: [Type; 2]| cx.as_struct(result).is_some_and(|pair| pair.fields() == of);
        let labels = |types: &[Type]| types.iter().all(|&ty| ty == Type::LABEL);
        let values = |types: &[Type]| types.iter().all(|&ty| is_value_type(cx, ty));
        let fits = match (*op, types) {
            (Op::Load(access), &[pointer]) => {
                self.access(op, access, result)?;
                pointer.is_ptr()
            }
            (Op::Store(access), &[pointer, value]) => {
                self.access(op, access, value)?;
                pointer.is_ptr() && result == Type::VOID
            }
            (Op::Gep { source }, [_, ..]) => self.gep(source, operation)?,
            (Op::Binary(op), &[a, b]) => {
                a == b && a == result && if op.is_float() { is_float(a) } else { is_int(a) }
            }
            (Op::FNeg, &[a]) => a == result && is_float(a),
            (Op::Cast(op), &[from]) => is_valid_cast(cx, op, from, result),
            (Op::ICmp(_), &[a, b]) => {
                a == b && (is_int(a) || cx.scalar_type(a).is_ptr()) && is_mask_for(cx, result, a)
            }
            (Op::FCmp(_), &[a, b]) => a == b && is_float(a) && is_mask_for(cx, result, a),
            (Op::Select, &[condition, a, b]) => {
                let is_condition = condition == Type::I1 || is_mask_for(cx, condition, a);
                is_condition && a == b && a == result && is_value_type(cx, a) && a != Type::TOKEN
            }
            (Op::Freeze, &[a]) => a == result && is_value_type(cx, a),
            (Op::Phi, _) => {
                is_value_type(cx, result)
                    && result != Type::TOKEN
                    && types.chunks(2).all(|pair| pair == [result, Type::LABEL])
            }
            (Op::Alloca(alloca), &[count]) => {
                self.require_sized(alloca.allocated, "'alloca'")?;
                let is_allowed = !self.facts(alloca.allocated).contains(Facts::NOT_ON_STACK);
                require!(is_allowed, "{} cannot be on the stack", cx.type_name(alloca.allocated));
                let is_one = || operands[0].as_const().and_then(|count| cx.as_unsigned(count)) == Some(1);
                let is_valid = !alloca.swift_error || alloca.allocated.is_ptr() && is_one();
                require!(is_valid, "a swifterror 'alloca' must hold one pointer");
                count.is_int() && result.is_ptr()
            }
            (Op::AtomicRmw(kind, access), &[pointer, value]) => {
                self.access(op, access, value)?;
                pointer.is_ptr() && value == result && is_valid_rmw(cx, kind, value)
            }
            (Op::CmpXchg { access, failure, .. }, &[pointer, expected, new]) => {
                use AtomicOrdering::{Acquire, Monotonic, SeqCst};
                self.access(op, access, new)?;
                require!(
                    matches!(failure, Monotonic | Acquire | SeqCst),
                    "invalid failure ordering for 'cmpxchg'"
                );
                pointer.is_ptr()
                    && expected == new
                    && (new.is_int() || new.is_ptr())
                    && is_pair([new, Type::I1])
            }
            (Op::Fence { ordering, .. }, []) => {
                require!(ordering >= AtomicOrdering::Acquire, "a 'fence' must acquire or release");
                true
            }
            (Op::ExtractElement, &[vector, index]) => {
                element_of(cx, vector) == Some(result) && index.is_int()
            }
            (Op::InsertElement, &[vector, element, index]) => {
                vector == result && element_of(cx, vector) == Some(element) && index.is_int()
            }
            (Op::ShuffleVector, &[a, b, mask]) => match (cx.as_vector(a), operands[2].as_const()) {
                (Some(vector), Some(lanes)) if a == b && element_of(cx, mask) == Some(Type::I32) => {
                    require!(is_valid_mask(cx, lanes, vector), "the mask of 'shufflevector' is out of range");
                    element_of(cx, result) == Some(vector.element) && same_shape(cx, result, mask)
                }
                _ => false,
            },
            (Op::ExtractValue, &[aggregate, _, ..]) => member(cx, aggregate, &operands[1..]) == Some(result),
            (Op::InsertValue, &[aggregate, value, _, ..]) => {
                aggregate == result && member(cx, aggregate, &operands[2..]) == Some(value)
            }
            (Op::VaArg, &[list]) => list.is_ptr() && is_value_type(cx, result),
            (Op::LandingPad { cleanup }, _) => {
                require!(cleanup || !types.is_empty(), "a 'landingpad' needs a clause or 'cleanup'");
                let is_clause =
                    |&ty: &Type| ty.is_ptr() || matches!(cx.type_kind(ty), TypeKind::Array { .. });
                types.iter().all(is_clause) && operands.iter().all(|clause| clause.is_const())
            }
            (Op::CatchPad | Op::CleanupPad, [Type::TOKEN, rest @ ..]) => !rest.contains(&Type::LABEL),
            (Op::Br, [Type::LABEL]) | (Op::CondBr, [Type::I1, Type::LABEL, Type::LABEL]) => true,
            (Op::Switch, &[value, Type::LABEL, ref cases @ ..]) => {
                value.is_int() && cases.chunks(2).all(|case| case == [value, Type::LABEL]) && {
                    check_cases(cx, &operands[2..])?;
                    true
                }
            }
            (Op::IndirectBr, [address, targets @ ..]) => address.is_ptr() && labels(targets),
            (Op::Resume, [_]) => values(types),
            (Op::CatchSwitch { unwinds_to_caller }, [Type::TOKEN, targets @ ..]) => {
                labels(targets) && targets.len() > usize::from(!unwinds_to_caller)
            }
            (Op::CatchRet | Op::CleanupRet, [Type::TOKEN, Type::LABEL]) => true,
            (Op::CleanupRet, [Type::TOKEN]) | (Op::Unreachable, []) => true,
            _ => false,
        };
        if fits { Ok(()) } else { Err(operation.mistyped(cx)) }
    }

    #[inline]
    fn access(&mut self, op: &Op, access: Access, ty: Type) -> Check {
        use AtomicOrdering::{AcqRel, Acquire, NotAtomic, Release, Unordered};
        self.require_sized(ty, "an access to memory")?;
        let is_ordered = match op {
            Op::Load(_) => !matches!(access.ordering, Release | AcqRel),
            Op::Store(_) => !matches!(access.ordering, Acquire | AcqRel),
            _ => !matches!(access.ordering, NotAtomic | Unordered),
        };
        require!(is_ordered, "'{}' cannot have the ordering '{}'", op.keyword(), access.ordering.keyword());
        if access.is_atomic() {
            let cx = self.cx;
            let (scalar, bits) = (cx.scalar_type(ty), cx.bit_size(ty));
            let is_number = scalar.is_int() || scalar.is_ptr() || scalar.is_float();
            require!(
                is_number && bits >= 8 && bits.is_power_of_two() && !self.facts(ty).contains(Facts::SCALABLE),
                "an atomic access needs numbers or pointers that fill a power of two of bytes, not {}",
                cx.type_name(ty)
            );
        }
        Ok(())
    }

    fn gep(
        &mut self,
        source: Type,
        &Operation { result, operands, types, .. }: &Operation<'_>,
    ) -> Check<bool> {
        let cx = self.cx;
        let facts = self.facts(source);
        require!(
            !facts.intersects(Facts::UNSIZED | Facts::SCALABLE_STRUCT),
            "'getelementptr' cannot step over {}, which has no fixed layout",
            cx.type_name(source)
        );
        let mut ty = source;
        for &index in operands.iter().skip(2) {
            let member = match cx.as_struct(ty) {
                Some(_) => index.as_const().and_then(|index| field_number(cx, index)),
                None => Some(0),
            };
            let member = member.and_then(|member| cx.member_type(ty, member));
            require!(member.is_some(), "'getelementptr' has an invalid index into {}", cx.type_name(ty));
            ty = member.unwrap_or_default();
        }
        let pointer = cx.scalar_type(types[0]);
        let mut vectors = types.iter().filter(|&&ty| cx.as_vector(ty).is_some()).peekable();
        let is_shaped = vectors.peek().is_some() == cx.as_vector(result).is_some()
            && vectors.all(|&vector| same_shape(cx, vector, result));
        let has_integer_indices = types[1..].iter().all(|&index| cx.scalar_type(index).is_int());
        Ok(pointer.is_ptr() && cx.scalar_type(result) == pointer && is_shaped && has_integer_indices)
    }
}

fn element_of(cx: &Context, vector: Type) -> Option<Type> {
    cx.as_vector(vector).map(|vector| vector.element)
}

/// An `i32`, or a vector with the same one in every lane.
#[inline]
fn field_number(cx: &Context, index: ConstId) -> Option<u64> {
    let ty = cx.const_type(index);
    if ty == Type::I32 {
        return cx.as_unsigned(index);
    }
    let first = cx.const_member(index, 0).filter(|_| element_of(cx, ty) == Some(Type::I32))?;
    let is_splat = cx.constant(index).operands().iter().all(|&lane| lane == first);
    cx.as_unsigned(first).filter(|_| is_splat)
}

fn member(cx: &Context, aggregate: Type, indices: &[Value]) -> Option<Type> {
    indices.iter().try_fold(aggregate, |ty, index| {
        let index = cx.as_unsigned(index.as_const()?)?;
        cx.member_type(ty, index).filter(|_| cx.is_aggregate(ty) && cx.member_count(ty) > Some(index))
    })
}

fn is_valid_mask(cx: &Context, mask: ConstId, source: VectorType) -> bool {
    let is_lane = |&lane: &ConstId| {
        cx.is_undefined(lane) || cx.as_unsigned(lane).is_some_and(|lane| lane < 2 * u64::from(source.len))
    };
    let is_scalable = cx.as_vector(cx.const_type(mask)).is_some_and(|mask| mask.scalable);
    is_scalable == source.scalable
        && match cx.constant(mask) {
            Constant::Aggregate(lanes) => lanes.iter().all(is_lane),
            _ => cx.is_undefined(mask) || cx.is_zero(mask),
        }
}

fn check_cases(cx: &Context, cases: &[Value]) -> Check {
    let is_integer = |&case: &ConstId| matches!(cx.constant(case), Constant::Int(_) | Constant::WideInt(_));
    let ids = cases.iter().step_by(2).map(|case| case.as_const().filter(is_integer).map(|case| case.0));
    let mut ids = ids.collect::<Option<Vec<_>>>();
    require!(ids.is_some(), "a case of a 'switch' must be an integer constant");
    let ids = ids.get_or_insert_default();
    ids.sort_unstable();
    require!(ids.windows(2).all(|pair| pair[0] != pair[1]), "a 'switch' has two cases with one value");
    Ok(())
}

fn is_valid_rmw(cx: &Context, op: RmwOp, ty: Type) -> bool {
    use RmwOp::{FAdd, FMax, FMaximum, FMin, FMinimum, FSub, Xchg};
    match op {
        Xchg => cx.as_vector(ty).is_none(),
        FAdd | FSub | FMax | FMin | FMaximum | FMinimum => cx.scalar_type(ty).is_float(),
        _ => ty.is_int(),
    }
}

/// Whether `op` can convert a value of one type to another.
#[inline]
pub fn is_valid_cast(cx: &Context, op: CastOp, from: Type, to: Type) -> bool {
    let (a, b) = (cx.scalar_type(from), cx.scalar_type(to));
    let float_bits = |ty: Type| ty.float_kind().map(|kind| kind.bits());
    let widens = |narrow: Option<u32>, wide: Option<u32>| narrow.is_some() && narrow < wide;
    let lanes_fit = match op {
        CastOp::Trunc => widens(b.int_bits(), a.int_bits()),
        CastOp::ZExt | CastOp::SExt => widens(a.int_bits(), b.int_bits()),
        CastOp::FpTrunc => widens(float_bits(b), float_bits(a)),
        CastOp::FpExt => widens(float_bits(a), float_bits(b)),
        CastOp::FpToUi | CastOp::FpToSi => a.is_float() && b.is_int(),
        CastOp::UiToFp | CastOp::SiToFp => a.is_int() && b.is_float(),
        CastOp::PtrToInt => a.is_ptr() && b.is_int(),
        CastOp::PtrToAddr => {
            a.address_space().is_some_and(|space| b == Type::int(cx.data_layout().index_bits(space)))
        }
        CastOp::IntToPtr => a.is_int() && b.is_ptr(),
        CastOp::AddrSpaceCast => a.is_ptr() && b.is_ptr() && a != b,
        CastOp::BitCast => {
            let size = |ty| (cx.bit_size(ty), cx.as_vector(ty).is_some_and(|vector| vector.scalable));
            let is_bits = |ty: Type| ty.is_int() || ty.is_float() || ty == Type::X86_AMX;
            let is_same_scalar = a == b && is_value_type(cx, a) && !cx.is_aggregate(a);
            return (is_same_scalar || is_bits(a) && is_bits(b)) && size(from) == size(to);
        }
    };
    lanes_fit && same_shape(cx, from, to)
}
