; Vectors of any length are real vectors, and are passed in the registers that LLVM would choose.
; passes: O2
; function: choose
; check: i32x16 = cmp slt
; check: f32x16 = blend
; forbid: extract_lane
; function: odd
; check: i32x8 = smax
; function: look_up
; check: f32x8 = gather
; function: sum
; check: reduce_fadd
; check: fadd reorder fuse
; function: in_two
; check: (i64x4, i64x4) -> (i64x4, i64x4)

define <16 x float> @choose(<16 x i32> %a, <16 x float> %x) noinline {
  %low = icmp slt <16 x i32> %a, splat (i32 3)
  %high = icmp sgt <16 x i32> %a, splat (i32 -3)
  %both = select <16 x i1> %low, <16 x i1> %high, <16 x i1> zeroinitializer
  %down = call <16 x float> @llvm.floor.v16f32(<16 x float> %x)
  %chosen = select <16 x i1> %both, <16 x float> %down, <16 x float> %x
  ret <16 x float> %chosen
}

define void @odd(ptr %p) noinline {
  %v = load <5 x i32>, ptr %p, align 4
  %w = call <5 x i32> @llvm.smax.v5i32(<5 x i32> %v, <5 x i32> splat (i32 2))
  store <5 x i32> %w, ptr %p, align 4
  ret void
}

define <8 x float> @look_up(ptr %table, <8 x i32> %indices, i8 %bits) noinline {
  %mask = bitcast i8 %bits to <8 x i1>
  %wide = sext <8 x i32> %indices to <8 x i64>
  %places = getelementptr float, ptr %table, <8 x i64> %wide
  %found = call <8 x float> @llvm.masked.gather.v8f32.v8p0(<8 x ptr> %places, i32 4, <8 x i1> %mask, <8 x float> splat (float 1.0))
  ret <8 x float> %found
}

define float @sum(<8 x float> %x, float %start) noinline {
  %sum = call fast float @llvm.vector.reduce.fadd.v8f32(float %start, <8 x float> %x)
  ret float %sum
}

define <16 x i32> @in_two(<16 x i32> %x) "target-features"="+avx" {
  ret <16 x i32> %x
}

@numbers = global [8 x i32] [i32 1, i32 5, i32 -4, i32 0, i32 1, i32 -9, i32 2, i32 3]
@floats = global [16 x float] zeroinitializer

define i32 @main() {
  call void @odd(ptr @numbers)
  ; 2 5 2 2 2 -9 2 3
  %indices = load <8 x i32>, ptr @numbers, align 4
  %twice = shufflevector <8 x i32> %indices, <8 x i32> poison, <16 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>
  %chosen = call <16 x float> @choose(<16 x i32> %twice, <16 x float> splat (float 10.5))
  ; The lanes that stay 10.5 are packed together: 1, 5, 7, 9, 13 and 15.
  %kept = fcmp ogt <16 x float> %chosen, splat (float 10.0)
  call void @llvm.masked.compressstore.v16f32(<16 x float> %chosen, ptr @floats, <16 x i1> %kept)
  %found = call <8 x float> @look_up(ptr @floats, <8 x i32> %indices, i8 -33)
  %sum = call float @sum(<8 x float> %found, float 0.5)
  %is_wrong = fcmp une float %sum, 75.0
  %status = zext i1 %is_wrong to i32
  ret i32 %status
}
