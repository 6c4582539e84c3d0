// Dynamic and over-aligned stack slots, large frames, and setjmp.
// RUN: %S/Inputs/like-gcc %s
// RUN: for level in -O0 -O2; do
// RUN:   trueline run $level -fstack-protector-all -fstack-clash-protection -fno-omit-frame-pointer -mno-red-zone %s | diff expected -
// RUN: done
#include "Inputs/show.h"
#include <alloca.h>
#include <setjmp.h>

NOINLINE long sum(const char *bytes, long count, long a, long b, long c, long d, long on_stack, long also) {
  long total = a + b + c + d + on_stack * also;
  while (count--) total += bytes[count];
  return total;
}

// Without stackrestore, this would need 4 GB.
NOINLINE long arrays_in_a_loop(int size) {
  long total = 0;
  for (int i = 0; i < 40000; i++) {
    char array[size + i % 7];
    array[0] = i, array[size - 1] = 1;
    total += sum(array, 1, 1, 2, 3, 4, i, array[size - 1]);
  }
  return total;
}

static long grows(int count) {
  char *blocks[8];
  for (int i = 0; i < count; i++) blocks[i] = memset(alloca(i * 33 + 1), i, i * 33 + 1);
  long total = 0;
  for (int i = 0; i < count; i++) total += sum(blocks[i], i * 33 + 1, 0, 0, 0, 0, OPAQUE((uintptr_t)blocks[i]) % 16, 1000);
  return total;
}

NOINLINE long aligned_and_dynamic(int a, int b, int c, int d, int e, int f, int size, long last) {
  _Alignas(256) char fixed[10] = {1, 2, 3};
  char dynamic[size];
  char *more = __builtin_alloca_with_align(size, 1024);
  memset(dynamic, 2, size), memset(more, 3, size);
  return sum(fixed, 10, a, b, c, d, e, f) + sum(dynamic, size, 0, 0, 0, 0, last, 1) + sum(more, size, 0, 0, 0, 0, 0, 0) +
         OPAQUE((uintptr_t)fixed) % 256 + OPAQUE((uintptr_t)more) % 128;
}

NOINLINE long large(void) { char bytes[300000]; memset(bytes, 1, sizeof bytes); return sum(bytes, sizeof bytes, 0, 0, 0, 0, 0, 0); }

static jmp_buf target;
NOINLINE void descend(int depth, int code) {
  long a = OPAQUE(1L), b = OPAQUE(2L), c = OPAQUE(3L), d = OPAQUE(4L), e = OPAQUE(5L), f = OPAQUE(6L);
  if (depth) descend(depth - 1, code); else if (code) longjmp(target, code);
  SHOW(a + b + c + d + e + f);
}

// What does not change after setjmp keeps its value, though it is dead on the path that jumps.
NOINLINE long returns_twice(long seed) {
  long a = OPAQUE(seed + 1), b = OPAQUE(seed + 2), c = OPAQUE(seed + 3), d = OPAQUE(seed + 4), e = OPAQUE(seed + 5),
       f = OPAQUE(seed + 6), g = OPAQUE(seed + 7), h = OPAQUE(seed + 8);
  double real = OPAQUE(seed * .5);
  volatile int visits = 0;
  if (setjmp(target) == 3) return a + b * c + d * e + f * g + h + real + visits * 1000;
  long p = OPAQUE(9L), q = OPAQUE(8L), r = OPAQUE(7L), s = OPAQUE(6L), t = OPAQUE(5L), u = OPAQUE(4L), v = OPAQUE(3L), w = OPAQUE(2L);
  descend(0, 0);
  SHOW(p * q + r * s + t * u + v * w);
  descend(3, ++visits);
  __builtin_unreachable();
}

NOINLINE int has_frame(void) { char local; return (uintptr_t)__builtin_frame_address(0) - (uintptr_t)OPAQUE(&local) < 4096; }
NOINLINE void *caller(void) { return OPAQUE(__builtin_return_address(0)); }

int main(void) {
  SHOW(arrays_in_a_loop(100000));
  for (int i = 0; i < 3; i++) SHOW(grows(8 - i));
  SHOW(aligned_and_dynamic(1, 2, 3, 4, 5, 6, 5000, 70));
  SHOW(large());
  SHOW(returns_twice(10));
  SHOW(has_frame());
  SHOW((uintptr_t)caller() - (uintptr_t)main < 100000);
}
