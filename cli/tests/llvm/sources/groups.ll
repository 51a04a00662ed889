; Compiled twice and linked with itself, with `groups.c`. Each definition must be there once, and be made once.
$counter = comdat any
$strong = comdat any
$pick = comdat any
$Complete = comdat any

@counter = linkonce_odr global i32 0, comdat
@strong = global i32 100, comdat
@keyed_only = weak_odr global i32 0
@per_thread = weak_odr thread_local global i32 1000
@complete = weak_odr alias i32 (i32), ptr @base
@llvm.global_ctors = appending global [3 x { i32, ptr, ptr }] [
  { i32, ptr, ptr } { i32 65535, ptr @count, ptr @counter },
  { i32, ptr, ptr } { i32 65535, ptr @add_ten, ptr @keyed_only },
  { i32, ptr, ptr } { i32 65535, ptr @add_ten, ptr @elsewhere }]
@elsewhere = external global i32

declare i32 @__gcc_personality_v0(...)
declare void @note(i32)

define internal void @count() section ".text.startup" comdat($counter) {
  %old = atomicrmw add ptr @counter, i32 1 monotonic
  ret void
}

define internal void @add_ten() {
  %old = atomicrmw add ptr @counter, i32 10 monotonic
  ret void
}

define linkonce_odr i32 @pick(i32 %n) noinline comdat personality ptr @__gcc_personality_v0 {
  switch i32 %n, label %other [i32 0, label %a  i32 1, label %b  i32 2, label %c  i32 3, label %d  i32 4, label %a]
a:
  invoke void @note(i32 1) to label %other unwind label %pad, !dbg !4
b:
  call void @note(i32 2), !dbg !4
  ret i32 10000
c:
  ret i32 %n
d:
  call void @note(i32 3), !dbg !4
  br label %c
other:
  ret i32 0
pad:
  %exception = landingpad { ptr, i32 } cleanup
  call void @note(i32 4), !dbg !4
  resume { ptr, i32 } %exception
}

define weak_odr i32 @base(i32 %n) comdat($Complete) {
  %picked = call i32 @pick(i32 %n)
  ret i32 %picked
}

!2 = !DIFile(filename: "groups.cpp", directory: "/")
!3 = distinct !DISubprogram(name: "pick", file: !2, line: 1)
!4 = !DILocation(line: 2, column: 1, scope: !3)
