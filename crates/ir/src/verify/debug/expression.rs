//! `DIExpression`s, and the fragments that they select.

use crate::metadata::{BasicType, CompositeType, DerivedType, dw_op, operations};
use crate::verify::Check;
use crate::{Context, Expr, Md};

const DUP: u64 = 0x12;
const OVER: u64 = 0x14;
const SWAP: u64 = 0x16;
const NOT: u64 = 0x20;
const LIT0: u64 = 0x30;
const REG0: u64 = 0x50;
const PUSH_OBJECT_ADDRESS: u64 = 0x97;

pub(super) fn check(cx: &Context, expr: Expr) -> Check {
    use dw_op::*;
    let words = cx.expr(expr);
    let mut start = 0;
    for operation in operations(words) {
        let (opcode, rest) = (operation[0], &words[start + operation.len()..]);
        require!(operation.len() > argument_count(opcode), "a DIExpression ends inside an operation");
        let is_valid = match opcode {
            LLVM_FRAGMENT => rest.is_empty(),
            STACK_VALUE => matches!(rest, [] | [LLVM_FRAGMENT, ..]),
            LLVM_ENTRY_VALUE => operation[1] == 1 && matches!(words[..start], [] | [LLVM_ARG, 0]),
            SWAP => words.len() > 1,
            DEREF | CONSTU | CONSTS | DUP..=OVER | 0x17..=NOT | OR..=XOR | EQ..=NE | LIT0 | REG0..=REGX => {
                true
            }
            BREGX | DEREF_SIZE | PUSH_OBJECT_ADDRESS | LLVM_CONVERT..=LLVM_EXTRACT_BITS_ZEXT => true,
            _ => false,
        };
        require!(is_valid, "a DIExpression has the operation {opcode:#x} where it is not allowed");
        start += operation.len();
    }
    Ok(())
}

/// Checks that the fragment of a valid expression, if it has one, is a proper part of a variable of type `ty`.
pub(super) fn check_fragment(cx: &Context, expr: Expr, ty: Md) -> Check {
    let Some((fragment, bits)) =
        cx.split_fragment(expr).1.and_then(|fragment| Some((fragment, bit_size(cx, ty)?)))
    else {
        return Ok(());
    };
    require!(fragment.offset.saturating_add(fragment.size) <= bits, "a fragment lies outside its variable");
    require!(fragment.size != bits, "a fragment covers its whole variable");
    Ok(())
}

fn bit_size(cx: &Context, ty: Md) -> Option<u64> {
    /// Nothing says yet that the chain ends.
    const MAX_TYPEDEFS: usize = 64;
    let size = |ty| {
        let size = (cx.node_as::<BasicType>(ty).map(|ty| ty.size))
            .or_else(|| cx.node_as::<DerivedType>(ty).map(|ty| ty.size))
            .or_else(|| cx.node_as::<CompositeType>(ty).map(|ty| ty.size));
        cx.md_unsigned(size?).filter(|&bits| bits > 0)
    };
    let base = |&ty: &Md| cx.node_as::<DerivedType>(ty).map(|ty| ty.base_type);
    std::iter::successors(Some(ty), base).take(MAX_TYPEDEFS).find_map(size)
}
