// Assembly says where variables are, and assembles to DWARF that is still valid.
// RUN: trueline cc -O2 -g -S %s -o %t.s
// RUN: FileCheck %s < %t.s
// RUN: as %t.s -o %t.o
// RUN: llvm-dwarfdump-22 --verify %t.o
void use(void *);

int run(int count) {
  char buffer[32];
  int limit = 12;
  int next = count + 4;
  use(buffer);
  return count;
}

// CHECK-LABEL: run:
// CHECK-DAG: #DEBUG_VALUE: count <- %rdi
// CHECK-DAG: #DEBUG_VALUE: buffer <- [cfa-{{[0-9]+}}]
// CHECK-DAG: #DEBUG_VALUE: limit <- 12
// CHECK-DAG: #DEBUG_VALUE: next <- %r{{[a-z0-9]+}} 4 plus
