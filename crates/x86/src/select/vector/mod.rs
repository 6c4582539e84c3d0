//! Vector instructions, from SSE2 to AVX2.
//!
//! This file, [`elements`] and [`idioms`] read the IR. The others see only registers, through [`Simd`].

mod arithmetic;
mod elements;
mod float;
mod idioms;
mod lanes;
mod resize;
mod shuffle;
mod simd;

use trueline_ir::{BinaryOp, CastOp, Flags, Inst, IntPredicate, Intrinsic, Op, Type, Value};

use self::arithmetic::Amount;
pub(super) use self::arithmetic::shift_codes;
use self::resize::Fill;
pub(super) use self::simd::{Regs, Simd};
use super::Selector;
use crate::expand::native::{splat_source, uniform_constant};
use crate::layout::Packed;
use crate::mir::VReg;

/// How many logical operations deep a mask is computed at the width of its user.
const MAX_MASK_DEPTH: u32 = 4;

impl Selector<'_> {
    pub(super) fn simd(&mut self) -> Simd<'_> {
        Simd { f: &mut self.f, features: self.features, wide: false }
    }

    fn packed(&self, ty: Type) -> Option<Packed> {
        Packed::of(self.cx, ty, self.features)
    }

    /// The layout of a value that expansion has left to us only because it is packed.
    fn shape(&self, value: impl Into<Value>) -> Packed {
        self.packed(self.type_of(value.into())).expect("other vectors are expanded")
    }

    /// Any instruction that has a vector operand or result, and `bitcast` of an `fp128`.
    pub(super) fn select_vector(&mut self, inst: Inst) {
        if let Some(intrinsic) = self.func.intrinsic(self.cx, inst) {
            return self.select_vector_intrinsic(inst, intrinsic);
        }
        let (func, first) = (self.func, self.func.operand(inst, 0));
        let parts = match *func.op(inst) {
            _ if let Some(parts) = self.vector_idiom(inst) => parts,
            Op::ExtractElement => self.extract_element(inst),
            Op::InsertElement => self.insert_element(inst),
            Op::ShuffleVector => self.shuffle_vector(inst),
            Op::Cast(CastOp::BitCast) => self.reinterpret(first, func.result_type(inst)),
            Op::Cast(op) => self.convert_lanes(op, first, self.shape(inst)),
            Op::Binary(op) if op.is_shift() => self.shift_vector(inst, op),
            Op::Binary(op) if !self.shape(inst).is_mask() => {
                let (layout, inputs) = (self.shape(inst), func.operand_array(inst));
                let needs_integer_forms = !op.is_float() && !is_logical(op);
                self.lanewise(layout, needs_integer_forms, inputs, |simd, [left, right]| {
                    simd.arithmetic(op, layout.lane_bytes, left, right)
                })
            }
            Op::FNeg => {
                let layout = self.shape(inst);
                self.lanewise(layout, false, [first], |simd, [input]| {
                    simd.negate_floats(layout.lane_bytes, input)
                })
            }
            Op::Select => {
                let (layout, [_, if_true, if_false]) = (self.shape(inst), func.operand_array(inst));
                let inputs =
                    [self.mask(first, layout.lane_bytes, 0), self.parts(if_true), self.parts(if_false)];
                self.simd().map(
                    layout,
                    false,
                    inputs.each_ref().map(|regs| &regs[..]),
                    |simd, [mask, taken, kept]| simd.blend(layout.lane_bytes, mask, taken, kept),
                )
            }
            _ => self.compute_mask(inst, self.shape(inst).lane_bytes, 0),
        };
        self.define_parts(inst, &parts);
    }

    fn lanewise<const N: usize>(
        &mut self,
        layout: Packed,
        needs_integer_forms: bool,
        inputs: [Value; N],
        operation: impl FnMut(&mut Simd<'_>, [VReg; N]) -> VReg,
    ) -> Regs {
        let inputs = inputs.map(|input| self.parts(input));
        self.simd().map(layout, needs_integer_forms, inputs.each_ref().map(|regs| &regs[..]), operation)
    }

    fn shift_vector(&mut self, inst: Inst, op: BinaryOp) -> Regs {
        let (layout, [input, amounts]) = (self.shape(inst), self.func.operand_array(inst));
        let size = layout.lane_bytes;
        let amount = match (uniform_constant(self.cx, amounts), splat_source(self.cx, self.func, amounts)) {
            (Some(amount), _) => Amount::Constant(amount as u8),
            (_, Some(amount)) => {
                let amount = self.zero_extended(amount);
                Amount::Uniform(self.simd().vector_of(amount, 4))
            }
            _ => {
                return self.lanewise(layout, true, [input, amounts], |simd, [input, amounts]| {
                    simd.shift_lanes(op, size, input, Amount::PerLane(amounts))
                });
            }
        };
        self.lanewise(layout, true, [input], |simd, [input]| simd.shift_lanes(op, size, input, amount))
    }

    /// A comparison, or logic on masks, that costs less to make afresh than to repack.
    fn mask_source(&self, mask: Value, depth: u32) -> Option<Inst> {
        let inst = mask.as_inst().filter(|&inst| self.is_local(inst) && depth < MAX_MASK_DEPTH)?;
        match self.func.op(inst) {
            Op::ICmp(_) | Op::FCmp(_) => Some(inst),
            Op::Binary(_) => Some(inst).filter(|&inst| self.has_one_use(inst)),
            _ => None,
        }
    }

    /// The lane width at which a mask comes about.
    fn natural_width(&self, mask: Value, depth: u32) -> u32 {
        match self.mask_source(mask, depth).map(|inst| (self.func.op(inst), self.func.operand(inst, 0))) {
            Some((Op::Binary(_), left)) => self.natural_width(left, depth + 1),
            Some((_, compared)) => self.shape(compared).lane_bytes,
            None => self.shape(mask).lane_bytes,
        }
    }

    /// A mask with lanes of the given width.
    fn mask(&mut self, mask: Value, lane_bytes: u32, depth: u32) -> Regs {
        let layout = self.shape(mask);
        let is_at_hand = self.natural_width(mask, depth) == layout.lane_bytes;
        match self.mask_source(mask, depth).filter(|_| !is_at_hand) {
            Some(inst) => self.compute_mask(inst, lane_bytes, depth),
            None => {
                let regs = self.parts(mask);
                self.simd().resize(layout, regs, lane_bytes, Fill::Mask)
            }
        }
    }

    fn compute_mask(&mut self, inst: Inst, lane_bytes: u32, depth: u32) -> Regs {
        let operands @ [left, _] = self.func.operand_array(inst);
        let (mut layout, size) = (self.shape(left), self.shape(left).lane_bytes);
        let regs = match *self.func.op(inst) {
            Op::ICmp(predicate) => self.lanewise(layout, true, operands, |simd, [left, right]| {
                simd.compare(predicate, size, left, right)
            }),
            Op::FCmp(predicate) => self.lanewise(layout, false, operands, |simd, [left, right]| {
                simd.compare_floats(predicate, size, left, right)
            }),
            op => {
                let op = match op {
                    Op::Binary(BinaryOp::And | BinaryOp::Mul) => BinaryOp::And,
                    Op::Binary(BinaryOp::Or) => BinaryOp::Or,
                    _ => BinaryOp::Xor,
                };
                let width = self.natural_width(left, depth + 1);
                let [left, right] = operands.map(|operand| self.mask(operand, width, depth + 1));
                layout = self.simd().relaid(layout, width);
                self.simd().map(layout, false, [&left, &right], |simd, [left, right]| {
                    simd.arithmetic(op, 1, left, right)
                })
            }
        };
        self.simd().resize(layout, regs, lane_bytes, Fill::Mask)
    }

    fn convert_lanes(&mut self, op: CastOp, value: Value, to: Packed) -> Regs {
        let from = self.shape(value);
        if from.is_mask() {
            let mask = self.mask(value, to.lane_bytes, 0);
            if op == CastOp::SExt {
                return mask;
            }
            return self
                .simd()
                .map(to, false, [&mask], |simd, [mask]| simd.and_repeated(mask, to.lane_bytes, 1));
        }
        let mut regs = self.parts(value);
        let fill = match op {
            _ if from.element.is_float() || to.element.is_float() => {
                return self.simd().convert(op, from, regs, to);
            }
            _ if to.is_mask() => {
                regs = self.simd().map(from, true, [&regs], |simd, [input]| {
                    let bit = simd.and_repeated(input, from.lane_bytes, 1);
                    let zero = simd.zero();
                    simd.arithmetic(BinaryOp::Sub, from.lane_bytes, zero, bit)
                });
                Fill::Mask
            }
            CastOp::SExt => Fill::Sign,
            _ => Fill::Zero,
        };
        self.simd().resize(from, regs, to.lane_bytes, fill)
    }

    fn reinterpret(&mut self, value: Value, to: Type) -> Regs {
        let from = self.type_of(value);
        let Some(bits) = from.int_bits().or(to.int_bits()) else { return self.parts(value) };
        let (vector, size) = (self.packed(if to.is_int() { from } else { to }), bits.div_ceil(8));
        if let Some(mask) = vector.filter(|layout| layout.is_mask()) {
            return if to.is_int() { self.mask_bits(value) } else { self.mask_from_bits(mask, value) };
        }
        let parts = self.parts(value);
        let limbs =
            Packed::new(Type::I64, 8, size.div_ceil(8), self.features).expect("as packed as the vector is");
        let mut simd = self.simd();
        match (to.is_int(), bits <= 64) {
            (true, true) => Regs::from_elem(simd.low_bits(parts[0], size), 1),
            (false, true) => Regs::from_elem(simd.vector_of(parts[0], size), 1),
            (true, false) => (0..limbs.lanes).map(|limb| simd.extract(limbs, &parts, limb)).collect(),
            (false, false) => simd.insert(limbs, None, &parts.into_iter().map(Some).collect::<Vec<_>>()),
        }
    }

    fn mask_from_bits(&mut self, layout: Packed, bits: Value) -> Regs {
        let bits = self.reg(bits);
        self.simd().spread_bits(layout, bits)
    }

    fn mask_bits(&mut self, mask: Value) -> Regs {
        let width = self.natural_width(mask, 0);
        // A test for negative lanes asks for just the bits that are gathered.
        let tested =
            self.mask_source(mask, 0).filter(|&inst| *self.func.op(inst) == Op::ICmp(IntPredicate::Slt));
        let regs = match tested.map(|inst| self.func.operand_array(inst)) {
            Some([input, zero]) if zero.as_const().is_some_and(|zero| self.cx.is_zero(zero)) => {
                self.parts(input)
            }
            _ => self.mask(mask, width, 0),
        };
        let layout = self.shape(mask);
        let mut simd = self.simd();
        Regs::from_elem(simd.gather_signs(simd.relaid(layout, width), regs), 1)
    }

    /// A generic intrinsic on vectors, or on scalars that only vector instructions can do.
    fn select_vector_intrinsic(&mut self, inst: Inst, intrinsic: Intrinsic) {
        use Intrinsic::*;
        let (arguments, ty) = (self.func.call_args(self.cx, inst), self.func.result_type(inst));
        let (element, is_scalar) = (self.cx.scalar_type(ty), self.cx.as_vector(ty).is_none());
        let size = self.cx.store_size(element) as u32;
        let Some(layout) = self
            .packed(ty)
            .or_else(|| Packed::new(element, size, 1, self.features).filter(|_| ty.is_float()))
        else {
            return self.refuse_instruction();
        };
        let format = float::Format { size, is_scalar };
        let may_be_nan = !self.func.flags(inst).contains(Flags::NNAN);
        let parts = match (intrinsic, arguments) {
            (Abs, &[input, _]) => {
                self.lanewise(layout, true, [input], |simd, [input]| simd.absolute(size, input))
            }
            (SMin | SMax | UMin | UMax | SAddSat | UAddSat | SSubSat | USubSat, &[left, right]) => self
                .lanewise(layout, true, [left, right], |simd, [left, right]| {
                    simd.bounded(intrinsic, size, left, right)
                }),
            (Sqrt | Floor | Ceil | Trunc | Rint | NearbyInt | RoundEven, &[input]) => {
                self.lanewise(layout, false, [input], |simd, [input]| {
                    simd.float_function(intrinsic, format, input)
                })
            }
            (MinNum | MaxNum, &[left, right]) => {
                self.lanewise(layout, false, [left, right], |simd, inputs| {
                    simd.float_extremum(intrinsic == MaxNum, format, inputs, may_be_nan)
                })
            }
            (Fma, &[left, right, addend]) => {
                let [(left, first), (right, second), (addend, third)] =
                    [left, right, addend].map(|it| self.without_negation(it));
                self.lanewise(layout, false, [left, right, addend], |simd, inputs| {
                    simd.fused_multiply_add(format, inputs, first != second, third)
                })
            }
            _ => return self.refuse_instruction(),
        };
        self.define_parts(inst, &parts);
    }
}

fn is_logical(op: BinaryOp) -> bool {
    matches!(op, BinaryOp::And | BinaryOp::Or | BinaryOp::Xor)
}
