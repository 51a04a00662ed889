; Atomics of 128 bits. Each update gives what the one before it left.
; skip: interpreter, because they are inline assembly
@cell = global i128 1, align 16

declare void @abort()

define internal void @expect(i128 %found, i128 %wanted) {
  %same = icmp eq i128 %found, %wanted
  br i1 %same, label %right, label %wrong
wrong:
  call void @abort()
  unreachable
right:
  ret void
}

define internal void @exchange(i128 %expected, i128 %found, i128 %wrote) {
  %pair = cmpxchg ptr @cell, i128 %expected, i128 0 acq_rel monotonic, align 16
  %old = extractvalue { i128, i1 } %pair, 0
  %flag = extractvalue { i128, i1 } %pair, 1
  %wide = zext i1 %flag to i128
  call void @expect(i128 %old, i128 %found)
  call void @expect(i128 %wide, i128 %wrote)
  ret void
}

define i32 @main() {
  store atomic i128 110680464442257309695, ptr @cell release, align 16
  %v0 = atomicrmw add ptr @cell, i128 1 seq_cst, align 16
  call void @expect(i128 %v0, i128 110680464442257309695)
  %v1 = atomicrmw sub ptr @cell, i128 2 seq_cst, align 16
  call void @expect(i128 %v1, i128 110680464442257309696)
  %v2 = atomicrmw or ptr @cell, i128 1267650600228229401496703205376 seq_cst, align 16
  call void @expect(i128 %v2, i128 110680464442257309694)
  %v3 = atomicrmw xor ptr @cell, i128 27670116110564327424 seq_cst, align 16
  call void @expect(i128 %v3, i128 1267650600338909865938960515070)
  %v4 = atomicrmw and ptr @cell, i128 -256 seq_cst, align 16
  call void @expect(i128 %v4, i128 1267650600311239749828396187646)
  %v5 = atomicrmw nand ptr @cell, i128 2535301200456458802993406410751 seq_cst, align 16
  call void @expect(i128 %v5, i128 1267650600311239749828396187392)
  %v6 = atomicrmw max ptr @cell, i128 1180591620717411303424 seq_cst, align 16
  call void @expect(i128 %v6, i128 -1267650600311239749828396187393)
  %v7 = atomicrmw umin ptr @cell, i128 -1 seq_cst, align 16
  call void @expect(i128 %v7, i128 1180591620717411303424)
  %v8 = atomicrmw xchg ptr @cell, i128 -7 seq_cst, align 16
  call void @expect(i128 %v8, i128 1180591620717411303424)
  %last = load atomic i128, ptr @cell acquire, align 16
  call void @expect(i128 %last, i128 -7)
  ; Only the low half is the same, then only the high one, and then both.
  call void @exchange(i128 18446744073709551609, i128 -7, i128 0)
  call void @exchange(i128 -8, i128 -7, i128 0)
  call void @exchange(i128 -7, i128 -7, i128 1)
  %zero = load atomic i128, ptr @cell monotonic, align 16
  call void @expect(i128 %zero, i128 0)
  ret i32 0
}
