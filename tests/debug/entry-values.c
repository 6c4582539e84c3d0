// A parameter that nothing holds any more is read from the caller's call, but not in an inlined function,
// where gdb would evaluate that in the wrong frame.
// RUN: for version in 4 5; do trueline cc -O2 -gdwarf-$version %s -o %t; \
// RUN:   gdb -q -nx -batch -ex 'break opaque' -ex run -ex continue -ex backtrace %t | FileCheck %s; done
// RUN: lldb-22 -x -b -o 'settings set target.disable-aslr false' -o 'b opaque' -o run -o continue -o bt %t \
// RUN:   | FileCheck %s --check-prefix=LLDB
#include "Inputs/opaque.h"

static inline long inlined(long copy) { return opaque(copy + 1); }

NOINLINE long callee(long passed, int constant) {
  long other = sink * 3;
  return inlined(passed) + other;
}

int main(void) {
  long kept = opaque(500);
  return callee(kept, 7) - kept != 1501;
}

// CHECK: #1 {{.*}} inlined (copy={{500|<optimized out>}})
// CHECK-NEXT: #2 callee (passed=passed@entry=500, constant=constant@entry=7)
// LLDB: callee(passed=500, constant=7)
