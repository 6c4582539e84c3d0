; RUN: trueline opt -passes=lower-expect -verify-each -S %s | FileCheck %s

; CHECK-NOT: call
; CHECK: br i1 %test, {{.*}} !prof ![[UNLIKELY:[0-9]+]]
; CHECK: ], !prof ![[SECOND:[0-9]+]]
; CHECK: ![[UNLIKELY]] = !{!"branch_weights", i32 1, i32 2000}
; CHECK: ![[SECOND]] = !{!"branch_weights", i32 1, i32 1, i32 2000}
define void @f(i64 %x) {
entry:
  %hint = call i64 @llvm.expect.i64(i64 %x, i64 0)
  %test = icmp ne i64 %hint, 0
  br i1 %test, label %choose, label %done
choose:
  %selector = call i64 @llvm.expect.i64(i64 %x, i64 8)
  switch i64 %selector, label %done [ i64 4, label %done  i64 8, label %choose ]
done:
  ret void
}
