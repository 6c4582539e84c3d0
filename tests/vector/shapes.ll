; The common idioms get their one instruction.
; RUN: trueline llc -O2 %s -o - | FileCheck %s

; CHECK-LABEL: unsigned_dword_product:
; CHECK-NOT: pand
; CHECK: pmuludq
; CHECK-NEXT: ret
define <2 x i64> @unsigned_dword_product(<2 x i64> %a, <2 x i64> %b) {
  %x = and <2 x i64> %a, splat (i64 4294967295)
  %y = and <2 x i64> %b, splat (i64 4294967295)
  %product = mul <2 x i64> %x, %y
  ret <2 x i64> %product
}

; CHECK-LABEL: and_not:
; CHECK: pandn
; CHECK-NEXT: ret
define <2 x i64> @and_not(<2 x i64> %a, <2 x i64> %b) {
  %not = xor <2 x i64> %a, splat (i64 -1)
  %result = and <2 x i64> %not, %b
  ret <2 x i64> %result
}

; CHECK-LABEL: divide_words:
; CHECK-NOT: {{div[wl]}}
; CHECK: pmulhuw
; CHECK-NOT: {{div[wl]}}
; CHECK: ret
define <8 x i16> @divide_words(<8 x i16> %a) {
  %quotient = udiv <8 x i16> %a, splat (i16 7)
  ret <8 x i16> %quotient
}

; A mask is used at the width at which it comes about.
; CHECK-LABEL: choose_dwords:
; CHECK: vpcmpgtd %ymm
; CHECK-NEXT: vblendvps %ymm
define <8 x i32> @choose_dwords(<8 x i32> %a, <8 x i32> %b, <8 x i32> %c) #0 {
  %greater = icmp sgt <8 x i32> %a, %b
  %result = select <8 x i1> %greater, <8 x i32> %c, <8 x i32> %a
  ret <8 x i32> %result
}

; CHECK-LABEL: find_byte:
; CHECK: movd
; CHECK: punpcklbw
; CHECK-NEXT: pshuflw
; CHECK-NEXT: pshufd
; CHECK-NEXT: pcmpeqb
; CHECK-NEXT: pmovmskb
define i16 @find_byte(<16 x i8> %bytes, i8 %byte) {
  %first = insertelement <16 x i8> poison, i8 %byte, i32 0
  %all = shufflevector <16 x i8> %first, <16 x i8> poison, <16 x i32> zeroinitializer
  %equal = icmp eq <16 x i8> %bytes, %all
  %bits = bitcast <16 x i1> %equal to i16
  ret i16 %bits
}

; CHECK-LABEL: interleave_high:
; CHECK: vpunpckhdq %ymm
; CHECK-NEXT: ret
define <8 x i32> @interleave_high(<8 x i32> %a, <8 x i32> %b) #0 {
  %result = shufflevector <8 x i32> %a, <8 x i32> %b, <8 x i32> <i32 2, i32 10, i32 3, i32 11, i32 6, i32 14, i32 7, i32 15>
  ret <8 x i32> %result
}

; CHECK-LABEL: subtract_scaled:
; CHECK: vpbroadcastd (%rdi), %ymm
; CHECK-NEXT: vfnmadd231ps
; CHECK-NEXT: ret
define <8 x float> @subtract_scaled(<8 x float> %sum, <8 x float> %a, ptr %factor) #0 {
  %scalar = load float, ptr %factor
  %first = insertelement <8 x float> poison, float %scalar, i32 0
  %all = shufflevector <8 x float> %first, <8 x float> poison, <8 x i32> zeroinitializer
  %negated = fneg <8 x float> %a
  %result = call <8 x float> @llvm.fma.v8f32(<8 x float> %negated, <8 x float> %all, <8 x float> %sum)
  ret <8 x float> %result
}

attributes #0 = { "target-cpu"="haswell" }
