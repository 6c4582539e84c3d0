//! Recognises a word that is put together byte by byte, from memory or from another word, in either order.

use smallvec::{SmallVec, smallvec};
use trueline_ir::{Access, Align, BinaryOp, CastOp, Inst, Intrinsic, Op, Type, Value};

use super::{Combiner, is_machine_int};
use crate::effects::has_side_effects;
use crate::scalar::pattern::Patterns;

const MAX_DEPTH: u32 = 10;
/// How far before the word its loads are looked for.
const MAX_DISTANCE: usize = 64;

/// For each byte of a value, lowest first, which byte of which value it is; `None` if it is zero.
type Bytes = SmallVec<[Option<(Value, u8)>; 8]>;

impl Combiner<'_> {
    /// The current `or` as one load or byte swap.
    pub(super) fn assembled_bytes(&mut self) -> Option<Value> {
        let ty = self.result_type();
        let is_part = self
            .func
            .sole_user(self.current)
            .is_some_and(|user| *self.func.op(user) == Op::Binary(BinaryOp::Or));
        if is_part || self.cx.data_layout().big_endian {
            return None;
        }
        let bytes = self.bytes_of(self.current.into(), 0)?;
        let parts: SmallVec<[(Value, u8); 8]> = bytes.iter().map_while(|&byte| byte).collect();
        let word = Type::int(8 * parts.len().max(1) as u32);
        if parts.len() < 2 || !is_machine_int(word) || bytes[parts.len()..].iter().any(Option::is_some) {
            return None;
        }
        let source = parts[0].0;
        let swapped = if parts.iter().rev().zip(0..).all(|(&part, index)| part == (source, index)) {
            self.make_resized(source, word, false)
        } else {
            match self.merge_loads(&parts, word)? {
                (loaded, false) => return Some(self.make_resized(loaded, ty, false)),
                (loaded, true) => loaded,
            }
        };
        let result = self.make_intrinsic(Intrinsic::Bswap, &[swapped]);
        Some(self.make_resized(result, ty, false))
    }

    /// One load of all the parts, and whether they are in the reverse of its order.
    fn merge_loads(&mut self, parts: &[(Value, u8)], word: Type) -> Option<(Value, bool)> {
        let place = |&(value, byte): &(Value, u8)| {
            let (load, &Op::Load(access)) = self.definition(value)? else { return None };
            let (base, offset) = self.base_and_offset(self.func.operand(load, 0));
            (access.is_plain() && self.has_one_use(value)).then_some((
                load,
                base,
                offset.wrapping_add(byte.into()),
            ))
        };
        let mut places: SmallVec<[(Inst, Value, i64); 8]> = parts.iter().map(place).collect::<Option<_>>()?;
        let is_reversed = places[0].2 > places[1].2;
        if is_reversed {
            places.reverse();
        }
        let (_, base, start) = places[0];
        let is_run = places
            .iter()
            .zip(0..)
            .all(|(place, index)| (place.1, place.2) == (base, start.wrapping_add(index)));
        let unchanged = std::iter::successors(self.func.prev(self.current), |&inst| self.func.prev(inst))
            .take(MAX_DISTANCE)
            .take_while(|&inst| !has_side_effects(self.cx, self.func, inst));
        if !is_run || !places.iter().all(|place| unchanged.clone().any(|inst| inst == place.0)) {
            return None;
        }
        let address = self.make_offset(base, start, trueline_ir::Flags::empty());
        let load =
            self.make(Op::Load(Access::plain(Align::ONE)), trueline_ir::Flags::empty(), word, &[address]);
        Some((load, is_reversed))
    }

    fn bytes_of(&self, value: Value, depth: u32) -> Option<Bytes> {
        let ty = self.type_of(value);
        let count = ty.int_bits().filter(|_| is_machine_int(ty))? as usize / 8;
        let itself = || Some((0..count as u8).map(|index| Some((value, index))).collect());
        if depth == MAX_DEPTH || depth > 0 && !self.has_one_use(value) {
            return itself();
        }
        if let Some((CastOp::ZExt | CastOp::Trunc, source)) = self.any_cast(value) {
            let mut bytes = self.bytes_of(source, depth + 1)?;
            bytes.resize(count, None);
            return Some(bytes);
        }
        let Some((op, x, y)) = self.any_binary(value) else { return itself() };
        let by = self.shift(value, op).filter(|(_, by)| by % 8 == 0).map(|(_, by)| by as usize / 8);
        let mut bytes: Bytes = smallvec![None; count];
        match (op, by, self.int(y)) {
            (BinaryOp::Shl, Some(by), _) => {
                bytes[by..].copy_from_slice(&self.bytes_of(x, depth + 1)?[..count - by])
            }
            (BinaryOp::LShr, Some(by), _) => {
                bytes[..count - by].copy_from_slice(&self.bytes_of(x, depth + 1)?[by..])
            }
            (BinaryOp::And, _, Some(mask)) => {
                let source = self.bytes_of(x, depth + 1)?;
                for ((byte, from), mask) in bytes.iter_mut().zip(source).zip(mask.unsigned().to_le_bytes()) {
                    *byte = matches!(mask, 0 | 0xff).then(|| from.filter(|_| mask != 0))?;
                }
            }
            (BinaryOp::Or, ..) => {
                let pairs = self.bytes_of(x, depth + 1)?.into_iter().zip(self.bytes_of(y, depth + 1)?);
                for (byte, (left, right)) in bytes.iter_mut().zip(pairs) {
                    *byte = (left.is_none() || right.is_none()).then(|| left.or(right))?;
                }
            }
            _ => return itself(),
        }
        Some(bytes)
    }
}
