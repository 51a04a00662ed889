; Rust's vector libraries reach an intrinsic through a wrapper that lacks the feature, from a function that has it.
; target: x86_64
; passes: O2
; function: user
; forbid: call @
target triple = "x86_64-unknown-linux-gnu"

define internal i32 @intrinsic(i32 %x) #0 {
  %y = mul i32 %x, %x
  ret i32 %y
}

define internal i32 @wrapper(i32 %x) alwaysinline {
  %y = call i32 @intrinsic(i32 %x)
  ret i32 %y
}

define i32 @user(i32 %x) #0 {
  %y = call i32 @wrapper(i32 %x)
  ret i32 %y
}

attributes #0 = { "target-features"="+avx2" }
