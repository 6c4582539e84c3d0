// Frames of every kind keep their values and can be unwound, at every level.
// RUN: for flags in -O0 -O2 -Os "-O2 -fstack-clash-protection -fstack-protector-strong" "-O1 -fno-omit-frame-pointer -fPIC"; do \
// RUN:   %S/Inputs/same-layout.sh $flags %s; \
// RUN:   for object in direct.o text.o; do cc $object -o main; ./main; done; \
// RUN: done
#include <assert.h>
#include <execinfo.h>
#include <setjmp.h>
#include <stdint.h>
#include <string.h>

#define FUNCTION __attribute__((noinline))
#define ESCAPE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

FUNCTION int depth(void) {
  void *frames[64];
  return backtrace(frames, 64);
}

FUNCTION long on_stack(long a, long b, long c, long d, long e, long f, long g, long h) {
  return a + b + c + d + e + f + 10 * g + 100 * h;
}

FUNCTION int over_aligned_and_dynamic(int size, long a, long b, long c, long d, long e, long incoming) {
  _Alignas(256) char fixed[300];
  char dynamic[size];
  memset(fixed, 1, sizeof fixed);
  memset(dynamic, 2, size);
  ESCAPE(fixed);
  ESCAPE(dynamic);
  char *more = __builtin_alloca_with_align(size, 8 * 128);
  memset(more, 3, size);
  assert(on_stack(a, b, c, d, e, 0, incoming, size) == 15 + 60 + 100 * size);
  ESCAPE(more);
  assert((uintptr_t)fixed % 256 == 0 && (uintptr_t)more % 128 == 0);
  assert(fixed[0] == 1 && fixed[299] == 1 && dynamic[0] == 2 && dynamic[size - 1] == 2 && more[0] == 3);
  return depth();
}

#define LARGE(name, size) \
  FUNCTION int name(void) { \
    volatile char bytes[size]; \
    bytes[0] = 1, bytes[size - 1] = 2; \
    ESCAPE(bytes); \
    return depth() + bytes[0] + bytes[size - 1] - 3; \
  }
LARGE(three_pages, 10000)
LARGE(many_pages, 1000000)

FUNCTION int early_return(int n, int kept) {
  if (n < 0) return kept;
  int first = depth();
  if (n == 0) return first;
  return depth() + first - kept;
}

static jmp_buf buffer;
FUNCTION void leave(int n) { longjmp(buffer, n); }

FUNCTION long across_setjmp(long a, long b) {
  long product = a * b, sum = a + b;
  volatile int returns = 0;
  if (setjmp(buffer) == 3) return product * 1000 + sum * 10 + returns;
  long other = on_stack(a, b, a, b, a, b, a, b), more = on_stack(other, 0, 0, 0, 0, 0, 0, 0);
  leave(++returns + other - more);
  return 0;
}

FUNCTION int disjoint_scopes(int n) {
  int total = 0, outer[8] = {n};
  ESCAPE(outer);
  for (int round = 0; round < 2; round++) {
    { int a[8] = {1}; ESCAPE(a); total += a[0]; }
    { int b[9] = {20}; ESCAPE(b); { int c[8] = {300}; ESCAPE(c); total += b[0] + c[0]; } }
  }
  return total + outer[0];
}

int main(void) {
  int inner = depth() + 1;
  assert(over_aligned_and_dynamic(5, 1, 2, 3, 4, 5, 6) == inner);
  assert(over_aligned_and_dynamic(50000, 1, 2, 3, 4, 5, 6) == inner);
  assert(three_pages() == inner && many_pages() == inner);
  assert(early_return(-1, 5) == 5 && early_return(0, 0) == inner && early_return(1, inner) == inner);
  assert(across_setjmp(6, 7) == 42133);
  assert(disjoint_scopes(4000) == 4642);
}
