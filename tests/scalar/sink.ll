; RUN: trueline opt -passes=sink -S %s | FileCheck %s

; CHECK-LABEL: @one_path(
; CHECK: needed:
; CHECK-NEXT: mul
define i32 @one_path(i32 %x, i1 %c) {
  %square = mul i32 %x, %x
  br i1 %c, label %needed, label %other
needed:
  ret i32 %square
other:
  ret i32 0
}

; CHECK-LABEL: @not_into_a_loop(
; CHECK: mul
; CHECK: loop:
define void @not_into_a_loop(i32 %x, ptr %p) {
  %square = mul i32 %x, %x
  br label %loop
loop:
  store volatile i32 %square, ptr %p
  br label %loop
}
