//! Each defence stops what it is for, and a flag for one that Luffer lacks is refused.

use crate::Scratch;

/// Each argument picks a kind of memory to run past the end of, and a way to leave the function.
const OVERFLOWS: &str = r#"#include <stdlib.h>
#include <string.h>
#define APART __attribute__((noinline))
APART void spill(void *memory, int size) { memset(memory, 1, size); }
APART int last(int size) { return size; }
APART int array(int size) { long other; char bytes[16]; spill(&other, 8); spill(bytes, size); return bytes[3] - 1; }
APART int scalar(int size) { int number; spill(&number, size); return number & 2; }
APART int dynamic(int size) { char bytes[last(16)]; spill(bytes, size); return bytes[3] - 1; }
APART int tail(int size) { char bytes[16]; spill(bytes, size); __attribute__((musttail)) return last(0); }
APART int large(int size) { char bytes[70000]; spill(bytes + sizeof bytes - 16, size); return 0; }
int main(int count, char **words) {
    int (*kinds[])(int) = {array, scalar, dynamic, tail, large};
    return kinds[atoi(words[1])](atoi(words[2]));
}
"#;

/// Runs each overflow, built by `build` as `./overflows`.
fn check_protector(scratch: &Scratch, build: &str, runner: &str) {
    for level in ["-O0", "-O2"] {
        scratch.run(&format!("{build} {level} -fstack-protector-strong overflows.c -o overflows"));
        for (kind, fits, overflows) in [(0, 16, 17), (1, 4, 9), (2, 16, 256), (3, 16, 17), (4, 16, 17)] {
            scratch.run(&format!("{runner} ./overflows {kind} {fits}"));
            // One that is dynamic runs over its own frame's spills first, and may fault by those.
            let (status, _, said) = scratch.outcome(&format!("{runner} ./overflows {kind} {overflows}"));
            assert!(status != Some(0) && (said.contains("stack smashing") || kind == 2), "{level} {kind}: {said}");
        }
    }
}

#[test]
fn a_stack_protector_stops_the_first_byte_too_many() {
    check_protector(&Scratch::with(&[("overflows.c", OVERFLOWS)]), "luffer cc", "");
}

#[test]
fn each_level_guards_the_frames_that_it_names() {
    let source = "void use(void *);
        int plain(int x) { int y = x + 1; return y * x; }
        void small(void) { int x; use(&x); }
        void buffer(void) { char x[8]; use(x); }
        void dynamic(int n) { use(__builtin_alloca(n)); }
        __attribute__((no_stack_protector)) void exempt(void) { char x[64]; use(x); }
        __attribute__((stack_protect)) void asked(void) {}";
    let scratch = Scratch::with(&[("frames.c", source)]);
    for (flags, guarded) in [
        ("", "asked"),
        ("-fstack-protector", "asked buffer dynamic"),
        ("-fstack-protector --param ssp-buffer-size=4", "asked buffer dynamic small"),
        ("-fstack-protector-strong", "asked buffer dynamic small"),
        ("-fstack-protector-all", "asked buffer dynamic plain small"),
        ("-fstack-protector-all -fno-stack-protector", "asked"),
    ] {
        let list = "awk '/^[a-z]+:/ { name = $1 } /__stack_chk_fail/ { print name }' | tr -d : | sort -u | xargs";
        for level in ["-O0", "-O2", "-O2 -emit-ir -o frames.lir frames.c -S; luffer cc -O2"] {
            let input = if level.contains(".lir") { "frames.lir" } else { "frames.c" };
            scratch.expect(&[(&format!("luffer cc {flags} {level} -S {input} -o - | {list}"), guarded)]);
        }
    }
}

/// It has each kind of place that an indirect call or jump goes to.
const TARGETS: &str = r#"#include <setjmp.h>
#include <unwind.h>
#define APART __attribute__((noinline))
static jmp_buf again;
static int cleaned;
static APART int direct(int x) { return x * x + 1; }
static APART int pointed(int x) { return x + 2; }
int (*volatile pointer)(int) = pointed;
static void clean(int *x) { cleaned += *x; }
APART int labels(int x) { static void *to[] = {&&one, &&two}; goto *to[x]; one: return direct(x); two: return pointer(x); }
APART int table(int x) {
    switch (x) { case 0: return direct(3); case 1: x *= 7; case 2: x += direct(x); case 3: x ^= 9; case 4: x -= pointer(x); case 5: x++; }
    return x;
}
APART int tail(int x) { __attribute__((musttail)) return pointer(x); }
APART int stacked(int a, int b, int c, int d, int e, int f, int g, int h, int i) {
    if (a == 0) return i;
    __attribute__((musttail)) return stacked(a - 1, b, c, d, e, f, g, h, i + pointer(0));
}
APART int jumps(void) { if (setjmp(again)) return 5; longjmp(again, 1); }
APART void unwound(void (*leave)(void)) { __attribute__((cleanup(clean))) int x = 6; leave(); }
APART void *caller(void) { pointer(0); return __builtin_return_address(0); }
int all(void) {
    int sum = labels(0) + labels(1) + tail(1) + jumps() + stacked(2, 0, 0, 0, 0, 0, 0, 0, 1) + cleaned;
    for (int x = 0; x < 6; x++) sum += table(x);
    return sum + ((unsigned long)((char *)caller() - (char *)all) < 4096);
}
"#;

const DRIVER: &str = r#"#include <pthread.h>
#include <stdio.h>
int all(void); void unwound(void (*)(void));
static void leave(void) { pthread_exit(0); }
static void *start(void *unused) { unwound(leave); return 0; }
int main(void) { pthread_t thread; pthread_create(&thread, 0, start, 0); pthread_join(thread, 0); printf("%d\n", all()); }
"#;

#[test]
#[cfg(target_arch = "x86_64")]
fn each_indirect_target_starts_with_endbr64() {
    let scratch = Scratch::with(&[("targets.c", TARGETS), ("driver.c", DRIVER)]);
    for level in ["-O0", "-O2"] {
        let text = scratch.run(&format!("luffer cc {level} -fexceptions -fcf-protection -S targets.c -o -"));
        let body = |name: &str| text.split(&format!("\n{name}:")).nth(1).unwrap().split(".cfi_endproc").next().unwrap();
        let marks =
            ["direct", "pointed", "labels", "table", "unwound"].map(|name| body(name).matches("endbr64").count());
        assert_eq!(marks, [0, 1, 3, 1, 2], "{text}");
        assert!(body("table").contains("notrack"), "{text}");
        assert!(body("jumps").split("setjmp").nth(1).unwrap().lines().nth(1).unwrap().contains("endbr64"), "{text}");
        scratch.write("targets.s", &text);
        scratch.expect(&[
            ("gcc -c targets.s; readelf -n targets.o | grep -o 'x86 feature: .*'", "x86 feature: IBT, SHSTK"),
            (&format!("luffer cc {level} -fexceptions -fcf-protection targets.c driver.c -pthread; ./a.out"), "36"),
        ]);
    }
    scratch.expect(&[
        ("luffer cc -c -fcf-protection=return twice.c; readelf -n twice.o | grep -o 'feature: .*'", "feature: SHSTK"),
        ("echo 'int x = __CET__;' | luffer cc -c -fcf-protection -xc - -o x.o; readelf -n x.o | grep -c IBT", "1"),
        ("luffer cc -c twice.c; readelf -n twice.o", ""),
    ]);
}

/// qemu checks marks in a library whose note asks for that, and checks signatures everywhere.
#[test]
#[ignore = "tools: needs qemu and a cross compiler"]
fn aarch64_passes_the_checks_of_its_processor() {
    let scratch = Scratch::with(&[("targets.c", TARGETS), ("driver.c", DRIVER), ("overflows.c", OVERFLOWS)]);
    let (compile, qemu) = ("luffer cc --target=aarch64-linux-gnu", "qemu-aarch64 -L /usr/aarch64-linux-gnu");
    check_protector(&scratch, compile, qemu);
    let run = format!(
        "aarch64-linux-gnu-gcc -shared -nostartfiles -Wl,-z,force-bti targets.o -o libtargets.so
        aarch64-linux-gnu-gcc driver.c -pthread -L. -ltargets -Wl,-rpath,$PWD; {qemu} ./a.out"
    );
    for flags in ["-O0 -c", "-O2 -c", "-O2 -S"] {
        scratch.run(&format!(
            "{compile} {flags} -fPIC -fexceptions -mbranch-protection=standard -fzero-call-used-regs=all targets.c"
        ));
        scratch.expect(&[
            (
                "[ ! -f targets.s ] || aarch64-linux-gnu-gcc -c targets.s; readelf -n targets.o | grep -o 'BTI.*'",
                "BTI, PAC",
            ),
            (&run, "36"),
        ]);
    }
    let (status, _, said) = scratch.outcome(&format!("{compile} -O2 -c -fPIC -fexceptions targets.c; {run}"));
    assert!(status != Some(0) && said.contains("Illegal instruction"), "{said}");
    let forged = "void win(void) { __builtin_exit(0); } void call(void) {} void (*volatile other)(void) = call;
        int main(void) { other(); ((void *volatile *)__builtin_frame_address(0))[1] = win; return 1; }";
    scratch.write("forged.c", forged);
    scratch.run(&format!("{compile} forged.c; {qemu} ./a.out"));
    let tries = format!("{compile} -mbranch-protection=pac-ret forged.c; for try in 1 2 3 4; do {qemu} ./a.out; done");
    assert_ne!(scratch.outcome(&tries).0, Some(0));
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_return_clears_the_registers_that_hold_no_result() {
    let source = r#"#include <stdio.h>
        __attribute__((noinline)) long secret(long a, long b, double x) { return a / b + (long)(x * x); }
        int main(void) {
            register long a __asm__("rdi") = 700, b __asm__("rsi") = 9, result __asm__("rax");
            register double x __asm__("xmm0") = 3;
            __asm__ volatile("sub $128, %%rsp; call *%4; add $128, %%rsp" : "=r"(result), "+r"(a), "+r"(b), "+x"(x)
                : "b"(secret) : "rcx", "rdx", "r8", "r9", "r10", "r11", "xmm1", "xmm2", "memory");
            printf("%ld %d %d\n", result, a == 0 && b == 0, x == 0);
        }"#;
    Scratch::with(&[("secret.c", source)]).expect(&[
        ("luffer cc -O2 secret.c; ./a.out", "86 0 0"),
        ("luffer cc -O2 -fzero-call-used-regs=used-gpr secret.c; ./a.out", "86 1 0"),
        ("luffer cc -O2 -fzero-call-used-regs=used secret.c; ./a.out", "86 1 1"),
        ("luffer cc -S -march=x86-64-v4 -fzero-call-used-regs=all twice.c -o - | grep -cE 'xor.*(k7|mm31)'", "2"),
    ]);
}

#[test]
fn an_array_that_ends_a_struct_is_as_long_as_the_level_says() {
    let source = "#define SIZE(length) ({ struct { int n; char tail[length]; } *volatile p; __builtin_object_size(p->tail, 1); })
        int main(void) { __builtin_printf(\"%ld %ld %ld\", SIZE(0), SIZE(1), SIZE(4)); }";
    Scratch::with(&[("tails.c", source)]).expect(&[
        ("luffer cc -O2 tails.c; ./a.out", "-1 -1 -1"),
        ("luffer cc -O2 -fstrict-flex-arrays=1 tails.c; ./a.out", "-1 -1 4"),
        ("luffer cc -O2 -fstrict-flex-arrays=2 tails.c; ./a.out", "-1 1 4"),
        ("luffer cc -O2 -fstrict-flex-arrays=3 tails.c; ./a.out", "0 1 4"),
    ]);
}

#[test]
fn signed_overflow_traps() {
    let source = "int main(int count, char **words) {
        int most = 2147483646 + count / 2, least = -most - 1; long wide = most;
        switch (words[1][0]) { case '+': return most + 1 == 0; case '-': return -least == 0; case '*': return wide * wide * 4 == 0; case 'i': return ++most == 0; }
        return (unsigned)most + 1 == 0;
    }";
    let scratch = Scratch::with(&[("sums.c", source)]);
    for build in [
        "-O0 -ftrapv sums.c",
        "-O2 -fwrapv -ftrapv -fno-sanitize=all sums.c",
        "-S -emit-ir sums.c; luffer cc -O2 -ftrapv sums.lir",
    ] {
        let script = format!(
            "luffer cc {build}; for way in + - '*' i u; do ./a.out \"$way\" && echo fine || echo stopped; done | xargs"
        );
        scratch.expect(&[(&script, "stopped stopped stopped stopped fine")]);
    }
    scratch.run("luffer cc -O2 -ftrapv -fwrapv sums.c; ./a.out +");
}

#[test]
fn a_defence_that_is_lacking_is_refused() {
    let scratch = Scratch::for_x86(&[]);
    for flag in ["-mharden-sls=all", "-mindirect-branch=thunk", "-fcf-protection=check", "-mbranch-protection=standard"]
    {
        scratch.expect_refusals(&[(&format!("luffer cc -c {flag} twice.c"), flag)]);
    }
}
