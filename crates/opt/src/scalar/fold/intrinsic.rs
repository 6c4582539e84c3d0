//! Intrinsics on constant arguments.

use trueline_ir::{BinaryOp, ConstId, Constant, Context, IntPredicate, Intrinsic, Type};

use super::{boolean, float};
use crate::scalar::int::{Int, int_width};

pub fn fold(cx: &Context, intrinsic: Intrinsic, ty: Type, args: &[ConstId]) -> Option<ConstId> {
    let &first = args.first()?;
    match intrinsic {
        Intrinsic::IsConstant => {
            let is_number =
                matches!(cx.constant(first), Constant::Int(_) | Constant::WideInt(_) | Constant::Float(_));
            return (is_number || cx.is_zero(first)).then_some(ConstId::TRUE);
        }
        Intrinsic::Expect | Intrinsic::ExpectWithProbability => return Some(first),
        _ if ty.is_float() => return float::intrinsic(cx, intrinsic, ty, args),
        _ => {}
    }
    let arg = |index: usize| Int::of(cx, *args.get(index)?);
    let a = arg(0)?;
    if let Some((op, signed)) = checked_operation(intrinsic) {
        let members = [a.apply(op, arg(1)?)?.intern(cx), boolean(a.overflows(op, arg(1)?, signed))];
        return Some(cx.intern_constant(ty, Constant::Aggregate(&members)));
    }
    let spare = 128 - a.bits();
    let result = match intrinsic {
        Intrinsic::Abs => {
            if a.is_negative() {
                -a
            } else {
                a
            }
        }
        Intrinsic::Bswap => Int::new(a.bits(), a.unsigned().swap_bytes() >> spare),
        Intrinsic::BitReverse => Int::new(a.bits(), a.unsigned().reverse_bits() >> spare),
        Intrinsic::Ctpop => a.with(a.unsigned().count_ones().into()),
        Intrinsic::Ctlz => a.with(a.leading_zeros().into()),
        Intrinsic::Cttz => a.with(a.trailing_zeros().into()),
        Intrinsic::Fshl | Intrinsic::Fshr => {
            let amount = (arg(2)?.unsigned() % u128::from(a.bits())) as u32;
            let left = if intrinsic == Intrinsic::Fshl { amount } else { a.bits() - amount };
            a.shifted_left(left) | arg(1)?.shifted_right(a.bits() - left, false)
        }
        Intrinsic::SCmp | Intrinsic::UCmp => {
            let b = arg(1)?;
            let order = match intrinsic {
                Intrinsic::SCmp => a.signed().cmp(&b.signed()),
                _ => a.unsigned().cmp(&b.unsigned()),
            };
            Int::new(int_width(ty)?, order as i128 as u128)
        }
        Intrinsic::UAddSat => saturating(a, BinaryOp::Add, arg(1)?, false)?,
        Intrinsic::USubSat => saturating(a, BinaryOp::Sub, arg(1)?, false)?,
        Intrinsic::SAddSat => saturating(a, BinaryOp::Add, arg(1)?, true)?,
        Intrinsic::SSubSat => saturating(a, BinaryOp::Sub, arg(1)?, true)?,
        _ => {
            if a.compare(extremum_predicate(intrinsic)?, arg(1)?) {
                a
            } else {
                arg(1)?
            }
        }
    };
    Some(result.intern(cx))
}

fn saturating(a: Int, op: BinaryOp, b: Int, signed: bool) -> Option<Int> {
    Some(match (a.overflows(op, b, signed), signed) {
        (false, _) => a.apply(op, b)?,
        (true, true) if a.is_negative() => Int::signed_min(a.bits()),
        (true, true) => Int::signed_max(a.bits()),
        (true, false) => a.with(if op == BinaryOp::Add { -1 } else { 0 }),
    })
}

/// The operation of a `with.overflow` intrinsic, and whether it is signed.
pub fn checked_operation(intrinsic: Intrinsic) -> Option<(BinaryOp, bool)> {
    Some(match intrinsic {
        Intrinsic::SAddWithOverflow => (BinaryOp::Add, true),
        Intrinsic::UAddWithOverflow => (BinaryOp::Add, false),
        Intrinsic::SSubWithOverflow => (BinaryOp::Sub, true),
        Intrinsic::USubWithOverflow => (BinaryOp::Sub, false),
        Intrinsic::SMulWithOverflow => (BinaryOp::Mul, true),
        Intrinsic::UMulWithOverflow => (BinaryOp::Mul, false),
        _ => return None,
    })
}

/// The comparison under which a minimum or maximum is its first argument.
pub fn extremum_predicate(intrinsic: Intrinsic) -> Option<IntPredicate> {
    Some(match intrinsic {
        Intrinsic::SMin => IntPredicate::Slt,
        Intrinsic::SMax => IntPredicate::Sgt,
        Intrinsic::UMin => IntPredicate::Ult,
        Intrinsic::UMax => IntPredicate::Ugt,
        _ => return None,
    })
}
