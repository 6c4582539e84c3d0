; Comparisons fuse with branches, and a switch becomes a table, bit masks or a search.
; RUN: trueline llc -O2 %s -o - | FileCheck %s

declare void @effect(i32)

; CHECK-LABEL: both:
; CHECK-NOT: set
; CHECK: cmp
; CHECK-NEXT: j
; CHECK-NOT: set
; CHECK: cmp
; CHECK-NEXT: j
define void @both(i32 %a, i32 %b) {
  %first = icmp ult i32 %a, 10
  %second = icmp sgt i32 %b, 20
  %both = select i1 %first, i1 %second, i1 false
  br i1 %both, label %then, label %end
then:
  call void @effect(i32 0)
  br label %end
end:
  ret void
}

; CHECK-LABEL: dense:
; CHECK: cmp{{l?}} $4,
; CHECK: jmp{{q?}} *%r
define i32 @dense(i32 %value) {
  switch i32 %value, label %other [ i32 -2, label %a  i32 -1, label %b  i32 1, label %c  i32 2, label %d ]
a: ret i32 10
b: ret i32 20
c: ret i32 30
d: ret i32 40
other: ret i32 0
}

; CHECK-LABEL: is_space:
; CHECK: bt
; CHECK-NOT: jmp{{q?}} *
; CHECK-LABEL: sparse:
; CHECK-NOT: jmp{{q?}} *
; CHECK: .cfi_endproc
define i1 @is_space(i8 %character) {
  switch i8 %character, label %no [ i8 9, label %yes  i8 13, label %yes  i8 32, label %yes  i8 11, label %yes ]
yes: ret i1 true
no: ret i1 false
}

define i32 @sparse(i64 %value) {
  switch i64 %value, label %other [
    i64 1, label %a  i64 1000, label %b  i64 1000000, label %c  i64 -9223372036854775808, label %d
  ]
a: ret i32 10
b: ret i32 20
c: ret i32 30
d: ret i32 40
other: ret i32 0
}
