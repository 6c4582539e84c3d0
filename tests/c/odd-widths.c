// gcc 12 has no _BitInt, so each width is checked against __int128 arithmetic, and wider ones against identities.
// RUN: for level in -O0 -O2; do trueline run -w -fwrapv $level %s | FileCheck %s; done
// CHECK-NOT: wrong
// CHECK: 8748 checks
#include "Inputs/show.h"

typedef unsigned __int128 u128;
static int checks;
#define EXPECT(condition) (checks++, (condition) || printf("wrong at %d bits: %s\n", bits, #condition))

#define TEST(N) \
  NOINLINE void test_##N(_BitInt(N) a, unsigned _BitInt(N) ua, _BitInt(N) b, unsigned _BitInt(N) ub) { \
    typedef _BitInt(N) S; typedef unsigned _BitInt(N) U; \
    int bits = N, by = (unsigned)ub % N; \
    __int128 x = OPAQUE((__int128)a), y = OPAQUE((__int128)b); \
    u128 ux = OPAQUE((u128)ua), uy = OPAQUE((u128)ub); \
    EXPECT((S)(a + b) == (S)OPAQUE(x + y)); EXPECT((U)(ua * ub) == (U)OPAQUE(ux * uy)); \
    EXPECT(!b || b == -1 || a / b == OPAQUE(x / y) && a % b == OPAQUE(x % y)); \
    EXPECT(!ub || ua / ub == OPAQUE(ux / uy) && ua % ub == OPAQUE(ux % uy)); \
    EXPECT(a >> by == OPAQUE(x >> by)); EXPECT(ua >> by == OPAQUE(ux >> by)); EXPECT((U)(ua << by) == (U)OPAQUE(ux << by)); \
    EXPECT((a < b) == OPAQUE(x < y)); EXPECT((ua <= ub) == OPAQUE(ux <= uy)); EXPECT((double)a == OPAQUE((double)x)); \
  }
TEST(3) TEST(7) TEST(13) TEST(24) TEST(33) TEST(48) TEST(63) TEST(65) TEST(100) TEST(127)

NOINLINE void test_wide(_BitInt(300) a, _BitInt(300) b) {
  int bits = 300, by = (unsigned)b % 160;
  EXPECT((a + b) * (a - b) == a * a - b * b); EXPECT(OPAQUE(a << by) >> by == a); EXPECT(OPAQUE(a - b) < 0 == a < b);
  EXPECT(!b || OPAQUE(a * b) / b == a); EXPECT(!b || OPAQUE(a / b) * b + OPAQUE(a % b) == a); EXPECT(OPAQUE(~a) + 1 == -a);
  EXPECT((OPAQUE(a ^ b) | OPAQUE(a & b)) == (a | b)); EXPECT((__int128)OPAQUE(a * b) == (__int128)a * (__int128)b);
}

int main(void) {
  static const __int128 values[] = {0, 1, -1, 5, -77, 0x123456789, -0x7654321fedcba98, (u128)-1 / 7, (u128)-1 / 3 * 2};
  for (int i = 0; i < COUNT(values); i++)
    for (int j = 0; j < COUNT(values); j++) {
      __int128 a = values[i], b = values[j];
#define CALL(N) test_##N(a, a, b, b);
      CALL(3) CALL(7) CALL(13) CALL(24) CALL(33) CALL(48) CALL(63) CALL(65) CALL(100) CALL(127)
      test_wide(a, b);
    }
  printf("%d checks\n", checks);
}
