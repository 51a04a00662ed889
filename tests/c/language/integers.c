// The types of constants, the promotions and the usual conversions, at compile time and at run time.
#include <assert.h>
#include <limits.h>
#define IS(e, T) _Static_assert(_Generic((e), T: 1, default: 0), #e " is " #T)

IS(2147483647, int); IS(2147483648, long); IS(0x80000000, unsigned); IS(0x100000000, long);
IS(0xffffffffffffffff, unsigned long); IS(1u, unsigned); IS(1lu, unsigned long); IS(1LL, long long);
IS(1ULL, unsigned long long); IS('a', int); IS(1 + 1u, unsigned); IS(1u + 1L, long); IS(1UL + 1LL, unsigned long long);
IS((char)1 << 1L, int); IS(-(unsigned short)1, int); IS(1 < 2L, int); IS(1 ? 'a' : 1.0f, float); IS(sizeof 1, unsigned long);

enum small { NONE, ONE };
enum negative { BELOW = -1 };
enum large { HIGH = 0x80000000, HIGHER };
enum huge { FAR = 1L << 40, BACK = -1 };
IS((enum small)0, unsigned); IS((enum negative)0, int); IS(ONE, int); IS(HIGHER + 0, unsigned); IS(FAR + 0, long);

int main(void) {
    volatile int minus = -1, seven = 7;
    assert(0b101 == 5 && 017 == 15 && 0XfF == 255 && HIGHER == 0x80000001);
    assert(minus > 1u && minus < 1L && (unsigned char)minus == 255 && (_Bool)(seven - 263) == 1);
    assert(-seven / 2 == -3 && -seven % 2 == -1 && -7 / 2 == -3 && -7 % 2 == -1 && minus >> 1 == -1);
    assert((unsigned)minus >> 31 == 1 && (long)(unsigned)minus == UINT_MAX && (unsigned long)minus == ULONG_MAX);

    signed char c = 127;
    assert(c++ == 127 && c == -128 && (c -= 1) == 127 && (c /= 0.5 + 1) == 84 && (c <<= 1L) == -88);
    unsigned u = 1;
    assert((u -= 2L) == UINT_MAX && (u /= minus) == 1);
    _Bool flag = 0;
    assert(flag-- == 0 && flag == 1 && ++flag == 1 && --flag == 0 && (flag += 256) == 1 && (flag = 0.25) == 1);

    unsigned __int128 wide = (unsigned __int128)seven << 100 | 5;
    assert(wide / 5 % 1000 == (((unsigned __int128)7 << 100 | 5) / 5) % 1000 && (long)wide == 5 && (__int128)minus < 0);
    switch (wide) {
    case 5: assert(0);
    case (unsigned __int128)7 << 100 ... ((unsigned __int128)7 << 100) + 9: return 0;
    }
    return 1;
}
