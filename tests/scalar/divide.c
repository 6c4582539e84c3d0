// Division by constants agrees with the processor's own, at the edges of each type and between them.
// RUN: trueline cc -O2 -S %s -o - | FileCheck %s
// RUN: trueline run -O2 %s

// CHECK-LABEL: tenth:
// CHECK-NOT: div
// CHECK: ret
long tenth(long x) { return x / 10; }

#define CHECK_ONE(type, d)                                                      \
  do {                                                                          \
    volatile type divisor = (type)(d);                                          \
    type value = (type)x;                                                       \
    wrong += value / (type)(d) != value / divisor;                              \
    wrong += value % (type)(d) != value % divisor;                              \
  } while (0)

#define CHECK_ALL(d)                                                            \
  CHECK_ONE(int, d); CHECK_ONE(unsigned, d); CHECK_ONE(long, d); CHECK_ONE(unsigned long, d)

static int mistakes(unsigned long x) {
  int wrong = 0;
  CHECK_ALL(2); CHECK_ALL(3); CHECK_ALL(7); CHECK_ALL(14); CHECK_ALL(15); CHECK_ALL(641); CHECK_ALL(4096);
  CHECK_ALL(-2); CHECK_ALL(-7); CHECK_ALL(1000000007); CHECK_ALL(0x7fffffff); CHECK_ALL(0x80000000);
  CHECK_ALL(0x80000001); CHECK_ALL(0x7ffffffffffffffd); CHECK_ALL(0x8000000000000003);
  return wrong;
}

int main(void) {
  int wrong = 0;
  unsigned long random = 1;
  for (int bit = 0; bit < 64; bit++)
    for (long near = -16; near <= 16; near++) {
      random = random * 6364136223846793005 + 1442695040888963407;
      wrong += mistakes((1ul << bit) + near) + mistakes(near - (1ul << bit)) + mistakes(random >> bit);
    }
  return wrong != 0;
}
