// Every kind of C type and storage reads back in gdb and lldb, in both versions of DWARF.
// RUN: for flags in "-O0 -gdwarf-5" "-Og -gdwarf-5" "-Og -gdwarf-4"; do \
// RUN:   trueline cc $flags %s -o %t; llvm-dwarfdump-22 --verify %t | not grep -i warning; \
// RUN:   gdb -q -nx -batch -ex 'break stop_here' -ex run -ex up -ex 'info args' -ex 'info locals' \
// RUN:     -ex 'print per_thread' -ex 'print table' -ex 'ptype struct record' %t | FileCheck %s; \
// RUN: done
// RUN: trueline cc -Og -g %s -o %t
// RUN: lldb-22 -x -b -o 'settings set target.disable-aslr false' -o 'b stop_here' -o run -o up -o 'frame variable' %t \
// RUN:   | FileCheck %s --check-prefix=LLDB
#include "Inputs/opaque.h"

enum colour { RED = -1, GREEN = 4 };
typedef float quad __attribute__((vector_size(16)));

struct record {
  unsigned low : 3;
  int high : 9;
  union {
    short number;
    unsigned char bytes[2];
  };
  const char *name;
};

struct large {
  long cells[5];
};

_Thread_local int per_thread = 12;
const short table[2][2] = {{1, 2}, {3, -4}};

NOINLINE void stop_here(void *address) { sink = address != 0; }

NOINLINE struct large kinds(int count, float ratio, struct large by_value, long a, long b, long c, long d, long on_stack) {
  static int calls = 40;
  _Bool flag = count > 2;
  enum colour colour = flag ? RED : GREEN;
  struct record record = {count, -count, {.number = 258}, "ok"};
  quad lanes = {ratio, 1, 2, 3};
  _Complex double complex = ratio + 2.0i;
  long double extended = ratio * 3.0L;
  unsigned __int128 wide = (unsigned __int128)count << 64 | 1;
  _Alignas(64) char aligned[4] = "abc";
  int varying[count];
  for (int i = 0; i < count; i++)
    varying[i] = i * i;
  struct large result = by_value;
  result.cells[0] = ++calls;
  sink = (long)aligned;
  stop_here(varying);
  return result;
}

int main(void) {
  struct large large = {{1, 2, 3, 4, 5}};
  return kinds(opaque(3), opaque(3) * 0.5f, large, 0, 0, 0, 0, opaque(-9)).cells[0] != 41;
}

// CHECK: count = 3
// CHECK-NEXT: ratio = 1.5
// CHECK-NEXT: by_value = {cells = {1, 2, 3, 4, 5}}
// CHECK: on_stack = -9
// CHECK-DAG: calls = 41
// CHECK-DAG: flag = true
// CHECK-DAG: colour = RED
// CHECK-DAG: record = {low = 3, high = -3, {number = 258, bytes = "\002\001"}, name = 0x{{.*}} "ok"}
// CHECK-DAG: lanes = {1.5, 1, 2, 3}
// CHECK-DAG: complex = 1.5 + 2i
// CHECK-DAG: extended = 4.5
// CHECK-DAG: wide = 55340232221128654849
// CHECK-DAG: aligned = "abc"
// CHECK-DAG: varying = {0, 1, 4}
// CHECK-DAG: result = {cells = {41, 2, 3, 4, 5}}
// CHECK: $1 = 12
// CHECK-NEXT: $2 = {{[{][{]}}1, 2}, {3, -4}}
// CHECK: unsigned int low : 3;

// LLDB: (int) count = 3
// LLDB: (float) ratio = 1.5
// LLDB: (long) on_stack = -9
// LLDB-DAG: (bool) flag = true
// LLDB-DAG: (colour) colour = RED
// LLDB-DAG: high = -3
// LLDB-DAG: name = 0x{{.*}} "ok"
// LLDB-DAG: (quad) lanes = (1.5, 1, 2, 3)
// LLDB-DAG: (_Complex double) complex = 1.5 + 2i
// LLDB-DAG: (long double) extended = 4.5
// LLDB-DAG: (unsigned __int128) wide = 55340232221128654849
// LLDB-DAG: (char[4]) aligned = "abc"
// LLDB-DAG: [0] = 41
