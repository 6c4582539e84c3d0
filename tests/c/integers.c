// Every operation of every integer type, on the values at the edges, with unknown and with constant operands.
// RUN: %S/Inputs/like-gcc %s -fwrapv
#include "Inputs/show.h"

typedef unsigned __int128 u128;
static uint64_t hash;
NOINLINE static void mix(u128 value) { hash = (hash ^ (uint64_t)value) * 0x100000001b3 + (uint64_t)(value >> 64) + (hash >> 29); }

#define BY(c) mix((T)(a / (T)(c))); mix((T)(a % (T)(c))); mix((T)(a * (T)(c))); mix((T)(a + (T)(c))); mix((T)(a & (T)(c))); mix(a < (T)(c));
#define TEST(Type, name) \
  NOINLINE void pair_##name(Type a, Type b) { \
    typedef Type T; \
    T r; \
    int bits = 8 * sizeof a, by = b & bits - 1; \
    mix((T)(a + b)); mix((T)(a - b)); mix((T)(a * b)); mix(a & b); mix(a | b); mix(a ^ b); mix((T)(a & ~b)); \
    if (b != 0 && b != (T)-1) { mix(a / b); mix(a % b); } \
    mix((T)(a << by)); mix(a >> by); mix((T)(a << by | a >> (-by & bits - 1))); \
    mix(a < b); mix(a <= b); mix(a == b); mix(a > b ? a : b); mix(a < b ? (T)(b - a) : (T)(a - b)); mix((a > b) - (a < b)); \
    mix(__builtin_add_overflow(a, b, &r)); mix(r); mix(__builtin_sub_overflow(a, b, &r)); mix(r); \
    mix(__builtin_mul_overflow(a, b, &r)); mix(r); \
    int narrow; \
    mix(__builtin_mul_overflow((int64_t)a, (uint32_t)b, &narrow)); mix(narrow); \
  } \
  NOINLINE void one_##name(Type a) { \
    typedef Type T; \
    mix((T)-a); mix((T)~a); mix(!a); mix((int8_t)a); mix((uint16_t)a); mix((int32_t)a); mix((T)(a < 0 ? -a : a)); \
    BY(1) BY(2) BY(3) BY(7) BY(10) BY(64) BY(127) BY(-2) BY(-7) BY(-128) BY(641) BY(1000000007) BY(0x7fffffff01) \
    mix((T)(a << 1)); mix(a >> 1); mix(a >> 8 * sizeof a - 1); mix((T)(a << 4 * sizeof a)); mix(a >> 4 * sizeof a + 1); \
    mix(__builtin_popcountl(a)); mix(__builtin_parity(a)); mix(__builtin_ffsl(a)); mix(__builtin_clrsb(a)); \
    mix(__builtin_bswap16(a)); mix(__builtin_bswap32(a)); mix(__builtin_bswap64(a)); \
    if ((uint32_t)a) { mix(__builtin_clz(a)); mix(__builtin_ctz(a)); mix(__builtin_clzl(a)); mix(__builtin_ctzl(a)); } \
  } \
  void test_##name(void) { \
    Type top = (Type)((u128)1 << (8 * sizeof top - 1)), half = (Type)((u128)1 << 4 * sizeof top); \
    Type values[] = {0, 1, 2, 7, 65, -1, -2, -100, top, top - 1, top + 1, half, half - 1, -half, (Type)((u128)-1 / 7)}; \
    for (int i = 0; i < COUNT(values); i++) { \
      one_##name(values[i]); \
      printf(#name " %d alone: %lx\n", i, hash), hash = 0; \
      for (int j = 0; j < COUNT(values); j++) pair_##name(values[i], values[j]); \
      printf(#name " %d in pairs: %lx\n", i, hash), hash = 0; \
    } \
  }

TEST(int8_t, i8) TEST(uint8_t, u8) TEST(int16_t, i16) TEST(uint16_t, u16) TEST(int32_t, i32) TEST(uint32_t, u32)
TEST(int64_t, i64) TEST(uint64_t, u64) TEST(__int128, i128) TEST(u128, u128)

int main(void) {
  test_i8(); test_u8(); test_i16(); test_u16(); test_i32(); test_u32(); test_i64(); test_u64(); test_i128(); test_u128();
}
