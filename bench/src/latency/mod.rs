//! Latency: from a builder's first call to a pointer that can be called, one function at a time, in a warm JIT.

mod builders;
mod functions;

use crate::clock::timed;
use crate::cranelift::Effort;
use crate::report::{Goal, Report, time};
use anyhow::{Result, ensure};
use builders::{CraneliftJit, Jit, LufferJit};
use functions::Sample;
use luffer::Level;

#[derive(Clone, Copy)]
enum Contender {
    Luffer(Level),
    Cranelift(Effort),
}

const CONTENDERS: [Contender; 5] = [
    Contender::Luffer(Level::O0),
    Contender::Luffer(Level::O2),
    Contender::Cranelift(Effort::SinglePass),
    Contender::Cranelift(Effort::None),
    Contender::Cranelift(Effort::Speed),
];

/// Functions that a new JIT compiles before the clock starts.
const WARM_UP: usize = 5;
/// Batches for each round that the user asks for.
const BATCHES: usize = 5;

impl Contender {
    fn name(self) -> String {
        match self {
            Self::Luffer(level) => format!("Luffer `-{level:?}`"),
            Self::Cranelift(effort) => effort.name().into(),
        }
    }

    fn jit(self) -> Result<Box<dyn Jit>> {
        Ok(match self {
            Self::Luffer(level) => Box::new(LufferJit::new(level)?),
            Self::Cranelift(effort) => Box::new(CraneliftJit::new(effort)?),
        })
    }

    /// What the last function of a batch returns for some arguments, and the mean seconds for one function.
    fn batch(self, sample: Sample, count: usize) -> Result<([i64; 4], f64)> {
        let mut jit = self.jit()?;
        let mut compile = |count| (0..count).try_fold(std::ptr::null(), |_, _| jit.compile(sample));
        compile(WARM_UP)?;
        let (address, seconds) = timed(|| compile(count))?;
        // SAFETY: every sample has this signature and only computes, and its JIT is alive.
        let function = unsafe { std::mem::transmute::<*const u8, extern "C" fn(i64) -> i64>(address) };
        Ok(([0, 1, 10, 1000].map(|argument| function(argument)), seconds / count as f64))
    }
}

/// Each contender's seconds in its best batch. They take turns, so that a noisy moment costs them all alike.
fn best_seconds(sample: Sample, batches: usize) -> Result<[f64; CONTENDERS.len()]> {
    let count = if sample == Sample::Interpreter { 20 } else { 500 };
    let (mut best, mut expected) = ([f64::INFINITY; CONTENDERS.len()], None);
    for _ in 0..batches {
        for (contender, best) in CONTENDERS.into_iter().zip(&mut best) {
            let (results, seconds) = contender.batch(sample, count)?;
            ensure!(*expected.get_or_insert(results) == results, "{} disagrees on {}", contender.name(), sample.name());
            *best = best.min(seconds);
        }
    }
    Ok(best)
}

pub fn measure(rounds: usize, report: &mut Report) -> Result<()> {
    let mut rows = Vec::new();
    for sample in Sample::ALL {
        eprintln!("latency: {}", sample.name());
        let seconds = best_seconds(sample, BATCHES * rounds)?;
        rows.push([sample.name().into()].into_iter().chain(seconds.map(time)).collect());
        let [quick, _, single_pass, none, _] = seconds;
        if sample != Sample::Interpreter {
            let what = format!("callable sooner at `-O0` than at Cranelift's quickest ({})", sample.name());
            report.goal(what, single_pass.min(none) / quick, Goal::AtLeast(5.0));
        }
    }
    report.paragraph("## Latency");
    report.paragraph("From the builder's first call to a callable pointer, in a warm JIT that keeps every function.");
    report.table(&["function".into()].into_iter().chain(CONTENDERS.map(Contender::name)).collect::<Vec<_>>(), &rows);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_libraries_build_the_same_functions() {
        let interpreted = CONTENDERS[0].batch(Sample::Interpreter, 1).unwrap().0;
        assert_eq!(interpreted[0], (1..=8).sum::<i64>());
        for contender in CONTENDERS {
            let results = Sample::ALL.map(|sample| contender.batch(sample, 1).unwrap().0);
            assert_eq!(results, [[1, 2, 101, 1_000_001], [1, 1, 3_628_800, 0], interpreted], "{}", contender.name());
        }
    }
}
