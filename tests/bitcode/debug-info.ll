; Every kind of debug node and record. Fields have values of their own, so that no two can change places unseen.
; RUN: %S/Inputs/round-trip %s

@g = global i32 0, !dbg !40

declare !dbg !38 void @declared()

define void @f(i32 %x, ptr %p) !dbg !20 {
  %slot = alloca i32, !DIAssignID !50
    #dbg_value(i32 %later, !24, !DIExpression(), !30)
    #dbg_value(!DIArgList(i32 %x, i32 7, i32 %later), !24, !DIExpression(DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 2, DW_OP_plus, DW_OP_stack_value), !30)
    #dbg_value(i32 9, !24, !DIExpression(DW_OP_LLVM_fragment, 0, 8), !30)
    #dbg_value(!{}, !24, !DIExpression(), !30)
    #dbg_declare(ptr %p, !24, !DIExpression(), !29)
    #dbg_declare_value(i32 %x, !24, !DIExpression(), !30)
    #dbg_assign(i32 %x, !24, !DIExpression(), !50, ptr %slot, !DIExpression(DW_OP_plus_uconst, 4), !30)
    #dbg_label(!25, !30)
  %later = add i32 %x, 1, !dbg !30
  %again = add i32 %x, 2, !dbg !30
    #dbg_value(i32 %x, !24, !DIExpression(), !DILocation(line: 4, scope: !39, inlinedAt: !31))
  %none = add i32 %x, 3
  %inlined = add i32 %x, 4, !dbg !DILocation(line: 4294967295, column: 65535, scope: !39, inlinedAt: !31)
  %twin = add i32 %x, 5, !dbg !DILocation(line: 4294967295, column: 65535, scope: !39, inlinedAt: !42)
  %distinct = add i32 %x, 6, !dbg !31
  br label %loop, !dbg !29
loop:
  br label %loop, !llvm.loop !43
}

!llvm.dbg.cu = !{!0, !44}
!llvm.module.flags = !{!1}
!nodes = !{!4, !5, !6, !7, !8, !9, !11, !12, !13, !15, !16, !17, !18, !19, !21, !23, !26, !27, !28, !32, !33, !34, !35}

!0 = distinct !DICompileUnit(sourceLanguageName: DW_LNAME_C, sourceLanguageVersion: 199901, file: !2, producer: "producer", isOptimized: true, flags: "flags", runtimeVersion: 77, splitDebugFilename: "split", emissionKind: FullDebug, enums: !{}, retainedTypes: !{!3}, globals: !{!40}, imports: !{!21}, macros: !{!23}, dwoId: 18446744073709551615, splitDebugInlining: false, debugInfoForProfiling: true, nameTableKind: None, rangesBaseAddress: true, sysroot: "root", sdk: "sdk")
!1 = !{i32 2, !"Debug Info Version", i32 3}
!2 = !DIFile(filename: "a", directory: "b", source: "")
!3 = !DIBasicType(name: "int", size: 32, align: 101, dataSize: 17, encoding: DW_ATE_signed, num_extra_inhabitants: 102, flags: DIFlagBigEndian)
!4 = !DIFixedPointType(name: "rational", size: 32, align: 101, encoding: DW_ATE_signed_fixed, kind: Rational, numerator: -123456789012345678901234567890, denominator: -5678)
!5 = !DIFixedPointType(name: "binary", size: 32, encoding: DW_ATE_signed_fixed, kind: Binary, factor: -4)
!6 = !DIStringType(name: "string", stringLength: !24, stringLengthExpression: !DIExpression(DW_OP_constu, 1), stringLocationExpression: !DIExpression(DW_OP_constu, 2), size: 32, align: 101, encoding: DW_ATE_UTF)
!7 = !DIDerivedType(tag: DW_TAG_LLVM_ptrauth_type, name: "signed", scope: !14, file: !2, line: 100, baseType: !3, size: 32, offset: 8, flags: DIFlagPublic, annotations: !{}, ptrAuthKey: 2, ptrAuthIsAddressDiscriminated: true, ptrAuthExtraDiscriminator: 1234, ptrAuthIsaPointer: true, ptrAuthAuthenticatesNullValues: false)
!8 = !DICompositeType(tag: DW_TAG_array_type, name: "array", scope: !14, file: !2, line: 100, baseType: !3, size: 8589934592, align: 101, offset: 16, num_extra_inhabitants: 102, elements: !{!10}, runtimeLang: DW_LANG_C99, vtableHolder: !32, templateParams: !{!17}, dataLocation: !DIExpression(DW_OP_constu, 1), associated: !DIExpression(DW_OP_constu, 2), allocated: !DIExpression(DW_OP_constu, 3), rank: 3, specification: !34, enumKind: DW_APPLE_ENUM_KIND_Open, bitStride: i32 5)
!9 = !DISubrangeType(name: "range", scope: !14, file: !2, line: 100, size: 32, align: 101, flags: DIFlagPublic, baseType: !3, lowerBound: -1, upperBound: 2, stride: 3, bias: 4)
!10 = !DISubrange(count: !24, lowerBound: -1, stride: 2)
!11 = !DIGenericSubrange(lowerBound: -1, upperBound: 3, stride: 2)
!12 = !DIEnumerator(name: "negative", value: -3)
!13 = !DIEnumerator(name: "wide", value: 340282366920938463463374607431768211455, isUnsigned: true)
!14 = !DINamespace(name: "space", scope: !2, exportSymbols: true)
!15 = !DICommonBlock(scope: !20, declaration: !41, name: "common", file: !2, line: 100)
!16 = !DIModule(scope: !2, name: "module", configMacros: "macros", includePath: "path", apinotes: "notes", file: !36, line: 100, isDecl: true)
!17 = !DITemplateTypeParameter(name: "T", type: !3, defaulted: true)
!18 = !DITemplateValueParameter(name: "N", type: !3, defaulted: true, value: i32 7)
!19 = !DIObjCProperty(name: "property", file: !2, line: 100, setter: "set", getter: "get", attributes: 101, type: !3)
!20 = distinct !DISubprogram(name: "f", linkageName: "_f", scope: !14, file: !2, line: 100, type: !37, scopeLine: 101, containingType: !32, virtualIndex: 102, thisAdjustment: -4, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition, unit: !0, templateParams: !{!18}, declaration: !38, retainedNodes: !{!24}, thrownTypes: !{!3}, annotations: !{}, targetFuncName: "target", keyInstructions: true)
!21 = !DIImportedEntity(tag: DW_TAG_imported_module, name: "import", scope: !0, entity: !14, file: !2, line: 100, elements: !{})
!22 = !DIMacro(type: DW_MACINFO_define, line: 100, name: "M", value: "V")
!23 = !DIMacroFile(line: 100, file: !2, nodes: !{!22})
!24 = !DILocalVariable(name: "x", arg: 1, scope: !20, file: !2, line: 100, type: !3, flags: DIFlagArtificial, align: 8, annotations: !{})
!25 = !DILabel(scope: !20, name: "label", file: !2, line: 100, column: 101, isArtificial: true, coroSuspendIdx: 0)
!26 = !DILabel(scope: !20, name: "plain", file: !2, line: 100)
!27 = !GenericDINode(tag: 3, header: "header", operands: {!2, null, !27})
!28 = !DILexicalBlockFile(scope: !39, file: !36, discriminator: 100)
!29 = !DILocation(line: 100, column: 101, scope: !20, inlinedAt: !30, isImplicitCode: true, atomGroup: 8589934592, atomRank: 3)
!30 = !DILocation(line: 1, column: 2, scope: !20, atomGroup: 102, atomRank: 3)
!31 = distinct !DILocation(line: 7, scope: !20, inlinedAt: !30)
!32 = distinct !DICompositeType(tag: DW_TAG_structure_type, identifier: "unique", annotations: !{})
!33 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: null, align: 64, dwarfAddressSpace: 0)
!34 = !DIDerivedType(tag: DW_TAG_member, baseType: !3, size: !DIExpression(DW_OP_constu, 4), extraData: i64 3)
!35 = !GenericDINode(tag: 3)
!36 = !DIFile(filename: "c", directory: "b", checksumkind: CSK_MD5, checksum: "000102030405060708090a0b0c0d0e0f")
!37 = !DISubroutineType(flags: DIFlagPublic, cc: DW_CC_pass_by_value, types: !{null})
!38 = !DISubprogram(name: "declared", type: !37, spFlags: 0)
!39 = distinct !DILexicalBlock(scope: !20, file: !2, line: 100, column: 101)
!40 = !DIGlobalVariableExpression(var: !41, expr: !DIExpression())
!41 = distinct !DIGlobalVariable(name: "g", linkageName: "_g", scope: !0, file: !2, line: 100, type: !3, isLocal: true, isDefinition: true, declaration: !34, templateParams: !{!17}, align: 8, annotations: !{})
!42 = distinct !DILocation(line: 7, scope: !20, inlinedAt: !30)
!43 = distinct !{!43, !30, !DILocation(line: 8, scope: !20, inlinedAt: !31)}
!44 = distinct !DICompileUnit(language: DW_LANG_Rust, file: !36)
!50 = distinct !DIAssignID()
