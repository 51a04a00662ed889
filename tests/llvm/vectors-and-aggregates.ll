; Vectors that the IR has and that it lacks, struct values, a table of relative addresses, and line numbers.
@one = private constant [4 x i8] c"one\00"
@two = private constant [4 x i8] c"two\00"
@names = private constant [2 x i32] [i32 trunc (i64 sub (i64 ptrtoint (ptr @one to i64), i64 ptrtoint (ptr @names to i64)) to i32), i32 trunc (i64 sub (i64 ptrtoint (ptr @two to i64), i64 ptrtoint (ptr @names to i64)) to i32)]
@format = private constant [19 x i8] c"%d %d %g %g %s %d\0A\00"
@print = internal alias i32 (ptr, ...), ptr @printer
@printer = internal global ptr @printf

declare i32 @printf(ptr, ...)
declare ptr @llvm.load.relative.i32(ptr, i32)
declare i32 @llvm.vector.reduce.add.v8i32(<8 x i32>)
declare i1 @llvm.is.fpclass.f32(float, i32)

define { <2 x float>, [1 x i8] } @scale(<2 x float> %pair, <4 x i32> %keys) noinline {
  %doubled = fmul fast <2 x float> %pair, splat (float 2.0)
  %is_small = icmp slt <4 x i32> %keys, <i32 2, i32 2, i32 9, i32 2>
  %mask = bitcast <4 x i1> %is_small to i4
  %byte = zext i4 %mask to i8
  %partial = insertvalue { <2 x float>, [1 x i8] } poison, <2 x float> %doubled, 0
  %whole = insertvalue { <2 x float>, [1 x i8] } %partial, i8 %byte, 1, 0
  ret { <2 x float>, [1 x i8] } %whole
}

define i32 @main(i32 %one, ptr %arguments) {
  %keys = insertelement <4 x i32> <i32 0, i32 poison, i32 3, i32 4>, i32 7, i32 %one
  %both = shufflevector <4 x i32> %keys, <4 x i32> splat (i32 100), <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 1, i32 1, i32 1>
  %sum = call i32 @llvm.vector.reduce.add.v8i32(<8 x i32> %both), !dbg !2
  %result = call { <2 x float>, [1 x i8] } @scale(<2 x float> <float 1.5, float 0xBFD0000000000000>, <4 x i32> %keys)
  %byte = extractvalue { <2 x float>, [1 x i8] } %result, 1, 0
  %mask = zext i8 %byte to i32
  %pair = extractvalue { <2 x float>, [1 x i8] } %result, 0
  %wide = fpext <2 x float> %pair to <2 x double>
  %first = extractelement <2 x double> %wide, i64 0
  %second = extractelement <2 x double> %wide, i32 %one
  %single = extractelement <2 x float> %pair, i64 1
  %is_negative_normal = call i1 @llvm.is.fpclass.f32(float %single, i32 8)
  %class = zext i1 %is_negative_normal to i32
  %name = call ptr @llvm.load.relative.i32(ptr @names, i32 4)
  %print = load ptr, ptr @print
  call i32 (ptr, ...) %print(ptr @format, i32 %sum, i32 %mask, double %first, double %second, ptr %name, i32 %class)
  ret i32 0
}

!0 = !DIFile(filename: "sum.c", directory: "/source")
!1 = distinct !DISubprogram(name: "main", file: !0, line: 1)
!2 = !DILocation(line: 12, column: 5, scope: !1)
; passes: none
; check: "/source/sum.c":12:5
