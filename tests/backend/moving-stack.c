// A large argument is copied to where the stack pointer is now, even in a loop that moves it. A function
// that is told not to trust its caller's alignment aligns the stack itself.
// RUN: for level in -O0 -O2 -Os; do trueline run $level %s; done
#include <assert.h>
#include <stdint.h>
#include <stdlib.h>

#define FUNCTION __attribute__((noinline))
#define ESCAPE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

struct Large {
  long words[40];
} large;
volatile int rounds;

FUNCTION void take(struct Large copy) {
  assert(copy.words[0] == rounds && copy.words[39] == -rounds);
  rounds++;
  large.words[0] = rounds, large.words[39] = -rounds;
}

FUNCTION void grow_between_calls(void) {
  do {
    take(large);
    ESCAPE(__builtin_alloca(1000));
    take(large);
  } while (rounds < 10);
}

FUNCTION void check_alignment(void) { assert((uintptr_t)__builtin_frame_address(0) % 16 == 0); }

FUNCTION __attribute__((force_align_arg_pointer)) void realigns(void) {
  check_alignment();
  rounds++;
}

__attribute__((naked)) void call_misaligned(void (*function)(void)) { __asm__("call *%rdi; ret"); }

int main(void) {
  grow_between_calls();
  call_misaligned(realigns);
}
