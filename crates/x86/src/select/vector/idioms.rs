//! Groups of IR instructions that one machine instruction does. Most are how the headers spell it.

use trueline_ir::{BinaryOp, CastOp, FloatPredicate, Inst, Op, Type, Value, sign_extend, zero_extend};

use super::float::Format;
use super::shuffle::BROADCAST;
use super::simd::{Regs, by_size};
use crate::expand::native::{splat_source, uniform_constant};
use crate::features::Features;
use crate::layout::Packed;
use crate::mir::Code::{self, *};
use crate::select::Selector;

impl Selector<'_> {
    pub(super) fn vector_idiom(&mut self, inst: Inst) -> Option<Regs> {
        let layout =
            self.packed(self.func.result_type(inst)).filter(|layout| self.optimize && !layout.is_mask())?;
        match (*self.func.op(inst), self.func.operands(inst)) {
            (Op::Binary(BinaryOp::And), &[left, right]) => {
                let complemented = |value, other| Some([self.complemented(value)?, other]);
                let inputs = complemented(left, right).or_else(|| complemented(right, left))?;
                Some(self.lanewise(layout, false, inputs, |simd, [left, right]| simd.and_not(left, right)))
            }
            (Op::Binary(BinaryOp::Mul), &[left, right]) if layout.lane_bytes == 8 => {
                let signed = self.has(Features::SSE41).then_some((true, Pmuldq_xmm_xmmm128));
                let (code, factors) =
                    [(false, Pmuludq_xmm_xmmm128)].into_iter().chain(signed).find_map(|(signed, code)| {
                        Some((code, [self.dword_factor(left, signed)?, self.dword_factor(right, signed)?]))
                    })?;
                Some(self.integer_instruction(layout, code, factors))
            }
            (Op::Cast(CastOp::Trunc), &[shifted]) if layout.lane_bytes == 2 => {
                self.high_product(layout, shifted)
            }
            (Op::Select, &[condition, if_true, if_false]) => {
                self.float_bound(layout, condition, [if_true, if_false])
            }
            (Op::ShuffleVector, &[inserted, ..]) if self.absorbable(inserted).is_some() => {
                self.broadcast_load(layout, splat_source(self.cx, self.func, inst.into())?, 1)
            }
            _ => None,
        }
    }

    fn integer_instruction(&mut self, layout: Packed, code: Code, inputs: [Value; 2]) -> Regs {
        self.lanewise(layout, true, inputs, |simd, [left, right]| simd.binary(code, left, right))
    }

    fn lane_bits(&self, vector: Value) -> u32 {
        self.cx.bit_size(self.cx.scalar_type(self.type_of(vector))) as u32
    }

    /// The left operand of `value`, if that is `op` with the same constant in each lane.
    fn with_constant(&self, value: Value, op: BinaryOp, constant: u64) -> Option<Value> {
        let [left, right] = self.as_binary(value, op)?;
        (uniform_constant(self.cx, right)? == zero_extend(constant, self.lane_bits(right))).then_some(left)
    }

    fn complemented(&self, value: Value) -> Option<Value> {
        self.absorbable(value).and(self.with_constant(value, BinaryOp::Xor, u64::MAX))
    }

    /// A float without its `fneg`, and whether it had one.
    pub(super) fn without_negation(&self, value: Value) -> (Value, bool) {
        let negation = self.absorbable(value).filter(|&inst| *self.func.op(inst) == Op::FNeg);
        negation.map_or((value, false), |inst| (self.func.operand(inst, 0), true))
    }

    /// What `value` extends, if it is such an extension.
    fn extended(&self, value: Value, signed: bool) -> Option<Value> {
        let op = Op::Cast(if signed { CastOp::SExt } else { CastOp::ZExt });
        value.as_inst().filter(|&inst| *self.func.op(inst) == op).map(|inst| self.func.operand(inst, 0))
    }

    /// Whether each lane of a constant is the extension of its low `bits`.
    fn constant_fits(&self, value: Value, bits: u32, signed: bool) -> bool {
        let fits = |lane| match self.cx.const_member(value.as_const()?, lane)? {
            lane if signed => self.cx.as_signed(lane).map(|it| sign_extend(it as u64, bits) == it),
            lane => self.cx.as_unsigned(lane).map(|it| it >> bits == 0),
        };
        (0..self.shape(value).lanes).all(|lane| fits(lane.into()) == Some(true))
    }

    /// A vector whose low dwords, extended, are the lanes of `value`.
    fn dword_factor(&self, value: Value, signed: bool) -> Option<Value> {
        let upper = self.with_constant(value, if signed { BinaryOp::AShr } else { BinaryOp::LShr }, 32);
        let whole = match signed {
            true => upper.and_then(|raised| self.with_constant(raised, BinaryOp::Shl, 32)),
            false => self.with_constant(value, BinaryOp::And, u32::MAX.into()),
        };
        let is_extension = self.extended(value, signed).is_some_and(|narrow| self.lane_bits(narrow) <= 32);
        whole.or((upper.is_some() || is_extension || self.constant_fits(value, 32, signed)).then_some(value))
    }

    /// The upper words of the products of words.
    fn high_product(&mut self, layout: Packed, shifted: Value) -> Option<Regs> {
        let shift =
            [BinaryOp::LShr, BinaryOp::AShr].into_iter().find_map(|op| self.with_constant(shifted, op, 16));
        let [left, right] = self.absorbable_binary(shift?, BinaryOp::Mul)?;
        let (cx, words) = (self.cx, self.type_of(self.current.into()));
        let factor = |value: Value, signed| match uniform_constant(cx, value) {
            Some(number) if self.constant_fits(value, 16, signed) => {
                Some(cx.const_splat(words, cx.const_int(Type::I16, number as i64)).into())
            }
            _ => self.extended(value, signed).filter(|&narrow| self.type_of(narrow) == words),
        };
        let (code, factors) = [(false, Pmulhuw_xmm_xmmm128), (true, Pmulhw_xmm_xmmm128)]
            .into_iter()
            .find_map(|(signed, code)| Some((code, [factor(left, signed)?, factor(right, signed)?])))?;
        Some(self.integer_instruction(layout, code, factors))
    }

    /// `a < b ? a : b` and its mirror images, which is just what `minps` and `maxps` compute.
    fn float_bound(&mut self, layout: Packed, condition: Value, choices: [Value; 2]) -> Option<Regs> {
        let comparison =
            condition.as_inst().filter(|_| layout.element == Type::F32 || layout.element == Type::F64)?;
        let Op::FCmp(predicate @ (FloatPredicate::Olt | FloatPredicate::Ogt)) = *self.func.op(comparison)
        else {
            return None;
        };
        let [left, right] = self.func.operand_array(comparison);
        let is_in_order = [[right, left], [left, right]].iter().position(|&order| order == choices)? == 1;
        let (is_maximum, format) = (
            is_in_order == (predicate == FloatPredicate::Ogt),
            Format { size: layout.lane_bytes, is_scalar: false },
        );
        Some(self.lanewise(layout, false, choices, |simd, [taken, otherwise]| {
            simd.float_extremum(is_maximum, format, [otherwise, taken], false)
        }))
    }

    /// Fills a vector straight from memory, if `scalar` is a load that has only the given number of uses.
    pub(super) fn broadcast_load(&mut self, layout: Packed, scalar: Value, uses: u32) -> Option<Regs> {
        let pointer =
            self.movable_load(scalar, uses).filter(|_| self.has(Features::AVX2) && !layout.is_mask())?;
        let address = self.address(pointer);
        let mut simd = self.simd();
        let mut simd = simd.at(layout.is_wide());
        let (code, result) = (simd.sized(by_size(layout.lane_bytes, BROADCAST)), simd.fresh());
        simd.f.inst(code).def(result).mem(address).emit();
        Some(Regs::from_elem(result, layout.registers as usize))
    }
}
