; target: x86_64
; skip: interpreter, because only an object holds `module asm`
; skip: jit, because only an object holds `module asm`
target triple = "x86_64-unknown-linux-gnu"

module asm ".intel_syntax"
module asm "plus_bias: mov eax, dword ptr [rip + bias]"
module asm "add eax, edi; ret"

@bias = internal global i32 30

declare i32 @plus_bias(i32)

; The result reaches a `phi` on one edge, and an instruction on the other.
define internal i32 @lessened(i32 %x) {
entry:
  %r = callbr i32 asm "subl $$5, $0; jb ${2:l}", "=r,0,!i,~{flags}"(i32 %x)
          to label %plain [label %done]
plain:
  %twice = call i32 asm inteldialect "lea ${0:k}, [${1:q} + ${1:q} + $2]", "=r,r,i"(i32 %r, i32 1)
  br label %done
done:
  %result = phi i32 [ %r, %entry ], [ %twice, %plain ]
  ret i32 %result
}

define i32 @main() {
  %a = call i32 @lessened(i32 3)
  %b = call i32 @lessened(i32 9)
  %sum = add i32 %a, %b
  %all = call i32 @plus_bias(i32 %sum)
  %status = sub i32 %all, 37
  ret i32 %status
}
