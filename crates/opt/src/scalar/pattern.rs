//! Takes values apart, for rules that read like the identities that they apply.
//!
//! Constant operands are matched as scalars only, and on the right, where the combiner puts them.

use trueline_ir::{BinaryOp, CastOp, Context, Flags, Function, GepStep, Inst, IntPredicate, Intrinsic};
use trueline_ir::{Op, Type, Value, gep_steps};

use super::fold::split_address;
use super::int::Int;

/// How many `getelementptr`s of a chain are looked through.
const MAX_GEP_CHAIN: usize = 12;

/// A function to look at.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub cx: &'a Context,
    pub func: &'a Function,
}

impl<'a> View<'a> {
    pub fn new(cx: &'a Context, func: &'a Function) -> Self {
        Self { cx, func }
    }
}

impl Patterns for View<'_> {
    #[inline]
    fn view(&self) -> View<'_> {
        *self
    }
}

/// Questions about values, for anything that holds a function.
pub trait Patterns {
    fn view(&self) -> View<'_>;

    #[inline]
    fn type_of(&self, value: Value) -> Type {
        self.view().func.value_type(self.view().cx, value)
    }

    /// The instruction that computes a value, with its operation.
    #[inline]
    fn definition(&self, value: Value) -> Option<(Inst, &Op)> {
        value.as_inst().map(|inst| (inst, self.view().func.op(inst)))
    }

    #[inline]
    fn has_flags(&self, value: Value, flags: Flags) -> bool {
        self.flags_of(value).contains(flags)
    }

    #[inline]
    fn flags_of(&self, value: Value) -> Flags {
        value.as_inst().map_or(Flags::empty(), |inst| self.view().func.flags(inst))
    }

    #[inline]
    fn has_one_use(&self, value: Value) -> bool {
        self.view().func.sole_user(value).is_some()
    }

    #[inline]
    fn int(&self, value: Value) -> Option<Int> {
        Int::of(self.view().cx, value.as_const()?)
    }

    /// Whether a value is the zero of any type.
    #[inline]
    fn is_zero(&self, value: Value) -> bool {
        value.as_const().is_some_and(|id| self.view().cx.is_zero(id))
    }

    #[inline]
    fn is_undefined(&self, value: Value) -> bool {
        value.as_const().is_some_and(|id| self.view().cx.is_undefined(id))
    }

    #[inline]
    fn constant(&self, number: Int) -> Value {
        number.intern(self.view().cx).into()
    }

    #[inline]
    fn zero(&self, ty: Type) -> Value {
        self.view().cx.const_zero(ty).into()
    }

    #[inline]
    fn any_binary(&self, value: Value) -> Option<(BinaryOp, Value, Value)> {
        let (inst, &Op::Binary(op)) = self.definition(value)? else { return None };
        let [left, right] = self.view().func.operand_array(inst);
        Some((op, left, right))
    }

    #[inline]
    fn binary(&self, value: Value, op: BinaryOp) -> Option<(Value, Value)> {
        self.any_binary(value).filter(|found| found.0 == op).map(|(_, left, right)| (left, right))
    }

    /// `x op constant`
    #[inline]
    fn with_constant(&self, value: Value, op: BinaryOp) -> Option<(Value, Int)> {
        let (left, right) = self.binary(value, op)?;
        Some((left, self.int(right)?))
    }

    /// `x` shifted by a constant distance that is less than its width.
    #[inline]
    fn shift(&self, value: Value, op: BinaryOp) -> Option<(Value, u32)> {
        let (left, amount) = self.with_constant(value, op)?;
        Some((left, amount.shift_amount()?))
    }

    /// `x + constant`, which a disjoint `or` is too.
    #[inline]
    fn plus_constant(&self, value: Value) -> Option<(Value, Int)> {
        let as_or =
            || self.with_constant(value, BinaryOp::Or).filter(|_| self.has_flags(value, Flags::DISJOINT));
        self.with_constant(value, BinaryOp::Add).or_else(as_or)
    }

    /// The wrapping flags of what [`Self::plus_constant`] matched.
    fn sum_flags(&self, value: Value) -> Flags {
        if self.has_flags(value, Flags::DISJOINT) { Flags::NSW | Flags::NUW } else { self.flags_of(value) }
    }

    /// The other operand of a commutative `value` that has `one` as an operand.
    #[inline]
    fn partner(&self, value: Value, op: BinaryOp, one: Value) -> Option<Value> {
        let (left, right) = self.binary(value, op)?;
        if left == one { Some(right) } else { (right == one).then_some(left) }
    }

    /// `~x`
    #[inline]
    fn complemented(&self, value: Value) -> Option<Value> {
        self.with_constant(value, BinaryOp::Xor).filter(|(_, mask)| mask.is_all_ones()).map(|(x, _)| x)
    }

    /// `0 - x`
    #[inline]
    fn negated(&self, value: Value) -> Option<Value> {
        self.binary(value, BinaryOp::Sub).filter(|&(left, _)| self.is_zero(left)).map(|(_, x)| x)
    }

    #[inline]
    fn any_cast(&self, value: Value) -> Option<(CastOp, Value)> {
        let (inst, &Op::Cast(op)) = self.definition(value)? else { return None };
        Some((op, self.view().func.operand(inst, 0)))
    }

    #[inline]
    fn cast(&self, value: Value, op: CastOp) -> Option<Value> {
        self.any_cast(value).filter(|found| found.0 == op).map(|(_, source)| source)
    }

    /// The operand of `zext` or `sext`, and whether it is the latter.
    #[inline]
    fn extension(&self, value: Value) -> Option<(Value, bool)> {
        let (op, source) = self.any_cast(value)?;
        matches!(op, CastOp::ZExt | CastOp::SExt).then_some((source, op == CastOp::SExt))
    }

    /// The operand of an extension that gives what `sext`, or else `zext`, would.
    #[inline]
    fn extended(&self, value: Value, signed: bool) -> Option<Value> {
        let (source, is_signed) = self.extension(value)?;
        (is_signed == signed || self.has_flags(value, Flags::NNEG)).then_some(source)
    }

    #[inline]
    fn icmp(&self, value: Value) -> Option<(IntPredicate, Value, Value)> {
        let (inst, &Op::ICmp(predicate)) = self.definition(value)? else { return None };
        let [left, right] = self.view().func.operand_array(inst);
        Some((predicate, left, right))
    }

    #[inline]
    fn select(&self, value: Value) -> Option<[Value; 3]> {
        let (inst, Op::Select) = self.definition(value)? else { return None };
        Some(self.view().func.operand_array(inst))
    }

    /// The operands of a conjunction of `i1`s, or else a disjunction, whether it short-circuits or not.
    fn logical(&self, value: Value, is_and: bool) -> Option<(Value, Value)> {
        match self.select(value) {
            Some([left, right, Value::FALSE]) if is_and => Some((left, right)),
            Some([left, Value::TRUE, right]) if !is_and => Some((left, right)),
            _ => self.binary(value, if is_and { BinaryOp::And } else { BinaryOp::Or }),
        }
    }

    /// The intrinsic that a value is the result of, and its arguments.
    #[inline]
    fn intrinsic_call(&self, value: Value) -> Option<(Intrinsic, &[Value])> {
        let (View { cx, func }, inst) = (self.view(), value.as_inst()?);
        Some((func.intrinsic(cx, inst)?, &func.operands(inst)[1..]))
    }

    /// The pointer that a scalar `getelementptr` starts from, and its step if it has just one.
    #[inline]
    fn single_gep(&self, value: Value) -> Option<(Value, GepStep)> {
        let View { cx, func } = self.view();
        let (inst, &Op::Gep { source }) = self.definition(value)? else { return None };
        let &[base, index] = func.operands(inst) else { return None };
        let is_fixed = func.result_type(inst).is_ptr() && cx.as_vector(source).is_none_or(|v| !v.scalable);
        Some((base, gep_steps(cx, source, [index]).next().filter(|_| is_fixed)?))
    }

    /// An integer or an address as another plus a constant.
    fn increment(&self, value: Value) -> Option<(Value, i64)> {
        match self.single_gep(value) {
            Some((base, GepStep::Offset(offset))) => Some((base, offset)),
            _ => self
                .with_constant(value, BinaryOp::Add)
                .and_then(|(a, c)| Some((a, c.signed().try_into().ok()?))),
        }
    }

    /// An address as a base and a constant number of bytes past it.
    fn base_and_offset(&self, mut pointer: Value) -> (Value, i64) {
        let mut total = 0i64;
        for _ in 0..MAX_GEP_CHAIN {
            let Some((base, GepStep::Offset(offset))) = self.single_gep(pointer) else { break };
            (pointer, total) = (base, total.wrapping_add(offset));
        }
        pointer.as_const().map_or((pointer, total), |address| {
            let (base, offset) = split_address(self.view().cx, address);
            (base.into(), total.wrapping_add(offset))
        })
    }

    /// The pointer that an address was computed from by `getelementptr`s.
    fn strip_geps(&self, mut pointer: Value) -> Value {
        for _ in 0..MAX_GEP_CHAIN {
            let Some((inst, Op::Gep { .. })) = self.definition(pointer) else { break };
            pointer = self.view().func.operand(inst, 0);
        }
        pointer.as_const().map_or(pointer, |address| split_address(self.view().cx, address).0.into())
    }
}
