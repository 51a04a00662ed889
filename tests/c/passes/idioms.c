// Common phrases take their short forms, and keep their meaning on edge values.
#include <stdint.h>
#include <stdlib.h>

#define CHECK(truth) ((truth) ? (void)0 : exit(__LINE__))
// The first is compiled as written. The second hides each value from the passes and the selector.
#define BOTH(name, body) \
    __attribute__((noinline)) uint64_t name(uint64_t a, uint64_t b) { enum { HIDES = 0 }; body; } \
    static uint64_t plain_##name(volatile uint64_t a, volatile uint64_t b) { enum { HIDES = 1 }; body; }
#define V(value) (HIDES ? (volatile __typeof__(+(value))){value} : (value))

static uint64_t calls;
static __attribute__((noinline)) uint64_t count(void) { return ++calls > 0; }

BOTH(highest_bit, return 31 - V(__builtin_clz(a | 1)))
BOTH(bit_length, return 64 - V(__builtin_clzll(a | 1)))
BOTH(flipped_count, return V(__builtin_clzll(a | 1)) ^ 24)
BOTH(folded_product, __uint128_t product = (__uint128_t)a * b; return (uint64_t)V(product) ^ (uint64_t)(product >> 64))
BOTH(add_carry, uint64_t sum = a + b; return b + V(sum < a))
BOTH(subtract_borrow, return (uint32_t)a - V((uint8_t)b > 200))
BOTH(is_multiple, return V((int)a % 6) == 0)
BOTH(narrow_quotient, return V(a >> 32) / V(b >> 40 | 1))
BOTH(both_flags, return V(a & 4) && !V(a & 16) ? count() : 0)
BOTH(either_flag, return V(a & 4) || V(a & 0x30) ? count() : 0)
BOTH(is_letter, uint8_t c = a; return (V(c) >= 'a' && V(c) <= 'z') || (V(c) >= 'A' && V(c) <= 'Z') ? count() : 0)
BOTH(shared_count, return (a << V((int)b & 63)) + (b >> V((int)b & 63)))
BOTH(middle, int low = (short)a; int high = (short)b; return V(low) <= V(high) ? low + (high - low) / 2 : 0)
int half_width(int low, int high) { return low <= high ? (high - low) / 2 : count(); }

void release(long *references) {
    if (--*references == 0) count();
}

int main(void) {
    static const uint64_t edges[] = {0, 1, 4, 6, 16, 20, 36, '@', 'A', 'Z', '[', '`', 'a', 'z', '{', 200, 201, 0x7ffffffe,
        0x80000002, 0x80000000, 0xfffffffa, 1ull << 32, 1ull << 63, 0x123456789abcdef, -2, -1};
    for (int i = 0; i < sizeof edges / sizeof *edges; i++) {
        for (int j = 0; j < sizeof edges / sizeof *edges; j++) {
#define SAME(name) CHECK(name(edges[i], edges[j]) == plain_##name(edges[i], edges[j]))
            SAME(highest_bit);
            SAME(bit_length);
            SAME(flipped_count);
            SAME(folded_product);
            SAME(add_carry);
            SAME(subtract_borrow);
            SAME(is_multiple);
            SAME(narrow_quotient);
            SAME(both_flags);
            SAME(either_flag);
            SAME(is_letter);
            SAME(shared_count);
            SAME(middle);
        }
    }
    long references = 2;
    calls = 0;
    release(&references);
    CHECK(calls == 0);
    release(&references);
    CHECK(calls == 1);
    return 0;
}

// assembly: O2
// function: highest_bit
// check: bsr
// forbid: xor
// function: bit_length
// forbid: sub
// function: folded_product
// forbid: imul
// function: add_carry
// check: adc $
// function: subtract_borrow
// check: sbb $
// function: is_multiple
// forbid: sar
// function: narrow_quotient
// check: div %e
// function: both_flags
// check: and $0x14
// function: either_flag
// check: test $0x34
// function: is_letter
// check: cmp $0x1A
// function: half_width
// forbid: $0x1F
// function: release
// forbid: test
