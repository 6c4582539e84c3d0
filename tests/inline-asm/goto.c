// RUN: trueline run -O0 %s
// RUN: trueline run -O2 %s
// RUN: trueline cc -O2 -S %s -o %t.s && cc %t.s -o %t && %t
#include <assert.h>

__attribute__((noinline)) int sign(int value) {
    __asm__ goto("test %0, %0; js %l[negative]; jz %l[zero]" : : "r"(value) : "cc" : negative, zero);
    return 1;
negative:
    return -1;
zero:
    return 0;
}

// An output has its value on every path.
__attribute__((noinline)) int add_or_report(int left, int right) {
    __asm__ goto("add %1, %0; jo %l[overflow]" : "+r"(left) : "r"(right) : "cc" : overflow);
    return left;
overflow:
    return ~left;
}

__attribute__((noinline)) int count_down(int count) {
    int trips = 0;
again:
    trips += 2;
    __asm__ goto("dec %0; jnz %l[again]" : "+r"(count) : : "cc" : again);
    return trips + count;
}

int main(void) {
    assert(sign(5) == 1 && sign(-5) == -1 && sign(0) == 0);
    assert(add_or_report(2, 3) == 5 && add_or_report(0x7fffffff, 2) == 0x7ffffffe);
    assert(count_down(4) == 8);
}
