; RUN: trueline opt -passes=thread,simplifycfg -S %s | FileCheck %s

declare void @first()
declare void @second()
declare void @barrier() convergent

; CHECK-LABEL: @flag(
; CHECK-NOT: phi
; CHECK: call void @first()
; CHECK-NEXT: call void @second()
define void @flag(i1 %c) {
entry:
  br i1 %c, label %set, label %join
set:
  call void @first()
  br label %join
join:
  %state = phi i32 [ 0, %entry ], [ 3, %set ]
  %is_set = icmp ne i32 %state, 0
  br i1 %is_set, label %more, label %exit
more:
  call void @second()
  br label %exit
exit:
  ret void
}

; CHECK-LABEL: @convergent(
; CHECK: call void @barrier()
; CHECK-NOT: call void @barrier()
define void @convergent(i1 %c) {
entry:
  br i1 %c, label %set, label %join
set:
  call void @first()
  br label %join
join:
  call void @barrier()
  br i1 %c, label %more, label %exit
more:
  call void @second()
  br label %exit
exit:
  ret void
}
