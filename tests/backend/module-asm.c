// Module-level assembly defines code and data that C uses, and uses what C defines.
// RUN: trueline run %s | FileCheck %s
// RUN: trueline cc -S %s -o text.s && cc text.s -o main && ./main | FileCheck %s
// RUN: not trueline cc -c -DBAD %s -o bad.o 2>&1 | FileCheck %s --check-prefix=BAD
// CHECK: 110 a;"b" #c 9 3 42
// BAD: module-level assembly `.macro twice`: the directive is not supported
#include <stdio.h>

int factor = 2;
int scale(int n) { return n * factor; }

__asm__(".set FIRST, 0\n"
        ".globl scaled_sum; .type scaled_sum, @function\n"
        "scaled_sum: .cfi_startproc\n"
        "  push %rbx; .cfi_adjust_cfa_offset 8; .cfi_rel_offset %rbx, 0\n"
        "  mov $FIRST, %ebx\n"
        "1: add %edi, %ebx  # counts down\n"
        "  dec %edi; jz .Ldone; jmp 1b\n"
        ".Ldone: mov %ebx, %edi; call scale@PLT\n"
        "  pop %rbx; .cfi_def_cfa_offset 8\n"
        "  ret; .cfi_endproc\n"
        ".size scaled_sum, . - scaled_sum\n"
        ".pushsection .data.rel.ro, \"aw\", @progbits\n"
        "message: .asciz \"a;\\\"b\\042 #c\"\n"
        "message_end: .balign 8\n"
        "facts: .quad message_end - message - 1 + 1, factor\n"
        ".popsection\n"
        ".intel_syntax noprefix\n"
        "answer: mov eax, 40; add eax, dword ptr [rip + factor]; ret\n"
        ".att_syntax\n");

#ifdef BAD
__asm__(".macro twice\n.endm");
#endif

int scaled_sum(int), answer(void);
extern char message[];
extern struct { long size; int *factor; } facts;

int main(void) { printf("%d %s %ld %d %d\n", scaled_sum(10), message, facts.size, *facts.factor + 1, answer()); }
