; RUN: trueline opt -passes=simplifycfg -verify-each -S %s | FileCheck %s

declare void @work(i32)
declare void @safe() nounwind
declare void @die() noreturn
declare i32 @personality(...)

; CHECK-LABEL: @constant(
; CHECK-NEXT: entry:
; CHECK-NEXT: ret i32 1
define i32 @constant() {
entry:
  br i1 true, label %yes, label %no
yes:
  br label %join
no:
  call void @work(i32 0)
  br label %join
join:
  %r = phi i32 [ 1, %yes ], [ 2, %no ]
  ret i32 %r
}

; CHECK-LABEL: @range(
; CHECK: %[[OFFSET:.*]] = add i8 %c, -48
; CHECK-NEXT: icmp ule i8 %[[OFFSET]], 2
; CHECK: phi i32
; CHECK-SAME: [ 5, %entry ]
; CHECK-NOT: %entry
define i32 @range(i8 %c) {
entry:
  switch i8 %c, label %other [ i8 48, label %join  i8 50, label %join  i8 49, label %join  i8 9, label %other ]
other:
  call void @work(i32 0)
  br label %join
join:
  %r = phi i32 [ 5, %entry ], [ 5, %entry ], [ 5, %entry ], [ 6, %other ]
  ret i32 %r
}

; CHECK-LABEL: @after_noreturn(
; CHECK: call void @die()
; CHECK-NEXT: unreachable
; CHECK: ret i32 2
define i32 @after_noreturn(i1 %c) {
entry:
  br i1 %c, label %fail, label %join
fail:
  call void @die()
  call void @work(i32 0)
  br label %join
join:
  %r = phi i32 [ 1, %fail ], [ 2, %entry ]
  ret i32 %r
}

; CHECK-LABEL: @invokes(
; CHECK-NEXT: entry:
; CHECK-NEXT: call void @safe()
; CHECK-NEXT: call void @work(i32 1)
; CHECK-NEXT: invoke void @work(i32 2)
define void @invokes() personality ptr @personality {
entry:
  invoke void @safe() to label %second unwind label %catch
second:
  invoke void @work(i32 1) to label %third unwind label %pass_on
third:
  invoke void @work(i32 2) to label %done unwind label %catch
done:
  ret void
catch:
  %caught = landingpad { ptr, i32 } catch ptr null
  ret void
pass_on:
  %exception = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %exception
}

; CHECK-LABEL: @nested_phis(
; CHECK-NOT: inner:
; CHECK: phi i32 [ 3, %entry ], [ 1, %left ], [ 2, %right ]
define i32 @nested_phis(i1 %a, i1 %b) {
entry:
  br i1 %a, label %left, label %outer
left:
  br i1 %b, label %inner, label %right
right:
  call void @work(i32 0)
  br label %inner
inner:
  %x = phi i32 [ 1, %left ], [ 2, %right ]
  br label %outer
outer:
  %y = phi i32 [ %x, %inner ], [ 3, %entry ]
  ret i32 %y
}

; CHECK-LABEL: @bounds(
; CHECK: %[[BOTH:.*]] = and i1 %above, %below
; CHECK-NEXT: br i1 %[[BOTH]], label %digit, label %done
define void @bounds(i32 %c) {
entry:
  %above = icmp sgt i32 %c, 47
  br i1 %above, label %next, label %done
next:
  %below = icmp slt i32 %c, 58
  br i1 %below, label %digit, label %done
digit:
  call void @work(i32 %c)
  br label %done
done:
  ret void
}

; CHECK-LABEL: @address_taken(
; CHECK: ret ptr blockaddress(@address_taken, %label)
define ptr @address_taken() {
entry:
  br label %label
label:
  ret ptr blockaddress(@address_taken, %label)
}
