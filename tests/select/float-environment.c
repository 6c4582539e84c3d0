// With FENV_ACCESS, operations obey the rounding mode and raise just the exceptions that they should, used or not.
// RUN: for level in -O0 -O2; do trueline run $level %s | FileCheck %s; done
#include <fenv.h>
#include <math.h>
#include <stdio.h>
#pragma STDC FENV_ACCESS ON

#define RAISES(expression) \
  (feclearexcept(FE_ALL_EXCEPT), (void)(expression), printf(#expression ": %d\n", fetestexcept(FE_ALL_EXCEPT)))

volatile double zero = 0, one = 1, three = 3, not_a_number = NAN, large = 0x1p63;

int main(void) {
  fesetround(FE_UPWARD);
  double above = one / three;
  fesetround(FE_DOWNWARD);
  double below = one / three;
  printf("%a %a\n", above, below);  // CHECK: 0x1.5555555555556p-2 0x1.5555555555555p-2

  RAISES(one / zero);                       // CHECK-NEXT: : 4{{$}}
  RAISES(not_a_number < one);               // CHECK-NEXT: : 1{{$}}
  RAISES((long double)not_a_number < one);  // CHECK-NEXT: : 1{{$}}
  RAISES(isless(not_a_number, one));        // CHECK-NEXT: : 0{{$}}
  RAISES((unsigned long)large);             // CHECK-NEXT: : 0{{$}}
  RAISES((unsigned long)three);             // CHECK-NEXT: : 0{{$}}
}
