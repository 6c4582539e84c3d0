//! Writes the one block that holds all of a module's constants.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use trueline_ir::{Block, Bodies, ConstExpr, ConstId, Constant, Context, FloatKind, GlobalId, Op, Type};

use super::ids::{Ids, writable_constant};
use crate::bitcode::codes::constant as code;
use crate::bitcode::encoding::{Coded, encode_binary_op, encode_flags, encode_predicate, encode_signed};
use crate::bitcode::stream::BlockWriter;

pub fn write(out: &mut BlockWriter, ids: &Ids, bodies: &Bodies) {
    let mut writer =
        ConstantWriter { ids, bodies, block_positions: FxHashMap::default(), fields: Vec::new() };
    let mut current_type = Type::I32;
    for (index, &constant) in ids.values.all()[ids.globals.len()..].iter().enumerate() {
        let ty = ids.cx.const_type(constant);
        if std::mem::replace(&mut current_type, ty) != ty || index == 0 {
            out.record(code::SETTYPE, &[ids.types.id(ty)]);
        }
        writer.fields.clear();
        let code = writer.encode(constant, ty);
        out.record(code, &writer.fields);
    }
}

/// The width of an integer constant, and the fields of its words without the leading zeros.
pub fn integer_words(cx: &Context, id: ConstId) -> (u64, SmallVec<[u64; 2]>) {
    let mut words: SmallVec<[u64; 2]> = match cx.constant(id) {
        Constant::WideInt(words) => words.into(),
        _ => cx.as_unsigned(id).into_iter().collect(),
    };
    words.truncate(words.iter().rposition(|&word| word != 0).map_or(1, |top| top + 1));
    (
        cx.const_type(id).int_bits().unwrap_or(0).into(),
        words.iter().map(|&word| encode_signed(word as i64)).collect(),
    )
}

/// Appends the width of a range of integers, and its bounds.
pub fn push_range(fields: &mut Vec<u64>, cx: &Context, bounds: [ConstId; 2]) {
    let [(bits, low), (_, high)] = bounds.map(|bound| integer_words(cx, bound));
    fields.push(bits);
    if bits <= 64 {
        fields.extend(bounds.into_iter().filter_map(|bound| cx.as_signed(bound)).map(encode_signed));
    } else {
        fields.push((high.len() as u64) << 32 | low.len() as u64);
        fields.extend(low.into_iter().chain(high));
    }
}

struct ConstantWriter<'a> {
    ids: &'a Ids<'a>,
    bodies: &'a Bodies,
    /// For each function with a block whose address is taken.
    block_positions: FxHashMap<GlobalId, FxHashMap<Block, u64>>,
    fields: Vec<u64>,
}

impl ConstantWriter<'_> {
    /// Fills in the fields of a constant's record, and returns its code.
    fn encode(&mut self, id: ConstId, ty: Type) -> u32 {
        let (ids, cx, fields) = (self.ids, self.ids.cx, &mut self.fields);
        let constant = writable_constant(cx, id);
        fields.extend(
            constant.named_global().into_iter().flat_map(|global| ids.typed(ConstId::global(global))),
        );
        match constant {
            Constant::Zero | Constant::Int(0) | Constant::Aggregate([]) | Constant::Data([]) => code::NULL,
            Constant::Undef => code::UNDEF,
            Constant::Poison => code::POISON,
            Constant::Int(_) => {
                fields.extend(cx.as_signed(id).map(encode_signed));
                code::INTEGER
            }
            Constant::WideInt(_) => {
                fields.extend(integer_words(cx, id).1);
                code::WIDE_INTEGER
            }
            Constant::Float(bits) => {
                match ty.float_kind() {
                    Some(FloatKind::X87) => fields.extend([(bits >> 16) as u64, bits as u64 & 0xffff]),
                    Some(kind) if kind.bits() == 128 => fields.extend([bits as u64, (bits >> 64) as u64]),
                    _ => fields.push(bits as u64),
                }
                code::FLOAT
            }
            Constant::Data(bytes) => {
                let size = cx.member_type(ty, 0).map_or(1, |element| cx.store_size(element) as usize);
                let element =
                    |bytes: &[u8]| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
                fields.extend(bytes.chunks_exact(size).map(element));
                if size == 1 { code::STRING } else { code::DATA }
            }
            Constant::Aggregate(operands) | Constant::PtrAuth(operands) => {
                fields.extend(operands.iter().map(|&operand| ids.values.id(operand)));
                if ty.is_ptr() { code::PTRAUTH2 } else { code::AGGREGATE }
            }
            Constant::Expr(expr) => self.encode_expression(expr),
            Constant::BlockAddress { function, label } => {
                let body = self.bodies.get(function).expect("a function with a labelled block has a body");
                let positions =
                    self.block_positions.entry(function).or_insert_with(|| body.blocks().zip(0..).collect());
                fields.push(positions[&body.labelled_block(label).expect("the label is of this function")]);
                code::BLOCKADDRESS
            }
            Constant::DsoLocalEquivalent(_) => code::DSO_LOCAL_EQUIVALENT,
            Constant::NoCfi(_) => code::NO_CFI_VALUE,
            Constant::InlineAsm(asm) => {
                let options = [asm.can_unwind, asm.intel_syntax, asm.align_stack, asm.side_effects];
                fields.push(ids.types.id(asm.function_type));
                fields.push(options.into_iter().fold(0, |bits, option| bits << 1 | u64::from(option)));
                for text in [asm.template, asm.constraints].map(|string| cx.bytes(string)) {
                    fields.push(text.len() as u64);
                    fields.extend(text.iter().map(|&byte| u64::from(byte)));
                }
                code::INLINEASM
            }
            Constant::Global(_) | Constant::Splat(_) | Constant::Metadata(_) => {
                unreachable!("these are not numbered among the constants")
            }
        }
    }

    fn encode_expression(&mut self, expr: &ConstExpr) -> u32 {
        let (ids, flags) = (self.ids, encode_flags(&expr.op, expr.flags));
        let operands: Vec<[u64; 2]> = expr.operands.iter().map(|&operand| ids.typed(operand)).collect();
        let (code, fields): (_, &[u64]) = match (expr.op, &operands[..]) {
            (Op::Gep { source }, _) => {
                self.fields.extend([ids.types.id(source), flags]);
                expr.in_range.into_iter().for_each(|bounds| push_range(&mut self.fields, ids.cx, bounds));
                (
                    if expr.in_range.is_some() { code::GEP_WITH_INRANGE } else { code::GEP },
                    operands.as_flattened(),
                )
            }
            (Op::Binary(op), &[[_, left], [_, right]]) => {
                (code::BINOP, &[encode_binary_op(op), left, right, flags])
            }
            (Op::Cast(op), &[[ty, value]]) => (code::CAST, &[op.encode(), ty, value]),
            (Op::FNeg, &[[_, value]]) => (code::UNOP, &[0, value]),
            (Op::ExtractElement, _) => (code::EXTRACTELT, operands.as_flattened()),
            (Op::InsertElement, &[[_, vector], [_, element], [ty, index]]) => {
                (code::INSERTELT, &[vector, element, ty, index])
            }
            (Op::ShuffleVector, &[[ty, left], [_, right], [_, mask]]) => {
                (code::SHUFVEC_EX, &[ty, left, right, mask])
            }
            (Op::Select, &[[_, condition], [_, left], [_, right]]) => {
                (code::SELECT, &[condition, left, right])
            }
            (Op::ICmp(_) | Op::FCmp(_), &[[ty, left], [_, right]]) => {
                (code::CMP, &[ty, left, right, encode_predicate(&expr.op)])
            }
            (op, _) => unreachable!("no constant is a {} with these operands", op.keyword()),
        };
        self.fields.extend_from_slice(fields);
        code
    }
}
