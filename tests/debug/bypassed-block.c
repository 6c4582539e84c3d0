// At -Og a variable survives a branch of which nothing is left but its assignment.
// RUN: trueline cc -Og -g %s -o %t
// RUN: gdb -q -nx -batch -ex 'break opaque' -ex run -ex up -ex 'info locals' %t | FileCheck %s
#include "Inputs/opaque.h"

NOINLINE long parse(const char *text) {
  int done = 0, width = 0, left = 0;
  do {
    switch (*text) {
    case '-': left = 1; break;
    case '*': width = sink + 5; break;
    case '.': width = 0; done = 1; break;
    default: done = 1; break;
    }
  } while (!done && *++text);
  return opaque(0);
}

int main(int count, char **arguments) { return parse(count == 1 ? "-*d" : arguments[1]); }

// CHECK-DAG: done = 1
// CHECK-DAG: width = 5
// CHECK-DAG: left = 1
