// What cannot be compiled is named, with its function and line, and leaves no output.
// RUN: for case in 1 2 3 4 5; do not trueline cc -g -DCASE=$case -c %s -o %t.o 2>&1; done | FileCheck %s
// RUN: test ! -e %t.o

void refused(long x, __int128 wide) {
#if CASE == 1
    // CHECK: refusals.c:[[@LINE+1]]{{.*}}frobnicate{{.*}}unknown instruction
    __asm__("frobnicate %0" : : "r"(x));
#elif CASE == 2
    // CHECK: refusals.c:[[@LINE+1]]{{.*}}.pushsection
    __asm__(".pushsection .data; .popsection");
#elif CASE == 3
    // CHECK: refusals.c:[[@LINE+1]]{{.*}}operand 0 of inline assembly{{.*}}i128
    __asm__("" : : "r"(wide));
#elif CASE == 4
    // CHECK: refusals.c:[[@LINE+1]]{{.*}}more registers than there are
    __asm__("" : : "Q"(x), "Q"(x + 1), "Q"(x + 2) : "rax", "rbx");
#else
    // CHECK: refusals.c:[[@LINE+1]]{{.*}}size of the memory operand
    __asm__("inc %0" : "+m"(x));
#endif
}
