/* Arithmetic on a _BitInt of more than 128 bits. A number is `count` limbs, lowest first. Its bits past `width` extend
   it, by its sign or by zeros. No result shares memory with an operand. */

typedef unsigned long limb;
typedef unsigned __int128 pair;

#define ROUTINE(result, name, ...) inline result __luffer_bitint_##name(int count, int width, int is_signed, __VA_ARGS__)
#define EACH_LIMB for (int i = 0; i < count; i++)

/* What the limbs past the last would hold. */
static limb fill_of(const limb *a, int count, int is_signed) { return is_signed ? (long)a[count - 1] >> 63 : 0; }

static void extend(limb *r, int count, int width, int is_signed) {
    int top = (width - 1) / 64, spare = 63 - (width - 1) % 64;
    r[top] = is_signed ? (limb)((long)(r[top] << spare) >> spare) : r[top] << spare >> spare;
    for (int i = top + 1; i < count; i++) r[i] = fill_of(r, top + 1, is_signed);
}

/* The 64 bits from `start` on, where those below the number are zeros. */
static limb window(const limb *a, int count, limb fill, int start) {
    int at = start >> 6;
    limb low = at < 0 ? 0 : at < count ? a[at] : fill, high = at < -1 ? 0 : at + 1 < count ? a[at + 1] : fill;
    return ((pair)high << 64 | low) >> (start & 63);
}

/* How many bits there are up to the highest that differs from `fill`. */
static int length_of(const limb *a, int count, limb fill) {
    while (count > 0 && a[count - 1] == fill) count--;
    return count ? 64 * count - __builtin_clzl(a[count - 1] ^ fill) : 0;
}

static int trailing_zeros(const limb *a, int count) {
    EACH_LIMB if (a[i]) return 64 * i + __builtin_ctzl(a[i]);
    return 64 * count;
}

/* Negates if `sign` is all ones, and copies if it is zero. */
static void with_sign(limb *r, const limb *a, int count, limb sign) {
    pair carry = sign & 1;
    EACH_LIMB r[i] = carry += a[i] ^ sign, carry >>= 64;
}

/* Subtracts `factor` times the `count` limbs of `v` from the `count + 1` of `u`, and tells whether that went below zero. */
static int subtract_multiple(limb *u, const limb *v, int count, limb factor) {
    pair carry = 0;
    EACH_LIMB {
        carry += (pair)v[i] * factor;
        carry = (carry >> 64) + __builtin_sub_overflow(u[i], (limb)carry, &u[i]);
    }
    return __builtin_sub_overflow(u[count], (limb)carry, &u[count]);
}

/* Long division of magnitudes. The divisor is scaled to fill its top limb, so that a digit that is guessed from that
   limb alone is at most two too large. */
static void divide(limb *r, const limb *a, const limb *b, int count, int is_signed, int wants_remainder) {
    limb a_sign = fill_of(a, count, is_signed), b_sign = fill_of(b, count, is_signed), u[count + 1], v[count];
    with_sign(r, b, count, b_sign);
    int length = length_of(r, count, 0), used = (length + 63) / 64, scale = -length & 63;
    if (!length) __builtin_trap();
    EACH_LIMB v[i] = window(r, count, 0, 64 * i - scale);
    with_sign(r, a, count, a_sign);
    for (int i = 0; i <= count; i++) u[i] = window(r, count, 0, 64 * i - scale);
    EACH_LIMB r[i] = 0;
    for (int at = count - used; at >= 0; at--) {
        limb *part = u + at, top = v[used - 1];
        limb digit = part[used] >= top ? -1ul : ((pair)part[used] << 64 | part[used - 1]) / top;
        for (int is_negative = digit && subtract_multiple(part, v, used, digit); is_negative; digit--) {
            pair carry = 0;
            for (int i = 0; i < used; i++) part[i] = carry += (pair)part[i] + v[i], carry >>= 64;
            is_negative = !__builtin_add_overflow(part[used], (limb)carry, &part[used]);
        }
        r[at] = digit;
    }
    if (wants_remainder) EACH_LIMB r[i] = window(u, count + 1, 0, 64 * i + scale);
    with_sign(r, r, count, wants_remainder ? a_sign : a_sign ^ b_sign);
}

#define OPERATOR(name, ...) \
    ROUTINE(void, name, limb *r, const limb *a, const limb *b) { \
        __VA_ARGS__; \
        extend(r, count, width, is_signed); \
    }

OPERATOR(and, EACH_LIMB r[i] = a[i] & b[i])
OPERATOR(or, EACH_LIMB r[i] = a[i] | b[i])
OPERATOR(xor, EACH_LIMB r[i] = a[i] ^ b[i])
OPERATOR(add, pair carry = 0; EACH_LIMB r[i] = carry += (pair)a[i] + b[i], carry >>= 64)
OPERATOR(subtract, pair carry = 1; EACH_LIMB r[i] = carry += (pair)a[i] + ~b[i], carry >>= 64)
OPERATOR(shift_left, EACH_LIMB r[i] = window(a, count, 0, 64 * i - (unsigned short)b[0]))
OPERATOR(shift_right, EACH_LIMB r[i] = window(a, count, fill_of(a, count, is_signed), 64 * i + (unsigned short)b[0]))
OPERATOR(divide, divide(r, a, b, count, is_signed, 0))
OPERATOR(remainder, divide(r, a, b, count, is_signed, 1))
OPERATOR(multiply, {
    EACH_LIMB r[i] = 0;
    EACH_LIMB {
        pair carry = 0;
        for (int j = 0; i + j < count; j++) r[i + j] = carry += (pair)a[i] * b[j] + r[i + j], carry >>= 64;
    }
})

ROUTINE(void, resize, limb *r, const limb *a, int from_count, int from_signed) {
    EACH_LIMB r[i] = i < from_count ? a[i] : fill_of(a, from_count, from_signed);
    extend(r, count, width, is_signed);
}

ROUTINE(int, order, const limb *a, const limb *b) {
    int i = count - 1;
    while (i > 0 && a[i] == b[i]) i--;
    limb sign = is_signed && i == count - 1 ? 1ul << 63 : 0;
    return ((a[i] ^ sign) > (b[i] ^ sign)) - ((a[i] ^ sign) < (b[i] ^ sign));
}

ROUTINE(int, leading_zeros, const limb *a) { return width - length_of(a, count, 0); }
ROUTINE(int, trailing_zeros, const limb *a) { return trailing_zeros(a, count); }

ROUTINE(int, ones, const limb *a) {
    int ones = 0;
    EACH_LIMB ones += __builtin_popcountl(a[i]);
    return ones;
}

/* A bit-field is reached a byte at a time, since the bytes around it may be another thread's. */
ROUTINE(void, read_field, limb *r, const volatile unsigned char *bytes, int start, int length) {
    limb whole[count + 3];
    for (int i = 0; i < count + 3; i++) whole[i] = 0;
    for (int i = start / 8; 8 * i < start + length; i++) whole[i / 8] |= (limb)bytes[i] << i % 8 * 8;
    EACH_LIMB r[i] = window(whole, count + 3, 0, 64 * i + start);
    extend(r, count, length, is_signed);
}

ROUTINE(void, write_field, const limb *a, volatile unsigned char *bytes, int start, int length) {
    for (int i = start / 8; 8 * i < start + length; i++) {
        int below = start - 8 * i, through = below + length;
        int mask = (through < 8 ? (1 << through) - 1 : 255) & (below > 0 ? 255 << below : 255);
        bytes[i] = (mask == 255 ? 0 : bytes[i] & ~mask) | (window(a, count, 0, -below) & mask);
    }
}

/* To a float: the top bits are rounded to odd, so that rounding them again gives what rounding the whole would.
   From one: it is scaled down to fit an __int128, but never so far that it has a fraction. */
#define CONVERSIONS(name, type) \
    ROUTINE(type, to_##name, const limb *a) { \
        limb fill = fill_of(a, count, is_signed); \
        int length = length_of(a, count, fill), scale = length > 126 ? length - 126 : 0; \
        pair top = (pair)window(a, count, fill, scale + 64) << 64 | window(a, count, fill, scale); \
        type result = (__int128)(top | (trailing_zeros(a, count) < scale)); \
        for (; scale >= 32; scale -= 32) result *= 0x1p32f; \
        return result * (1ul << scale); \
    } \
    ROUTINE(void, from_##name, limb *r, type number) { \
        int scale = 0; \
        for (; scale < width && (number >= 0x1p126f || number <= -0x1p126f); scale += 8) number *= 0x1p-8f; \
        __int128 top = number; \
        limb whole[2] = {top, top >> 64}; \
        EACH_LIMB r[i] = window(whole, 2, fill_of(whole, 2, 1), 64 * i - scale); \
        extend(r, count, width, is_signed); \
    }

CONVERSIONS(f32, float)
CONVERSIONS(f64, double)
CONVERSIONS(f80, long double)
CONVERSIONS(f128, _Float128)
