//! What has no selection yet, and is refused by name.

use trueline_ir::{InlineAsm, Inst, IntPredicate, Value};

use super::Selector;
use crate::mir::Condition;

impl Selector<'_> {
    pub(super) fn select_vector(&mut self, _: Inst) {
        self.refuse_instruction();
    }

    pub(super) fn select_wide_int(&mut self, _: Inst) {
        self.refuse_instruction();
    }

    pub(super) fn compare_wide_ints(&mut self, _: IntPredicate, _: Value, _: Value) -> Condition {
        self.unsupported("a comparison of more than 64 bits");
        Condition::Equal
    }

    pub(super) fn select_x86_intrinsic(&mut self, _: Inst) {
        self.refuse_instruction();
    }

    pub(super) fn select_inline_asm(&mut self, _: Inst, _: &InlineAsm) {
        self.unsupported("inline assembly");
    }
}
