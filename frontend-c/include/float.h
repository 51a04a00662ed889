/* The characteristics of the floating types. */
#ifndef __LUFFER_FLOAT_H
#define __LUFFER_FLOAT_H

#define FLT_RADIX __FLT_RADIX__
#define FLT_ROUNDS (__builtin_flt_rounds())
#define FLT_EVAL_METHOD __FLT_EVAL_METHOD__
#define DECIMAL_DIG __DECIMAL_DIG__

#define FLT_MANT_DIG __FLT_MANT_DIG__
#define FLT_DIG __FLT_DIG__
#define FLT_DECIMAL_DIG __FLT_DECIMAL_DIG__
#define FLT_MIN_EXP __FLT_MIN_EXP__
#define FLT_MIN_10_EXP __FLT_MIN_10_EXP__
#define FLT_MAX_EXP __FLT_MAX_EXP__
#define FLT_MAX_10_EXP __FLT_MAX_10_EXP__
#define FLT_MAX __FLT_MAX__
#define FLT_MIN __FLT_MIN__
#define FLT_EPSILON __FLT_EPSILON__
#define FLT_TRUE_MIN __FLT_DENORM_MIN__
#define FLT_HAS_SUBNORM 1

#define DBL_MANT_DIG __DBL_MANT_DIG__
#define DBL_DIG __DBL_DIG__
#define DBL_DECIMAL_DIG __DBL_DECIMAL_DIG__
#define DBL_MIN_EXP __DBL_MIN_EXP__
#define DBL_MIN_10_EXP __DBL_MIN_10_EXP__
#define DBL_MAX_EXP __DBL_MAX_EXP__
#define DBL_MAX_10_EXP __DBL_MAX_10_EXP__
#define DBL_MAX __DBL_MAX__
#define DBL_MIN __DBL_MIN__
#define DBL_EPSILON __DBL_EPSILON__
#define DBL_TRUE_MIN __DBL_DENORM_MIN__
#define DBL_HAS_SUBNORM 1

#define LDBL_MANT_DIG __LDBL_MANT_DIG__
#define LDBL_DIG __LDBL_DIG__
#define LDBL_DECIMAL_DIG __LDBL_DECIMAL_DIG__
#define LDBL_MIN_EXP __LDBL_MIN_EXP__
#define LDBL_MIN_10_EXP __LDBL_MIN_10_EXP__
#define LDBL_MAX_EXP __LDBL_MAX_EXP__
#define LDBL_MAX_10_EXP __LDBL_MAX_10_EXP__
#define LDBL_MAX __LDBL_MAX__
#define LDBL_MIN __LDBL_MIN__
#define LDBL_EPSILON __LDBL_EPSILON__
#define LDBL_TRUE_MIN __LDBL_DENORM_MIN__
#define LDBL_HAS_SUBNORM 1

#if __STDC_VERSION__ >= 202311L
#define __STDC_VERSION_FLOAT_H__ 202311L
#define FLT_IS_IEC_60559 1
#define DBL_IS_IEC_60559 1
#define LDBL_IS_IEC_60559 (__LDBL_MANT_DIG__ == 113)
#define FLT_SNAN (__builtin_nansf(""))
#define DBL_SNAN (__builtin_nans(""))
#define LDBL_SNAN (__builtin_nansl(""))
#define FLT_NORM_MAX __FLT_MAX__
#define DBL_NORM_MAX __DBL_MAX__
#define LDBL_NORM_MAX __LDBL_MAX__
#ifndef INFINITY
#define INFINITY (__builtin_inff())
#endif
#ifndef NAN
#define NAN (__builtin_nanf(""))
#endif
#endif

#ifdef __STDC_WANT_IEC_60559_TYPES_EXT__
#define FLT16_MANT_DIG __FLT16_MANT_DIG__
#define FLT16_DIG __FLT16_DIG__
#define FLT16_DECIMAL_DIG __FLT16_DECIMAL_DIG__
#define FLT16_MIN_EXP __FLT16_MIN_EXP__
#define FLT16_MIN_10_EXP __FLT16_MIN_10_EXP__
#define FLT16_MAX_EXP __FLT16_MAX_EXP__
#define FLT16_MAX_10_EXP __FLT16_MAX_10_EXP__
#define FLT16_MAX __FLT16_MAX__
#define FLT16_MIN __FLT16_MIN__
#define FLT16_EPSILON __FLT16_EPSILON__
#define FLT16_TRUE_MIN __FLT16_DENORM_MIN__
#define FLT16_SNAN (__builtin_nansf16(""))

#define FLT32_MANT_DIG __FLT_MANT_DIG__
#define FLT32_DIG __FLT_DIG__
#define FLT32_DECIMAL_DIG __FLT_DECIMAL_DIG__
#define FLT32_MIN_EXP __FLT_MIN_EXP__
#define FLT32_MIN_10_EXP __FLT_MIN_10_EXP__
#define FLT32_MAX_EXP __FLT_MAX_EXP__
#define FLT32_MAX_10_EXP __FLT_MAX_10_EXP__
#define FLT32_MAX __FLT_MAX__
#define FLT32_MIN __FLT_MIN__
#define FLT32_EPSILON __FLT_EPSILON__
#define FLT32_TRUE_MIN __FLT_DENORM_MIN__
#define FLT32_SNAN (__builtin_nansf32(""))

#define FLT32X_MANT_DIG __DBL_MANT_DIG__
#define FLT32X_DIG __DBL_DIG__
#define FLT32X_DECIMAL_DIG __DBL_DECIMAL_DIG__
#define FLT32X_MIN_EXP __DBL_MIN_EXP__
#define FLT32X_MIN_10_EXP __DBL_MIN_10_EXP__
#define FLT32X_MAX_EXP __DBL_MAX_EXP__
#define FLT32X_MAX_10_EXP __DBL_MAX_10_EXP__
#define FLT32X_MAX __DBL_MAX__
#define FLT32X_MIN __DBL_MIN__
#define FLT32X_EPSILON __DBL_EPSILON__
#define FLT32X_TRUE_MIN __DBL_DENORM_MIN__
#define FLT32X_SNAN (__builtin_nansf32x(""))

#define FLT64_MANT_DIG __DBL_MANT_DIG__
#define FLT64_DIG __DBL_DIG__
#define FLT64_DECIMAL_DIG __DBL_DECIMAL_DIG__
#define FLT64_MIN_EXP __DBL_MIN_EXP__
#define FLT64_MIN_10_EXP __DBL_MIN_10_EXP__
#define FLT64_MAX_EXP __DBL_MAX_EXP__
#define FLT64_MAX_10_EXP __DBL_MAX_10_EXP__
#define FLT64_MAX __DBL_MAX__
#define FLT64_MIN __DBL_MIN__
#define FLT64_EPSILON __DBL_EPSILON__
#define FLT64_TRUE_MIN __DBL_DENORM_MIN__
#define FLT64_SNAN (__builtin_nansf64(""))

#define FLT64X_MANT_DIG __LDBL_MANT_DIG__
#define FLT64X_DIG __LDBL_DIG__
#define FLT64X_DECIMAL_DIG __LDBL_DECIMAL_DIG__
#define FLT64X_MIN_EXP __LDBL_MIN_EXP__
#define FLT64X_MIN_10_EXP __LDBL_MIN_10_EXP__
#define FLT64X_MAX_EXP __LDBL_MAX_EXP__
#define FLT64X_MAX_10_EXP __LDBL_MAX_10_EXP__
#define FLT64X_MAX __LDBL_MAX__
#define FLT64X_MIN __LDBL_MIN__
#define FLT64X_EPSILON __LDBL_EPSILON__
#define FLT64X_TRUE_MIN __LDBL_DENORM_MIN__
#define FLT64X_SNAN (__builtin_nansf64x(""))

#define FLT128_MANT_DIG 113
#define FLT128_DIG 33
#define FLT128_DECIMAL_DIG 36
#define FLT128_MIN_EXP (-16381)
#define FLT128_MIN_10_EXP (-4931)
#define FLT128_MAX_EXP 16384
#define FLT128_MAX_10_EXP 4932
#define FLT128_MAX 0x1.ffffffffffffffffffffffffffffp16383Q
#define FLT128_MIN 0x1p-16382Q
#define FLT128_EPSILON 0x1p-112Q
#define FLT128_TRUE_MIN 0x1p-16494Q
#define FLT128_SNAN (__builtin_nansq(""))
#endif

#endif
