; RUN: trueline llc -O2 %s -o - | FileCheck %s

; CHECK-LABEL: high_product:
; CHECK-NOT: imul
; CHECK: mulq
; CHECK-NEXT: movq %rdx, %rax
; CHECK-NEXT: ret
define i64 @high_product(i64 %a, i64 %b) {
  %x = zext i64 %a to i128
  %y = zext i64 %b to i128
  %product = mul i128 %x, %y
  %shifted = lshr i128 %product, 64
  %high = trunc i128 %shifted to i64
  ret i64 %high
}

; CHECK-LABEL: less:
; CHECK: cmpq %rdx, %rdi
; CHECK-NEXT: sbbq %rcx, %rsi
; CHECK-NEXT: setl
define i1 @less(i128 %a, i128 %b) {
  %less = icmp slt i128 %a, %b
  ret i1 %less
}

; CHECK-LABEL: set_bits:
; CHECK-NOT: cmpxchg
; CHECK: lock or
define void @set_bits(ptr %word, i32 %bits) {
  %old = atomicrmw or ptr %word, i32 %bits seq_cst
  ret void
}
