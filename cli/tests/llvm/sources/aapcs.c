// Both sides of calls whose arguments run out of registers. One compiler builds it with -DCALLEE, and one without.
#include <assert.h>
#include <fenv.h>
#include <math.h>
#include <stdarg.h>

typedef float pair __attribute__((vector_size(8)));
typedef long single __attribute__((vector_size(8)));
typedef struct { float a, b, c; } floats;
typedef struct { _Alignas(16) double a; double b; } aligned;
typedef struct { pair a, b; } pairs;
typedef struct { long double a, b; } quads;
typedef struct { long a; char *b; } words;
typedef struct { long a[5]; } large;

#define SIX(type, name) type name##1, type name##2, type name##3, type name##4, type name##5, type name##6
large spill(SIX(double, d), floats f, float late, SIX(long, i), long seventh, words w, int last, aligned a, pairs p, quads q);
quads fit(floats f, single s, quads q, int odd, __int128 wide);
large variadic(int count, ...);

#ifdef CALLEE
large spill(SIX(double, d), floats f, float late, SIX(long, i), long seventh, words w, int last, aligned a, pairs p, quads q) {
    return (large){{d6 + f.a * f.b - f.c + late, i1 + seventh + w.a + *w.b + last, a.a - a.b, p.a[1] * p.b[0], q.a / q.b}};
}

quads fit(floats f, single s, quads q, int odd, __int128 wide) {
    return (quads){sqrtl(q.a) + f.c + s[0], floorl(q.b) + odd + (wide >> 64)};
}

large variadic(int count, ...) {
    large sums = {0};
    va_list list;
    va_start(list, count);
    for (int i = 0; i < count; i++) {
        floats f = va_arg(list, floats);
        sums.a[i] = f.a + f.c * va_arg(list, words).a;
    }
    va_end(list);
    return sums;
}
#else
int main(void) {
    floats f = {2, 3, 4};
    words w = {100, "\7"};
    large l = spill(0, 0, 0, 0, 0, 60, f, 10, 1, 0, 0, 0, 0, 0, 20, w, 3000, (aligned){9, 4}, (pairs){{1, 6}, {7, 1}}, (quads){99, 9});
    assert(l.a[0] == 72 && l.a[1] == 3128 && l.a[2] == 5 && l.a[3] == 42 && l.a[4] == 11);
    quads q = fit(f, (single){20}, (quads){81, 2.5}, 1, (__int128)5 << 64);
    assert(q.a == 33 && q.b == 8);
    l = variadic(5, f, w, f, w, f, w, f, w, (floats){1, 0, 2}, (words){3});
    assert(l.a[0] == 402 && l.a[3] == 402 && l.a[4] == 7);
#ifdef __clang__
    fesetround(FE_TOWARDZERO);
    assert(__builtin_flt_rounds() == 0);
    __builtin_arm_yield();
    __builtin___clear_cache((char *)&l, (char *)(&l + 1));
#endif
}
#endif
