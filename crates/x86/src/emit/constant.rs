//! The bytes of an initialiser, and the sums of addresses in it that the linker must complete.

use trueline_ir::{
    BinaryOp, CastOp, ConstExpr, ConstId, Constant, Context, GlobalId, GlobalKind, Op, Type, Value,
    constant_gep_offset, sign_extend, zero_extend,
};

use super::image::Section;

/// How deeply expressions and aliases may nest.
const MAX_DEPTH: u32 = 500;

/// An address that is not known until the program is linked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Base {
    Global(GlobalId),
    /// A function, or the entry in the procedure linkage table that leads to it.
    Stub(GlobalId),
    /// A block of a function.
    Label(GlobalId, u32),
}

/// `plus - minus + constant`
#[derive(Clone, Copy, Default)]
pub struct Sum {
    pub plus: Option<Base>,
    pub minus: Option<Base>,
    pub constant: i64,
}

/// Bytes of a section that are to hold a sum.
pub struct Field {
    pub offset: u64,
    pub size: usize,
    pub sum: Sum,
}

impl Sum {
    fn number(constant: i64) -> Sum {
        Sum { constant, ..Sum::default() }
    }

    fn as_number(self) -> Option<i64> {
        (self.plus.is_none() && self.minus.is_none()).then_some(self.constant)
    }

    fn negated(self) -> Sum {
        Sum { plus: self.minus, minus: self.plus, constant: self.constant.wrapping_neg() }
    }

    fn add(self, other: Sum) -> Option<Sum> {
        let (mut added, mut taken) = ([self.plus, other.plus], [self.minus, other.minus]);
        for plus in &mut added {
            if let Some(minus) = taken.iter_mut().find(|minus| minus.is_some() && **minus == *plus) {
                (*plus, *minus) = (None, None);
            }
        }
        let only = |[a, b]: [Option<Base>; 2]| a.and(b).is_none().then_some(a.or(b));
        Some(Sum {
            plus: only(added)?,
            minus: only(taken)?,
            constant: self.constant.wrapping_add(other.constant),
        })
    }
}

/// Whether a constant names a global anywhere.
pub fn holds_address(cx: &Context, value: ConstId) -> bool {
    let mut seen = rustc_hash::FxHashSet::default();
    let mut pending = vec![value];
    while let Some(constant) = pending.pop().map(|value| cx.constant(value)) {
        if constant.named_global().is_some() {
            return true;
        }
        let is_leaf =
            |operand: ConstId| matches!(cx.constant(operand), Constant::Int(_) | Constant::Float(_));
        pending
            .extend(constant.operands().iter().filter(|&&operand| !is_leaf(operand) && seen.insert(operand)));
    }
    false
}

/// Writes a constant over zeros at an offset, and reports each field that holds an address.
pub fn write(
    cx: &Context,
    value: ConstId,
    section: &mut Section,
    offset: u64,
    mut report: impl FnMut(Field),
) -> Result<(), String> {
    let mut pending = vec![(value, offset)];
    while let Some((value, offset)) = pending.pop() {
        let ty = cx.const_type(value);
        let size = cx.store_size(ty) as usize;
        match cx.constant(value) {
            Constant::Zero | Constant::Undef | Constant::Poison => {}
            Constant::Int(bits) => section.write(offset, &bits.to_le_bytes()[..size])?,
            Constant::Float(bits) => section.write(offset, &bits.to_le_bytes()[..size])?,
            Constant::WideInt(words) => {
                let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
                section.write(offset, &bytes[..size])?;
            }
            Constant::Data(bytes) => section.write(offset, bytes)?,
            Constant::Aggregate(members) => {
                match cx.as_vector(ty).map(|vector| cx.bit_size(vector.element)) {
                    Some(bits) if bits % 8 != 0 => {
                        section.write(offset, &packed_lanes(cx, members, bits)?)?
                    }
                    lane_bits => pending.extend(members.iter().enumerate().rev().map(|(index, &member)| {
                        let index = index as u64;
                        let within = || cx.member_at(ty, index).map_or(0, |member| member.0);
                        (member, offset + lane_bits.map_or_else(within, |bits| index * bits / 8))
                    })),
                }
            }
            Constant::Expr(ConstExpr { op: Op::Cast(CastOp::BitCast), operands, .. }) => {
                pending.push((operands[0], offset))
            }
            _ => {
                let sum = Evaluator { cx, follows_aliases: false }.evaluate(value, 0)?;
                match sum.as_number() {
                    Some(number) => {
                        section.write(offset, &(unsigned(cx, ty, number)).to_le_bytes()[..size.min(8)])?
                    }
                    None => report(Field { offset, size: size.min(8), sum }),
                }
            }
        }
    }
    Ok(())
}

/// The lanes of a vector lie bit to bit.
fn packed_lanes(cx: &Context, lanes: &[ConstId], bits: u64) -> Result<Vec<u8>, String> {
    let bits = bits as usize;
    let mut bytes = vec![0; (lanes.len() * bits).div_ceil(8)];
    for (index, &lane) in lanes.iter().enumerate() {
        let constant = cx.constant(lane);
        let words = match &constant {
            Constant::Int(word) => std::slice::from_ref(word),
            Constant::WideInt(words) => words,
            Constant::Undef | Constant::Poison => continue,
            _ => return Err("a lane of less than a byte cannot hold an address".into()),
        };
        for bit in (0..bits).filter(|bit| words[bit / 64] >> (bit % 64) & 1 != 0) {
            bytes[(index * bits + bit) / 8] |= 1 << ((index * bits + bit) % 8);
        }
    }
    Ok(bytes)
}

fn unsigned(cx: &Context, ty: Type, number: i64) -> u64 {
    zero_extend(number as u64, cx.bit_size(ty).clamp(1, 64) as u32)
}

/// The value of an aliasee, in terms of globals that are not aliases.
pub fn evaluate_through_aliases(cx: &Context, value: ConstId) -> Result<Sum, String> {
    Evaluator { cx, follows_aliases: true }.evaluate(value, 0)
}

#[derive(Clone, Copy)]
struct Evaluator<'a> {
    cx: &'a Context,
    follows_aliases: bool,
}

impl Evaluator<'_> {
    fn evaluate(self, value: ConstId, depth: u32) -> Result<Sum, String> {
        if depth == MAX_DEPTH {
            return Err(format!("a constant expression is nested more than {MAX_DEPTH} deep"));
        }
        let base = match self.cx.constant(value) {
            Constant::Int(bits) => return Ok(Sum::number(bits as i64)),
            Constant::WideInt([low, high @ ..]) if high.iter().all(|&word| word == 0) => {
                return Ok(Sum::number(*low as i64));
            }
            Constant::Zero | Constant::Undef | Constant::Poison => return Ok(Sum::default()),
            Constant::Global(id) | Constant::NoCfi(id) => match self.cx.global(id).kind {
                GlobalKind::Alias { aliasee } if self.follows_aliases => {
                    return self.evaluate(aliasee, depth + 1);
                }
                _ => Base::Global(id),
            },
            Constant::DsoLocalEquivalent(id) => Base::Stub(id),
            Constant::BlockAddress { function, label } => Base::Label(function, label),
            Constant::Expr(expr) => return self.expression(self.cx.const_type(value), expr, depth + 1),
            _ => {
                return Err(format!(
                    "a constant of type {} has no form in an x86-64 object",
                    self.cx.type_name(self.cx.const_type(value))
                ));
            }
        };
        Ok(Sum { plus: Some(base), ..Sum::default() })
    }

    fn expression(self, ty: Type, expr: &ConstExpr, depth: u32) -> Result<Sum, String> {
        let cx = self.cx;
        let operand = |index: usize| self.evaluate(expr.operands[index], depth);
        let sum = match expr.op {
            _ if cx.as_vector(ty).is_some() => None,
            Op::Binary(_) if cx.bit_size(ty) > 64 => None,
            Op::Cast(_) => {
                let (sum, from) = (operand(0)?, cx.const_type(expr.operands[0]));
                match sum.as_number() {
                    Some(number) => Some(Sum::number(unsigned(cx, from, number) as i64)),
                    // The high bits of a truncated address cannot be cleared.
                    None => (cx.bit_size(from) >= cx.bit_size(ty).min(64)).then_some(sum),
                }
            }
            Op::Gep { source } => {
                let index = |at: usize| {
                    let index_type = cx.const_type(expr.operands[at]);
                    let number = operand(at).ok()?.as_number()? as u64;
                    let number = sign_extend(number, index_type.int_bits()?.min(64));
                    Some(Value::from(cx.const_int(Type::I64, number)))
                };
                let indices: Option<Vec<_>> = (1..expr.operands.len()).map(index).collect();
                let base = operand(0)?;
                indices.and_then(|indices| base.add(Sum::number(constant_gep_offset(cx, source, indices)?)))
            }
            Op::Binary(op) => {
                let (left, right) = (operand(0)?, operand(1)?);
                match op {
                    BinaryOp::Add => left.add(right),
                    BinaryOp::Sub => left.add(right.negated()),
                    BinaryOp::Xor => left.as_number().zip(right.as_number()).map(|(a, b)| Sum::number(a ^ b)),
                    _ => None,
                }
            }
            _ => None,
        };
        sum.ok_or_else(|| "no relocation can express the value of a constant expression".into())
    }
}
