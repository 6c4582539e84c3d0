// Each of the processor's intrinsics gives what it gives under clang.
// RUN: check() { clang -w -O0 "$@" %s -o %t && %t > %t.expected && test -s %t.expected && \
// RUN:   trueline run -w -O2 "$@" %s | diff %t.expected -; }
// RUN: has() { for flag in "$@"; do grep -qw $flag /proc/cpuinfo || return; done; }
// RUN: check
// RUN: if has sse4_2 aes sha_ni; then check -msse4.2 -maes -mpclmul -msha; fi
// RUN: if has avx2 adx; then check -march=broadwell; fi
#include <stdio.h>
#include <x86intrin.h>

union Input {
    __m128 f; __m128d d; __m128i i; __m256 F; __m256d D; __m256i I;
    unsigned long long word;
    int ints[8];
    float floats[8];
    double doubles[4];
} a, b, c, d, dwords = {.ints = {3, -1, 0, 7, 2, 9, -4, 1}}, qwords = {.ints = {5, 0, -2, -1, 1, 0, 8, 0}};
_Alignas(64) unsigned char memory[160];
void *const place = memory + 64;

unsigned next(void) {
    static unsigned long long state;
    return (state = state * 6364136223846793005 + 1) >> 32;
}

// Bits that make no NaN, small floats of either size, or small numbers.
void fill(union Input *input, int kind) {
    for (int lane = 0; lane < 8; lane++) {
        double quarters = ((int)(next() % 41) - 20) / 4.0;
        if (kind == 0) input->ints[lane] = next() & 0xbfbfbfbf | 0x01000000;
        if (kind == 1) input->floats[lane] = quarters;
        if (kind == 2) input->doubles[lane / 2] = quarters;
        if (kind == 3) input->ints[lane] = lane % 2 ? 0 : next() % 20;
    }
}

__attribute__((noinline)) void show(const char *name, const void *bytes, int size) {
    printf("%s ", name);
    for (int index = 0; index < size; index++) printf("%02x", ((unsigned char *)bytes)[index]);
    putchar('\n');
}

#define SHOW(call) { __auto_type result = call; show(#call, &result, sizeof result); }
#define DO(call) { call; show(#call, place, 32); }

void call_each(void) {
    SHOW(_mm_rcp_ss(a.f)) SHOW(_mm_rcp_ps(a.f)) SHOW(_mm_rsqrt_ss(a.f)) SHOW(_mm_rsqrt_ps(a.f))
    SHOW(_mm_min_ss(a.f, b.f)) SHOW(_mm_min_ps(a.f, b.f)) SHOW(_mm_max_ss(a.f, b.f))
    SHOW(_mm_max_ps(a.f, b.f)) SHOW(_mm_cmpunord_ss(a.f, b.f)) SHOW(_mm_comieq_ss(a.f, b.f))
    SHOW(_mm_comilt_ss(a.f, b.f)) SHOW(_mm_comile_ss(a.f, b.f)) SHOW(_mm_comigt_ss(a.f, b.f))
    SHOW(_mm_comige_ss(a.f, b.f)) SHOW(_mm_comineq_ss(a.f, b.f)) SHOW(_mm_ucomieq_ss(a.f, b.f))
    SHOW(_mm_ucomilt_ss(a.f, b.f)) SHOW(_mm_ucomile_ss(a.f, b.f)) SHOW(_mm_ucomigt_ss(a.f, b.f))
    SHOW(_mm_ucomige_ss(a.f, b.f)) SHOW(_mm_ucomineq_ss(a.f, b.f)) SHOW(_mm_cvt_ss2si(a.f))
    SHOW(_mm_cvtss_si64(a.f)) SHOW(_mm_cvtt_ss2si(a.f)) SHOW(_mm_cvttss_si64(a.f)) SHOW(_mm_movemask_ps(a.f))
    SHOW(_mm_min_sd(a.d, b.d)) SHOW(_mm_min_pd(a.d, b.d)) SHOW(_mm_max_sd(a.d, b.d))
    SHOW(_mm_max_pd(a.d, b.d)) SHOW(_mm_cmpnge_sd(a.d, b.d)) SHOW(_mm_comieq_sd(a.d, b.d))
    SHOW(_mm_comilt_sd(a.d, b.d)) SHOW(_mm_comile_sd(a.d, b.d)) SHOW(_mm_comigt_sd(a.d, b.d))
    SHOW(_mm_comige_sd(a.d, b.d)) SHOW(_mm_comineq_sd(a.d, b.d)) SHOW(_mm_ucomieq_sd(a.d, b.d))
    SHOW(_mm_ucomilt_sd(a.d, b.d)) SHOW(_mm_ucomile_sd(a.d, b.d)) SHOW(_mm_ucomigt_sd(a.d, b.d))
    SHOW(_mm_ucomige_sd(a.d, b.d)) SHOW(_mm_ucomineq_sd(a.d, b.d)) SHOW(_mm_cvtpd_ps(a.d))
    SHOW(_mm_cvtsd_si32(a.d)) SHOW(_mm_cvtsd_ss(a.f, b.d)) SHOW(_mm_cvttsd_si32(a.d))
    SHOW(_mm_cvtpd_pi32(a.d)) SHOW(_mm_cvttpd_pi32(a.d)) SHOW(_mm_avg_epu8(a.i, b.i))
    SHOW(_mm_avg_epu16(a.i, b.i)) SHOW(_mm_madd_epi16(a.i, b.i)) SHOW(_mm_mulhi_epi16(a.i, b.i))
    SHOW(_mm_mulhi_epu16(a.i, b.i)) SHOW(_mm_sad_epu8(a.i, b.i)) SHOW(_mm_slli_epi16(a.i, b.word))
    SHOW(_mm_sll_epi16(a.i, b.i)) SHOW(_mm_slli_epi32(a.i, b.word)) SHOW(_mm_sll_epi32(a.i, b.i))
    SHOW(_mm_slli_epi64(a.i, b.word)) SHOW(_mm_sll_epi64(a.i, b.i)) SHOW(_mm_srai_epi16(a.i, b.word))
    SHOW(_mm_sra_epi16(a.i, b.i)) SHOW(_mm_srai_epi32(a.i, b.word)) SHOW(_mm_sra_epi32(a.i, b.i))
    SHOW(_mm_srli_epi16(a.i, b.word)) SHOW(_mm_srl_epi16(a.i, b.i)) SHOW(_mm_srli_epi32(a.i, b.word))
    SHOW(_mm_srl_epi32(a.i, b.i)) SHOW(_mm_srli_epi64(a.i, b.word)) SHOW(_mm_srl_epi64(a.i, b.i))
    SHOW(_mm_cvtsd_si64(a.d)) SHOW(_mm_cvttsd_si64(a.d)) SHOW(_mm_cvtps_epi32(a.f))
    SHOW(_mm_cvttps_epi32(a.f)) DO(_mm_maskmoveu_si128(a.i, b.i, place)) SHOW(_mm_packs_epi16(a.i, b.i))
    SHOW(_mm_packs_epi32(a.i, b.i)) SHOW(_mm_packus_epi16(a.i, b.i)) SHOW(_mm_movemask_epi8(a.i))
    SHOW(_mm_movemask_pd(a.d))
#ifdef __SSE4_2__
    SHOW(_mm_lddqu_si128(place)) SHOW(_mm_addsub_ps(a.f, b.f)) SHOW(_mm_hadd_ps(a.f, b.f))
    SHOW(_mm_hsub_ps(a.f, b.f)) SHOW(_mm_addsub_pd(a.d, b.d)) SHOW(_mm_hadd_pd(a.d, b.d))
    SHOW(_mm_hsub_pd(a.d, b.d)) SHOW(_mm_hadd_epi16(a.i, b.i)) SHOW(_mm_hadd_epi32(a.i, b.i))
    SHOW(_mm_hadds_epi16(a.i, b.i)) SHOW(_mm_hsub_epi16(a.i, b.i)) SHOW(_mm_hsub_epi32(a.i, b.i))
    SHOW(_mm_hsubs_epi16(a.i, b.i)) SHOW(_mm_maddubs_epi16(a.i, b.i)) SHOW(_mm_mulhrs_epi16(a.i, b.i))
    SHOW(_mm_shuffle_epi8(a.i, b.i)) SHOW(_mm_sign_epi8(a.i, b.i)) SHOW(_mm_sign_epi16(a.i, b.i))
    SHOW(_mm_sign_epi32(a.i, b.i)) SHOW(_mm_round_ps(a.f, 3)) SHOW(_mm_round_ss(a.f, b.f, 3))
    SHOW(_mm_round_pd(a.d, 3)) SHOW(_mm_round_sd(a.d, b.d, 3)) SHOW(_mm_dp_ps(a.f, b.f, 27))
    SHOW(_mm_dp_pd(a.d, b.d, 27)) SHOW(_mm_insert_ps(a.f, b.f, 27)) SHOW(_mm_mpsadbw_epu8(a.i, b.i, 27))
    SHOW(_mm_cmpistrm(a.i, b.i, 12)) SHOW(_mm_cmpistri(a.i, b.i, 12))
    SHOW(_mm_cmpestrm(a.i, b.word, c.i, d.word, 12)) SHOW(_mm_cmpestri(a.i, b.word, c.i, d.word, 12))
    SHOW(_mm_cmpistra(a.i, b.i, 12)) SHOW(_mm_cmpistrc(a.i, b.i, 12)) SHOW(_mm_cmpistro(a.i, b.i, 12))
    SHOW(_mm_cmpistrs(a.i, b.i, 12)) SHOW(_mm_cmpistrz(a.i, b.i, 12))
    SHOW(_mm_cmpestra(a.i, b.word, c.i, d.word, 12)) SHOW(_mm_cmpestrc(a.i, b.word, c.i, d.word, 12))
    SHOW(_mm_cmpestro(a.i, b.word, c.i, d.word, 12)) SHOW(_mm_cmpestrs(a.i, b.word, c.i, d.word, 12))
    SHOW(_mm_cmpestrz(a.i, b.word, c.i, d.word, 12)) SHOW(_mm_blendv_pd(a.d, b.d, c.d))
    SHOW(_mm_blendv_ps(a.f, b.f, c.f)) SHOW(_mm_blendv_epi8(a.i, b.i, c.i)) SHOW(_mm_testz_si128(a.i, b.i))
    SHOW(_mm_testc_si128(a.i, b.i)) SHOW(_mm_testnzc_si128(a.i, b.i)) SHOW(_mm_packus_epi32(a.i, b.i))
    SHOW(_mm_minpos_epu16(a.i)) SHOW(_mm_crc32_u8(a.word, b.word)) SHOW(_mm_crc32_u16(a.word, b.word))
    SHOW(_mm_crc32_u32(a.word, b.word)) SHOW(_mm_crc32_u64(a.word, b.word))
    SHOW(_mm_clmulepi64_si128(a.i, b.i, 27))
#endif
#ifdef __SHA__
    SHOW(_mm_aeskeygenassist_si128(a.i, 27)) SHOW(_mm_aesenc_si128(a.i, b.i))
    SHOW(_mm_aesenclast_si128(a.i, b.i)) SHOW(_mm_aesdec_si128(a.i, b.i))
    SHOW(_mm_aesdeclast_si128(a.i, b.i)) SHOW(_mm_aesimc_si128(a.i)) SHOW(_mm_sha1rnds4_epu32(a.i, b.i, 3))
    SHOW(_mm_sha1nexte_epu32(a.i, b.i)) SHOW(_mm_sha1msg1_epu32(a.i, b.i)) SHOW(_mm_sha1msg2_epu32(a.i, b.i))
    SHOW(_mm_sha256rnds2_epu32(a.i, b.i, c.i)) SHOW(_mm_sha256msg1_epu32(a.i, b.i))
    SHOW(_mm_sha256msg2_epu32(a.i, b.i))
#endif
#ifdef __AVX2__
    SHOW(_mm256_floor_pd(a.D)) SHOW(_mm256_floor_ps(a.F)) SHOW(_mm256_dp_ps(a.F, b.F, 27))
    SHOW(_mm256_addsub_pd(a.D, b.D)) SHOW(_mm256_addsub_ps(a.F, b.F)) SHOW(_mm256_max_pd(a.D, b.D))
    SHOW(_mm256_max_ps(a.F, b.F)) SHOW(_mm256_min_pd(a.D, b.D)) SHOW(_mm256_min_ps(a.F, b.F))
    SHOW(_mm256_rsqrt_ps(a.F)) SHOW(_mm256_rcp_ps(a.F)) SHOW(_mm256_hadd_pd(a.D, b.D))
    SHOW(_mm256_hadd_ps(a.F, b.F)) SHOW(_mm256_hsub_pd(a.D, b.D)) SHOW(_mm256_hsub_ps(a.F, b.F))
    SHOW(_mm_permutevar_pd(a.d, b.i)) SHOW(_mm256_permutevar_pd(a.D, b.I)) SHOW(_mm_permutevar_ps(a.f, b.i))
    SHOW(_mm256_permutevar_ps(a.F, b.I)) SHOW(_mm256_blendv_pd(a.D, b.D, c.D))
    SHOW(_mm256_blendv_ps(a.F, b.F, c.F)) SHOW(_mm256_cvtpd_ps(a.D)) SHOW(_mm256_cvtps_epi32(a.F))
    SHOW(_mm256_cvttpd_epi32(a.D)) SHOW(_mm256_cvtpd_epi32(a.D)) SHOW(_mm256_cvttps_epi32(a.F))
    SHOW(_mm_testz_pd(a.d, b.d)) SHOW(_mm_testc_pd(a.d, b.d)) SHOW(_mm_testnzc_pd(a.d, b.d))
    SHOW(_mm_testz_ps(a.f, b.f)) SHOW(_mm_testc_ps(a.f, b.f)) SHOW(_mm_testnzc_ps(a.f, b.f))
    SHOW(_mm256_testz_pd(a.D, b.D)) SHOW(_mm256_testc_pd(a.D, b.D)) SHOW(_mm256_testnzc_pd(a.D, b.D))
    SHOW(_mm256_testz_ps(a.F, b.F)) SHOW(_mm256_testc_ps(a.F, b.F)) SHOW(_mm256_testnzc_ps(a.F, b.F))
    SHOW(_mm256_testz_si256(a.I, b.I)) SHOW(_mm256_testc_si256(a.I, b.I))
    SHOW(_mm256_testnzc_si256(a.I, b.I)) SHOW(_mm256_movemask_pd(a.D)) SHOW(_mm256_movemask_ps(a.F))
    SHOW(_mm256_lddqu_si256(place)) SHOW(_mm_maskload_pd(place, b.i)) SHOW(_mm256_maskload_pd(place, b.I))
    SHOW(_mm_maskload_ps(place, b.i)) SHOW(_mm256_maskload_ps(place, b.I))
    DO(_mm256_maskstore_ps(place, b.I, c.F)) DO(_mm_maskstore_pd(place, b.i, c.d))
    DO(_mm256_maskstore_pd(place, b.I, c.D)) DO(_mm_maskstore_ps(place, b.i, c.f)) SHOW(_mm_cvtps_ph(a.f, 3))
    SHOW(_mm256_cvtps_ph(a.F, 3)) SHOW(_mm256_mpsadbw_epu8(a.I, b.I, 27))
    SHOW(_mm_i32gather_pd(place, dwords.i, 4)) SHOW(_mm256_i32gather_pd(place, dwords.i, 4))
    SHOW(_mm_i64gather_pd(place, qwords.i, 4)) SHOW(_mm256_i64gather_pd(place, qwords.I, 4))
    SHOW(_mm_i32gather_ps(place, dwords.i, 4)) SHOW(_mm256_i32gather_ps(place, dwords.I, 4))
    SHOW(_mm_i64gather_ps(place, qwords.i, 4)) SHOW(_mm256_i64gather_ps(place, qwords.I, 4))
    SHOW(_mm_i32gather_epi32(place, dwords.i, 4)) SHOW(_mm256_i32gather_epi32(place, dwords.I, 4))
    SHOW(_mm_i64gather_epi32(place, qwords.i, 4)) SHOW(_mm256_i64gather_epi32(place, qwords.I, 4))
    SHOW(_mm_i32gather_epi64(place, dwords.i, 4)) SHOW(_mm256_i32gather_epi64(place, dwords.i, 4))
    SHOW(_mm_i64gather_epi64(place, qwords.i, 4)) SHOW(_mm256_i64gather_epi64(place, qwords.I, 4))
    SHOW(_mm256_packs_epi16(a.I, b.I)) SHOW(_mm256_packs_epi32(a.I, b.I)) SHOW(_mm256_packus_epi16(a.I, b.I))
    SHOW(_mm256_packus_epi32(a.I, b.I)) SHOW(_mm256_avg_epu8(a.I, b.I)) SHOW(_mm256_avg_epu16(a.I, b.I))
    SHOW(_mm256_blendv_epi8(a.I, b.I, c.I)) SHOW(_mm256_hadd_epi16(a.I, b.I))
    SHOW(_mm256_hadd_epi32(a.I, b.I)) SHOW(_mm256_hadds_epi16(a.I, b.I)) SHOW(_mm256_hsub_epi16(a.I, b.I))
    SHOW(_mm256_hsub_epi32(a.I, b.I)) SHOW(_mm256_hsubs_epi16(a.I, b.I)) SHOW(_mm256_maddubs_epi16(a.I, b.I))
    SHOW(_mm256_madd_epi16(a.I, b.I)) SHOW(_mm256_movemask_epi8(a.I)) SHOW(_mm256_mulhrs_epi16(a.I, b.I))
    SHOW(_mm256_mulhi_epu16(a.I, b.I)) SHOW(_mm256_mulhi_epi16(a.I, b.I)) SHOW(_mm256_sad_epu8(a.I, b.I))
    SHOW(_mm256_shuffle_epi8(a.I, b.I)) SHOW(_mm256_sign_epi8(a.I, b.I)) SHOW(_mm256_sign_epi16(a.I, b.I))
    SHOW(_mm256_sign_epi32(a.I, b.I)) SHOW(_mm256_slli_epi16(a.I, b.word)) SHOW(_mm256_sll_epi16(a.I, b.i))
    SHOW(_mm256_slli_epi32(a.I, b.word)) SHOW(_mm256_sll_epi32(a.I, b.i))
    SHOW(_mm256_slli_epi64(a.I, b.word)) SHOW(_mm256_sll_epi64(a.I, b.i))
    SHOW(_mm256_srai_epi16(a.I, b.word)) SHOW(_mm256_sra_epi16(a.I, b.i))
    SHOW(_mm256_srai_epi32(a.I, b.word)) SHOW(_mm256_sra_epi32(a.I, b.i))
    SHOW(_mm256_srli_epi16(a.I, b.word)) SHOW(_mm256_srl_epi16(a.I, b.i))
    SHOW(_mm256_srli_epi32(a.I, b.word)) SHOW(_mm256_srl_epi32(a.I, b.i))
    SHOW(_mm256_srli_epi64(a.I, b.word)) SHOW(_mm256_srl_epi64(a.I, b.i))
    SHOW(_mm256_permutevar8x32_epi32(a.I, b.I)) SHOW(_mm256_permutevar8x32_ps(a.F, b.I))
    SHOW(_mm256_maskload_epi32(place, b.I)) SHOW(_mm256_maskload_epi64(place, b.I))
    SHOW(_mm_maskload_epi32(place, b.i)) SHOW(_mm_maskload_epi64(place, b.i))
    DO(_mm256_maskstore_epi32(place, b.I, c.I)) DO(_mm256_maskstore_epi64(place, b.I, c.I))
    DO(_mm_maskstore_epi32(place, b.i, c.i)) DO(_mm_maskstore_epi64(place, b.i, c.i))
    SHOW(_mm256_sllv_epi32(a.I, b.I)) SHOW(_mm_sllv_epi32(a.i, b.i)) SHOW(_mm256_sllv_epi64(a.I, b.I))
    SHOW(_mm_sllv_epi64(a.i, b.i)) SHOW(_mm256_srav_epi32(a.I, b.I)) SHOW(_mm_srav_epi32(a.i, b.i))
    SHOW(_mm256_srlv_epi32(a.I, b.I)) SHOW(_mm_srlv_epi32(a.i, b.i)) SHOW(_mm256_srlv_epi64(a.I, b.I))
    SHOW(_mm_srlv_epi64(a.i, b.i)) SHOW(_mm_fmsubadd_ps(a.f, b.f, c.f)) SHOW(_mm_fmsubadd_pd(a.d, b.d, c.d))
    SHOW(_mm256_fmsubadd_ps(a.F, b.F, c.F)) SHOW(_mm256_fmsubadd_pd(a.D, b.D, c.D))
    SHOW(_bextr2_u32(a.word, b.word)) SHOW(_bextr2_u64(a.word, b.word)) SHOW(_bzhi_u32(a.word, b.word))
    SHOW(_pdep_u32(a.word, b.word)) SHOW(_pext_u32(a.word, b.word)) SHOW(_bzhi_u64(a.word, b.word))
    SHOW(_pdep_u64(a.word, b.word)) SHOW(_pext_u64(a.word, b.word))
    SHOW(_xgetbv(0))
#endif
    unsigned processor;
    unsigned long long start = __rdtsc();
    SHOW(__rdtscp(&processor) - start < 1ull << 40)
}

int main(void) {
    for (int round = 0; round < 12; round++) {
        fill(&a, round % 4), fill(&b, round % 4), fill(&c, round % 4), fill(&d, round % 4);
        for (unsigned index = 0; index < sizeof memory; index++) memory[index] = next();
        call_each();
    }
}
