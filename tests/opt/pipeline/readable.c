// -Og keeps values alive to the end of their scope, and up to the assignment that replaces them.
// RUN: clang -O2 -g -Xclang -disable-llvm-passes -fno-discard-value-names -S -emit-llvm %s -o %t.ll
// RUN: trueline opt -Og -verify-each -audit -S %t.ll | FileCheck %s
// RUN: trueline opt -O2 -S %t.ll | not grep fake.use

int get(void);
void stop(void);
_Noreturn void fail(void);

// CHECK-LABEL: @scopes(
// CHECK: %[[INNER:.*]] = call i32 @get()
// CHECK: call void @stop()
// CHECK: @llvm.fake.use(i32 %[[INNER]])
// CHECK: call void @stop()
// CHECK-NOT: @llvm.fake.use(i32 %[[INNER]])
// CHECK: @llvm.fake.use(i32 %unused)
void scopes(int unused) {
  {
    int inner = get();
    stop();
  }
  stop();
}

// CHECK-LABEL: @overwritten(
// CHECK: %[[FIRST:.*]] = call i32 @get()
// CHECK: call i32 @get()
// CHECK: @llvm.fake.use(i32 %[[FIRST]])
int overwritten(void) {
  int x = get();
  x = get();
  return x;
}

// CHECK-LABEL: @never_returns(
// CHECK: call void @fail()
// CHECK-DAG: @llvm.fake.use(i64 %a)
// CHECK-DAG: @llvm.fake.use(i64 %b)
// CHECK: unreachable
void never_returns(long a, long b) {
  struct { long a, b, more[4]; } large = {a, b};
  fail();
}

// CHECK-LABEL: @forever(
// CHECK: call void @stop()
// CHECK: @llvm.fake.use(i32 %x)
void forever(int x) {
  for (;;) stop();
}

// CHECK-LABEL: @pointed_at(
// CHECK: %x = alloca
// CHECK: #dbg_value(ptr %x,
// CHECK: store i32 2, ptr %x
int pointed_at(void) {
  int x = 1;
  int *p = &x;
  *p = 2;
  return x;
}
