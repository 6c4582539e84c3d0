// A store that nothing reads must not leave the variable showing its earlier value.
#include "Inputs/opaque.h"

static int total;

static NOINLINE void look(int *value) { sink = *value; }

static NOINLINE int run(int seed) {
  int plain = seed;
  opaque(plain);
  plain = seed * 3;
  opaque(0);
  int in_memory = 1;
  look(&in_memory);
  in_memory = 2;
  sink = 5;
  in_memory = 3;
  look(&in_memory);
  int table[3] = {1, 2, 3};
  look(&table[seed & 1]);
  table[2] = 40;
  total = 1;
  sink = 6;
  total = 2;
  if (seed > 2)
    plain = 100;
  opaque(total);
  return 0;
}

int main(void) { return run(opaque(7)); }

// RUN: trueline cc -O2 -g %s -o %t
// RUN: gdb -q -nx -batch -x %S/Inputs/at-calls.gdb %t | FileCheck %s
// CHECK: opaque(plain);
// CHECK: plain = 7
// CHECK: opaque(0);
// CHECK: plain = 21
// CHECK: opaque(total);
// CHECK: plain = {{100|<optimized out>}}
// CHECK: in_memory = 3
// CHECK: table = {1, 2, {{40|<optimized out>}}}

// RUN: gdb -q -nx -batch -ex 'break 16' -ex run -ex 'print in_memory' -ex 'break 23' -ex continue \
// RUN:   -ex 'print total' %t | FileCheck %s --check-prefix=BETWEEN
// BETWEEN: sink = 5;
// BETWEEN-NEXT: $1 = {{2|<optimized out>}}
// BETWEEN: sink = 6;
// BETWEEN-NEXT: $2 = 1
