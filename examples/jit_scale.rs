//! Measures a long-lived JIT: many small functions, endless loading and freeing, redefinition under running threads,
//! and the cost of calls and traps. Run it with `--release`, and name `many`, `rounds`, `redefine` or `calls`.

use luffer::{Error, I64, Jit, Level, Module, Signature};
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst};
use std::time::Instant;

type Unary = extern "C" fn(i64) -> i64;

fn main() -> Result<(), Error> {
    let jit = Jit::host()?;
    match std::env::args().nth(1).as_deref() {
        Some("many") => many(&jit),
        Some("rounds") => rounds(&Jit::new(Level::O0)?),
        Some("redefine") => redefine(&jit),
        _ => calls(&jit),
    }
}

/// A module whose function adds `number` to the sum of `0..n`, and traps if `n` is 99.
fn module(name: &str, number: i64) -> Result<Module, Error> {
    let mut module = Module::new("scale");
    module.define(name, Signature::new([I64], [I64]), |b| {
        b.trap_if(b.eq(b.param(0), b.int(I64, 99)), luffer::TrapCode(1));
        let sum = b.variable(b.int(I64, number));
        b.for_range(b.int(I64, 0), b.param(0), |index| b.set(sum, b.add(b.get(sum), index)));
        b.ret([b.get(sum)]);
    })?;
    Ok(module)
}

fn call(function: &luffer::Function<Unary>, argument: i64) -> i64 {
    // SAFETY: the functions only count.
    unsafe { function.call((argument,)) }
}

/// The resident memory in MiB, and the number of mappings.
fn footprint() -> (f64, usize) {
    let read = |name: &str| std::fs::read_to_string(format!("/proc/self/{name}")).expect("procfs is mounted");
    let kilobytes = |line: &str| line.strip_prefix("VmRSS:")?.split_whitespace().next()?.parse::<f64>().ok();
    (read("status").lines().find_map(kilobytes).expect("Linux gives VmRSS") / 1024.0, read("maps").lines().count())
}

fn many(jit: &Jit) -> Result<(), Error> {
    let (before, mut functions, mut medians) = (footprint(), Vec::new(), Vec::new());
    for thousand in 0..100 {
        let mut times = Vec::new();
        for number in 1000 * thousand..1000 * (thousand + 1) {
            let (name, start) = (format!("function{number}"), Instant::now());
            functions.push(jit.load(module(&name, number)?)?.get::<Unary>(&name)?);
            times.push(start.elapsed());
        }
        times.sort();
        medians.push(times[500]);
    }
    assert!(functions.iter().zip(0..).all(|(function, number)| call(function, 4) == number + 6));
    let (after, code) = (footprint(), jit.usage().code_bytes / functions.len());
    println!("100,000 functions of {code} bytes: {:+.1} MiB, {} more mappings", after.0 - before.0, after.1 - before.1);
    println!("median build and load: {:?} in the first thousand, {:?} in the last", medians[0], medians[99]);
    Ok(())
}

fn rounds(jit: &Jit) -> Result<(), Error> {
    for round in 1..=1_000_000 {
        assert_eq!(call(&jit.load(module("f", round)?)?.get("f")?, 4), round + 6);
        if [1000, 500_000, 1_000_000].contains(&round) {
            println!("after {round} rounds: {:.2?} (MiB, mappings)", footprint());
        }
    }
    Ok(())
}

fn redefine(jit: &Jit) -> Result<(), Error> {
    let (finished, done) = (AtomicI64::new(0), AtomicBool::new(false));
    jit.define(module("f", 0)?)?;
    let (function, before) = (jit.get::<Unary>("f")?, jit.usage());
    let keep_calling = || {
        let check = |_: &()| {
            let (earliest, seen, latest) =
                (finished.load(SeqCst), call(&function, 50) - 1225, finished.load(SeqCst) + 1);
            assert!((earliest..=latest).contains(&seen), "version {seen} is not within {earliest} to {latest}");
            !done.load(SeqCst)
        };
        std::iter::repeat(()).take_while(check).count()
    };
    let mut most = 0;
    let calls = std::thread::scope(|scope| {
        let callers = [(); 3].map(|()| scope.spawn(keep_calling));
        let outcome = (1..=10_000).try_for_each(|version| {
            jit.define(module("f", version)?)?;
            finished.store(version, SeqCst);
            most = most.max(jit.usage().awaiting_calls);
            Ok::<_, Error>(())
        });
        done.store(true, SeqCst);
        outcome.map(|()| callers.into_iter().map(|caller| caller.join().expect("every result is right")).sum::<usize>())
    })?;
    println!("10,000 redefinitions under {calls} calls from 3 threads; at most {most} old versions waited");
    println!("bytes of code: {} before, {} after", before.code_bytes, jit.usage().code_bytes);
    Ok(())
}

fn calls(jit: &Jit) -> Result<(), Error> {
    let function = jit.load(module("f", 0)?)?.get::<Unary>("f")?;
    // SAFETY: the function only counts or traps.
    let attempt = |argument| unsafe { function.try_call((argument,)) };
    let time = |name: &str, count: u32, work: &dyn Fn()| {
        let batch = |_| {
            let start = Instant::now();
            (0..count).for_each(|_| work());
            start.elapsed() / count
        };
        println!("{name}: {:?} in the best batch", (0..200).map(batch).min().unwrap_or_default());
    };
    time("call", 10_000, &|| assert_eq!(call(&function, 0), 0));
    time("try_call", 10_000, &|| assert!(attempt(0).is_ok()));
    time("trap", 20, &|| assert!(attempt(99).is_err()));
    Ok(())
}
