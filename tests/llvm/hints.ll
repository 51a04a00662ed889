; What flags, metadata and `llvm.expect` tell the passes.
; passes: O2

; function: exact
; forbid: mulhi
define i64 @exact(i64 %bytes) {
  %count = sdiv exact i64 %bytes, 24
  ret i64 %count
}

; function: typed
; check: return i32 1
define i32 @typed(ptr %integer, ptr %pointer) {
  store i32 1, ptr %integer, !tbaa !10
  store ptr null, ptr %pointer, !tbaa !11
  %again = load i32, ptr %integer, !tbaa !10
  ret i32 %again
}

; function: through_char
; check: load
define i32 @through_char(ptr %integer, ptr %bytes) noinline {
  store i32 1, ptr %integer, !tbaa !10
  store i8 0, ptr %bytes, !tbaa !12
  %again = load i32, ptr %integer, !tbaa !10
  ret i32 %again
}

; function: invariant
; check: return i32 0
define i32 @invariant(ptr %table, ptr %other) {
  %first = load i32, ptr %table, !invariant.load !{}
  store i32 0, ptr %other
  %second = load i32, ptr %table, !invariant.load !{}
  %difference = sub i32 %first, %second
  ret i32 %difference
}

; function: unlikely
; check: weight 2000
define void @unlikely(i64 %x, ptr %p) {
  %expected = call i64 @llvm.expect.i64(i64 %x, i64 0)
  %is_rare = icmp ne i64 %expected, 0
  br i1 %is_rare, label %rare, label %done
rare:
  store volatile i8 0, ptr %p
  br label %done
done:
  ret void
}

; function: stays_a_call
; check: call
define i64 @stays_a_call() {
  %count = call i64 @exact(i64 48) noinline
  ret i64 %count
}

define i32 @main() {
  %word = alloca i32
  %zero = call i32 @through_char(ptr %word, ptr %word)
  %count = call i64 @exact(i64 -72) noinline
  %is_wrong = icmp ne i64 %count, -3
  %status = select i1 %is_wrong, i32 1, i32 %zero
  ret i32 %status
}

declare i64 @llvm.expect.i64(i64, i64)

!0 = !{!"Simple C++ TBAA"}
!1 = !{!"omnipotent char", !0, i64 0}
!2 = !{!"int", !1, i64 0}
!3 = !{!"any pointer", !1, i64 0}
!4 = !{!"p1 int", !3, i64 0}
!10 = !{!2, !2, i64 0}
!11 = !{!4, !4, i64 0}
!12 = !{!1, !1, i64 0}
