#include <assert.h>
#include <fenv.h>
#include <signal.h>

struct pair { long bit, other; };
int from_bit(int), from_pair(void), send_odd(int), send_small(short *), rounding(void), after_breakpoint(void);
signed char to_seven(int), to_bit(int);
void *thread(void);
unsigned long cycles(void);

int as_int(int x) { return x; }
int first_on_stack(long a, long b, long c, long d, long e, long f, short x) { return x; }
struct pair dirty_pair(void) { return (struct pair){0xfe, 0}; }

static volatile sig_atomic_t breakpoints;
static void count(int number) { breakpoints++; }

int check(void) {
    assert(from_bit(0xfe) == 0 && from_bit(0xff) == 1 && from_pair() == 0);
    assert(to_seven(-3) == -3 && to_bit(1) == -1 && send_odd(-5) == -5);
    assert(send_small(&(short){1234}) == 1234);
    int modes[] = {FE_TOWARDZERO, FE_TONEAREST, FE_UPWARD, FE_DOWNWARD};
    for (int number = 0; number < 4; number++) {
        fesetround(modes[number]);
        assert(rounding() == number);
    }
    assert(thread() == __builtin_thread_pointer());
    unsigned long before = __builtin_ia32_rdtsc();
    assert(cycles() >> 32 >= before >> 32);
    signal(SIGTRAP, count);
    assert(after_breakpoint() == 7 && breakpoints == 1);
    return 0;
}
