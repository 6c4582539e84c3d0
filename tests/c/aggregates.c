// RUN: %S/Inputs/like-gcc %s
#include "Inputs/show.h"
#include <complex.h>

typedef struct { long words[40]; } Big;
typedef struct { char c[3]; } Three;
typedef struct { char c[13]; } Thirteen;
typedef struct { _Alignas(64) int x; int y; } Aligned;
typedef struct __attribute__((packed)) { char tag; long value; short tail; } Packed;
typedef struct { unsigned a : 3; int b : 11; unsigned long c : 41; _Bool d : 1; long e : 33; } Bits;
typedef union { double real; long whole; char bytes[8]; } Either;

// The callee owns its copy.
NOINLINE long scribble(Big big) { big.words[3] = 0; big.words[39]++; return OPAQUE(&big)->words[39]; }
NOINLINE Big reversed(Big big) { Big out; for (int i = 0; i < 40; i++) out.words[i] = big.words[39 - i]; return out; }
static Big forwarded(Big big) { big.words[0] = -1; return reversed(big); }
NOINLINE Three rotate(Three t) { return (Three){{t.c[1], t.c[2], t.c[0]}}; }
NOINLINE Thirteen bump(int pad, Thirteen t) { for (int i = 0; i < 13; i++) t.c[i] += pad; return t; }
NOINLINE int aligned(int pad, Aligned a, char more, Aligned b) {
  return (OPAQUE((uintptr_t)&a) % 64 + OPAQUE((uintptr_t)&b) % 64) * 1000 + a.x + b.y + pad + more;
}
NOINLINE Packed repack(Packed p) { p.value += p.tag; p.tail = ~p.tail; return p; }
NOINLINE Bits step(Bits b) { b.a++; b.b -= 2000; b.c *= 3; b.d = !b.d; b.e = -b.e; return b; }
NOINLINE Either negate(Either e) { e.real = -e.real; return e; }
NOINLINE float complex times_f(float complex a, float complex b) { return a * b; }
NOINLINE double complex times(double complex a, double complex b) { return a * b; }
NOINLINE long double complex times_l(long double complex a, long double complex b) { return a * b; }

int main(void) {
  Big big;
  for (int i = 0; i < 40; i++) big.words[i] = i * i;
  SHOW(scribble(big));
  SHOW(big);
  big = reversed(big);
  SHOW(big);
  SHOW(forwarded(reversed(big)));
  SHOW(rotate(rotate((Three){{1, 2, 3}})));
  SHOW(bump(2, (Thirteen){"hello, world"}));
  SHOW(aligned(1, (Aligned){20, 0}, 3, (Aligned){0, 400}));
  SHOW(repack((Packed){5, 1L << 50, 77}));
  Bits b = step(step((Bits){7, 1000, 1UL << 39, 1, -(1L << 31)}));
  printf("%d %d %lu %d %ld\n", b.a, b.b, (unsigned long)b.c, b.d, (long)b.e);
  SHOW(negate((Either){1.5}).whole);
  SHOW(times_f(1 + 2 * I, 3 - 4 * I));
  SHOW(times(1 + 2 * I, 3 - 4 * I));
  long double complex z = times_l(1.5L + 2 * I, 3 - 4 * I);
  SHOW(creall(z));
  SHOW(cimagl(z));
}
