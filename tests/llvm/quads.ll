; Values of `fp128`: literals, arithmetic, conversions, classes, and three as results.
@third = global fp128 0xL55555555555555553FFD555555555555

define { fp128, fp128, fp128 } @three(fp128 %x) noinline {
  %twice = fadd fp128 %x, %x
  %negative = fneg fp128 %x
  %a = insertvalue { fp128, fp128, fp128 } poison, fp128 %x, 0
  %b = insertvalue { fp128, fp128, fp128 } %a, fp128 %twice, 1
  %c = insertvalue { fp128, fp128, fp128 } %b, fp128 %negative, 2
  ret { fp128, fp128, fp128 } %c
}

define i32 @main() {
  %one = sitofp i32 1 to fp128
  %divisor = fpext double 3.0 to fp128
  %quotient = fdiv fp128 %one, %divisor
  %stored = load volatile fp128, ptr @third
  %all = call { fp128, fp128, fp128 } @three(fp128 %stored)
  %last = extractvalue { fp128, fp128, fp128 } %all, 2
  %magnitude = call fp128 @llvm.fabs.f128(fp128 %last)
  %greater = call fp128 @llvm.maxnum.f128(fp128 %last, fp128 %magnitude)
  %same = fcmp oeq fp128 %greater, %quotient
  %is_negative_normal = call i1 @llvm.is.fpclass.f128(fp128 %last, i32 8)
  %bits = bitcast fp128 %quotient to i128
  %low = trunc i128 %bits to i64
  %has_bits = icmp eq i64 %low, 6148914691236517205
  %both = and i1 %same, %is_negative_normal
  %right = and i1 %both, %has_bits
  %status = select i1 %right, i32 0, i32 1
  ret i32 %status
}
