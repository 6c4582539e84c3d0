//! What the branches that lead to a block say about values there.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use trueline_ir::{
    BinaryOp, Block, CastOp, Context, Flags, Function, Inst, IntPredicate, Intrinsic, Op, Type, Value,
};

use crate::scalar::fold::boolean;
use crate::scalar::int::Int;
use crate::scalar::pattern::{Patterns, View};
use crate::scalar::range::{Range, outcomes};

/// How many parts of a compound condition are learnt.
const MAX_PARTS: usize = 8;

#[derive(Clone, Copy)]
enum Fact {
    /// An integer is in a range. For a pointer, the range tells only null from the rest.
    Within(Range),
    /// The [`outcomes`] that comparing two values may have.
    Related(u8),
}

/// A value twice, for its range, or two values.
type Subject = (Value, Value);

/// The facts at a point of a walk down the dominator tree.
#[derive(Default)]
pub struct Facts {
    known: FxHashMap<Subject, Fact>,
    /// What to put back on leaving the block at each depth.
    replaced: Vec<(u32, Subject, Option<Fact>)>,
    depth: u32,
}

impl Facts {
    /// Forgets what held only in the blocks visited before, and learns from the edge into this one.
    pub fn enter(&mut self, view: View<'_>, block: Block, depth: u32) {
        while let Some((_, subject, fact)) = self.replaced.pop_if(|entry| entry.0 >= depth) {
            match fact {
                Some(fact) => self.known.insert(subject, fact),
                None => self.known.remove(&subject),
            };
        }
        self.depth = depth;
        let mut edges = view.func.uses(block);
        let (Some(edge), None) = (edges.next(), edges.next()) else { return };
        let operands = view.func.operands(edge.user);
        match view.func.op(edge.user) {
            Op::CondBr => self.learn(view, operands[0], edge.index == 1),
            Op::Switch if edge.index > 1 => {
                self.learn_comparison(view, IntPredicate::Eq, operands[0], operands[edge.index - 1])
            }
            _ => {}
        }
    }

    fn learn(&mut self, view: View<'_>, condition: Value, truth: bool) {
        let mut parts: SmallVec<[(Value, bool); MAX_PARTS]> = smallvec![(condition, truth)];
        for _ in 0..MAX_PARTS {
            let Some((condition, truth)) = parts.pop() else { break };
            self.narrow(condition, Range::single(Int::new(1, truth.into())));
            if let Some((predicate, x, y)) = view.icmp(condition) {
                self.learn_comparison(view, if truth { predicate } else { predicate.inverse() }, x, y);
            } else if let Some((a, b)) = view.logical(condition, truth) {
                parts.extend([(a, truth), (b, truth)]);
            } else if let Some(inverse) = view.complemented(condition) {
                parts.push((inverse, !truth));
            }
        }
    }

    fn learn_comparison(&mut self, view: View<'_>, predicate: IntPredicate, x: Value, y: Value) {
        if let Some(range) = bound(view, y).and_then(|bound| Range::satisfying(predicate, bound)) {
            self.narrow(x, range);
            if let Some((a, c)) = view.with_constant(x, BinaryOp::Add) {
                self.narrow(a, range.shifted(-c));
            }
        } else if x != y {
            for (subject, predicate) in [((x, y), predicate), ((y, x), predicate.swapped())] {
                self.set(subject, Fact::Related(self.relation(subject) & outcomes(predicate)));
            }
        }
    }

    fn narrow(&mut self, value: Value, range: Range) {
        if !value.is_const() {
            self.set(
                (value, value),
                Fact::Within(self.range(value).map_or(range, |known| known.narrowed_by(range))),
            );
        }
    }

    fn set(&mut self, subject: Subject, fact: Fact) {
        self.replaced.push((self.depth, subject, self.known.insert(subject, fact)));
    }

    fn range(&self, value: Value) -> Option<Range> {
        match self.known.get(&(value, value))? {
            &Fact::Within(range) => Some(range),
            Fact::Related(_) => None,
        }
    }

    fn relation(&self, subject: Subject) -> u8 {
        if let Some(&Fact::Related(outcomes)) = self.known.get(&subject) {
            outcomes
        } else {
            outcomes(IntPredicate::Eq) | outcomes(IntPredicate::Ne)
        }
    }

    /// The range of a value, or what follows from that of its operand.
    fn derived_range(&self, view: View<'_>, value: Value) -> Option<Range> {
        self.range(value).or_else(|| {
            if let Some((a, c)) = view.with_constant(value, BinaryOp::Add) {
                return Some(self.range(a)?.shifted(c));
            }
            let (range, bits) =
                (self.range(view.extension(value)?.0)?, crate::scalar::int::int_width(view.type_of(value))?);
            range
                .is_non_negative()
                .then(|| Range { low: range.low.resize(bits, false), high: range.high.resize(bits, false) })
        })
    }

    /// The result of a comparison, if the facts settle it.
    pub fn decide(&self, view: View<'_>, predicate: IntPredicate, x: Value, y: Value) -> Option<bool> {
        if let Some(bound) = bound(view, y) {
            let range = self.derived_range(view, x)?;
            return view.range(x).map_or(range, |own| range.narrowed_by(own)).decide(predicate, bound);
        }
        let (known, asked) = (self.relation((x, y)), outcomes(predicate));
        let is_scalar = view.cx.as_vector(view.type_of(x)).is_none();
        if known & !asked == 0 { Some(true) } else { (known & asked == 0).then_some(false) }
            .filter(|_| is_scalar)
    }

    /// Lets an instruction profit from the facts, or learns from it, and says whether it changed.
    pub fn apply(&mut self, cx: &Context, func: &mut Function, inst: Inst) -> bool {
        let op = *func.op(inst);
        if matches!(op, Op::Call(_)) && func.intrinsic(cx, inst) == Some(Intrinsic::Assume) {
            self.learn(View::new(cx, func), func.operand(inst, 1), true);
            return false;
        }
        // A constant is no better than a register as an argument or as a value to store, and a phi's inputs
        // belong to other blocks.
        let looked_at = match op {
            _ if self.known.is_empty() => return false,
            Op::Binary(_) | Op::ICmp(_) | Op::Gep { .. } | Op::Cast(_) => func.operands(inst).len(),
            Op::Select | Op::CondBr | Op::Switch => 1,
            _ => return false,
        };
        let mut changed = false;
        for index in 0..looked_at {
            let operand = func.operand(inst, index);
            if let Some(range) = self.range(operand).filter(|range| range.low == range.high)
                && func.value_type(cx, operand).is_int()
            {
                let constant =
                    if range.low.bits() == 1 { boolean(range.low.is_one()) } else { range.low.intern(cx) };
                func.set_operand(inst, index, constant);
                changed = true;
            }
        }
        self.drop_sign(cx, func, inst) || changed
    }

    /// Makes a signed operation on a number that is not negative an unsigned one.
    fn drop_sign(&self, cx: &Context, func: &mut Function, inst: Inst) -> bool {
        let view = View::new(cx, func);
        let has_positive_divisor =
            || view.int(func.operand(inst, 1)).is_some_and(|divisor| !divisor.is_negative());
        let (op, flags) = match *func.op(inst) {
            Op::Cast(CastOp::SExt) => (Op::Cast(CastOp::ZExt), Flags::NNEG),
            Op::Binary(BinaryOp::SDiv) if has_positive_divisor() => {
                (Op::Binary(BinaryOp::UDiv), func.flags(inst))
            }
            Op::Binary(BinaryOp::SRem) if has_positive_divisor() => {
                (Op::Binary(BinaryOp::URem), Flags::empty())
            }
            _ => return false,
        };
        let is_non_negative =
            self.derived_range(view, func.operand(inst, 0)).is_some_and(Range::is_non_negative);
        if is_non_negative {
            func.set_op(inst, op);
            func.set_flags(inst, flags);
        }
        is_non_negative
    }
}

/// A constant that a value is compared with, where null counts as the number zero.
fn bound(view: View<'_>, value: Value) -> Option<Int> {
    view.int(value)
        .or_else(|| (view.is_zero(value) && view.type_of(value) == Type::PTR).then(|| Int::new(64, 0)))
}
