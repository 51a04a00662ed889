//! Runs each example, which asserts its own results.

#[path = "../examples/array.rs"]
mod array;
#[path = "../examples/call.rs"]
mod call;
#[path = "../examples/constant_global.rs"]
mod constant_global;
#[path = "../examples/factorial.rs"]
mod factorial;
#[path = "../examples/float_comparison.rs"]
mod float_comparison;
#[path = "../examples/maximum.rs"]
mod maximum;
#[path = "../examples/minimum.rs"]
mod minimum;
#[path = "../examples/object.rs"]
mod object;
#[path = "../examples/structs.rs"]
mod structs;
#[path = "../examples/switch.rs"]
mod switch;
mod tutorial;

macro_rules! run {
    ($($name:ident => $main:path,)*) => {$(
        #[test]
        fn $name() {
            $main().unwrap();
        }
    )*};
}

run! {
    array => array::main,
    call => call::main,
    constant_global => constant_global::main,
    factorial => factorial::main,
    float_comparison => float_comparison::main,
    maximum => maximum::main,
    minimum => minimum::main,
    object => object::main,
    structs => structs::main,
    switch => switch::main,
    printf => object::printf::main,
}
