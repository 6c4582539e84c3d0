// Two branches that end in the same call keep their own lines, and a call at the end keeps its caller's frame.
#include "Inputs/opaque.h"

static NOINLINE long report(int code) {
  sink = code;
  return opaque(0);
}

static NOINLINE long choose(int side) {
  if (side) {
    int left = 11;
    return report(1);
  } else {
    int right = 22;
    return report(1);
  }
}

static inline int clamp(int value, int limit) {
  int result = value;
  if (value > limit)
    result = limit;
  return result;
}

static NOINLINE int status(int input) {
  int rc = opaque(input);
  if (rc != 0)
    return rc;
  int bounded = clamp(opaque(9), 4);
  report(bounded);
  return 0;
}

int main(void) { return choose(opaque(1)) + choose(opaque(0)) + status(0); }

// RUN: trueline cc -O2 -g %s -o %t
// RUN: gdb -q -nx -batch -ex 'break report' -ex run -ex 'bt -full 2' -ex continue -ex 'bt -full 2' -ex continue \
// RUN:   -ex 'bt -full 2' %t | FileCheck %s
// CHECK: #1 {{.*}} choose {{.*}}same-call.c:12
// CHECK-NEXT: left = 11
// CHECK: #1 {{.*}} choose {{.*}}same-call.c:15
// CHECK-NEXT: right = 22
// CHECK: #1 {{.*}} status (input={{(input@entry=)?}}0)
// CHECK-NEXT: rc = 0
