//! Finds a value that already exists and can stand for an operation. Nothing here edits the function,
//! so any pass may ask, even about an operation that it has not made.
//!
//! The answer may be more defined than the operation, never less.

use smallvec::SmallVec;
use trueline_ir::{
    AttrKind, BinaryOp, CastOp, ConstId, Constant, Context, Flags, FloatKind, Function, GepStep,
};
use trueline_ir::{Block, Inst, IntPredicate, Intrinsic, Op, Type, Value};

use super::fold::{boolean, extremum_predicate, fold};
use super::int::Int;
use super::pattern::{Patterns, View};
use super::range::{Range, implied_by_predicate};

/// A value that is available at `inst` and may replace its result.
pub fn simplify(cx: &Context, func: &Function, inst: Inst) -> Option<Value> {
    let view = View::new(cx, func);
    let simpler = match func.op(inst) {
        Op::Phi => view.simplify_phi(inst),
        op => view.simplify(op, func.flags(inst), func.result_type(inst), func.operands(inst)),
    };
    simpler.filter(|&value| value != inst.into())
}

impl View<'_> {
    /// A value that may replace the result, of type `ty`, of any operation but a phi.
    pub fn simplify(self, op: &Op, flags: Flags, ty: Type, operands: &[Value]) -> Option<Value> {
        if ty == Type::VOID || self.is_strict_call(op) {
            return None;
        }
        if operands.iter().all(|operand| operand.is_const()) {
            let constants: SmallVec<[ConstId; 4]> =
                operands.iter().filter_map(|value| value.as_const()).collect();
            if let Some(result) = fold(self.cx, op, ty, &constants) {
                return Some(result.into());
            }
        }
        match (*op, operands) {
            (Op::Binary(op), &[left, right]) if op.is_float() => self.simplify_float(op, flags, left, right),
            (Op::Binary(op), &[left, right]) => self
                .simplify_binary(op, ty, left, right)
                .or_else(|| op.is_commutative().then(|| self.simplify_binary(op, ty, right, left))?),
            (Op::ICmp(predicate), &[left, right]) if ty == Type::I1 => match left.is_const() {
                true => self.simplify_icmp(predicate.swapped(), right, left),
                false => self.simplify_icmp(predicate, left, right),
            },
            (Op::Cast(op), &[source]) => self.simplify_cast(op, source, ty),
            (Op::Select, &[condition, yes, no]) => self.simplify_select(condition, yes, no),
            (Op::Freeze, &[value]) => self.is_well_defined(value).then_some(value),
            (Op::FNeg, &[value]) => match self.definition(value)? {
                (inner, Op::FNeg) => Some(self.func.operand(inner, 0)),
                _ => None,
            },
            (Op::Gep { .. }, &[base, ref indices @ ..]) => {
                (ty.is_ptr() && indices.iter().all(|&index| self.is_zero(index))).then_some(base)
            }
            (Op::ExtractValue, &[outer, index]) => self.inserted_member(Op::InsertValue, outer, index),
            (Op::ExtractElement, &[outer, index]) => self.inserted_member(Op::InsertElement, outer, index),
            (Op::InsertValue, &[outer, member, index]) => self.reassembled(ty, outer, member, index),
            (Op::Call(_), &[callee, ref args @ ..]) => {
                self.simplify_intrinsic(self.cx.global(callee.as_global()?).as_function()?.intrinsic?, args)
            }
            _ => None,
        }
    }

    /// Whether an operation is a call that must heed the floating-point environment.
    pub fn is_strict_call(self, op: &Op) -> bool {
        op.as_call().is_some_and(|call| self.cx.function_attrs(call.attrs).has(AttrKind::StrictFp))
    }

    /// Where a conditional branch or a switch goes if its operand is `value`, provided that is a number.
    pub fn branch_target(self, terminator: Inst, value: Value) -> Option<Block> {
        let number = self.int(value)?;
        match self.func.op(terminator) {
            Op::CondBr => Some(self.func.block_operand(terminator, if number.is_one() { 1 } else { 2 })),
            Op::Switch => {
                let case = self.func.cases(terminator).find(|&(case, _)| value == case.into());
                Some(case.map_or(self.func.block_operand(terminator, 1), |(_, target)| target))
            }
            _ => None,
        }
    }

    fn simplify_phi(self, phi: Inst) -> Option<Value> {
        let (mut only, mut undefined) = (None, None);
        for (value, _) in self.func.incoming(phi).filter(|&(value, _)| value != phi.into()) {
            if self.is_undefined(value) {
                undefined = undefined.filter(|_| self.is_poison(value)).or(Some(value));
            } else if *only.get_or_insert(value) != value {
                return None;
            }
        }
        let (Some(value), Some(undefined)) = (only, undefined) else { return only.or(undefined) };
        // With an input missing, the value need not dominate the phi.
        let is_available = self
            .definition(value)
            .is_none_or(|(inst, op)| self.func.block_of(inst) == self.func.entry() && !op.is_terminator());
        (is_available && self.may_stand_for(value, undefined)).then_some(value)
    }

    fn is_poison(self, value: Value) -> bool {
        value.as_const().is_some_and(|id| self.cx.constant(id) == Constant::Poison)
    }

    /// Whether `undefined` is `undef` or poison, and `value` is no less defined.
    fn may_stand_for(self, value: Value, undefined: Value) -> bool {
        self.is_poison(undefined) || self.is_undefined(undefined) && self.is_well_defined(value)
    }

    fn simplify_binary(self, op: BinaryOp, ty: Type, x: Value, y: Value) -> Option<Value> {
        use BinaryOp::*;
        let constant = self.int(y);
        let is = |test: fn(Int) -> bool| constant.is_some_and(test);
        match op {
            Add | Sub | Or | Xor | Shl | LShr | AShr if self.is_zero(y) => Some(x),
            Mul | And if self.is_zero(y) => Some(y),
            Shl | LShr | AShr | UDiv | URem if self.is_zero(x) => Some(x),
            Mul | UDiv | SDiv if is(Int::is_one) => Some(x),
            URem | SRem if is(Int::is_one) => Some(self.zero(ty)),
            And if is(Int::is_all_ones) => Some(x),
            Or if is(Int::is_all_ones) => Some(y),
            And | Or if x == y => Some(x),
            Sub | Xor if x == y => Some(self.zero(ty)),
            // An undefined operand may be taken for zero.
            Add | Or | Xor if self.is_undefined(y) => Some(x),
            And | Mul if self.is_undefined(y) => Some(self.zero(ty)),
            Shl | LShr | AShr if self.is_undefined(x) => Some(self.zero(ty)),
            // (a - y) + y = a
            Add => self.binary(x, Sub).filter(|&(_, b)| b == y).map(|(a, _)| a),
            // (a + y) - y = a, x - (x - b) = b
            Sub => self
                .partner(x, Add, y)
                .or_else(|| self.binary(y, Sub).filter(|&(a, _)| a == x).map(|(_, b)| b)),
            // (a ^ y) ^ y = a
            Xor => self.partner(x, Xor, y),
            // (a & y) & y = a & y, (a | y) & y = y, and their duals
            And | Or if self.partner(x, op, y).is_some() => Some(x),
            And | Or if self.partner(x, if op == And { Or } else { And }, y).is_some() => Some(y),
            And if self.complemented(x) == Some(y) => Some(self.zero(ty)),
            And => {
                let (mask, known) = (constant?, self.known_bits(x)?);
                let is_fixed = (mask & !(known.zeros | known.ones)).is_zero();
                if is_fixed {
                    Some(self.constant(mask & known.ones))
                } else {
                    (known.possible() & !mask).is_zero().then_some(x)
                }
            }
            Or => (constant? & !self.known_bits(x)?.ones).is_zero().then_some(x),
            // A shift that lost no bits is undone by the opposite one.
            Shl | LShr | AShr => {
                let undone = |inner, flag| {
                    self.binary(x, inner)
                        .filter(|&(_, by)| by == y && self.has_flags(x, flag))
                        .map(|(a, _)| a)
                };
                match op {
                    Shl => undone(LShr, Flags::EXACT).or(undone(AShr, Flags::EXACT)),
                    AShr => undone(Shl, Flags::NSW),
                    _ => undone(Shl, Flags::NUW).or_else(|| {
                        let by = constant?.shift_amount()?;
                        self.known_bits(x)?
                            .possible()
                            .shifted_right(by, false)
                            .is_zero()
                            .then(|| self.zero(ty))
                    }),
                }
            }
            UDiv | URem => {
                let divisor = constant?;
                let is_smaller = self.range(x)?.decide(IntPredicate::Ult, divisor) == Some(true);
                is_smaller.then(|| if op == URem { x } else { self.zero(ty) })
            }
            _ => None,
        }
    }

    fn simplify_float(self, op: BinaryOp, flags: Flags, x: Value, y: Value) -> Option<Value> {
        let Constant::Float(bits) = self.cx.constant(y.as_const()?) else { return None };
        let (one, negative_zero) = match self.type_of(y).float_kind()? {
            FloatKind::Single => (1f32.to_bits().into(), 1 << 31),
            FloatKind::Double => (1f64.to_bits().into(), 1 << 63),
            _ => return None,
        };
        let is_identity = match op {
            BinaryOp::FMul | BinaryOp::FDiv => bits == one,
            BinaryOp::FAdd => bits == negative_zero || bits == 0 && flags.contains(Flags::NSZ),
            BinaryOp::FSub => bits == 0,
            _ => false,
        };
        is_identity.then_some(x)
    }

    fn simplify_icmp(self, predicate: IntPredicate, x: Value, y: Value) -> Option<Value> {
        // b != false = b
        if matches!((predicate, y), (IntPredicate::Ne, Value::FALSE) | (IntPredicate::Eq, Value::TRUE)) {
            return Some(x);
        }
        // (zext b) != 0 = b
        if let Some((flag, _)) =
            self.extension(x).filter(|_| predicate == IntPredicate::Ne && self.is_zero(y))
            && self.type_of(flag) == Type::I1
        {
            return Some(flag);
        }
        let answer = if x == y {
            implied_by_predicate(IntPredicate::Eq, predicate)
        } else if let Some(bound) = self.int(y) {
            let known = self.known_bits(x)?;
            let conflicts = !(known.zeros & bound | known.ones & !bound).is_zero();
            let by_bits = conflicts.then(|| implied_by_predicate(IntPredicate::Ne, predicate)).flatten();
            by_bits.or_else(|| self.range_within(x, known).decide(predicate, bound))
        } else if self.type_of(x).is_ptr() {
            self.compare_addresses(predicate, x, y)
        } else {
            None
        };
        answer.map(|answer| boolean(answer).into())
    }

    fn compare_addresses(self, predicate: IntPredicate, x: Value, y: Value) -> Option<bool> {
        if self.is_zero(y) {
            return self.is_non_null(x).then(|| implied_by_predicate(IntPredicate::Ugt, predicate))?;
        }
        let ((x_base, x_offset), (y_base, y_offset)) = (self.base_and_offset(x), self.base_and_offset(y));
        if x_base != y_base {
            // Two stack slots may share an address if their lifetimes differ, but a slot and a global never do.
            let is_inside = |base: Value, offset| {
                base.as_arg().is_none()
                    && self.readable_extent(base).is_some_and(|(size, _)| (offset as u64) < size)
            };
            let differs = x_base.is_const() != y_base.is_const()
                && is_inside(x_base, x_offset)
                && is_inside(y_base, y_offset);
            return differs.then(|| implied_by_predicate(IntPredicate::Ne, predicate))?;
        }
        let is_inside = |pointer| {
            pointer == x_base
                || self.has_flags(pointer, Flags::INBOUNDS)
                    && self
                        .single_gep(pointer)
                        .is_some_and(|(base, step)| base == x_base && matches!(step, GepStep::Offset(_)))
        };
        let relation = match i32::try_from(x_offset.checked_sub(y_offset)?).ok()? {
            0 => IntPredicate::Eq,
            _ if !is_inside(x) || !is_inside(y) => IntPredicate::Ne,
            ..0 => IntPredicate::Ult,
            _ => IntPredicate::Ugt,
        };
        implied_by_predicate(relation, predicate)
    }

    fn simplify_cast(self, op: CastOp, source: Value, ty: Type) -> Option<Value> {
        use CastOp::*;
        if op == BitCast && self.type_of(source) == ty {
            return Some(source);
        }
        let (inner, original) =
            self.any_cast(source).filter(|&(_, original)| self.type_of(original) == ty)?;
        let is_round_trip = match (inner, op) {
            (ZExt | SExt, Trunc) | (BitCast, BitCast) | (FpExt, FpTrunc) => true,
            (Trunc, ZExt) => self.has_flags(source, Flags::NUW),
            (Trunc, SExt) => self.has_flags(source, Flags::NSW),
            (PtrToInt, IntToPtr) | (IntToPtr, PtrToInt) => {
                self.cx.bit_size(self.type_of(source)) == self.cx.bit_size(ty)
            }
            _ => false,
        };
        is_round_trip.then_some(original)
    }

    fn simplify_select(self, condition: Value, yes: Value, no: Value) -> Option<Value> {
        match (condition, yes, no) {
            (Value::TRUE, ..) => return Some(yes),
            (Value::FALSE, ..) => return Some(no),
            (_, Value::TRUE, Value::FALSE) => return Some(condition),
            _ if yes == no || self.may_stand_for(yes, no) => return Some(yes),
            _ if self.may_stand_for(no, yes) => return Some(no),
            _ => {}
        }
        // x == y ? x : y = y
        let (predicate, x, y) = self.icmp(condition).filter(|_| self.type_of(yes).is_int())?;
        let is_choice = predicate.is_equality() && ((x, y) == (yes, no) || (x, y) == (no, yes));
        is_choice.then_some(if predicate == IntPredicate::Eq { no } else { yes })
    }

    /// Looks for the member `index` along a short chain of insertions.
    fn inserted_member(self, insert: Op, mut outer: Value, index: Value) -> Option<Value> {
        let wanted = self.int(index)?.unsigned();
        for _ in 0..16 {
            if let Some(id) = outer.as_const() {
                return self.cx.const_member(id, wanted.try_into().ok()?).map(Value::from);
            }
            let (inst, _) = self.definition(outer).filter(|&(_, op)| *op == insert)?;
            let &[rest, member, at, ref deeper @ ..] = self.func.operands(inst) else { return None };
            if self.int(at)?.unsigned() == wanted {
                return deeper.is_empty().then_some(member);
            }
            outer = rest;
        }
        None
    }

    /// `{ p.0, p.1 } = p`
    fn reassembled(self, ty: Type, outer: Value, member: Value, index: Value) -> Option<Value> {
        let source = |member, index| match self.definition(member)? {
            (inst, Op::ExtractValue) if self.func.operands(inst)[1..] == [index] => {
                Some(self.func.operand(inst, 0))
            }
            _ => None,
        };
        let whole = source(member, index).filter(|&whole| self.type_of(whole) == ty)?;
        let (inner, Op::InsertValue) = self.definition(outer)? else { return None };
        let &[_, other, other_index] = self.func.operands(inner) else { return None };
        let is_whole = self.cx.member_count(ty) == Some(2) && other_index != index;
        (is_whole && source(other, other_index) == Some(whole)).then_some(whole)
    }

    fn simplify_intrinsic(self, intrinsic: Intrinsic, args: &[Value]) -> Option<Value> {
        match (intrinsic, args) {
            (Intrinsic::Bswap, &[x]) => match self.intrinsic_call(x)? {
                (Intrinsic::Bswap, &[original]) => Some(original),
                _ => None,
            },
            (Intrinsic::Abs, &[x, _]) => self.is_non_negative(x).then_some(x),
            (Intrinsic::Fshl, &[x, _, by]) | (Intrinsic::Fshr, &[_, x, by]) => self.is_zero(by).then_some(x),
            (_, &[x, y]) => {
                let predicate = extremum_predicate(intrinsic)?;
                if x == y {
                    return Some(x);
                }
                let (bound, range) = (self.int(y)?, self.range(x)?);
                let never = |predicate| range.decide(predicate, bound) == Some(false);
                if never(predicate) { Some(y) } else { never(predicate.swapped()).then_some(x) }
            }
            _ => None,
        }
    }

    /// What the truth or falsehood of the condition `known` says about the condition `asked`.
    pub fn implies(self, known: Value, truth: bool, asked: Value) -> Option<bool> {
        if known == asked {
            return Some(truth);
        }
        let (predicate, x, y) = self.icmp(asked)?;
        self.implies_comparison(known, truth, predicate, x, y)
    }

    /// What the truth or falsehood of the condition `known` says about `x asked y`.
    pub fn implies_comparison(
        self,
        known: Value,
        truth: bool,
        asked: IntPredicate,
        x: Value,
        y: Value,
    ) -> Option<bool> {
        let (predicate, a, b) = self.icmp(known)?;
        let predicate = if truth { predicate } else { predicate.inverse() };
        if (a, b) == (x, y) {
            implied_by_predicate(predicate, asked)
        } else if (a, b) == (y, x) {
            implied_by_predicate(predicate.swapped(), asked)
        } else if a == x {
            Range::satisfying(predicate, self.int(b)?)?.decide(asked, self.int(y)?)
        } else {
            None
        }
    }
}
