//! The built-in functions with which C programs leave frames by hand.

use trueline_ir::{InlineAsm, Inst};

use super::Selector;
use crate::mir::{Anchor, InstFlags, Op, RegSet};

/// clang has put the frame pointer in word 0 of the buffer and the stack pointer in word 2. Word 1 is ours.
const SET_JUMP: &str =
    "leaq 1f(%rip), %rax; movq %rax, 8(%rdi); xorl %eax, %eax; jmp 2f; 1: movl $$1, %eax; 2:";
const LONG_JUMP: &str = "movq 8(%rdi), %rax; movq (%rdi), %rbp; movq 16(%rdi), %rsp; jmpq *%rax";

impl Selector<'_> {
    /// `__builtin_setjmp`, to which control comes back with nothing in the registers but `rbp` and `rsp`.
    pub(super) fn select_set_jump(&mut self, inst: Inst) {
        self.f.frame.has_frame_pointer = true;
        self.select_as_assembly(inst, SET_JUMP, "={ax},{di}");
        let block = self.f.current_block();
        if let Some(jump) = self.f.blocks[block].insts.iter_mut().rfind(|inst| inst.op == Op::Asm) {
            jump.flags |= InstFlags::RETURNS_TWICE;
            jump.clobbers |= RegSet::CALLER_SAVED | RegSet::CALLEE_SAVED.without(crate::mir::PReg::RBP);
        }
    }

    pub(super) fn select_long_jump(&mut self, inst: Inst) {
        self.select_as_assembly(inst, LONG_JUMP, "{di}");
    }

    /// Selects an intrinsic of `llvm.eh` that the IR has no name for, and says whether it is one that we know.
    pub(super) fn select_unwinder_support(&mut self, inst: Inst) -> bool {
        let name =
            self.func.direct_callee(self.cx, inst).map(|callee| self.cx.bytes(self.cx.global(callee).name));
        match name {
            Some(b"llvm.eh.dwarf.cfa") if self.signed(self.func.operand(inst, 1)) == Some(0) => {
                let address = self.f.address_of(Anchor::Incoming, 0);
                self.define(inst, address);
            }
            // A garbage collector calls this so that all the registers of its callers are on the stack.
            Some(b"llvm.eh.unwind.init") => {
                self.f.frame.has_frame_pointer = true;
                self.select_as_assembly(inst, "", "~{rbx},~{r12},~{r13},~{r14},~{r15}");
            }
            _ => return false,
        }
        true
    }

    fn select_as_assembly(&mut self, call: Inst, template: &str, constraints: &str) {
        let Some(function_type) = self.func.op(call).as_call().map(|call| call.function_type) else { return };
        let asm = InlineAsm {
            function_type,
            template: self.cx.intern(template),
            constraints: self.cx.intern(constraints),
            side_effects: true,
            align_stack: false,
            intel_syntax: false,
            can_unwind: false,
        };
        self.select_inline_asm(call, &asm);
    }
}
