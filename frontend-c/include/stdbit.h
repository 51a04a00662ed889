/* Counts and powers of two. The C library's header is used where there is one. */
#ifndef __LUFFER_STDBIT_H
#define __LUFFER_STDBIT_H

#if __STDC_HOSTED__ && __has_include_next(<stdbit.h>)
#include_next <stdbit.h>
#else
#include <stddef.h>
#include <stdint.h>

#define __STDC_VERSION_STDBIT_H__ 202311L
#define __STDC_ENDIAN_LITTLE__ __ORDER_LITTLE_ENDIAN__
#define __STDC_ENDIAN_BIG__ __ORDER_BIG_ENDIAN__
#define __STDC_ENDIAN_NATIVE__ __BYTE_ORDER__

#define __stdc_functions(suffix, type, __width) \
    static __inline unsigned stdc_leading_zeros_##suffix(type __x) { return __builtin_clzg(__x, __width); } \
    static __inline unsigned stdc_leading_ones_##suffix(type __x) { return __builtin_clzg((type)~__x, __width); } \
    static __inline unsigned stdc_trailing_zeros_##suffix(type __x) { return __builtin_ctzg(__x, __width); } \
    static __inline unsigned stdc_trailing_ones_##suffix(type __x) { return __builtin_ctzg((type)~__x, __width); } \
    static __inline unsigned stdc_first_leading_zero_##suffix(type __x) { return __builtin_clzg((type)~__x, -1) + 1; } \
    static __inline unsigned stdc_first_leading_one_##suffix(type __x) { return __builtin_clzg(__x, -1) + 1; } \
    static __inline unsigned stdc_first_trailing_zero_##suffix(type __x) { return __builtin_ctzg((type)~__x, -1) + 1; } \
    static __inline unsigned stdc_first_trailing_one_##suffix(type __x) { return __builtin_ctzg(__x, -1) + 1; } \
    static __inline unsigned stdc_count_zeros_##suffix(type __x) { return __builtin_popcountg((type)~__x); } \
    static __inline unsigned stdc_count_ones_##suffix(type __x) { return __builtin_popcountg(__x); } \
    static __inline _Bool stdc_has_single_bit_##suffix(type __x) { return __builtin_popcountg(__x) == 1; } \
    static __inline unsigned stdc_bit_width_##suffix(type __x) { return __width - __builtin_clzg(__x, __width); } \
    static __inline type stdc_bit_floor_##suffix(type __x) { return __x ? (type)1 << (__width - 1 - __builtin_clzg(__x)) : 0; } \
    static __inline type stdc_bit_ceil_##suffix(type __x) { return __x > 1 ? (type)2 << (__width - 1 - __builtin_clzg((type)(__x - 1))) : 1; }

__stdc_functions(uc, unsigned char, 8)
__stdc_functions(us, unsigned short, 16)
__stdc_functions(ui, unsigned, 32)
__stdc_functions(ul, unsigned long, 64)
__stdc_functions(ull, unsigned long long, 64)
__stdc_functions(__u128, unsigned __int128, 128)
#undef __stdc_functions

#define __stdc_generic(name, x) _Generic((x), unsigned char: name##uc, unsigned short: name##us, unsigned: name##ui, \
    unsigned long: name##ul, unsigned long long: name##ull, unsigned __int128: name##__u128, \
    unsigned _BitInt(8): name##uc, unsigned _BitInt(16): name##us, unsigned _BitInt(32): name##ui, \
    unsigned _BitInt(64): name##ul, unsigned _BitInt(128): name##__u128)(x)

#define stdc_leading_zeros(x) __stdc_generic(stdc_leading_zeros_, x)
#define stdc_leading_ones(x) __stdc_generic(stdc_leading_ones_, x)
#define stdc_trailing_zeros(x) __stdc_generic(stdc_trailing_zeros_, x)
#define stdc_trailing_ones(x) __stdc_generic(stdc_trailing_ones_, x)
#define stdc_first_leading_zero(x) __stdc_generic(stdc_first_leading_zero_, x)
#define stdc_first_leading_one(x) __stdc_generic(stdc_first_leading_one_, x)
#define stdc_first_trailing_zero(x) __stdc_generic(stdc_first_trailing_zero_, x)
#define stdc_first_trailing_one(x) __stdc_generic(stdc_first_trailing_one_, x)
#define stdc_count_zeros(x) __stdc_generic(stdc_count_zeros_, x)
#define stdc_count_ones(x) __stdc_generic(stdc_count_ones_, x)
#define stdc_has_single_bit(x) __stdc_generic(stdc_has_single_bit_, x)
#define stdc_bit_width(x) __stdc_generic(stdc_bit_width_, x)
#define stdc_bit_floor(x) ((__typeof_unqual__(x))__stdc_generic(stdc_bit_floor_, x))
#define stdc_bit_ceil(x) ((__typeof_unqual__(x))__stdc_generic(stdc_bit_ceil_, x))

#endif
#endif
