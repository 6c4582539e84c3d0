; RUN: %S/Inputs/each-case %s

define i32 @use_before_definition() {
  %a = add i32 %b, 1 ; error: does not dominate
  %b = add i32 1, 1
  ret i32 %a
}

define i32 @uses_itself() {
  %a = add i32 %a, 1 ; error: does not dominate
  ret i32 %a
}

define i32 @one_arm(i1 %c) {
  br i1 %c, label %then, label %join
then:
  %a = freeze i32 1
  br label %join
join:
  ret i32 %a ; error: does not dominate
}

define i32 @anything_goes_where_nothing_runs() {
  ret i32 0
dead:
  %a = add i32 %b, 1
  %b = add i32 %b, %a
  br label %dead
}

define i32 @defined_later_in_the_layout() {
  br label %first
second:
  ret i32 %a
first:
  %a = freeze i32 1
  br label %second
}

define void @back_to_the_entry() {
entry:
  br label %entry ; error: entry block
}

define i32 @missing_input(i1 %c) {
entry:
  br i1 %c, label %join, label %join
join:
  %a = phi i32 [ 1, %entry ] ; error: 1 inputs for 2 edges
  ret i32 %a
}

define i32 @two_values_for_one_edge(i1 %c) {
entry:
  br i1 %c, label %join, label %join
join:
  %a = phi i32 [ 1, %entry ], [ 2, %entry ] ; error: two values
  ret i32 %a
}

define i32 @input_from_elsewhere() {
  br label %join
join:
  %a = phi i32 [ 1, %join ] ; error: does not exist
  ret i32 %a
}

define i32 @input_from_the_wrong_arm(i1 %c) {
entry:
  br i1 %c, label %then, label %join
then:
  %a = freeze i32 1
  br label %join
join:
  %b = phi i32 [ %a, %entry ], [ %a, %then ] ; error: does not dominate
  ret i32 %b
}

define i32 @late_phi() {
entry:
  br label %next
next:
  %a = freeze i32 1
  %b = phi i32 [ 1, %entry ] ; error: must come before
  ret i32 %b
}

define i32 @result_on_the_normal_edge(ptr %f, i1 %c) personality ptr null {
entry:
  br i1 %c, label %call, label %join
call:
  %a = invoke i32 %f() to label %join unwind label %pad
pad:
  %e = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %e
join:
  %b = phi i32 [ %a, %call ], [ 0, %entry ]
  ret i32 %b
}

define i32 @result_on_the_unwind_edge(ptr %f) personality ptr null {
  %a = invoke i32 %f() to label %join unwind label %pad
pad:
  %e = landingpad { ptr, i32 } cleanup
  br label %join
join:
  ret i32 %a ; error: does not dominate
}

define void @unwinds_to_no_pad(ptr %f) personality ptr null {
  invoke void %f() to label %a unwind label %b ; error: exception pad
a:
  ret void
b:
  ret void
}

define void @branches_to_a_pad() personality ptr null {
  br label %pad
pad:
  %e = landingpad i32 cleanup ; error: only be reached by unwinding
  ret void
}

define void @no_personality() {
  resume i32 0 ; error: personality
}
