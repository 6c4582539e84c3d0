//! Redirects the accesses to a stack slot to the slots of its pieces.

use std::ops::Range;

use smallvec::SmallVec;
use trueline_ir::{
    Align, AttrKind, BinaryOp, Builder, CastOp, Context, Flags, Function, Inst, Op, Type, Value,
};

use super::pieces::{Piece, intersection, leaves, overlapping};
use super::survey::{Access, Kind, Survey};
use super::variables;
use crate::effects::argument_attrs;
use crate::intrinsics::keep_alive;
use crate::scalar::pattern::View;
use crate::ssa::Slot;

/// Brings a slot that is used as one scalar into the form that [`Slot`] asks for.
pub(super) fn address_directly(cx: &Context, func: &mut Function, survey: &Survey, ty: Type) {
    let alloca = survey.alloca();
    for access in &survey.accesses {
        match access.kind {
            Kind::LifetimeEnd => func.erase(cx, access.inst),
            Kind::KeepAlive => {
                let mut builder = Builder::before(cx, func, access.inst);
                let value = builder.load(ty, alloca.into(), Align::ONE);
                keep_alive(&mut builder, value);
                func.erase(cx, access.inst);
            }
            _ => {}
        }
    }
    for &(address, _) in survey.addresses[1..].iter().rev() {
        func.replace_real_uses(address, alloca);
        func.erase(cx, address);
    }
}

/// Replaces a slot by one for each piece, and adds those that can be promoted to `slots`.
pub(super) fn split(
    cx: &Context,
    func: &mut Function,
    survey: &Survey,
    pieces: &[Piece],
    slots: &mut Vec<Slot>,
) {
    let alloca = survey.alloca();
    let Op::Alloca(old) = *func.op(alloca) else { unreachable!("a survey starts from an alloca") };
    let residents = variables::take(cx, func, survey);
    let mut builder = Builder::before(cx, func, alloca);
    let mut homes = Vec::with_capacity(pieces.len());
    for piece in pieces {
        let ty = piece.ty.unwrap_or_else(|| cx.array_type(Type::I8, piece.bytes.end - piece.bytes.start));
        let align = old.align.at_offset(piece.bytes.start);
        let home = builder.stack_slot(ty, align);
        builder.func.set_name(home, builder.func.name(alloca));
        if piece.ty.is_some() {
            slots.push(Slot { alloca: home, ty, views: residents.values(cx, piece.bytes.clone()) });
        } else {
            for declaration in residents.declarations(cx, piece.bytes.clone()) {
                builder.func.add_record_before(alloca, declaration, &[home.into()]);
            }
        }
        homes.push((home.into(), align));
    }
    for access in &survey.accesses {
        Rewriter { builder: Builder::before(cx, func, access.inst), pieces, homes: &homes }.rewrite(access);
        func.erase(cx, access.inst);
    }
    survey.addresses.iter().rev().for_each(|&(address, _)| func.erase(cx, address));
}

/// Builds the equivalent of one access.
struct Rewriter<'a> {
    builder: Builder<'a>,
    pieces: &'a [Piece],
    homes: &'a [(Value, Align)],
}

impl Rewriter<'_> {
    fn rewrite(&mut self, access: &Access) {
        let Access { inst, kind, ref bytes } = *access;
        match kind {
            Kind::Load(ty) => {
                let value = self.load_any(bytes.start, ty);
                self.builder.func.replace_all_uses(inst, value);
            }
            Kind::Store(_) => self.store_any(bytes.start, self.builder.func.operand(inst, 1)),
            _ => {
                for index in overlapping(self.pieces, bytes) {
                    let part = intersection(&self.pieces[index].bytes, bytes);
                    match self.pieces[index].ty {
                        Some(ty) => self.apply_to_value(access, index, ty, part),
                        None => self.apply_to_memory(access, index, part),
                    }
                }
            }
        }
    }

    /// Does what an intrinsic does to `part` of a piece that becomes a value of type `ty`.
    fn apply_to_value(&mut self, access: &Access, index: usize, ty: Type, part: Range<u64>) {
        let ty = if part == self.pieces[index].bytes { ty } else { int_type(&part) };
        match access.kind {
            Kind::CopyIn => {
                let (source, align) = self.other_end(access, 2, part.start);
                let value = self.builder.load(ty, source, align);
                self.write(index, part.start, value);
            }
            Kind::CopyOut => {
                let (destination, align) = self.other_end(access, 1, part.start);
                let value = self.read(index, part.start, ty);
                self.builder.store(destination, value, align);
            }
            Kind::Fill(0) => self.write(index, part.start, self.builder.cx.const_zero(ty).into()),
            Kind::Fill(byte) => {
                let words = vec![u64::from_ne_bytes([byte; 8]); (part.end - part.start).div_ceil(8) as usize];
                self.write(index, part.start, self.builder.cx.const_wide_int(int_type(&part), &words).into());
            }
            Kind::KeepAlive => {
                let value = self.read(index, part.start, ty);
                keep_alive(&mut self.builder, value);
            }
            Kind::LifetimeStart => self.copy_marker(access.inst, index),
            Kind::LifetimeEnd | Kind::Load(_) | Kind::Store(_) => {}
        }
    }

    /// Repeats an intrinsic for `part` of a piece that stays in memory.
    fn apply_to_memory(&mut self, access: &Access, index: usize, part: Range<u64>) {
        if !access.moves_data() {
            return self.copy_marker(access.inst, index);
        }
        let own = self.address(index, part.start);
        let ends: SmallVec<[_; 2]> = match access.kind {
            Kind::CopyIn => [own, self.other_end(access, 2, part.start)].into(),
            Kind::CopyOut => [self.other_end(access, 1, part.start), own].into(),
            _ => [own].into_iter().collect(),
        };
        let Builder { cx, ref mut func, position, .. } = self.builder;
        let copy = func.insert_copy(position, access.inst);
        let mut call = *func.op(copy).as_call().expect("a transfer is a call");
        let mut sets = cx.attr_sets(call.attrs).clone();
        sets.params.clear();
        for (number, (address, align)) in ends.into_iter().enumerate() {
            func.set_operand(copy, number + 1, address);
            sets.params.push(cx.attr_set([trueline_ir::Attribute::Int(AttrKind::Align, align.bytes())]));
        }
        call.attrs = cx.attr_list(sets);
        func.set_op(copy, Op::Call(call));
        func.set_attachments(copy, &[]);
        let length = cx.const_int(func.value_type(cx, func.operand(copy, 3)), (part.end - part.start) as i64);
        func.set_operand(copy, 3, length);
    }

    fn copy_marker(&mut self, marker: Inst, index: usize) {
        let copy = self.builder.func.insert_copy(self.builder.position, marker);
        self.builder.func.set_operand(copy, 1, self.homes[index].0);
    }

    /// The address in a copy's operand `operand` that pairs with the slot's byte `position`.
    fn other_end(&mut self, copy: &Access, operand: usize, position: u64) -> (Value, Align) {
        let (cx, func) = (self.builder.cx, &*self.builder.func);
        let align = argument_attrs(cx, func, copy.inst, operand - 1).find_map(|attrs| attrs.align());
        let (pointer, offset) = (func.operand(copy.inst, operand), position - copy.bytes.start);
        (self.builder.offset(pointer, offset as i64), align.unwrap_or(Align::ONE).at_offset(offset))
    }

    fn address(&mut self, index: usize, position: u64) -> (Value, Align) {
        let ((home, align), offset) = (self.homes[index], position - self.pieces[index].bytes.start);
        (self.builder.offset(home, offset as i64), align.at_offset(offset))
    }

    fn load_any(&mut self, start: u64, ty: Type) -> Value {
        let cx = self.builder.cx;
        if !cx.is_aggregate(ty) {
            return self.load(start, ty);
        }
        let leaves = leaves(cx, ty).expect("the slot was cut by these leaves");
        leaves.into_iter().fold(cx.const_poison(ty).into(), |aggregate, leaf| {
            let member = self.load(start + leaf.offset, leaf.ty);
            let operands = self.with_path(&[aggregate, member], &leaf.path);
            self.make(Op::InsertValue, ty, &operands)
        })
    }

    fn store_any(&mut self, start: u64, value: Value) {
        let (cx, ty) = (self.builder.cx, self.builder.type_of(value));
        if !cx.is_aggregate(ty) {
            return self.store(start, value);
        }
        for leaf in leaves(cx, ty).expect("the slot was cut by these leaves") {
            let operands = self.with_path(&[value], &leaf.path);
            let member = self.make(Op::ExtractValue, leaf.ty, &operands);
            self.store(start + leaf.offset, member);
        }
    }

    fn with_path(&self, values: &[Value], path: &[u32]) -> SmallVec<[Value; 6]> {
        values
            .iter()
            .copied()
            .chain(path.iter().map(|&index| self.builder.int(Type::I32, index.into())))
            .collect()
    }

    /// Loads a scalar. Only an integer can lie in several pieces.
    fn load(&mut self, start: u64, ty: Type) -> Value {
        let bytes = start..start + self.builder.cx.store_size(ty);
        let indices = overlapping(self.pieces, &bytes);
        if indices.len() == 1 {
            return self.read(indices.start, start, ty);
        }
        let mut result = self.builder.cx.const_zero(ty).into();
        for index in indices {
            let part = intersection(&self.pieces[index].bytes, &bytes);
            let value = self.read(index, part.start, int_type(&part));
            let shifted = self.widen_to(value, ty, part.start - start);
            result = self.make(Op::Binary(BinaryOp::Or), ty, &[result, shifted]);
        }
        result
    }

    fn store(&mut self, start: u64, value: Value) {
        let bytes = start..start + self.builder.cx.store_size(self.builder.type_of(value));
        let indices = overlapping(self.pieces, &bytes);
        for index in indices.clone() {
            let part = intersection(&self.pieces[index].bytes, &bytes);
            let is_whole = indices.len() == 1;
            let value =
                if is_whole { value } else { self.narrow_to(value, int_type(&part), part.start - start) };
            self.write(index, part.start, value);
        }
    }

    /// Reads a value from within one piece.
    fn read(&mut self, index: usize, position: u64, ty: Type) -> Value {
        let Piece { ref bytes, ty: Some(held) } = self.pieces[index] else {
            let (address, align) = self.address(index, position);
            return self.builder.load(ty, address, align);
        };
        let whole = self.builder.load(held, self.homes[index].0, self.homes[index].1);
        let part = position..position + self.builder.cx.store_size(ty);
        let value = if part == *bytes {
            whole
        } else if self.builder.cx.as_vector(held).is_some() {
            let (lanes, lane, element) = self.as_lanes(whole, bytes, &part);
            self.make(Op::ExtractElement, element, &[lanes, lane])
        } else {
            let number = self.convert(whole, int_type(bytes));
            self.narrow_to(number, int_type(&part), position - bytes.start)
        };
        self.convert(value, ty)
    }

    /// Writes a value to within one piece.
    fn write(&mut self, index: usize, position: u64, mut value: Value) {
        let Piece { ref bytes, ty: Some(held) } = self.pieces[index] else {
            let (address, align) = self.address(index, position);
            self.builder.store(address, value, align);
            return;
        };
        let (cx, (home, align)) = (self.builder.cx, self.homes[index]);
        let part = position..position + cx.store_size(self.builder.type_of(value));
        if part != *bytes {
            let old = self.builder.load(held, home, align);
            value = if cx.as_vector(held).is_some() {
                let (lanes, lane, element) = self.as_lanes(old, bytes, &part);
                let new = self.convert(value, element);
                self.make(Op::InsertElement, self.builder.type_of(lanes), &[lanes, new, lane])
            } else {
                let (ty, offset) = (int_type(bytes), position - bytes.start);
                let mask = !(((1u128 << (8 * (part.end - part.start))) - 1) << (8 * offset));
                let mask = cx.const_wide_int(ty, &[mask as u64, (mask >> 64) as u64]).into();
                let (old, new) = (self.convert(old, ty), self.convert(value, int_type(&part)));
                let kept = self.make(Op::Binary(BinaryOp::And), ty, &[old, mask]);
                let new = self.widen_to(new, ty, offset);
                self.make(Op::Binary(BinaryOp::Or), ty, &[kept, new])
            };
        }
        let value = self.convert(value, held);
        self.builder.store(home, value, align);
    }

    /// A vector as lanes of the size of `part`, with the number and type of the lane that it is.
    fn as_lanes(&mut self, vector: Value, bytes: &Range<u64>, part: &Range<u64>) -> (Value, Value, Type) {
        let (cx, size) = (self.builder.cx, part.end - part.start);
        let own = cx.scalar_type(self.builder.type_of(vector));
        let element = if cx.store_size(own) == size { own } else { int_type(part) };
        let lanes = self.convert(vector, cx.vector_type(element, ((bytes.end - bytes.start) / size) as u32));
        (lanes, self.builder.int(Type::I64, ((part.start - bytes.start) / size) as i64), element)
    }

    fn widen_to(&mut self, value: Value, ty: Type, offset: u64) -> Value {
        let wide = self.make(Op::Cast(CastOp::ZExt), ty, &[value]);
        self.make(Op::Binary(BinaryOp::Shl), ty, &[wide, self.builder.int(ty, 8 * offset as i64)])
    }

    fn narrow_to(&mut self, value: Value, ty: Type, offset: u64) -> Value {
        let wide = self.builder.type_of(value);
        let shifted =
            self.make(Op::Binary(BinaryOp::LShr), wide, &[value, self.builder.int(wide, 8 * offset as i64)]);
        self.make(Op::Cast(CastOp::Trunc), ty, &[shifted])
    }

    /// The same bytes as another type.
    fn convert(&mut self, value: Value, ty: Type) -> Value {
        let from = self.builder.type_of(value);
        let word = || Type::int(self.builder.cx.bit_size(Type::PTR) as u32);
        if from == ty {
            value
        } else if from.is_ptr() {
            let number = self.make(Op::Cast(CastOp::PtrToInt), word(), &[value]);
            self.convert(number, ty)
        } else if ty.is_ptr() {
            let number = self.convert(value, word());
            self.make(Op::Cast(CastOp::IntToPtr), ty, &[number])
        } else {
            self.make(Op::Cast(CastOp::BitCast), ty, &[value])
        }
    }

    fn make(&mut self, op: Op, ty: Type, operands: &[Value]) -> Value {
        let simpler =
            View::new(self.builder.cx, self.builder.func).simplify(&op, Flags::empty(), ty, operands);
        simpler.unwrap_or_else(|| self.builder.inst(op, ty, operands).into())
    }
}

fn int_type(bytes: &Range<u64>) -> Type {
    Type::int(8 * (bytes.end - bytes.start) as u32)
}
