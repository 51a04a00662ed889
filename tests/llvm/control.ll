; Blocks out of order, two `indirectbr`s with phis, a `switch` with a shared target, and `musttail` with arguments on the stack.
@steps = private constant [2 x ptr] [ptr blockaddress(@walk, %again), ptr blockaddress(@walk, %done)]

define i32 @walk(i32 %limit) {
entry:
  br label %setup
again:
  %count = phi i32 [ %one, %setup ], [ %next, %again ]
  %next = add i32 %count, %one
  %is_done = icmp eq i32 %next, %limit
  %index = zext i1 %is_done to i64
  %place = getelementptr [2 x ptr], ptr @steps, i64 0, i64 %index
  %target = load ptr, ptr %place
  indirectbr ptr %target, [label %again, label %done]
done:
  switch i32 %next, label %other [
    i32 9, label %join
    i32 -1, label %join
  ], !prof !0
other:
  br label %join
join:
  %result = phi i32 [ 0, %done ], [ 1, %other ], [ 0, %done ]
  ret i32 %result
setup:
  %one = udiv i32 %limit, %limit
  indirectbr ptr blockaddress(@walk, %again), [label %again]
}

define i64 @rotate(i64 %rounds, i64 %a, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f) noinline {
  %is_last = icmp eq i64 %rounds, 0
  br i1 %is_last, label %stop, label %go
go:
  %fewer = sub i64 %rounds, 1
  %result = musttail call i64 @rotate(i64 %fewer, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f, i64 %a)
  ret i64 %result
stop:
  ret i64 %f
}

define i32 @main() {
  %walked = call i32 @walk(i32 9)
  %last = call i64 @rotate(i64 300002, i64 1, i64 2, i64 3, i64 4, i64 5, i64 6)
  %is_wrong = icmp ne i64 %last, 2
  %status = select i1 %is_wrong, i32 2, i32 %walked
  ret i32 %status
}

!0 = !{!"branch_weights", i32 5, i32 70, i32 2}
; passes: none
; function: walk
; check: switch * weight 5, * weight 72
; function: rotate
; check: tail_call @rotate
