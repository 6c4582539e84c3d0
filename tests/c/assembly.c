// The inline assembly that portable libraries use.
// RUN: %S/Inputs/like-gcc %s
#include "Inputs/show.h"
#include <cpuid.h>

__asm__(".text\n.globl from_module\n.type from_module, @function\nfrom_module:\n leal 1(%rdi), %eax\n ret\n");
int from_module(int);

static inline uint64_t ticks(void) {
  uint32_t low, high;
  __asm__ volatile("lfence; rdtsc" : "=a"(low), "=d"(high));
  return (uint64_t)high << 32 | low;
}

NOINLINE int is_zero(int x) {
  __asm__ goto("testl %0, %0; jz %l[yes]" : : "r"(x) : "cc" : yes);
  return 0;
yes:
  return 1;
}

int main(void) {
  unsigned vendor[4];
  __get_cpuid(0, &vendor[0], &vendor[1], &vendor[3], &vendor[2]);
  printf("%.12s\n", (char *)(vendor + 1));
  uint64_t before = ticks();
  __asm__ volatile("pause; rep; nop; mfence; .p2align 4" ::: "memory");
  SHOW(ticks() != before);

  uint64_t low, high, x = OPAQUE(0xfedcba9876543210);
  __asm__("mulq %3" : "=a"(low), "=d"(high) : "%0"(x), "rm"(x) : "cc");
  SHOW(low); SHOW(high);
  __asm__("addq %2, %0; adcq $0, %1" : "+&r"(low), "+r"(high) : "r"(x) : "cc");
  SHOW(low); SHOW(high);
  __asm__("rolq %b1, %0; bswap %0; xorl %2, %k0" : "+r"(x) : "cJ"(OPAQUE(13)), "i"(255) : "cc");
  SHOW(x);
  int cell = 5, add = 3;
  _Bool carry;
  __asm__ volatile("lock xaddl %0, %1" : "+r"(add), "+m"(cell) : : "memory", "cc");
  __asm__("btl $3, %1" : "=@ccc"(carry) : "m"(cell));
  printf("%d %d %d\n", cell, add, carry);
  __asm__(".intel_syntax noprefix\n lea eax, [rdi + 4 * rdi + 1]\n .att_syntax" : "=a"(add) : "D"(7L));
  SHOW(add);
  __asm__("1: {addl $2, %0|add %0, 2}; dec %1; jnz 1b" : "+r"(add), "+r"(cell) : : "cc", "rbx", "r12");
  SHOW(add);
  double root;
  __asm__("sqrtsd %1, %0" : "=x"(root) : "xm"(OPAQUE(2.)));
  SHOW(root);
  char copy[6], *to = copy;
  const char *from = "moved";
  size_t count = sizeof copy;
  __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(count) : : "memory");
  puts(copy);
  fflush(stdout);
  register long unused __asm__("r10") = 0;
  long written;
  __asm__ volatile("syscall" : "=a"(written) : "0"(1L), "D"(1L), "S"("direct\n"), "d"(7L), "r"(unused) : "rcx", "r11", "memory");
  printf("%ld %d %d %d\n", written, is_zero(0), is_zero(3), from_module(41));
}
