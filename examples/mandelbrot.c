// Draws the Mandelbrot set.
//
//   trueline run -O2 examples/mandelbrot.c
//   trueline cc -O2 -g examples/mandelbrot.c -o mandelbrot && gdb -ex 'break escape_time' -ex run mandelbrot
#include <stdio.h>

enum { WIDTH = 78, HEIGHT = 25, LIMIT = 200 };

struct point {
  double x, y;
};

static int escape_time(struct point c) {
  struct point z = {0, 0};
  int steps = 0;
  while (steps < LIMIT && z.x * z.x + z.y * z.y <= 4) {
    z = (struct point){z.x * z.x - z.y * z.y + c.x, 2 * z.x * z.y + c.y};
    steps++;
  }
  return steps;
}

int main(void) {
  static const char shades[] = "  ..,,::;;==++**";
  for (int row = 0; row < HEIGHT; row++) {
    for (int column = 0; column < WIDTH; column++) {
      struct point c = {-2.1 + 2.9 * column / WIDTH, -1.2 + 2.4 * row / (HEIGHT - 1)};
      int steps = escape_time(c);
      putchar(steps == LIMIT ? '#' : steps < 16 ? shades[steps] : '%');
    }
    putchar('\n');
  }
}
