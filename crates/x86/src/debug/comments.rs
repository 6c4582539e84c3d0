//! The comments by which assembly text says where a variable is.

use trueline_dwarf::{Base, Operand, Piece, Place, Step};
use trueline_ir::metadata::{LocalVariable, dw_op};
use trueline_ir::{Context, Md};

use crate::mir::RegSet;

/// `DEBUG_VALUE: name <- location`. The name is escaped, so that it cannot end the comment.
pub(super) fn debug_value(cx: &Context, variable: Md, pieces: &[Piece]) -> String {
    let name = cx.text(cx.node_as::<LocalVariable>(variable).unwrap_or_default().name);
    let describe = |piece: &Piece| match piece.fragment {
        Some(bits) => format!(
            "bits {}..{}: {}",
            bits.offset,
            bits.offset.saturating_add(bits.size),
            place(cx, &piece.place)
        ),
        None => place(cx, &piece.place),
    };
    let location = if pieces.is_empty() {
        "undef".into()
    } else {
        pieces.iter().map(describe).collect::<Vec<_>>().join(", ")
    };
    format!("DEBUG_VALUE: {} <- {location}", name.escape_debug())
}

/// Steps in postfix order, in brackets if they compute an address.
fn place(cx: &Context, place: &Place) -> String {
    let steps: Vec<String> = place.steps.iter().map(|&each| step(cx, each)).collect();
    if place.is_address { format!("[{}]", steps.join(" ")) } else { steps.join(" ") }
}

fn step(cx: &Context, step: Step) -> String {
    let name = |global| cx.text(cx.global(global).name).escape_debug().to_string();
    match step {
        Step::Push(Operand::Register(number)) => register(number),
        Step::Push(Operand::EntryValue(number)) => format!("entry({})", register(number)),
        Step::Push(Operand::Stored { base, offset, .. }) => format!("[{}]", address(base, offset)),
        Step::Push(Operand::Address { base, offset }) => address(base, offset),
        Step::Push(Operand::Global { global, offset: 0 } | Operand::ThreadLocal(global)) => name(global),
        Step::Push(Operand::Global { global, offset }) => format!("{}{offset:+}", name(global)),
        Step::Push(Operand::Constant(value)) | Step::Apply(dw_op::CONSTU | dw_op::CONSTS, [value, _]) => {
            (value as i64).to_string()
        }
        Step::Push(Operand::Bytes { bytes, .. }) => format!("{:#x}", u128::from_le_bytes(bytes)),
        Step::Apply(dw_op::PLUS_UCONST, [added, _]) => format!("{added} plus"),
        Step::Apply(dw_op::LLVM_CONVERT, [size, _]) => format!("convert({size})"),
        Step::Apply(dw_op::LLVM_EXTRACT_BITS_SEXT | dw_op::LLVM_EXTRACT_BITS_ZEXT, [offset, size]) => {
            format!("bits({offset}..{})", offset.saturating_add(size))
        }
        Step::Apply(opcode, _) => {
            let known = u8::try_from(opcode).ok().and_then(|opcode| gimli::DwOp(opcode).static_string());
            known.map_or_else(|| format!("op({opcode:#x})"), |name| name.trim_start_matches("DW_OP_").into())
        }
    }
}

fn address(base: Base, offset: i64) -> String {
    match base {
        Base::Frame => format!("cfa{offset:+}"),
        Base::Register(number) => format!("{}{offset:+}", register(number)),
    }
}

fn register(number: u16) -> String {
    let reg = RegSet::ALL.iter().find(|reg| reg.dwarf_number() == number);
    format!("%{:?}", reg.expect("the number came from a register"))
}
