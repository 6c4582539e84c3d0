; Nodes with equal contents are one node, or alias analysis would take two spellings of `int` for two types.
; RUN: trueline opt -S %s | FileCheck %s

; CHECK: store i32 1, ptr %a, align 4, !tbaa [[TAG:![0-9]+]]
; CHECK: store i32 2, ptr %b, align 4, !tbaa [[TAG]]
define void @f(ptr %a, ptr %b) {
  store i32 1, ptr %a, !tbaa !0
  store i32 2, ptr %b, !tbaa !10
  ret void
}

; CHECK: !kept = !{[[FIRST:![0-9]+]], [[SECOND:![0-9]+]]}
; CHECK: [[FIRST]] = distinct !{}
; CHECK: [[SECOND]] = distinct !{}
!kept = !{!20, !21}

!0 = !{!1, !1, i64 0}
!1 = !{!"int", !2, i64 0}
!2 = !{!"root"}
!10 = !{!11, !11, i64 0}
!11 = !{!"int", !{!"root"}, i64 0}
!20 = distinct !{}
!21 = distinct !{}
