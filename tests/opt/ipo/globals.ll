; RUN: trueline opt -passes=globaldce,globalopt,ipconst -verify-each -S %s \
; RUN:   | FileCheck %s --implicit-check-not=dead

$group = comdat any

; CHECK: @read = internal constant
; CHECK: @written = internal global
; CHECK: @leaked = internal global
; CHECK: @companion = linkonce_odr
; CHECK: @pinned = internal global
@read = internal global [2 x i32] [i32 1, i32 2]
@written = internal global [2 x i32] [i32 1, i32 2]
@leaked = internal global i32 1
@companion = linkonce_odr global i32 0, comdat($group)
@pinned = internal global i32 0
@llvm.used = appending global [1 x ptr] [ptr @pinned], section "llvm.metadata"
@dead_table = internal constant [1 x ptr] [ptr @dead_cycle]

declare void @dead_declaration()
declare void @take(ptr, i32)

define internal void @dead_cycle() {
  call void @dead_declaration()
  load ptr, ptr @dead_table
  ret void
}

define linkonce_odr void @group() comdat { ret void }

; CHECK-LABEL: define internal void @helper(
; CHECK-NEXT: call void @take(ptr @leaked, i32 %varies)
define internal void @helper(ptr %same, i32 %varies) {
  call void @take(ptr %same, i32 %varies)
  call void @helper(ptr %same, i32 2)
  ret void
}

; CHECK-LABEL: define internal void @callback(
; CHECK-NEXT: call void @take(ptr null, i32 %x)
define internal void @callback(i32 %x) {
  call void @take(ptr null, i32 %x)
  ret void
}

define void @root(i64 %i) {
  %from = getelementptr i32, ptr @read, i64 %i
  %v = load i32, ptr %from
  %to = getelementptr i32, ptr @written, i64 %i
  store i32 %v, ptr %to
  call void @group()
  call void @helper(ptr @leaked, i32 1)
  call void @callback(i32 1)
  call void @take(ptr @callback, i32 0)
  ret void
}

!named = !{!0}
!0 = !{ptr @dead_cycle}
