// Every kind of operand reaches the statement, and every output comes back.
// RUN: trueline run -O0 %s
// RUN: trueline run -O2 %s
// RUN: trueline cc -O2 -S %s -o %t.s && cc %t.s -o %t && %t
#include <assert.h>
#include <string.h>

#define TEST __attribute__((noinline)) static void

typedef int ints __attribute__((vector_size(16)));

volatile long seven = 7, five = 5;
long global = 11;

TEST registers(void) {
    long sum = seven;
    __asm__("add %1, %0" : "+r"(sum) : "r"(five) : "cc");
    assert(sum == 12);

    // Both inputs are one value, and the output is written before the second is read.
    long x = seven, y = x;
    __asm__("shl $4, %0; add %1, %0" : "+&r"(y) : "r"(x));
    assert(y == 119);
    y = x;
    __asm__("shl $4, %0; add %1, %0" : "+&a"(y) : "r"(x));
    assert(y == 119);
    __asm__("mov $1, %0; add %1, %0; add %2, %0" : "=&r"(y) : "r"(seven), "r"(five));
    assert(y == 13);

    unsigned short word = 0x1200 + seven;
    __asm__("xchg %h0, %b0" : "+Q"(word));
    assert(word == 0x0712);

    register long named __asm__("r10") = seven;
    __asm__("lea 1(%%r10), %0" : "=r"(y) : "r"(named));
    assert(y == 8);
}

TEST fixed_registers(void) {
    unsigned long low, high;
    __asm__("mulq %3" : "=a"(low), "=d"(high) : "%0"(-1ul), "rm"(five));
    assert(low == -5ul && high == 4);

    unsigned __int128 product;
    __asm__("mulq %2" : "=A"(product) : "a"(1ul << 63), "r"(seven));
    assert(product == (unsigned __int128)7 << 63);

    char buffer[8] = {0}, *to = buffer;
    const char *from = "copied";
    unsigned long count = 7;
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(count) : : "memory");
    assert(!strcmp(buffer, "copied") && to == buffer + 7 && count == 0);
}

TEST memory(long *pointer) {
    long local = seven, loaded;
    __asm__("addq $3, %0" : "+m"(local));
    __asm__("lock; xadd %0, %1" : "+r"(local), "+m"(*pointer));
    assert(local == 11 && global == 21);
    __asm__("incq %0" : "+rm"(local));
    __asm__("incq %0" : "+g"(*pointer));
    __asm__("mov %1, %0" : "=r"(loaded) : "m"(global));
    assert(local == 12 && loaded == 22);
    __asm__("lea %a1, %0" : "=r"(loaded) : "p"(pointer + 1));
    assert(loaded == (long)(&global + 1));

    // The first word of the thread's block points to itself.
    __asm__("mov %1, %0" : "=r"(loaded) : "m"(*(long __seg_fs *)0));
    assert(loaded == (long)__builtin_thread_pointer());
}

TEST constants(void) {
    long value;
    __asm__("mov %1, %0; shl %2, %0; add $%c3, %0; add $%n3, %0" : "=r"(value) : "i"(-3), "I"(2), "n"(9));
    assert(value == -12);
    __asm__("lea %c1(%%rip), %0" : "=r"(value) : "i"(&global + 2));
    assert(value == (long)(&global + 2));
}

TEST flags(void) {
    _Bool less, equal;
    int carry;
    __asm__("cmp %4, %3" : "=@ccl"(less), "=@cce"(equal), "=@ccc"(carry) : "r"(five), "r"(seven));
    assert(less && !equal && carry == 1);
}

TEST floats(void) {
    double root = seven + 2;
    __asm__("sqrtsd %0, %0" : "+x"(root));
    assert(root == 3);
    __asm__("btc $63, %0" : "+r"(root));
    assert(root == -3);
    ints lanes = {1, 2, 3, seven};
    __asm__("pshufd $0x1b, %0, %0" : "+x"(lanes));
    assert(lanes[0] == 7 && lanes[3] == 1);
}

TEST x87(void) {
    // More rounds than the stack has registers, so that a missing pop shows.
    for (int round = 0; round < 10; round++) {
        long double root = seven + 9, scaled;
        __asm__("fsqrt" : "+t"(root));
        __asm__("fscale" : "=t"(scaled) : "0"(root), "u"((long double)five));
        assert(scaled == 128);
        double logarithm;
        __asm__("fyl2x" : "=t"(logarithm) : "0"(8.0), "u"((double)seven) : "st(1)");
        assert(logarithm == 21);
        long rounded;
        __asm__("fistpll %0" : "=m"(rounded) : "t"(scaled + 0.25L) : "st");
        assert(rounded == 128);
        long double sine, cosine;
        __asm__("fsincos" : "=t"(cosine), "=u"(sine) : "0"(0.0L));
        assert(sine == 0 && cosine == 1);
    }
}

TEST clobbers(void) {
    long a = seven, b = five, c = seven * 2, d = five * 2;
    double e = seven;
    __asm__ volatile("xor %%ebx, %%ebx; xor %%r12d, %%r12d; xor %%r15d, %%r15d; xor %%eax, %%eax; pxor %%xmm0, %%xmm0"
                     : : : "rax", "rbx", "r12", "r15", "xmm0");
    assert(a == 7 && b == 5 && c == 14 && d == 10 && e == 7);
}

TEST labels(void) {
    long count = five, sum = 0;
    __asm__("1: add %1, %0; dec %1; jnz 1b; jmp done%=; ud2; done%=:" : "+r"(sum), "+r"(count));
    assert(sum == 15);

    char *start, *end;
    __asm__("lea (%%rip), %0; .skip 200, 0x90; 1: lea 1b(%%rip), %1; lea 2f(%%rip), %%rax; jmp *%%rax; ud2; 2:"
            : "=r"(start), "=r"(end) : : "rax");
    assert(end - start == 200);
    __asm__("mov global@GOTPCREL(%%rip), %0" : "=r"(start));
    assert(start == (char *)&global);
}

int main(void) {
    registers();
    fixed_registers();
    memory(&global);
    constants();
    flags();
    floats();
    x87();
    clobbers();
    labels();
}
