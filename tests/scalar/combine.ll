; RUN: trueline opt -passes=combine -S %s | FileCheck %s

target datalayout = "e-m:e-i64:64-i128:128-n8:16:32:64-S128"
%pair = type { i32, [4 x i32] }

; CHECK-LABEL: @constants_meet(
; CHECK-NEXT: [[R:%.*]] = add nsw i32 %x, 2
; CHECK-NEXT: ret i32 [[R]]
define i32 @constants_meet(i32 %x) {
  %a = add nsw i32 5, %x
  %b = sub nsw i32 %a, 3
  ret i32 %b
}

; CHECK-LABEL: @range_test(
; CHECK-NEXT: [[A:%.*]] = add i8 %c, -48
; CHECK-NEXT: icmp ult i8 [[A]], 10
define i1 @range_test(i8 %c) {
  %wide = zext i8 %c to i32
  %low = icmp sge i32 %wide, 48
  %high = icmp sle i32 %wide, 57
  %both = select i1 %low, i1 %high, i1 false
  ret i1 %both
}

; The second operand may be poison when the first decides.
; CHECK-LABEL: @short_circuit_stays(
; CHECK-NEXT: select i1 %a, i1 %b, i1 false
define i1 @short_circuit_stays(i1 %a, i1 %b) {
  %both = select i1 %a, i1 %b, i1 false
  ret i1 %both
}

; CHECK-LABEL: @minimum(
; CHECK-NEXT: call i32 @llvm.smin.i32(i32 %x, i32 4)
define i32 @minimum(i32 %x) {
  %small = icmp sle i32 %x, 4
  %r = select i1 %small, i32 %x, i32 4
  ret i32 %r
}

; CHECK-LABEL: @rotation(
; CHECK-NEXT: call i32 @llvm.fshl.i32(i32 %x, i32 %x, i32 %n)
define i32 @rotation(i32 %x, i32 %n) {
  %rest = sub i32 32, %n
  %up = shl i32 %x, %n
  %down = lshr i32 %x, %rest
  %r = or i32 %up, %down
  ret i32 %r
}

; CHECK-LABEL: @big_endian_word(
; CHECK-NEXT: [[W:%.*]] = load i16, ptr %p, align 1
; CHECK-NEXT: call i16 @llvm.bswap.i16(i16 [[W]])
define i32 @big_endian_word(ptr %p) {
  %q = getelementptr i8, ptr %p, i64 1
  %a = load i8, ptr %p
  %b = load i8, ptr %q
  %x = zext i8 %a to i32
  %y = zext i8 %b to i32
  %high = shl i32 %x, 8
  %r = or i32 %high, %y
  ret i32 %r
}

; CHECK-LABEL: @address(
; CHECK-NEXT: [[F:%.*]] = getelementptr inbounds i8, ptr %p, i64 4
; CHECK-NEXT: [[I:%.*]] = sext i32 %i to i64
; CHECK-NEXT: [[E:%.*]] = getelementptr i32, ptr [[F]], i64 [[I]]
; CHECK-NEXT: getelementptr i8, ptr [[E]], i64 8
define ptr @address(ptr %p, i32 %i) {
  %j = add nsw i32 %i, 2
  %r = getelementptr inbounds %pair, ptr %p, i32 0, i32 1, i32 %j
  ret ptr %r
}

; CHECK-LABEL: @word_copy(
; CHECK-NEXT: [[W:%.*]] = load i32, ptr %q, align 1
; CHECK-NEXT: store i32 [[W]], ptr %p, align 1
; CHECK-NEXT: call void @llvm.memcpy{{.*}} i1 true)
define void @word_copy(ptr %p, ptr %q) {
  call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr %q, i64 4, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr %q, i64 4, i1 true)
  ret void
}

; CHECK-LABEL: @reciprocal(
; CHECK-NEXT: [[A:%.*]] = fmul double %x, 2.500000e-01
; CHECK-NEXT: fdiv double [[A]], 3.0
define double @reciprocal(double %x) {
  %a = fdiv double %x, 4.0
  %b = fdiv double %a, 3.0
  ret double %b
}

; CHECK-LABEL: @reinterpreted(
; CHECK-NEXT: [[F:%.*]] = load double, ptr %p
; CHECK-NEXT: ret double [[F]]
define double @reinterpreted(ptr %p) {
  %bits = load i64, ptr %p
  %r = bitcast i64 %bits to double
  ret double %r
}

; CHECK-LABEL: @boolean_of_constants(
; CHECK: join:
; CHECK-NEXT: phi
; CHECK-NOT: phi
define i1 @boolean_of_constants(i1 %c, ptr %p) {
entry:
  br i1 %c, label %other, label %join
other:
  br label %join
join:
  %byte = phi i8 [ 0, %entry ], [ 1, %other ]
  %a = trunc i8 %byte to i1
  %b = trunc i8 %byte to i1
  store i1 %a, ptr %p
  ret i1 %b
}
