// More live values than registers, rotated by loops and threaded through computed gotos and calls.
// RUN: gcc -O1 %s -o expected && ./expected > expected.txt
// RUN: for level in -O0 -O2 -Os; do \
// RUN:   %S/Inputs/same-layout.sh $level %s; cc direct.o -o main; ./main | diff - expected.txt; \
// RUN: done
#include <stdio.h>

#define EACH(X) X(a, b) X(b, c) X(c, d) X(d, e) X(e, f) X(f, g) X(g, h) X(h, i) X(i, j) X(j, k) \
  X(k, l) X(l, m) X(m, n) X(n, o) X(o, p) X(p, q) X(q, r) X(r, s) X(s, t) X(t, first)
#define DECLARE(x, next) T x = seed++;
#define ROTATE(x, next) x = next;
#define MIX(x, next) x += next * 3;
#define SUM(x, next) total = total * 2 + x;

__attribute__((noinline)) unsigned opaque(unsigned x) {
  __asm__ volatile("" : "+r"(x));
  return x;
}

#define DEFINE(name, type) \
  __attribute__((noinline)) type name(type seed, const char *program) { \
    typedef type T; \
    static const void *const steps[] = {&&rotate, &&mix, &&swap, &&call, &&end}; \
    EACH(DECLARE) \
    T first, total = 0; \
    goto *steps[*program++ - '0']; \
  rotate: \
    for (unsigned round = opaque(3); round; round--) { first = a; EACH(ROTATE) } \
    goto *steps[*program++ - '0']; \
  mix: \
    first = a; \
    EACH(MIX) \
    goto *steps[*program++ - '0']; \
  swap: \
    for (unsigned round = opaque(5); round; round--) { first = b, b = s, s = first; } \
    goto *steps[*program++ - '0']; \
  call: \
    k += 100 / opaque(7) << opaque(2); \
    goto *steps[*program++ - '0']; \
  end: \
    EACH(SUM) \
    return total; \
  }
DEFINE(narrow, unsigned)
DEFINE(wide, unsigned long)
DEFINE(real, double)

int main(void) {
  const char *program = "01230021332104";
  printf("%u %lu %f\n", narrow(1, program), wide(1ul << 40, program), real(0.5, program));
}
