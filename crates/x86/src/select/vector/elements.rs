//! `extractelement`, `insertelement` and `shufflevector`.

use trueline_ir::{ConstId, Constant, Inst, Op, Type, Value};

use super::lanes::lane_picks;
use super::resize::Fill;
use super::shuffle::Pick;
use super::simd::Regs;
use crate::expand::native::shuffle_mask;
use crate::layout::Packed;
use crate::mir::{Code, VReg};
use crate::select::Selector;

impl Selector<'_> {
    /// A constant index. One that is out of range gives poison, for which any lane will do.
    fn lane_index(&self, vector: Value, index: Value) -> Option<u32> {
        let lanes = self.cx.member_count(self.type_of(vector))?;
        Some((self.cx.as_unsigned(index.as_const()?)? % lanes) as u32)
    }

    pub(super) fn extract_element(&mut self, inst: Inst) -> Regs {
        let [vector, index] = self.func.operand_array(inst);
        let (parts, lane_layout) = (self.parts(vector), self.layout(self.func.result_type(inst)));
        let scalar = match (self.packed(self.type_of(vector)), self.lane_index(vector, index)) {
            (None, lane) => {
                let start = lane.unwrap_or(0) as usize * lane_layout.len();
                return Regs::from_slice(&parts[start..start + lane_layout.len()]);
            }
            (Some(layout), Some(lane)) => self.simd().extract(layout, &parts, lane),
            (Some(layout), None) => {
                let index = self.zero_extended(index);
                let [_, lane] = self.simd().spill_for_index(layout, &parts, index);
                self.load_part(lane_layout[0], lane)
            }
        };
        Regs::from_elem(scalar, 1)
    }

    pub(super) fn insert_element(&mut self, inst: Inst) -> Regs {
        let [vector, element, index] = self.func.operand_array(inst);
        match (self.packed(self.type_of(vector)), self.lane_index(vector, index)) {
            (None, lane) => {
                let (mut parts, element) = (self.parts(vector), self.parts(element));
                parts[lane.unwrap_or(0) as usize * element.len()..][..element.len()]
                    .copy_from_slice(&element);
                parts
            }
            (Some(layout), Some(_)) => self.build_vector(inst, layout),
            (Some(layout), None) => {
                let (parts, index) = (self.parts(vector), self.zero_extended(index));
                let [start, lane] = self.simd().spill_for_index(layout, &parts, index);
                self.store(lane, element);
                self.simd().load_vector(layout, start)
            }
        }
    }

    /// Takes a whole chain of insertions at once.
    fn build_vector(&mut self, last: Inst, layout: Packed) -> Regs {
        let mut lanes = vec![None; layout.lanes as usize];
        let (mut rest, mut next) = (Value::from(last), Some(last));
        while let Some(insert) = next.filter(|&inst| *self.func.op(inst) == Op::InsertElement) {
            let [vector, element, index] = self.func.operand_array(insert);
            let Some(lane) = self.lane_index(vector, index) else { break };
            lanes[lane as usize].get_or_insert(element);
            (rest, next) = (vector, self.absorbable(vector));
        }
        let is_undefined = |value: Value| value.as_const().is_some_and(|it| self.cx.is_undefined(it));
        let mut rest = Some(rest).filter(|&rest| lanes.contains(&None) && !is_undefined(rest));
        let mut given = lanes.iter().flatten();
        if let (None, Some(&first), true) = (rest, given.next(), given.clone().count() > 0)
            && given.all(|&lane| lane == first)
        {
            let uses = lanes.iter().flatten().count() as u32;
            return self.broadcast_load(layout, first, uses).unwrap_or_else(|| {
                let scalar = self.lane_register(layout, first);
                self.simd().splat(layout, scalar)
            });
        }
        if rest.is_none_or(Value::is_const) {
            rest = self.take_constant_lanes(self.type_of(last.into()), rest, &mut lanes);
        }
        let is_zero = rest.and_then(Value::as_const).is_some_and(|rest| self.cx.is_zero(rest));
        if let [Some(first), others @ ..] = &lanes[..]
            && (is_zero || rest.is_none())
            && others.iter().all(Option::is_none)
            && let Some(low) = self.zero_extended_lane(layout, *first)
        {
            return Regs::from_elem(low, 1);
        }
        let lanes: Vec<_> =
            lanes.into_iter().map(|lane| lane.map(|lane| self.lane_register(layout, lane))).collect();
        let rest = rest.map(|rest| self.parts(rest));
        self.simd().insert(layout, rest.as_deref(), &lanes)
    }

    /// Moves the lanes that are numbers into the constant that the others are inserted in.
    fn take_constant_lanes(
        &self,
        ty: Type,
        rest: Option<Value>,
        lanes: &mut [Option<Value>],
    ) -> Option<Value> {
        let cx = self.cx;
        let is_number = |lane: &mut Value| {
            lane.as_const()
                .is_some_and(|lane| matches!(cx.constant(lane), Constant::Int(_) | Constant::Float(_)))
        };
        let numbers: Vec<Option<ConstId>> =
            lanes.iter_mut().map(|lane| lane.take_if(is_number)?.as_const()).collect();
        if numbers.iter().all(Option::is_none) {
            return rest;
        }
        let zero = cx.const_zero(cx.scalar_type(ty));
        let old = |index| cx.const_member(rest?.as_const()?, index);
        let members: Vec<_> =
            (0..).zip(numbers).map(|(index, number)| number.or(old(index)).unwrap_or(zero)).collect();
        Some(cx.intern_constant(ty, Constant::Aggregate(&members)).into())
    }

    /// An xmm register with a first lane of 4 or 8 bytes and zeros above, if one instruction gives that.
    fn zero_extended_lane(&mut self, layout: Packed, lane: Value) -> Option<VReg> {
        if layout.is_mask() || layout.lane_bytes < 4 || layout.bytes() > 16 {
            return None;
        }
        if let Some(pointer) = self.absorbable_load(lane) {
            let code = if layout.lane_bytes == 4 { Code::Movd_xmm_rm32 } else { Code::Movq_xmm_xmmm64 };
            let address = self.address(pointer);
            let mut simd = self.simd();
            let result = simd.fresh();
            simd.inst(code).def(result).mem(address).emit();
            return Some(result);
        }
        let general = (!layout.element.is_float()).then(|| self.reg(lane))?;
        Some(self.simd().vector_of(general, layout.lane_bytes))
    }

    fn lane_register(&mut self, layout: Packed, lane: Value) -> VReg {
        let scalar = self.reg(lane);
        self.simd().lane_value(layout, scalar)
    }

    pub(super) fn shuffle_vector(&mut self, inst: Inst) -> Regs {
        let ([left, right, mask], cx) = (self.func.operand_array(inst), self.cx);
        let (from, to) = (self.shape(left), self.shape(inst));
        let mut sources = [None, None];
        let mut picks = Vec::with_capacity(to.lanes as usize * from.lane_bytes as usize);
        for lane in shuffle_mask(cx, mask).expect("a verified mask") {
            let side = usize::from(lane >= Some(from.lanes));
            let (operand, size) = ([left, right][side], from.lane_bytes as usize);
            match (lane, operand.as_const()) {
                (Some(_), Some(constant)) if cx.is_zero(constant) => {
                    picks.resize(picks.len() + size, Pick::Zero)
                }
                (Some(lane), constant) if !constant.is_some_and(|constant| cx.is_undefined(constant)) => {
                    let regs = sources[side].get_or_insert_with(|| self.parts(operand));
                    picks.extend(lane_picks(from, regs, lane % from.lanes));
                }
                _ => picks.resize(picks.len() + size, Pick::Any),
            }
        }
        // The lanes of a mask change their width with their number.
        let mut simd = self.simd();
        let shuffled = simd.relaid(to, from.lane_bytes);
        let regs = simd.shuffle(shuffled, &picks);
        simd.resize(shuffled, regs, to.lane_bytes, Fill::Mask)
    }
}
