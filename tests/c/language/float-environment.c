// Under FENV_ACCESS, arithmetic and conversions round in the current mode and raise their flags.
// skip: interpreter, because it always rounds to nearest
#include <assert.h>
#include <complex.h>
#include <fenv.h>
#include <math.h>
#pragma STDC FENV_ACCESS ON

static const double third = 1.0 / 3.0;
static const float complex point = CMPLXF(0.1, 1.0 / 4);
static char sized[(int)2.5];

#define ROUNDS_BOTH_WAYS(type, expression) do { \
    fesetround(FE_DOWNWARD); \
    type low = expression; \
    fesetround(FE_UPWARD); \
    type high = expression; \
    fesetround(FE_TONEAREST); \
    assert(low < high); \
} while (0)

__attribute__((noinline)) static void check(double one, double three, long odd) {
    ROUNDS_BOTH_WAYS(double, one / three);
    ROUNDS_BOTH_WAYS(double, 1.0 / 3.0);
    ROUNDS_BOTH_WAYS(long double, 1.0L / three);
    ROUNDS_BOTH_WAYS(float, 0.1);
    ROUNDS_BOTH_WAYS(float, odd);
    ROUNDS_BOTH_WAYS(double, sqrt(three));
    ROUNDS_BOTH_WAYS(double, __builtin_sqrt(three));
    feclearexcept(FE_ALL_EXCEPT);
    (void)(one / 0.0);
    assert(fetestexcept(FE_DIVBYZERO));
    assert((_Bool)one && (int)three == 3 && (double)(odd > 0) == 1);
}

int main(void) {
    check(1, 3, (1L << 40) + 1);
    assert(third == 0x1.5555555555555p-2 && cimagf(point) == 0.25f && sizeof sized == 2);
}
