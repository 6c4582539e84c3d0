// An assignment on a path that is folded away must not leave the earlier value on show.
// RUN: clang -O2 -g -Xclang -disable-llvm-passes -S -emit-llvm %s -o %t.ll
// RUN: trueline opt -passes=mark-statements,sroa,simplifycfg -S %t.ll | FileCheck %s
// RUN: trueline opt -passes=mark-statements,sroa,if-convert -S %t.ll | FileCheck %s

void stop(void);

// CHECK: #dbg_value(i32 5, ![[X:[0-9]+]],
// CHECK: #dbg_value({{.*}} poison, ![[X]],
// CHECK-NOT: #dbg_value
// CHECK: call void @stop
void f(int c) {
  int x = 5;
  if (c) x = 7;
  stop();
}
