/* The types and macros of SSE and SSE2, which every x86-64 has. */
#ifndef __XMMINTRIN_H
#define __XMMINTRIN_H
#define __EMMINTRIN_H

#include <mmintrin.h>
#if __STDC_HOSTED__
#include <mm_malloc.h>
#endif

/* A type of the intrinsics, and its twin for addresses of any alignment. */
#define __LUFFER_PUBLIC_VECTOR(lane, name, size)                               \
    typedef lane name __attribute__((__vector_size__(size), __may_alias__));   \
    typedef lane name##_u __attribute__((__vector_size__(size), __may_alias__, __aligned__(1)));
/* The names that programs use to work on lanes with C's operators. */
#define __LUFFER_INTEGER_VECTOR(lane, name, size)                  \
    typedef lane name##i __attribute__((__vector_size__(size)));   \
    typedef unsigned lane name##u __attribute__((__vector_size__(size)));
#define __LUFFER_VECTORS(name, size, bytes, shorts, ints, longs)              \
    __LUFFER_PUBLIC_VECTOR(float, name, size)                                 \
    __LUFFER_PUBLIC_VECTOR(double, name##d, size)                             \
    __LUFFER_PUBLIC_VECTOR(long long, name##i, size)                          \
    __LUFFER_INTEGER_VECTOR(char, __v##bytes##q, size)                        \
    __LUFFER_INTEGER_VECTOR(short, __v##shorts##h, size)                      \
    __LUFFER_INTEGER_VECTOR(int, __v##ints##s, size)                          \
    __LUFFER_INTEGER_VECTOR(long long, __v##longs##d, size)                   \
    typedef signed char __v##bytes##qs __attribute__((__vector_size__(size))); \
    typedef float __v##ints##sf __attribute__((__vector_size__(size)));       \
    typedef double __v##longs##df __attribute__((__vector_size__(size)));

__LUFFER_VECTORS(__m128, 16, 16, 8, 4, 2)

#define _MM_SHUFFLE(d, c, b, a) ((d) << 6 | (c) << 4 | (b) << 2 | (a))
#define _MM_SHUFFLE2(b, a) ((b) << 1 | (a))

#define _MM_HINT_NTA 0
#define _MM_HINT_T2 1
#define _MM_HINT_T1 2
#define _MM_HINT_T0 3
#define _MM_HINT_ET1 6
#define _MM_HINT_ET0 7

/* The fields of the control and status register. */
#define _MM_EXCEPT_INVALID 0x0001
#define _MM_EXCEPT_DENORM 0x0002
#define _MM_EXCEPT_DIV_ZERO 0x0004
#define _MM_EXCEPT_OVERFLOW 0x0008
#define _MM_EXCEPT_UNDERFLOW 0x0010
#define _MM_EXCEPT_INEXACT 0x0020
#define _MM_EXCEPT_MASK 0x003f
#define _MM_MASK_INVALID 0x0080
#define _MM_MASK_DENORM 0x0100
#define _MM_MASK_DIV_ZERO 0x0200
#define _MM_MASK_OVERFLOW 0x0400
#define _MM_MASK_UNDERFLOW 0x0800
#define _MM_MASK_INEXACT 0x1000
#define _MM_MASK_MASK 0x1f80
#define _MM_ROUND_NEAREST 0x0000
#define _MM_ROUND_DOWN 0x2000
#define _MM_ROUND_UP 0x4000
#define _MM_ROUND_TOWARD_ZERO 0x6000
#define _MM_ROUND_MASK 0x6000
#define _MM_FLUSH_ZERO_OFF 0x0000
#define _MM_FLUSH_ZERO_ON 0x8000
#define _MM_FLUSH_ZERO_MASK 0x8000

#define __LUFFER_SET_CONTROL(field, value) _mm_setcsr((_mm_getcsr() & ~(field)) | (value))
#define _MM_GET_EXCEPTION_STATE() (_mm_getcsr() & _MM_EXCEPT_MASK)
#define _MM_GET_EXCEPTION_MASK() (_mm_getcsr() & _MM_MASK_MASK)
#define _MM_GET_ROUNDING_MODE() (_mm_getcsr() & _MM_ROUND_MASK)
#define _MM_GET_FLUSH_ZERO_MODE() (_mm_getcsr() & _MM_FLUSH_ZERO_MASK)
#define _MM_SET_EXCEPTION_STATE(value) __LUFFER_SET_CONTROL(_MM_EXCEPT_MASK, value)
#define _MM_SET_EXCEPTION_MASK(value) __LUFFER_SET_CONTROL(_MM_MASK_MASK, value)
#define _MM_SET_ROUNDING_MODE(value) __LUFFER_SET_CONTROL(_MM_ROUND_MASK, value)
#define _MM_SET_FLUSH_ZERO_MODE(value) __LUFFER_SET_CONTROL(_MM_FLUSH_ZERO_MASK, value)

#define _MM_TRANSPOSE4_PS(a, b, c, d)                                                 \
    do {                                                                              \
        __m128 __ab_low = _mm_unpacklo_ps(a, b), __ab_high = _mm_unpackhi_ps(a, b);   \
        __m128 __cd_low = _mm_unpacklo_ps(c, d), __cd_high = _mm_unpackhi_ps(c, d);   \
        (a) = _mm_movelh_ps(__ab_low, __cd_low);                                      \
        (b) = _mm_movehl_ps(__cd_low, __ab_low);                                      \
        (c) = _mm_movelh_ps(__ab_high, __cd_high);                                    \
        (d) = _mm_movehl_ps(__cd_high, __ab_high);                                    \
    } while (0)

#endif
