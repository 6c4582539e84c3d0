//! Turns `llvm.expect` into weights on the branches that test its result.

use smallvec::SmallVec;
use trueline_ir::metadata::Node;
use trueline_ir::{
    CastOp, ConstId, Constant, Context, Function, Inst, Intrinsic, Md, MdKind, Op, Type, Value,
};

use crate::pass::{Changed, PassContext};
use crate::scalar::fold::fold;

/// The weights of the expected edge and of any other, unless the program gives a probability.
const WEIGHTS: [u32; 2] = [2000, 1];
/// How many operations may lie between the expectation and the branch.
const MAX_DEPTH: usize = 4;

pub(crate) fn lower(pass: &mut PassContext<'_>) -> Changed {
    let (cx, func) = (pass.cx, &mut *pass.func);
    let is_expect = |&inst: &Inst| {
        matches!(func.op(inst), Op::Call(_))
            && matches!(func.intrinsic(cx, inst), Some(Intrinsic::Expect | Intrinsic::ExpectWithProbability))
    };
    let calls: Vec<Inst> = func.all_insts().filter(is_expect).collect();
    for &call in &calls {
        if let Some(expected) = func.operand(call, 2).as_const() {
            weigh_branches(cx, func, call, expected);
        }
        func.replace(cx, call, func.operand(call, 1));
    }
    Changed::Instructions.when(!calls.is_empty())
}

/// The weights of the two edges of a conditional branch, if it has any.
pub fn branch_weights(cx: &Context, func: &Function, branch: Inst) -> Option<[u64; 2]> {
    let mut weights = cx.tuple(func.attachment(branch, MdKind::PROF)?).filter_map(|md| cx.md_unsigned(md));
    Some([weights.next()?, weights.next()?])
}

/// Follows the expected value through casts and comparisons with constants, to the branches on it.
fn weigh_branches(cx: &Context, func: &mut Function, call: Inst, expected: ConstId) {
    let [likely, unlikely] = match func.call_args(cx, call).get(2).and_then(|value| value.as_const()) {
        Some(probability) => weights_for(cx, probability),
        None => WEIGHTS,
    };
    let mut work: SmallVec<[_; 4]> = [(call, expected, 0)].into_iter().collect();
    while let Some((inst, expected, depth)) = work.pop() {
        for user in func.users(inst).collect::<SmallVec<[Inst; 4]>>() {
            let taken = match *func.op(user) {
                Op::CondBr => usize::from(expected == ConstId::FALSE),
                Op::Switch => {
                    func.cases(user).position(|(value, _)| value == expected).map_or(0, |case| case + 1)
                }
                op
                @ (Op::ICmp(_) | Op::Binary(_) | Op::Cast(CastOp::ZExt | CastOp::SExt | CastOp::Trunc)) => {
                    let known =
                        |&value: &Value| if value == inst.into() { Some(expected) } else { value.as_const() };
                    let operands: Option<SmallVec<[ConstId; 2]>> =
                        func.operands(user).iter().map(known).collect();
                    let result =
                        operands.and_then(|operands| fold(cx, &op, func.result_type(user), &operands));
                    work.extend(result.filter(|_| depth < MAX_DEPTH).map(|result| (user, result, depth + 1)));
                    continue;
                }
                _ => continue,
            };
            let weights = (0..func.successors(func.block_of(user)).count())
                .map(|edge| if edge == taken { likely } else { unlikely })
                .map(|weight| Md::constant(cx.const_int(Type::I32, weight.into())));
            let node = Node::tuple([Md::string(cx.intern("branch_weights"))].into_iter().chain(weights));
            func.set_attachment(user, MdKind::PROF, cx.intern_node(node));
        }
    }
}

fn weights_for(cx: &Context, probability: ConstId) -> [u32; 2] {
    const TOTAL: f64 = 1_000_000.0;
    let Constant::Float(bits) = cx.constant(probability) else { return WEIGHTS };
    let probability = f64::from_bits(bits as u64);
    [probability, 1.0 - probability].map(|share| (share * TOTAL) as u32 + 1)
}
