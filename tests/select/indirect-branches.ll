; A second `indirectbr` compares addresses, so two labels must not share one, even if no code lies between them.
; RUN: for level in -O0 -O2; do trueline llc $level -filetype=obj %s -o %t.o; cc %t.o -o %t; %t; done

@labels = global [2 x ptr] [ptr blockaddress(@pick, %join), ptr blockaddress(@pick, %empty)]

define i32 @pick(i1 %which, ptr %label, i32 %x, i32 %y) {
  br i1 %which, label %first, label %second
first:
  indirectbr ptr %label, [label %join, label %empty]
second:
  indirectbr ptr %label, [label %join, label %empty]
join:
  %result = phi i32 [ %y, %first ], [ %x, %second ], [ %x, %empty ]
  ret i32 %result
empty:
  br label %join
}

define i32 @main() {
  %join = load ptr, ptr @labels
  %empty = load ptr, ptr getelementptr (ptr, ptr @labels, i64 1)
  %a = call i32 @pick(i1 true, ptr %join, i32 1, i32 0)
  %b = call i32 @pick(i1 true, ptr %empty, i32 0, i32 2)
  %c = call i32 @pick(i1 false, ptr %join, i32 0, i32 4)
  %d = call i32 @pick(i1 false, ptr %empty, i32 0, i32 8)
  %ab = or i32 %a, %b
  %cd = or i32 %c, %d
  %faults = or i32 %ab, %cd
  ret i32 %faults
}
