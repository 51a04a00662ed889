// Structures as values: they are copied when they should be, and no sooner or later.
#include <assert.h>
#include <stdarg.h>

typedef struct { int v[2]; } Small;
typedef struct { long v[12]; } Large;
static Large global;

static Small small(int x) { return (Small){{x, -x}}; }
static Large large(long x) { Large l = {{[11] = x}}; return l; }
static Large swapped(Large *from) { Large l = {{from->v[11]}}; l.v[11] = from->v[0]; return l; }
static long changes(Large copy) { global.v[0] = 99; return copy.v[0]++; }
static Large forward(int which) { return which ? large(1) : global; }
static long sum(int count, ...) {
    va_list list, again;
    va_start(list, count);
    va_copy(again, list);
    long total = va_arg(list, Small).v[1] + va_arg(again, Small).v[0];
    while (count--) total += va_arg(list, Large).v[11];
    va_end(list), va_end(again);
    return total;
}

int main(void) {
    Small a, b, c = small(2);
    assert((a = b = c).v[1] == -2 && a.v[0] == 2 && small(3).v[1] == -3);
    assert((a.v[0] ? small(4) : c).v[0] == 4 && (0, c).v[0] == 2);
    global = large(7);
    global = swapped(&global);
    assert(global.v[0] == 7 && global.v[11] == 0 && changes(global) == 7 && global.v[0] == 99);
    assert(forward(1).v[11] == 1 && forward(0).v[0] == 99 && sum(2, c, large(5), large(6)) == 11);
    volatile Small watched = c;
    a = watched;
    struct odd { char c[3]; } odd[9];
    assert(&odd[1] - &odd[8] == -7 && 2 + odd == &2[odd] && a.v[1] == -2);
    return 0;
}
