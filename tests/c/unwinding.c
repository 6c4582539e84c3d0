// The unwinder finds its way through every kind of frame by .eh_frame alone.
// RUN: for level in -O0 -O2; do trueline run $level -rdynamic %s | FileCheck %s; done
// CHECK: (leaf+
// CHECK-NEXT: (early_exit+
// CHECK-NEXT: (aligned+
// CHECK-NEXT: (dynamic+
// CHECK-NEXT: (saves_registers+
// CHECK-NEXT: (main+
#include "Inputs/show.h"
#include <execinfo.h>

NOINLINE int leaf(void) { void *frames[16]; backtrace_symbols_fd(frames, backtrace(frames, 16), 1); return OPAQUE(1); }
NOINLINE int early_exit(int x) { if (x < 0) return x; return leaf() + x; }
NOINLINE int aligned(int x) { _Alignas(128) volatile int slot = x; return early_exit(slot) + slot; }
NOINLINE int dynamic(int x) { volatile char array[x]; array[0] = 1; return aligned(x) + array[0]; }
NOINLINE int saves_registers(int a, int b, int c, int d, int e, int f) { return (((dynamic(a) * b + c) * d + e) * f) ^ a; }
int main(int count, char **arguments) { return saves_registers(count + 40, 2, 3, 4, 5, 6) == 0; }
