//! `switch`: a binary search over clusters of cases, each a range, a set of bit masks or a jump table.

use std::ops::Range;

use trueline_ir::{Inst, Op};

use super::Selector;
use super::parts::integer_class;
use super::shapes::Alu;
use crate::mir::{Block, Code, Condition, RegClass, VReg};

/// The fewest ranges that are worth a jump table.
const MIN_TABLE_RANGES: usize = 4;
/// The most targets that are told apart by bit masks.
const MAX_MASKS: usize = 3;
/// The most clusters that are tried one after another.
const MAX_LINEAR: usize = 3;

/// Consecutive values with one target. Wider than any case, so that no arithmetic on it overflows.
#[derive(Clone, Copy)]
struct Case {
    low: i128,
    high: i128,
    target: Block,
    weight: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Method {
    Range,
    Masks,
    Table,
}

/// A run of cases that one piece of code decides among.
#[derive(Clone, Copy)]
struct Cluster<'a> {
    cases: &'a [Case],
    method: Method,
}

impl Cluster<'_> {
    fn bounds(self) -> Bounds {
        Bounds { low: self.cases[0].low, high: self.cases[self.cases.len() - 1].high }
    }

    fn weight(self) -> u32 {
        self.cases.iter().fold(0, |sum, case| sum.saturating_add(case.weight))
    }
}

/// The values that can still occur, both ends included.
#[derive(Clone, Copy)]
struct Bounds {
    low: i128,
    high: i128,
}

/// What is switched on.
#[derive(Clone, Copy)]
struct Subject {
    value: VReg,
    class: RegClass,
    is_signed: bool,
    /// Whether all 64 bits of `value` are the number.
    is_clean: bool,
    default: Block,
    default_weight: u32,
    is_exhaustive: bool,
}

impl Selector<'_> {
    pub(super) fn select_switch(&mut self, inst: Inst) {
        let (func, operand) = (self.func, self.func.operand(inst, 0));
        let (bits, default) = (self.bits(operand), func.block_operand(inst, 1));
        let weights = self.stated_weights(inst);
        let weight = |index: usize| weights.get(index).copied().unwrap_or(1);
        let cases_as = |is_signed: bool| {
            let case = |(index, (constant, target)): (usize, (trueline_ir::ConstId, _))| {
                let low = match is_signed {
                    true => self.signed(constant.into()).map(i128::from),
                    false => self.unsigned(constant.into()).map(i128::from),
                }?;
                (target != default).then(|| Case {
                    low,
                    high: low,
                    target: self.block(target),
                    weight: weight(index + 1),
                })
            };
            merged(func.cases(inst).enumerate().filter_map(case).collect())
        };
        let span =
            |cases: &[Case]| cases.last().zip(cases.first()).map(|(last, first)| last.high - first.low);
        let (as_unsigned, as_signed) = (cases_as(false), cases_as(true));
        let is_signed = span(&as_signed) < span(&as_unsigned);
        let cases = if is_signed { as_signed } else { as_unsigned };

        let subject = Subject {
            value: self.widened(operand, is_signed),
            class: integer_class(bits),
            is_signed,
            is_clean: !is_signed && (bits != 32 || self.is_clean(operand)),
            default: self.block(default),
            default_weight: weight(0),
            is_exhaustive: self.optimize
                && func.first_ordinary(default).is_some_and(|it| *func.op(it) == Op::Unreachable),
        };
        let low = if is_signed { -(1 << (bits - 1)) } else { 0 };
        let allows_tables =
            self.cx.function_attrs(self.own_attrs()).string(self.cx, "no-jump-tables") != Some(b"true");
        let entries_per_case = allows_tables.then_some(if self.f.optimize_for_size { 3 } else { 10 });
        self.search(
            subject,
            &clustered(&cases, entries_per_case),
            Bounds { low, high: low + (1 << bits) - 1 },
        );
    }

    fn search(&mut self, subject: Subject, clusters: &[Cluster<'_>], bounds: Bounds) {
        if clusters.len() <= MAX_LINEAR {
            return self.try_in_turn(subject, clusters, bounds);
        }
        let (below, above) = clusters.split_at(clusters.len() / 2);
        let (pivot, [lower, upper]) = (above[0].bounds().low, [(); 2].map(|()| self.extra_block()));
        self.compare_imm(8 * subject.class.size(), subject.value, pivot as i64);
        self.f.branch(if subject.is_signed { Condition::Less } else { Condition::Below }, lower, upper);
        self.f.weigh(lower, total_weight(below));
        self.f.weigh(upper, total_weight(above));
        self.continue_in(lower);
        self.search(subject, below, Bounds { high: pivot - 1, ..bounds });
        self.continue_in(upper);
        self.search(subject, above, Bounds { low: pivot, ..bounds });
    }

    fn try_in_turn(&mut self, subject: Subject, clusters: &[Cluster<'_>], bounds: Bounds) {
        let mut clusters = clusters.to_vec();
        clusters.sort_by_key(|cluster| std::cmp::Reverse(cluster.weight()));
        if clusters.is_empty() {
            return self.f.jump(subject.default);
        }
        for (index, &cluster) in clusters.iter().enumerate() {
            let (own, rest) = (cluster.bounds(), &clusters[index + 1..]);
            let is_certain = rest.is_empty()
                && (subject.is_exhaustive || own.low <= bounds.low && bounds.high <= own.high);
            let miss = match rest {
                _ if is_certain => None,
                [] => Some((subject.default, subject.default_weight)),
                _ => Some((self.extra_block(), total_weight(rest).saturating_add(subject.default_weight))),
            };
            self.decide(subject, cluster, miss, rest.is_empty());
            if let Some((next, _)) = miss.filter(|_| !rest.is_empty()) {
                self.continue_in(next);
            }
        }
    }

    /// Goes to the target of a value within the cluster, and to `miss` for one outside it.
    fn decide(&mut self, subject: Subject, cluster: Cluster<'_>, miss: Option<(Block, u32)>, is_last: bool) {
        let (Bounds { mut low, high }, Subject { class, value, .. }) = (cluster.bounds(), subject);
        // Starting from zero saves the subtraction. The values that it adds must belong to no other cluster.
        let may_start_at_zero = match cluster.method {
            Method::Range => false,
            Method::Masks => high < 64,
            Method::Table => low <= 2,
        };
        if may_start_at_zero && low > 0 && is_last && miss.is_none_or(|(block, _)| block == subject.default) {
            low = 0;
        }
        let index = match cluster.method {
            Method::Range if low == high => None,
            Method::Table if low == 0 && !subject.is_clean && class == RegClass::Gpr32 => {
                Some(self.zero_extend(value, 32))
            }
            _ if low == 0 => Some(value),
            _ => Some(self.alu_imm(Alu::ADD, class, value, (low as i64).wrapping_neg())),
        };
        let is_range = cluster.method == Method::Range;
        match miss {
            None if is_range => self.f.jump(cluster.cases[0].target),
            None => {}
            Some((miss, miss_weight)) => {
                let (tested, limit, condition) = match index {
                    Some(index) => (index, high - low, Condition::BelowOrEqual),
                    None => (value, low, Condition::Equal),
                };
                let hit = if is_range { cluster.cases[0].target } else { self.extra_block() };
                self.compare_imm(8 * class.size(), tested, limit as i64);
                self.f.branch(condition, hit, miss);
                self.f.weigh(hit, cluster.weight());
                self.f.weigh(miss, miss_weight);
                if !is_range {
                    self.continue_in(hit);
                }
            }
        }
        match (cluster.method, index) {
            (Method::Table, Some(index)) => self.jump_by_table(subject, cluster, index, low),
            (Method::Masks, Some(index)) => self.branch_by_masks(subject, cluster, index, low),
            _ => {}
        }
    }

    fn jump_by_table(&mut self, subject: Subject, cluster: Cluster<'_>, index: VReg, first: i128) {
        let mut targets = vec![subject.default; (cluster.bounds().high - first + 1) as usize];
        cluster.cases.iter().for_each(|case| targets[case.positions(first)].fill(case.target));
        let has_holes = targets.contains(&subject.default);
        self.f.table_jump(index, targets);
        cluster.cases.iter().for_each(|case| self.f.weigh(case.target, case.weight));
        if has_holes {
            self.f.weigh(subject.default, subject.default_weight / 2);
        }
    }

    fn branch_by_masks(&mut self, subject: Subject, cluster: Cluster<'_>, index: VReg, first: i128) {
        let mut masks: Vec<(Block, u64)> = Vec::new();
        for case in cluster.cases {
            let bits = case.positions(first).fold(0, |bits, position| bits | 1 << position);
            match masks.iter_mut().find(|(target, _)| *target == case.target) {
                Some((_, mask)) => *mask |= bits,
                None => masks.push((case.target, bits)),
            }
        }
        masks.sort_by_key(|(_, mask)| std::cmp::Reverse(mask.count_ones()));
        for (position, &(target, mask)) in masks.iter().enumerate() {
            let is_last = position + 1 == masks.len();
            if is_last && subject.is_exhaustive {
                return self.f.jump(target);
            }
            let (mask, rest) =
                (self.f.int(mask as i64), if is_last { subject.default } else { self.extra_block() });
            self.f.inst(Code::Bt_rm64_r64).read(mask).read(index).emit();
            self.f.branch(Condition::Below, target, rest);
            if !is_last {
                self.continue_in(rest);
            }
        }
    }
}

impl Case {
    /// Its entries in a table that starts at `first`.
    fn positions(&self, first: i128) -> Range<usize> {
        (self.low - first) as usize..(self.high - first + 1) as usize
    }
}

fn total_weight(clusters: &[Cluster<'_>]) -> u32 {
    clusters.iter().fold(0, |sum, cluster| sum.saturating_add(cluster.weight()))
}

/// Sorts cases and joins neighbours that share a target.
fn merged(mut cases: Vec<Case>) -> Vec<Case> {
    cases.sort_unstable_by_key(|case| case.low);
    cases.dedup_by(|next, kept| {
        let joins = next.target == kept.target && next.low == kept.high + 1;
        if joins {
            (kept.high, kept.weight) = (next.high, kept.weight.saturating_add(next.weight));
        }
        joins
    });
    cases
}

/// Divides sorted cases greedily. A table may have so many entries for each value that has a case.
fn clustered(mut cases: &[Case], entries_per_case: Option<i128>) -> Vec<Cluster<'_>> {
    let mut clusters = Vec::new();
    while let Some(first) = cases.first() {
        let mut targets = Vec::new();
        let in_masks = cases.iter().take_while(|case| {
            if !targets.contains(&case.target) {
                targets.push(case.target);
            }
            case.high - first.low < 64 && targets.len() <= MAX_MASKS
        });
        let in_masks = in_masks.count();
        let mut values = 0;
        let in_table = cases.iter().take_while(|case| {
            values += case.high - case.low + 1;
            entries_per_case.is_some_and(|entries| case.high - first.low < entries * (values + 4))
        });
        let in_table = in_table.count();
        // Masks cost a range check and a test for each target.
        let (count, method) = if in_masks >= in_table && in_masks >= targets.len().min(MAX_MASKS) + 2 {
            (in_masks, Method::Masks)
        } else if in_table >= MIN_TABLE_RANGES {
            (in_table, Method::Table)
        } else {
            (1, Method::Range)
        };
        clusters.push(Cluster { cases: &cases[..count], method });
        cases = &cases[count..];
    }
    clusters
}
