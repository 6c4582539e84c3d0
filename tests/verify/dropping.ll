; Invalid debug info goes, all of it, and the program stays. A cycle of scopes would hang whoever followed it.
; RUN: trueline opt -S %s -o %t.ll 2> %t.warning
; RUN: FileCheck %s --check-prefix=WARNING < %t.warning
; RUN: FileCheck %s --implicit-check-not=dbg --implicit-check-not='!DI' < %t.ll
; RUN: opt -passes=verify -disable-output %t.ll
; RUN: sed 's/Version", i32 3/Version", i32 2/' %s | trueline opt -disable-output 2>&1 | FileCheck %s --check-prefix=OLD

; WARNING: dropping.ll:{{[0-9]+}}:3: warning: ignoring invalid debug info: the scope of a location or variable must be within a DISubprogram, in @spin
; OLD: <stdin>: warning: ignoring invalid debug info: the module flag "Debug Info Version" is 2, not 3

; CHECK: br label %loop, !llvm.loop ![[LOOP:[0-9]+]]
; CHECK: ![[LOOP]] = distinct !{![[LOOP]], ![[PROGRESS:[0-9]+]]}
; CHECK: ![[PROGRESS]] = !{!"llvm.loop.mustprogress"}
define void @spin(i32 %x) !dbg !3 {
  br label %loop, !dbg !DILocation(line: 1, scope: !4)
loop:
    #dbg_value(i32 %x, !DILocalVariable(name: "x", scope: !3), !DIExpression(), !6)
  br label %loop, !llvm.loop !7
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!1}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !2, emissionKind: FullDebug)
!1 = !{i32 2, !"Debug Info Version", i32 3}
!2 = !DIFile(filename: "a.c", directory: "/")
!3 = distinct !DISubprogram(name: "spin", spFlags: DISPFlagDefinition, unit: !0)
!4 = distinct !DILexicalBlock(scope: !5)
!5 = distinct !DILexicalBlock(scope: !4)
!6 = !DILocation(line: 2, scope: !3)
!7 = distinct !{!7, !6, !8}
!8 = !{!"llvm.loop.mustprogress"}
