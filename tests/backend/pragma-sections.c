// `#pragma clang section` names a section for each kind of variable.
// RUN: trueline cc -O2 -fPIC -c %s -o %t.o && llvm-objdump -t %t.o | FileCheck %s
#pragma clang section bss = "zeros" data = "written" rodata = "fixed" relro = "relocated"
int zero;                          // CHECK-DAG: zeros {{.*}} zero{{$}}
int one = 1;                       // CHECK-DAG: written {{.*}} one{{$}}
const int two = 2;                 // CHECK-DAG: fixed {{.*}} two{{$}}
int *const pointer = &one;         // CHECK-DAG: relocated {{.*}} pointer{{$}}
_Thread_local int per_thread = 3;  // CHECK-DAG: .tdata {{.*}} per_thread{{$}}
