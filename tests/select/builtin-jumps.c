// __builtin_longjmp restores no register, so those of the callers and the values of locals must be in the frame.
// RUN: for level in -O0 -O2; do trueline run -g $level %s | FileCheck %s; done
#include <stdio.h>

static void *buffer[5];

__attribute__((noinline)) static void leave(void) {
  __asm__ volatile("movq $-1, %%rbx; movq $-1, %%r12; movq $-1, %%r15" ::: "rbx", "r12", "r15");
  __builtin_longjmp(buffer, 1);
}

__attribute__((noinline)) static int attempt(int kept) {
  volatile int progress = 1;
  if (__builtin_setjmp(buffer)) return progress * 100 + kept;
  progress = 2;
  leave();
  return -1;
}

__attribute__((noinline)) static int frame_is_as_described(void) {
  __builtin_unwind_init();
  return ((void **)__builtin_dwarf_cfa())[-1] == __builtin_return_address(0);
}

int main(int count, char **arguments) {
  int total = 0;
  for (int i = 0; i < 3; i++) total += attempt(count + i);
  printf("%d %d\n", total, frame_is_as_described());  // CHECK: 606 1
}
