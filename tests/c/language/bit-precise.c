// _BitInt: types, constants, arithmetic at each kind of width, bit-fields, and bits of padding that hold anything.
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#define CHECK(condition) ((condition) || (printf("line %d\n", __LINE__), failed = 1))
#define IS(x, type) _Generic((x), type: 1, default: 0)
#define S(width) _BitInt(width)
#define U(width) unsigned _BitInt(width)
static int failed;

_Static_assert(IS(0wb, S(2)) && IS(0uwb, U(1)) && IS(-4wb, S(4)) && IS(0xffWBU, U(8)) && IS(0b1'0uwb, U(2)), "");
_Static_assert(IS(+1wb, S(2)) && IS(1wb + 3uwb, U(2)) && IS(1wb + 'a', int) && IS((S(32))1 + 1, int), "");
_Static_assert(IS((U(32))1 + 1, unsigned) && IS((S(33))1 + 1u, S(33)) && IS((S(200))1 + 1.f, float) && IS(1wb << 1L, S(2)), "");
_Static_assert(sizeof(S(8)) == 1 && sizeof(S(17)) == 4 && sizeof(S(65)) == 16 && sizeof(U(__BITINT_MAXWIDTH__)) >= 8192, "");
#ifdef __x86_64__
_Static_assert(_Alignof(S(65)) == 8 && sizeof(S(129)) == 24, "");
#else
_Static_assert(_Alignof(S(65)) == 16 && sizeof(S(129)) == 32, "");
#endif

#define PRIME 0x7fffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffeduwb
_Static_assert(IS(PRIME, U(255)) && PRIME + 19 == 0 && PRIME >> 250 == 31 && (int)PRIME == -19 && -(S(300))PRIME / 2 < 0, "");
_Static_assert((U(300))0x1p280 == (U(300))1 << 280 && (double)((S(300))-3 << 200) == -0x3p200 && (S(3))13 == -3, "");

// An operation at run time gives what it does as a constant.
#define SAME(T, a, op, b) do { static const T constant = (T)(a) op (T)(b); volatile T x = (T)(a), y = (T)(b); CHECK((T)(x op y) == constant); } while (0)
#define EACH(T, a, b, count) \
    SAME(T, a, +, b); SAME(T, a, -, b); SAME(T, a, *, b); SAME(T, a, /, b); SAME(T, a, %, b); SAME(T, a, ^, b); \
    SAME(T, a, &, b); SAME(T, a, |, b); SAME(T, a, <, b); SAME(T, a, >=, b); SAME(T, a, >>, count); SAME(T, b, <<, count)

static void operators(void) {
    EACH(U(5), 29, 7, 3);
    EACH(S(37), -100'000, 321, 9);
    EACH(U(100), PRIME / 7, PRIME >> 190, 70);
    EACH(U(255), PRIME / 7, PRIME >> 100, 129);
    EACH(S(520), -(S(520))PRIME, PRIME / 12345 >> 64, 64);
}

static U(255) power(U(255) base, U(255) exponent) {
    U(255) result = 1;
    for (; exponent; exponent >>= 1, base = (U(510))base * base % PRIME)
        if (exponent & 1) result = (U(510))result * base % PRIME;
    return result;
}

static S(200) sum(int unused, ...) {
    va_list list;
    va_start(list, unused);
    S(200) total = va_arg(list, S(3));
    for (int i = 0; i < 4; i++) total += va_arg(list, S(100));
    return total + va_arg(list, S(200));
}

static int chosen(S(200) wide, U(3) narrow) {
    switch (wide) { case -1: return 1; case 5: return 2; }
    switch (narrow) { case 7: return 3; default: return 4; }
}

static struct fields { U(3) a : 2; S(300) b : 290; S(300) c : 5; U(70) d : 67; char after; } fields = {3, -5, -16, -1, 'x'};

int main(void) {
    operators();
    CHECK(power(power(5, 7), 3) == 476837158203125 && power(2, 255) == 19);
    volatile U(3) three = 7;
    volatile S(200) wide = -1;
    CHECK(++three == 0 && three-- == 0 && -three == 1 && !~three && !(U(2))(three + 1) && (S(3))three == -1);
    CHECK((U(201))wide >> 200 == 1 && (long)wide == -1 && wide && !(wide + 1) && (float)(wide << 100) == -0x1p100f);
    CHECK((double)(((S(200))1 << 150) + ((S(200))1 << 97) - wide) == 0x1p150 + 0x1p98 && (S(200))(wide * 0x1.8p170) == -(S(200))3 << 169);
    CHECK(sum(0, -3wb, (S(100))1 << 90, (S(100))-2, (S(100))3, (S(100))4, wide << 150) == ((S(200))1 << 90) - ((S(200))1 << 150) + 2);
    CHECK(chosen(wide, 0) == 1 && chosen(5 + (wide << 128), three) == 3 && chosen(5, 0) == 2);
    CHECK(fields.a == 3 && fields.b == -5 && fields.c == -16 && fields.d == ((U(70))1 << 67) - 1 && IS(+fields.a, U(3)));
    CHECK((fields.b = (S(300))1 << 289) < 0 && (fields.c += 33) == -15 && fields.b == (S(300))-1 << 289);
    CHECK(fields.a == 3 && fields.d + 1 == (U(70))1 << 67 && fields.after == 'x');
    struct { U(3) a; S(37) b; U(130) c; } padded;
    memset(&padded, 0xa5, sizeof padded);
    CHECK(padded.a == 5 && padded.b == 0x5a5a5a5a5 && padded.c >> 128 == 1);
    S(9) small;
    CHECK(!__builtin_add_overflow(250, 5, &small) && __builtin_add_overflow(250, three, &small) && small == -255);
    CHECK(__builtin_mul_overflow(wide << 130, 2, &small) && small == 0);
    _Atomic U(3) shared = 6;
    U(3) expected = 1;
    CHECK((shared += 3) == 1 && __c11_atomic_compare_exchange_strong(&shared, &expected, 2, 5, 5));
    return failed;
}
