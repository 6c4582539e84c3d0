//! Intervals of integers that may wrap around, so that one form serves signed and unsigned questions.

use trueline_ir::IntPredicate;

use super::int::Int;

/// The numbers from `low` up to `high`, both included. It is never empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub low: Int,
    pub high: Int,
}

impl Range {
    pub fn full(bits: u32) -> Range {
        Range { low: Int::new(bits, 0), high: Int::all_ones(bits) }
    }

    pub fn single(value: Int) -> Range {
        Range { low: value, high: value }
    }

    /// The numbers `x` for which `x predicate bound` holds; `None` if there are none.
    pub fn satisfying(predicate: IntPredicate, bound: Int) -> Option<Range> {
        use IntPredicate::*;
        let one = bound.with(1);
        let least = if predicate.is_signed() { Int::signed_min(bound.bits()) } else { bound.with(0) };
        let greatest = least - one;
        let (low, high) = match predicate {
            Eq => (bound, bound),
            Ne => (bound + one, bound - one),
            Ule | Sle => (least, bound),
            Uge | Sge => (bound, greatest),
            Ult | Slt if bound != least => (least, bound - one),
            Ugt | Sgt if bound != greatest => (bound + one, greatest),
            _ => return None,
        };
        Some(Range { low, high })
    }

    /// One less than the number of members.
    pub fn span(self) -> u128 {
        (self.high - self.low).unsigned()
    }

    pub fn is_full(self) -> bool {
        (self.high - self.low).is_all_ones()
    }

    pub fn contains(self, value: Int) -> bool {
        (value - self.low).unsigned() <= self.span()
    }

    pub fn includes(self, other: Range) -> bool {
        let room = self.span().checked_sub((other.low - self.low).unsigned());
        self.is_full() || room.is_some_and(|room| other.span() <= room)
    }

    pub fn is_non_negative(self) -> bool {
        !self.high.is_negative() && self.low.unsigned() <= self.high.unsigned()
    }

    /// All the other numbers, if there are any.
    pub fn complement(self) -> Option<Range> {
        let one = self.low.with(1);
        (!self.is_full()).then(|| Range { low: self.high + one, high: self.low - one })
    }

    /// Each member plus `offset`.
    pub fn shifted(self, offset: Int) -> Range {
        Range { low: self.low + offset, high: self.high + offset }
    }

    /// The members of both, if they form exactly one range.
    pub fn intersection(self, other: Range) -> Option<Range> {
        if self.includes(other) {
            return Some(other);
        }
        if other.includes(self) {
            return Some(self);
        }
        match (self.contains(other.low), other.contains(self.low)) {
            (true, false) => Some(Range { low: other.low, high: self.high }),
            (false, true) => Some(Range { low: self.low, high: other.high }),
            _ => None,
        }
    }

    /// A range that holds every number that is in both.
    pub fn narrowed_by(self, other: Range) -> Range {
        self.intersection(other).unwrap_or(if other.span() < self.span() { other } else { self })
    }

    /// Whether `x predicate bound` has the same answer for every member `x`, and which.
    pub fn decide(self, predicate: IntPredicate, bound: Int) -> Option<bool> {
        let always =
            |predicate| Range::satisfying(predicate, bound).is_some_and(|range| range.includes(self));
        if always(predicate) { Some(true) } else { always(predicate.inverse()).then_some(false) }
    }

    /// The comparison with a constant that exactly the members of this partial range satisfy, if any does.
    pub fn as_comparison(self) -> Option<(IntPredicate, Int)> {
        let (below, above) = (self.low - self.low.with(1), self.high + self.low.with(1));
        Some(match () {
            _ if self.low == self.high => (IntPredicate::Eq, self.low),
            _ if below == above => (IntPredicate::Ne, above),
            _ if self.low.is_zero() => (IntPredicate::Ult, above),
            _ if above.is_zero() && self.low.is_signed_min() => (IntPredicate::Slt, above),
            _ if above.is_zero() => (IntPredicate::Ugt, below),
            _ if self.low.is_signed_min() => (IntPredicate::Slt, above),
            _ if above.is_signed_min() => (IntPredicate::Sgt, below),
            _ => return None,
        })
    }
}

/// What `x known y` says about `x asked y`.
pub fn implied_by_predicate(known: IntPredicate, asked: IntPredicate) -> Option<bool> {
    let (known, asked) = (outcomes(known), outcomes(asked));
    if known & !asked == 0 { Some(true) } else { (known & asked == 0).then_some(false) }
}

/// The ways in which two numbers can be related under which a predicate holds, as bits: equal, then
/// each pair of a signed and an unsigned order.
pub fn outcomes(predicate: IntPredicate) -> u8 {
    use IntPredicate::*;
    let (equal, signed_less, unsigned_less) = (0b00001, 0b00110, 0b01010);
    match predicate {
        Eq => equal,
        Slt => signed_less,
        Ult => unsigned_less,
        Sle => signed_less | equal,
        Ule => unsigned_less | equal,
        _ => 0b11111 ^ outcomes(predicate.inverse()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbers() -> impl Iterator<Item = Int> + Clone {
        (0..8).map(|value| Int::new(3, value))
    }

    fn ranges() -> impl Iterator<Item = Range> + Clone {
        numbers().flat_map(|low| numbers().map(move |high| Range { low, high }))
    }

    #[test]
    fn set_operations_agree_with_membership() {
        for (a, b) in ranges().flat_map(|a| ranges().map(move |b| (a, b))) {
            assert_eq!(a.includes(b), numbers().all(|x| !b.contains(x) || a.contains(x)));
            for x in numbers() {
                let in_both = a.contains(x) && b.contains(x);
                assert!(a.intersection(b).is_none_or(|both| both.contains(x) == in_both));
                assert!(!in_both || a.narrowed_by(b).contains(x));
            }
        }
    }

    #[test]
    fn comparisons_agree_with_membership() {
        for x in numbers() {
            for range in ranges().filter(|range| !range.is_full()) {
                let comparison = range.as_comparison();
                assert!(comparison.is_none_or(|(is, bound)| x.compare(is, bound) == range.contains(x)));
            }
            for (&known, y) in IntPredicate::ALL.iter().flat_map(|is| numbers().map(move |y| (is, y))) {
                let holds = x.compare(known, y);
                assert_eq!(Range::satisfying(known, y).is_some_and(|range| range.contains(x)), holds);
                for &asked in IntPredicate::ALL.iter().filter(|_| holds) {
                    assert_ne!(implied_by_predicate(known, asked), Some(!x.compare(asked, y)));
                }
            }
        }
    }
}
