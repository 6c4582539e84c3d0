//! Removes all debug info from a module.

use rustc_hash::FxHashSet;

use crate::metadata::{Node, NodeKind};
use crate::{Context, Function, Md, MdKind, Module, Origin};

/// Removes locations, debug records and the metadata that describes the source. Says whether there were any.
pub fn strip_debug_info(module: &mut Module) -> bool {
    let Module { cx, bodies } = module;
    let mut named = std::mem::take(&mut cx.named_metadata);
    let is_debug = |name: &[u8]| name.starts_with(b"llvm.dbg.") || name == b"llvm.gcov";
    let mut found = named.extract_if(.., |(name, _)| is_debug(cx.bytes(*name))).count() > 0;
    cx.named_metadata = named;
    for id in cx.globals() {
        found |= cx.global_mut(id).attachments.extract_if(.., |(kind, _)| *kind == MdKind::DBG).count() > 0;
    }
    let mut loops = Vec::new();
    for func in bodies.all_mut() {
        found |= strip_function(cx, func, &mut loops);
    }
    found | strip_loops(cx, loops)
}

/// Adds to `loops` the loop metadata that has something to say besides locations.
fn strip_function(cx: &Context, func: &mut Function, loops: &mut Vec<Md>) -> bool {
    let mut found = false;
    for inst in func.all_insts().collect::<Vec<_>>() {
        if func.origin(inst).loc().is_some() {
            func.set_origin(inst, Origin::UNLOCATED);
            found = true;
        }
        found |= func.records(inst).next().is_some();
        func.erase_records(inst);
        func.retain_attachments(inst, |kind, md| {
            let is_debug = match kind {
                MdKind::DBG | MdKind::ASSIGN_ID | MdKind::HEAP_ALLOC_SITE => true,
                // The first element is the node itself.
                MdKind::LOOP => {
                    cx.tuple(md).len() > 1 && cx.tuple(md).skip(1).all(|md| is_debug_node(cx, md))
                }
                _ => false,
            };
            loops.extend((kind == MdKind::LOOP && !is_debug).then_some(md));
            found |= is_debug;
            !is_debug
        });
    }
    found
}

/// A loop's properties may hold the metadata of the loops that it will become, with locations of their own.
fn strip_loops(cx: &mut Context, mut pending: Vec<Md>) -> bool {
    let (mut seen, mut found) = (FxHashSet::default(), false);
    while let Some(md) = pending.pop() {
        if !seen.insert(md) {
            continue;
        }
        let kept: Vec<_> = cx.tuple(md).filter(|&element| !is_debug_node(cx, element)).collect();
        pending.extend(&kept);
        let has_changed = kept.len() < cx.tuple(md).len();
        if let Some(node) = cx.node_mut(md).filter(|_| has_changed) {
            node.slots = Node::tuple(kept).slots;
            found = true;
        }
    }
    found
}

fn is_debug_node(cx: &Context, md: Md) -> bool {
    cx.node_kind(md).is_some_and(|kind| kind != NodeKind::Tuple)
}
