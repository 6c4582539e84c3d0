target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

@result = global [128 x i64] zeroinitializer, align 64
@format = constant [9 x i8] c"%016llx \00"

declare i32 @printf(ptr, ...)
declare i32 @putchar(i32)

; Prints one line for each round of a case.
define void @run(ptr %case, i64 %words, i64 %rounds, i64 %stride) noinline {
entry:
  br label %call
call:
  %round = phi i64 [ 0, %entry ], [ %next_round, %printed ]
  %offset = mul i64 %round, %stride
  call void %case(i64 %offset, ptr @result)
  br label %print
print:
  %index = phi i64 [ 0, %call ], [ %next_index, %print ]
  %place = getelementptr i64, ptr @result, i64 %index
  %word = load i64, ptr %place
  store i64 0, ptr %place
  call i32 (ptr, ...) @printf(ptr @format, i64 %word)
  %next_index = add i64 %index, 1
  %more_words = icmp ult i64 %next_index, %words
  br i1 %more_words, label %print, label %printed
printed:
  call i32 @putchar(i32 10)
  %next_round = add i64 %round, 1
  %more_rounds = icmp ult i64 %next_round, %rounds
  br i1 %more_rounds, label %call, label %done
done:
  ret void
}

