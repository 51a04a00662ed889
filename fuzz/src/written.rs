//! Modules that are written as LLVM IR and compiled by clang, which must do as the interpreter says.

use crate::differential::{interpret, optimized};
use crate::tools::Folder;
use crate::{Finding, compile_c};
use luffer::{Compiler, Cpu, Level, Options};

/// It prints the result, or that there was a trap.
const DRIVER: &str = r#"
int printf(const char *, ...);
void (*signal(int, void (*)(int)))(int), exit(int);
unsigned long entry(void);
static void trapped(int number) { printf("trap"); exit(0); }
int main(void) { signal(4 /* SIGILL */, trapped); signal(5 /* SIGTRAP */, trapped); printf("%lu", entry()); }
"#;

/// Checks a case as it is, and after the passes for this processor.
pub(crate) fn check(case: &[u8], clang: &str) -> Result<(), Finding> {
    let plain = if case.starts_with(b"luffer ") { luffer::ir::parse("case.lir", case)? } else { compile_c(case)? };
    let expected = interpret(&plain, 0xaa)?.result.map_or("trap".into(), |result| result.to_string());
    let folder = Folder::new()?;
    folder.write("driver.c", DRIVER)?;
    folder.run(clang, &["-w", "-c", "driver.c"])?;
    for (level, cpu) in [(Level::O0, Cpu::Baseline), (Level::O2, Cpu::Host)] {
        let text = Compiler::new(Options { cpu, ..Options::default() })?.write_llvm(&optimized(&plain, level)?)?;
        folder.write("case.ll", text)?;
        folder.run(clang, &["-O2", "-w", "case.ll", "driver.o", "-lm", "-o", "program"])?;
        let found = folder.run_program()?;
        if found != expected {
            return Err(format!("LLVM's IR from -{level:?} is wrong\nit gives {found}, and not {expected}").into());
        }
    }
    Ok(())
}
