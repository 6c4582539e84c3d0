//! Where source statements start: the points at which a debugger stops in unoptimised code.
//!
//! Before optimisation these points become records, so they keep their place among the assignments to
//! variables, whatever happens to the instructions.

use super::{Block, Function, Inst, Loc, Location, RecordData, RecordKind};
use crate::metadata::Subprogram;
use crate::{Context, EntityRef, Expr, Intrinsic, Md, Op};

/// A line, in one inlined instance or in the function itself.
type Line = (u32, Option<Loc>);

/// The line that control is in when it enters a block.
#[derive(Clone, Copy, PartialEq)]
enum Arrival {
    Unseen,
    Always(Line),
    Varies,
}

impl Function {
    /// Puts a [`RecordKind::Statement`] at the start of each statement, unless the function has some.
    pub fn mark_statements(&mut self, cx: &Context) {
        let Some(subprogram) = self.subprogram(cx).filter(|_| !self.has_statement_records()) else { return };
        let mut starts = Vec::new();
        self.find_statements(cx, |inst, loc| starts.push((inst, loc)));
        // The opening brace is a statement too, so that it still takes a breakpoint once it is inlined.
        let opening = cx.node_as::<Subprogram>(subprogram).unwrap_or_default().scope_line;
        let first = starts.first().filter(|&&(inst, _)| self.block_of(inst) == self.entry());
        if let Some(&(inst, _)) =
            first.filter(|&&(_, loc)| opening != 0 && self.location(loc).line != opening)
        {
            starts.insert(0, (inst, self.add_location(Location::new(opening, 0, subprogram, None))));
        }
        for (inst, loc) in starts {
            self.add_record_before(
                inst,
                RecordData::new(RecordKind::Statement, Md::NULL, Expr::EMPTY, loc),
                &[],
            );
        }
    }

    /// Reports each instruction at which, on some path, execution comes to another line.
    pub fn find_statements(&self, cx: &Context, mut report: impl FnMut(Inst, Loc)) {
        let arrivals = self.arrivals(cx);
        for block in self.blocks() {
            let mut current = arrivals[block.index()];
            for inst in self.insts(block) {
                if let Some((loc, line)) = self.executed_line(cx, inst)
                    && std::mem::replace(&mut current, Arrival::Always(line)) != current
                {
                    report(inst, loc);
                }
            }
        }
    }

    fn arrivals(&self, cx: &Context) -> Vec<Arrival> {
        let mut arrivals = vec![Arrival::Unseen; self.block_count()];
        for block in self.blocks() {
            let last = self.insts_reversed(block).find_map(|inst| self.executed_line(cx, inst));
            let leaving = last.map_or(arrivals[block.index()], |(_, line)| Arrival::Always(line));
            self.successors(block).for_each(|successor: Block| {
                let arrival = &mut arrivals[successor.index()];
                let agrees = leaving != Arrival::Unseen && [Arrival::Unseen, leaving].contains(arrival);
                *arrival = if agrees { leaving } else { Arrival::Varies };
            });
        }
        arrivals
    }

    /// The position of an instruction that does something, and does it when its statement runs.
    fn executed_line(&self, cx: &Context, inst: Inst) -> Option<(Loc, Line)> {
        use Intrinsic::{FakeUse, LifetimeEnd, LifetimeStart, NoAliasScopeDecl};
        let origin = self.origin(inst);
        let loc = origin.loc().filter(|_| !origin.is_displaced())?;
        let is_executed = match self.op(inst) {
            Op::Phi | Op::LandingPad { .. } | Op::CatchPad | Op::CleanupPad | Op::CatchSwitch { .. } => false,
            Op::Call(_) => !matches!(
                self.intrinsic(cx, inst),
                Some(LifetimeStart | LifetimeEnd | FakeUse | NoAliasScopeDecl)
            ),
            _ => true,
        };
        let location = self.location(loc);
        (is_executed && location.line != 0).then_some((loc, (location.line, location.inlined_at)))
    }
}
