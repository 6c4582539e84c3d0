//! Register allocation.
//!
//! Correctness and quality are separate jobs. [`assign`] walks the code once, tracks what each register
//! holds, and meets every constraint by inserting moves, spills and reloads. It is right whatever advice
//! it is given, and with none it is the whole of the `-O0` allocator. When optimising, [`plan`] first
//! looks at the whole function and gives the values that matter most a *home* register, which the walk
//! then prefers. Spill stores are placed last, at the definition or at the evictions, whichever runs less.

mod assign;
mod check;
mod edges;
mod hoist;
mod liveness;
mod occupancy;
mod operands;
mod plan;
mod spills;
#[cfg(test)]
mod tests;
mod webs;

use crate::flow::Flow;
use crate::mir::{Access, Function, InstFlags, Op, PReg, RegSet};

/// Replaces the virtual registers of `f` by physical ones, and returns those that the code writes.
///
/// With a `flow`, values stay in registers from block to block. Every edge that may need a move must
/// come from a block that ends in a plain jump.
pub fn allocate(f: &mut Function, flow: Option<&Flow>) -> Result<RegSet, String> {
    let machine = Machine::of(f);
    machine.check_demands(f)?;
    // Liveness gives up on a function with so many long-lived values that it would take quadratic time.
    let plan = flow.and_then(|flow| Some(plan::plan(f, flow, liveness::analyse(f, flow)?, machine)));
    let used = assign::assign(f, flow, plan.as_ref(), machine);
    if cfg!(debug_assertions)
        && let Err(fault) = check::check(f)
    {
        panic!("wrong register allocation: {fault}\n{f}");
    }
    Ok(used)
}

/// What a function's code and frame leave to the allocator.
#[derive(Clone, Copy)]
struct Machine {
    allocatable: RegSet,
    /// After a second return, only a slot that no other value shares still holds its value.
    calls_setjmp: bool,
}

impl Machine {
    fn of(f: &Function) -> Machine {
        let mut allocatable = RegSet::ALL.without(PReg::RSP);
        if f.frame.has_frame_pointer {
            allocatable.remove(PReg::RBP);
        }
        if let Some(base) = f.frame.base_register {
            allocatable.remove(base);
        }
        let mut insts = f.layout.iter().flat_map(|&block| &f.blocks[block].insts);
        Machine { allocatable, calls_setjmp: insts.any(|inst| inst.flags.contains(InstFlags::RETURNS_TWICE)) }
    }

    /// Only inline assembly can ask for registers that are not to be had.
    fn check_demands(self, f: &Function) -> Result<(), String> {
        let blocks = f.layout.iter().take_while(|_| !f.asm_bodies.is_empty());
        let insts = blocks.flat_map(|&block| &f.blocks[block].insts);
        for inst in insts.filter(|inst| matches!(inst.op, Op::Asm | Op::AsmGoto)) {
            let named = f.named_registers(inst);
            if let Some(reg) = (named - self.allocatable).without(PReg::RSP).first() {
                return Err(format!("inline assembly that uses {reg:?}, which the frame needs"));
            }
            for file in [RegSet::GPRS, RegSet::VECTORS] {
                let count = |accesses: &[Access]| {
                    let open = f.operands_of(inst).iter().filter(|operand| operand.reg == PReg::NONE);
                    open.filter(|operand| {
                        accesses.contains(&operand.access) && f.class(operand.vreg).file() == file
                    })
                    .count()
                };
                let results = count(&[Access::Def, Access::Tied, Access::EarlyTied]);
                let needed = count(&[Access::EarlyDef]) + count(&[Access::Read]).max(results);
                if needed > ((file & self.allocatable) - named).len() as usize {
                    return Err("inline assembly that needs more registers than there are".into());
                }
            }
        }
        Ok(())
    }
}

/// The register of a set that gives the shortest code. `r12`, `r13` and `rbp` cost a byte as a base.
fn cheapest(regs: RegSet) -> Option<PReg> {
    const AWKWARD: RegSet = RegSet::of(&[PReg::RBP, PReg::R12, PReg::R13]);
    (regs - RegSet::CALLEE_SAVED).first().or_else(|| (regs - AWKWARD).first()).or_else(|| regs.first())
}

/// What one more instruction costs in a block: its time there, and its bytes anywhere.
fn instruction_cost(f: &Function, frequency: f32) -> f32 {
    if f.optimize_for_size { 1.0 + frequency.min(64.0) / 64.0 } else { frequency + 0.08 }
}
