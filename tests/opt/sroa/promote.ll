; RUN: trueline opt -passes=sroa -verify-each -S %s | FileCheck %s

declare void @escape(ptr)
declare void @use(i32)

; CHECK-LABEL: @loop(
; CHECK-NOT: alloca
; CHECK: %[[I:.*]] = phi i32 [ 0, %entry ], [ %next, %head ]
; CHECK-NEXT: %next = add i32 %[[I]], %n
define i32 @loop(i32 %n) {
entry:
  %i = alloca i32
  %unchanged = alloca i32
  store i32 0, ptr %i
  store i32 %n, ptr %unchanged
  br label %head
head:
  %old = load i32, ptr %i
  %step = load i32, ptr %unchanged
  %next = add i32 %old, %step
  store i32 %next, ptr %i
  %more = icmp slt i32 %next, 100
  br i1 %more, label %head, label %exit
exit:
  %result = load i32, ptr %i
  ret i32 %result
}

; A value does not outlive the start of a lifetime, so the loop needs no phi.
; CHECK-LABEL: @scoped(
; CHECK: head:
; CHECK-NEXT: br i1
; CHECK: phi i32 [ undef, %head ], [ 7, %set ]
define void @scoped(i1 %c) {
entry:
  %x = alloca i32
  br label %head
head:
  call void @llvm.lifetime.start.p0(ptr %x)
  br i1 %c, label %set, label %join
set:
  store i32 7, ptr %x
  br label %join
join:
  %v = load i32, ptr %x
  call void @use(i32 %v)
  call void @llvm.lifetime.end.p0(ptr %x)
  br label %head
}

; CHECK-LABEL: @through_pointer(
; CHECK-NEXT: ret i32 5
define i32 @through_pointer() {
  %x = alloca i32
  %p = alloca ptr
  store ptr %x, ptr %p
  %q = load ptr, ptr %p
  store i32 5, ptr %q
  %v = load i32, ptr %x
  ret i32 %v
}

; CHECK-LABEL: @stays(
; CHECK-NEXT: %escaped = alloca
; CHECK-NEXT: %volatile = alloca
; CHECK-NEXT: %indexed = alloca
; CHECK-NEXT: %overrun = alloca
define void @stays(i64 %i) {
  %escaped = alloca i32
  %volatile = alloca i32
  %indexed = alloca [4 x i32]
  %overrun = alloca i32
  call void @escape(ptr %escaped)
  store volatile i32 1, ptr %volatile
  %element = getelementptr i32, ptr %indexed, i64 %i
  store i32 1, ptr %element
  store i64 1, ptr %overrun
  ret void
}

; CHECK-LABEL: @fake_use(
; CHECK-NEXT: call void (...) @llvm.fake.use(i32 %x)
define void @fake_use(i32 %x) {
  %slot = alloca i32
  store i32 %x, ptr %slot
  %v = load i32, ptr %slot
  call void (...) @llvm.fake.use(i32 %v)
  ret void
}
