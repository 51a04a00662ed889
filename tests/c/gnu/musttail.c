// Calls under `musttail` take no stack, at any level.
#include <assert.h>

#if !__has_attribute(musttail) || !__has_c_attribute(clang::musttail)
#error
#endif

static const char *first_frame;
static long drift;
typedef const char *step(int, long, long, long, long, long, long, double);
static step odd;
static step *volatile next = odd;

static const char *even(int n, long a, long b, long c, long d, long e, long f, double x) {
    const char *frame = __builtin_frame_address(0);
    if (!first_frame) first_frame = frame;
    drift = (long)first_frame - (long)frame;
    if (n == 0) return a == 1 && f == 6 && x == 700 ? "right" : "wrong";
    __attribute__((musttail)) return next(n - 1, f, a, b, c, d, e, x + 1);
}

static const char *odd(int n, long a, long b, long c, long d, long e, long f, double x) {
    if (n > 0) [[clang::musttail]] return even(n - 1, b, c, d, e, f, a, x);
    return "odd";
}

static void count(int *left) {
    char room[*left % 7 + 1];
    room[0] = --*left > 0;
    if (room[0]) __attribute__((musttail)) return count(left);
}

int main(void) {
    int left = 1000;
    assert(*even(1400, 1, 2, 3, 4, 5, 6, 0) == 'r' && drift < 1000);
    count(&left);
    assert(left == 0);
}
