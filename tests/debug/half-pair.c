// When half of a pair is removed, the other half is shown, and the lost one is not made up.
#include "Inputs/opaque.h"

struct pair {
  int kept, dropped;
};

struct mixed {
  double weight;
  short low;
  char tag;
};

static NOINLINE int by_value(struct pair pair, struct mixed mixed) {
  opaque(pair.kept);
  pair.dropped = 8;
  mixed.tag = 'y';
  float_sink = mixed.weight;
  return pair.kept + mixed.low;
}

static NOINLINE long run(int seed) {
  struct pair pair = {seed + 1, opaque(seed * 2)};
  opaque(0);
  struct pair copy = pair;
  copy.dropped = opaque(5);
  opaque(pair.kept);
  struct mixed mixed = {seed * 0.5, 3, 'x'};
  __int128 wide = (__int128)seed << 64 | 6;
  long double extended = seed * 0.25L;
  opaque(wide >> 64);
  float_sink = extended;
  return by_value(copy, mixed) + pair.kept;
}

int main(void) { return run(opaque(20)) != 45; }

// RUN: trueline cc -O2 -g %s -o %t
// RUN: gdb -q -nx -batch -x %S/Inputs/at-calls.gdb %t | FileCheck %s
// CHECK: opaque(pair.kept);
// CHECK: pair = {kept = 21, dropped = {{40|<optimized out>}}}
// CHECK-NEXT: copy = {kept = 21, dropped = 5}
// CHECK: opaque(wide >> 64);
// CHECK: mixed = {weight = 10, low = 3, tag = 120 'x'}
// CHECK: extended = 5

// RUN: lldb-22 -x -b -o 'settings set target.disable-aslr false' -o 'b by_value' -o run -o up \
// RUN:   -o 'frame variable pair.kept copy mixed.low extended' %t | FileCheck %s --check-prefix=LLDB
// LLDB: pair.kept = 21
// LLDB-NEXT: copy = (kept = 21,
// LLDB-NEXT: mixed.low = 3
// LLDB-NEXT: extended = 5
