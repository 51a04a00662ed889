; A language with a struct that arrives in two registers, told by a record and by the older intrinsic.
target triple = "x86_64-unknown-linux-gnu"

@ITEMS = global i64 3, !dbg !20

declare void @llvm.dbg.value(metadata, metadata, metadata)

define i64 @product(i64 %a, i64 %b) !dbg !10 {
    #dbg_value(i64 %a, !11, !DIExpression(DW_OP_LLVM_fragment, 0, 64), !13)
  call void @llvm.dbg.value(metadata i64 %b, metadata !11, metadata !DIExpression(DW_OP_LLVM_fragment, 64, 64)), !dbg !13
    #dbg_value(!DIArgList(i64 %a, i64 %b), !12, !DIExpression(DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1, DW_OP_plus), !13)
  %p = mul i64 %a, %b, !dbg !13
  ret i64 %p, !dbg !13
}

!llvm.dbg.cu = !{!0}
!0 = distinct !DICompileUnit(language: DW_LANG_Rust, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "a.rs", directory: "/source")
!2 = !DIBasicType(name: "i64", size: 64, encoding: DW_ATE_signed)
!3 = !DICompositeType(tag: DW_TAG_structure_type, name: "pair", size: 128, elements: !{!4, !5})
!4 = !DIDerivedType(tag: DW_TAG_member, name: "first", baseType: !2, size: 64)
!5 = !DIDerivedType(tag: DW_TAG_member, name: "second", baseType: !2, size: 64, offset: 64)
!10 = distinct !DISubprogram(name: "product", file: !1, line: 1, type: !DISubroutineType(types: !{!2, !3}), unit: !0)
!11 = !DILocalVariable(name: "left", arg: 1, scope: !10, file: !1, line: 1, type: !3)
!12 = !DILocalVariable(name: "right", scope: !10, file: !1, line: 2, type: !2)
!13 = !DILocation(line: 2, column: 5, scope: !10)
!20 = !DIGlobalVariableExpression(var: !21, expr: !DIExpression())
!21 = distinct !DIGlobalVariable(name: "ITEMS", scope: !0, file: !1, line: 9, type: !2)
