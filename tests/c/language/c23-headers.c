// flags: -std=c23 -ffreestanding
// What C23 adds to the headers that need no library.
#include <float.h>
#include <limits.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbit.h>
#include <stddef.h>
#include <stdint.h>

static_assert(__STDC_VERSION_FLOAT_H__ == 202311 && __STDC_VERSION_STDINT_H__ == 202311 && __STDC_VERSION_LIMITS_H__ == 202311);
static_assert(BOOL_MAX == 1 && SIZE_WIDTH == 64 && INT_FAST16_WIDTH == 8 * sizeof(int_fast16_t) && BITINT_MAXWIDTH >= ULLONG_WIDTH);
static_assert(__STDC_ENDIAN_NATIVE__ == __STDC_ENDIAN_LITTLE__ && sizeof(atomic_char8_t) == 1);

int main() {
    unsigned char byte = 0b0011'0100;
    if (stdc_leading_zeros(byte) != 2 || stdc_leading_ones_uc(0xe1) != 3 || stdc_trailing_zeros(0ul) != 64) return 1;
    if (stdc_first_leading_one(byte) != 3 || stdc_first_trailing_zero(~0u) != 0 || stdc_count_zeros(byte) != 5) return 2;
    if (stdc_bit_width(byte) != 6 || stdc_bit_floor(byte) != 32 || stdc_bit_ceil(byte) != 64 || stdc_bit_ceil(0u) != 1) return 3;
    return sizeof stdc_bit_floor(byte) != 1 || !stdc_has_single_bit(1ull << 40) || !__builtin_issignaling(DBL_SNAN);
}
