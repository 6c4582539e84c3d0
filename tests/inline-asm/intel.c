// RUN: trueline run -O0 -masm=intel %s
// RUN: trueline run -O2 -masm=intel %s
#include <assert.h>
#include <cpuid.h>

volatile int seven = 7;

int main(void) {
    int table[4] = {1, 2, 3, 4}, sum = seven;
    __asm__("add %0, dword ptr [%1 + 4 * %2 + 4]" : "+r"(sum) : "r"(table), "r"(2l), "m"(table));
    assert(sum == 11);
    __asm__("imul %0, %1, %2" : "=r"(sum) : "m"(table[2]), "i"(-5));
    assert(sum == -15);
    __asm__("{subl %1, %0|sub %0, %1}" : "+r"(sum) : "r"(seven));
    assert(sum == -22);
    __asm__("add dword ptr %0, 5" : "+m"(table[0]));
    assert(table[0] == 6);

    unsigned a, b, c, d;
    assert(__get_cpuid(1, &a, &b, &c, &d) && d & bit_SSE2);
}
