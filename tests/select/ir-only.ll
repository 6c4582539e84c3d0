; Constructs that clang does not make from C. Each check that fails ends the program with its own number.
; RUN: for level in -O0 -O2; do trueline llc $level -filetype=obj %s -o %t.o; cc %t.o -o %t; %t; done

@words = global [4 x i64] [i64 1, i64 2, i64 3, i64 4]
declare void @exit(i32)

define void @expect(i32 %number, i1 %holds) {
  br i1 %holds, label %good, label %bad
good:
  ret void
bad:
  call void @exit(i32 %number)
  unreachable
}

; Too many parts for the result registers, and more than the argument registers hold.
%Large = type { i8, [3 x i64], double, x86_fp80, i128, { }, i24 }
define %Large @changed(i64 %a, i64 %b, i64 %c, %Large %large) {
  %old = extractvalue %Large %large, 1, 2
  %new = add i64 %old, %c
  %result = insertvalue %Large %large, i64 %new, 1, 0
  ret %Large %result
}

define { x86_fp80, i32, x86_fp80 } @two_long_doubles(x86_fp80 %x) {
  %negated = fneg x86_fp80 %x
  %first = insertvalue { x86_fp80, i32, x86_fp80 } { x86_fp80 poison, i32 7, x86_fp80 poison }, x86_fp80 %x, 0
  %both = insertvalue { x86_fp80, i32, x86_fp80 } %first, x86_fp80 %negated, 2
  ret { x86_fp80, i32, x86_fp80 } %both
}

; Sums `count` pairs of an integer and a double, which run out of registers at different times.
define double @sum(i32 %count, ...) {
entry:
  %list = alloca [3 x i64]
  call void @llvm.va_start(ptr %list)
  br label %loop
loop:
  %left = phi i32 [ %count, %entry ], [ %fewer, %loop ]
  %total = phi double [ 0.0, %entry ], [ %next, %loop ]
  %integer = va_arg ptr %list, i32
  %float = va_arg ptr %list, double
  %converted = sitofp i32 %integer to double
  %product = fmul double %converted, %float
  %next = fadd double %total, %product
  %fewer = sub i32 %left, 1
  %is_done = icmp eq i32 %fewer, 0
  br i1 %is_done, label %end, label %loop
end:
  ret double %next
}

define double @forwards(i32 %count, ...) {
  %result = musttail call double (i32, ...) @sum(i32 %count, ...)
  ret double %result
}

; Rotates its stack arguments ten million times, which must take no stack.
define i64 @rotates(i64 %n, i64 %r1, i64 %r2, i64 %r3, i64 %r4, i64 %r5, i64 %a, i64 %b, i64 %c) {
  %is_done = icmp eq i64 %n, 0
  br i1 %is_done, label %end, label %again
again:
  %fewer = sub i64 %n, 1
  %result = musttail call i64 @rotates(i64 %fewer, i64 0, i64 0, i64 0, i64 0, i64 0, i64 %b, i64 %c, i64 %a)
  ret i64 %result
end:
  ret i64 %a
}

define i32 @two_indirect_jumps(ptr %first) {
entry:
  indirectbr ptr %first, [label %one, label %two]
one:
  indirectbr ptr blockaddress(@two_indirect_jumps, %two), [label %one, label %two]
two:
  %from = phi i32 [ 1, %entry ], [ 2, %one ]
  ret i32 %from
}
@labels = global [2 x ptr] [ptr blockaddress(@two_indirect_jumps, %one), ptr blockaddress(@two_indirect_jumps, %two)]

define i32 @main() {
  %large = call %Large @changed(i64 0, i64 0, i64 5, %Large { i8 1, [3 x i64] [i64 2, i64 3, i64 4], double 0.5,
    x86_fp80 0xK4000C000000000000000, i128 18446744073709551617, { } zeroinitializer, i24 -2 })
  %sum = extractvalue %Large %large, 1, 0
  %is_9 = icmp eq i64 %sum, 9
  call void @expect(i32 1, i1 %is_9)
  %wide = extractvalue %Large %large, 4
  %is_wide = icmp eq i128 %wide, 18446744073709551617
  call void @expect(i32 2, i1 %is_wide)
  %odd = extractvalue %Large %large, 6
  %is_negative = icmp slt i24 %odd, -1
  call void @expect(i32 3, i1 %is_negative)

  %three = extractvalue %Large %large, 3
  %pair = call { x86_fp80, i32, x86_fp80 } @two_long_doubles(x86_fp80 %three)
  %plus = extractvalue { x86_fp80, i32, x86_fp80 } %pair, 0
  %minus = extractvalue { x86_fp80, i32, x86_fp80 } %pair, 2
  %difference = fsub x86_fp80 %plus, %minus
  %six = fptoui x86_fp80 %difference to i64
  %is_6 = icmp eq i64 %six, 6
  call void @expect(i32 4, i1 %is_6)

  %total = call double (i32, ...) @forwards(i32 10, i32 1, double 1.0, i32 2, double 2.0, i32 3, double 3.0,
    i32 4, double 4.0, i32 5, double 5.0, i32 6, double 6.0, i32 7, double 7.0, i32 8, double 8.0,
    i32 9, double 9.0, i32 10, double 10.0)
  %is_385 = fcmp oeq double %total, 385.0
  call void @expect(i32 5, i1 %is_385)

  %rotated = call i64 @rotates(i64 10000000, i64 0, i64 0, i64 0, i64 0, i64 0, i64 11, i64 22, i64 33)
  %is_22 = icmp eq i64 %rotated, 22
  call void @expect(i32 6, i1 %is_22)

  %label = load ptr, ptr @labels
  %from = call i32 @two_indirect_jumps(ptr %label)
  %is_2 = icmp eq i32 %from, 2
  call void @expect(i32 7, i1 %is_2)

  %distance = extractvalue { i32, ptr } { i32 trunc (i64 sub (i64 ptrtoint (ptr getelementptr (i64, ptr @words, i64 3) to i64),
    i64 ptrtoint (ptr @words to i64)) to i32), ptr @words }, 0
  %is_24 = icmp eq i32 %distance, 24
  call void @expect(i32 8, i1 %is_24)
  ret i32 0
}
