//! Merges nodes that are written twice. They are one node to LLVM, and alias analysis compares nodes by identity.
//!
//! LLVM's own output has no such pairs, so this runs only if two hashes meet or a node is written in place.

use rustc_hash::FxHashMap;
use trueline_ir::{Context, Md};

/// Makes every node refer to one of each set of equal nodes, and returns that one for each node's index.
pub(super) fn merge_equal_nodes(cx: &mut Context) -> Vec<Md> {
    let mut merged: Vec<Md> = (0..cx.node_count()).map(Md::from_node_index).collect();
    let mut visited = vec![false; merged.len()];
    let mut first_with_contents = FxHashMap::default();
    let image = |merged: &[Md], md: Md| md.node_index().map_or(md, |index| merged[index]);
    // Operands come before their users, which may only be equal once those are merged.
    let mut pending: Vec<(usize, bool)> = (0..merged.len()).rev().map(|index| (index, false)).collect();
    while let Some((index, has_merged_operands)) = pending.pop() {
        let md = Md::from_node_index(index);
        let Some(node) = cx.node(md).filter(|node| !node.distinct) else { continue };
        if has_merged_operands {
            let contents = node.map_references(|operand| image(&merged, operand));
            merged[index] = *first_with_contents.entry(contents).or_insert(md);
        } else if !std::mem::replace(&mut visited[index], true) {
            pending.push((index, true));
            pending.extend(node.references().filter_map(Md::node_index).map(|operand| (operand, false)));
        }
    }
    for index in 0..merged.len() {
        if let Some(node) = cx.node_mut(Md::from_node_index(index)) {
            *node = node.map_references(|operand| image(&merged, operand));
        }
    }
    merged
}
