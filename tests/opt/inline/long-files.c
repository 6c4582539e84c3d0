// gdb 13 cannot show the caller's line for a call that is inlined past line 65,535.
// RUN: clang -O2 -g -Xclang -disable-llvm-passes -S -emit-llvm %s -o %t.ll
// RUN: trueline opt -Og -S %t.ll | FileCheck %s --check-prefix=FAR
// RUN: trueline opt -passes=sroa,inline -S %t.ll | FileCheck %s --check-prefix=SMALL

// Where lines may not be looked at, the size of the module stands in for them.
// RUN: { cat %t.ll; echo 'define void @bulk() {'; seq 32000 | sed 's/.*/call void @other()/'; \
// RUN:   echo 'ret void } declare void @other()'; } > %t.large.ll
// RUN: trueline opt -passes=sroa,inline -S %t.large.ll | FileCheck %s --check-prefix=LARGE

int work(int);
int leaf(int x) { return x + 1; }
int wrapper(int x) { return work(x); }
static inline int hinted(int x) { return work(x); }

// SMALL-LABEL: @near(
// SMALL-NOT: {{call.*@(leaf|wrapper|hinted)}}
// LARGE-LABEL: @near(
// LARGE-NOT: {{call.*@(leaf|hinted)}}
// LARGE: call i32 @wrapper(
// LARGE-NOT: {{call.*@(leaf|hinted)}}
// LARGE: ret
// FAR-LABEL: @near(
// FAR-NOT: @wrapper
// FAR-LABEL: @far(
// FAR: call i32 @wrapper(
int near(int x) { return leaf(wrapper(hinted(x))); }

#line 70000
int far(int x) { return wrapper(x); }
