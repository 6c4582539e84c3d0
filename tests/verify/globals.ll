; RUN: %S/Inputs/each-case %s

@a = alias i8, ptr @b ; error: cycle
@b = alias i8, ptr getelementptr (i8, ptr @a, i64 1)

@elsewhere = external global i8
@a = alias i8, ptr @elsewhere ; error: must point to a definition

@target = global i16 0
@a = alias i8, ptr @b
@b = alias i8, ptr getelementptr (i8, ptr @target, i64 1)
@c = alias i8, ptr @a

@data = global i8 0
@f = ifunc void (), ptr @data ; error: resolver

@c = common global i32 1 ; error: must be zero

@list = appending global i32 0 ; error: only an array

@llvm.global_ctors = appending global [1 x ptr] zeroinitializer ; error: must hold { i32, ptr, ptr }

!llvm.module.flags = !{!0, !1} ; error: given twice
!0 = !{i32 1, !"flag", i32 1}
!1 = !{i32 1, !"flag", i32 2}
