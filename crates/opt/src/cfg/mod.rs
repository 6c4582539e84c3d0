//! Simplifies control flow.
//!
//! - `terminators` folds branches whose outcome is known, and `switches` tidies switches.
//! - `blocks` merges chains of blocks and bypasses empty ones.
//! - `speculate` turns small conditionals into selects, and `conditions` joins tests of one value.
//! - `tables` turns switches that only pick constants into loads.
//!
//! Every edit costs time in proportion to what it changes, not to the width of the phis nearby: edges are
//! changed first, and the phis of each block are then mended in one go.

mod blocks;
mod conditions;
pub(crate) mod speculate;
mod switches;
pub(crate) mod tables;
pub(crate) mod terminators;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use trueline_ir::{Block, Context, Function, Inst, Value};

use crate::pass::{Changed, PassContext};

/// Each round makes its own opportunities, but fewer and fewer; the next run of the pass takes the rest.
const MAX_ROUNDS: usize = 4;

pub(crate) fn simplify(pass: &mut PassContext<'_>) -> Changed {
    let mut changed = false;
    for round in 0..MAX_ROUNDS {
        let folded = terminators::fold_all(pass);
        if round > 0 && !folded {
            break;
        }
        let mut reshaped = blocks::reshape(pass);
        if conditions::join_tests(pass.cx, pass.func) {
            pass.forget_control_flow();
            reshaped = true;
        }
        changed |= folded | reshaped;
        if !reshaped {
            break;
        }
    }
    Changed::Instructions.when(changed)
}

/// Drops the inputs of a block's phis for the edges that are gone.
fn drop_stale_inputs(func: &mut Function, block: Block) {
    if func.phis(block).next().is_none() {
        return;
    }
    let mut edges = FxHashMap::<Block, u32>::default();
    func.predecessors(block).for_each(|from| *edges.entry(from).or_default() += 1);
    func.edit_phis(block, |func, phi| {
        let mut left = edges.clone();
        func.retain_incoming(phi, |_, from| {
            left.get_mut(&from).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
        });
    });
}

/// Replaces the phis of a block that have only one value.
fn fold_phis(cx: &Context, func: &mut Function, block: Block) {
    func.edit_phis(block, |func, phi| {
        let mut inputs = func.incoming(phi).map(|(value, _)| value).filter(|&value| value != phi.into());
        let only = inputs.next().filter(|&first| inputs.all(|other| other == first));
        drop(inputs);
        if let Some(only) = only {
            func.replace(cx, phi, only);
        }
    });
}

/// The phis of a block as a table with a row for each predecessor, for many edits at once.
struct PhiTable {
    block: Block,
    phis: SmallVec<[Inst; 4]>,
    rows: FxHashMap<Block, Row>,
}

/// A value for each phi of a block.
type Row = SmallVec<[Value; 4]>;

impl PhiTable {
    fn load(func: &Function, block: Block) -> PhiTable {
        let mut table = PhiTable { block, phis: func.phis(block).collect(), rows: FxHashMap::default() };
        for (column, &phi) in table.phis.iter().enumerate() {
            for (value, from) in func.incoming(phi) {
                let row = table.rows.entry(from).or_default();
                if row.len() == column {
                    row.push(value);
                }
            }
        }
        table
    }

    /// Gives the phis an input for each edge that the block has now.
    fn store(&self, func: &mut Function) {
        let mut predecessors: SmallVec<[Block; 8]> = func.predecessors(self.block).collect();
        predecessors.sort_unstable();
        for (column, &phi) in self.phis.iter().enumerate() {
            let pairs = predecessors.iter().flat_map(|&from| [self.rows[&from][column], from.into()]);
            func.set_operands(phi, &pairs.collect::<SmallVec<[Value; 16]>>());
        }
    }
}
