//! Small modules run without a host: what right programs give, and how each kind of wrong one is told.

use luffer_interpreter::{Error, ErrorKind, Interpreter};
use luffer_ir::TrapCode;

const PRELUDE: &str = r#"luffer 1
type type0 = {i64 at 0, f64 at 8} size 16 align 8
global @first i64 = "\07"
global @second i64 = "\09"
global @fixed i32 read_only = "\01"
global @own i32 thread_local = "\05"
function @malloc (i64) -> (ptr)
function @realloc (ptr, i64) -> (ptr)
function @free (ptr)
function @setjmp (ptr) -> (i32) returns_twice
function @longjmp (ptr, i32)
function @atexit (ptr) -> (i32)
function @exit (i32)
function @absent ()
"#;

/// Runs `main`, whose body is given, beside other functions.
fn run(functions: &str, body: &str) -> Result<i32, Error> {
    let text =
        format!("{PRELUDE}{functions}\nfunction @main () -> (i32) {{\n$a = slot 256 align 16\nstart:\n{body}\n}}\n");
    let module = luffer_ir::parse("test.lir", text.replace("; ", "\n").as_bytes()).unwrap();
    let interpreter = Interpreter::new(&module)?;
    interpreter.set_fuel(5_000_000);
    interpreter.run_main(&["test"])
}

#[track_caller]
fn fails(functions: &str, body: &str, kind: ErrorKind, message: &str) {
    let error = run(functions, body).unwrap_err();
    assert!(error.kind == kind && error.to_string().contains(message), "{:?}: {error}", error.kind);
}

#[test]
fn deep_calls_take_no_host_stack() {
    let depth = "function @depth (i32) -> (i32) {; a(%n: i32):; %z: bool = cmp eq %n, i32 0; branch %z, b, c; b:; \
        return i32 0; c:; %m: i32 = sub %n, i32 1; %d: i32 = call @depth(%m); %r: i32 = add %d, i32 1; return %r; }";
    assert_eq!(run(depth, "%r: i32 = call @depth(i32 100000); return %r"), Ok(100_000));
    let endless = "function @endless () {; $big = slot 2000000 align 8; a:; prefetch $big; call @endless(); return; }";
    fails(endless, "call @endless(); return i32 0", ErrorKind::Trap(TrapCode::STACK_OVERFLOW), "stack overflow");
}

#[test]
fn aggregates_are_copied_and_variadic_arguments_are_laid_out() {
    let sum = "function @sum (type0, ...) -> (i32) {; $list = slot 24 align 8; $copy = slot 16 align 8; a(%s: ptr):; \
        store %s, i64 0; va_start $list; %x: i32 = va_arg $list; %w: i128 = va_arg $list; \
        va_arg_aggregate type0 $list, $copy; %y: i32 = load $copy; %z: i32 = trunc %w; %t: i32 = add %x, %y; \
        %r: i32 = add %t, %z; return %r; }";
    let call =
        "store $a, i64 100; %s: i32 = call @sum($a, i32 20, i128 3, $a) as (type0, ..., i32, i128, type0) -> (i32)";
    assert_eq!(run(sum, &format!("{call}; %k: i32 = load $a; %r: i32 = add %s, %k; return %r")), Ok(223));
    let too_few = "%s: i32 = call @sum($a, i32 20) as (type0, ..., i32) -> (i32); return %s";
    fails(sum, too_few, ErrorKind::OutOfBounds, "read of 16 bytes");
}

#[test]
fn longjmp_returns_from_setjmp_again() {
    let jump = "function @jump (ptr) {; a(%b: ptr):; call @longjmp(%b, i32 6); unreachable; }";
    let body = "%r: i32 = call returns_twice @setjmp($a); %z: bool = cmp eq %r, i32 0; branch %z, go, end; go:; \
        call @jump($a); unreachable; end:; return %r";
    assert_eq!(run(jump, body), Ok(6));
    let set = "function @set (ptr) {; a(%b: ptr):; %r: i32 = call returns_twice @setjmp(%b); return; }";
    fails(set, "call @set($a); call @longjmp($a, i32 1); unreachable", ErrorKind::BrokenPromise, "has returned");
}

#[test]
fn constructors_and_exit_handlers_run() {
    let functions = "function @early () {; a:; store @first, i64 40; return; }; constructor @early priority 65535; \
        function @late () {; a:; %v: i32 = load @first; %p: ptr = thread_local @own; %w: i32 = load %p; \
        %s: i32 = add %v, %w; call @exit(%s); unreachable; }";
    assert_eq!(run(functions, "%r: i32 = call @atexit(@late); return i32 1"), Ok(45));
}

#[test]
fn a_pointer_may_leave_its_object_and_come_back() {
    let body = "%f: i64 = ptrtoint @first; %s: i64 = ptrtoint @second; %gap: i64 = sub %s, %f; \
        %p: ptr = ptradd @first, %gap; store $a, %p; %q: ptr = load $a; %back: i64 = neg %gap; \
        %r: ptr = ptradd %q, %back; %v: i32 = load %r; return %v";
    assert_eq!(run("", body), Ok(7));
}

#[test]
fn wrong_programs_are_stopped() {
    use ErrorKind::*;
    let functions = "function @local () -> (ptr) {; $s = slot 4 align 4; a:; return $s; }";
    let neighbour = "%f: i64 = ptrtoint @first; %s: i64 = ptrtoint @second; %gap: i64 = sub %s, %f; \
        %p: ptr = ptradd @first, %gap; store %p, i8 0";
    for (body, kind, message) in [
        ("store offset 253 $a, i32 0", OutOfBounds, "write of 4 bytes at offset 253 of a local of `main` (256 bytes)"),
        ("%v: i8 = load @first - 1", OutOfBounds, "read of 1 byte at offset -1 of `first`"),
        (neighbour, OutOfBounds, "of `first`"),
        ("%p: ptr = call @malloc(i64 8); store $a, %p; %q: ptr = load $a; fill %q, i8 0, i64 9", OutOfBounds, "heap"),
        ("store null, i8 0", OutOfBounds, "null pointer"),
        ("store may_trap null, i8 0", Trap(TrapCode::MEMORY_FAULT), "memory fault"),
        ("%p: ptr = call @malloc(i64 8); call @free(%p); store %p, i8 0", UseAfterFree, "freed in `main`"),
        (
            "%p: ptr = call @malloc(i64 8); %q: ptr = call @realloc(%p, i64 9); store %p, i8 0",
            UseAfterFree,
            "after free",
        ),
        ("%p: ptr = call @malloc(i64 8); call @free(%p); call @free(%p)", InvalidFree, "invalid `free`"),
        ("call @free($a)", InvalidFree, "a local of `main`"),
        ("%p: ptr = call @local(); store $a, %p; %q: ptr = load $a; store %q, i8 0", UseAfterReturn, "of `local`"),
        ("lifetime_start $a; lifetime_end $a; store $a, i8 0", UseAfterReturn, "outside its lifetime"),
        ("%m: ptr = stack_save; %p: ptr = alloca align 8 i64 8; stack_restore %m; store %p, i8 0", UseAfterReturn, ""),
        ("store @fixed, i32 0", WriteToReadOnly, "`fixed`"),
        ("%v: i8 = add nsw i8 127, i8 1", BrokenPromise, "signed overflow"),
        ("copy no_alias $a, $a + 1, i64 2", BrokenPromise, "overlap"),
        ("%v: i32 = atomic_load seq_cst $a + 1", BrokenPromise, "not aligned"),
        ("call @first() as ()", BrokenPromise, "no function"),
        ("%v: i8 = udiv i8 1, i8 0", Trap(TrapCode::DIVISION_BY_ZERO), "division by zero"),
        ("call @absent()", Link, "undefined symbol `absent`"),
    ] {
        fails(functions, &format!("{body}; return i32 0"), kind, message);
    }
}

#[test]
fn fuel_ends_an_endless_loop() {
    let module = luffer_ir::parse("test.lir", b"luffer 1\nfunction @main () {\na:\njump b\nb:\njump b\n}").unwrap();
    let interpreter = Interpreter::new(&module).unwrap();
    interpreter.set_fuel(100);
    assert_eq!(interpreter.run_main(&["test"]).unwrap_err().kind, ErrorKind::OutOfFuel);
}

#[test]
fn an_error_has_its_line_and_the_calls_that_led_there() {
    let inner = r#"function @inner () {; a:; trap 3 !1; !0 = "a.c":7:2; !1 = "a.h":1:5 in "absent" from !0; }"#;
    let error = run(inner, r#"call @inner() !0; return i32 0; !0 = "a.c":9:4"#).unwrap_err();
    let calls =
        ["`absent` at a.h:1:5", "`inner` at a.c:7:2", "`main` at a.c:9:4"].map(|call| format!("\n    in {call}"));
    assert_eq!(error.to_string(), format!("a.h:1:5: error: trap: code 3{}", calls.concat()));
}

#[test]
fn a_collector_s_walk_finds_each_frame_s_roots() {
    let functions = "function @luffer.next_roots (ptr) -> (i64) weak; \
        function @step (ptr) -> (i32) {; a(%w: ptr):; %n: i64 = call @luffer.next_roots(%w); \
        %z: bool = cmp eq %n, i64 0; branch %z, b, c; b:; return i32 0; c:; %p: ptr = inttoptr %n; \
        %own: i32 = load %p; return %own; }";
    let inner = "function @inner () -> (i32) {; $r = slot 8 align 8; $w = slot 8 align 8; a:; roots $r; \
        store $r, i64 1; store $w, i64 0; %x: i32 = call @step($w); %y: i32 = call @step($w); %z: i32 = call @step($w); \
        %s: i32 = sub %y, %x; %t: i32 = add %s, %z; return %t; }";
    let body = "roots $a; store $a, i64 20; %r: i32 = call @inner(); return %r";
    assert_eq!(run(&format!("{functions}; {inner}"), body), Ok(19));
}
