// Switches of every density, computed goto, irreducible loops and guaranteed tail calls.
// RUN: %S/Inputs/like-gcc %s
#include "Inputs/show.h"

NOINLINE int dense(signed char c) {
  switch (c) {
    case -128: return 1; case -3: return 2; case -2: c++; case -1: c *= 3; break; case 0: return 9;
    case 1: case 3: case 5: return c * c; case 2: return -7; case 4: c = 100; break; case 127: return 4;
  }
  return c;
}
NOINLINE int sparse(unsigned long x) {
  switch (x) {
    case 0: return 1; case 10 ... 20: return 2; case 1000: return 3; case 1001: return 4; case 1002: return 5; case 1004: return 6;
    case 0x7fffffff: return 7; case 0x80000000: return 8; case 1UL << 40: return 9; case 1UL << 63: return 10; case -1UL: return 11;
    default: return 0;
  }
}
NOINLINE int wide(__int128 x) { switch (x) { case 1: return 1; case (__int128)1 << 64: return 2; case -1: return 3; } return 0; }
NOINLINE const char *name(unsigned x) { switch (x) { case 0: return "zero"; case 1: return "one"; case 2: return "two"; case 4: return "four"; } return "many"; }

NOINLINE long interpret(const unsigned char *code) {
  static const void *const table[] = {&&stop, &&add, &&swap, &&again};
  static const int offsets[] = {0, &&twice - &&once};
  long a = 1, b = 2, fuel = 5;
  const unsigned char *pc = code;
  goto *table[*pc++];
add: a += b; goto *table[*pc++];
swap: { long t = a; a = b; b = t; } goto *table[*pc++];
again: if (fuel--) pc = code; goto *table[*pc++];
stop: goto *(&&once + offsets[a & 1]);
twice: a *= 2;
once: return a * 1000 + b;
}

NOINLINE void duff(char *to, const char *from, int count) {
  int rounds = (count + 3) / 4;
  switch (count % 4) {
    case 0: do { *to++ = *from++; case 3: *to++ = *from++; case 2: *to++ = *from++; case 1: *to++ = *from++; } while (--rounds > 0);
  }
}

// gcc makes these jumps only when it optimises for speed.
#ifdef __clang__
#define JUMP __attribute__((musttail)) return
#define TAIL NOINLINE
#else
#define JUMP return
#define TAIL __attribute__((optimize("O2", "optimize-sibling-calls")))
#endif
TAIL long odd(long n, long a, long b, long c, long d, long e, long f, long g, double x);
TAIL long even(long n, long a, long b, long c, long d, long e, long f, long g, double x) {
  if (!n) return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + x;
  JUMP odd(n - 1, b, c, d, e, f, g, a, x + 1);
}
long (*volatile next)(long, long, long, long, long, long, long, long, double) = even;
TAIL long odd(long n, long a, long b, long c, long d, long e, long f, long g, double x) { JUMP next(n - 1, a + 1, b, c, d, e, g, f, x); }

int main(void) {
  for (int c = -128; c < 128; c++) printf("%d ", dense(c));
  static const unsigned long keys[] = {0, 9, 20, 1000, 1003, 0x7fffffff, 1UL << 32, 1UL << 40, 1UL << 63, -1UL};
  for (int i = 0; i < COUNT(keys); i++)
    for (int d = -1; d < 2; d++) printf("%d %d %d %s\n", sparse(keys[i] + d), wide((long)keys[i] + (__int128)d), wide((__int128)keys[i] + d), name(i + d));
  SHOW(interpret((unsigned char[]){1, 2, 3, 0}));
  SHOW(interpret((unsigned char[]){1, 1, 2, 1, 3, 0}));
  for (int count = 1; count < 10; count++) { char text[12] = ""; duff(text, "abcdefghijk", count); puts(text); }
  SHOW(even(10000000, 1, 2, 3, 4, 5, 6, 7, 0));
}
