// Complex arithmetic, in constants and at run time.
#include <assert.h>
#include <complex.h>
#include <math.h>

static double complex folded = (1 + 2 * I) * (3 - I) / 2 - 1;
static float complex negated = -~(1 + 2.0fi);
static long double complex add(long double complex a, float complex b) { return a + b; }
static float complex square(float complex z) { return z * z; }

int main(void) {
    double complex z = 3 + 4 * I, old = z++;
    assert(folded == 1.5 + 2.5 * I && negated == -1 + 2 * I && old == 3 + 4 * I && z != old && __real__ z == 4);
    assert(add(z, I) == 4 + 5 * I && square(1 + I) == 2 * I && 8 / z == 1 - I && z / 2 == 2 + 2 * I && 1 - z == -3 - 4 * I);
    __imag__ z = 0;
    assert(z && !(z - 4) && (_Bool)(z - 4 + I) && (int)old == 3 && __builtin_conj(old) == ~old);
    double real = 2;
    real *= old;
    assert(real == 6 && __imag__ real == 0 && (z = old, z *= z) == -7 + 24 * I);

    // A real operand has no imaginary zero to multiply an infinity by, and an infinite product is no NaN.
    double complex infinite = __builtin_complex((double)INFINITY, 1.0), doubtful = __builtin_complex((double)INFINITY, (double)NAN);
    assert(__imag__(infinite * 2.0) == 2 && isinf(__real__(doubtful * old)));

    _Complex int whole = 7 + 4i;
    assert(whole / (2 + 1i) == 3 && whole * whole == 33 + 56i && sizeof(_Complex char) == 2);
    return 0;
}
