; Ten million calls deep, a guaranteed tail call takes no stack, also where the result is in memory.
; skip: interpreter, because it takes too long
%S = type { i64, i64, i64 }

define tailcc void @marked(ptr sret(%S) %result, i64 %n) noinline {
  %is_last = icmp eq i64 %n, 0
  br i1 %is_last, label %last, label %more
more:
  %fewer = sub i64 %n, 1
  tail call tailcc void @without_sret(i64 %fewer, ptr %result)
  ret void
last:
  store i64 20, ptr %result
  ret void
}

define tailcc void @without_sret(i64 %n, ptr %result) noinline {
  tail call tailcc void @marked(ptr sret(%S) %result, i64 %n)
  ret void
}

define void @must(ptr sret(%S) %result, i64 %n) noinline {
  %is_last = icmp eq i64 %n, 0
  br i1 %is_last, label %last, label %more
more:
  %fewer = sub i64 %n, 1
  musttail call void @must(ptr sret(%S) %result, i64 %fewer)
  ret void
last:
  store i64 -20, ptr %result
  ret void
}

define i32 @main() {
  %result = alloca %S
  call tailcc void @marked(ptr sret(%S) %result, i64 10000000)
  %a = load i32, ptr %result
  call void @must(ptr sret(%S) %result, i64 10000000)
  %b = load i32, ptr %result
  %status = add i32 %a, %b
  ret i32 %status
}
