// What the structural passes rewrite, run at each level against gcc.
// RUN: gcc -w %s -o %t.gcc && %t.gcc > %t.expected
// RUN: for level in 1 2 z g; do trueline run -w -O$level -g -verify-each --audit %s 2> %t.audit | diff - %t.expected; done

#include <setjmp.h>
#include <stdio.h>
#include <string.h>

static volatile int one = 1;

static const char *name(int x) {
  switch (x) {
  case -2: return "minus two";
  case -1: return "minus one";
  case 1: return "one";
  case 2: return 0;
  default: return "other";
  }
}

// Two switches that share their phis, with gaps, a bit mask and cases at the ends of the type.
static long pick(signed char x, int y) {
  if (y & 1) {
    switch (x) {
    case 125: return -1;
    case 126: return 1L << 40;
    case 127: return 3;
    }
  } else {
    switch (x) {
    case -128: case -126: case -123: return 1;
    case -127: case -125: return 0;
    }
  }
  return y & 1 ? 77 : 0;
}

static double scale(unsigned x) {
  double result = 0.5;
  int step = 9;
  switch (x) {
  case 3: result = 1.5, step = 10; break;
  case 4: result = -2, step = 8; break;
  case 5: result = 1e9, step = 6; break;
  }
  return result * step;
}

typedef union { double d; float f[2]; unsigned char b[8]; void *p; } Word;
typedef struct { char tag; short low; float x, y; long double wide; char text[90]; } Mixed;
typedef struct { char r, g, b; } Colour;

static Mixed changed(Mixed m) {
  m.low += m.tag;
  m.wide *= m.x;
  return m;
}

static Colour swapped(Colour c) { return (Colour){c.b, c.g, c.r}; }

static void aggregates(int n) {
  Word w = {.d = n + 0.25};
  w.b[6] ^= 0x10;
  w.f[0] = n;
  Mixed m, other;
  memset(&m, 3, sizeof m);
  m.x = 2, m.wide = n;
  other = changed(m);
  Colour c = swapped((Colour){n, n + 1, n + 2});
  printf("%a %d %d %d %Lg %Lg %d %d\n", w.d, w.b[3], m.low, other.low, m.wide, other.wide, c.r, c.b);
}

static int nested(int n) {
  int a = 0, b = 1, i = 0, j;
  do {
    j = 0;
    do {
      for (int k = 0; k < n; k++) {
        if (k == j) continue;
        if (a > 400) goto out;
        a += b;
      }
      if (j & 1) b++;
    } while (++j < n);
  } while (++i < n);
out:
  return a * 100 + b;
}

static int absolute(int x) {
  if (x < 0) return -x;
  return x;
}

static int interpret(const char *code) {
  static void *const labels[] = {&&add, &&negate, &&stop};
  int x = 0;
  goto *labels[*code++];
add:
  x = absolute(x) + 3;
  goto *labels[*code++];
negate:
  x = -x;
  goto *labels[*code++];
stop:
  return x;
}

static jmp_buf buffer;
static void fail(int code) { longjmp(buffer, code); }

static int attempt(int n) {
  volatile int tries = 0;
  int kept = n * 7;
  if (setjmp(buffer) < 3) fail(++tries);
  return kept + tries;
}

int main(void) {
  for (int i = -3 * one; i < 7; i++) {
    printf("%s %g %d %d\n", name(i) ? name(i) : "null", scale(i), nested(i), attempt(i));
    for (int y = 0; y < 2; y++) printf("%ld %ld\n", pick(127 - i, y * one), pick(i - 128, y * one));
    aggregates(i);
  }
  printf("%d\n", interpret(one ? "\0\1\0\1\2" : ""));
}
