//! What can be told about a value from the few instructions that compute it. Every answer holds unless
//! the value is poison.

use trueline_ir::{Align, AttrKind, Attribute, Attributes, BinaryOp, CastOp, Flags, Inst, IntPredicate};
use trueline_ir::{Intrinsic, MdKind, Op, Value};

use super::fold::{is_non_null, is_well_defined};
use super::int::{Int, int_width, low_mask};
use super::pattern::{Patterns, View};
use super::range::Range;

/// How many instructions deep a question goes.
const MAX_DEPTH: u32 = 5;
/// Phis with more inputs are not looked into.
const MAX_PHI_INPUTS: usize = 4;

/// The bits of an integer that are known to be zero, and those known to be one.
#[derive(Clone, Copy, Debug)]
pub struct KnownBits {
    pub zeros: Int,
    pub ones: Int,
}

impl KnownBits {
    fn unknown(bits: u32) -> Self {
        Self { zeros: Int::new(bits, 0), ones: Int::new(bits, 0) }
    }

    fn exactly(value: Int) -> Self {
        Self { zeros: !value, ones: value }
    }

    /// Only that the value is at most `limit`.
    fn at_most(limit: Int) -> Self {
        let used = limit.bits() - limit.leading_zeros();
        Self { zeros: !Int::new(limit.bits(), low_mask(used)), ones: limit.with(0) }
    }

    fn either(self, other: Self) -> Self {
        Self { zeros: self.zeros & other.zeros, ones: self.ones & other.ones }
    }

    fn map(self, map: impl Fn(Int) -> Int) -> Self {
        Self { zeros: map(self.zeros), ones: map(self.ones) }
    }

    fn complement(self) -> Self {
        Self { zeros: self.ones, ones: self.zeros }
    }

    /// The bits that may be one, which is also the greatest unsigned value.
    pub fn possible(self) -> Int {
        !self.zeros
    }

    pub fn value(self) -> Option<Int> {
        (self.zeros | self.ones).is_all_ones().then_some(self.ones)
    }

    pub fn is_non_negative(self) -> bool {
        self.zeros.is_negative()
    }

    /// A bit of a sum is known where both inputs are, and the least and greatest sums carry alike.
    fn sum(self, other: Self, carry: bool) -> Self {
        let carry = self.ones.with(carry.into());
        let (least, greatest) = (self.ones + other.ones + carry, self.possible() + other.possible() + carry);
        let same_carry = !(least ^ self.ones ^ other.ones ^ greatest ^ self.possible() ^ other.possible());
        let known = (self.zeros | self.ones) & (other.zeros | other.ones) & same_carry;
        Self { zeros: !least & known, ones: least & known }
    }

    fn product(self, other: Self) -> Self {
        let (a, b) = (self.possible(), other.possible());
        let limit = if a.overflows(BinaryOp::Mul, b, false) { a.with(-1) } else { a * b };
        let low_zeros = Int::new(a.bits(), low_mask((a.trailing_zeros() + b.trailing_zeros()).min(128)));
        Self { zeros: Self::at_most(limit).zeros | low_zeros, ones: a.with(0) }
    }
}

impl<'a> View<'a> {
    /// `None` unless the value is an integer of up to 128 bits.
    pub fn known_bits(self, value: Value) -> Option<KnownBits> {
        Some(self.bits_at(value, int_width(self.type_of(value))?, 0))
    }

    pub fn is_non_negative(self, value: Value) -> bool {
        self.known_bits(value).is_some_and(KnownBits::is_non_negative)
    }

    fn bits_at(self, value: Value, bits: u32, depth: u32) -> KnownBits {
        let known = match value.as_inst() {
            Some(inst) if depth < MAX_DEPTH => self.result_bits(inst, bits, depth + 1),
            Some(_) => None,
            None => self.int(value).map(KnownBits::exactly).or_else(|| self.declared_bits(value)),
        };
        known.unwrap_or(KnownBits::unknown(bits))
    }

    fn declared_bits(self, value: Value) -> Option<KnownBits> {
        let range = self.declared_range(value)?;
        (range.low.unsigned() <= range.high.unsigned()).then(|| KnownBits::at_most(range.high))
    }

    fn result_bits(self, inst: Inst, bits: u32, depth: u32) -> Option<KnownBits> {
        let operand = |index| self.bits_at(self.func.operand(inst, index), bits, depth);
        Some(match *self.func.op(inst) {
            Op::Binary(op) => binary_bits(op, self.func.flags(inst), operand(0), operand(1))?,
            Op::Cast(op @ (CastOp::Trunc | CastOp::ZExt | CastOp::SExt)) => {
                let source = self.func.operand(inst, 0);
                let mut known = self.bits_at(source, int_width(self.type_of(source))?, depth);
                if self.func.flags(inst).contains(Flags::NNEG) {
                    known.zeros = known.zeros | Int::signed_min(known.zeros.bits());
                }
                let signed = op == CastOp::SExt;
                KnownBits {
                    zeros: !known.possible().resize(bits, signed),
                    ones: known.ones.resize(bits, signed),
                }
            }
            Op::Select => operand(1).either(operand(2)),
            Op::Phi => self.phi_bits(inst, bits, depth)?,
            Op::Call(_) => match self.func.intrinsic(self.cx, inst) {
                Some(Intrinsic::Ctpop | Intrinsic::Ctlz | Intrinsic::Cttz) if bits >= 8 => {
                    let excludes_zero = self.func.operands(inst).get(2) == Some(&Value::TRUE);
                    KnownBits::at_most(Int::new(bits, (bits - u32::from(excludes_zero)).into()))
                }
                Some(Intrinsic::UMin) => {
                    let limit = operand(1).possible().unsigned().min(operand(2).possible().unsigned());
                    KnownBits::at_most(Int::new(bits, limit))
                }
                Some(Intrinsic::SMax) if operand(2).is_non_negative() => {
                    KnownBits::at_most(Int::signed_max(bits))
                }
                Some(Intrinsic::UMax | Intrinsic::SMin | Intrinsic::SMax) => operand(1).either(operand(2)),
                _ => self.declared_bits(inst.into())?,
            },
            Op::Load(_) => self.declared_bits(inst.into())?,
            _ => return None,
        })
    }

    fn phi_bits(self, phi: Inst, bits: u32, depth: u32) -> Option<KnownBits> {
        if self.func.incoming(phi).len() > MAX_PHI_INPUTS {
            return None;
        }
        let input_bits = |(value, _)| match self.with_constant(value, BinaryOp::Add) {
            // A counter keeps the low zeros of its step, and its sign if it rises without wrapping.
            Some((counter, step)) if counter == phi.into() => {
                let rises = self.has_flags(value, Flags::NSW) && !step.is_negative();
                let sign = if rises { Int::signed_min(bits) } else { step.with(0) };
                KnownBits {
                    zeros: sign | Int::new(bits, low_mask(step.trailing_zeros())),
                    ones: step.with(0),
                }
            }
            _ => self.bits_at(value, bits, depth.max(MAX_DEPTH - 1)),
        };
        let known = self.func.incoming(phi).map(input_bits).reduce(KnownBits::either)?;
        // Adding keeps a low bit clear only if all those below it are clear too.
        let is_counter =
            |(value, _)| self.with_constant(value, BinaryOp::Add).is_some_and(|sum| sum.0 == phi.into());
        let lasting = Int::signed_min(bits) | Int::new(bits, low_mask(known.possible().trailing_zeros()));
        Some(if self.func.incoming(phi).any(is_counter) { known.map(|set| set & lasting) } else { known })
    }

    /// The attributes of an argument or of a call's result.
    pub fn attributes(self, value: Value) -> impl Iterator<Item = &'a Attributes> {
        let cx = self.cx;
        let declared = |global| cx.global(global).as_function().map(|function| function.attrs);
        let of_argument =
            value.as_arg().and_then(|index| Some(cx.param_attrs(declared(self.func.global())?, index)));
        let call = value.as_inst().and_then(|inst| Some((inst, self.func.op(inst).as_call()?.attrs)));
        let of_callee = call.and_then(|(inst, _)| declared(self.func.direct_callee(cx, inst)?));
        let of_result = call.map(|(_, attrs)| attrs).into_iter().chain(of_callee);
        of_argument.into_iter().chain(of_result.map(move |attrs| cx.result_attrs(attrs)))
    }

    /// The name of the function that a call names, if the C library may be assumed to supply it.
    pub fn library_function(self, call: Inst) -> Option<&'a [u8]> {
        let callee = self.cx.global(self.func.direct_callee(self.cx, call)?);
        let name = self.cx.bytes(callee.name);
        let is_builtin =
            callee.is_declaration() && !self.func.call_has_attr(self.cx, call, AttrKind::NoBuiltin);
        (is_builtin && self.may_assume_library(name)).then_some(name)
    }

    /// Whether the function was compiled without `-fno-builtin` for a name.
    pub fn may_assume_library(self, name: &[u8]) -> bool {
        let opts_out = |attribute: &Attribute| match *attribute {
            Attribute::String { key, .. } => self
                .cx
                .bytes(key)
                .strip_prefix(b"no-builtin")
                .is_some_and(|rest| rest == b"s" || rest.get(1..) == Some(name)),
            _ => false,
        };
        !self.cx.global_function_attrs(self.func.global()).all().iter().any(opts_out)
    }

    /// The range that metadata or an attribute promises.
    fn declared_range(self, value: Value) -> Option<Range> {
        let [low, end] = match value.as_inst().and_then(|inst| self.func.attachment(inst, MdKind::RANGE)) {
            Some(node) => {
                let mut bounds = self.cx.tuple(node);
                [bounds.next()?.as_constant()?, bounds.next().filter(|_| bounds.len() == 0)?.as_constant()?]
            }
            None => self.attributes(value).find_map(|attrs| match attrs.get(AttrKind::Range)? {
                &Attribute::Range(bounds) => Some(bounds),
                _ => None,
            })?,
        };
        let (low, end) = (Int::of(self.cx, low)?, Int::of(self.cx, end)?);
        (low.ty() == self.type_of(value)).then(|| Range { low, high: end - end.with(1) })
    }

    /// A range that holds an integer.
    pub fn range(self, value: Value) -> Option<Range> {
        Some(self.range_within(value, self.known_bits(value)?))
    }

    /// [`Self::range`], given the known bits of the value.
    pub fn range_within(self, value: Value, known: KnownBits) -> Range {
        let by_bits = Range { low: known.ones, high: known.possible() };
        self.shaped_range(value, known.ones.bits()).map_or(by_bits, |range| by_bits.narrowed_by(range))
    }

    fn shaped_range(self, value: Value, bits: u32) -> Option<Range> {
        if let Some(source) = self.cast(value, CastOp::SExt) {
            let low = Int::signed_min(int_width(self.type_of(source))?).resize(bits, true);
            return Some(Range { low, high: !low });
        }
        if let Some((_, divisor)) = self.with_constant(value, BinaryOp::URem) {
            return Range::satisfying(IntPredicate::Ult, divisor);
        }
        if let Some((_, addend)) = self.with_constant(value, BinaryOp::Add) {
            return Range::satisfying(IntPredicate::Uge, addend)
                .filter(|_| self.has_flags(value, Flags::NUW));
        }
        if let Some((intrinsic, &[_, bound])) = self.intrinsic_call(value)
            && let Some(predicate) = super::fold::extremum_predicate(intrinsic)
        {
            return Range::satisfying(predicate.swapped().inverse(), self.int(bound)?);
        }
        self.declared_range(value)
    }

    /// Whether a pointer is known not to be null.
    pub fn is_non_null(self, mut pointer: Value) -> bool {
        if self.type_of(pointer).address_space() != Some(0)
            || self.cx.global_function_attrs(self.func.global()).has(AttrKind::NullPointerIsValid)
        {
            return false;
        }
        for _ in 0..MAX_DEPTH {
            match self.definition(pointer) {
                Some((gep, Op::Gep { .. })) if self.has_flags(pointer, Flags::INBOUNDS) => {
                    pointer = self.func.operand(gep, 0);
                }
                Some((_, Op::Alloca(_))) => return true,
                Some((load, Op::Load(_))) => return self.func.attachment(load, MdKind::NONNULL).is_some(),
                _ => break,
            }
        }
        let promises =
            |attrs: &Attributes| attrs.has(AttrKind::NonNull) || attrs.has(AttrKind::Dereferenceable);
        pointer.as_const().is_some_and(|id| is_non_null(self.cx, id))
            || self.attributes(pointer).any(promises)
    }

    /// Whether a value is neither `undef` nor poison.
    pub fn is_well_defined(self, value: Value) -> bool {
        self.is_defined_at(value, 0)
    }

    fn is_defined_at(self, value: Value, depth: u32) -> bool {
        let Some((inst, op)) = self.definition(value).filter(|(_, op)| op.as_call().is_none()) else {
            return value.as_const().is_some_and(|id| is_well_defined(self.cx, id))
                || self.attributes(value).any(|attrs| attrs.has(AttrKind::NoUndef));
        };
        let is_total = match *op {
            Op::Freeze | Op::Alloca(_) => return true,
            Op::Load(_) => return self.func.attachment(inst, MdKind::NOUNDEF).is_some(),
            Op::Binary(op) => !op.is_shift() || self.shift(value, op).is_some(),
            Op::Cast(op) => !matches!(op, CastOp::FpToSi | CastOp::FpToUi),
            _ => matches!(op, Op::ICmp(_) | Op::FCmp(_) | Op::Select),
        };
        is_total
            && depth < MAX_DEPTH
            && self.func.flags(inst).is_empty()
            && self.func.operands(inst).iter().all(|&operand| self.is_defined_at(operand, depth + 1))
    }

    /// How many bytes from the start of an object may be read at any time, and how it is aligned.
    pub fn readable_extent(self, object: Value) -> Option<(u64, Align)> {
        if let Some((inst, Op::Alloca(alloca))) = self.definition(object) {
            return Some((self.func.static_alloca_size(self.cx, inst)?, alloca.align));
        }
        if let Some(global) = object.as_global().map(|global| self.cx.global(global)) {
            global
                .as_variable()
                .filter(|_| !global.linkage.is_interposable() && global.thread_local.is_none())?;
            return Some((self.cx.alloc_size(global.value_type), global.align.unwrap_or(Align::ONE)));
        }
        let attrs = self.attributes(object).next().filter(|_| object.as_arg().is_some())?;
        let copied = attrs.ty(AttrKind::ByVal).or(attrs.ty(AttrKind::StructRet));
        let size = copied.map(|ty| self.cx.alloc_size(ty)).or(attrs.int(AttrKind::Dereferenceable))?;
        Some((size, attrs.align().unwrap_or(Align::ONE)))
    }

    /// Whether a load may run wherever its address is available, even if the program would not run it.
    pub fn is_safe_to_load(self, load: Inst) -> bool {
        let (base, offset) = self.base_and_offset(self.func.operand(load, 0));
        let (Some((extent, align)), Ok(offset)) = (self.readable_extent(base), u64::try_from(offset)) else {
            return false;
        };
        let is_aligned =
            |access: trueline_ir::Access| access.align.bytes() <= align.at_offset(offset).bytes();
        offset.saturating_add(self.cx.store_size(self.func.result_type(load))) <= extent
            && self.func.op(load).as_access().is_some_and(|access| access.is_plain() && is_aligned(access))
    }
}

fn binary_bits(op: BinaryOp, flags: Flags, left: KnownBits, right: KnownBits) -> Option<KnownBits> {
    let bits = left.ones.bits();
    let amount = right.value().and_then(Int::shift_amount);
    let mut known = match (op, amount) {
        (BinaryOp::And, _) => KnownBits { zeros: left.zeros | right.zeros, ones: left.ones & right.ones },
        (BinaryOp::Or, _) => KnownBits { zeros: left.zeros & right.zeros, ones: left.ones | right.ones },
        (BinaryOp::Xor, _) => KnownBits {
            zeros: left.zeros & right.zeros | left.ones & right.ones,
            ones: left.zeros & right.ones | left.ones & right.zeros,
        },
        (BinaryOp::Add, _) => left.sum(right, false),
        (BinaryOp::Sub, _) => left.sum(right.complement(), true),
        (BinaryOp::Mul, _) => left.product(right),
        (BinaryOp::Shl, Some(by)) => {
            KnownBits { zeros: !left.possible().shifted_left(by), ones: left.ones.shifted_left(by) }
        }
        (BinaryOp::LShr, Some(by)) => KnownBits {
            zeros: !left.possible().shifted_right(by, false),
            ones: left.ones.shifted_right(by, false),
        },
        (BinaryOp::AShr, Some(by)) => left.map(|set| set.shifted_right(by, true)),
        (BinaryOp::Shl, None) => KnownBits {
            zeros: Int::new(bits, low_mask(left.possible().trailing_zeros())),
            ones: Int::new(bits, 0),
        },
        (BinaryOp::LShr, None) => KnownBits::at_most(left.possible()),
        (BinaryOp::UDiv, _) => {
            KnownBits::at_most(left.possible().apply(op, right.ones).unwrap_or(left.possible()))
        }
        (BinaryOp::URem, _) => KnownBits::at_most(right.possible()),
        _ => return None,
    };
    let keeps_sign =
        matches!(op, BinaryOp::Add | BinaryOp::Mul | BinaryOp::Shl) && flags.contains(Flags::NSW);
    if keeps_sign && left.is_non_negative() && right.is_non_negative() && !known.ones.is_negative() {
        known.zeros = known.zeros | Int::signed_min(bits);
    }
    Some(known)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bits_of_every_operation_hold_for_every_input() {
        let numbers = || (0..8).map(|value| Int::new(3, value));
        let fits = |known: KnownBits, x: Int| (known.zeros & x).is_zero() && (known.ones & !x).is_zero();
        let described = |x: Int| numbers().map(move |mask| KnownBits::exactly(x).map(|set| set & mask));
        for (&op, x) in BinaryOp::ALL.iter().flat_map(|op| numbers().map(move |x| (op, x))) {
            for (y, result) in numbers().filter_map(|y| Some((y, x.apply(op, y)?))) {
                for (left, right) in
                    described(x).flat_map(|left| described(y).map(move |right| (left, right)))
                {
                    let known = binary_bits(op, Flags::empty(), left, right);
                    assert!(known.is_none_or(|known| fits(known, result)), "{op:?} {x:?} {y:?}");
                }
            }
        }
    }
}
