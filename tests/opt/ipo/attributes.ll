; RUN: trueline opt -passes=function-attrs -verify-each -S %s | FileCheck %s

@global = global i32 0
@kept = global ptr null
declare void @unknown()
declare void @abort() noreturn nounwind

; CHECK: define i32 @reads(ptr readonly captures(none) %p) #[[READS:[0-9]+]]
define i32 @reads(ptr %p) {
  %v = load i32, ptr %p
  ret i32 %v
}

; CHECK: define void @writes(ptr captures(none) %p) #[[WRITES:[0-9]+]]
; CHECK: call i32 @reads(ptr readonly captures(none) @global) #[[READS]]
define void @writes(ptr %p) {
  %v = call i32 @reads(ptr @global)
  store i32 %v, ptr %p
  ret void
}

; CHECK: define void @keeps(ptr %p)
define void @keeps(ptr %p) {
  store ptr %p, ptr @kept
  ret void
}

; CHECK: define void @spins(i1 %c) #[[SPINS:[0-9]+]]
define void @spins(i1 %c) {
  br label %head
head:
  br i1 %c, label %head, label %done
done:
  ret void
}

; CHECK: define void @fails() #[[FAILS:[0-9]+]]
define void @fails() {
  call void @abort()
  unreachable
}

; CHECK: define linkonce_odr i32 @replaceable() {
define linkonce_odr i32 @replaceable() { ret i32 1 }

; CHECK: define i32 @succeeds() {
define i32 @succeeds() {
  call void @unknown()
  ret i32 7
}

; CHECK-LABEL: @results(
; CHECK: add i32 %a, 7
define i32 @results() {
  %a = call i32 @replaceable()
  %b = call i32 @succeeds()
  %sum = add i32 %a, %b
  ret i32 %sum
}

; CHECK-DAG: #[[READS]] = { nounwind willreturn memory(argmem: read) }
; CHECK-DAG: #[[WRITES]] = { nounwind willreturn memory(read, argmem: write, inaccessiblemem: none{{.*}}) }
; CHECK-DAG: #[[SPINS]] = { nounwind memory(none) }
; CHECK-DAG: #[[FAILS]] = { noreturn nounwind }
