// With line tables only, a backtrace has inlined frames and no variables.
// RUN: trueline cc -O2 -gline-tables-only %s -o %t
// RUN: llvm-dwarfdump-22 --verify %t | not grep -i warning
// RUN: llvm-dwarfdump-22 %t | not grep -E 'DW_TAG_(variable|formal_parameter|base_type)'
// RUN: gdb -q -nx -batch -ex 'break opaque' -ex run -ex backtrace %t | FileCheck %s
#include "Inputs/opaque.h"

static inline long inner(long value) { return opaque(value) + 1; }

int main(void) { return inner(1) != 2; }

// CHECK: #1 {{.*}} inner () at {{.*}}line-tables.c:8
// CHECK-NEXT: #2 main () at {{.*}}line-tables.c:10
