#include <stdarg.h>
struct three { _Float16 h[3]; };
struct four { _Float16 a, b, c, d; };
struct mixed { _Float16 h; short s; float f; };
#ifdef __x86_64__
typedef struct { unsigned long word[2]; } pair;
typedef struct { unsigned long word[3]; } wide;
#else
typedef union { unsigned long word[2]; __int128 whole; } pair;
typedef union { unsigned long word[4]; __int128 whole[2]; } wide;
#endif
// Bits past the width, which mean nothing.
#define JUNK (0x5aul << 56)

struct three own_halves(struct four, _Float16);
pair own_integers(long, pair, wide);

struct four peer_halves(struct three t, _Complex _Float16 z, struct mixed m, _Float16 h, ...) {
    va_list list;
    va_start(list, h);
    struct three more = va_arg(list, struct three);
    return (struct four){t.h[2], __imag__ z, m.h + m.s + m.f + h, more.h[2] + va_arg(list, _Float16)};
}

wide peer_integers(long n, long a, long b, long c, long d, pair p, long e, pair q, wide w) {
    return (wide){{(char)n + p.word[1] + e + q.word[0], 0, w.word[2] | JUNK}};
}

long peer_narrow(void) { return JUNK | 1; }

int peer_calls_back(void) {
    struct three t = own_halves((struct four){1, 2, 3, 4}, 5);
    pair p = own_integers(-2 ^ JUNK, (pair){{-3, -1 ^ JUNK}}, (wide){{0, 0, JUNK | 2}});
    return t.h[0] == 4 && t.h[1] == 6 && t.h[2] == 3 && p.word[0] == -4ul;
}
