; RUN: trueline opt -passes=if-convert -verify-each -S %s | FileCheck %s

declare i32 @lane() convergent speculatable nounwind willreturn memory(none)

; CHECK-LABEL: @nested(
; CHECK-NOT: br
; CHECK: %[[INNER:.*]] = select i1 %b, i32 %sum, i32 %x
; CHECK-NEXT: select i1 %a, i32 %[[INNER]], i32 0
define i32 @nested(i1 %a, i1 %b, i32 %x) {
entry:
  br i1 %a, label %outer, label %join
outer:
  br i1 %b, label %inner, label %merge
inner:
  %sum = add i32 %x, 1
  br label %merge
merge:
  %m = phi i32 [ %sum, %inner ], [ %x, %outer ]
  br label %join
join:
  %r = phi i32 [ %m, %merge ], [ 0, %entry ]
  ret i32 %r
}

; CHECK-LABEL: @unsafe(
; CHECK-NOT: select
; CHECK: ret i32
define i32 @unsafe(i1 %c, ptr %p, i32 %x) {
entry:
  br i1 %c, label %load, label %second
load:
  %loaded = load i32, ptr %p
  br label %second
second:
  %a = phi i32 [ %loaded, %load ], [ 0, %entry ]
  br i1 %c, label %divide, label %third
divide:
  %quotient = udiv i32 %a, %x
  br label %third
third:
  %b = phi i32 [ %quotient, %divide ], [ 0, %second ]
  br i1 %c, label %converge, label %fourth
converge:
  %lane = call i32 @lane()
  br label %fourth
fourth:
  %d = phi i32 [ %lane, %converge ], [ %b, %third ]
  br i1 %c, label %rare, label %done, !prof !{!"branch_weights", i32 1, i32 2000}
rare:
  %more = add i32 %d, 1
  br label %done
done:
  %r = phi i32 [ %more, %rare ], [ %d, %fourth ]
  ret i32 %r
}
