// `next` follows the source in order, although the loop is rotated and its invariant is hoisted.
// RUN: for level in 2 g; do trueline cc -O$level -g %s -o %t; \
// RUN:   gdb -q -nx -batch -ex 'tbreak 12' -ex run $(printf -- '-ex next %%.0s' {1..7}) %t | FileCheck %s; done
#include "Inputs/opaque.h"

static inline int twice(int value) {
  sink = value;
  return 2 * value;
}

NOINLINE int run(int count, int factor) {
  int total = opaque(1);
  for (int i = 0; i < count; i++) {
    total += opaque(i);
    total += twice(factor * 77);
  }
  return opaque(total);
}

int main(void) { return run(opaque(2), opaque(1)) != 310; }

// CHECK: {{^}}12
// CHECK-NEXT: {{^}}13
// CHECK-NEXT: {{^}}14
// CHECK-NEXT: {{^}}15
// CHECK-NEXT: {{^}}13
// CHECK-NEXT: {{^}}14
// CHECK-NEXT: {{^}}15
// CHECK-NEXT: {{^}}13
