// _Float32, _Float64, _Float128 and their kin, with and without the C library's declarations.
// skip: interpreter, because it passes no f128 to the library
_Float32 early = 1.5f32;
_Complex _Float128 both = 2.0f128 + 3.0f128i;
#define __STDC_WANT_IEC_60559_TYPES_EXT__
#include <float.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(sizeof 1.f32x == 8 && sizeof 1.f64 == 8 && sizeof 1.f64x == 16 && sizeof(_Float64x) == 16, "");
_Static_assert(_Generic(1.q + 1.L, _Float128: 1) && 1 + FLT128_EPSILON > 1 && 1 + FLT128_EPSILON / 2 == 1, "");
#ifdef __x86_64__
_Static_assert(_Generic(1.f128, __float128: 1, long double: 0), "");
#endif

static _Float128 last(int count, ...) {
    va_list list;
    va_start(list, count);
    while (--count) va_arg(list, _Float128);
    return va_arg(list, _Float128);
}

int main(void) {
    volatile _Float128 third = 1, one = 1;
    char text[64];
    third /= 3;
    strfromf128(text, sizeof text, "%.33f", third);
    if (strcmp(text, "0.333333333333333333333333333333333") || third != strtof128("1", 0) / 3) return 1;
    if (sqrtf128(third * third) != third || isinf(third) || !isinf(third / 0) || !signbit(-third)) return 2;
    if (last(10, one, one, one, one, one, one, one, one, one, third) != third || (double)third != 1. / 3) return 3;
    if ((unsigned __int128)(0x1p100f128 + one) != ((unsigned __int128)1 << 100 | 1) || (_Float16)third != 1 / 3.f16) return 4;
    return both * both != -5 + 12.f128i || early != 1.5 || __builtin_fabsq(-third) != third;
}
