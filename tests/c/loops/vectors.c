// Vectorised loops agree with scalar ones, for every count and overlap.
#include "kernels.h"

KERNEL(add_words, uint32_t, uint32_t, int, out[i] += in[i] ^ k)
KERNEL(scale_doubles, double, double, int, out[i] += in[i] * k)
KERNEL(smooth_floats, float, float, int, out[i] = 0.25f * (in[i] + in[i + 1]))
KERNEL(clamp_floats, float, float, int, float x = in[i]; out[i] = x < 0 ? -x : x)
KERNEL(to_floats, float, int16_t, int, out[i] = in[i] * 0.5f)
KERNEL(blend_bytes, uint8_t, uint8_t, int, out[i] = (out[i] * k + in[i] * (256 - k)) >> 8)
KERNEL(average_bytes, int8_t, int8_t, int, out[i] = (out[i] + in[i] + 1) >> 1)
KERNEL(widen_bytes, int32_t, int8_t, int, out[i] = in[i] - k)
KERNEL(narrow_words, uint8_t, uint32_t, int, out[i] = in[i] >> 13)
KERNEL(shift_halves, uint16_t, uint16_t, int, out[i] = in[i] << k | in[i] >> 3)
KERNEL(store_counter, uint64_t, uint64_t, int, out[i] = in[i] + i * 4 + (i > k))
KERNEL(fixed_load, uint32_t, uint32_t, int, out[i] += in[2])
KERNEL(near_dependence, uint16_t, uint16_t, int, out[i + 3] = out[i] + 1)
KERNEL(far_dependence, uint32_t, uint32_t, int, out[i + 4] = out[i] + 1)
KERNEL(sum_above, int32_t, int32_t, int64_t, if (in[i] > k) sum += in[i])
KERNEL(count_equal, uint8_t, uint8_t, uint32_t, sum += (in[i] & 3) == (k & 3))
KERNEL(difference, uint16_t, uint16_t, uint32_t, sum = sum - in[i] + out[i])
KERNEL(parity, uint8_t, uint8_t, uint8_t, sum ^= in[i])
KERNEL(maximum, int32_t, int32_t, int32_t, if (in[i] >= sum) sum = in[i])
KERNEL(minimum, int16_t, int16_t, int16_t, sum = in[i] < sum ? in[i] : sum)
KERNEL(running_sum, uint32_t, uint32_t, uint32_t, out[i] = sum += in[i])
KERNEL(last_value, uint32_t, uint32_t, uint32_t, out[i] = sum = in[i] + 1)
KERNEL(bytes_to_floats, float, uint8_t, int, out[i] = in[i] / 255.0f)
KERNEL(words_to_doubles, double, int32_t, int, out[i] = in[i] * 0.5 + i)
KERNEL(widen_floats, double, float, int, out[i] = in[i] * 1.5)
KERNEL(narrow_doubles, float, double, int, out[i] = in[i])
KERNEL(to_samples, int16_t, float, int, float x = in[i] * 1e5f; x = x > 32767 ? 32767 : x; out[i] = x < -32768 ? -32768 : x)
KERNEL(round_doubles, int32_t, int16_t, int, out[i] = in[i] * 1.37)
KERNEL(clamp_words, uint8_t, int32_t, int, int x = in[i] >> 21; out[i] = x < 0 ? 0 : x > 255 ? 255 : x)
KERNEL(scale_bytes, uint8_t, uint8_t, int, out[i] = out[i] * in[i] / 255)
KERNEL(divide_halves, uint32_t, uint16_t, int, out[i] = (uint16_t)(in[i] * 7) / 10 + in[i] / 3)
KERNEL(rotate_words, uint32_t, uint32_t, int, out[i] = in[i] << 7 | in[i] >> 25)
KERNEL(mix_channels, float, float, int, out[i] = in[2 * i] + in[2 * i + 1])
KERNEL(grey, uint8_t, uint8_t, int, out[i] = (in[4 * i] * 77 + in[4 * i + 1] * 150 + in[4 * i + 2] * 29) >> 8)
KERNEL(reverse, uint32_t, uint32_t, int, out[i] = in[n - 1 - i] + i)
KERNEL(find_any, uint16_t, uint16_t, uint16_t, if ((in[i] & 15) == k) sum = 1)
KERNEL(filter, float, float, int, float s = 0; for (int j = 0; j < 8; j++) s += in[i + j] * in[j - 9]; out[i] = s)

#define DESCENDING(name, OUT, IN, ...) KERNEL_OVER(name, OUT, IN, int, int, for (i = n - 1; i >= 0; i--), __VA_ARGS__)
DESCENDING(descend, uint16_t, uint16_t, out[i] = in[i] + i)
DESCENDING(descend_widening, uint32_t, uint8_t, out[i] = in[i] - i)

int main(void) {
    COMPARE(to_floats, 2), COMPARE(descend, 2), COMPARE(descend_widening, 1);
    COMPARE(add_words, 4), COMPARE(scale_doubles, 8), COMPARE(smooth_floats, 4), COMPARE(clamp_floats, 4);
    COMPARE(blend_bytes, 1), COMPARE(average_bytes, 1), COMPARE(widen_bytes, 1), COMPARE(narrow_words, 4);
    COMPARE(shift_halves, 2), COMPARE(store_counter, 8), COMPARE(fixed_load, 4), COMPARE(near_dependence, 2);
    COMPARE(far_dependence, 4), COMPARE(sum_above, 4), COMPARE(count_equal, 1), COMPARE(difference, 2);
    COMPARE(parity, 1), COMPARE(maximum, 4), COMPARE(minimum, 2), COMPARE(running_sum, 4), COMPARE(last_value, 4);
    COMPARE(bytes_to_floats, 4), COMPARE(words_to_doubles, 8), COMPARE(widen_floats, 4), COMPARE(narrow_doubles, 8);
    COMPARE(to_samples, 4), COMPARE(round_doubles, 4), COMPARE(clamp_words, 4), COMPARE(rotate_words, 4);
    COMPARE(mix_channels, 4), COMPARE(grey, 1), COMPARE(reverse, 4), COMPARE(find_any, 2), COMPARE(filter, 4);
    COMPARE(scale_bytes, 1), COMPARE(divide_halves, 2);
    return 0;
}

// passes: O2
// function: blend_bytes
// check: i16x8 = mul
// forbid: i32x4
// function: scale_doubles
// check: f64x2 = fmul
// function: sum_above
// check: i64x2 = add
// function: maximum
// check: i32x4 = smax
// function: running_sum
// forbid: i32x4
// function: words_to_doubles
// check: f64x2 = sitof
// function: narrow_doubles
// check: f32x2 = fconvert
// function: to_samples
// check: i32x4 = ftosi
// function: scale_bytes
// check: i16x8 = umulhi
// function: divide_halves
// check: i16x8 = umulhi
// function: rotate_words
// check: i32x4 = rotl
// function: mix_channels
// check: f32x4 = fadd
// function: grey
// check: i16x8 = mul
// function: reverse
// check: = shuffle
// function: find_any
// check: i16x8 = cmp
// function: filter
// check: f32x4 = fmul
// assembly: O2
// function: clamp_words
// check: packssdw
// check: packuswb
