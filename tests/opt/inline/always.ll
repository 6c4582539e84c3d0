; RUN: trueline opt -O0 -verify-each -S %s | FileCheck %s --implicit-check-not=@forced
; RUN: trueline opt -Oz -verify-each -S %s | FileCheck %s --implicit-check-not=@forced

declare void @work()
declare void @missing()

define available_externally void @forced() alwaysinline {
  call void @work()
  call void @partner()
  ret void
}

; Mutual recursion does not stand in the way.
; CHECK-LABEL: define void @partner(
; CHECK: call void @work()
define void @partner() noinline optnone {
  call void @forced()
  ret void
}

; CHECK-LABEL: define i64 @queries(
; CHECK-NOT: @missing
; CHECK: ret i64 36
define i64 @queries(i32 %x) noinline optnone {
  %buffer = alloca [40 x i8]
  %known = call i1 @llvm.is.constant.i32(i32 %x)
  br i1 %known, label %special, label %general
special:
  call void @missing()
  ret i64 0
general:
  %inside = getelementptr i8, ptr %buffer, i64 4
  %size = call i64 @llvm.objectsize.i64.p0(ptr %inside, i1 false, i1 true, i1 false)
  ret i64 %size
}
