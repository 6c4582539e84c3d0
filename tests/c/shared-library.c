// Visibility, interposition and thread-local variables across a shared library, with gcc on the other side too.
// RUN: for level in -O0 -O2; do
// RUN:   trueline cc $level -g -DLIBRARY -fPIC -fsemantic-interposition -shared %s -o libone.so
// RUN:   llvm-nm -D --defined-only libone.so | FileCheck %s --check-prefix=EXPORTS --implicit-check-not=secret
// RUN:   trueline run $level %s -L. -lone -Wl,-rpath,. | FileCheck %s
// RUN:   trueline run $level -fno-pic %s -L. -lone -Wl,-rpath,. | FileCheck %s
// RUN:   gcc %s -L. -lone -Wl,-rpath,. -o program && ./program | FileCheck %s
// RUN: done
// EXPORTS: T report
// CHECK: hook 2, secret 5, sealed 6, shared 11, mine 21, calls 1, same address 1
#include <stdio.h>

#ifdef LIBRARY
int shared = 10;
_Thread_local int mine = 20;
static _Thread_local int calls;
int hook(void) { return 1; }
__attribute__((visibility("hidden"))) int secret(void) { return 5; }
__attribute__((visibility("protected"))) int sealed(void) { return 6; }
void report(void *address) {
  printf("hook %d, secret %d, sealed %d, shared %d, mine %d, calls %d, same address %d\n", hook(), secret(), sealed(),
         shared, mine, ++calls, address == (void *)report);
}
#else
extern int shared;
extern _Thread_local int mine;
void report(void *);
int hook(void) { return 2; }
int secret(void) { return -1; }
int sealed(void) { return -1; }
int main(void) { shared++, mine++, report(report); }
#endif
