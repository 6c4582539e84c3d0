#include <assert.h>
#include <stdint.h>
#include <string.h>

extern int numbers[3], second, __start_plugins[];
extern void *const pointers[4];
extern struct { char a; long b; unsigned c : 24; long double d; __int128 e; } padded;
extern unsigned short mask;
extern const int relative[2];
extern char zeros[1000000];
extern __thread int per_thread, per_thread_zero;

int main(void) {
  assert(numbers[0] == 1 && numbers[1] == -2 && second == -2);
  assert(strcmp(pointers[0], "\"\\\n\xffz") == 0);
  assert(*(int *)pointers[1] == 3 && !pointers[2] && (uintptr_t)pointers[3] == 0xffffffff);
  assert(padded.a == 1 && padded.b == 2 && padded.c == 0xffffff && padded.d == 1 && padded.e == -2);
  assert(mask == 0xa09);
  assert(*(const int *)((uintptr_t)relative + relative[1]) == 77);
  assert((uintptr_t)zeros % 4096 == 0 && zeros[999999] == 0);
  assert(per_thread == 9 && per_thread_zero == 0);
  assert(__start_plugins[0] == 42);
}
