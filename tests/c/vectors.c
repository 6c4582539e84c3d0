// RUN: %S/Inputs/like-gcc %s -fwrapv
#include "Inputs/show.h"
#include <immintrin.h>

#define INTEGERS(T, bytes) { \
    typedef T V __attribute__((vector_size(bytes))); \
    V a, b; \
    memcpy(&a, data, bytes); memcpy(&b, data + 64, bytes); \
    puts(#T " in " #bytes); \
    SHOW(a + b); SHOW(a - b); SHOW(a * b); SHOW(a / (b & 63 | 1)); SHOW(a % 7); SHOW(a & ~b); SHOW(a ^ b); SHOW(-a); \
    SHOW(a << 3); SHOW(a >> 3); SHOW(a >> (b & 7)); SHOW(a << (b & 7)); SHOW(a < b); SHOW(a >= b); SHOW(a == (a | 1)); \
    a[data[0] % (bytes / sizeof(T))] = 42; SHOW(a); SHOW(b[data[1] % (bytes / sizeof(T))]); \
  }
#define FLOATS(T, I, bytes) { \
    typedef T V __attribute__((vector_size(bytes))); typedef I W __attribute__((vector_size(bytes))); \
    W x, y; \
    memcpy(&x, data, bytes); memcpy(&y, data + 64, bytes); \
    V a = __builtin_convertvector(x, V), b = __builtin_convertvector(y, V); \
    SHOW(a + b); SHOW(a - b); SHOW(a * b); SHOW(a / b); SHOW(-a); SHOW(a < b); SHOW(a != b); SHOW(__builtin_convertvector(a / 8, W)); \
  }
#define ALL(bytes) \
  NOINLINE void generic_##bytes(const unsigned char *data) { \
    INTEGERS(int8_t, bytes) INTEGERS(uint8_t, bytes) INTEGERS(int16_t, bytes) INTEGERS(uint16_t, bytes) \
    INTEGERS(int32_t, bytes) INTEGERS(uint32_t, bytes) INTEGERS(int64_t, bytes) INTEGERS(uint64_t, bytes) \
    FLOATS(float, int32_t, bytes) FLOATS(double, int64_t, bytes) \
  }
ALL(8) ALL(16) ALL(32)

NOINLINE void sse2(__m128i a, __m128i b) {
  SHOW(_mm_adds_epi8(a, b)); SHOW(_mm_subs_epu16(a, b)); SHOW(_mm_avg_epu8(a, b)); SHOW(_mm_madd_epi16(a, b));
  SHOW(_mm_mulhi_epi16(a, b)); SHOW(_mm_mulhi_epu16(a, b)); SHOW(_mm_mul_epu32(a, b)); SHOW(_mm_sad_epu8(a, b));
  SHOW(_mm_min_epu8(a, b)); SHOW(_mm_max_epi16(a, b)); SHOW(_mm_packs_epi32(a, b)); SHOW(_mm_packus_epi16(a, b));
  SHOW(_mm_unpacklo_epi8(a, b)); SHOW(_mm_unpackhi_epi16(a, b)); SHOW(_mm_unpackhi_epi64(a, b)); SHOW(_mm_movemask_epi8(a));
  SHOW(_mm_slli_si128(a, 3)); SHOW(_mm_srli_si128(a, 9)); SHOW(_mm_srai_epi16(a, 20)); SHOW(_mm_sll_epi32(a, _mm_cvtsi32_si128(5)));
  SHOW(_mm_shuffle_epi32(a, 0x1b)); SHOW(_mm_shufflelo_epi16(a, 0x93)); SHOW(_mm_insert_epi16(a, 77, 5)); SHOW(_mm_extract_epi16(b, 7));
  SHOW(_mm_set1_epi8(_mm_cvtsi128_si32(a)));
  __m128 x = _mm_cvtepi32_ps(a), y = _mm_cvtepi32_ps(b);
  SHOW(_mm_min_ps(x, y)); SHOW(_mm_sqrt_ps(_mm_mul_ps(x, x))); SHOW(_mm_shuffle_ps(x, y, 0x4e)); SHOW(_mm_movemask_ps(x));
  SHOW(_mm_cmple_ps(x, y)); SHOW(_mm_cvtps_epi32(x)); SHOW(_mm_cvttps_epi32(y)); SHOW(_mm_cvtps_pd(x)); SHOW(_mm_add_ss(x, y));
}

__attribute__((target("avx2,bmi2"))) NOINLINE __m256i halves(__m256i a, __m256i b) { return _mm256_permute2x128_si256(a, b, 0x21); }

__attribute__((target("avx2,bmi2"))) NOINLINE void avx2(const unsigned char *data) {
  __m256i a = _mm256_loadu_si256((const void *)data), b = _mm256_loadu_si256((const void *)(data + 65));
  SHOW(halves(a, b)); SHOW(_mm256_shuffle_epi8(a, b)); SHOW(_mm256_alignr_epi8(a, b, 5)); SHOW(_mm256_mullo_epi32(a, b));
  SHOW(_mm256_movemask_epi8(_mm256_cmpgt_epi8(a, b))); SHOW(_mm256_blendv_epi8(a, b, a)); SHOW(_mm256_abs_epi16(a));
  SHOW(_mm256_cvtepu8_epi16(_mm256_extracti128_si256(a, 1))); SHOW(_mm256_permutevar8x32_epi32(a, b)); SHOW(_mm256_testz_si256(a, b));
  SHOW(_mm_shuffle_epi8(_mm256_castsi256_si128(a), _mm256_castsi256_si128(b))); SHOW(_mm_crc32_u32(1, data[3]));
  SHOW(_pext_u64(a[0], b[0])); SHOW(_pdep_u32(a[1], b[1])); SHOW(_bzhi_u64(a[2], data[4] & 63));
}

int main(void) {
  unsigned char data[128];
  for (unsigned i = 0, state = 1; i < sizeof data; i++) data[i] = (state = state * 1103515245 + 12345) >> 16;
  generic_8(data); generic_16(data); generic_32(data);
  sse2(_mm_loadu_si128((void *)(data + 1)), _mm_loadu_si128((void *)(data + 50)));
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) avx2(data);
}
