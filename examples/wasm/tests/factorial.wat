(module
  (func $times (param $n i64) (param $product i64) (result i64)
    (if (i64.eqz (local.get $n)) (then (return (local.get $product))))
    (return_call $times (i64.sub (local.get $n) (i64.const 1)) (i64.mul (local.get $n) (local.get $product))))
  (func (export "factorial") (param $n i64) (result i64)
    (call $times (local.get $n) (i64.const 1))))
