// Constructors and destructors run by priority; aliases and ifuncs lead to their functions.
// RUN: %S/Inputs/same-layout.sh -O2 %s
// RUN: for object in direct.o text.o; do cc $object -o main; ./main | FileCheck %s; done
// CHECK: early middle late 7 8 first last
#include <stdio.h>

__attribute__((constructor)) static void late(void) { printf("late "); }
__attribute__((constructor(1000))) static void middle(void) { printf("middle "); }
__attribute__((constructor(200))) static void early(void) { printf("early "); }
__attribute__((destructor(200))) static void last(void) { puts("last"); }
__attribute__((destructor)) static void first(void) { printf("first "); }

static int seven(void) { return 7; }
static int eight(void) { return 8; }
static void *resolve(void) { return eight; }
int aliased(void) __attribute__((weak, alias("seven")));
static int chosen(void) __attribute__((ifunc("resolve")));

int main(void) { printf("%d %d ", aliased(), chosen()); }
