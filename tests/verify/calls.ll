; RUN: %S/Inputs/each-case %s

declare i32 @llvm.ctpop.i32(i64)
define void @wrong_signature() {
  call i32 @llvm.ctpop.i32(i64 1) ; error: cannot have the type i32 (i64)
  ret void
}

declare { i32, i8 } @llvm.sadd.with.overflow.i32(i32, i32)
define void @wrong_struct() {
  call { i32, i8 } @llvm.sadd.with.overflow.i32(i32 1, i32 2) ; error: cannot have the type
  ret void
}

declare i32 @llvm.ctlz.i32(i32, i1)
define void @not_immediate(i1 %c) {
  call i32 @llvm.ctlz.i32(i32 1, i1 %c) ; error: argument 1 of @llvm.ctlz.i32 must be a constant
  ret void
}

declare i24 @llvm.bswap.i24(i24)
define void @odd_bytes() {
  call i24 @llvm.bswap.i24(i24 1) ; error: even number of bytes
  ret void
}

declare void @llvm.va_start.p0(ptr)
define void @not_variadic(ptr %list) {
  call void @llvm.va_start.p0(ptr %list) ; error: variadic function
  ret void
}

declare void @llvm.lifetime.start.p0(ptr)
define void @no_slot(ptr %p) {
  call void @llvm.lifetime.start.p0(ptr %p) ; error: 'alloca' or poison
  ret void
}

declare void @llvm.trap()
@table = global [1 x ptr] [ptr @llvm.trap] ; error: address of @llvm.trap

define i32 @work_after_a_tail_call(ptr %f) {
  %a = musttail call i32 %f(ptr %f) ; error: followed by a 'ret'
  %b = add i32 %a, 1
  ret i32 %b
}

define void @other_parameters(ptr %f) {
  musttail call void %f(i32 1) ; error: parameter types
  ret void
}

define void @untyped_memory_operand(ptr %p) {
  call void asm "", "=*m"(ptr %p) ; error: elementtype
  ret void
}

declare void @by_value_integer(i32 byval(i32)) ; error: 'byval' does not apply to the type i32

%opaque = type opaque
declare void @by_value_opaque(ptr byval(%opaque)) ; error: needs a type with a size

declare void @both_ways(i8 signext zeroext) ; error: exclude each other

declare i32 @two_results(ptr sret(i32)) ; error: must return void

declare void @sometimes() "frame-pointer"="sometimes" ; error: invalid value "sometimes"

define void @variadic_attributes_are_checked_for_each_call(ptr %f) {
  call void (...) %f(ptr nonnull %f)
  call void (...) %f(i32 nonnull 1) ; error: 'nonnull' does not apply
  ret void
}
