// Every operation and conversion of every floating-point type, on the values at the edges.
// RUN: %S/Inputs/like-gcc %s
#include "Inputs/show.h"
#include <math.h>

// The sign and payload of a NaN are unspecified.
#define RESULT(expression) SHOW(({ __typeof__(expression) r = (expression); r != r ? (__typeof__(r))-12345 : r; }))

#define TEST(T, name) \
  NOINLINE void pair_##name(T a, T b) { \
    RESULT(a + b); RESULT(a - b); RESULT(a * b); RESULT(a / b); RESULT(a < b ? a : b); RESULT(a >= b ? a : b); \
    printf("%d%d%d%d%d%d %d%d%d%d\n", a < b, a <= b, a > b, a >= b, a == b, a != b, !(a < b), !(a >= b), \
           __builtin_isunordered(a, b), __builtin_islessgreater(a, b)); \
    if (a == b) puts("equal"); else if (a > b) puts("above"); else if (!(a <= b)) puts("unordered"); \
  } \
  NOINLINE void one_##name(T a) { \
    RESULT(-a); RESULT((float)a); RESULT((double)a); RESULT((long double)a); SHOW((_Bool)a); \
    printf("%d%d%d%d\n", !!__builtin_isnan(a), !!__builtin_isinf(a), !!__builtin_isfinite(a), !!__builtin_isnormal(a)); \
    if (a > -128 && a < 127) { SHOW((signed char)a); SHOW((short)a); } \
    if (a > -2e9 && a < 2e9) SHOW((int)a); \
    if (a > -9e18 && a < 9e18) SHOW((long)a); \
    if (a >= 0 && a < 4.2e9) SHOW((unsigned)a); \
    if (a >= 0 && a < 1.8e19) SHOW((unsigned long)a); \
    if (a > -1e38 && a < 1e38) SHOW((__int128)a); \
    if (a >= 0 && a < 3e38) SHOW((unsigned __int128)a); \
  } \
  NOINLINE void from_##name(long n) { \
    SHOW((T)(signed char)n); SHOW((T)(unsigned short)n); SHOW((T)(int)n); SHOW((T)(unsigned)n); SHOW((T)n); \
    SHOW((T)(unsigned long)n); SHOW((T)((__int128)n * 1000003)); SHOW((T)((unsigned __int128)(unsigned long)n << 60)); \
  } \
  void test_##name(void) { \
    static const T values[] = {0, -0., 1, -1.5, 100.75, 3e9, -3e9, 1e19, 1e30, 1e-40, INFINITY, -INFINITY, NAN}; \
    static const long integers[] = {0, -1, 16777217, 0x80000001, 0x20000000000001, INT64_MAX, INT64_MIN, INT64_MIN + 1025}; \
    for (int i = 0; i < COUNT(values); i++) { \
      one_##name(values[i]); \
      for (int j = 0; j < COUNT(values); j++) pair_##name(values[i], values[j]); \
    } \
    for (int i = 0; i < COUNT(integers); i++) from_##name(integers[i]); \
  }

TEST(float, float)
TEST(double, double)
TEST(long double, extended)
TEST(__float128, quad)

NOINLINE void library(double x) {
  float f = x;
  long double l = x;
  RESULT(sqrt(x)); RESULT(fabs(x)); RESULT(floor(x)); RESULT(ceil(x)); RESULT(trunc(x)); RESULT(round(x));
  RESULT(rint(x)); RESULT(copysign(2, x)); RESULT(fmin(x, 1)); RESULT(fmax(x, 1)); RESULT(fmod(x, 2)); RESULT(fma(x, x, .1));
  RESULT(sqrtf(f)); RESULT(fabsf(f)); RESULT(floorf(f)); RESULT(roundf(f)); RESULT(copysignf(2, f)); RESULT(fminf(f, 1));
  RESULT(sqrtl(l)); RESULT(fabsl(l)); RESULT(floorl(l)); RESULT(copysignl(2, l)); RESULT(fmaxl(l, 1)); RESULT(fmodl(l, 2));
  if (isfinite(x)) { SHOW(lrint(x)); SHOW(lround(x)); SHOW(!!signbit(l)); RESULT(ldexp(x, 3)); RESULT(__builtin_powi(x, OPAQUE(3))); }
}

// More long doubles are live than the x87 has registers, and across calls.
NOINLINE long double polynomial(long double x) {
  long double a = x + 1, b = a * x, c = b - 2, d = c * a, e = d / 3, f = e + b, g = f * c, h = g - d, i = h * e, j = i + f;
  SHOW(j);
  return a + b * (c + d * (e + f * (g + h * (i + j))));
}

int main(void) {
  test_float(); test_double(); test_extended(); test_quad();
  static const double values[] = {-0., .5, -.5, 2.5, -3.5, 1e15 + .5, INFINITY, NAN};
  for (int i = 0; i < COUNT(values); i++) library(values[i]);
  for (int i = 0; i < 12; i++) polynomial(i);
  SHOW(polynomial(.3L));
  SHOW((float)(_Float16)OPAQUE(1.2345f));
  SHOW((_Float16)(OPAQUE((_Float16)1.5) * OPAQUE((_Float16)-2.25)));
}
