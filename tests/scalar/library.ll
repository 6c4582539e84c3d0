; RUN: trueline opt -passes=combine,gvn -S %s | FileCheck %s

target datalayout = "e-m:e-i64:64-i128:128-n8:16:32:64-S128"
@text = constant [6 x i8] c"hello\00"
declare i64 @strlen(ptr)
declare i32 @memcmp(ptr, ptr, i64)

; CHECK-LABEL: @length(
; CHECK-NEXT: ret i64 5
define i64 @length() {
  %n = call i64 @strlen(ptr @text)
  ret i64 %n
}

; CHECK-LABEL: @freestanding(
; CHECK-NEXT: call i64 @strlen
define i64 @freestanding() "no-builtins" {
  %n = call i64 @strlen(ptr @text)
  ret i64 %n
}

; CHECK-LABEL: @same_word(
; CHECK-NEXT: [[W:%.*]] = load i32, ptr %p
; CHECK-NEXT: icmp eq i32 [[W]], 1819043176
define i1 @same_word(ptr %p) {
  %order = call i32 @memcmp(ptr %p, ptr @text, i64 4)
  %same = icmp eq i32 %order, 0
  ret i1 %same
}

; `strlen` writes nothing, but two calls of it remain two.
; CHECK-LABEL: @reads_only(
; CHECK-COUNT-2: call i64 @strlen
; CHECK-NOT: load
define i64 @reads_only(ptr %p, ptr %s) {
  store i64 7, ptr %p
  %a = call i64 @strlen(ptr %s)
  %b = call i64 @strlen(ptr %s)
  %old = load i64, ptr %p
  %product = mul i64 %a, %b
  %r = add i64 %product, %old
  ret i64 %r
}
