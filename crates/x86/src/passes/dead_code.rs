//! Removes register-only instructions and block parameters whose values nothing needs.

use cranelift_entity::EntityRef;

use crate::encode::{Form, flags_live_before};
use crate::flow::Grouped;
use crate::mir::{Access, Code, Function, Inst, Op, VReg};

pub fn remove(f: &mut Function) {
    let is_needed = needed_values(f);
    let is_needed = |value: VReg| is_needed[value.index()];
    for rank in 0..f.layout.len() {
        let block = f.layout[rank];
        let mut flags_live = false;
        for index in (0..f.blocks[block].insts.len()).rev() {
            let inst = &f.blocks[block].insts[index];
            if is_optional(f, inst, flags_live) && !values(f, inst, Access::is_def).any(is_needed) {
                f.blocks[block].insts[index].erase();
            } else {
                flags_live = flags_live_before(inst, flags_live);
            }
        }
        for index in 0..f.blocks[block].successors.len() {
            let edge = f.blocks[block].successors[index];
            let mut end = edge.arguments.start;
            for (param, at) in f.blocks[edge.target].params.iter().zip(edge.arguments.range()) {
                f.arguments[end as usize] = f.arguments[at];
                end += u32::from(is_needed(param.value));
            }
            f.blocks[block].successors[index].arguments.end = end;
        }
    }
    for &block in &f.layout {
        f.blocks[block].params.retain(|param| is_needed(param.value));
    }
}

fn needed_values(f: &Function) -> Vec<bool> {
    let mut pending = Vec::with_capacity(f.operands.len());
    // Each value, with one that it is computed from.
    let mut inputs = Vec::with_capacity(f.operands.len());
    for data in f.layout.iter().map(|&block| &f.blocks[block]) {
        let mut flags_live = false;
        for inst in data.insts.iter().rev() {
            let reads = values(f, inst, |access| access == Access::Read);
            if is_optional(f, inst, flags_live) {
                for result in values(f, inst, Access::is_def) {
                    inputs.extend(reads.clone().map(|input| (result.index(), input)));
                }
            } else {
                pending.extend(reads);
            }
            flags_live = flags_live_before(inst, flags_live);
        }
        for edge in &data.successors {
            let params = f.blocks[edge.target].params.iter().map(|param| param.value.index());
            inputs.extend(params.zip(f.arguments_of(edge).iter().copied()));
        }
    }
    let inputs = Grouped::new(f.vregs.len(), inputs.iter().copied());
    let mut is_needed = vec![false; f.vregs.len()];
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut is_needed[value.index()], true) {
            pending.extend(inputs.get(value.index()));
        }
    }
    is_needed
}

fn values(
    f: &Function,
    inst: &Inst,
    wanted: impl Fn(Access) -> bool + Clone,
) -> impl Iterator<Item = VReg> + Clone {
    f.operands_of(inst).iter().filter(move |operand| wanted(operand.access)).map(|operand| operand.vreg)
}

/// Whether an instruction matters only for the values that it defines.
fn is_optional(f: &Function, inst: &Inst, flags_live: bool) -> bool {
    let Op::Machine(code) = inst.op else { return inst.op == Op::Copy };
    let (form, operands) = (Form::of(code), f.operands_of(inst));
    form.is_pure
        && (!inst.has_address() || matches!(code, Code::Lea_r32_m | Code::Lea_r64_m))
        && if form.changes_flags {
            !flags_live
        } else {
            operands.iter().any(|operand| operand.access.is_def())
        }
        && operands.iter().all(|operand| operand.access != Access::Physical)
}
