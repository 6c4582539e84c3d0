// Prints values bit for bit, and keeps the optimiser from knowing them.
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define NOINLINE __attribute__((noinline))

NOINLINE static void show_bytes(const char *what, const void *value, size_t size) {
  printf("%s = ", what);
  while (size--) printf("%02x", ((const unsigned char *)value)[size]);
  putchar('\n');
}

#define SHOW(expression) do { \
    __typeof__((expression)) shown = (expression); \
    show_bytes(#expression, (const void *)&shown, _Generic(shown, long double: 10, default: sizeof shown)); \
  } while (0)

#define OPAQUE(expression) ({ volatile __typeof__((expression)) hidden = (expression); hidden; })
