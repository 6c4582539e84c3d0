//! Constant expressions that LLVM no longer has, such as `icmp` and `zext`. They become instructions.

use rustc_hash::FxHashMap;
use trueline_ir::verify::Site;
use trueline_ir::{
    BinaryOp, Builder, CastOp, ConstId, Constant, Context, Function, Module, Op, Position, Record,
};
use trueline_ir::{EntityRef, Inst, Type, Value};

use super::Refusal;

pub(super) fn expand(module: &mut Module) -> Result<(), Refusal> {
    let cx = &module.cx;
    let mut retired = Retired(Vec::with_capacity(cx.constant_count()));
    for id in cx.table_constants() {
        let constant = cx.constant(id);
        let is_retired = matches!(constant, Constant::Expr(expression) if !is_current(cx, expression.op));
        retired.0.push(is_retired || constant.operands().iter().any(|&operand| retired.holds(operand)));
    }
    if !retired.0.contains(&true) {
        return Ok(());
    }
    if let Some(id) =
        cx.globals().into_iter().find(|&id| cx.global(id).operands().any(|it| retired.holds(it)))
    {
        let message =
            format!("'@{}' holds an expression that is no longer a constant", cx.text(cx.global(id).name));
        return Err(Refusal { site: Site::Global(id), message });
    }
    module.bodies.all_mut().into_iter().for_each(|function| retired.expand_in(cx, function));
    Ok(())
}

fn is_current(cx: &Context, op: Op) -> bool {
    match op {
        Op::Gep { source } => !cx.as_vector(source).is_some_and(|vector| vector.scalable),
        _ => can_be_constant(op),
    }
}

/// Whether LLVM 22 has constant expressions with this operation.
pub(crate) fn can_be_constant(op: Op) -> bool {
    use CastOp::{AddrSpaceCast, BitCast, IntToPtr, PtrToAddr, PtrToInt, Trunc};
    matches!(
        op,
        Op::Cast(Trunc | PtrToInt | PtrToAddr | IntToPtr | BitCast | AddrSpaceCast)
            | Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Xor)
            | Op::Gep { .. }
            | Op::ExtractElement
            | Op::InsertElement
            | Op::ShuffleVector
    )
}

/// For each constant of the table, whether it is or contains such an expression.
struct Retired(Vec<bool>);

impl Retired {
    fn holds(&self, constant: ConstId) -> bool {
        constant.table_index().is_some_and(|index| self.0.get(index) == Some(&true))
    }

    fn expand_in(&self, cx: &Context, function: &mut Function) {
        let is_retired = |value: Value| value.as_const().filter(|&constant| self.holds(constant));
        // By the instruction that they stand before, so that a phi gets one value for all edges from a block.
        let mut made = FxHashMap::<_, FxHashMap<ConstId, Value>>::default();
        let first_new = function.inst_count();
        for inst in function.all_insts().collect::<Vec<_>>() {
            for index in 0..function.operands(inst).len() {
                let Some(constant) = is_retired(function.operand(inst, index)) else { continue };
                let edge = function.operands(inst).get(index + 1).filter(|_| function.is_phi(inst));
                let before = edge.and_then(|block| function.last(block.as_block()?)).unwrap_or(inst);
                let origin = function.origin(before);
                let mut builder = Builder::new(cx, function, Position::Before(before), origin);
                let value = self.compute(&mut builder, constant, made.entry(before).or_default());
                function.set_operand(inst, index, value);
            }
        }
        for (count, index) in (first_new..function.inst_count()).enumerate() {
            let suffix = if count == 0 { String::new() } else { count.to_string() };
            function.set_name(Inst::new(index), cx.intern(format!("constexpr{suffix}")));
        }
        for record in (0..function.record_count()).map(Record::new) {
            for index in 0..function.record_operands(record).len() {
                if let Some(constant) = is_retired(function.record_operands(record)[index]) {
                    function.set_record_operand(
                        record,
                        index,
                        cx.const_poison(cx.const_type(constant)).into(),
                    );
                }
            }
        }
    }

    fn compute(&self, builder: &mut Builder, id: ConstId, made: &mut FxHashMap<ConstId, Value>) -> Value {
        if let Some(value) = made.get(&id).copied().or((!self.holds(id)).then_some(id.into())) {
            return value;
        }
        let (cx, ty) = (builder.cx, builder.cx.const_type(id));
        let constant = cx.constant(id);
        let operands: Vec<_> =
            constant.operands().iter().map(|&it| self.compute(builder, it, made)).collect();
        let value = match constant {
            Constant::Expr(expression) => builder.with_flags(expression.op, expression.flags, ty, &operands),
            Constant::Aggregate(_) => {
                (0..).zip(operands).fold(cx.const_poison(ty).into(), |whole, (index, member)| {
                    let op = if cx.is_aggregate(ty) { Op::InsertValue } else { Op::InsertElement };
                    builder.inst(op, ty, &[whole, member, builder.int(Type::I32, index)]).into()
                })
            }
            _ => id.into(),
        };
        made.insert(id, value);
        value
    }
}
