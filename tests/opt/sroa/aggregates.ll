; RUN: trueline opt -passes=sroa,dce -verify-each -S %s | FileCheck %s

target datalayout = "e-m:e-i64:64-i128:128-f80:128-n8:16:32:64-S128"

; CHECK-LABEL: @copied(
; CHECK-NEXT: %[[AT:.*]] = getelementptr inbounds i8, ptr %from, i64 8
; CHECK-NEXT: %[[P:.*]] = load ptr, ptr %[[AT]], align 8
; CHECK-NEXT: ret ptr %[[P]]
define ptr @copied(ptr %from) {
  %a = alloca { i64, ptr }
  %b = alloca { i64, ptr }
  call void @llvm.memcpy.p0.p0.i64(ptr %a, ptr align 8 %from, i64 16, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %b, ptr %a, i64 16, i1 false)
  %field = getelementptr i8, ptr %b, i64 8
  %p = load ptr, ptr %field
  ret ptr %p
}

; CHECK-LABEL: @coerced(
; CHECK-NEXT: %[[LOW:.*]] = zext i32 %x to i64
; CHECK-NEXT: %[[BITS:.*]] = bitcast float %y to i32
; CHECK-NEXT: %[[WIDE:.*]] = zext i32 %[[BITS]] to i64
; CHECK-NEXT: %[[HIGH:.*]] = shl i64 %[[WIDE]], 32
; CHECK-NEXT: or i64 %[[LOW]], %[[HIGH]]
define i64 @coerced(i32 %x, float %y) {
  %pair = alloca { i32, float }
  store i32 %x, ptr %pair
  %second = getelementptr { i32, float }, ptr %pair, i32 0, i32 1
  store float %y, ptr %second
  %both = load i64, ptr %pair
  ret i64 %both
}

; CHECK-LABEL: @byte_of_double(
; CHECK-NEXT: %[[BITS:.*]] = bitcast double %d to i64
; CHECK-NEXT: %[[TOP:.*]] = lshr i64 %[[BITS]], 56
; CHECK-NEXT: trunc i64 %[[TOP]] to i8
define i8 @byte_of_double(double %d) {
  %u = alloca { double }
  store double %d, ptr %u
  %last = getelementptr i8, ptr %u, i64 7
  %byte = load i8, ptr %last
  ret i8 %byte
}

; CHECK-LABEL: @lane(
; CHECK-NEXT: insertelement <4 x float> %v, float %x, i64 2
define <4 x float> @lane(<4 x float> %v, float %x) {
  %u = alloca <4 x float>
  store <4 x float> %v, ptr %u
  %third = getelementptr float, ptr %u, i64 2
  store float %x, ptr %third
  %result = load <4 x float>, ptr %u
  ret <4 x float> %result
}

; CHECK-LABEL: @filled(
; CHECK-NEXT: insertvalue {{.*}}, i16 257, 0
; CHECK-NEXT: insertvalue {{.*}}, ptr null, 1
define { i16, ptr } @filled() {
  %s = alloca { i16, ptr }
  call void @llvm.memset.p0.i64(ptr %s, i8 0, i64 16, i1 false)
  call void @llvm.memset.p0.i64(ptr %s, i8 1, i64 2, i1 false)
  %whole = load { i16, ptr }, ptr %s
  ret { i16, ptr } %whole
}

; The long stretch that is only copied stays in memory, on its own.
; CHECK-LABEL: @partly(
; CHECK-NEXT: alloca [200 x i8]
; CHECK: @llvm.memcpy{{.*}} i64 200
; CHECK: store i32 9, ptr %to
; CHECK: @llvm.memcpy{{.*}} i64 200
define void @partly(ptr %to, ptr %from) {
  %s = alloca { i32, [200 x i8] }
  call void @llvm.memcpy.p0.p0.i64(ptr %s, ptr %from, i64 204, i1 false)
  store i32 9, ptr %s
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %s, i64 204, i1 false)
  ret void
}

; CHECK-LABEL: @overlapping(
; CHECK-NEXT: alloca
define i8 @overlapping(i64 %x) {
  %s = alloca [8 x i8]
  store i64 %x, ptr %s
  %second = getelementptr i8, ptr %s, i64 1
  call void @llvm.memmove.p0.p0.i64(ptr %s, ptr %second, i64 7, i1 false)
  %first = load i8, ptr %s
  ret i8 %first
}
