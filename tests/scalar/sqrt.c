// RUN: trueline cc -O2 -S %s -o - | FileCheck %s
// RUN: trueline run -O2 %s -lm
#include <errno.h>
#include <math.h>

// CHECK-LABEL: root:
// CHECK: sqrtsd
__attribute__((noinline)) double root(double x) { return sqrt(x); }

int main(void) {
  volatile double nine = 9;
  errno = 0;
  if (root(nine) != 3 || errno != 0) return 1;
  return !(isnan(root(-nine)) && errno == EDOM);
}
