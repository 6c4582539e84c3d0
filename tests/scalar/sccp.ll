; RUN: trueline opt -passes=sccp -S %s | FileCheck %s

; CHECK-LABEL: @holds_because_of_itself(
; CHECK: ret i32 1
define i32 @holds_because_of_itself(i1 %again) {
entry:
  br label %loop
loop:
  %x = phi i32 [ 1, %entry ], [ %y, %latch ]
  %same = icmp eq i32 %x, 1
  br i1 %same, label %latch, label %change
change:
  br label %latch
latch:
  %y = phi i32 [ %x, %loop ], [ 2, %change ]
  br i1 %again, label %loop, label %exit
exit:
  ret i32 %y
}
