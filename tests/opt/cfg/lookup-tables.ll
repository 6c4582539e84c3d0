; RUN: trueline opt -passes=lookup-tables -verify-each -S %s | FileCheck %s

; CHECK: @switch.table.pick.0 = private unnamed_addr constant [4 x i8] c"\0A\03c\07"

; CHECK-LABEL: @pick(
; CHECK: %[[OFFSET:.*]] = add i32 %x, -1
; CHECK-NEXT: icmp ule i32 %[[OFFSET]], 3
; CHECK: load i8
define i32 @pick(i32 %x) {
entry:
  switch i32 %x, label %join [ i32 1, label %a  i32 2, label %b  i32 4, label %c ]
a:
  br label %join
b:
  br label %join
c:
  br label %join
join:
  %r = phi i32 [ 10, %a ], [ 3, %b ], [ 7, %c ], [ 99, %entry ]
  ret i32 %r
}

; CHECK-LABEL: @computed(
; CHECK-NOT: load
; CHECK: mul i32 %{{.*}}, 5
; CHECK: lshr i64 5,
define i32 @computed(i32 %x) {
entry:
  switch i32 %x, label %other [ i32 0, label %a  i32 1, label %b  i32 2, label %c ]
a:
  br label %join
b:
  br label %join
c:
  br label %join
join:
  %linear = phi i32 [ 10, %a ], [ 15, %b ], [ 20, %c ]
  %flag = phi i32 [ 1, %a ], [ 0, %b ], [ 1, %c ]
  %r = add i32 %linear, %flag
  ret i32 %r
other:
  ret i32 %x
}

; CHECK-LABEL: @sparse(
; CHECK: switch
define i32 @sparse(i32 %x) {
entry:
  switch i32 %x, label %join [ i32 1, label %a  i32 200, label %b  i32 4000, label %a ]
a:
  br label %join
b:
  br label %join
join:
  %r = phi i32 [ 10, %a ], [ 3, %b ], [ 99, %entry ]
  ret i32 %r
}
