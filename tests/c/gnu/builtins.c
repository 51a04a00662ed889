// Built-in functions give the same answers for constants and for values known only at run time.
#include <assert.h>
#include <limits.h>
#include <math.h>
#define BOTH(f, x, expected) do { \
        static const __typeof__(f(x)) folded = f(x); \
        volatile __typeof__(x) opaque = x; \
        assert(folded == (expected) && f(opaque) == (expected)); \
    } while (0)
#define OVERFLOW(op, a, b, T, expected, overflows) do { \
        volatile __typeof__(a) left = a; volatile __typeof__(b) right = b; T result; \
        assert(__builtin_##op##_overflow(left, right, &result) == overflows && result == (T)(expected)); \
    } while (0)

int main(void) {
    BOTH(__builtin_clz, 1, 31); BOTH(__builtin_clzl, 1, 63); BOTH(__builtin_ctzll, 1L << 40, 40);
    BOTH(__builtin_popcount, -1, 32); BOTH(__builtin_parityl, 7L << 40, 1); BOTH(__builtin_ffs, 0, 0);
    BOTH(__builtin_ffsl, LONG_MIN, 64); BOTH(__builtin_clrsb, -1, 31); BOTH(__builtin_clrsbl, 1, 62);
    BOTH(__builtin_bswap16, 0x1234, 0x3412); BOTH(__builtin_bswap64, 0xab, 0xabUL << 56);
    BOTH(__builtin_bitreverse8, 0x1d, 0xb8); BOTH(__builtin_bitreverse64, 0x1d00, 0xb8UL << 48);
    BOTH(__builtin_fabs, -2.0, 2); BOTH(!!__builtin_signbit, -0.0f, 1); BOTH(!!__builtin_signbit, -1.0L, 1);
    BOTH(__builtin_isinf_sign, -HUGE_VALL, -1); BOTH(__builtin_isnan, __builtin_nanl("1"), 1); BOTH(__builtin_isfinite, NAN, 0);
    BOTH(__builtin_isnormal, 1e-40f, 0); BOTH(__builtin_isnormal, 3.4e-4932L, 1); BOTH(__builtin_isnormal, 3.3e-4932L, 0);
    volatile double tiny = 1e-310;
    assert(__builtin_fpclassify(0, 1, 2, 3, 4, tiny) == 3 && __builtin_islessgreater(tiny, 0) && !__builtin_isunordered(tiny, 0));

    OVERFLOW(add, INT_MAX, 1, int, INT_MIN, 1); OVERFLOW(add, INT_MAX, 1, long, 1L << 31, 0);
    OVERFLOW(add, -1, 1u, unsigned char, 0, 0); OVERFLOW(add, ULONG_MAX, -1L, unsigned long, ULONG_MAX - 1, 0);
    OVERFLOW(sub, 0u, 1u, int, -1, 0); OVERFLOW(sub, 0, 1, unsigned long, -1, 1); OVERFLOW(sub, 0UL, 1UL << 63, long, LONG_MIN, 0);
    OVERFLOW(mul, -1, 0UL, unsigned, 0, 0); OVERFLOW(mul, -1, 1UL << 63, long, LONG_MIN, 0); OVERFLOW(mul, 16, 16, char, 0, 1);
    OVERFLOW(mul, ULONG_MAX, ULONG_MAX, __int128, (unsigned __int128)ULONG_MAX * ULONG_MAX, 1);
    OVERFLOW(mul, LONG_MIN, -2, unsigned __int128, (__int128)1 << 64, 0); OVERFLOW(umul, 65536, 65536, unsigned, 0, 1);

    int calls = 0, greatest = INT_MAX - (tiny > 1);
    assert(!__builtin_constant_p(greatest + 1));
    assert(__builtin_constant_p(3 * 4) && !__builtin_constant_p(calls++) && __builtin_expect(++calls, 0) == 1);
    __builtin_choose_expr(1, calls, tiny) = 4;
    static const int length = __builtin_strlen("four");
    assert(calls == length && __builtin_abs(-calls) == 4 && __builtin_copysign(1, -tiny) == -1);
    return 0;
}
