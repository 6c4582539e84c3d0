/* The source of the bitcode files in this folder. front-ends.test says how they are made. */
#include <stdarg.h>

struct point { int x : 5, y; double weights[3]; };
enum colour { RED = -1, GREEN };

static const struct point origin = {1, 2, {0.5, 1.5}};
const double *const second_weight = &origin.weights[1];

__attribute__((pure)) int measure(const struct point *point, enum colour colour);

static inline int twice(int value) { return value * 2; }

int sum(int count, ...) {
  struct point copy = origin;
  va_list arguments;
  va_start(arguments, count);
  int total = 0;
again:
  total += twice(va_arg(arguments, int)) + measure(&copy, RED);
  if (--count > 0) goto again;
  va_end(arguments);
  int both = total + count;
  return total ^ (both - both);
}
