//! What the builder makes, and how it answers misuse.

use luffer_ir::builder::{Builder, Cases};
use luffer_ir::{BuildError, Constant, F64, I8, I32, I64, Module, PTR, Signature, verify};

fn build(body: impl FnOnce(&Builder)) -> Result<String, BuildError> {
    let mut module = Module::new("test");
    let outcome = module.define("f", Signature::new([I32], [I32]), body);
    verify(&module).unwrap();
    outcome.map(|_| module.to_string().split_once("{\n").unwrap().1.split_once('}').unwrap().0.to_owned())
}

#[test]
fn a_variable_becomes_a_block_parameter_only_where_it_is_read() {
    let body = build(|b| {
        let (read, unread) = (b.variable(b.int(I32, 12)), b.variable(b.int(I32, 1)));
        b.if_then(b.ne(b.param(0), b.int(I32, 0)), || {
            b.set(read, b.int(I32, 13));
            b.set(unread, b.int(I32, 2));
        });
        b.ret([b.get(read)]);
    });
    let expected = "block0(%0: i32):\n    %1: bool = cmp ne %0, i32 0\n    branch %1, block1, block2(i32 12)\n\
                    block1:\n    jump block2(i32 13)\nblock2(%2: i32):\n    return %2\n";
    assert_eq!(body.unwrap(), expected);
}

#[test]
fn a_path_that_bypasses_the_first_value_reads_zero() {
    let body = build(|b| {
        let mut variable = None;
        b.if_then(b.convert(b.param(0), luffer_ir::BOOL), || variable = Some(b.variable(b.int(I32, 7))));
        b.ret([b.get(variable.unwrap())]);
    });
    assert!(body.unwrap().contains("block2(i32 0)"));
}

#[test]
fn a_value_cannot_leave_its_branch_by_any_route() {
    type Use = fn(&Builder, luffer_ir::builder::Value);
    let uses: [Use; 4] = [
        |b, value| b.ret([b.neg(value)]),
        |b, value| b.ret([b.call(b.function(), [value])]),
        |b, value| b.ret([b.get(b.variable(value))]),
        |b, value| {
            let (next, [parameter]) = b.block_with([I32]);
            b.jump(next.with([value]));
            b.switch_to(next);
            b.ret([parameter]);
        },
    ];
    let definitions: [fn(&Builder) -> _; 3] =
        [|b| b.neg(b.param(0)), |b| b.get(b.variable(b.neg(b.param(0)))), |b| b.block_with([I32]).1[0]];
    for (define, apply) in definitions.into_iter().flat_map(|define| uses.map(|apply| (define, apply))) {
        let outcome = build(|b| {
            let mut value = None;
            b.if_then(b.convert(b.param(0), luffer_ir::BOOL), || value = Some(define(b)));
            apply(b, value.unwrap());
        });
        assert!(outcome.unwrap_err().message.contains("not defined on every path"));
    }
    let too_early = build(|b| b.ret([b.block_with([I32]).1[0]]));
    assert!(too_early.unwrap_err().message.contains("not defined on every path"));
}

#[test]
fn code_after_a_terminator_is_dropped() {
    let body = build(|b| {
        b.ret([b.param(0)]);
        b.neg(b.param(0));
    });
    assert_eq!(body.unwrap(), "block0(%0: i32):\n    return %0\n");
}

#[test]
fn a_case_range_across_zero_is_split() {
    let body = build(|b| {
        let (inside, outside, mut cases) = (b.block(), b.block(), Cases::default());
        cases.add(-2, 3, inside);
        b.switch_ranges(b.convert(b.param(0), I8), &cases, outside);
        for block in [inside, outside] {
            b.switch_to(block);
            b.ret([b.param(0)]);
        }
    });
    assert!(body.unwrap().contains("switch %1, block1, block2 [0 to 3, 254 to 255]"));
}

#[test]
fn the_first_misuse_sticks_and_names_the_callers_line() {
    let mut line = 0;
    let error = build(|b| {
        let sum = (b.add(b.param(0), b.float(F64, 1.0)), line = line!()).0;
        b.ret([sum, sum]);
    });
    let error = error.unwrap_err();
    assert_eq!((error.caller.file(), error.caller.line()), (file!(), line));
    assert!(error.to_string().ends_with("in function `f`: `add`: expected operands (i32, i32), found (i32, f64)"));
}

type Misuse = fn(&Builder);

#[test]
fn each_misuse_is_an_error() {
    let misuses: &[(Misuse, &str)] = &[
        (|_| {}, "expected a terminator"),
        (|b| b.ret([]), "`ret`: expected returned values (i32), found ()"),
        (|b| b.ret([b.param(1)]), "`param`: expected an index below 1, found 1"),
        (|b| b.ret([b.int(I8, 256)]), "`int`: 256 does not fit i8"),
        (|b| b.ret([b.int(F64, 1)]), "`int`: expected an integer type, found f64"),
        (|b| b.ret([b.call(b.function(), [])]), "`call`: expected arguments (i32), found ()"),
        (|b| b.ret([b.call(b.declare("g", Signature::new([], [])), [])]), "found a result that its call does not have"),
        (|b| b.ret([b.load(b.struct_of([I32]), b.null())]), "`load`: expected a value type"),
        (|b| b.ret([b.load(I32, b.param(0))]), "`load`: expected operands (ptr), found (i32)"),
        (|b| b.ret([b.field(b.struct_of([I32]), b.null(), 1)]), "`field`: type0 has no field 1"),
        (|b| b.set(b.variable(b.null()), b.param(0)), "`set`: expected ptr, found i32"),
        (|b| b.jump(b.block_with([I64]).0), "`jump`: expected block arguments (i64), found ()"),
        (|b| b.if_then(b.param(0), || {}), "`branch`: expected operands (bool), found (i32)"),
        (|b| b.match_int(b.param(0), [1, 1], |_| {}), "`switch`: expected cases that rise and do not repeat, found 1"),
        (
            |b| {
                let setjmp = b.declare("setjmp", Signature::new([], []));
                b.with_module(|module| module.symbol_mut(setjmp).attributes_mut().unwrap().returns_twice = true);
                b.try_call(setjmp, [], b.block_with([PTR, I32]).0);
            },
            "the flag `returns_twice` does not apply to `try_call`",
        ),
        (|b| _ = b.slot(luffer_ir::Type::from_bits(40)), "the number 40 is not a type of this module"),
        (|b| b.break_loop(), "`break_loop`: expected to be inside"),
        (|b| b.va_start(b.slot(b.va_list())), "`va_start`: expected a variadic function"),
        (|b| b.ret([b.address(b.declare("f", Signature::new([], [])))]), "`f` is already a function (i32) -> (i32)"),
        (|b| b.with_module(|_| b.unreachable()), "cannot be used inside `with_module`"),
    ];
    for (misuse, expected) in misuses {
        let error = build(misuse).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}\ndoes not say {expected}");
        assert_eq!(error.caller.file(), file!(), "{error}");
    }
}

#[test]
fn a_value_of_another_function_is_refused() {
    let mut foreign = None;
    build(|b| b.ret([*foreign.insert(b.param(0))])).unwrap();
    let error = build(|b| b.ret([foreign.unwrap()])).unwrap_err();
    assert_eq!(error.message, "expected a value of this function, found one of another function");
}

#[test]
fn a_value_used_outside_its_arm_is_refused() {
    let error = build(|b| {
        let mut inner = None;
        b.if_then(b.bool(true), || inner = Some(b.neg(b.param(0))));
        b.ret([inner.unwrap()]);
    });
    assert!(error.unwrap_err().message.contains("not defined on every path"));
}

const BEFORE_EDITS: &str =
    "luffer 1\nfunction @f (i32) -> (i32) {\nb(%x: i32):\n%a: i32 = neg %x\n%b: i32 = not %a\nreturn %b\n}";

fn edited(edit: impl FnOnce(&Builder, [luffer_ir::Inst; 3], luffer_ir::Value)) -> Result<String, BuildError> {
    let mut module = luffer_ir::parse("m", BEFORE_EDITS).unwrap();
    let before = module.to_string();
    let outcome = module.edit(module.lookup("f").unwrap(), |b, body| {
        let insts: Vec<_> = body.insts(luffer_ir::Block::ENTRY).collect();
        edit(b, insts.try_into().unwrap(), body.parameters(luffer_ir::Block::ENTRY)[0]);
    });
    verify(&module).unwrap();
    assert!(outcome.is_ok() || module.to_string() == before);
    outcome.map(|()| module.to_string().split_once(":\n").unwrap().1.replace("    ", ""))
}

#[test]
fn an_edit_inserts_replaces_and_removes() {
    let straight = edited(|b, [neg, not, _], x| {
        b.insert_before(not);
        b.replace(not, [b.add(b.existing(x), b.int(I32, 1))]);
        b.count_ones(b.existing(x));
        b.remove(neg);
    });
    assert_eq!(straight.unwrap(), "%1: i32 = add %0, i32 1\n%2: i32 = popcount %0\nreturn %1\n}\n");
    let branching = edited(|b, [neg, not, _], x| {
        b.insert_before(not);
        b.trap_if(b.eq(b.existing(x), b.int(I32, 0)), luffer_ir::TrapCode(5));
        b.insert_before(neg);
        let sum = b.variable(b.int(I32, 0));
        b.for_range(b.int(I32, 0), b.existing(x), |i| b.set(sum, b.add(b.get(sum), i)));
        b.replace(neg, [b.get(sum)]);
    });
    let branching = branching.unwrap();
    assert!(branching.contains("trap 5") && branching.contains("not %2") && !branching.contains("neg"), "{branching}");
}

#[test]
fn a_wrong_edit_changes_nothing() {
    assert!(edited(|b, [neg, ..], _| b.remove(neg)).unwrap_err().message.contains("not defined on every path"));
    assert!(edited(|b, [.., exit], _| b.remove(exit)).unwrap_err().message.contains("a terminator cannot"));
    assert!(edited(|b, [neg, ..], _| b.replace(neg, [b.null()])).unwrap_err().message.contains("of the same type"));
    assert!(edited(|b, _, x| _ = b.neg(b.existing(x))).unwrap_err().message.contains("`insert_before` first"));
}

#[test]
fn constants_are_laid_out_by_their_type() {
    let mut module = Module::new("test");
    let text = module.string("hi");
    let ty = module.types.struct_of([I8, I32, PTR]).unwrap();
    module.constant("c", ty, [Constant::from(-1), 258.into(), text.into()]).unwrap();
    assert!(module.to_string().contains(r#"global @c type1 read_only = "\ff\00\00\00\02\01", @.Lstring.0 at 8"#));
    assert!(module.global("d", ty, [1.5]).unwrap_err().message.contains("expected a constant of i8"));
    assert!(module.global("c", ty, Constant::Zero).unwrap_err().message.contains("already defined"));
}
