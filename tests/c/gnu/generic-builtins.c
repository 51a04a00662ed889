// The built-in functions of clang that take many types.
#include <stdio.h>
#include <string.h>
#define CHECK(condition) ((condition) || (printf("line %d\n", __LINE__), failed = 1))
typedef signed char char8 __attribute__((vector_size(8)));
typedef float float4 __attribute__((vector_size(16)));
static int failed;

_Static_assert(__builtin_clzg((unsigned char)1) == 7 && __builtin_ctzg(0u, -1) == -1 && __builtin_clzs(1) == 15, "");
_Static_assert(__builtin_align_up(33, 32) == 64 && __builtin_vectorelements(char8) == 8 && __builtin_iszero(-0.0), "");
static const double folded = __builtin_fmax(1, __builtin_nan("")) + __builtin_memcmp("ab", "ab", 2);

static void bits(void) {
    volatile unsigned _BitInt(13) narrow = 12;
    volatile unsigned _BitInt(200) wide = (unsigned _BitInt(200))5 << 130;
    CHECK(__builtin_clzg(narrow) == 9 && __builtin_ctzg(narrow) == 2 && __builtin_popcountg(narrow) == 2);
    CHECK(__builtin_clzg(wide) == 67 && __builtin_ctzg(wide) == 130 && __builtin_popcountg(~wide) == 198);
    CHECK(__builtin_clzg(wide >> 140, 99) == 99 && __builtin_bswapg((short)0x1234) == 0x3412);
    unsigned long carry;
    unsigned char borrow;
    CHECK(__builtin_addcl(-1, 0, 1, &carry) == 0 && carry == 1 && __builtin_addcl(1, 2, carry, &carry) == 4 && !carry);
    CHECK(__builtin_subcb(0, 255, 1, &borrow) == 0 && borrow == 1 && __builtin_bit_cast(int, 1.0f) == 0x3f800000);
}

static void memory(void) {
    _Alignas(16) char buffer[32] = "abcdefghijklmnopqrstuvwxyz";
    CHECK(__builtin_align_up(buffer + 1, 16) == buffer + 16 && __builtin_align_down(buffer + 7, 4) == buffer + 4);
    CHECK(__builtin_is_aligned(&buffer[8], 8) && !__builtin_is_aligned(&buffer[9], 2));
    __builtin_memcpy_inline(buffer, buffer + 15, 11);
    __builtin_memset_inline(buffer + 12, '-', 13);
    __builtin_nontemporal_store(__builtin_nontemporal_load(buffer + 25), __builtin_addressof(buffer[0]));
    CHECK(!strcmp(buffer, "zqrstuvwxyzl-------------z") && !strcmp(__builtin_FILE_NAME(), "generic-builtins.c"));
    int shared = -5;
    CHECK(__atomic_fetch_max(&shared, 3, 0) == -5 && __atomic_min_fetch(&shared, 4, 0) == 3 && __sync_swap(&shared, 1) == 3);
}

static void floats(void) {
    volatile double values[] = {__builtin_nans(""), __builtin_nan(""), -1 / 0.0, -1, -1e-310, -0.0, 0, 1e-310, 1, 1 / 0.0};
    for (int i = 0; i < 10; i++) {
        CHECK(__builtin_isfpclass(values[i], 0x155) == (i % 2 == 0) && __builtin_isfpclass(values[i], 0x0cc) == (i >> 1 & 1));
        CHECK(__builtin_issignaling(values[i]) == (i == 0) && __builtin_issubnormal(values[i]) == (i == 4 || i == 7));
    }
    CHECK(folded == 1 && __builtin_copysignf16(2, values[5]) == -2 && __builtin_sqrtf16(values[8] * 9) == 3);
}

static void lanes(void) {
    char8 a = {100, -100, 3, -128}, b = {100, 100, -4, 0};
    float4 f = {-1.5, 4, 9, __builtin_nanf("")};
    CHECK(__builtin_elementwise_add_sat(a, b)[0] == 127 && __builtin_elementwise_sub_sat(a, b)[1] == -128);
    CHECK(__builtin_elementwise_min(a, b)[2] == -4 && __builtin_elementwise_max(a, b)[3] == 0);
    CHECK(__builtin_elementwise_abs(a)[1] == 100 && __builtin_elementwise_popcount(b)[2] == 6);
    CHECK(__builtin_reduce_add(b) == -60 && __builtin_reduce_min(a) == -128 && __builtin_reduce_or(b) == -4);
    CHECK(__builtin_elementwise_floor(f)[0] == -2 && __builtin_reduce_max(f) == 9);
    CHECK(__builtin_elementwise_sub_sat(3u, 4u) == 0);
}

int main(void) {
    bits(), memory(), floats(), lanes();
    return failed;
}
