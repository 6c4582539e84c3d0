// Vectors, and the scalars that travel in vector registers, cross to gcc's code and back.
// RUN: gcc -O1 -DPEER -c %s -o %t.o && trueline run -O0 %s %t.o && trueline run -O2 %s %t.o
// RUN: if grep -qw avx2 /proc/cpuinfo; then \
// RUN:   gcc -O1 -mavx2 -DPEER -c %s -o %t.o && trueline run -O2 -mavx2 %s %t.o; fi
#include <assert.h>
#include <string.h>

typedef char chars4 __attribute__((vector_size(4)));
typedef float floats2 __attribute__((vector_size(8)));
typedef short shorts8 __attribute__((vector_size(16)));
typedef double doubles2 __attribute__((vector_size(16)));
typedef int ints8 __attribute__((vector_size(32)));
typedef __float128 quad;
typedef _Float16 half;
typedef __int128 wide;

#ifdef __AVX__
#define TYPES(X) X(chars4) X(floats2) X(shorts8) X(doubles2) X(quad) X(half) X(wide) X(ints8)
#else
#define TYPES(X) X(chars4) X(floats2) X(shorts8) X(doubles2) X(quad) X(half) X(wide)
#endif

// Ten arguments, so that the last ones are on the stack.
#define DEFINE(T, side)                                                           \
    T side##_pick_##T(long which, long pad, T a, T b, T c, T d, T e, T f, T g, T h, T i, T j) { \
        T all[] = {a, b, c, d, e, f, g, h, i, j};                                 \
        return all[which];                                                        \
    }                                                                             \
    void side##_check_##T(T pick(long, long, T, T, T, T, T, T, T, T, T, T)) {     \
        T v[10];                                                                  \
        for (unsigned byte = 0; byte < sizeof v; byte++) ((char *)v)[byte] = byte % 61; \
        for (int which = 0; which < 10; which++) {                                \
            T got = pick(which, 0, v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7], v[8], v[9]); \
            assert(!memcmp(&got, &v[which], sizeof got));                         \
        }                                                                         \
    }

#ifdef PEER
#define THEIRS(T) DEFINE(T, their)
TYPES(THEIRS)
#else
#define OURS(T) DEFINE(T, our) __typeof__(our_pick_##T) their_pick_##T; __typeof__(our_check_##T) their_check_##T;
TYPES(OURS)

int main(void) {
#define CROSS(T) our_check_##T(their_pick_##T); their_check_##T(our_pick_##T);
    TYPES(CROSS)
}
#endif
