// The range that `__builtin_add_overflow_p` and its kin test is that of their last operand, even a bit-field.

_Static_assert(__builtin_add_overflow_p(2147483647, 1, 0) && !__builtin_add_overflow_p(2147483647, 1, 0L), "");
_Static_assert(__builtin_sub_overflow_p(0, 1, 0u) && !__builtin_sub_overflow_p(0u, 1u, (signed char)0), "");
_Static_assert(__builtin_mul_overflow_p(-1UL, -1UL, 0UL) && !__builtin_mul_overflow_p(-1UL, 1, 0UL), "");

static struct {
    long tagged : 63;
    unsigned small : 3;
    int sign : 1;
    unsigned long whole : 64;
} fields;

int main(void) {
    volatile long half = 1L << 61, three = 3;
    int effects = 0;
    if (!__builtin_mul_overflow_p(half, 2, fields.tagged) || __builtin_mul_overflow_p(half, -2, fields.tagged)) return 1;
    if (!__builtin_mul_overflow_p(half, 8, fields.tagged) || !__builtin_mul_overflow_p(half, -3, fields.tagged)) return 2;
    if (__builtin_add_overflow_p(three, 4, fields.small) || !__builtin_add_overflow_p(three, 5, fields.small)) return 3;
    if (!__builtin_sub_overflow_p(three, 4, fields.small) || __builtin_sub_overflow_p(three, 4, fields.sign)) return 4;
    if (!__builtin_sub_overflow_p(three, 2, fields.sign) || __builtin_mul_overflow_p(half, 7, fields.whole)) return 5;
    if (!__builtin_add_overflow_p(4, 4, fields.small) || __builtin_add_overflow_p(1, 1, effects++)) return 6;
    return effects != 1 || fields.tagged || fields.small;
}
