// RUN: clang -O2 -g -Xclang -disable-llvm-passes -fno-discard-value-names -S -emit-llvm %s -o - \
// RUN:   | trueline opt -passes=mark-statements,sroa -verify-each -S | FileCheck %s

struct Pair { int low; long high; };
struct Record { int key; char text[200]; };

// CHECK-LABEL: @split(
// CHECK: #dbg_value(i32 %a, ![[PAIR:[0-9]+]], !DIExpression(DW_OP_LLVM_fragment, 0, 32)
// CHECK: #dbg_value(i64 %b, ![[PAIR]], !DIExpression(DW_OP_LLVM_fragment, 64, 64)
// CHECK: %[[PHI:.*]] = phi i64
// CHECK-NEXT: #dbg_value(i64 %[[PHI]], ![[PAIR]], !DIExpression(DW_OP_LLVM_fragment, 64, 64)
long split(int a, long b) {
  struct Pair pair = {a, b};
  if (a) pair.high = 3;
  return pair.high;
}

// CHECK-LABEL: @partly(
// CHECK: #dbg_declare(ptr %{{.*}}, ![[RECORD:[0-9]+]], !DIExpression(DW_OP_LLVM_fragment, 32, 1600)
// CHECK: #dbg_value(i32 9, ![[RECORD]], !DIExpression(DW_OP_LLVM_fragment, 0, 32)
void partly(struct Record *p) {
  struct Record record = *p;
  record.key = 9;
  *p = record;
}

// A store through a pointer is an assignment too, and the pointer then has nothing to point at.
// CHECK-LABEL: @aliased(
// CHECK: #dbg_value(i32 1, ![[X:[0-9]+]],
// CHECK: #dbg_value(ptr poison,
// CHECK: #dbg_value(i32 2, ![[X]],
int aliased(void) {
  int x = 1;
  int *p = &x;
  *p = 2;
  return x;
}
