//! Sanitisers, none of which may raise an alarm in a right program or change what it does.

use crate::differential::{Behaviour, execute, interpret, optimized};
use crate::tools::Folder;
use crate::{Finding, compile_c, compile_c_with};
use luffer::sanitizers::{Options as Sanitizing, prepare};
use luffer::{Checks, Compiler, Cpu, Level, Module, Options};

const DRIVER: &str = r#"
int printf(const char *, ...);
unsigned long entry(void);
const char *__asan_default_options(void) { return "detect_leaks=0:detect_stack_use_after_return=" LENDS; }
int main(void) { printf("%lu\n", entry()); }
"#;

/// A module, a C program or some loops in C, by turns.
pub(crate) fn generate(bytes: &[u8]) -> String {
    match bytes.split_first() {
        Some((first, rest)) if first % 3 == 0 => crate::c::generate(rest),
        Some((first, rest)) if first % 3 == 1 => crate::c::kernels::generate(rest),
        _ => crate::ir::generate(bytes.get(1..).unwrap_or_default()).to_string(),
    }
}

/// Checks a module's promises with traps, which need no library.
pub(crate) fn check_promises(module: &Module, expected: &Behaviour) -> Result<(), Finding> {
    let mut checked = module.clone();
    prepare(&mut checked, &"-fsanitize=undefined -fsanitize-trap".parse()?)?;
    expected.expect(execute(&optimized(&checked, Level::O2)?, Level::O2.into()), "the code that checks its promises")
}

/// Links a case with the sanitisers' libraries at each level, and holds its result to the interpreter's.
pub(crate) fn check(case: &[u8]) -> Result<(), Finding> {
    let is_ir = case.starts_with(b"luffer ");
    let plain = if is_ir { luffer::ir::parse("case.lir", case)? } else { compile_c(case)? };
    // A trap would end the process.
    let Ok(expected) = interpret(&plain, 0xaa)?.result else { return Ok(()) };
    let folder = Folder::new()?;
    folder.write("driver.c", DRIVER)?;
    // The other checks would keep loops from the vectoriser.
    let ways = [
        (Level::O0, "-fsanitize=address,undefined", "-DLENDS=\"0\""),
        (Level::O1, "-fsanitize=address,undefined,fuzzer-no-link", "-DLENDS=\"1\""),
        (Level::O2, "-fsanitize=address", "-DLENDS=\"0\""),
    ];
    for (level, flags, lends) in ways {
        let sanitizers: Sanitizing = format!("{flags} -fno-sanitize-recover=all").parse()?;
        let mut module = if is_ir { plain.clone() } else { compile_c_with(case, sanitizers.clone())? };
        let options = Options { sanitizers, cpu: Cpu::Host, check: Some(Checks::ALL), ..level.into() };
        folder.write("case.o", Compiler::new(options)?.object(&mut module)?)?;
        folder.run("gcc", &["-fsanitize=address,undefined", lends, "driver.c", "case.o", "-lm", "-o", "program"])?;
        let found = folder.run_program().map_err(|error| format!("an alarm at -{level:?} with {flags}\n{error}"))?;
        if found.trim().parse() != Ok(expected) {
            return Err(format!("-{level:?} with {flags} is wrong\nit gives {found}, and not {expected}").into());
        }
    }
    Ok(())
}
