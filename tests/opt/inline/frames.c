// Each inlined call is an instance of its own, even two at one position.
// RUN: clang -O2 -g -Xclang -disable-llvm-passes -S -emit-llvm %s -o - | trueline opt -O2 -S -o %t.ll
// RUN: opt -passes=verify -disable-output %t.ll 2>&1 | count 0
// RUN: FileCheck %s < %t.ll

void stop(int);

static void leaf(int n) {
  while (n--) stop(n);
}

#define TWICE(call) call, call

// CHECK: call void @stop({{.*}} !dbg ![[FIRST:[0-9]+]]
// CHECK: call void @stop({{.*}} !dbg ![[SECOND:[0-9]+]]
// CHECK-DAG: ![[FIRST]] = !DILocation(line: [[@LINE-7]], {{.*}} inlinedAt: ![[ONE:[0-9]+]])
// CHECK-DAG: ![[SECOND]] = !DILocation(line: [[@LINE-8]], {{.*}} inlinedAt: ![[OTHER:[0-9]+]])
// CHECK-DAG: ![[ONE]] = distinct !DILocation(line: [[@LINE+2]],
// CHECK-DAG: ![[OTHER]] = distinct !DILocation(line: [[@LINE+1]],
void root(int n) { TWICE(leaf(n)); }
