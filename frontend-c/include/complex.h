/* The C library's header, and the macros that glibc keeps for a newer GCC. */
#include_next <complex.h>

#if __STDC_VERSION__ >= 201112L && !defined CMPLX
#define CMPLX(x, y) __builtin_complex((double)(x), (double)(y))
#define CMPLXF(x, y) __builtin_complex((float)(x), (float)(y))
#define CMPLXL(x, y) __builtin_complex((long double)(x), (long double)(y))
#endif
