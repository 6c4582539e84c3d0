// RUN: %S/Inputs/like-gcc %s
#include "Inputs/show.h"
#include <stdarg.h>

typedef struct { long a; double b; } Mixed;
typedef struct { char text[37]; } Large;
typedef struct { float x, y, z; } Floats;
typedef float Quad __attribute__((vector_size(16)));

NOINLINE static void walk(const char *kinds, va_list list) {
  for (; *kinds; kinds++) switch (*kinds) {
    case 'i': SHOW(va_arg(list, int)); break;
    case 'l': SHOW(va_arg(list, long)); break;
    case 'd': SHOW(va_arg(list, double)); break;
    case 'L': SHOW(va_arg(list, long double)); break;
    case 'w': SHOW(va_arg(list, __int128)); break;
    case 'm': SHOW(va_arg(list, Mixed)); break;
    case 'b': puts(va_arg(list, Large).text); break;
    case 'f': SHOW(va_arg(list, Floats)); break;
    case 'q': SHOW(va_arg(list, Quad)); break;
  }
}

static void twice(const char *kinds, ...) {
  va_list list, copy;
  va_start(list, kinds);
  va_copy(copy, list);
  walk(kinds, list);
  walk(kinds, copy);
  va_end(copy);
  va_end(list);
}

// The named parameters use up every register, and some of the stack.
NOINLINE double after_many(long a, long b, long c, long d, long e, long f, long g, double p, double q, double r,
                           double s, double t, double u, double v, double w, double x, int count, ...) {
  va_list list;
  va_start(list, count);
  double sum = a + b + c + d + e + f + g + p + q + r + s + t + u + v + w + x;
  while (count--) { sum = sum * 2 + va_arg(list, int); sum += va_arg(list, double); }
  va_end(list);
  return sum;
}

static void say(const char *format, ...) {
  char aligned[100] __attribute__((aligned(64)));
  va_list list;
  va_start(list, format);
  vsnprintf(aligned, sizeof aligned, format, list);
  va_end(list);
  puts(aligned);
}

int main(void) {
  twice("");
  twice("iiiiiiiil", 1, -2, 3, (char)-4, (short)5, 6, 7, 8, 1L << 40);
  twice("dddddddddd", 1., 2., 3.f, 4., 5., 6., 7., 8., 9., 10.);
  twice("iLdLw", 1, 2.5L, 3., -4.25L, (__int128)5 << 70);
  twice("mmmmmmbi", (Mixed){1, 2}, (Mixed){3, 4}, (Mixed){5, 6}, (Mixed){7, 8}, (Mixed){9, 10}, (Mixed){11, 12},
        (Large){"by value, in memory"}, 13);
  twice("ffffqdq", (Floats){1, 2, 3}, (Floats){4, 5, 6}, (Floats){7, 8, 9}, (Floats){1, 0, 1}, (Quad){1, 2, 3, 4}, 5.,
        (Quad){6, 7, 8, 9});
  SHOW(after_many(1, 2, 3, 4, 5, 6, 7, 1, 2, 3, 4, 5, 6, 7, 8, 9, 2, 10, .5, 11, .25));
  void (*volatile indirect)(const char *, ...) = say;
  indirect("%d %s %.2f %Lg %c", 1, "two", 3.0, 4.0L, '5');
}
