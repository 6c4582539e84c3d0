//! Selects and phis.

use smallvec::SmallVec;
use trueline_ir::IntPredicate::*;
use trueline_ir::{BinaryOp, Builder, CastOp, Flags, Inst, Intrinsic, Op, Type, Value};

use super::{Combiner, is_machine_int};
use crate::scalar::pattern::Patterns;
use crate::scalar::range::Range;

/// An operation is not tried on each input of a phi with more of them.
const MAX_PHI_INPUTS: usize = 16;
/// Looking past more phis than this for each of them would take quadratic time.
const MAX_PHIS: usize = 256;

impl Combiner<'_> {
    pub(super) fn choose(&mut self, [condition, yes, no]: [Value; 3]) -> Option<Value> {
        let ty = self.result_type();
        if self.type_of(condition) != Type::I1 {
            return None;
        }
        if let Some(inverse) = self.complemented(condition) {
            self.func.set_operands(self.current, &[condition, no, yes]);
            self.swap_weights(self.current);
            return self.replace_operand(0, inverse);
        }
        for (index, arm) in [(1, yes), (2, no)] {
            if let Some([inner, a, b]) = self.select(arm)
                && let Some(truth) = self.view().implies(condition, index == 1, inner)
            {
                return self.replace_operand(index, if truth { a } else { b });
            }
        }
        if ty == Type::I1 {
            return self.choose_condition(condition, yes, no);
        }
        if let (Some(a), Some(b)) = (self.int(yes), self.int(no))
            && (a.is_zero() || b.is_zero())
            && ((a | b).is_one() || (a | b).is_all_ones())
        {
            let flag = if b.is_zero() { condition } else { self.make_not(condition) };
            return Some(self.make_resized(flag, ty, !(a | b).is_one()));
        }
        if is_machine_int(ty) { self.extremum(condition, yes, no) } else { None }
    }

    fn choose_condition(&mut self, condition: Value, yes: Value, no: Value) -> Option<Value> {
        let (is_and, other) = match (yes, no) {
            (Value::FALSE, Value::TRUE) => return Some(self.make_not(condition)),
            (_, Value::FALSE) => (true, yes),
            (Value::TRUE, _) => (false, no),
            _ if yes == condition => return self.replace_operand(1, Value::TRUE),
            _ if no == condition => return self.replace_operand(2, Value::FALSE),
            (Value::FALSE, _) | (_, Value::TRUE)
                if self.icmp(condition).is_some() && self.has_one_use(condition) =>
            {
                let (predicate, x, y) = self.icmp(condition)?;
                let inverse = self.make_icmp(predicate.inverse(), x, y);
                return Some(self.make_select(inverse, no, yes));
            }
            _ => return None,
        };
        if self.view().is_well_defined(other) {
            return Some(self.make_binary(
                if is_and { BinaryOp::And } else { BinaryOp::Or },
                condition,
                other,
            ));
        }
        self.merge_conditions(is_and, condition, other, false)
    }

    /// A minimum, maximum or absolute value.
    fn extremum(&mut self, condition: Value, yes: Value, no: Value) -> Option<Value> {
        let (predicate, x, y) = self.icmp(condition).filter(|found| !found.0.is_equality())?;
        // Seen as `x predicate y ? x : other`.
        let (predicate, other) =
            if yes == x { (predicate, no) } else { (no == x).then_some((predicate.inverse(), yes))? };
        let chosen = self.int(y).and_then(|bound| Range::satisfying(predicate, bound));
        if self.negated(other) == Some(x) {
            let is_positive =
                chosen.is_some_and(|range| range.is_non_negative() && range.low.unsigned() <= 1);
            let reaches_top = matches!(predicate, Sgt | Sge);
            return (is_positive && reaches_top)
                .then(|| self.make_intrinsic(Intrinsic::Abs, &[x, Value::FALSE]));
        }
        // `x < 5 ? x : 4` is a minimum as much as `x < 5 ? x : 5` is.
        let (strict, lax, intrinsic) = match predicate {
            Slt | Sle => (Slt, Sle, Intrinsic::SMin),
            Sgt | Sge => (Sgt, Sge, Intrinsic::SMax),
            Ult | Ule => (Ult, Ule, Intrinsic::UMin),
            _ => (Ugt, Uge, Intrinsic::UMax),
        };
        let is_bound = |limit| {
            chosen.is_some() && [strict, lax].into_iter().any(|is| Range::satisfying(is, limit) == chosen)
        };
        (other == y || self.int(other).is_some_and(is_bound))
            .then(|| self.make_intrinsic(intrinsic, &[x, other]))
    }

    /// An operation on a select or a phi, and otherwise on constants, as a choice among its results.
    pub(super) fn apply_to_choices(&mut self, inst: Inst) -> Option<Value> {
        let (op, ty) = (*self.func.op(inst), self.result_type());
        let (choice, constant) = match *self.func.operands(inst) {
            [choice] => (choice, None),
            [choice, constant] if constant.is_const() => (choice, Some(constant)),
            _ => return None,
        };
        let (chooser, Op::Select | Op::Phi) = self.definition(choice)? else { return None };
        let result = |input: Value| {
            let operands: SmallVec<[Value; 2]> = std::iter::once(input).chain(constant).collect();
            self.view().simplify(&op, Flags::empty(), ty, &operands)
        };
        if let Some([condition, yes, no]) =
            self.select(choice).filter(|arms| self.type_of(arms[0]) == Type::I1)
        {
            let is_free = self.has_one_use(choice);
            let [yes, no] = match (result(yes), result(no)) {
                (Some(a), Some(b)) if is_free || ty == Type::I1 => [a, b],
                (Some(a), None) if is_free && ty == Type::I1 => [a, self.make_like(inst, no)],
                (None, Some(b)) if is_free && ty == Type::I1 => [self.make_like(inst, yes), b],
                _ => return None,
            };
            return Some(self.make_select(condition, yes, no));
        }
        let block = self.func.block_of(chooser);
        if !self.func.is_phi(chooser)
            || self.func.incoming(chooser).len() > MAX_PHI_INPUTS
            || !self.has_one_use(choice) && op != Op::ExtractValue
        {
            return None;
        }
        let inputs = self
            .func
            .incoming(chooser)
            .map(|(input, from)| Some([result(input).filter(|_| input != inst.into())?, from.into()]));
        let inputs: SmallVec<[[Value; 2]; 4]> = inputs.collect::<Option<_>>()?;
        let phi = Builder::before(self.cx, self.func, inst).phi(block, ty);
        self.func.set_operands(phi, inputs.as_flattened());
        self.enqueue(phi.into());
        Some(phi.into())
    }

    /// What `inst` would give for another first operand.
    fn make_like(&mut self, inst: Inst, first: Value) -> Value {
        let mut operands: SmallVec<[Value; 2]> = self.func.operands(inst).into();
        operands[0] = first;
        self.make(*self.func.op(inst), Flags::empty(), self.func.result_type(inst), &operands)
    }

    /// A phi of extended conditions is the extension of a phi of conditions, which is how a `bool` variable
    /// loses its bytes.
    pub(super) fn merge_inputs(&mut self, phi: Inst) -> Option<Value> {
        let ty = self.result_type();
        let is_tested = |user| matches!(self.func.op(user), Op::Cast(CastOp::Trunc));
        // A phi of constants would only be turned back.
        let is_constant = || self.func.incoming(phi).all(|(input, _)| input.is_const());
        if ty != Type::I8 || is_constant() || !self.func.users(phi).take(MAX_PHI_INPUTS).all(is_tested) {
            return None;
        }
        let narrow = |input| match self.int(input) {
            Some(number) => number.narrowed(1, false).map(|bit| self.constant(bit)),
            None => self.cast(input, CastOp::ZExt).filter(|&source| self.type_of(source) == Type::I1),
        };
        let inputs = self.func.incoming(phi).map(|(input, from)| Some([narrow(input)?, from.into()]));
        let inputs: SmallVec<[[Value; 2]; 4]> = inputs.collect::<Option<_>>()?;
        let block = self.func.block_of(phi);
        let is_crowded = self.func.phis(block).nth(MAX_PHIS).is_some();
        let first = (!is_crowded).then(|| self.func.first_ordinary(block))??;
        let mut builder = Builder::before(self.cx, self.func, phi);
        let flag = builder.phi(block, Type::I1);
        self.func.set_operands(flag, inputs.as_flattened());
        self.enqueue(flag.into());
        let extension = self.make_after(self.func.prev(first)?, Op::Cast(CastOp::ZExt), ty, &[flag.into()]);
        self.func.set_origin(extension, self.func.origin(first).displaced());
        Some(extension.into())
    }
}
