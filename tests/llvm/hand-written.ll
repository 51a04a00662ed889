; What clang does not emit: a type's second name, a `phi` over two lines, `tailcc`, and rare intrinsics.
%int = type i32

define tailcc i32 @even(%int %n) noinline {
entry:
  %is_zero = icmp eq i32 %n, 0
  br i1 %is_zero, label %done, label %more
more:
  %fewer = sub i32 %n, 1
  %result = tail call tailcc i32 @odd(i32 %fewer, i32 0)
  ret i32 %result
done:
  %zero = phi i32 [ 0, %entry ],
                  [ 1, %never ]
  ret i32 %zero
never:
  br label %done
}

define tailcc i32 @odd(i32 %n, i32 %unused) noinline {
  %result = tail call tailcc i32 @even(i32 %n)
  ret i32 %result
}

define tailcc i32 @ignores_result() noinline {
  %result = tail call tailcc i32 @even(i32 1)
  ret i32 5
}

define i32 @main() {
  %zero = call tailcc i32 @even(i32 10)
  %five = call tailcc i32 @ignores_result()
  %signed = call <4 x i8> @llvm.sshl.sat.v4i8(<4 x i8> <i8 3, i8 64, i8 -65, i8 -64>, <4 x i8> splat (i8 1))
  %unsigned = call <2 x i8> @llvm.ushl.sat.v2i8(<2 x i8> <i8 64, i8 -128>, <2 x i8> splat (i8 1))
  %checked = call { <2 x i64>, <2 x i1> } @llvm.uadd.with.overflow.v2i64(<2 x i64> <i64 1, i64 -1>, <2 x i64> splat (i64 3))
  %sums = extractvalue { <2 x i64>, <2 x i1> } %checked, 0
  %carries = extractvalue { <2 x i64>, <2 x i1> } %checked, 1
  %a = bitcast <4 x i8> %signed to i32
  %b = bitcast <2 x i8> %unsigned to i16
  %c = extractelement <2 x i64> %sums, i32 1
  %d = bitcast <2 x i1> %carries to i2
  %e = zext i16 %b to i32
  %f = zext i2 %d to i32
  call i32 (ptr, ...) @printf(ptr @format, i32 %zero, i32 %five, i32 %a, i32 %e, i64 %c, i32 %f)
  ret i32 0
}

@format = private constant [20 x i8] c"%d %d %x %x %ld %d\0A\00"
declare i32 @printf(ptr, ...)

; passes: none
; function: even
; check: tail_call @odd
; function: odd
; check: tail_call @even
