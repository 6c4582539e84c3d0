; Any name stays a name in assembly text, and none is taken for one of the compiler's labels.
; RUN: %S/Inputs/same-layout.sh %s
; RUN: for object in direct.o text.o; do cc $object -o main; ./main; done
; RUN: sed 's/two words/two\\0Alines/' %s > newline.ll
; RUN: not trueline llc newline.ll -o newline.s 2>&1 | FileCheck %s
; RUN: test ! -e newline.s
; CHECK: assembly text cannot name the symbol "two\012lines"

target triple = "x86_64-unknown-linux-gnu"

@"two words" = dso_local global i32 1
@"a\22; .error \5C" = dso_local global i32 2
@"1st+2(%rax)" = internal global i32 4
@"$dollar" = global i32 8
@"größe" = dso_local global i32 16
@S0 = private global i32 32
@"private\0Aline" = private global i32 64
@0 = private global i32 128
@table = global [2 x ptr] [ptr @"two words", ptr @"f#, g"]

define i32 @"f#, g"(ptr %p, i32 %sum) noinline {
  %value = load i32, ptr %p
  %more = add i32 %sum, %value
  ret i32 %more
}

define i32 @"\01main"() {
  %a = call i32 @"f#, g"(ptr @"two words", i32 -255)
  %b = call i32 @"f#, g"(ptr @"a\22; .error \5C", i32 %a)
  %c = call i32 @"f#, g"(ptr @"1st+2(%rax)", i32 %b)
  %d = call i32 @"f#, g"(ptr @"$dollar", i32 %c)
  %e = call i32 @"f#, g"(ptr @"größe", i32 %d)
  %f = call i32 @"f#, g"(ptr @S0, i32 %e)
  %g = call i32 @"f#, g"(ptr @"private\0Aline", i32 %f)
  %h = call i32 @"f#, g"(ptr @0, i32 %g)
  ret i32 %h
}
