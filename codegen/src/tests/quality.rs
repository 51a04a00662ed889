//! What the global allocator and layout must achieve on small functions, written in a little language.
//!
//! A function is blocks separated by `|`, each a list of statements separated by `;`. Values are single words,
//! and are integers unless they end in `.f`, `.v` or `.m`, for a float, a vector of 16 bytes or a mask.
//!
//! | statement | means |
//! | --- | --- |
//! | `(a b)` | the block's parameters; `(cold)` marks it cold |
//! | `x y = name a b` | an instruction; `add` reuses its first input, `call` and `setjmp` are calls, `const` is a constant |
//! | `name a -> 1 x, 2` | a terminator with edges to blocks 1 and 2; with no name, a jump |
//!
//! The result is shown as the names of the instructions in their final order, with what the allocator added.

use crate::checker::Event;
use crate::global::GlobalAllocator;
use crate::{
    Block, Classes, Edge, Effects, Kind, Location, MachineFunction, Operand, PartlySaved, RegSet, Registers, Sink, VReg,
};
use std::collections::BTreeMap;

/// For integers, four caller-saved registers and one callee-saved. For vectors, one caller-saved, and two of which a
/// callee saves 8 bytes. For masks, two caller-saved.
const REGISTERS: Registers = Registers {
    classes: Classes::new(5, 3, 2),
    allocatable: RegSet::run(0, 10),
    callee_saved: RegSet::from_bits(0b1101_0000),
    partly_saved: PartlySaved { registers: RegSet::run(6, 2), bytes: 8 },
};

#[derive(Default)]
struct Parser<'a> {
    function: MachineFunction<&'a str>,
    values: BTreeMap<&'a str, VReg>,
}

impl<'a> Parser<'a> {
    fn values(&mut self, words: &'a str) -> Vec<VReg> {
        let kind = |word: &str| match word.split_once('.') {
            Some((_, "f")) => Kind::Float,
            Some((_, "v")) => Kind::Vector128,
            Some((_, "m")) => Kind::Mask,
            _ => Kind::Int64,
        };
        let value = |word| *self.values.entry(word).or_insert_with(|| self.function.new_vreg(kind(word)));
        words.split_whitespace().map(value).collect()
    }

    fn parse(&mut self, text: &'a str) {
        let split = |block: &'a str| {
            block.trim().strip_prefix('(').and_then(|rest| rest.split_once(')')).unwrap_or(("", block))
        };
        for (parameters, _) in text.split('|').map(split) {
            let values = if parameters == "cold" { Vec::new() } else { self.values(parameters) };
            self.function.declare_block(&values, parameters == "cold");
        }
        for (block, (_, statements)) in (0..).zip(text.split('|').map(split)) {
            self.function.start_block(Block(block));
            statements.split(';').for_each(|statement| self.statement(statement));
        }
    }

    fn statement(&mut self, text: &'a str) {
        let (text, edges) = text.split_once("->").map_or((text, None), |(text, edges)| (text, Some(edges)));
        let (defs, text) = text.split_once('=').unwrap_or(("", text));
        let first_word = |text: &'a str| text.trim().split_once(' ').unwrap_or((text.trim(), ""));
        let (name, uses) = first_word(text);
        if name == "const" {
            self.values.insert(defs.trim(), self.function.constant(Kind::Int64, name, false));
            return;
        }
        let mut operands: Vec<_> = self.values(defs).into_iter().map(Operand::def).collect();
        operands.extend(self.values(uses).into_iter().map(Operand::read));
        let mut effects = Effects::NONE;
        match name {
            "add" => operands[0] = operands[0].reuse(1).commutable(),
            "call" | "setjmp" => {
                let call = Effects::call(REGISTERS.allocatable - REGISTERS.callee_saved);
                effects = Effects { returns_twice: name == "setjmp", ..call };
            }
            _ => {}
        }
        let Some(edges) = edges else { return self.function.inst_with(name, &operands, effects) };
        let edges = edges.split(',').map(first_word).filter(|edge| !edge.0.is_empty());
        let edges: Vec<_> =
            edges.map(|(target, arguments)| (Block(target.parse().unwrap()), self.values(arguments))).collect();
        let edges: Vec<_> =
            edges.iter().map(|(target, arguments)| Edge { target: *target, arguments, weight: 0 }).collect();
        match name {
            "" => self.function.jump(edges[0].target, edges[0].arguments),
            _ => self.function.terminator(name, &operands, effects, &edges),
        }
    }
}

fn allocate(text: &str) -> String {
    let mut parser = Parser::default();
    parser.parse(text);
    allocate_parsed(&mut parser, &mut GlobalAllocator::default())
}

fn allocate_parsed(parser: &mut Parser<'_>, allocator: &mut GlobalAllocator) -> String {
    let function = &mut parser.function;
    allocator.allocate(&mut function.body, REGISTERS);
    allocator.check(&function.body, REGISTERS).unwrap();
    let events = allocator.trace(&function.body).events;
    let words = events.iter().filter_map(|event| match event {
        Event::Prologue => Some("PROLOGUE"),
        Event::Bind(_, entry) => entry.align.then_some("ALIGN"),
        Event::Inst { payload, .. } | Event::Constant(payload, _) => Some(function.payloads[*payload as usize]),
        Event::Copy(_, Location::Slot(_), _) => Some("STORE"),
        Event::Copy(_, _, Location::Slot(_)) => Some("LOAD"),
        Event::Copy(..) => Some("MOVE"),
        Event::Jump(_) => Some("JUMP"),
    });
    words.collect::<Vec<_>>().join(" ")
}

/// Each case is a name, a function, and a stretch that its code must contain.
#[test]
fn small_functions_get_the_code_they_should() {
    let cases = [
        (
            "a loop's variables are coalesced, whichever way round the operands are",
            "a b = in; -> 1 a b | (s i) t = load i; u = add t s; j = add i t; test j -> 1 u j, 2 | ret u ->",
            "in ALIGN load add add test ret",
        ),
        (
            "a loop that tests at the top is rotated",
            "a = in; -> 1 a | (i) test i -> 2, 3 | j = add i i; -> 1 j | ret i ->",
            "in test ALIGN add test ret",
        ),
        (
            "a constant is made before a loop",
            "k = const; a = in; -> 1 | use k a; test a -> 1, 2 | ret ->",
            "in const ALIGN use test ret",
        ),
        (
            "a constant is made again after a call, and never stored",
            "k = const; use k; call; use k; ret ->",
            "const use call const use ret",
        ),
        (
            "values are saved around a cold call, not kept in memory for it",
            "a b c = in; -> 1 a | (i) j = add i b; test c -> 2, 3 | (cold) call; -> 3 | again j -> 1 j, 4 | ret ->",
            "ALIGN add test again ret",
        ),
        (
            "values that a loop does not use give way to those it does",
            "a b c d = in; e f g = more; -> 1 | use e f g; x = load e; test x -> 1, 2 | end a b; end c d; ret ->",
            "ALIGN use load test",
        ),
        (
            "a value that one loop uses gives way in the next",
            "a b c d = in; -> 1 | use a b c d; use a b c d; test a -> 1, 2 | e f g h = more; -> 3 \
             | work e f g h; x = load e; again x -> 3, 4 | end a b; end c d; ret ->",
            "ALIGN work load again",
        ),
        (
            "a value that outlives a loop of calls is stored once",
            "a b = in; -> 1 | call; test a; test a; test b -> 1, 2 | ret ->",
            "STORE ALIGN call test test LOAD test ret",
        ),
        (
            "an early exit needs no frame",
            "a = in; test a -> 1, 2 a | call; b = use a; call; use a; -> 2 b | (r) ret r ->",
            "in test ret PROLOGUE",
        ),
        (
            "a value is read from its slot after a call that returns twice",
            "a = in; setjmp; use a; call; use a; ret ->",
            "in STORE setjmp LOAD use",
        ),
        (
            "a move on a backward edge goes before the branch",
            "a = in; -> 1 a | (i) j = next i; use i; test j -> 1 j, 2 | ret ->",
            "ALIGN next use MOVE test ret",
        ),
        (
            "a float outlasts calls in a partly saved register",
            "x.f = in; -> 1 | call; test x.f -> 1, 2 | ret ->",
            "in ALIGN call test ret",
        ),
        ("a vector does not", "x.v = in; -> 1 | call; test x.v -> 1, 2 | ret ->", "in STORE ALIGN call LOAD test ret"),
        (
            "vectors use partly saved registers between calls",
            "call; x.v y.v z.v = in; -> 1 | test x.v y.v z.v -> 1, 2 | call; ret ->",
            "call in ALIGN test call ret",
        ),
        (
            "a vector leaves the partly saved registers to the floats that cross calls",
            "v.v = in; x.f y.f = more; -> 1 | use v.v; use v.v; call; test x.f y.f -> 1, 2 | ret ->",
            "use use call test ret",
        ),
        (
            "masks take no register from the other classes",
            "a b c d x.f p.m q.m = in; -> 1 | test a b c d x.f p.m q.m -> 1, 2 | ret ->",
            "in ALIGN test ret",
        ),
        ("cold code comes last", "a = in; test a -> 1, 2 | (cold) trap -> | work; ret ->", "in test work ret trap"),
        (
            "each handler gets its own dispatch",
            "-> 1 | x = fetch; goto x -> 2, 3, 4, 4, 4, 4, 4, 4 | one; -> 1 | two; -> 1 | ret ->",
            "one fetch goto two fetch goto",
        ),
    ];
    let wrong = cases.iter().map(|(name, text, wanted)| (name, wanted, allocate(text)));
    let wrong: Vec<_> = wrong.filter(|(_, wanted, code)| !code.contains(**wanted)).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn the_checker_knows_what_a_call_leaves_of_a_partly_saved_register() {
    let wholly_saved = Registers { partly_saved: PartlySaved::NONE, ..REGISTERS };
    for (text, outlasts) in [
        ("x.f = in; -> 1 | call; test x.f -> 1, 2 | ret ->", true),
        ("x.v = in; -> 1 | call; test x.v -> 1, 2 | ret ->", false),
    ] {
        let (mut parser, mut allocator) = (Parser::default(), GlobalAllocator::default());
        parser.parse(text);
        allocator.allocate(&mut parser.function.body, wholly_saved);
        allocator.check(&parser.function.body, wholly_saved).unwrap();
        assert_eq!(allocator.check(&parser.function.body, REGISTERS).is_ok(), outlasts, "{text}");
    }
}

/// Every number in the manual's example is what the allocator finds.
#[test]
fn the_worked_example_is_true() {
    const MANUAL: &str = include_str!("../../../docs/back-end.md");
    let blocks =
        ["a n k = in; -> 1 a", "(i) t = load i; j = add i t; test j n -> 1 j, 2", "call; use j; call; ret j k ->"];
    let (text, mut parser, mut allocator) = (blocks.join("|"), Parser::default(), GlobalAllocator::default());
    parser.parse(&text);
    let code = allocate_parsed(&mut parser, &mut allocator);

    let row = |(index, text)| format!("| {index} | `{text}` | {:.0} |", allocator.frequency(index));
    let mut facts: Vec<_> = (0..).zip(blocks).map(row).collect();
    let mut bundles = BTreeMap::<_, Vec<_>>::new();
    for (name, &vreg) in &parser.values {
        bundles.entry(allocator.bundle_of(vreg).0).or_default().push(*name);
    }
    facts.extend(bundles.iter().map(|(&root, names)| {
        let (_, density, home) = allocator.bundle_of(root);
        let home = home.map_or("its slot".into(), |register| format!("`{register:?}`"));
        format!("| `{}` | {density:.2} | {home} |", names.join(" "))
    }));
    facts.push(format!("    {code}\n"));
    let (_, density, _) = allocator.bundle_of(parser.values["n"]);
    facts.push(format!("which makes 14 / {:.0}.", 14.0 / density));
    facts.retain(|fact| !MANUAL.contains(fact));
    assert!(facts.is_empty(), "the manual lacks:\n{}", facts.join("\n"));
}
