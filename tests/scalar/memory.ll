; RUN: trueline opt -passes=forward-copies,dse -S %s | FileCheck %s

@global = global i32 0
declare void @keep(ptr)

; CHECK-LABEL: @temporary(
; CHECK-NEXT: call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 40, i1 false)
; CHECK-NEXT: ret void
define void @temporary(ptr noalias %to, ptr %from) {
  %slot = alloca [40 x i8]
  call void @llvm.memcpy.p0.p0.i64(ptr %slot, ptr %from, i64 40, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %slot, i64 40, i1 false)
  ret void
}

; CHECK-LABEL: @source_changes(
; CHECK: call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %slot
define void @source_changes(ptr noalias %to, ptr %from) {
  %slot = alloca [40 x i8]
  call void @llvm.memcpy.p0.p0.i64(ptr %slot, ptr %from, i64 40, i1 false)
  store i8 0, ptr %from
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %slot, i64 40, i1 false)
  ret void
}

; A global cannot be hidden from the debugger, so both of its stores stay.
; CHECK-LABEL: @overwritten(
; CHECK-NEXT: alloca
; CHECK-NEXT: store i32 1, ptr @global
; CHECK-NEXT: store i32 2, ptr %slot
; CHECK-NEXT: store i32 2, ptr @global
define void @overwritten() {
  %slot = alloca i32
  store i32 1, ptr %slot
  store i32 1, ptr @global
  store i32 2, ptr %slot
  store i32 2, ptr @global
  call void @keep(ptr %slot)
  ret void
}
