// target: x86_64
// Operands on the x87's stack and in MMX's registers. A value left on that stack would overflow it within the loop.
#include <assert.h>
#include <mmintrin.h>

#define NOINLINE __attribute__((noinline))
NOINLINE static long double negated(long double x) { __asm__("fchs" : "+t"(x)); return x; }
NOINLINE static long rounded(long double x) { long r; __asm__("fistpll %0" : "=m"(r) : "t"(x) : "st"); return r; }
NOINLINE static int kept(float x) { int r; __asm__("fistl %0" : "=m"(r) : "t"(x)); return r; }
NOINLINE static long double remainder_of(long double x, long double y) {
    unsigned short status;
    do __asm__("fprem; fnstsw %%ax" : "+t"(x), "=a"(status) : "u"(y));
    while (status & 0x400);
    return x;
}
NOINLINE static double logarithm(double x, double y) { double r; __asm__("fyl2x" : "=t"(r) : "0"(x), "u"(y) : "st(1)"); return r; }
NOINLINE static double parts(double x, float *exponent) { double r; __asm__("fxtract" : "=t"(r), "=u"(*exponent) : "0"(x)); return r; }
NOINLINE static double less(double a, double b) { __asm__("fsub %1, %0" : "+t"(a) : "f"(b)); return a; }
NOINLINE static double copied(long double a) { double r; __asm__("fld %1" : "=&t"(r) : "f"(a)); return r; }
NOINLINE static int is_below(long double a, long double b) { int r; __asm__("fucomi %2, %1" : "=@ccb"(r) : "t"(a), "u"(b)); return r; }

NOINLINE static long long sums(long long a, long long b) {
    __m64 r, x = (__m64)a, y = (__m64)b;
    __asm__("pxor %%mm0, %%mm0; paddb %2, %0" : "=y"(r) : "0"(x), "ym"(y) : "mm0");
    a = (long long)r;
    _mm_empty();
    return a;
}

int main(void) {
    for (int round = 0; round < 20; round++) {
        float exponent;
        assert(negated(1 + 0x1p-60L) == -1 - 0x1p-60L && rounded(0x1p62L + 1) == (1L << 62) + 1 && kept(6.75f) == 7);
        assert(remainder_of(0x1p200L, 7) == 4 && logarithm(8, 5) == 15);
        assert(parts(24, &exponent) == 1.5 && exponent == 4 && less(9, 2) == 7 && copied(3) == 3);
        assert(is_below(1, 2) && !is_below(2, 1) && sums(0x01ff02, 0x010203) == 0x020105);
    }
}
