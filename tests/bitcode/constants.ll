; Every kind of type and constant, at the edges of their encodings.
; RUN: %S/Inputs/round-trip %s

%0 = type { i8 }
%opaque = type opaque
%"packed name" = type <{ i8, %0, [0 x i32], {} }>

@external = external global %opaque
@integers = global { i1, i8, i33, i64, i64, i65, i128, i200 }
  { i1 true, i8 -128, i33 -4294967296, i64 -9223372036854775808, i64 9223372036854775807, i65 -1,
    i128 18446744073709551616, i200 9223372036854775808 }
@floats = global { half, bfloat, float, double, x86_fp80, fp128, ppc_fp128 }
  { half 0xH8000, bfloat 0xR7FC1, float 0x7FF4000000000000, double -0.0, x86_fp80 0xKC000C90FDAA22168C235,
    fp128 0xL00000000000000014000921FB54442D1, ppc_fp128 0xM400921FB54442D183CA1A62633145C07 }
@strings = constant { [3 x i8], [4 x i8], [3 x i8] } { [3 x i8] c"ab\00", [4 x i8] c"\FF\00a\00", [3 x i8] c"a_." }
@arrays = constant { [2 x i16], [2 x i32], [1 x i64], [2 x half], [2 x double], [2 x i24] }
  { [2 x i16] [i16 -1, i16 2], [2 x i32] [i32 -2, i32 3], [1 x i64] [i64 -5], [2 x half] [half 1.0, half -2.0],
    [2 x double] [double 0.5, double 0.0], [2 x i24] [i24 1, i24 undef] }
@vectors = constant { <2 x i8>, <2 x float>, <3 x i1>, <2 x ptr> }
  { <2 x i8> <i8 1, i8 -1>, <2 x float> splat (float 2.0), <3 x i1> <i1 true, i1 poison, i1 false>,
    <2 x ptr> <ptr @integers, ptr null> }
@nested = global %"packed name" <{ i8 1, %0 { i8 2 }, [0 x i32] zeroinitializer, {} undef }>
@large = global [4294967296 x i8] zeroinitializer

@sum = global i64 add nuw nsw (i64 ptrtoint (ptr @sum to i64), i64 xor (i64 ptrtoaddr (ptr @floats to i64), i64 1))
@difference = global i32 trunc (i64 sub (i64 ptrtoint (ptr dso_local_equivalent @labels to i64), i64 4) to i32)
@addresses = global [5 x ptr] [
  ptr getelementptr inbounds nuw ([2 x i32], ptr @arrays, i64 1, i32 1),
  ptr getelementptr nusw inrange(-16, 8) (i8, ptr @arrays, i64 16),
  ptr inttoptr (i64 -1 to ptr),
  ptr no_cfi @labels,
  ptr ptrauth (ptr @labels, i32 1, i64 1234, ptr @addresses)]
@far = global ptr addrspace(1) addrspacecast (ptr @far to ptr addrspace(1))
@lane = global i32 extractelement (<2 x i32> bitcast (i64 ptrtoint (ptr @lane to i64) to <2 x i32>), i32 1)
@label = global ptr blockaddress(@labels, %second)

declare void @scalable(<vscale x 2 x i32>, <vscale x 2 x float>, <vscale x 1 x ptr>)
declare target("spirv.Image", void, i32, 1, 2) @image(target("plain"))

define ptr @before() {
  call void @scalable(<vscale x 2 x i32> splat (i32 7), <vscale x 2 x float> splat (float 1.5),
                      <vscale x 1 x ptr> splat (ptr @label))
  ret ptr blockaddress(@labels, %first)
}

define void @labels() {
  indirectbr ptr blockaddress(@labels, %second), [label %first, label %second]
first:
  ret void
second:
  ret void
}
