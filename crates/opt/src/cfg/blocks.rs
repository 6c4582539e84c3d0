//! Merges chains of blocks, and bypasses the blocks that only jump.

use smallvec::SmallVec;
use trueline_ir::analysis::Cfg;
use trueline_ir::{Block, Context, Function, Inst, MdKind, Op, OptLevel, RecordKind, Use, Value};

use super::{PhiTable, Row, fold_phis};
use crate::pass::PassContext;

/// How many edges a bypass may add to the phis of its target, over all of them.
const MAX_NEW_INPUTS: usize = 256;

/// Says whether anything changed.
pub(super) fn reshape(pass: &mut PassContext<'_>) -> bool {
    let merged = merge_chains(pass.cx, pass.func);
    if merged {
        pass.forget_control_flow();
    }
    let func = &*pass.func;
    let mut targets: Vec<Block> = func.blocks().filter_map(|block| forwards_to(func, block)).collect();
    if targets.is_empty() {
        return merged;
    }
    let (cx, cfg) = (pass.cx, pass.cfg());
    // A target goes before the empty blocks that lead to it, so a chain of them is handled once.
    targets.sort_unstable_by_key(|&target| std::cmp::Reverse(cfg.rpo_number(target)));
    targets.dedup();
    let mut bypassed = false;
    for target in targets {
        bypassed |= pass.func.has_block(target) && bypass_into(cx, pass.func, &cfg, target, pass.level);
    }
    if bypassed {
        merge_chains(cx, pass.func);
        pass.forget_control_flow();
    }
    merged || bypassed
}

/// The block that always runs just before this one, and only before this one.
fn chain_predecessor(func: &Function, block: Block) -> Option<Block> {
    let jump = func.sole_user(block).filter(|&jump| *func.op(jump) == Op::Br)?;
    Some(func.block_of(jump)).filter(|&from| from != block && !func.is_address_taken(block))
}

/// Joins each chain from its end, into its last block, so that no phi needs a new name for an edge.
pub(super) fn merge_chains(cx: &Context, func: &mut Function) -> bool {
    let continues = |block| {
        let jump = func.terminator(block);
        *func.op(jump) == Op::Br && chain_predecessor(func, func.block_operand(jump, 0)).is_some()
    };
    let ends: Vec<Block> = func
        .blocks()
        .filter(|&block| chain_predecessor(func, block).is_some() && !continues(block))
        .collect();
    for &end in &ends {
        while let Some(from) = chain_predecessor(func, end) {
            fold_phis(cx, func, end);
            func.erase(cx, func.terminator(from));
            if func.is_address_taken(from) {
                func.merge_block(end, from);
                break;
            }
            func.prepend_block(from, end);
        }
    }
    !ends.is_empty()
}

/// Where a block jumps to, if it has nothing else but phis and may be worth bypassing.
fn forwards_to(func: &Function, block: Block) -> Option<Block> {
    let jump = func.terminator(block);
    let is_empty = *func.op(jump) == Op::Br && func.prev(jump).is_none_or(|inst| func.is_phi(inst));
    let is_free = is_empty && block != func.entry() && !func.is_address_taken(block);
    let target = is_free.then(|| func.block_operand(jump, 0)).filter(|&target| target != block)?;
    // On a critical edge, the back end would need the block again to set the phis.
    let sets_phis = func.prev(jump).is_none() && func.phis(target).next().is_some();
    (!sets_phis || is_jumped_to(func, block)).then_some(target)
}

/// Sends the predecessors of the empty blocks before `target` straight there.
fn bypass_into(cx: &Context, func: &mut Function, cfg: &Cfg, target: Block, level: OptLevel) -> bool {
    let mut work: SmallVec<[Block; 8]> =
        func.predecessors(target).filter(|&from| forwards_to(func, from).is_some()).collect();
    if work.is_empty() || func.sole_predecessor(target).is_some() {
        return false;
    }
    // A loop keeps its preheader and its latch: the loop passes want them, and a variable assigned in a
    // preheader would be unknown throughout the loop.
    if func.predecessors(target).any(|from| cfg.rpo_number(from) >= cfg.rpo_number(target)) {
        return false;
    }
    let Some(start) = func.first_ordinary(target) else { return false };
    let mut table = PhiTable::load(func, target);
    let mut bypassed = SmallVec::<[Block; 8]>::new();
    while let Some(block) = work.pop() {
        let is_header = func.predecessors(block).any(|from| cfg.rpo_number(from) >= cfg.rpo_number(block));
        let Some(rows) = (!is_header).then(|| rows_after_bypass(func, &table, block)).flatten() else {
            continue;
        };
        if !hand_back_records(func, block) {
            // At `-Og` a block stays for the sake of the variables that it assigns.
            let assigns = |record| func.record(record).kind == RecordKind::Value;
            if level == OptLevel::Og && func.records(func.terminator(block)).any(assigns) {
                continue;
            }
            func.retire_records(cx, block, start);
        }
        work.extend(func.predecessors(block).filter(|&from| forwards_to(func, from).is_some()));
        table.rows.extend(rows);
        func.replace_real_uses(block, target);
        func.rewrite(func.terminator(block), Op::Unreachable, &[]);
        bypassed.push(block);
    }
    if !bypassed.is_empty() {
        table.store(func);
        bypassed.iter().for_each(|&block| func.erase_block(cx, block));
    }
    !bypassed.is_empty()
}

/// Whether every predecessor has no other successor.
fn is_jumped_to(func: &Function, block: Block) -> bool {
    func.users(block).all(|edge| *func.op(edge) == Op::Br)
}

/// Copies the records of an empty block to the ends of its predecessors, if there they mean the same.
fn hand_back_records(func: &mut Function, block: Block) -> bool {
    /// Nested conditionals would otherwise pile up the records of all the levels around them.
    const MAX_COPIES: usize = 48;
    let records: SmallVec<[_; 8]> = func.records(func.terminator(block)).collect();
    let jumps: SmallVec<[Inst; 4]> = func.users(block).collect();
    if !is_jumped_to(func, block) || records.len() * jumps.len() > MAX_COPIES {
        return false;
    }
    for jump in jumps {
        for &record in &records {
            let on_edge = |&value: &Value| {
                let phi = value.as_inst().filter(|&inst| func.block_of(inst) == block);
                phi.and_then(|phi| func.incoming_from(phi, func.block_of(jump))).unwrap_or(value)
            };
            let operands: Row = func.record_operands(record).iter().map(on_edge).collect();
            func.add_record_before(jump, *func.record(record), &operands);
        }
    }
    true
}

/// What the target's phis would get from each predecessor of an empty block, unless one of those already
/// has an edge to the target with other values.
fn rows_after_bypass(func: &Function, table: &PhiTable, block: Block) -> Option<SmallVec<[(Block, Row); 2]>> {
    let can_retarget = |edge: Inst| matches!(func.op(edge), Op::Br | Op::CondBr | Op::Switch | Op::Invoke(_));
    let jump = func.terminator(block);
    if !func.users(block).all(can_retarget) || func.attachment(jump, MdKind::LOOP).is_some() {
        return None;
    }
    let only_feeds_target =
        |Use { user, index }: Use| func.is_phi(user) && func.block_operand(user, index + 1) == block;
    if !func.phis(block).all(|phi| func.uses(phi).all(only_feeds_target)) {
        return None;
    }
    let Some(through) = table.rows.get(&block) else { return Some(SmallVec::new()) };
    let own = PhiTable::load(func, block);
    let shared = through.len().saturating_sub(own.phis.len());
    if shared > 0 && !is_jumped_to(func, block) || shared * (func.users(block).count() - 1) > MAX_NEW_INPUTS {
        return None;
    }
    let columns: SmallVec<[Option<usize>; 4]> = through
        .iter()
        .map(|value| value.as_inst().filter(|&inst| func.block_of(inst) == block))
        .map(|phi| phi.and_then(|phi| own.phis.iter().position(|&other| other == phi)))
        .collect();
    let row_from = |from: Block| {
        let pick = |(&value, column): (&Value, &Option<usize>)| {
            column.map_or(value, |column| own.rows[&from][column])
        };
        let row: Row = through.iter().zip(&columns).map(pick).collect();
        // An invoke's result exists only past its edge, so a block there is no waste.
        let is_invoke = matches!(func.op(func.terminator(from)), Op::Invoke(_));
        (!is_invoke && table.rows.get(&from).is_none_or(|direct| *direct == row)).then_some((from, row))
    };
    func.predecessors(block).map(row_from).collect()
}
