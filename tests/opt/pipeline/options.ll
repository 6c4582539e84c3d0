; RUN: trueline opt -passes='function(mem2reg,simplifycfg<keep-loops>),cgscc(inline)' -S %s | FileCheck %s
; RUN: trueline opt -passes='default<O2>' -S %s | FileCheck %s
; CHECK-LABEL: define i32 @main(
; CHECK-NEXT: ret i32 4

; RUN: not trueline opt -passes=sora %s -S 2>&1 | FileCheck %s --check-prefix=UNKNOWN
; UNKNOWN: unknown pass 'sora'; the passes are: {{.*}}sroa
; RUN: not trueline opt -passes='function(sroa' %s -S 2>&1 | FileCheck %s --check-prefix=BRACKETS
; BRACKETS: unbalanced brackets

; RUN: trueline opt -O2 -disable-output -print-after=sroa %s 2>&1 | FileCheck %s --check-prefix=PRINT
; PRINT: IR Dump After sroa on four
; PRINT-NOT: alloca
; PRINT: ret i32 4

; RUN: trueline opt -O2 -disable-output -time-passes %s 2>&1 | FileCheck %s --check-prefix=TIME
; TIME: {{^inline [0-9.]+ [0-9.]+% 1 1$}}

; RUN: trueline opt -passes=sroa,inline -opt-bisect-limit=2 -S %s 2>&1 | FileCheck %s --check-prefix=BISECT
; BISECT: running pass (1) sroa on four
; BISECT: NOT running pass (3) inline on main
; BISECT: call i32 @four()

define i32 @four() {
  %slot = alloca i32
  store i32 4, ptr %slot
  %v = load i32, ptr %slot
  ret i32 %v
}

define i32 @main() {
  %r = call i32 @four()
  ret i32 %r
}
