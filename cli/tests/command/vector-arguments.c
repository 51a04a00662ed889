/* Vectors of each size as arguments and results: alone, in a structure, beside a number, and after `...`. */
#include <assert.h>
#include <stdarg.h>

#define TYPES(size) \
    typedef short V##size __attribute__((vector_size(size))); \
    typedef struct { V##size v; } Alone##size; \
    typedef struct { V##size v; float f; } Beside##size; \
    Alone##size sum##size(int count, V##size a, Alone##size b, Beside##size c, ...)

#ifdef CALLEE
#define SIZE(size) \
    TYPES(size) { \
        va_list list; \
        va_start(list, c); \
        while (count--) a += va_arg(list, V##size); \
        va_end(list); \
        return (Alone##size){a + b.v + c.v + (short)c.f}; \
    }
#else
#define SIZE(size) \
    TYPES(size); \
    static void check##size(void) { \
        V##size v; \
        for (int lane = 0; lane < size / 2; lane++) v[lane] = lane + 1; \
        v = sum##size(2, v, (Alone##size){v * 2}, (Beside##size){v * 4, 3}, v * 8, v * 16).v; \
        for (int lane = 0; lane < size / 2; lane++) assert(v[lane] == 31 * (lane + 1) + 3); \
    }
#endif

SIZE(4) SIZE(8) SIZE(16) SIZE(32) SIZE(64)

#ifndef CALLEE
int main(void) { check4(), check8(), check16(), check32(), check64(); }
#endif
