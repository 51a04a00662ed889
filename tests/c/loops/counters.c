// Loops make the right number of rounds, whichever way they count, and memory kept in values stays right.
#include "kernels.h"

#define COUNTING(name, INDEX, LOOP) KERNEL_OVER(name, uint32_t, uint32_t, uint32_t, INDEX, LOOP, sum = sum * 3 + i)
COUNTING(up_to_and_including, unsigned, for (i = k; i <= n; i++))
COUNTING(by_threes, int, for (i = -k; i < n; i += 3))
COUNTING(down, int, for (i = n; i >= k; i -= 2))
COUNTING(down_to_zero, unsigned long, for (i = n; i--;))
COUNTING(until_equal, unsigned, for (i = 0; i != 4u * n; i += 4))
COUNTING(through_a_wrap, uint8_t, for (i = 250; i != (uint8_t)n; i++))
COUNTING(past_the_top, uint8_t, for (i = 3; i < 252 + (k & 3); i += 7))
COUNTING(constant, int, for (i = 2; i < 9; i++))
KERNEL_OVER(unsigned_index, uint8_t, uint8_t, int, unsigned, for (i = k; i < n; i++), out[i] = in[i + 1])
KERNEL_OVER(wrapping_index, uint8_t, uint8_t, int, unsigned, for (i = -2; i != n; i++), out[i + 2] = in[(uint8_t)i])
KERNEL_OVER(leaves_early, uint32_t, uint32_t, uint32_t, int, for (i = 0; i < 5; i++), if (i == k) break; sum += in[i])
KERNEL(only_counts, int, int, int, sum += 5)
KERNEL(fills, uint32_t, uint32_t, int, out[i] = 0x01010101)
KERNEL(fills_bytes, uint8_t, uint8_t, int, out[i + 1] = k)
KERNEL(copies_bytes, uint8_t, uint8_t, int, out[i] = in[i])
KERNEL(walks_a_column, uint8_t, uint8_t, uint32_t, sum += in[i * k + 1]; out[3 * i] = sum)
KERNEL(switches, uint16_t, uint16_t, int, if (k & 1) out[i] = in[i] + 1; else in[i] ^= out[i])
KERNEL(gathers_in_memory, uint32_t, uint32_t, int, out[1] += in[i])
KERNEL(gathers_apart, uint32_t, uint32_t, int, out[1] += i; if (i & 1) out[2] ^= out[1])
KERNEL(divides_only_if_safe, int, int, int, if (k > 2) sum += 100 / (k - 2))

int main(void) {
    COMPARE(up_to_and_including, 4), COMPARE(by_threes, 4), COMPARE(down, 4), COMPARE(down_to_zero, 4);
    COMPARE(until_equal, 4), COMPARE(through_a_wrap, 4), COMPARE(past_the_top, 4), COMPARE(constant, 4);
    COMPARE(unsigned_index, 1), COMPARE(wrapping_index, 1), COMPARE(leaves_early, 4), COMPARE(only_counts, 4);
    COMPARE(fills, 4), COMPARE(fills_bytes, 1), COMPARE(copies_bytes, 1), COMPARE(walks_a_column, 1);
    COMPARE(switches, 2), COMPARE(gathers_in_memory, 4), COMPARE(gathers_apart, 4), COMPARE(divides_only_if_safe, 4);
    return 0;
}

// passes: O2
// function: constant
// forbid: branch
// function: fills
// check: fill %
// function: copies_bytes
// check: i8x16 = load
// forbid: copy
