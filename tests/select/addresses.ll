; Addressing modes, and loads and stores that become operands.
; RUN: trueline llc -O2 -relocation-model=static %s -o - | FileCheck %s

@table = internal global [64 x i32] zeroinitializer
@elsewhere = external global i32
@own = internal thread_local global i32 0

; CHECK-LABEL: field_of_element:
; CHECK: mov{{l?}} 12(%rdi,%rsi,8),{{ *}}%eax
; CHECK-NEXT: ret
define i32 @field_of_element(ptr %array, i64 %index) {
  %next = add i64 %index, 1
  %field = getelementptr { i32, i32 }, ptr %array, i64 %next, i32 1
  %value = load i32, ptr %field
  ret i32 %value
}

; CHECK-LABEL: stride_of_24:
; CHECK: lea{{q?}} (%rsi,%rsi,2),{{ *}}[[TRIPLE:%r..]]
; CHECK-NEXT: mov{{q?}} (%rdi,[[TRIPLE]],8),{{ *}}%rax
define i64 @stride_of_24(ptr %array, i64 %index) {
  %element = getelementptr [3 x i64], ptr %array, i64 %index
  %value = load i64, ptr %element
  ret i64 %value
}

; CHECK-LABEL: update:
; CHECK: addl $5,{{ *}}table+8(%rip)
; CHECK-NEXT: ret
define void @update() {
  %old = load i32, ptr getelementptr (i32, ptr @table, i64 2)
  %new = add i32 %old, 5
  store i32 %new, ptr getelementptr (i32, ptr @table, i64 2)
  ret void
}

; The store may change what the load reads, so the load stays before it.
; CHECK-LABEL: load_before_store:
; CHECK: mov{{l?}} (%rdi),
; CHECK: movl $0,{{ *}}(%rsi)
; CHECK-NOT: (%rdi)
; CHECK: ret
define i32 @load_before_store(ptr %from, ptr %to, i32 %addend) {
  %value = load i32, ptr %from
  store i32 0, ptr %to
  %sum = add i32 %addend, %value
  ret i32 %sum
}

; A volatile access keeps its width.
; CHECK-LABEL: volatile_flag:
; CHECK: mov{{l?}} (%rdi),
define i1 @volatile_flag(ptr %register) {
  %value = load volatile i32, ptr %register
  %flag = and i32 %value, 256
  %is_set = icmp ne i32 %flag, 0
  ret i1 %is_set
}

; CHECK-LABEL: plain_flag:
; CHECK: testb $1,{{ *}}1(%rdi)
define i1 @plain_flag(ptr %word) {
  %value = load i32, ptr %word
  %flag = and i32 %value, 256
  %is_set = icmp ne i32 %flag, 0
  ret i1 %is_set
}

; CHECK-LABEL: symbols:
; CHECK-DAG: elsewhere@{{GOTPCREL|gotpcrel}}(%rip)
; CHECK-DAG: own@{{TPOFF|tpoff}}
; CHECK-DAG: %gs:{{\(%rdi\)}}
define void @symbols(ptr addrspace(256) %in_segment) {
  %value = load i32, ptr @elsewhere
  store i32 %value, ptr @own
  store i32 %value, ptr addrspace(256) %in_segment
  ret void
}
