; Initialisers of every shape, read back by C.
; RUN: %S/Inputs/same-layout.sh %s
; RUN: for object in direct.o text.o; do cc %S/Inputs/data.c $object -o main; ./main; done
; RUN: llvm-readelf -S -s -p .comment direct.o | FileCheck %s

; CHECK-DAG: .rodata.str1.1 PROGBITS {{.*}} 01 AMS
; CHECK-DAG: .data.rel.ro PROGBITS {{.*}} WA
; CHECK-DAG: .tdata PROGBITS {{.*}} WAT
; CHECK-DAG: .tbss NOBITS {{.*}} WAT
; CHECK-DAG: .bss NOBITS {{.*}} WA
; CHECK-DAG: plugins PROGBITS {{.*}} WAR
; CHECK-DAG: .note.GNU-stack PROGBITS 0000000000000000 {{[0-9a-f]+}} 000000 00 0
; CHECK-DAG: 8 OBJECT GLOBAL DEFAULT COM tentative
; CHECK-DAG: 4 OBJECT WEAK HIDDEN {{[0-9]+}} weak_hidden
; CHECK-DAG: 4 OBJECT GLOBAL PROTECTED {{[0-9]+}} second
; CHECK-DAG: NOTYPE WEAK DEFAULT UND absent
; CHECK-DAG: Trueline {{[0-9]+\.[0-9]+\.[0-9]+}}

target triple = "x86_64-unknown-linux-gnu"

@.str = private unnamed_addr constant [7 x i8] c"a\22\5C\0A\FFz\00"
@numbers = global [3 x i32] [i32 1, i32 -2, i32 3]
@pointers = constant [4 x ptr] [ptr getelementptr (i8, ptr @.str, i64 1), ptr getelementptr ([3 x i32], ptr @numbers, i64 0, i64 2), ptr @absent, ptr inttoptr (i32 -1 to ptr)]
@absent = extern_weak global i32
@padded = global { i8, i64, i24, x86_fp80, i128 } { i8 1, i64 2, i24 -1, x86_fp80 0xK3FFF8000000000000000, i128 -2 }
@mask = global <12 x i1> <i1 1, i1 0, i1 0, i1 1, i1 0, i1 0, i1 0, i1 0, i1 0, i1 1, i1 0, i1 1>
@relative = constant [2 x i32] [i32 0, i32 trunc (i64 sub (i64 ptrtoint (ptr @local to i64), i64 ptrtoint (ptr @relative to i64)) to i32)]
@local = internal global i32 77
@zeros = global [1000000 x i8] zeroinitializer, align 4096
@tentative = common global i64 0
@weak_hidden = weak hidden global i32 5
@second = protected alias i32, getelementptr (i32, ptr @numbers, i64 1)
@per_thread = thread_local global i32 9
@per_thread_zero = thread_local global i32 0
@plugin = internal global i32 42, section "plugins"
@llvm.used = appending global [1 x ptr] [ptr @plugin], section "llvm.metadata"
