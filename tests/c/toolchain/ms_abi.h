#include <stdlib.h>
#define WINDOWS __attribute__((ms_abi))

struct pair { float x, y; };
struct odd { char bytes[3]; };
struct large { long a, b, c; };
typedef float four __attribute__((vector_size(16)));

WINDOWS double NAME(mixed)(int a, double b, struct pair c, float d, struct odd e, long f, double g) {
    e.bytes[0]++;
    return a + 2 * b + 3 * c.x + 4 * c.y + 5 * d + 6 * e.bytes[2] + 7 * f + 8 * g;
}
WINDOWS struct large NAME(large)(struct large a, double b, __int128 c, long d) {
    return (struct large){a.c + (long)b, c >> 64, d};
}
WINDOWS struct pair NAME(pair)(float x) { return (struct pair){x, -x}; }
WINDOWS four NAME(vector)(int a, four b) { return b * (float)a; }
WINDOWS double NAME(variadic)(double first, ...) {
    __builtin_ms_va_list list, copy;
    __builtin_ms_va_start(list, first);
    __builtin_ms_va_copy(copy, list);
    for (int index = 0; index < 3; index++) {
        first += __builtin_va_arg(list, double);
        first *= __builtin_va_arg(list, int);
    }
    first += __builtin_va_arg(list, struct pair).y + __builtin_va_arg(copy, double);
    __builtin_ms_va_end(list);
    return first;
}
/* It calls a function of the usual convention, which may destroy what this one must keep. */
WINDOWS void NAME(destructive)(void (*destroy)(void)) { destroy(); }

WINDOWS double OTHER(mixed)(int, double, struct pair, float, struct odd, long, double);
struct large WINDOWS OTHER(large)(struct large, double, __int128, long);
struct pair OTHER(pair)(float) WINDOWS;
WINDOWS four OTHER(vector)(int, four);
WINDOWS double OTHER(variadic)(double, ...);
WINDOWS void OTHER(destructive)(void (*)(void));

static void destroy(void) { DESTROY; }

void NAME(check)(void) {
    struct odd odd = {{1, 2, 3}};
    if (OTHER(mixed)(1, 2, (struct pair){3, 4}, 5, odd, 6, 7) != 171 || odd.bytes[0] != 1) abort();
    struct large (WINDOWS *volatile pointer)(struct large, double, __int128, long) = OTHER(large);
    struct large large = pointer((struct large){1, 2, 3}, 4, (__int128)5 << 64, 6);
    if (large.a != 7 || large.b != 5 || large.c != 6 || OTHER(pair)(2).y != -2) abort();
    if (OTHER(vector)(3, (four){1, 2, 3, 4})[3] != 12) abort();
    if (OTHER(variadic)(1, 2., 3, 4., 5, 6., 7, (struct pair){8, 9}) != 508) abort();
    KEEPING(OTHER(destructive)(destroy));
}
