// Conditional assembly sees the registers that were allocated, as in the `cpuid` of libdeflate.
// RUN: trueline run -O0 %s
// RUN: trueline run -O2 %s

#include <assert.h>

#define MOVE_UNLESS_SAME ".ifnc %k0, %%ebx; mov %%ebx, %k0; .else; inc %k0; .endif"

int main(void) {
  int value;
  __asm__(MOVE_UNLESS_SAME : "=c"(value) : "b"(7));
  assert(value == 7);
  __asm__(MOVE_UNLESS_SAME : "=b"(value) : "0"(7));
  assert(value == 8);

  __asm__(".rept %c1\n"
          "  .rept 2\n"
          "    jmp 1f; ud2; 1: inc %0\n"
          "  .endr\n"
          "  .if %c1 - 3\n"
          "    .ifc a, a\n"
          "      not an instruction\n"
          "    .endif\n"
          "  .endif\n"
          ".endr"
          : "+r"(value)
          : "i"(3));
  assert(value == 14);
  return 0;
}
