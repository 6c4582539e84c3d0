; The linker keeps one copy of a comdat group, with its jump table, and can drop unused sections.
; RUN: %S/Inputs/same-layout.sh -O2 -ffunction-sections -fdata-sections %s
; RUN: llvm-readelf -g direct.o | FileCheck %s
; RUN: cc direct.o text.o -Wl,--gc-sections -o main
; RUN: ./main
; RUN: llvm-nm main | FileCheck %s --check-prefix=LINKED --implicit-check-not=unused

; CHECK: COMDAT group section {{.*}} [pick] contains
; CHECK-DAG: .text.pick
; CHECK-DAG: .rela.text.pick
; CHECK-DAG: .rodata.pick
; CHECK-DAG: .bss.count
; LINKED: W pick

target triple = "x86_64-unknown-linux-gnu"

$pick = comdat any
@count = linkonce_odr global [5 x i32] zeroinitializer, comdat($pick)
@unused_data = weak global i32 1

define weak void @unused_code() {
  ret void
}

define weak_odr i32 @pick(i32 %n) noinline comdat {
  switch i32 %n, label %other [i32 0, label %a  i32 1, label %b  i32 2, label %c  i32 3, label %d  i32 4, label %e]
a:
  store volatile i8 1, ptr @count
  ret i32 1
b:
  store volatile i16 1, ptr @count
  ret i32 2
c:
  store volatile i32 1, ptr @count
  ret i32 0
d:
  store volatile i64 1, ptr @count
  ret i32 3
e:
  store volatile ptr @count, ptr @count
  ret i32 4
other:
  ret i32 5
}

define weak i32 @main(i32 %argc) {
  %two = add i32 %argc, 1
  %status = call i32 @pick(i32 %two)
  ret i32 %status
}
