// RUN: for level in -O0 -O2; do
// RUN:   trueline cc $level -fstack-protector-strong %s -o program
// RUN:   ./program short
// RUN:   not --crash ./program 'this is longer than the buffer, by a good way' 2> message
// RUN:   FileCheck %s < message
// RUN: done
// CHECK: stack smashing detected
#include <stdio.h>
#include <string.h>

__attribute__((noinline)) static void greet(const char *name) {
  char buffer[16];
  puts(strcpy(buffer, name));
}

int main(int count, char **arguments) { greet(arguments[count - 1]); }
