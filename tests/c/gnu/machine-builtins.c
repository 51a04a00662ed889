// flags: -fno-omit-frame-pointer
// The built-in functions that read frames and the processor's state.
#include <fenv.h>
#include <float.h>
#include <signal.h>
#include <stdlib.h>
#ifdef __x86_64__
register unsigned long stack __asm__("rsp");
#else
register unsigned long stack __asm__("sp");
#endif
static void *frame, *caller;
static _Thread_local char own;

__attribute__((noinline)) static int inner(void) {
    char *top = __builtin_dwarf_cfa();
    __builtin_unwind_init();
    return __builtin_frame_address(1) == frame && __builtin_return_address(1) == caller && stack < (unsigned long)top &&
           top <= (char *)frame;
}

__attribute__((noinline)) static int outer(void) {
    frame = __builtin_frame_address(0), caller = __builtin_return_address(0);
    return inner() + 1;
}

static void stop(int signal) { _Exit(signal != SIGTRAP); }

int main(void) {
    const int modes[] = {FE_TOWARDZERO, FE_TONEAREST, FE_UPWARD, FE_DOWNWARD};
    volatile float between = 2049;
    volatile _Float16 rounded;
    for (int i = 0; i < 4; i++) {
        fesetround(modes[i]);
        rounded = between;
        if (FLT_ROUNDS != i || rounded != (i == 2 ? 2050 : 2048)) return 1;
    }
    unsigned long long start = __builtin_readcyclecounter();
    if (outer() != 2 || __builtin_labs(&own - (char *)__builtin_thread_pointer()) > 4096) return 2;
    if (__builtin_readcyclecounter() < start || __builtin_powi(between, 2) != 2049 * 2049) return 3;
    signal(SIGTRAP, stop);
    __builtin_debugtrap();
    return 4;
}
