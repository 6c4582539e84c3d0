// A local that changes through a pointer, or in an inlined callee, never shows its old value.
#include "Inputs/opaque.h"

static int *volatile escaped;

static inline void bump(int *counter, int by) {
  *counter += by;
  opaque(*counter);
}

static inline void reset(double *level) {
  *level = 0.5;
  opaque(1);
}

static NOINLINE void write_escaped(void) { *escaped = 77; }

static NOINLINE int run(int start, int choice) {
  int count = start;
  double level = 2.25;
  bump(&count, 5);
  reset(&level);
  int first = 1, second = 2;
  int *chosen = choice ? &first : &second;
  *chosen = 9;
  opaque(first + second);
  int shared = 3;
  escaped = &shared;
  write_escaped();
  float_sink = level;
  return count + shared;
}

int main(void) { return run(opaque(10), opaque(1)) != 92; }

// RUN: trueline cc -O2 -g %s -o %t
// RUN: gdb -q -nx -batch -x %S/Inputs/at-calls.gdb %t | FileCheck %s
// CHECK: bump (
// CHECK: by = 5
// CHECK: reset (
// CHECK: opaque(first + second);
// CHECK-DAG: count = 15
// CHECK-DAG: level = 0.5
// CHECK-DAG: first = 9
// CHECK-DAG: second = 2
