; RUN: trueline opt -passes=inline -verify-each -S %s | FileCheck %s

declare i32 @setjmp(ptr) returns_twice
declare void @external()

define void @marked() noinline { ret void }
define weak void @replaceable() { ret void }
define void @newer() "target-features"="+avx2" { ret void }
define void @guarded() sspreq { ret void }
define void @plain() { ret void }

define void @jumps(ptr %buffer) {
  call i32 @setjmp(ptr %buffer)
  ret void
}

define ptr @labelled() {
  br label %label
label:
  ret ptr blockaddress(@labelled, %label)
}

define void @forwards() {
  musttail call void @external()
  ret void
}

define void @variadic(ptr %list, ...) {
  call void @llvm.va_start.p0(ptr %list)
  ret void
}

define ptr @who_called() {
  %address = call ptr @llvm.returnaddress(i32 0)
  ret ptr %address
}

define void @recursive() alwaysinline {
  call void @recursive()
  ret void
}

; CHECK-LABEL: define void @caller(
; CHECK-NEXT: @marked()
; CHECK-NEXT: @replaceable()
; CHECK-NEXT: @newer()
; CHECK-NEXT: @guarded()
; CHECK-NEXT: @plain()
; CHECK-NEXT: @jumps(
; CHECK-NEXT: @labelled()
; CHECK-NEXT: @forwards()
; CHECK-NEXT: @variadic(
; CHECK-NEXT: @who_called()
; CHECK-NEXT: @recursive()
; CHECK-NEXT: ret void
define void @caller(ptr %p) {
  call void @marked()
  call void @replaceable()
  call void @newer()
  call void @guarded()
  call void @plain() noinline
  call void @jumps(ptr %p)
  call ptr @labelled()
  call void @forwards()
  call void (ptr, ...) @variadic(ptr %p)
  call ptr @who_called()
  call void @recursive()
  call void @plain()
  ret void
}

; CHECK-LABEL: define void @unoptimised(
; CHECK-NEXT: @plain()
define void @unoptimised() noinline optnone {
  call void @plain()
  ret void
}
