//! Constants that are made of others, or that name a global.

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::operations::Operation;
use super::{Check, Checker, Fault};
use crate::{ConstId, Constant, GlobalKind, Module, Type, Value};

/// What is wrong with each constant in the table, whether or not the module uses it.
pub(super) fn faults(module: &Module) -> FxHashMap<ConstId, Fault> {
    let ids = (0..module.cx.constant_count() as u32).into_par_iter().with_min_len(4096).map(ConstId);
    let check = |checker: &mut Checker<'_>, id| checker.constant(module, id).err().map(|fault| (id, fault));
    ids.map_init(|| Checker::new(&module.cx), check).flatten_iter().collect()
}

impl Checker<'_> {
    fn constant(&mut self, module: &Module, id: ConstId) -> Check {
        let cx = self.cx;
        let (constant, ty) = (cx.constant(id), cx.const_type(id));
        for &operand in constant.operands() {
            require!(
                !matches!(cx.constant(operand), Constant::InlineAsm(_)),
                "inline assembly can only be called"
            );
            self.address_use(operand)?;
        }
        match constant {
            Constant::Aggregate(members) => {
                let fits = |(index, &member)| cx.member_type(ty, index) == Some(cx.const_type(member));
                require!(
                    cx.member_count(ty) == Some(members.len() as u64) && (0..).zip(members).all(fits),
                    "the members of a constant do not match its type {}",
                    cx.type_name(ty)
                );
            }
            Constant::Expr(expr) => {
                let operands: SmallVec<[Value; 4]> =
                    expr.operands.iter().map(|&operand| operand.into()).collect();
                let types: SmallVec<[Type; 4]> =
                    expr.operands.iter().map(|&operand| cx.const_type(operand)).collect();
                self.operation(&Operation { op: &expr.op, result: ty, operands: &operands, types: &types })?;
            }
            Constant::BlockAddress { function, label } => {
                let is_valid = module.bodies.get(function).is_some_and(|func| {
                    func.labelled_block(label)
                        .is_some_and(|block| func.has_block(block) && block != func.entry())
                });
                require!(is_valid, "'blockaddress' must name a block of a definition, and not its entry");
            }
            Constant::DsoLocalEquivalent(global) => {
                let is_code = !matches!(cx.global(global).kind, GlobalKind::Variable(_));
                require!(is_code, "'dso_local_equivalent' must name a function");
            }
            _ => {}
        }
        Ok(())
    }
}
