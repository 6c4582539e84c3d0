// An array of variable length stays readable after its last use.
// RUN: for level in 0 g; do trueline cc -O$level -g %s -o %t; \
// RUN:   gdb -q -nx -batch -ex 'break opaque' -ex run -ex up -ex 'print array' %t | FileCheck %s; done
#include "Inputs/opaque.h"

int main(int count, char **arguments) {
  short array[count + 1];
  array[0] = 7;
  array[count] = -8;
  return opaque(0);
}

// CHECK: $1 = {7, -8}
