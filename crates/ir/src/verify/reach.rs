//! Decides whether a faulty constant or node matters: the tables also hold what nothing uses any more.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Fault, Site, VerifyError};
use crate::{ConstId, Context, Function, Inst, Md, Module, RecordKind};

/// The first of the faults that the module uses, in the order of the module.
pub(super) fn first_in_use(
    module: &Module,
    constants: FxHashMap<ConstId, Fault>,
    nodes: FxHashMap<Md, Fault>,
) -> Option<VerifyError> {
    if constants.is_empty() && nodes.is_empty() {
        return None;
    }
    let cx = &module.cx;
    let mut faults = nodes;
    faults.extend(constants.into_iter().map(|(id, fault)| (Md::constant(id), fault)));
    let mut seen = FxHashSet::default();
    let mut search = |site: Site, mut stack: Vec<Md>| {
        while let Some(md) = stack.pop() {
            if !seen.insert(md) {
                continue;
            }
            if let Some(fault) = faults.remove(&md) {
                return Some(fault.at(cx, if md.node_index().is_some() { Site::Node(md) } else { site }));
            }
            push_parts(cx, md, &mut stack);
        }
        None
    };

    let in_globals = cx.globals().into_iter().find_map(|id| {
        let global = cx.global(id);
        let roots = global.operands().map(Md::constant).chain(global.attachments.iter().map(|&(_, md)| md));
        search(Site::Global(id), roots.collect()).or_else(|| {
            let func = module.bodies.get(id)?;
            func.all_insts().find_map(|inst| search(Site::Inst(id, inst), roots_of(func, inst)))
        })
    });
    in_globals.or_else(|| {
        cx.named_metadata.iter().find_map(|(name, operands)| {
            search(Site::NamedMetadata(cx.bytes(*name).into()), operands.clone())
        })
    })
}

fn push_parts(cx: &Context, md: Md, stack: &mut Vec<Md>) {
    stack.extend(cx.node(md).into_iter().flat_map(|node| node.references().rev()));
    match md.as_constant().map(|id| cx.constant(id)) {
        Some(crate::Constant::Metadata(inner)) => stack.push(inner),
        Some(constant) => stack.extend(constant.operands().iter().copied().map(Md::constant)),
        None => {}
    }
}

fn roots_of(func: &Function, inst: Inst) -> Vec<Md> {
    let mut roots: Vec<_> = func.attachments(inst).map(|(_, md)| md).collect();
    let values =
        func.records(inst).flat_map(|record| func.record_operands(record)).chain(func.operands(inst));
    roots.extend(values.filter_map(|value| value.as_const()).map(Md::constant));
    let records = func.records(inst).map(|record| func.record(record));
    for loc in records.clone().map(|record| record.loc).chain(func.origin(inst).loc()) {
        let chain = std::iter::successors(Some(loc), |&loc| func.location(loc).inlined_at);
        roots.extend(chain.map(|loc| func.location(loc).scope));
    }
    for record in records {
        roots.push(record.variable);
        if let RecordKind::Assign { id, .. } = record.kind {
            roots.push(id);
        }
    }
    roots
}
