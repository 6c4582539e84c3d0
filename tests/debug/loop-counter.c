// Counters that are widened, rotated, unrolled or replaced still count as the source does.
#include "Inputs/opaque.h"

static int squares[12];

static NOINLINE void fill(int count) {
  for (int i = 0; i < count; i++) {
    int square = i * i;
    squares[i] = square;
  }
}

static NOINLINE float weigh(const int *values, unsigned count) {
  float sum = 0;
  unsigned left = count;
  while (left--) {
    float scale = 1.5f * count;
    sum += *values++ * scale;
  }
  return sum;
}

static NOINLINE int unrolled(int bits) {
  int ones = 0, last = -1;
  for (signed char bit = 3; bit >= 0; bit--) {
    if (bits >> bit & 1)
      ones++;
    last = bit;
    opaque(ones);
  }
  int unused = 0;
  for (int k = 0; k < bits; k++)
    unused += k;
  opaque(0);
  return ones;
}

int main(void) {
  fill(opaque(4));
  float_sink = weigh(squares, opaque(3));
  return unrolled(opaque(5)) != 2;
}

// RUN: trueline cc -O2 -g %s -o %t
// RUN: gdb -q -nx -batch -x %S/Inputs/at-calls.gdb %t | FileCheck %s
// CHECK: opaque(ones);
// CHECK-DAG: bit = 3
// CHECK-DAG: last = 3
// CHECK: opaque(ones);
// CHECK-DAG: bit = 2
// CHECK-DAG: ones = 1
// CHECK: opaque(0);
// CHECK: unused = {{10|<optimized out>}}

// RUN: gdb -q -nx -batch -ex 'break 9' -ex run -ex 'continue 3' -ex 'info locals' %t | FileCheck %s --check-prefix=WIDENED
// WIDENED: square = 9
// WIDENED-NEXT: i = 3
