// CMPLX keeps an infinite part apart from the other, as `x + y * I` cannot.
#include <assert.h>
#include <complex.h>
#include <math.h>

static const double complex pole = CMPLX(1, INFINITY);

int main(void) {
    assert(__real__ pole == 1 && isinf(__imag__ pole));
    assert(sizeof CMPLXF(1, 2) == 8 && __imag__ CMPLXL(1, 2) == 2);
}
