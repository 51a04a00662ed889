/* Type-generic mathematics. glibc's header serves only GCC. */
#ifndef __LUFFER_TGMATH_H
#define __LUFFER_TGMATH_H

#include <complex.h>
#include <math.h>

/* The associations for binary128, where that is a type of its own and the library has declared its functions. */
#if defined __FLOAT128__ && __HAVE_FLOAT128 && __GLIBC_USE_IEC_60559_TYPES_EXT
#define __tg_quad(real, complex) _Float128: real, _Float128 _Complex: complex,
#else
#define __tg_quad(real, complex)
#endif

/* A value of the type that an argument counts as: an integer counts as a double. */
#define __tg_as(x) _Generic((x), float: 0.0f, long double: 0.0L, float _Complex: (float _Complex)0, \
    double _Complex: (double _Complex)0, long double _Complex: (long double _Complex)0, \
    __tg_quad(0.0q, 0.0qi) default: 0.0)

#define __tg_real(name, x) _Generic((x), float: name##f, long double: name##l, \
    __tg_quad(name##f128, name##f128) default: name)
#define __tg_complex(name, x) _Generic((x), float: name##f, long double: name##l, \
    float _Complex: name##f, long double _Complex: name##l, __tg_quad(name##f128, name##f128) default: name)
#define __tg_either(name, complex_name, x) _Generic((x), float: name##f, long double: name##l, \
    float _Complex: complex_name##f, double _Complex: complex_name, long double _Complex: complex_name##l, \
    __tg_quad(name##f128, complex_name##f128) default: name)

#define acos(x) __tg_either(acos, cacos, x)(x)
#define asin(x) __tg_either(asin, casin, x)(x)
#define atan(x) __tg_either(atan, catan, x)(x)
#define acosh(x) __tg_either(acosh, cacosh, x)(x)
#define asinh(x) __tg_either(asinh, casinh, x)(x)
#define atanh(x) __tg_either(atanh, catanh, x)(x)
#define cos(x) __tg_either(cos, ccos, x)(x)
#define sin(x) __tg_either(sin, csin, x)(x)
#define tan(x) __tg_either(tan, ctan, x)(x)
#define cosh(x) __tg_either(cosh, ccosh, x)(x)
#define sinh(x) __tg_either(sinh, csinh, x)(x)
#define tanh(x) __tg_either(tanh, ctanh, x)(x)
#define exp(x) __tg_either(exp, cexp, x)(x)
#define log(x) __tg_either(log, clog, x)(x)
#define sqrt(x) __tg_either(sqrt, csqrt, x)(x)
#define fabs(x) __tg_either(fabs, cabs, x)(x)
#define pow(x, y) __tg_either(pow, cpow, __tg_as(x) + __tg_as(y))(x, y)

#define cbrt(x) __tg_real(cbrt, x)(x)
#define ceil(x) __tg_real(ceil, x)(x)
#define erf(x) __tg_real(erf, x)(x)
#define erfc(x) __tg_real(erfc, x)(x)
#define exp2(x) __tg_real(exp2, x)(x)
#define expm1(x) __tg_real(expm1, x)(x)
#define floor(x) __tg_real(floor, x)(x)
#define ilogb(x) __tg_real(ilogb, x)(x)
#define lgamma(x) __tg_real(lgamma, x)(x)
#define llrint(x) __tg_real(llrint, x)(x)
#define llround(x) __tg_real(llround, x)(x)
#define log10(x) __tg_real(log10, x)(x)
#define log1p(x) __tg_real(log1p, x)(x)
#define log2(x) __tg_real(log2, x)(x)
#define logb(x) __tg_real(logb, x)(x)
#define lrint(x) __tg_real(lrint, x)(x)
#define lround(x) __tg_real(lround, x)(x)
#define nearbyint(x) __tg_real(nearbyint, x)(x)
#define rint(x) __tg_real(rint, x)(x)
#define round(x) __tg_real(round, x)(x)
#define tgamma(x) __tg_real(tgamma, x)(x)
#define trunc(x) __tg_real(trunc, x)(x)
#define frexp(x, y) __tg_real(frexp, x)(x, y)
#define ldexp(x, y) __tg_real(ldexp, x)(x, y)
#define nexttoward(x, y) _Generic((x), float: nexttowardf, long double: nexttowardl, default: nexttoward)(x, y)
#define scalbln(x, y) __tg_real(scalbln, x)(x, y)
#define scalbn(x, y) __tg_real(scalbn, x)(x, y)
#define atan2(x, y) __tg_real(atan2, __tg_as(x) + __tg_as(y))(x, y)
#define copysign(x, y) __tg_real(copysign, __tg_as(x) + __tg_as(y))(x, y)
#define fdim(x, y) __tg_real(fdim, __tg_as(x) + __tg_as(y))(x, y)
#define fmax(x, y) __tg_real(fmax, __tg_as(x) + __tg_as(y))(x, y)
#define fmin(x, y) __tg_real(fmin, __tg_as(x) + __tg_as(y))(x, y)
#define fmod(x, y) __tg_real(fmod, __tg_as(x) + __tg_as(y))(x, y)
#define hypot(x, y) __tg_real(hypot, __tg_as(x) + __tg_as(y))(x, y)
#define nextafter(x, y) __tg_real(nextafter, __tg_as(x) + __tg_as(y))(x, y)
#define remainder(x, y) __tg_real(remainder, __tg_as(x) + __tg_as(y))(x, y)
#define remquo(x, y, quotient) __tg_real(remquo, __tg_as(x) + __tg_as(y))(x, y, quotient)
#define fma(x, y, z) __tg_real(fma, __tg_as(x) + __tg_as(y) + __tg_as(z))(x, y, z)

#if __STDC_VERSION__ >= 202311L
#define acospi(x) __tg_real(acospi, x)(x)
#define asinpi(x) __tg_real(asinpi, x)(x)
#define atanpi(x) __tg_real(atanpi, x)(x)
#define cospi(x) __tg_real(cospi, x)(x)
#define exp10(x) __tg_real(exp10, x)(x)
#define exp10m1(x) __tg_real(exp10m1, x)(x)
#define exp2m1(x) __tg_real(exp2m1, x)(x)
#define llogb(x) __tg_real(llogb, x)(x)
#define log10p1(x) __tg_real(log10p1, x)(x)
#define log2p1(x) __tg_real(log2p1, x)(x)
#define logp1(x) __tg_real(logp1, x)(x)
#define nextdown(x) __tg_real(nextdown, x)(x)
#define nextup(x) __tg_real(nextup, x)(x)
#define roundeven(x) __tg_real(roundeven, x)(x)
#define rsqrt(x) __tg_real(rsqrt, x)(x)
#define sinpi(x) __tg_real(sinpi, x)(x)
#define tanpi(x) __tg_real(tanpi, x)(x)
#define compoundn(x, n) __tg_real(compoundn, x)(x, n)
#define pown(x, n) __tg_real(pown, x)(x, n)
#define rootn(x, n) __tg_real(rootn, x)(x, n)
#define fromfp(x, mode, width) __tg_real(fromfp, x)(x, mode, width)
#define fromfpx(x, mode, width) __tg_real(fromfpx, x)(x, mode, width)
#define ufromfp(x, mode, width) __tg_real(ufromfp, x)(x, mode, width)
#define ufromfpx(x, mode, width) __tg_real(ufromfpx, x)(x, mode, width)
#define atan2pi(x, y) __tg_real(atan2pi, __tg_as(x) + __tg_as(y))(x, y)
#define fmaximum(x, y) __tg_real(fmaximum, __tg_as(x) + __tg_as(y))(x, y)
#define fmaximum_mag(x, y) __tg_real(fmaximum_mag, __tg_as(x) + __tg_as(y))(x, y)
#define fmaximum_mag_num(x, y) __tg_real(fmaximum_mag_num, __tg_as(x) + __tg_as(y))(x, y)
#define fmaximum_num(x, y) __tg_real(fmaximum_num, __tg_as(x) + __tg_as(y))(x, y)
#define fminimum(x, y) __tg_real(fminimum, __tg_as(x) + __tg_as(y))(x, y)
#define fminimum_mag(x, y) __tg_real(fminimum_mag, __tg_as(x) + __tg_as(y))(x, y)
#define fminimum_mag_num(x, y) __tg_real(fminimum_mag_num, __tg_as(x) + __tg_as(y))(x, y)
#define fminimum_num(x, y) __tg_real(fminimum_num, __tg_as(x) + __tg_as(y))(x, y)
#define powr(x, y) __tg_real(powr, __tg_as(x) + __tg_as(y))(x, y)
#endif

#define carg(x) __tg_complex(carg, x)(x)
#define cimag(x) __tg_complex(cimag, x)(x)
#define conj(x) __tg_complex(conj, x)(x)
#define cproj(x) __tg_complex(cproj, x)(x)
#define creal(x) __tg_complex(creal, x)(x)

#endif
