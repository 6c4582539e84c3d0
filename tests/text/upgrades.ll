; Older forms become today's as they are read.
; RUN: trueline opt -S %s -o %t.ll && FileCheck %s < %t.ll
; RUN: opt -passes=verify -disable-output %t.ll 2>&1 | count 0

declare void @llvm.lifetime.start.p0i8(i64, i8* nocapture)
declare void @llvm.memcpy.p0i8.p0i8.i64(i8*, i8*, i64, i32, i1)
declare void @llvm.memset.p0i8.i32(i8*, i8, i32, i32, i1)
declare i32 @llvm.ctlz.i32(i32)
declare i64 @llvm.objectsize.i64(i8*, i1)
declare <2 x i8> @llvm.masked.load.v2i8.p0(ptr, i32, <2 x i1>, <2 x i8>)
declare i8 @llvm.experimental.vector.reduce.add.v2i8(<2 x i8>)

; CHECK-LABEL: define void @intrinsics
define void @intrinsics(i8* %p, <2 x i1> %mask) {
  %slot = alloca i32
  %bytes = bitcast i32* %slot to i8*
  ; CHECK: call void @llvm.lifetime.start.p0(ptr %slot)
  call void @llvm.lifetime.start.p0i8(i64 4, i8* %bytes)
  call void @llvm.lifetime.start.p0i8(i64 4, i8* %p)
  ; CHECK-NEXT: call void @llvm.memcpy.p0.p0.i64(ptr align 4 %bytes, ptr align 4 %p, i64 4, i1 true)
  call void @llvm.memcpy.p0i8.p0i8.i64(i8* %bytes, i8* %p, i64 4, i32 4, i1 true)
  ; CHECK-NEXT: call void @llvm.memset.p0.i32(ptr %p, i8 1, i32 2, i1 false)
  call void @llvm.memset.p0i8.i32(i8* %p, i8 1, i32 2, i32 0, i1 false)
  ; CHECK-NEXT: call i32 @llvm.ctlz.i32(i32 0, i1 false)
  call i32 @llvm.ctlz.i32(i32 0)
  ; CHECK-NEXT: call i64 @llvm.objectsize.i64.p0(ptr %p, i1 true, i1 false, i1 false)
  call i64 @llvm.objectsize.i64(i8* %p, i1 true)
  ; CHECK-NEXT: call <2 x i8> @llvm.masked.load.v2i8.p0(ptr align 2 %p, <2 x i1> %mask, <2 x i8> poison)
  %lanes = call <2 x i8> @llvm.masked.load.v2i8.p0(ptr %p, i32 2, <2 x i1> %mask, <2 x i8> poison)
  ; CHECK-NEXT: call i8 @llvm.vector.reduce.add.v2i8(<2 x i8> %lanes)
  call i8 @llvm.experimental.vector.reduce.add.v2i8(<2 x i8> %lanes)
  ; CHECK-NEXT: store i8 0, ptr %p, align 1, !tbaa [[TAG:![0-9]+]]
  store i8 0, i8* %p, !tbaa !{!"char", !{!"root"}}
  ret void
}

; CHECK-LABEL: define void @undeclared
define void @undeclared() {
  ; CHECK-NEXT: call i8 @[[NARROW:llvm.ctpop.i8[.i0-9]*]](i8 1)
  call i8 @llvm.ctpop(i8 1)
  ; CHECK-NEXT: call i64 @[[WIDE:llvm.ctpop.i64[.i0-9]*]](i64 1)
  call i64 @llvm.ctpop(i64 1)
  ret void
}

; CHECK-LABEL: define void @variables
define void @variables(i32 %x, ptr %p) !dbg !3 {
  ; CHECK-NEXT: #dbg_value(i32 %x, [[X:![0-9]+]], !DIExpression(),
  call void @llvm.dbg.value(metadata i32 %x, i64 0, metadata !4, metadata !DIExpression()), !dbg !5
  ; CHECK-NEXT: #dbg_value(!DIArgList(i32 %x), [[X]], !DIExpression(DW_OP_LLVM_arg, 0),
  tail call void @llvm.dbg.value(metadata !DIArgList(i32 %x), metadata !4, metadata !DIExpression(DW_OP_LLVM_arg, 0)), !dbg !5
  ; CHECK-NEXT: #dbg_value(ptr %p, [[X]], !DIExpression(DW_OP_deref, DW_OP_LLVM_fragment, 0, 8),
  call void @llvm.dbg.addr(metadata ptr %p, metadata !4, metadata !DIExpression(DW_OP_LLVM_fragment, 0, 8)), !dbg !5
  ; CHECK-NEXT: ret void
  ret void
}

; CHECK-DAG: declare i8 @[[NARROW]](i8)
; CHECK-DAG: declare i64 @[[WIDE]](i64)
; CHECK: [[TAG]] = !{[[CHAR:![0-9]+]], [[CHAR]], i64 0}

!llvm.module.flags = !{!0}
!llvm.dbg.cu = !{!1}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_C, file: !2)
!2 = !DIFile(filename: "old.c", directory: "")
!3 = distinct !DISubprogram(name: "variables", unit: !1)
!4 = !DILocalVariable(name: "x", scope: !3, type: !DIBasicType(name: "int", size: 32))
!5 = !DILocation(line: 1, scope: !3)
