//! What the blocks do to variables and places, and what survives where paths join.

use smallvec::smallvec;
use trueline_ir::CastOp::{SExt, Trunc, ZExt};
use trueline_ir::{self as ir, EntityRef, Op, Value, zero_extend};

use super::Subject;
use super::flow::{Incoming, Transfer};
use super::lines::Timeline;
use super::moves::Moves;
use super::state::{Snapshot, State};
use super::variables::{Binding, Form, UNKNOWN, Variables};
use crate::flow::Flow;
use crate::mir::Block;

/// How many phis of a block are tried as the value of a variable.
const MAX_PHIS: usize = 64;

pub(super) struct Analysis<'a> {
    subject: Subject<'a>,
    variables: &'a mut Variables,
    timeline: &'a Timeline,
    moves: &'a Moves<'a>,
    source_blocks: Vec<ir::Block>,
    /// During a join, the state that each IR block brings.
    edge_states: Vec<Option<Snapshot>>,
    lost: Vec<(u32, u32)>,
}

impl Transfer for Analysis<'_> {
    fn apply(&mut self, block: Block, state: &mut State) {
        self.timeline.changes(block).iter().for_each(|change| _ = state.set(change.key, change.binding));
        self.moves.actions(block).iter().for_each(|&(_, action)| self.moves.apply(action, state, |_, _| {}));
    }

    /// A variable that has different values on the edges may have that of a phi.
    fn join(&mut self, block: Block, incoming: &[Incoming], before: Snapshot, state: &mut State) -> bool {
        let Subject { func, code, .. } = self.subject;
        let first_phi =
            code.blocks[block].markers.first().map(|marker| marker.source).filter(|&inst| func.is_phi(inst));
        let Some(first) = incoming.iter().find(|edge| !edge.is_back_edge) else { return false };
        if first_phi.is_none() && incoming.iter().all(|edge| !edge.is_back_edge) {
            return false;
        }
        let mut lost = std::mem::take(&mut self.lost);
        let (common, atom_count) = (state.snapshot(), self.variables.atoms.len() as u32);
        state.compare(first.state, common, |key, binding, _| {
            lost.extend((key < atom_count).then_some((key, binding)))
        });
        incoming.iter().for_each(|edge| {
            self.edge_states[self.source_blocks[edge.source.index()].index()] = Some(edge.state)
        });
        let mut is_guess = false;
        for (key, number) in lost.drain(..) {
            // A back edge that only returns the binding of the last sweep will probably return the new one too.
            let old = state.get_in(before, key);
            let agrees = |edge: &Incoming| {
                let brought = state.get_in(edge.state, key);
                brought == number || edge.is_back_edge && brought == old && old != UNKNOWN
            };
            if let Some(merged) = first_phi.and_then(|phi| self.merge(func.block_of(phi), key, number, state))
            {
                state.set(key, merged);
            } else if incoming.iter().all(agrees) {
                state.set(key, number);
                is_guess = true;
            }
        }
        incoming
            .iter()
            .for_each(|edge| self.edge_states[self.source_blocks[edge.source.index()].index()] = None);
        self.lost = lost;
        is_guess
    }
}

impl<'a> Analysis<'a> {
    pub fn new(
        subject: Subject<'a>,
        variables: &'a mut Variables,
        timeline: &'a Timeline,
        moves: &'a Moves<'a>,
        flow: &Flow,
    ) -> Self {
        let (source_blocks, edge_states) =
            (source_blocks(subject, flow), vec![None; subject.func.block_count()]);
        Analysis { subject, variables, timeline, moves, source_blocks, edge_states, lost: Vec::new() }
    }

    /// The binding to a phi whose input on each edge is what `key` is bound to there; `number` on one of them.
    fn merge(&mut self, block: ir::Block, key: u32, number: u32, state: &State) -> Option<u32> {
        let Subject { cx, func, .. } = self.subject;
        let &Binding { form, expr, .. } = self.variables.binding(number)?;
        let (words, fragment) = cx.split_fragment(expr);
        // A counter may have been widened, which does not matter to the bits that the variable shows.
        let shown =
            self.variables.atoms[key as usize].bits.end - fragment.map_or(0, |fragment| fragment.offset);
        let bits = if form == Form::Value && words.is_empty() { shown } else { u64::MAX };
        let is_bound_to = |edge: Snapshot, input: Value| {
            self.variables.binding(state.get_in(edge, key)).is_some_and(|binding| {
                (binding.form, binding.expr) == (form, expr)
                    && matches!(binding.operands[..], [bound] if have_same_low_bits(self.subject, bound, input, bits))
            })
        };
        let phi = func.phis(block).take(MAX_PHIS).find(|&phi| {
            func.incoming(phi).all(|(input, from)| {
                self.edge_states[from.index()].is_none_or(|edge| is_bound_to(edge, input))
            })
        })?;
        Some(self.variables.number(Binding { form, expr, operands: smallvec![phi.into()] }))
    }
}

fn have_same_low_bits(Subject { cx, func, .. }: Subject, a: Value, b: Value, bits: u64) -> bool {
    let is_wide_enough =
        |value| func.value_type(cx, value).int_bits().is_some_and(|width| u64::from(width) >= bits);
    let source = |value: Value| {
        let cast = value.as_inst().filter(|&inst| matches!(func.op(inst), Op::Cast(Trunc | SExt | ZExt)));
        cast.map(|cast| func.operand(cast, 0)).filter(|&source| is_wide_enough(source)).unwrap_or(value)
    };
    let low_bits = |value: Value| Some(zero_extend(cx.as_unsigned(value.as_const()?)?, bits.min(64) as u32));
    a == b
        || is_wide_enough(a)
            && is_wide_enough(b)
            && (source(a) == source(b) || low_bits(a).is_some_and(|low| low_bits(b) == Some(low)))
}

/// For each block of the code, the IR block in which it ends.
fn source_blocks(Subject { func, code, .. }: Subject, flow: &Flow) -> Vec<ir::Block> {
    let mut sources = vec![func.entry(); code.blocks.len()];
    for &block in &flow.order {
        let earlier = flow.predecessors(block).iter().find(|&&source| flow.rank[source] < flow.rank[block]);
        sources[block.index()] = match (code.blocks[block].markers.last(), earlier) {
            (Some(marker), _) => func.block_of(marker.source),
            (None, Some(source)) => sources[source.index()],
            (None, None) => continue,
        };
    }
    sources
}
