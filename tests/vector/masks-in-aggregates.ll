; A long mask takes more bytes in registers than in memory. The members after it stay apart from it.
; RUN: trueline run -O0 %s
; RUN: trueline run -O2 %s

%masks = type { <64 x i1>, <64 x i1> }

define %masks @pair(i64 %first, i64 %second) noinline {
  %a = bitcast i64 %first to <64 x i1>
  %b = bitcast i64 %second to <64 x i1>
  %half = insertvalue %masks poison, <64 x i1> %a, 0
  %both = insertvalue %masks %half, <64 x i1> %b, 1
  ret %masks %both
}

define i32 @main() {
  %both = call %masks @pair(i64 u0x1122334455667788, i64 u0x0102030405060708)
  %a = extractvalue %masks %both, 0
  %b = extractvalue %masks %both, 1
  %first = bitcast <64 x i1> %a to i64
  %second = bitcast <64 x i1> %b to i64
  %difference = sub i64 %first, %second
  %is_wrong = icmp ne i64 %difference, u0x1020304050607080
  %status = zext i1 %is_wrong to i32
  ret i32 %status
}
