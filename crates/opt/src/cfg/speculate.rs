//! If-conversion: runs both arms of a small conditional, and selects between their results.

use smallvec::SmallVec;
use trueline_ir::{
    BinaryOp, Block, Builder, Context, Function, Inst, Intrinsic, MdKind, Op, Position, Type, Value,
};

use super::blocks::merge_chains;
use super::terminators::jump;
use crate::effects::is_speculatable;
use crate::pass::{Changed, PassContext};
use crate::scalar::pattern::View;

/// The most that the two arms and the selects may cost together, in simple instructions.
const BUDGET: u32 = 6;
/// The most edges that the join may have: looking through wider phis for each would take quadratic time.
const MAX_EDGES: usize = 16;
/// A branch that goes one way this many times as often as the other is left to the branch predictor.
const PREDICTABLE: u64 = 50;

pub(crate) fn run(pass: &mut PassContext<'_>) -> Changed {
    let (cx, cfg) = (pass.cx, pass.cfg());
    let mut changed = false;
    // Inner conditionals first, so that the outer ones see their selects.
    for &block in cfg.reverse_postorder().iter().rev() {
        if let Some(conditional) =
            Conditional::at(pass.func, block).filter(|found| found.is_worthwhile(cx, pass.func))
        {
            conditional.flatten(cx, pass.func);
            changed = true;
        }
    }
    if changed {
        merge_chains(cx, pass.func);
        pass.forget_control_flow();
    }
    Changed::Instructions.when(changed)
}

/// A diamond, or a triangle, in which one arm has no block.
struct Conditional {
    head: Block,
    arms: [Option<Block>; 2],
    join: Block,
}

impl Conditional {
    fn at(func: &Function, head: Block) -> Option<Conditional> {
        let branch = func.last(head).filter(|&branch| *func.op(branch) == Op::CondBr)?;
        let [yes, no] = [1, 2].map(|index| func.block_operand(branch, index));
        let exit = |arm: Block| {
            let jump = func.terminator(arm);
            let is_arm =
                *func.op(jump) == Op::Br && func.sole_user(arm).is_some() && !func.is_address_taken(arm);
            is_arm.then(|| func.block_operand(jump, 0))
        };
        let (arms, join) = match (exit(yes), exit(no)) {
            (Some(join), Some(other)) if join == other => ([Some(yes), Some(no)], join),
            (Some(join), _) if join == no => ([Some(yes), None], join),
            (_, Some(join)) if join == yes => ([None, Some(no)], join),
            _ => return None,
        };
        (join != head && func.users(join).nth(MAX_EDGES).is_none()).then_some(Conditional {
            head,
            arms,
            join,
        })
    }

    /// What a phi of the join gets when the condition is true, and when it is false.
    fn inputs(&self, func: &Function, phi: Inst) -> [Value; 2] {
        self.arms.map(|arm| func.incoming_from(phi, arm.unwrap_or(self.head)).expect("a phi has every edge"))
    }

    fn body(&self, func: &Function) -> impl Iterator<Item = Inst> {
        self.arms
            .into_iter()
            .flatten()
            .flat_map(|arm| func.insts(arm).filter(|&inst| *func.op(inst) != Op::Br))
    }

    fn is_worthwhile(&self, cx: &Context, func: &Function) -> bool {
        let selects = func.phis(self.join).map(|phi| match self.inputs(func, phi) {
            [yes, no] if yes == no => Some(0),
            inputs => select_cost(func.result_type(phi), inputs),
        });
        let mut costs = self.body(func).map(|inst| speculation_cost(cx, func, inst)).chain(selects);
        let total = costs.try_fold(0, |total, cost| Some(total + cost?).filter(|&total| total <= BUDGET));
        total.is_some_and(|total| total == 0 || !is_predictable(cx, func, func.terminator(self.head)))
    }

    fn flatten(&self, cx: &Context, func: &mut Function) {
        let branch = func.terminator(self.head);
        let body: SmallVec<[Inst; 8]> = self.body(func).collect();
        for inst in body {
            func.hoist(inst, Position::Before(branch));
            // These promised something only where the instruction used to run.
            func.retain_attachments(inst, |kind, _| kind == MdKind::TBAA);
            if let Op::Call(call) = *func.op(inst) {
                func.set_op(
                    inst,
                    Op::Call(trueline_ir::Call { attrs: trueline_ir::AttrList::EMPTY, ..call }),
                );
            }
        }
        let condition = func.operand(branch, 0);
        let phis: SmallVec<[Inst; 4]> = func.phis(self.join).collect();
        for &phi in &phis {
            let [yes, no] = self.inputs(func, phi);
            let value =
                if yes == no { yes } else { Builder::before(cx, func, branch).select(condition, yes, no) };
            func.retain_incoming(phi, |_, from| from != self.head && !self.arms.contains(&Some(from)));
            func.add_incoming(phi, value, self.head);
        }
        jump(cx, func, branch, self.join);
        for arm in self.arms.into_iter().flatten() {
            let end = func.terminator(arm);
            func.retire_records(cx, arm, end);
            func.move_records(end, branch);
            func.erase_block(cx, arm);
        }
        // An enclosing conditional can only be flattened if this one has become a single block.
        if func.sole_predecessor(self.join).is_some() && !func.is_address_taken(self.join) {
            super::fold_phis(cx, func, self.join);
            if func.insts(self.join).nth(2 * BUDGET as usize).is_none()
                && *func.op(func.terminator(self.join)) == Op::Br
            {
                let next = func.block_operand(func.terminator(self.join), 0);
                if func.users(next).nth(MAX_EDGES).is_none() {
                    func.erase(cx, branch);
                    func.merge_block(self.join, self.head);
                }
            }
        }
    }
}

/// `None` if the instruction must not run early, or is too slow to.
fn speculation_cost(cx: &Context, func: &Function, inst: Inst) -> Option<u32> {
    let is_safe = match func.op(inst) {
        Op::Load(access) => access.is_plain() && View::new(cx, func).is_safe_to_load(inst),
        _ if func.intrinsic(cx, inst) == Some(Intrinsic::FakeUse) => return Some(0),
        _ => is_speculatable(cx, func, inst),
    };
    let ty = func.result_type(inst);
    match *func.op(inst) {
        _ if !is_safe || ty == Type::F80 || ty == Type::F128 => None,
        Op::Binary(op) if op.is_division() || matches!(op, BinaryOp::FDiv | BinaryOp::FRem) => None,
        Op::Binary(BinaryOp::Mul) | Op::Load(_) | Op::Select => Some(2),
        Op::Binary(op) if op.is_float() => Some(3),
        Op::Cast(trueline_ir::CastOp::Trunc | trueline_ir::CastOp::ZExt) | Op::Freeze => Some(0),
        Op::Call(_) => {
            use Intrinsic::{Abs, Bswap, Fabs, Fshl, Fshr, SMax, SMin, UMax, UMin};
            matches!(func.intrinsic(cx, inst)?, Abs | Bswap | Fabs | Fshl | Fshr | SMax | SMin | UMax | UMin)
                .then_some(2)
        }
        _ => Some(1),
    }
}

fn select_cost(ty: Type, inputs: [Value; 2]) -> Option<u32> {
    match ty {
        // This is `&&` or `||`, which jump threading turns into plain branches where one is branched on.
        Type::I1 => Some(if inputs.iter().all(|input| input.is_const()) { 0 } else { 1 }),
        Type::F32 | Type::F64 => Some(3),
        _ => (ty.is_ptr() || ty.int_bits()? <= 64).then_some(1),
    }
}

fn is_predictable(cx: &Context, func: &Function, branch: Inst) -> bool {
    crate::expect::branch_weights(cx, func, branch)
        .is_some_and(|[yes, no]| yes.max(no) >= yes.min(no).saturating_mul(PREDICTABLE))
}
