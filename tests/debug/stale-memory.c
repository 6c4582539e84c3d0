// A variable in memory is hidden while a removed store leaves it out of date, a parameter too. A pointer to
// a global is relocated, in lldb too.
// RUN: trueline cc -O2 -g %s -o %t
// RUN: gdb -q -nx -batch -ex 'break 18' -ex run -ex 'print value' -ex 'print pair' -ex 'break look' -ex continue \
// RUN:   -ex up -ex 'print value' -ex 'print &pair' -ex 'print *where' %t | FileCheck %s
// RUN: lldb-22 -x -b -o 'settings set target.disable-aslr false' -o 'b look' -o run -o up -o 'v value *where' %t \
// RUN:   | FileCheck %s --check-prefix=LLDB
#include "Inputs/opaque.h"

int table[2] = {5, 6};

NOINLINE void look(int *first, int *second) { sink = *first + second[sink & 1]; }

NOINLINE void run(int value) {
  int *where = &table[1];
  int pair[2];
  pair[0] = 1, pair[1] = 2;
  sink = 0;
  value = 3;
  pair[1] = 4;
  look(&value, pair);
}

int main(void) { run(opaque(42)); }

// CHECK: $1 = {{42|<optimized out>}}
// CHECK-NEXT: $2 = {1, {{2|<optimized out>}}}
// CHECK: $3 = 3
// CHECK-NEXT: $4 = (int (*)[2]) 0x
// CHECK-NEXT: $5 = 6
// LLDB: (int) value = 3
// LLDB-NEXT: (int) *where = 6
