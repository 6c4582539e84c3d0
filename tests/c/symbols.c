// Constructors, aliases, sections, weak symbols, and initialisers that need relocations.
// RUN: %S/Inputs/like-gcc %s -fcommon
// RUN: trueline run -O2 -fPIC -ffunction-sections -fdata-sections -Wl,--gc-sections %s | diff expected -
// RUN: trueline run -O2 -fno-pic -static %s | diff expected -
#include "Inputs/show.h"
#include <stddef.h>

__attribute__((constructor)) static void last(void) { puts("default constructor"); }
__attribute__((constructor(300))) static void second(void) { puts("constructor 300"); }
__attribute__((constructor(200))) static void first(void) { puts("constructor 200"); }
__attribute__((destructor(200))) static void very_end(void) { puts("destructor 200"); }
__attribute__((destructor)) static void end(void) { puts("default destructor"); }

int original(int x) { return x + 1; }
int other_name(int) __attribute__((alias("original")));
static int hidden_target(void) { return 5; }
int weak_name(void) __attribute__((weak, alias("hidden_target")));
int counter = 3;
extern int counter_too __attribute__((alias("counter")));
extern int absent_function(void) __attribute__((weak));
extern int absent_variable __attribute__((weak));
int renamed(void) __asm__("a.b$c");
int renamed(void) { return 8; }
int tentative[100];

static int fast(void) { return 2; }
static int (*choose(void))(void) { return fast; }
int chosen(void) __attribute__((ifunc("choose")));

#define ENTRY(n) __attribute__((section("entries"), used)) static const int entry_##n = n;
ENTRY(1) ENTRY(20) ENTRY(300)
extern const int __start_entries[], __stop_entries[];
__attribute__((section("own_code"), aligned(128))) NOINLINE int placed(void) { return 4; }
extern const char __start_own_code[];

static struct node { const struct node *next; const char *text; int (*function)(int); int *inside; long double real; } const
    ring[2] = {{ring + 1, "first" + 1, original, &tentative[50], 1.5L}, {ring, "a\0\"b\\\n\377", other_name, &absent_variable, -2}};
_Alignas(4096) static char page[3] = {1};
static const wchar_t *wide = L"wide \x1234";

int main(void) {
  SHOW(other_name(1) + weak_name() + renamed() + chosen());
  *OPAQUE(&counter_too) += 1;
  SHOW(OPAQUE(counter));
  SHOW(absent_function ? absent_function() : -1);
  SHOW(&absent_variable == 0);
  int total = 0;
  for (const int *entry = __start_entries; entry < __stop_entries; entry++) total += *entry;
  SHOW(total);
  SHOW(placed() + (OPAQUE((uintptr_t)placed) == (uintptr_t)__start_own_code) + OPAQUE((uintptr_t)placed) % 128);
  const struct node *node = OPAQUE(&ring[0]);
  printf("%s %d %td %Lg %d\n", node->text, node->next->function(5), node->inside - tentative, node->next->real, !node->next->inside);
  show_bytes("text", node->next->text, 8);
  SHOW(OPAQUE((uintptr_t)page) % 4096 + page[0] + OPAQUE(wide)[5]);
}
