; RUN: trueline opt -passes=dce -verify-each -S %s | FileCheck %s

declare i32 @pure(i32) nounwind willreturn memory(none)
declare i32 @may_hang(i32) nounwind memory(none)

; CHECK-LABEL: head:
; CHECK-NEXT: call i32 @may_hang
; CHECK-NEXT: load volatile
; CHECK-NEXT: %kept = mul
; CHECK-NEXT: @llvm.fake.use(i32 %kept)
; CHECK-NEXT: br i1
define void @f(i32 %x, ptr %p, i1 %c) {
entry:
  br label %head
head:
  %cycle = phi i32 [ 0, %entry ], [ %next, %head ]
  %next = call i32 @pure(i32 %cycle)
  call i32 @may_hang(i32 %x)
  load i32, ptr %p
  load volatile i32, ptr %p
  %kept = mul i32 %x, 3
  call void (...) @llvm.fake.use(i32 %kept)
  call void (...) @llvm.fake.use(i32 %kept)
  br i1 %c, label %head, label %done
done:
  ret void
}
