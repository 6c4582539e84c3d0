//! Jump threading: where the way into a block settles the way out, that way gets its own copy of the block
//! and skips the test. A loop's header is never copied, since that would give the loop a second entry.

use smallvec::SmallVec;
use trueline_ir::{Block, Context, Flags, Function, Op, Value};

use super::edit::{Effort, copy_block, copying_cost, has_plain_edges};
use super::fold::boolean;
use super::pattern::{Patterns, View};
use crate::pass::{Changed, PassContext};

/// The cost of the largest block to copy, its comparison included.
const MAX_COST: usize = 6;
const MAX_COST_FOR_SIZE: usize = 1;
const MAX_PREDECESSORS: usize = 128;
/// How many instructions deep a condition is evaluated, and how many branches before the edge count.
const MAX_DEPTH: u32 = 4;
const MAX_BRANCHES: usize = 3;

pub fn run(pass: &mut PassContext<'_>) -> Changed {
    let (cx, cfg) = (pass.cx, pass.cfg());
    let limit = if pass.level.prefers_size() { MAX_COST_FOR_SIZE } else { MAX_COST };
    let func = &mut *pass.func;
    let (mut effort, mut changed) = (Effort::new(func), false);
    for &block in cfg.reverse_postorder() {
        let is_header =
            cfg.predecessors(block).iter().any(|&from| cfg.rpo_number(from) >= cfg.rpo_number(block));
        if !is_header
            && !effort.is_spent()
            && matches!(func.op(func.terminator(block)), Op::CondBr | Op::Switch)
        {
            changed |= thread_through(cx, func, block, limit, &mut effort);
        }
    }
    Changed::ControlFlow.when(changed)
}

fn thread_through(
    cx: &Context,
    func: &mut Function,
    block: Block,
    limit: usize,
    effort: &mut Effort,
) -> bool {
    let mut sources: SmallVec<[Block; 8]> = func.predecessors(block).take(MAX_PREDECESSORS + 1).collect();
    if !(2..=MAX_PREDECESSORS).contains(&sources.len()) || copying_cost(cx, func, block, limit).is_none() {
        return false;
    }
    sources.sort_unstable();
    sources.dedup();
    let (view, terminator) = (View::new(cx, func), func.terminator(block));
    let route = |&source: &Block| {
        let edge = Edge { view, source, block };
        let target = view.branch_target(terminator, edge.evaluate(func.operand(terminator, 0), 0)?)?;
        let is_crowded =
            func.phis(target).next().is_some_and(|phi| func.incoming(phi).len() > 8 * MAX_PREDECESSORS);
        (has_plain_edges(func, source) && !is_crowded).then_some((target, source))
    };
    let mut routes: SmallVec<[(Block, Block); 8]> = sources.iter().filter_map(route).collect();
    routes.sort_unstable();
    for group in routes.chunk_by(|a, b| a.0 == b.0) {
        let sources: SmallVec<[Block; 8]> = group.iter().map(|&(_, source)| source).collect();
        copy_block(cx, func, block, &sources, Some(group[0].0), effort);
    }
    // Later blocks should not count this one among their predecessors.
    if !func.is_used(block) && !func.is_address_taken(block) {
        for successor in func.successors(block).collect::<SmallVec<[Block; 2]>>() {
            func.remove_phi_edge(successor, block);
        }
        func.erase_block(cx, block);
    }
    !routes.is_empty()
}

/// One way into a block.
struct Edge<'a> {
    view: View<'a>,
    source: Block,
    block: Block,
}

impl Edge<'_> {
    /// What a value is in the block when it is entered this way, as a value that holds at the end of the source.
    fn evaluate(&self, value: Value, depth: u32) -> Option<Value> {
        let func = self.view.func;
        let Some((inst, op)) =
            self.view.definition(value).filter(|&(inst, _)| func.block_of(inst) == self.block)
        else {
            return Some(self.settled(value));
        };
        if *op == Op::Phi {
            return Some(self.settled(func.incoming_from(inst, self.source)?));
        }
        let is_pure = matches!(
            op,
            Op::Binary(_) | Op::Cast(_) | Op::ICmp(_) | Op::Select | Op::Freeze | Op::ExtractValue
        );
        if !is_pure || depth == MAX_DEPTH {
            return None;
        }
        let operands = func.operands(inst).iter().map(|&operand| self.evaluate(operand, depth + 1));
        let operands: SmallVec<[Value; 3]> = operands.collect::<Option<_>>()?;
        let simpler = self.view.simplify(op, Flags::empty(), func.result_type(inst), &operands);
        simpler.map(|value| self.settled(value)).or_else(|| {
            let (&Op::ICmp(predicate), &[x, y]) = (op, &operands[..]) else { return None };
            let answer = |(known, truth)| self.view.implies_comparison(known, truth, predicate, x, y);
            Some(boolean(self.conditions().find_map(answer)?).into())
        })
    }

    /// A value, or the constant that the branches before the edge have found it to be.
    fn settled(&self, value: Value) -> Value {
        if value.is_const() {
            return value;
        }
        let answer = |(known, truth)| {
            let equal = self.view.icmp(known).filter(|&(predicate, x, y)| {
                predicate.is_equality()
                    && (predicate == trueline_ir::IntPredicate::Eq) == truth
                    && x == value
                    && y.is_const()
            });
            equal.map(|(_, _, y)| y).or_else(|| Some(boolean(self.view.implies(known, truth, value)?).into()))
        };
        self.conditions().find_map(answer).unwrap_or(value)
    }

    /// The conditions of the last few branches before the edge, each with the way that it went.
    fn conditions(&self) -> impl Iterator<Item = (Value, bool)> {
        let func = self.view.func;
        let edges = std::iter::successors(Some((self.source, self.block)), |&(from, _)| {
            Some((func.sole_predecessor(from)?, from))
        });
        edges.take(MAX_BRANCHES).filter_map(|(from, to)| {
            match (func.op(func.terminator(from)), func.operands(func.terminator(from))) {
                (Op::CondBr, &[condition, yes, no]) if yes != no => Some((condition, yes == to.into())),
                _ => None,
            }
        })
    }
}
