; RUN: %S/Inputs/each-case %s %S/Inputs/unit.ll

define void @inlined(i32 %x) !dbg !120 {
    #dbg_value(i32 %x, !112, !DIExpression(), !DILocation(line: 1, scope: !110, inlinedAt: !121))
  ret void, !dbg !121
}

define void @location_of_another() !dbg !110 {
  ret void, !dbg !121 ; warning: DISubprogram of another function
}

define void @first() !dbg !110 { ret void }
define void @second() !dbg !110 { ret void } ; warning: same DISubprogram

define void @callee() !dbg !120 { ret void }
define void @call_with_no_location() !dbg !110 {
  call void @callee() ; warning: must have a location
  ret void
}

define void @variable_of_another(i32 %x) !dbg !120 {
    #dbg_value(i32 %x, !112, !DIExpression(), !121)
  ret void ; warning: different subprograms
}

define void @fragment_outside(i32 %x) !dbg !110 {
    #dbg_value(i32 %x, !112, !DIExpression(DW_OP_LLVM_fragment, 16, 32), !111)
  ret void ; warning: outside its variable
}

define void @operation_after_the_value(i32 %x) !dbg !110 {
    #dbg_value(i32 %x, !112, !DIExpression(DW_OP_stack_value, DW_OP_deref), !111)
  ret void ; warning: DIExpression has the operation 0x9f
}

define void @file_as_type(i32 %x) !dbg !110 {
    #dbg_value(i32 %x, !0, !DIExpression(), !111)
  ret void
}
!0 = !DILocalVariable(name: "y", scope: !110, type: !102) ; warning: 'type' of a DILocalVariable cannot be a DIFile

; What nothing refers to does not count.
!0 = !DILocalVariable(name: "y", scope: !110, type: !102)
