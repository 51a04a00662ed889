// _Float16: every value converts, each midpoint rounds once, and a run of operators keeps the precision of a float.
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#define CHECK(condition) ((condition) || (printf("line %d\n", __LINE__), failed = 1))
#define IS(x, type) _Generic((x), type: 1, default: 0)
typedef _Float16 half;
typedef half half8 __attribute__((vector_size(16)));
typedef int int8 __attribute__((vector_size(32)));
static int failed;

static half of_bits(unsigned short bits) { half h; memcpy(&h, &bits, 2); return h; }
static unsigned bits_of(half h) { unsigned short bits; memcpy(&bits, &h, 2); return bits; }

static void conversions(void) {
    for (unsigned bits = 0; bits < 0x7c00; bits += bits < 20 || bits > 0x7bf0 || (bits & 0x3ff) < 2 ? 1 : 93) {
        double value = bits < 0x400 ? bits : (0x400 | (bits & 0x3ff)) * (double)(1u << ((bits >> 10) - 1));
        double step = bits < 0x400 ? 1 : 1u << ((bits >> 10) - 1), middle = (value + step / 2) * 0x1p-24;
        CHECK(of_bits(bits) == value * 0x1p-24 && of_bits(bits | 0x8000) == -value * 0x1p-24);
        CHECK(bits_of(middle) == bits + (bits & 1) && bits_of((float)-middle) == (0x8000 | (bits + (bits & 1))));
        CHECK(bits_of(middle * (1 + 0x1p-50)) == bits + 1 && bits_of(middle * (1 - 0x1p-50)) == bits);
        CHECK(bits_of(middle * (1 + 0x1p-62L)) == bits + 1);
    }
    volatile double huge = 1e300, tiny = -1e-300;
    volatile long odd = 2049, large = 1L << 40;
    CHECK(bits_of(huge) == 0x7c00 && bits_of(tiny) == 0x8000 && bits_of(odd) == 0x6800 && bits_of(large) == 0x7c00);
    CHECK(of_bits(0x7c00) == 1 / 0.0 && bits_of((float)of_bits(0xfe01)) == 0xfe01 && bits_of(of_bits(0x7c01)) == 0x7c01);
    CHECK((int)of_bits(0xc500) == -5 && (short)of_bits(0x3c00) == 1 && !of_bits(0x8000) && !(_Bool)of_bits(0x8000));
}

static half sum(int count, ...) {
    va_list list;
    va_start(list, count);
    half total = 0;
    while (count--) total += va_arg(list, half);
    return total;
}

struct four { half h[4]; };
static struct four turned(struct four f) { return (struct four){{f.h[3], f.h[0], f.h[1], f.h[2]}}; }
static _Complex _Float16 squared(_Complex _Float16 z) { return z * z; }
static const half table[] = {1.5f16, -0.1, 65520, 0x1p-24F16, 1.0009765625f16 * 2, __FLT16_MAX__};
_Static_assert(sizeof(half) == 2 && IS(1.f16 + 1, half) && IS(1.f16 + 1.f, float) && IS(-1.f16, half), "");

int main(void) {
    conversions();
    volatile half big = 60000, one = 1, small = 0x1p-11;
    CHECK(big * 4 / 8 == 30000 && (half)(big * 4) / 8 == 1 / 0.0 && -(big * 4) / 8 == -30000);
    CHECK(one + small + small > 1 && one + small == 1);
    half h = 2047;
    CHECK(h++ == 2047 && ++h == 2048 && (h /= 3) == 682.5 && (h ? h : 0) == h);
    CHECK(sum(10, one, one, one, one, one, one, one, one, h, 0.5f16) == 691);
    struct four f = turned((struct four){{1, 2, 3, 4}});
    CHECK(f.h[0] == 4 && f.h[1] == 1 && f.h[3] == 3);
    _Complex _Float16 z = squared(__builtin_complex(one, (half)2));
    CHECK(__real__ z == -3 && __imag__ z == 4 && -z == ~z + 6 && z / z == 1);
    half8 v = {1, 2, 3, -4};
    v = -v * v + one;
    CHECK(v[1] == -3 && (v < 0.f16)[3] == -1 && (v < 0.f16)[7] == 0 && __builtin_convertvector(v, int8)[3] == -15);
    CHECK(bits_of(table[0]) == 0x3e00 && bits_of(table[1]) == 0xae66 && bits_of(table[2]) == 0x7c00);
    CHECK(bits_of(table[3]) == 1 && bits_of(table[4]) == 0x4001 && bits_of(table[5]) == 0x7bff);
    CHECK(__builtin_isinf(table[2]) && !__builtin_isnormal(of_bits(1)) && __builtin_signbit(of_bits(0x8000)));
    CHECK(__builtin_fabsf16(-one) == 1 && __builtin_isunordered(one, __builtin_nanf16("")));
    __fp16 stored = 2047;
    char text[16];
    snprintf(text, sizeof text, "%g", stored);
    CHECK(IS(stored + stored, float) && stored + 2 == 2049 && !strcmp(text, "2047"));
    _Atomic half shared = 1;
    CHECK((shared += 0.5f16) == 1.5);
    return failed;
}
