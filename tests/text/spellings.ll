; Forms that LLVM reads but never prints.
; RUN: %S/Inputs/round-trip %s

target triple = "x86_64-unknown-linux-gnu"

%alias = type [2 x %later]
%later = type { i64, %later* }

@"" = global %alias zeroinitializer
@5 = dso_preemptable default global i8 300, align u0x10
@hex = global { i32, i32, i128 } { i32 u0xFFFFFFFF, i32 s0x0F, i128 u0x10000000000000000 }
@reals = global [5 x float] [float 1.5, float -2.e3, float +0.25E+1, float 0x7FF8000000000000, float 0x36A0000000000000]
@doubles = global [4 x double] [double 0.1, double 1.0e308, double 4.9e-324, double 123456789.0]
@mixed = global [3 x i32] [i32 1, i32 2, i32 poison]
@empty = global { [0 x i8], [0 x i8], {} } { [0 x i8] [], [0 x i8] c"", {} {} }
@escapes = constant [5 x i8] c"\\\5c\q\"
@folded = global { i8, i64, ptr } { i8 trunc (i32 sub (i32 2, i32 3) to i8), i64 ptrtoint (ptr null to i64), ptr inttoptr (i8 0 to ptr) }
@typed = global i8 addrspace(1)* (i32, ...)** bitcast (i8* getelementptr (i8, i8* @5, i32 0) to ptr)
@untyped = alias i8, getelementptr (i8, ptr @5, i32 1)

declare cc8 void @numbered(ptr nocapture readonly align(8)) argmemonly readonly #7
declare riscv_vls_cc(256) void @vectors() vscale_range(4)

define i64 @unnamed(i64, i64 %7, ptr) align 32 #0 #1 {
  add i64 %0, %7
  br label %"with space"
"with space":
  %20 = load i64, ptr %8 /* takes the target's alignment */
  alloca i128
  br label %-1.$
-1.$:
  ret i64 %20
}

attributes #0 = { alignstack=16 }
attributes #1 = { "a" }
attributes #1 = { "b" }

!twice = !{!3}
!twice = !{!4000000000}
!\31odd\20name = !{!2, !5}

!4000000000 = !{!{}, !2}
!2 = !DIExpression(35, 8)
!3 = !DISubprogram(isDefinition: false, isLocal: true, virtuality: DW_VIRTUALITY_pure_virtual, flags: 64 | DIFlagPrototyped)
!5 = !DIEnumerator(isUnsigned: true, value: 18446744073709551615, name: "")

!llvm.module.flags = !{!6}
!6 = !{i32 2, !"Debug Info Version", i32 3}
