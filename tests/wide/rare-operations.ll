; The operations that `devtools operations` does not generate.
; RUN: trueline run -O0 %s -lm -latomic | FileCheck %s
; RUN: trueline run -O2 %s -lm -latomic | FileCheck %s

@format = constant [13 x i8] c"%d %d %d %d\0A\00"
@table = global [8 x i32] [i32 10, i32 11, i32 12, i32 13, i32 14, i32 15, i32 16, i32 17], align 16

declare i32 @printf(ptr, ...)

define void @show(<4 x i32> %lanes) noinline {
  %a = extractelement <4 x i32> %lanes, i32 0
  %b = extractelement <4 x i32> %lanes, i32 1
  %c = extractelement <4 x i32> %lanes, i32 2
  %d = extractelement <4 x i32> %lanes, i32 3
  call i32 (ptr, ...) @printf(ptr @format, i32 %a, i32 %b, i32 %c, i32 %d)
  ret void
}

define void @show_one(i32 %value) noinline {
  %lanes = insertelement <4 x i32> zeroinitializer, i32 %value, i32 0
  call void @show(<4 x i32> %lanes)
  ret void
}

define void @lanes(<4 x i32> %a, <4 x i32> %b, <4 x i1> %mask, i32 %six) noinline {
  ; CHECK: 2 3 4 -5
  %left = call <4 x i32> @llvm.vector.splice.left(<4 x i32> %a, <4 x i32> %b, i32 1)
  call void @show(<4 x i32> %left)
  ; CHECK-NEXT: 4 -5 6 7
  %right = call <4 x i32> @llvm.vector.splice.right(<4 x i32> %a, <4 x i32> %b, i32 1)
  call void @show(<4 x i32> %right)
  ; CHECK-NEXT: 3 7 4 8
  %woven = call <8 x i32> @llvm.vector.interleave2(<4 x i32> %a, <4 x i32> %b)
  %upper = call <4 x i32> @llvm.vector.extract(<8 x i32> %woven, i64 4)
  call void @show(<4 x i32> %upper)
  ; CHECK-NEXT: 8 7 6 -5
  %both = call { <4 x i32>, <4 x i32> } @llvm.vector.deinterleave2(<8 x i32> %woven)
  %odd = extractvalue { <4 x i32>, <4 x i32> } %both, 1
  %reversed = call <4 x i32> @llvm.vector.reverse(<4 x i32> %odd)
  call void @show(<4 x i32> %reversed)
  ; CHECK-NEXT: 0 1 2 -1
  %active = call <4 x i1> @llvm.get.active.lane.mask(i32 %six, i32 9)
  %steps = call <4 x i32> @llvm.stepvector()
  %some = select <4 x i1> %active, <4 x i32> %steps, <4 x i32> splat (i32 -1)
  call void @show(<4 x i32> %some)
  ; CHECK-NEXT: 1 0 0 0
  %first = call i32 @llvm.experimental.cttz.elts(<4 x i1> %mask, i1 false)
  call void @show_one(i32 %first)
  ; CHECK-NEXT: 3 0 0 0
  %last = call i32 @llvm.experimental.vector.extract.last.active(<4 x i32> %a, <4 x i1> %mask, i32 0)
  call void @show_one(i32 %last)
  ret void
}

define void @memory(<4 x i32> %a, <4 x i1> %mask) noinline {
  ; CHECK-NEXT: 1 12 13 4
  %addresses = getelementptr i32, ptr @table, <4 x i32> %a
  %guarded = select <4 x i1> %mask, <4 x ptr> %addresses, <4 x ptr> zeroinitializer
  %gathered = call <4 x i32> @llvm.masked.gather(<4 x ptr> align 4 %guarded, <4 x i1> %mask, <4 x i32> %a)
  call void @show(<4 x i32> %gathered)
  ; CHECK-NEXT: 1 10 11 4
  %expanded = call <4 x i32> @llvm.masked.expandload(ptr @table, <4 x i1> %mask, <4 x i32> %a)
  call void @show(<4 x i32> %expanded)
  ; CHECK-NEXT: 2 3 10 11
  call void @llvm.masked.compressstore(<4 x i32> %a, ptr @table, <4 x i1> %mask)
  call void @llvm.masked.scatter(<4 x i32> %expanded, <4 x ptr> align 4 %guarded, <4 x i1> %mask)
  %stored = load <4 x i32>, ptr @table
  call void @show(<4 x i32> %stored)
  ; CHECK-NEXT: 2 2 3 11
  call void @llvm.masked.store(<4 x i32> %a, ptr align 4 @table, <4 x i1> %mask)
  %merged = load <4 x i32>, ptr @table
  call void @show(<4 x i32> %merged)
  ; A misaligned update goes through libatomic.
  ; CHECK-NEXT: 2 2 7 11
  %second = getelementptr i32, ptr @table, i32 1
  atomicrmw or ptr %second, i64 u0x400000000 seq_cst, align 4
  %updated = load <4 x i32>, ptr @table
  call void @show(<4 x i32> %updated)
  ret void
}

define void @arithmetic(<4 x i32> %a, <4 x i32> %b) noinline {
  ; CHECK-NEXT: -3 6 10 16
  %product = call <4 x i32> @llvm.smul.fix(<4 x i32> %a, <4 x i32> %b, i32 1)
  call void @show(<4 x i32> %product)
  ; CHECK-NEXT: -2147483648 1610612736 1252698794 1073741824
  %quotient = call <4 x i32> @llvm.sdiv.fix.sat(<4 x i32> %b, <4 x i32> %a, i32 29)
  call void @show(<4 x i32> %quotient)
  ; CHECK-NEXT: -5 12 9 32
  %carry_less = call <4 x i32> @llvm.clmul(<4 x i32> %a, <4 x i32> %b)
  call void @show(<4 x i32> %carry_less)
  ; bfloat has 8 bits, so 257 ties down to 256, and 259 up to 260.
  ; CHECK-NEXT: 256 258 260 260
  %small = sitofp <4 x i32> %a to <4 x bfloat>
  %sum = fadd <4 x bfloat> %small, splat (bfloat 256.0)
  %rounded = fptosi <4 x bfloat> %sum to <4 x i32>
  call void @show(<4 x i32> %rounded)
  ; CHECK-NEXT: 3 3 3 4
  %floats = sitofp <4 x i32> %b to <4 x float>
  %parts = call { <4 x float>, <4 x i32> } @llvm.frexp(<4 x float> %floats)
  %exponents = extractvalue { <4 x float>, <4 x i32> } %parts, 1
  call void @show(<4 x i32> %exponents)
  ; CHECK-NEXT: -10 24 56 128
  %scaled = call <4 x float> @llvm.ldexp(<4 x float> %floats, <4 x i32> %a)
  %whole = call <4 x i32> @llvm.lrint(<4 x float> %scaled)
  call void @show(<4 x i32> %whole)
  ; CHECK-NEXT: 1 0 0 0
  %mode = call i32 @llvm.get.rounding()
  call void @show_one(i32 %mode)
  ret void
}

define i32 @main() {
  %a = freeze <4 x i32> <i32 1, i32 2, i32 3, i32 4>
  %b = freeze <4 x i32> <i32 -5, i32 6, i32 7, i32 8>
  %mask = freeze <4 x i1> <i1 0, i1 1, i1 1, i1 0>
  call void @lanes(<4 x i32> %a, <4 x i32> %b, <4 x i1> %mask, i32 6)
  call void @memory(<4 x i32> %a, <4 x i1> %mask)
  call void @arithmetic(<4 x i32> %a, <4 x i32> %b)
  ret i32 0
}
