/* The types and macros of AVX and AVX-512. */
#ifndef __IMMINTRIN_H
#define __IMMINTRIN_H

#include <smmintrin.h>

__LUFFER_VECTORS(__m256, 32, 32, 16, 8, 4)
__LUFFER_VECTORS(__m512, 64, 64, 32, 16, 8)

typedef unsigned char __mmask8;
typedef unsigned short __mmask16;
typedef unsigned int __mmask32;
typedef unsigned long long __mmask64;

/* The predicates for floats: Ordered or Unordered, and Quiet or Signalling. */
#define _CMP_EQ_OQ 0
#define _CMP_LT_OS 1
#define _CMP_LE_OS 2
#define _CMP_UNORD_Q 3
#define _CMP_NEQ_UQ 4
#define _CMP_NLT_US 5
#define _CMP_NLE_US 6
#define _CMP_ORD_Q 7
#define _CMP_EQ_UQ 8
#define _CMP_NGE_US 9
#define _CMP_NGT_US 10
#define _CMP_FALSE_OQ 11
#define _CMP_NEQ_OQ 12
#define _CMP_GE_OS 13
#define _CMP_GT_OS 14
#define _CMP_TRUE_UQ 15
#define _CMP_EQ_OS 16
#define _CMP_LT_OQ 17
#define _CMP_LE_OQ 18
#define _CMP_UNORD_S 19
#define _CMP_NEQ_US 20
#define _CMP_NLT_UQ 21
#define _CMP_NLE_UQ 22
#define _CMP_ORD_S 23
#define _CMP_EQ_US 24
#define _CMP_NGE_UQ 25
#define _CMP_NGT_UQ 26
#define _CMP_FALSE_OS 27
#define _CMP_NEQ_OS 28
#define _CMP_GE_OQ 29
#define _CMP_GT_OQ 30
#define _CMP_TRUE_US 31

/* Those for integers. */
#define _MM_CMPINT_EQ 0
#define _MM_CMPINT_LT 1
#define _MM_CMPINT_LE 2
#define _MM_CMPINT_UNUSED 3
#define _MM_CMPINT_NE 4
#define _MM_CMPINT_NLT 5
#define _MM_CMPINT_GE 5
#define _MM_CMPINT_NLE 6
#define _MM_CMPINT_GT 6

/* _MM_PERM_AAAA to _MM_PERM_DDDD, which count up in base four. */
#define __LUFFER_PERM_1(start) start##A, start##B, start##C, start##D
#define __LUFFER_PERM_2(start) \
    __LUFFER_PERM_1(start##A), __LUFFER_PERM_1(start##B), __LUFFER_PERM_1(start##C), __LUFFER_PERM_1(start##D)
#define __LUFFER_PERM_3(start) \
    __LUFFER_PERM_2(start##A), __LUFFER_PERM_2(start##B), __LUFFER_PERM_2(start##C), __LUFFER_PERM_2(start##D)
typedef enum {
    __LUFFER_PERM_3(_MM_PERM_A), __LUFFER_PERM_3(_MM_PERM_B), __LUFFER_PERM_3(_MM_PERM_C), __LUFFER_PERM_3(_MM_PERM_D)
} _MM_PERM_ENUM;

typedef enum { _MM_MANT_NORM_1_2, _MM_MANT_NORM_p5_2, _MM_MANT_NORM_p5_1, _MM_MANT_NORM_p75_1p5 } _MM_MANTISSA_NORM_ENUM;
typedef enum { _MM_MANT_SIGN_src, _MM_MANT_SIGN_zero, _MM_MANT_SIGN_nan } _MM_MANTISSA_SIGN_ENUM;
/* An expression of these three is the immediate of a ternarylogic that computes it. */
typedef enum { _MM_TERNLOG_A = 0xf0, _MM_TERNLOG_B = 0xcc, _MM_TERNLOG_C = 0xaa } _MM_TERNLOG_ENUM;

#endif
