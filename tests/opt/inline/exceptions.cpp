// Exceptions cross inlined frames as they crossed real ones. LLVM's back end makes the program here.
// RUN: clang++ -O2 -g -Xclang -disable-llvm-passes -c -emit-llvm %s -o %t.bc
// RUN: trueline opt -O2 -verify-each -audit -S %t.bc -o %t.ll
// RUN: not grep -E 'define.*(inner|middle|outer)' %t.ll
// RUN: clang++ -O0 %t.ll -o %t && %t | FileCheck %s --match-full-lines

extern "C" int printf(const char *, ...);

struct Guard {
  int id;
  ~Guard() { printf("~%d ", id); }
};

__attribute__((noinline)) static void raise(int kind) {
  if (kind == 1) throw 1;
  if (kind == 2) throw 2.0;
  if (kind == 3) throw 'c';
}

static int inner(int kind) {
  Guard guard{1};
  raise(kind);
  return 10;
}

static int middle(int kind) {
  Guard guard{2};
  try {
    return inner(kind) + 1;
  } catch (int) {
    return 20;
  }
}

static int outer(int kind) {
  int progress = 100;
  try {
    progress += middle(kind);
    raise(kind + 1);
  } catch (double) {
    progress += 1000;
  } catch (...) {
    progress += 2000;
  }
  return progress;
}

// CHECK: ~1 ~2 2111
// CHECK-NEXT: ~1 ~2 1120
// CHECK-NEXT: ~1 ~2 1100
// CHECK-NEXT: ~1 ~2 2100
// CHECK-NEXT: ~1 ~2 111
int main() {
  for (volatile int kind = 0; kind < 5; kind = kind + 1) printf("%d\n", outer(kind));
}
