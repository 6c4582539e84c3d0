//! Calls of intrinsics.

use trueline_ir::{Access, Align, BinaryOp, Flags, Inst, Intrinsic, MdKind, Op, Type, Value};

use super::Combiner;
use crate::effects::argument_attrs;
use crate::scalar::fold::{checked_operation, extremum_predicate};
use crate::scalar::int::Int;
use crate::scalar::pattern::Patterns;

impl Combiner<'_> {
    pub(super) fn call(&mut self, call: Inst) -> Option<Value> {
        use Intrinsic::*;
        let Some((intrinsic, args)) = self.intrinsic_call(call.into()) else {
            return self.library_call(call);
        };
        match (intrinsic, args) {
            (
                Memcpy | MemcpyInline | Memmove | Memset | MemsetInline,
                &[target, source, size, Value::FALSE],
            ) => {
                let size = self.int(size).map(Int::unsigned);
                if size == Some(0) || target == source {
                    return self.erase_current();
                }
                let size = size.filter(|size| matches!(size, 1 | 2 | 4 | 8))?;
                self.transfer_word(call, target, source, Type::int(8 * size as u32))
            }
            (Ctlz | Cttz, &[x, Value::FALSE]) => {
                let is_nonzero = !self.view().known_bits(x)?.ones.is_zero();
                if is_nonzero { self.replace_operand(2, Value::TRUE) } else { None }
            }
            (_, &[x, y]) => {
                let checked = checked_operation(intrinsic);
                let commutes = extremum_predicate(intrinsic).is_some()
                    || checked.is_some_and(|(op, _)| op.is_commutative());
                if commutes && x.is_const() && !y.is_const() {
                    self.func.set_operand(call, 1, y);
                    return self.replace_operand(2, x);
                }
                self.checked_without_overflow(checked?, x, y)
            }
            _ => None,
        }
    }

    /// A copy or fill of one word as a load and a store.
    fn transfer_word(&mut self, call: Inst, target: Value, source: Value, ty: Type) -> Option<Value> {
        let [to, from] = [0, 1].map(|index| {
            let align = argument_attrs(self.cx, self.func, call, index).find_map(|attrs| attrs.align());
            Access::plain(align.unwrap_or(Align::ONE))
        });
        let word = match self.type_of(source).is_ptr() {
            true => self.make(Op::Load(from), Flags::empty(), ty, &[source]),
            false => {
                self.constant(Int::new(ty.int_bits()?, self.int(source)?.unsigned() * (u128::MAX / 0xff)))
            }
        };
        let store = self.make(Op::Store(to), Flags::empty(), Type::VOID, &[target, word]).as_inst()?;
        self.func.copy_attachments(call, store);
        self.func.retain_attachments(store, |kind, _| kind == MdKind::ASSIGN_ID);
        self.erase_current()
    }

    /// Checked arithmetic whose operands are too small to overflow.
    fn checked_without_overflow(
        &mut self,
        (op, signed): (BinaryOp, bool),
        x: Value,
        y: Value,
    ) -> Option<Value> {
        let (a, b) = (self.view().known_bits(x)?, self.view().known_bits(y)?);
        let is_safe = match op {
            _ if signed && !(a.is_non_negative() && b.is_non_negative()) => false,
            BinaryOp::Sub => signed || a.ones.unsigned() >= b.possible().unsigned(),
            _ => !a.possible().overflows(op, b.possible(), signed),
        };
        is_safe.then(|| {
            let (ty, result) = (
                self.result_type(),
                self.make_flagged(op, if signed { Flags::NSW } else { Flags::NUW }, x, y),
            );
            self.make(Op::InsertValue, Flags::empty(), ty, &[self.zero(ty), result, self.zero(Type::I32)])
        })
    }
}
