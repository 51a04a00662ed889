// The C library's roundings, extremes and fma become operations, whose results are the library's.
// passes: O2
// function: all
// forbid: = call
// check: f64 = floor
// check: f32 = ceil
// check: ftrunc
// check: nearest
// check: fminnum
// check: fmaxnum
// check: fma
#include <math.h>

__attribute__((noinline)) void all(double x, float y, double *out) {
    out[0] = floor(x), out[1] = ceilf(y), out[2] = trunc(x), out[3] = rint(x);
    out[4] = fmin(x, y), out[5] = fmaxf(y, NAN), out[6] = fma(x, x, -6.25);
}

int main(void) {
    volatile double x = -2.5 - 0x1p-51;
    double out[7], expected[] = {-3, -0.0, -2, -3, x, -0.5, 5 * 0x1p-51 + 0x1p-102};
    all(x, -0.5f, out);
    for (int i = 0; i < 7; i++)
        if (out[i] != expected[i] || !signbit(out[i]) != !signbit(expected[i])) return 1 + i;
}
